"""What R prints for a value."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from modsel.transcripts.comparing.printouts import (
    Cell,
    Listing,
    Named,
    Printout,
    Sentence,
    Shape,
    Table,
    plain,
    sentence,
)
from modsel.transcripts.replay.model import Model
from modsel.transcripts.replay.objects import Closure, Formula, Function, List, Result, forced
from modsel.transcripts.replay.session import Session
from modsel.transcripts.replay.unknown import Unknown, known, need
from modsel.transcripts.replay.values import Frame, Value, Vec, numbered, text_of

#: No document shows more rows, or values, than this.
_MOST_SHOWN = 5_000
_NUMBER = re.compile(r" *(-?\d+(?:\.\d+)?(?:e[-+]\d+)?)[ *]*")


def cells(x: Vec | Unknown, labels: Sequence[str], column: str = "", start: int = 0) -> list[Cell]:
    """Describe as many elements as there are labels."""
    if isinstance(x, Unknown):
        return [None] * len(labels)
    values = zip(labels, x.data[start : start + len(labels)].to_list(), strict=True)
    if x.is_numeric:
        return [plain(value, label, column) for label, value in values]
    absent = "NA" if x.is_logical else "<NA>"
    return [absent if value is None else _text(text_of(value), k, column) for k, value in values]


def _text(text: str, label: str, column: str) -> Cell:
    """Text that spells a number, perhaps with stars after it, is judged as that number."""
    spelt = _NUMBER.fullmatch(text)
    return plain(float(spelt[1]), label, column) if spelt else text


def table_of(x: Frame | Vec) -> Table:
    if isinstance(x, Frame):
        rows = x.row_names[:_MOST_SHOWN]
        return Table(list(x.columns), rows, [cells(c, rows, k) for k, c in x.columns.items()])
    height, width = x.dim or (0, 0)
    rows = x.names or [f"[{i},]" for i in numbered(height)]
    rows = rows[: 1 + _MOST_SHOWN // max(width, 1)] if height * width > 20 * _MOST_SHOWN else rows
    names = [name or f"[,{i}]" for i, name in enumerate(x.columns or [""] * width, 1)]
    return Table(names, rows, [cells(x, rows, name, at * height) for at, name in enumerate(names)])


def named(values: Mapping[str, float]) -> Named:
    """Describe numbers under their names."""
    return Named(list(values), [plain(value, name) for name, value in values.items()])


def _shape(x: Frame | Vec) -> Shape:
    if isinstance(x, Vec) and x.dim and x.margins and x.margins[0]:
        # The name of the rows' variable stands before the columns' headings.
        table = table_of(x)
        blank = [""] * len(table.rows or [])
        return replace(table, columns=[x.margins[0], *table.columns], cells=[blank, *table.cells])
    if isinstance(x, Frame) or x.dim:
        return table_of(x)
    labels = (x.names or numbered(min(len(x), _MOST_SHOWN)))[:_MOST_SHOWN]
    if x.names:
        return Named(labels, cells(x, labels))
    if x.is_text and len(x) == 1:
        return sentence("[1] ", *x.texts())
    return Listing(cells(x, labels if len(x) > 1 else [""] * len(x)))


def printouts_of(value: Value, session: Session) -> list[Printout]:
    """Describe what printing the value shows."""
    value = known(value)
    if isinstance(value, Result):
        return list(value.printouts())
    if isinstance(value, Model):
        return value.printed()
    if isinstance(value, List):
        return _list_printouts(value, session)
    if not isinstance(value, Frame | Vec):
        need(isinstance(value, Closure | Function | Formula | None), "printing this value")
        return []
    shape = _shape(value)
    variants: list[list[Shape]] = []
    if session.sources.lost_row_names:
        if isinstance(shape, Table) and all(map(str.isdigit, shape.rows or [""])):
            variants = [[replace(shape, rows=None)]]
        elif isinstance(shape, Named) and all(map(str.isdigit, shape.names or [""])):
            variants = [[replace(shape, names=None)]]
    return [Printout([shape], variants=variants)]


def _list_printouts(x: List, session: Session, path: str = "") -> list[Printout]:
    """Describe each element under its heading, which in a nested list is its whole path."""
    printouts = []
    for at, value in enumerate(x.values[:_MOST_SHOWN]):
        name = path + (f"${x.names[at]}" if x.names and x.names[at] else f"[[{at + 1}]]")
        heading = Sentence([name])
        if isinstance(value, List):
            printouts += _list_printouts(value, session, name)
            need(len(printouts) <= _MOST_SHOWN, "printing so long a list")
            continue
        for inner in printouts_of(forced(value), session)[:1]:
            variants = [[heading, *shapes] for shapes in inner.variants]
            printouts.append(
                replace(inner, shapes=[heading, *inner.shapes], variants=variants, anchored=True)
            )
    return printouts
