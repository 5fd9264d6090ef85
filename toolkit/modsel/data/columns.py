"""The type of each column of a file. One that is not wholly of another type stays text."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from modsel.data.collation import sort_levels
from modsel.data.dates import as_temporal, named_day_numbers
from modsel.data.numbers import Notation, as_numbers
from modsel.data.options import ALWAYS_MISSING, Options, excerpt
from modsel.errors import ModselError, listing

_TRUE = ["TRUE", "True", "true", "T"]
_FALSE = ["FALSE", "False", "false", "F"]
MOST_LEVELS_COMPARED = 10_000
#: Up to this many cells, Python finds the distinct values sooner than polars can start.
_FEW_CELLS = 1000
# Every number, date and time starts in one of these ways.
_QUANTITY = re.compile(r"(?i)\W*(\d|(inf|infinity|nan)$)|[a-z]{3,9} \d")
_UNSEEN = "[\u00ad\u200b\u200e\u200f\u2060\ufeff\x00]"
_SPACES = "[ \t\u00a0\u2000-\u200a\u202f\u205f\u3000]+"


def tidy_level(text: str) -> str:
    r"""Spell text without the differences that nobody can see, as ``tidy_text`` does.

    >>> tidy_level(" Oak\u00a0 wood\u200b")
    'Oak wood'
    """
    return unicodedata.normalize("NFC", re.sub(_SPACES, " ", re.sub(_UNSEEN, "", text)).strip())


def tidy_text(cells: pl.Series, missing: tuple[str, ...] = ()) -> pl.Series:
    """Trim padding, write each space and accent one way, and make the missing cells null."""
    if cells.str.contains("[^ -~]|  ").any():
        cells = cells.str.replace_all(_UNSEEN, "").str.replace_all(_SPACES, " ")
        cells = cells.str.normalize("NFC")
    cells = cells.str.strip_chars()
    absent = cells.is_in(missing)
    return cells.set(absent.fill_null(False), None) if absent.any() else cells


def typed(cells: pl.Series, notation: Notation, options: Options) -> pl.Series:
    """Return a column as numbers, dates, times, booleans or text."""
    if cells.dtype == pl.String and cells.name in options.text:
        return tidy_text(cells, (*ALWAYS_MISSING, *options.missing))
    if cells.dtype == pl.String:
        cells = cells if _is_tidy(cells, options.gaps) else tidy_text(cells, options.gaps)
        cells = _convert(cells, notation, options.dates)
    return named_day_numbers(without_codes(cells, options.missing))


def _levels(column: pl.Series) -> set[str]:
    """Return a column's distinct values, or none if there are too many to look at one by one."""
    cells = column if len(column) <= _FEW_CELLS else column.unique()
    if cells.count() > MOST_LEVELS_COMPARED:
        return set()
    return set(cells.to_list()) - {None}


def _is_tidy(cells: pl.Series, gaps: tuple[str, ...]) -> bool:
    """Tell from a factor's few levels that none of its many cells needs tidying."""
    levels = _levels(cells)
    # Padding shows as two spaces, as does a lack of levels. No other kind of space is printable.
    text = f" {' '.join(levels)} "
    is_plain = "  " not in text and text.isprintable() and unicodedata.is_normalized("NFC", text)
    return is_plain and levels.isdisjoint(gaps)


def without_codes(column: pl.Series, missing: tuple[str, ...]) -> pl.Series:
    """Make NaN null, and each value that marks a missing one: -999 also stands for -999.0."""
    if isinstance(column.dtype, pl.Enum | pl.Categorical):
        absent = column.cast(pl.String).is_in(missing)
    elif column.dtype.is_numeric():
        if not any(missing) and not (column.dtype.is_float() and math.isnan(column.sum())):
            return column
        codes = pl.Series([*missing, "NaN"]).cast(pl.Float64, strict=False).drop_nulls()
        values = column.cast(pl.Float64)
        if column.dtype == pl.Float32:
            codes = codes.cast(pl.Float32).cast(pl.Float64)
        absent = values.is_nan() if len(codes) == 1 else values.is_in(codes.to_list())
    else:
        return column
    return column.clone().scatter(absent.arg_true(), None) if absent.any() else column


def as_quantities(cells: pl.Series, notation: Notation, order: str | None) -> pl.Series:
    """Return the cells as dates, times or numbers, with null for each that is not one."""
    values = as_temporal(cells, order)
    return as_numbers(cells, notation) if values is None else values


def _convert(cells: pl.Series, notation: Notation, order: str | None) -> pl.Series:
    if not cells.count():
        return cells.cast(pl.Float64)
    # One word is enough to keep the whole column text.
    first = cells.drop_nulls()[0] if cells[0] is None else cells[0]
    if not _QUANTITY.match(first) and first not in _TRUE + _FALSE:
        return cells
    if not cells.str.contains(r"\d").any():
        is_logical = cells.is_in(_TRUE + _FALSE).all() and not cells.eq("F").all()
        return cells.is_in(_TRUE) if is_logical else cells
    try:
        values = as_quantities(cells, notation, order)
    except ModselError:  # The doubt is raised again if a model uses the column.
        return cells
    return values if values.count() == cells.count() else cells


def lookalikes(levels: Iterable[str]) -> list[list[str]]:
    """Group the levels that differ only in case, spacing or a final full stop."""
    groups = defaultdict(list)
    for level in levels:
        key = "".join(unicodedata.normalize("NFKC", level).casefold().split()).rstrip(".")
        groups[key].append(level)
    return [sort_levels(groups[key]) for key in sorted(k for k in groups if len(groups[k]) > 1)]


def lookalike_levels(frame: pl.DataFrame) -> list[str]:
    """Point out levels that differ only in case, spacing or a final full stop.

    >>> lookalike_levels(pl.DataFrame({"soil": ["clay", "Clay", "sand"]}))[0][:62]
    'In column `soil`, `clay` and `Clay` differ only in case, spaci'
    """
    notes = []
    for column in (c for c in frame if isinstance(c.dtype, pl.String | pl.Categorical | pl.Enum)):
        if alike := lookalikes(_levels(column)):
            pairs = "; ".join(listing(map(excerpt, group)) for group in alike[:3])
            more = f" (and {len(alike) - 3} more such sets)" if len(alike) > 3 else ""
            notes.append(
                f"In column `{excerpt(column.name)}`, {pairs}{more} differ only in case, spacing "
                "or a full stop, and count as different levels. If they are one, spell them alike."
            )
    return notes
