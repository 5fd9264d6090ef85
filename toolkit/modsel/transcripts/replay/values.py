"""R's vectors and data frames. None is ever changed in place, and any column may be unknown."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from modsel.numerics.arrays import Bools, Floats
from modsel.rlang.notation import literal
from modsel.transcripts.replay.unknown import Unknown, checked_length, known, need

#: The grouping in which each row is a group.
ROWWISE = ("*row",)

#: A vector, a frame, one of the classes in objects.py, a fitted model, or None for ``NULL``.
Value: TypeAlias = Any
Names: TypeAlias = Sequence[str] | None


class Crossed(tuple[str, ...]):
    """The margins of an object of R's class "table", as opposed to a plain array."""


@dataclass(frozen=True, eq=False)
class Vec:
    """A vector, a factor (an ``Enum``) or, with ``dim``, a matrix stored by columns."""

    data: pl.Series
    #: The names of the elements, or of a matrix's rows.
    names: Names = None
    dim: tuple[int, int] | None = None
    columns: Names = None
    ordered: bool = False
    #: Whether the order of the levels is a guess, because a text file does not record it.
    guessed: bool = False
    contrasts: "Vec | None" = None
    #: For a table or an array, the names of the variables that it crosses, which may be empty.
    margins: Names = None

    def __len__(self) -> int:
        return self.data.len()

    @cached_property
    def dtype(self) -> pl.DataType:
        return self.data.dtype

    @property
    def is_factor(self) -> bool:
        return isinstance(self.dtype, pl.Enum)

    @property
    def is_date(self) -> bool:
        return isinstance(self.dtype, pl.Date)

    @property
    def is_text(self) -> bool:
        return isinstance(self.dtype, pl.String)

    @property
    def is_logical(self) -> bool:
        return isinstance(self.dtype, pl.Boolean)

    @property
    def is_numeric(self) -> bool:
        return self.dtype.is_numeric()

    @property
    def levels(self) -> list[str]:
        dtype = self.dtype
        return dtype.categories.to_list() if isinstance(dtype, pl.Enum) else []

    def floats(self) -> Floats:
        """Return the numbers, with NaN for NA."""
        need(self.is_numeric or self.is_logical, "arithmetic on text or on a factor")
        return self.data.cast(pl.Float64).to_numpy()

    def array(self) -> Floats:
        """Return the numbers as a matrix; a vector is one column."""
        return self.floats().reshape(self.dim or (len(self), 1), order="F")

    def vectors(self) -> list["Vec"]:
        """Stand for a frame of one column, where either will do."""
        return [self]

    def missing(self) -> pl.Series:
        data = self.data
        return data.fill_nan(None).is_null() if data.dtype.is_float() else data.is_null()

    def texts(self) -> list[str]:
        """Return ``as.character``, with "NA" for NA."""
        return [text_of(value) for value in self.data.to_list()]

    def strings(self) -> pl.Series:
        """Return ``as.character``, with null for NA."""
        if self.is_text or self.is_factor or self.is_date:
            return self.data.cast(pl.String)
        return pl.Series(self.texts(), dtype=pl.String).set(self.missing(), None)

    def element(self, at: int) -> "Vec":
        """Return one element without its name, as quickly as a loop needs it."""
        return Vec(self.data.slice(at, 1), ordered=self.ordered, guessed=self.guessed)

    def with_levels(self, levels: Iterable[str]) -> "Vec":
        """Make a factor of just these levels, in this order."""
        return replace(self, data=factor_of(self.data, levels).data, contrasts=None)

    def take(self, rows: pl.Series) -> "Vec":
        """Return the elements at positions counted from 0; a null position gives NA."""
        names = self.names if self.dim is None else None
        return replace(
            self,
            data=self.data.gather(rows),
            names=pick(names, rows),
            dim=None,
            columns=None,
            margins=self.margins if names and len(rows) > 1 else None,
        )


def pick(names: Names, rows: pl.Series) -> Names:
    return None if names is None else ["NA" if i is None else names[i] for i in rows.to_list()]


def text_of(value: object) -> str:
    if value is None:
        return "NA"
    if isinstance(value, bool):
        return str(value).upper()
    return literal(value) if isinstance(value, float) else str(value)


def numbered(count: int) -> list[str]:
    return [str(i + 1) for i in range(count)]


def vec(values: Any, names: Iterable[str] | None = None) -> Vec:
    """Make a vector of a scalar, a list, an array or a series."""
    if isinstance(values, pl.Series):
        data = values
    elif isinstance(values, np.ndarray | np.generic):
        values = np.atleast_1d(values)
        data = pl.Series(values.astype(np.int64) if values.dtype.kind in "iu" else values)
    else:
        data = pl.Series(
            list(values) if isinstance(values, list | tuple) else [values], strict=False
        )
    data = data.cast(pl.Boolean) if data.dtype == pl.Null else data
    return Vec(data, None if names is None else list(names))


@lru_cache(maxsize=4096, typed=True)
def scalar(value: float | bool | str | None) -> Vec:
    """Make a vector of one value. Loops ask for the same few again and again."""
    return vec(value)


def matrix(array: Any, rows: Names = None, columns: Names = None) -> Vec:
    array = np.asarray(array)
    return replace(vec(array.ravel(order="F"), rows), dim=array.shape, columns=columns)


def matrix_of(columns: Mapping[str, Any], rows: Names = None) -> Vec:
    return matrix(np.column_stack(list(columns.values())), rows, list(columns))


def complete_rows(columns: Iterable[Vec]) -> Bools:
    """Mark the rows in which no value is missing."""
    return ~np.any([column.missing().to_numpy() for column in columns], axis=0)


def factor_of(texts: pl.Series, levels: Iterable[str]) -> Vec:
    return Vec(texts.cast(pl.String).cast(pl.Enum(list(levels)), strict=False))


def joined(parts: Sequence[Vec]) -> pl.Series:
    """Join vectors end to end, in the most general of their types."""
    checked_length(sum(map(len, parts)))
    typed = [part for part in parts if not (part.is_logical and part.missing().all())]
    if typed and all(part.dtype == typed[0].dtype for part in typed):
        blank = typed[0].data.clear
        return pl.concat([p.data if p.dtype == typed[0].dtype else blank(len(p)) for p in parts])
    need(not any(part.is_date for part in parts), "joining dates to other values")
    if parts and all(part.is_factor for part in parts):
        levels = dict.fromkeys(level for part in parts for level in part.levels)
        return factor_of(pl.concat([part.data.cast(pl.String) for part in parts]), levels).data
    need(not any(part.is_factor for part in parts), "joining a factor to other values")
    if any(part.is_text for part in parts):
        return pl.concat([part.strings() for part in parts])
    kinds = {part.data.dtype for part in parts}
    dtype = pl.Float64 if pl.Float64 in kinds else pl.Int64 if pl.Int64 in kinds else pl.Boolean
    return pl.concat([pl.Series(dtype=dtype), *(part.data.cast(dtype) for part in parts)])


def recycled(x: Vec, length: int) -> Vec:
    if len(x) == length:
        return x
    need(len(x), "repeating an empty vector")
    return x.take(pl.Series(np.arange(checked_length(length)) % len(x)))


@dataclass(frozen=True, eq=False)
class Frame:
    """A data frame. ``rows`` is None where the rows are simply numbered."""

    columns: Mapping[str, Vec | Unknown]
    height: int
    rows: Names = None
    tibble: bool = False
    #: The columns by which dplyr groups the rows, or ``ROWWISE``.
    groups: tuple[str, ...] = ()

    @classmethod
    def of(cls, columns: Mapping[str, Any], rows: Names = None, *, tibble: bool = False) -> "Frame":
        """Make a frame of equally long vectors, lists or arrays."""
        vectors = {name: x if isinstance(x, Vec) else vec(x) for name, x in columns.items()}
        return cls(vectors, len(next(iter(vectors.values()))), rows, tibble)

    @property
    def row_names(self) -> Sequence[str]:
        return numbered(self.height) if self.rows is None else self.rows

    def vectors(self) -> list[Vec]:
        return [known(column) for column in self.columns.values()]

    def take(self, rows: pl.Series, *, renumber: bool = False) -> "Frame":
        checked_length(max(0, len(rows) - self.height) * len(self.columns))
        columns = {
            k: c if isinstance(c, Unknown) else c.take(rows) for k, c in self.columns.items()
        }
        if self.tibble or renumber:
            return Frame(columns, len(rows), None, self.tibble, self.groups)
        return Frame(columns, len(rows), unique_names(pick(self.row_names, rows) or []))

    def select(self, names: Iterable[str]) -> "Frame":
        names = list(names)
        need(len(set(names)) == len(names), "a repeated column")
        groups = tuple(name for name in self.groups if name in (*names, *ROWWISE))
        return replace(self, columns={name: self._stored(name) for name in names}, groups=groups)

    def without(self, *names: str) -> "Frame":
        return self.select(name for name in self.columns if name not in names)

    def column(self, name: str) -> Vec:
        return known(self._stored(name))

    def _stored(self, name: str) -> Vec | Unknown:
        if name not in self.columns:
            raise Unknown(f"the data have no column `{name}`")
        return self.columns[name]

    def renamed(self, names: Iterable[str]) -> "Frame":
        """Give every column a new name."""
        new = dict(zip(self.columns, names, strict=True))
        need(len(set(new.values())) == len(new), "a repeated column name")
        columns = {new[name]: column for name, column in self.columns.items()}
        return replace(self, columns=columns, groups=tuple(new.get(g, g) for g in self.groups))

    def with_column(self, name: str, value: Value) -> "Frame":
        """Add, replace or, given NULL, remove a column."""
        if value is None:
            return self.without(name)
        return replace(self, columns={**self.columns, name: as_column(value, self.height)})


def by_column(
    names: Iterable[str], make: Callable[[str], Vec | Unknown]
) -> dict[str, Vec | Unknown]:
    """Make each column by itself, so that one which cannot be made spoils no other."""
    columns: dict[str, Vec | Unknown] = {}
    for name in names:
        try:
            columns[name] = make(name)
        except Unknown as failure:
            columns[name] = failure
    return columns


def as_column(value: Value, height: int) -> Vec | Unknown:
    if isinstance(value, Frame) and len(value.columns) == 1:
        return Unknown("a data frame as a column is not replayed")
    if isinstance(value, Unknown):
        return value
    need(isinstance(value, Vec) and (value.dim or (0, 1))[1] == 1, "a column that is not a vector")
    need(
        len(value) == height or (len(value) and height % len(value) == 0), "a column of that length"
    )
    if len(value) == height and not (value.names or value.dim or value.margins):
        return value
    return replace(recycled(value, height), names=None, dim=None, columns=None, margins=None)


def unique_names(names: Iterable[str]) -> list[str]:
    """Number the repeats, as R's ``make.unique`` does."""
    names = list(names)
    taken = set(names)
    if len(taken) == len(names):
        return names
    repeats: dict[str, int] = {}
    for at, name in enumerate(names):
        if name in repeats:
            while names[at] in taken:
                repeats[name] += 1
                names[at] = f"{name}.{repeats[name]}"
            taken.add(names[at])
        repeats.setdefault(name, 0)
    return names
