"""``read``: a file as people save it, into a typed frame."""

import bz2
import gzip
import lzma
import os
import warnings
import zlib
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from pathlib import Path

import polars as pl

from modsel.data.cells import Cells
from modsel.data.collation import sort_levels
from modsel.data.columns import lookalike_levels, tidy_text, typed, without_codes
from modsel.data.footers import last_full_row, refuse_labelled_total, refuse_sums, without_notes
from modsel.data.labelled import LABELLED_FILES, labelled_table
from modsel.data.options import Chooser, Options, excerpt
from modsel.data.r_files import R_FILES, r_table
from modsel.data.saving import protect_input
from modsel.data.text_faults import misspelt_levels, text_fault
from modsel.errors import ModselError, ModselWarning, listing

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_COMPRESSIONS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x1f\x8b": gzip.decompress,
    b"\xfd7zXZ\0": lzma.decompress,
    **{b"BZh%d1AY&SY" % level: bz2.decompress for level in range(1, 10)},
}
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
    units: bool = False,
) -> pl.DataFrame:
    """Read a table from delimited text, a workbook, Parquet, or a file of R, SPSS or Stata.

    The format, encoding, separator, decimal mark and header row are found from the contents.
    Empty rows and columns, padding and R's row names are left out. Unlike ``read.csv``, column
    names stay as they are typed. A column with a stray word among its numbers stays text, and a
    model that uses it refuses, naming the cell.

    Parameters
    ----------
    path : str or path
    columns : str or list of str or function, optional
        Read only these columns. A function picks them from the list of the file's names.
    text : str or list of str
        Columns to keep as text, and so as factors, whatever they hold.
    missing : str or list of str
        What marks a missing value, besides ``NA``, ``n/a``, ``N/A``, ``#N/A`` and an empty cell.
    separator : str, optional
        One character. A space stands for any run of spaces and tabs.
    decimal : {".", ","}, optional
    dates : {"dmy", "mdy"}, optional
        The order in dates such as 01/02/2024.
    encoding : str, optional
        For a file with too few accented letters to tell its encoding by.
    sheet : str or int, optional
        A sheet's name, or its number from 1. By default, the first that holds a table. In an
        .RData file with several data frames, the name of one.
    skip : int, optional
        The number of rows above the column names.
    header : bool
        False if there are no column names; they become V1, V2 and so on.
    footer : int, optional
        The number of rows of totals or notes below the data, empty rows aside.
    labels : bool
        Keep R's row names, as a column ``row``.
    units : bool
        Pass over the row below the column names, which holds their units.

    Returns
    -------
    polars.DataFrame

    Raises
    ------
    ModselError
        If the file is ambiguous or malformed; the message names the place and the option to give.

    Warns
    -----
    ModselWarning
        If levels differ only in case or spacing; if notes, a named column or another sheet are
        left out; or if a sheet has hidden rows or formulas with no stored value.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "plots.csv")
    ...     _ = path.write_text("mass;site\\n1,5;fen\\n-9999;bog\\n")
    ...     read(path, missing="-9999").rows()
    [(1.5, 'fen'), (None, 'bog')]
    """
    if not isinstance(path, str | os.PathLike):
        raise ModselError(f"`read` takes the path of a file, not `{type(path).__name__}`.")
    options = Options(
        columns=_chooser(columns),
        text=_texts(text),
        missing=_texts(missing),
        separator=separator,
        decimal=decimal,
        dates=dates,
        encoding=encoding,
        sheet=sheet,
        skip=skip,
        header=header,
        footer=footer,
        labels=labels,
        units=units,
    )
    protect_input(path)
    try:
        frame = _read(Path(path).expanduser(), options)
    except ModselError as error:
        raise ModselError(f"Cannot read `{path}`. {error}") from error.__cause__
    if groups := [_as_groups(frame[name]) for name in options.text if name in frame]:
        frame = frame.with_columns(groups)
    for note in lookalike_levels(frame):
        warnings.warn(note, ModselWarning, stacklevel=2)
    return frame


def _as_groups(column: pl.Series) -> pl.Series:
    """Make a factor outright of text that a model would otherwise refuse."""
    if not (text_fault(column) or misspelt_levels(column.name, frozenset(column.drop_nulls()))):
        return column
    return column.cast(pl.Enum(sort_levels(column.drop_nulls().unique())))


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
    if raw.startswith(R_FILES):
        return _chosen(r_table(raw, options), options)
    if options.sheet is not None and not raw.startswith(_WORKBOOKS):
        raise ModselError(f"It is not a workbook, so it has no sheet `{options.sheet}`.")
    if raw.startswith(LABELLED_FILES):
        return _chosen(labelled_table(raw, options), options)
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
        undo = next((f for start, f in _COMPRESSIONS.items() if raw.startswith(start)), None)
        return undo(raw) if undo else raw
    except FileNotFoundError:
        near = get_close_matches(path.name, [other.name for other in path.parent.glob("*")], n=1)
        remedy = f"Did you mean `{path.with_name(near[0])}`?" if near else "Check its name."
        raise ModselError(f"There is no such file. {remedy}") from None
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ModselError(f"{cause}. Name a data file that is whole and readable.") from error


def _parquet(raw: bytes, options: Options) -> pl.DataFrame:
    try:
        known = [n for n in pl.read_parquet_schema(raw) if options.labels or n != _PANDAS_INDEX]
        wanted = options.wanted(known)
        frame = pl.read_parquet(raw, columns=[name for name in known if name in wanted])
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise ModselError("It is not a whole Parquet file. Save it again.") from error
    return _stored(frame, options)


def _chosen(frame: pl.DataFrame, options: Options) -> pl.DataFrame:
    wanted = options.wanted(frame.columns)
    return _stored(pl.DataFrame([column for column in frame if column.name in wanted]), options)


def _stored(frame: pl.DataFrame, options: Options) -> pl.DataFrame:
    """Tidy a table whose file gave it types. It has its own nulls, so NA is an ordinary word."""
    missing = ("", *options.missing)
    columns = [
        tidy_text(column.cast(pl.String), missing)
        if column.dtype == pl.String or column.name in options.text
        else without_codes(column, missing)
        for column in frame
    ]
    return pl.DataFrame(columns)


def _table(cells: Cells, options: Options) -> pl.DataFrame:
    footer = options.footer
    height = without_notes(cells) if footer is None else max(cells.frame.height - footer, 0)
    last = None if footer == 0 else last_full_row(cells, height)
    if last is not None:
        refuse_labelled_total(cells, last)
    frame = pl.DataFrame([typed(c, cells.notation, options) for c in cells.frame.head(height)])
    if last is not None:
        refuse_sums(cells, frame.head(last + 1))

    empty = [c.name for c in frame if not c.count() and c.name not in options.named]
    named = [name for name in empty if name not in cells.layout.unnamed]
    if frame.is_empty():
        return frame.drop(set(empty) - set(named))
    if named:
        note = f"Left out for having no values: {listing(map(excerpt, named))}."
        warnings.warn(note, ModselWarning, stacklevel=4)
    return pl.DataFrame([c for c in frame if c.name not in empty]) if empty else frame
