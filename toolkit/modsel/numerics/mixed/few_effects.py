"""Eliminating several grouping factors with few groups, as one small dense problem.

Notes
-----
All the effects together have columns Z = QR, and the algebra is that of a single group in
``one_factor``.

That takes few calls of numpy, but the cube of the number of effects for every problem. A large
batch is therefore handed to ``blocked``, which takes more calls and much less arithmetic.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property

import numpy as np

from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.mixed.blocked import Blocked
from modsel.numerics.mixed.effects import (
    BATCH_CELLS,
    LARGE_RATIO,
    Effects,
    Eliminated,
    Sums,
    Term,
    paired,
)
from modsel.numerics.mixed.several_factors import SeveralEliminated, SeveralFactors, stacked

#: Blocks are the quicker once the dense derivatives of a batch would hold so many numbers.
_WORTH_BLOCKS = 40_000


class FewEffects(SeveralFactors):
    def __init__(self, terms: Sequence[Term], sizes: tuple[int, ...]) -> None:
        super().__init__(terms, sizes)
        count = self.starts[-1]
        columns = [(t.codes, t.groups, column) for t in terms for column in t.columns]
        products = np.zeros((count, count))
        for i, (codes, groups, column) in enumerate(columns):
            for j, (others, across, other) in enumerate(columns[: i + 1]):
                table = np.bincount(codes * across + others, column * other, groups * across)
                products[self.spans[i], self.spans[j]] = table.reshape(groups, across)
        values, vectors = np.linalg.eigh(products)
        used = values > 1e-13 * values[-1]
        lengths, vectors = np.sqrt(values[used])[:, None], vectors[:, used].T
        self.root, self._to_coordinates = vectors * lengths, vectors / lengths
        #: Each R E_k R', flattened.
        spread = self.root @ self.exchanged(self.root.T[None])[0]
        self.spread = spread.reshape(len(spread), -1)
        #: Once ``condensed``, the same effects in blocks, and the sums of Q's columns for those.
        self._in_blocks: tuple[Blocked, Sums] | None = None

    def sums(self, totals: Sequence[Floats], products: Floats) -> Sums:
        between = paired(self._to_coordinates @ stacked(totals), len(products))
        return Sums(between, products - between.mT @ between)

    def eliminate(self, factors: Floats, sums: Sums) -> Eliminated:
        many = len(factors) * self.spread.size > _WORTH_BLOCKS
        # With a huge variance the two ways round differently, and a refit would take this one.
        if self._in_blocks and many and np.abs(factors).max() < LARGE_RATIO:
            (blocked, basis), (between, within) = self._in_blocks, sums
            within = within + between.mT @ basis.within @ between
            return blocked.eliminate(factors, Sums(basis.between @ between, within))
        return _FewEliminated(self, factors, sums)

    def batch(self, width: int) -> int:
        if self._in_blocks:
            return self._in_blocks[0].batch(width)
        count = self.starts[-1]
        return BATCH_CELLS // (len(self.exchanges) * max(count, width) ** 2) + 1

    def condensed(self, sums: Sums) -> tuple[Effects, Sums]:
        """Prepare the blocks, which reads the rows once more."""
        blocked = Blocked(self.terms, tuple(s.stop - s.start for s in self.parameters.spans))
        # Z'Q is R', so R holds the totals of Q's columns.
        rank = len(self.root)
        ends = np.cumsum([len(term.columns) * term.groups for term in self.terms])
        totals = [
            part.reshape(rank, -1, term.groups).swapaxes(0, 1).copy()
            for term, part in zip(self.terms, np.split(self.root, ends[:-1], axis=1), strict=True)
        ]
        prepared = copy(self)
        prepared._in_blocks = blocked, blocked.sums(totals, np.eye(rank)[None])
        return prepared, sums


class _FewEliminated(SeveralEliminated):
    effects: FewEffects

    def __init__(self, effects: FewEffects, factors: Floats, sums: Sums) -> None:
        self.effects, parameters, rank = effects, effects.parameters, len(effects.root)
        self._factor = factors[0]
        total = (factors @ factors.mT)[:, parameters.rows, parameters.columns] @ effects.spread
        total[:, :: rank + 1] += 1.0
        total = total.reshape(-1, rank, rank)
        self.log_determinant = np.linalg.slogdet(total)[1]
        self._shrinkage = np.linalg.inv(total)
        self._shrunk = self._shrinkage @ sums.between
        products = sums.between.mT @ self._shrunk
        # With a huge variance, the triangles differ by rounding enough to spoil the residuals' sum
        # of squares, if only one of them is read.
        self.products = sums.within + (products + products.mT) / 2

    @cached_property
    def _precision(self) -> Floats:
        return self.effects.root.T @ self._shrinkage @ self.effects.root

    def all_scores(self) -> Floats:
        return self.effects.root.T @ self._shrunk

    def times(self, columns: Floats) -> Floats:
        return self._precision[:, None] @ columns

    def traces(self) -> Floats:
        return self._shrinkage.reshape(len(self._shrinkage), -1) @ self.effects.spread.T

    def curvature(self) -> Floats:
        moved = self.effects.exchanged(self._precision)
        flat = (*moved.shape[:2], -1)
        return moved.reshape(flat) @ moved.mT.reshape(flat).mT

    @cached_property
    def _conditional(self) -> Floats:
        """Λ(I + Λ'Z'ZΛ)⁻¹Λ' for Ψ = ΛΛ', in which a large variance costs no accuracy."""
        groups = self.effects.groups
        column = np.arange(len(groups)).repeat(groups)
        group = np.concatenate([np.arange(count) for count in groups])
        factor = self._factor[np.ix_(column, column)] * (group[:, None] == group)
        spread = self.effects.root @ factor
        return factor @ np.linalg.solve(np.eye(len(factor)) + spread.T @ spread, factor.T)

    def covariance(self, first: Ints, second: Ints) -> Floats:
        return self._conditional[first, second]
