"""Candidates of a linear mixed model, fitted together from one set of sums over the groups."""

from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from modsel.errors import ModselError
from modsel.formula.coding import Coding
from modsel.formula.design import Design
from modsel.jobs import run_jobs
from modsel.models.candidates import Candidates
from modsel.models.classical.column_pool import codings_used
from modsel.models.linear.factoring import factored
from modsel.models.mixed.linear_fit import LinearMixedFit
from modsel.models.mixed.linear_options import reduce_rows
from modsel.numerics.arrays import Bools
from modsel.numerics.linear.least_squares import TOLERANCE
from modsel.numerics.mixed.optimum import has_few_groups
from modsel.numerics.mixed.subsets import Subsets
from modsel.numerics.search.results import Scores, slices

if TYPE_CHECKING:
    from concurrent.futures import Executor


class LinearMixedCandidates(Candidates[LinearMixedFit]):
    """Each candidate's columns are combinations of one design's, so no row is read again."""

    reads_rows: ClassVar[bool] = False
    _pool: tuple[dict[Coding, range], Subsets] | None = None

    def scores(self, present: Bools, executor: "Executor | None" = None) -> Scores:
        design = self.fit.design
        users = codings_used(design, self.terms, present)
        try:
            spans, subsets = self._pooled(design, list(users))
        except ModselError:  # All the terms together leave no variance, but fewer may.
            return super().scores(present, executor)
        masks = np.zeros((len(present), subsets.width), bool)
        masks[:, : design.intercept] = True
        for coding, models in users.items():
            masks[:, spans[coding]] = models[:, None]
        tasks = [masks[part] for part in slices(len(masks), subsets.task_size)]
        # With few groups the global model's variances are no guide, and only a fresh estimate shows
        # whether the data are balanced.
        factor = self.fit.solution.factor
        few = has_few_groups(subsets.problem.effects, np.linalg.svdvals(factor))
        work = partial(Subsets.fit, subsets, start=None if few else factor)
        fitted = run_jobs(work, tasks, executor=executor, label="Fitting")
        loglik, rank = map(np.concatenate, zip(*fitted, strict=True))
        return Scores.of_likelihoods(loglik, rank + self.fit.k - self.fit.rank, rank)

    def _pooled(self, own: Design, codings: list[Coding]) -> tuple[dict[Coding, range], Subsets]:
        known = self._pool[0] if self._pool else {}
        if self._pool is None or not known.keys() >= set(codings):
            design, reduced = own, self.fit.solution.reduced
            if not set(own.codings) >= set(codings):
                design = Design(own.frame, own.formula, list(dict.fromkeys([*known, *codings])))
                reduced = reduce_rows(design, self.fit.structure)
            factor, floors = reduced.triangle, np.zeros(design.width + 1)
            if len(reduced.kept) < design.width:
                least_squares = factored(design, TOLERANCE)
                factor, floors = least_squares.factor, least_squares.floors
            spans = dict(zip(design.codings, design.spans, strict=True))
            self._pool = spans, Subsets(reduced, factor, floors)
        return self._pool

    @property
    def seconds(self) -> float:
        blocks = self.fit.structure.blocks
        effects = sorted(block.size * block.grouping.count for block in blocks)
        own = 1e-4 + 5e-9 * sum(effects) * (self.fit.design.width + 5) ** 2
        return (
            own if len(self.fit.structure.groupings) == 1 else own + 5e-7 * sum(effects[:-1]) ** 2
        )

    @property
    def quick_count(self) -> int:
        """Averaging refits each candidate, which takes longer than ranking it."""
        return min(max(int(5 / max(self.seconds, super().seconds)), 64), 1024)
