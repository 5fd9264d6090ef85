"""The rows that are complete for some variables, and how to pass over them again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from modsel.errors import ModselError
from modsel.formula.judging_numbers import NumberJudge
from modsel.formula.source import Extremes, Source
from modsel.formula.variables import Values, Variable, missing
from modsel.formula.weights import WEIGHTS, refuse_negative
from modsel.numerics.arrays import Bools, Floats, Ints

LARGEST = 1e140  # beyond this, sums of squares overflow


@dataclass(frozen=True, slots=True)
class LeftOut:
    """The rows that missing values removed: their positions, and the count for each variable."""

    rows: Ints
    by_variable: Mapping[str, int]

    def __len__(self) -> int:
        return len(self.rows)

    def __str__(self) -> str:
        causes = ", ".join(f"`{label}` in {count:,}" for label, count in self.by_variable.items())
        rows = "1 row was" if len(self) == 1 else f"{len(self):,} rows were"
        return f"{rows} left out for missing values ({causes})." if causes else "No row is missing."


class CompleteRows:
    """The values of some variables, in the rows where none is missing.

    Attributes
    ----------
    height, count, nobs : int
        The rows of the data, those that are complete, and those of them with a positive weight.
    log_weights : float
        The sum of the logarithms of the positive weights.
    """

    def __init__(
        self,
        source: Source,
        variables: dict[str, Variable],
        weights: Floats | None,
        judge: NumberJudge,
    ) -> None:
        self._source, self.variables, self._weight_array = source, variables, weights
        self._recoding: dict[str, Ints] = {}
        # The arrays of the first pass are held, unless the data are streamed. They are "lent" if
        # they share the user's memory, and must then be checked for edits before each use. That
        # check is skipped while they are "fresh": nothing has read them since the first pass.
        self._held: Values | None = None
        self._is_lent = self._is_fresh = False
        self._survey(judge)

    @property
    def data(self) -> pl.DataFrame | pl.LazyFrame:
        """The data as given, which may since have changed. ``collected`` is the safe way in."""
        return self._source.data

    @cached_property
    def values(self) -> Values:
        """Every variable's array, which nothing outside can change."""
        if self._held is not None and not self._is_lent:
            return self._held
        self._is_fresh = False
        batches = list(self.batches())
        self._held, self._is_lent = None, False
        # The system hands out one large block of memory far more quickly than many small ones.
        vectors = [k for k, array in batches[0].items() if array.ndim == 1 and array.dtype == float]
        rooms = dict(zip(vectors, np.empty((len(vectors), self.count)), strict=True))
        return {
            k: np.concatenate([batch[k] for batch in batches], axis=-1, out=rooms.get(k))
            for k in batches[0]
        }

    def __getstate__(self) -> dict[str, Any]:
        if self._is_lent:
            _ = self.values
        return vars(self)

    @cached_property
    def rows(self) -> Ints:
        """The positions in the data of the complete rows."""
        every = np.arange(self.height)
        return np.delete(every, self.left_out.rows) if self.left_out else every

    def shares_values(self, other: "CompleteRows", label: str) -> bool:
        """Tell, without reading any rows, that two frames found one variable the same."""
        return self._source.agrees_with(other._source, label)

    def batches(self) -> Iterator[Values]:
        """Pass over the complete rows, a part at a time."""
        if "values" in vars(self):
            yield self.values
            return
        if self._is_lent and self._source.owned:  # The source has since taken a copy to read from.
            self._held, self._is_lent = None, False
        if self._held is not None:
            # The first pass is the fit itself, which follows the survey at once.
            if self._is_lent and not self._is_fresh:
                # An offset, the weights or `I(x)` may be the column's own memory too.
                lent = (v.label for v in self.variables.values() if v.is_vector)
                self._source.check({label: self._held[label] for label in lent})
            self._is_fresh = False
            yield self._held
            return
        start, dropped = 0, self.left_out.rows
        for values, size in self._source.another_pass():
            if self._weight_array is not None:
                values[WEIGHTS] = self._weight_array[start : start + size]
            first, last = np.searchsorted(dropped, [start, start + size])
            if last > first:
                _keep(values, np.delete(np.arange(size), dropped[first:last] - start))
            start += size
            if last - first < size:
                yield self._recoded(values)

    def _survey(self, judge: NumberJudge) -> None:
        """Find the incomplete rows and the unused levels, and refuse what cannot be fitted."""
        self.height = self.count = self.nobs = 0
        self.log_weights = 0.0
        dropped: list[Ints] = [np.empty(0, int)]
        causes: dict[str, int] = {}
        compiled = list(self.variables.values())
        seen = {v.label: np.zeros(len(v.levels), bool) for v in compiled if v.levels}
        values: Values = {}
        for part, values, extremes in self._source.first_pass(compiled):
            kept = size = part.height
            if self._weight_array is not None:
                values[WEIGHTS] = self._weight_array[self.height : self.height + size]
            incomplete = self._screen(values, extremes, causes)
            uncounted = _uncounted(incomplete, values.get(WEIGHTS))
            judge(part, self.height, values, extremes, uncounted)
            if incomplete is not None:
                dropped.append(self.height + np.flatnonzero(incomplete))
                kept -= len(dropped[-1])
                _keep(values, ~incomplete)
            for label, used in seen.items():
                used[values[label][:1000]] = True
                if size > 1000 and not used.all():
                    used[values[label]] = True
            self.height += size
            self.count += kept
            self.nobs += kept if WEIGHTS not in values else self._weigh(values[WEIGHTS])
        judge.finish(self.count)
        self.left_out = LeftOut(np.concatenate(dropped) if causes else dropped[0], causes)
        if not self.nobs:
            reason = "Every weight is zero." if self.count else str(self.left_out)
            raise ModselError(
                f"There is no row to fit. {reason if self.height else 'The data are empty.'}"
            )
        for label, used in seen.items():
            if np.count_nonzero(used) < len(used) and not self.variables[label].logical:
                self.variables[label] = self.variables[label].keeping(used)
                self._recoding[label] = np.cumsum(used, dtype=np.int32) - 1
        if isinstance(self.data, pl.DataFrame):
            self._held = self._recoded(values)
            self._is_lent = self._is_fresh = self._source.lends and self.count == self.height

    def _screen(self, values: Values, extremes: Extremes, causes: dict[str, int]) -> Bools | None:
        """Mark the incomplete rows, if there are any, and refuse an infinite value in the rest."""
        suspects = {
            label: array
            for label, array in values.items()
            if not _is_sound(array, extremes.get(label))
        }
        if not suspects:
            return None
        gaps = {label: missing(array) for label, array in suspects.items()}
        for label, gap in gaps.items():
            if gap.any():
                causes[label] = causes.get(label, 0) + int(gap.sum())
        incomplete = np.logical_or.reduce(list(gaps.values()))
        for label, array in suspects.items():
            huge = (np.abs(np.atleast_2d(array)) > np.float64(LARGEST)).any(axis=0) & ~incomplete
            if huge.any():
                remedy = " The logarithm of 0 is -Inf." if "log" in label else ""
                raise ModselError(
                    f"`{label}` is infinite or beyond {LARGEST:g} in row "
                    f"{self.height + huge.argmax() + 1}.{remedy} Correct the value, change the "
                    "transformation, or leave the row out."
                )
        return incomplete if incomplete.any() else None

    def _weigh(self, weights: Floats) -> int:
        refuse_negative(weights)
        positive = weights[weights > 0]
        self.log_weights += float(np.log(positive).sum())
        return len(positive)

    def _recoded(self, values: Values) -> Values:
        return values | {label: codes[values[label]] for label, codes in self._recoding.items()}


def _is_sound(array: NDArray[Any], extremes: tuple[float, float] | None) -> bool:
    """Tell from an array's extremes that nothing in it is missing or huge."""
    low, high = extremes or (array.min(initial=0), array.max(initial=0))
    return bool((-LARGEST if array.dtype.kind == "f" else 0) <= low and high <= LARGEST)


def _uncounted(incomplete: Bools | None, weights: Floats | None) -> Bools | None:
    """Mark the rows that have no say in the fit, if there are any."""
    if weights is None or weights.all():
        return incomplete
    return weights == 0 if incomplete is None else incomplete | (weights == 0)


def _keep(values: Values, rows: Bools | Ints) -> None:
    """Filter one array at a time, so that only one is ever held twice."""
    for label, array in values.items():
        values[label] = array[..., rows]
