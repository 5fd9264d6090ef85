"""Estimates by one fit, or averaged over a set with the spread between models."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from modsel.errors import ModselError
from modsel.inference.means.grid import PIECE_CELLS
from modsel.inference.means.predictors import Predicting
from modsel.models.fit import Fit
from modsel.models.parameters import quantile
from modsel.models.prediction import Combinations, Random, Scale, limits, on_scale
from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.glm.links import Link

_MANY_COEFFICIENTS = 50


@dataclass(frozen=True, eq=False)
class Estimates:
    """Quantities on the scale where they are near normal, and as they are shown.

    Attributes
    ----------
    centre, covariance : array
        On the scale of ``link``. The covariance is only its diagonal unless contrasts are wanted.
        Then each quantity has a row, of its covariances with those of its own family.
    value, error : array
        Through the link's inverse. A set's is the average of its models' values on that scale.
    fit, jacobian
        Of a single fit, for the degrees of freedom. Where those are the same for every
        quantity, the jacobian may have no rows.
    """

    link: Link
    centre: Floats
    covariance: Floats
    value: Floats
    error: Floats
    fit: Fit | None = None
    jacobian: Floats | None = None

    @property
    def variance(self) -> Floats:
        if self.covariance.ndim == 1:
            return self.covariance
        every = np.arange(len(self.centre))
        return self.between(every, every)

    def between(self, first: Ints, second: Ints) -> Floats:
        """Return the covariances of pairs of quantities, each pair within one family."""
        return self.covariance[first, second % self.covariance.shape[1]]

    def df(self, pairs: tuple[Ints, Ints] | None = None) -> Floats | float:
        """Return the degrees of freedom of each quantity, or of the differences of some pairs.

        As in emmeans, a model of counts gets normal quantiles even if it is a quasi one.
        """
        jacobian = self.jacobian
        if self.fit is None or jacobian is None or self.fit.likelihood.discrete:
            return np.inf
        df_of = self.fit.parameters.df_of
        if pairs is None:
            return df_of(jacobian)
        found, size = [], 1 + PIECE_CELLS // (1 + len(jacobian))
        for start in range(0, len(pairs[0]), size):
            first, second = (jacobian[:, side[start : start + size]] for side in pairs)
            found.append(df_of(first - second))
        return np.hstack(found) if np.ndim(found[0]) else found[0]

    def columns(self, level: float) -> dict[str, Floats]:
        """Return estimate, std_error, df, lower and upper."""
        df = self.df()
        lower, upper = limits(self.link, self.centre, quantile(level, df) * np.sqrt(self.variance))
        ends = {"lower": lower, "upper": upper}
        dfs = np.full(len(lower), df, float)
        return {"estimate": self.value, "std_error": self.error, "df": dfs} | ends


def joined(runs: Iterable[Estimates], family: int) -> Estimates:
    """Join runs of whole families of a given size, keeping the covariances within each family."""
    pieces = [_lightened(run, family) for run in runs]
    if len(pieces) == 1:
        return pieces[0]
    jacobians = [piece.jacobian for piece in pieces if piece.jacobian is not None]
    return replace(
        pieces[0],
        centre=np.concatenate([piece.centre for piece in pieces]),
        covariance=np.concatenate([piece.covariance for piece in pieces]),
        value=np.concatenate([piece.value for piece in pieces]),
        error=np.concatenate([piece.error for piece in pieces]),
        jacobian=np.hstack(jacobians) if jacobians else None,
    )


def _lightened(run: Estimates, family: int) -> Estimates:
    """Drop what no comparison will need, as it grows with the square of the number of levels."""
    covariance = run.covariance
    if covariance.ndim == 2 and len(covariance) > family:
        rows = np.arange(len(covariance))[:, None]
        covariance = covariance[rows, rows - rows % family + np.arange(family)]
    jacobian = run.jacobian
    if run.fit is not None and jacobian is not None and len(jacobian) > _MANY_COEFFICIENTS:
        has_own_df = np.ndim(run.fit.parameters.df_of(jacobian[:, :1]))
        jacobian = jacobian if has_own_df else np.empty((0, jacobian.shape[1]))
    return replace(run, covariance=covariance, jacobian=jacobian)


def is_additive(source: Predicting, scale: Scale, random: Random) -> bool:
    """Tell whether means can be worked out on one link scale, and transformed afterwards."""
    fits = source.widest
    if len(links := {fit.link.name for fit in fits}) > 1 and scale == "link":
        raise ModselError(
            f"The models have different links ({', '.join(sorted(links))}), so they can be "
            'averaged only with `scale="response"`.'
        )
    plain = len(links) == 1 and all(fit.follows_link for fit in fits)
    return scale == "link" or (plain and (random != "average" or links == {"identity"}))


def means_of(
    source: Predicting,
    data: pl.DataFrame,
    matrix: Floats,
    scale: Scale,
    random: Random,
    *,
    additive: bool,
    joint: bool = False,
) -> Estimates:
    """Estimate means of predictions, on the link scale if ``additive``, to show on ``scale``."""
    fits = source.widest
    if additive:
        link = fits[0].original_link if scale == "response" else Link()
        return combine(source, data, matrix, "link", random, link, joint=joint)
    found = combine(source, data, matrix, "response", random, Link(), joint=joint)
    if len({fit.link.name for fit in fits}) > 1:
        return found
    with np.errstate(all="ignore"):
        centre = fits[0].link(found.value)
        slope = fits[0].link.slope(centre, found.value)
        covariance = found.covariance / (np.outer(slope, slope) if joint else slope**2)
    return replace(found, link=fits[0].link, centre=centre, covariance=covariance)


def combine(
    source: Predicting,
    data: pl.DataFrame,
    matrix: Floats,
    scale: Scale,
    random: Random,
    link: Link,
    *,
    joint: bool = False,
) -> Estimates:
    """Estimate combinations of predictions on ``scale``, and show them through a link's inverse."""
    batches = estimable(source, data, matrix, scale, random)
    if isinstance(source, Fit):
        (own,) = batches
        centre, spread, variance = own.values[0], own.spread[0], own.variances[0]
        value, slope = on_scale(link, centre)
        covariance, error = spread.T @ spread if joint else variance, np.sqrt(variance) * slope
        return Estimates(link, centre, covariance, value, error, source, own.jacobian)
    return averaged(batches, link, joint=joint)


def averaged(batches: Iterable[Combinations], link: Link, *, joint: bool = False) -> Estimates:
    """Average models' values, both as they are and through a link's inverse."""
    centre, shown = Mixture(), Mixture()
    for batch in batches:
        variances = batch.variances
        centre.add(batch.weights, batch.values, batch.spread if joint else variances)
        values, slopes = on_scale(link, batch.values)
        shown.add(batch.weights, values, variances * slopes**2)
    return Estimates(link, centre.mean, centre.variance, shown.mean, np.sqrt(shown.variance))


def estimable(
    source: Predicting, data: pl.DataFrame, matrix: Floats, scale: Scale, random: Random
) -> Iterable[Combinations]:
    """Pass a refusal on in words that fit, as the user gave no rows of new data."""
    try:
        yield from source.combinations(data, scale, random, matrix)
    except ModselError as error:
        opening, found, reason = str(error).partition(" of the new data cannot be estimated")
        if not (found and opening.startswith("Row")):
            raise
        reason = reason.replace("Leave the row out", "Choose other values with `at`")
        raise ModselError(f"What was asked for cannot be estimated{reason}") from None


class Mixture:
    """The mean of models' estimates, and Burnham and Anderson's revised unconditional variance."""

    def __init__(self) -> None:
        self._weight, self.mean, self._spread = 0.0, np.zeros(1), np.zeros(1)

    @np.errstate(invalid="ignore")
    def add(self, weights: Floats, values: Floats, uncertainty: Floats) -> None:
        """Take in a batch, with each model's variances, or the root of its whole covariance."""
        weight = float(weights.sum())
        mean = weights @ values / weight
        joint = uncertainty.ndim == 3
        # The batch's own deviations from its mean, and the gap between that and the mean so far.
        gaps = (
            np.vstack([values - mean, mean - self.mean])
            * np.sqrt(np.append(weights, self._weight * weight / (self._weight + weight)))[:, None]
        )
        if joint:
            roots = (uncertainty * np.sqrt(weights)[:, None, None]).reshape(-1, len(mean))
            self._spread = self._spread + roots.T @ roots + gaps.T @ gaps
        else:
            self._spread = self._spread + weights @ uncertainty + np.square(gaps).sum(axis=0)
        self._weight += weight
        self.mean = (1 - weight / self._weight) * self.mean + weight / self._weight * mean

    @property
    def variance(self) -> Floats:
        return self._spread / self._weight
