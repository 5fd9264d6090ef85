"""Candidates of a model in parts, fitted in batches as subsets of the columns of one problem."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np

from modsel.formula.coding import Coding
from modsel.formula.components import unmark
from modsel.formula.design import Design
from modsel.jobs import run_jobs
from modsel.models.candidates import Candidates
from modsel.models.classical.column_pool import codings_used
from modsel.models.laplace.estimated import EstimatedParts
from modsel.models.laplace.model import Prepared
from modsel.models.parameters import Component
from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.laplace.batches import chance_gain, fit_subsets
from modsel.numerics.search.goal import Goal, Search, SubsetLimits
from modsel.numerics.search.results import Scores

if TYPE_CHECKING:
    from concurrent.futures import Executor


@dataclass(eq=False)
class LaplaceCandidates(Candidates[EstimatedParts]):
    """The rows are sorted and the columns evaluated once, and no candidate's model is built."""

    _pool: Prepared | None = field(default=None, init=False)
    #: The parameters, in the pool's columns, at which each candidate was scored.
    _maxima: dict[bytes, Floats] = field(default_factory=dict, init=False)

    def scores(self, present: Bools, executor: "Executor | None" = None) -> Scores:
        users = self._codings(present)
        if users is None or not len(present):
            return super().scores(present, executor)
        pool = self._pooled(users)
        if pool.problem.has_rounded_copy:
            # The pool has lost a column that some subsets need.
            return super().scores(present, executor)
        masks = []
        for component, design in pool.designs.items():
            masks.append(np.zeros((len(present), design.width), bool))
            masks[-1][:, : design.intercept] = True
            for coding, span in zip(design.codings, design.spans, strict=True):
                if coding in users[component]:
                    masks[-1][:, span] = users[component][coding][:, None]
        unlisted = "dispersion" not in pool.designs and len(pool.problem.kept[2])
        included = np.hstack([*masks, np.ones((len(present), int(unlisted)), bool)])
        tasks = [included[batch] for batch in pool.problem.batches(len(present))]
        work = partial(fit_subsets, pool.problem)
        fitted = run_jobs(work, tasks, executor=executor, label="Fitting models")
        loglik, k, parameters = map(np.concatenate, zip(*fitted, strict=True))
        reached = ~np.isnan(loglik)
        self._maxima.update(
            zip(map(np.ndarray.tobytes, present[reached]), parameters[reached], strict=True)
        )
        scores = Scores.of_likelihoods(loglik, k, k - (self.fit.k - self.fit.rank))
        if (hard := ~reached).any():
            for own, alone in zip(scores, super().scores(present[hard], executor), strict=True):
                own[hard] = alone
        return scores

    def best(self, limits: SubsetLimits, goal: Goal, executor: "Executor | None") -> Search | None:
        slack = chance_gain(self.fit.prepared.problem, self.fit.found.point)
        return super().best(limits, replace(goal, slack=slack), executor)

    def refitted(self, row: Bools) -> EstimatedParts:
        """Start at the maximum that ranked the candidate, which spares the search for it."""
        if (maximum := self._maxima.get(row.tobytes())) is None:
            return super().refitted(row)
        model, frame = self.fit.model.with_formula(self.formula(row)), self.fit.frame
        prepared, pool = model.prepare(frame), self._pool or self.fit.prepared
        start = prepared.problem.carried_over(pool.problem, maximum)
        fit = model.fit_prepared(frame, prepared, start).with_c_hat(self.fit.c_hat)
        return cast(EstimatedParts, fit)

    def _codings(self, present: Bools) -> dict[Component, dict[Coding, Bools]] | None:
        """Mark the candidates that use each coding. None if the fit lacks a term's part."""
        sides = [unmark(term, self.scope) for term in self.terms]
        parts, users = self.fit.parameters.parts, {}
        if not all(side in parts for side, _ in sides):
            return None
        for component, design in parts.items():
            own = [i for i, (side, _) in enumerate(sides) if side == component]
            users[component] = codings_used(design, [sides[i][1] for i in own], present[:, own])
        return users

    def _pooled(self, users: dict[Component, dict[Coding, Bools]]) -> Prepared:
        pool = self._pool or self.fit.prepared
        if not all(users[c].keys() <= set(design.codings) for c, design in pool.designs.items()):
            designs = {
                c: Design(old.frame, old.formula, list(dict.fromkeys([*old.codings, *users[c]])))
                for c, old in pool.designs.items()
            }
            pool = self._pool = self.fit.model.prepare(self.fit.frame, designs)
            self._maxima.clear()
        return pool

    @property
    def seconds(self) -> float:
        return 3e-4 + 1e-7 * self.fit.nobs * self.fit.k

    @property
    def quick_count(self) -> int:
        """Averaging builds each candidate's fit, which takes longer than ranking it."""
        return min(max(int(5 / (5e-3 + 2 * self.seconds)), 64), 1024)
