"""Correlation that decays exponentially along one axis, in time linear in the rows.

This is nlme's corAR1, its corCAR1, and its corExp on one coordinate. Each error, given the one
before it, is independent of all earlier ones. Subtracting what the previous error predicts
therefore leaves independent innovations or, with a nugget, a tridiagonal covariance.
"""

from collections.abc import Sequence
from math import atanh, copysign, exp, inf, log, log1p, sinh, tanh
from typing import Literal

import numpy as np
import scipy

from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.gls.correlation import (
    NUGGET_BOUNDS,
    Correlation,
    Limit,
    Root,
    extended,
    nugget_log_odds,
    nugget_shares,
    unfading,
)

#: A correlation below this is as good as zero, and still has a sign and a logarithm.
_TINY = 1e-12


class Serial(Correlation):
    """Exponential decay within groups.

    The working parameter is the inverse hyperbolic tangent of the correlation at the shortest
    gap, so the search does not depend on the unit of time, and has a slope when no gap is 1.

    Parameters
    ----------
    kind : {"discrete", "continuous", "range"}
        Whole times and a correlation of either sign at a gap of 1; any times and a positive
        one; or any times and the gap at which the correlation is 1/e.

    Attributes
    ----------
    repeated : int or None
        A row that shares its group and time with another.
    is_regular : bool
        Whether every gap is 1.
    """

    stride = 0.5

    def __init__(
        self,
        groups: Ints,
        times: Floats,
        kind: Literal["discrete", "continuous", "range"],
        nugget: bool = False,
    ) -> None:
        self.kind, self.size = kind, 1 + nugget
        self.order = np.lexsort((times, groups))
        groups, times = groups[self.order], times[self.order]
        linked = groups[1:] == groups[:-1]
        gaps = (times[1:] - times[:-1]) * linked
        apart = gaps > 0
        ties = linked & ~apart
        self.repeated = int(self.order[ties.argmax()]) if ties.any() else None
        self.has_pairs = bool(apart.any())
        self.shortest = float(gaps[apart].min()) if self.has_pairs else 1.0
        self.is_regular = bool((gaps == linked).all())
        self.uneven = nugget or not self.is_regular
        self.linked, self.steps = linked.astype(float), gaps / self.shortest
        odd = gaps % 2 == 1 if kind == "discrete" else np.zeros(len(gaps), bool)
        # With only even gaps the sign cannot be told, and is taken to be positive.
        self.signed = bool(odd.any())
        self.negative = np.where(odd, -1.0, self.linked)
        span = max(float(times.max() - times.min()) / self.shortest, 1.0)
        self.highest = log(2e8 * span) / 2
        rising = np.arange(0.25, log(20 * span) / 2 + 0.5, 0.4 if nugget else 0.6)
        grid = np.concatenate([-rising[3::-1], rising]) if self.signed else rising
        self.grid = extended(grid, 1.5)

    @property
    def domain(self) -> tuple[float, float]:
        return {"discrete": (-1.0, 1.0), "continuous": (0.0, 1.0), "range": (0.0, inf)}[self.kind]

    def root(self, theta: Floats, last: Root | None = None) -> Root:
        size = max(abs(theta[0]), _TINY)
        exponents = self.steps * _log_tanh(size)
        links = np.exp(exponents) * (self.negative if theta[0] < 0 else self.linked)
        fresh = np.where(self.linked, -np.expm1(2 * exponents), 1.0)
        rates = links * self.steps * copysign(2 / sinh(2 * size), theta[0])
        if self.size == 1:
            return _MarkovRoot(links, fresh, rates)
        return _NoisyMarkovRoot(links, fresh, rates, *nugget_shares(theta))

    def bounds(self, start: Floats) -> tuple[Sequence[float], Sequence[float]]:
        if self.signed and self.shortest % 2 == 1:
            lower, upper = -self.highest, self.highest
        else:
            # The likelihood has a corner at zero, so a search keeps to its own side.
            lower, upper = (-self.highest, -_TINY) if start[0] < 0 else (_TINY, self.highest)
        return [lower, NUGGET_BOUNDS[0]][: self.size], [upper, NUGGET_BOUNDS[1]][: self.size]

    def limit(self, theta: Floats) -> Limit | None:
        if abs(theta[0]) * nugget_shares(theta)[1] < 1e-6:
            return "absent"
        # The correlation across the whole span of the times is then above 0.999.
        return unfading(theta) if abs(theta[0]) > self.highest - log(1e5) / 2 else None

    def ridge(self) -> Sequence[Floats]:
        if not self.uneven:
            return ()
        return self._ridge(log(2 * np.median(self.steps[self.steps > 0])) / 2, self.highest)

    def natural(self, theta: Floats) -> Sequence[float]:
        decay = _log_tanh(abs(theta[0])) / self.shortest if abs(theta[0]) > _TINY else -inf
        first = -1 / decay if self.kind == "range" else copysign(exp(decay), theta[0])
        return [first, nugget_shares(theta)[0]][: self.size]

    def working(self, natural: Sequence[float]) -> Floats:
        value = natural[0]
        near = exp(-self.shortest / value) if self.kind == "range" else abs(value) ** self.shortest
        return np.array([copysign(atanh(near), value), *nugget_log_odds(natural)])


def _log_tanh(value: float) -> float:
    return log(tanh(value)) if value < 1 else log1p(-2 / (exp(2 * value) + 1))


def _innovations(links: Floats, columns: Floats) -> Floats:
    result = columns.copy()
    result[..., 1:] -= links * columns[..., :-1]
    return result


def _bidiagonal_solve(below: Floats, columns: Floats, transposed: bool = False) -> Floats:
    """Solve with the lower bidiagonal matrix that has ones on its diagonal."""
    band = np.zeros((2, len(below) + 1), order="F")
    band[1, :-1] = below
    solved = scipy.linalg.lapack.dtbtrs(
        band, np.atleast_2d(columns).T, "L", "T" if transposed else "N", "U"
    )[0]
    return np.asarray(solved.T).reshape(columns.shape)


class _MarkovRoot(Root):
    """``links`` are the neighbours' correlations, ``rates`` their slopes, ``fresh`` 1 - links²."""

    def __init__(self, links: Floats, fresh: Floats, rates: Floats) -> None:
        self.links, self.fresh, self.rates = links, fresh, rates
        self.spread = np.ones(len(links) + 1)
        np.sqrt(fresh, out=self.spread[1:])
        self.log_det = float(np.log(fresh).sum())

    def whiten(self, columns: Floats) -> Floats:
        result = _innovations(self.links, columns)
        result /= self.spread
        return result

    def colour(self, noise: Floats) -> Floats:
        return _bidiagonal_solve(-self.links, noise * self.spread)

    def slopes(self, columns: Floats) -> tuple[Floats, Sequence[float]]:
        solved = self.whiten(columns) / self.spread
        later = solved[:, 1:]
        pull = np.einsum("ki,ki->i", later, self.links * later - columns[:, :-1])
        slope = self.rates @ (pull - self.links / self.fresh)
        solved[:, :-1] -= self.links * later
        return solved, [float(slope)]


class _NoisyMarkovRoot(Root):
    """With a nugget the innovations have a tridiagonal covariance B = L diag(pivots) L'."""

    def __init__(
        self, links: Floats, fresh: Floats, rates: Floats, nugget: float, sill: float
    ) -> None:
        self.links, self.rates, self.nugget, self.sill = links, rates, nugget, sill
        self.diagonal = np.concatenate([[1.0], sill * fresh + nugget * (1 + links**2)])
        self.pivots, self.below = _tridiagonal_factor(self.diagonal, -nugget * links)
        self.spread = np.sqrt(self.pivots)
        self.log_det = float(np.log(self.pivots).sum())

    def whiten(self, columns: Floats) -> Floats:
        return _bidiagonal_solve(self.below, _innovations(self.links, columns)) / self.spread

    def colour(self, noise: Floats) -> Floats:
        return _bidiagonal_solve(-self.links, _innovations(-self.below, noise * self.spread))

    def slopes(self, columns: Floats) -> tuple[Floats, Sequence[float]]:
        links, nugget = self.links, self.nugget
        solved = _bidiagonal_solve(self.below, self.whiten(columns) / self.spread, transposed=True)
        later = solved[:, 1:]
        # The band of B's inverse follows from eliminating once from each end.
        backward = _tridiagonal_factor(self.diagonal[::-1], -nugget * links[::-1])[0][::-1]
        inverse = (1 / (self.pivots + backward - self.diagonal))[1:]
        on = inverse - np.einsum("ki,ki->i", later, later)
        off = -self.below * inverse - np.einsum("ki,ki->i", later, solved[:, :-1])
        direct = np.einsum("ki,ki->i", later, columns[:, :-1])
        by_link = on * links * (nugget - self.sill) - off * nugget - direct
        by_nugget = links @ (on * links - off)
        solved[:, :-1] -= links * later
        return solved, [float(self.rates @ by_link), float(by_nugget * nugget * self.sill)]


def _tridiagonal_factor(diagonal: Floats, beside: Floats) -> tuple[Floats, Floats]:
    pivots, below, failed = scipy.linalg.lapack.dpttrf(diagonal, beside)
    if failed:
        raise np.linalg.LinAlgError
    return pivots, below
