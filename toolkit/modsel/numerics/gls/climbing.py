"""Climbs from a start to the nearest maximum of the likelihood, and tells what kind it is."""

from collections.abc import Callable
from math import copysign, inf
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy

from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.gls.correlation import Limit
from modsel.numerics.gls.likelihood import Likelihood

Objective: TypeAlias = Callable[[Floats], tuple[float, Floats]]

_LONGEST_STEP = 2.0
_MAX_ITERATIONS = 300
#: A likelihood that falls by less than this, well beyond a summit, has levelled off.
_LEVEL = 0.02


class Summit(NamedTuple):
    """Where a climb ended. ``value`` is the negative log-likelihood, less its constant."""

    value: float
    parameters: Floats
    gradient: Floats
    converged: bool
    #: How much higher the likelihood's limit is, if a finite maximum was preferred to it.
    shortfall: float = 0.0

    @property
    def is_maximum(self) -> bool:
        return self.converged and not self.is_endless

    @property
    def is_endless(self) -> bool:
        """Whether the climb stopped at a bound beyond which the likelihood rises without limit."""
        # A correlation of zero is a true maximum even if the likelihood still slopes there.
        steep = (np.abs(self.gradient) > 0.05) & (np.abs(self.parameters) > 1e-9)
        return self.converged and bool(steep.any())


def limit_at(likelihood: Likelihood, point: Floats) -> Limit | None:
    """Tell which end of its range the correlation has reached at a summit, if either.

    A correlation can be very near 1 at a true maximum. The likelihood then falls beyond it.
    """
    correlation = likelihood.correlation
    near = correlation.limit(point[: correlation.size])
    if near != "total":
        return near
    value, beyond = likelihood.value(point), point.copy()
    beyond[0] += copysign(2 * correlation.stride, point[0])
    with_less_nugget = beyond.copy()
    with_less_nugget[1 : correlation.size] -= 2
    if not value + _LEVEL < likelihood.value(with_less_nugget) < inf:
        return "total"
    if correlation.size == 2 and likelihood.value(beyond) < value + 1e-4:
        return "constant"
    return "total" if point[0] == correlation.bounds(point)[1][0] else None


def climb(likelihood: Likelihood, start: Floats, hold: int = 0) -> Summit:
    """Climb by BFGS within the bounds, leaving the first ``hold`` parameters as they are."""
    correlation, split = likelihood.correlation, likelihood.correlation.size
    lower, upper = np.full(len(start), -inf), np.full(len(start), inf)
    lower[:split], upper[:split] = correlation.bounds(start)
    lower[:hold] = upper[:hold] = start[:hold]
    summit = _climb_within(likelihood, start, hold, lower, upper)
    if split == 2 and summit.parameters[0] >= upper[0] and summit.gradient[0] < -1e-4:
        # Beside a tiny nugget, the little by which the correlation still fades is not negligible.
        # A nugget that keeps shrinking too, however, leads only into rounding error.
        upper[0] += 12 * correlation.stride
        lower[1] = max(lower[1], summit.parameters[1] - 3)
        further = _climb_within(likelihood, summit.parameters, hold, lower, upper)
        if further.is_maximum and further.parameters[1] > lower[1] + 1:
            return further
    return summit


def _climb_within(
    likelihood: Likelihood, start: Floats, hold: int, lower: Floats, upper: Floats
) -> Summit:
    split, objective = likelihood.correlation.size, likelihood.value_and_gradient
    point = np.minimum(np.maximum(start, lower), upper)
    value, gradient = objective(point)
    if value == inf or hold == len(start):
        return Summit(value, point, gradient * 0, value < inf)
    curvature = _curvature(likelihood, point, gradient, range(hold, split))
    idle, fresh, converged = 0, False, False
    # Where peaks lie close together, the first steps are short so as not to leap to another.
    reach = _LONGEST_STEP / 4**likelihood.correlation.refinements
    for _ in range(_MAX_ITERATIONS):
        held = ((point <= lower) & (gradient >= 0)) | ((point >= upper) & (gradient <= 0))
        step = _newton_step(curvature, gradient, ~held if held.any() else None)
        gain = -float(gradient @ step)
        if converged := gain < 1e-18:
            break
        found = (
            None
            if idle > 3
            else _line_search(objective, point, value, gradient, step, (lower, upper), reach)
        )
        if found is None:
            # Only rounding error may be left. Measure the curvature anew before concluding so.
            if converged := gain < (1e-5 if fresh else 1e-12):
                break
            if fresh:
                break
            curvature = _curvature(likelihood, point, gradient, range(hold, len(point)))
            idle, fresh = 0, True
            continue
        moved, change = found[0] - point, found[2] - gradient
        progressed = value - found[1] > 1e-10
        idle, fresh = (0, False) if progressed else (idle + 1, fresh)
        (point, value, gradient), reach = found, min(1.5 * reach, _LONGEST_STEP)
        expected = curvature @ moved
        if (bend := change @ moved) > 1e-8 * (usual := expected @ moved) > 0:
            curvature += change[:, None] * (change / bend) - expected[:, None] * (expected / usual)
    gradient[:hold] = 0.0
    summit = Summit(value, point, gradient, converged)
    # A likelihood that flattens towards a bound never quite gets there, so the bound is tried.
    for place in range(hold, split):
        if curvature[place, place] < 1e-2 and lower[place] < point[place] < upper[place]:
            summit = _at_bound(objective, summit, place, (lower[place], upper[place]))
    return summit


def _at_bound(
    objective: Objective, summit: Summit, place: int, ends: tuple[float, float]
) -> Summit:
    for end in ends:
        point = summit.parameters.copy()
        point[place] = end
        value, gradient = objective(point)
        if abs(value - summit.value) < 1e-7 and np.abs(gradient).max() < 1e-3:
            return Summit(value, point, gradient, summit.converged)
    return summit


def _newton_step(curvature: Floats, gradient: Floats, free: Bools | None) -> Floats:
    if free is None and not (solved := scipy.linalg.lapack.dposv(curvature, -gradient))[2]:
        return np.asarray(solved[1])
    step, which = np.zeros(len(gradient)), slice(None) if free is None else free
    try:
        step[which] = -np.linalg.solve(curvature[which][:, which], gradient[which])
    except np.linalg.LinAlgError:
        step[which] = -gradient[which]
    return step


def _curvature(likelihood: Likelihood, point: Floats, gradient: Floats, measured: range) -> Floats:
    """Difference the gradient in some parameters, and make the result positive definite.

    The information about a working parameter of the variance function is about twice the rows.
    """
    curvature = np.eye(len(point)) * (2.0 * likelihood.df)
    for place in measured:
        shifted, step = point.copy(), 1e-4 if point[place] >= 0 else -1e-4
        shifted[place] += step
        value, slopes = likelihood.value_and_gradient(shifted)
        if value < inf:
            curvature[place] = curvature[:, place] = (slopes - gradient) / step
    if len(point) == 1:
        return np.maximum(np.abs(curvature), 1e-8)
    values, vectors = np.linalg.eigh(curvature)
    return np.asarray(vectors * np.maximum(np.abs(values), 1e-8) @ vectors.T)


def _line_search(
    objective: Objective,
    point: Floats,
    value: float,
    gradient: Floats,
    step: Floats,
    bounds: tuple[Floats, Floats],
    reach: float,
) -> tuple[Floats, float, Floats] | None:
    """Shorten a step until it gains, or lengthen it while the slope hardly eases."""
    longest = reach / np.abs(step).max()
    length, noise = min(1.0, longest), 1e-13 * (100 + abs(value))
    found, shortened = None, False
    for _ in range(14):
        trial = np.minimum(np.maximum(point + length * step, bounds[0]), bounds[1])
        moved = trial - point
        new_value, new_gradient = objective(trial)
        slope = gradient @ moved
        if slope < 0 and new_value <= (found[1] if found else value + 1e-4 * slope) + noise:
            found = trial, new_value, new_gradient
            if shortened or length >= longest or new_gradient @ moved > 0.9 * slope:
                break
            length = min(4 * length, longest)
        elif found:
            break
        else:
            length, shortened = length * 0.3, True
    return found
