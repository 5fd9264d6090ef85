"""Many fits of one problem at once: to subsets of its columns, or to simulated responses."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints, any_of
from modsel.numerics.laplace.conflict import slopes_conflict
from modsel.numerics.laplace.newton import TOLERANCE, Point, confine, maximise
from modsel.numerics.laplace.problem import Problem
from modsel.numerics.laplace.starting import starting_coefficients
from modsel.numerics.laplace.steep_zeros import steep_starts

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
#: A direction with less curvature than the first is level, and with less than the second a ridge.
_LEVEL, _RIDGE = 1e-4, 1.0
#: A row whose count has a lower log probability of being drawn is a certain zero.
_CERTAIN = -8.0
#: A step in the zero part seldom gains more log-likelihood than this by chance.
_BY_CHANCE = 6.0
#: How far along a ridge a second maximum is sought.
_ALONG = 6.0
#: The logarithm of a dispersion that adds little to the variance of counts.
_SLIGHT = {"negbin": 4.0, "truncated_negbin": 4.0, "nbinom1": -4.0}

#: Where some rough climbs ended, and the model that each was for.
_Ends: TypeAlias = tuple[Point, Ints]


def best_maxima(
    problem: Problem, projectors: Floats | None = None, tolerance: float = TOLERANCE
) -> tuple[Point, Bools]:
    """Fit each model, and try other starts for those that failed or may have a higher maximum."""
    best, converged = problem.maximise(projectors, tolerance=tolerance)

    def retry(doubtful: Bools, climb: Callable[..., _Ends]) -> None:
        if not doubtful.any():
            return
        models = np.flatnonzero(doubtful)
        some = problem.of_models(models)
        confined = None if projectors is None else projectors[models]
        point, members = climb(some, confined, best.take(models))
        owners = models[members]
        is_higher = point.value > best.value[owners] + 1e-7
        rivals: Ints = np.flatnonzero(~converged[owners] | is_higher)
        if not problem.distribution.is_inflated:
            # In a mixture the highest end may prove a step, and must not hide a maximum below it.
            rivals = _highest(point, members, rivals)
        if len(rivals):
            point, members, owners = point.take(rivals), members[rivals], owners[rivals]
            confined = None if confined is None else confined[members]
            point, reached = maximise(
                some.objective,
                point.parameters,
                point.modes,
                confined,
                tolerance=tolerance,
                members=members,
            )
            if problem.distribution.is_inflated:
                steps = _is_chance_step(problem, point, best.take(owners), confined)
                reached &= ~(steps & converged[owners])
            winners = _highest(point, members, np.flatnonzero(reached))
            best.put(owners[winners], point.take(winners))
            converged[owners[winners]] = True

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
        # Simulated responses have effects unrelated to the predictors, and so no conflict.
        if problem.seeks_conflict and len(problem.rows.y) == 1:
            conflict = slopes_conflict(problem, projectors)
            for deviation in (0.1, 5.0, 30.0):
                retry(conflict, partial(_afresh, deviation=deviation))
    if problem.may_separate and problem.seeks_separation:
        suspect, far = _nearly_separated(problem, best.parameters)
        suspect &= converged & ~problem.is_separated(best.parameters)
        retry(suspect & far, partial(_from_afar, starts=_FAR_STARTS))
        retry(suspect & ~far, partial(_from_afar, starts=_FAR_STARTS[:3]))
    if inflated := problem.distribution.is_inflated:
        # A mixture can have several maxima, and a climb that ran to a limit may have missed one.
        drifted = any_of(_curvatures(best, projectors)[0] < _LEVEL)
        for zeros in (0.95, 0.05):
            retry(~converged | drifted, partial(_afresh, zeros=zeros))
    if problem.seeks_separation and (inflated or (effects and not problem.may_separate)):
        curvatures = _curvatures(best, projectors)[0]
        vague = any_of(curvatures < _VAGUE)
        if effects and problem.distribution.family.name in _SLIGHT:
            retry(vague, _from_slight_overdispersion)
        retry(any_of((curvatures > _LEVEL) & (curvatures < _RIDGE)), _along_ridge)
        if inflated and not problem.parts[1].is_constant:
            retry(vague, _from_steep_zeros)
    return best, converged


def _highest(point: Point, members: Ints, among: Ints) -> Ints:
    """Return the place of each model's highest end, among some of the ends."""
    ranked = among[np.argsort(-point.value[among], kind="stable")]
    return ranked[np.unique(members[ranked], return_index=True)[1]]


def _is_chance_step(
    problem: Problem, point: Point, best: Point, projectors: Floats | None
) -> Bools:
    """Tell where a climb gained only a little, by making some more zeros certain.

    Any few zeros at the end of a predictor's range can be cut off so, which is no maximum.
    """
    with np.errstate(all="ignore"):
        now, before = (
            problem.distribution.log_shares(problem.plain.predictors(p.parameters)[1])[1].value
            for p in (point, best)
        )
    level = any_of(_curvatures(point, projectors)[0] < _LEVEL)
    slight = point.value < best.value + _BY_CHANCE
    return level & slight & any_of((now < _CERTAIN) & (before > _CERTAIN / 2))


def chance_gain(problem: Problem, maximum: Point) -> float:
    """Return how far above a model's likelihood a step in the zero part can put a subset of it."""
    may_step = problem.distribution.is_inflated and not problem.parts[1].is_constant
    return _BY_CHANCE if may_step and _curvatures(maximum, None)[0].min() < _VAGUE else 0.0


def _afresh(problem: Problem, projectors: Floats | None, _: Point, **start: float) -> _Ends:
    point = problem.maximise(projectors, tolerance=_ROUGH, **start)[0]
    return point, np.arange(len(point.value))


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


def _from_afar(problem: Problem, projectors: Floats | None, best: Point, starts: Floats) -> _Ends:
    """Climb from each start with the slopes scaled up to suit it."""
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
    modes = np.zeros_like(best.modes[members])
    return _climb_roughly(start, modes, members, problem, projectors, best)


def _from_steep_zeros(problem: Problem, projectors: Floats | None, best: Point) -> _Ends:
    return _climb_roughly(*steep_starts(problem, projectors, best), problem, projectors, best)


def _from_slight_overdispersion(problem: Problem, projectors: Floats | None, best: Point) -> _Ends:
    """Climb from where the groups' effects and any extra zeros must explain the counts' spread."""
    members, fixed = np.arange(len(best.value)), problem.fixed
    start, slight = np.zeros_like(best.parameters), _SLIGHT[problem.distribution.family.name]
    confined = None if projectors is None else projectors[:, :fixed, :fixed]
    with np.errstate(all="ignore"):
        start[:, :fixed] = starting_coefficients(problem.plain, len(start), confined, 0.95)
    start[:, problem.plain.spans[2]] = slight * problem.parts[2].columns.mean(1)
    start[:, problem.objective.scales] = 1.0
    return _climb_roughly(start, np.zeros_like(best.modes), members, problem, projectors, best)


def _along_ridge(problem: Problem, projectors: Floats | None, best: Point) -> _Ends:
    """Climb from either end of the least curved direction that is not level.

    Along it one part can stand in for another, as a variance can for overdispersion.
    """
    curvatures, directions = _curvatures(best, projectors)
    members = np.arange(len(curvatures)).repeat(2)
    least = (curvatures > _LEVEL).argmax(1)[members]
    moves = directions[members, :, least] * np.resize([_ALONG, -_ALONG], (len(members), 1))
    start, modes = best.parameters[members] + moves, np.zeros_like(best.modes[members])
    return _climb_roughly(start, modes, members, problem, projectors, best)


def _climb_roughly(
    start: Floats,
    modes: Floats,
    members: Ints,
    problem: Problem,
    projectors: Floats | None,
    best: Point,
) -> _Ends:
    if not len(members):
        return best.take(members), members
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
    return point, members


def _curvatures(point: Point, projectors: Floats | None) -> tuple[Floats, Floats]:
    """Return the curvatures and their directions. Outside a model's subspace they are large."""
    scale = 2 * _VAGUE
    information = np.nan_to_num(point.information) / scale
    information = information if projectors is None else confine(information, projectors)
    curvatures, directions = np.linalg.eigh(information)
    return scale * curvatures, directions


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
