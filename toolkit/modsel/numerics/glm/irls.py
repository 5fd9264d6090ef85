"""Iteratively reweighted least squares: one loop for every family and any number of models.

It follows R's start, steps and stopping rule, because R's standard errors use the weights of the
iterate before the last, and so depend on the path in their printed digits. A model for which that
path fails is fitted again from the null model, with steps that never raise the deviance. So is
one that ends with a row too far out for R's links, which the second path follows exactly.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from modsel.jobs import single_threaded_blas
from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.glm.families import Family, Response
from modsel.numerics.glm.far_rows import far_rows
from modsel.numerics.glm.weighted import WeightedDesign

R_ITERATIONS = 25
MAX_ITERATIONS = 500
_MAX_HALVINGS = 40


@dataclass(slots=True, eq=False)
class Iterate:
    """Where IRLS stopped. Every array has one row for each model.

    Attributes
    ----------
    coef, kept, triangle
        The last weighted step, on centred columns.
    eta, mu
        Meaningless in a row whose prior weight is 0 in every model.
    weights
        The working weights of that step.
    moved
        The change in the linear predictor over that step.
    halved
        Whether that step had to be shortened to keep the means in range.
    """

    coef: Floats
    kept: Bools
    triangle: Floats
    eta: Floats
    mu: Floats
    weights: Floats
    moved: Floats
    deviance: Floats
    iterations: Ints
    converged: Bools
    halved: Bools

    def arrays(self) -> list[Any]:
        return [getattr(self, field.name) for field in fields(self)]

    def of(self, model: int) -> "Iterate":
        return Iterate(*(array[model : model + 1] for array in self.arrays()))

    def put(self, models: Ints, other: "Iterate") -> None:
        for mine, theirs in zip(self.arrays(), other.arrays(), strict=True):
            mine[models] = theirs

    def pearson(self, family: Family, response: Response) -> Floats:
        """Return Pearson's statistic as R's summary has it, with the last step's weights."""
        residuals = (response.y - self.mu) / family.link.slope(self.eta, self.mu)
        weighted = self.weights * residuals
        if not family.conventions.as_r and (far := far_rows(family, response, self.eta, self.mu)):
            # The weight of such a row is its curvature, and not the inverse of its variance.
            plain = _working(family, response, self.eta, self.mu, exact=False)[0]
            weighted[far.places] = (plain * residuals)[far.places]
        return np.vecdot(weighted, residuals)


def irls(
    design: WeightedDesign,
    masks: Bools,
    family: Family,
    response: Response,
    start: Floats | None = None,
    *,
    insist: bool = True,
    resumed: bool = False,
) -> Iterate:
    """Fit one model for each row of ``masks``, from R's start or from linear predictors.

    Unless asked to ``insist``, leave a fit where R's path ends, if its deviance is finite there.
    A fit that is ``resumed`` starts from its own model, and so has failed if it ends any higher.
    """
    with np.errstate(all="ignore"), single_threaded_blas(design.cells * len(masks)):
        eta = np.atleast_2d(family.link(family.start(response)) if start is None else start)
        eta = _counted(eta, family, response)
        fit = _iterate(design, masks, family, response, eta, None, resumed)
        sound = (
            fit.converged if insist and not family.conventions.as_r else np.isfinite(fit.deviance)
        )
        if not sound.all():
            failed = np.flatnonzero(~sound)
            masks, family, response = masks[failed], family.of(failed), response.of(failed)
            coef = _null_start(design, masks, family, response)
            eta = _counted(linear_predictor(design, coef, response), family, response)
            fit.put(failed, _iterate(design, masks, family, response, eta, coef))
    return fit


def linear_predictor(design: WeightedDesign, coef: Floats, response: Response) -> Floats:
    eta = design.times(coef)
    return eta if response.offset is None else np.add(eta, response.offset, out=eta)


def _counted(eta: Floats, family: Family, response: Response) -> Floats:
    """Give rows of weight 0 another row's predictor, lest their means leave the family's range."""
    weights = response.weights
    if weights.ndim > 1 or response.nobs == len(weights) or family.conventions.as_r:
        return eta
    return np.where(weights > 0, eta, eta[:, [weights.argmax()]])


def _null_start(design: WeightedDesign, masks: Bools, family: Family, response: Response) -> Floats:
    """Return the coefficients that come nearest to giving every row the mean response."""
    weights = np.atleast_2d(response.weights)
    mean = np.vecdot(weights, family.start(response)) / weights.sum(axis=1)
    target = np.nan_to_num(family.link(mean))[:, None] + np.zeros(len(response.y))
    if response.offset is not None:
        target = target - response.offset
    return design.step(masks, weights, target).coef


def _iterate(
    design: WeightedDesign,
    masks: Bools,
    family: Family,
    response: Response,
    eta: Floats,
    coef: Floats | None,
    resumed: bool = False,
) -> Iterate:
    """Run the loop: R's way if there are no coefficients yet, otherwise only downhill."""
    downhill = coef is not None
    limit = MAX_ITERATIONS if downhill else R_ITERATIONS
    mu = family.link.inverse(eta)
    deviance = _deviance(family, response, eta, mu, downhill)
    height = deviance + family.left_out(response, mu)
    lowest, unit = height if resumed else np.inf, _deviance_unit(family, response)
    has_pulling_zeros = family.has_pulling_zeros(response) and not family.conventions.as_r
    live = np.arange(len(masks))
    finished: list[tuple[Ints, list[Any]]] = []
    for iteration in range(1, limit + 1):
        weights, target, broken = _working(family, response, eta, mu, downhill)
        step = design.step(masks, weights, target)
        if iteration == 1:
            # Once separation has shrunk some weights, rounding can pass for news in a column.
            masks = step.kept
        elif step.kept.tobytes() != masks.tobytes() and not family.conventions.as_r:
            # Nor may what is left of a column then be lost beside its large offset.
            step = design.without_offsets().step(masks, weights, target)
        ceiling = height + 1e-12 * (np.abs(height) + 0.1 * unit) if downhill else None
        before, old = eta, deviance
        eta, mu, deviance, halved = _advance(design, family, response, step.coef, coef, ceiling)
        coef = step.coef
        np.copyto(deviance, np.nan, where=broken)
        converged = _has_converged(family, old, deviance, before, eta, unit)
        height = deviance + family.left_out(response, mu)
        done = converged.copy()
        if has_pulling_zeros and converged.any():
            # The deviance can stand still while zeros move a mean, even toward 0 without end.
            converged &= _is_at_rest(design, masks, family, response, eta)
            done &= converged | (_mean_change(family, eta, eta - before) < 1e-6)
        done |= ~np.isfinite(deviance) | (iteration == limit)
        # R can come to rest on a plateau far above where it has been, with every mean saturated.
        converged &= height <= lowest + 1e-4 * (np.abs(lowest) + 0.1 * unit)
        lowest = np.minimum(lowest, height)
        if not done.any():
            continue
        if family.link.limits and not family.discrete and not family.conventions.as_r:
            # A mean that is still sliding toward 0 has no maximum to reach.
            converged &= np.abs(eta - before).max(axis=1) < 0.5
        elif family.link.limits and not downhill:
            converged &= np.abs(eta).max(axis=1) < 1e8
            if not family.conventions.as_r and (far := far_rows(family, response, eta, mu)):
                converged &= ~far.places.any(axis=1)
        if len(weights) < len(live):
            weights = np.repeat(weights, len(live), axis=0)
        counts = np.full(len(live), iteration)
        state = [*step, eta, mu, weights, eta - before, deviance, counts, converged, halved]
        if done.all():
            finished.append((live, state))
            break
        finished.append((live[done], [array[done] for array in state]))
        rest = ~done
        live, masks, coef, eta, mu = live[rest], masks[rest], coef[rest], eta[rest], mu[rest]
        deviance, height, lowest = deviance[rest], height[rest], lowest[rest]
        family, response = family.of(rest), response.of(rest)
    if len(finished) == 1:
        return Iterate(*finished[0][1])
    total = sum(len(models) for models, _ in finished)
    fit = Iterate(*(np.empty((total, *a.shape[1:]), a.dtype) for a in finished[0][1]))
    for models, state in finished:
        fit.put(models, Iterate(*state))
    return fit


def _is_at_rest(
    design: WeightedDesign, masks: Bools, family: Family, response: Response, eta: Floats
) -> Bools:
    """Tell in which fits a further step would hardly move any mean, even if it were not halved."""
    weights, target, broken = _working(family, response, eta, family.link.inverse(eta), False)
    after = linear_predictor(design, design.step(masks, weights, target).coef, response)
    # A mean that is 0 but for rounding error can go no further, yet is no solution.
    step = np.abs(after - eta) + 1e-14 * np.abs(eta).max(axis=1, keepdims=True)
    step = np.where(response.weights > 0, step, 0.0)
    return ~broken & (_mean_change(family, eta, step) < 1e-3)


def _mean_change(family: Family, eta: Floats, step: Floats) -> Floats:
    """Return about the largest share of itself by which a step changes a mean."""
    mu = family.link.inverse(eta)
    changes: Floats = np.abs(step * family.link.slope(eta, mu) / mu).max(axis=1)
    return changes


def _deviance(family: Family, response: Response, eta: Floats, mu: Floats, exact: bool) -> Floats:
    deviance = family.deviance(response, mu)
    far = exact and far_rows(family, response, eta, mu)
    return deviance + far.deviances.sum(axis=1) if far else deviance


def _working(
    family: Family, response: Response, eta: Floats, mu: Floats, exact: bool
) -> tuple[Floats, Floats, Bools]:
    """Return the working weights and responses, and the models for which they are not finite."""
    slope = family.link.slope(eta, mu)
    weights = slope if family.canonical else slope * slope / family.variance(mu)
    if not response.unweighted:
        weights = weights * response.weights
    target = response.y - mu
    target /= slope
    if exact and (far := far_rows(family, response, eta, mu)):
        weights = weights.copy()
        weights[far.places], target[far.places] = far.weights, far.steps
    target += eta if response.offset is None else eta - response.offset
    broken = ~np.isfinite(np.vecdot(weights, target))
    if broken.any():
        weights, target = (np.where(broken[:, None], 1.0, part) for part in (weights, target))
    return weights, target, broken


def _advance(
    design: WeightedDesign,
    family: Family,
    response: Response,
    coef: Floats,
    previous: Floats | None,
    ceiling: Floats | None,
) -> tuple[Floats, Floats, Floats, Bools]:
    """Move to ``coef``, halving it back toward ``previous``, in place, while it is out of range."""
    halved = np.zeros(len(coef), bool)
    for _ in range(_MAX_HALVINGS):
        eta = _counted(linear_predictor(design, coef, response), family, response)
        mu = family.link.inverse(eta)
        deviance = _deviance(family, response, eta, mu, ceiling is not None)
        outside = ~(family.accepts(eta, mu) & np.isfinite(deviance))
        bad = outside
        if ceiling is not None:
            bad = outside | (deviance + family.left_out(response, mu) > ceiling)
        if previous is None or not bad.any():
            break
        halved |= outside
        coef[bad] = (coef[bad] + previous[bad]) / 2
    deviance[outside] = np.nan
    return eta, mu, deviance, halved


def _deviance_unit(family: Family, response: Response) -> float:
    """R takes any deviance far below 0.1 as settled, and tiny weights alone can make it so."""
    if response.unweighted or family.conventions.as_r:
        return 1.0
    mean = float(response.weights.sum() / np.sum(response.nobs))
    return mean if mean < 0.01 else 1.0


def _has_converged(
    family: Family, old: Floats, new: Floats, before: Floats, eta: Floats, unit: float
) -> Bools:
    change = np.abs(new - old)
    converged = change < 1e-8 * (np.abs(new) + 0.1 * unit)
    if family.estimates_dispersion and not family.conventions.as_r:
        # Such a deviance depends on the response's units. Beside R's 0.1 it can look settled
        # after a single step.
        hasty = converged & (change > 1e-5 * new) & (new < 1e-3 * unit)
        if hasty.any() and not family.discrete:
            still = np.abs(eta - before).max(axis=1) <= 1e-10 * np.abs(eta).max(axis=1)
            converged &= ~hasty | still
    return converged
