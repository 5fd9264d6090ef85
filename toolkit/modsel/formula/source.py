"""The data behind a model frame, which must not change under a fit.

polars shares memory with NumPy arrays and reads a scanned file anew each time, so the user can
change either after a fit. Small data are therefore copied. Large data are fingerprinted on the
first pass, and every later pass is checked against it.
"""

import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from modsel.data.frames import CopiedFrame, Data, as_frame, with_index
from modsel.errors import ModselError
from modsel.formula.compiling import STREAM_ROWS, stream
from modsel.formula.terms import names_in
from modsel.formula.variables import Values, Variable, evaluate

#: The least and the greatest value of each variable, or bounds on them; NaN if a number is missing.
Extremes: TypeAlias = dict[str, tuple[float, float]]

#: Up to here, the variables of a polars frame are copied at once.
COPIED_ROWS = 10_000
#: Up to here, a lazy frame is collected.
COLLECTED_CELLS = 1_000_000

#: Steps of a query plan after which rows may come in another order on each run.
_UNORDERED = re.compile(r"AGGREGATE|JOIN|UNIQUE|SORT BY|PYTHON|DF \[|\.(unique|shuffle|sample)")
_BLOCK = 1 << 10
#: This many blocks stay in the processor's cache from one sum to the next.
_CACHED_BLOCKS = 64
#: A different weight for each place in a block, so that no two values can trade places unseen.
_PLACE_WEIGHTS = np.sqrt(np.arange(_BLOCK, 2.0 * _BLOCK))
#: No code for a missing value that can lie among negative numbers is nearer to 0 than this.
_SMALLEST_CODE = 77


class Source:
    """A table, and the variables that are read from it.

    Attributes
    ----------
    data : DataFrame or LazyFrame
        Lazy only for a large scan whose rows always come in the same order.
    owned : bool
        Whether nobody else can change ``data``.
    """

    def __init__(self, data: Data) -> None:
        data = as_frame(data)
        self.owned = isinstance(data, CopiedFrame)
        if isinstance(data, pl.LazyFrame):
            data = _settled(data)
            self.owned = isinstance(data, pl.DataFrame)
        elif not self.owned:
            data = data.clone()  # This costs nothing, and shields from `data[0, "x"] = 1`.
        self.data = data
        self._variables: Collection[Variable] = ()
        self._prints: list[dict[str, bytes]] = []

    @property
    def lends(self) -> bool:
        """Whether the first pass gave arrays that the user may still be able to change."""
        data = self.data
        return not self.owned and isinstance(data, pl.DataFrame) and data.height > COPIED_ROWS

    def replace_columns(self, exprs: list[pl.Expr]) -> None:
        self.data = with_index(self.data.with_columns(exprs), self.data)

    def first_pass(
        self, variables: Collection[Variable]
    ) -> Iterator[tuple[pl.DataFrame, Values, Extremes]]:
        """Evaluate variables, a part at a time, and record the result."""
        self._variables = variables
        for part in self._parts():
            values = evaluate(variables, part)
            prints: dict[str, bytes] = {}
            extremes: Extremes = {}
            for label, array in values.items():
                if part.height > COPIED_ROWS:
                    prints[label], bound = _summary(array)
                    extremes[label] = _range(array, bound)
                    continue
                extremes[label] = extremes_of(array)
                if not self.owned:
                    prints[label] = stored = array.tobytes()
                    values[label] = np.ndarray(array.shape, array.dtype, stored)
            self._prints.append(prints)
            yield part, values, extremes

    def another_pass(self) -> Iterator[tuple[Values, int]]:
        """Evaluate the variables again, and count each part's rows. Refuse if any has changed."""
        return self._checked(self._parts())

    def check(self, values: Values, part: int = 0) -> None:
        """Refuse unless these arrays are as the first pass found them."""
        for label, array in values.items():
            found, _ = _summary(array)
            if part >= len(self._prints) or found != self._prints[part][label]:
                raise _changed()

    def agrees_with(self, other: "Source", label: str) -> bool:
        """Tell whether both read one table, in which a variable did not change between them."""
        prints = [[part.get(label) for part in source._prints] for source in (self, other)]
        return self.data is other.data and (self.owned or prints[0] == prints[1])

    def collected(self) -> pl.DataFrame:
        """Take a copy of the whole table for good, unless it has changed."""
        if not self.owned:
            try:
                data = _copied(self.data.lazy().collect())
            except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
                raise _changed() from error
            is_streamed = isinstance(self.data, pl.LazyFrame)
            parts = data.iter_slices(STREAM_ROWS) if is_streamed else iter([data])
            for _ in self._checked(parts):
                pass
            self.data, self.owned, self._prints = data, True, []
        assert isinstance(self.data, pl.DataFrame)
        return self.data

    def __getstate__(self) -> dict[str, Any]:
        # Another machine may round a fingerprint differently, so it is checked here if it can be.
        if isinstance(self.data, pl.DataFrame):
            with suppress(ModselError):
                self.collected()
        return vars(self)

    def _parts(self) -> Iterator[pl.DataFrame]:
        if isinstance(self.data, pl.DataFrame):
            yield self.data
            return
        names = {name for variable in self._variables for name in names_in(variable.node)}
        try:
            yield from stream(self.data.select(pl.selectors.by_name(names, require_all=False)))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise _unreadable(error) from error

    def _checked(self, parts: Iterator[pl.DataFrame]) -> Iterator[tuple[Values, int]]:
        count = 0
        for count, part in enumerate(parts, 1):
            values = evaluate(self._variables, part)
            if not self.owned:
                self.check(values, count - 1)
            yield values, part.height
        if not self.owned and count != len(self._prints):
            raise _changed()


def _settled(query: pl.LazyFrame) -> pl.DataFrame | pl.LazyFrame:
    """Run a query once and for all, unless it is a large scan that can be streamed."""
    try:
        if _UNORDERED.search(query.explain(optimized=False)):
            return _copied(query.collect())
        if query.select(pl.len()).collect().item() * len(query.collect_schema()) > COLLECTED_CELLS:
            return query
    except (pl.exceptions.PolarsError, OSError) as error:
        raise _unreadable(error) from error
    try:
        return _copied(query.collect())
    except pl.exceptions.PolarsError:  # The fault may be in a column that the model does not use.
        return query


def _copied(data: pl.DataFrame) -> pl.DataFrame:
    """Joining two parts of a frame moves them to new memory, which cloning does not."""
    return pl.concat([data, data.head(1)], rechunk=True).head(data.height)


def _summary(array: NDArray[Any]) -> tuple[bytes, float]:
    """Return an array's fingerprint, and a bound on the size of its values, which may be NaN.

    Two sums over each block give both in one pass, several times faster than a copy or a checksum.
    """
    if array.shape[-1] <= COPIED_ROWS:
        return array.tobytes(), np.nan
    flat = array.ravel()
    if flat.dtype.kind == "f":
        blocks, rest = flat[: -(len(flat) % _BLOCK) or None], flat[-_BLOCK:]
        blocks = blocks.reshape(-1, _BLOCK)
        sums = np.empty((2, len(blocks)))
        with np.errstate(all="ignore"):
            for start in range(0, len(blocks), _CACHED_BLOCKS):
                some = slice(start, start + _CACHED_BLOCKS)
                np.vecdot(blocks[some], blocks[some], out=sums[0, some])
                np.vecdot(blocks[some], _PLACE_WEIGHTS, out=sums[1, some])
            largest = np.maximum(sums[0].max(), rest @ rest)
        if np.isfinite(largest):
            return sums.tobytes() + rest.tobytes(), float(np.sqrt(largest))
    return zlib.crc32(flat.data).to_bytes(4), np.nan


def _range(array: NDArray[Any], bound: float) -> tuple[float, float]:
    """Return the extremes, or mere bounds where those are enough to rule out codes and totals."""
    # Small values with negative fractions among them are measurements, and hold no code like -99.
    if bound < _SMALLEST_CODE:
        head = array[..., :_BLOCK]
        if np.count_nonzero((head < 0) & (head != np.rint(head))):
            return -bound, bound
    return array.min().item(), array.max().item()


def extremes_of(array: NDArray[Any]) -> tuple[float, float]:
    """Return the least and the greatest value, or NaN twice if a number is missing."""
    # Finding the places is quicker than `min` and `max` on a short array.
    return (array.item(array.argmin()), array.item(array.argmax())) if array.size else (0, 0)


def _changed() -> ModselError:
    return ModselError(
        "The data have changed since the model was fitted, so its rows are no longer known. "
        "Fit it again, and leave the file or the arrays as they are while the fit is in use."
    )


def _unreadable(error: BaseException) -> ModselError:
    return ModselError(
        f"The data cannot be read: {str(error).partition(chr(10))[0]}. If a file has changed "
        "since it was scanned, scan it and fit the model again."
    )
