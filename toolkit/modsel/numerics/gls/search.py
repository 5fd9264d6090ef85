"""Finds the highest maximum: a scan of the correlation, then a climb from each promising peak."""

from math import inf

import numpy as np

from modsel.errors import ModselError
from modsel.numerics.arrays import Floats
from modsel.numerics.gls.climbing import Summit, climb, limit_at
from modsel.numerics.gls.likelihood import Likelihood

#: A peak of the scan is climbed if its log-likelihood is within this of the best one's.
_MARGIN = 3.0
_MOST_CLIMBS = 6
#: Half the 95% point of χ² on one degree of freedom: a smaller gain is no evidence.
_NO_EVIDENCE = 1.92
#: With no larger matrix than this, a climb that proves needless costs little.
_FEW_CELLS = 10_000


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
    summits += [climb(likelihood, s) for s in _ridge_peaks(likelihood, min(summits, key=_rank))]
    best = min(summits, key=_rank)
    if limit_at(likelihood, best.parameters) == "total" and (
        finite := [s for s in summits if s.is_maximum and not limit_at(likelihood, s.parameters)]
    ):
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


def _ridge_peaks(likelihood: Likelihood, best: Summit) -> list[Floats]:
    """Return the promising peaks among very strong correlations with hardly any nugget.

    One lies there if a slope among neighbours contradicts that over long distances or between
    groups. The first scan stays with the other maximum, as it moves the nugget by small steps.
    """
    correlation, chosen = likelihood.correlation, []
    variance = best.parameters[correlation.size :]
    points = [np.append(theta, variance) for theta in correlation.ridge()]
    values = [inf, *map(likelihood.value, points), inf]
    for place, point in enumerate(points):
        before, value, after = values[place : place + 3]
        known = best.value <= value and np.abs(point - best.parameters).max() < correlation.stride
        if before > value <= after and not known:
            risen = place > 0 and correlation.cells <= _FEW_CELLS
            if risen or value < best.value + _MARGIN:
                chosen.append(point)
    return chosen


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
