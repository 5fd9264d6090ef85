"""How R lays out its two descriptions of a data frame, ``summary`` and ``str``."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from modsel.display.blocks import Block, Column, Figure, Grid, Line, Vector, pad, visible, width
from modsel.display.numbers import finite, fmt, zap
from modsel.rlang.rounding import signif

MISSING = "NA's"
_LONGEST_STRING = 128
_Parts = list[str | Figure]


@dataclass(frozen=True, slots=True)
class Digest:
    """One column's summary: statistics of numbers, or counts, or words.

    ``texts`` replaces the values in print, for words and dates.
    """

    labels: Sequence[str]
    values: Sequence[float | None]
    texts: Sequence[str] | None = None
    missing: int = 0
    dated: bool = False


@dataclass(frozen=True, slots=True)
class Glimpse:
    """One column's R type and first ten values. A factor's values are its codes, from 1."""

    kind: str
    head: Sequence[Any]
    levels: Sequence[str] = ()


def summary_grid(digests: Mapping[str, Digest]) -> Grid:
    """Lay out ``summary`` of a data frame."""
    # R keeps twelve digits of each statistic in this table, and all of them for a lone column.
    columns = [_summary_column(digest, kept=12) for digest in digests.values()]
    height = max((len(labels) for labels, _ in columns), default=0)
    laid_out = []
    for name, (labels, column) in zip(digests, columns, strict=True):
        blank = [""] * (height - len(labels))
        cells = [*column.cells, *blank]
        laid_out.append(Column(name, cells, column.values, left=True, labels=[*labels, *blank]))
    return Grid([""] * height, laid_out)


def summary_vector(digest: Digest) -> Vector:
    """Lay out ``summary`` of one column."""
    labels, column = _summary_column(digest, kept=None)
    cells = [cell.rstrip() for cell in column.cells]
    if digest.dated:
        cells = [_quoted(cell) for cell in cells]
    return Vector(labels, Column("", cells, column.values))


def _summary_column(digest: Digest, kept: int | None) -> tuple[list[str], Column]:
    labels, values = list(digest.labels), list(digest.values)
    if digest.texts is not None:
        cells = list(digest.texts)
    elif all(isinstance(value, int) for value in values):
        cells = fmt(values)
    else:
        shown = [value and signif(value, kept) for value in values] if kept else values
        # The count of missing values takes part in deciding what is negligible.
        zapped = iter(zap([*finite(shown), digest.missing], 8))
        shown = [next(zapped) if finite([value]) else value for value in shown]
        cells = fmt(shown, 4, nan="NaN")
    if digest.missing:
        labels.append(MISSING)
        values.append(digest.missing)
        cells.append(str(digest.missing))
    return labels, Column("", pad(cells, left=True), values)


def structure_lines(glimpses: Mapping[str, Glimpse], rows: int) -> list[Block]:
    """Lay out ``str`` of a data frame."""
    count = len(glimpses)
    blocks: list[Block] = [
        Line(
            "'data.frame':\t",
            Figure("observations", rows, str(rows)),
            " obs. of  ",
            Figure("variables", count, str(count)),
            " variable:" if count == 1 else " variables:" if count else " variables",
        )
    ]
    padded = pad(list(glimpses), left=True)
    for (name, glimpse), label in zip(glimpses.items(), padded, strict=True):
        kind, values = _glimpse_parts(name, glimpse, rows)
        blocks.append(Line(f" $ {label}: ", *kind, *values))
    return blocks


def structure_table(glimpses: Mapping[str, Glimpse], rows: int) -> list[Block]:
    """Lay out the same facts as ``structure_lines``, in a table."""
    parts = [_glimpse_parts(name, glimpse, rows) for name, glimpse in glimpses.items()]
    kinds = [Line(*kind).text.removesuffix(", format: ").rstrip(": ") for kind, _ in parts]
    heads = [Line(*values).text for _, values in parts]
    columns = [Column("Type", kinds, left=True), Column("First values", heads, left=True)]
    return [
        Line(f"{rows:,} rows, {len(glimpses):,} columns"),
        Grid(list(glimpses), columns, wrap=False),
    ]


def _glimpse_parts(name: str, glimpse: Glimpse, rows: int) -> tuple[_Parts, _Parts]:
    """Return the words for a column's type, and its first values."""
    head = glimpse.head
    opening: _Parts = [glimpse.kind + ("  " if rows > 1 else " ")]
    shown: Sequence[str | Figure]
    match glimpse.kind:
        case "num":
            head = head[: 10 if all(map(_is_short, head)) else 5]
            shown = _figures(name, head, [_trimmed(cell) for cell in fmt(head, 3, nan="NaN")])
        case "int" | "Factor":
            shown = _figures(name, head, [cell.lstrip() for cell in fmt(head)])
            if glimpse.kind == "Factor":
                opening = _factor_opening(name, glimpse.levels)
        case "logi":
            shown = ["NA" if value is None else str(value).upper() for value in head[:6]]
        case "Date" | "POSIXct":
            opening = [f"{glimpse.kind}, format: "]
            shown = [_quoted(value) for value in head[:2]]
        case _:
            shown = [_quoted(value) for value in head[:4]]
    spaced = [part for item in shown for part in (" ", item)][1:]
    return opening, [*spaced, " ..." if rows > len(shown) else ""]


def _figures(name: str, values: Sequence[float | None], cells: list[str]) -> list[Figure]:
    return [
        Figure(str(row), math.nan if value is None else value, cell, name)
        for row, (value, cell) in enumerate(zip(values, cells, strict=True), start=1)
    ]


def _is_short(value: float | None) -> bool:
    """Tell whether three digits say all there is to say."""
    if not value or math.isnan(value):
        return True
    size = abs(value)
    return 1e-10 < size < 1e10 and abs(size - signif(size, 3)) <= 9e-16 * size


def _trimmed(cell: str) -> str:
    cell = cell.lstrip()
    if "." not in cell:
        return cell
    return cell.removesuffix("e+00") if "e" in cell else cell.rstrip("0").removesuffix(".")


def _factor_opening(name: str, levels: Sequence[str]) -> _Parts:
    totals = accumulate(3 + width(level) for level in levels)
    shown = next((i + 1 for i, total in enumerate(totals) if total > 13), len(levels))
    names = [_quoted(level) for level in levels[:shown]] + [".."] * (shown < len(levels))
    count = Figure("levels", len(levels), str(len(levels)), name)
    noun = " level" if len(levels) == 1 else " levels"
    return ["Factor w/ ", count, f"{noun} {','.join(names)}".rstrip() + ": "]


def _quoted(text: str | None) -> str:
    if text is None:
        return "NA"
    quoted = '"' + visible(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'
    if len(quoted) <= _LONGEST_STRING:
        return quoted
    mark = '"| __truncated__'
    return quoted[: _LONGEST_STRING - len(mark)] + mark
