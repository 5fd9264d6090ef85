"""Least squares on a triangular factor, with R's rule for aliased columns."""

from dataclasses import dataclass

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.linear.triangle import invert, triangle_of

#: A column is aliased if less than this share of its length is new. R's `glm` uses the same.
TOLERANCE = 1e-11


@dataclass(frozen=True, slots=True, eq=False)
class Solution:
    """A fit on the ``kept`` columns.

    Attributes
    ----------
    triangle : array
        The factor of the kept columns and the response. Its last column holds the effects.
    root : array
        The inverse of the kept columns' factor, so that ``root @ root.T`` is the inverse of X'X.
    """

    kept: Ints
    triangle: Floats
    root: Floats
    coef: Floats
    rss: float


def lengths(factor: Floats) -> Floats:
    """Return each column's length."""
    if factor.size < 2000:  # `einsum` takes longer to start, but reads a large matrix in order.
        return np.sqrt(np.vecdot(factor.T, factor.T))
    return np.sqrt(np.einsum("ij,ij->j", factor, factor))


def solve(factor: Floats, floors: Floats, columns: Ints | None = None) -> Solution:
    """Regress the factor's last column on some of the others, by default on all.

    Columns are taken in order, and one is dropped if what is new in it is no longer than its
    floor. Pivoting on length, as LAPACK does, would drop other columns than R does.
    """
    kept = np.arange(len(factor) - 1) if columns is None else columns
    triangle = factor if columns is None else triangle_of(factor[:, np.append(columns, -1)])
    while np.count_nonzero(aliased := np.abs(triangle.diagonal()[:-1]) <= floors[kept]):
        first = aliased.argmax()
        # Every later column that the columns before this one already explain goes with it.
        stays = np.append(lengths(triangle[first:, :-1]) > floors[kept], True)
        stays[:first] = True
        stays[first] = False
        kept, triangle = kept[stays[:-1]], triangle[:, stays]
        triangle[first : len(kept) + 1, first:] = triangle_of(triangle[first:, first:])
        triangle = triangle[: len(kept) + 1]
    root = invert(triangle[:-1, :-1])
    return Solution(kept, triangle, root, root @ triangle[:-1, -1], float(triangle[-1, -1] ** 2))


def null_space(factor: Floats, kept: Ints) -> Floats:
    """Return a column for each dropped column: the combination that it makes zero with the kept."""
    dropped = np.setdiff1d(np.arange(factor.shape[1] - 1), kept)
    basis = np.zeros((factor.shape[1] - 1, len(dropped)))
    if len(dropped):
        rank, sizes = len(kept), lengths(factor)
        triangle = triangle_of(factor[:, np.append(kept, dropped)])
        shares = invert(triangle[:rank, :rank]) @ triangle[:rank, rank:]
        shares[np.abs(shares) * sizes[kept, None] <= 1e-9 * sizes[dropped]] = 0.0
        basis[kept] = -shares
        basis[dropped, np.arange(len(dropped))] = 1.0
    return basis


def leaning(null: Floats, columns: Floats) -> Floats:
    """Measure each row along each direction of a null space. An estimable row gives zeros."""
    along = null.T @ columns
    return np.where(np.abs(along) > 1e-7 * (np.abs(null.T) @ np.abs(columns)), along, 0.0)


def is_perfect(rss: Floats | float, factor: Floats) -> Bools:
    """Tell whether a residual sum of squares is only rounding error in the response."""
    return np.less_equal(rss, rounding_error(factor))


def rounding_error(factor: Floats) -> float:
    """Return the residual sum of squares that rounding alone could leave of the response."""
    rest = factor[1:, -1]
    spread = float(rest @ rest)
    return max(1e-28 * (spread + float(factor[0, -1]) ** 2), 1e-24 * spread)


def adjusted(r_squared: Floats | float, df_null: int, df_residual: Ints | int) -> Floats:
    """Return adjusted R²; NaN where no degree of freedom is left."""
    return 1 - (1 - r_squared) * df_null / np.where(df_residual, df_residual, np.nan)
