"""Classical tests on samples of measurements, by scipy with R's choices of method."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl
import scipy

from modsel.numerics.arrays import Floats
from modsel.rlang.nodes import Node
from modsel.transcripts.comparing.printouts import Sentence, plain
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.htest import Test, limit_levels, side_of, tail
from modsel.transcripts.replay.library.factors import as_factor, crossed
from modsel.transcripts.replay.library.tabulating import sides, split
from modsel.transcripts.replay.library.vectors import elements
from modsel.transcripts.replay.objects import Formula, List, Result
from modsel.transcripts.replay.printing import table_of
from modsel.transcripts.replay.registry import Dots, builtin, word_of
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Frame, Value, Vec, vec

#: Below this many values, and without ties, R's rank tests are exact.
EXACT_BELOW = 50
#: For each test, scipy's function and R's name for the statistic.
_CHI_SQUARED = {
    "kruskal.test": ("kruskal", "Kruskal-Wallis chi-squared"),
    "bartlett.test": ("bartlett", "Bartlett's K-squared"),
    "fligner.test": ("fligner", "Fligner-Killeen:med chi-squared"),
    "friedman.test": ("friedmanchisquare", "Friedman chi-squared"),
}


def _present(x: Vec) -> Floats:
    return x.floats()[~np.isnan(x.floats())]


def by_group(context: Context, x: Value, g: Value, subset: Node | None = None) -> dict[str, Floats]:
    """Split a response by a formula and its data, or by a factor, or take a list of samples."""
    if isinstance(x, Frame | List) and g is None:
        return {str(at): _present(sample) for at, sample in enumerate(elements(x))}
    if isinstance(x, Formula):
        ((_, x),), factors = sides(context, x, g, subset)
        g = crossed([column for _, column in factors])
    if len(as_factor(g).levels) == 2:
        context.session.rely_on_order(g)
    parts = split(context, x, replace(g, guessed=False), drop=True)
    return dict(zip(parts.names or [], map(_present, parts.values), strict=True))


def _samples(
    context: Context, x: Value, y: Value, subset: Node | None, *, paired: bool = False
) -> dict[str, Floats]:
    """Return one sample or two, under the words by which R's printout knows them."""
    if isinstance(x, Formula):
        groups = by_group(context, x, y, subset)
        need(len(groups) == 2, "a test of two groups on some other number")
        samples = {f"in group {level}": values for level, values in groups.items()}
    else:
        need(subset is None, "`subset` without a formula")
        given = {"of x": x} if y is None else {"of x": x, "of y": y}
        samples = {k: v.floats() if paired else _present(v) for k, v in given.items()}
    if not paired:
        return samples
    first, second = samples.values()
    need(len(first) == len(second), "pairing samples of different sizes")
    return {"difference": _present(vec(first - second))}


@builtin("t.test", ignoring="na.rm")
def t_test(
    context: Context,
    x: Vec | Formula | None = None,
    y: Vec | Frame | None = None,
    alternative: str = "two.sided",
    mu: float = 0,
    paired: bool = False,
    var_equal: bool = False,
    conf_level: float = 0.95,
    *,
    formula: Formula | None = None,
    data: Frame | None = None,
    subset: Node | None = None,
) -> Result:
    samples = _samples(context, formula or x, data or y, subset, paired=paired)
    (first, *second), side = samples.values(), side_of(alternative)
    if second:
        found = scipy.stats.ttest_ind(first - mu, *second, equal_var=var_equal, alternative=side)
    else:
        found = scipy.stats.ttest_1samp(first - mu, 0, alternative=side)
    return Test(
        statistic={"t": found.statistic},
        parameter={"df": found.df},
        p_value=found.pvalue,
        estimate={f"mean {name}": values.mean() for name, values in samples.items()},
        interval=[limit + mu for limit in found.confidence_interval(conf_level)],
        level=conf_level,
        null=mu,
        side=side,
    ).result(context.session)


@builtin("wilcox.test", ignoring="na.rm conf.int conf.level")
def wilcox_test(
    context: Context,
    x: Vec | Formula | None = None,
    y: Vec | Frame | None = None,
    alternative: str = "two.sided",
    mu: float = 0,
    paired: bool = False,
    exact: bool | None = None,
    correct: bool = True,
    *,
    formula: Formula | None = None,
    data: Frame | None = None,
    subset: Node | None = None,
) -> Result:
    first, *second = _samples(context, formula or x, data or y, subset, paired=paired).values()
    first, side = first - mu, side_of(alternative)
    ranked = np.concatenate([first, *second]) if second else np.abs(np.append(first, 0))
    size = max(map(len, [first, *second]))
    exact = size < EXACT_BELOW if exact is None else exact
    if exact and len(set(ranked)) < len(ranked):
        exact = False
        title, shows = "rank sum" if second else "signed rank", context.session.sources.shows
        if shows(f"{title} exact test") and not shows(f"{title} test"):
            context.session.suspect("newer versions of R make an exact test in spite of ties")
    need(not exact or size <= 200, "an exact test of so many values")
    method = "exact" if exact else "asymptotic"
    if second:
        found = scipy.stats.mannwhitneyu(first, *second, correct, side, method=method)
        statistic = {"W": found.statistic}
    else:
        found = scipy.stats.wilcoxon(first, correction=correct, alternative=side, method=method)
        first = first[first != 0]
        statistic = {"V": scipy.stats.rankdata(np.abs(first))[first > 0].sum()}
    return Test(statistic=statistic, p_value=found.pvalue, null=mu, side=side).result(
        context.session
    )


@builtin("var.test", ignoring="na.rm")
def var_test(
    context: Context,
    x: Vec | Formula,
    y: Vec | Frame | None = None,
    ratio: float = 1,
    alternative: str = "two.sided",
    conf_level: float = 0.95,
    *,
    data: Frame | None = None,
    subset: Node | None = None,
) -> Result:
    first, second = _samples(context, x, data or y, subset).values()
    estimate, side = first.var(ddof=1) / second.var(ddof=1), side_of(alternative)
    law = scipy.stats.f(len(first) - 1, len(second) - 1)
    return Test(
        statistic={"F": estimate / ratio},
        parameter={"num df": len(first) - 1, "denom df": len(second) - 1},
        p_value=tail(law.cdf(estimate / ratio), law.sf(estimate / ratio), side),
        estimate={"ratio of variances": estimate},
        interval=estimate / law.isf(limit_levels(conf_level, side)),
        level=conf_level,
        null=ratio,
        side=side,
    ).result(context.session)


@builtin("shapiro.test")
def shapiro_test(context: Context, x: Vec) -> Result:
    need(3 <= len(_present(x)) <= 5000, "`shapiro.test` of so few or so many values")
    statistic, p_value = scipy.stats.shapiro(_present(x))
    return Test(statistic={"W": statistic}, p_value=p_value).result(context.session)


def _chi_squared(context: Context, name: str, samples: Collection[Floats]) -> Result:
    function, label = _CHI_SQUARED[name]
    statistic, p_value = getattr(scipy.stats, function)(*samples)
    test = Test(statistic={label: statistic}, parameter={"df": len(samples) - 1}, p_value=p_value)
    return test.result(context.session)


@builtin("kruskal.test", "bartlett.test", "fligner.test")
def compare_groups(
    context: Context,
    called: str,
    x: Value = None,
    g: Value = None,
    *,
    formula: Formula | None = None,
    data: Frame | None = None,
    subset: Node | None = None,
) -> Result:
    samples = by_group(context, formula or x, data or g, subset)
    return _chi_squared(context, called, samples.values())


@builtin("oneway.test")
def oneway_test(
    context: Context, formula: Formula, data: Frame | None = None, *, var_equal: bool = False
) -> Result:
    samples = list(by_group(context, formula, data).values())
    statistic, p_value = scipy.stats.f_oneway(*samples, equal_var=var_equal)
    sizes, k = np.array([len(sample) for sample in samples]), len(samples)
    weights = sizes / [sample.var(ddof=1) for sample in samples]
    welch = (k * k - 1) / (3 * np.sum((1 - weights / weights.sum()) ** 2 / (sizes - 1)))
    df = {"num df": k - 1, "denom df": sizes.sum() - k if var_equal else welch}
    return Test(statistic={"F": statistic}, parameter=df, p_value=p_value).result(context.session)


@builtin("friedman.test")
def friedman_test(context: Context, called: str, y: Vec) -> Result:
    return _chi_squared(context, called, y.array()[~np.isnan(y.array()).any(axis=1)].T)


@builtin("ks.test")
def ks_test(context: Context, x: Vec, y: Value, dots: Dots) -> Result:
    """With ties, the p-value depends on R's version."""
    first = _present(x)
    need(not {"alternative", "exact"} & set(dots.names), "`ks.test` with such options")
    if isinstance(y, Vec) and y.is_numeric:
        both = np.concatenate([first, _present(y)])
        need(len(set(both)) == len(both) and len(x) * len(y) < 10_000, "this `ks.test`")
        found = scipy.stats.ks_2samp(first, _present(y), method="exact")
    else:
        chances = context.call(y, vec(first), more=dots.arguments).floats()
        exact = len(set(first)) == len(first) < 100
        found = scipy.stats.ks_1samp(chances, lambda p: p, method="exact" if exact else "asymp")
        need(exact or 1e-12 < found.pvalue < 0.27, "a p-value that R finds only roughly")
    test = Test(statistic={"D": found.statistic}, p_value=found.pvalue, side="two-sided")
    return test.result(context.session)


@builtin("leveneTest")
def levene_test(
    context: Context,
    y: Value,
    group: Value = None,
    *,
    data: Frame | None = None,
    center: Node | None = None,
) -> Result:
    samples = list(by_group(context, y, data or group).values())
    centre = word_of(center) if center else "median"
    statistic, p_value = scipy.stats.levene(*samples, center=centre)
    df = [len(samples) - 1, sum(map(len, samples)) - len(samples)]
    columns = {"Df": df, "F value": [statistic, None], "Pr(>F)": [p_value, None]}
    content = Frame.of(columns, ["group", " "])
    first_row = table_of(content.take(pl.Series([0])))
    context.session.quotable(Result.showing(first_row))
    # The second row has no name.
    return Result.showing(first_row, Sentence([plain(df[1], "residual df")]), content=content)
