"""``print``, ``cat``, ``str`` and ``glimpse``."""

from dataclasses import dataclass

import polars as pl

from modsel.display.blocks import Figure
from modsel.display.numbers import number
from modsel.rlang.nodes import Argument, Node
from modsel.transcripts.comparing.printouts import Peek, Printout, Sentence, Shape, plain, sentence
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.factors import as_factor
from modsel.transcripts.replay.objects import content_of
from modsel.transcripts.replay.printing import cells, printouts_of
from modsel.transcripts.replay.registry import Dots, builtin
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Frame, Value, Vec, numbered, text_of

_MOST_GLIMPSED = 60


@builtin("print", visible=False)
def show(context: Context, x: Value, dots: Dots) -> Value:
    session = context.session
    session.printed.append(lambda: printouts_of(x, session))
    return x


@dataclass(slots=True)
class _Written:
    """The text that calls to ``cat`` write one after another, which may share a line."""

    pieces: list[str]

    def __call__(self) -> list[Printout]:
        shapes = [sentence(line) for line in "".join(self.pieces).split("\n") if line.strip()]
        return [Printout(shapes[:1000])] * bool(shapes)


@builtin("writeLines", visible=False)
def write_lines(context: Context, text: Node) -> None:
    cat(context, Dots(context, [Argument(text)]), sep="\n", fill=True)


@builtin("cat", visible=False)
def cat(context: Context, dots: Dots, *, sep: str = " ", fill: bool = False) -> None:
    need(not any(dots.names), "`cat` with such options")
    parts = [content_of(part) for part in dots if part is not None]
    need(not any(part.is_factor for part in parts), "`cat` of a factor")
    values = [value for part in parts for value in part.data.head(1000).to_list()]
    text = sep.join(number(v) if isinstance(v, float) else text_of(v) for v in values)
    printed = context.session.printed
    written = printed.pop() if printed and isinstance(printed[-1], _Written) else _Written([])
    assert isinstance(written, _Written)
    written.pieces.append(text + "\n" * (fill or "\n" in sep))
    printed.append(written)


def _peeks(name: str, column: Vec) -> list[Peek]:
    """Describe a column's line in ``str``. Text is coded too, as R may have read it as a factor."""
    if column.is_date:
        return []
    if column.is_text or column.is_factor:
        column = as_factor(column)
        head = column.data.head(20).to_physical().cast(pl.Int64) + 1
    else:
        head = column.data.head(20).cast(pl.Float64)
    figures = [plain(value, str(row), name) for row, value in enumerate(head, 1)]
    return [Peek(name, figures, column.levels if column.is_factor else None)]


@builtin("str", visible=False)
def structure(context: Context, object: Frame | Vec) -> None:
    def printouts() -> list[Printout]:
        if isinstance(object, Vec):
            return [Printout(_peeks("", object))]
        height = plain(object.height, "observations")
        width = plain(len(object.columns), "variables")
        shapes: list[Shape] = [Sentence([height, "obs. of", width])]
        shapes += [Sentence(["tibble [", height, "×", width, "]"])] * object.tibble
        for name, column in object.columns.items():
            shapes += _peeks(name, column) if isinstance(column, Vec) else []
        return [Printout(shapes)]

    context.session.printed.append(printouts)


@builtin("glimpse", visible=False)
def glimpse(context: Context, x: Frame, width: Value = None) -> Frame:
    def printouts() -> list[Printout]:
        shapes: list[Shape] = []
        sizes = {"Rows Observations": x.height, "Columns Variables": len(x.columns)}
        for names, count in sizes.items():
            if count < 1000:  # a larger one is printed with commas
                shapes += [Sentence([f"{name}:", plain(count, name)]) for name in names.split()]
        for name, column in x.columns.items():
            if isinstance(column, Vec) and not column.is_date:
                shown = cells(column, numbered(min(x.height, _MOST_GLIMPSED)), name)
                figures = [cell for cell in shown if isinstance(cell, Figure)]
                shapes += [Peek(name, figures)] * (len(figures) == len(shown))
        return [Printout(shapes)]

    context.session.printed.append(printouts)
    return x
