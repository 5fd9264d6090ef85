"""The formula functions that make factors."""

from dataclasses import replace
from functools import partial
from itertools import pairwise, product
from math import prod

import numpy as np
import polars as pl

from modsel.errors import ModselError, suggestion
from modsel.formula.compiling import BaseCompiler, level_text
from modsel.formula.constants import numbers, quantiles
from modsel.formula.values import MAX_LEVELS, Factor, Logical, Numeric, applied, present
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Constant, Node


def factor(
    compiler: BaseCompiler,
    x: Node,
    levels: Node | None = None,
    labels: Node | None = None,
    *,
    ordered: Node | None = None,
) -> Factor:
    """R's ``factor``: a value outside the given levels is missing."""
    found = compiler.factor(x)
    is_ordered = compiler.constant(ordered, found.ordered, bool)
    if levels is None and labels is None:
        return replace(found, ordered=is_ordered)
    if levels is None:
        occurring = set(compiler.learn(found.expr.unique()))
        kept = [level for level in found.levels if level in occurring]
    else:
        kept = list(dict.fromkeys(_texts(compiler, levels)))
        found = replace(found, expr=_spelt_as(compiler, x, levels, found.expr))
    shown = _labels(compiler, labels, kept)
    # Without `levels`, a new value keeps its text, so that a prediction can refuse it by name.
    otherwise = found.expr if levels is None else None
    text = found.expr.replace_strict(kept, shown, default=otherwise, return_dtype=pl.String)
    return Factor.of(text, tuple(dict.fromkeys(shown)), is_ordered)


def ordered(
    compiler: BaseCompiler, x: Node, levels: Node | None = None, labels: Node | None = None
) -> Factor:
    return factor(compiler, x, levels, labels, ordered=Constant(True))


def relevel(compiler: BaseCompiler, x: Node, ref: Node) -> Factor:
    """Move one level, given by name or position, to the front."""
    found = compiler.factor(x)
    first, *extra = compiler.constants(ref) or [None]
    if not isinstance(first, str) and first in range(1, len(found.levels) + 1):
        first = found.levels[int(first) - 1]
    if extra or first not in found.levels:
        raise ModselError(
            f"`{deparse(ref)}` is not a level of `{deparse(x)}`. "
            + suggestion(str(first), found.levels)
        )
    return Factor.of(found.expr, tuple(dict.fromkeys([str(first), *found.levels])))


def interaction(compiler: BaseCompiler, *xs: Node, drop: Node | None = None) -> Factor:
    """Cross factors, the first varying fastest. A fit drops unused levels in any case."""
    parts = [compiler.factor(x) for x in xs]
    if prod(len(part.levels) for part in parts) > MAX_LEVELS:
        raise ModselError(f"`interaction` would make more than {MAX_LEVELS:,} levels, the limit.")
    combinations = product(*(part.levels for part in reversed(parts)))
    levels = dict.fromkeys(".".join(reversed(names)) for names in combinations)
    return Factor.of(pl.concat_str([part.expr for part in parts], separator="."), tuple(levels))


def cut(
    compiler: BaseCompiler,
    x: Node,
    breaks: Node,
    labels: Node | None = None,
    include_lowest: Node | None = None,
    right: Node | None = None,
    dig_lab: Node | None = None,
    ordered_result: Node | None = None,
) -> Factor:
    """Bin numbers at the given breaks, or into a given number of equal intervals."""
    values = present(compiler.number(x))
    edges = sorted(numbers(compiler, breaks))
    if len(edges) == 1 and 2 <= edges[0] <= MAX_LEVELS:
        low, high = quantiles(compiler, values, [0.0, 1.0])
        inner = np.linspace(low, high, int(edges[0]) + 1)[1:-1].tolist()
        edges = [low - (high - low) / 1000, *inner, high + (high - low) / 1000]
    if len(edges) < 2 or len(set(edges)) < len(edges):
        raise ModselError(f"`cut` needs at least two distinct breaks for `{deparse(x)}`.")
    closed_right = compiler.constant(right, True, bool)
    closed_ends = compiler.constant(include_lowest, False, bool)
    names = _intervals(edges, compiler.constant(dig_lab, 3, int), closed_right, closed_ends)
    names = _labels(compiler, labels, names)
    binned = partial(_binned, edges, names, closed_right, closed_ends)
    text = applied(binned, [values], pl.String, x)
    levels = tuple(dict.fromkeys(names))
    return Factor.of(text, levels, compiler.constant(ordered_result, False, bool))


def _binned(
    edges: list[float], names: list[str], closed_right: bool, closed_ends: bool, values: pl.Expr
) -> pl.Expr:
    bins = pl.sum_horizontal(
        values > e if closed_right else values >= e for e in edges[1:-1] or edges[-1:]
    )
    inside = values.is_between(
        edges[0], edges[-1], "both" if closed_ends else "right" if closed_right else "left"
    )
    return pl.when(inside).then(bins.replace_strict(range(len(names)), names, default=names[-1]))


def position(text: pl.Expr, among: Factor) -> pl.Expr:
    """Find each text among a factor's levels, counting from 0. An unknown one is an error."""
    return text.cast(pl.Enum(among.levels)).to_physical()


def _intervals(edges: list[float], digits: int, closed_right: bool, closed_ends: bool) -> list[str]:
    """Name the intervals, with as many digits as it takes to tell their ends apart."""
    for precision in range(min(max(digits, 1), 17), 18):
        ends = [f"{edge + 0:.{precision}g}".replace("inf", "Inf") for edge in edges]
        ends = [" Inf" if end == "Inf" else end for end in ends]
        if len(set(ends)) == len(ends):
            break
    names = [f"({a},{b}]" if closed_right else f"[{a},{b})" for a, b in pairwise(ends)]
    if closed_ends:
        end = 0 if closed_right else -1
        names[end] = f"[{names[end][1:-1]}]"
    return names


def _spelt_as(compiler: BaseCompiler, x: Node, levels: Node, text: pl.Expr) -> pl.Expr:
    """Match numbers to numeric levels by value, so that a column's 100000 is the level 1e+05."""
    wanted = [level for level in dict.fromkeys(compiler.constants(levels)) if level is not None]
    numeric = isinstance(compiler.value(x), Numeric | Logical)
    if not numeric or any(isinstance(level, str | bool) for level in wanted):
        return text
    known, names = pl.Series(wanted, dtype=pl.Float64), list(map(level_text, wanted))
    return compiler.number(x).replace_strict(known, names, default=text, return_dtype=pl.String)


def _texts(compiler: BaseCompiler, node: Node) -> list[str]:
    return [level_text(value) for value in compiler.constants(node) if value is not None]


def _labels(compiler: BaseCompiler, labels: Node | None, levels: list[str]) -> list[str]:
    if labels is None:
        return levels
    texts = _texts(compiler, labels)
    if len(texts) != len(levels):
        raise ModselError(
            f"`{deparse(labels)}` must give one label for each of {len(levels)} levels."
        )
    return texts
