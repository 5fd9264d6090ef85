"""Base R's tables of counts, and its summaries by group."""

import math
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase

import numpy as np
import polars as pl

from modsel.numerics.arrays import Floats
from modsel.rlang.nodes import Argument, Call, Name, Node
from modsel.transcripts.comparing.printouts import Printout, sentence
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.factors import as_factor, crossed, droplevels
from modsel.transcripts.replay.library.grouping import Groups, firsts, rows_alike, stacked_vectors
from modsel.transcripts.replay.library.vectors import elements
from modsel.transcripts.replay.objects import Formula, Function, List, Result, content_of, names_of
from modsel.transcripts.replay.printing import printouts_of
from modsel.transcripts.replay.registry import Dots, builtin, label_of, match_arguments, word_of
from modsel.transcripts.replay.unknown import checked_length, known, need
from modsel.transcripts.replay.values import (
    Crossed,
    Frame,
    Value,
    Vec,
    as_column,
    complete_rows,
    matrix,
    vec,
)

Variables = list[tuple[str, Vec]]


def _terms(node: Node) -> list[Node]:
    if isinstance(node, Call) and node.name in ("+", "*", ":", "cbind"):
        return [term for operand in node.operands for term in _terms(operand)]
    need(not (isinstance(node, Call) and node.name in ("-", "|", "/")), "this formula")
    return [node]


def sides(
    context: Context,
    formula: Formula,
    data: Frame | None,
    subset: Node | None = None,
    *,
    complete: bool = True,
) -> tuple[Variables, Variables]:
    """Evaluate the variables on each side of a formula, in the rows that have them all."""
    inside = Context(context.session, formula.scope).within(data.columns if data else {})
    *left, right = (_terms(side) for side in formula.node.operands)
    nodes = [*(left[0] if left else []), *right]
    unnamed = [Name(name) for name in (data.columns if data else ()) if Name(name) not in nodes]
    found = [
        [
            (label_of(n), content_of(inside.evaluate(n)))
            for node in side
            for n in (unnamed if node == Name(".") else [node])
        ]
        for side in (left[0] if left else [], right)
    ]
    columns = [column for side in found for _, column in side]
    need(len({len(column) for column in columns}) == 1, "variables of different lengths")
    keep = complete_rows(columns) | (not complete)
    if subset is not None:
        need(inside.evaluate(subset).is_logical, "a `subset` that is not logical")
        keep &= inside.evaluate(subset).floats() == 1
    rows = pl.Series(np.flatnonzero(keep))
    responses, factors = ([(name, column.take(rows)) for name, column in side] for side in found)
    return responses, factors


def _shaped(values: pl.Series, levels: Sequence[Sequence[str]], names: Sequence[str]) -> Vec:
    need(len(levels) in (1, 2), "a table of more than two variables")
    if len(levels) == 1:
        return Vec(values, levels[0], margins=names)
    return Vec(values, levels[0], (len(levels[0]), len(levels[1])), levels[1], margins=names)


def _cells(keys: Sequence[Vec], use_na: str = "no") -> tuple[Floats, list[list[str]]]:
    """Number each row's cell, or give NaN; and list each variable's levels."""
    cells, levels = np.zeros(len(keys[0])), list[list[str]]()
    for key in map(as_factor, keys):
        codes = key.data.to_physical().cast(pl.Float64)
        extra = use_na == "always" or (use_na == "ifany" and codes.has_nulls())
        codes = codes.fill_null(len(key.levels)) if extra else codes
        cells += codes.to_numpy() * math.prod(map(len, levels))
        levels.append(key.levels + ["<NA>"] * extra)
    checked_length(math.prod(map(len, levels)))
    return cells, levels


def counted(variables: Variables, weights: Vec | None = None, use_na: str = "no") -> Vec:
    cells, levels = _cells([column for _, column in variables], use_na)
    there = ~np.isnan(cells)
    counts = np.bincount(
        cells[there].astype(int),
        None if weights is None else weights.floats()[there],
        math.prod(map(len, levels)),
    )
    table = _shaped(pl.Series(counts), levels, Crossed(name for name, _ in variables))
    return replace(table, guessed=any(column.guessed for _, column in variables))


def _variables(value: Value, name: str = "") -> Variables:
    value = content_of(value)
    if isinstance(value, Vec):
        return [(name, value)]
    names = names_of(value)
    parts = [known(part) for part in elements(value)]
    return list(zip(names or [""] * len(parts), parts, strict=True))


@builtin("table")
def table(dots: Dots, *, useNA: str = "no", dnn: Vec | None = None) -> Vec:
    need(not {"exclude", "deparse.level"} & set(dots.names), "this `table`")
    given = zip(dots.symbols, dots, strict=True)
    variables = [pair for name, x in given for pair in _variables(x, name)]
    made = counted(variables, use_na=useNA)
    return replace(made, margins=Crossed(dnn.texts())) if dnn else made


@builtin("xtabs")
def xtabs(
    context: Context, formula: Formula, data: Frame | None = None, subset: Node | None = None
) -> Vec:
    weights, variables = sides(context, formula, data, subset)
    need(len(weights) < 2, "`xtabs` of several columns")
    return counted(variables, weights[0][1] if weights else None)


@builtin("as.table")
def as_table(x: Vec) -> Vec:
    letters = list(ascii_uppercase)
    height, width = x.dim or (len(x), 0)
    levels = [x.names or letters[:height], x.columns or letters[:width]][: 1 + bool(x.dim)]
    return _shaped(x.data, levels, Crossed(x.margins or [""] * len(levels)))


@builtin("prop.table", "proportions")
def proportions(x: Vec, margin: int | None = None) -> Vec:
    totals = x.array().sum(axis=margin and 2 - margin, keepdims=True)
    return replace(x, data=matrix(x.array() / totals).data)


@builtin("margin.table", "marginSums")
def margin_table(x: Vec, margin: int | None = None) -> Vec:
    if margin is None:
        return vec(x.floats().sum())
    totals = vec(x.array().sum(axis=2 - margin), x.names if margin == 1 else x.columns)
    return replace(totals, margins=x.margins and Crossed(x.margins[margin - 1 : margin]))


@builtin("addmargins")
def add_margins(A: Vec, margin: Vec | None = None) -> Vec:
    A = as_table(A)
    counts, levels = A.array(), [[*(A.names or ())], [*(A.columns or ())]][: 1 + bool(A.dim)]
    for axis in margin.floats().astype(int) - 1 if margin else range(len(levels)):
        counts = np.concatenate([counts, counts.sum(axis, keepdims=True)], axis)
        levels[axis].append("Sum")
    return _shaped(matrix(counts).data, levels, A.margins or [])


def _by_cell(keys: Sequence[Vec]) -> tuple[dict[int, pl.Series], list[list[str]]]:
    cells, levels = _cells(keys)
    groups = {cells[rows[0]]: rows for rows in rows_alike([vec(cells)])}
    return {int(cell): groups[cell] for cell in sorted(c for c in groups if c == c)}, levels


@builtin("tapply")
def tapply(context: Context, X: Vec, INDEX: Value, FUN: Value, dots: Dots) -> Value:
    names, keys = zip(*_variables(INDEX), strict=True)
    groups, levels = _by_cell(keys)
    found = {at: context.call(FUN, X.take(r), more=dots.arguments) for at, r in groups.items()}
    results = [found.get(at) for at in range(math.prod(map(len, levels)))]
    if all(isinstance(result, Vec) and len(result) == 1 for result in found.values()):
        values = stacked_vectors([vec(None) if result is None else result for result in results])
        return replace(_shaped(values.data, levels, names), guessed=any(k.guessed for k in keys))
    need(len(keys) == 1, "a table of lists")
    return List(results, levels[0])


@builtin("split")
def split(context: Context, x: Vec | Frame, f: Value, drop: bool = False) -> List:
    variables = sides(context, f, x)[1] if isinstance(f, Formula) and isinstance(x, Frame) else None
    key = crossed([column for _, column in variables or _variables(f)], drop=drop)
    context.session.rely_on_order(key)
    groups, (levels,) = _by_cell([key])
    none = pl.Series(dtype=pl.Int64)
    return List([x.take(groups.get(at, none)) for at in range(len(levels))], levels)


@builtin("by")
def by(context: Context, data: Vec | Frame, INDICES: Value, FUN: Value, dots: Dots) -> Result:
    keys = [as_factor(column) for _, column in _variables(INDICES)]
    context.session.rely_on_order(*keys)
    groups = list(_by_cell(keys)[0].values())
    results = [context.call(FUN, data.take(r), more=dots.arguments) for r in groups]
    labels = [[key.take(rows[:1]).texts()[0] for key in keys] for rows in groups]

    def printouts() -> list[Printout]:
        return [
            replace(inner, shapes=[sentence(f": {label[-1]}"), *inner.shapes], variants=())
            for label, result in zip(labels, results, strict=True)
            for inner in printouts_of(result, context.session)[:1]
        ]

    return Result(printouts, List(results, [".".join(label) for label in labels]))


@builtin("ave")
def ave(context: Context, x: Vec, dots: Dots, *, FUN: Value = None) -> Value:
    keys = list(dots)
    need(not any(key.missing().any() for key in keys), "`ave` by a variable with NA")
    groups = Groups((), rows_alike(keys))
    made = (context.call(FUN or Function("mean"), x.take(r)) for r in groups.rows)
    return groups.in_place([as_column(v, len(r)) for v, r in zip(made, groups.rows, strict=True)])


@builtin("aggregate")
def aggregate(context: Context, dots: Dots, *, na_action: Node | None = None) -> Frame:
    names = {"formula": "x", "data": "by"}
    arguments = [Argument(a.value, names.get(a.name or "", a.name)) for a in dots.arguments]
    given, more = match_arguments(["x", "by", "FUN", "...", "subset"], arguments)
    need(not {"drop", "simplify"} & {a.name for a in more}, "`aggregate` with such options")
    x, by, function = (context.evaluate(given.get(key, Name("NULL"))) for key in ("x", "by", "FUN"))
    x, by = (by, x) if isinstance(by, Formula) else (x, by)
    if isinstance(x, Formula):
        complete = na_action is None or word_of(na_action) == "na.omit"
        values, keys = sides(context, x, by, given.get("subset"), complete=complete)
        left = x.node.operands[0]
        if isinstance(left, Call) and left.name == "cbind":
            plain = all(isinstance(a.value, Name) and not a.name for a in left.arguments)
            need(plain and not any(v.is_factor for _, v in values), "this `cbind` of responses")
    else:
        values = _variables(x, "x")
        keys = [(k or f"Group.{i}", v) for i, (k, v) in enumerate(_variables(by), 1)]
    context.session.rely_on_order(*(key for _, key in keys))
    groups = list(_by_cell([key for _, key in keys])[0].values())
    columns = {name: replace(key.take(firsts(groups)), names=None) for name, key in keys}
    for name, column in values:
        parts = [content_of(context.call(function, column.take(r), more=more)) for r in groups]
        need(len({len(part) for part in parts}) == 1, "summaries of different lengths")
        labels = [f"{name}.{label}" for label in parts[0].names or range(1, len(parts[0]) + 1)]
        for at, label in enumerate(labels if len(labels) > 1 else [name]):
            columns[label] = stacked_vectors([part.element(at) for part in parts])
    return Frame(columns, len(groups))


@builtin("rowsum")
def rowsum(context: Context, x: Vec, group: Vec) -> Vec:
    need(not x.dim, "`rowsum` of a matrix")
    sums = tapply(context, x, droplevels(as_factor(group)), Function("sum"), Dots(context, []))
    return Vec(sums.data, sums.names, (len(sums), 1))
