"""Finds the highest maximum: a scan of the correlation, then a climb from each promising peak."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy

from modsel.errors import ModselError
from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.gls.correlation import Limit
from modsel.numerics.gls.likelihood import Likelihood

Objective: TypeAlias = Callable[[Floats], tuple[float, Floats]]

#: A peak of the scan is climbed if its log-likelihood is within this of the best one's.
_MARGIN = 3.0
_MOST_CLIMBS = 6
#: Half the 95% point of χ² on one degree of freedom: a smaller gain is no evidence.
_NO_EVIDENCE = 1.92
_LONGEST_STEP = 2.0
_MAX_ITERATIONS = 300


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


def search(likelihood: Likelihood) -> Summit:
    """Return the best of the maxima."""
    correlation, size = likelihood.correlation, likelihood.variances.size
    if not correlation.size:
        return climb(likelihood, np.zeros(size))
    summits = [climb(likelihood, start) for start in _peaks(likelihood, np.zeros(size))]
    best = min(summits, key=_rank)
    if size and correlation.uneven:
        # The first scan took the variances to be equal, which can hide a peak.
        grid = correlation.grid
        spacing = (grid[-1] - grid[0]) / max(len(grid) - 1, 1) / 2**correlation.refinements
        for start in _peaks(likelihood, best.parameters[correlation.size :]):
            if abs(start[0] - best.parameters[0]) > spacing or likelihood.value(start) < best.value:
                summits.append(climb(likelihood, start))
    best = min(summits, key=_rank)

    def limit(summit: Summit) -> Limit | None:
        return correlation.limit(summit.parameters[: correlation.size])

    finite = [summit for summit in summits if summit.is_maximum and not limit(summit)]
    if finite and limit(best) == "total":
        # Under REML the likelihood often creeps up again towards an infinite range. That is no
        # maximum, and leaves the mean without a finite error, so it must be clearly better.
        highest = min(finite, key=_rank)
        if highest.value - best.value < _NO_EVIDENCE:
            return highest._replace(shortfall=highest.value - best.value)
    return best


def _rank(summit: Summit) -> tuple[bool, float]:
    """Prefer a true maximum to a spike, and a climb that converged to one that ended no higher.

    Under ML a lone largest group always gives compound symmetry a spike, at its least value.
    """
    return summit.is_endless, summit.value - 1e-6 * summit.converged


def _peaks(likelihood: Likelihood, variance: Floats) -> list[Floats]:
    """Scan the first parameter, with the nugget near its best, and return the local peaks."""
    correlation = likelihood.correlation
    scan: list[tuple[float, Floats]] = []
    point = np.concatenate([np.zeros(correlation.size), variance])
    for first in correlation.grid:
        point = point.copy()
        point[0] = first
        nugget = correlation.size == 2
        scan.append((_tune_nugget(likelihood, point) if nugget else likelihood.value(point), point))
    if len(scan) > 1 and all(abs(value - scan[0][0]) < 1e-9 for value, _ in scan):
        raise ModselError(
            "The correlation cannot be estimated: every value of it fits equally well, because "
            "the terms already fit each group's mean. Leave out those terms, or the correlation."
        )
    for _ in range(correlation.refinements):
        ceiling = min(value for value, _ in scan) + _MARGIN
        for place in range(len(scan) - 1, 0, -1):
            (left, before), (right, after) = scan[place - 1 : place + 1]
            if min(left, right) < ceiling:
                middle = (before + after) / 2
                scan.insert(place, (likelihood.value(middle), middle))
    values = [inf, *(value for value, _ in scan), inf]
    peaks = [i for i in range(len(scan)) if values[i] > values[i + 1] <= values[i + 2]]
    peaks.sort(key=lambda i: scan[i][0])
    # A peak at the far end may be only a limit, so it does not set the bar for the others.
    inner = min((scan[i][0] for i in peaks if i < len(scan) - 1), default=inf)
    ceiling = min(inner, min(values) + _NO_EVIDENCE) + _MARGIN / 2**correlation.refinements + 0.3
    # A sharp peak can be far higher than the scan shows, so all are climbed where that is cheap.
    ceiling = ceiling if correlation.cells else inf
    chosen = [i for i in peaks[:_MOST_CLIMBS] if scan[i][0] < ceiling] or [0]
    return [_vertex(likelihood, scan, place) for place in chosen]


def _vertex(likelihood: Likelihood, scan: list[tuple[float, Floats]], place: int) -> Floats:
    """Move a peak to the top of the parabola through its neighbours, if that is higher."""
    value, point = scan[place]
    if not 0 < place < len(scan) - 1:
        return point
    (before, left), (after, right) = scan[place - 1], scan[place + 1]
    back, on = left - point, right - point
    falling, rising = (before - value) / back[0], (after - value) / on[0]
    if not 1e-6 < rising - falling < inf:
        return point
    shift = (falling * on[0] - rising * back[0]) / (falling - rising) / 2
    vertex = point + (on * (shift / on[0]) if shift > 0 else back * (shift / back[0]))
    return vertex if likelihood.value(vertex) < value else point


def _tune_nugget(likelihood: Likelihood, point: Floats) -> float:
    """Move the point's nugget to about its best, and return about the value there."""
    stride = 1.25

    def value(log_odds: float) -> float:
        point[1] = log_odds
        return likelihood.value(point)

    centre = min(max(point[1], -12.0), 2.0)
    below, middle, above = value(centre - stride), value(centre), value(centre + stride)
    while below < middle - 0.1 and below < above and centre > -25:
        centre -= stride
        below, middle, above = value(centre - stride), below, middle
    while above < middle - 0.02 and centre < 6:
        centre += stride
        below, middle, above = middle, above, value(centre + stride)
    if middle < min(below, above) and below + above < inf:
        shift = (below - above) / (below - 2 * middle + above) / 2
        point[1] = centre + shift * stride
        return middle - (below - above) * shift / 4
    best, point[1] = min((below, centre - stride), (middle, centre), (above, centre + stride))
    return best


def climb(likelihood: Likelihood, start: Floats, hold: int = 0) -> Summit:
    """Climb by BFGS within the bounds, leaving the first ``hold`` parameters as they are."""
    split, objective = likelihood.correlation.size, likelihood.value_and_gradient
    lower, upper = np.full(len(start), -inf), np.full(len(start), inf)
    lower[:split], upper[:split] = likelihood.correlation.bounds(start)
    lower[:hold] = upper[:hold] = start[:hold]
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
