"""Many fits of one problem at once: to subsets of its columns, or to simulated responses."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints, any_of
from modsel.numerics.laplace.newton import TOLERANCE, Point, confine, maximise
from modsel.numerics.laplace.problem import Problem
from modsel.numerics.laplace.starting import starting_coefficients

#: The last step's predicted gain is added, so this leaves a log-likelihood exact to about 1e-8.
_BATCH_TOLERANCE = 1e-6
#: A second start is climbed only so far as to see whether it beats the first.
_ROUGH = 1e-2
#: The effects' standard deviation, and a shift of the intercept.
_FAR_STARTS = np.array([(20.0, 0), (20, 10), (20, -10), (80, 0), (80, 12), (80, -12)])
#: With this curvature at 0, a standard deviation of 1 would cost only 1 in log-likelihood.
_WEAK = 2.0
#: With less curvature than this, the data say so little of a zero part that another may fit better.
_VAGUE = 4.0
#: Steep zero parts are tried along at most so many columns, in both directions.
_STEEP_COLUMNS = 6
#: A zero part with a longer step than this for one SD of a column is on its way to a limit.
_ENDLESS = 25.0


def best_maxima(
    problem: Problem, projectors: Floats | None = None, tolerance: float = TOLERANCE
) -> tuple[Point, Bools]:
    """Fit each model, and try other starts for those that failed or may have a higher maximum."""
    best, converged = problem.maximise(projectors, tolerance=tolerance)

    def retry(doubtful: Bools, climb: Callable[..., Point]) -> None:
        if not doubtful.any():
            return
        models = np.flatnonzero(doubtful)
        some = problem.of_models(models)
        confined = None if projectors is None else projectors[models]
        point = climb(some, confined, best.take(models))
        rivals = np.flatnonzero(~converged[models] | (point.value > best.value[models] + 1e-7))
        if len(rivals):
            point, confined = point.take(rivals), None if confined is None else confined[rivals]
            point, reached = maximise(
                some.objective,
                point.parameters,
                point.modes,
                confined,
                tolerance=tolerance,
                members=rivals,
            )
            best.put(models[rivals[reached]], point.take(reached))
            converged[models[rivals[reached]]] = True

    if effects := problem.effects:
        for deviation in (0.3, 0.02):
            retry(~converged, partial(_afresh, deviation=deviation))
        # A variance of 0 may be only a local maximum, among correlated effects or in sparse data.
        scales, correlated = problem.objective.scales, len(effects.entries[0]) > effects.width
        weak = best.information[:, scales, scales] < _WEAK
        weak &= (not problem.may_separate) and np.mean(problem.rows.y == 0) > 0.5
        singular = any_of((correlated | weak) & (np.abs(best.parameters[:, scales]) < 1e-3))
        retry(~converged | singular, partial(_afresh, deviation=1.0))
        if effects.magnification and problem.seeks_separation:
            for deviation in (0.1 * effects.magnification, 0.5 * effects.magnification):
                retry(np.ones_like(converged), partial(_afresh, deviation=deviation))
    if problem.may_separate and problem.seeks_separation:
        suspect, far = _nearly_separated(problem, best.parameters)
        suspect &= converged & ~problem.is_separated(best.parameters)
        retry(suspect & far, partial(_from_afar, starts=_FAR_STARTS))
        retry(suspect & ~far, partial(_from_afar, starts=_FAR_STARTS[:3]))
    if problem.distribution.is_inflated:
        # A mixture can have several maxima, and a climb that ran to a limit may have missed one.
        drifted = _least_curvature(best, projectors) < 1e-4
        for zeros in (0.95, 0.05):
            retry(~converged | drifted, partial(_afresh, zeros=zeros))
        if problem.seeks_separation and not problem.parts[1].is_constant:
            retry(_least_curvature(best, projectors, 2 * _VAGUE) < _VAGUE, _from_steep_zeros)
    return best, converged


def _afresh(problem: Problem, projectors: Floats | None, _: Point, **start: float) -> Point:
    return problem.maximise(projectors, tolerance=_ROUGH, **start)[0]


def _nearly_separated(problem: Problem, parameters: Floats) -> tuple[Bools, Bools]:
    """Tell where the approximation may have a second maximum, and where it could be very far.

    With very wide effects, a group that has only one outcome seems to cost almost no likelihood.
    """
    effects, rows = problem.effects, problem.rows
    assert effects is not None
    counts = np.array(effects.counts)
    shares, ordered = problem.mixed_groups() / counts, np.zeros(len(parameters), bool)
    if shares.min() > 0.6:
        return ordered, ordered
    wide = np.linalg.norm(parameters[:, problem.fixed :], axis=1, keepdims=True) > 3
    pairs = np.mean(rows.trials) * rows.y.shape[1] < 2.5 * counts
    # Neither does one whose successes the fixed terms can put above all its failures.
    eta = problem.plain.predictors(parameters)[0]
    for levels, count in zip(effects.levels, counts, strict=True):
        places = np.arange(len(eta))[:, None] * count + levels.repeat(effects.cells.runs.lengths)
        lows = np.full((2, len(eta) * count), np.inf)
        for low, seen, sign in zip(lows, (rows.y > 0, rows.y < rows.trials), (1, -1), strict=True):
            np.minimum.at(low, places.ravel(), np.where(seen, sign * eta, np.inf).ravel())
        overlapping = (lows.sum(0) <= 0).reshape(len(eta), count).sum(1)
        ordered |= overlapping <= len(problem.parts[0].columns) + 1
    return ordered | any_of(shares <= np.where(wide, 0.35, 0.25 * pairs)), ordered


def _from_afar(problem: Problem, projectors: Floats | None, best: Point, starts: Floats) -> Point:
    """Climb from each start with the slopes scaled up to suit it, and keep each model's highest."""
    models, fixed, mean = len(best.value), problem.fixed, problem.plain.spans[0]
    members, scales = np.arange(models).repeat(len(starts)), problem.objective.scales
    spread, shift = np.tile(starts, (models, 1)).T[:, :, None]
    start = best.parameters[members]
    start[:, scales] = np.abs(start[:, scales]) + 0.1
    present = np.linalg.norm(start[:, fixed:], axis=1, keepdims=True)
    start[:, fixed:] *= spread / present
    # The logistic distribution adds a spread of its own.
    start[:, mean] *= spread / np.hypot(present, 1.7)
    start[:, mean] += shift * problem.parts[0].columns.mean(1)
    return _highest_from(start, problem, projectors, best)


def _from_steep_zeros(problem: Problem, projectors: Floats | None, best: Point) -> Point:
    """Climb from zero parts that rise, and that fall, steeply along each of their columns."""
    zero, level = problem.plain.spans[1], problem.parts[1].columns.mean(1)
    varying = np.eye(len(level))[np.abs(level) < 0.999][:_STEEP_COLUMNS]
    if not len(varying):  # Such as an offset alone, or the year without an intercept.
        return best
    parts = np.vstack([steep * (way * varying - level) for steep in (3, 9) for way in (1, -1)])
    # The other parts start afresh, since a dispersion that has run to its limit would stay there.
    start, fixed = best.parameters.copy(), problem.fixed
    confined = None if projectors is None else projectors[:, :fixed, :fixed]
    with np.errstate(all="ignore"):
        start[:, :fixed] = starting_coefficients(problem.plain, len(start), confined, 0.5)
    start = start.repeat(len(parts), axis=0)
    start[:, zero] = np.tile(parts, (len(best.value), 1))
    return _highest_from(start, problem, projectors, best, bounded=zero)


def _highest_from(
    start: Floats,
    problem: Problem,
    projectors: Floats | None,
    best: Point,
    bounded: slice = slice(0),
) -> Point:
    """Climb roughly from several starts for each model, and keep each model's highest end.

    A climb whose ``bounded`` parameters run away does not count.
    """
    models = len(best.value)
    members = np.arange(models).repeat(each := len(start) // models)
    modes = np.zeros_like(best.modes[members])
    if projectors is not None:
        projectors = projectors[members]
        start = (projectors @ start[:, :, None])[:, :, 0]
    point, _ = maximise(
        problem.objective,
        start,
        modes,
        projectors,
        tolerance=_ROUGH,
        iterations=30,
        members=members,
    )
    point.value[np.abs(point.parameters[:, bounded]).max(1, initial=0.0) > _ENDLESS] = -np.inf
    highest = np.fmax(point.value, -np.inf).reshape(models, -1).argmax(1)
    return point.take(np.arange(models) * each + highest)


def _least_curvature(point: Point, projectors: Floats | None, most: float = 1.0) -> Floats:
    """Return the least curvature within each model's own subspace, if it is below ``most``."""
    information = np.nan_to_num(point.information) / most
    information = information if projectors is None else confine(information, projectors)
    return most * np.linalg.eigvalsh(information).min(1, initial=np.inf)


def fit_subsets(problem: Problem, included: Bools) -> tuple[Floats, Ints, Floats]:
    """Return each subset's log-likelihood, NaN if it has no sound maximum, K and parameters."""
    projectors = problem.projectors(included)
    point, converged = best_maxima(problem, projectors, _BATCH_TOLERANCE)
    counts = np.rint(np.trace(projectors, axis1=1, axis2=2)).astype(int)
    converged &= ~problem.is_separated(point.parameters)
    return np.where(converged, point.value, np.nan), counts, point.parameters


class Refits(NamedTuple):
    """A fit to each of several responses, with NaN where no maximum was reached.

    ``runaway`` is the part of the parameters that lies along directions in which they diverge.
    """

    logliks: Floats
    parameters: Floats
    runaway: Floats


def refit_responses(problem: Problem, responses: Floats) -> Refits:
    logliks = np.empty(len(responses))
    parameters, runaway = np.empty((2, len(responses), problem.size))
    for batch in problem.batches(len(responses)):
        point, converged = best_maxima(
            problem.with_responses(responses[batch]), None, _BATCH_TOLERANCE
        )
        logliks[batch] = np.where(converged, point.value, np.nan)
        parameters[batch] = np.where(converged[:, None], point.parameters, np.nan)
        curvatures, directions = np.linalg.eigh(np.nan_to_num(point.information))
        along = (point.parameters[:, None] @ directions)[:, 0] * (curvatures < 1e-6)
        runaway[batch] = (directions @ along[:, :, None])[:, :, 0]
    # A standard deviation that is only rounding error lies on its boundary.
    parameters[:, problem.fixed :] *= np.abs(parameters[:, problem.fixed :]) > 1e-6
    return Refits(logliks, parameters, runaway)
