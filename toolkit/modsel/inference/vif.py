"""Variance inflation factors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from modsel.display.blocks import Block, Note
from modsel.display.layouts import matrix_grid, vector_grid
from modsel.display.result import Result
from modsel.display.tables import frame_of
from modsel.errors import ModselError, check_choice, listing
from modsel.formula.design import INTERCEPT, Design
from modsel.inference.comparable import check_fit
from modsel.models.fit import Fit
from modsel.numerics.arrays import Floats
from modsel.numerics.linear.least_squares import lengths
from modsel.numerics.linear.triangle import invert, log_determinant

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Inflation(Result):
    """Each term's ``vif`` (the GVIF), its ``df``, and ``adjusted``, which is GVIF^(1/(2 df))."""

    _table: pl.DataFrame
    notes: tuple[str, ...]

    def __getitem__(self, term: str) -> float:
        """Return one term's factor."""
        factors: dict[str, float] = dict(self.table.select("term", "vif").rows())
        check_choice("term", term, factors)
        return factors[term]

    def blocks(self) -> Sequence[Block]:
        terms, values, df, adjusted = (column.to_list() for column in self.table)
        columns = {"GVIF": values, "Df": df, "GVIF^(1/(2*Df))": adjusted}
        grid = vector_grid(terms, values) if max(df) == 1 else matrix_grid(terms, columns)
        return [*map(Note, self.notes), grid]

    def plot(self) -> "Figure":
        from modsel.display.selection_plots import vif_plot

        table = self.table
        return vif_plot(table["term"].to_list(), table["adjusted"] ** 2, table["df"])


def vif(fit: Fit) -> Inflation:
    """Return how much collinearity inflates the variance of each term's coefficients.

    Matches ``car::vif``. For a term of one column this is 1 / (1 - R²), where R² is that of the
    column on all the others. For a wider term it is Fox and Monette's generalised factor.

    Parameters
    ----------
    fit : Fit
        In a model of several parts, the terms of each part are compared among themselves.

    Returns
    -------
    Inflation

    Raises
    ------
    ModselError
        If there are fewer than two terms, or one is aliased.

    Examples
    --------
    >>> import modsel as ms
    >>> round(ms.vif(ms.lm("time ~ dist + climb", ms.dataset("hills")))["dist"], 6)
    1.740812
    """
    check_fit(fit)
    parameters = fit.parameters
    parts = {c: design for c, design in parameters.parts.items() if len(design.spans) > 1}
    if not parts:
        count = max(len(design.spans) for design in parameters.parts.values())
        raise ModselError(
            f"Collinearity is between terms, but `{fit.formula}` has {count}. Fit at least two."
        )
    if not parameters.kept.all():
        raise ModselError(
            f"The variance inflation is infinite: {describe_aliasing(fit)}. Leave one of them out."
        )
    terms, logs = [], []
    for component, design in parts.items():
        start = parameters.span(component).start
        terms += [":".join(parameters.terms[start + span.start]) for span in design.spans]
        logs += fit.own_log_inflation() or _log_factors(design, fit.information_factor(component))
    notes = []
    if not all(design.intercept for design in parts.values()):
        notes.append("Without an intercept, these factors are not centred.")
    if not parameters.estimated:
        notes.append("The fit is separated, so these are the factors of the predictors alone.")
    sizes = np.array([len(span) for design in parts.values() for span in design.spans])
    # A wide term's factor can pass the largest float, while its root is an everyday number.
    with np.errstate(over="ignore"):
        factors, adjusted = np.exp(np.maximum([logs, logs / (2 * sizes)], 0.0))
    return Inflation(frame_of(term=terms, vif=factors, df=sizes, adjusted=adjusted), tuple(notes))


def _log_factors(design: Design, information: Floats) -> list[float]:
    """Return log det(X'X) of each term's columns, less that of what the others leave of them."""
    information = information / lengths(information)
    root, skip = invert(information), int(design.intercept)
    # A term of one column needs no determinant, as its column has been scaled to a length of 1.
    logs = np.log(np.vecdot(root, root))[[span.start - skip for span in design.spans]]
    for term, span in enumerate(design.spans):
        if len(span) > 1:
            own = slice(span.start - skip, span.stop - skip)
            logs[term] = log_determinant(information[:, own]) + log_determinant(root[own].T)
    return list(logs)


def describe_aliasing(fit: Fit) -> str:
    """Say which columns are determined by which."""
    parameters, relations = fit.parameters, []
    for component, combinations in fit.aliasing.items():
        own = parameters.span(component)
        names, kept = np.array(parameters.names)[own], parameters.kept[own]
        for name, combination in zip(names[~kept], combinations.T, strict=False):
            others = [other for other in names[kept & (combination != 0)] if INTERCEPT not in other]
            cause = f"determined by {listing(others)}" if others else "constant"
            relations.append(f"`{name}` is {cause}")
    return "; ".join(relations[:5]) + (f"; and {len(relations) - 5} more" if relations[5:] else "")
