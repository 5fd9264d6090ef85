"""A stretch of a report: paragraphs and journal tables, as Markdown that Quarto runs none of."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from modsel.display.markup import pipe_table
from modsel.display.paper.markup import escaped
from modsel.display.paper.table import PaperColumn, PaperTable

_QUOTED = re.compile(r"(?<!`)`([^`\s](?:[^`]*[^`\s])?)`(?!`)")
_LONGEST_RULE = 36


@dataclass(frozen=True, slots=True)
class Paragraph:
    """Plain text after an optional ``lead`` in bold. Unless ``exact``, `names` turn italic."""

    text: str
    lead: str = ""
    bullet: bool = False
    exact: bool = False


@dataclass(frozen=True, slots=True, repr=False)
class Passage:
    """Shows formatted in a notebook or a Quarto document, and prints as Markdown."""

    items: Sequence[Paragraph | PaperTable]

    def _repr_markdown_(self) -> str:
        parts = (_paragraph(i) if isinstance(i, Paragraph) else _table(i) for i in self.items)
        return "\n\n".join(parts) + "\n"

    def __repr__(self) -> str:
        return self._repr_markdown_()


def _prose(text: str) -> str:
    pieces = _QUOTED.split(text)
    return "".join(f"*{escaped(p)}*" if i % 2 else escaped(p) for i, p in enumerate(pieces))


def _paragraph(item: Paragraph) -> str:
    text = escaped(item.text) if item.exact else _prose(item.text)
    return "- " * item.bullet + (f"**{escaped(item.lead)}** " if item.lead else "") + text


def _table(table: PaperTable) -> str:
    parts = [pipe_table(map(_column, table.columns))]
    if table.notes:
        parts.append(f"::: {{.table-note custom-style='Table Note'}}\n{_prose(table.note)}\n:::")
    return "\n\n".join(parts)


def _column(column: PaperColumn) -> tuple[list[str], int, bool]:
    heading = f"*{column.heading}*" if column.symbol else escaped(column.heading)
    cells = map(escaped if column.numeric or not column.prose else _prose, column.cells)
    return [heading, *cells], min(column.unbroken(), _LONGEST_RULE) + 3, not column.numeric
