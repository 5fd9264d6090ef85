"""Maximum likelihood fits of many subsets of a linear mixed model's fixed columns."""

from dataclasses import replace

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints, keep_freed_memory
from modsel.numerics.linear.least_squares import solve
from modsel.numerics.mixed.optimum import maximise
from modsel.numerics.mixed.reduced import Reduced


class Subsets:
    """The subsets of some columns, of which ``reduced`` holds those that are not aliased.

    ``factor`` is the triangle of all of them and the response, and a column is aliased if it adds
    no more length than its floor.
    """

    def __init__(self, reduced: Reduced, factor: Floats, floors: Floats) -> None:
        keep_freed_memory()
        self.reduced, self.factor, self.floors = reduced, factor, floors
        self.problem, self.width = reduced.condensed, len(factor) - 1
        #: Each column, as a combination of the orthonormal ones that the engine holds.
        self.columns = reduced.triangle
        if len(reduced.kept) < self.width:
            basis, triangle = np.linalg.qr(factor[:, np.append(reduced.kept, -1)])
            self.columns = (
                basis * np.sign(triangle.diagonal() * self.columns.diagonal())
            ).T @ factor
        self.task_size = min(max(4 * self.problem.effects.batch(len(self.columns)), 16), 4096)

    def fit(
        self, masks: Bools, held: Floats | None = None, start: Floats | None = None
    ) -> tuple[Floats, Ints]:
        """Return each subset's log-likelihood, NaN if it has no maximum, and its rank.

        The other columns have the coefficients ``held``, or else 0. ``start`` is a factor of Ψ.
        """
        if len(self.columns) <= self.width:
            masks = np.array([self._independent(mask) for mask in masks], bool).reshape(masks.shape)
        rank = masks.sum(axis=1)
        if not len(masks):
            return np.empty(0), rank
        places = np.argsort(~masks, axis=1, kind="stable")[:, : rank.max()]
        used = np.arange(rank.max()) < rank[:, None, None]
        basis = np.linalg.qr(self.columns.T[places].mT)[0] * used
        response = self.columns[:, -1] - (0.0 if held is None else held @ self.columns[:, :-1].T)
        response = response[..., None] / abs(self.reduced.triangle[-1, -1])
        columns = np.concatenate([basis, response - basis @ (basis.mT @ response)], axis=2)
        problems = replace(self.problem, df=self.problem.df.repeat(len(masks)), columns=columns)
        _, deviance, reached = maximise(problems, start)
        loglik = self.reduced.loglik(deviance, reml=False)
        return np.where(reached, loglik, np.nan), rank

    def _independent(self, mask: Bools) -> Bools:
        kept = np.zeros(self.width, bool)
        kept[solve(self.factor, self.floors, np.flatnonzero(mask)).kept] = True
        return kept
