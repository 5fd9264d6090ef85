"""The frozen design: how to fill in the columns of a model from a model frame."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial

import numpy as np

from modsel.data.frames import Data
from modsel.errors import ModselError
from modsel.formula.coding import Coding, code
from modsel.formula.contrasts import contrast_matrix
from modsel.formula.frame import WEIGHTS, ModelFrame
from modsel.formula.layout import INTERCEPT, Key, layout_of
from modsel.formula.terms import Formula, Term
from modsel.formula.variables import Values, incomplete_rows
from modsel.jobs import single_threaded_blas
from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.linear.triangle import Rows

__all__ = ["INTERCEPT", "Design", "Key"]

MAX_CELLS = 1_000_000_000


class Design:
    """The columns of a formula's terms, or of any other ``codings``, over a model frame.

    Matrices are stored with one row for each column, so that a column is contiguous.

    Attributes
    ----------
    spans : list of range
        The columns of each term.
    """

    def __init__(
        self, frame: ModelFrame, formula: Formula, codings: Sequence[Coding] | None = None
    ) -> None:
        self.frame, self.formula, self.intercept = frame, formula, formula.intercept
        self.factors = frozenset([label for label, v in frame.variables.items() if v.levels])
        self.codings = self.code(formula.terms) if codings is None else codings
        variables, contrasts = tuple(frame.variables.values()), tuple(frame.contrasts.items())
        self.layout = layout_of(tuple(self.codings), self.intercept, variables, contrasts)
        self.spans, self.width = self.layout.spans, self.layout.width

    def has_target_of(self, other: "Design") -> bool:
        """Tell whether both fit the same response and rows, so that only their terms differ."""
        return self.frame is other.frame and self.formula.setting == other.formula.setting

    def code(self, terms: Sequence[Term]) -> Sequence[Coding]:
        """Code another model's terms over the same frame."""
        return code(tuple(terms), self.factors, self.intercept)

    @property
    def names(self) -> tuple[str, ...]:
        return self.layout.names

    @property
    def assign(self) -> Ints:
        """The term of each column; -1 for the intercept."""
        return self.layout.assign

    @property
    def keys(self) -> list[Key]:
        """What identifies each column across designs."""
        return self.layout.keys

    def columns(self, values: Values | None = None, count: int | None = None) -> Floats:
        """Build the whole matrix, by default of the fitted rows."""
        count = self.frame.count if count is None else count
        if count * self.width > MAX_CELLS:
            raise ModselError(
                f"The design of {count:,} rows by {self.width:,} columns would have to be held in "
                f"memory, and the limit is {MAX_CELLS:,} cells. Use fewer rows or terms."
            )
        out = np.empty((self.width, count))
        self._fill(self.frame.values if values is None else values, slice(None), out)
        return out

    def by_blocks(self, function: Callable[[Floats], Floats]) -> Floats:
        """Compute a value for each fitted row from its columns, without holding them all."""
        rows = Rows(self.frame.count, self.width, partial(self._fill, self.frame.values))
        with single_threaded_blas(rows.count * rows.width):
            return np.concatenate(list(map(function, rows.blocks(None, range(rows.count)))))

    def offset(self, values: Values) -> Floats | None:
        """Add up the offsets, if there are any."""
        offsets = [values[label] for label in self.formula.offsets]
        return np.sum(offsets, axis=0) if offsets else None

    def stretches(self) -> Iterator[Rows]:
        """Pass over the columns and, as the last of them, the response less its offset."""
        return map(self.stretch, self.frame.batches())

    def stretch(self, values: Values) -> Rows:
        response, offset = values[self.formula.response], self.offset(values)
        target = response if offset is None else response - offset
        return self.with_target(values, target, values.get(WEIGHTS))

    def with_target(self, values: Values, target: Floats, weights: Floats | None) -> Rows:
        fill = partial(self._fill_with_target, values, target)
        return Rows(len(target), self.width + 1, fill, weights)

    def has_dummies(self, term: int) -> bool:
        """Tell whether a term's columns are all 0 in each row, but for at most one 1."""
        return all(self.are_dummies(*part) for part in self.codings[term])

    def are_dummies(self, label: str, full: bool) -> bool:
        """Tell the same of what one variable contributes to a term."""
        return label in self.factors and (full or self.layout.contrast(label) == "treatment")

    def dummy_codes(self, term: int, values: Values) -> Ints:
        """Number, from 1, the column of such a term that is 1 in each row; 0 if there is none."""
        places, stride, marked = np.ones((), np.intp), 1, np.ones((), bool)
        for (label, full), names in zip(self.codings[term], self.layout.pieces[term], strict=True):
            own = values[label].astype(np.intp) - (not full)
            places, marked = places + stride * own, marked & (own >= 0)
            stride *= len(names)
        return np.where(marked, places, 0)

    def values_of(self, newdata: Data | None) -> tuple[Values, int]:
        """Return the variables of new rows, or else of the fitted ones, and count the rows."""
        if newdata is None:
            return self.frame.values, self.frame.count
        labels = [label for coding in self.codings for label, _ in coding]
        return self.frame.evaluate(list(dict.fromkeys([*labels, *self.formula.offsets])), newdata)

    def evaluate(self, newdata: Data | None) -> tuple[Floats, Floats]:
        """Return the columns and the offset of new rows, or else the fitted ones.

        A row with anything missing is NaN throughout.
        """
        values, count = self.values_of(newdata)
        columns, offset = self.columns(values, count), self.offset(values)
        if newdata is not None and values:
            columns[:, incomplete_rows(values)] = np.nan
        return columns, np.zeros(count) if offset is None else offset

    def _fill_with_target(self, values: Values, target: Floats, rows: slice, out: Floats) -> None:
        self._fill(values, rows, out)
        out[-1] = target[rows]

    def _fill(self, values: Values, rows: slice, out: Floats) -> None:
        if self.intercept:
            out[0] = 1.0
        factors = self.factors
        for coding, span in zip(self.codings, self.spans, strict=True):
            if len(coding) == 1 and (label := coding[0][0]) not in factors:
                out[span.start : span.stop] = values[label][..., rows]
                continue
            block = self._piece(values, rows, *coding[0])
            for label, full in coding[1:]:
                piece = self._piece(values, rows, label, full)
                if piece.ndim == 1 or block.ndim == 1:
                    block = piece * block
                else:
                    block = (piece[:, None] * block).reshape(len(piece) * len(block), out.shape[1])
            out[span.start : span.stop] = block

    def _piece(self, values: Values, rows: slice, label: str, full: bool) -> Floats:
        array = values[label][..., rows]
        if label not in self.factors:
            return array
        count = len(self.frame.variables[label].levels)
        if not full and (kind := self.layout.contrast(label)) != "treatment":
            return contrast_matrix(kind, count)[:, array]
        return array == _level_column(int(not full), count, array.dtype)


@lru_cache(maxsize=256)
def _level_column(first: int, count: int, dtype: np.dtype[np.generic]) -> Ints:
    return np.arange(first, count).astype(dtype)[:, None]
