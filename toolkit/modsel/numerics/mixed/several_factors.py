"""What the ways of eliminating nested or crossed groupings have in common."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from modsel.numerics.arrays import Floats
from modsel.numerics.mixed.effects import Effects, Eliminated, Slopes, Term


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
