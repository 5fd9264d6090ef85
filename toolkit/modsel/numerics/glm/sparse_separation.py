"""Separation in a design that has a factor of many levels, worked out on sparse matrices.

Most directions of separation then belong to one level, and move only its rows.
"""

from typing import TYPE_CHECKING

import numpy as np
import scipy

from modsel.numerics.arrays import Bools, Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def sparse_leaning(rows: "csr_array", null: "csr_array") -> "csr_array":
    """Measure each row along each direction of a null space. An estimable row has no entry."""
    along = rows @ null
    along = along * (abs(along) > 1e-7 * (abs(rows) @ abs(null)))
    along.eliminate_zeros()
    return along


def column_sizes(matrix: "csr_array") -> Floats:
    """Return the largest absolute value in each column, or 1 if all are 0."""
    sizes = abs(matrix).max(axis=0).toarray()
    return np.where(sizes > 0, sizes, 1.0)


def strictly_pushed(pushes: "csr_array", distances: Floats) -> Bools:
    """Find the most rows that one direction pushes forward while it pushes none back."""
    pushes = (pushes / column_sizes(pushes)).tocsr()
    forward, backward = (pushes > 0).astype(float), (pushes < 0).astype(float)
    movable = np.diff(pushes.indptr) > 0
    left = movable.copy()
    # A direction that pushes all its rows one way, as the dummy of a level of zeros does, can
    # outrun any other. So those rows are separated, and put no bound on the other directions.
    while True:
        one_way = (left @ forward == 0) | (left @ backward == 0)
        if not (settled := left & (abs(pushes) @ one_way > 0)).any():
            break
        left &= ~settled
    if left.any():
        rest = pushes[left]
        guess = rest @ scipy.sparse.linalg.lsmr(rest, distances[left])[0]
        movable[left] = (guess > 1e-6).all() or most_pushed(rest)
    return movable


def most_pushed(pushes: "csr_array") -> Bools:
    """Find those rows by a linear program."""
    count, width = pushes.shape
    answer = scipy.optimize.linprog(
        np.append(np.zeros(width), -np.ones(count)),
        A_ub=scipy.sparse.hstack([-pushes, scipy.sparse.eye_array(count)]),
        b_ub=np.zeros(count),
        bounds=[(-1e9, 1e9)] * width + [(0, 1)] * count,
    )
    return answer.x[width:] > 0.5 if answer.success else np.zeros(count, bool)
