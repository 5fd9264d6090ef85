"""Cleveland's robust locally weighted regression (JASA 74, 1979), the smoother in R's plots."""

import numpy as np

from modsel.numerics.arrays import Floats


def lowess(x: Floats, y: Floats, span: float = 2 / 3, iterations: int = 3) -> tuple[Floats, Floats]:
    """Return the sorted ``x`` and the smoothed ``y`` at each, as R's ``lowess`` does.

    Parameters
    ----------
    span : float
        The share of the points that each local line is fitted to.
    iterations : int
        How many times to refit with large residuals weighted down.
    """
    order = np.argsort(x, kind="stable")
    x, y = x[order], y[order]
    if len(x) < 2:
        return x, y
    neighbours = max(2, min(len(x), int(span * len(x) + 1e-7)))
    anchors = _anchors(x)
    offsets = x - x[anchors, None]
    nearness, robustness = _nearness(np.abs(offsets), neighbours), np.ones(len(x))
    for _ in range(iterations + 1):
        local = _local_fits(offsets, y, nearness, robustness, y[anchors])
        smooth = np.interp(x, x[anchors], local)
        misses = np.abs(y - smooth)
        reach = 6 * np.median(misses)
        # Where the curve passes through the points, rounding error must not weigh any down.
        if reach <= max(1e-7 * misses.mean(), 1e-13 * np.abs(y).max()):
            break
        robustness = _taper(misses / reach, 2)
    return x, smooth


def _anchors(x: Floats) -> list[int]:
    """Choose where to fit: about every hundredth of the range. The rest is interpolated."""
    stride = 0.01 * (x[-1] - x[0])
    anchors = [0]
    while x[anchors[-1]] < x[-1]:
        here = x[anchors[-1]]
        following, beyond = np.searchsorted(x, [here, here + stride], side="right")
        anchors.append(int(max(following, beyond - 1)))
    return anchors


def _taper(distance: Floats, power: int) -> Floats:
    """Bisquare (power 2) or tricube (power 3) weights, exactly 1 and 0 near the two ends."""
    # NumPy squares by multiplying, but cubes by a general routine that is several times slower.
    rest = 1 - distance ** (power - 1) * distance
    weights = rest ** (power - 1) * rest
    weights[distance <= 0.001] = 1
    weights[distance > 0.999] = 0
    return weights


def _nearness(distances: Floats, neighbours: int) -> Floats:
    """Return the weight of every point in the line of each anchor, which has a row."""
    # The points are in order, so the nearest are the run whose further end is least far.
    firsts, lasts = distances[:, : 1 - neighbours], distances[:, neighbours - 1 :]
    radii = np.maximum(firsts, lasts).min(axis=1, keepdims=True)
    return np.where(radii > 0, _taper(distances / np.where(radii, radii, 1), 3), distances == 0)


@np.errstate(divide="ignore", invalid="ignore")
def _local_fits(
    offsets: Floats, y: Floats, nearness: Floats, robustness: Floats, own: Floats
) -> Floats:
    """Return each anchor's weighted line at that anchor, or its ``own`` y if nothing has weight."""
    moments, weighted_y = nearness * offsets, robustness * y
    totals = nearness @ robustness
    centres, means = moments @ robustness / totals, nearness @ weighted_y / totals
    # Offsets are from each line's own anchor, so little is lost to rounding by these subtractions.
    spreads = (moments * offsets) @ robustness / totals - centres**2
    covariances = moments @ weighted_y / totals - centres * means
    # Where the neighbours hardly differ in x, a slope would be noise.
    slopes = np.where(np.sqrt(spreads) > 0.001 * offsets[0, -1], covariances / spreads, 0.0)
    return np.where(totals > 0, means - centres * slopes, own)
