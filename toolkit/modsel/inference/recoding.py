"""A fit's coefficients under another coding of the same columns, with no refitting."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import polars as pl

from modsel.display.blocks import Block, Line
from modsel.display.layouts import matrix_grid
from modsel.display.result import Result
from modsel.errors import ModselError
from modsel.formula.contrasts import Contrast
from modsel.formula.design import Design
from modsel.formula.frame import ModelFrame
from modsel.formula.terms import Term
from modsel.formula.variables import Values
from modsel.inference.comparable import check_fit
from modsel.inference.goodness import row_counts
from modsel.inference.means.predictors import joined_to
from modsel.models.fit import Fit
from modsel.models.intervals import Intervals, wald_intervals
from modsel.models.parameters import Parameters
from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.linear.least_squares import lengths
from modsel.numerics.linear.triangle import invert

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: The mean and the standard deviation of each scaled variable, with a row for each of its columns.
Scales: TypeAlias = Mapping[str, tuple[Floats, Floats]]

#: A product of more scaled variables has more margins than a model may have terms.
_MOST_SCALED = 12

#: The largest design that is written out to see whether the data supply a missing margin.
_MOST_CELLS = 20_000_000


def recoded_contrasts(fit: Fit, contrasts: Mapping[str, Contrast]) -> Parameters:
    """Return the coefficients that a fit would have under other contrasts."""
    return _recoded(fit, contrasts, {}, "Type III tests")


def _recoded(
    fit: Fit, contrasts: Mapping[str, Contrast], scales: Scales, purpose: str
) -> Parameters:
    """Express each part's linear predictor in new columns, which must span the same space."""
    parameters = fit.parameters
    if not parameters.estimated:
        raise ModselError(
            f"{purpose} need every coefficient, but some of `{fit.formula}` are aliased or "
            "diverge. Simplify the model."
        )
    change = np.eye(len(parameters.coef))
    for component, design in parameters.parts.items():
        own = parameters.span(component)
        change[own, own] = block = _change_of(design, contrasts, scales)
        if np.isnan(block).any():
            raise ModselError(
                f"{purpose} would be those of another model, as `{fit.formula}` lacks its "
                "intercept, or a term that an interaction contains. Put it in."
            )
    moved, root = (change != np.eye(len(change))).any(axis=1), parameters.root.copy()
    root[moved] = change[moved] @ root
    df = _Recoded(parameters, change) if callable(parameters.df) else parameters.df
    return replace(parameters, coef=change @ parameters.coef, root=root, df=df, variances=None)


def _change_of(design: Design, contrasts: Mapping[str, Contrast], scales: Scales) -> Floats:
    """Return the matrix that makes a design's columns out of the new ones, or NaN if none does.

    Only the terms that a chain of shared variables joins to the changed ones take part, so that a
    factor of many levels need not be written out. Without an intercept, any factor may stand in.
    """
    change, terms, frame = np.eye(design.width), design.formula.terms, design.frame
    interacting, changed = {label for term in terms if term[1:] for label in term}, {*contrasts}
    for (label, *_), span in zip(terms, design.spans, strict=True):
        if design.intercept and label in scales and label not in interacting:
            # A number that stands alone is a straight line of its new values.
            change[0, span], change[span, span] = map(np.ravel, scales[label])
    changed |= scales.keys() & interacting if design.intercept else scales.keys() | design.factors
    reached = joined_to(changed, terms)
    if not (places := [place for place, term in enumerate(terms) if reached.intersection(term)]):
        return change
    if any(len(scales.keys() & term) > _MOST_SCALED for term in terms):
        return change * np.nan
    recoded = frame.with_contrasts(contrasts) if contrasts else frame
    codings = [design.codings[place] for place in places]
    old, new = (Design(each, design.formula, codings) for each in (frame, recoded))
    shares = _shares(old, new, scales, *_telling_rows(design, [terms[i] for i in places], scales))
    if np.isnan(shares).any() and frame.count * design.width <= _MOST_CELLS:
        # The data may supply a missing margin, as subjects do for the treatment that each one got.
        new = Design(recoded, design.formula, design.codings)
        return _shares(design, new, scales, *_fitted_rows(frame, scales))
    own = np.isin(design.assign, [-1, *places])
    change[np.ix_(own, own)] = shares
    return change


def _shares(old: Design, new: Design, scales: Scales, values: Values, count: int) -> Floats:
    """Regress the old columns on the new, over rows of scaled values. NaN if the fit is inexact."""
    basis, triangle = np.linalg.qr(new.columns(values, count).T)
    unscaled = {x: scales[x][0] + scales[x][1] * values[x] for x in scales.keys() & values.keys()}
    columns = old.columns(values | unscaled, count).T
    along, sizes = basis.T @ columns, lengths(triangle)
    aliased = (np.abs(triangle.diagonal()) <= 1e-7 * sizes).any()
    if aliased or (
        count > new.width and (lengths(columns - basis @ along) > 1e-7 * lengths(columns)).any()
    ):
        return np.full_like(along, np.nan)
    shares = invert(triangle) @ along
    # Rounding in place of a 0 would mix coefficients whose units are far apart.
    shares[np.abs(shares) * sizes[:, None] <= 1e-12 * lengths(columns)] = 0.0
    return shares


def _fitted_rows(frame: ModelFrame, scales: Scales) -> tuple[Values, int]:
    """Return the scaled values of the rows that have weight, and count those rows."""
    if frame.weights is not None:
        frame = frame.take(frame.weights > 0)
    values = dict(frame.values)
    for label, (mean, spread) in scales.items():
        # A constant becomes 0, even if rounding has given it a spread.
        varies = spread > 1e-12 * np.abs(mean)
        values[label] = (values[label] - mean) / np.where(varies, spread, np.inf)
    return values, frame.count


def _telling_rows(design: Design, terms: Sequence[Term], scales: Scales) -> tuple[Values, int]:
    """Make up the fewest rows on which a relation between columns holds only if it always does.

    A variable is at its base, which is the first level or 0, or else at one of its other levels or
    a step along one column. For each term and each of its margins, there is a row for every way to
    move just those variables from their bases.
    """
    variables, data = design.frame.variables, design.frame.values
    points: Values = {}
    for label in {label for term in terms for label in term}:
        if levels := variables[label].levels:
            points[label] = np.arange(len(levels))
        else:
            steps = np.eye(len(np.atleast_2d(data[label])) + 1)[1:]
            if label in scales:  # A step that is small beside the mean would be lost in rounding.
                mean, spread = scales[label]
                steps *= 1 + np.abs(mean) / np.where(spread, spread, np.inf)
            points[label] = steps if data[label].ndim == 2 else steps[0]
    rows = {frozenset[tuple[str, int]]()}
    for term in terms:
        # A number that is left as it is brings in no margin, so it need not visit its base.
        moves = [
            range(label not in scales and label not in design.factors, points[label].shape[-1])
            for label in term
        ]
        for row in product(*moves):
            rows.add(frozenset(move for move in zip(term, row, strict=True) if move[1]))
    places = {label: np.zeros(len(rows), int) for label in points}
    for number, moved in enumerate(sorted(map(sorted, rows))):
        for label, place in moved:
            places[label][number] = place
    return {label: points[label][..., places[label]] for label in points}, len(rows)


@dataclass(frozen=True)
class _Recoded:
    """Gives the degrees of freedom of contrasts of the recoded coefficients."""

    original: Parameters
    change: Floats

    def __call__(self, contrasts: Floats) -> Floats:
        return np.asarray(self.original.df_of(self.change.T @ contrasts))


@dataclass(frozen=True, eq=False)
class Standardised(Result):
    """The table has term, estimate, std_error, lower and upper."""

    _intervals: Intervals
    _errors: Floats
    _heading: str

    @property
    def level(self) -> float:
        return self._intervals.level

    @property
    def _table(self) -> pl.DataFrame:
        return self._intervals.table.insert_column(2, pl.Series("std_error", self._errors))

    def blocks(self) -> list[Block]:
        terms, *numbers = self._table
        columns = dict(zip(["Estimate", "Std. Error", "Lower", "Upper"], numbers, strict=True))
        return [Line(f"{self._heading}\n"), matrix_grid(terms.to_list(), columns, 4)]

    def plot(self) -> "Figure":
        """Draw the estimates with their intervals."""
        return self._intervals.plot()


def standardised(fit: Fit, level: float = 0.95) -> Standardised:
    """Return the coefficients that the model would have with each numeric variable scaled.

    They equal those of a refit with ``scale()`` around each numeric variable, so they are right for
    interactions too. Factors keep their coding. The response is scaled if its errors are normal and
    its link is the identity. A table of frequencies gives the answer of its rows written out.

    Parameters
    ----------
    fit : Fit
    level : float
        Of the Wald limits.

    Returns
    -------
    Standardised

    Examples
    --------
    >>> import modsel as ms
    >>> fit = ms.lm("time ~ dist + climb", ms.dataset("hills"))
    >>> ms.standardised(fit).table["estimate"].round(3).to_list()[1:]
    [0.686, 0.357]
    """
    check_fit(fit)
    repeats, parts = row_counts(fit), fit.parameters.parts
    used = {label for part in parts.values() for term in part.formula.terms for label in term}
    scales = {x: _moments(fit.frame.values[x], repeats) for x in used - parts["mean"].factors}
    found = _recoded(fit, {}, scales, "Standardised coefficients")
    heading = "Coefficients per standard deviation of each numeric variable"
    if fit.family.distribution == "gaussian" and fit.link.name == "identity" and len(parts) == 1:
        mean, spread = _moments(fit.observed.y, repeats)
        coef = found.coef - mean * (np.arange(len(found.coef)) < parts["mean"].intercept)
        found = replace(found, coef=coef / spread, root=found.root / spread)
        heading += ", in standard deviations of the response"
    return Standardised(wald_intervals(found, level, found.dfs), found.std_errors, heading)


def _moments(values: Floats, repeats: Ints) -> tuple[Floats, Floats]:
    """Return the mean and standard deviation of each variable, with its rows repeated."""
    count = repeats.sum()
    mean = (values @ repeats / count)[..., None]
    return mean, np.sqrt(np.square(values - mean) @ repeats / (count - 1))[..., None]
