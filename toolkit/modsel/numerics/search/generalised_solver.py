"""Fits subsets of a GLM's columns, a batch of them at a time."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from modsel.jobs import run_jobs
from modsel.numerics.arrays import Bools, Floats, Ints, any_of
from modsel.numerics.glm.families import Family, NegativeBinomial, Response
from modsel.numerics.glm.irls import Iterate, irls, linear_predictor
from modsel.numerics.glm.joint_newton import JointNewton
from modsel.numerics.glm.nearby import Neighbourhood, suits
from modsel.numerics.glm.negative_binomial import fit_with_theta
from modsel.numerics.glm.weighted import Step, WeightedDesign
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
        if isinstance(self.family, NegativeBinomial) and self.family.theta is None:
            return fit_with_theta(self.design, masks, self.family, self.response)
        eta = None if start is None else linear_predictor(self.design, start, self.response)
        return irls(self.design, masks, self.family, self.response, eta), self.family

    def scores(
        self, masks: Bools, executor: "Executor | None" = None, near: Bools | None = None
    ) -> Scores:
        """Score candidates that resemble the model ``near``, by default the one of all columns."""
        used = any_of(masks, 0)
        chosen = used if near is None else near
        # A search that comes back with one small batch after another prepares only once.
        shared = not executor and self.width <= _FEW_SHARED and self.joint and self.joint.is_plain
        used = used | bool(shared or not self.design.is_dense)
        solver = self if shared else replace(self, design=self.design.on(used))
        # A warm start costs a fit of its own, which only enough candidates repay.
        if self._suits_nearby:
            worth_it = len(masks) > (1 if self._found else 4)
        else:
            worth_it = len(masks) > 4 and len(masks) * len(self.response.y) > _BATCH_CELLS // 4
        start = self._warm_start(chosen) if worth_it else None
        start, masks = None if start is None else start[:, used], masks[:, used]
        size = _TASK_CELLS * (16 if executor else 1) // len(self.response.y)
        if (
            not executor
            and len(masks) > 1
            and (solver.joint or (start is not None and solver._suits_nearby))
        ):
            # These methods are so quick that preparing them would outweigh a smaller task.
            size = max(8 * size, 64)
        tasks = [(solver._of(part), masks[part]) for part in slices(len(masks), size)]
        work = partial(_score_task, start)
        parts = run_jobs(work, tasks, executor=executor, label="Fitting models")
        if near is not None and start is not None:
            self._remember(used, masks, np.concatenate([coef for _, coef in parts]))
        return joined([scores for scores, _ in parts])

    def estimates(self, masks: Bools) -> Estimates:
        """Fit candidates along R's own path, which its standard errors depend on."""
        tasks = [(self._of(part), masks[part]) for part in self._batches(len(masks))]
        return joined(run_jobs(_estimate_task, tasks, label="Fitting models"))

    def errors(self, masks: Bools) -> Errors:
        return errors_in_batches(self.estimates, masks)

    def neighbours(self, models: Neighbours) -> Scores:
        """Score a model, and then its neighbours."""
        masks = models.masks(self.width)
        return self.scores(masks, near=masks[0])

    def _warm_start(self, model: Bools) -> Floats | None:
        """Return a model's coefficients, if starting from them cannot change a printed digit.

        Under a canonical link IRLS is Newton's method, whose last step leaves no visible error.
        """
        if (
            not self.family.canonical
            or self.response.weights.ndim > 1
            or self.family.conventions.as_r
        ):
            return None
        if (known := self._found.get(model.tobytes())) is not None:
            return known[None]
        fit = self.fit(model[None])[0]
        return fit.coef if _is_sound_start(fit) else None

    def starting_from(self, fit: Iterate) -> "GeneralisedSolver":
        """Keep the fit of all the columns as a warm start, if it is a sound one."""
        if _is_sound_start(fit):
            self._found[np.ones(self.width, bool).tobytes()] = fit.coef[0]
        return self

    @cached_property
    def _found(self) -> dict[bytes, Floats]:
        """The coefficients of the last neighbours, one of which a search steps to."""
        return {}

    def _remember(self, used: Bools, masks: Bools, coef: Floats) -> None:
        shape = len(masks), self.width
        models, values = np.zeros(shape, bool), np.zeros(shape)
        models[:, used], values[:, used] = masks, coef
        self._found.clear()
        for model in np.flatnonzero(np.isfinite(coef).all(axis=1)).tolist():
            self._found[models[model].tobytes()] = values[model]

    @property
    def _suits_nearby(self) -> bool:
        return self.design.is_dense and suits(self.family, self.response)

    @cached_property
    def joint(self) -> JointNewton | None:
        if not (isinstance(self.family, NegativeBinomial) and self.family.theta is None):
            return None
        joint = JointNewton(self.design, self.family, self.response)
        return joint if joint.applies else None

    def _short_cut(self, masks: Bools, start: Floats | None) -> tuple[Floats, Floats, Floats]:
        """Return deviances, likelihoods and coefficients; NaN for what is left to IRLS."""
        deviance, coef = np.full(len(masks), np.nan), np.full(masks.shape, np.nan)
        loglik = deviance.copy()
        parts = slices(
            len(masks), 4 * STATE_CELLS // (self.width * (~masks).sum(1).max(initial=0) + 1)
        )
        if self.joint and (len(masks) > 1 or self.width <= _FEW_SHARED):
            for part in slices(len(masks), STATE_CELLS // (self.width + 1) ** 2):
                deviance[part], loglik[part] = self.joint.maxima(masks[part])
        elif (
            start is not None
            and self._suits_nearby
            and (
                nearby := Neighbourhood.around(
                    start[0], self.design.columns, self.family, self.response
                )
            )
        ):
            for part in parts:
                deviance[part], coef[part] = nearby.of_subsets(masks[part])
            loglik, coef[np.isnan(deviance)] = self.family.loglik(self.response, deviance), np.nan
        return deviance, loglik, coef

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
def _score_task(
    start: Floats | None, task: tuple[GeneralisedSolver, Bools]
) -> tuple[Scores, Floats]:
    solver, masks = task
    deviance, logliks, coef = solver._short_cut(masks, start)
    rank, left = masks.sum(axis=1), np.flatnonzero(np.isnan(deviance))
    for batch in [left[part] for part in solver._batches(len(left))] if len(left) else ():
        part = solver._of(batch)
        fit, family = part.fit(masks[batch], start)
        loglik = family.loglik(part.response, fit.deviance)
        if family.quasi and not family.discrete:
            loglik = -fit.deviance / 2
        if not family.conventions.as_r:
            loglik[~fit.converged] = np.nan
            loglik[fits_perfectly(fit, family, part.response)] = np.inf
        deviance[batch], logliks[batch], rank[batch] = fit.deviance, loglik, fit.kept.sum(axis=1)
    return Scores(deviance, rank, logliks, rank + solver.extra_parameters), coef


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
    misfit = response.total(np.square(response.y - fit.mu))
    exact = misfit <= 1e-24 * response.total(np.square(response.y))
    return exact | (fit.kept.sum(axis=1) >= response.nobs)
