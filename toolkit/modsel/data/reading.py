"""``read``: a file as people save it, into a typed frame."""

import gzip
import os
import warnings
import zlib
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

import polars as pl

from modsel.data.cells import Cells
from modsel.data.columns import lookalike_levels, tidy_text, typed, without_codes
from modsel.data.footers import last_full_row, refuse_labelled_total, refuse_sums, without_notes
from modsel.data.numbers import Notation
from modsel.data.options import Chooser, Options, excerpt
from modsel.errors import ModselError, ModselWarning, listing

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PANDAS_INDEX = "__index_level_0__"


def read(
    path: str | os.PathLike[str],
    *,
    columns: str | Iterable[str] | Chooser | None = None,
    text: str | Iterable[str] = (),
    missing: str | Iterable[str] = (),
    separator: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    skip: int | None = None,
    header: bool = True,
    footer: int | None = None,
    labels: bool = False,
) -> pl.DataFrame:
    """Read a table from delimited text (plain or gzipped), a workbook or Parquet.

    The format, encoding, separator, decimal mark and header row are found from the contents.
    Empty rows and columns, padding and R's row names are left out. Unlike ``read.csv``, column
    names stay as they are typed, and a stray word never turns numbers into text.

    Parameters
    ----------
    path : str or path
    columns : str or list of str or function, optional
        Read only these columns; faults in the others do not matter. A function picks them from
        the list of the file's names.
    text : str or list of str
        Columns to keep as text, and so as factors, whatever they hold.
    missing : str or list of str
        What marks a missing value, besides ``NA`` and an empty cell.
    separator : str, optional
        One character. A space stands for any run of spaces and tabs.
    decimal : {".", ","}, optional
    dates : {"dmy", "mdy"}, optional
        The order in dates such as 01/02/2024.
    encoding : str, optional
        Needed for any but UTF-8, UTF-16 and Windows-1252.
    sheet : str or int, optional
        A sheet's name, or its number from 1. By default, the first that holds a table.
    skip : int, optional
        The number of rows above the column names.
    header : bool
        False if there are no column names; they become V1, V2 and so on.
    footer : int, optional
        The number of rows of totals or notes below the data, empty rows aside.
    labels : bool
        Keep R's row names, as a column ``row``.

    Raises
    ------
    ModselError
        If the file is ambiguous or malformed; the message names the place and the option to give.

    Warns
    -----
    ModselWarning
        If levels differ only in case or spacing, or if notes, a named column or another sheet
        are left out.
    """
    if not isinstance(path, str | os.PathLike):
        raise ModselError(f"`read` takes the path of a file, not `{type(path).__name__}`.")
    options = Options(
        columns=_chooser(columns),
        text=_texts(text),
        missing=("", "NA", *_texts(missing)),
        separator=separator,
        decimal=decimal,
        dates=dates,
        encoding=encoding,
        sheet=sheet,
        skip=skip,
        header=header,
        footer=footer,
        labels=labels,
    )
    try:
        frame = _read(Path(path).expanduser(), options)
    except ModselError as error:
        raise ModselError(f"Cannot read `{path}`. {error}") from error.__cause__
    for note in lookalike_levels(frame):
        warnings.warn(note, ModselWarning, stacklevel=2)
    return frame


def _chooser(columns: str | Iterable[str] | Chooser | None) -> Chooser:
    if columns is None:
        return list
    if callable(columns):
        return columns
    names = _texts(columns)
    return lambda known: names


def _texts(given: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(map(str, [given] if isinstance(given, str | int | float) else given))


def _read(path: Path, options: Options) -> pl.DataFrame:
    raw = _load(path)
    if options.sheet is not None and not raw.startswith(_WORKBOOKS):
        raise ModselError(f"It is not a workbook, so it has no sheet `{options.sheet}`.")
    if raw.startswith(b"PAR1"):
        return _parquet(raw, options)
    if raw.startswith(_WORKBOOKS):
        from modsel.data.spreadsheets import spreadsheet_cells

        cells = spreadsheet_cells(raw, options)
    else:
        from modsel.data.delimited import delimited_cells

        cells = delimited_cells(raw, options)
    del raw
    return _table(cells, options)


def _load(path: Path) -> bytes:
    try:
        raw = path.read_bytes()
        return gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw
    except FileNotFoundError:
        near = get_close_matches(path.name, [other.name for other in path.parent.glob("*")], n=1)
        remedy = f"Did you mean `{path.with_name(near[0])}`?" if near else "Check its name."
        raise ModselError(f"There is no such file. {remedy}") from None
    except (OSError, EOFError, ValueError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise ModselError(f"{cause}. Name a data file that is whole and readable.") from error


def _parquet(raw: bytes, options: Options) -> pl.DataFrame:
    try:
        known = [n for n in pl.read_parquet_schema(raw) if options.labels or n != _PANDAS_INDEX]
        wanted = options.wanted(known)
        frame = pl.read_parquet(raw, columns=[name for name in known if name in wanted])
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise ModselError("It is not a whole Parquet file. Save it again.") from error
    # Parquet has its own nulls, so there NA is an ordinary word.
    missing = ("", *options.missing[2:])
    return pl.DataFrame(
        tidy_text(column.cast(pl.String), missing)
        if column.dtype == pl.String or column.name in options.text
        else without_codes(column, missing)
        for column in frame
    )


def _table(cells: Cells, options: Options) -> pl.DataFrame:
    footer = options.footer
    height = without_notes(cells) if footer is None else max(cells.frame.height - footer, 0)
    notation = Notation.of(cells.head, cells.separator, options.decimal)
    last = None if footer == 0 else last_full_row(cells, height)
    if last is not None:
        refuse_labelled_total(cells, last)
    frame = pl.DataFrame(
        [typed(c, cells.rows, notation, options) for c in cells.frame.head(height)]
    )
    if last is not None:
        refuse_sums(cells, frame.head(last + 1))

    empty = [
        name for name in frame.columns if not frame[name].count() and name not in options.named
    ]
    named = [name for name in empty if name not in cells.layout.unnamed]
    if frame.is_empty():
        return frame.drop(set(empty) - set(named))
    if named:
        note = f"Left out for having no values: {listing(map(excerpt, named))}."
        warnings.warn(note, ModselWarning, stacklevel=4)
    return pl.DataFrame([column for column in frame if column.name not in empty])
