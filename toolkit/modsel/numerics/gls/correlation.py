"""What the likelihood needs of a correlation structure, and the two that involve no distance.

Matrices have one row for each column of the model, and their entries are in the structure's own
``order``. A structure's parameters, ``theta``, are on a working scale that has no units.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import exp, log
from typing import Literal, TypeAlias

import numpy as np

from modsel.numerics.arrays import Floats, Ints

#: An end of the parameters' range: no correlation; one that does not fade with distance, but for
#: which a nugget leaves room; or one as strong as it can be.
Limit: TypeAlias = Literal["absent", "constant", "total"]


class Root(ABC):
    """A square root of the correlation matrix R, at one value of the parameters."""

    log_det: float

    @abstractmethod
    def whiten(self, columns: Floats) -> Floats:
        """Remove the correlation, so that cross-products become those weighted by R's inverse."""

    @abstractmethod
    def colour(self, noise: Floats) -> Floats:
        """Give the correlation to each row of independent noise."""

    @abstractmethod
    def slopes(self, columns: Floats) -> tuple[Floats, Sequence[float]]:
        """Return R⁻¹u for each column u, and the gradient of (log det R + Σ u'R⁻¹u) / 2."""

    def normalise(self, residuals: Floats) -> Floats:
        """Whiten residuals with the square root that nlme uses."""
        return np.asarray(self.whiten(residuals[None])[0])


class Correlation(ABC):
    """A family of correlation matrices over some rows.

    Attributes
    ----------
    order : array of int
        The rows, arranged as the structure needs them.
    size : int
        The number of parameters. A second one is the log odds of the nugget.
    grid : array
        Rising values of the first parameter, among which to look for every maximum.
    refinements : int
        How many times the grid must be halved, where it is promising, to separate the maxima.
    uneven : bool
        Whether the distances differ, which makes several maxima common.
    cells : int
        The size of the largest matrix that is factorised.
    stride : float
        The rise in the first parameter that brings a strong correlation e times nearer to 1.
    """

    order: Ints
    size: int = 1
    grid: Floats
    refinements: int = 0
    uneven: bool = False
    cells: int = 0
    stride: float = 1.0

    @abstractmethod
    def root(self, theta: Floats, last: Root | None = None) -> Root:
        """Factorise the matrix, or raise ``LinAlgError`` if it is not positive definite.

        ``last`` is an earlier result, from which some of the work may be reused.
        """

    @abstractmethod
    def bounds(self, start: Floats) -> tuple[Sequence[float], Sequence[float]]:
        """Return the limits of a search from ``start``."""

    @abstractmethod
    def natural(self, theta: Floats) -> Sequence[float]:
        """Return the parameters as nlme prints them."""

    @abstractmethod
    def working(self, natural: Sequence[float]) -> Floats:
        """Invert ``natural``."""

    @property
    @abstractmethod
    def domain(self) -> tuple[float, float]:
        """The ends of the first natural parameter's range."""

    def limit(self, theta: Floats) -> Limit | None:
        """Tell which end of its range the first parameter is close to, if either."""
        return None

    def ridge(self) -> Sequence[Floats]:
        """Return ever stronger correlations, among which a maximum can hide from the grid."""
        return ()

    def _ridge(self, origin: float, end: float) -> Sequence[Floats]:
        """Let any nugget shrink in step with the differences between neighbours.

        Neighbours begin to be alike when the first parameter is at ``origin``.
        """
        strengths = np.arange(3.0, min((end - origin) / self.stride, 19.0), 2.5)
        return list(np.column_stack([origin + self.stride * strengths, -strengths])[:, : self.size])


class _Identity(Root):
    log_det = 0.0

    def whiten(self, columns: Floats) -> Floats:
        return columns

    def colour(self, noise: Floats) -> Floats:
        return noise

    def slopes(self, columns: Floats) -> tuple[Floats, Sequence[float]]:
        return columns, ()


class Independence(Correlation):
    """No correlation."""

    size = 0
    domain = (0.0, 0.0)

    def __init__(self, count: int) -> None:
        self.order = np.arange(count)

    def root(self, theta: Floats, last: Root | None = None) -> Root:
        return _Identity()

    def bounds(self, start: Floats) -> tuple[Sequence[float], Sequence[float]]:
        return (), ()

    def natural(self, theta: Floats) -> Sequence[float]:
        return ()

    def working(self, natural: Sequence[float]) -> Floats:
        return np.empty(0)


class CompoundSymmetry(Correlation):
    """One correlation between any two rows of a group.

    The working parameter is the logarithm of the ratio of the two distinct eigenvalues of the
    largest group's matrix.
    """

    def __init__(self, groups: Ints) -> None:
        self.order = np.argsort(groups, kind="stable")
        self.starts, self.sizes = runs(groups[self.order])
        self.largest = int(self.sizes.max())
        self.grid = extended(np.arange(-3.0, 6.0 + log(self.largest), 1.5), 3.0)

    @property
    def domain(self) -> tuple[float, float]:
        return -1 / max(self.largest - 1, 1), 1.0

    def root(self, theta: Floats, last: Root | None = None) -> Root:
        return _ExchangeableRoot(self, exp(theta[0]))

    def bounds(self, start: Floats) -> tuple[Sequence[float], Sequence[float]]:
        return [-20.0], [30.0]

    def limit(self, theta: Floats) -> Limit | None:
        return None if -12 < theta[0] < 20 else "total"

    def natural(self, theta: Floats) -> Sequence[float]:
        ratio = exp(theta[0])
        return [(ratio - 1) / (ratio + self.largest - 1)]

    def working(self, natural: Sequence[float]) -> Floats:
        return np.log([(1 + (self.largest - 1) * natural[0]) / (1 - natural[0])])


class _ExchangeableRoot(Root):
    """Each group's mean has the eigenvalue ``between``; its contrasts have ``within``."""

    def __init__(self, structure: CompoundSymmetry, ratio: float) -> None:
        self.starts, self.sizes, largest = structure.starts, structure.sizes, structure.largest
        total = ratio + largest - 1
        self.within = largest / total
        self.between = (self.sizes * ratio + (largest - self.sizes)) / total
        self.rate = ratio * largest / total**2  # of the correlation, in the working parameter
        self.contrasts = len(structure.order) - len(self.sizes)
        self.log_det = self.contrasts * log(self.within) + float(np.log(self.between).sum())

    def _power(self, columns: Floats, power: float) -> tuple[Floats, Floats]:
        """Multiply by a power of the matrix. Also return the product's sum in each group."""
        scale, between = self.within**power, self.between**power
        sums = np.add.reduceat(columns, self.starts, axis=-1)
        result = (sums * ((between / scale - 1) / self.sizes)).repeat(self.sizes, axis=-1)
        result += columns
        result *= scale
        return result, sums * between

    def whiten(self, columns: Floats) -> Floats:
        return self._power(columns, -0.5)[0]

    def colour(self, noise: Floats) -> Floats:
        return self._power(noise, 0.5)[0]

    def slopes(self, columns: Floats) -> tuple[Floats, Sequence[float]]:
        solved, sums = self._power(columns, -1.0)
        trace = ((self.sizes - 1) / self.between).sum() - self.contrasts / self.within
        return solved, [self.rate * (trace - np.vdot(sums, sums) + np.vdot(solved, solved)) / 2]

    def normalise(self, residuals: Floats) -> Floats:
        """Give each group's scaled mean, and then its Helmert contrasts."""
        first = self.starts.repeat(self.sizes)
        place = np.arange(len(residuals)) - first
        before = np.cumsum(residuals) - residuals
        spread = np.sqrt(self.within * np.maximum(place * (place + 1), 1))
        result: Floats = (place * residuals - before + before[first]) / spread
        sums = np.add.reduceat(residuals, self.starts)
        result[self.starts] = sums / np.sqrt(self.sizes * self.between)
        return result


def extended(grid: Floats, stride: float) -> Floats:
    """Add very strong correlations to a grid.

    A second maximum lies there if a slope within the groups contradicts that between them.
    """
    return np.append(grid, grid[-1] + stride * np.array([1.0, 2.3]))


def runs(codes: Ints) -> tuple[Ints, Ints]:
    """Return where each run of equal codes starts, and its length."""
    edges = np.flatnonzero(np.concatenate([[True], codes[1:] != codes[:-1], [True]]))
    return edges[:-1], edges[1:] - edges[:-1]


#: The limits of the nugget's log odds.
NUGGET_BOUNDS = (-30.0, 20.0)


def nugget_shares(theta: Floats) -> tuple[float, float]:
    """Return the nugget and its complement, each to full precision."""
    if len(theta) < 2 or theta[1] <= NUGGET_BOUNDS[0]:
        return 0.0, 1.0
    odds = exp(theta[1])
    return odds / (1 + odds), 1 / (1 + odds)


def unfading(theta: Floats) -> Limit:
    """Name the limit of an infinite range."""
    return "constant" if nugget_shares(theta)[0] > 0.01 else "total"


def nugget_log_odds(natural: Sequence[float]) -> list[float]:
    """Return the working value of the nugget, if there is one."""
    return [log(v / (1 - v)) if v > 0 else NUGGET_BOUNDS[0] for v in natural[1:]]
