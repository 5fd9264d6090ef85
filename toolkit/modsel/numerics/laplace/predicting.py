"""What random effects do to a prediction: in a known group, and averaged over new ones."""

from collections.abc import Sequence

import numpy as np

from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.laplace.distribution import Derivatives, Distribution, RowLikelihood
from modsel.numerics.laplace.effects import Effects, Grouping, Mode, apply, sandwich
from modsel.numerics.laplace.estimates import Estimates
from modsel.numerics.laplace.functions import LOG_ROOT_TWO_PI
from modsel.numerics.laplace.objective import LaplaceObjective
from modsel.numerics.laplace.problem import Problem
from modsel.numerics.laplace.series import MEAN

#: How many standard deviations from zero a linear predictor must be under the inverse link.
POLE_DISTANCE = 4.0
_SOLVED_VALUES = 2_000_000


def conditional_modes(problem: Problem, found: Estimates) -> list[tuple[Floats, Floats]]:
    """Return each term's modes in each level, and their covariance given the parameters."""
    if not found.terms:
        return []
    effects, mode = _final_mode(problem, found)
    root = mode.root * problem.rows.unit
    b = apply(root, mode.u + mode.step)[0]
    covariances, terms = sandwich(root, mode.factor.covariance()[:, None])[0, 0], []
    for span, levels, count, term in zip(
        effects.spans, effects.levels, effects.counts, found.terms, strict=True
    ):
        # A level without a row that counts keeps the distribution that it had before the data.
        modes = np.zeros((count, len(term.factor)))
        spread = np.tile(term.factor @ term.factor.T, (count, 1, 1))
        modes[levels], spread[levels] = b[span].T, covariances[span, span].T
        terms.append((modes, spread))
    return terms


def _final_mode(problem: Problem, found: Estimates) -> tuple[Effects, Mode]:
    objective, point = problem.laplace, found.point
    assert isinstance(objective, LaplaceObjective)
    with np.errstate(all="ignore"):
        return objective.effects, objective.mode(
            point.parameters, point.modes, 1e-10, np.zeros(1, int)
        )


def group_uncertainty(
    problem: Problem, found: Estimates, codes: Sequence[Ints], columns: Sequence[Floats]
) -> tuple[Floats, Floats]:
    """Describe the error in what known groups add to each row's linear predictor.

    Returns how that sum moves along each column of ``found.root``, and its variance when the
    parameters are known.
    """
    (effects, mode), point = _final_mode(problem, found), found.point
    root, count = mode.root[0], len(codes[0])
    directions = found.parameter_root.T
    b_moves = root @ np.tensordot(directions, point.mode_slopes[0], 1)
    b_moves += apply(effects.root(directions[:, problem.fixed :]), mode.u)

    z, cells = np.zeros((effects.width, count)), np.empty((effects.width, count), np.intp)
    moves, keys = np.zeros((len(directions), count)), np.zeros(effects.shares.shape[1] + count, int)
    for term, (code, left) in enumerate(zip(codes, columns, strict=True)):
        span, levels = effects.spans[term], effects.levels[term]
        # A last place serves the code -1. That and a level with no row that counts have no cell.
        cell_of = np.full(effects.counts[term] + 1, -1)
        cell_of[levels] = np.arange(len(levels))
        z[span], cells[span] = problem.rows.unit * left, cell_of[code]
        for column in range(span.start, span.stop):
            moves += b_moves[:, column, cells[column]] * (z[column] * (cells[column] >= 0))
        keys = np.unique(keys * len(cell_of) + np.append(levels, code), return_inverse=True)[1]
    loadings = root.T @ z
    variance = np.square(loadings * (cells < 0)).sum(0)
    loadings *= cells >= 0

    same_cell = np.full(keys.max() + 1, -1)
    same_cell[keys[: len(keys) - count]] = np.arange(len(keys) - count)
    own = same_cell[keys[len(keys) - count :]]
    covariance = mode.factor.covariance()[0][:, :, own]
    variance += np.einsum("an,abn,bn->n", loadings, covariance, loadings) * (own >= 0)
    # Crossed levels that never met in the data have a covariance that no cell holds.
    apart, size = np.flatnonzero(own < 0), max(_SOLVED_VALUES // effects.shares.size, 1)
    for start in range(0, len(apart), size):
        rows = apart[start : start + size]
        sides = np.zeros((len(rows), *effects.shares.shape))
        places = np.arange(len(rows)), np.arange(effects.width)[:, None], cells[:, rows]
        sides[places] = loadings[:, rows]
        variance[rows] += (sides * mode.factor.solve(sides[None])[0]).sum((1, 2))
    return moves, variance


def averaged_mean(
    distribution: Distribution, predictors: Sequence[Floats], variance: Floats
) -> tuple[Derivatives, Floats]:
    """Average the mean and its derivatives over normal effects, and add that by ``variance``."""
    # The inverse link has a pole, which the nodes must stay short of.
    nodes, weights = np.polynomial.hermite_e.hermegauss(7 if distribution.link == "inverse" else 80)
    eta, *others = predictors
    total: Derivatives = {}
    for node, weight in zip(nodes, weights / weights.sum(), strict=True):
        if abs(node) < 12:
            mean = distribution.mean([eta + node * np.sqrt(variance), *others], 2).derivatives()
            total = {key: total.get(key, 0.0) + weight * value for key, value in mean.items()}
    return total, total.get(2 * MEAN, np.zeros(1)) / 2


def marginal_density(rows: RowLikelihood, predictors: Sequence[Floats], variance: Floats) -> Floats:
    """Integrate each row's density over an effect of its own, by adaptive quadrature."""
    count = len(variance)
    plain: Floats = rows.log_density(predictors)[0] + 0 * variance
    sound = np.isfinite(plain)
    if not variance[sound].any():
        return plain

    # A row with no density would spoil the joint search for the modes, so another stands in.
    def pick(values: Floats) -> Floats:
        places = np.where(sound, np.arange(count), sound.argmax())
        return values if np.size(values) == 1 else values.take(places, -1)

    rows = RowLikelihood(rows.distribution, pick(rows.y), pick(rows.trials))
    deviation, eta, *others = map(pick, [np.sqrt(variance), *predictors])
    root, start = np.full((1, 1, 1), deviation.mean()), np.zeros((1, 1, count))
    effects = Effects([Grouping(np.arange(count), count, deviation / root[0])])
    nodes, weights = np.polynomial.hermite_e.hermegauss(41)
    with np.errstate(all="ignore"):
        mode = effects.find_mode(rows, [eta, *others], root, start, 1e-3)
        scale = np.sqrt(mode.factor.covariance()[0, 0, 0])
        scale, total = np.where(scale < 1, scale, 1.0), np.full(count, -np.inf)
        for node, weight in zip(nodes, weights, strict=True):
            u = mode.u[0, 0] + node * scale
            logs = rows.log_density([eta + deviation * u, *others])[0] + (node**2 - u * u) / 2
            total = np.logaddexp(total, np.where(np.isnan(logs), -np.inf, logs) + np.log(weight))
    return np.where(sound, total + np.log(scale) - LOG_ROOT_TWO_PI, plain)
