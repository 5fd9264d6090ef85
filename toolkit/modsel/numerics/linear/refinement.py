"""Redoes an ill-conditioned least squares fit in extended precision.

The cross-products of the data are formed without rounding: each column is cut into slices of 20
bits, whose products a double holds exactly, so BLAS does the work. The normal equations are then
solved in 60-digit decimals, which leaves the answer as accurate as the data's own doubles allow.
"""

from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal, localcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.linear.least_squares import Solution, lengths
from modsel.numerics.linear.triangle import Rows

_BITS, _SLICES, _BLOCK_ROWS = 20, 5, 4096
_CHEAP_WORK, _CHEAP_COLUMNS, _MAX_COLUMNS = 2_000_000, 25, 150


def needs_refinement(solution: Solution, variances: Floats, count: int, intercept: bool) -> bool:
    """Tell whether rounding may have cost more digits than it is worth leaving.

    Errors grow with the condition number, and with the size of the fitted terms beside the
    residual. A small problem is refined when under 13 digits are sure, and a large one only if
    centring its columns does not cure it. ``variances`` are the diagonal of X'X's inverse.
    """
    rank = len(solution.kept)
    if not 0 < rank <= _MAX_COLUMNS:
        return False
    cheap = rank <= _CHEAP_COLUMNS and count * rank**2 <= _CHEAP_WORK
    sizes = lengths(solution.triangle[intercept and not cheap :])
    terms = np.abs(solution.coef) @ sizes[:-1] + sizes[-1]
    condition = np.sqrt(variances) @ sizes[:-1] / rank**0.5
    return bool(condition > 300 or terms > (500 if cheap else 1e4) * solution.rss**0.5)


def refine(
    solution: Solution, stretches: Iterable[Rows], intercept: bool
) -> tuple[Solution, Floats]:
    """Return the solution with exact coefficients and RSS, and the diagonal of X'X's inverse."""
    columns = np.append(solution.kept, -1)
    with localcontext(prec=60):
        products: Any = 0
        shift = None
        for rows in stretches:
            # Weighting rounds each value, which must not happen at the scale of its offset.
            if intercept and rows.weights is not None and shift is None:
                shift = rows.centre()
            for block in rows.blocks(shift, range(rows.count), _BLOCK_ROWS):
                products = products + _exact_products(block[columns])
        if shift is not None:
            _unshift(products, shift, columns)
        for pivot in range(len(solution.kept)):
            _sweep(products, pivot)
        swept = products.astype(float)
    return replace(solution, coef=swept[:-1, -1], rss=max(swept[-1, -1], 0.0)), -swept.diagonal()[
        :-1
    ]


def _exact_products(block: Floats) -> NDArray[np.object_]:
    width = len(block)
    exponents = np.frexp(np.abs(block).max(axis=1))[1]
    rest = np.ldexp(block, -exponents[:, None])
    slices = np.empty((_SLICES, *block.shape))
    for piece in slices:
        rest *= 2.0**_BITS
        rest -= np.rint(rest, out=piece)
    stacked = slices.reshape(_SLICES * width, -1)
    pairs = (stacked @ stacked.T).astype(np.int64).reshape(_SLICES, width, _SLICES, width)
    total: Any = 0
    for order in range(_SLICES + 1):
        # Pairs of slices further down than these lie below the last slice's own precision.
        parts = [pairs[a, :, order - a] for a in range(_SLICES) if 0 <= order - a < _SLICES]
        total = total * (1 << _BITS) + np.sum(parts, axis=0).astype(object)
    halfway = _BITS * (_SLICES + 2) // 2
    scales = np.array([Decimal(2) ** (exponent - halfway) for exponent in exponents.tolist()])
    return total * scales * scales[:, None]


def _unshift(products: NDArray[np.object_], shift: Floats, columns: Ints) -> None:
    exact = np.array([Decimal(value) for value in shift[columns].tolist()])
    products += exact[:, None] * products[0]
    products += products[:, :1] * exact


def _sweep(products: NDArray[np.object_], pivot: int) -> None:
    """Regress every other column on one, in place."""
    size, row = products[pivot, pivot], products[pivot].copy()
    shares = row / size
    products -= row[:, None] * shares
    products[pivot] = products[:, pivot] = shares
    products[pivot, pivot] = -1 / size
