"""A table as a journal prints it, apart from any file format."""

from collections.abc import Sequence
from dataclasses import dataclass

from modsel.display.blocks import visible, width

#: A cell with no value.
BLANK = "–"
#: Text wider than this many characters is wrapped in its cell.
WIDEST_TEXT = 40


@dataclass(frozen=True, slots=True)
class PaperColumn:
    """A heading and its cells, all plain text. A ``symbol`` such as p is set in italics.

    The cells of a ``prose`` column are modsel's own sentences, with names in backticks.
    """

    heading: str
    cells: Sequence[str]
    numeric: bool = True
    symbol: bool = False
    prose: bool = False

    @property
    def width(self) -> int:
        """The width of the widest text, in characters."""
        return max(map(width, [self.heading, *self.cells]))

    def unbroken(self, widest_text: int = WIDEST_TEXT) -> int:
        """Count the characters that keep each number, and each word of the heading, on one line."""
        cells = max(map(len, self.cells), default=0)
        longest_word = max(map(len, self.heading.split()), default=1)
        return max(longest_word, cells if self.numeric else min(cells, widest_text))


@dataclass(frozen=True, slots=True)
class PaperTable:
    """Columns between three rules, with a caption above and notes beneath.

    ``breaks`` numbers the rows that begin a new group, which a little space sets apart.
    """

    columns: Sequence[PaperColumn]
    notes: Sequence[str] = ()
    caption: str = ""
    breaks: Sequence[int] = ()

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(map(visible, column.cells) for column in self.columns), strict=True))

    @property
    def note(self) -> str:
        """The notes as one paragraph."""
        return visible(" ".join(self.notes))

    @property
    def width(self) -> int:
        """About how many characters the table spans, once long text is wrapped."""
        return sum(min(column.width, WIDEST_TEXT) + 2 for column in self.columns)
