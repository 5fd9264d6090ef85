"""Reads a model's response in the forms that its family allows."""

from functools import partial

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from modsel.data.frames import Data
from modsel.errors import ModselError, listing
from modsel.formula.design import Design
from modsel.formula.frame import ModelFrame
from modsel.formula.terms import Formula
from modsel.formula.values import Matrix, Schema
from modsel.formula.variables import Variable
from modsel.formula.weights import in_order_of
from modsel.numerics.arrays import Bools, Floats, any_of
from modsel.numerics.glm.families import Binomial, Family, Response
from modsel.rlang.nodes import Name


def check_numeric(response: Variable, model: str) -> None:
    """Refuse a response that is not one column of numbers."""
    if isinstance(response.value, Matrix):
        raise ModselError(
            f"The response `{response.label}` has several columns, but {model} takes one. "
            'For successes and failures, use `glm` with `family="binomial"`.'
        )
    if response.levels and not response.logical:
        raise ModselError(
            f"The response `{response.label}` holds text ({listing(response.levels, most=4)}), but "
            f"{model} needs numbers. Correct the column, or for two outcomes use the binomial "
            "family."
        )


def read_response(
    frame: ModelFrame,
    formula: Formula,
    family: Family,
    newdata: Data | None = None,
    new_weights: Floats | None = None,
) -> Response:
    """Return the response of the fitted or new rows, refusing what the family cannot have."""
    variable = frame.variables[formula.response]
    if newdata is None:
        values, count, given = frame.values, frame.count, frame.weights
    else:
        values, count = frame.evaluate([variable.label, *formula.offsets], newdata)
        given = new_weights
    y = values[variable.label].astype(np.float64, copy=False)
    weights, trials = np.ones(count) if given is None else given, None

    refuse = partial(refuse_rows, frame if newdata is None else None, family.name, variable.label)
    if not isinstance(family, Binomial):
        check_numeric(variable, f"the {family.name} family")
        if family.bounds[0] == 0:
            zero_allowed = family.discrete or (family.quasi and family.variance_name == "mu^2")
            refuse(y < 0 if zero_allowed else y <= 0, "at least 0" if zero_allowed else "positive")
    elif y.ndim == 2:
        refuse(any_of(y < 0, 0) | (len(y) != 2), "two counts, the successes and the failures")
        trials = y[0] + y[1]
        y, weights = y[0] / np.where(trials > 0, trials, 1.0), weights * trials
        refuse(np.full(len(y), not weights.any()), "at least one trial")
    elif variable.levels and not variable.logical:
        _check_outcomes(variable, frame.schema)
        y = np.minimum(y, 1.0)
    else:
        y = np.where(weights > 0, y, 0.0) if given is not None else y
        refuse((y < 0) | (y > 1), "between 0 and 1, or `cbind(successes, failures)`")
    offsets = [values[label] for label in formula.offsets]
    return Response(y, weights, np.sum(offsets, axis=0) if offsets else None, trials)


def refuse_rows(
    frame: ModelFrame | None,
    family: str,
    label: str,
    bad: Bools,
    rule: str,
    remedy: str = "Correct the data, or choose another family.",
) -> None:
    """Refuse any ``bad`` responses. Without a frame they are those of new rows."""
    if bad.any():
        first = bad.argmax() if frame is None else frame.rows[bad.argmax()]
        raise ModselError(
            f"In the {family} family the response must be {rule}, but `{label}` is not in "
            f"{bad.sum():,} of its rows, first row {first + 1}. {remedy}"
        )


def weights_of_new_rows(
    frame: ModelFrame, newdata: Data | None, given: ArrayLike | None
) -> Floats | float:
    """Return the weights that a prediction interval takes its rows to have."""
    if given is not None:
        weights = np.asarray(given if newdata is None else in_order_of(newdata, given), np.float64)
        count = frame.count if newdata is None else frame.evaluate([], newdata)[1]
        if weights.shape not in ((), (count,)) or not (weights >= 0).all():
            raise ModselError(
                f"`weights` must be one number, or one for each of the {count:,} rows, and not "
                "negative."
            )
        return weights
    if frame.given_weights is None or (
        newdata is not None
        and frame.conventions.follows_r("R gives each new row of a weighted fit a weight of 1.")
    ):
        return 1.0
    found = frame.weights if newdata is None else frame.weights_of(newdata)
    assert found is not None
    return found


def _check_outcomes(variable: Variable, schema: Schema) -> None:
    """Text must have two outcomes. A declared factor may have more: as in R, the first fails."""
    node, levels = variable.node, variable.levels
    text = isinstance(node, Name) and schema[node.text] != pl.Enum
    if len(levels) < 2 or (text and len(levels) > 2):
        raise ModselError(
            f"A binomial response needs two outcomes, but `{variable.label}` has {len(levels)}: "
            f'{listing(levels)}. Correct it, or say which is the event: `{variable.label} == "'
            f'{levels[-1]}" ~ ...`.'
        )


def likelihood_problem(design: Design, family: Family, response: Response) -> str | None:
    """Explain why counts that are not whole have no likelihood."""
    if not family.discrete or family.quasi:
        return None
    if isinstance(family, Binomial):
        trials = response.weights if response.trials is None else response.trials
        bad = fractional(trials * response.y, 1e-3) | fractional(trials, 1e-3)
        remedy = "Give the numbers of trials as `weights`, or use the quasibinomial family."
    else:
        bad = fractional(response.y)
        remedy = "Use total counts with an offset for the effort, or the quasipoisson family."
    bad &= response.weights > 0
    if not bad.any():
        return None
    return (
        f"`{design.formula.response}` gives counts that are not whole numbers in {bad.sum():,} "
        f"rows, first row {design.frame.rows[bad.argmax()] + 1}, so there is no {family.name} "
        f"likelihood and no AIC. {remedy}"
    )


def fractional(values: Floats, tolerance: float = 1e-7) -> Bools:
    return np.abs(values - np.rint(values)) > tolerance
