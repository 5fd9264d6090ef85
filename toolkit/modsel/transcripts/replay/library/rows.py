"""dplyr's verbs that choose and order rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl

from modsel.rlang.nodes import Call, Constant, Name, Node, call
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.across import expanded
from modsel.transcripts.replay.library.columns import columns_of, selection
from modsel.transcripts.replay.library.dplyr import group_by
from modsel.transcripts.replay.library.frames import rows_where
from modsel.transcripts.replay.library.grouping import (
    Groups,
    firsts,
    key_table,
    rows_alike,
    sliced,
    sorted_by_dplyr,
)
from modsel.transcripts.replay.library.indexing import positions
from modsel.transcripts.replay.library.random import draw
from modsel.transcripts.replay.library.vectors import ordering
from modsel.transcripts.replay.registry import Dots, builtin
from modsel.transcripts.replay.unknown import known, need
from modsel.transcripts.replay.values import Frame, Value, Vec, complete_rows


def _chosen(
    context: Context,
    data: Frame,
    by: Node | None,
    node: Node,
    choose: Callable[[Value, int], pl.Series],
) -> pl.Series:
    """Evaluate in each group, and gather the rows that ``choose`` finds from that and the size."""
    groups = Groups.of(context, data, columns_of(context, data, by))
    pairs = zip(groups.evaluate(context, data, node), groups.rows, strict=True)
    found = [rows.gather(choose(known(value), len(rows)).drop_nulls()) for value, rows in pairs]
    return pl.concat([pl.Series(dtype=pl.Int64), *found])


@builtin("filter")
def filter_rows(context: Context, _data: Frame, dots: Dots, *, _by: Node | None = None) -> Frame:
    need(not any(dots.names), "`filter` with names")
    tests = [test for a in dots.arguments for _, test in expanded(context, _data, a)]
    test = reduce(lambda x, y: call("&", x, y), tests or [Constant(True)])
    return sliced(_data, _chosen(context, _data, _by, test, rows_where).sort())


@builtin("slice")
def slice_rows(context: Context, _data: Frame, dots: Dots, *, _by: Node | None = None) -> Frame:
    need(not any(dots.names), "`slice` with names")
    index = call("c", *dots.nodes)
    return sliced(_data, _chosen(context, _data, _by, index, lambda x, n: positions(x, n, None)))


def _size(height: int, n: int, prop: float | None) -> int:
    need(n >= 0 and (prop or 0) >= 0, "a negative number of rows")
    return min(n if prop is None else int(prop * height), height)


@builtin("slice_head", "slice_tail")
def slice_end(
    context: Context,
    called: str,
    _data: Frame,
    *,
    n: int = 1,
    prop: float | None = None,
    by: Node | None = None,
) -> Frame:
    def choose(_: Value, height: int) -> pl.Series:
        count = _size(height, n, prop)
        return pl.Series(np.arange(count) + (height - count) * (called == "slice_tail"))

    return sliced(_data, _chosen(context, _data, by, Constant(None), choose))


def _best(key: Vec, count: int, *, largest: bool, ties: bool = True) -> pl.Series:
    order = ordering([key], largest)
    ranked = key.data.gather(order)
    if ties and 0 < count < len(key):
        count += int(ranked[count:].eq_missing(ranked[count - 1]).sum())
    return order[:count]


@builtin("slice_min", "slice_max")
def slice_extreme(
    context: Context,
    called: str,
    _data: Frame,
    order__by: Node,
    *,
    n: int = 1,
    prop: float | None = None,
    by: Node | None = None,
    with__ties: bool = True,
) -> Frame:
    def choose(key: Vec, height: int) -> pl.Series:
        rows = _best(key, _size(height, n, prop), largest=called == "slice_max", ties=with__ties)
        need(not key.take(rows).missing().any(), "ranking NA, which depends on the version,")
        return rows

    return sliced(_data, _chosen(context, _data, by, order__by, choose))


@builtin("top_n")
def top_n(context: Context, x: Frame, n: int, wt: Node | None = None) -> Frame:
    def choose(key: Vec, _: int) -> pl.Series:
        rows = _best(key, abs(n), largest=n > 0)
        return rows.filter(~key.take(rows).missing())

    return sliced(x, _chosen(context, x, None, wt or Name(list(x.columns)[-1]), choose).sort())


def _sampled(context: Context, data: Frame, size: Callable[[int], int], again: bool) -> Frame:
    def choose(_: Value, height: int) -> pl.Series:
        return pl.Series(draw(context, height, size(height), replace=again))

    return sliced(data, _chosen(context, data, None, Constant(None), choose))


@builtin("sample_n")
def sample_n(context: Context, tbl: Frame, size: int, replace: bool = False) -> Frame:
    return _sampled(context, tbl, lambda _: size, replace)


@builtin("sample_frac")
def sample_frac(context: Context, tbl: Frame, size: float = 1, replace: bool = False) -> Frame:
    return _sampled(context, tbl, lambda height: round(size * height), replace)


@builtin("slice_sample")
def slice_sample(context: Context, _data: Frame, *, n: int = 1, prop: float | None = None) -> Frame:
    return _sampled(context, _data, lambda height: _size(height, n, prop), False)


@builtin("arrange")
def arrange(context: Context, _data: Frame, dots: Dots, *, _by__group: bool = False) -> Frame:
    nodes: list[Node] = [Name(name) for name in _data.groups if _by__group]
    nodes += [node for argument in dots.arguments for _, node in expanded(context, _data, argument)]
    down = [isinstance(node, Call) and node.name == "desc" for node in nodes]
    nodes = [n.operands[0] if isinstance(n, Call) and n.name == "desc" else n for n in nodes]
    whole = Groups.of(context, replace(_data, groups=()))
    keys = [known(whole.evaluate(context, _data, node)[0]) for node in nodes]
    need(all(len(key) == _data.height for key in keys), "arranging by a constant")
    return sliced(_data, sorted_by_dplyr(context, keys, down))


@builtin("distinct")
def distinct(context: Context, _data: Frame, dots: Dots, *, _keep__all: bool = False) -> Frame:
    keyed = group_by(context, _data, dots, _add=True)
    data = replace(_data, columns=keyed.columns)
    keys = data.select(keyed.groups) if dots else data
    return sliced(data if _keep__all else keys, firsts(rows_alike(keys.vectors())))


@builtin("duplicated")
def duplicated(x: Vec | Frame) -> Vec:
    need(isinstance(x, Frame) or not x.dim, "`duplicated` of a matrix")
    table = key_table(x.vectors())
    return Vec(~table.select(pl.struct(pl.all()).is_first_distinct()).to_series())


@builtin("unique")
def unique(x: Vec | Frame) -> Value:
    first = (~duplicated(x).data).arg_true()
    return x.take(first) if isinstance(x, Frame) else replace(x.take(first), names=None)


@builtin("drop_na")
def drop_na(context: Context, data: Frame, dots: Dots) -> Frame:
    considered = data.select(selection(context, data, dots.nodes)) if dots else data
    return sliced(data, pl.Series(complete_rows(considered.vectors())).arg_true())
