"""What one fit gives: its coefficients, residuals, intervals and predictions."""

from dataclasses import replace
from itertools import compress
from typing import Literal

import numpy as np
import polars as pl

from modsel.formula.terms import names_in
from modsel.models.classical.fit import ClassicalFit
from modsel.models.linear.model import LinearFit
from modsel.models.prediction import Scale
from modsel.numerics.arrays import Floats
from modsel.rlang.nodes import Name
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.indexing import positions
from modsel.transcripts.replay.model import Classical, Model, fields_of
from modsel.transcripts.replay.objects import List, content_of
from modsel.transcripts.replay.registry import builtin
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Frame, Value, Vec, matrix, matrix_of, pick, vec

#: The column of ``augment`` that each of R's functions gives.
_INFLUENCE = {
    "hatvalues": "leverage",
    "rstandard": "std_residual",
    "rstudent": "student_residual",
    "cooks.distance": "cooks_distance",
}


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
        # `coef` leaves the aliased coefficients out of an `aov` fit, and of no other.
        shown = object.fit.parameters.kept | (object.function != "aov")
        return vec(object.stable_fit.estimates[shown], compress(object.names, shown))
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
    fit = object.stable_fit
    by_deviance = not isinstance(fit, LinearFit) and object.session.uses("old sigma")
    return vec((fit.deviance / fit.df_residual if by_deviance else fit.dispersion) ** 0.5)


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
        "coefficients": lambda: vec(np.array(model.stable_fit.estimates), model.names),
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
