"""The closed list of R functions that a formula may call.

Each but ``cbind`` takes the compiler and then its arguments' trees, under R's names for them (lower
case, with ``_`` for ``.``).
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import polars as pl
import scipy

from modsel.errors import ModselError
from modsel.formula import factors, matrices
from modsel.formula.compiling import BaseCompiler, level_text
from modsel.formula.constants import quantiles
from modsel.formula.values import (
    Factor,
    Logical,
    Numeric,
    Text,
    Value,
    applied,
    divide,
    present,
    through_numpy,
)
from modsel.numerics.arrays import Floats
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Constant, Node, walk
from modsel.rlang.rounding import r_round

Function = Callable[..., Value]


def _unary(operation: Callable[[pl.Expr], pl.Expr]) -> Function:
    return lambda compiler, x: Numeric(operation(compiler.number(x)))


def _binary(operation: Callable[[pl.Expr, pl.Expr], pl.Expr]) -> Function:
    return lambda compiler, x, y: Numeric(operation(compiler.number(x), compiler.number(y)))


def _signed(operation: Callable[[pl.Expr, pl.Expr], pl.Expr]) -> Function:
    def compile_(compiler: BaseCompiler, x: Node, y: Node | None = None) -> Value:
        if y is None:
            return Numeric(operation(pl.lit(0.0), compiler.number(x)))
        return Numeric(operation(compiler.number(x), compiler.number(y)))

    return compile_


def _power(compiler: BaseCompiler, x: Node, y: Node) -> Value:
    base = compiler.number(x)
    if isinstance(y, Constant) and y.value == 2:
        return Numeric(base.pow(2))
    return Numeric(through_numpy(np.power)(base, compiler.number(y)))


def _log(compiler: BaseCompiler, x: Node, base: Node | None = None) -> Value:
    radix = compiler.constant(base, None)
    if radix in (2, 10):
        return FUNCTIONS[f"log{radix:.0f}"](compiler, x)
    natural = compiler.number(x).log()
    return Numeric(natural if radix is None else divide(natural, pl.lit(radix).log()))


def _round(compiler: BaseCompiler, x: Node, digits: Node | None = None) -> Value:
    places = compiler.constant(digits, 0, int)
    rounding = partial(_rounded, places) if places else np.rint
    return Numeric(through_numpy(rounding)(compiler.number(x)))


def _rounded(places: int, values: Floats) -> Floats:
    return np.array([r_round(value, places) for value in values.tolist()], float)


def _special(name: str, values: Floats) -> Any:
    return getattr(scipy.special, name)(values)


def _comparison(compare: Callable[[Any, Any], Any]) -> Function:
    def compile_(compiler: BaseCompiler, x: Node, y: Node) -> Value:
        left, right = compiler.value(x), compiler.value(y)
        if not any(isinstance(side, Text | Factor) for side in (left, right)):
            if compare in (operator.eq, operator.ne):
                _refuse_long_number(x, y)
            return Logical(compare(*(present(compiler.number(side)) for side in (x, y))))
        if compare in (operator.eq, operator.ne):
            return Logical(compare(_text(compiler, x), _text(compiler, y)))
        for scale in (left, right):
            if isinstance(scale, Factor) and scale.ordered:
                places = (factors.position(_text(compiler, side), scale) for side in (x, y))
                return Logical(compare(*places))
        raise ModselError(
            f"`{deparse(x)}` and `{deparse(y)}` cannot be compared by size, as one is text. "
            "Use `==` or `%in%`, or make an `ordered` factor."
        )

    return compile_


def _refuse_long_number(x: Node, y: Node) -> None:
    """As doubles, neighbouring identifiers of 16 digits or more are equal."""
    for node in (*walk(x), *walk(y)):
        if (
            isinstance(node, Constant)
            and isinstance(node.value, float)
            and 2**53 <= node.value < 1e20
        ):
            raise ModselError(
                f"`{deparse(node)}` has too many digits to be matched exactly as a number. Put it "
                "in quotes."
            )


def _text(compiler: BaseCompiler, x: Node) -> pl.Expr:
    value = compiler.value(x)
    return value.expr if isinstance(value, Text) else compiler.factor(x, value).expr


def _among(compiler: BaseCompiler, x: Node, table: Node) -> Value:
    given = compiler.constants(table)
    options = [option for option in given if option is not None]
    numeric = isinstance(compiler.value(x), Numeric | Logical)
    if numeric and not any(isinstance(option, str) for option in options):
        _refuse_long_number(x, table)
        found = present(compiler.number(x)).is_in([float(option) for option in options])
    else:
        found = _text(compiler, x).is_in([level_text(option) for option in options])
    return Logical(found.fill_null(None in given))


def _ifelse(compiler: BaseCompiler, test: Node, yes: Node, no: Node) -> Value:
    branches = [compiler.value(yes), compiler.value(no)]
    kind: type[Text | Logical | Numeric] = Numeric
    convert: Callable[[Node], pl.Expr] = compiler.number
    if any(isinstance(branch, Text | Factor) for branch in branches):
        kind, convert = Text, lambda node: _text(compiler, node)
    elif all(isinstance(branch, Logical) for branch in branches):
        kind, convert = Logical, compiler.truth
    parts = compiler.truth(test), convert(yes), convert(no)
    dtype = {Text: pl.String, Logical: pl.Boolean, Numeric: pl.Float64}[kind]
    return kind(applied(_choice, parts, dtype, test))


def _choice(condition: pl.Expr, yes: pl.Expr, no: pl.Expr) -> pl.Expr:
    return pl.when(condition).then(yes).when(~condition).then(no)


def _is_na(compiler: BaseCompiler, x: Node) -> Value:
    value = compiler.value(x)
    known = value.expr if isinstance(value, Text | Factor) else present(compiler.number(x))
    return Logical(known.is_null())


def _as_numeric(compiler: BaseCompiler, x: Node) -> Numeric:
    value = compiler.value(x)
    if isinstance(value, Factor):
        return Numeric(factors.position(value.expr, value).cast(pl.Float64) + 1.0)
    if isinstance(value, Text):
        return Numeric(value.expr.str.strip_chars().cast(pl.Float64, strict=False))
    return Numeric(compiler.number(x))


def _parallel(extreme: Callable[..., Any], skipping_missing: Callable[..., Any]) -> Function:
    def compile_(compiler: BaseCompiler, *xs: Node, na_rm: Node | None = None) -> Value:
        chosen = skipping_missing if compiler.constant(na_rm, False, bool) else extreme
        return Numeric(through_numpy(partial(_folded, chosen))(*map(compiler.number, xs)))

    return compile_


def _folded(extreme: Callable[..., Any], *columns: Floats) -> Floats:
    """Take all the columns in one call, as polars is slow on calls nested hundreds deep."""
    return reduce(extreme, columns)


def _summary(statistic: Callable[[pl.Expr], pl.Expr]) -> Function:
    """A statistic of the values that are present, learnt once from all of the fitted rows."""

    def compile_(compiler: BaseCompiler, x: Node, *, na_rm: Node | None = None) -> Value:
        (learnt,) = compiler.learn(statistic(present(compiler.number(x))))
        return Numeric(pl.lit(learnt, dtype=pl.Float64))

    return compile_


def _quantile(compiler: BaseCompiler, x: Node, probs: Node, *, na_rm: Node | None = None) -> Value:
    (learnt,) = quantiles(compiler, compiler.number(x), [compiler.constant(probs, None)])
    return Numeric(pl.lit(learnt))


def _scale(
    compiler: BaseCompiler, x: Node, center: Node | None = None, scale: Node | None = None
) -> Value:
    def chosen(setting: Node | None, statistic: pl.Expr, otherwise: float) -> Any:
        given = compiler.constant(setting, True, lambda value: value)
        return compiler.learn(statistic)[0] if given is True else (given or otherwise)

    values = present(compiler.number(x))
    centred = values - chosen(center, values.mean(), 0.0)
    spread = chosen(scale, (centred.pow(2).sum() / (centred.count() - 1.0)).sqrt(), 1.0)
    if not spread or not np.isfinite(spread):
        raise ModselError(
            f"`{deparse(x)}` cannot be scaled, as it is constant or has infinite values. "
            "Correct it or leave it out."
        )
    return Numeric(divide(centred, pl.lit(float(spread))))


_POLARS = {name: getattr(pl.Expr, name) for name in ("exp", "sqrt", "abs", "floor", "log1p")}
_NUMPY = {
    **{name: getattr(np, name) for name in ("log2", "log10", "expm1", "sign", "trunc")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: getattr(np, name) for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")},
    "ceiling": np.ceil,
    "plogis": partial(_special, "expit"),
    "qlogis": partial(_special, "logit"),
    "pnorm": partial(_special, "ndtr"),
    "qnorm": partial(_special, "ndtri"),
    "lgamma": partial(_special, "gammaln"),
}
_STATISTICS = {name: getattr(pl.Expr, name) for name in ("mean", "median", "var", "min", "max")}
_COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}

FUNCTIONS: dict[str, Function] = {
    "(": lambda compiler, x: compiler.value(x),
    "I": lambda compiler, x: compiler.value(x),
    "offset": _unary(lambda x: x),
    "+": _signed(operator.add),
    "-": _signed(operator.sub),
    "*": _binary(operator.mul),
    "/": _binary(divide),
    "^": _power,
    "%%": _binary(through_numpy(np.mod)),
    "%/%": _binary(through_numpy(np.floor_divide)),
    "atan2": _binary(through_numpy(np.atan2)),
    **{name: _comparison(getattr(operator, word)) for name, word in _COMPARISONS.items()},
    "&": lambda compiler, x, y: Logical(compiler.truth(x) & compiler.truth(y)),
    "|": lambda compiler, x, y: Logical(compiler.truth(x) | compiler.truth(y)),
    "!": lambda compiler, x: Logical(~compiler.truth(x)),
    "%in%": _among,
    "log": _log,
    "round": _round,
    **{name: _unary(method) for name, method in _POLARS.items()},
    **{name: _unary(through_numpy(ufunc)) for name, ufunc in _NUMPY.items()},
    "pmin": _parallel(np.minimum, np.fmin),
    "pmax": _parallel(np.maximum, np.fmax),
    "ifelse": _ifelse,
    "is.na": _is_na,
    "as.numeric": _as_numeric,
    "as.double": _as_numeric,
    "as.integer": lambda compiler, x: Numeric(
        through_numpy(np.trunc)(_as_numeric(compiler, x).expr)
    ),
    "as.logical": lambda compiler, x: Logical(compiler.truth(x)),
    "as.character": lambda compiler, x: Text(_text(compiler, x)),
    **{name: _summary(method) for name, method in _STATISTICS.items()},
    "sd": _summary(pl.Expr.std),
    "sum": _summary(pl.Expr.sum),
    "quantile": _quantile,
    "scale": _scale,
    "factor": factors.factor,
    "as.factor": lambda compiler, x: compiler.factor(x),
    "ordered": factors.ordered,
    "as.ordered": factors.ordered,
    "relevel": factors.relevel,
    "interaction": factors.interaction,
    "cut": factors.cut,
    "cbind": matrices.cbind,
    "poly": matrices.poly,
    "bs": matrices.bs,
    "ns": matrices.ns,
}
