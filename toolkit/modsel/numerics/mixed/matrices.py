"""The few operations that the blocked factorisation needs, on dense and sparse matrices alike.

A dense matrix may have a first axis for a batch of problems. A sparse one is always single.
"""

from typing import Any, TypeAlias

import numpy as np
import scipy

from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.linear.triangle import invert

#: A numpy array or one of scipy's sparse arrays.
Matrix: TypeAlias = Any
#: With more rows than this, LAPACK is the quicker however many matrices there are.
_SMALL = 32


def assembled(
    values: Floats, rows: Ints, columns: Ints, shape: tuple[int, int], *, dense: bool
) -> Matrix:
    """Build a matrix, adding up the values that share a place."""
    if dense:
        return np.bincount(rows * shape[1] + columns, values, shape[0] * shape[1]).reshape(shape)
    places = (rows.astype(np.int32), columns.astype(np.int32))
    return scipy.sparse.csr_array((values, places), shape)


def as_dense(matrix: Matrix) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def flipped(matrix: Matrix) -> Matrix:
    return matrix.mT if isinstance(matrix, np.ndarray) else matrix.T


def inner(first: Matrix, second: Matrix) -> Floats:
    """Return the sum of the products of two matrices' entries."""
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return np.einsum("...ij,...ij->...", first, second)
    return (first * second).sum()


def flanked(left: list[Floats], matrix: Matrix, right: list[Floats], groups: list[int]) -> Matrix:
    """Multiply on both sides, by a small block for each term that all its groups share."""
    if all(block.shape[-1] == 1 for block in left):
        by_row, by_column = (np.concatenate(b, -1).repeat(groups, -1) for b in (left, right))
        if isinstance(matrix, np.ndarray):
            scaled = matrix * by_column
            scaled *= by_row.mT
            return scaled
        scaled = matrix.tocsr(copy=True)
        scaled.data *= by_row[0].repeat(np.diff(scaled.indptr)) * by_column[0, scaled.indices]
        return scaled
    half = _shared_times([block.mT for block in right], flipped(matrix), groups)
    return _shared_times(left, flipped(half), groups)


def _shared_times(blocks: list[Floats], matrix: Matrix, groups: list[int]) -> Matrix:
    pairs = list(zip(blocks, groups, strict=True))
    if not isinstance(matrix, np.ndarray):
        return block_diagonal([b[..., None].repeat(count, axis=2) for b, count in pairs]) @ matrix
    result, start = np.empty(matrix.shape), 0
    for block, count in pairs:
        rows = np.s_[..., start : (start := start + block.shape[-1] * count), :]
        shape = (*block.shape[:-1], -1)
        np.matmul(block, matrix[rows].reshape(shape), out=result[rows].reshape(shape))
    return result


def blocks_times(blocks: Floats, matrix: Matrix) -> Matrix:
    """Multiply by a block for each group, given as (i, j, group); rows are numbered likewise."""
    size, count = blocks.shape[-2:]
    if isinstance(matrix, np.ndarray):
        stacked = matrix.reshape(*matrix.shape[:-2], size, count, -1)
        product = np.einsum("...ijg,...jgr->...igr", blocks, stacked)
        return product.reshape(*product.shape[:-3], *matrix.shape[-2:])
    if size == 1:
        scaled = matrix.data * np.repeat(blocks[0, 0], np.diff(matrix.indptr))
        return scipy.sparse.csr_array((scaled, matrix.indices, matrix.indptr), matrix.shape)
    return block_diagonal([blocks]) @ matrix


def block_diagonal(terms: list[Floats]) -> Matrix:
    """Lay out sparsely the blocks of several terms, each given as (i, j, group)."""
    rows, columns, start = [], [], 0
    for blocks in terms:
        size, _, count = blocks.shape
        own = np.broadcast_to(start + np.arange(size * count).reshape(size, count), blocks.shape)
        rows.append(own.swapaxes(0, 1).ravel())
        columns.append(own.ravel())
        start += size * count
    values = np.concatenate([blocks.ravel() for blocks in terms])
    places = np.concatenate(rows), np.concatenate(columns)
    return assembled(values, *places, (start, start), dense=False)


def row_products(left: Matrix, first: Ints, right: Matrix, second: Ints) -> Floats:
    """Return the inner products of the ``first`` rows of one matrix and ``second`` of another."""
    if isinstance(left, np.ndarray):
        return np.vecdot(left.take(first, axis=-2), right.take(second, axis=-2))
    picked = left[first].tocoo()
    if not picked.nnz:
        return np.zeros(len(first))
    products = picked.data * right[second[picked.row], picked.col]
    return np.bincount(picked.row, products, len(first)).astype(np.float64)


def _many_and_small(matrices: Floats) -> bool:
    """Tell whether a loop over the rows of a batch is quicker than a call of LAPACK for each."""
    return matrices.ndim == 3 and matrices.shape[1] <= min(len(matrices) / 2, _SMALL)


def invert_lower(triangles: Floats) -> Floats:
    """Invert a batch of lower triangles."""
    if not _many_and_small(triangles):
        return invert(triangles.mT).mT
    rows = np.ascontiguousarray(triangles.transpose(1, 2, 0))
    inverse = np.zeros_like(rows)
    for i, row in enumerate(rows):
        inverse[i, i] = 1 / row[i]
        inverse[i, :i] = np.einsum("kb,kjb->jb", row[:i], inverse[:i, :i]) / -row[i]
    return np.ascontiguousarray(inverse.transpose(2, 1, 0)).mT


def invert_one_plus(matrices: Floats) -> tuple[Floats, Floats]:
    """Return the inverse of I + A, which may overwrite a dense A, and its log-determinant."""
    matrices = np.ascontiguousarray(matrices.mT if matrices.flags.f_contiguous else matrices)
    size = matrices.shape[-1]
    diagonal = np.einsum("...ii->...i", matrices)
    diagonal += 1.0
    if _many_and_small(matrices):
        roots = np.asarray(np.linalg.cholesky(matrices), np.float64)
        halves = invert_lower(roots)
        return halves.mT @ halves.copy(), 2 * np.log(roots.diagonal(0, 1, 2)).sum(axis=1)
    pivots = np.empty((diagonal.size // size, size))
    for matrix, own in zip(matrices.reshape(-1, size, size), pivots, strict=True):
        root, failed = scipy.linalg.lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
        own[:] = root.diagonal()
        scipy.linalg.lapack.dpotri(root, lower=True, overwrite_c=True)
    # A strip at a time, since transposing a large matrix at once misses the cache.
    for start in range(0, size, 64):
        stop = start + 64
        matrices[..., stop:, start:stop] = matrices[..., start:stop, stop:].mT
        corner = matrices[..., start:stop, start:stop]
        corner += corner.mT
    diagonal /= 2
    return matrices, 2 * np.log(pivots).sum(axis=1)


class Components:
    """The sets of effects that no row links with each other, as in a nested design."""

    def __init__(self, labels: Ints) -> None:
        sizes = np.bincount(labels)
        order = np.lexsort((labels, sizes[labels]))
        widths, counts = np.unique(sizes, return_counts=True)
        members = np.split(order, np.cumsum(widths * counts)[:-1])
        self._shapes = [(int(n), int(w), int(w)) for n, w in zip(counts, widths, strict=True)]
        grids = [
            np.broadcast_to(part.reshape(shape[0], 1, -1), shape)
            for part, shape in zip(members, self._shapes, strict=True)
        ]
        self._rows = np.concatenate([grid.mT.ravel() for grid in grids])
        self._columns = np.concatenate([grid.ravel() for grid in grids])

    def invert_one_plus(self, matrix: Matrix) -> tuple[Matrix, float]:
        """Return the inverse of I + a sparse matrix, and its log-determinant."""
        # scipy resets the flags of an index, which numpy forbids if it was read from a pickle.
        rows, columns = self._rows.copy(), self._columns.copy()
        entries = matrix.tocsr()[rows, columns] + (rows == columns)
        logarithm, start = 0.0, 0
        for shape in self._shapes:
            blocks = entries[start : start + np.prod(shape)].reshape(shape)
            logarithm += float(np.linalg.slogdet(blocks)[1].sum())
            blocks[:] = np.linalg.inv(blocks)
            start += blocks.size
        return assembled(entries, rows, columns, matrix.shape, dense=False), logarithm
