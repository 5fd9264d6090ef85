"""``print``, ``cat``, ``str``, ``glimpse`` and ``summary``."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

import polars as pl

from modsel.display.blocks import Figure
from modsel.display.numbers import finite, number, zap
from modsel.explore import describe
from modsel.rlang.nodes import Argument, Node
from modsel.rlang.rounding import signif
from modsel.transcripts.comparing.printouts import (
    Digests,
    Named,
    Peek,
    Printout,
    Sentence,
    Shape,
    plain,
    sentence,
)
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.criteria import summarise_aov
from modsel.transcripts.replay.library.factors import as_factor
from modsel.transcripts.replay.library.inference import summarise_at, summarise_model
from modsel.transcripts.replay.model import Classical
from modsel.transcripts.replay.printing import cells, printouts_of
from modsel.transcripts.replay.registry import Dots, builtin
from modsel.transcripts.replay.values import (
    Crossed,
    Frame,
    Result,
    Value,
    Vec,
    content_of,
    need,
    numbered,
    text_of,
    vec,
)

Rounding = Callable[[list[float]], Sequence[float | None]]

_MOST_GLIMPSED = 60

#: How R has prepared the statistics of a summary for printing, from the newest version back.
_ROUNDINGS: list[Rounding] = [
    lambda values: zap(values, 8),
    lambda values: zap(values, 7),
    lambda values: [signif(value, 4) for value in values],
]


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
    """Text may be a factor in the R that ran the document."""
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


def _digest(name: str, column: Vec, lone: bool, rounding: Rounding) -> list[Figure]:
    """List a column's entries; for text, both those of text and those of a factor."""
    need(not column.is_date, "`summary` of dates")
    textual = column.is_text or column.is_factor
    data = (as_factor(column) if textual else column).data.alias(name)
    (digest,) = describe.summary(data if lone else data.to_frame()).digests.values()
    values = list(digest.values)
    if column.is_numeric and len(finite(values)) == len(values):
        values = list(rounding([*finite(values), digest.missing]))
    entries = [(k, v) for k, v in zip(digest.labels, values, strict=False) if v is not None]
    entries += [("NA's", digest.missing)] * bool(digest.missing)
    entries += [("Length", len(column))] * (textual and not lone)
    return [plain(value, label, name) for label, value in entries]


def _data_summary(x: Frame | Vec) -> Result:
    def shapes(rounding: Rounding) -> list[Shape]:
        if isinstance(x, Vec):
            figures = _digest("", x, True, rounding)
            return [Named([figure.label for figure in figures], figures)]
        # The columns that are printed beside a date, or beside an unknown one, go unchecked.
        runs = groupby(x.columns, lambda name: not getattr(x.columns[name], "is_date", True))
        usable = [list(names) for is_plain, names in runs if is_plain]
        need(usable or not x.vectors(), "`summary` of dates")
        return [
            Digests(names, [_digest(name, x.column(name), False, rounding) for name in names])
            for names in usable
        ]

    def printouts() -> list[Printout]:
        newest, *older = map(shapes, _ROUNDINGS)
        return [Printout(newest, variants=older)]

    if isinstance(x, Frame):
        return Result(printouts)
    need(not x.dim and not isinstance(x.margins, Crossed), "`summary` of a matrix or a table")
    figures = _digest("", x, True, list)
    return Result(printouts, vec([f.value for f in figures], [f.label for f in figures]))


@builtin("summary", "summary.lm", "summary.glm")
def summary(
    called: str,
    object: Value,
    *,
    digits: int = 7,
    dispersion: float | None = None,
    correlation: bool = False,
) -> Result:
    if isinstance(object, Classical) and dispersion is not None:
        return summarise_at(object, dispersion)
    if isinstance(object, Classical):
        by_terms = object.function == "aov" and called == "summary"
        return summarise_aov(object) if by_terms else summarise_model(object)
    need(isinstance(object, Frame | Vec) and digits == 7, "`summary` of this value")
    if getattr(object, "dim", None) and object.margins is None:
        names = object.columns or [f"V{at + 1}" for at in range(object.dim[1])]
        object = Frame.of(dict(zip(names, object.array().T, strict=True)))
    return _data_summary(object)
