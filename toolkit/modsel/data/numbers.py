"""Numbers as people write them: with a decimal point or comma, and perhaps grouped in thousands."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from modsel.data.layout import Row
from modsel.data.options import excerpt, option
from modsel.errors import ModselError

_SPACERS = " \u00a0\u202f'’"
_OTHER = {".": ",", ",": "."}
# A cell, between two NULs, that holds a fraction which cannot be a group of thousands.
_FRACTION = r"\0\s*-?(?:\d*[{0}](?:\d\d?|\d{{4,}})|(?:0|\d{{4,}})[{0}]\d+)\s*\0"


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Notation:
    """What the rest of a file says about a value such as ``1.234`` or ``1,234``."""

    given: str | None
    seen: frozenset[str]
    """The decimal marks that the first rows use beyond doubt."""
    semicolons: bool | None
    """Whether semicolons separate the cells, as where commas are decimal; None if unknown."""

    @classmethod
    def of(cls, head: Sequence[Row], separator: str | None, given: str | None) -> Self:
        text = "\0".join(["", *map("\0".join, head), ""])
        seen = frozenset(m for m in ".," if m in text and re.search(_FRACTION.format(m), text))
        return cls(given=given, seen=seen, semicolons=separator == ";")

    @classmethod
    def unknown(cls) -> Self:
        """The notation of text that has been parted from its file, and may use either mark."""
        return cls(given=None, seen=frozenset(), semicolons=None)

    @property
    def settled(self) -> str | None:
        """The file's decimal mark, unless there is room for doubt."""
        if self.given:
            return self.given
        if "." in self.seen or (not self.seen and self.semicolons is False):
            return "."
        return "," if self.seen else None


def plain_type(sample: Sequence[str], mark: str | None) -> type[pl.DataType]:
    """Return the type that polars can parse these cells as, with nothing left to decide."""
    pointed = [cell.replace(",", ".", 1) for cell in sample] if mark == "," else sample
    cells = pl.Series(pointed, dtype=pl.String)
    if not sample:
        return pl.String
    if "." not in pointed[0] and not cells.cast(pl.Int64, strict=False).has_nulls():
        return pl.Int64
    if not mark or cells.cast(pl.Float64, strict=False).has_nulls():
        return pl.String
    is_long = any(len(cell) > 18 for cell in filter(str.isdigit, sample))
    return pl.String if is_long else pl.Float64


def as_numbers(cells: pl.Series, notation: Notation) -> pl.Series:
    """Return the cells as numbers, with null for each that is not one."""
    for sample in (cells.head(1000), cells):
        if mark := notation.given or _evident_mark(sample):
            return _parse(cells, mark)
    return _parse(cells, _likely_mark(cells, notation))


def _evident_mark(cells: pl.Series) -> str | None:
    """Return the decimal mark under which more of the cells are numbers."""
    marked = cells.filter(cells.str.contains(r"\d[.,]|[.,]\d"))
    points, commas = (_parse(marked, mark).count() for mark in ".,")
    return None if points == commas else "." if points > commas else ","


def _likely_mark(cells: pl.Series, notation: Notation) -> str:
    """Settle, or refuse, a column that reads equally well with either decimal mark."""
    doubtful = cells.filter(cells.str.contains(r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"))
    if doubtful.is_empty() or 2 * _parse(cells, ".").count() < cells.count():
        return "."
    points, commas = (doubtful.str.contains(mark, literal=True).any() for mark in ".,")
    # With three decimals throughout, and no bare 567 beside 1.234, nothing suggests thousands.
    is_even = len(doubtful) == cells.count() and not notation.seen
    if not commas and (notation.settled == "." or is_even):
        return "."
    if not points and len(notation.seen) == 1:
        return next(iter(notation.seen))
    if not points and notation.semicolons and is_even:
        return ","
    raise ModselError(
        f"In column `{excerpt(cells.name)}`, `{doubtful[0]}` may have three decimals or a "
        f"thousands separator. Read the file with its decimal mark: {option('decimal', '.')} or "
        f"{option('decimal', ',')}."
    )


def _parse(cells: pl.Series, mark: str) -> pl.Series:
    spacers = _SPACERS + _OTHER[mark]
    if cells.str.contains(f"[−{spacers}]").any():
        cell = pl.first().str.replace("−", "-", literal=True)
        grouped = cell.str.contains(rf"^[-+]?[1-9]\d{{0,2}}([{spacers}]\d{{3}})+([{mark}]\d*)?$")
        ungrouped = (
            pl.when(grouped)
            .then(cell.str.replace_all(f"[{spacers}]", ""))
            .when(~cell.str.contains(_OTHER[mark], literal=True))
            .then(cell)
        )
        cells = cells.to_frame().select(ungrouped).to_series()
    if mark == ",":
        cells = cells.str.replace(",", ".", literal=True)
    numbers = cells.cast(pl.Float64, strict=False)
    # Long identifiers would run together as doubles.
    for kind in (pl.Int64, pl.Int128):
        whole = cells.cast(kind, strict=False)
        if whole.count() == numbers.count():
            return whole
    return numbers
