"""Deriving from one chapter the text of each edition and form.

Solutions are cut from the text before Quarto sees it, so nothing that Quarto writes can hold one.
"""

import re
from dataclasses import dataclass, field
from enum import Enum

import yaml

from modsel.errors import ModselError


class Form(Enum):
    """A form of the handouts. The value is the ending of its files."""

    HTML = "html"
    PDF = "pdf"
    NOTEBOOK = "ipynb"


_MARGIN = r"[\s>]*(?:(?:[-*+]|\w+[.)])\s+)?"
_FENCE = re.compile(_MARGIN + r"(`{3,}|~{3,})\s*([^`]*)")
_DIV = re.compile(_MARGIN + r":{3,}\s*(.*?)[\s:]*")
_SOLUTION = re.compile(r"^solutions?$|[{\s](?:\.solutions?[\s}]|#sol-)", re.IGNORECASE)
_STRAY_SOLUTION = re.compile(r"\{[^{}]*\.solutions?[\s}]|class=[^>]*\bsolutions?\b", re.IGNORECASE)
_TITLE = re.compile(r'title="([^"]*)"')
_CHAPTER_LINK = re.compile(r"(\]\([^():]+)\.qmd(?:#[^()]*)?\)")


@dataclass(slots=True)
class _Outline:
    """Line numbers, from 0, of a document's prose, Python cells and fenced blocks."""

    prose: list[int] = field(default_factory=list)
    cells: list[range] = field(default_factory=list)
    blocks: list[tuple[range, str]] = field(default_factory=list)


def edition(text: str, form: Form, *, solutions: bool, name: str) -> str:
    """Return a chapter as Quarto should see it.

    >>> edition("Why?\\n::: solution\\nBecause.\\n:::", Form.HTML, solutions=False, name="a.qmd")
    'Why?\\n\\n\\n'

    Raises
    ------
    ModselError
        If the students' edition is asked for and a solution's extent is in doubt.
    """
    lines = text.split("\n")
    if not solutions:
        _cut_solutions(lines, name)
    if form is not Form.HTML:
        outline = _outline(lines, name)
        _unfold_tabs(lines, outline)
        for number in outline.prose:
            lines[number] = _CHAPTER_LINK.sub(rf"\1.{form.value})", lines[number])
        if form is Form.NOTEBOOK:
            _lift_cells(lines, outline)
    return "\n".join(lines)


def python_code(text: str, name: str) -> str:
    """Return the code of a chapter's cells."""
    lines = text.split("\n")
    return "\n".join(lines[n] for cell in _outline(lines, name).cells for n in cell[1:-1])


def _outline(lines: list[str], name: str) -> _Outline:
    outline = _Outline()
    opened: list[tuple[int, str]] = []
    code: tuple[int, str, str] | None = None
    in_comment = False
    for number, line in enumerate(lines):
        fence = _FENCE.fullmatch(line)
        if code:
            start, marks, language = code
            if fence and fence[1].startswith(marks) and not fence[2]:
                if re.match(r"\{python\b", language):
                    outline.cells.append(range(start, number + 1))
                code = None
        elif in_comment or line.lstrip().startswith("<!--"):
            in_comment = "-->" not in line
        elif fence:
            code = number, fence[1], fence[2]
        elif div := _DIV.fullmatch(line):
            if div[1]:
                opened.append((number, div[1]))
            elif opened:
                start, attributes = opened.pop()
                outline.blocks.append((range(start, number + 1), attributes))
        else:
            outline.prose.append(number)
    if code:
        raise ModselError(f"{name}, line {code[0] + 1}: this code is never closed. Add {code[1]}.")
    if opened:
        raise ModselError(f"{name}, line {opened[-1][0] + 1}: this block is never closed. Add :::.")
    return outline


def _cut_solutions(lines: list[str], name: str) -> None:
    """Blank them, so that the other lines keep their numbers."""
    outline = _outline(lines, name)
    for block, attributes in outline.blocks:
        if _SOLUTION.search(attributes):
            lines[block.start : block.stop] = [""] * len(block)
    for number in outline.prose:
        if _STRAY_SOLUTION.search(re.sub("`[^`]*`", "", lines[number])):
            raise ModselError(
                f"{name}, line {number + 1}: only a whole block can be kept from students. "
                "Put this solution between a line `::: {.solution}` and a line `:::`."
            )


def _unfold_tabs(lines: list[str], outline: _Outline) -> None:
    """Lay tabs one after another. Python continues the text, and the others get a label."""
    for block, attributes in outline.blocks:
        if "panel-tabset" in attributes:
            lines[block[0]] = lines[block[-1]] = ""
            tabs = [n for n in outline.prose if n in block and re.match("#+ ", lines[n])]
            for number in tabs:
                title = lines[number].lstrip("#").strip()
                leading = number == tabs[0] and title == "Python"
                lines[number] = "" if leading else f"###### {title}"


def _lift_cells(lines: list[str], outline: _Outline) -> None:
    """Make every cell one that a notebook can run, and that keeps its output.

    Quarto turns a cell inside a block into text, empties a hidden one, and drops the output of a
    captioned one.
    """
    for block, attributes in outline.blocks:
        if any(cell.start in block for cell in outline.cells):
            title = _TITLE.search(attributes)
            label = title[1] if title else "Solution" if _SOLUTION.search(attributes) else ""
            anchor = re.search(r"#[\w-]+", attributes)
            lines[block[0]] = f"\n**{label}.**\n" if label else ""
            lines[block[-1]] = ""
            if anchor:  # an exercise keeps its number
                lines[block[0]] += f"\n::: {{{anchor[0]}}}\n&nbsp;\n:::\n"
    for cell in outline.cells:
        heading = [n for n in cell if lines[n].startswith("#|")]
        try:
            options = dict(yaml.safe_load("\n".join(lines[n][2:] for n in heading)) or {})
        except (yaml.YAMLError, TypeError, ValueError):
            continue  # Quarto reports it, with the line
        kept = [f"#| {key}: {options[key]}".lower() for key in ("eval", "error") if key in options]
        body = [lines[n] for n in cell[1:] if n not in heading]
        after = []
        if isinstance(caption := options.get("fig-cap") or options.get("tbl-cap"), str):
            after = [f"\n::: {{#{options.get('label', 'caption')}}}\n&nbsp;\n\n{caption}\n:::"]
        whole = "\n".join([lines[cell.start], "#| echo: true", *kept, *body, *after])
        lines[cell.start : cell.stop] = [whole] + [""] * (len(cell) - 1)
