"""Paper tables as a Word document: real tables, which an editor can restyle."""

import io
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shape import InlineShape
from docx.shared import Mm, Pt, RGBColor
from docx.text.paragraph import Paragraph

from modsel.display.blocks import visible
from modsel.display.paper.table import WIDEST_TEXT, PaperColumn, PaperTable
from modsel.errors import ModselError

_MOST_COLUMNS = 63  # Word's own limit
# In points: the margin of the page, a character of 10-point type, and a cell's own margins.
_MARGIN, _CHARACTER, _PADDING = 72, 5.4, 13
_PAGE = 30  # A table of up to this many rows is kept on one page.
# Rules are measured in eighths of a point.
_HEAVY, _LIGHT = 8, 4
#: The size of type in each of Pandoc's styles.
_SIZES = {"Title": 18, "Heading 1": 15, "Heading 2": 13, "Heading 3": 11, "Table Note": 9}
_SIZES |= {"Normal": 11, "Date": 11, "Image Caption": 9}


def word(tables: Sequence[PaperTable]) -> bytes:
    """Return a document that holds the tables, on its side if one is too wide for the page."""
    if (most := max(len(table.columns) for table in tables)) > _MOST_COLUMNS:
        raise ModselError(
            f"The table has {most} columns, and Word allows {_MOST_COLUMNS}. Save it as `.xlsx`."
        )
    document: Any = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    normal = document.styles["Normal"]
    normal.font.name, normal.font.size = "Times New Roman", Pt(11)
    style = document.styles.add_style("Table Text", WD_STYLE_TYPE.PARAGRAPH)
    style.base_style, style.font.size = normal, Pt(10)
    spacing = style.paragraph_format
    spacing.space_before, spacing.space_after, spacing.line_spacing = Pt(2), Pt(2), 1

    page = document.sections[0]
    page.left_margin = page.right_margin = Pt(_MARGIN)
    needed = max(sum(_width(column, 24) for column in table.columns) for table in tables)
    if needed > page.page_width.pt - 2 * _MARGIN:
        page.orientation = WD_ORIENT.LANDSCAPE
        page.page_width, page.page_height = page.page_height, page.page_width

    for table in tables:
        if table.caption:
            caption = document.add_paragraph(visible(table.caption)).paragraph_format
            caption.keep_with_next, caption.space_after = True, Pt(4)
        _add_table(document, table, _widths(table, page.page_width.pt - 2 * _MARGIN), style)
        note = document.add_paragraph(style=style)
        note.paragraph_format.space_after = Pt(18)
        if table.notes:
            note.add_run("Note.").italic = True
            note.add_run(f" {table.note}")
    return _content(document)


def restyled(report: bytes) -> bytes:
    """Set a document that Pandoc wrote as a manuscript, with tables like those of ``word``."""
    document: Any = docx.Document(io.BytesIO(report))
    for style in document.styles:
        if style.type == WD_STYLE_TYPE.PARAGRAPH and style.name in _SIZES:
            # A font that is named by the theme would win over one that is named here.
            for fonts in list(style.element.iter(qn("w:rFonts"))):
                fonts.getparent().remove(fonts)
            style.font.name, style.font.size = "Times New Roman", Pt(_SIZES[style.name])
            style.font.color.rgb = RGBColor(0, 0, 0)
            style.font.bold = style.name.startswith(("Title", "Heading")) or None
    page = document.sections[0]
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Pt(_MARGIN)
    room = page.page_width.pt - 2 * _MARGIN
    for grid in document.tables:
        # Quarto also uses tables to lay out figures.
        if pictures := grid._tbl.xpath(".//wp:inline"):
            _fit_pictures(grid, list(map(InlineShape, pictures)), room)
            continue
        rows = [row.cells for row in grid.rows]
        columns = [
            PaperColumn(head.text, [cell.text for cell in cells], numeric=_is_right_aligned(head))
            for head, *cells in zip(*rows, strict=False)
        ]
        widths = _widths(PaperTable(columns), room)
        _set_widths(grid, widths)
        for cells in rows:
            for cell in cells:
                cell.paragraphs[0].paragraph_format.keep_with_next = len(rows) <= _PAGE
                for run in cell.paragraphs[0].runs:
                    run.font.size = Pt(10)
        _rule(grid.rows[0]._tr, top=_HEAVY, bottom=_LIGHT)
        if len(rows) > 1:
            _rule(grid.rows[-1]._tr, bottom=_HEAVY)
    return _content(document)


def _content(document: Any) -> bytes:
    content = io.BytesIO()
    document.save(content)
    return content.getvalue()


def _set_widths(grid: Any, widths: Sequence[float]) -> None:
    grid.autofit = False
    for total in grid._tbl.tblPr.findall(qn("w:tblW")):
        total.attrib.update({qn("w:type"): "dxa", qn("w:w"): str(round(20 * sum(widths)))})
    for column, width in zip(grid.columns, widths, strict=False):
        column.width = Pt(width)
    for row in grid.rows:
        for cell, width in zip(row.cells, widths, strict=False):
            cell.width = Pt(width)


def _fit_pictures(grid: Any, pictures: Sequence[Any], room: float) -> None:
    """Shrink each picture to its cell, which would otherwise crop it."""
    share = room / len(grid.columns)
    _set_widths(grid, [share] * len(grid.columns))
    for picture in pictures:
        scale = min((share - _PADDING) / picture.width.pt, 1)
        picture.width, picture.height = round(picture.width * scale), round(picture.height * scale)


def _is_right_aligned(cell: Any) -> bool:
    return bool(cell.paragraphs[0].alignment == WD_ALIGN_PARAGRAPH.RIGHT)


def _width(column: PaperColumn, widest_text: int) -> float:
    size = column.unbroken(widest_text)
    # A word or a number must not break, even in capitals or in a wider font than was asked for.
    return size * _CHARACTER + _PADDING + min(size, 8)


def _widths(table: PaperTable, room: float) -> list[float]:
    """Wrap the text columns as little as the page allows."""
    for widest_text in range(2 * WIDEST_TEXT, 8, -4):
        widths = [_width(column, widest_text) for column in table.columns]
        if sum(widths) <= room:
            break
    stretch = min(room / sum(widths), 1.2)
    return [width * stretch for width in widths]


def _add_table(document: Any, table: PaperTable, widths: Sequence[float], style: Any) -> None:
    grid = document.add_table(2, len(widths))
    _set_widths(grid, widths)
    head, blank = grid.rows
    for j, column in enumerate(table.columns):
        for cell in (head.cells[j], blank.cells[j]):
            cell.paragraphs[0].style = style
            if column.numeric:
                cell.paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.RIGHT
        head.cells[j].paragraphs[0].add_run(visible(column.heading)).italic = column.symbol or None
        head.cells[j].paragraphs[0].paragraph_format.keep_with_next = True
        blank.cells[j].paragraphs[0].paragraph_format.keep_with_next = len(column.cells) <= _PAGE
        blank.cells[j].paragraphs[0].add_run()
    # python-docx has no calls for a heading that repeats on each page, or for rules.
    head._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
    _rule(head._tr, top=_HEAVY, bottom=_LIGHT)

    # Copying one blank row is many times faster than styling each cell.
    grid._tbl.remove(blank._tr)
    rows = table.rows
    for i, texts in enumerate(rows):
        row = deepcopy(blank._tr)
        for run, text in zip(list(row.iter(qn("w:r"))), texts, strict=True):
            run.add_t(text)
            if i in table.breaks:
                Paragraph(run.getparent(), grid).paragraph_format.space_before = Pt(8)
        if i == len(rows) - 1:
            _rule(row, bottom=_HEAVY)
        grid._tbl.append(row)


def _rule(row: Any, **sides: int) -> None:
    for cell in row.tc_lst:
        borders = OxmlElement("w:tcBorders")
        for side, size in sides.items():
            line = {qn("w:val"): "single", qn("w:sz"): str(size), qn("w:color"): "auto"}
            borders.append(OxmlElement(f"w:{side}", line))
        cell.get_or_add_tcPr().append(borders)
