"""What one fit gives: its summary, coefficients, residuals, intervals and predictions."""

from dataclasses import replace
from itertools import compress
from typing import Literal

import numpy as np
import polars as pl

from modsel.display.blocks import Figure
from modsel.display.layouts import coefficient_grid
from modsel.display.numbers import fmt, zap
from modsel.formula.terms import names_in
from modsel.models.classical.fit import ClassicalFit
from modsel.models.linear.model import LinearFit
from modsel.models.prediction import Scale
from modsel.models.summary import quartile_row
from modsel.numerics.arrays import Floats
from modsel.rlang.nodes import Name
from modsel.transcripts.comparing.printouts import Named, Sentence, Shape, Table, plain, shapes_of
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.indexing import positions
from modsel.transcripts.replay.model import Classical, Model, fields_of
from modsel.transcripts.replay.registry import builtin
from modsel.transcripts.replay.values import (
    Frame,
    List,
    Result,
    Value,
    Vec,
    content_of,
    matrix,
    matrix_of,
    need,
    pick,
    vec,
)
from modsel.transcripts.replay.wald import coefficient_tests

#: How the list of a linear model's summary begins, unless weights come among its members.
_SUMMARY_LM = "call terms residuals coefficients aliased sigma df r.squared adj.r.squared"
#: The column of ``augment`` that each of R's functions gives.
_INFLUENCE = {
    "hatvalues": "leverage",
    "rstandard": "std_residual",
    "rstudent": "student_residual",
    "cooks.distance": "cooks_distance",
}


def coefficient_matrix(model: Classical) -> Vec:
    own = model.stable_fit.parameters
    columns = coefficient_tests(own.estimates[own.kept], own.std_errors[own.kept], own.dfs)
    return matrix_of(columns, list(compress(model.names, own.kept)))


def _deviance_residuals(model: Classical) -> Shape:
    """Before R 4.3, the summary of a GLM began with these."""
    residuals = model.fit.residuals("deviance")
    if model.fit.df_residual > 5:
        return shapes_of([quartile_row(np.array(residuals))])[0]
    names = model.by_row(residuals).names or []
    cells = zip(names, residuals.tolist(), fmt(zap(residuals, 5), 4), strict=False)
    return Named(names, [Figure(name, value, text.strip()) for name, value, text in cells])


def _summary_shapes(model: Classical) -> list[Shape]:
    fit = model.fit
    shapes = model.shapes(fit.summary().blocks(), coefficients=True)
    if not isinstance(fit, LinearFit):
        return [_deviance_residuals(model), *shapes]
    if 0 < fit.df_residual <= 5 and isinstance(first := shapes[0], Named):
        shapes[0] = replace(first, names=[model.row_names[row] for row in fit.rows])
    return shapes


def summarise_at(model: Classical, dispersion: float) -> Result:
    """Summarise a GLM as if its dispersion were known to be this."""
    fit = model.fit
    need(not isinstance(fit, LinearFit), "a linear model's summary with `dispersion`")
    errors = fit.std_errors * (dispersion / fit.dispersion) ** 0.5
    grid = coefficient_grid(fit.names, coefficient_tests(fit.estimates, errors, np.inf))
    shapes = _summary_shapes(model)
    for at, shape in enumerate(shapes):
        if isinstance(shape, Table):
            shapes[at] = model.shapes(grid, coefficients=True)[0]
        elif isinstance(shape, Sentence):
            given = plain(dispersion, "Dispersion")
            parts = (given if getattr(p, "label", "") == given.label else p for p in shape.parts)
            shapes[at] = Sentence(list(parts))
    return Result(lambda: model.printout(shapes))


def summarise_model(model: Classical) -> Result:
    fit = model.fit
    parts: dict[str, Value] = {
        "coefficients": lambda: coefficient_matrix(model),
        "df": vec([fit.rank, fit.df_residual, len(fit.names)]),
        "cov.unscaled": lambda: matrix(
            vcov(model).array() / fit.dispersion, model.names, model.names
        ),
    }
    if isinstance(fit, LinearFit):
        overall = fit.glance().row(0, named=True)
        parts |= {
            "r.squared": vec(fit.r_squared),
            "adj.r.squared": vec(fit.adj_r_squared),
            "sigma": lambda: sigma(model),
            "residuals": lambda: residuals(replace(model, padded=False), "pearson"),
            "fstatistic": vec(
                [overall["statistic"], float(overall["df"]), float(fit.df_residual)],
                ["value", "numdf", "dendf"],
            ),
        }
    else:
        parts |= generalised_parts(fit) | {"dispersion": vec(fit.dispersion)}
    first = _SUMMARY_LM if isinstance(fit, LinearFit) and fit.frame.weights is None else ""
    return Result(lambda: model.printout(_summary_shapes(model)), List.some(parts, first))


def generalised_parts(fit: ClassicalFit) -> dict[str, Value]:
    parts = {
        "deviance": fit.deviance,
        "null.deviance": fit.null_deviance,
        "df.null": fit.df_null,
        "df.residual": fit.df_residual,
        "aic": fit.likelihood.criterion("aic"),
        "iter": getattr(fit, "iterations", None),
        "theta": fit.theta,
        "SE.theta": fit.theta_se,
    }
    return {name: vec(value) for name, value in parts.items() if value is not None}


@builtin("coef", "coefficients")
def coef(object: Classical | List) -> Value:
    if isinstance(object, Classical):
        return vec(np.array(object.stable_fit.estimates), object.names)
    need("coefficients" in (object.names or ()), "`coef` of this result")
    return object.part("coefficients")


@builtin("vcov")
def vcov(object: Model) -> Vec:
    return matrix(object.stable_fit.vcov, object.names, object.names)


def limits_matrix(names: list[str], lower: Floats, upper: Floats, level: float) -> Vec:
    headings = [f"{round(50 + side * 50 * level, 6):g} %" for side in (-1, 1)]
    return matrix(np.column_stack([lower, upper]), names, headings)


def rows_of(table: Vec, parm: Vec | None) -> Vec:
    """Choose some rows of a matrix, as the ``parm`` of ``confint`` does."""
    rows = positions(parm, len(table.names or []), table.names)
    return matrix(table.array()[rows.to_list()], pick(table.names, rows), table.columns)


@builtin("confint", "confint.default")
def confint(called: str, object: Classical, parm: Vec | None = None, level: float = 0.95) -> Vec:
    found = object.stable_fit.confint(level, "profile" if called == "confint" else "wald")
    limits = rows_of(limits_matrix(object.names, found.lower, found.upper, level), parm)
    return Vec(limits.data, limits.columns) if found.profiled and len(limits) == 2 else limits


@builtin("fitted", "fitted.values")
def fitted(object: Model) -> Vec:
    return object.by_row(object.fit.fitted)


@builtin("residuals", "resid")
def residuals(
    object: Classical, type: Literal["response", "working", "pearson", "deviance"] | None = None
) -> Vec:
    return object.by_row(object.stable_fit.residuals(type))


@builtin(*_INFLUENCE)
def influence(called: str, model: Classical) -> Vec:
    need(not model.padded and model.counts_every_row, "influence with rows left out")
    return model.by_row(model.stable_fit.augment()[_INFLUENCE[called]].to_numpy())


@builtin("nobs")
def nobs(object: Model) -> Vec:
    return vec(object.fit.nobs)


@builtin("deviance")
def deviance(object: Classical) -> Vec:
    return vec(object.fit.deviance)


@builtin("df.residual")
def df_residual(object: Model) -> Vec:
    return vec(object.fit.df_residual)


@builtin("sigma")
def sigma(object: Classical) -> Vec:
    return vec((object.stable_fit.deviance / object.fit.df_residual) ** 0.5)


@builtin("model.matrix")
def model_matrix(object: Classical) -> Vec:
    rows = [object.row_names[row] for row in object.fit.rows]
    return matrix(object.fit.design.columns().T, rows, object.names)


def new_columns(models: list[Model], newdata: Frame, *, groups: bool = False) -> pl.DataFrame:
    """Evaluate, on new data, the columns that the models' predictors need."""
    columns = {}
    for model in models:
        inside = Context(model.session, model.formula.scope).within(newdata.columns)
        for node in model.predictors(groups=groups):
            for name in set(names_in(node)) & set(model.translation.columns):
                columns[name] = content_of(inside.evaluate(Name(name))).data
    need(all(len(x) == newdata.height for x in columns.values()), "predicting from other rows")
    return pl.DataFrame(columns or {"": np.zeros(newdata.height)})


@builtin("predict", "predict.lm", "predict.glm")
def predict(
    context: Context,
    object: Classical,
    newdata: Value = None,
    *,
    type: Scale = "link",
    se_fit: bool = False,
    se: bool = False,
    interval: Literal["none", "confidence", "prediction"] = "none",
    level: float = 0.95,
) -> Value:
    fit, linear = object.stable_fit, isinstance(object.fit, LinearFit)
    newdata = newdata and context.call("as.data.frame", newdata)
    # A GLM's method takes no interval, and says nothing about it.
    kind = interval if linear else "none"
    found = fit.predict(newdata and new_columns([object], newdata), type, kind, level)

    def column(name: str) -> Vec:
        return object.by_row(found[name].to_numpy(), newdata)

    value = column("fit")
    if kind != "none":
        headings = {"fit": "fit", "lwr": "lower", "upr": "upper"}
        value = matrix_of({k: column(name).floats() for k, name in headings.items()}, value.names)
    if not (se_fit or se):
        return value
    errors = column("se")
    if linear and (not newdata or len(errors) == 1):
        errors = replace(errors, names=None)
    spread = {"df": vec(fit.df_residual)} if linear else {}
    return List.of(
        {"fit": value, "se.fit": errors, **spread, "residual.scale": vec(fit.dispersion**0.5)}
    )


@builtin("tidy")
def tidy(
    x: Classical, *, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
) -> Frame:
    need(x.function != "aov", "`tidy` of an `aov` fit")
    fit, back = x.stable_fit, np.exp if exponentiate else np.array
    columns = {
        "estimate": back(fit.estimates),
        "std.error": fit.std_errors,
        "statistic": fit.statistics,
        "p.value": fit.p_values,
    }
    if conf_int:
        found = fit.confint(conf_level)
        columns |= {"conf.low": back(found.lower), "conf.high": back(found.upper)}
    return Frame.of({"term": x.names, **columns}, tibble=True)


@builtin("glance")
def glance(x: Classical) -> Frame:
    names = {"loglik": "logLik", "aic": "AIC", "bic": "BIC"}
    table = x.stable_fit.glance().drop("k", "dispersion", "theta", "theta_se", strict=False)
    return Frame.of({names.get(c.name, c.name.replace("_", ".")): c for c in table}, tibble=True)


@fields_of.register
def _fields(model: Classical) -> dict[str, Value]:
    fit, unpadded = model.fit, replace(model, padded=False)
    parts = {
        "coefficients": lambda: coef(model),
        "residuals": lambda: residuals(unpadded, "working"),
        "fitted.values": lambda: fitted(unpadded),
        "df.residual": vec(fit.df_residual),
        "rank": vec(fit.rank),
        "terms": model.formula,
    }
    if not isinstance(fit, LinearFit):
        parts |= generalised_parts(fit) | {
            "linear.predictors": lambda: unpadded.by_row(fit.linear_predictor),
            "y": lambda: unpadded.by_row(fit.observed.y),
            "formula": model.formula,
        }
    return parts
