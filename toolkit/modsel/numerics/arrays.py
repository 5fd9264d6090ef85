"""Names for the array types, and reductions that keep them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Bools: TypeAlias = NDArray[np.bool_]
Ints: TypeAlias = NDArray[np.integer[Any]]

EPSILON = 2.0**-52


def any_of(array: NDArray[Any], axis: int = -1) -> Bools:
    """Tell where any value along an axis is non-zero."""
    return np.logical_or.reduce(array, axis=axis)


def all_of(array: NDArray[Any], axis: int = -1) -> Bools:
    """Tell where every value along an axis is non-zero."""
    return np.logical_and.reduce(array, axis=axis)


def keep_freed_memory() -> None:
    """Free one large block, after which the C library keeps smaller ones for reuse.

    Otherwise it hands each temporary array back to the system, which can double the time of a fit.
    """
    np.empty(4_000_000)
