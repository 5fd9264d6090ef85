"""Wald tests under any covariance: lmtest's, sandwich's and car's ``linearHypothesis``."""

import re
from typing import Literal

import numpy as np

from modsel.display.blocks import Line
from modsel.display.layouts import coefficient_grid
from modsel.display.numbers import number
from modsel.display.tables import TestTable, chi_squared_test, f_test
from modsel.models.linear.model import LinearFit
from modsel.numerics.arrays import Floats
from modsel.numerics.laplace.distribution import RowLikelihood
from modsel.rlang.nodes import Call, Constant, Node
from modsel.rlang.parser import parse
from modsel.transcripts.comparing.printouts import shapes_of
from modsel.transcripts.replay.classes.lme4 import Lme4
from modsel.transcripts.replay.classes.nlme import Gls
from modsel.transcripts.replay.classes.parts import Pscl
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.criteria import tabled
from modsel.transcripts.replay.model import Classical, Model
from modsel.transcripts.replay.objects import Closure, Formula, Function, Result, content_of
from modsel.transcripts.replay.registry import Dots, builtin
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Value, Vec, matrix, matrix_of, numbered
from modsel.transcripts.replay.wald import coefficient_tests, wald

#: The power of one less the leverage by which each of White's estimators divides a squared score.
_POWERS = {"HC": 0, "HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}


def _scores(model: Classical | Pscl) -> Floats:
    """Return the slope of each row's log-likelihood in each coefficient."""
    if isinstance(model, Classical):
        fit = model.stable_fit
        slope = fit.residuals("working") * fit.working_weights / fit.dispersion
        return fit.design.columns() * slope
    counts, step = model.fit, 1e-5
    need(counts.frame.weights is None and model.stable_fit, "a sandwich with weights")
    rows = RowLikelihood(counts.model.distribution, counts.observed.y[None])
    centre = np.array(np.broadcast_arrays(*counts.predictors(None)))[:, None]
    moves = step * np.eye(3)[:2, :, None, None]
    slopes = [
        rows.log_density([*centre + move]) - rows.log_density([*centre - move]) for move in moves
    ]
    designs = counts.parameters.parts.values()
    return np.vstack([d.columns() * s / (2 * step) for d, s in zip(designs, slopes, strict=True)])


@builtin("sandwich", "vcovHC", "hccm")
def robust_covariance(called: str, x: Classical | Pscl, type: str | None = None) -> Vec:
    fit, kind = x.fit, (type or ("HC0" if called == "sandwich" else "HC3")).upper()
    need(kind in _POWERS and fit.parameters.kept.all(), "this sandwich")
    scores = _scores(x)
    if _POWERS[kind]:
        need(isinstance(x, Classical), "the leverage of a model in parts")
        scores = scores / (1 - getattr(fit, "leverage", 0.0)) ** (_POWERS[kind] / 2)
    spread = fit.vcov @ scores
    factor = fit.nobs / (fit.nobs - fit.rank) if kind == "HC1" else 1.0
    return matrix(factor * spread @ spread.T, x.names, x.names)


def _coefficients(context: Context, model: Model, given: Value) -> tuple[list[str], Floats, Floats]:
    """Return the names, the estimates and the covariance, which may be given as a function."""
    fit = model.stable_fit
    need(fit.parameters.kept.all(), "a Wald test with aliased columns")
    given = context.call(given, model) if isinstance(given, Closure | Function) else given
    return model.names, fit.estimates, fit.vcov if given is None else content_of(given).array()


@builtin("coeftest")
def coeftest(
    context: Context, x: Classical | Pscl | Gls, vcov: Value = None, df: float | None = None
) -> Result:
    names, estimates, covariance = _coefficients(context, x, vcov)
    errors = np.sqrt(covariance.diagonal())
    normal = isinstance(x, Classical) and not isinstance(x.fit, LinearFit)
    df = (np.inf if normal else float(x.fit.df_residual)) if df is None else df or np.inf
    columns = coefficient_tests(estimates, errors, df)
    shapes = shapes_of(coefficient_grid(names, columns, 5))
    return context.session.quotable(Result.showing(*shapes, content=matrix_of(columns, names)))


@builtin("waldtest")
def waldtest(
    context: Context, dots: Dots, *, vcov: Value = None, test: Literal["F", "Chisq"] | None = None
) -> Result:
    models: list[Model] = []
    for value in dots:
        change = models and isinstance(value, Formula)
        models.append(context.call("update", models[-1], value) if change else value)
    need(
        len(models) > 1 and all(isinstance(m, Classical | Pscl) for m in models), "this `waldtest`"
    )
    need(len({model.fit.nobs for model in models}) == 1, "`waldtest` on different rows")
    left = np.array([float(model.fit.df_residual) for model in models])
    df, statistic = -np.diff(left, prepend=np.nan), np.full(len(models), np.nan)
    for at in range(1, len(models)):
        small, big = sorted(models[at - 1 : at + 1], key=lambda model: model.fit.rank)
        names, estimates, covariance = _coefficients(context, big, vcov)
        need(set(small.names) < set(names), "`waldtest` of models that are not nested")
        statistic[at] = wald(
            np.eye(len(names))[~np.isin(names, small.names)], estimates, covariance
        )
    kind = test or ("F" if isinstance(models[0], Classical) else "Chisq")
    smaller = np.minimum(left, np.roll(left, 1))
    columns = {"Res.Df": left, "Df": df} | _tests(kind, statistic, np.abs(df), smaller)
    return tabled(models[0], TestTable([], numbered(len(models)), columns))


def _tests(kind: str, statistic: Floats, df: Floats, left: Floats) -> dict[str, Floats]:
    if kind == "Chisq":
        return {"Chisq": statistic, "Pr(>Chisq)": chi_squared_test(statistic, df)}
    return dict(zip(["F", "Pr(>F)"], f_test(statistic, df, 1.0, left), strict=True))


@builtin("linearHypothesis", "lht")
def linear_hypothesis(
    context: Context,
    model: Classical | Lme4 | Gls,
    hypothesis_matrix: Vec,
    rhs: Vec | None = None,
    test: Literal["F", "Chisq"] | None = None,
    *,
    vcov: Value = None,
) -> Result:
    names, estimates, covariance = _coefficients(context, model, vcov)
    if hypothesis_matrix.is_text:
        both = np.array([_equation(text, names) for text in hypothesis_matrix.texts()])
        rows, target = both[:, :-1], -both[:, -1]
    else:
        rows = hypothesis_matrix.array() if hypothesis_matrix.dim else hypothesis_matrix.array().T
        target = rhs.floats() if rhs else np.zeros(len(rows))
    fit, linear = model.fit, isinstance(model.fit, LinearFit)
    kind = test or ("F" if linear else "Chisq")
    need(kind == "Chisq" or isinstance(model, Classical), "`test = F`")
    statistic, df = np.array(
        [[np.nan, wald(rows, estimates, covariance, target)], [np.nan, len(rows)]]
    )
    left = fit.df_residual + np.array([len(rows), 0.0])
    columns = {} if isinstance(model, Lme4) else {"Res.Df": left}
    if isinstance(fit, LinearFit) and vcov is None:
        gain = statistic * fit.dispersion
        columns |= {"RSS": fit.deviance + np.array([gain[1], 0.0]), "Df": df, "Sum of Sq": gain}
    columns |= {"Df": df} | _tests(kind, statistic, df, left)
    table = TestTable([], ["1", "2"], columns)
    # The hypothesis is echoed above the table, with its numbers.
    echo = [Line(f"= {number(x)}".replace("= -", "= - ")) for x in target.tolist()]
    return tabled(model, table, [*echo, *table.blocks()])


def _equation(text: str, names: list[str]) -> Floats:
    """Read ``2 * a = b + 1`` into a weight for each coefficient, and one for the constant."""
    for at, name in sorted(enumerate(names), key=lambda pair: -len(pair[1])):
        text = text.replace(name, f"\0{chr(0xE000 + at)}")
    text = re.sub("\0(.)", lambda found: f"`{ord(found[1]) - 0xE000}`", text)
    text = re.sub(r"(\d) *`(?=\d+`)", r"\1 * `", text)

    def weights(node: Node) -> Floats:
        one = np.eye(len(names) + 1)
        if isinstance(node, Constant):
            return one[-1] * float(node.value)  # type: ignore[arg-type]
        if not isinstance(node, Call):
            return one[int(node.text)]
        need(node.name in ("=", "+", "-", "*"), "this hypothesis")
        *first, last = map(weights, node.operands)
        if node.name == "*":
            need(not first[0][:-1].any(), "this hypothesis")
            return first[0][-1] * last
        return sum(first, 0 * last) + (last if node.name == "+" else -last)

    return weights(parse(text))
