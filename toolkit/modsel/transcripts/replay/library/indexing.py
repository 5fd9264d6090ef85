"""``[``, ``[[`` and ``$``, to read and to replace."""

from dataclasses import replace

import numpy as np
import polars as pl

from modsel.rlang.nodes import Node
from modsel.transcripts.replay.evaluation import Context, Stored
from modsel.transcripts.replay.objects import List, Result, content_of, forced
from modsel.transcripts.replay.registry import Dots, builtin, word_of
from modsel.transcripts.replay.unknown import Unknown, checked_length, known, need
from modsel.transcripts.replay.values import (
    Frame,
    Names,
    Value,
    Vec,
    factor_of,
    joined,
    pick,
    recycled,
    scalar,
    vec,
)

_COPIED_PER_CALL = 20_000


def positions(index: Vec | None, size: int, names: Names, *, grow: bool = False) -> pl.Series:
    """Turn any of R's kinds of index into positions from 0, with null for NA."""
    if index is None:
        return pl.Series(np.arange(size))
    if (place := _place(index, size)) is not None:
        return pl.Series([place], dtype=pl.Int64)
    if index.is_text:
        places = {name: at for at, name in reversed(list(enumerate(names or [])))}
        for name in index.texts():
            need(grow or name in places, f"looking up `{name}`, which is not there,")
            places.setdefault(name, max([size - 1, *places.values()]) + 1)
        return pl.Series([places[name] for name in index.texts()], dtype=pl.Int64)
    if index.is_logical:
        need(len(index) <= size or grow, "a logical index that is too long")
        wanted = recycled(index, max(size, len(index))).floats()
        rows = np.where(wanted == 1, np.arange(len(wanted)), np.nan)[wanted != 0]
    else:
        need(not (index.dim and index.dim[1] > 1), "indexing by a matrix")
        rows = np.trunc(_codes(index).floats())
        if (rows < 0).any():
            need((rows <= 0).all(), "mixing negative and other subscripts")
            return pl.Series(np.setdiff1d(np.arange(size), -rows.astype(int) - 1))
        rows = rows[rows != 0] - 1
        rows = rows if grow else np.where(rows < size, rows, np.nan)
    return pl.Series(rows, nan_to_null=True).cast(pl.Int64)


def _codes(index: Vec) -> Vec:
    """A factor indexes by its codes."""
    need(not index.guessed, "numbering levels of unknown order")
    return Vec(index.data.to_physical().cast(pl.Int64) + 1) if index.is_factor else index


def _place(index: Vec | None, size: int) -> int | None:
    """Return the position if the index is one number within bounds. This keeps loops quick."""
    at = index.data[0] if index is not None and index.is_numeric and len(index) == 1 else None
    return int(at) - 1 if at is not None and 1 <= at <= size else None


def _subscripts(dots: Dots) -> list[Vec | None]:
    """Evaluate the subscripts; an empty one is None."""
    found: list[Vec | None] = []
    for argument in dots.arguments:
        value = (
            None if argument.value is None else content_of(dots.context.evaluate(argument.value))
        )
        need(argument.value is None or isinstance(value, Vec), "this kind of subscript")
        found.append(value)
    return found


def opened(x: Value) -> Value:
    """Open up a result or a model, whose parts a list holds."""
    return x.parts() if hasattr(x, "parts") else content_of(x)


def _places_in(x: List, index: Vec | None) -> pl.Series:
    """Find a list's members. A position counts only where it is known to be R's."""
    if x.placed is not None and not (index is not None and index.is_text):
        given = index.floats() if index is not None and index.is_numeric else np.zeros(1)
        need(((given >= 1) & (given <= x.placed)).all(), "this part of a result, by its position,")
    return positions(index, len(x.values), x.names)


def _column_names(frame: Frame, index: Vec | None) -> list[str]:
    if index is not None and index.is_text:
        return index.texts()
    places = positions(index, len(frame.columns), None)
    need(not places.null_count(), "selecting a column that is not there")
    return list(pick(list(frame.columns), places) or [])


@builtin("[")
def subset(x: Value, dots: Dots, *, drop: bool | None = None) -> Value:
    # A model selection table indexes itself. It is not a `method`, since searching for one at each
    # subscript would slow every loop.
    if isinstance(x, Result) and hasattr(x.source, "indexed"):
        return x.source.indexed(*_subscripts(dots))
    x, index = opened(x), _subscripts(dots)
    is_table = isinstance(x, Vec) and x.margins is not None
    if is_table and not all(i is None or i.is_text for i in index):
        dots.context.session.rely_on_order(x)
    if isinstance(x, Frame):
        if len(index) == 1 and index[0] is not None and index[0].dim and index[0].dim[1] > 1:
            return Vec(joined(x.vectors())).take(positions(index[0], len(index[0]), None))
        chosen = x.select(_column_names(x, index[-1]))
        if len(index) == 1:
            return chosen
        single = len(chosen.columns) == 1 and (not x.tibble if drop is None else drop)
        if single and (at := _place(index[0], x.height)) is not None:
            return chosen.vectors()[0].element(at)
        if index[0] is not None:
            chosen = chosen.take(positions(index[0], x.height, x.rows))
        return chosen.vectors()[0] if single else chosen
    if isinstance(x, List):
        places = _places_in(x, index[0])
        return List([x.values[at] for at in places], pick(x.names, places))
    need(isinstance(x, Vec), "indexing this value")
    if len(index) == 1:
        if drop and x.is_factor:
            return dots.context.call("droplevels", x.take(positions(index[0], len(x), x.names)))
        if not x.names and (at := _place(index[0], len(x))) is not None:
            return x.element(at)
        return x.take(positions(index[0], len(x), None if x.dim else x.names))
    # A column that `scale` made is a matrix to R.
    x = x if x.dim else replace(x, dim=(len(x), 1))
    rows, columns, cells = _cells(x, index)
    data = x.data.gather(cells)
    row_names, column_names = pick(x.names, rows), pick(x.columns, columns)
    if drop is False or (len(rows) != 1 and len(columns) != 1):
        return Vec(data, row_names, (len(rows), len(columns)), column_names, margins=x.margins)
    if len(rows) == len(columns):
        return Vec(data, None if row_names and column_names else row_names or column_names)
    return Vec(data, column_names if len(rows) == 1 else row_names)


def _cells(x: Vec, index: list[Vec | None]) -> tuple[pl.Series, pl.Series, pl.Series]:
    need(x.dim and len(index) == 2, "these subscripts")
    height, width = x.dim or (0, 0)
    rows, columns = positions(index[0], height, x.names), positions(index[1], width, x.columns)
    need(not rows.null_count() + columns.null_count(), "a subscript out of bounds")
    checked_length(len(rows) * len(columns))
    cells = rows.to_numpy() + height * columns.to_numpy()[:, None]
    return rows, columns, pl.Series(cells.ravel())


@builtin("[[")
def element(x: Value, dots: Dots) -> Value:
    x, index = opened(x), _subscripts(dots)
    need(all(part is not None and len(part) == 1 for part in index), "this use of `[[`")
    if isinstance(x, Frame):
        column = x.select(_column_names(x, index[-1])).vectors()[0]
        return column if len(index) == 1 else column.take(positions(index[0], x.height, x.rows))
    if isinstance(x, List):
        return known(forced(x.values[_places_in(x, index[0]).item()]))
    return replace(subset(x, dots), names=None)


@builtin("$")
def dollar(x: Value, name: Node) -> Value:
    x, wanted = opened(x), word_of(name)
    need(isinstance(x, Frame | List), "`$` on this value")
    fields = x.columns if isinstance(x, Frame) else dict(zip(x.names or [], x.values, strict=False))
    options = [wanted] if wanted in fields else [key for key in fields if key.startswith(wanted)]
    if len(options) != 1 or (options != [wanted] and getattr(x, "tibble", False)):
        raise Unknown(f"`${wanted}` is not in the data, or is not replayed")
    return known(forced(fields[options[0]]))


def _set_member(x: Value, index: Vec, value: Value) -> Value:
    if isinstance(x, Frame):
        return x.with_column(_new_column_names(x, index)[0], getattr(value, "content", value))
    x = List([]) if x is None else x
    need(
        isinstance(x, List) and (x.placed is None or index.is_text), "replacing part of this value"
    )
    at = positions(index, len(x.values), x.names, grow=True).item()
    gap = checked_length(max(0, at + 1 - len(x.values)))
    values, names = [*x.values, *[None] * gap], [*(x.names or [""] * len(x.values)), *[""] * gap]
    values[at], names[at] = value, index.texts()[0] if index.is_text else names[at]
    if value is None:
        del values[at], names[at]
    return List(values, names if any(names) else None, x.placed and 0)


def _new_column_names(frame: Frame, index: Vec | None) -> list[str]:
    if index is not None and index.is_numeric and index.data.to_list() == [len(frame.columns) + 1]:
        return [f"V{len(frame.columns) + 1}"]
    return _column_names(frame, index)


@builtin("$<-")
def replace_dollar(x: Value, name: Node, *, value: Stored) -> Value:
    return _set_member(x, scalar(word_of(name)), value.value)


@builtin("[[<-")
def replace_element(context: Context, x: Value, dots: Dots, *, value: Stored) -> Value:
    if isinstance(x, Vec) or len(dots) > 1:
        return replace_subset(context, x, dots, value=value)
    (index,) = _subscripts(dots)
    assert index is not None
    return _set_member(x, index, value.value)


def _put(x: Vec, places: pl.Series, new: Vec) -> Vec:
    """Replace some elements, lengthening the vector if need be."""
    if len(new) == 1 == len(places) and new.dtype == x.dtype and (places[0] or len(x)) < len(x):
        return replace(x, data=x.data.clone().scatter(places, new.data))
    need(len(new) == 1 or not places.null_count(), "assigning at missing positions")
    places = places.drop_nulls()
    if not len(places):
        return x
    need(len(new) and len(places) % len(new) == 0, "a replacement of another length")
    if x.is_factor:
        texts = new.strings()
        need(not x.guessed or set(texts) <= {None, *x.levels}, "a new level of a package's data")
        pool = pl.concat([x.data, factor_of(texts, x.levels).data])
    else:
        pool = joined([x, _codes(new)])
    size = checked_length(max(len(x), int(places.to_numpy().max()) + 1))
    sources = np.where(np.arange(size) < len(x), np.arange(size), np.nan)
    sources[places.to_numpy()] = len(x) + np.arange(len(places)) % len(new)
    data = pool.gather(pl.Series(sources, nan_to_null=True).cast(pl.Int64))
    if size == len(x):
        return replace(x, data=data)
    return Vec(data, x.names and [*x.names, *[""] * (size - len(x))])


@builtin("[<-")
def replace_subset(context: Context, x: Value, dots: Dots, *, value: Stored) -> Value:
    if isinstance(x, Frame):
        context.session.spend(x.height / _COPIED_PER_CALL)
        return _replace_in_frame(context, x, _subscripts(dots), value.value)
    x = Vec(pl.Series(dtype=pl.Boolean)) if x is None else x
    # The vector is copied, which is far quicker than working on it.
    context.session.spend(len(x) / _COPIED_PER_CALL if isinstance(x, Vec) else 0)
    new, index = content_of(known(value.value)), _subscripts(dots)
    if isinstance(x, List) and index[0] is not None and len(index[0]) == 1:
        need(new is None or len(new.values if isinstance(new, List) else new) == 1, "this list")
        return _set_member(x, index[0], new.values[0] if isinstance(new, List) else new)
    need(isinstance(x, Vec) and isinstance(new, Vec), "replacing part of this value")
    if len(index) > 1:
        return _put(x, _cells(x, index)[2], new)
    result = _put(x, positions(index[0], len(x), x.names, grow=True), new)
    if index[0] is not None and index[0].is_text:
        old = x.names or [""] * len(x)
        return replace(
            result, names=[*old, *dict.fromkeys(t for t in index[0].texts() if t not in old)]
        )
    return result


def _replace_in_frame(context: Context, x: Frame, index: list[Vec | None], value: Value) -> Frame:
    if len(index) == 1 and (mask := index[0]) is not None and mask.dim:
        need(mask.is_logical and len(known(value)) == 1, "this assignment by a matrix")
        for name, column, hits in zip(x.columns, x.vectors(), mask.array().T, strict=True):
            x = x.with_column(name, _put(column, pl.Series(np.flatnonzero(hits == 1)), value))
        return x
    names = _new_column_names(x, index[-1])
    every_row = len(index) == 1 or index[0] is None
    rows = None if every_row else positions(index[0], x.height, x.rows, grow=True)
    height = x.height if rows is None else len(rows)
    if rows is not None and (rows.to_numpy() >= x.height).any():
        need(x.rows is None and rows.to_list() == [x.height], "adding rows in this way")
        x = replace(x.take(pl.Series([*range(x.height), None], dtype=pl.Int64)), rows=None)
    for at, name in enumerate(names):
        new: Value
        if value is None or isinstance(value, Unknown):
            new = value
        elif isinstance(value, Frame | List):
            parts = list(value.columns.values() if isinstance(value, Frame) else value.values)
            new = parts[at % len(parts)]
        elif len(names) > 1 and len(value) == height * len(names):
            new = Vec(value.data[at * height : (at + 1) * height])
        else:
            new = value
        if rows is not None:
            old = x.columns[name] if name in x.columns else recycled(vec(None), x.height)
            lost = next((part for part in (old, new) if isinstance(part, Unknown)), None)
            need(lost or known(old).is_factor or not new.is_factor, "a factor put among others")
            new = lost or _put(known(old), rows, new)
        x = x.with_column(name, new)
    return x
