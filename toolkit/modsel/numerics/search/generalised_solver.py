"""Fits subsets of a GLM's columns, a batch of them at a time."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from modsel.jobs import run_jobs
from modsel.numerics.arrays import Bools, Floats, Ints, any_of
from modsel.numerics.glm.families import Family, NegativeBinomial, Response
from modsel.numerics.glm.irls import R_ITERATIONS, Iterate, irls, linear_predictor
from modsel.numerics.glm.joint_newton import JointNewton
from modsel.numerics.glm.nearby import Neighbourhood, suits
from modsel.numerics.glm.negative_binomial import fit_with_theta
from modsel.numerics.glm.separation import limit_deviance
from modsel.numerics.glm.weighted import Step, WeightedDesign
from modsel.numerics.search.nearby_steps import NearbySteps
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

if TYPE_CHECKING:
    from concurrent.futures import Executor

_BATCH_CELLS = 65_536
_TASK_CELLS = 262_144
#: A negative binomial search of up to so many columns prepares them once, for all its batches.
_FEW_SHARED = 20
#: Iteration stops at about this relative error in the means, which the deviance cannot tell from 0.
_UNRESOLVED = 1e-7


@dataclass(frozen=True)
class GeneralisedSolver:
    """Runs IRLS on batches of candidates. An unknown θ is estimated for each of them.

    The response's weights may have a row for each candidate, as for cross-validation.
    """

    design: WeightedDesign
    family: Family
    response: Response

    @property
    def width(self) -> int:
        return self.design.width

    @property
    def extra_parameters(self) -> int:
        """What K counts beside the coefficients. A criterion counts a quasi dispersion as ĉ."""
        return 0 if self.family.quasi else self.family.extra_parameters

    def fit(self, masks: Bools, start: Floats | None = None) -> tuple[Iterate, Family]:
        """Fit one batch, from R's start or from the given coefficients of the centred columns."""
        weights = self.response.weights
        masks = self.design.without_copies(masks, weights if weights.ndim == 1 else weights.max(0))
        if isinstance(self.family, NegativeBinomial) and self.family.theta is None:
            return fit_with_theta(self.design, masks, self.family, self.response)
        eta = None if start is None else linear_predictor(self.design, start, self.response)
        return irls(self.design, masks, self.family, self.response, eta), self.family

    def scores(self, masks: Bools, executor: "Executor | None" = None) -> Scores:
        """Score candidates, starting if it helps from the model of all their columns."""
        return self._scores_from(self._warm_start(any_of(masks, 0), len(masks)), masks, executor)

    def _scores_from(
        self, start: Floats | None, masks: Bools, executor: "Executor | None"
    ) -> Scores:
        used, rows = any_of(masks, 0), len(self.response.y)
        # A search that comes back with one small batch after another prepares only once.
        shared = not executor and self.width <= _FEW_SHARED and self.joint and self.joint.is_plain
        solver = self
        if self.design.is_dense and not shared:
            solver, masks = replace(self, design=self.design.on(used)), masks[:, used]
            start = None if start is None else start[:, used]
        size = _TASK_CELLS * (16 if executor else 1) // rows
        if not executor and (solver.joint or (start is not None and solver._suits_nearby)):
            # These methods are so quick that preparing them would outweigh a smaller task.
            size = max(8 * size, 64)
        tasks = [(solver._of(part), masks[part]) for part in slices(len(masks), size)]
        work = partial(_score_task, start)
        return joined(run_jobs(work, tasks, executor=executor, label="Fitting models"))

    def estimates(self, masks: Bools) -> Estimates:
        """Fit candidates along R's own path, which its standard errors depend on."""
        tasks = [(self._of(part), masks[part]) for part in self._batches(len(masks))]
        return joined(run_jobs(_estimate_task, tasks, label="Fitting models"))

    def errors(self, masks: Bools) -> Errors:
        return errors_in_batches(self.estimates, masks)

    def neighbours(self, models: Neighbours) -> Scores:
        """Score a model, and then its neighbours, with what the last such call learnt of them."""
        masks = models.masks(self.width)
        start, family = self._warm_start(masks[0], len(masks)), self.family
        if start is not None and self._suits_nearby:
            found = self._steps.deviances(
                masks, start[0], self.design.columns, family, self.response
            )
            if not np.isnan(found).all():
                return self._completed(masks, start, found, family.loglik(self.response, found))
        return self._scores_from(start, masks, None)

    def _warm_start(self, model: Bools, count: int) -> Floats | None:
        """Return a model's coefficients, if ``count`` others may start from them and gain by it.

        Under a canonical link IRLS is Newton's method, whose last step leaves no visible error.
        """
        family, response = self.family, self.response
        if not family.canonical or response.weights.ndim > 1 or family.conventions.as_r:
            return None
        if count > 1 and (known := self._steps.found.get(model.tobytes())) is not None:
            return known[None]
        # A warm start costs a fit of its own, which only enough candidates repay.
        if count <= 4 or not (self._suits_nearby or count * len(response.y) > _BATCH_CELLS // 4):
            return None
        fit = self.fit(model[None])[0]
        return fit.coef if _is_sound_start(fit) else None

    def starting_from(self, fit: Iterate) -> "GeneralisedSolver":
        """Keep the fit of the first columns as a warm start, if it is a sound one."""
        if _is_sound_start(fit):
            coef, fitted = np.zeros(self.width), np.arange(self.width) < fit.coef.size
            coef[fitted] = fit.coef[0]
            self._steps.found[fitted.tobytes()] = coef
        return self

    @cached_property
    def _steps(self) -> NearbySteps:
        return NearbySteps()

    @property
    def _suits_nearby(self) -> bool:
        return self.design.is_dense and suits(self.family, self.response)

    @cached_property
    def joint(self) -> JointNewton | None:
        if not (isinstance(self.family, NegativeBinomial) and self.family.theta is None):
            return None
        joint = JointNewton(self.design, self.family, self.response)
        return joint if joint.applies else None

    def _short_cut(self, masks: Bools, start: Floats | None) -> tuple[Floats, Floats]:
        """Return deviances and likelihoods; NaN for what is left to IRLS."""
        if self.joint and (len(masks) > 1 or self.width <= _FEW_SHARED):
            parts = slices(len(masks), STATE_CELLS // (self.width + 1) ** 2)
            deviance, loglik = np.hstack([self.joint.maxima(masks[part]) for part in parts])
            return deviance, loglik
        if start is not None and self._suits_nearby:
            near = Neighbourhood.around(start[0], self.design.columns, self.family, self.response)
            if near:
                deviance = near.of_subsets(masks).deviance
                return deviance, self.family.loglik(self.response, deviance)
        return np.full(len(masks), np.nan), np.full(len(masks), np.nan)

    @np.errstate(all="ignore")
    def _completed(
        self, masks: Bools, start: Floats | None, deviance: Floats, loglik: Floats
    ) -> Scores:
        """Fit by IRLS the candidates whose deviance is still NaN."""
        rank, left = masks.sum(axis=1), np.flatnonzero(np.isnan(deviance))
        for batch in [left[part] for part in self._batches(len(left))] if len(left) else ():
            deviance[batch], loglik[batch], rank[batch] = self._of(batch)._by_irls(
                masks[batch], start
            )
        return Scores(deviance, rank, loglik, rank + self.extra_parameters)

    def _by_irls(self, masks: Bools, start: Floats | None) -> tuple[Floats, Floats, Ints]:
        """Return deviances, likelihoods and ranks. The likelihood of a failed fit is NaN."""
        (fit, family), response = self.fit(masks, start), self.response
        safe = not family.conventions.as_r
        slow = ~fit.converged | (fit.iterations >= R_ITERATIONS)
        for model in np.flatnonzero(slow & safe).tolist():
            # Under separation the deviance can creep so slowly that IRLS stops short of its limit.
            limit = limit_deviance(self.design, family.of(model), response.of(model), fit.of(model))
            if not np.isnan(limit):
                fit.deviance[model], fit.converged[model] = limit, True
        loglik = family.loglik(response, fit.deviance)
        if family.quasi and not family.discrete:
            loglik = family.quasi_loglik(response, fit.deviance, fit.mu)
        if safe:
            loglik[~fit.converged] = np.nan
            loglik[fits_perfectly(fit, family, response)] = np.inf
        return fit.deviance, loglik, fit.kept.sum(axis=1)

    def _batches(self, count: int) -> list[slice]:
        size = max(_BATCH_CELLS // len(self.response.y), 16 if len(self.response.y) < 50_000 else 1)
        return slices(count, min(size, 4 * STATE_CELLS // (self.width + 1) ** 2))

    def _of(self, models: Ints | slice) -> "GeneralisedSolver":
        response = self.response.of(models)
        return self if response is self.response else replace(self, response=response)


def _is_sound_start(fit: Iterate) -> bool:
    """A linear predictor beyond 15 may be on its way to infinity, under separation."""
    return bool(fit.converged[0] and np.abs(fit.eta).max() < 15)


@np.errstate(all="ignore")
def _score_task(start: Floats | None, task: tuple[GeneralisedSolver, Bools]) -> Scores:
    solver, masks = task
    return solver._completed(masks, start, *solver._short_cut(masks, start))


@np.errstate(all="ignore")
def _estimate_task(task: tuple[GeneralisedSolver, Bools]) -> Estimates:
    solver, masks = task
    return estimates_of(solver.design, *solver.fit(masks), solver.response)


def estimates_of(
    design: WeightedDesign, fit: Iterate, family: Family, response: Response
) -> Estimates:
    """Read the coefficients and their covariance off finished fits."""
    root = design.roots(Step(fit.coef, fit.kept, fit.triangle), fit.weights)
    dispersion = np.ones(len(root))
    if family.estimates_dispersion:
        df = response.nobs - fit.kept.sum(axis=1)
        dispersion = fit.pearson(family, response) / np.where(df > 0, df, np.nan)
    return Estimates(design.uncentre(fit.coef), fit.kept, root, dispersion)


def fits_perfectly(fit: Iterate, family: Family, response: Response) -> Bools:
    """Tell which fits leave nothing from which to estimate a continuous family's dispersion."""
    if family.discrete:
        return np.zeros(len(fit.mu), bool)
    y, rank = response.y, fit.kept.sum(axis=1)
    misfit, size = response.total(np.square(y - fit.mu)), response.total(np.square(y))
    exact = (misfit <= 1e-24 * size) | (rank >= response.nobs)
    if not (close := ~exact & (misfit <= 1e-10 * size)).any():
        return exact
    used = np.broadcast_to(response.weights > 0, fit.mu.shape)
    gaps = np.where(used, np.abs(y - fit.mu), 0.0)
    direct = (family.distribution, family.link.name) == ("gaussian", "identity")
    for model in np.flatnonzero(close & (gaps.max(axis=1) <= 1e-5 * np.ptp(y))).tolist():
        own, gap = y[used[model]], gaps[model, used[model]]
        if not direct and (gap <= _UNRESOLVED * np.minimum(np.abs(own), own.std())).all():
            exact[model] = True
        elif rank[model] >= len(values := np.unique(own)):
            # Repeated rows let a model pass through every value, if with some loss of digits.
            # One huge value inflates the SD, so the fit must also tell the nearest two apart.
            exact[model] = gap.max() <= (0.1 * np.diff(values)).min(initial=1e-5 * own.std())
    return exact
