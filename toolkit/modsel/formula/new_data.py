"""A fit's variables on new rows, with the levels, constants and clocks of the fitted ones."""

from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from modsel.conventions import Conventions
from modsel.data.columns import tidy_level, tidy_text
from modsel.data.dates import as_temporal
from modsel.data.options import ALWAYS_MISSING, excerpt
from modsel.errors import ModselError, listing, suggestion
from modsel.formula.expressions import Compiler
from modsel.formula.values import Factor, Numeric, Schema, Text, collect, column_types, column_value
from modsel.formula.variables import Values, Variable, evaluate
from modsel.rlang.nodes import Call, Name


def evaluate_anew(
    variables: list[Variable], data: pl.DataFrame, conventions: Conventions
) -> Values:
    """Evaluate variables on ``conformed`` data, with the levels and constants learnt at the fit."""
    # The fitted data's own level positions, such as an Enum's, mean nothing in new data.
    variables = [
        v.keeping(np.ones(len(v.levels), bool)) if v.levels and v.column is None else v
        for v in variables
    ]
    values = evaluate(variables, data)
    for variable in variables:
        array = values[variable.label]
        if isinstance(variable.value, Factor):
            if np.count_nonzero(array < 0):
                text = collect(data, variable.value.expr).to_series()
                values[variable.label] = _with_unseen(variable, text, array)
        elif np.count_nonzero(np.isinf(array)):
            row = np.isinf(np.atleast_2d(array)).any(axis=0).argmax() + 1
            raise ModselError(
                f"`{variable.label}` is infinite in row {row} of the new data. "
                "Correct it, or leave the row out."
            )
        elif isinstance(variable.value, Numeric) and conventions.as_r:
            values[variable.label] = _relearnt(variable, data, array, conventions)
    return values


def conformed(data: pl.DataFrame, dtypes: Schema, respelt: Collection[str]) -> pl.DataFrame:
    """Give the needed columns of new data the kind that they had at the fit.

    The columns ``respelt`` lost their invisible differences at the fit, and do so here.
    """
    schema = column_types(data)
    changed = []
    for name, dtype in dtypes.items():
        if name not in schema:
            raise ModselError(
                f"The new data have no column `{name}`, which the model needs. "
                + suggestion(name, schema)
            )
        # An expression casts any other type of number itself, which keeps long identifiers whole.
        if schema[name] == dtype or (
            schema[name].is_numeric() and dtype.is_numeric() and dtype != pl.Float64
        ):
            continue
        kind, column = column_value(name, dtype), data.get_column(name)
        target = pl.String if isinstance(kind, Text | Factor) else dtype
        try:
            if dtype.is_temporal() and column.count():
                column = _on_the_clock_of(dtype, column)
            elif schema[name].is_temporal() and column.count():
                raise pl.exceptions.InvalidOperationError
            elif dtype.is_numeric() and schema[name] in (pl.Enum, pl.Categorical):
                column = column.cast(pl.String)
            elif dtype == pl.Boolean and schema[name].is_numeric():
                column = _zeros_and_ones(column)
            changed.append(column.cast(pl.Float64 if dtype.is_numeric() else target))
        except pl.exceptions.PolarsError:
            raise ModselError(
                f"Column `{name}` is {schema[name]} in the new data but was {dtype} at the fit. "
                "Give it the same type."
            ) from None
    data = data.with_columns(changed) if changed else data
    tidied = [tidy_text(data[name].cast(pl.String)) for name in respelt if name in dtypes]
    return data.with_columns(tidied) if tidied else data


def _zeros_and_ones(column: pl.Series) -> pl.Series:
    """Let 0 and 1 stand for false and true. A cast would make any other number true, even NaN."""
    numbers = column.cast(pl.Float64).fill_nan(None)
    if len(others := numbers.filter(~numbers.is_in([0.0, 1.0]))):
        raise ModselError(
            f"Column `{column.name}` was true or false at the fit, but the new data have "
            f"`{others[0]:g}`. Give true or false, 1 or 0, or null where it is missing."
        )
    return numbers


def _on_the_clock_of(dtype: pl.DataType, column: pl.Series) -> pl.Series:
    """Read dates or times as ``ms.read`` does, and one with no time zone in the fit's."""
    if isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum):
        column = _parsed(tidy_text(column.cast(pl.String), ALWAYS_MISSING))
    instants, spans = (pl.Date, pl.Datetime), (pl.Time, pl.Duration)
    if (
        isinstance(dtype, pl.Duration) and isinstance(column.dtype, spans)
    ) or column.dtype == dtype:
        return column
    if not (isinstance(dtype, instants) and isinstance(column.dtype, instants)):
        raise pl.exceptions.InvalidOperationError
    zone, given = (getattr(kind, "time_zone", None) for kind in (dtype, column.dtype))
    if dtype == pl.Date:
        if column.dt.time().cast(pl.Int64).max():
            raise ModselError(
                f"Column `{column.name}` has times of day in the new data, but only dates at the "
                "fit. Give dates."
            )
        return column.dt.date()
    if given and not zone:
        raise ModselError(
            f"Column `{column.name}` is in the time zone {given} in the new data, but had no zone "
            "at the fit. Give the times as the fitted data's clock would show them, with no zone."
        )
    if given or not zone:
        return column
    naive = column.cast(pl.Datetime("us"))
    zoned = naive.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
    if zoned.count() < naive.count():
        raise ModselError(
            f"In the new data's `{column.name}`, `{naive.filter(zoned.is_null()).drop_nulls()[0]}` "
            f"comes twice or never in the time zone {zone}, as the clocks change. Give its offset "
            "from UTC."
        )
    return zoned


def _parsed(cells: pl.Series) -> pl.Series:
    values = as_temporal(cells, None)
    unread = (cells if values is None else cells.filter(values.is_null())).drop_nulls()
    if values is None or len(unread):
        raise ModselError(
            f"Column `{cells.name}` held dates or times at the fit, but has "
            f"{listing(map(excerpt, unread), most=3) or 'none'} in the new data. Write them as "
            "2024-01-31, 2024-01-31 14:30 or 14:30."
        )
    return values


def _with_unseen(variable: Variable, text: pl.Series, codes: NDArray[Any]) -> NDArray[Any]:
    """Match the levels that differ from the fit's only invisibly, and refuse any other new one."""
    known = {tidy_level(level): code for code, level in enumerate(variable.levels)}
    new = text.filter(~text.is_in(variable.levels)).unique(maintain_order=True).to_list()
    if unseen := [level for level in new if tidy_level(level) not in known]:
        raise ModselError(
            f"`{variable.label}` has the level {listing(unseen)} in the new data, which the fit "
            f"never saw. It can predict for {listing(variable.levels, most=12)}."
        )
    matched = {level: known[tidy_level(level)] for level in new}
    return text.replace_strict(matched, default=pl.Series(codes)).to_numpy() if new else codes


def _relearnt(
    variable: Variable, data: pl.DataFrame, frozen: NDArray[Any], conventions: Conventions
) -> NDArray[Any]:
    """R keeps the constants of an outermost ``scale`` only, and works out the others afresh."""
    node = variable.node
    if not isinstance(node, Call) or node.function == Name("scale"):
        return frozen
    fresh = collect(data, Compiler(data).number(node)).to_series().to_numpy()
    if not np.array_equal(fresh, frozen, equal_nan=True):
        conventions.follows_r(
            f"R works out the constants of `{variable.label}` again from the new data."
        )
    return fresh
