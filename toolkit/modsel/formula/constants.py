"""Arguments that are short vectors and not columns: levels, knots, breaks and degrees."""

import operator
from typing import Any

import numpy as np
import polars as pl

from modsel.errors import ModselError
from modsel.formula.expressions import Compiler
from modsel.formula.values import MAX_LEVELS, Matrix, varies
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Call, Constant, Node

_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def evaluate(compiler: Compiler, node: Node) -> list[Any]:
    """Return the values of ``c()``, ``a:b``, ``seq()``, ``range()``, ``quantile()`` or a scalar."""
    if isinstance(node, Constant):
        return [node.value]
    if isinstance(node, Call):
        if node.name in ("c", "("):
            return [value for part in node.operands for value in evaluate(compiler, part)]
        if node.name in (":", "seq"):
            return _sequence(compiler, node)
        if node.name in ("range", "quantile") and node.operands:
            asked = [a.value for a in node.arguments[1:] if a.value and a.name != "na.rm"]
            default = [0.0, 1.0] if node.name == "range" else [0.0, 0.25, 0.5, 0.75, 1.0]
            levels = numbers(compiler, asked[0]) if asked else default
            return quantiles(compiler, compiler.number(node.operands[0]), levels)
        if node.name in _ARITHMETIC and len(node.operands) == 2:
            left, right = (np.array(numbers(compiler, side)) for side in node.operands)
            if 1 in (len(left), len(right)) or len(left) == len(right):
                with np.errstate(all="ignore"):
                    return _ARITHMETIC[node.name](left, right).tolist()
    value = compiler.value(node)
    if isinstance(value, Matrix) or varies(value.expr):
        raise ModselError(f"`{deparse(node)}` must be a constant, but it changes from row to row.")
    return pl.select(value.expr).to_series().to_list()


def numbers(compiler: Compiler, node: Node) -> list[float]:
    """Evaluate a vector that must hold numbers."""
    values = evaluate(compiler, node)
    if not all(isinstance(value, int | float) and value == value for value in values):
        raise ModselError(f"`{deparse(node)}` must hold only numbers.")
    return [float(value) for value in values]


def quantiles(compiler: Compiler, x: pl.Expr, levels: list[float]) -> list[float]:
    """Return R's default quantiles of the values that are present."""
    if not all(0 <= level <= 1 for level in levels):
        raise ModselError("The probabilities of `quantile` must lie between 0 and 1.")
    values = np.concatenate([np.empty(0), *compiler.chunks(x)()])
    if not len(values) or not np.isfinite(values).all():
        raise ModselError(
            f"Knots or breaks cannot be placed on `{'`, `'.join(x.meta.root_names())}`, whose "
            "values are infinite or all missing. Correct them, or leave those rows out."
        )
    return np.quantile(values, levels, overwrite_input=True).tolist()


def _sequence(compiler: Compiler, node: Call) -> list[float]:
    given = {a.name: a.value for a in node.arguments if a.name}
    unnamed = (a.value for a in node.arguments if not a.name)
    start, stop, step = (
        compiler.constant(given.get(name) or next(unnamed, None), None)
        for name in ("from", "to", "by")
    )
    count = compiler.constant(given.get("length.out") or given.get("length"), None, int)
    if start is not None and stop is not None and step != 0:
        if count is not None and 0 < count <= MAX_LEVELS:
            return np.linspace(start, stop, count).tolist()
        step = step or (1.0 if stop >= start else -1.0)
        if count is None and 0 <= (steps := (stop - start) / step + 1e-10) < MAX_LEVELS:
            return [start + i * step for i in range(int(steps) + 1)]
    raise ModselError(
        f"`{deparse(node)}` must run from one number to another in at most {MAX_LEVELS:,} steps."
    )
