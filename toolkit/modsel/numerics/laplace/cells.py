"""Sorts rows into cells, and moves sums and effects between rows and cells.

A cell is a run of rows that share their level of every grouping factor. Each cell carries its own
copy of the random effects that reach it, so all the algebra is on arrays whose last axis runs over
cells, and no matrix of rows by groups is ever made.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.mixed.groups import is_within


class Runs:
    """Consecutive runs along the last axis, marked by where each starts."""

    def __init__(self, starts: Ints, size: int) -> None:
        self.starts, self.size = starts, size
        self.lengths = np.concatenate([starts[1:], [size]]) - starts
        self.trivial = len(starts) == size

    def sum(self, values: Floats) -> Floats:
        return values if self.trivial else np.add.reduceat(values, self.starts, axis=-1)

    def repeat(self, values: Floats) -> Floats:
        return values if self.trivial else values.repeat(self.lengths, axis=-1)


class Cells:
    """The random effects' columns ``z`` over sorted rows. None stands for intercepts alone."""

    def __init__(self, runs: Runs, z: Floats | None, width: int) -> None:
        self.runs, self.z, self.width = runs, z, width
        if z is not None:
            first, second = self._pairs = np.triu_indices(width)
            self._products = z[first] * z[second]
            self._twice = (2.0 - (first == second))[:, None]
            self._pair_of = np.empty((width, width), np.intp)
            self._pair_of[first, second] = self._pair_of[second, first] = range(len(first))

    def vectors(self, weights: Floats) -> Floats:
        """Sum ``weight * z`` in each cell."""
        if self.z is not None:
            return self.runs.sum(weights[..., None, :] * self.z)
        sums = self.runs.sum(weights)[..., None, :]
        return sums if self.width == 1 else sums.repeat(self.width, axis=-2)

    def matrices(self, weights: Floats) -> Floats:
        """Sum ``weight * z z'`` in each cell."""
        if self.z is not None:
            return self.runs.sum(weights[..., None, :] * self._products).take(self._pair_of, -2)
        sums = self.vectors(weights)[..., None, :, :]
        return sums if self.width == 1 else sums.repeat(self.width, axis=-3)

    def linear(self, effects: Floats) -> Floats:
        """Return ``z' b`` for each row, from its cell's vector."""
        if self.z is None:
            return self.runs.repeat(effects[..., 0, :] if self.width == 1 else effects.sum(-2))
        return _weighted_sum(self.runs.repeat(effects), self.z)

    def quadratic(self, matrices: Floats) -> Floats:
        """Return ``z' S z`` for each row, from its cell's symmetric matrix."""
        if self.z is None:
            return self.linear(matrices[..., 0, :, :] if self.width == 1 else matrices.sum(-3))
        halves = matrices[..., self._pairs[0], self._pairs[1], :] * self._twice
        return _weighted_sum(self.runs.repeat(halves), self._products)

    @cached_property
    def blocks(self) -> list[tuple[slice, slice, "Cells"]]:
        """Stretches of whole cells that fit in the processor's cache: rows, cells and contents."""
        starts, size = self.runs.starts, self.runs.size
        if size <= _BLOCK_ROWS:
            return [(slice(None), slice(None), self)]
        cuts = np.unique(np.searchsorted(starts, [*range(0, size, _BLOCK_ROWS), size]))
        edges, blocks = np.append(starts, size), []
        for first, last in pairwise(cuts.tolist()):
            rows = slice(int(edges[first]), int(edges[last]))
            runs = Runs(starts[first:last] - rows.start, rows.stop - rows.start)
            z = None if self.z is None else self.z[:, rows]
            blocks.append((rows, slice(first, last), Cells(runs, z, self.width)))
        return blocks


_BLOCK_ROWS = 8192


def _weighted_sum(values: Floats, columns: Floats) -> Floats:
    total: Floats = np.einsum("...an,an->...n", values, columns)
    return total


@dataclass(frozen=True)
class Hierarchy:
    """How the grouping factors lie in one another.

    Attributes
    ----------
    terms : list of int
        The random terms from the most levels to the fewest, which is the order of elimination.
    merges : list of Runs
        One for each leading term that is nested in all the later ones: how its levels join into
        the cells of those. The terms that are left over are crossed.
    levels : list of array
        Each term's level in each cell, in the order of ``terms``.
    """

    order: Ints
    cells: Runs
    terms: list[int]
    merges: list[Runs]
    levels: list[Ints]

    @classmethod
    def of(cls, codes: Sequence[Ints]) -> "Hierarchy":
        counts = [np.count_nonzero(np.bincount(code)) for code in codes]
        terms = sorted(range(len(codes)), key=lambda term: -counts[term])
        ranked = [codes[term] for term in terms]
        nested = 0
        while nested < len(ranked) and all(
            is_within(ranked[nested], other) for other in ranked[nested + 1 :]
        ):
            nested += 1
        keys = [*ranked[:nested], *reversed(ranked[nested:])]
        # Narrow integers are sorted by counting, in linear time.
        order = np.lexsort([key.astype(np.min_scalar_type(key.max())) for key in keys])
        ranked = [code[order] for code in ranked]
        changes: list[Bools] = [np.zeros(len(order), bool)]
        changes[0][0] = True
        for code in reversed(ranked):
            changes.insert(0, changes[0].copy())
            changes[0][1:] |= code[1:] != code[:-1]
        starts = [np.flatnonzero(change) for change in changes[: max(nested, 1)]]
        merges = [
            Runs(np.flatnonzero(changes[k + 1][starts[k]]), len(starts[k])) for k in range(nested)
        ]
        levels = [code[starts[0]] for code in ranked]
        return cls(order, Runs(starts[0], len(order)), terms, merges, levels)
