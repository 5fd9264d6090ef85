"""The type of each column, and the slips that would silently change it."""

import unicodedata
from collections import defaultdict

import polars as pl

from modsel.data.collation import sort_levels
from modsel.data.dates import as_dates
from modsel.data.layout import PADDING
from modsel.data.numbers import Notation, as_numbers
from modsel.data.options import Options, excerpt, option
from modsel.errors import ModselError, listing

_TRUE = ["TRUE", "True", "true", "T"]
_FALSE = ["FALSE", "False", "false", "F"]
_AMOUNT = r"^(-?[$€£¥]\s?-?\d[\d.,\s]*|-?\d[\d.,\s]*[%$€£¥])$"
_SPREADSHEET_ERROR = r"^#(N/A|NAME\?|(DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC)!)$"
# Up to this many distinct values may be classes, such as 0, 1, 2+ or 10%, 20%.
_FEW = 10
_MOST_LEVELS_COMPARED = 10_000


def tidy_text(cells: pl.Series, missing: tuple[str, ...]) -> pl.Series:
    """Trim padding, spell each accent one way, and make the missing cells null."""
    cells = cells.str.strip_chars(PADDING)
    if (cells.str.len_bytes() != cells.str.len_chars()).any():
        cells = cells.str.normalize("NFC")
    absent = cells.is_in(missing)
    return cells.set(absent.fill_null(False), None) if absent.any() else cells


def typed(cells: pl.Series, rows: pl.Series, notation: Notation, options: Options) -> pl.Series:
    """Return a column as numbers, dates, booleans or text. ``rows`` numbers it for messages."""
    if cells.dtype == pl.String:
        cells = tidy_text(cells, options.missing)
        if cells.name not in options.text:
            cells = _convert(cells, rows, notation, options.dates)
    return without_codes(cells, options.missing)


def without_codes(column: pl.Series, missing: tuple[str, ...]) -> pl.Series:
    """Make NaN null, and each number that marks a missing value: -999 also stands for -999.0."""
    if not column.dtype.is_numeric():
        return column
    codes = pl.Series([*missing, "NaN"]).cast(pl.Float64, strict=False).drop_nulls()
    values = column.cast(pl.Float64)
    absent = values.is_nan() if len(codes) == 1 else values.is_in(codes.to_list())
    return column.set(absent.fill_null(False), None) if absent.any() else column


def _convert(cells: pl.Series, rows: pl.Series, notation: Notation, order: str | None) -> pl.Series:
    if not cells.count():
        return cells.cast(pl.Float64)
    _refuse_errors(cells, rows)
    if not cells.str.contains(r"\d").any():
        is_logical = cells.is_in(_TRUE + _FALSE).all() and not cells.eq("F").all()
        return cells.is_in(_TRUE) if is_logical else cells
    values = as_dates(cells, order)
    if values is None or not values.count():
        values = as_numbers(cells, notation)
    stray = values.is_null() & cells.is_not_null()
    if not stray.any():
        return values
    words = cells.filter(stray)
    if words.str.contains(_AMOUNT).all() and words.n_unique() > _FEW:
        remedy = "Save the column without the % or currency sign"
    elif _is_text(values.drop_nulls(), words):
        return cells
    elif len(words) == 1 and stray[0]:
        remedy = (
            "Correct it, or delete the row if it holds units; if it holds the column names, give "
            f"{option('skip', rows[0] - 1)}; if it marks a missing value, "
            f"{option('missing', _first(words))}"
        )
    elif stray.tail(len(words)).all() and len(words) < 5:
        remedy = (
            f"Correct it; if it is a note below the data, give {option('footer', len(words))}; "
            f"if it marks a missing value, {option('missing', _first(words))}"
        )
    else:
        remedy = f"Correct it; if it marks a missing value, give {option('missing', _first(words))}"
    first = int(stray.arg_true()[0])
    kind = "dates" if values.dtype.is_temporal() else "numbers"
    more = f", and {len(words) - 1} more cells are not {kind}" if len(words) > 1 else ""
    raise ModselError(
        f"Column `{excerpt(cells.name)}` holds {kind}, but row {rows[first]} "
        f"(observation {first + 1}) has `{_first(words)}`{more}. {remedy}; "
        f"if the column names groups, give {option('text', excerpt(cells.name))}."
    )


def _refuse_errors(cells: pl.Series, rows: pl.Series) -> None:
    """A formula that failed in a spreadsheet is neither a level nor, for certain, a gap."""
    places = cells.str.contains(_SPREADSHEET_ERROR).arg_true()
    if len(places):
        error = cells[places[0]]
        raise ModselError(
            f"In column `{excerpt(cells.name)}`, row {rows[places[0]]} has the spreadsheet error "
            f"`{error}`. Correct it; if it marks a missing value, give {option('missing', error)}."
        )


def _first(words: pl.Series) -> str:
    return excerpt(words[0])


def _is_text(values: pl.Series, words: pl.Series) -> bool:
    """Tell labels, some of which happen to be numbers, from numbers with words among them."""
    if len(values) < len(words) and values.n_unique() <= max(words.n_unique(), 1):
        return True
    is_open_class = words.str.contains(r"^\d+ ?\+$").all() and words.n_unique() == 1
    return bool(is_open_class and values.dtype.is_integer() and values.n_unique() <= _FEW)


def lookalike_levels(frame: pl.DataFrame) -> list[str]:
    """Point out levels that differ only in case, spacing or a final full stop.

    >>> lookalike_levels(pl.DataFrame({"soil": ["clay", "Clay", "sand"]}))[0][:62]
    'In column `soil`, `clay` and `Clay` differ only in case, spaci'
    """
    notes = []
    for column in frame.select(pl.selectors.string(include_categorical=True) | pl.selectors.enum()):
        levels = column.drop_nulls().unique()
        if len(levels) > _MOST_LEVELS_COMPARED:
            continue
        groups = defaultdict(list)
        for level in levels:
            key = "".join(unicodedata.normalize("NFKC", level).casefold().split()).rstrip(".")
            groups[key].append(level)
        alike = [sort_levels(group) for _, group in sorted(groups.items()) if len(group) > 1]
        if alike:
            pairs = "; ".join(listing(map(excerpt, group)) for group in alike[:3])
            more = f" (and {len(alike) - 3} more such sets)" if len(alike) > 3 else ""
            notes.append(
                f"In column `{excerpt(column.name)}`, {pairs}{more} differ only in case, spacing "
                "or a full stop, and count as different levels. If they are one, spell them alike."
            )
    return notes
