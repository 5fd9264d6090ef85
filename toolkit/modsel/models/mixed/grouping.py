"""The groups of a random term: a code for each row, and names only when they are asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from modsel.data.collation import collation_key
from modsel.errors import ModselError, listing, suggestion
from modsel.formula.compiling import FEW_ROWS, level_text
from modsel.formula.expressions import Compiler
from modsel.formula.frame import ModelFrame
from modsel.formula.random_terms import RandomTerm, unwrapped
from modsel.formula.terms import names_in
from modsel.formula.values import Factor, Matrix, collect, column_named
from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.mixed.groups import coded, enclosing, is_within, occurrences
from modsel.rlang.nodes import Name

_REMEDY = (
    'Use `random="zero"` to predict for a typical group, or `random="average"` for the mean '
    "over groups."
)


@dataclass(frozen=True, eq=False)
class Grouping:
    """The groups that one or more variables make of a frame's rows.

    Attributes
    ----------
    codes : array
        Each row's group, from 0 to ``count - 1``. They do not depend on the order of the rows.
    """

    name: str
    codes: Ints
    count: int
    #: Each variable's distinct values, and the position among them of each group's value.
    _distinct: tuple[Any, ...]
    _dtypes: tuple[pl.DataType, ...]
    _places: tuple[Ints, ...]
    #: What gives the variables in new data, and the columns that it needs.
    _exprs: tuple[pl.Expr, ...]
    _needed: tuple[str, ...]
    #: In a bootstrap sample, how many times each group has been drawn before.
    _copies: Ints | None = None

    @classmethod
    def of(cls, frame: ModelFrame, term: RandomTerm) -> "Grouping":
        """Find a term's groups in the rows of a frame."""
        rows = None if _is_whole(frame) else frame.rows
        found = [_evaluate(frame, unwrapped(factor)) for factor in term.factors]
        parts = [_codes(series if rows is None else series.gather(rows)) for series, _ in found]
        codes = parts[0][0]
        places: list[Ints] = [np.arange(len(parts[0][1]))]
        for inner, values in parts[1:]:
            # Labels are often nested already, which spares sorting the pairs.
            if is_within(codes, inner):
                places.append(enclosing(codes, inner))
                continue
            codes, pairs = coded(codes * len(values) + inner)
            outer, own = np.divmod(pairs, len(values))
            places = [*(place[outer] for place in places), own]
        distinct, exprs = tuple(part[1] for part in parts), tuple(one[1] for one in found)
        dtypes = tuple(series.dtype for series, _ in found)
        needed = [name for f in term.factors for name in names_in(f) if name in frame.schema]
        return cls(
            term.group, codes, len(places[0]), distinct, dtypes, tuple(places), exprs, tuple(needed)
        )

    def separating(self, copies: Ints) -> "Grouping":
        """Make each copy of a group that was drawn several times a group of its own."""
        codes, pairs = coded(self.codes * (most := copies.max() + 1) + copies)
        originals, numbers = np.divmod(pairs, most)
        places = tuple(place[originals] for place in self._places)
        return replace(self, codes=codes, count=len(pairs), _places=places, _copies=numbers)

    def is_within(self, other: "Grouping") -> bool:
        """Tell whether each of these groups lies within one of the other's."""
        return self.count >= other.count and is_within(self.codes, other.codes)

    @cached_property
    def _values(self) -> list[pl.Series]:
        """Each variable's value in each group."""
        each = zip(self._distinct, self._dtypes, self._places, strict=True)
        return [pl.Series(values).cast(dtype).gather(place) for values, dtype, place in each]

    @cached_property
    def _keys(self) -> list[tuple[str, ...]]:
        texts = list(map(_texts, self._values))
        keys: list[Any] = list(zip(*texts, strict=True))
        if self._copies is None:
            return keys
        copies = self._copies.tolist()
        return [(*key, f"copy {c + 1}") if c else key for key, c in zip(keys, copies, strict=True)]

    @cached_property
    def levels(self) -> tuple[str, ...]:
        """The name of each code."""
        return tuple(map(":".join, self._keys))

    @cached_property
    def order(self) -> Ints:
        """The codes in the order in which R lists the levels."""
        keys = []
        for values, dtype, place in zip(self._distinct, self._dtypes, self._places, strict=True):
            # Values other than text are in R's order already.
            if dtype in (pl.String, pl.Categorical):
                texts = list(map(collation_key, values))
                place = np.argsort(sorted(range(len(texts)), key=texts.__getitem__))[place]
            keys.append(place)
        return np.lexsort(keys[::-1])

    def locate(self, data: pl.DataFrame) -> Ints:
        """Return the code of each row of new data, -1 where missing. A new group is refused."""
        for name in self._needed:
            if name not in data.columns:
                near = suggestion(name, data.columns)
                raise ModselError(
                    f"The new data have no column `{name}`, which gives the groups. "
                    f"{near + ' ' if near.startswith('Did') else ''}{_REMEDY}"
                )
        texts = [_texts(collect(data, expr).to_series()) for expr in self._exprs]
        keys: Sequence[Any] = list(zip(*texts, strict=True))
        known = {key: code for code, key in enumerate(self._keys)}
        unseen = [key for key in dict.fromkeys(keys) if key not in known and None not in key]
        if unseen:
            raise ModselError(
                f"`{self.name}` has the group {listing(map(':'.join, unseen))} in the new data, "
                f"which the fit never saw. {_REMEDY}"
            )
        return np.array([known.get(key, -1) for key in keys], np.intp)


def copies_in(frame: ModelFrame) -> Ints | None:
    """Count how often each row of a bootstrap sample was drawn before; None if none can repeat."""
    if _is_whole(frame) and frame.drawn is None:
        return None
    rows = frame.rows if frame.drawn is None else frame.drawn[frame.rows]
    return None if (rows[1:] > rows[:-1]).all() else occurrences(rows)


def _is_whole(frame: ModelFrame) -> bool:
    # Only `take` stores the rows, so a frame that has not listed them has its data's, in order.
    return frame.count == frame.height and "rows" not in vars(frame)


def _evaluate(frame: ModelFrame, factor: Any) -> tuple[pl.Series, pl.Expr]:
    """Return a grouping variable in every row of the data, and its expression for new data."""
    data = frame.data
    if isinstance(factor, Name) and factor.text in frame.schema:
        expr = column_named(factor.text)
        eager = isinstance(data, pl.DataFrame)
        return (data if eager else collect(data, expr)).get_column(factor.text), expr  # type: ignore[union-attr]
    value = Compiler(data).value(factor)
    if isinstance(value, Matrix):
        raise ModselError("A grouping cannot have several columns. Cross variables as in `a:b`.")
    series = collect(data, value.expr).to_series()
    return series.cast(pl.Enum(value.levels)) if isinstance(value, Factor) else series, value.expr


def _codes(series: pl.Series) -> tuple[Ints, Any]:
    """Return each row's position among the distinct values, and those."""
    if isinstance(dtype := series.dtype, pl.String | pl.Categorical):
        if len(series) <= FEW_ROWS:
            texts = series.to_list()
            positions = {text: code for code, text in enumerate(sorted(set(texts)))}
            return np.fromiter(map(positions.get, texts), np.intp, len(texts)), list(positions)
        if isinstance(dtype, pl.String):
            series = series.cast(pl.Categorical(pl.Categories.random()))
        arrivals, present = coded(series.to_physical().to_numpy())
        members = np.empty(len(present), np.int32)
        members[arrivals] = np.arange(len(series), dtype=np.int32)
        names = series.gather(members).cast(pl.String)
        order = names.arg_sort().to_numpy()
        return order.argsort()[arrivals], names.gather(order)
    if dtype.is_float():
        return _codes_as_written(series.to_numpy())
    numbers = series if dtype.is_integer() else series.to_physical()
    if isinstance(numbers.dtype, pl.Int128 | pl.UInt128):
        # numpy has no such integers, and as floats two long identifiers could become one.
        return series.rank("dense").to_numpy().astype(np.intp) - 1, series.unique().sort()
    codes, values = coded(numbers.to_numpy())
    return codes, dtype.categories.gather(values) if isinstance(dtype, pl.Enum) else values


def _codes_as_written(numbers: Floats) -> tuple[Ints, Floats]:
    """Make one group of numbers that have one name, such as 0.3 and 0.1 + 0.2, as R does."""
    codes, values = coded(numbers)
    if not (np.diff(values) < 1e-14 * np.abs(values[1:])).any():
        return codes, values
    names = np.array(_texts(pl.Series(values)))
    is_new = np.append(True, names[1:] != names[:-1])
    return (is_new.cumsum() - 1)[codes], values[is_new]


def _texts(series: pl.Series) -> list[str | None]:
    """Write values as levels, so that 7, 7.0 and "7" name the same group."""
    if series.dtype in (pl.Time, pl.Duration):
        return series.dt.to_string().to_list()
    if series.dtype.is_decimal():
        return series.cast(pl.String).str.replace(r"(\.\d*[1-9])0+$|\.0+$", "${1}").to_list()
    if series.dtype.is_float():
        numbers = series.fill_nan(None).to_list()
        return [
            None if x is None else str(int(x)) if x.is_integer() else level_text(x) for x in numbers
        ]
    text = series.cast(pl.String)
    return (text.str.to_uppercase() if series.dtype == pl.Boolean else text).to_list()
