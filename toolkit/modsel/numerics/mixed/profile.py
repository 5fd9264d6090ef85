"""Profile likelihood limits of a linear mixed model that was fitted by ML."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.laplace.newton import Point
from modsel.numerics.laplace.profile import Maximum, profile_limits
from modsel.numerics.laplace.quantities import Coefficient, Quantity, spread_quantities
from modsel.numerics.mixed.axes import principal
from modsel.numerics.mixed.solution import Solution
from modsel.numerics.mixed.subsets import Subsets

_MAX_TRIALS = 80


def coefficient_limits(solution: Solution, cutoff: float) -> Floats:
    """Return the lower and upper limits, where the root of the rise in deviance is ``cutoff``.

    Holding a coefficient moves a multiple of its column to the response. That is an ordinary fit,
    which looks for every maximum in the variances.
    """
    reduced, count = solution.reduced, len(solution.coef)
    subsets = Subsets(reduced, reduced.triangle, np.zeros(count + 1))
    reach = np.outer([-cutoff, cutoff], solution.sigma * np.linalg.norm(solution.root, axis=1))

    def gap(distances: Floats, which: Ints) -> Floats:
        own = np.arange(count) == which[:, None] % count
        held = own * (solution.coef + distances[:, None] * reach[which // count])
        loglik = subsets.fit(~own, held, solution.factor)[0]
        return np.sqrt(np.maximum(2 * (solution.loglik - loglik), 0.0)) - cutoff

    every, size = np.arange(2 * count), subsets.task_size
    found = [_crossings(gap, every[start : start + size], cutoff) for start in every[::size]]
    return solution.coef + np.concatenate([np.empty(0), *found]).reshape(2, -1) * reach


def _crossings(gap: Callable[[Floats, Ints], Floats], which: Ints, cutoff: float) -> Floats:
    """Find where each gap, which rises from ``-cutoff``, is 0, by guarded secants; else NaN."""
    found, places = np.full(len(which), np.nan), np.arange(len(which))
    trial, low, high = np.ones(len(which)), np.zeros(len(which)), np.full(len(which), np.inf)
    last, last_gap = low, np.full(len(which), -cutoff)
    for _ in range(_MAX_TRIALS):
        now = gap(trial, which[places])
        low, high = np.where(now < 0, trial, low), np.where(now < 0, high, trial)
        with np.errstate(divide="ignore", invalid="ignore"):
            secant = trial - now * (trial - last) / (now - last_gap)
        inside = (low <= secant) & (secant <= np.minimum(high, 4 * trial))
        following = np.where(inside, secant, np.where(np.isinf(high), 4 * trial, (low + high) / 2))
        done = (inside & (np.abs(now) < 1e-5)) | (high - low < 1e-9 * low)
        # A bracket may have closed on a point at which no maximum was found, which is no limit.
        found[places[done]] = np.where(np.isnan(now + last_gap), np.nan, following)[done]
        if done.all():
            break
        places, last, last_gap, trial, low, high = (
            array[~done] for array in (places, trial, now, following, low, high)
        )
    return found


def variance_limits(solution: Solution, scalings: Sequence[Floats], cutoff: float) -> Floats:
    """Return the limits of each block's standard deviations and correlations, and last of σ.

    A block's effects are ``scaling.T`` times those that were fitted.
    """
    reduced, likelihood = solution.reduced, _VarianceLikelihood(solution)
    changes = likelihood.directions * solution.sigma / reduced.mean_weight**0.5
    quantities: list[Quantity] = [
        quantity
        for span, scaling in zip(reduced.spans, scalings, strict=True)
        for quantity in spread_quantities(scaling.T @ changes[:, span, span])
    ]
    quantities.append(Coefficient(np.eye(len(changes))[-1]))
    search = partial(profile_limits, likelihood.maximum, quantities, cutoff)
    found = search()
    if not likelihood.maximum.free.all():
        # Near a variance of 0 a profile can have several branches. The highest reaches furthest.
        other = search(likelihood.to_identity)
        found = np.array([np.fmin(found, other)[0], np.fmax(found, other)[1]])
    found[:, -1] = solution.sigma * np.exp(found[:, -1])
    return found


class _VarianceLikelihood:
    """The log-likelihood in the entries of a triangle L and in log(σ/σ̂), less a constant.

    The covariance of the effects is σ̂²ALL'A', where A holds the principal axes of its estimate.

    Attributes
    ----------
    directions : array
        What each parameter adds to AL.
    to_identity : array
        The step from the maximum to L = I, where no variance is near 0.
    """

    scales, rounding = np.zeros(0, int), 1e-10

    def __init__(self, solution: Solution) -> None:
        self.problem = solution.reduced.condensed.rescaled(solution.factor)
        self.rows = solution.reduced.rows
        self.variance = (solution.sigma / solution.reduced.triangle[-1, -1]) ** 2
        effects = self.problem.effects
        *axes, lengths = principal(effects.parameters, solution.factor[None])[0]
        rows, columns = effects.parameters.rows, effects.parameters.columns
        units = np.hypot(lengths, effects.unit)
        self.directions = np.zeros((len(rows) + 1, len(axes), len(axes)))
        self.directions[np.arange(len(rows)), :, columns] = (axes * units).T[rows]
        best = np.append(np.diag(lengths / units)[rows, columns], 0.0)
        self.to_identity = np.append(rows == columns, 0.0) - best
        point = self(best[None], np.zeros((1, 1)), 0.0, np.zeros(1, int))
        values, vectors = np.linalg.eigh(point.information[0])
        root = vectors[:, values > 1e-8] / np.sqrt(values[values > 1e-8])
        free = np.append(lengths[columns] > 0, True)
        # `Problems` makes its own batches, and every profile of normal data falls in the end.
        self.maximum = Maximum(self, lambda count: [slice(count)], point, root, free, np.inf)

    def __call__(self, parameters: Floats, modes: Floats, tolerance: float, members: Ints) -> Point:
        layout, log_sigma = self.problem.effects.parameters, parameters[:, -1]
        # Ψ is relative to σ², so its factor changes with log σ as well as with L.
        changes = self.directions * np.exp(-log_sigma)[:, None, None, None]
        factors = np.einsum("bk,bkij->bij", parameters, changes)
        changes[:, -1] = -factors
        found = replace(self.problem, df=self.problem.df.repeat(len(factors))).derivatives(factors)
        fit = found.squares * np.exp(-2 * log_sigma) / self.variance
        by_entry = found.determinant_slope + fit[:, None] * found.squares_slope
        curvature = found.determinant_curvature + fit[:, None, None] * found.squares_curvature
        half = changes @ factors.mT[:, None]
        jacobian = (half + half.mT)[:, :, layout.rows, layout.columns]
        gradient = (jacobian @ by_entry[:, :, None])[:, :, 0]
        bent = layout.as_matrix(2 * by_entry)[:, None] @ changes
        hessian = jacobian @ curvature @ jacobian.mT + np.einsum("bkij,blij->bkl", changes, bent)
        cross = np.einsum("bkl,bl,b->bk", jacobian, found.squares_slope, -2 * fit) - gradient
        hessian[:, -1] += cross
        hessian[:, :, -1] += cross
        hessian[:, -1, -1] += 4 * fit + gradient[:, -1]
        gradient[:, -1] += 2 * (self.rows - fit)
        value = found.determinant + fit + 2 * self.rows * log_sigma
        none = np.zeros((*parameters.shape, 1)), np.zeros(len(fit)), np.zeros(len(fit), int)
        return Point(parameters, -value / 2, -gradient / 2, hessian / 2, modes, *none)
