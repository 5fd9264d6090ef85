"""Newton's method for a batch of likelihoods, safe where they are flat or not concave."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints, any_of

#: Twice the log-likelihood that may be left to gain. Its root is in standard errors.
TOLERANCE = 1e-10
MAX_ITERATIONS = 200
_PATIENCE = 40
#: Near the origin, no step goes further than this in any one direction.
_REACH = 1.5


@dataclass(slots=True)
class Point:
    """A batch of log-likelihoods, each at its own parameters.

    Attributes
    ----------
    information : array
        Minus the Hessian.
    modes, mode_slopes : array
        The conditional modes, and their derivatives by the parameters.
    error : array
        About how far the value may be out because the modes were not found exactly.
    steps : array
        How many Newton steps led here.
    """

    parameters: Floats
    value: Floats
    gradient: Floats
    information: Floats
    modes: Floats
    mode_slopes: Floats
    error: Floats
    steps: Ints

    def take(self, models: Ints | Bools) -> "Point":
        return Point(*(getattr(self, name)[models] for name in Point.__slots__))

    def put(self, models: Ints, other: "Point") -> None:
        for name in Point.__slots__:
            getattr(self, name)[models] = getattr(other, name)

    def modes_after(self, step: Floats) -> Floats:
        """Predict the modes at nearby parameters."""
        if not self.modes.size:
            return self.modes
        slopes = self.mode_slopes.reshape(*step.shape, self.modes[0].size)
        return self.modes + (step[:, None] @ slopes).reshape(self.modes.shape)


class Objective(Protocol):
    @property
    def scales(self) -> Ints:
        """The parameters that are standard deviations."""

    @property
    def rounding(self) -> float:
        """The rounding error of a value."""

    def __call__(
        self, parameters: Floats, modes: Floats, tolerance: float, members: Ints
    ) -> Point: ...


def maximise(
    objective: Objective,
    start: Floats,
    modes: Floats,
    projectors: Floats | None = None,
    *,
    tolerance: float = TOLERANCE,
    iterations: int = MAX_ITERATIONS,
    members: Ints | None = None,
) -> tuple[Point, Bools]:
    """Climb from each row of ``start``, and tell which climbs reached a maximum.

    Each model moves only in the subspace onto which its projector projects. Where the likelihood
    rises towards a limit, the climb ends when the limit is within the tolerance. ``members`` tells
    the objective which of its responses each model has.
    """
    with np.errstate(all="ignore"):
        active = np.arange(len(start))
        members = active if members is None else members
        point = best = objective(start.copy(), modes, 0.05, members)
        converged, stuck = np.zeros(len(start), bool), np.zeros(len(start), bool)
        last = np.zeros_like(start)
        for remaining in range(iterations, -1, -1):
            allowed = None if projectors is None else projectors[active]
            step, leading, gain, concave = _newton_step(point, allowed, objective.scales)
            least = float(gain.min())
            if not (remaining and least > max(tolerance, 1e-2)) or np.count_nonzero(stuck):
                taken = iterations - remaining
                arrived, short = _arrival(point, step, gain, stuck, tolerance, taken)
                arrived &= concave
                done = arrived | stuck | np.isnan(gain) | (not remaining)
                if leading is not None:
                    # A diverging parameter repeats the same step, so four are taken at once.
                    change = np.abs(leading - last[active]).max(1, initial=0.0)
                    recurs = change < 0.15 * np.abs(leading).max(1, initial=0.0)
                    step += 3 * (recurs & ~done & (gain < 1e-2))[:, None] * leading
                    last[active] = leading
                if done.any():
                    _finish(point, step, gain, arrived & short)
                    point.steps[:] = taken + 1
                    converged[active[arrived]] = True
                    if len(active) == len(start):
                        best = point
                    else:
                        best.put(active[done], point.take(done))
                    if done.all():
                        break
                    point, active = point.take(~done), active[~done]
                    step, least = step[~done], float(gain[~done].min())
            # Far from the maximum, rough conditional modes are enough to choose the next step.
            accuracy = min(max(0.02 * min(least, 2.0) ** 4, tolerance / 10), 0.05)
            point, stuck = _advance(objective, point, step, accuracy, members[active])
    return best, converged


def confine(information: Floats, projectors: Floats) -> Floats:
    """Keep the information within each subspace, and put the identity outside it."""
    return projectors @ information @ projectors + np.eye(projectors.shape[1]) - projectors


def _arrival(
    point: Point, step: Floats, gain: Floats, stuck: Bools, tolerance: float, taken: int
) -> tuple[Bools, Bools]:
    """Tell which climbs have little enough left to gain, and whose next step is short."""
    # Where a covariance matrix is almost singular, the likelihood has a long, level ridge.
    # A climb that has followed one for many steps is held to a looser tolerance.
    enough = tolerance if taken < _PATIENCE else max(tolerance, 1e-8)
    short = np.abs(step).max(1, initial=0.0) < 1e-2
    # `_finish` adds the gain of a short last step. A long step means that a parameter
    # diverges, and its gain cannot be predicted as well, so less of it may be left.
    at_limit = max(enough / 100, min(enough, 1e-8), TOLERANCE)
    near = gain + point.error < np.where(short, enough, at_limit)
    # Rounding can make every step fail when the maximum is already very near.
    return np.where(stuck, gain < 1e-6, near), short


def _newton_step(
    point: Point, projectors: Floats | None, scales: Ints
) -> tuple[Floats, Floats | None, Floats, Bools | bool]:
    """Return the step, its largest components, twice its predicted gain, and whether it is concave.

    The step is worked out along each eigenvector of the information. Taking the eigenvalues'
    absolute values makes it go uphill even where the likelihood is not concave.
    """
    gradient, information, parameters = point.gradient, point.information, point.parameters
    deviations = parameters.take(scales, 1)
    if projectors is not None:
        gradient = (projectors @ gradient[:, :, None])[:, :, 0]
        information = confine(information, projectors)
    broken = ~np.isfinite(point.value + information.sum((1, 2)) + gradient.sum(1))
    if np.count_nonzero(broken):
        information = np.where(broken[:, None, None], 0.0, information)
    curvatures, directions = np.linalg.eigh(information)
    slopes = (gradient[:, None] @ directions)[:, 0]
    if curvatures.min(initial=1.0) > 0.5:
        # With no flat direction, a modest step needs none of the care below.
        moves = slopes / curvatures
        step = (directions @ moves[:, :, None])[:, :, 0]
        steady = not len(scales) or (step.take(scales, 1) / deviations).min() > -0.05
        if steady and np.abs(moves).max(initial=0.0) < _REACH:
            return step, None, np.vecdot(moves, slopes), True
    sizes = np.abs(curvatures)
    noise = 1e-15 * sizes.max(1, keepdims=True, initial=1.0)
    # Each direction is limited by itself, so that a flat one does not hold back the others.
    reach = _REACH + 0.5 * np.abs(parameters).max(1, keepdims=True, initial=0.0)
    moves = slopes / np.maximum(np.maximum(sizes, noise), np.abs(slopes) / reach)
    gain = (moves * slopes).sum(1)
    gain[broken] = np.nan
    concave = curvatures.min(1, initial=1.0) > -(1e-6 + 100 * noise[:, 0] + 10 * np.sqrt(gain))
    if (saddle := ~concave & (gain < 1e-2)).any():
        # The gradient vanishes at a saddle, such as a variance of 0, so the step needs a push.
        push = np.minimum(0.3, sizes[saddle, 0] ** -0.5)
        moves[saddle, 0] += np.copysign(push, slopes[saddle, 0])
    if projectors is not None:
        directions = projectors @ directions
    step = (directions @ moves[:, :, None])[:, :, 0]
    moves[np.abs(moves) < 0.1 * np.abs(moves).max(1, keepdims=True, initial=0.0)] = 0.0
    leading = (directions @ moves[:, :, None])[:, :, 0]
    if (falling := (step[:, scales] / deviations < -0.05) & (curvatures[:, :1] > 0)).any():
        inverse = (directions / np.maximum(sizes, noise)[:, None]) @ directions[:, scales].mT
        bent = _as_variances(step, inverse, scales, deviations, falling)
        # A step that fails is shortened along a straight line, which must therefore go uphill.
        step = np.where((np.vecdot(bent, gradient) > 0.1 * gain)[:, None], bent, step)
    return step, leading, gain, concave


def _as_variances(
    step: Floats, inverse: Floats, scales: Ints, deviations: Floats, falling: Bools
) -> Floats:
    """Make a step Newton's in the variances, if one of them is falling and near zero.

    There the likelihood is quadratic in a variance, and too flat in its root for a quick descent.
    What that variance gives up, the others take over as variance too.
    """
    errors, ratios = inverse[:, scales, np.arange(len(scales))], step[:, scales] / deviations
    near = falling & (deviations**2 < 16 * errors) & (ratios > -0.9)
    extra = (np.maximum(ratios / (1 + ratios), -0.5) - ratios) * deviations / errors
    step = step + (inverse @ np.where(near, extra, 0.0)[:, :, None])[:, :, 0]
    bent = deviations * (np.sqrt(np.maximum(1 + 2 * step[:, scales] / deviations, 1e-4)) - 1)
    sharing = near | (any_of(near)[:, None] & (np.abs(ratios) < 0.3))
    step[:, scales] = np.where(sharing, bent, step[:, scales])
    return step


def _advance(
    objective: Objective, point: Point, step: Floats, accuracy: float, members: Ints
) -> tuple[Point, Bools]:
    """Take each step, shortened until it does no harm, and tell which models found no such step."""
    floor = point.value - (objective.rounding + 1e-13 * np.abs(point.value) + 2 * point.error)
    trial = objective(point.parameters + step, point.modes_after(step), accuracy, members)
    for shortening in range(1, 16):
        worse = ~((trial.value >= floor) & np.isfinite(trial.information.sum((1, 2))))
        if not np.count_nonzero(worse):
            return trial, worse
        models = np.flatnonzero(worse)
        origin, short = point.take(models), step[models] * 0.3**shortening
        accuracy = max(accuracy / 100, 1e-13)
        modes = origin.modes_after(short)
        trial.put(models, objective(origin.parameters + short, modes, accuracy, members[models]))
    trial.put(models, origin)
    return trial, worse


def _finish(point: Point, step: Floats, gain: Floats, short: Bools) -> None:
    """Take a last, short step without evaluating its end, which doubles the correct digits."""
    step = np.where(short[:, None], step, 0.0)
    point.modes = point.modes_after(step)
    point.parameters = point.parameters + step
    point.value = point.value + np.where(short, gain / 2, 0.0)
