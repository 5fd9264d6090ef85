"""Whatever table the user passes, as a polars frame."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
import polars as pl

from modsel.errors import ModselError, listing


@runtime_checkable
class PandasFrame(Protocol):
    """A pandas data frame, recognised without importing pandas."""

    @property
    def iloc(self) -> Any: ...

    @property
    def columns(self) -> Any: ...

    def items(self) -> Any: ...


Data: TypeAlias = pl.DataFrame | pl.LazyFrame | PandasFrame | Mapping[str, Any]


def as_frame(data: Data) -> pl.DataFrame | pl.LazyFrame:
    """Return the data as a polars frame; one that already is comes back untouched.

    A pandas categorical becomes an ``Enum`` with the same level order. Outside polars, ``None``,
    NaN and masked values are missing.

    Examples
    --------
    >>> as_frame({"x": [1, 2.5, None], "f": ["a", float("nan"), "b"]}).rows()
    [(1.0, 'a'), (2.5, None), (None, 'b')]
    """
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data
    if not isinstance(data, Mapping | PandasFrame):
        remedy = " Read a file with `ms.read`." if hasattr(data, "__fspath__") else ""
        if isinstance(data, str):
            remedy = " Read a file with `ms.read`, or load an example with `ms.dataset`."
        raise ModselError(
            "The data must be a polars or pandas frame or a dict of columns, "
            f"not `{type(data).__name__}`.{remedy}"
        )
    columns = [_column(str(name), values) for name, values in data.items()]
    repeated = [name for name, count in Counter(c.name for c in columns).items() if count > 1]
    if repeated:
        raise ModselError(f"More than one column is named {listing(repeated)}. Rename them.")
    for column in columns:
        if len(column) != len(columns[0]):
            raise ModselError(
                f"Column `{column.name}` has {len(column)} values but `{columns[0].name}` has "
                f"{len(columns[0])}. Give every column one value per row."
            )
    return pl.DataFrame(columns)


def _column(name: str, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(name)
    if hasattr(values, "isna"):
        return _from_pandas(name, values)
    if isinstance(values, np.ma.MaskedArray):
        return _from_objects(name, values.tolist())
    if isinstance(values, np.ndarray):
        return _from_array(name, values)
    if isinstance(values, str | bytes | Mapping | set) or not isinstance(values, Iterable):
        raise ModselError(
            f"Column `{name}` is a `{type(values).__name__}`. Give a list or array of values."
        )
    return _from_objects(name, values)


def _from_pandas(name: str, values: Any) -> pl.Series:
    array = getattr(values, "array", values)
    if hasattr(array, "categories"):
        labels = _from_pandas(name, array.categories.astype(str))
        codes = pl.Series(array.codes).replace(-1, None)
        return labels.cast(pl.Enum(labels)).gather(codes)
    if isinstance(values.dtype, np.dtype) and values.dtype != object:
        return _from_array(name, values.to_numpy())
    return _from_objects(name, values.to_numpy(dtype=object, na_value=None))


def _from_array(name: str, values: Any) -> pl.Series:
    """Copy the array: a fit keeps its data, and the user may later edit theirs in place."""
    if values.ndim != 1:
        raise ModselError(
            f"Column `{name}` is an array of shape {values.shape}. Give one value per row."
        )
    if values.dtype.kind not in "biufMU":
        return _from_objects(name, values.tolist())
    if values.dtype.kind == "f":
        return pl.Series(name, values.astype(np.float64), nan_to_null=True)
    if values.dtype.kind == "M" and np.datetime_data(values.dtype)[0] != "D":
        values = values.astype("datetime64[us]")
    return pl.Series(name, values.astype(values.dtype.newbyteorder("=")))


def _from_objects(name: str, values: Iterable[Any]) -> pl.Series:
    plain = (value.item() if isinstance(value, np.generic) else value for value in values)
    cells = [None if isinstance(cell, float) and cell != cell else cell for cell in plain]
    kinds = {type(cell) for cell in cells} - {type(None)}
    if len(kinds) > 1 and kinds <= {bool, int, float}:
        return pl.Series(name, [None if cell is None else float(cell) for cell in cells])
    try:
        column = pl.Series(name, cells, dtype=None if kinds else pl.Float64)
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        column = None
    if column is None or column.dtype.is_nested() or column.dtype.is_object():
        raise ModselError(
            f"Column `{name}` holds values of type {listing(sorted(k.__name__ for k in kinds))}. "
            "Give each column only numbers, text, booleans or dates, with None where missing."
        )
    return column
