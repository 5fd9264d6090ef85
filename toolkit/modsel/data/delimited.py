"""Delimited text. polars parses a file whose lines are all regular, and ``csv`` any other."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import filterfalse, islice

import polars as pl

from modsel.data.cells import TAIL_ROWS, Cells, gather, is_filled, peek
from modsel.data.decoding import decode, find_encoding
from modsel.data.layout import Layout, Row
from modsel.data.numbers import Notation, plain_type
from modsel.data.options import ALWAYS_MISSING, Options
from modsel.errors import ModselError

_SEPARATORS = ",;\t| "
_SNIFFED_LINES = 100
_SNIFFED_CHARACTERS = 50_000
# A lone name above numbers, whose commas are therefore not separators.
_ONE_COLUMN = re.compile(r"[^,;\t|\n]*\n(?:[-+\d.,\n]|NA)*")
_QUOTED = re.compile(r'"[^"]*"')
_LONE_RETURN = re.compile(rb"\r(?!\n)")


def delimited_cells(raw: bytes, options: Options) -> Cells:
    """Split a text file into cells."""
    encoding = options.encoding or find_encoding(raw)
    if encoding not in ("ascii", "utf-8", "UTF-8-SIG") or options.encoding or _has_lone_return(raw):
        raw = decode(raw, encoding).encode()
    separator = options.separator or _sniff(raw, options.skip or 0)
    layout, head, body = peek(_rows(raw, separator), options, _prose(raw, separator))
    with suppress(pl.exceptions.PolarsError):
        if regular := _regular_cells(raw, separator, layout, head, options):
            return regular
    return gather(body, layout, head, options, separator)


def _has_lone_return(raw: bytes) -> bool:
    return b"\r" in raw and _LONE_RETURN.search(raw) is not None


def _lines(raw: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(raw), "utf-8-sig")


def _sniff(raw: bytes, skip: int) -> str:
    sample = "".join(islice(_lines(raw), skip, skip + _SNIFFED_LINES))[:_SNIFFED_CHARACTERS]
    # A run of spaces that aligns columns is one separator.
    if " " in sample:
        sample = "\n".join(" ".join(filter(None, line.split(" "))) for line in sample.split("\n"))
    sample = sample.replace("\0", "")
    if _ONE_COLUMN.fullmatch(sample):
        return "\t"
    marks = [mark for mark in _SEPARATORS if mark in sample]
    # With nothing to choose between, the slow import of the detector is spared.
    if len(marks) == 1 and marks != [" "] and marks[0] in sample.partition("\n")[0]:
        return marks[0]
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    dialects = [SimpleDialect(mark, '"', "") for mark in _SEPARATORS]
    scores = ConsistencyDetector().compute_consistency_scores(sample, dialects)
    return max(dialects, key=lambda dialect: scores[dialect].Q or 0).delimiter or ","


def _prose(raw: bytes, separator: str) -> set[int]:
    """Find the first rows that have a space after the separator, as a sentence has."""
    lines = islice(_lines(raw), _SNIFFED_LINES if separator in ",;" else 0)
    spaced = ((i, line) for i, line in enumerate(lines) if f"{separator} " in line)
    return {i for i, line in spaced if f"{separator} " in _QUOTED.sub("_", line).rstrip()}


def _rows(raw: bytes, separator: str) -> Iterator[Row]:
    lines = _lines(raw)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 0
    with suppress(csv.Error):
        for row in reader:
            if reader.line_num > line + 1 and _swallows_a_row(row, separator):
                break
            line = reader.line_num
            yield row
        else:
            return
    raise ModselError(
        f"Line {line + 1} opens a quote that runs on over the rows below, or has an overlong "
        "cell. Close or remove the quote."
    )


def _swallows_a_row(row: Row, separator: str) -> bool:
    """Tell a quote left open from a cell that holds a line break."""
    return any(
        line.count(separator) >= max(len(row) - 1, 1) and line.rpartition(separator)[0][-1:] != " "
        for cell in row
        for line in cell.split("\n")[1:]
    )


def _regular_cells(
    raw: bytes, separator: str, layout: Layout, head: Sequence[Row], options: Options
) -> Cells | None:
    """Parse in parallel, if every line is one row with the right number of cells."""
    above = b"".join(islice(io.BytesIO(raw), layout.start))
    if not head or not layout.start or not _is_one_row_a_line(above, separator, layout.start):
        return None
    filled = _filled_lines(raw, separator, layout)
    if filled is None:
        return None
    count, positions = len(filled), layout.positions(options)
    notation = Notation.of(head, separator, options.decimal)
    mark = notation.settled
    # Told to expect decimal commas, polars would still take 1.234 for a fraction.
    if mark == "," and (separator == "," or raw.find(b".", len(above)) >= 0):
        mark = None
    text = dict.fromkeys(layout.names, pl.String)
    columns, is_gap = list(zip(*head, strict=False)), set(options.gaps).__contains__
    # Where spaces part the cells, one of another kind at the end of a line is no cell.
    if len(columns) < len(layout.names):
        return None
    plain = {
        name: plain_type(list(filterfalse(is_gap, columns[j])), mark)
        for name, j in positions.items()
        if name not in options.text
    }

    def parse(types: dict[str, type[pl.DataType]]) -> pl.DataFrame:
        schema = {str(j): types[name] for j, name in enumerate(layout.names)}
        rows = pl.scan_csv(
            raw,
            has_header=False,
            separator=separator,
            skip_lines=layout.start,
            schema=schema,
            decimal_comma=mark == ",",
            null_values=[*ALWAYS_MISSING, *options.missing] if options.text else [*options.gaps],
        )
        if len(positions) < len(schema):
            rows = rows.select(map(str, positions.values()))
        frame = rows.collect(engine="streaming")
        frame.columns = list(positions)
        return frame

    try:
        frame = parse({**text, **plain})
    except pl.exceptions.ComputeError:
        frame = parse({**text})
    if frame.height != count:
        return None
    frame = frame if filled.all() else frame.filter(filled)
    rows = filled.arg_true() + (layout.start + 1)
    tail = head[-TAIL_ROWS:]
    if len(head) < count:
        last = raw[-_SNIFFED_CHARACTERS:].splitlines(keepends=True)[1:][-min(TAIL_ROWS, count) :]
        tail = list(filter(is_filled, _rows(b"".join(last), separator)))
    return Cells(frame=frame, rows=rows, layout=layout, head=head, tail=tail, notation=notation)


def _is_one_row_a_line(raw: bytes, separator: str, lines: int) -> bool:
    return raw.count(b'"') % 2 == 0 and sum(1 for _ in _rows(raw, separator)) == lines


def _filled_lines(raw: bytes, separator: str, layout: Layout) -> pl.Series | None:
    """Tell which lines of data are not empty; None if any is not a regular row."""
    mark = f"\\x{ord(separator):02x}"
    bare = '[^" \t]+' if separator == " " else f'[^"{mark}]*'
    cell = f'(?:"(?:[^"]|"")*"|{bare})'
    line = pl.col("line")
    blank = line.str.contains(f'^[{mark}\\s"]*$')
    regular = line.str.contains(f"^{cell}(?:{mark}{cell}){{{len(layout.names) - 1}}}\r?$")
    if b'"' not in raw and separator != " ":
        # The pattern is slow to compile, and for a long row slow to match.
        regular = line.str.count_matches(separator, literal=True) == len(layout.names) - 1
    lines = pl.scan_lines(raw).slice(layout.start).select(filled=~blank, fits=blank | regular)
    filled, fits = lines.collect(engine="streaming")
    return filled if fits.all() else None
