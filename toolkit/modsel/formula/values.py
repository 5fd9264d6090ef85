"""What an R expression compiles to: polars expressions, and the kind of value that they give."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import polars as pl

from modsel.data.frames import contents
from modsel.errors import ModselError
from modsel.rlang.nodes import Call, Node, walk

if TYPE_CHECKING:
    from modsel.formula.bases import Basis

MAX_LEVELS = 5_000

Schema: TypeAlias = Mapping[str, pl.DataType]


@dataclass(frozen=True, slots=True, eq=False)
class Numeric:
    """Doubles, whatever the column's own type, so that nothing overflows."""

    expr: pl.Expr


@dataclass(frozen=True, slots=True, eq=False)
class Logical:
    expr: pl.Expr


@dataclass(frozen=True, slots=True, eq=False)
class Text:
    expr: pl.Expr


@dataclass(frozen=True, slots=True, eq=False)
class Factor:
    """``expr`` gives each row's level as text, even an unseen one; ``codes`` its position."""

    expr: pl.Expr
    codes: pl.Expr
    levels: tuple[str, ...]
    ordered: bool = False

    @classmethod
    def of(cls, text: pl.Expr, levels: tuple[str, ...], ordered: bool = False) -> "Factor":
        return cls(text, text.cast(pl.Enum(levels), strict=False).to_physical(), levels, ordered)


@dataclass(frozen=True, slots=True, eq=False)
class Matrix:
    """Several numeric columns: either one for each expression, or a basis of the only one."""

    exprs: tuple[pl.Expr, ...]
    suffixes: tuple[str, ...]
    basis: "Basis | None" = None


Value: TypeAlias = Numeric | Logical | Text | Factor | Matrix


def column_named(name: str) -> pl.Expr:
    """Select one column, even one whose name polars would take for a pattern."""
    return pl.col(f"^{re.escape(name)}$" if name[:1] in "^*" else name)


def column_types(data: pl.DataFrame | pl.LazyFrame) -> Schema:
    """Return the schema, without the checks that polars runs on each type as it builds one."""
    if isinstance(data, pl.LazyFrame):
        return data.collect_schema()
    return dict(zip(data.columns, data.dtypes, strict=True))


def column_value(name: str, dtype: pl.DataType) -> Value:
    """Read a column as R would: a date counts days and a time counts seconds."""
    column = column_named(name)
    if dtype == pl.Float64:
        return Numeric(column)
    if dtype.is_numeric() or dtype in (pl.Date, pl.Null):
        return Numeric(column.cast(pl.Float64))
    if dtype == pl.Boolean:
        return Logical(column)
    if isinstance(dtype, pl.Enum):
        return Factor(column.cast(pl.String), column.to_physical(), tuple(dtype.categories))
    if dtype in (pl.String, pl.Categorical):
        return Text(column.cast(pl.String))
    if dtype == pl.Datetime:
        return Numeric(divide(column.dt.epoch("us").cast(pl.Float64), pl.lit(1e6)))
    if dtype.is_temporal():
        microseconds = column.cast(pl.Duration("us")).cast(pl.Float64)
        return Numeric(divide(microseconds, pl.lit(1e6)))
    raise ModselError(
        f"Column `{name}` {contents(dtype)}, which a model cannot use. "
        "Convert it to numbers or text, or leave it out."
    )


def varies(expr: pl.Expr) -> bool:
    """Tell whether an expression reads a column."""
    return bool(expr.meta.root_names()) or expr.meta.has_multiple_outputs()


def divide(top: pl.Expr, bottom: pl.Expr) -> pl.Expr:
    """Divide exactly. Given a constant, polars multiplies by its reciprocal, and 49/49 < 1."""
    return through_numpy(np.divide)(top, bottom)


def present(numbers: pl.Expr) -> pl.Expr:
    """Make NaN null. ``fill_nan`` names its input thrice, so nested calls would grow as 3^depth."""
    return numbers.replace(float("nan"), None)


def through_numpy(ufunc: Callable[..., Any]) -> Callable[..., pl.Expr]:
    """Use NumPy where polars lacks a function or rounds it differently from R: log10(1000) < 3."""
    return lambda *exprs: pl.map_batches(
        exprs, partial(_apply, ufunc), pl.Float64, is_elementwise=True
    )


def _apply(ufunc: Callable[..., Any], columns: Sequence[pl.Series]) -> pl.Series:
    with np.errstate(all="ignore"):
        return pl.Series(ufunc(*(column.to_numpy() for column in columns)))


def applied(
    function: Callable[..., pl.Expr], exprs: Sequence[pl.Expr], dtype: type[pl.DataType], of: Node
) -> pl.Expr:
    """Apply a function that names an argument more than once, which came from the tree ``of``.

    Nested, such calls would double the expression at each level, so a deep argument is worked out
    first.
    """
    if not (isinstance(of, Call) and sum(isinstance(part, Call) for part in walk(of)) > 2):
        return function(*exprs)
    return pl.map_batches(exprs, partial(_apply_to_values, function), dtype, is_elementwise=True)


def _apply_to_values(function: Callable[..., pl.Expr], columns: Sequence[pl.Series]) -> pl.Series:
    parts = (pl.lit(column).first() if len(column) == 1 else pl.lit(column) for column in columns)
    return pl.select(function(*parts)).to_series()


def collect(data: pl.DataFrame | pl.LazyFrame, *exprs: pl.Expr) -> pl.DataFrame:
    """Evaluate expressions on a frame of either kind."""
    try:
        selected = data.select(exprs)
        return selected.collect() if isinstance(selected, pl.LazyFrame) else selected
    except pl.exceptions.PolarsError as error:
        raise ModselError(f"The data cannot be evaluated: {str(error).splitlines()[0]}") from error
