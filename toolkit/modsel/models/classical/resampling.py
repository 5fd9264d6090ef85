"""Resamples a linear model or a GLM on the columns of one design, without building any model."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from modsel.errors import ModselError, listing
from modsel.formula.design import Design
from modsel.formula.learning import learns_from_rows
from modsel.models.candidates import Candidates, counted_rows
from modsel.models.classical.candidates import ClassicalCandidates
from modsel.models.classical.column_pool import ColumnPool
from modsel.models.classical.fit import ClassicalFit
from modsel.models.fit import Fit
from modsel.models.linear.grouped import CodedDesign
from modsel.models.resampling import (
    Cost,
    HeldOut,
    Resampler,
    SampleCoefficients,
    check_predictable,
    without_rows,
)
from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.search.goal import Goal, SubsetLimits, columns_of
from modsel.numerics.search.leaderboard import Objective
from modsel.numerics.search.results import Scores
from modsel.numerics.search.row_solver import Refits, RowSolver
from modsel.numerics.search.solvers import Solver

_LINEAR_CELLS = 2_000_000
_IRLS_CELLS = 65_536
_MANY_CELLS = 2_000_000
_MOST_REFITTED_TERMS = 10
#: Samples of up to so many columns are searched together. A wider search gains by that only if
#: the samples are so large that one order of the terms suits them all.
_MOST_TOGETHER, _MOST_TOGETHER_IF_TALL = 40, 60


class ColumnResampler(Resampler):
    """Its masks mark columns. It holds the fit only if samples have constants to learn."""

    def __init__(self, candidates: Candidates[Any], present: Bools, relearn: bool) -> None:
        assert isinstance(candidates, ClassicalCandidates)
        pool, self.masks = candidates.columns(present)
        fit, design, places = candidates.fit, pool.design, counted_rows(candidates.fit)
        self.seconds = candidates.seconds_on_columns
        self.keys, self.names, self.positions = design.keys, design.names, fit.rows[places]
        self.owner = design.assign
        self._pool: ColumnPool | None = None
        if relearn and learns_from_rows(fit.design.formula):
            self._pool = pool
        columns, response = design.columns(), fit.observed
        if fit.nobs < fit.frame.count:
            columns, response = columns.take(places, axis=1), response.rows(places)
        self.solver = RowSolver.like(pool.solver, columns, design.intercept, response, fit.family)

    @classmethod
    def for_search(
        cls, candidates: Candidates[Any], limits: SubsetLimits, relearn: bool
    ) -> Self | None:
        assert isinstance(candidates, ClassicalCandidates)
        if (owned := candidates.owned_columns(limits)) is None:
            return None
        resampler = cls(candidates, np.ones((1, len(candidates.terms)), bool), relearn)
        resampler.owner = owned[1]
        return resampler

    @classmethod
    def is_slow_for(cls, fit: Fit) -> bool:
        """A refit works from group means, where this class would write out every dummy."""
        assert isinstance(fit, ClassicalFit)
        large = fit.frame.count * fit.design.width > _MANY_CELLS
        return large and len(fit.terms) <= _MOST_REFITTED_TERMS and bool(CodedDesign.of(fit.design))

    def masks_of(self, present: Bools) -> Bools:
        return columns_of(present, self.owner)

    def on(self, rows: Ints) -> "_ColumnSample":
        every_row = self._learnt_on(rows)
        return _ColumnSample(self, rows, every_row, every_row.on(rows))

    def _learnt_on(self, rows: Ints) -> RowSolver:
        """Evaluate the columns on every row, with the constants that some of the rows give."""
        if self._pool is None:
            return self.solver
        fit, pooled = self._pool.fit, self._pool.design
        frame = fit.frame.resample(counted_rows(fit)[rows])
        design = Design(frame, pooled.formula, pooled.codings)
        if design.width != pooled.width:
            raise ModselError(
                f"The levels of `{fit.formula}` change from fold to fold. Give `cut` fixed breaks."
            )
        columns, offset = design.evaluate(fit.frame.collected()[self.positions])
        check_predictable(fit, columns)
        response = replace(self.solver.response, offset=offset)
        return replace(self.solver, columns=columns, response=response)

    def hold_out(self, masks: Bools, folds: Ints, numbers: Ints, cost: Cost) -> HeldOut:
        every_row = self._learnt_on(np.flatnonzero(folds != numbers[0]))
        rows = np.flatnonzero((folds >= numbers[0]) & (folds <= numbers[-1]))
        refits = every_row.without_each(masks, folds, numbers)
        return self.tested(every_row, masks, refits, rows, folds[rows] - numbers[0], cost)

    def tested(
        self, solver: RowSolver, masks: Bools, refits: Refits, rows: Ints, folds: Ints, cost: Cost
    ) -> HeldOut:
        """Predict each of some rows from the refits without its fold, which is counted from 0."""
        if len(rows):
            self._check(solver, masks, refits, self.positions[rows], folds)
        if solver.tol is not None and cost.name == "mse":
            products = np.vecdot(refits.coef[:, folds], solver.columns[:, rows].T)
            predicted, overall = solver.means_at(products, rows), solver.squared_error(refits.coef)
        else:
            means = solver.means(refits.coef)
            predicted, overall = means[:, folds, rows], cost.mean(slice(None), means)
        return HeldOut(rows, predicted, predicted[:, :0], overall, int(refits.separated.sum()))

    def _check(
        self, solver: RowSolver, masks: Bools, refits: Refits, positions: Ints, folds: Ints
    ) -> None:
        """Refuse a fit that failed, or that cannot estimate the rows that it is to predict."""
        names = np.array(self.names)
        if (failed := np.isnan(refits.coef).any(axis=2)).any():
            model, fold = np.argwhere(failed)[0]
            raise ModselError(
                f"{without_rows(positions[folds == fold])}, the fit of "
                f"{listing(names[masks[model]])} does not converge. Try another link, fewer "
                "terms, or more folds."
            )
        if (refits.kept == masks[:, None]).all():
            return
        kept = solver.whole.estimates(masks).kept[:, None]
        if (lost := refits.kept.sum(axis=2) < kept.sum(axis=2)).any():
            model, fold = np.argwhere(lost)[0]
            solver.family.conventions.object_to(
                f"{without_rows(positions[folds == fold])}, the other rows cannot estimate "
                f"{listing(names[kept[model, 0] & ~refits.kept[model, fold]])}, so there is no "
                "prediction to test. Simplify the model, or use other folds."
            )

    def task_size(self, folds: int, cost: Cost) -> tuple[int, int]:
        rows, width = self.solver.count, len(self.names) + 1
        if self.solver.tol is None:
            fits = max(_IRLS_CELLS // rows, 1)
            models = min(len(self.masks), fits)
            at_once = fits // models
        else:
            closed_form = folds == rows and cost.name == "mse"
            models = max(min(len(self.masks), _LINEAR_CELLS // (width * max(rows, width))), 1)
            at_once = max(_LINEAR_CELLS // (width * models * (1 if closed_form else rows)), 1)
        return models, at_once if self._pool is None else 1

    def batch_size(self, limits: SubsetLimits) -> int:
        from modsel.numerics.search.bootstrap_search import is_tall

        rows, width = self.solver.count, len(self.names) + 1
        tall = is_tall(rows, width)
        narrow = width - 1 <= min(_MOST_TOGETHER_IF_TALL if tall else _MOST_TOGETHER, rows - 4)
        if self.solver.tol is None or not narrow or limits.forced.all():
            return 0
        held = rows if tall else rows * width
        return max(min(1_000_000 // held, 2_000_000 // width**3, 1000), 1)

    def best_in_each(
        self, samples: Ints, limits: SubsetLimits, goal: Goal
    ) -> tuple[Bools, Bools, SampleCoefficients]:
        from modsel.numerics.search.bootstrap_search import BootstrapSearch

        penalty = goal.rising_penalty(np.arange(len(self.names) + 1) + 1)
        search = BootstrapSearch(self.solver, self.owner, *limits)
        settled, present, coef = search.run(samples, Objective(penalty, samples.shape[1]))
        return settled, present, SampleCoefficients(self.keys, self.names, coef)


@dataclass(frozen=True)
class _ColumnSample:
    """``solver`` fits the ``rows`` of the sample, and ``every_row`` predicts all of them."""

    resampler: ColumnResampler
    rows: Ints
    every_row: RowSolver
    solver: Solver

    def scores(self, masks: Bools) -> Scores:
        return self.solver.scores(masks)

    def best(self, limits: SubsetLimits, goal: Goal) -> Bools:
        return goal.search(self.solver, self.resampler.owner, limits).run()[0]

    def coefficients(self, mask: Bools) -> SampleCoefficients:
        coef: Floats = self.every_row.coefficients(mask, self.rows, self.solver)
        return SampleCoefficients(self.resampler.keys, self.resampler.names, coef[None])

    def predict(self, masks: Bools, held: Ints, cost: Cost) -> HeldOut:
        refits = Refits._make(a[:, None] for a in self.every_row.refit(masks, self.solver))
        return self.resampler.tested(self.every_row, masks, refits, held, 0 * held, cost)
