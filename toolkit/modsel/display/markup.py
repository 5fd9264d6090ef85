"""A printout as HTML, for notebooks and pages, and as Markdown, for Quarto's other formats."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from modsel.display.blocks import (
    WIDTH,
    Block,
    Column,
    Grid,
    Line,
    Note,
    Vector,
    in_print_order,
    visible,
)

# More values than this do not fit across a page, so a longer vector is turned into a column.
_MOST_ACROSS = 7
# A web page scrolls, but paper holds about this many characters of table.
_PAPER_WIDTH = 90
_CODE_STYLE = "white-space:pre-wrap;color:inherit;background:none;padding:0"

# Beyond HTML's own specials: a backtick could close Quarto's fence, a brace could open its
# shortcode, and dollars or backslashes would wake MathJax.
_ENTITIES = {ord(c): f"&#{ord(c)};" for c in "\"'`{}"} | {38: "&amp;", 60: "&lt;", 62: "&gt;"}
_MATH = re.compile(r"[$\\]")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]\d+)?")


@dataclass(frozen=True, slots=True)
class _Paragraph:
    lines: list[str]
    code: bool = False
    note: bool = False


def _pieces(blocks: Iterable[Block], page: int) -> Iterator[_Paragraph | Sequence[Column]]:
    """Yield paragraphs, and tables as their columns with any row names first."""
    pending: list[str] = []
    for block in [*in_print_order(blocks), Line()]:
        prose = isinstance(block, Line) and not block.code
        for line in _unwrapped(block.lines()) if prose else [""]:
            if line.strip() not in ("", "---"):
                pending.append(visible(" ".join(line.split())))
            elif pending:
                yield _Paragraph(pending)
                pending = []
        match block:
            case Line(code=True):
                lines = [visible(line.expandtabs()) for line in block.text.strip("\n").split("\n")]
                yield _Paragraph(lines, code=True)
            case Note():
                yield _Paragraph([visible(line) for line in block.lines()], note=True)
            case Grid(rows, columns):
                margin = [Column("", rows, left=True)] if any(rows) else []
                labelled = any(column.labels is not None for column in columns)
                for panel in block.panels(WIDTH if labelled else page):
                    yield [*margin, *(part for column in panel for part in _unlabelled(column))]
            case Vector(names, column) if len(names) > _MOST_ACROSS:
                yield [Column("", names, left=True), column]
            case Vector(names, column):
                yield [Column(name, [cell]) for name, cell in zip(names, column.cells, strict=True)]


def _unwrapped(lines: Iterable[str]) -> list[str]:
    """Join each indented line to the one above, if its first word did not fit on the console.

    A page has another width, and wraps the text itself.
    """
    joined: list[str] = []
    used = 0
    for line in lines:
        words = line.split()
        if used and words and line.startswith(" ") and used + 1 + len(words[0]) > WIDTH:
            joined[-1] += line
        else:
            joined.append(line)
        used = len(line)
    return joined


def _unlabelled(column: Column) -> list[Column]:
    if column.labels is None:
        return [column]
    return [Column(column.name, column.labels, left=True), Column("", column.cells)]


def _html(text: str) -> str:
    # MathJax does not look for delimiters across elements.
    return _MATH.sub(r"<span>\g<0></span>", text.translate(_ENTITIES))


def _html_table(columns: Sequence[Column]) -> str:
    def cells(column: Column, texts: Sequence[str], tag: str) -> list[str]:
        wrap = "" if column.left and column.name else ";white-space:nowrap"
        style = f"text-align:{'left' if column.left else 'right'};padding:.2em .6em{wrap}"
        return [f'<{tag} style="{style}">{_html(visible(text.strip()))}</{tag}>' for text in texts]

    head = "".join(cells(column, [column.name], "th")[0] for column in columns)
    rows = zip(*(cells(column, column.cells, "td") for column in columns), strict=True)
    body = "\n".join(f"<tr>{''.join(row)}</tr>" for row in rows)
    return (
        '<div style="overflow-x:auto"><table class="table table-sm" '
        'data-quarto-disable-processing="true" '
        'style="width:auto;margin:.3em 0 .8em;font-variant-numeric:tabular-nums">\n'
        f"<thead><tr>{head}</tr></thead>\n<tbody>\n{body}\n</tbody></table></div>"
    )


def as_html(blocks: Iterable[Block]) -> str:
    """Return the printout as paragraphs and tables. All text is escaped."""
    parts = []
    for piece in _pieces(blocks, sys.maxsize):
        if not isinstance(piece, _Paragraph):
            parts.append(_html_table(piece))
            continue
        text = "<br>".join(map(_html, piece.lines))
        if piece.code:
            text = f'<code style="{_CODE_STYLE}">{text}</code>'
        elif piece.note:
            text = f"<em>{text}</em>"
        parts.append(f'<p style="margin:.3em 0">{text}</p>')
    return "\n".join(
        ['<div class="modsel-result" style="font-size:.9em;margin-bottom:1em">', *parts, "</div>"]
    )


def _markdown(text: str) -> str:
    text = visible(text.strip())
    return text if _NUMBER.fullmatch(text) else _PUNCTUATION.sub(r"\\\g<0>", text)


def pipe_table(columns: Iterable[tuple[Sequence[str], int, bool]]) -> str:
    """Lay out Markdown from each column's texts, its rule's length, and whether it is text.

    Where a table is wide, Pandoc shares out the page in proportion to those rules.
    """
    ruled = (
        [heading, f":{'-' * size}" if left else f"{'-' * size}:", *cells]
        for (heading, *cells), size, left in columns
    )
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*ruled, strict=True))


def _markdown_column(column: Column) -> tuple[list[str], int, bool]:
    texts = [text.strip() for text in (column.name, *column.cells)]
    return list(map(_markdown, texts)), min(max(map(len, texts)), 30) + 2, column.left


def as_markdown(blocks: Iterable[Block]) -> str:
    """Return the printout as Pandoc's Markdown. All punctuation in the text is escaped."""
    parts = []
    for piece in _pieces(blocks, _PAPER_WIDTH):
        if isinstance(piece, _Paragraph):
            text = "\\\n".join(map(_markdown, piece.lines))
            parts.append(f"*{text}*" if piece.note else text)
        else:
            parts.append(pipe_table(map(_markdown_column, piece)))
    return "\n\n".join(parts) + "\n"
