"""The columns of the data that a model's predictions depend on, as the user measured them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from modsel.data.frames import Data
from modsel.errors import ModselError, listing, suggestion
from modsel.explore.columns import floats
from modsel.formula.terms import names_in
from modsel.formula.variables import Variable
from modsel.models.fit import Fit
from modsel.models.prediction import Combinations, Random, Scale
from modsel.numerics.arrays import Floats, Ints
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Call, Name


def taken(column: pl.Series, rows: Ints) -> pl.Series:
    """Return ``column[rows]``, for a fraction of what indexing by an array costs in polars."""
    if len(column) == 1:
        return column.new_from_index(0, len(rows))
    return column[pl.Series(rows.astype(np.uint32))]


def joined_to(names: Iterable[str], terms: Iterable[Iterable[str]]) -> set[str]:
    """Return some names, and all others that a chain of shared terms joins to them."""
    reached, groups, count = set(names), list(map(set, terms)), -1
    while count < (count := len(reached)):
        reached = reached.union(*(term for term in groups if term & reached))
    return reached


@runtime_checkable
class Predicting(Protocol):
    """A fit, or a weighted set of them."""

    @property
    def widest(self) -> Sequence[Fit]: ...

    def combinations(
        self, data: Data | None, scale: Scale, random: Random, matrix: Floats | None
    ) -> Iterator[Combinations]: ...


@dataclass(frozen=True, eq=False)
class Predictor:
    """One column, on the rows that count, and the formula's variables that are made of it."""

    column: pl.Series
    variables: Sequence[Variable]
    #: The level of each row in each of those variables that is a factor of this column alone.
    codes: Sequence[Ints]
    #: Whether it is only in an offset or a dispersion part, and so has no effect to report.
    incidental: bool

    @cached_property
    def name(self) -> str:
        return self.column.name

    @cached_property
    def measured(self) -> bool:
        return self.column.dtype.is_numeric() or self.column.dtype.is_temporal()

    @property
    def plain(self) -> bool:
        """Whether the model takes the column as it is, and in no other form."""
        return [variable.node for variable in self.variables] == [Name(self.name)]

    @property
    def stepped(self) -> bool:
        """Whether the model sees only the level that a value falls in."""
        return self.categorical or len(self.codes) == len(self.variables)

    @cached_property
    def categorical(self) -> bool:
        """Whether each distinct value is a level: unlike those of ``cut(x, 3)`` or ``x > 5``."""
        if not self.measured:
            return True
        return bool(self.codes) and len(self.levels) == self.column.n_unique()

    @cached_property
    def levels(self) -> pl.Series:
        """One value of the column for each level, in the model's order."""
        if not self.codes or (not self.measured and self.variables[0].node != Name(self.name)):
            return self.column.unique().sort()
        cells = self.codes[0]
        for codes in self.codes[1:]:
            cells = cells.astype(int) * (int(codes.max()) + 1) + codes
        rows = np.full(int(cells.max()) + 1, -1)
        rows[cells] = np.arange(len(cells))
        return taken(self.column, rows[rows >= 0])

    @cached_property
    def numbers(self) -> Floats:
        return floats(self.column)

    @cached_property
    def two_valued(self) -> bool:
        if not self.measured:
            return len(self.levels) == 2
        # Most columns show a third value in their first rows.
        return len(set(self.numbers[:20].tolist())) <= 2 and self.column.n_unique() == 2

    @property
    def indicator(self) -> bool:
        """Whether it is a column of 0 and 1."""
        return self.two_valued and (self.numbers.min(), self.numbers.max()) == (0, 1)

    @property
    def unit(self) -> tuple[str, float]:
        """What a slope is per, as in a summary, and how many of ``numbers`` make one."""
        dtype = self.column.dtype
        if dtype == pl.Date or not dtype.is_temporal():
            return "day" if dtype == pl.Date else "unit", 1.0
        return "second", {"ms": 1e3, "us": 1e6, "ns": 1e9}[getattr(dtype, "time_unit", "ns")]

    def holding(self, numbers: Floats) -> pl.Series:
        """Turn numbers back into values of the column."""
        if not self.column.dtype.is_temporal():
            return pl.Series(self.name, numbers)
        return pl.Series(self.name, np.rint(numbers).astype(np.int64)).cast(self.column.dtype)

    def typical(self, *, keep_two: bool) -> pl.Series:
        """Return the levels, or the mean. With ``keep_two``, a column of 0 and 1 keeps both."""
        if self.categorical:
            return self.levels
        if keep_two and self.two_valued:
            return self.column.unique().sort()
        return self.holding(self.numbers.sum(keepdims=True) / len(self.numbers))

    def chosen(self, values: Any) -> pl.Series:
        """Read the value or values that a user chose."""
        several = isinstance(values, Iterable) and not isinstance(values, str)
        try:
            given = pl.Series(self.name, list(values) if several else [values], strict=False)
            if given.dtype == pl.String and not self.categorical:
                kind: Any = self.column.dtype
                given = given.str.strptime(kind) if kind.is_temporal() else given.cast(pl.Float64)
        except (TypeError, ValueError, pl.exceptions.PolarsError):
            given = pl.Series(self.name, [None])
        if given.is_empty() or given.has_nulls():
            raise ModselError(
                f"`at` must give one or more values of `{self.name}`, such as {self.column[0]}."
            )
        return given.unique(maintain_order=True)


@dataclass(frozen=True, eq=False)
class Predictors:
    """All the predictors of a fit or a set, and which of them share a term."""

    fits: Sequence[Fit]
    by_name: dict[str, Predictor]
    together: list[set[str]]
    #: The data's rows that count.
    data: pl.DataFrame

    @classmethod
    def of(cls, source: Predicting) -> "Predictors":
        if not isinstance(source, Fit | Predicting):
            raise ModselError(f"A fit or a model set is needed, not a `{type(source).__name__}`.")
        fits = source.widest
        frame, counted = fits[0].frame, fits[0].observed.weights > 0
        rows = frame.collected()
        if not np.array_equal(used := frame.rows[counted], np.arange(rows.height)):
            rows = rows[used]
        uses: dict[str, dict[str, tuple[Variable, Ints | None]]] = {}
        together, in_terms, columns = [], set[str](), dict[str, pl.Series]()
        for fit in fits:
            own = fit.frame
            data = rows if own is frame else own.collected()[own.rows[counted]]
            for component, design in fit.parameters.parts.items():
                formula = design.formula
                for term in [*formula.terms, *((offset,) for offset in formula.offsets)]:
                    names = set[str]()
                    for variable in map(own.variables.__getitem__, term):
                        sources = [n for n in names_in(variable.node) if n in own.schema]
                        alone = variable.levels and len(set(sources)) == 1
                        codes = own.values[variable.label][counted] if alone else None
                        for name in sources:
                            uses.setdefault(name, {})[variable.label] = variable, codes
                            if name not in columns:
                                columns[name] = data.get_column(name)
                        names.update(sources)
                    together.append(names)
                    shapes_mean = component != "dispersion" and term[0] not in formula.offsets
                    in_terms |= names if shapes_mean else set()
        by_name = {
            name: Predictor(
                columns[name],
                [variable for variable, _ in made.values()],
                [codes for _, codes in made.values() if codes is not None],
                name not in in_terms,
            )
            for name, made in uses.items()
        }
        present = set(rows.columns)
        absent = [column for name, column in columns.items() if name not in present]
        return cls(fits, by_name, together, rows.hstack(absent) if absent else rows)

    @property
    def measure(self) -> str:
        """Name what the mean is of: for successes and failures, or outcomes, a proportion."""
        first = self.fits[0]
        node = first.model.formula.variables[first.response]
        if isinstance(node, Call) and node.name == "cbind":
            return f"proportion {deparse(node.operands[0])}"
        if first.frame.variables[first.response].logical:
            return f"P({first.response})"
        return f"P({first.response} = {', '.join(first.event)})" if first.event else first.response

    @property
    def original_measure(self) -> str:
        """The same, with any transformation of the response undone."""
        first = self.fits[0]
        return (
            self.measure if first.original_response == first.response else first.original_response
        )

    @property
    def width(self) -> int:
        """The most coefficients that any of the fits has, and at least 1."""
        return max(1, *(len(fit.parameters.coef) for fit in self.fits))

    @property
    def in_terms(self) -> list[Predictor]:
        return [predictor for predictor in self.by_name.values() if not predictor.incidental]

    @cached_property
    def nests(self) -> dict[str, str]:
        """The factor in which each other one is nested, as plots with their own labels in sites."""
        if all(fit.parameters.kept.all() for fit in self.fits):
            return {}
        factors = [p for p in self.in_terms if p.categorical and p.codes]
        # Of several factors that hold another, the finest comes last and is kept.
        return {
            inner.name: outer.name
            for outer, inner in permutations(sorted(factors, key=lambda p: len(p.levels)), 2)
            if len(outer.levels) < len(inner.levels)
            and pl.DataFrame([inner.column, outer.column]).n_unique() == inner.column.n_unique()
        }

    def holders(self, name: str) -> list[str]:
        """Return the factors in which one is nested, from the inside out."""
        return [self.nests[name], *self.holders(self.nests[name])] if name in self.nests else []

    def makes_groups(self, name: str) -> bool:
        """Tell whether a column also defines random groups, as in ``year + (1 | year)``."""
        return any(
            name in names_in(node)
            for fit in self.fits
            for formula in fit.model.formulas
            if fit.boundaries and not formula.terms
            for node in formula.variables.values()
        )

    def find(self, names: str | Iterable[str] | None) -> list[Predictor]:
        """Look predictors up by their columns, or by labels such as ``log(x)`` and ``a:b``."""
        found = []
        for name in [names] if isinstance(names, str) else names or ():
            if name in self.by_name:
                found.append(self.by_name[name])
                continue
            made = [p for p in self.by_name.values() if name in (v.label for v in p.variables)]
            parts = [part.strip() for part in re.split("[*:+]", str(name).lstrip("~ "))]
            if not made and parts == [name]:
                raise ModselError(
                    f"`{name}` is not a predictor of {listing([f.formula for f in self.fits], 2)}. "
                    + suggestion(str(name), self.by_name)
                )
            found += made or self.find(parts)
        return list(dict.fromkeys(found))

    def wanted(self, names: str | Iterable[str] | None) -> list[Predictor]:
        """Return the predictors named, or else all that have an effect to report."""
        if chosen := self.in_terms if names is None else self.find(names):
            return chosen
        raise ModselError(f"`{self.fits[0].formula}` has no predictor. Fit at least one.")

    def values(self, at: Mapping[str, Any] | None, *, keep_two: bool) -> dict[str, pl.Series]:
        """Return each predictor's values in a reference grid: those chosen, or typical ones."""
        if not isinstance(at, Mapping | None):
            raise ModselError('`at` must be a dict of predictors\' values, such as {"x": [1, 2]}.')
        for name in at or ():
            if name not in self.by_name:
                raise ModselError(
                    f"`at` takes values of the columns that the model uses, and `{name}` is not "
                    f"one. {suggestion(str(name), self.by_name)}"
                )
        return {
            name: predictor.chosen(at[name])
            if at and name in at
            else predictor.typical(keep_two=keep_two)
            for name, predictor in self.by_name.items()
        }

    def partners(self, name: str) -> list[Predictor]:
        """Return the predictors that share a term with one."""
        names = set[str]().union(*(term for term in self.together if name in term)) - {name}
        return [predictor for predictor in self.in_terms if predictor.name in names]
