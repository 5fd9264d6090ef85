"""Base R's functions on data frames."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import prod
from typing import Literal

import numpy as np
import polars as pl

from modsel.rlang.nodes import Argument, Constant, Node
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.factors import as_factor
from modsel.transcripts.replay.library.indexing import positions
from modsel.transcripts.replay.objects import List, content_of
from modsel.transcripts.replay.registry import Dots, builtin, label_of
from modsel.transcripts.replay.tables import syntactic
from modsel.transcripts.replay.unknown import Unknown, checked_length, known, need
from modsel.transcripts.replay.values import (
    Crossed,
    Frame,
    Names,
    Value,
    Vec,
    as_column,
    by_column,
    complete_rows,
    factor_of,
    joined,
    numbered,
    unique_names,
    vec,
)


def with_factors(context: Context, frame: Frame, wanted: bool | None) -> Frame:
    """Turn text into factors if that is asked for, or was R's default at the time."""
    texts = {k: c for k, c in frame.columns.items() if isinstance(c, Vec) and c.is_text}
    if not texts or not (
        "strings as factors" in context.session.settings if wanted is None else wanted
    ):
        return frame
    return replace(frame, columns={**frame.columns, **{k: as_factor(c) for k, c in texts.items()}})


def side_by_side(labels: Iterable[str], given: Iterable[str], values: Iterable[Value]) -> Frame:
    """Put vectors, matrices and frames next to each other. ``given`` names prefix inner ones."""
    names: list[str] = []
    columns: list[Vec | Unknown] = []
    rows: Names = None
    heights = [0]
    for label, prefix, value in zip(labels, given, values, strict=True):
        value = content_of(value) if hasattr(value, "content") else value
        value = _long_table(value) if _is_counts(value) else value
        if isinstance(value, List) or (isinstance(value, Vec) and value.dim):
            plain = isinstance(value, Vec) and value.columns is None
            value = _as_frame(value, "X" if not prefix else "") if plain else _as_frame(value)
        if isinstance(value, Frame):
            several = len(value.columns) > 1
            names += [
                f"{prefix}.{k}" if prefix and several else label if k == "1" else k
                for k in value.columns
            ]
            columns += value.columns.values()
            rows, height = rows or value.rows, value.height
        elif isinstance(value, Vec):
            names.append(label)
            columns.append(value)
            height = len(value)
            rows = rows or (
                value.names if value.names and len(set(value.names)) == height else None
            )
        else:
            need(isinstance(value, Unknown) and prefix, "a column of this kind")
            names.append(label)
            columns.append(value)
            height = 0
        heights.append(height)
    height = max(heights)
    if any(isinstance(column, Unknown) for column in columns) and height <= 1:
        known(next(column for column in columns if isinstance(column, Unknown)))
    fitted = [as_column(column, height) for column in columns]
    rows = rows if rows and len(rows) == height else None
    return Frame(dict(zip(unique_names(names), fitted, strict=True)), height, rows)


def _as_frame(x: Vec | List, prefix: str = "V") -> Frame:
    if isinstance(x, List):
        need(x.names, "a data frame from an unnamed list")
        return side_by_side(x.names or [], x.names or [], x.values)
    height, width = x.dim or (len(x), 1)
    names = x.columns or [prefix + number for number in numbered(width)]
    columns = {name: Vec(x.data[at * height : (at + 1) * height]) for at, name in enumerate(names)}
    need(len(columns) == width, "a repeated column name")
    return Frame(columns, height, x.names)


@builtin("data.frame")
def data_frame(
    context: Context,
    dots: Dots,
    *,
    row_names: Value = False,
    stringsAsFactors: bool | None = None,
    check_names: bool = True,
) -> Frame:
    values = [
        context.attempt(n) if key else context.evaluate(n)
        for key, n in zip(dots.names, dots.nodes, strict=True)
    ]
    frame = side_by_side(dots.labels, dots.names, values)
    if check_names:
        frame = frame.renamed(syntactic(list(frame.columns)))
    if row_names is not False:
        need(row_names is None or len(row_names) == frame.height > 1, "row names from a column")
        frame = replace(frame, rows=row_names and row_names.texts())
    return with_factors(context, frame, stringsAsFactors)


@builtin("as.data.frame")
def as_data_frame(context: Context, x: Node, *, stringsAsFactors: bool | None = None) -> Frame:
    value = content_of(context.evaluate(x))
    if isinstance(value, Frame):
        return replace(value, tibble=False, groups=())
    if isinstance(value, Vec) and not value.dim and not _is_counts(value):
        return side_by_side([label_of(x)], [""], [value])
    if _is_counts(value):
        context.session.rely_on_order(value)
        return _long_table(value)
    return with_factors(context, _as_frame(value), stringsAsFactors)


def _is_counts(x: Value) -> bool:
    return isinstance(x, Vec) and isinstance(x.margins, Crossed)


def _long_table(x: Vec) -> Frame:
    """Give each cell of a table of counts a row."""
    sides = enumerate(zip(x.margins or [], [x.names, x.columns], strict=False), 1)
    factors = {
        name or f"Var{at}": factor_of(pl.Series(own), own or []) for at, (name, own) in sides
    }
    return combinations(factors, "F").with_column("Freq", Vec(x.data))


@builtin("as.data.frame.matrix")
def matrix_as_frame(x: Vec) -> Frame:
    return _as_frame(x)


@builtin("expand.grid")
def expand_grid(dots: Dots, *, stringsAsFactors: bool = True) -> Frame:
    need(all(dots.names), "`expand.grid` without names")
    values = {
        name: factor_of(x.data, dict.fromkeys(x.texts())) if x.is_text and stringsAsFactors else x
        for name, x in dots.items()
    }
    return combinations(values, "F")


def combinations(values: Mapping[str, Vec], order: Literal["C", "F"]) -> Frame:
    """Cross some vectors. The last varies fastest in C's order, and the first in Fortran's."""
    sizes = [len(value) for value in values.values()]
    places = np.unravel_index(np.arange(checked_length(prod(sizes))), sizes, order)
    pairs = zip(values.items(), map(pl.Series, places), strict=True)
    return Frame.of({name: replace(x.take(rows), names=None) for (name, x), rows in pairs})


def stacked(frames: list[Frame]) -> Frame:
    """Put frames with the same columns one under another."""
    first = frames[0]
    need(
        all(set(frame.columns) == set(first.columns) for frame in frames), "stacking unlike frames"
    )

    def column(name: str) -> Vec:
        top, *others = (frame.column(name) for frame in frames)
        others = [as_factor(part) if top.is_factor and part.is_text else part for part in others]
        return replace(top, data=joined([top, *others]))

    columns = by_column(first.columns, column)
    height = sum(frame.height for frame in frames)
    labels = [label for frame in frames for label in frame.rows or [""] * frame.height]
    rows = [label or number for label, number in zip(labels, numbered(height), strict=True)]
    return Frame(
        columns, height, unique_names(rows) if any(labels) else None, first.tibble, first.groups
    )


def rows_where(condition: Value, height: int) -> pl.Series:
    need(isinstance(condition, Vec) and condition.is_logical, "a condition that is not logical")
    return positions(condition, height, None).drop_nulls()


@builtin("subset")
def subset(
    context: Context, x: Value, subset: Node | None = None, select: Node | None = None
) -> Value:
    x = content_of(x)
    if isinstance(x, Vec) and subset and not x.dim:
        return x.take(rows_where(context.evaluate(subset), len(x)))
    need(isinstance(x, Frame), "`subset` of this value")
    result = x
    if select is not None:
        places = {name: vec(at + 1) for at, name in enumerate(x.columns)}
        result = context.call("[", x, context.within(places).evaluate(select))
    if subset is not None:
        result = result.take(rows_where(context.within(x.columns).evaluate(subset), x.height))
    return result


@builtin("transform")
def transform(context: Context, _data: Frame, dots: Dots) -> Frame:
    need(all(dots.names), "`transform` without names")
    inside, _data = context.within(_data.columns), replace(_data, tibble=False, groups=())
    for name, node in zip(dots.names, dots.nodes, strict=True):
        _data = _data.with_column(name, inside.attempt(node))
    return _data


@builtin("within")
def within(context: Context, data: Frame, expr: Node) -> Frame:
    inside = context.within(data.columns)
    inside.evaluate(expr)
    variables = inside.scope.variables
    new = [name for name in variables if name not in data.columns]
    for name in [*data.columns, *reversed(new)]:
        data = data.with_column(name, variables.get(name))
    return data


@builtin("complete.cases")
def complete_cases(dots: Dots) -> Vec:
    frames = [x if isinstance(x, Frame) else _as_frame(x) for x in map(content_of, dots)]
    return vec(complete_rows(column for frame in frames for column in frame.vectors()))


@builtin("na.omit", "na.exclude")
def na_omit(object: Frame | Vec) -> Value:
    need(isinstance(object, Frame) or not object.dim, "`na.omit` of a matrix")
    return object.take(pl.Series(complete_rows(object.vectors())).arg_true())


@builtin("head", "tail")
def head_or_tail(context: Context, called: str, x: Value, n: int = 6) -> Value:
    shaped = isinstance(content_of(x), Frame) or getattr(x, "dim", None)
    size = context.call("NROW" if shaped else "length", x).data[0]
    count = min(n, size) if n >= 0 else max(size + n, 0)
    rows = vec(np.arange(count) + 1 + (size - count) * (called == "tail"))
    more = [Argument(None), Argument(Constant(False), "drop")] if shaped else []
    return context.call("[", x, rows, more=more)
