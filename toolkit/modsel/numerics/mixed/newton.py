"""Newton's method for a batch of small problems, with halved steps and escape from saddles."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints

#: From points, which problems they belong to and the iteration, to values, gradients and Hessians.
Objective: TypeAlias = Callable[[Floats, Ints, int], tuple[Floats, Floats, Floats]]
#: From the next points, their problems, the steps to them, the values now and the falls expected,
#: to which descents need not go on.
Needless: TypeAlias = Callable[[Floats, Ints, Floats, Floats, Floats], Bools]

MAX_ITERATIONS = 150
#: A step that promises less than this fall in deviance is the last, as it doubles the right digits.
TOLERANCE = 1e-7
#: Where rounding errors stop the descent, a point this near the least deviance counts as a minimum.
_NOISE = 1e-5
#: A step that promises less than this is rounding error, and is not taken.
_ROUNDING = 1e-22
_SADDLE = 1e-5
_LONGEST_STEP = 2.0


def minimise(
    objective: Objective,
    move: Callable[[Floats, Floats, Ints], Floats],
    points: Floats,
    tolerance: float = TOLERANCE,
    needless: Needless | None = None,
) -> tuple[Floats, Floats, Bools]:
    """Return each problem's minimum, the value there, and whether it was reached.

    Derivatives are in coordinates of the caller's choice, in which a step of 1 is large but
    not absurd. ``move(points, steps, problems)`` takes a step in them. A descent that is
    ``needless`` ends where it is.
    """
    count = len(points)
    found, least, reached = points.copy(), np.full(count, np.inf), np.zeros(count, bool)
    active, bases = np.arange(count), points
    values, steps, falls = least.copy(), np.zeros((count, 1)), least.copy()
    for iteration in range(MAX_ITERATIONS):
        value, gradient, hessian = objective(points, active, iteration)
        step, fall = _step(gradient, hessian)
        done = fall < tolerance
        worse = ~(value <= values + 1e-13 * np.abs(values))
        if worse.any():
            points = np.where(worse.reshape(-1, *[1] * (points.ndim - 1)), bases, points)
            step = np.where(worse[:, None], steps / 3, step)
            value, fall = np.where(worse, values, value), np.where(worse, falls, fall)
            stuck = np.abs(step).max(axis=1) < 1e-10
            done = np.where(worse, (falls < _NOISE) | stuck, done)
        bases, values, steps, falls = points, value, step, fall
        points = move(bases, steps, active) if falls.max() > _ROUNDING else bases
        if needless:
            done |= needless(points, active, steps, values, falls / 2)
        if done.any():
            ended = active[done]
            found[ended], reached[ended] = points[done], falls[done] < _NOISE
            least[ended] = (values - np.minimum(falls, _NOISE) / 2)[done]
            if done.all():
                break
            active = active[~done]
            points, bases, values, steps, falls = (
                array[~done] for array in (points, bases, values, steps, falls)
            )
    else:
        found[active], least[active] = bases, values
    return found, least, reached


def _step(gradient: Floats, hessian: Floats) -> tuple[Floats, Floats]:
    """Return a step downhill, and twice the fall that it promises."""
    curvatures, axes = np.linalg.eigh(hessian)
    slopes = (gradient[:, None] @ axes)[:, 0]
    sizes = np.maximum(np.abs(curvatures), np.abs(slopes) / _LONGEST_STEP + 1e-10)
    lengths = -slopes / sizes
    fall = -(slopes * lengths).sum(axis=1)
    if curvatures.min() < -_SADDLE:
        # On a saddle there is no slope, and only the curvature shows the way down.
        saddle = curvatures < -_SADDLE
        lengths = np.where(saddle, np.copysign(np.maximum(np.abs(lengths), 0.3), lengths), lengths)
        fall = fall - 0.09 * (curvatures * saddle).sum(axis=1)
    return (axes @ lengths[:, :, None])[:, :, 0], fall
