"""Fits the candidates of a linear model that has a factor of many levels."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.linear.deferred import Deferred
from modsel.numerics.linear.group_solution import GroupedSolution, solve_groups
from modsel.numerics.linear.groups import GroupedFactor
from modsel.numerics.search.linear_solver import LinearSolver
from modsel.numerics.search.results import Errors, Neighbours, Scores

if TYPE_CHECKING:
    from concurrent.futures import Executor


@dataclass(frozen=True, eq=False)
class GroupedSolver(LinearSolver):
    """A candidate has all of that factor's dummies or none, so one of two small solvers fits it.

    The whole triangular ``factor`` is built only for what cannot do without it.
    """

    groups: GroupedFactor = field(kw_only=True)

    factor = Deferred()

    @property
    def width(self) -> int:
        return self.groups.width

    @property
    def _lengths(self) -> Floats:
        return self.groups.lengths

    def _of_others(self, factor: Floats) -> LinearSolver:
        floors = self.floors[self.groups.others]
        return LinearSolver(factor, self.nobs, self.log_weights, self.tol, self.conventions, floors)

    @cached_property
    def pooled(self) -> LinearSolver:
        """The solver of the other columns, for candidates without the dummies."""
        return self._of_others(self.groups.pooled)

    @cached_property
    def adjusted(self) -> LinearSolver:
        """The solver of the other columns, for candidates with the dummies."""
        return self._of_others(self.groups.adjusted)

    def solution(self, mask: Bools | None = None) -> GroupedSolution:
        """Fit one model that has the dummies, by default that of all columns."""
        others = self.groups.others
        columns = None if mask is None else np.flatnonzero(mask[others[:-1]])
        return solve_groups(self.groups, self.floors[others], columns)

    @cached_property
    def _rounding_rss(self) -> float:
        return self.pooled._rounding_rss

    @cached_property
    def _perfect_rank(self) -> int:
        return self.adjusted._perfect_rank + int(np.count_nonzero(self.groups.sizes[1:]))

    def scores(self, masks: Bools, executor: "Executor | None" = None) -> Scores:
        span = self.groups.span
        dummies = masks[:, span.start : span.stop]
        having, others = dummies[:, 0], masks[:, self.groups.others[:-1]]
        if (dummies != having[:, None]).any():
            return super().scores(masks)
        rss, rank = np.empty(len(masks)), having * np.count_nonzero(self.groups.sizes[1:])
        for solver, models in [(self.adjusted, having), (self.pooled, ~having)]:
            if models.any():
                found = solver.scores(others[models])
                rss[models] = found.deviance
                rank[models] += found.rank
        return self.scored(rss, rank)

    def errors(self, masks: Bools) -> Errors:
        span, others = self.groups.span, self.groups.others[:-1]
        having = masks[:, span.start]
        if (masks[:, span.start : span.stop] != having[:, None]).any():
            return super().errors(masks)
        shape = masks.shape
        found = Errors(
            np.zeros(shape), np.zeros(shape, bool), np.zeros(shape), np.empty(len(masks))
        )
        if not having.all():
            *parts, found.dispersion[~having] = self.pooled.errors(masks[~having][:, others])
            for array, values in zip(found, parts, strict=False):
                array[np.ix_(~having, others)] = values
        for model in np.flatnonzero(having).tolist():
            own = self.solution(masks[model])
            found.coef[model], found.kept[model] = own.coef, own.kept
            found.variances[model] = own.variances
            found.dispersion[model] = own.rest.rss / (self.nobs - int(own.kept.sum()) or np.nan)
        return found

    def sweeper(self, centred: bool, first_size: int) -> None:
        return None

    def neighbours(self, models: Neighbours) -> Scores:
        return self.scores(models.masks(self.width))
