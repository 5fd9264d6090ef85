"""Effect curves: the mean response along each predictor, with the others held."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from modsel.display.blocks import Block, Line, Note
from modsel.display.layouts import matrix_grid
from modsel.display.result import Result
from modsel.display.tables import frame_of
from modsel.errors import check_choice, check_level
from modsel.inference.means.estimates import Estimates, is_additive, means_of
from modsel.inference.means.grid import in_batches, reference_grid
from modsel.inference.means.predictors import Predicting, Predictor, Predictors
from modsel.inference.means.printing import beside, level_names
from modsel.numerics.arrays import Floats
from modsel.rlang.rounding import signif

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POINTS = 50
_PRINTED = 5
#: An interaction with a factor of more levels is averaged over, unless ``by`` asks for it.
_MOST_CURVES = 8
_NO_LIMITS = (
    "A mean that takes in a separated level has no interval, as that level's error is unknown. "
    "To get one, choose the other levels with `at`."
)


@dataclass(frozen=True, eq=False)
class Effect:
    """One predictor's curve, or one for each level of ``by``, and the data behind it."""

    #: The predictor's values, which vary fastest, and those of ``by``.
    cells: pl.DataFrame
    numbers: pl.DataFrame
    continuous: bool
    observed: pl.DataFrame

    @property
    def name(self) -> str:
        return self.cells.columns[0]


@dataclass(frozen=True, eq=False)
class Effects(Result):
    """The table has term if there are several, the predictors, fit, lower, upper and se."""

    _effects: Sequence[Effect]
    _observed: Floats
    response: str
    level: float
    notes: Sequence[str]

    @property
    def _table(self) -> pl.DataFrame:
        tables = [beside(effect.cells, effect.numbers) for effect in self._effects]
        if len(tables) == 1:
            return tables[0]
        names = frame_of(term=[e.name for e in self._effects for _ in range(len(e.numbers))])
        whole = pl.concat(tables, how="diagonal_relaxed")
        numbers = self._effects[0].numbers.columns
        labels = beside(whole.drop(numbers), names)
        return pl.DataFrame([labels["term"], *labels.drop("term"), *whole.select(numbers)])

    def blocks(self) -> list[Block]:
        """Show each curve at a few of its points."""
        blocks: list[Block] = list(map(Note, self.notes))
        for effect in self._effects:
            shown = np.arange(len(effect.numbers))
            if effect.continuous:
                size = effect.cells[effect.name].n_unique()
                picked = np.unique(np.linspace(0, size - 1, _PRINTED).round().astype(int))
                shown = shown.reshape(-1, size)[:, picked].ravel()
            table = beside(effect.cells, effect.numbers.drop("se"))[shown]
            columns = {c.name: c if c.dtype.is_numeric() else level_names(c) for c in table}
            title = Line(f"Effect of {effect.name} on {self.response}")
            blocks += [title, matrix_grid([""] * len(shown), columns, 4), Line()]
        return blocks[:-1]

    def plot(self) -> "Figure":
        """Draw each curve with its interval, over the data."""
        from modsel.display.effect_plots import effect_panels

        panels = [(e.cells, e.numbers, e.continuous, e.observed) for e in self._effects]
        return effect_panels(panels, self._observed, self.response)


def effects(
    fit: Predicting,
    terms: str | Iterable[str] | None = None,
    by: str | Iterable[str] | None = None,
    at: Mapping[str, Any] | None = None,
    *,
    level: float = 0.95,
    random: Literal["zero", "average"] = "zero",
) -> Effects:
    """Trace the mean response along each predictor, in the units of the data.

    Other numbers are held at their means, and other factors are averaged over as in ``emmeans``.
    A transformed predictor or response, such as ``log(x)``, is shown on its original scale.

    Parameters
    ----------
    fit : Fit or ModelSet
        A set gives the average by its weights, with the spread between models in the interval.
    terms : str or list of str, optional
        The predictors. By default, all.
    by : str or list of str, optional
        Gives one curve for each level, or for a number its 10th, 50th and 90th percentiles. By
        default it is the first predictor that the term interacts with; ``[]`` gives one curve.
    at, level, random
        As for ``emmeans``.

    Returns
    -------
    Effects

    Examples
    --------
    >>> import modsel as ms
    >>> fit = ms.lm("log(time) ~ log(dist) + climb", ms.dataset("hills"))
    >>> ms.effects(fit, "dist").table.columns
    ['dist', 'fit', 'lower', 'upper', 'se']
    """
    check_level(level)
    check_choice("random", random, ["zero", "average"])
    predictors = Predictors.of(fit)
    first, chosen = predictors.fits[0], predictors.wanted(terms)
    given = {predictor.name for predictor in predictors.find(at)}
    held, additive = predictors.values(at, keep_two=False), is_additive(fit, "response", random)
    # One separated level would drag an average on the link scale, and every curve, to its limit.
    separated = any(one.parameters.diverging.any() for one in predictors.fits)
    additive = additive and not separated
    focal, grids = [], []
    for predictor in chosen:
        groups = _default_groups(predictors, predictor) if by is None else predictors.find(by)
        own = [predictor, *(group for group in groups if _crosses(predictors, predictor, group))]
        values = held | {p.name: _values(p, p is predictor) for p in own if p.name not in given}
        focal.append(own)
        grids.append(reference_grid(predictors, values, [p.name for p in own], additive))
    curves = pl.concat(
        _curves(means_of(fit, data, matrix, "response", random, additive=additive), level)
        for data, matrix in in_batches(fit, grids)
    )
    found, start = [], 0
    for own, grid in zip(focal, grids, strict=True):
        numbers, observed = curves.slice(start, len(grid.cells)), [p.column for p in own]
        found.append(Effect(grid.cells, numbers, _is_continuous(own[0]), pl.DataFrame(observed)))
        start += len(numbers)
    y = first.observed.y[first.observed.weights > 0]
    y = first.original_link.inverse(y) if first.original_response != first.response else y
    notes = [_NO_LIMITS] * (separated and curves["se"].has_nulls())
    return Effects(found, y, predictors.original_measure, level, notes)


def _curves(means: Estimates, level: float) -> pl.DataFrame:
    found = means.columns(level)
    return frame_of(fit=means.value, lower=found["lower"], upper=found["upper"], se=means.error)


def _crosses(predictors: Predictors, one: Predictor, other: Predictor) -> bool:
    nested = any(a.name in predictors.holders(b.name) for a, b in [(one, other), (other, one)])
    return one is not other and not nested


def _is_continuous(predictor: Predictor) -> bool:
    return not (predictor.categorical or predictor.two_valued)


def _default_groups(predictors: Predictors, predictor: Predictor) -> list[Predictor]:
    partners = sorted(predictors.partners(predictor.name), key=_is_continuous)
    # A factor's interaction with a number shows better in that number's curves.
    curve = _is_continuous(predictor)
    good = [p for p in partners if (curve if _is_continuous(p) else len(p.levels) <= _MOST_CURVES)]
    return good[:1]


def _values(predictor: Predictor, along: bool) -> pl.Series:
    """Return the values along a curve, or those that each get a curve."""
    if not _is_continuous(predictor):
        return predictor.typical(keep_two=True)
    numbers = predictor.numbers
    if along:
        values = np.linspace(numbers.min(), numbers.max(), _POINTS)
    else:
        # Rounded for the legend, but to enough digits to tell them apart and to stay in range.
        values = np.quantile(numbers, [0.1, 0.5, 0.9])
        digits = 3 + max(0, int(np.log10(np.abs(numbers).max() / (np.ptp(numbers) or 1.0))))
        values = np.clip([signif(v, digits) for v in values.tolist()], numbers.min(), numbers.max())
    return predictor.holding(values).unique(maintain_order=True)
