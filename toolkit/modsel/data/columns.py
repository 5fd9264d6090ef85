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
_FEW_LEVELS = 100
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
    if cells.dtype == pl.String and not _are_plain_words(cells, options.gaps):
        cells = _convert(tidy_text(cells, options.gaps), notation, options.dates)
    return named_day_numbers(without_codes(cells, options.missing))


def _are_plain_words(cells: pl.Series, gaps: tuple[str, ...]) -> bool:
    """Tell from a factor's few levels that none of its many cells needs tidying or converting."""
    levels = cells.unique()
    words = {*levels.to_list()} - {None} if len(levels) <= _FEW_LEVELS else set()
    is_plain = all(tidy_level(word) == word and not re.search(r"\d", word) for word in words)
    return bool(words) and is_plain and words.isdisjoint([*gaps, *_TRUE, *_FALSE])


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
    return [sort_levels(group) for _, group in sorted(groups.items()) if len(group) > 1]


def lookalike_levels(frame: pl.DataFrame) -> list[str]:
    """Point out levels that differ only in case, spacing or a final full stop.

    >>> lookalike_levels(pl.DataFrame({"soil": ["clay", "Clay", "sand"]}))[0][:62]
    'In column `soil`, `clay` and `Clay` differ only in case, spaci'
    """
    notes = []
    for column in (c for c in frame if isinstance(c.dtype, pl.String | pl.Categorical | pl.Enum)):
        levels = column.unique().drop_nulls()
        if len(levels) > MOST_LEVELS_COMPARED:
            continue
        if alike := lookalikes(levels):
            pairs = "; ".join(listing(map(excerpt, group)) for group in alike[:3])
            more = f" (and {len(alike) - 3} more such sets)" if len(alike) > 3 else ""
            notes.append(
                f"In column `{excerpt(column.name)}`, {pairs}{more} differ only in case, spacing "
                "or a full stop, and count as different levels. If they are one, spell them alike."
            )
    return notes
