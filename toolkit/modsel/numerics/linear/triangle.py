"""Reduces any number of rows to one small triangular factor.

For a weighted matrix M = [X y], the factor is the upper triangle R with R'R = M'M. Every least
squares problem on a subset of the columns can be solved from R alone.

Notes
-----
When the first column is the intercept, the others are shifted to near their means first. The shift
changes only the first row of R, so it is undone exactly, and a large offset costs no accuracy.

Cross-products are several times faster than Householder QR, but square the condition number. They
are used for large inputs only, and only when their own factor shows that little was lost.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from operator import iadd

import numpy as np

from modsel.jobs import progress, run_jobs, single_threaded_blas
from modsel.numerics.arrays import Floats

_BLOCK_CELLS = 360_000  # stays in cache, yet gives threads long spells without the GIL
_SMALL_WORK = 200_000
_THREADED_CELLS = 2_000_000
_TASK_WORK = 4_000_000_000
#: Partial results held at one time take no more cells than this, unless there are only two.
_HELD_CELLS = 8_000_000
#: Triangles wider than this are inverted by halves.
_NARROW = 64
#: The largest variance inflation, the response's included, that cross-products may meet.
_MAX_INFLATION = 1e4


@dataclass(frozen=True, slots=True, eq=False)
class Rows:
    """A stretch of rows. ``fill(rows, out)`` writes them, one column to each row of ``out``."""

    count: int
    width: int
    fill: Callable[[slice, Floats], None]
    weights: Floats | None = None

    @classmethod
    def of(cls, columns: Floats, weights: Floats | None = None) -> "Rows":
        return cls(
            columns.shape[1], len(columns), lambda i, out: np.copyto(out, columns[:, i]), weights
        )

    def blocks(self, shift: Floats | None, span: range, size: int = 0) -> Iterator[Floats]:
        """Yield shifted and weighted blocks, each valid until the next."""
        size = size or max(_BLOCK_CELLS // max(self.width, 1), min(4 * self.width, 2048), 512)
        buffer = np.empty(self.width * min(size, len(span)))
        for start in span[::size]:
            rows = slice(start, min(start + size, span.stop))
            block = buffer[: self.width * (rows.stop - start)].reshape(
                self.width, rows.stop - start
            )
            self.fill(rows, block)
            yield _prepared(block, shift, None if self.weights is None else self.weights[rows])

    def centre(self) -> Floats:
        """Estimate each column's weighted mean from a sample of rows; 0 for the intercept."""
        sample = slice(0, self.count, max(1, self.count // 256) | 1)
        block = np.empty((self.width, len(range(self.count)[sample])))
        self.fill(sample, block)
        return _means(block, None if self.weights is None else self.weights[sample])


def _prepared(block: Floats, shift: Floats | None, weights: Floats | None) -> Floats:
    if shift is not None:
        block -= shift[:, None]
    if weights is not None:
        block *= np.sqrt(weights)
    return block


def _means(block: Floats, weights: Floats | None) -> Floats:
    if weights is None:
        means = np.add.reduce(block, axis=1) / block.shape[1]
    else:
        means = block @ weights / (weights.sum() or 1.0)
    means[0] = 0.0
    return means


def triangulate(stretches: Iterable[Rows], intercept: bool) -> Floats:
    """Return the triangular factor of all the rows."""
    factor, shift = None, None
    for rows in stretches:
        if rows.count * rows.width**2 > _SMALL_WORK:
            shift = rows.centre() if intercept and shift is None else shift
            part = _of_large(rows, shift)
        else:
            block = np.empty((rows.width, rows.count))
            rows.fill(slice(None), block)
            shift = _means(block, rows.weights) if intercept and shift is None else shift
            part = triangle_of(_prepared(block, shift, rows.weights).T)
        factor = part if factor is None else _merged([factor, part])
    assert factor is not None
    if shift is not None:
        factor[0] += factor[0, 0] * shift
    return factor


def triangle_of(matrix: Floats) -> Floats:
    """Return the square R of a matrix's QR decomposition, keeping the columns in order."""
    height, width = matrix.shape
    packed = np.linalg.qr(matrix, "raw")[0].T
    if height < width:
        packed = np.vstack([packed, np.zeros((width - height, width))])
    return packed[:width] * _upper(width) if width <= 4 * _NARROW else np.triu(packed[:width])


def log_determinant(columns: Floats) -> float:
    """Return log det(X'X) of some independent columns."""
    return float(2 * np.log(np.abs(triangle_of(columns).diagonal())).sum())


def invert(triangle: Floats) -> Floats:
    """Invert upper triangles. No row is ever swapped, so this is plain back-substitution."""
    if (width := triangle.shape[-1]) <= _NARROW:
        return np.asarray(np.linalg.inv(triangle), np.float64)
    # NumPy's inverse does not know of the zeros, and would take four times the work and memory.
    inverse, half = np.zeros(triangle.shape), width // 2
    first = inverse[..., :half, :half] = invert(triangle[..., :half, :half])
    last = inverse[..., half:, half:] = invert(triangle[..., half:, half:])
    inverse[..., :half, half:] = -(first @ triangle[..., :half, half:]) @ last
    return inverse


def safe_cholesky(products: Floats, squares: Floats) -> Floats | None:
    """Factor cross-products, unless too little is new in a column beside its sum of ``squares``."""
    found = safe_factors(products, squares)
    return found[0] if found else None


def safe_factors(products: Floats, squares: Floats) -> tuple[Floats, Floats] | None:
    """Return the factor of ``safe_cholesky`` with its inverse."""
    try:
        factor = np.asarray(np.linalg.cholesky(products, upper=True), np.float64)
    except np.linalg.LinAlgError:
        return None
    root = invert(factor)
    return (factor, root) if (np.vecdot(root, root) * squares < _MAX_INFLATION).all() else None


@lru_cache(maxsize=128)
def _upper(width: int) -> Floats:
    return np.tri(width).T


def _merged(factors: list[Floats]) -> Floats:
    return factors[0] if len(factors) == 1 else triangle_of(np.vstack(factors))


def _of_large(rows: Rows, shift: Floats | None) -> Floats:
    with single_threaded_blas():
        factor = _by_cross_products(rows, shift) if rows.count >= rows.width else None
        if factor is None:
            return _in_parallel(rows, partial(_by_reflections, rows, shift), _merged, rows.width)
    return factor


def _in_parallel(
    rows: Rows,
    work: Callable[[range], Floats],
    merge: Callable[[list[Floats]], Floats],
    least_rows: int,
) -> Floats:
    """Share the rows out in parts, and merge the results of each few as soon as they are in."""
    if rows.count * rows.width < _THREADED_CELLS:
        return work(range(rows.count))
    # The parts do not depend on the number of cores, so neither does the last digit.
    size = -(-rows.count // max(4, rows.count * rows.width**2 // _TASK_WORK))
    size = max(size, 2 * least_rows)
    spans = [range(rows.count)[start : start + size] for start in range(0, rows.count, size)]
    at_once, merged = max(2, _HELD_CELLS // rows.width**2), list[Floats]()
    with progress("Fitting", len(spans)) if len(spans) > at_once else nullcontext() as report:
        for start in range(0, len(spans), at_once):
            merged = [merge(merged + run_jobs(work, spans[start:][:at_once], label="Fitting"))]
            if report:
                report(min(start + at_once, len(spans)))
    return merged[0]


def _by_reflections(rows: Rows, shift: Floats | None, span: range) -> Floats:
    factors: list[Floats] = []
    tall = max(min(4 * rows.width, _HELD_CELLS // rows.width), rows.width)
    for block in rows.blocks(shift, span, max(_BLOCK_CELLS // 4 // rows.width, tall)):
        factors.append(triangle_of(block.T))
        if len(factors) * rows.width > block.shape[1]:
            factors = [_merged(factors)]
    return _merged(factors)


def cross_products(block: Floats) -> Floats:
    # BLAS is slow on very few columns, and `@` keeps the GIL when its result is small.
    return np.vecdot(block[:, None], block) if len(block) < 8 else np.dot(block, block.T)


def _by_cross_products(rows: Rows, shift: Floats | None) -> Floats | None:
    def cross(span: range) -> Floats:
        return reduce(iadd, map(cross_products, rows.blocks(shift, span)))

    products = _in_parallel(rows, cross, partial(reduce, iadd), 1024)
    return safe_cholesky(products, products.diagonal())
