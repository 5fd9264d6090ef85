"""A formula's variables, compiled once and evaluated to arrays on the fitted data or on new data.

Numbers are a vector with NaN where missing, a matrix has one row for each of its columns, and a
factor is a vector of level positions with -1 where missing.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from modsel.errors import ModselError
from modsel.formula.compiling import FEW_ROWS
from modsel.formula.expressions import Compiler
from modsel.formula.values import (
    Factor,
    Logical,
    Matrix,
    Numeric,
    Text,
    Value,
    collect,
    column_named,
    varies,
)
from modsel.numerics.arrays import Bools
from modsel.rlang.nodes import Name, Node, call

#: The arrays of some rows, by variable label.
Values: TypeAlias = dict[str, NDArray[Any]]

#: The types that NumPy shares with polars.
_NUMPY_TYPES = {pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8}
_NUMPY_TYPES |= {pl.UInt64, pl.UInt32, pl.UInt16, pl.UInt8}


@dataclass(frozen=True, slots=True, eq=False)
class Variable:
    """One variable of a model."""

    label: str
    node: Node
    value: Numeric | Factor | Matrix
    #: A logical variable keeps both its levels, and is a number when it is the response.
    logical: bool = False
    #: The data's column, if the variable is just that. It is then read with no query.
    column: str | None = None
    #: Whether no term uses it, so that it is 0 wherever it is not missing.
    idle: bool = False

    @classmethod
    def compile(cls, compiler: Compiler, label: str, node: Node) -> "Variable":
        if isinstance(node, Name) and (dtype := compiler.schema.get(node.text)) is not None:
            if type(dtype) in _NUMPY_TYPES:
                return _numeric_column(label, node)
            if isinstance(dtype, pl.Enum):
                return _factor_column(label, node, tuple(dtype.categories.to_list()))
            if isinstance(dtype, pl.String | pl.Categorical):
                return _factor_column(label, node, compiler.text_levels(node))
        value = _varying(compiler, label, node)
        if isinstance(value, Text | Logical):
            return cls(label, node, compiler.factor(node, value), isinstance(value, Logical))
        return cls(label, node, value)

    @classmethod
    def presence(cls, compiler: Compiler, label: str, node: Node) -> "Variable":
        """Compile a variable that no term uses, so that only its missing values matter."""
        if isinstance(node, Name) and node.text in compiler.schema:
            return _idle_column(label, node)
        value = _varying(compiler, label, node)
        if isinstance(value, Matrix):
            return cls(label, node, value)
        present = pl.when(~compiler.truth(call("is.na", node))).then(0.0)
        return cls(label, node, Numeric(present), idle=True)

    @property
    def levels(self) -> tuple[str, ...]:
        """A factor's levels; otherwise empty."""
        return self.value.levels if isinstance(self.value, Factor) else ()

    @property
    def is_vector(self) -> bool:
        """Whether it is one column of numbers."""
        return isinstance(self.value, Numeric)

    def keeping(self, used: Bools) -> "Variable":
        """Drop a factor's unused levels."""
        assert isinstance(self.value, Factor)
        levels = tuple(level for level, keep in zip(self.levels, used, strict=True) if keep)
        return replace(self, value=Factor.of(self.value.expr, levels, self.value.ordered))

    def exprs(self) -> tuple[pl.Expr, ...]:
        if isinstance(self.value, Factor):
            return (self.value.codes.cast(pl.Int32).fill_null(-1),)
        return self.value.exprs if isinstance(self.value, Matrix) else (self.value.expr,)


def _varying(compiler: Compiler, label: str, node: Node) -> Value:
    value = compiler.value(node)
    if not any(map(varies, value.exprs if isinstance(value, Matrix) else [value.expr])):
        raise ModselError(
            f"`{label}` is a constant, but a variable needs a value for each row. "
            "Use a column of the data."
        )
    return value


@lru_cache(maxsize=4096)
def _numeric_column(label: str, node: Name) -> Variable:
    return Variable(
        label, node, Numeric(column_named(node.text).cast(pl.Float64)), column=node.text
    )


@lru_cache(maxsize=256)
def _idle_column(label: str, node: Name) -> Variable:
    present = pl.when(column_named(node.text).is_not_null()).then(0.0)
    return Variable(label, node, Numeric(present), column=node.text, idle=True)


@lru_cache(maxsize=256)
def _factor_column(label: str, node: Name, levels: tuple[str, ...]) -> Variable:
    factor = Factor.of(column_named(node.text).cast(pl.String), levels)
    return Variable(label, node, factor, column=node.text)


def selection(variables: Iterable[Variable]) -> list[pl.Expr]:
    """List the expressions that ``unpack`` reads back."""
    exprs = (expr for variable in variables for expr in variable.exprs())
    return [expr.alias(str(position)) for position, expr in enumerate(exprs)]


def unpack(variables: Iterable[Variable], selected: pl.DataFrame) -> Values:
    """Turn the evaluated ``selection`` into arrays."""
    arrays = (series.to_numpy() for series in selected.get_columns())
    values: Values = {}
    for variable in variables:
        value = variable.value
        if not isinstance(value, Matrix):
            values[variable.label] = next(arrays)
        elif value.basis is None:
            values[variable.label] = np.array([next(arrays) for _ in value.exprs])
        else:
            with np.errstate(all="ignore"):
                values[variable.label] = value.basis(next(arrays))
    return values


def evaluate(variables: Collection[Variable], data: pl.DataFrame) -> Values:
    """Evaluate variables on every row. A column of doubles is not copied."""
    computed = [variable for variable in variables if variable.column is None]
    values = unpack(computed, collect(data, *selection(computed))) if computed else {}
    for variable in variables:
        if variable.column is None:
            continue
        column = data.get_column(variable.column)
        if isinstance(variable.value, Factor):
            values[variable.label] = _level_positions(column, variable.levels)
        elif variable.idle:
            values[variable.label] = _presence(column)
        else:
            values[variable.label] = column.to_numpy().astype(np.float64, copy=False)
    return values


def _presence(column: pl.Series) -> NDArray[Any]:
    if column.dtype.is_float():
        return np.where(np.isnan(column.to_numpy()), np.nan, 0.0)
    # A column that no model can use stands as nulls, which are not gaps in the data.
    if not column.null_count() or isinstance(column.dtype, pl.Struct):
        return np.zeros(len(column), np.uint8)
    return np.where(column.is_null().to_numpy(), np.nan, 0.0)


def _level_positions(column: pl.Series, levels: tuple[str, ...]) -> NDArray[Any]:
    if len(column) <= FEW_ROWS:
        positions = {level: position for position, level in enumerate(levels)}
        return np.fromiter(map(positions.get, column.to_list(), repeat(-1)), np.int32, len(column))
    dtype = column.dtype
    if not isinstance(dtype, pl.Enum) or tuple(dtype.categories.to_list()) != levels:
        column = column.cast(pl.String).cast(pl.Enum(levels), strict=False)
    codes = column.to_physical()
    return (codes.cast(pl.Int32).fill_null(-1) if codes.null_count() else codes).to_numpy()


def missing(array: NDArray[Any]) -> Bools:
    """Mark the rows in which an evaluated variable is missing."""
    if array.dtype.kind != "f":
        return array < 0
    return np.isnan(array) if array.ndim == 1 else np.isnan(array).any(axis=0)


def incomplete_rows(values: Values) -> Bools:
    """Mark the rows in which any of some variables is missing."""
    return np.logical_or.reduce([missing(array) for array in values.values()])


def some_rows(values: Values, rows: slice | NDArray[Any]) -> Values:
    return {label: array[..., rows] for label, array in values.items()}
