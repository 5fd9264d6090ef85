"""Resamples a linear model whose dummies are too many to write out."""

from typing import Any

import numpy as np

from modsel.formula.learning import learns_from_rows
from modsel.models.candidates import Candidates
from modsel.models.resampling import Cost, HeldOut, Resampler
from modsel.numerics.arrays import Bools, Ints
from modsel.numerics.search.row_solver import LEAST_SLACK


class GroupedResampler(Resampler):
    """Refits from group means. The squared errors of leave-one-out need no refit at all."""

    def __init__(self, candidates: Candidates[Any], present: Bools, relearn: bool) -> None:
        super().__init__(candidates, present, relearn)
        self.seconds = 2e-3 + 3e-7 * candidates.fit.nobs

    def needs_refits(self, folds: int, cost: Cost) -> bool:
        fit = self._candidates.fit
        is_plain = fit.frame.weights is None and cost.name == "mse" and folds == fit.nobs
        return not is_plain or (self._relearn and learns_from_rows(fit.design.formula))

    def task_size(self, folds: int, cost: Cost) -> tuple[int, int]:
        return super().task_size(folds, cost) if self.needs_refits(folds, cost) else (8, folds)

    def hold_out(self, masks: Bools, folds: Ints, numbers: Ints, cost: Cost) -> HeldOut:
        if self.needs_refits(len(numbers), cost):
            return super().hold_out(masks, folds, numbers, cost)
        fits, rows = list(map(self._candidates.fit_of, masks)), np.argsort(folds)
        leverage = np.array([fit.leverage[rows] for fit in fits])
        residuals = np.array([fit.residuals()[rows] for fit in fits])
        errors = residuals / np.maximum(1 - leverage, LEAST_SLACK)
        predicted = fits[0].observed.y[rows] - errors
        # Without a row, the other residuals move at right angles to the residuals as they were.
        overall = (np.vecdot(residuals, residuals)[:, None] + leverage * errors**2) / len(rows)
        for fold in np.flatnonzero((1 - leverage < LEAST_SLACK).any(axis=0)).tolist():
            exact = super().hold_out(masks, folds, numbers[fold : fold + 1], cost)
            predicted[:, fold], overall[:, fold] = exact.predicted[:, 0], exact.overall[:, 0]
        return HeldOut(rows, predicted, predicted[:, :0], overall, 0)
