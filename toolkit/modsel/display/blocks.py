"""A printout described as data, so that text, HTML and the checker all see the same thing."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from unicodedata import category, east_asian_width

WIDTH = 80


@dataclass(frozen=True, slots=True)
class Figure:
    """One printed number.

    Attributes
    ----------
    label : str
        Its row's name, or what it is called in a sentence.
    value : float
        Unrounded. NaN where R prints ``NA`` or ``NaN``.
    text : str
        As printed.
    column : str
        Its column's name, if it stands in a grid.
    """

    label: str
    value: float
    text: str
    column: str = ""


@dataclass(frozen=True, slots=True, init=False)
class Line:
    """Words and figures. It may hold newlines; with no parts it is a blank line.

    ``code=True`` marks a call or a formula, which HTML shows in fixed-width type.
    """

    parts: tuple[str | Figure, ...]
    code: bool

    def __init__(self, *parts: str | Figure, code: bool = False) -> None:
        object.__setattr__(self, "parts", parts)
        object.__setattr__(self, "code", code)

    @property
    def text(self) -> str:
        return "".join(part if isinstance(part, str) else part.text for part in self.parts)

    def lines(self) -> list[str]:
        return self.text.split("\n")

    def figures(self) -> Iterator[Figure]:
        return (part for part in self.parts if isinstance(part, Figure))


@dataclass(frozen=True, slots=True)
class Note:
    """Something that modsel says and R does not. Notes print first, so R's lines come last."""

    text: str

    def lines(self) -> list[str]:
        return [f"Note: {self.text}"]

    def figures(self) -> Iterator[Figure]:
        return iter(())


@dataclass(frozen=True, slots=True)
class Column:
    """A column's printed cells and, if they are numbers, the unrounded values behind them.

    ``labels`` gives each cell a name of its own, as in the summary of a data frame.
    """

    name: str
    cells: Sequence[str]
    values: Sequence[float | None] | None = None
    left: bool = False
    labels: Sequence[str] | None = None

    def texts(self) -> list[str]:
        """Return the heading and the cells, each cell after its label."""
        if self.labels is None:
            return [self.name, *self.cells]
        indent = max(0, (2 * widest(self.labels) - width(self.name)) // 2)
        pairs = zip(pad(self.labels, left=True), self.cells, strict=True)
        return [" " * indent + self.name, *(cell and f"{label}:{cell}  " for label, cell in pairs)]

    def figure(self, index: int, label: str) -> Iterator[Figure]:
        """Yield the figure in one cell, unless the cell is blank or text."""
        if self.values is not None and (text := self.cells[index].strip()):
            value = self.values[index]
            if value is None and text != "NA":
                return
            label = label if self.labels is None else self.labels[index]
            yield Figure(label, float("nan") if value is None else value, text, self.name)


@dataclass(frozen=True, slots=True)
class Grid:
    """A table printed as R prints a matrix: in panels of columns that stay under 80 wide."""

    rows: Sequence[str]
    columns: Sequence[Column]
    gap: int = 1
    wrap: bool = True

    def panels(self, page: int = WIDTH) -> Iterator[list[Column]]:
        """Split the columns into runs that each fit on a page beside the row names."""
        margin = widest(self.rows)
        panel: list[Column] = []
        used = margin
        for column in self.columns:
            size = widest(column.texts())
            if self.wrap and panel and used + self.gap + size >= page:
                yield panel
                panel, used = [], margin
            panel.append(column)
            used += self.gap + size
        yield panel

    def lines(self) -> list[str]:
        margin = pad(["", *self.rows], left=True)
        printed: list[str] = []
        for panel in self.panels():
            padded = [pad(column.texts(), left=column.left) for column in panel]
            printed += map((" " * self.gap).join, zip(margin, *padded, strict=True))
        return printed

    def figures(self) -> Iterator[Figure]:
        for panel in self.panels():
            for i, row in enumerate(self.rows):
                for column in panel:
                    yield from column.figure(i, row)


@dataclass(frozen=True, slots=True)
class Vector:
    """Named values printed as R prints them: names above values, all equally wide."""

    names: Sequence[str]
    column: Column
    gap: int = 1

    def lines(self) -> list[str]:
        size = widest([*self.names, *self.column.cells])
        names, cells = pad(self.names, size), pad(self.column.cells, size)
        across, gap = max(1, WIDTH // (size + self.gap)), " " * self.gap
        return [
            gap.join(texts[start : start + across]) + gap
            for start in range(0, len(names), across)
            for texts in (names, cells)
        ]

    def figures(self) -> Iterator[Figure]:
        for i, name in enumerate(self.names):
            yield from self.column.figure(i, name)


Block = Line | Note | Grid | Vector


def in_print_order(blocks: Iterable[Block]) -> list[Block]:
    """Move the notes to the front."""
    return sorted(blocks, key=lambda block: not isinstance(block, Note))


def as_text(blocks: Iterable[Block]) -> str:
    """Return the printout without its last newline, so that ``print`` writes R's bytes."""
    return "\n".join(line for block in in_print_order(blocks) for line in block.lines())


def figures(blocks: Iterable[Block]) -> list[Figure]:
    """List every printed number, in the order in which the text shows them."""
    return [figure for block in blocks for figure in block.figures()]


# A control character would break a table's lines, or command the terminal. R escapes them too.
_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), 127)}
_ESCAPES |= {code: f"\\u{code:04x}" for code in range(128, 160)}
_ESCAPES |= {
    ord(raw): f"\\{letter}" for raw, letter in zip("\a\b\t\n\v\f\r", "abtnvfr", strict=True)
}


def visible(text: str) -> str:
    """Spell out control characters."""
    return text if text.isprintable() else text.translate(_ESCAPES)


def width(text: str) -> int:
    """Count the terminal cells that text fills: two for a wide character, none for an accent."""
    text = visible(text)
    if text.isascii():
        return len(text)
    return sum(
        0 if category(c) in ("Mn", "Me", "Cf") else 2 if east_asian_width(c) in "WF" else 1
        for c in text
    )


def _plain(texts: Sequence[str]) -> bool:
    joined = "".join(texts)
    return joined.isascii() and joined.isprintable()


def widest(texts: Sequence[str]) -> int:
    """Return the width of the widest text."""
    return max(map(len if _plain(texts) else width, texts), default=0)


def pad(texts: Sequence[str], size: int | None = None, left: bool = False) -> list[str]:
    """Align texts to one width, by default that of the widest."""
    align = str.ljust if left else str.rjust
    if _plain(texts):
        size = max(map(len, texts), default=0) if size is None else size
        return list(map(align, texts, repeat(size)))
    size = widest(texts) if size is None else size
    return [align(text, size + len(text) - width(text)) for text in map(visible, texts)]
