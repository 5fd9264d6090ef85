"""Choosing, ordering and renaming columns, in tidyselect's language."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import cast

import polars as pl

from modsel.rlang.nodes import Call, Constant, Name, Node
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.indexing import positions
from modsel.transcripts.replay.library.strings import regex
from modsel.transcripts.replay.library.vectors import seq_len
from modsel.transcripts.replay.objects import Function
from modsel.transcripts.replay.registry import Dots, builtin
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Frame, Value, Vec, vec

_BY_NAME: dict[str, Callable[[str, str], object]] = {
    "starts_with": lambda name, text: name.lower().startswith(text.lower()),
    "ends_with": lambda name, text: name.lower().endswith(text.lower()),
    "contains": lambda name, text: text.lower() in name.lower(),
    "matches": lambda name, text: pl.Series([name]).str.contains(regex(text, ignore_case=True))[0],
}


def unquoted(context: Context, node: Node) -> Node:
    """Read ``{{ argument }}`` and ``!!sym(name)`` as the column that they stand for."""
    match node:
        case Call(name="{", operands=(Call(name="{", operands=(Name(text=name),)),)):
            owner = context.scope.owner("*arguments")
            given = owner and owner.variables["*arguments"].get(name)
            need(isinstance(given, Name | Constant), "this use of `{{ }}`")
            return cast(Node, given)
        case Call(name="!", operands=(Call(name="!", operands=(inner,)),)):
            need(getattr(inner, "name", "") in ("sym", "as.name"), "this use of `!!`")
            return Name(context.evaluate(cast(Call, inner).operands[0]).data.item())
    return node


def columns_of(context: Context, data: Frame, node: Node | None) -> list[str]:
    """Resolve one selection, such as ``a:c`` or ``starts_with("x")``, if it is given."""
    if node is None:
        return []
    names, node = list(data.columns), unquoted(context, node)
    if isinstance(node, Name) and node.text in names:
        return [node.text]
    if isinstance(node, Call):
        parts = node.operands
        resolved = cache(lambda: [columns_of(context, data, part) for part in parts])
        match node.name, len(parts):
            case "c" | "(" | "vars", _:
                return selection(context, data, parts)
            case "-" | "!", 1:
                return [name for name in names if name not in resolved()[0]]
            case "&", 2:
                return [name for name in resolved()[0] if name in resolved()[1]]
            case "|", 2:
                return list(dict.fromkeys(resolved()[0] + resolved()[1]))
            case ":", 2:
                first, last = (names.index(end) for (end,) in resolved())
                return names[min(first, last) : max(first, last) + 1][:: 1 if first <= last else -1]
            case helper, 1 if helper in _BY_NAME:
                texts = context.evaluate(parts[0]).texts()
                found = (name for text in texts for name in names if _BY_NAME[helper](name, text))
                return list(dict.fromkeys(found))
            case "everything", 0:
                return names
            case "last_col", 0:
                return names[-1:]
            case "where", 1:
                return where(context, data, context.evaluate(parts[0]))
            case "all_of" | "any_of" | "one_of", 1:
                return [name for name in context.evaluate(parts[0]).texts() if name in names]
    value = context.evaluate(node)
    if isinstance(value, Function) and value.name.startswith("is."):
        return where(context, data, value)
    return [] if value is None else [names[at] for at in positions(value, len(names), names)]


def where(context: Context, data: Frame, test: Value) -> list[str]:
    columns = zip(data.columns, data.vectors(), strict=True)
    return [name for name, column in columns if context.call(test, column).data.item()]


def selection(context: Context, data: Frame, nodes: Sequence[Node]) -> list[str]:
    chosen: list[str] = []
    for at, node in enumerate(nodes):
        found = columns_of(context, data, node)
        if at and isinstance(node, Call) and node.name == "-":
            chosen = [name for name in chosen if name in found]
        else:
            chosen = list(dict.fromkeys([*chosen, *found]))
    return chosen


def _new_names(context: Context, data: Frame, dots: Dots) -> dict[str, str]:
    new = {}
    for name, node in zip(dots.names, dots.nodes, strict=True):
        if name:
            (old,) = columns_of(context, data, node)
            new[old] = name
    return new


@builtin("rename")
def rename(context: Context, _data: Frame, dots: Dots) -> Frame:
    if all(dots.names):
        new = _new_names(context, _data, dots)
    else:  # plyr's, which takes new names under the old ones
        (given,) = dots
        new = dict(zip(given.names, given.texts(), strict=True))
        need(set(new) <= set(_data.columns) - set(new.values()), "this `rename`")
    return _data.renamed(new.get(name, name) for name in _data.columns)


def keeping_groups(data: Frame, names: list[str]) -> Frame:
    return data.select([g for g in data.groups if g in data.columns and g not in names] + names)


@builtin("select")
def select(context: Context, _data: Frame, dots: Dots) -> Frame:
    new = _new_names(context, _data, dots)
    chosen = keeping_groups(_data, selection(context, _data, dots.nodes))
    return chosen.renamed(new.get(name, name) for name in chosen.columns)


@builtin("select_if")
def select_if(context: Context, _tbl: Frame, _predicate: Value) -> Frame:
    return keeping_groups(_tbl, where(context, _tbl, _predicate))


def moved(data: Frame, names: list[str], before: list[str], after: list[str]) -> Frame:
    """Put some columns before or after others, or else first."""
    every = list(data.columns)
    at = max(map(every.index, after)) + 1 if after else min(map(every.index, before), default=0)
    left, right = ([n for n in side if n not in names] for side in (every[:at], every[at:]))
    return data.select(left + names + right)


@builtin("relocate")
def relocate(
    context: Context,
    _data: Frame,
    dots: Dots,
    *,
    _before: Node | None = None,
    _after: Node | None = None,
) -> Frame:
    need(not any(dots.names), "`relocate` with names")
    before, after = (columns_of(context, _data, at) for at in (_before, _after))
    return moved(_data, selection(context, _data, dots.nodes), before, after)


@builtin("rename_with", "rename_all")
def rename_with(
    context: Context, _data: Frame, _fn: Value, _cols: Node | None = None, *, dots: Dots
) -> Frame:
    old = columns_of(context, _data, _cols) if _cols else list(_data.columns)
    texts = context.call(_fn, vec(old), more=dots.arguments).texts()
    new = dict(zip(old, texts, strict=True))
    return _data.renamed(new.get(name, name) for name in _data.columns)


@builtin("pull")
def pull(context: Context, _data: Frame, var: Node | None = None) -> Vec:
    (name,) = columns_of(context, _data, var) if var else list(_data.columns)[-1:]
    return _data.column(name)


def _snake_case(name: str) -> str:
    name = re.sub("['\"]", "", name).replace("%", "_percent_").replace("#", "_number_")
    name = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name)
    name = "_".join(re.findall(r"[^\W_]+", name)).lower()
    return name if name[:1].isalpha() else f"x{name}"


@builtin("clean_names")
def clean_names(dat: Frame) -> Frame:
    names = [_snake_case(name) for name in dat.columns]
    turns = [names[: at + 1].count(name) for at, name in enumerate(names)]
    return dat.renamed(name + f"_{n}" * (n > 1) for name, n in zip(names, turns, strict=True))


@builtin("rownames_to_column", "add_rownames")
def rownames_to_column(_data: Frame, var: str = "rowname") -> Frame:
    return replace(_data, columns={var: vec(list(_data.row_names)), **_data.columns}, rows=None)


@builtin("rowid_to_column")
def rowid_to_column(_data: Frame, var: str = "rowid") -> Frame:
    return replace(_data, columns={var: seq_len(_data.height), **_data.columns}, rows=None)


@builtin("column_to_rownames")
def column_to_rownames(_data: Frame, var: str = "rowname") -> Frame:
    rows = _data.column(var).texts()
    return replace(_data.with_column(var, None), rows=rows, tibble=False, groups=())


@builtin("deframe")
def deframe(x: Frame) -> Vec:
    names, values = x.vectors()
    return replace(values, names=names.texts())


@builtin("enframe")
def enframe(x: Vec, name: str = "name", value: str = "value") -> Frame:
    names = vec(list(x.names or range(1, len(x) + 1)))
    return Frame({name: names}, len(x), tibble=True).with_column(value, x)
