"""The formula functions that make several numeric columns."""

import numpy as np
import polars as pl

from modsel.errors import ModselError
from modsel.formula.bases import Basis, OrthogonalPolynomial, RawPolynomial, Spline
from modsel.formula.compiling import BaseCompiler
from modsel.formula.constants import numbers, quantiles
from modsel.formula.values import MAX_LEVELS, Matrix, present
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Call, Name, Node

MAX_BASIS = 500


def cbind(compiler: BaseCompiler, call: Call) -> Matrix:
    xs = [argument.value for argument in call.arguments if argument.value is not None]
    if not xs or len(xs) < len(call.arguments):
        raise ModselError(f"In `{deparse(call)}`, `cbind` has too few arguments.")
    names = tuple(
        a.name or (a.value.text if isinstance(a.value, Name) else "") for a in call.arguments
    )
    numbered = tuple(str(i + 1) for i in range(len(xs)))
    return Matrix(tuple(map(compiler.number, xs)), names if any(names) else numbered)


def poly(
    compiler: BaseCompiler, x: Node, degree: Node | None = None, *, raw: Node | None = None
) -> Matrix:
    values = compiler.number(x)
    size = _size(compiler, degree, 1, least=1)
    if compiler.constant(raw, False, bool):
        return _expanded(values, RawPolynomial(size))
    chunks = compiler.chunks(values)
    distinct: set[float] = set()
    for part in (chunk[i : i + 1000] for chunk in chunks() for i in range(0, len(chunk), 1000)):
        distinct.update(part.tolist())
        if len(distinct) > size:
            break
    else:
        raise ModselError(
            f"A polynomial of degree {size} needs more than {size} distinct values, but "
            f"`{deparse(x)}` has {len(distinct)}. Lower the degree."
        )
    (centre,) = compiler.learn(present(values).mean())
    if not np.isfinite(centre):
        raise ModselError(f"`{deparse(x)}` has infinite values. Correct them, or leave them out.")
    return _expanded(values, OrthogonalPolynomial.learn(chunks, centre, size))


def bs(
    compiler: BaseCompiler,
    x: Node,
    df: Node | None = None,
    knots: Node | None = None,
    degree: Node | None = None,
    intercept: Node | None = None,
    boundary_knots: Node | None = None,
) -> Matrix:
    order = _size(compiler, degree, 3, least=1)
    return _spline(compiler, x, df, knots, intercept, boundary_knots, order, natural=False)


def ns(
    compiler: BaseCompiler,
    x: Node,
    df: Node | None = None,
    knots: Node | None = None,
    intercept: Node | None = None,
    boundary_knots: Node | None = None,
) -> Matrix:
    return _spline(compiler, x, df, knots, intercept, boundary_knots, 3, natural=True)


def _spline(
    compiler: BaseCompiler,
    x: Node,
    df: Node | None,
    knots: Node | None,
    intercept: Node | None,
    boundary_knots: Node | None,
    degree: int,
    *,
    natural: bool,
) -> Matrix:
    values = compiler.number(x)
    with_intercept = compiler.constant(intercept, False, bool)
    ends = (
        numbers(compiler, boundary_knots) if boundary_knots else quantiles(compiler, values, [0, 1])
    )
    low, high = min(ends, default=0.0), max(ends, default=0.0)
    if knots is not None:
        inner = sorted(numbers(compiler, knots))
        if len(inner) > MAX_LEVELS:
            raise ModselError(
                f"A spline of `{deparse(x)}` has more than {MAX_LEVELS:,} knots, which is the "
                "limit. Give fewer."
            )
    else:
        count = _size(compiler, df, 0, least=0) - degree - with_intercept + 2 * natural
        levels = np.linspace(0, 1, max(count, 0) + 2)[1:-1].tolist()
        within = pl.when(values.is_between(low, high)).then(values)
        inner = _moved_inward(quantiles(compiler, within, levels), low, high)
    if len(ends) != 2 or not low < high or not all(low < knot < high for knot in inner):
        raise ModselError(
            f"A spline of `{deparse(x)}` needs its knots strictly between two boundary knots, "
            f"here {low:g} and {high:g}. Lower `df`, or give other `knots`."
        )
    return _expanded(values, Spline(tuple(inner), (low, high), degree, with_intercept, natural))


def _moved_inward(knots: list[float], low: float, high: float) -> list[float]:
    """Move knots that fall on a boundary an eighth of the way to the next knot."""
    for end in (low, high):
        others = [knot for knot in knots if knot != end]
        if others:
            nearest = min(others) if end == low else max(others)
            knots = [end + (nearest - end) / 8 if knot == end else knot for knot in knots]
    return knots


def _size(compiler: BaseCompiler, node: Node | None, default: int, least: int) -> int:
    size = compiler.constant(node, default, int)
    if not least <= size <= MAX_BASIS:
        raise ModselError(f"A degree or `df` must lie between {least} and {MAX_BASIS}, not {size}.")
    return size


def _expanded(values: pl.Expr, basis: Basis) -> Matrix:
    return Matrix((values,), tuple(str(i + 1) for i in range(basis.size)), basis)
