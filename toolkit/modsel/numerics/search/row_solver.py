"""Fits subsets of a design's columns to subsets of its rows, for folds and bootstrap samples."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.glm.families import Family, Response
from modsel.numerics.glm.irls import Iterate
from modsel.numerics.glm.separation import separated_rows, unconstrained
from modsel.numerics.glm.weighted import WeightedDesign
from modsel.numerics.linear.least_squares import lengths
from modsel.numerics.linear.triangle import Rows, triangulate
from modsel.numerics.search.generalised_solver import GeneralisedSolver
from modsel.numerics.search.linear_solver import LinearSolver
from modsel.numerics.search.solvers import Solver

#: The closed form for leaving a row out divides by 1 - leverage, and gives way to a refit here.
LEAST_SLACK = 1e-4
#: A linear predictor that still moves so much when IRLS stops may be on its way to infinity.
_RESTLESS = 0.01


class Refits(NamedTuple):
    """``coef`` is zero for absent and aliased columns, and NaN for a fit that did not converge."""

    coef: Floats
    kept: Bools
    separated: Bools


@dataclass(frozen=True, eq=False)
class RowSolver:
    """A design, with one column in each row of ``columns``, and what it is fitted to.

    Every weight is positive. ``tol`` is a linear model's tolerance, and None for a GLM.
    ``rounding`` is the share of each column's length that may be the data's own rounding.
    """

    columns: Floats
    intercept: bool
    response: Response
    family: Family
    tol: float | None
    rounding: Floats | None = None

    @classmethod
    def like(
        cls, solver: Solver, columns: Floats, intercept: bool, response: Response, family: Family
    ) -> "RowSolver":
        """Prepare to fit some rows as ``solver`` fits all of them."""
        if isinstance(solver, GeneralisedSolver):
            return cls(columns, intercept, response, solver.family, None, solver.design.rounding)
        rounding = solver.rounding
        shares = None if rounding is None else rounding / (lengths(solver.factor) + 1e-300)
        return cls(columns, intercept, response, family, solver.tol, shares)

    def __getstate__(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def count(self) -> int:
        return len(self.response.y)

    @cached_property
    def whole(self) -> Solver:
        """The solver of all the rows."""
        return self.on(np.arange(self.count))

    def on(self, rows: Ints) -> Solver:
        """Return the solver of some rows, which may repeat."""
        if self.tol is None:
            design = WeightedDesign(self.columns.take(rows, axis=1), self.intercept, self.rounding)
            return GeneralisedSolver(design, self.family, self.response.rows(rows))
        logs = 0.0 if self.response.unweighted else float(np.log(self.response.weights[rows]).sum())
        factor = self.factor_of(rows)
        rounding = None if self.rounding is None else self.rounding * lengths(factor)
        return LinearSolver(factor, len(rows), logs, self.tol, self.family.conventions, rounding)

    def factor_of(self, rows: Ints) -> Floats:
        """Return the triangular factor of some rows, which may repeat."""
        weights = None if self.response.unweighted else self.response.weights[rows]
        return self._factor(*_each_once(rows, weights))

    @cached_property
    def target(self) -> Floats:
        """The response less its offset."""
        y, offset = self.response.y, self.response.offset
        return y if offset is None else y - offset

    def _factor(self, rows: Ints, weights: Floats | None) -> Floats:
        def fill(part: slice, out: Floats) -> None:
            self.columns.take(rows[part], axis=1, out=out[:-1], mode="clip")
            out[-1] = self.target[rows[part]]

        return triangulate([Rows(len(rows), len(self.columns) + 1, fill, weights)], self.intercept)

    def means(self, coef: Floats) -> Floats:
        """Predict every row from each set of coefficients."""
        return self.means_at(coef @ self.columns, slice(None))

    def means_at(self, products: Floats, rows: Ints | slice) -> Floats:
        """Turn some rows' products of columns and coefficients into predictions."""
        offset = self.response.offset
        with np.errstate(all="ignore"):
            return self.family.link.inverse(products if offset is None else products + offset[rows])

    def squared_error(self, coef: Floats) -> Floats:
        """Return a linear model's mean squared error over all rows, without predicting them."""
        residuals = coef @ self._unweighted_factor[:, :-1].T - self._unweighted_factor[:, -1]
        return np.vecdot(residuals, residuals) / self.count

    @cached_property
    def _unweighted_factor(self) -> Floats:
        return self._factor(np.arange(self.count), None)

    def refit(self, masks: Bools, solver: Solver) -> Refits:
        """Fit each model with a solver that ``on`` gave."""
        if isinstance(solver, LinearSolver):
            found = solver.estimates(masks)
            return Refits(found.coef, found.kept, np.zeros(len(masks), bool))
        return _read(solver, solver.fit(masks)[0])

    def without_each(self, masks: Bools, folds: Ints, numbers: Ints) -> Refits:
        """Fit each model without each of the numbered folds. Models are the first axis.

        ``folds`` gives the fold of every row.
        """
        held = np.flatnonzero((folds >= numbers[0]) & (folds <= numbers[-1]))
        single_rows = len(held) == len(numbers)
        if self.tol is None:
            refits, doubtful = self._by_weights(masks, folds != numbers[:, None], single_rows)
        elif single_rows:
            refits, doubtful = self._by_leverage(masks, held[np.argsort(folds[held])])
        else:
            doubtful = np.ones((len(masks), len(numbers)), bool)
            shape = (*doubtful.shape, masks.shape[1])
            refits = Refits(np.empty(shape), np.empty(shape, bool), np.empty_like(doubtful))
        for place in np.flatnonzero(doubtful.any(axis=0)).tolist():
            models = doubtful[:, place]
            exact = self.refit(masks[models], self.on(np.flatnonzero(folds != numbers[place])))
            for array, values in zip(refits, exact, strict=True):
                array[models, place] = values
        return refits

    def _by_leverage(self, masks: Bools, rows: Ints) -> tuple[Refits, Bools]:
        """Take each row's share out of the least squares solution, which is exact."""
        whole = self.whole.estimates(masks)
        columns, weights = self.columns[:, rows], self.response.weights[rows]
        spread = columns.T @ whole.root
        slack = 1 - weights * np.vecdot(spread, spread)
        residuals = self.target[rows] - whole.coef @ columns
        spread *= (weights * residuals / np.maximum(slack, LEAST_SLACK))[:, :, None]
        coef = whole.coef[:, None] - spread @ whole.root.mT
        kept = np.repeat(whole.kept[:, None], len(rows), axis=1)
        return Refits(coef, kept, np.zeros(slack.shape, bool)), slack < LEAST_SLACK

    def _by_weights(self, masks: Bools, training: Bools, single_rows: bool) -> tuple[Refits, Bools]:
        """Fit all models and folds as one batch, in which the held-out rows weigh nothing."""
        whole, shape = self.whole, (len(masks), len(training))
        assert isinstance(whole, GeneralisedSolver)
        start = None
        # Under a canonical link IRLS is Newton's method, so a nearer start changes no digit.
        if (
            single_rows
            and self.family.canonical
            and not _read(whole, near := whole.fit(masks)[0]).separated.any()
        ):
            start = np.repeat(near.coef, len(training), axis=0)
        weights = np.tile(training * self.response.weights, (len(masks), 1))
        solver = replace(whole, response=replace(self.response, weights=weights))
        fit = solver.fit(np.repeat(masks, len(training), axis=0), start)[0]
        refits = _read(solver, fit)
        # A held-out row whose mean is out of range must not hold the fit back.
        doubtful = ~fit.converged | fit.halved | (refits.separated & (start is not None))
        by_fold = Refits._make(part.reshape(*shape, *part.shape[1:]) for part in refits)
        return by_fold, doubtful.reshape(shape)

    def coefficients(self, mask: Bools, rows: Ints, solver: Solver) -> Floats:
        """Fit one model to some rows, and say no more than they do.

        An absent column gets 0, one that the rows cannot estimate NaN, and one that diverges ±∞.
        """
        joint = solver.joint if isinstance(solver, GeneralisedSolver) else None
        if joint and (found := joint.coefficients(mask)) is not None:
            return found
        (coef,), (kept,), (separated,) = self.refit(mask[None], solver)
        if separated and isinstance(solver, GeneralisedSolver):
            fit, family = solver.fit(mask[None])
            if (gone := separated_rows(solver.design, family, solver.response, fit)) is not None:
                diverging = self._undetermined(kept, rows[~gone])
                coef[diverging] = np.copysign(np.inf, coef[diverging])
        if (kept != mask).any():
            coef[mask & ~kept] = np.nan
            coef[self._undetermined(self.whole.estimates(mask[None]).kept[0], rows)] = np.nan
        return coef

    def _undetermined(self, mask: Bools, rows: Ints) -> Ints:
        """Return those of a model's columns that some rows cannot tell apart."""
        among = np.bincount(rows, minlength=self.count) > 0
        free = unconstrained(self.columns[mask], among, self.intercept)
        return np.flatnonzero(mask)[free.any(axis=1)]


def _read(solver: GeneralisedSolver, fit: Iterate) -> Refits:
    restless = ((np.abs(fit.moved) > _RESTLESS) & (solver.response.weights > 0)).any(axis=1)
    separated = restless & solver.family.discrete & bool(solver.family.link.limits)
    coef = np.where((fit.converged | separated)[:, None], solver.design.uncentre(fit.coef), np.nan)
    return Refits(coef, fit.kept, np.asarray(separated))


def _each_once(rows: Ints, weights: Floats | None) -> tuple[Ints, Floats | None]:
    """Turn a row's repeats into its weight, which spares a third of a large bootstrap sample."""
    if len(rows) < 1000 or (rows[1:] > rows[:-1]).all():
        return rows, weights
    totals = np.bincount(rows, weights)
    distinct = np.flatnonzero(totals)
    return distinct, totals[distinct].astype(np.float64)
