"""Which columns some terms have, and what R calls them. None of it depends on the data's values."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, product
from math import prod
from typing import TypeAlias

import numpy as np

from modsel.errors import ModselError
from modsel.formula.coding import Coding
from modsel.formula.contrasts import Contrast, contrast_suffixes
from modsel.formula.values import Factor, Matrix
from modsel.formula.variables import Variable
from modsel.numerics.arrays import Ints

INTERCEPT = "(Intercept)"
MAX_COLUMNS = 5_000
MAX_ORDERED_LEVELS = 30

#: A column's variables, in no order, each with the name of what it contributes.
Key: TypeAlias = frozenset[tuple[str, str]]


class Layout:
    """The columns of some coded terms.

    Attributes
    ----------
    pieces : list
        For each term and each of its variables, the names of that variable's columns.
    spans : list of range
        The columns of each term.
    """

    def __init__(
        self,
        codings: Sequence[Coding],
        intercept: bool,
        variables: Mapping[str, Variable],
        contrasts: Mapping[str, Contrast],
    ) -> None:
        self.codings, self.intercept = codings, intercept
        self.variables, self.contrasts = variables, contrasts
        self.pieces = [[self._piece_names(*part) for part in coding] for coding in codings]
        sizes = [prod(map(len, pieces)) for pieces in self.pieces]
        starts = list(accumulate(sizes, initial=int(self.intercept)))
        self.spans = list(map(range, starts, starts[1:]))
        self.width = starts[-1]
        if self.width > MAX_COLUMNS:
            widest = self.codings[sizes.index(max(sizes))]
            raise ModselError(
                f"The model needs {self.width:,} columns, and the limit is {MAX_COLUMNS:,}. "
                f"`{':'.join(label for label, _ in widest)}` alone takes {max(sizes):,}: "
                "leave it out, or group its levels."
            )

    @cached_property
    def parts(self) -> list[tuple[str, ...]]:
        """For each column, the name of what each of its variables contributes."""
        columns = [p[::-1] for pieces in self.pieces for p in product(*reversed(pieces))]
        return [(INTERCEPT,), *columns] if self.intercept else columns

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(map(":".join, self.parts))

    @cached_property
    def assign(self) -> Ints:
        """The term of each column; -1 for the intercept."""
        sizes = [int(self.intercept), *map(len, self.spans)]
        assign = np.repeat(np.arange(-1, len(self.spans)), sizes)
        assign.flags.writeable = False
        return assign

    @cached_property
    def keys(self) -> list[Key]:
        """What identifies each column across designs."""
        # Under sum and Helmert contrasts, `f1` does not mean what it does for a level named 1.
        kinds = self.contrasts
        marks = {label: f" ({kind})" for label, kind in kinds.items() if kind in ("sum", "helmert")}
        codings = [*self.codings, ((INTERCEPT, False),)]
        return [
            frozenset(
                (label, part if full else part + marks.get(label, ""))
                for (label, full), part in zip(codings[term], parts, strict=True)
            )
            for term, parts in zip(self.assign.tolist(), self.parts, strict=True)
        ]

    def contrast(self, label: str) -> Contrast:
        """Tell how a factor is coded wherever it does not have a column for every level."""
        factor = self.variables[label].value
        is_ordered = isinstance(factor, Factor) and factor.ordered
        return self.contrasts.get(label, "poly" if is_ordered else "treatment")

    def _piece_names(self, label: str, full: bool) -> Sequence[str]:
        value = self.variables[label].value
        if isinstance(value, Matrix):
            return [label + s for s in value.suffixes] if len(value.suffixes) > 1 else (label,)
        if not isinstance(value, Factor):
            return (label,)
        count = len(value.levels)
        if count < 2:
            raise ModselError(
                f"`{label}` has only the level `{value.levels[0]}` in the rows used, so it has no "
                "effect to estimate. Leave it out."
            )
        if full:
            return [label + level for level in value.levels]
        kind = self.contrast(label)
        if kind == "poly" and count > MAX_ORDERED_LEVELS:
            raise ModselError(
                f"`{label}` is ordered and has {count} levels, but polynomial contrasts are "
                f"accurate only up to {MAX_ORDERED_LEVELS}. Use `factor` or a spline."
            )
        return [label + suffix for suffix in contrast_suffixes(kind, value.levels)]


@lru_cache(maxsize=32)
def layout_of(
    codings: tuple[Coding, ...],
    intercept: bool,
    variables: tuple[Variable, ...],
    contrasts: tuple[tuple[str, Contrast], ...],
) -> Layout:
    """Lay a model out once, however many samples a simulation or a bootstrap fits it to."""
    return Layout(codings, intercept, {v.label: v for v in variables}, dict(contrasts))
