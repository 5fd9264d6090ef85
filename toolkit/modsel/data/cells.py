"""The cells of a table as they stand in a text file or a spreadsheet, before they have types."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import polars as pl

from modsel.data.layout import PADDING, SAMPLE_ROWS, Layout, Row, find_layout
from modsel.data.numbers import Notation
from modsel.data.options import Options, option
from modsel.errors import ModselError

TAIL_ROWS = 50
#: A wide table is judged by fewer of its rows.
_SAMPLE_CELLS, _LEAST_SAMPLE_ROWS = 50_000, 50
_BATCH_CELLS = 200_000


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Cells:
    """The wanted columns, without empty rows. A column is text unless it was plainly numeric."""

    frame: pl.DataFrame
    rows: pl.Series
    """Each row's number in the file, from 1, as a spreadsheet would show it."""
    layout: Layout
    head: Sequence[Row]
    tail: Sequence[Row]
    """The first and the last rows, with all the cells that they have."""
    notation: Notation


def peek(
    rows: Iterator[Row], options: Options, prose: Collection[int] = ()
) -> tuple[Layout, list[Row], Iterator[Row]]:
    """Return the layout, the first rows of data, and all the rows of data."""
    sample = list(islice(rows, (options.skip or 0) + _LEAST_SAMPLE_ROWS))
    width = max(map(len, sample), default=0) or 1
    sample += islice(rows, max(min(SAMPLE_ROWS, _SAMPLE_CELLS // width) - _LEAST_SAMPLE_ROWS, 0))
    layout = find_layout(sample, options, prose)
    body = sample[layout.start :]
    return layout, [row for row in body if is_filled(row)], chain(body, rows)


def is_filled(row: Row) -> bool:
    return bool("".join(row).strip(PADDING))


def gather(
    body: Iterable[Row],
    layout: Layout,
    head: Sequence[Row],
    options: Options,
    separator: str | None = None,
) -> Cells:
    """Collect rows one by one, refusing any whose cells do not line up with the header."""
    positions = layout.positions(options)
    width = len(layout.names)
    numbered = ((n, row) for n, row in enumerate(body, layout.start + 1) if is_filled(row))
    frames = [pl.DataFrame(schema=dict.fromkeys(positions, pl.String))]
    numbers = pl.Series(dtype=pl.UInt32)
    tail: deque[Row] = deque(maxlen=TAIL_ROWS)
    while batch := list(islice(numbered, 1 + _BATCH_CELLS // width)):
        rows = [row if len(row) == width else _fitted(row, n, layout) for n, row in batch]
        frames.append(pl.DataFrame({k: [row[j] for row in rows] for k, j in positions.items()}))
        numbers.append(pl.Series([n for n, _ in batch], dtype=pl.UInt32))
        tail.extend(row for _, row in batch[-TAIL_ROWS:])
    return Cells(
        frame=pl.concat(frames),
        rows=numbers,
        layout=layout,
        head=head,
        tail=list(tail),
        notation=Notation.of(head, separator, options.decimal),
    )


def _fitted(row: Row, number: int, layout: Layout) -> Row:
    width = len(layout.names)
    if is_filled(row[width:]):
        cause = "Put quotes round any value that holds the separator, and name every column"
    elif len(row) < layout.least and is_filled(row[1:]):
        cause = "Write NA for each missing value, so that none slips into the wrong column"
    else:
        return [*row[:width], *[""] * (width - len(row))]
    raise ModselError(
        f"Row {number} has {len(row)} cells, but there are {width} column names. {cause}; if the "
        f"table was misread, give {option('separator')} or {option('skip')}."
    )
