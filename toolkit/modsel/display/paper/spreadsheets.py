"""Tables as CSV files and workbooks, in which text stays text."""

import io
import math
from collections.abc import Iterable, Mapping
from pathlib import Path

import polars as pl

from modsel.errors import ModselError

# A spreadsheet that opens a CSV file runs a cell that starts like this.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_SHEET_ROWS = 1_048_575
_SHEET_COLUMNS = 16_384
_WIDEST_COLUMN = 70
# A spreadsheet keeps 15 digits, which would make two long ids one.
_LONGEST_INTEGER = 10**15


def table_paths(path: Path, names: Iterable[str]) -> list[Path]:
    """Name the files that the tables go to: one workbook, or one CSV file for each.

    >>> [p.name for p in table_paths(Path("out.csv"), ["ranking", "importance"])]
    ['out.csv', 'out-importance.csv']
    """
    if path.suffix.lower() == ".xlsx":
        return [path]
    if path.suffix.lower() != ".csv":
        raise ModselError(f"Cannot write tables to `{path}`. End the name in `.csv` or `.xlsx`.")
    _, *others = names
    return [path, *(path.with_stem(f"{path.stem}-{name}") for name in others)]


def table_files(path: Path, tables: Mapping[str, pl.DataFrame]) -> dict[Path, bytes]:
    """Return the contents of each file of :func:`table_paths`, with numbers unrounded."""
    paths = table_paths(path, tables)
    if path.suffix.lower() == ".xlsx":
        return {path: workbook(tables)}
    return dict(zip(paths, map(csv, tables.values()), strict=True))


def csv(table: pl.DataFrame) -> bytes:
    """Put an apostrophe before text that would run; the byte-order mark tells Excel it is UTF-8."""
    names = pl.Series(table.columns).str.replace(_FORMULA, "'$1")
    columns = [c.str.replace(_FORMULA, "'$1") if c.dtype == pl.String else c for c in _flat(table)]
    content = pl.DataFrame(dict(zip(names, columns, strict=True))).write_csv().encode()
    return content if content.isascii() else b"\xef\xbb\xbf" + content


def check_sheets(tables: Mapping[str, pl.DataFrame]) -> None:
    """Refuse a table that is too large for a workbook."""
    for name, table in tables.items():
        if table.height > _SHEET_ROWS or table.width > _SHEET_COLUMNS:
            raise ModselError(
                f"The sheet `{name}`, of {table.height:,} rows and {table.width:,} columns, "
                "does not fit in a workbook. Write it as CSV."
            )


def workbook(tables: Mapping[str, pl.DataFrame]) -> bytes:
    """Put each table on a sheet of its name."""
    import xlsxwriter

    check_sheets(tables)
    content = io.BytesIO()
    options = {"in_memory": True, "default_date_format": "yyyy-mm-dd", "remove_timezone": True}
    with xlsxwriter.Workbook(content, options) as book:
        bold = book.add_format({"bold": True})
        moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        for name, table in tables.items():
            sheet = book.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            for j, column in enumerate(_flat(table)):
                # `write` would take text for a formula or a link; `write_string` never does.
                sheet.write_string(0, j, column.name, bold)
                style = moment if column.dtype == pl.Datetime else None
                for i, value in enumerate(column, 1):
                    if isinstance(value, float) and not math.isfinite(value):
                        value = None if math.isnan(value) else "Inf" if value > 0 else "-Inf"
                    elif isinstance(value, int) and abs(value) >= _LONGEST_INTEGER:
                        value = str(value)
                    if isinstance(value, str):
                        sheet.write_string(i, j, value)
                    elif value is not None:
                        sheet.write(i, j, value, style)
                sheet.set_column(j, j, _width(column))
    return content.getvalue()


def _flat(table: pl.DataFrame) -> list[pl.Series]:
    """Turn into text what a cell cannot hold: factors, durations and lists of terms."""
    columns = []
    for named in table:
        column = named.alias("")  # polars would take a name such as `^a$` for a pattern.
        if column.dtype == pl.List:
            column = column.cast(pl.List(pl.String)).list.join(" + ")
        elif column.dtype == pl.Duration:
            column = column.dt.to_string("iso")
        elif column.dtype in (pl.Categorical, pl.Enum, pl.Time):
            column = column.cast(pl.String)
        columns.append(column.alias(named.name))
    return columns


def _width(column: pl.Series) -> int:
    cells = column.head(0 if column.dtype.is_numeric() else 100).cast(pl.String).drop_nulls()
    return min(2 + max(10, len(column.name), *map(len, cells)), _WIDEST_COLUMN)
