"""Excel and OpenDocument workbooks."""

import io
import warnings

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from modsel.data.cells import Cells, gather, peek
from modsel.data.options import Options, option
from modsel.errors import ModselError, ModselWarning, listing, suggestion

_OPEN_DOCUMENT = b"application/vnd.oasis.opendocument"


def spreadsheet_cells(raw: bytes, options: Options) -> Cells:
    """Return the cells of one sheet, each written out in full as a text file would hold it."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        has_merges = _OPEN_DOCUMENT not in raw[:100]
        name = _sheet_name(book, options.sheet)
        sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
        values = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ModselError(
            f"It is not a workbook that can be opened ({error}). Save it again as xlsx or CSV."
        ) from error
    # A cell merged down a column, such as a site's name, belongs to every row that it spans.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if has_merges else ():
        for row in values[top + 1 : bottom + 1]:
            if left == right < len(row):
                row[left] = values[top][left]
    mark = options.decimal or "."
    rows = ([_as_text(value, mark) for value in row] for row in values)
    layout, head, body = peek(rows, options)
    return gather(body, layout, head, options)


def _sheet_name(book: CalamineWorkbook, wanted: str | int | None) -> str:
    names = book.sheet_names
    if wanted is None:
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if len(shown) > 1:
            shown = [n for n in shown if book.get_sheet_by_name(n, load_merged_cells=False).height]
        first, *others = shown or names[:1]
        if others:
            warnings.warn(
                f"Sheet `{first}` was read, and not {listing(others)}. Choose with {option('sheet')}.",
                ModselWarning,
                stacklevel=5,
            )
        return first
    choices = {str(number): name for number, name in enumerate(names, 1)}
    choices |= {name: name for name in names if isinstance(wanted, str)}
    if str(wanted) not in choices:
        raise ModselError(f"There is no sheet `{wanted}`. {suggestion(str(wanted), names)}")
    return choices[str(wanted)]


def _as_text(value: object, mark: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", mark)
    return str(value)
