"""A short cut for the commonest model, which has one variance, as in ``(1 | group)``.

Notes
-----
Let θ be that variance over the residual's, and n a group's size. A group's mean keeps the weight
ω = 1 / (1 + θn), so the cross-products of the columns are A = W + Σ ω bb', where W holds those
within groups and b the group's own. In log θ, ω has the slope -ω(1 - ω).

The last diagonal entry of A⁻¹ is 1 / r, for the residual sum of squares r. The deviance is
-Σ log ω + ν log r, and REML adds log|A| - log r.

Halley's steps in log θ settle in two or three rounds. They cannot reach a variance of zero, so a
problem that does not settle is left to the general search.
"""

import numpy as np

from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.mixed.likelihood import Problems
from modsel.numerics.mixed.newton import TOLERANCE
from modsel.numerics.mixed.one_factor import OneFactor

_ROUNDS = 8
#: A deviance that curves less than this in log θ is close to a variance of zero.
_LEAST_CURVATURE = 1e-2


def settle(problems: Problems) -> tuple[Floats, Floats, Bools]:
    """Return each problem's θ, its deviance less constants, and whether that is a minimum."""
    found = [_settle(some) for some, _ in problems.batches()]
    if len(found) == 1:
        return found[0]
    ratios, deviance, settled = map(np.concatenate, zip(*found, strict=True))
    return ratios, deviance, settled


def _settle(problems: Problems) -> tuple[Floats, Floats, Bools]:
    effects, reml, df = problems.effects, problems.reml, problems.df
    assert isinstance(effects, OneFactor)
    sizes, copies = effects.roots[0, 0] ** 2, effects.copies
    between, within = problems.sums.between[:, 0], problems.within
    if problems.columns is not None:
        between = problems.columns.mT @ between
    ratios, power = _by_moments(between[:, -1], within[:, -1, -1], sizes, copies, df), df - reml
    shares = copies / (groups := copies.sum())
    for _ in range(_ROUNDS):
        weights = 1 / (1 + ratios[:, None] * sizes)
        first = weights * (1 - weights)
        second = first * (1 - 2 * weights)
        products = within + (between * weights[:, None]) @ between.mT
        inverse = np.linalg.inv(products)
        # Each group's mean residual, scaled so that the residual sum of squares is 1.
        residuals = (inverse[:, -1:] @ between)[:, 0] / np.sqrt(inverse[:, -1:, -1])
        squares, pulled = residuals**2, between @ (first * residuals)[:, :, None]
        fall = np.vecdot(first, squares)
        bend = np.vecdot(second, squares) - 2 * (pulled.mT @ inverse @ pulled)[:, 0, 0] + fall**2
        slope, curvature = (1 - weights) @ copies - power * fall, first @ copies + power * bend
        if reml:
            solved = inverse @ between
            leverages = (solved * between).sum(axis=1)
            change = (solved * first[:, None]) @ between.mT
            slope -= np.vecdot(first, leverages)
            curvature += np.vecdot(second, leverages) - (change * change.mT).sum(axis=(1, 2))
        curved = curvature > _LEAST_CURVATURE
        step = -slope / np.maximum(curvature, np.abs(slope) / 2 + _LEAST_CURVATURE * ~curved)
        settled = curved & (-slope * step < TOLERANCE)
        # The third derivative over the second, as it is at the optimum of equal groups.
        shrunk = weights @ shares
        skew = 3 * shrunk - (1 - shrunk) * (1 - 2 * groups / df)
        ratios = ratios * np.exp(step / np.maximum(1 + skew * step / 2, 0.7))
        if (settled | ~curved).all():
            break
    deviance = -np.log(weights) @ copies - power * np.log(inverse[:, -1, -1]) + slope * step / 2
    return ratios, deviance + np.linalg.slogdet(products)[1] if reml else deviance, settled


def _by_moments(
    between: Floats, within: Floats, sizes: Floats, copies: Floats, df: Floats
) -> Floats:
    """Estimate θ by an analysis of variance of the least squares residuals."""
    groups = copies.sum()
    ratio = np.vecdot(between, between) / groups / (within / np.maximum(df - groups, 1))
    return np.maximum(ratio - 1, 0.3) * groups / (sizes @ copies)
