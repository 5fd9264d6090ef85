"""Two ways of storing and factorising the groups' symmetric matrices, with the same methods.

A matrix R has the factor L. Columns are given one to a row, over the rows of these groups alone.
"""

from typing import TypeAlias

import numpy as np
import scipy

from modsel.numerics.arrays import Floats

#: Groups up to this size are factorised together, to spare a call for each.
BATCHED = 16


class SmallGroups:
    """Groups of one size, as a stack of whole matrices."""

    def __init__(self, distances: Floats) -> None:
        self.distances, places = distances, np.arange(distances.shape[1])
        self.diagonal = slice(None), places, places

    def _stacked(self, columns: Floats) -> Floats:
        return columns.T.reshape(*self.distances.shape[:2], len(columns))

    def cholesky(self, matrices: Floats) -> Floats:
        return np.linalg.cholesky(matrices).astype(float, copy=False)

    def times(self, factor: Floats, columns: Floats) -> Floats:
        return (factor @ self._stacked(columns)).reshape(-1, len(columns)).T

    def solve(self, factor: Floats, columns: Floats) -> Floats:
        return _forward_solve(factor, self._stacked(columns)).reshape(-1, len(columns)).T

    def slopes(self, factor: Floats, columns: Floats) -> tuple[Floats, Floats]:
        """Return S = R⁻¹u for the columns u, and the slopes of (log det R + Σ u'R⁻¹u) / 2.

        Those are in each stored entry off the diagonal, and come from R⁻¹ - SS'.
        """
        root = _forward_solve(factor, np.broadcast_to(np.eye(factor.shape[1]), factor.shape))
        inverse = root.mT @ root
        solved = inverse @ self._stacked(columns)
        return solved.reshape(-1, len(columns)).T, (inverse - solved @ solved.mT.copy()) / 2


class LargeGroup:
    """One group, of which half the matrix is kept, in LAPACK's rectangular full packed format."""

    def __init__(self, distances: Floats) -> None:
        self.size, pack = distances.shape[1], scipy.linalg.lapack.dtrttf
        self.distances: Floats = pack(distances[0].T, uplo="L")[0]
        self.diagonal = np.flatnonzero(pack(np.eye(self.size, order="F"), uplo="L")[0])

    def cholesky(self, matrices: Floats) -> Floats:
        factor, failed = scipy.linalg.lapack.dpftrf(self.size, matrices, uplo="L", overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError
        return np.asarray(factor)

    def times(self, factor: Floats, columns: Floats) -> Floats:
        return columns @ np.tril(scipy.linalg.lapack.dtfttr(self.size, factor, uplo="L")[0]).T

    def solve(self, factor: Floats, columns: Floats) -> Floats:
        return np.asarray(scipy.linalg.lapack.dtfsm(1.0, factor, columns.T, uplo="L").T)

    def slopes(self, factor: Floats, columns: Floats) -> tuple[Floats, Floats]:
        solved = scipy.linalg.lapack.dpftrs(self.size, factor, columns.T, uplo="L")[0]
        inverse = scipy.linalg.lapack.dpftri(self.size, factor, uplo="L")[0]
        slopes = scipy.linalg.lapack.dsfrk(
            *solved.shape, -1.0, solved, 1.0, inverse, uplo="L", overwrite_c=True
        )
        return solved.T, slopes


Groups: TypeAlias = SmallGroups | LargeGroup


def _forward_solve(factor: Floats, columns: Floats) -> Floats:
    solved = columns.copy()
    for row in range(factor.shape[1]):
        solved[:, row] -= (factor[:, row, None, :row] @ solved[:, :row])[:, 0]
        solved[:, row] /= factor[:, row, row, None]
    return solved
