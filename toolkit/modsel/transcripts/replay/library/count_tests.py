"""Classical tests on counts."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl
import scipy

from modsel.numerics.arrays import Floats
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.htest import Side, Test, limit_levels, side_of
from modsel.transcripts.replay.library.factors import as_factor, droplevels
from modsel.transcripts.replay.library.matrices import as_matrix
from modsel.transcripts.replay.library.tabulating import counted
from modsel.transcripts.replay.objects import Result
from modsel.transcripts.replay.registry import builtin
from modsel.transcripts.replay.unknown import Unknown, need
from modsel.transcripts.replay.values import Frame, Vec, complete_rows, matrix

_EPSILON = float(np.finfo(float).eps)
#: R takes tables for equally likely if their probabilities agree to this.
_SAME = 1e-7
_MOST_STEPS = 2_000_000


def _table(x: Vec | Frame, y: Vec | None) -> Vec:
    if isinstance(x, Frame) or x.dim or y is None:
        return as_matrix(x) if isinstance(x, Frame) else x
    rows = pl.Series(complete_rows([x, y])).arg_true()
    return counted([("", droplevels(as_factor(side.take(rows)))) for side in (x, y)])


@builtin("chisq.test")
def chisq_test(
    context: Context,
    x: Vec | Frame,
    y: Vec | None = None,
    correct: bool = True,
    p: Vec | None = None,
    rescale_p: bool = False,
) -> Result:
    table = _table(x, y)
    observed = table.array()
    total = observed.sum()
    if min(observed.shape) > 1:
        statistic, p_value, df, expected = scipy.stats.chi2_contingency(observed, correct)
        rows, columns = scipy.stats.contingency.margins(observed / total)
        variance = expected * (1 - rows) * (1 - columns)
    else:
        if p is not None:
            context.session.rely_on_order(table)
        shares = (np.ones(len(table)) if p is None else p.floats()).reshape(observed.shape)
        expected, df = total * shares / shares.sum(), len(table) - 1
        statistic, p_value = scipy.stats.chisquare(observed, expected, axis=None)
        variance = expected * (1 - expected / total)
    cells = {
        "observed": observed,
        "expected": expected,
        "residuals": (observed - expected) / np.sqrt(expected),
        "stdres": (observed - expected) / np.sqrt(variance),
    }
    return Test(
        statistic={"X-squared": statistic},
        parameter={"df": df},
        p_value=p_value,
        extras={name: replace(table, data=matrix(values).data) for name, values in cells.items()},
    ).result(context.session)


def _root(function: Callable[[float], float], a: float, b: float) -> float:
    """Find a root by Brent's method (1973), stopping where R's ``uniroot`` does.

    R prints seven digits of a root that it finds to four, and scipy takes other steps.
    """
    fa, fb = function(a), function(b)
    c, fc = a, fa
    while True:
        last_step = b - a
        if abs(fc) < abs(fb):
            (a, fa), (b, fb), (c, fc) = (b, fb), (c, fc), (b, fb)
        tolerance, step = 2 * _EPSILON * abs(b) + _EPSILON**0.25 / 2, (c - b) / 2
        if not (abs(step) > tolerance and fb):
            return b
        if abs(last_step) >= tolerance and abs(fa) > abs(fb):
            guess = (a - b) * fb / (fb - fa)
            if a != c:  # three points allow inverse quadratic interpolation
                guess = guess * fc / (fc - fa) + (c - b) * fa * fb / ((fc - fa) * (fc - fb))
            inside = 0 <= guess / step < 1.5 - tolerance / abs(2 * step)
            if inside and abs(guess) < abs(last_step) / 2:
                step = guess
        a, fa = b, fb
        b += math.copysign(max(abs(step), tolerance), step)
        fb = function(b)
        if fb * fc > 0:
            c, fc = a, fa


def _odds_at(excess: Callable[[float], float]) -> float:
    """Find where a rising function is zero, as an odds ratio below 1 or the reciprocal of one."""
    if excess(1) > 0:
        return _root(excess, 0, 1)
    return 1 / _root(lambda reciprocal: excess(1 / reciprocal), _EPSILON, 1)


def _two_by_two(counts: Floats, side: Side, level: float) -> Test:
    (first, _), (row, _), total = counts.sum(axis=0), counts.sum(axis=1), counts.sum()
    need(total <= 1e6, "an exact test of so many cases")
    support, seen = np.arange(max(0, row + first - total), min(row, first) + 1), counts[0, 0]
    central = scipy.stats.hypergeom.logpmf(support, total, first, row)

    def law(odds: float) -> Floats:
        if odds == 0:
            return (support == support[0]).astype(float)
        return np.asarray(scipy.special.softmax(central + np.log(odds) * support))

    least, most = seen == support[0], seen == support[-1]
    low, high = limit_levels(level, side)

    def estimate(error: float) -> dict[str, float]:
        """Find the odds ratio. A rounding ``error`` at 1 can change the path of R's search."""
        if least or most:
            return {"odds ratio": 0 if least else math.inf}
        return {"odds ratio": _odds_at(lambda t: law(t) @ support - seen + error * (t == 1))}

    lower = 0 if least or not low else _odds_at(lambda t: law(t) @ (support >= seen) - low)
    upper = math.inf
    if not most and high < 1:
        upper = _odds_at(lambda t: 1 - high - law(t) @ (support <= seen))
    return Test(
        p_value=scipy.stats.fisher_exact(counts.astype(int), side).pvalue,
        estimate=estimate(-1e-11),
        other_estimate=estimate(1e-11),
        interval=[lower, upper],
        level=level,
        null=1,
        side=side,
    )


def _fillings(total: int, room: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """Yield each way to share out a column's total among rows that have so much room left."""
    if len(room) == 1:
        yield (total,)
        return
    for count in range(max(0, total - sum(room[1:])), min(total, room[0]) + 1):
        yield from ((count, *rest) for rest in _fillings(total - count, room[1:]))


def _exact_p_value(counts: Floats) -> float:
    """Add up the tables with these margins that are no more likely than the one observed.

    A table's probability is proportional to 1 over the product of its cells' factorials. Partial
    tables that leave the same room and have the same product are counted together.
    """
    table = (counts if len(counts) <= counts.shape[1] else counts.T).astype(int)
    need(table.sum() <= 2000, "an exact test of so many cases")
    partial, steps = {tuple(sorted(table.sum(axis=1).tolist())): Counter({1: 1})}, 0
    for total in table.sum(axis=0).tolist():
        extended: dict[tuple[int, ...], Counter[int]] = {}
        for room, products in partial.items():
            for column in _fillings(total, room):
                steps += len(products) + 10
                need(steps < _MOST_STEPS, "an exact test of so large a table")
                left = tuple(sorted(map(int.__sub__, room, column)))
                ways, factor = extended.setdefault(left, Counter()), _factorials(column)
                for product, count in products.items():
                    ways[product * factor] += count
        partial = extended
    (products,) = partial.values()
    seen = math.log(_factorials(table.ravel().tolist()))
    logs = np.array([math.log(product) for product in products])
    chances = scipy.special.softmax(np.log(np.array(list(products.values()), float)) - logs)
    return float(chances[logs >= seen - _SAME].sum())


def _factorials(counts: Iterable[int]) -> int:
    return math.prod(map(math.factorial, counts))


@builtin("fisher.test", ignoring="conf.int workspace")
def fisher_test(
    context: Context,
    x: Vec | Frame,
    y: Vec | None = None,
    *,
    alternative: str = "two.sided",
    conf_level: float = 0.95,
) -> Result:
    table = _table(x, y)
    counts = np.round(table.array())
    if counts.shape != (2, 2):
        return Test(p_value=_exact_p_value(counts), side="two-sided").result(context.session)
    context.session.rely_on_order(table)
    test = _two_by_two(counts, side_of(alternative), conf_level)
    (one,), (other,) = test.estimate.values(), (test.other_estimate or {}).values()
    if not math.isclose(one, other, rel_tol=1e-8):
        unsure = Unknown("R finds this odds ratio to only four digits")
        test = replace(test, extras={"estimate": unsure})
    return test.result(context.session)


@builtin("mcnemar.test")
def mcnemar_test(context: Context, x: Vec, y: Vec | None = None, correct: bool = True) -> Result:
    (_, one_way), (other_way, _) = _table(x, y).array()
    statistic = max(abs(one_way - other_way) - correct, 0) ** 2 / (one_way + other_way)
    return Test(
        statistic={"McNemar's chi-squared": statistic},
        parameter={"df": 1},
        p_value=scipy.special.chdtrc(1, statistic),
    ).result(context.session)


@builtin("binom.test")
def binom_test(
    context: Context,
    x: Vec,
    n: int | None = None,
    p: float = 0.5,
    alternative: str = "two.sided",
    conf_level: float = 0.95,
) -> Result:
    context.session.rely_on_order(x)
    counts, side = x.floats().astype(int).tolist(), side_of(alternative)
    found = scipy.stats.binomtest(counts[0], sum(counts) if len(counts) == 2 else n, p, side)
    return Test(
        statistic={"number of successes": found.k},
        parameter={"number of trials": found.n},
        p_value=found.pvalue,
        estimate={"probability of success": found.statistic},
        interval=found.proportion_ci(conf_level),
        level=conf_level,
        null=p,
        side=side,
    ).result(context.session)


@builtin("prop.test")
def prop_test(
    context: Context,
    x: Vec,
    n: Vec | None = None,
    p: float | None = None,
    alternative: str = "two.sided",
    conf_level: float = 0.95,
    correct: bool = True,
) -> Result:
    context.session.rely_on_order(x)
    counts = np.column_stack([x.floats(), n.floats() - x.floats()]) if n else x.array()
    counts = counts if counts.shape[1] == 2 else counts.T
    sizes, side = counts.sum(axis=1), side_of(alternative)
    shares, z = counts[:, 0] / sizes, scipy.special.ndtri(limit_levels(conf_level, side))
    interval: Floats = np.empty(0)
    if len(sizes) == 1:
        p = 0.5 if p is None else p
        size, effect = sizes[0], shares[0] - p
        yates = min(0.5, abs(effect) * size) * correct
        statistic = (abs(effect) * size - yates) ** 2 / (size * p * (1 - p))
        # Wilson's limits, each from a share that the correction has moved outwards.
        moved = shares[0] + np.array([-yates, yates]) / size
        spread = z * np.sqrt(moved * (1 - moved) / size + (z / size / 2) ** 2)
        interval = (moved + z * z / size / 2 + spread) / (1 + z * z / size)
        interval = np.where((moved > 0) & (moved < 1) & np.isfinite(z), interval, [0, 1])
    else:
        need(p is None and (len(sizes) == 2 or side == "two-sided"), "this `prop.test`")
        effect = shares[0] - shares[1]
        statistic = scipy.stats.chi2_contingency(counts, correct).statistic
        if len(sizes) == 2:
            yates = min(0.5 * (1 / sizes).sum(), abs(effect)) * correct
            spread = z * np.sqrt((shares * (1 - shares) / sizes).sum())
            interval = np.clip(effect + spread + [-yates, yates], -1, 1)
    df, signed = max(len(sizes) - 1, 1), np.sign(effect) * np.sqrt(statistic)
    one_sided = {"less": scipy.special.ndtr(signed), "greater": scipy.special.ndtr(-signed)}
    names = ["p"] if len(sizes) == 1 else [f"prop {at + 1}" for at in range(len(sizes))]
    return Test(
        statistic={"X-squared": statistic},
        parameter={"df": df},
        p_value=one_sided.get(side, scipy.special.chdtrc(df, statistic)),
        estimate=dict(zip(names, shares, strict=True)),
        interval=interval.tolist(),
        level=conf_level,
        null=p,
        side=side,
    ).result(context.session)
