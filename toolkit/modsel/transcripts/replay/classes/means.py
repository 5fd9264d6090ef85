"""emmeans: marginal means and trends, and contrasts between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from modsel.formula.terms import names_in
from modsel.inference.means.estimates import combine
from modsel.inference.means.grid import Grid, reference_grid
from modsel.inference.means.nudges import nudged
from modsel.inference.means.predictors import Predictors
from modsel.models.prediction import Scale
from modsel.numerics.glm.links import Link
from modsel.rlang.nodes import Call
from modsel.transcripts.replay.classes.estimate_tables import Estimates, Uncertainty
from modsel.transcripts.replay.classes.glmmtmb import GlmmTmb
from modsel.transcripts.replay.classes.kenward_roger import MOST_ROWS, KenwardRoger
from modsel.transcripts.replay.classes.lme import Lme, least_df
from modsel.transcripts.replay.classes.lme4 import Lmer
from modsel.transcripts.replay.classes.nlme import Gls
from modsel.transcripts.replay.classes.parts import InParts
from modsel.transcripts.replay.library.fitting import FIT_COST
from modsel.transcripts.replay.model import Model
from modsel.transcripts.replay.objects import Formula, List, Result
from modsel.transcripts.replay.registry import builtin, chosen, method
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Value, Vec, vec
from modsel.transcripts.replay.wald import covariance_of

_RESPONSES = {"binomial": "prob", "poisson": "rate"}


def _uncertainties(model: Model, lmer_df: str | None) -> list[Uncertainty]:
    """List the errors and degrees of freedom that emmeans may have used, the likeliest first."""
    fit = model.fit
    own = Uncertainty(covariance_of(fit.parameters), fit.parameters.df_of)
    normal = replace(own, df=lambda contrasts: np.inf)
    residual = replace(own, df=lambda contrasts: float(fit.df_residual))
    if isinstance(model, Lmer):
        # emmeans's default method depends on the session's options and on which packages are
        # installed, so each method that it might have used is tried.
        methods = {"satterthwaite": own, "asymptotic": normal}
        if fit.nobs > MOST_ROWS:
            methods = {"asymptotic": normal, "satterthwaite": own}
        elif fit.frame.weights is None and fit.likelihood.method == "REML":
            model.session.spend(FIT_COST + fit.nobs**2 / 2000)
            adjusted = KenwardRoger(model.fit)
            methods = {"kenward-roger": Uncertainty(adjusted.covariance, adjusted.df)} | methods
        elif not lmer_df:
            # Kenward and Roger's method is not replayed here, which leaves only the estimates.
            return [Uncertainty(own.covariance * np.nan, lambda contrasts: np.nan)]
        if lmer_df:
            return [methods[chosen(lmer_df.lower(), list(methods), "lmer.df")]]
        return list(methods.values())
    if isinstance(model, Lme):
        dfs = model.term_dfs
        dfs[0] = model.levels[0][1].grouping.count - 1 if fit.model.formula.intercept else dfs[0]
        return [Uncertainty(covariance_of(model.averaged), lambda x: least_df(dfs, x))]
    if isinstance(model, Gls):
        plain = not (model.fit.correlation or model.fit.variance)
        return [own if plain else replace(own, df=lambda contrasts: np.nan)]
    if isinstance(model, GlmmTmb):
        # Older versions give every family the residual degrees of freedom, and newer ones none.
        return [residual, normal] if fit.distribution == "gaussian" else [normal, residual]
    return [normal if fit.likelihood.discrete or isinstance(model, InParts) else own]


def _names(value: Value) -> list[str]:
    need(value is None or isinstance(value, Vec), "these `specs`")
    return value.texts() if value else []


def _specs(specs: Value, by: Value) -> tuple[list[str], list[str], str]:
    """Read ``pairwise ~ a * b | c`` into the factors, those of ``by``, and the contrasts."""
    if not isinstance(specs, Formula):
        return [name for name in _names(specs) if name != "1"], _names(by), ""
    *left, right = specs.node.operands
    sides = right.operands if isinstance(right, Call) and right.name == "|" else [right]
    focal, *groups = (list(dict.fromkeys(names_in(side))) for side in sides)
    return focal, groups[0] if groups else _names(by), "".join(n for x in left for n in names_in(x))


def _grid(model: Model, focal: Sequence[str], at: List | None) -> tuple[Predictors, Grid]:
    fit = model.stable_fit
    need(fit.parameters.kept.all(), "marginal means with aliased columns")
    predictors = Predictors.of(fit)
    if isinstance(model, GlmmTmb):
        used = {
            n for x in fit.parameters.parts["mean"].formula.variables.values() for n in names_in(x)
        }
        need(set(focal) <= used, "marginal means of another part")
    given = (
        dict(zip(at.names or [], (x.data.to_list() for x in at.values), strict=True)) if at else {}
    )
    given = {name: values for name, values in given.items() if name in predictors.by_name}
    need(set(focal) <= predictors.by_name.keys(), "marginal means of what is not a predictor")
    if any(p.measured and not p.categorical and p.two_valued for p in predictors.by_name.values()):
        model.session.suspect("versions of emmeans differ over a predictor of two values")
    values = predictors.values(given, keep_two=True)
    return predictors, reference_grid(predictors, values, focal, not isinstance(model, InParts))


def _finished(means: Estimates, contrasts: str, adjust: str | None, first: str) -> Result:
    """Return the means alone, or else under the name ``first`` beside their ``contrasts``."""
    if not contrasts:
        return replace(means, adjust=adjust or "none").result()
    parts = {first: replace(means, older_adjust=adjust)}
    return Both(parts | {"contrasts": means.contrast(contrasts, adjust)}).result()


def _estimates(
    model: Model, grid: Grid, by: Sequence[str], lmer_df: str | None, **options: Any
) -> Estimates:
    """Estimate the grid's combinations of predictions. A model in parts has no link scale."""
    scale: Scale = "response" if isinstance(model, InParts) else "link"
    found = combine(model.fit, grid.data, grid.matrix, scale, "zero", Link())
    assert found.jacobian is not None
    return Estimates(
        model=model,
        labels=grid.cells,
        by=by,
        centre=found.centre,
        jacobian=found.jacobian,
        uncertainties=_uncertainties(model, lmer_df),
        **options,
    )


@dataclass(frozen=True, eq=False)
class Both:
    """Means and their contrasts, as a formula with two sides gives them."""

    parts: dict[str, Estimates]

    def result(self) -> Result:
        content = List.of({name: part.result() for name, part in self.parts.items()})
        return Result(lambda: [p for x in content.values for p in x.printouts()], content, self)


def _listed(results: Sequence[Result]) -> Result:
    """Join what each of a list of ``specs`` gives. There, contrasts have a number for a title."""
    parts = [
        part
        for x in results
        for part in (x.source.parts.values() if isinstance(x.source, Both) else [x.source])
    ]
    numbered = [replace(part, title=str(len(part.by) + 1)) for part in parts]
    return Both({f"part {at}": part for at, part in enumerate(numbered, 1)}).result()


@builtin("emmeans", "lsmeans")
def emmeans(
    called: str,
    object: Model,
    specs: Value,
    by: Value = None,
    *,
    at: List | None = None,
    type: str = "link",
    adjust: str | None = None,
    level: float = 0.95,
    lmer_df: str | None = None,
    mode: str | None = None,
) -> Result:
    need(mode is None or isinstance(object, Lmer), "this `mode`")
    fit = object.fit
    link = Link() if isinstance(object, InParts) else fit.original_link
    response = _RESPONSES.get(fit.distribution.removeprefix("quasi"), "response")
    options = {"link": link, "heading": called[:-1], "response_heading": response, "level": level}

    def means_for(one: Value) -> Result:
        focal, groups, contrasts = _specs(one, by)
        _, grid = _grid(object, [*(name for name in focal if name not in groups), *groups], at)
        means = _estimates(object, grid, groups, lmer_df or mode, **options)
        return _finished(means.on_scale(type), contrasts, adjust, called)

    return (
        _listed(list(map(means_for, specs.values))) if isinstance(specs, List) else means_for(specs)
    )


@builtin("emtrends", "lstrends")
def emtrends(
    object: Model,
    specs: Value,
    var: str,
    *,
    by: Value = None,
    at: List | None = None,
    adjust: str | None = None,
    level: float = 0.95,
    lmer_df: str | None = None,
) -> Result:
    need(not isinstance(object, InParts), "`emtrends` of a model in parts")
    focal, groups, contrasts = _specs(specs, by)
    predictors, grid = _grid(object, [*focal, *groups], at)
    need(var in predictors.by_name, "a trend in what is not a column")
    below, above, step = nudged(predictors.by_name[var], grid.data[var], chord=True)
    data = pl.concat([grid.data.with_columns(above), grid.data.with_columns(below)])
    chords = grid.changes(data, step)
    trends = _estimates(
        object, chords, groups, lmer_df, link=Link(), heading=f"{var}.trend", level=level
    )
    return _finished(trends, contrasts, adjust, "emtrends")


@method("contrast")
def contrast(
    object: Estimates | Both,
    method: Value = "eff",
    *,
    by: Value = ...,
    simple: Vec | None = None,
    adjust: str | None = None,
    type: str | None = None,
    infer: Vec | None = None,
    ref: int | None = None,
) -> Result:
    means = object if isinstance(object, Estimates) else next(iter(object.parts.values()))
    if simple:
        means = replace(means, by=[n for n in means.labels.columns if n not in simple.texts()])
    elif by is not ...:
        means = replace(means, by=_names(by))
    kind = method.data.item() if isinstance(method, Vec) else method
    return summary(means.contrast(kind, adjust, ref), type=type, infer=infer)


@method("pairs")
def pairs(
    x: Estimates | Both,
    *,
    reverse: bool = False,
    by: Value = ...,
    simple: Vec | None = None,
    adjust: str | None = None,
    type: str | None = None,
    infer: Vec | None = None,
) -> Result:
    kind = "revpairwise" if reverse else "pairwise"
    return contrast(x, kind, by=by, simple=simple, adjust=adjust, type=type, infer=infer)


@method("summary")
def summary(
    object: Estimates | Both,
    infer: Vec | None = None,
    level: float | None = None,
    adjust: str | None = None,
    *,
    type: str | None = None,
) -> Result:
    def changed(part: Estimates) -> Estimates:
        part = replace(part, level=level or part.level, adjust=adjust or part.adjust)
        if infer:
            part = replace(part, limits=bool(infer.data[0]), tests=bool(infer.data[-1]))
        return part.on_scale(type) if type else part

    if isinstance(object, Both):
        return Both({name: changed(part) for name, part in object.parts.items()}).result()
    return changed(object).result()


@method("confint")
def confint(
    object: Estimates | Both,
    *,
    level: float | None = None,
    adjust: str | None = None,
    type: str | None = None,
) -> Result:
    return summary(object, vec([True, False]), level, adjust, type=type)


@method("test")
def tests(object: Estimates | Both, *, adjust: str | None = None) -> Result:
    return summary(object, vec([False, True]), None, adjust)
