"""Predicted means with their derivatives, and the scales on which their intervals are built."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from modsel.data.frames import Data
from modsel.errors import listing
from modsel.formula.design import Design
from modsel.models.parameters import Parameters
from modsel.numerics.arrays import Bools, Floats, any_of
from modsel.numerics.glm.links import Link
from modsel.numerics.linear.least_squares import leaning

Scale: TypeAlias = Literal["response", "link"]
#: A mixed model predicts for each row's own group, for a typical group, or the mean over groups.
Random: TypeAlias = Literal["groups", "zero", "average"]


@dataclass(frozen=True, slots=True, eq=False)
class Prediction:
    """A value for each row; NaN where a predictor is missing.

    Attributes
    ----------
    jacobian : array
        The derivatives of the values, with one row for each of the fit's ``Parameters``.
    other_variance : array or float
        What uncertainty the coefficients do not account for, such as that of a group's effect.
    """

    value: Floats
    jacobian: Floats
    other_variance: Floats | float = 0.0

    def variance(self, parameters: Parameters) -> Floats:
        """Return each value's variance, by the delta method."""
        variance = parameters.variance_at(self.jacobian) + self.other_variance
        return np.where(np.isfinite(self.value), variance, np.nan)

    def to_response(self, link: Link) -> "Prediction":
        """Apply a link's inverse."""
        with np.errstate(all="ignore"):
            mean = on_scale(link, self.value)[0]
            slope = np.where(np.isinf(self.value), np.nan, link.slope(self.value, mean))
            return Prediction(mean, self.jacobian * slope, self.other_variance * slope**2)

    def to_link(self, link: Link) -> "Prediction":
        """Apply a link."""
        with np.errstate(all="ignore"):
            eta = link(self.value)
            slope = link.slope(eta, self.value)
            return Prediction(eta, self.jacobian / slope, self.other_variance / slope**2)


@dataclass(frozen=True, slots=True, eq=False)
class Combinations:
    """Some linear combinations of predictions, by each model of a batch with one link.

    Attributes
    ----------
    weights, values : array
        Each model's share in an average, and its row of values.
    spread : array
        A matrix S for each model, such that S'S is the covariance of its values.
    jacobian : array, optional
        For a batch of one fit, the derivatives of its values.
    """

    link: Link
    weights: Floats
    values: Floats
    spread: Floats
    jacobian: Floats | None = None

    @property
    def variances(self) -> Floats:
        return np.einsum("mij,mij->mj", self.spread, self.spread)


def combined(values: Floats, matrix: Floats) -> Floats:
    """Return ``values @ matrix``, in which an infinite value spoils only the sums that use it."""
    sound = np.isfinite(values).reshape(-1, len(matrix)).all(axis=0)
    if sound.all():
        return values @ matrix
    total = values[..., sound] @ matrix[sound]
    with np.errstate(invalid="ignore"):
        for row in np.flatnonzero(~sound).tolist():
            total += np.where(matrix[row] != 0, values[..., row, None] * matrix[row], 0.0)
    return total


def check_estimable(design: Design, aliasing: Floats, columns: Floats, newdata: Data) -> None:
    """Refuse new rows that break a relation between columns that held in all the fitted rows."""
    broken = leaning(aliasing, columns) != 0
    if broken.any():
        row = int(broken.any(axis=0).argmax())
        involved = any_of(aliasing[:, broken[:, row]])
        names = listing(np.array(design.names)[involved])
        design.frame.conventions.object_to(
            f"Row {row + 1} of the new data cannot be estimated: the fitted rows say nothing of "
            f"{_combination(design, involved, newdata, row)}, as {names} "
            "cannot be told apart in them. Leave the row out, or simplify the model."
        )


def _combination(design: Design, involved: Bools, newdata: Data, row: int) -> str:
    terms = [design.formula.terms[i] for i in design.assign[involved] if i >= 0]
    labels = list(dict.fromkeys(label for term in terms for label in term))[:6]
    values = design.frame.evaluate(labels, newdata)[0]
    settings = []
    for label in labels:
        levels, value = design.frame.variables[label].levels, values[label][..., row]
        shown = f" = `{levels[value]}`" if levels else "" if value.ndim else f" = {value:g}"
        settings.append(f"`{label}`{shown}")
    return " with ".join(settings)


def on_scale(link: Link, eta: Floats) -> tuple[Floats, Floats]:
    """Return the means, and the factor by which the delta method scales their errors."""
    with np.errstate(all="ignore"):
        mean = link.inverse(eta)
        slope = np.abs(link.slope(eta, mean))
    if link.limits:
        mean = np.where(eta == -np.inf, 0.0, np.where(eta == np.inf, np.rint(mean), mean))
    return mean, slope


def limits(link: Link, eta: Floats, reach: Floats) -> tuple[Floats, Floats]:
    """Carry an interval from the link scale to the response's, in order."""
    low, high = eta - reach, eta + reach
    if link.name in ("inverse", "1/mu^2", "sqrt"):
        # These links turn or break at 0, where the interval has to stop.
        low = np.where(eta > 0, np.maximum(low, 0.0), low)
        high = np.where((eta < 0) & (high > 0), -0.0, high)
    ends = on_scale(link, low)[0], on_scale(link, high)[0]
    return np.minimum(*ends), np.maximum(*ends)
