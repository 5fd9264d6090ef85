"""``anova``, ``drop1``, ``ranova`` and car's ``Anova`` of mixed, GLS and two-part models."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

import numpy as np

from modsel.display.layouts import matrix_grid
from modsel.display.tables import TestTable, chi_squared_test, f_test
from modsel.errors import ModselError
from modsel.inference import anova as tests
from modsel.inference import single_terms
from modsel.models.fit import Fit, Test
from modsel.models.gls.term_tests import RatioTests, term_tests
from modsel.models.likelihood import CriterionKind
from modsel.models.linear.model import LinearFit
from modsel.models.mixed.random_effects import ranova
from modsel.numerics.arrays import Floats
from modsel.rlang.parser import parse
from modsel.transcripts.comparing.precision import Precision
from modsel.transcripts.replay.classes.glmmtmb import GlmmTmb
from modsel.transcripts.replay.classes.kenward_roger import KenwardRoger
from modsel.transcripts.replay.classes.lme import Lme
from modsel.transcripts.replay.classes.lme4 import Glmer, Lme4, Lmer
from modsel.transcripts.replay.classes.mixed import Mixed
from modsel.transcripts.replay.classes.nlme import Gls
from modsel.transcripts.replay.classes.optimised import Optimised
from modsel.transcripts.replay.classes.parts import Pscl
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.criteria import tabled
from modsel.transcripts.replay.library.fitting import FIT_COST, refitted
from modsel.transcripts.replay.library.vectors import seq_len
from modsel.transcripts.replay.model import Classical, Model
from modsel.transcripts.replay.objects import Result
from modsel.transcripts.replay.registry import Dots, builtin, chosen, method
from modsel.transcripts.replay.unknown import Unknown, need
from modsel.transcripts.replay.values import Vec, numbered
from modsel.transcripts.replay.wald import covariance_of, of_terms, wald

TestType = Literal[1, 2, 3]

_CRITERIA: list[CriterionKind] = ["aic", "bic"]
_TYPES: dict[str, TestType] = {"1": 1, "I": 1, "2": 2, "II": 2, "3": 3, "III": 3}


def _type(given: Vec | None, default: TestType) -> TestType:
    text = given.texts()[0] if given else str(default)
    need(text in _TYPES, f"`type = {text}`")
    return _TYPES[text]


def _under(table: TestTable, headings: dict[str, str]) -> TestTable:
    columns = {headings.get(name, name): values for name, values in table.columns.items()}
    return TestTable([], table.rows, columns)


def _ratio_precision(models: Sequence[Model], table: TestTable, name: str) -> list[Precision]:
    """Carry the error of R's log-likelihoods into each likelihood ratio and its p-value."""
    gap = 4 * max(model.gaps.loglik if isinstance(model, Optimised) else 0.0 for model in models)
    statistic, counts = table.columns[name], np.abs(table.columns["Df"])
    change = chi_squared_test(np.maximum(statistic - gap, 0), counts)
    change -= chi_squared_test(statistic, counts)
    rows = zip(table.rows, np.nan_to_num(change).tolist(), strict=True)
    each = [Precision(r"Pr\(.*|p-value", absolute=x, rows=re.escape(row)) for row, x in rows]
    return [Precision("Chisq|deviance", absolute=gap), *each] if gap else []


def _ratios(fits: Sequence[Fit]) -> tuple[Floats, Floats, Floats, Floats]:
    """Return K and the log-likelihood, and how K and twice the log-likelihood rise at each fit.

    R subtracts these for any fits at all, where the engine's ``anova`` may refuse.
    """
    with suppress(ModselError):
        tests.anova(*fits)  # only for its cautions
    k, loglik = np.array([[fit.k, fit.loglik] for fit in fits]).T
    return k, loglik, np.diff(k, prepend=np.nan), 2 * np.diff(loglik, prepend=np.nan)


def _models(dots: Dots, *kinds: type[Model]) -> list[Model]:
    need(not any(dots.names), "a test with such options")
    models = list(dots)
    need(all(isinstance(model, kinds) for model in models), "comparing these values")
    return models


@builtin("lrtest")
def lrtest(dots: Dots) -> Result:
    models = _models(dots, Model)
    if len(models) == 1:
        models.append(dots.context.call("update", models[0], dots.context.evaluate(parse(". ~ 1"))))
    k, loglik, df, gain = _ratios([model.fit for model in models])
    columns = {"#Df": k, "LogLik": loglik, "Df": df, "Chisq": np.abs(gain)}
    columns["Pr(>Chisq)"] = chi_squared_test(np.abs(gain), np.abs(df))
    table = TestTable([], numbered(len(models)), columns)
    return tabled(models[0], table, precision=_ratio_precision(models, table, "Chisq"))


@method("anova", of=(Lme4, GlmmTmb), ignoring="test")
def mixed_anova(
    dots: Dots, *, refit: bool = True, type: Vec | None = None, ddf: str | None = None
) -> Result:
    models, labels = _models(dots, Lme4, GlmmTmb, Classical), dots.labels
    object = models[0]
    if len(models) == 1:
        need(isinstance(object, Lme4), "`anova` of one glmmTMB fit")
        return _by_terms(object, type, ddf)
    order = np.argsort([model.fit.k for model in models], kind="stable").tolist()
    fits = [models[at].fit.by_ml() if refit else models[at].fit for at in order]
    k, loglik, df, gain = _ratios(fits)
    statistic, columns = np.maximum(gain, 0.0), {"npar": k}
    columns |= {c.upper(): np.array([f.likelihood.criterion(c) for f in fits]) for c in _CRITERIA}
    columns |= {"logLik": loglik, "-2*log(L)": -2 * loglik, "Chisq": statistic}
    columns |= {"Df": df, "Pr(>Chisq)": chi_squared_test(statistic, df)}
    newest = TestTable([], [labels[at] for at in order], columns)
    older = _under(newest, {"-2*log(L)": "deviance"})
    oldest = _under(older, {"npar": "Df", "Df": "Chi Df"})
    # Older versions print a p-value of 0 or 1 where no degree of freedom changes.
    p_value = np.where(df == 0, statistic <= 0, columns["Pr(>Chisq)"])
    tables = [newest, older, oldest]
    if (df == 0).any():
        tables += [
            replace(t, columns={**t.columns, "Pr(>Chisq)": p_value}) for t in (older, oldest)
        ]
    return tabled(
        object,
        oldest if isinstance(object, GlmmTmb) else newest,
        *(table.blocks() for table in tables),
        precision=_ratio_precision(models, newest, "Chisq"),
    )


def _by_terms(model: Model, type: Vec | None, ddf: str | None) -> Result:
    """Return lmerTest's F tests, or lme4's sums of squares: the output shows which was loaded."""
    rows, df, statistic = _wald_tests(model.fit)
    sums = statistic * model.fit.parameters.dispersion
    columns = {"npar": df, "Sum Sq": sums, "Mean Sq": sums / df, "F value": statistic / df}
    first = int(model.fit.model.formula.intercept)
    plain_table = TestTable([], rows[first:], {k: v[first:] for k, v in columns.items()})
    tables = [plain_table, _under(plain_table, {"npar": "Df"})]
    kind = chosen(ddf or "Satterthwaite", ["Satterthwaite", "Kenward-Roger", "lme4"], "ddf")
    if isinstance(model, Glmer):
        model.session.suspect("lme4 takes the variances as known in these sums of squares")
    elif isinstance(model, Lmer) and kind != "lme4":
        tested = _f_tests(model, _type(type, 3), kind)
        tables = [tested, *tables] if model.tested else [*tables, tested]
    older = [_under(t, {"F value": "F.value"}) for t in tables if "DenDF" in t.columns]
    return tabled(model, tables[0], *(table.blocks() for table in (*tables, *older)))


def _f_tests(model: Lmer, type: TestType, kind: str) -> TestTable:
    """Return lmerTest's F tests.

    A factor with contrasts of the document's own reaches the engine as plain numbers. Tests that
    need to know the factors are therefore made on a refit without those contrasts.
    """
    crossed = any(len(term) > 1 for term in model.fit.model.formula.terms)
    uncoded = type > 1 and bool(model.translation.recoded)
    if uncoded and type == 2 and crossed:
        model.session.suspect("these degrees of freedom depend a little on the contrasts")
    fit = (refitted(model, uncoded=True) if uncoded and (crossed or type == 3) else model).fit
    table = tests.anova(fit, type=type)
    if kind == "Satterthwaite":
        return table
    # Without interactions every type but the first tests a term's own coefficients.
    need(type > 1 and not crossed, "this test by Kenward and Roger")
    df, denominator, statistic, scale = _adjusted_tests(model, 2)
    mean_square = statistic / scale * fit.parameters.dispersion
    columns = {"Sum Sq": mean_square * df, "Mean Sq": mean_square}
    columns |= {"NumDF": df, "DenDF": denominator}
    columns |= {"F value": statistic, "Pr(>F)": f_test(statistic * df, df, 1.0, denominator)[1]}
    return replace(table, columns=columns)


def _wald_tests(fit: Fit, type: int = 1) -> tuple[Sequence[str], Floats, Floats]:
    """Return the terms, with any intercept, their degrees of freedom and Wald's χ²."""
    parameters, covariance = fit.parameters, covariance_of(fit.parameters)
    found = of_terms(parameters, covariance, type)
    rows = [(len(one), wald(one, parameters.coef, covariance)) for one in found.values()]
    df, statistic = np.array(rows, float).T
    return list(found), df, statistic


def _adjusted_tests(model: Lmer, type: int) -> Floats:
    """Test the terms by Kenward and Roger's method, which is for fits by REML."""
    fit = model.fit
    need(fit.likelihood.method == "REML", "Kenward and Roger's method under ML")
    model.session.spend(FIT_COST + fit.nobs**2 / 2000)
    adjusted = KenwardRoger(fit)
    hypotheses = of_terms(fit.parameters, adjusted.covariance, type).values()
    return np.transpose(list(map(adjusted.test, hypotheses)))


@method("anova", of=(Lme, Gls))
def nlme_anova(dots: Dots, *, type: str = "sequential", test: bool = True) -> Result:
    object, *others = _models(dots, Lme, Gls, Classical)
    if others:
        return _nlme_ratios([object, *others], dots.labels)
    marginal = chosen(type, ["sequential", "marginal"], "type") == "marginal"
    fit = object.stable_fit
    if not isinstance(object, Lme):
        return tabled(object, term_tests(fit, 3 if marginal else 1, None))
    rows, df, statistic = _wald_tests(fit, 3 if marginal else 1)
    assign, dfs = fit.parameters.parts["mean"].assign, object.term_dfs
    denominator = np.array([dfs[assign == place].min() for place in np.unique(assign)])
    scale = object.averaged.dispersion / fit.parameters.dispersion
    ratio, p_value = f_test(statistic, df, scale, denominator)
    columns = {"numDF": df, "denDF": denominator, "F-value": ratio, "p-value": p_value}
    return tabled(object, TestTable([], rows, columns), [matrix_grid(rows, columns)])


def _nlme_ratios(models: Sequence[Model], labels: Sequence[str]) -> Result:
    by_reml = models[0].fit.likelihood.method == "REML"
    need(
        not by_reml or not any(isinstance(m, Classical) for m in models), "an `lm` among REML fits"
    )
    k, loglik, change, gain = _ratios([model.fit for model in models])
    df, columns = np.abs(change), {"npar": k}
    statistic = np.where(df > 0, np.abs(gain), np.nan)
    columns |= {c.upper(): np.array([m.criterion(c) for m in models]) for c in _CRITERIA}
    columns |= {"logLik": loglik, "Chisq": statistic, "Df": df}
    table = RatioTests([], labels, columns | {"Pr(>Chisq)": chi_squared_test(statistic, df)})
    result = tabled(models[0], table, precision=_ratio_precision(models, table, "Chisq"))
    # R's table has these columns, in this order.
    text, own = Unknown("the text in nlme's table of tests is not replayed"), result.content.columns
    fields = {"call": text, "Model": seq_len(len(models)), "df": own["npar"]}
    fields |= {name: own[name] for name in ("AIC", "BIC", "logLik")} | {"Test": text}
    fields |= {"L.Ratio": own["Chisq"], "p-value": own["Pr(>Chisq)"]}
    return replace(result, content=replace(result.content, columns=fields))


@method("drop1")
def drop1(
    context: Context, object: Lme4 | GlmmTmb | Lme | Gls, *, test: Test | None = None, k: float = 2
) -> Result:
    fit = object.fit
    context.session.spend(FIT_COST * len(fit.terms))
    mean = fit.parameters.parts["mean"].formula
    kept = single_terms.droppable(mean.terms)
    dropped = [mean.labels[at] for at in kept]
    table = single_terms.drop1(fit, f"~ {' + '.join(dropped)}", test, k)
    tables = [table, _under(table, {"Df": "npar"})]
    if isinstance(object, Lmer):
        tested = tests.anova(fit, type=2)
        tested = TestTable([], dropped, {name: x[kept] for name, x in tested.columns.items()})
        tables = [tested, *tables] if object.tested else [*tables, tested]
    precision = _ratio_precision([object], table, "LRT") if "LRT" in table.columns else []
    # Only the likelihood ratios have that precision, and not lmerTest's F tests.
    precision = [replace(p, figures=r"Pr\(>Chi\)") for p in precision if p.rows]
    return tabled(object, tables[0], *(table.blocks() for table in tables), precision=precision)


@method("ranova", "rand")
def random_terms(context: Context, model: Lmer) -> Result:
    context.session.spend(FIT_COST * len(model.fit.spreads))
    table = ranova(model.fit)
    return tabled(model, table, precision=_ratio_precision([model], table, "LRT"))


@builtin("Anova")
def marginal_anova(
    mod: Model, *, type: Vec | None = None, test_statistic: str | None = None
) -> Result:
    kind, fit = _type(type, 2), mod.stable_fit
    need(kind > 1 and not isinstance(mod, Pscl), "this `Anova`")
    options = ["LR", "Wald", "F"] if isinstance(mod, Classical) else ["Chisq", "F"]
    test = chosen(test_statistic or options[0], options, "test.statistic")
    if isinstance(mod, Classical) and test != "Wald":
        return tabled(mod, _classical_tests(mod, kind, test))
    rows, df, statistic = _wald_tests(fit, kind)
    if test != "F":
        columns = {"Chisq": statistic, "Df": df, "Pr(>Chisq)": chi_squared_test(statistic, df)}
        if not isinstance(mod, Mixed):
            columns = {"Df": df} | columns
        return tabled(mod, TestTable([], rows, columns))
    if not isinstance(mod, Lmer):
        raise Unknown("`Anova` with F tests of this model is not replayed")
    df, denominator, statistic, _ = _adjusted_tests(mod, kind)
    columns = {"F": statistic, "Df": df, "Df.res": denominator}
    columns["Pr(>F)"] = f_test(statistic * df, df, 1.0, denominator)[1]
    return tabled(mod, TestTable([], rows, columns))


def _classical_tests(model: Classical, kind: TestType, test: str) -> TestTable:
    fit = model.fit
    table = tests.anova(fit, test="F" if test == "F" else None, type=kind)
    wanted = kind == 3 and isinstance(fit, LinearFit) and fit.model.formula.intercept
    if not wanted or "(Intercept)" in table.rows:
        return table
    statistic = fit.statistics[0] ** 2
    first = [statistic * fit.dispersion, 1, statistic, fit.p_values[0]]
    columns = {k: np.append(x, v) for x, (k, v) in zip(first, table.columns.items(), strict=True)}
    return TestTable([], ["(Intercept)", *table.rows], columns)
