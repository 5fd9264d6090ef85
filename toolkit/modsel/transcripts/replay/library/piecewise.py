"""Applying a function to each piece of a data frame, and stacking the results."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from modsel.rlang.nodes import Name, Node, walk
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.dplyr import summarise
from modsel.transcripts.replay.library.grouping import Groups, sorted_groups
from modsel.transcripts.replay.objects import List
from modsel.transcripts.replay.registry import Dots, builtin, word_of
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Frame, Value, Vec


def _stacked(
    context: Context, data: Frame, groups: Groups, make: Callable[[Frame], Value]
) -> Frame:
    """Put each piece's keys beside what is made of it."""
    parts = []
    for rows in groups.rows:
        part = replace(data.take(rows, renumber=True), groups=())
        made = make(part)
        if isinstance(made, Vec) and not made.names:
            made = replace(made, names=[f"V{at + 1}" for at in range(len(made))])
        made = context.call("bind_rows", made)
        keys = part.select(key for key in groups.keys if key not in made.columns)
        keys = keys.take(pl.Series(np.zeros(made.height, int)), renumber=True)
        parts.append(Frame({**keys.columns, **made.columns}, made.height, tibble=data.tibble))
    return replace(context.call("bind_rows", List(parts)), groups=data.groups)


@builtin("do")
def do(context: Context, _data: Frame, expr: Node) -> Frame:
    groups = Groups.of(context, _data)
    return _stacked(context, _data, groups, lambda part: context.within({".": part}).evaluate(expr))


@builtin("group_modify")
def group_modify(context: Context, _data: Frame, _f: Value) -> Frame:
    def make(part: Frame) -> Value:
        others = part.without(*_data.groups)
        return context.call(_f, others, part.select(_data.groups).take(pl.Series([0])))

    return _stacked(context, _data, Groups.of(context, _data), make)


@builtin("group_split")
def group_split(context: Context, _tbl: Frame) -> List:
    return List([replace(_tbl.take(rows), groups=()) for rows in Groups.of(context, _tbl).rows])


@builtin("ddply")
def ddply(
    context: Context, _data: Frame, _variables: Node, _fun: Node, dots: Dots, *, _drop: bool = True
) -> Frame:
    need(_drop, "keeping empty groups")
    if getattr(_variables, "name", "") in ("~", "."):
        names = [n.text for n in walk(_variables) if isinstance(n, Name) and n.text not in "~+."]
    else:
        names = context.evaluate(_variables).texts()
    data, keys = replace(_data, tibble=False, groups=()), [_data.column(name) for name in names]
    context.session.rely_on_order(*keys)
    verb = word_of(_fun).removeprefix("plyr::")

    def make(part: Frame) -> Value:
        if verb in ("summarise", "summarize"):
            return summarise(context, part, dots)
        return context.call(context.evaluate(_fun), part, more=dots.arguments)

    return _stacked(context, data, Groups(tuple(names), sorted_groups(keys)), make)
