"""Numbering groups and summing over them, in time linear in the rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from modsel.numerics.arrays import Floats, Ints

#: Rows are handled so many at a time, so that what is computed from them stays in the cache.
CHUNK_ROWS = 16_384


def coded(values: NDArray[Any]) -> tuple[Ints, NDArray[Any]]:
    """Give the distinct values the codes 0, 1, ... in increasing order, and list them.

    >>> coded(np.array([30, 10, 30]))
    (array([1, 0, 1]), array([10, 30]))
    """
    if values.dtype.kind in "iu":
        low = values.min()
        if (span := int(values.max()) - int(low)) <= 4 * len(values) + 1000:
            shifted = np.subtract(values, low, dtype=np.intp, casting="unsafe")
            used = np.zeros(span + 1, bool)
            for start in range(0, len(values), CHUNK_ROWS):
                used[shifted[start : start + CHUNK_ROWS]] = True
                # Every value has usually occurred long before the last row.
                if len(used) <= CHUNK_ROWS and used.all():
                    break
            distinct = used.nonzero()[0].astype(values.dtype) + low
            return shifted if len(distinct) == len(used) else (used.cumsum() - 1)[shifted], distinct
    distinct, codes = np.unique(values, return_inverse=True)
    return codes, distinct


def enclosing(inner: Ints, outer: Ints) -> Ints:
    """Return for each inner group an outer group with which it shares a row."""
    found = np.empty(int(inner.max()) + 1, outer.dtype)
    found[inner] = outer
    return found


def is_within(inner: Ints, outer: Ints) -> bool:
    """Tell whether each inner group lies within a single outer one."""
    return np.array_equal(enclosing(inner, outer)[inner], outer)


def occurrences(values: Ints) -> Ints:
    """Count how often each value has come before.

    >>> occurrences(np.array([7, 3, 7, 7, 3]))
    array([0, 0, 1, 2, 1])
    """
    order = np.argsort(values, kind="stable")
    counts = np.empty(len(values), np.intp)
    counts[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return counts


def has_ones(columns: Floats) -> bool:
    """Tell whether the first column is an intercept, by which nothing need be multiplied."""
    return bool(columns[0, 0] == 1 and (columns[0] == 1).all())


def add_totals(
    totals: Floats, codes: Ints, columns: Floats, data: Floats, ones: bool = False
) -> None:
    """Add each group's products of two sets of columns to an array of (i, j, group).

    ``ones`` says that the first of the ``columns`` is an intercept.
    """
    for i, sums in enumerate(totals):
        products = data if ones and i == 0 else data * columns[i]
        for j in range(len(products)):
            np.add.at(sums[j], codes, products[j])


def group_products(codes: Ints, count: int, columns: Floats, ones: bool = False) -> Floats:
    """Return each group's cross-products of a few columns, in an array of (i, j, group)."""
    sums = np.zeros((len(columns), len(columns), count))
    for start in range(0, len(codes), CHUNK_ROWS):
        own, part = codes[start : start + CHUNK_ROWS], columns[:, start : start + CHUNK_ROWS]
        for i in range(len(columns)):
            add_totals(sums[i : i + 1, i:], own, part[i : i + 1], part[i:], ones and i == 0)
    for i in range(1, len(columns)):
        sums[i, :i] = sums[:i, i]
    return sums
