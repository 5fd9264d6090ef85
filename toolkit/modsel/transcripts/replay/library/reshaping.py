"""tidyr's and reshape2's ways between long and wide data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from modsel.rlang.nodes import Name, Node
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.columns import columns_of, selection
from modsel.transcripts.replay.library.grouping import (
    firsts,
    rows_alike,
    sorted_groups,
    stacked_vectors,
)
from modsel.transcripts.replay.library.strings import pieces, regex
from modsel.transcripts.replay.library.tabulating import sides
from modsel.transcripts.replay.objects import Formula
from modsel.transcripts.replay.registry import Dots, builtin, word_of
from modsel.transcripts.replay.unknown import checked_length, need
from modsel.transcripts.replay.values import Frame, Value, Vec, vec


def other_columns(data: Frame, names: Sequence[str]) -> list[str]:
    return [name for name in data.columns if name not in names]


def _long(data: Frame, names: list[str], key: str, value: str, *, factor: bool = False) -> Frame:
    """Stack some columns beside repeats of the rest. Their names become text, or a ``factor``."""
    checked_length(data.height * len(names))
    rows = pl.Series(np.tile(np.arange(data.height), len(names)))
    keys = vec(np.repeat(names, data.height))
    long = data.without(*names).take(rows, renumber=True)
    long = long.with_column(key, keys.with_levels(names) if factor else keys)
    return long.with_column(value, stacked_vectors([data.column(name) for name in names]))


def _present(data: Frame, value: str) -> Frame:
    return data.take((~data.column(value).missing()).arg_true())


@builtin("pivot_longer")
def pivot_longer(
    context: Context,
    data: Frame,
    cols: Node,
    *,
    names__to: Vec | None = None,
    names__prefix: str = "",
    names__sep: str = "",
    names__pattern: str = "",
    values__to: str = "value",
    values__drop__na: bool = False,
) -> Frame:
    names, keys = columns_of(context, data, cols), names__to.texts() if names__to else ["name"]
    long = _long(replace(data, tibble=True), names, "*name", "*value")
    long = long.take(pl.Series(np.arange(long.height).reshape(len(names), -1).T.ravel()))
    short = pl.Series(names).str.replace(regex(f"^{names__prefix}"), "")
    parts: Sequence[Any] = (
        pieces(short, regex(names__sep)) if names__sep else short.to_frame().rows()
    )
    if names__pattern:
        parts = short.str.extract_groups(regex(names__pattern)).struct.unnest().rows()
    for key, texts in zip(keys, zip(*parts, strict=True), strict=True):
        long = long.with_column(key, vec(list(texts)))
    if ".value" in keys:
        return _by_value(long, data.height, [key for key in keys if key != ".value"])
    long = long.with_column(values__to, long.column("*value"))
    long = long.without("*name", "*value")
    return _present(long, values__to) if values__drop__na else long


def _by_value(long: Frame, height: int, keys: list[str]) -> Frame:
    """Spread the part of the names that is called ``.value`` over columns again."""
    long = long.with_column("*row", vec(np.arange(long.height) // (long.height // height)))
    new = {
        long.column(".value").data[rows[0]]: (long.column("*value"), rows)
        for rows in _alike(long, [".value"], in_order=False)
    }
    ids = other_columns(long, [".value", "*name", "*value", "*row"])
    return _wide(long, _alike(long, ["*row", *keys], in_order=False), new, ids, None)


@builtin("gather")
def gather(
    context: Context,
    data: Frame,
    key: Node = Name("key"),  # noqa: B008
    value: Node = Name("value"),  # noqa: B008
    *,
    dots: Dots,
    na_rm: bool = False,
    factor__key: bool = False,
) -> Frame:
    need(not any(dots.names), "`gather` with such options")
    names = selection(context, data, dots.nodes) if dots else list(data.columns)
    long = _long(data, names, word_of(key), word_of(value), factor=factor__key)
    return _present(long, word_of(value)) if na_rm else long


@builtin("melt")
def melt(
    context: Context,
    data: Frame,
    id_vars: Node | None = None,
    measure_vars: Node | None = None,
    *,
    variable_name: str = "variable",
    value_name: str = "value",
    na_rm: bool = False,
) -> Frame:
    ids, names = (columns_of(context, data, at) for at in (id_vars, measure_vars))
    if not (ids or names):
        ids = [name for name in data.columns if not data.column(name).is_numeric]
    ids, names = ids or other_columns(data, names), names or other_columns(data, ids)
    wide = replace(data.select(ids + names), tibble=False)
    long = _long(wide, names, variable_name, value_name, factor=True)
    return _present(long, value_name) if na_rm else long


@builtin("stack")
def stack(x: Frame) -> Frame:
    long = _long(replace(x, tibble=False), list(x.columns), "ind", "values", factor=True)
    return long.select(["values", "ind"])


def _alike(data: Frame, names: Sequence[str], *, in_order: bool) -> list[pl.Series]:
    keys = [data.column(name) for name in names] or [vec(np.zeros(data.height))]
    return sorted_groups(keys) if in_order else rows_alike(keys)


def _spread_over(
    data: Frame, keys: Sequence[str], joiner: str, *, in_order: bool
) -> dict[str, pl.Series]:
    """Name a new column for each combination of keys, with the rows that go into it."""
    return {
        joiner.join(data.column(key).take(rows[:1]).texts()[0] for key in keys): rows
        for rows in _alike(data, keys, in_order=in_order)
    }


def _wide(
    data: Frame,
    lines: list[pl.Series],
    cells: dict[str, tuple[Vec, pl.Series]],
    ids: list[str],
    fill: Vec | None,
) -> Frame:
    """``cells`` has, for each new column, the values and which of their rows belong to it."""
    checked_length(len(lines) * len(cells))
    line_of = np.empty(data.height, int)
    line_of[pl.concat(lines).to_numpy()] = np.repeat(np.arange(len(lines)), list(map(len, lines)))
    wide = data.select(ids).take(firsts(lines), renumber=True)
    for name, (values, rows) in cells.items():
        need(len(set(line_of[rows])) == len(rows), "a cell with several values")
        sources = np.full(len(lines), len(values))
        sources[line_of[rows]] = rows
        wide = wide.with_column(
            name, stacked_vectors([values, fill or vec(None)]).take(pl.Series(sources))
        )
    return wide


@builtin("pivot_wider")
def pivot_wider(
    context: Context,
    data: Frame,
    id__cols: Node | None = None,
    *,
    names__from: Node = Name("name"),  # noqa: B008
    values__from: Node = Name("value"),  # noqa: B008
    names__prefix: str = "",
    names__sep: str = "_",
    names__sort: bool = False,
    values__fill: Value = None,
    values__fn: Value = None,
) -> Frame:
    keys, values = (columns_of(context, data, node) for node in (names__from, values__from))
    ids = other_columns(data, keys + values)
    ids = columns_of(context, data.select(ids), id__cols) if id__cols else ids
    if values__fn is not None:
        cells = _alike(data, ids + keys, in_order=False)
        whole, data = data, data.take(firsts(cells))
        for name in values:
            parts = [context.call(values__fn, whole.column(name).take(r)) for r in cells]
            data = data.with_column(name, stacked_vectors(parts))
    spread_rows = _spread_over(data, keys, names__sep, in_order=names__sort)
    new = {
        (value + names__sep) * (len(values) > 1) + names__prefix + name: (data.column(value), rows)
        for value in values
        for name, rows in spread_rows.items()
    }
    if len(values) == 1 and len(getattr(values__fill, "values", ())) == 1:
        (values__fill,) = values__fill.values
    lines = _alike(data, ids, in_order=False)
    return replace(_wide(data, lines, new, ids, values__fill), tibble=True)


@builtin("spread")
def spread(context: Context, data: Frame, key: Node, value: Node, fill: Vec | None = None) -> Frame:
    (name,), (measure,) = (columns_of(context, data, node) for node in (key, value))
    ids, values = other_columns(data, [name, measure]), data.column(measure)
    context.session.rely_on_order(*(data.column(each) for each in [*ids, name]))
    values = context.call("coalesce", values, fill) if fill else values
    new = {
        data.column(name).take(rows[:1]).strings().fill_null("<NA>").item(): (values, rows)
        for rows in _alike(data, [name], in_order=True)
    }
    return _wide(data, _alike(data, ids, in_order=True), new, ids, fill)


@builtin("dcast")
def dcast(
    context: Context,
    data: Frame,
    formula: Formula,
    fun_aggregate: Value = None,
    *,
    dots: Dots,
    value_var: str = "value",
    fill: Vec | None = None,
) -> Frame:
    ids, keys = ([name for name, _ in side] for side in sides(context, formula, data))
    context.session.rely_on_order(*(data.column(name) for name in ids + keys))
    if fun_aggregate is not None:
        values = data.column(value_var)
        cells = _alike(data, ids + keys, in_order=False)
        *parts, empty = (
            context.call(fun_aggregate, values.take(rows), more=dots.arguments)
            for rows in (*cells, cells[0][:0])
        )
        data = data.take(firsts(cells)).with_column(value_var, stacked_vectors(parts))
        fill = fill or empty
    spread_rows = _spread_over(data, keys, "_", in_order=True)
    new = {name: (data.column(value_var), rows) for name, rows in spread_rows.items()}
    return replace(_wide(data, _alike(data, ids, in_order=True), new, ids, fill), tibble=False)
