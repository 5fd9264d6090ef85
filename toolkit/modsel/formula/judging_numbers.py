"""Whether a model's columns of numbers hold codes for missing values, or rows of totals."""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
import polars as pl

from modsel.conventions import Conventions
from modsel.data.missing_codes import CODES, missing_codes, placeholder_days
from modsel.data.options import excerpt, option
from modsel.data.text_faults import observations
from modsel.data.totals import grand_total, subtotals, summed_columns, total_labels
from modsel.errors import listing
from modsel.formula.expressions import Compiler
from modsel.formula.source import Extremes, extremes_of
from modsel.formula.values import collect, column_named
from modsel.formula.variables import Values
from modsel.numerics.arrays import Bools, Floats
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Name, call

#: In a longer table, labels of totals are looked for among this many rows at each end.
_SEARCHED_ROWS = 20_000
#: Totals with no known label are looked for in this many columns that are never negative.
_SEARCHED_COLUMNS = 3


class NumberJudge:
    """Objects to codes for missing values and to rows of totals, among the complete rows."""

    def __init__(self, compiler: Compiler, names: Iterable[str], conventions: Conventions) -> None:
        self.compiler, self.conventions = compiler, conventions
        kinds = {name: type(compiler.schema[name]) for name in names}
        self.names = [name for name, kind in kinds.items() if _is_numeric(kind)]
        self.dates = [
            name for name, kind in kinds.items() if kind is pl.Date or kind is pl.Datetime
        ]
        # For each column of a stream: its sum so far, its largest value, and the row of that.
        self._running: dict[str, tuple[float, float, int]] = {}

    def __call__(
        self,
        part: pl.DataFrame,
        start: int,
        found: Values,
        extremes: Extremes,
        incomplete: Bools | None,
    ) -> None:
        """Judge some rows. ``found`` and ``extremes`` have the columns that are variables."""
        for name in self.dates:
            self._judge_dates(part.get_column(name).dt.date(), start, incomplete)
        if not self.names or not part.height or (incomplete is not None and incomplete.all()):
            return
        amounts: dict[str, float] = {}
        for name in self.names:
            low, high = extremes.get(name, (np.nan, np.nan))
            if incomplete is not None or low != low:
                values = _numbers(part, name, incomplete)
                low, high = np.fmin.reduce(values), np.fmax.reduce(values)
            if low in CODES or high in CODES:
                self._judge_codes(name, _numbers(part, name, incomplete), start)
            if low >= 0 and high > 1 and len(amounts) < _SEARCHED_COLUMNS:
                amounts[name] = high
        if part is not self.compiler.data:
            for name in amounts:
                self._add_up(name, _numbers(part, name, incomplete), start)
        elif self._judge_labelled_totals(part, incomplete):
            return
        if amounts and not start:
            numbers = {x: found[x] if x in found else _numbers(part, x, None) for x in amounts}
            self._judge_sums(part, numbers, amounts, incomplete)

    def finish(self, count: int) -> None:
        """Object to a row that is the sum of the other rows of a stream, which has ``count``."""
        rows = {
            name: row
            for name, (total, high, row) in self._running.items()
            if count > 100 and abs(total - 2 * high) <= 1e-6 * high and total - high > 1000
        }
        if rows:
            self._object_to_totals(sorted({*rows.values()}), "", list(rows))

    def _add_up(self, name: str, values: Floats, start: int) -> None:
        total, high, row = self._running.get(name, (0.0, 0.0, 0))
        if np.fmax.reduce(values) > high:
            place = int(np.nanargmax(values))
            high, row = float(values[place]), start + place
        self._running[name] = total + float(np.nansum(values)), high, row

    def _judge_codes(self, name: str, values: Floats, start: int) -> None:
        if not (codes := missing_codes(values)):
            return
        coded = np.isin(values, codes)
        shown = list(map(_shown, codes))
        self.conventions.object_to(
            f"Column `{name}` has {listing(shown)} in "
            f"{observations((start + np.flatnonzero(coded)).tolist())}, far outside its other "
            f"values ({np.nanmin(values[~coded]):g} to {np.nanmax(values[~coded]):g}). If that "
            f"marks a missing value, make it null or read the file with "
            f"{option('missing', shown[0])}. If it is real, write {_insisting([name])}."
        )

    def _judge_dates(self, dates: pl.Series, start: int, incomplete: Bools | None) -> None:
        days = _numbers(dates.to_frame(), dates.name, incomplete)
        if codes := placeholder_days(days):
            rows = np.flatnonzero(np.isin(days, codes))
            self.conventions.object_to(
                f"Column `{dates.name}` has `{dates[int(rows[0])]}` in "
                f"{observations((start + rows).tolist())}, far from its other dates. If that "
                "marks a missing date, make it null. If it is real, write "
                f"{_insisting([dates.name])}."
            )

    def _judge_sums(
        self, part: pl.DataFrame, numbers: Values, highs: dict[str, float], incomplete: Bools | None
    ) -> None:
        """Look for totals by the numbers alone, whatever their label and its language."""
        rows, summed = subtotals(numbers)
        is_whole = part is self.compiler.data
        for name, high in highs.items():
            if is_whole and not summed and not numbers[name][:1000].sum() > 2.01 * high:
                row, summed = grand_total({x: _numbers(part, x, None) for x in (name, *self.names)})
                rows = [row]
        if summed and (rows := [x for x in rows if incomplete is None or not incomplete[x]]):
            self._object_to_totals(rows, "", summed)

    def _judge_labelled_totals(self, data: pl.DataFrame, incomplete: Bools | None) -> bool:
        found = list(self._marks(data))
        if not found:
            return False
        numbers = {name: _numbers(data, name, None) for name in self.names}
        labelled = [(marked, labels) for marked, labels in found if labels]
        if len(labelled) > 1:  # Subtotals may be labelled in one column and the total in another.
            either = np.logical_or.reduce([marked for marked, _ in labelled])
            found.insert(0, (either, tuple(x for _, labels in labelled for x in labels)))
        for marked, labels in found:
            fitted = marked if incomplete is None else marked & ~incomplete
            if fitted.any() and (summed := summed_columns(marked, labels, numbers)):
                shown = listing(map(excerpt, dict.fromkeys(labels)), most=3)
                sign = f", labelled {shown}," if labels else ""
                self._object_to_totals(np.flatnonzero(fitted).tolist(), sign, summed)
                return True
        return False

    def _marks(self, data: pl.DataFrame) -> Iterator[tuple[Bools, tuple[str, ...]]]:
        """Yield the rows that any column of text, used or not, may mark as totals."""
        for name, dtype in self.compiler.texts.items():
            column = data.get_column(name)
            if data.height <= 2 * _SEARCHED_ROWS or isinstance(dtype, pl.Enum):
                values = self.compiler.distinct(name)
            else:
                ends = pl.concat([column.head(_SEARCHED_ROWS), column.tail(_SEARCHED_ROWS)])
                values = frozenset(ends.drop_nulls().unique().to_list())
            if labels := total_labels(values):
                yield column.is_in(labels).fill_null(False).to_numpy(), labels
            elif column.null_count() and data.height <= 2 * _SEARCHED_ROWS:
                yield column.is_null().to_numpy(), ()

    def _object_to_totals(self, rows: list[int], sign: str, summed: list[str]) -> None:
        one = len(rows) == 1
        self.conventions.object_to(
            f"{observations(rows).capitalize()}{sign} sum{'s' * one} up other rows in "
            f"{listing(summed)}, so the data would count twice. Leave out the rows of totals. "
            f"If {'it is an observation' if one else 'they are observations'} like the others, "
            f"write {_insisting(summed)}."
        )


def judge_new_rows(
    data: pl.DataFrame,
    names: Iterable[str],
    fitted: pl.DataFrame | pl.LazyFrame,
    conventions: Conventions,
) -> None:
    """Object to a code among new rows' numbers. A prediction at 99 or 999 may well be wanted."""
    for name in names:
        values = _numbers(data, name, None)
        low, high = extremes_of(values)
        if low != low:
            low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        for code in CODES.intersection([low, high]):
            if -77 < code < 9999:
                continue
            known = collect(fitted, column_named(name).cast(pl.Float64)).to_series().to_numpy()
            if code not in known and code in missing_codes(np.append(known, code)):
                conventions.object_to(
                    f"Column `{name}` of the new data has `{_shown(code)}` in "
                    f"{observations(np.flatnonzero(values == code).tolist())}, far outside the "
                    "fitted values. If that marks a missing value, make it null. If it is real, "
                    f"write {_insisting([name])}."
                )


def _shown(code: float) -> str:
    return f"{code:.10g}" if abs(code) >= 1e7 else f"{code:.7g}"


@cache
def _is_numeric(kind: type[pl.DataType]) -> bool:
    return kind.is_numeric()


def _numbers(data: pl.DataFrame, name: str, incomplete: Bools | None) -> Floats:
    """Return a column as doubles, with NaN in the incomplete rows."""
    column = data.get_column(name)
    values = (column if column.dtype == pl.Float64 else column.cast(pl.Float64)).to_numpy()
    return values if incomplete is None else np.where(incomplete, np.nan, values)


def _insisting(names: Iterable[str]) -> str:
    return listing(deparse(call("I", Name(name))) for name in names) + " in the formula"
