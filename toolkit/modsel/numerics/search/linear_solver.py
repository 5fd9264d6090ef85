"""Fits subsets of a linear model's columns from its triangular factor."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import log, pi
from typing import TYPE_CHECKING

import numpy as np

from modsel.conventions import SAFE, Conventions
from modsel.jobs import progress, run_jobs
from modsel.numerics.arrays import Bools, Floats, Ints, any_of
from modsel.numerics.glm.families import gaussian_loglik
from modsel.numerics.linear.least_squares import (
    lengths,
    null_space,
    rounding_error,
    solve,
)
from modsel.numerics.linear.triangle import triangle_of
from modsel.numerics.search.results import (
    STATE_CELLS,
    Errors,
    Estimates,
    Neighbours,
    Scores,
    errors_in_batches,
    joined,
    slices,
)
from modsel.numerics.search.subsets import explained, fit_subsets
from modsel.numerics.search.sweeping import FEW_COLUMNS, Sweeper, Visit, filled_rows, visit_all

if TYPE_CHECKING:
    from concurrent.futures import Executor

_MAGNIFIED = 1e12


@dataclass(frozen=True, eq=False)
class LinearSolver:
    """Works on the triangular factor of [X y] alone, so its cost does not depend on n."""

    factor: Floats
    nobs: int
    log_weights: float
    tol: float
    conventions: Conventions = SAFE
    #: A further floor for each column, where the data's own rounding calls for one.
    rounding: Floats | None = None

    @property
    def width(self) -> int:
        return len(self.factor) - 1

    @cached_property
    def floors(self) -> Floats:
        """The length that each column must add, not to be aliased."""
        floors = self.tol * self._lengths
        return floors if self.rounding is None else np.maximum(floors, self.rounding)

    @property
    def _lengths(self) -> Floats:
        return lengths(self.factor)

    @cached_property
    def _rounding_rss(self) -> float:
        return rounding_error(self.factor)

    @cached_property
    def _slight_rss(self) -> float:
        """Large coefficients of opposite signs can magnify rounding error up to this."""
        return _MAGNIFIED * self._rounding_rss

    @cached_property
    def _perfect_rank(self) -> int:
        """The rank at which any model fits perfectly. That of X if it spans y, as repeats allow."""
        unit = self.factor / np.maximum(self._lengths, 1e-300)
        rank = int(np.linalg.matrix_rank(unit))
        spans = rank <= self.width and rank == np.linalg.matrix_rank(unit[:, :-1])
        return rank if spans else self.nobs

    def scored(self, rss: Floats, rank: Ints) -> Scores:
        """Complete the scores of models whose residual sums of squares are known."""
        loglik = gaussian_loglik(rss, self.nobs, self.log_weights)
        perfect = (rss <= self._rounding_rss) | (rank >= self.nobs)
        if (slight := rss <= self._slight_rss).any():
            perfect |= slight & (rank >= self._perfect_rank)
        if perfect.any() and not self.conventions.follows_r(
            "A perfect fit has no likelihood to rank it by."
        ):
            loglik[perfect] = np.inf
        return Scores(rss, rank, loglik, rank + 1)

    def loglik(self, rss: float, rank: int) -> float:
        """Return one model's log-likelihood, as ``scored`` does but with no arrays."""
        if rank < self.nobs and rss > self._slight_rss:
            return 0.5 * (self.log_weights - self.nobs * (log(2 * pi * rss / self.nobs) + 1))
        return float(self.scored(np.array([rss]), np.array([rank])).loglik[0])

    def scores(self, masks: Bools, executor: "Executor | None" = None) -> Scores:
        """Score candidates. They are too cheap to send to an executor."""
        if self.width > FEW_COLUMNS:
            rss, rank = np.empty(len(masks)), np.empty(len(masks), int)
            for model, visit in self._visits(masks):
                rss[model], rank[model] = visit.rss, np.count_nonzero(visit.variances)
            return self.scored(rss, rank)

        def score(part: slice) -> Scores:
            fits = fit_subsets(self.factor, self.floors, masks[part])
            return self.scored(fits.rss, fits.kept.sum(axis=1))

        size = STATE_CELLS // len(self.factor) if self.width <= 100 else 10**8 // self.width**3
        return joined(run_jobs(score, slices(len(masks), size), label="Fitting models"))

    def sweeper(self, centred: bool, first_size: int) -> Sweeper | None:
        """Prepare to step from a model of some size, unless it is better to solve each afresh."""
        if self.width <= FEW_COLUMNS:
            return None
        return Sweeper.of(self.factor, self.floors, centred, 2 * first_size > self.width)

    def _visits(self, masks: Bools) -> Iterator[tuple[int, Visit]]:
        with progress("Fitting models", len(masks)) as report:
            for done, found in enumerate(visit_all(self.factor, self.floors, masks)):
                report(done)
                yield found

    def errors(self, masks: Bools) -> Errors:
        """Fit candidates for their coefficients and standard errors alone."""
        if self.width <= FEW_COLUMNS:
            return errors_in_batches(self.estimates, masks)
        coef, variances, rss = np.empty(masks.shape), np.empty(masks.shape), np.empty(len(masks))
        for model, visit in self._visits(masks):
            rss[model], coef[model], variances[model] = visit
        kept = variances > 0
        with np.errstate(divide="ignore", invalid="ignore"):
            return Errors(coef, kept, variances, rss / (self.nobs - kept.sum(axis=1)))

    def estimates(self, masks: Bools) -> Estimates:
        fits = fit_subsets(self.factor, self.floors, masks, estimates=True)
        with np.errstate(divide="ignore", invalid="ignore"):
            dispersion = fits.rss / (self.nobs - fits.kept.sum(axis=1))
        return Estimates(fits.coef, fits.kept, fits.root, dispersion)

    def neighbours(self, models: Neighbours) -> Scores:
        """Score a model, and then its neighbours."""
        factor = filled_rows(self.factor) if self.width > FEW_COLUMNS else self.factor
        base, spans = models.base, models.spans
        drops, adds = spans[: models.drops], spans[models.drops :]
        solution = solve(factor, self.floors, base)
        rank, rss = len(solution.kept), solution.rss
        parts = [(np.array([rss]), np.array([rank]))]
        if len(drops):
            # Dropping columns loses the part of the effects that lies along their rows of the root.
            rows = np.zeros((self.width, rank))
            rows[solution.kept] = solution.root
            effects, firsts = (
                solution.triangle[:-1, -1],
                rows.take(drops[:, 0], axis=0, mode="clip"),
            )
            variances = np.vecdot(firsts, firsts)
            lost = np.sign(variances).astype(int)
            loss = np.square(firsts @ effects) / np.where(lost, variances, 1.0)
            # That settles a term of one column. Those of a wider term have to be made orthogonal.
            if (wide := drops[:, 1] - drops[:, 0] != 1).any():
                loss[wide], _, lost[wide] = explained(
                    rows, np.zeros(self.width), drops[wide], effects
                )
            parts.append((rss + loss, rank - lost))
        if len(drops) and rank < len(base):
            # That fails for the columns that an aliased one could stand in for.
            tied = np.zeros(self.width, bool)
            places = np.flatnonzero(np.isin(base, solution.kept))
            tied[base] = any_of(null_space(self.factor[:, np.append(base, -1)], places))
            again = [i for i, s in enumerate(drops) if len(drops) < 30 or tied[slice(*s)].any()]
            masks = Neighbours(base, drops[again], len(again)).masks(self.width)[1:]
            fits = fit_subsets(self.factor, self.floors, masks)
            parts[-1][0][again], parts[-1][1][again] = fits.rss, fits.kept.sum(axis=1)
        if len(adds):
            basis = np.linalg.qr(factor[:, solution.kept], mode="complete")[0][:, rank:]
            outside = factor.T @ basis
            _, rest, gained = explained(outside, self.floors, adds, outside[-1])
            parts.append((np.where(gained, rest, rss), rank + gained))
        return self.scored(*map(np.concatenate, zip(*parts, strict=True)))

    def on(self, columns: Ints) -> "LinearSolver":
        """Return the solver of some of the columns, in the given order."""
        chosen = np.append(columns, -1)
        rounding = None if self.rounding is None else self.rounding[chosen]
        return replace(self, factor=triangle_of(self.factor[:, chosen]), rounding=rounding)
