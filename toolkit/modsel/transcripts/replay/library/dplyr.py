"""dplyr's verbs that make columns: ``mutate``, ``summarise``, ``count`` and ``group_by``."""

from dataclasses import replace

import numpy as np

from modsel.rlang.nodes import Argument, Constant, Name, Node, call
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.across import expanded, scoped
from modsel.transcripts.replay.library.columns import (
    columns_of,
    keeping_groups,
    moved,
    rownames_to_column,
    selection,
)
from modsel.transcripts.replay.library.frames import side_by_side
from modsel.transcripts.replay.library.grouping import Groups, firsts, sliced, stacked_vectors
from modsel.transcripts.replay.library.vectors import ordering
from modsel.transcripts.replay.objects import List, content_of
from modsel.transcripts.replay.registry import Dots, builtin
from modsel.transcripts.replay.unknown import Unknown, known, need
from modsel.transcripts.replay.values import ROWWISE, Frame, Value, Vec, as_column, vec


def _made(context: Context, data: Frame, groups: Groups, node: Node) -> Value:
    """Evaluate a column in each group."""
    values = groups.evaluate(context, data, node)
    if values[0] is None:
        return None
    try:
        pairs = zip(values, groups.rows, strict=True)
        return groups.in_place([as_column(content_of(value), len(rows)) for value, rows in pairs])
    except Unknown as failure:
        return context.explain(failure)


def _mutated(
    context: Context, data: Frame, dots: Dots, by: Node | None = None
) -> tuple[Frame, list[str]]:
    """Return the frame, and the names of the columns that were made."""
    groups, names = Groups.of(context, data, columns_of(context, data, by)), []
    for argument in dots.arguments:
        named = expanded(context, replace(data, groups=groups.keys), argument)
        for name, value in [(name, _made(context, data, groups, node)) for name, node in named]:
            # An unnamed argument may be a frame that replaces any columns, so if it is unknown the
            # whole result is unknown.
            sure = argument.name or getattr(argument.value, "name", "") in ("across", "")
            data = data.with_column(name, value if sure else known(value))
            names.append(name)
    return data, [name for name in dict.fromkeys(names) if name in data.columns]


@builtin("mutate")
def mutate(
    context: Context,
    _data: Frame,
    dots: Dots,
    *,
    _by: Node | None = None,
    _before: Node | None = None,
    _after: Node | None = None,
) -> Frame:
    result, names = _mutated(context, _data, dots, _by)
    if not (_before or _after):
        return result
    before, after = (columns_of(context, result, at) for at in (_before, _after))
    return moved(result, [name for name in names if name not in _data.columns], before, after)


@builtin("transmute")
def transmute(context: Context, _data: Frame, dots: Dots) -> Frame:
    return keeping_groups(*_mutated(context, _data, dots))


@builtin("group_by")
def group_by(
    context: Context, _data: Frame, dots: Dots, *, _add: bool = False, _drop: bool = True
) -> Frame:
    need(_drop, "keeping empty groups")
    data, names = _mutated(context, replace(_data, groups=()), dots)
    groups = dict.fromkeys([*(_data.groups if _add else ()), *names])
    return replace(data, rows=None, tibble=True, groups=tuple(groups))


@builtin("group_by_at")
def group_by_at(context: Context, _tbl: Frame, _vars: Node) -> Frame:
    names = [Argument(Name(name)) for name in columns_of(context, _tbl, _vars)]
    return group_by(context, _tbl, Dots(context, names))


@builtin("ungroup")
def ungroup(context: Context, x: Frame, dots: Dots) -> Frame:
    gone = selection(context, x, dots.nodes) if dots else x.groups
    return replace(x, groups=tuple(name for name in x.groups if name not in gone))


@builtin("rowwise")
def rowwise(data: Frame) -> Frame:
    return replace(data, rows=None, tibble=True, groups=ROWWISE)


@builtin("n_groups")
def count_groups(context: Context, x: Frame) -> Value:
    return vec(len(Groups.of(context, x).rows))


@builtin("summarise", "summarize")
def summarise(
    context: Context,
    _data: Frame,
    dots: Dots,
    *,
    _by: Node | None = None,
    _groups: str = "drop_last",
) -> Frame:
    groups = Groups.of(context, _data, columns_of(context, _data, _by))
    made: dict[str, list[Value]] = {}
    for argument in dots.arguments:
        so_far = {**_data.columns, **{name: parts[0] for name, parts in made.items()}}
        named = expanded(context, replace(_data, columns=so_far, groups=groups.keys), argument)
        for name, parts in [(k, groups.evaluate(context, _data, n, made)) for k, n in named]:
            if not argument.name and getattr(argument.value, "name", "") != "across":
                known(parts[0])
            if isinstance(parts[0], Frame) and not argument.name:
                made |= {key: [part.columns[key] for part in parts] for key in parts[0].columns}
            elif isinstance(parts[0], Vec | Unknown):
                made[name] = parts
            else:
                made[name] = [Unknown("a column of lists is not replayed")] * len(parts)
    heights = [
        max((len(parts[at]) for parts in made.values() if isinstance(parts[at], Vec)), default=1)
        for at in range(len(groups.rows))
    ]
    owners = np.repeat(np.arange(len(heights)), heights)
    columns: dict[str, Vec | Unknown] = {
        key: _data.column(key).take(firsts(groups.rows).gather(owners)) for key in groups.keys
    }
    for name, parts in made.items():
        fitted: list[Value] = list(map(as_column, parts, heights))
        columns[name] = fitted[0] if isinstance(fitted[0], Unknown) else stacked_vectors(fitted)
    kept = {"drop_last": _data.groups[: -1 if max(heights) == 1 else None], "keep": _data.groups}
    return Frame(columns, sum(heights), None, _data.tibble, kept.get(_groups, ()))


@builtin("reframe")
def reframe(context: Context, _data: Frame, dots: Dots, *, _by: Node | None = None) -> Frame:
    return summarise(context, _data, dots, _by=_by, _groups="drop")


@builtin("count", "add_count", "add_tally")
def count(
    context: Context,
    called: str,
    x: Frame,
    dots: Dots,
    *,
    wt: Node | None = None,
    sort: bool = False,
    name: str = "",
) -> Frame:
    need(not any(isinstance(node, Constant) for node in dots.nodes), "counting by a constant")
    grouped = group_by(context, x, dots, _add=True)
    name = name or next(n for n in ("n", "nn", "nnn") if n not in grouped.groups)
    size = call("n") if wt is None else call("sum", wt, **{"na.rm": Constant(True)})
    verb = summarise if called == "count" else mutate
    counted = verb(context, grouped, Dots(context, [Argument(size, name)]))
    if sort:
        counted = sliced(counted, ordering([counted.column(name)], True))
    return replace(counted, tibble=x.tibble, groups=x.groups)


@builtin("tally")
def tally(context: Context, x: Frame, wt: Node | None = None, sort: bool = False) -> Frame:
    counted = count(context, "count", x, Dots(context, []), wt=wt, sort=sort)
    return replace(counted, groups=x.groups[:-1])


@builtin("mutate_at", "summarise_at", "summarize_at")
def at_columns(
    context: Context, called: str, _tbl: Frame, _vars: Node, _funs: Node, dots: Dots
) -> Frame:
    verb = mutate if called.startswith("mutate") else summarise
    return verb(context, _tbl, Dots(context, scoped(context, _tbl, _vars, _funs, dots.arguments)))


@builtin("mutate_if", "summarise_if", "summarize_if")
def where(
    context: Context, called: str, _tbl: Frame, _predicate: Node, _funs: Node, dots: Dots
) -> Frame:
    return at_columns(context, called, _tbl, call("where", _predicate), _funs, dots)


@builtin("mutate_all", "summarise_all", "summarize_all")
def every(context: Context, called: str, _tbl: Frame, _funs: Node, dots: Dots) -> Frame:
    return at_columns(context, called, _tbl, call("everything"), _funs, dots)


@builtin("tibble", "data_frame")
def tibble(context: Context, dots: Dots) -> Frame:
    made: dict[str, Vec | Unknown] = {}
    for label, node in zip(dots.labels, dots.nodes, strict=True):
        made[label] = context.within(made).evaluate(node)
    return replace(side_by_side(made, dots.names, made.values()), rows=None, tibble=True)


@builtin("tribble")
def tribble(dots: Dots) -> Frame:
    values = list(dots)
    names = [value.node.operands[0].text for value in values if hasattr(value, "node")]
    cells = values[len(names) :]
    columns = {name: stacked_vectors(cells[at :: len(names)]) for at, name in enumerate(names)}
    return Frame(columns, len(cells) // len(names), tibble=True)


@builtin("as_tibble", "as.tibble", "tbl_df", "as_data_frame")
def as_tibble(context: Context, x: Frame | Vec | List, *, rownames: str | None = None) -> Frame:
    need(not isinstance(x, Vec) or (x.dim and x.margins is None), "a tibble of this vector")
    frame = context.call("as.data.frame", x)
    frame = rownames_to_column(frame, rownames) if rownames else frame
    return replace(frame, rows=None, tibble=True)
