"""Paper tables as Markdown and as a web page."""

import re
from collections.abc import Sequence
from html import escape

from modsel.display.blocks import pad, visible, widest
from modsel.display.markup import pipe_table
from modsel.display.paper.rounding import MINUS
from modsel.display.paper.table import PaperColumn, PaperTable

# Whatever CommonMark, GitHub, Pandoc or Quarto would act on, and no more, so the source is legible.
_ACTIVE = re.compile(r"""[\\`*_\[\]<>|$~^&@#{}"']|(?<=-)-|(?<=\.)\.|:(?=//|[\w+-]+:)""")
_RULE = "1.5px solid"


def markdown(tables: Sequence[PaperTable]) -> str:
    """Return pipe tables, which GitHub, Pandoc and Quarto all read."""
    parts = []
    for table in tables:
        if table.caption:
            parts.append(f"**{_cell(table.caption)}**")
        parts.append(pipe_table(map(_markdown_column, table.columns)))
        if table.notes:
            parts.append(f"*Note.* {_cell(table.note)}")
    return "\n\n".join(parts) + "\n"


def escaped(text: str) -> str:
    """Make text safe to stand within a line of Markdown."""
    return _ACTIVE.sub(r"\\\g<0>", visible(text))


def _cell(text: str) -> str:
    return escaped(text).strip()


def _markdown_column(column: PaperColumn) -> tuple[list[str], int, bool]:
    heading = f"*{column.heading}*" if column.symbol else _cell(column.heading)
    if column.numeric:  # Plain text keeps the hyphen, which other programs read as a number.
        cells = [cell.replace(MINUS, "-") for cell in column.cells]
    else:
        cells = list(map(_cell, column.cells))
    size = max(widest([heading, *cells]), 3)
    return pad([heading, *cells], size, left=not column.numeric), size - 1, not column.numeric


def html(tables: Sequence[PaperTable]) -> str:
    """Return a page. Each style stands on its element, so that it survives a copy and paste."""
    title = escape(visible(tables[0].caption)) or "Table"
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<title>{title}</title>\n</head>\n<body style="font-family:serif">',
            *map(_html_table, tables),
            "</body>\n</html>\n",
        ]
    )


def _html_table(table: PaperTable) -> str:
    def style(column: PaperColumn, extra: str) -> str:
        align = "right;white-space:nowrap" if column.numeric else "left"
        return f'style="padding:.2em .7em;vertical-align:top;text-align:{align}{extra}"'

    lines = ['<table style="border-collapse:collapse;margin:1.5em 0">']
    if table.caption:
        caption = escape(visible(table.caption))
        lines.append(f'<caption style="text-align:left;padding:.4em 0">{caption}</caption>')
    lines.append("<thead><tr>")
    for column in table.columns:
        extra = f";font-weight:normal;border-top:{_RULE};border-bottom:1px solid"
        extra += ";font-style:italic" if column.symbol else ""
        heading = escape(visible(column.heading))
        lines.append(f'<th scope="col" {style(column, extra)}>{heading}</th>')
    lines.append("</tr></thead>\n<tbody>")
    rows = table.rows
    for i, row in enumerate(rows):
        extra = ";padding-top:.8em" if i in table.breaks else ""
        extra += f";border-bottom:{_RULE}" if i == len(rows) - 1 else ""
        cells = zip(table.columns, row, strict=True)
        lines.append(
            f"<tr>{''.join(f'<td {style(c, extra)}>{escape(t)}</td>' for c, t in cells)}</tr>"
        )
    lines.append("</tbody>")
    if table.notes:
        # With no width of its own, the note wraps to the table's instead of stretching it.
        lines.append(
            f'<tfoot><tr><td colspan="{len(table.columns)}" style="font-size:.85em;max-width:0;'
            f'padding-top:.4em"><i>Note.</i> {escape(table.note)}</td></tr></tfoot>'
        )
    return "\n".join([*lines, "</table>"])
