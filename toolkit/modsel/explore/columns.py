"""A user's columns as R would see them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from modsel.data.collation import sort_levels
from modsel.data.frames import PandasFrame, as_frame
from modsel.errors import ModselError
from modsel.numerics.arrays import Floats

Values = Sequence[Any] | pl.Series | np.ndarray[Any, Any]


def is_frame(data: object) -> bool:
    return isinstance(data, pl.DataFrame | pl.LazyFrame | Mapping | PandasFrame)


def collected(data: Any, name: str = "x") -> pl.DataFrame:
    """Return a frame as it is, and a vector as a frame of one column."""
    is_vector = isinstance(data, Iterable) and not isinstance(data, str) and not is_frame(data)
    frame = as_frame({getattr(data, "name", None) or name: data} if is_vector else data)
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    if not frame.width:
        raise ModselError("The data have no columns. Give a frame with at least one.")
    return frame


def named_columns(frame: pl.DataFrame) -> list[tuple[str, pl.Series]]:
    """Part each column from its name, which polars would take for a pattern if it were ``^a$``."""
    return [(column.name, column.alias("")) for column in frame]


def r_type(column: pl.Series) -> str:
    """Return R's name for the column's type, or polars' where R has none."""
    dtype = column.dtype
    if dtype.is_numeric():
        return "int" if dtype.is_integer() else "num"
    kinds: dict[object, str] = {
        pl.String: "chr",
        pl.Boolean: "logi",
        pl.Null: "logi",
        pl.Enum: "Factor",
        pl.Categorical: "Factor",
        pl.Date: "Date",
        pl.Datetime: "POSIXct",
    }
    return kinds.get(dtype.base_type(), dtype.base_type().__name__)


def floats(column: pl.Series) -> Floats:
    """Return a column as numbers: a factor's codes, and a date or time in its smallest unit."""
    column = column if column.dtype.is_numeric() else column.to_physical()
    return (column if column.dtype == pl.Float64 else column.cast(pl.Float64)).to_numpy()


def as_factor(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Enum):
        return column
    text = column.cast(pl.String)
    return text.cast(pl.Enum(sort_levels(text.drop_nulls().unique())))


def levels_of(factor: pl.Series) -> list[str]:
    assert isinstance(factor.dtype, pl.Enum)
    return factor.dtype.categories.to_list()
