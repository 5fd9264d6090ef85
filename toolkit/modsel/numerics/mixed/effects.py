"""The random effects of a linear mixed model, and what every way of eliminating them provides.

Notes
-----
With rows multiplied by the roots of their weights, the response has covariance σ²V, where
V = I + ZΨZ'. Z has a column for each effect in each group, and is never built. Ψ is the relative
covariance of one group's effects, with a block for each random term. The parameters are its
entries on and below the diagonal, so V is linear in them: its derivative is V_k = ZE_kZ'.

D stands for the fixed columns followed by the response. The likelihood and its first two
derivatives need only log|V|, D'V⁻¹D, the scores U = Z'V⁻¹D and the precision P = Z'V⁻¹Z.

Every array has a first axis for a batch of problems, which is often of length 1.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import scipy

from modsel.numerics.alike_effects import magnification
from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.mixed.groups import add_totals, has_ones

#: How many numbers the largest array of a batch may hold.
BATCH_CELLS = 400_000
#: A standard deviation of so many times the residual one needs care if there are other groupings.
LARGE_RATIO = 50


class Term(NamedTuple):
    """Effects that vary between groups: each row's group, and one row of ``columns`` per effect."""

    codes: Ints
    groups: int
    columns: Floats

    def totals(self, data: Floats) -> Floats:
        """Return Z'D, in an array of (effect, column of the data, group)."""
        totals = np.zeros((len(self.columns), len(data), self.groups))
        if len(data) < 50:
            add_totals(totals, self.codes, self.columns, data)
            return totals
        # One sparse product serves all the responses of a bootstrap.
        by_row, starts = np.ascontiguousarray(data.T), np.arange(len(self.codes) + 1)
        for total, column in zip(totals, self.columns, strict=True):
            shape = self.groups, len(column)
            total[:] = (scipy.sparse.csc_array((column, self.codes, starts), shape) @ by_row).T
        return totals


@dataclass(frozen=True, slots=True, eq=False)
class Parameters:
    """Where the parameters stand in Ψ.

    Attributes
    ----------
    spans : tuple of slice
        The effects of each block.
    rows, columns, diagonal : array
        Each parameter's place, and which parameters are variances.
    directions : array
        Each E_k, flattened.
    """

    size: int
    spans: tuple[slice, ...]
    rows: Ints
    columns: Ints
    diagonal: Ints
    directions: Floats

    def as_matrix(self, gradient: Floats) -> Floats:
        """Arrange a gradient as the symmetric G for which the change is the trace of G dΨ."""
        halved = gradient / self.directions.sum(axis=1)
        return (halved @ self.directions).reshape(-1, self.size, self.size)


@lru_cache(maxsize=64)
def parameters_of(sizes: tuple[int, ...]) -> Parameters:
    starts = list(accumulate(sizes, initial=0))
    spans, size = tuple(map(slice, starts, starts[1:])), starts[-1]
    places = [(i, j) for s in spans for j in range(s.start, s.stop) for i in range(j, s.stop)]
    rows, columns = np.array(places).T
    directions = np.zeros((len(places), size, size))
    each = np.arange(len(places))
    directions[each, rows, columns] = directions[each, columns, rows] = 1.0
    diagonal = np.flatnonzero(rows == columns)
    return Parameters(size, spans, rows, columns, diagonal, directions.reshape(len(places), -1))


class Sums(NamedTuple):
    """All that the likelihood needs of D: its coordinates in the span of Z, and what is left."""

    between: Floats
    within: Floats

    @property
    def is_inexact(self) -> bool:
        """Whether the groups explain so much that the rest, a difference, has lost digits."""
        return bool(self.within[:, -1, -1].min() < 1e-4)

    def of(self, problems: Ints | slice) -> "Sums":
        if len(self.within) == 1:
            return self
        return Sums(self.between[problems], self.within[problems])


class Slopes(NamedTuple):
    """The parts of the derivatives, for data whose columns are orthonormal under V⁻¹.

    Attributes
    ----------
    traces : array
        The trace of V⁻¹V_k.
    forms : array
        U'E_kU, which is minus the derivative of D'V⁻¹D; or only its last row, the response's.
    response, fixed : array
        u'E_kPE_lu for the response's scores, and its sum over those of the fixed columns.
    """

    traces: Floats
    forms: Floats
    response: Floats
    fixed: Floats


class Eliminated(ABC):
    """The model at given values of Ψ, with the random effects integrated out.

    Effects are numbered by term, then by column, and last by group.
    """

    #: log|V| and D'V⁻¹D.
    log_determinant: Floats
    products: Floats

    @abstractmethod
    def slopes(self, transform: Floats, *, whole: bool, fixed: bool) -> Slopes:
        """Differentiate, for the columns ``D @ transform``.

        ``whole`` asks for every row of the forms. Without it and ``fixed``, the fixed part is 0.
        """

    @abstractmethod
    def traces(self) -> Floats:
        """Return the trace of V⁻¹V_k."""

    @abstractmethod
    def curvature(self) -> Floats:
        """Return the trace of V⁻¹V_kV⁻¹V_l."""

    @abstractmethod
    def scores(self) -> Floats:
        """Return U for the first problem, with one row for each effect."""

    @abstractmethod
    def covariance(self, first: Ints, second: Ints) -> Floats:
        """Return entries of Ψ - ΨPΨ, the effects' conditional covariance, for the first problem.

        Each argument keeps to one column of one term. Effects of one term must share a group.
        """


class Effects(ABC):
    """Random terms, prepared for one way of eliminating them.

    Parameters
    ----------
    terms : sequence of Term
        One for each grouping.
    sizes : tuple of int
        The sizes of the blocks of Ψ, which divide the terms' columns in order.
    """

    #: Whether the exact curvature costs much more than a gradient.
    costly = False

    def __init__(self, terms: Sequence[Term], sizes: tuple[int, ...]) -> None:
        self.terms, self.parameters = terms, parameters_of(sizes)
        self.intercepts = [has_ones(term.columns) for term in terms]
        #: For each column of each term, the number of groups and the number of its first effect.
        self.groups = [term.groups for term in terms for _ in term.columns]
        self.starts = list(accumulate(self.groups, initial=0))
        #: The relative standard deviation at which an average group's effect is shrunk by half.
        self.unit = np.sqrt(np.array(self.groups) / len(terms[0].codes))

    @abstractmethod
    def sums(self, totals: Sequence[Floats], products: Floats) -> Sums:
        """Make a problem of each response, from each term's totals and each problem's D'D.

        The totals are those of the fixed columns and then of all the responses.
        """

    @cached_property
    def magnification(self) -> float:
        """The columns of one block are uncorrelated, so only those of several can be alike."""
        if len(self.parameters.spans) == len(self.terms):
            return 0.0
        return max(magnification(term.columns) for term in self.terms)

    def summarise(self, fixed: Floats, responses: Floats) -> Sums:
        """Reduce the rows, with one problem for each response."""
        data = np.concatenate([fixed, responses])
        sums = self.sums([t.totals(data) for t in self.terms], _products_of(fixed, responses))
        if sums.is_inexact and (left := self.remainder(data)) is not None:
            return sums._replace(within=_products_of(left[: len(fixed)], left[len(fixed) :]))
        return sums

    def remainder(self, data: Floats) -> Floats | None:
        """Return the columns whose cross-products ``within`` holds, if they can be formed."""
        return None

    @abstractmethod
    def eliminate(self, factors: Floats, sums: Sums) -> Eliminated:
        """Integrate the effects out at Ψ = ``factors @ factors.T``."""

    @abstractmethod
    def batch(self, width: int) -> int:
        """Return how many problems with so many columns may be eliminated at once."""

    def start(self, sums: Sums) -> Floats:
        """Return relative standard deviations from which to start."""
        return np.full(self.parameters.size, 0.7)

    def condensed(self, sums: Sums) -> tuple["Effects", Sums]:
        """Return a smaller problem with the same likelihood, for many fits to one response."""
        return self, sums


def paired(columns: Floats, count: int) -> Floats:
    """Make a problem of each of the last ``count`` columns, by putting it after the others.

    The columns are the second axis.
    """
    if count == 1:
        return columns[None]
    width = columns.shape[1] - count
    problems = np.empty((count, len(columns), width + 1, *columns.shape[2:]))
    problems[:, :, :-1], problems[:, :, -1] = columns[:, :width], columns[:, width:].swapaxes(0, 1)
    return problems


def _products_of(fixed: Floats, responses: Floats) -> Floats:
    """Return D'D for each response."""
    products = np.empty((len(responses), len(fixed) + 1, len(fixed) + 1))
    products[:, :-1, :-1] = fixed @ fixed.T
    products[:, -1, :-1] = products[:, :-1, -1] = responses @ fixed.T
    products[:, -1, -1] = np.einsum("bi,bi->b", responses, responses)
    return products
