"""Finding the covariances that maximise the likelihood, on the boundary too.

Notes
-----
Ψ is held as a factor whose columns are its principal axes, longest first. Each step changes a lower
triangle in those axes. Every Ψ so reached is a covariance matrix, and a variance of zero is an
ordinary smooth minimum, so there are no constraints. A length moves on the scale of its inverse
hyperbolic sine, which is its logarithm when it is large and is linear near zero.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.mixed.axes import eigen, principal
from modsel.numerics.mixed.conflict import distant_spread
from modsel.numerics.mixed.effects import LARGE_RATIO, Effects, Sums
from modsel.numerics.mixed.likelihood import Problems
from modsel.numerics.mixed.newton import TOLERANCE, Needless, minimise
from modsel.numerics.mixed.one_factor import OneFactor
from modsel.numerics.mixed.one_variance import settle

#: Beyond this ratio of standard deviations, the residuals are rounding errors.
LARGEST_RATIO = 1e8
#: The same where there are effects enough to fit every row, so that a climb can head for σ = 0.
_LARGEST_IF_SATURATED = 1e5
#: Beyond this ratio of variances, the short cut for one variance may have lost digits.
_ORDINARY_RATIO = 1e5
#: With fewer groups than this for each parameter, the likelihood may have several maxima.
_FEW_GROUPS = 8
#: Average information gives way to the exact curvature if it has not converged by then.
_APPROXIMATE_ITERATIONS = 8
#: A step foretells a maximum if it misses by less than this share of its length and of its gain.
_FORETOLD = 0.1
#: It must also end this near. On random problems, climbs to a distinct maximum stay beyond 0.1.
_SAME_PLACE = 0.01


class Optimum(NamedTuple):
    """Each problem's best factor of Ψ, its deviance less constants, and whether it was reached."""

    factors: Floats
    deviance: Floats
    reached: Bools


def maximise(problems: Problems, start: Floats | None = None, *, thorough: bool = True) -> Optimum:
    """Find the maximum of each problem's likelihood.

    A ``thorough`` search starts again from elsewhere if there may be another maximum. That is not
    needed for simulated data, for which the search starts at the truth.
    """
    try:
        return _maximise(problems, start, thorough)
    except np.linalg.LinAlgError:
        # A climb towards residuals of 0 ends in a singular matrix, which must not stop the others.
        if len(problems) == 1:
            size = problems.effects.parameters.size
            return Optimum(np.zeros((1, size, size)), np.full(1, np.nan), np.zeros(1, bool))
    halves = np.array_split(np.arange(len(problems)), 2)
    found = [maximise(problems.of(half), start, thorough=thorough) for half in halves]
    return Optimum(*map(np.concatenate, zip(*found, strict=True)))


def _maximise(problems: Problems, start: Floats | None, thorough: bool) -> Optimum:
    effects = problems.effects
    conflict = distant_spread(problems) if thorough else np.zeros(len(problems))
    if effects.parameters.size > 1 or (thorough and effects.groups[0] < _FEW_GROUPS):
        return _search(problems, start, thorough, conflict)
    with np.errstate(all="ignore"):
        ratios, deviance, settled = settle(problems)
    settled &= (ratios < _ORDINARY_RATIO) & problems.beats_no_effects(deviance) & (conflict == 0)
    found = Optimum(np.sqrt(ratios)[:, None, None], deviance, settled)
    if not found.reached.all():
        others = np.flatnonzero(~found.reached)
        again = _search(problems.of(others), start, thorough, conflict[others])
        for whole, part in zip(found, again, strict=True):
            whole[others] = part
    return found


def _search(problems: Problems, start: Floats | None, thorough: bool, conflict: Floats) -> Optimum:
    effects = problems.effects
    points, least, reached, steps = _descend(problems, _first_points(problems, start))
    doubtful = ~(reached & problems.beats_no_effects(least))
    if thorough:
        # If an estimate made afresh was already a maximum, and is not simply 0, the data are
        # balanced and have no other.
        balanced = (steps == 1) & (points[:, -1].max(axis=1) > 1e-4) & (start is None)
        doubtful |= has_few_groups(effects, points[:, -1]) & ~balanced
    doubtful = conflict > 0 if effects.costly else doubtful | (conflict > 0)
    if len(which := doubtful.nonzero()[0]):
        _restart(problems, which, conflict[which], points, least, reached)
    _descend_rescaled(problems, np.arange(len(problems)), points, least, reached)
    lengths = _lengths(effects, points)
    reached &= lengths.max(axis=1) < LARGEST_RATIO
    return Optimum(points[:, :-1] * lengths[:, None], least, reached)


def _lengths(effects: Effects, points: Floats) -> Floats:
    return np.where(points[:, -1] < 1e-6 * effects.unit, 0.0, points[:, -1])


def _descend_rescaled(
    problems: Problems, which: Ints, points: Floats, least: Floats, reached: Bools
) -> None:
    """Go on from where one variance is large enough to hide another, and store what is reached."""
    if len(problems.effects.terms) == 1:
        return
    if not len(which := which[points[which, -1].max(axis=1) > LARGE_RATIO]):
        return
    typical = points[which[np.argsort(points[which, -1].max(axis=1))[len(which) // 2]]]
    with suppress(np.linalg.LinAlgError):
        some = problems.of(which).rescaled(typical[:-1] * typical[-1])
        other, lower, arrived, _ = _descend(some, points[which])
        other[:, -1], chosen = _lengths(some.effects, other), which[arrived]
        points[chosen], least[chosen], reached[chosen] = other[arrived], lower[arrived], True


def has_few_groups(effects: Effects, lengths: Floats) -> Bools:
    """Few groups can give several maxima, above all if one of Ψ's axes has a length near 0."""
    enough = np.where(lengths.min(axis=-1) < 1e-4, 10, 1) * _FEW_GROUPS
    return min(effects.groups) / len(effects.parameters.rows) < enough


def _are_rivals(effects: Effects) -> bool:
    """Tell whether there are so few groups that one grouping's variance can stand in for another's.

    The likelihood may then have a maximum at which either has none.
    """
    fewest, most = min(effects.groups), max(effects.groups) / len(effects.parameters.rows)
    return len(effects.terms) > 1 and max(fewest, most) < _FEW_GROUPS


def _is_saturated(problems: Problems) -> bool:
    """Tell whether the effects and the fixed columns are enough to fit every row."""
    return bool(problems.df[0] < problems.effects.starts[-1] + problems.sums.within.shape[1])


def _restart(
    problems: Problems, which: Ints, large: Floats, points: Floats, least: Floats, reached: Bools
) -> None:
    """Search from small variances, large ones and singular ones, and store what is better."""
    effects = problems.effects
    guesses = np.array([np.diag(0.1 * effects.unit), np.diag(3 + 3 * effects.unit)])
    starts = [*principal(effects.parameters, guesses)[:, None].repeat(len(which), axis=1)]
    starts[1][:, -1] = np.maximum(starts[1][:, -1], large[:, None])
    owner = np.arange(len(effects.terms)).repeat([len(term.columns) for term in effects.terms])
    groupings = [owner == own for own in range(len(effects.terms))]
    rivals = _are_rivals(effects)
    if rivals or (len(groupings) > 1 and large.any()):
        # The variance of any one grouping may take up a conflict, or what the others explain.
        starts += [np.where(own, starts[1], starts[0]) for own in groupings]
    if shortest := [s.stop - 1 for s in effects.parameters.spans if s.stop - s.start > 1]:
        starts.append(_without(points[which], shortest))
    if rivals:
        starts += [_without(points[which], own) for own in groupings]
    each = np.tile(which, len(starts))
    copies, known = problems.of(each), np.where(reached, least, np.nan)[each]
    again = _descend_again(copies, np.concatenate(starts), points[each], known)
    # Rounding error can stall a climb beside a huge variance, on the way to a higher maximum.
    _descend_rescaled(copies, np.flatnonzero(~again[2] & (again[1] < known - 1e-3)), *again)
    for other, lower, arrived in zip(*(np.split(a, len(starts)) for a in again), strict=True):
        better = arrived & (lower < least[which] + np.where(reached[which], -1e-7, 1e-7))
        chosen = which[better]
        points[chosen], least[chosen], reached[chosen] = other[better], lower[better], True
    if len(groupings) > 1 and not _is_saturated(problems):
        # A maximum that a stalled climb has far outdone is not the optimum.
        beaten = again[1] < least[each] - 1
        chosen = each[beaten]
        points[chosen], least[chosen], reached[chosen] = again[0][beaten], again[1][beaten], False


def _descend_again(
    problems: Problems, starts: Floats, known: Floats, least: Floats
) -> tuple[Floats, Floats, Bools]:
    """Climb from further starts, each of whose problems has a ``known`` point and deviance."""
    try:
        return _descend(problems, starts, _returning(problems.effects, known, least))[:3]
    except np.linalg.LinAlgError:
        # A climb towards residuals of 0 ends in a singular matrix, which must not stop the others.
        if len(starts) == 1:
            return starts, np.full(1, np.inf), np.zeros(1, bool)
    halves = np.array_split(np.arange(len(starts)), 2)
    found = [_descend_again(problems.of(h), starts[h], known[h], least[h]) for h in halves]
    points, lower, arrived = map(np.concatenate, zip(*found, strict=True))
    return points, lower, arrived


def _without(points: Floats, axes: list[int] | Bools) -> Floats:
    """Give some axes a length of 0, in place."""
    points[:, -1, axes] = 0.0
    return points


def _returning(effects: Effects, known: Floats, least: Floats) -> Needless:
    """Return a test that a climb has only its last digits to gain of a maximum already ``known``.

    Newton's step must foretell both that maximum's place and its height. The distance between two
    values of Ψ is relative to the variance of an average group's own estimates.
    """
    scales = np.hypot(known[:, -1], effects.unit)
    whitening = (known[:, :-1] / scales[:, None]).mT
    target = np.eye(effects.parameters.size) * np.square(known[:, -1] / scales)[:, None]

    def test(points: Floats, which: Ints, steps: Floats, values: Floats, falls: Floats) -> Bools:
        same = np.abs(values - falls - least[which]) < _FORETOLD * falls
        if same.any():
            factors = whitening[which] @ (points[:, :-1] * points[:, -1:])
            distance = np.linalg.norm(factors @ factors.mT - target[which], axis=(1, 2))
            same &= distance < np.minimum(_FORETOLD * np.linalg.norm(steps, axis=1), _SAME_PLACE)
        return same

    return test


def local_derivatives(
    effects: Effects, factors: Floats, gradient: Floats, hessian: Floats
) -> tuple[Floats, Floats]:
    """Return the Jacobian of Ψ in the coordinates of a step, and the Hessian in them."""
    jacobian, _, local = _in_coordinates(
        effects, principal(effects.parameters, factors), gradient, hessian
    )
    return jacobian, local


def _descend(
    problems: Problems, points: Floats, needless: Needless | None = None
) -> tuple[Floats, Floats, Bools, Ints]:
    effects, steps = problems.effects, np.zeros(len(problems), int)

    def objective(points: Floats, which: Ints, iteration: int) -> tuple[Floats, Floats, Floats]:
        some = problems if len(which) == len(problems) else problems.of(which)
        exact = not effects.costly or iteration >= _APPROXIMATE_ITERATIONS
        steps[which] += 1
        found = some.derivatives(points[:, :-1] * points[:, -1:], exact=exact)
        value, gradient, hessian = found.profiled(some.df)
        return value, *_in_coordinates(effects, points, gradient, hessian)[1:]

    # With an approximate curvature the last step gains fewer digits, so the search goes on longer.
    tolerance = TOLERANCE / 100 if effects.costly else TOLERANCE
    points, least, reached = minimise(
        objective, lambda p, step, _: _moved(effects, p, step), points, tolerance, needless
    )
    if len(effects.terms) > 1 and _is_saturated(problems):
        reached &= points[:, -1].max(axis=1) < _LARGEST_IF_SATURATED
    return points, least, reached, steps


def _first_points(problems: Problems, start: Floats | None) -> Floats:
    """Estimate Ψ in a way that for balanced data gives the optimum itself."""
    effects, parameters = problems.effects, problems.effects.parameters
    factors = (np.diag(effects.start(problems.sums)) if start is None else start)[None]
    if effects.costly:
        return principal(effects.parameters, factors).repeat(len(problems), axis=0)
    spare = problems.df.min() >= 1.5 * effects.starts[-1]
    by_moments = isinstance(effects, OneFactor) and problems.columns is None and spare
    change = (_by_moments if by_moments else _by_scoring)(problems, factors)
    covariance = (change @ parameters.directions).reshape(-1, *factors.shape[1:])
    covariance += factors @ factors.mT
    points = np.zeros((len(problems), parameters.size + 1, parameters.size))
    for span in parameters.spans:
        points[:, span, span], points[:, -1, span] = eigen(covariance[:, span, span])
    variances = points[:, -1]
    if variances.min() <= 0:
        small = np.where(variances > 0, variances, 1e-4 * effects.unit**2)
        variances = _pooled(problems, variances) if by_moments else small
    points[:, -1] = np.sqrt(variances)
    return points


def _pooled(problems: Problems, variances: Floats) -> Floats:
    """Set negative variances to 0, and pool their mean squares with the residual one."""
    effects, negative = problems.effects, variances <= 0
    mean_squares = np.maximum(1 + variances / effects.unit**2, 0.0)
    between = effects.groups[0] - problems.reml
    pooled_df = problems.df - between * (~negative).sum(axis=1)
    residual = 1 - between * np.vecdot(negative, 1 - mean_squares) / pooled_df
    return np.where(negative, 0.0, mean_squares / residual[:, None] - 1) * effects.unit**2


def _by_moments(problems: Problems, factors: Floats) -> Floats:
    """Return the change in Ψ that gives the least squares residuals' scores their expectation.

    This is quicker than scoring, but needs some rows to spare within the groups.
    """
    effects = problems.effects
    assert isinstance(effects, OneFactor)
    count, (between, within) = effects.starts[-1], problems.sums
    # The fixed columns take so many of their degrees of freedom from between the groups.
    taken = problems.reml * (1 - within.diagonal(0, 1, 2)[:, :-1]).sum(axis=1)
    variance = np.maximum(within[:, -1, -1], 1e-16) / (problems.df - count + taken)
    variance *= np.maximum(1 - taken / count, 0.1)
    at = effects.eliminate(factors, Sums(between[:, :, -1:], within))
    scores = at.group_scores()[:, :, 0]
    squares = (scores @ scores.mT).reshape(len(scores), -1) @ effects.parameters.directions.T
    return np.linalg.solve(at.curvature()[0], (squares / variance[:, None] - at.traces()).T).T


def _by_scoring(problems: Problems, factors: Floats) -> Floats:
    """Return the change in Ψ that one step of Fisher scoring makes."""
    found = problems.derivatives(factors)
    df, traces = problems.df[:, None], found.determinant_slope
    information = -found.determinant_curvature - traces[:, None] * (traces / df)[:, :, None]
    diagonal = np.einsum("bii->bi", information)
    diagonal += 1e-13 * np.abs(diagonal) + 1e-13
    change = -np.linalg.solve(information, (traces + df * found.squares_slope)[:, :, None])[:, :, 0]
    # The step changes the residual variance too, by this ratio, and Ψ is relative to that variance.
    residual = 1 - (traces * change).sum(axis=1, keepdims=True) / df
    return change / np.where(residual > 1e-13, residual, 0.1)


def _moved(effects: Effects, points: Floats, steps: Floats) -> Floats:
    parameters, unit = effects.parameters, effects.unit
    axes, lengths = points[:, :-1], points[:, -1]
    moved = unit * np.sinh(np.arcsinh(lengths / unit) + steps[:, parameters.diagonal])
    moved = np.minimum(moved, LARGEST_RATIO)
    if len(parameters.rows) == parameters.size:
        return np.concatenate([axes, np.abs(moved)[:, None]], axis=1)
    entries = steps * np.hypot(lengths, unit)[:, parameters.rows]
    entries[:, parameters.diagonal] = moved
    triangle = np.zeros_like(axes)
    triangle[:, parameters.rows, parameters.columns] = entries
    return principal(effects.parameters, axes @ triangle)


def _in_coordinates(
    effects: Effects, points: Floats, gradient: Floats, hessian: Floats
) -> tuple[Floats, Floats, Floats]:
    """Apply the chain rule, and return the Jacobian, the gradient and the Hessian."""
    parameters = effects.parameters
    rows, columns, diagonal = parameters.rows, parameters.columns, parameters.diagonal
    axes, lengths = points[:, :-1], points[:, -1]
    scales = np.hypot(lengths, effects.unit)[:, None, rows]
    changes, sides = axes[:, :, rows] * scales, (axes * lengths[:, None])[:, :, columns]
    jacobian = changes[:, rows] * sides[:, columns] + changes[:, columns] * sides[:, rows]
    slope = (gradient[:, None] @ jacobian)[:, 0]
    bend = changes.mT @ parameters.as_matrix(2 * gradient) @ changes
    local = jacobian.mT @ hessian @ jacobian + bend * (columns == columns[:, None])
    local[:, diagonal, diagonal] += (slope / scales[:, 0])[:, diagonal] * lengths
    return jacobian, slope, local
