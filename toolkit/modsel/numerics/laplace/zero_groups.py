"""The likelihood of a zero-inflated model's groups that have only zeros, integrated on a grid.

Such a group's zeros may come from the zero part or from a low mean, so its effect can have two
modes, or one with no curvature. Adaptive nodes would there spread without limit, and the likelihood
would seem to rise with them. The trapezoid rule needs no mode, and is exact to about 1e-9.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.laplace.cells import Cells, Runs
from modsel.numerics.laplace.distribution import Derivatives, Predictors, RowLikelihood
from modsel.numerics.laplace.functions import LINKS, LOG_ROOT_TWO_PI
from modsel.numerics.laplace.series import MEAN

#: How many standard deviations the grid reaches to each side. The first that is enough is used.
_REACHES = (9.0, 18.0, 36.0)
#: The longest step between nodes, in standard deviations of the effect and on the link scale.
_STEP, _LINK_STEP = 0.5, 0.25
_MOST_HALVINGS = 5
_BATCH_VALUES = 200_000


class ZeroGroups(NamedTuple):
    """The integrals of a batch of models.

    Attributes
    ----------
    groups, rows : array
        Mark, for each model, what was integrated. The other attributes have entries for those only.
    logliks, peaks : array
        Each group's log-likelihood, and the node at which its integrand is highest.
    scores : dict
        The derivatives of those by each row's predictors.
    spread_scores : array
        Their derivatives by the standard deviation.
    """

    groups: Bools
    rows: Bools
    logliks: Floats
    peaks: Floats
    scores: Derivatives
    spread_scores: Floats


def integrate_zero_groups(
    rows: RowLikelihood, cells: Cells, predictors: Predictors, deviation: Floats
) -> ZeroGroups | None:
    """Integrate over each such group's effect. ``deviation`` has a row for each model."""
    distribution, shape = rows.distribution, predictors[0].shape
    limits = (0.0, 1.0) if distribution.family.support == "trials" else (0.0,)
    # Under a link with other limits, the integrand breaks off where the mean leaves its range.
    if not (distribution.is_inflated and LINKS[distribution.link].limits == limits):
        return None
    groups = np.broadcast_to(cells.runs.sum(rows.y) == 0, (shape[0], len(cells.runs.starts)))
    if not groups.any():
        return None
    chosen = groups.repeat(cells.runs.lengths, axis=1)
    lengths = np.broadcast_to(cells.runs.lengths, groups.shape)[groups]

    def pick(values: Floats | float) -> Floats:
        return np.broadcast_to(values, shape)[chosen][None]

    runs = Runs(lengths.cumsum() - lengths, int(lengths.sum()))
    weights = None if rows.weights is None else pick(rows.weights)[0]
    zeros = RowLikelihood(distribution, pick(0.0), pick(rows.trials)[0], weights)
    eta, *others = map(pick, predictors)
    z = pick(1.0 if cells.z is None else cells.z)
    slopes = z * pick(deviation)
    longest = _step(float(np.abs(np.nan_to_num(slopes)).max()))

    for reach in _REACHES:
        # A peak that lies further out is narrower.
        step = longest * (_REACHES[0] / reach) ** 0.5
        logliks, spread_scores = np.full(len(lengths), -np.inf), np.zeros(runs.size)
        highest, peaks, scores = logliks, np.zeros(len(lengths)), Derivatives()
        for u in _nodes(reach, step, runs.size):
            found = zeros.derivatives([eta + slopes * u, *others], 1)
            logs = runs.sum(found.pop(0)) - u * u / 2 + np.log(step) - LOG_ROOT_TWO_PI
            logs[np.isnan(logs)] = -np.inf
            top = logs.max(0)
            peaks = np.where(top > highest, u[logs.argmax(0), 0], peaks)
            highest = np.maximum(highest, top)
            total = np.logaddexp(logliks, np.logaddexp.reduce(logs))
            earlier, shares = (runs.repeat(np.exp(part - total)) for part in (logliks, logs))
            for key, values in found.items():
                scores[key] = scores.get(key, 0.0) * earlier + np.nansum(shares * values, axis=0)
            spread_scores = spread_scores * earlier + np.nansum(shares * found[MEAN] * u, axis=0)
            logliks = total
        # No probability exceeds 1, so the normal tails bound what lies beyond the grid.
        if logliks.min() > 20 - reach**2 / 2:
            break
    return ZeroGroups(groups, chosen, logliks, peaks, scores, runs.sum(spread_scores * z[0]))


def _step(slope: float) -> float:
    """Shorten the step only by stages, so that nearby parameters share a grid."""
    halvings = np.ceil(2 * np.log2(max(slope * _STEP / _LINK_STEP, 1.0))) / 2
    return float(_STEP / 2 ** min(halvings, _MOST_HALVINGS))


def _nodes(reach: float, step: float, rows: int) -> Iterator[Floats]:
    """Yield the grid as columns, in pieces that keep the arrays small."""
    count, size = int(reach / step), max(_BATCH_VALUES // rows, 1)
    nodes = step * np.arange(-count, count + 1.0)[:, None]
    return (nodes[first : first + size] for first in range(0, len(nodes), size))
