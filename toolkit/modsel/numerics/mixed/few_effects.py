"""Eliminating several grouping factors with few groups, as one small dense problem.

Notes
-----
All the effects together have columns Z = QR, and the algebra is that of a single group in
``one_factor``.
"""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.mixed.effects import (
    BATCH_CELLS,
    Effects,
    Eliminated,
    Slopes,
    Sums,
    Term,
    paired,
)


class SeveralFactors(Effects):
    """The effects of nested or crossed groupings."""

    def __init__(self, terms: Sequence[Term], sizes: tuple[int, ...]) -> None:
        super().__init__(terms, sizes)
        self.spans = list(map(slice, self.starts, self.starts[1:]))
        #: For each parameter, the pairs of spans that E_k exchanges.
        self.exchanges = [
            [(self.spans[a], self.spans[b]) for a, b in dict.fromkeys([(i, j), (j, i)])]
            for i, j in zip(
                self.parameters.rows.tolist(), self.parameters.columns.tolist(), strict=True
            )
        ]

    def exchanged(self, matrices: Floats) -> Floats:
        """Multiply by every E_k, which makes a second axis."""
        products = np.zeros((len(matrices), len(self.exchanges), *matrices.shape[1:]))
        for k, pairs in enumerate(self.exchanges):
            for to, source in pairs:
                products[:, k, to] = matrices[:, source]
        return products


def stacked(totals: Sequence[Floats]) -> Floats:
    """Arrange terms' totals with one row for each effect."""
    return np.concatenate([total.mT.reshape(-1, total.shape[1]) for total in totals])


class SeveralEliminated(Eliminated):
    effects: SeveralFactors

    @abstractmethod
    def all_scores(self) -> Floats:
        """Return U for every problem."""

    @abstractmethod
    def times(self, columns: Floats) -> Floats:
        """Multiply by P, for an array of (problem, parameter, effect, column)."""

    def slopes(self, transform: Floats, *, whole: bool, fixed: bool) -> Slopes:
        plain = self.all_scores()
        scores = plain @ (transform if whole else transform[:, :, -1:])
        moved = self.effects.exchanged(scores)
        if whole:
            forms = scores.mT[:, None] @ moved
        else:
            forms = (moved[..., 0] @ plain @ transform)[:, :, None]
        moved = moved if fixed else moved[..., -1:]
        weighed = self.times(moved)
        response = moved[..., -1] @ weighed[..., -1].mT
        flat = (*moved.shape[:2], moved.shape[2] * (moved.shape[3] - 1))
        others = moved[..., :-1].reshape(flat) @ weighed[..., :-1].reshape(flat).mT
        return Slopes(self.traces(), forms, response, others)

    def scores(self) -> Floats:
        return self.all_scores()[0]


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

    def sums(self, totals: Sequence[Floats], products: Floats) -> Sums:
        between = paired(self._to_coordinates @ stacked(totals), len(products))
        return Sums(between, products - between.mT @ between)

    def eliminate(self, factors: Floats, sums: Sums) -> Eliminated:
        return _FewEliminated(self, factors, sums)

    def batch(self, width: int) -> int:
        count = self.starts[-1]
        return BATCH_CELLS // (len(self.exchanges) * max(count, width) ** 2) + 1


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
        self.products = sums.within + sums.between.mT @ self._shrunk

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
