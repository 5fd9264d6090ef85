"""Excel and OpenDocument workbooks."""

import io
import warnings

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from modsel.data.cells import Cells, gather, peek
from modsel.data.layout import SAMPLE_ROWS
from modsel.data.options import Options, option
from modsel.errors import ModselError, ModselWarning, listing, suggestion

_OPEN_DOCUMENT = b"application/vnd.oasis.opendocument"


def spreadsheet_cells(raw: bytes, options: Options) -> Cells:
    """Return the cells of one sheet, each written out in full as a text file would hold it."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        has_merges = _OPEN_DOCUMENT not in raw[:100]
        name = _sheet_name(book, options)
        sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
        values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except CalamineError as error:
        raise ModselError(
            f"It is not a workbook that can be opened ({error}). Save it again as xlsx or CSV."
        ) from error
    mark = options.decimal or "."
    rows = [[_as_text(value, mark) for value in row] for row in values]
    # A cell merged down a column, such as a site's name, belongs to every row that it spans.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if has_merges else ():
        for row in rows[top + 1 : bottom + 1]:
            if left == right < len(row):
                row[left] = rows[top][left]
    layout, head, body = peek(iter(rows), options)
    return gather(body, layout, head, options)


def _sheet_name(book: CalamineWorkbook, options: Options) -> str:
    names, wanted = book.sheet_names, options.sheet
    if wanted is None:
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if len(shown) < 2:
            return (shown or names)[0]
        promise = {name: _promise(book, name, options.named) for name in shown}
        first = max(shown, key=promise.__getitem__)
        if others := [name for name in shown if name != first and promise[name] == promise[first]]:
            warnings.warn(
                f"Sheet `{first}` was read, not {listing(others)}. Choose with {option('sheet')}.",
                ModselWarning,
                stacklevel=5,
            )
        return first
    choices = {str(number): name for number, name in enumerate(names, 1)}
    choices |= {name: name for name in names if isinstance(wanted, str)}
    if str(wanted) not in choices:
        raise ModselError(f"There is no sheet `{wanted}`. {suggestion(str(wanted), names)}")
    return choices[str(wanted)]


def _promise(book: CalamineWorkbook, name: str, columns: set[str]) -> tuple[int, bool, bool]:
    """Rate a sheet: by the wanted columns that it names, then a table above notes above nothing."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    cells = {str(cell).strip() for row in sheet.to_python(nrows=SAMPLE_ROWS) for cell in row}
    return len(cells.intersection(columns)), min(sheet.height, sheet.width) > 1, sheet.height > 0


def _as_text(value: object, mark: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", mark)
    return value.value if isinstance(value, CellError) else str(value)
