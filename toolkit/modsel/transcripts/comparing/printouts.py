"""What R should have printed, described by its structure and not by its spacing."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

from modsel.display.blocks import Block, Column, Figure, Grid, Line, Vector
from modsel.transcripts.comparing.precision import Precision
from modsel.transcripts.comparing.tokens import tokens_of
from modsel.transcripts.documents.document import Piece

#: A number, some text (empty for a blank), or None where the value is not known.
Cell: TypeAlias = Figure | str | None


@dataclass(frozen=True, slots=True)
class Sentence:
    """Words with numbers among them."""

    parts: Sequence[str | Figure]


@dataclass(frozen=True, slots=True)
class Table:
    """``cells`` holds one list for each column. ``rows`` is None if their names are not known."""

    columns: Sequence[str]
    rows: Sequence[str] | None
    cells: Sequence[Sequence[Cell]]
    #: Whether the headings may have had letters left out.
    abbreviated: bool = False


@dataclass(frozen=True, slots=True)
class Named:
    """Values under their names, which are None if they are not known."""

    names: Sequence[str] | None
    cells: Sequence[Cell]


@dataclass(frozen=True, slots=True)
class Listing:
    """Values after ``[1]``."""

    cells: Sequence[Cell]


@dataclass(frozen=True, slots=True)
class Peek:
    """A column's line in ``str``. For a factor, the figures are the codes of ``levels``."""

    name: str
    figures: Sequence[Figure]
    levels: Sequence[str] | None = None


@dataclass(frozen=True, slots=True)
class Digests:
    """The ``summary`` of a data frame: for each column, figures that carry their own labels."""

    columns: Sequence[str]
    figures: Sequence[Sequence[Figure]]


Shape: TypeAlias = Sentence | Table | Named | Listing | Peek | Digests
AnyShape = TypeVar("AnyShape", bound=Shape)


@dataclass(frozen=True, slots=True)
class Printout:
    """Shapes in print order. A document may leave any of them out."""

    shapes: Sequence[Shape]
    #: Why a difference here would prove nothing.
    doubt: str = ""
    #: Whether the rest counts only after the first shape, which says what it belongs to.
    anchored: bool = False
    #: The same, as other versions of R print it.
    variants: Sequence[Sequence[Shape]] = ()
    #: Called if the output turns out to have other rows or columns.
    on_foreign: Callable[[], None] | None = None
    #: How far R's figures may be from these, because its fit converges loosely.
    precision: Sequence[Precision] = ()
    #: Why the values may rest on something that the replay cannot see. It is weaker than a doubt:
    #: a number of several digits is still judged if nothing else in the printout differs.
    suspicion: str = ""
    #: The statement that prints it.
    statement: Piece | None = None


def plain(value: float | None, label: str = "", column: str = "") -> Figure:
    """Describe a number that R rounds only once, so that its text need not be known."""
    return Figure(label, math.nan if value is None else float(value), "", column)


def sentence(*parts: str | Figure) -> Sentence:
    """Build a sentence in which the numbers of the text are figures too."""
    split: list[str | Figure] = []
    for part in parts:
        if isinstance(part, Figure):
            split.append(part)
            continue
        done = 0
        for token in tokens_of(part):
            if token.kind == "number" and token.text[0] != "<":
                label = " ".join((part[: token.start] + part[token.end :]).split()).strip("():")
                value = float(token.text.replace(" ", ""))
                split += [part[done : token.start], Figure(label, value, token.text)]
                done = token.end
        split.append(part[done:])
    return Sentence(split)


def shapes_of(blocks: Iterable[Block]) -> list[Shape]:
    """Describe one of modsel's own printouts."""
    shapes: list[Shape] = []
    for block in blocks:
        if isinstance(block, Vector):
            shapes.append(Named(block.names, _cells(block.column, block.names)))
        elif isinstance(block, Grid):
            columns = [column for column in block.columns if column.name]
            cells = [_cells(column, block.rows) for column in columns]
            shapes.append(Table([column.name for column in columns], block.rows, cells))
        elif isinstance(block, Line) and not block.code and "~" not in block.text:
            sentences = (sentence(*parts) for parts in _printed_lines(block))
            shapes += [s for s in sentences if any(isinstance(p, Figure) for p in s.parts)]
    return shapes


def _printed_lines(line: Line) -> Iterator[list[str | Figure]]:
    parts: list[str | Figure] = []
    for part in line.parts:
        first, *others = part.split("\n") if isinstance(part, str) else [part]
        parts.append(first)
        for other in others:
            yield parts
            parts = [other]
    yield parts


def _cells(column: Column, rows: Sequence[str]) -> list[Cell]:
    return [next(column.figure(i, row), column.cells[i].strip()) for i, row in enumerate(rows)]


def figures_in(shape: Shape) -> list[Figure]:
    """List a shape's numbers."""
    cells: Iterable[Cell]
    match shape:
        case (
            Sentence(parts=cells) | Named(cells=cells) | Listing(cells=cells) | Peek(figures=cells)
        ):
            pass
        case Table(cells=columns) | Digests(figures=columns):
            cells = (cell for column in columns for cell in column)
    return [cell for cell in cells if isinstance(cell, Figure)]


def with_figures(shape: AnyShape, change: Callable[[Figure], Cell]) -> AnyShape:
    """Change each number of a table, or of some named values."""

    def changed(cells: Sequence[Cell]) -> list[Cell]:
        return [change(cell) if isinstance(cell, Figure) else cell for cell in cells]

    if isinstance(shape, Table):
        return replace(shape, cells=list(map(changed, shape.cells)))
    return replace(shape, cells=changed(shape.cells)) if isinstance(shape, Named) else shape


def unless_missing(figure: Figure) -> Cell:
    """Take NaN for a value that is not known, and not for R's NA."""
    return None if math.isnan(figure.value) else figure


def renamed(shapes: Sequence[Shape], names: dict[str, str]) -> list[Shape]:
    """Give some columns, or some named values, the headings that another version has."""
    changed = list(shapes)
    for at, shape in enumerate(shapes):
        if isinstance(shape, Table):
            changed[at] = replace(shape, columns=[names.get(c, c) for c in shape.columns])
        elif isinstance(shape, Named) and shape.names:
            changed[at] = replace(shape, names=[names.get(name, name) for name in shape.names])
    return changed
