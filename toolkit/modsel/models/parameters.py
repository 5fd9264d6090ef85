"""A fit's coefficients and their covariance, from which every Wald test and interval follows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, TypeAlias

import numpy as np
import polars as pl
import scipy

from modsel.display.tables import frame_of, frozen
from modsel.errors import check_level
from modsel.formula.design import Design, Key
from modsel.formula.terms import Term
from modsel.numerics.arrays import Bools, Floats, any_of
from modsel.numerics.linear.triangle import triangle_of

Component: TypeAlias = Literal["mean", "zero", "dispersion"]
Df: TypeAlias = float | Callable[[Floats], Floats]

_MARKS = {"mean": "{}", "zero": "zi({})", "dispersion": "disp({})"}


@dataclass(frozen=True, eq=False)
class Parameters:
    """One coefficient for each column of each part's design, in order.

    Variances and shapes that have no formula of their own are not listed.

    Attributes
    ----------
    parts : mapping
        The design of each component. Most models have only ``"mean"``.
    coef : array
        The estimates, with 0 for an aliased column.
    root : array
        One row for each coefficient; the covariance is ``dispersion * root @ root.T``.
    kept, finite : array
        The columns that are not aliased, and those of them whose coefficient does not diverge.
    df : float or function
        The degrees of freedom of a t statistic; infinite for z. A function takes contrasts, one in
        each column, and returns theirs.
    variances : array, optional
        The diagonal of ``root @ root.T``, if it is known to more digits than that product has.
    """

    parts: Mapping[Component, Design]
    coef: Floats
    root: Floats
    kept: Bools
    finite: Bools
    df: Df = np.inf
    dispersion: float = 1.0
    variances: Floats | None = None

    def with_errors(self, df: Df, dispersion: float) -> "Parameters":
        solution = self.parts, self.coef, self.root, self.kept, self.finite
        return Parameters(*solution, df, dispersion, self.variances)

    def span(self, component: Component) -> slice:
        """Return the positions of one component's coefficients."""
        earlier = list(self.parts)[: list(self.parts).index(component)]
        start = sum(self.parts[name].width for name in earlier)
        return slice(start, start + self.parts[component].width)

    @property
    def names(self) -> tuple[str, ...]:
        """R's coefficient names; ``zi(x)`` in a zero part and ``disp(x)`` in a dispersion part."""
        if len(self.parts) == 1:
            return self.parts["mean"].names
        return tuple(
            _MARKS[c].format(name) for c, part in self.parts.items() for name in part.names
        )

    @property
    def components(self) -> list[Component]:
        return [component for component, part in self.parts.items() for _ in range(part.width)]

    @cached_property
    def keys(self) -> list[Key]:
        """What identifies each coefficient across models."""
        return [
            frozenset((_MARKS[component].format(label), piece) for label, piece in key)
            for component, part in self.parts.items()
            for key in part.keys
        ]

    @cached_property
    def terms(self) -> list[Term]:
        """Each coefficient's term as ``Model.formula`` spells it; an intercept's is empty."""
        return [
            tuple(map(_MARKS[component].format, part.formula.terms[i])) if i >= 0 else ()
            for component, part in self.parts.items()
            for i in part.assign.tolist()
        ]

    @property
    def estimated(self) -> bool:
        """Whether every part that has terms has an estimate of each coefficient."""
        return all(self.finite[self.span(c)].all() for c, part in self.parts.items() if part.spans)

    @property
    def diverging(self) -> Bools:
        """The coefficients that have no finite estimate, as under separation."""
        return self.kept & ~self.finite

    def of_term(self, term: Term) -> Bools:
        """Mark the coefficients of one term."""
        wanted = set(term)
        return np.array([wanted == set(own) for own in self.terms], bool)

    @cached_property
    def estimates(self) -> Floats:
        return frozen(np.where(self.finite, self.coef, np.nan))

    @cached_property
    def std_errors(self) -> Floats:
        variances = np.vecdot(self.root, self.root) if self.variances is None else self.variances
        return frozen(np.where(self.finite, np.sqrt(self.dispersion * variances), np.nan))

    @cached_property
    def statistics(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return frozen(self.estimates / self.std_errors)

    @cached_property
    def dfs(self) -> Floats | float:
        """The degrees of freedom of each coefficient."""
        if not callable(self.df):
            return self.df
        found = np.full(len(self.coef), np.nan)
        found[self.finite] = self.df(np.eye(len(self.coef))[:, self.finite])
        return frozen(found)

    @cached_property
    def p_values(self) -> Floats:
        return frozen(two_sided(self.statistics, self.dfs))

    @cached_property
    def covariance(self) -> Floats:
        root = np.where(self.finite[:, None], self.root, np.nan)
        return frozen(self.dispersion * root @ root.T)

    def table(self) -> pl.DataFrame:
        """Return one row for each coefficient, under its name within its own part."""
        return self.deferred_table()()

    def deferred_table(self) -> Callable[[], pl.DataFrame]:
        """Return a function that builds the table, and holds none of the data."""
        labels = {"component": self.components} if len(self.parts) > 1 else {}
        return partial(
            frame_of,
            **labels,
            term=[name for part in self.parts.values() for name in part.names],
            estimate=self.estimates,
            std_error=self.std_errors,
            **({"df": np.asarray(self.dfs)} if callable(self.df) else {}),
            statistic=self.statistics,
            p_value=self.p_values,
        )

    def df_of(self, contrasts: Floats) -> Floats | float:
        """Return the degrees of freedom of contrasts, one in each column."""
        return self.df(contrasts) if callable(self.df) else self.df

    def spread_at(self, contrasts: Floats) -> Floats:
        """Return S such that S'S is the covariance of contrasts, at a dispersion of 1."""
        # A few means of a factor of many levels use few of its coefficients.
        if len(contrasts) > 200 and 2 * (used := any_of(contrasts)).sum() < len(used):
            return self.root[used].T @ contrasts[used]
        return self.root.T @ contrasts

    def variance_at(self, contrasts: Floats) -> Floats:
        """Return the variance of contrasts, one in each column."""
        spread = self.spread_at(contrasts)
        return self.dispersion * np.einsum("ij,ij->j", spread, spread)

    def wald(self, tested: Bools) -> float:
        """Return the χ² statistic for the hypothesis that some coefficients are all 0."""
        if not tested.any():
            return 0.0
        triangle = triangle_of(self.root[tested].T)
        scores = np.linalg.solve(triangle.T, self.estimates[tested])
        return float(scores @ scores) / self.dispersion


def two_sided(statistics: Floats, df: Floats | float) -> Floats:
    """Return the p-values of t statistics, or of z statistics where the df are infinite."""
    if isinstance(df, float) and df == np.inf:
        return 2 * scipy.special.ndtr(-np.abs(statistics))
    return 2 * scipy.special.stdtr(df, -np.abs(statistics))


def quantile(level: float, df: Floats | float = np.inf) -> Floats:
    """Return the multiple of a standard error that reaches a two-sided confidence level."""
    check_level(level)
    if np.isinf(df).all():
        return scipy.special.ndtri((1 + level) / 2)
    return scipy.special.stdtrit(df, (1 + level) / 2)
