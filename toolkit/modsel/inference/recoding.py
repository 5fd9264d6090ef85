"""A fit's coefficients under another coding of the same columns, with no refitting."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from modsel.display.blocks import Block, Line
from modsel.display.layouts import matrix_grid
from modsel.display.result import Result
from modsel.errors import ModselError
from modsel.formula.contrasts import Contrast
from modsel.formula.design import Design
from modsel.formula.frame import ModelFrame
from modsel.formula.variables import Values
from modsel.inference.comparable import check_fit
from modsel.inference.goodness import row_counts
from modsel.inference.means.predictors import joined_to
from modsel.models.fit import Fit
from modsel.models.intervals import Intervals, wald_intervals
from modsel.models.parameters import Parameters
from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.linear.least_squares import lengths
from modsel.numerics.linear.triangle import Rows, invert, triangulate

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def recoded_contrasts(fit: Fit, contrasts: Mapping[str, Contrast]) -> Parameters:
    """Return the coefficients that a fit would have under other contrasts."""
    frame = fit.frame.with_contrasts(contrasts)
    return _recoded(fit, set(contrasts), frame, frame.values, "Type III tests")


def _recoded(
    fit: Fit, changed: set[str], frame: ModelFrame, values: Values, purpose: str
) -> Parameters:
    """Express each part's linear predictor in the columns of another frame, or of other values.

    Only the variables ``changed`` differ there, and the columns must span the same space.
    """
    parameters = fit.parameters
    if not parameters.estimated:
        raise ModselError(
            f"{purpose} need every coefficient, but some of `{fit.formula}` are aliased or "
            "diverge. Simplify the model."
        )
    change = np.eye(len(parameters.coef))
    for component, design in parameters.parts.items():
        own = parameters.span(component)
        change[own, own] = block = _change_of(fit, design, changed, frame, values)
        if np.isnan(block).any():
            raise ModselError(
                f"{purpose} would be those of another model, as `{fit.formula}` lacks its "
                "intercept, or a term that an interaction contains. Put it in."
            )
    moved, root = (change != np.eye(len(change))).any(axis=1), parameters.root.copy()
    root[moved] = change[moved] @ root
    df = _Recoded(parameters, change) if callable(parameters.df) else parameters.df
    return replace(parameters, coef=change @ parameters.coef, root=root, df=df, variances=None)


def _change_of(
    fit: Fit, design: Design, changed: set[str], frame: ModelFrame, values: Values
) -> Floats:
    """Return the matrix that makes a design's columns out of the new ones, or NaN if none does.

    Only the terms that a chain of shared variables joins to the changed ones take part, so that a
    factor of many levels need not be written out. Without an intercept, any factor may stand in.
    """
    change, terms = np.eye(design.width), design.formula.terms
    interacting, lone = {label for term in terms if term[1:] for label in term}, set[str]()
    for (label, *_), span in zip(terms, design.spans, strict=True) if design.intercept else ():
        old, new = fit.frame.values[label], values[label]
        if label in changed and label not in interacting and frame.variables[label].is_vector:
            # A number that stands alone is a straight line of its new values.
            slope = np.ptp(old) / np.ptp(new)
            change[[0, span.start], span.start] = old[0] - slope * new[0], slope
            lone.add(label)
    reached = joined_to(changed - lone if design.intercept else changed | design.factors, terms)
    if not (places := [place for place, term in enumerate(terms) if reached.intersection(term)]):
        return change
    codings = [design.codings[place] for place in places]
    new = Design(frame, design.formula, codings).columns(values)
    old, width = Design(fit.frame, design.formula, codings).columns(), len(new)
    factor = triangulate([Rows.of(np.vstack([new, old]), fit.observed.weights)], design.intercept)
    if (lengths(factor[width:, width:]) > 1e-7 * lengths(factor[:, width:])).any():
        return change * np.nan
    own = np.isin(design.assign, [-1, *places])
    change[np.ix_(own, own)] = invert(factor[:width, :width]) @ factor[:width, width:]
    return change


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
    values = dict(fit.frame.values)
    used = {label for part in parts.values() for term in part.formula.terms for label in term}
    for label in (numeric := used - parts["mean"].factors):
        mean, spread = _moments(values[label], repeats)
        values[label] = (values[label] - mean) / np.where(spread, spread, 1)
    found = _recoded(fit, numeric, fit.frame, values, "Standardised coefficients")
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
