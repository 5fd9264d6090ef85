"""Arithmetic, comparisons and the like, by way of the formula compiler."""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from modsel.formula.expressions import Compiler
from modsel.formula.values import Factor, Matrix, collect
from modsel.rlang import rounding
from modsel.rlang.nodes import Argument, Call, Constant, Name, Node, call
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.objects import content_of
from modsel.transcripts.replay.registry import Dots, builtin
from modsel.transcripts.replay.unknown import known, need
from modsel.transcripts.replay.values import (
    Frame,
    Value,
    Vec,
    by_column,
    factor_of,
    joined,
    recycled,
    scalar,
    vec,
)

_OPERATORS = "+ - * / ^ %% %/% == != < <= > >= & | ! pmin pmax is.na atan2"
_MATHS = """log log2 log10 log1p exp expm1 sqrt abs sign floor ceiling trunc round sin cos tan asin
    acos atan sinh cosh tanh asinh acosh atanh plogis qlogis lgamma I"""
_CONVERSIONS = "as.numeric as.double as.integer as.logical as.character"
_LOGICAL = {"==", "!=", "<", "<=", ">", ">=", "&", "|", "!", "is.na"}
_ON_NUMBERS: dict[str, Callable[[float, float], float | bool]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "&": lambda x, y: bool(x and y),
    "|": lambda x, y: bool(x or y),
}


def _on_scalars(name: str, operands: list[Value]) -> Vec | None:
    """Answer the simplest cases without a polars query, which a loop could not afford."""
    if not all(isinstance(x, Vec) and not (x.names or x.dim) and len(x) == 1 for x in operands):
        return None
    values = [x.data[0] for x in operands]
    match name, values:
        case "is.na", [value]:
            return scalar(value is None or value != value)
        case "!", [bool(value)]:
            return scalar(not value)
        case "as.character", [str(value)]:
            return scalar(value)
        case "==" | "!=", [str(x), str(y)]:
            return scalar((x == y) == (name == "=="))
        case _, [int(x) | float(x), int(y) | float(y)] if name in _ON_NUMBERS:
            if x == x and y == y and (y or name != "/"):
                return scalar(_ON_NUMBERS[name](float(x), float(y)))
    return None


def _on_dates(name: str, operands: list[Vec]) -> Vec:
    """Compare dates, and add or subtract days."""
    need(name in (*_LOGICAL, "+", "-", "as.numeric", "as.integer", "ifelse"), f"`{name}` of a date")
    days = [
        x.data.str.to_date("%Y-%m-%d") if x.is_text and name != "ifelse" else x.data
        for x in operands
    ]
    result: Vec = each(name, [Vec(x.cast(pl.Int64) if x.dtype == pl.Date else x) for x in days])
    shifted = name in "+-" and sum(x.is_date for x in operands) == 1
    return Vec(result.data.cast(pl.Int32).cast(pl.Date)) if shifted else result


def as_node(x: Vec) -> Node:
    """Write a short vector as R code."""
    need(len(x) <= 5_000, "so long an argument")
    values = [Constant(value) for value in x.data.to_list()]
    return values[0] if len(values) == 1 else call("c", *values)


def as_options(given: Iterable[tuple[str, Vec]]) -> list[Argument]:
    return [Argument(as_node(value), name or None) for name, value in given]


def compiled(name: str, columns: list[Vec], options: Sequence[Argument] = ()) -> Vec:
    """Apply one of the formula functions to equally long vectors."""
    data = pl.DataFrame({f"x{i}": column.data for i, column in enumerate(columns)})
    nodes = [
        call("ordered", Name(key)) if column.ordered else Name(key)
        for key, column in zip(data.columns, columns, strict=True)
    ]
    value = Compiler(data).value(Call(Name(name), (*map(Argument, nodes), *options)))
    assert not isinstance(value, Matrix)
    result = collect(data, value.expr).to_series()
    if isinstance(value, Factor):
        return replace(factor_of(result, value.levels), ordered=value.ordered)
    return Vec(result)


def each(name: str, operands: list[Value], options: Sequence[Argument] = ()) -> Value:
    """Apply an elementwise function, recycling its operands and keeping their shape."""
    frame = next((x for x in operands if isinstance(x, Frame)), None)
    if frame is not None:
        return _on_frame(name, frame, operands, options)
    need(operands and all(isinstance(x, Vec) for x in operands), f"`{name}` of this value")
    if any(x.is_date for x in operands):
        return Vec(operands[0].strings()) if name == "as.character" else _on_dates(name, operands)
    size = max(map(len, operands)) if all(map(len, operands)) else 0
    need(len({x.dim for x in operands if x.dim}) < 2, "arithmetic on unlike matrices")
    if name == "ifelse":
        # R's `ifelse` returns a factor's integer codes, and not its labels.
        need(not any(x.guessed for x in operands), "numbering levels of unknown order")
        operands = [each("as.numeric", [x]) if x.is_factor else x for x in operands]
        size = len(operands[0])
    result = compiled(name, [recycled(x, size) for x in operands], options)
    shaped = [x for x in operands[: 1 if name == "ifelse" else None] if len(x) == size]
    like = next((x for x in shaped if x.dim), None) or next((x for x in shaped if x.names), None)
    if like is None or name.startswith("as."):
        return result
    return replace(
        result, names=like.names, dim=like.dim, columns=like.columns, margins=like.margins
    )


def _on_frame(
    name: str, frame: Frame, operands: list[Value], options: Sequence[Argument] = ()
) -> Value:
    need(not name.startswith("as."), f"`{name}` of a data frame")
    others = [x for x in operands if not isinstance(x, Frame)]
    need(all(len(x) in (1, frame.height) for x in others), "recycling across columns")
    places = {key: at for at, key in enumerate(frame.columns)}

    def column(key: str) -> Vec:
        parts = [
            [*x.columns.values()][places[key]] if isinstance(x, Frame) else x for x in operands
        ]
        return replace(each(name, list(map(known, parts)), options), names=None)

    columns = by_column(frame.columns, column)
    result = replace(frame, columns=columns)
    if name not in _LOGICAL:
        return result
    return Vec(joined(result.vectors()), frame.rows, (frame.height, len(columns)), list(columns))


@builtin(*_OPERATORS.split(), *_MATHS.split(), *_CONVERSIONS.split())
def elementwise(context: Context, called: str, dots: Dots) -> Value:
    if called in ("pmin", "pmax") and dots.names[-1:] == ["na.rm"]:
        *operands, skip = dots
        return each(called, operands, [Argument(as_node(skip), "na.rm")])
    values = [content_of(value) for value in dots]
    if (quick := _on_scalars(called, values)) is not None:
        return quick
    context.session.spend(1)
    # All of an operator's arguments vary from element to element, but only a function's first.
    count = len(values) if called in _OPERATORS.split() else 1
    need(set(dots.names[:count]) <= {"", "x"}, f"`{called}` with such options")
    if called in ("as.numeric", "as.double", "as.integer"):
        if getattr(values[0], "is_text", False):
            context.session.consulted.add("strings as factors")
        need(not getattr(values[0], "guessed", False), "numbering levels of unknown order")
    options = as_options(zip(dots.names[count:], values[count:], strict=True))
    result = each(called, values[:count], options)
    return Vec(result.data.cast(pl.Int64, strict=False)) if called == "as.integer" else result


@builtin("ifelse")
def ifelse(context: Context, test: Vec | Frame, yes: Node, no: Node) -> Value:
    """R evaluates only the branches that it uses, which decides what random numbers it draws."""
    context.session.spend(1)
    outcomes = {x != 0 for column in test.vectors() for x in np.unique(column.floats()) if x == x}
    used = [node for node, outcome in ((yes, True), (no, False)) if outcome in outcomes]
    branches = [content_of(context.evaluate(node)) for node in used] or [scalar(None)]
    return each("ifelse", [test, branches[0], branches[-1]])


@builtin("signif")
def signif(x: Vec | Frame, digits: int = 6) -> Value:
    if isinstance(x, Frame):
        return replace(x, columns={name: signif(x.column(name), digits) for name in x.columns})
    rounded = [rounding.signif(value, digits) for value in x.floats().tolist()]
    return replace(x, data=vec(rounded).data)


@builtin("is.finite", "is.infinite")
def is_finite(called: str, x: Vec) -> Vec:
    test = np.isfinite if called == "is.finite" else np.isinf
    return replace(x, data=pl.Series(test(x.floats())))


@builtin("is.nan")
def is_nan(x: Vec) -> Vec:
    need(not x.missing().any(), "telling NaN from NA")
    return replace(x, data=x.missing())


@builtin("xor")
def exclusive(x: Vec, y: Vec) -> Value:
    return each("!=", [each("as.logical", [side]) for side in (x, y)])


@builtin("is.numeric", "is.factor", "is.character", "is.logical")
def is_of_type(context: Context, called: str, x: Vec | Frame) -> Vec:
    kind = "is_text" if called == "is.character" else called.replace(".", "_")
    if kind in ("is_text", "is_factor") and getattr(x, "is_text", False):
        context.session.consulted.add("strings as factors")
    return scalar(getattr(x, kind, False))
