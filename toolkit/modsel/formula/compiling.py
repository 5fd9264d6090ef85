"""What the functions of a formula may ask of the compiler, and how they take arguments."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from math import pi
from typing import Any, cast

import numpy as np
import polars as pl

from modsel.data.collation import sort_levels
from modsel.data.options import shared_name
from modsel.errors import ModselError, listing, suggestion
from modsel.formula.values import (
    MAX_LEVELS,
    Factor,
    Logical,
    Matrix,
    Numeric,
    Text,
    Value,
    applied,
    collect,
    column_named,
    column_types,
    column_value,
    present,
)
from modsel.numerics.arrays import Floats
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Call, Constant, Name, Node

STREAM_ROWS = 1 << 17
#: Up to here, Python reads a text column before polars has planned a query.
FEW_ROWS = 500

#: The flag of a function with ``*args``.
_TAKES_ANY_NUMBER = 0x04

_TEXT_TYPES = {pl.String, pl.Categorical, pl.Enum}

NAMED_CONSTANTS = {"pi": pi, "T": True, "F": False}


class BaseCompiler(ABC):
    """Compiles expressions over the columns of one frame, but knows none of the functions.

    The functions compile their arguments through this class, and ``Compiler`` adds their list.
    """

    def __init__(self, data: pl.DataFrame | pl.LazyFrame) -> None:
        self.data = data
        self.schema = column_types(data)
        #: The columns that hold text or levels, with their types.
        self.texts = {name: kind for name, kind in self.schema.items() if type(kind) in _TEXT_TYPES}
        self._calls: dict[int, tuple[Call, Value]] = {}
        self._distinct: dict[str, frozenset[str]] = {}

    def value(self, node: Node) -> Value:
        """Compile an expression."""
        if isinstance(node, Constant):
            return _literal(node.value)
        if isinstance(node, Call):
            # A function may ask for an argument twice, which would double at each nesting.
            if id(node) not in self._calls:
                self._calls[id(node)] = node, self._call(node)
            return self._calls[id(node)][1]
        if node.text in self.schema:
            return column_value(node.text, self.schema[node.text])
        if node.text in NAMED_CONSTANTS:
            return _literal(NAMED_CONSTANTS[node.text])
        spaced = [name for name in self.schema if node.text in name.split()[:1] != [name]]
        remedy = f"Write `{spaced[0]}` in backticks." if spaced else ""
        absent = f"The data have no column `{node.text}`."
        raise ModselError(
            shared_name(node.text, self.schema)
            or f"{absent} {remedy or suggestion(node.text, self.schema)}"
        )

    @abstractmethod
    def _call(self, node: Call) -> Value: ...

    def number(self, node: Node) -> pl.Expr:
        """Compile an expression that must give numbers."""
        value = self.value(node)
        if isinstance(value, Numeric):
            return value.expr
        if isinstance(value, Logical):
            return value.expr.cast(pl.Float64)
        if isinstance(value, Matrix):
            raise ModselError(f"`{deparse(node)}` has several columns, where one is needed.")
        examples = self.learn(value.expr.drop_nulls().head(1000).unique(maintain_order=True))
        raise ModselError(
            f"`{deparse(node)}` holds text, such as {listing(examples[:3])}, where numbers are "
            "needed. Correct the column, or use it by itself as a factor."
        )

    def truth(self, node: Node) -> pl.Expr:
        """Compile a condition."""
        value = self.value(node)
        return value.expr if isinstance(value, Logical) else present(self.number(node)) != 0

    def factor(self, node: Node, value: Value | None = None) -> Factor:
        """Compile an expression as a factor, learning its levels."""
        value = value or self.value(node)
        if isinstance(value, Factor):
            return value
        if isinstance(value, Logical):
            text = value.expr.cast(pl.String).str.to_uppercase()
            return Factor(text, value.expr.cast(pl.UInt8), ("FALSE", "TRUE"))
        if isinstance(value, Text):
            return Factor.of(value.expr, self.text_levels(node))
        source = present(self.number(node))
        numbers = sorted(_distinct(node, self._unique(source)))
        if isinstance(node, Name) and numbers and max(-numbers[0], numbers[-1]) >= 2**53:
            dtype = self.schema.get(node.text)
            if dtype is not None and dtype.is_integer():  # As doubles, such ids would run together.
                column = column_named(node.text)
                ids = sorted(_distinct(node, self._unique(column)))
                return Factor.of(column.cast(pl.String), tuple(map(str, ids)))
        return self._numeric_factor(node, source, numbers)

    def text_levels(self, node: Node) -> tuple[str, ...]:
        """Learn the levels of text, in dictionary order."""
        if isinstance(node, Name):
            _check_levels(node, len(self.distinct(node.text)))
            return _sorted_levels(self.distinct(node.text))
        unique = self._unique(cast(Text, self.value(node)).expr)
        return _sorted_levels(frozenset(_distinct(node, unique)))

    def distinct(self, name: str) -> frozenset[str]:
        """Learn the values that a column of text has, or that an ``Enum`` may have."""
        if name not in self._distinct:
            if isinstance(dtype := self.schema[name], pl.Enum):
                unique = dtype.categories
            elif isinstance(self.data, pl.DataFrame):
                column = self.data.get_column(name)
                unique = column if len(column) <= FEW_ROWS else column.unique()
            else:
                unique = self._unique(column_named(name))
            self._distinct[name] = frozenset(unique.to_list()) - {None}
        return self._distinct[name]

    def _unique(self, expr: pl.Expr) -> pl.Series:
        return collect(self.data, expr.unique()).to_series()

    def _numeric_factor(self, node: Node, source: pl.Expr, numbers: list[float]) -> Factor:
        dtype = self.schema.get(node.text) if isinstance(node, Name) else None
        if dtype is not None and dtype.is_temporal():
            assert isinstance(node, Name)
            column = column_named(node.text)
            times = self.learn(column.unique().drop_nulls().sort().cast(pl.String))
            return Factor.of(column.cast(pl.String), tuple(times))
        whole = dtype is not None and dtype.is_integer()
        labels = [str(int(x)) if whole else level_text(x) for x in numbers]
        # Numbers that differ beyond their 15th digit share a level.
        levels = {label: code for code, label in enumerate(dict.fromkeys(labels))}
        known = pl.Series(numbers, dtype=pl.Float64)
        return Factor(
            applied(partial(_labelled, known, labels), [source], pl.String, node),
            source.replace_strict(
                known, [levels[label] for label in labels], default=None, return_dtype=pl.UInt32
            ),
            tuple(levels),
        )

    def learn(self, expr: pl.Expr) -> list[Any]:
        """Evaluate an expression now."""
        return collect(self.data, expr).to_series().to_list()

    def chunks(self, expr: pl.Expr) -> Callable[[], Iterator[Floats]]:
        """Return a way to pass, again and again, over an expression's values that are present."""
        known = expr.drop_nulls().drop_nans()
        data = self.data
        if isinstance(data, pl.LazyFrame):
            return lambda: (part.to_series().to_numpy() for part in stream(data.select(known)))
        values = collect(data, known).to_series().to_numpy()
        return lambda: iter(np.array_split(values, 1 + len(values) // STREAM_ROWS))

    @abstractmethod
    def constants(self, node: Node) -> list[Any]:
        """Evaluate an argument such as ``3``, ``c("a", "b")`` or ``quantile(x, 1:3/4)``."""

    def constant(self, node: Node | None, default: Any, kind: Callable[[Any], Any] = float) -> Any:
        """Evaluate an optional argument that must be one number, or one truth value."""
        if node is None:
            return default
        values = self.constants(node)
        if len(values) != 1 or not isinstance(values[0], int | float) or not np.isfinite(values[0]):
            raise ModselError(f"`{deparse(node)}` must be a single finite number, TRUE or FALSE.")
        return kind(values[0])


def _labelled(known: pl.Series, labels: list[str], numbers: pl.Expr) -> pl.Expr:
    """Give each number its label. A new one gets its digits, so that a refusal can name it."""
    unseen = numbers.cast(pl.String).str.strip_suffix(".0")
    return numbers.replace_strict(known, labels, default=unseen, return_dtype=pl.String)


def _distinct(node: Node, unique: pl.Series) -> list[Any]:
    _check_levels(node, unique.count())
    return [value for value in unique.to_list() if value is not None]


def _check_levels(node: Node, count: int) -> None:
    if count > MAX_LEVELS:
        raise ModselError(
            f"`{deparse(node)}` has more than {MAX_LEVELS:,} levels, which is the limit. "
            "Leave it out if it is an identifier, or group its values."
        )


@lru_cache(maxsize=256)
def _sorted_levels(levels: frozenset[str]) -> tuple[str, ...]:
    return tuple(sort_levels(levels))


def stream(query: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """Run a query in batches of rows."""
    return iter(query.collect_batches(chunk_size=STREAM_ROWS))


def level_text(value: object) -> str:
    """Write a value as R writes the level that stands for it."""
    if isinstance(value, str):
        return value
    assert isinstance(value, float | int)
    return deparse(Constant(value))


def _literal(value: float | str | None) -> Value:
    if isinstance(value, str):
        return Text(pl.lit(value))
    if isinstance(value, bool) or value is None:
        return Logical(pl.lit(value, dtype=pl.Boolean))
    return Numeric(pl.lit(float(value), dtype=pl.Float64))


def match_arguments(
    function: Callable[..., object], node: Call
) -> tuple[list[Node | None], dict[str, Node]]:
    """Match a call's arguments as R does: by name or its start, and the rest by position."""
    code = function.__code__
    names = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]
    open_ended = bool(code.co_flags & _TAKES_ANY_NUMBER)
    named: dict[str, Node] = {}
    positional: list[Node | None] = []
    for argument in node.arguments:
        if argument.name is None:
            positional.append(argument.value)
            continue
        given = argument.name.replace(".", "_").lower()
        matches = [given] if given in names else [name for name in names if name.startswith(given)]
        if len(matches) != 1 or matches[0] in named or argument.value is None:
            raise ModselError(f"In `{deparse(node)}`, `{node.name}` cannot take `{argument.name}`.")
        named[matches[0]] = argument.value
    free = [name for name in names[: code.co_argcount - 1] if name not in named]
    named |= {name: v for name, v in zip(free, positional, strict=False) if v is not None}
    rest = positional[len(free) :]
    required = names[: code.co_argcount - 1 - len(function.__defaults__ or ())]
    if not named.keys() >= set(required) or None in rest or bool(rest) != open_ended:
        raise ModselError(f"In `{deparse(node)}`, `{node.name}` has too many or too few arguments.")
    return rest, named
