"""The few operations that the blocked factorisation needs, on dense and sparse matrices alike."""

from typing import Any, TypeAlias

import numpy as np
import scipy

from modsel.numerics.arrays import Floats, Ints

#: A numpy array or one of scipy's sparse arrays.
Matrix: TypeAlias = Any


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


def inner(first: Matrix, second: Matrix) -> float:
    """Return the sum of the products of two matrices' entries."""
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return float(np.einsum("ij,ij->", first, second))
    return float((first * second).sum())


def flanked(left: list[Floats], matrix: Matrix, right: list[Floats], groups: list[int]) -> Matrix:
    """Multiply on both sides, by a small block for each term that all its groups share."""
    if all(len(block) == 1 for block in left):
        by_row, by_column = (np.ravel(blocks).repeat(groups) for blocks in (left, right))
        if isinstance(matrix, np.ndarray):
            scaled = matrix * by_column
            scaled *= by_row[:, None]
            return scaled
        scaled = matrix.tocsr(copy=True)
        scaled.data *= by_row.repeat(np.diff(scaled.indptr)) * by_column[scaled.indices]
        return scaled
    half = _shared_times([block.T for block in right], matrix.T, groups)
    return _shared_times(left, half.T, groups)


def _shared_times(blocks: list[Floats], matrix: Matrix, groups: list[int]) -> Matrix:
    pairs = list(zip(blocks, groups, strict=True))
    if not isinstance(matrix, np.ndarray):
        return block_diagonal([b[..., None].repeat(count, axis=2) for b, count in pairs]) @ matrix
    result, start = np.empty(matrix.shape), 0
    for block, count in pairs:
        rows, shape = slice(start, start := start + len(block) * count), (len(block), -1)
        np.matmul(block, matrix[rows].reshape(shape), out=result[rows].reshape(shape))
    return result


def blocks_times(blocks: Floats, matrix: Matrix) -> Matrix:
    """Multiply by a block for each group, given as (i, j, group); rows are numbered likewise."""
    size, _, count = blocks.shape
    if isinstance(matrix, np.ndarray):
        stacked = matrix.reshape(size, count, -1)
        return np.einsum("ijg,jgr->igr", blocks, stacked).reshape(matrix.shape)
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
        return np.einsum("ij,ij->i", left[first], right[second])
    picked = left[first].tocoo()
    if not picked.nnz:
        return np.zeros(len(first))
    products = picked.data * right[second[picked.row], picked.col]
    return np.bincount(picked.row, products, len(first)).astype(np.float64)


def invert_dense(matrix: Floats) -> tuple[Floats, float]:
    """Overwrite a positive definite matrix with its inverse, and return its log-determinant too."""
    root, failed = scipy.linalg.lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    logarithm = 2 * float(np.log(root.diagonal()).sum())
    inverse = scipy.linalg.lapack.dpotri(root, lower=True, overwrite_c=True)[0].T
    # A strip at a time, since transposing a large matrix at once misses the cache.
    for start in range(0, len(inverse), 64):
        stop = start + 64
        inverse[stop:, start:stop] = inverse[start:stop, stop:].T
        corner = inverse[start:stop, start:stop]
        corner += corner.T
    inverse.flat[:: len(inverse) + 1] /= 2
    return inverse, logarithm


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
        entries = matrix.tocsr()[self._rows, self._columns] + (self._rows == self._columns)
        logarithm, start = 0.0, 0
        for shape in self._shapes:
            blocks = entries[start : start + np.prod(shape)].reshape(shape)
            logarithm += float(np.linalg.slogdet(blocks)[1].sum())
            blocks[:] = np.linalg.inv(blocks)
            start += blocks.size
        return assembled(entries, self._rows, self._columns, matrix.shape, dense=False), logarithm
