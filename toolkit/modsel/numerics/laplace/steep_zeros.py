"""Starts from which a zero-inflated likelihood may climb to a higher maximum.

A steep zero part gives almost no inflation up to some value of a column, and only zeros beyond it.
That value must lie near the last positive count, and the other parts near their fit without
inflation. So the likelihood at a few such starts tells which of them are worth a climb.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.laplace.newton import Point, maximise
from modsel.numerics.laplace.objective import LaplaceObjective
from modsel.numerics.laplace.problem import Problem
from modsel.numerics.laplace.starting import starting_coefficients

#: How far the predictor rises with one standard deviation of a column.
_SLOPES = (3.0, 9.0)
#: So many of each model's starts are climbed, if they are at most so far below its maximum.
#: The most promising often run to one and the same step, so a few would not do.
_CLIMBS, _WITHIN = 8, 4.0


@np.errstate(all="ignore")
def steep_starts(
    problem: Problem, projectors: Floats | None, best: Point
) -> tuple[Floats, Floats, Ints]:
    """Return the promising starts, their conditional modes, and the model that each is for."""
    models, zero = len(best.value), problem.plain.spans[1]
    if projectors is None:
        projectors = np.tile(np.eye(problem.size), (models, 1, 1))
    plain, log_densities = _without_inflation(problem, projectors, best)
    parts, gains = [], []
    for present, own in _steep_parts(problem, projectors[:, zero, zero]):
        parts.append(np.broadcast_to(own, (len(own), models, own.shape[-1])))
        gains.append(np.full((len(own), models), -np.inf))
        chosen = problem.of_models(np.flatnonzero(present))
        gains[-1][:, present] = _gains(chosen, parts[-1][:, present], log_densities[present])
    if not parts:
        return best.parameters[:0], best.modes[:0], np.empty(0, np.intp)
    shortfalls = (best.value - plain.value - np.concatenate(gains)).T
    highest = np.argsort(shortfalls)[:, :_CLIMBS]
    members, ranks = np.nonzero(np.take_along_axis(shortfalls, highest, 1) < _WITHIN)
    starts = plain.parameters[members]
    starts[:, zero] = np.concatenate(parts)[highest[members, ranks], members]
    return starts, plain.modes[members], members


def _without_inflation(problem: Problem, projectors: Floats, best: Point) -> tuple[Point, Floats]:
    """Fit the other parts roughly. Also return the rows' log densities, given any effects."""
    models, fixed, zero = len(best.value), problem.fixed, problem.plain.spans[1]
    # They start afresh, since a dispersion that has run to its limit would stay there.
    start, held = best.parameters.copy(), projectors.copy()
    start[:, :fixed] = starting_coefficients(problem.plain, models, held[:, :fixed, :fixed], 0.5)
    start[:, zero] = held[:, zero, zero] @ problem.parts[1].columns.mean(1) * -_far(problem)
    held[:, zero] = 0.0
    objective = problem.objective
    found, _ = maximise(objective, start, best.modes, held, tolerance=0.1, iterations=8)
    predictors = objective.predictors(found.parameters)
    if isinstance(objective, LaplaceObjective):
        mode = objective.mode(found.parameters, found.modes, 0.05, np.arange(models))
        predictors = mode.predictors
    return found, replace(problem.rows, weights=None).log_density(predictors)


def _steep_parts(problem: Problem, projectors: Floats) -> Iterator[tuple[Bools, Floats]]:
    """For each column and direction, mark the models that have it, and give its zero parts."""
    orthonormal, zero = problem.parts[1].columns, problem.plain.spans[1]
    level = orthonormal.mean(1)
    for given in np.linalg.inv(problem.basis[zero, zero]).T:
        centred = given - (given @ level) * level
        if (spread := np.linalg.norm(centred)) < 1e-9 * np.linalg.norm(given):
            continue
        column = centred / spread
        present = np.abs(projectors @ column - column).max(1) < 1e-6
        for direction in (column, -column):
            values = direction @ orthonormal
            edge = np.where(problem.rows.y > 0, values, -np.inf).max(1, keepdims=True)
            beyond = direction - edge * level
            yield present, np.array([slope * beyond - level for slope in _SLOPES])


def _far(problem: Problem) -> float:
    """Return a predictor at which the zero part is within 1e-13 of its limit."""
    return 3e12 if problem.distribution.zero_link == "cauchit" else 30.0


def _gains(problem: Problem, parts: Floats, log_densities: Floats) -> Floats:
    """Return what each zero part adds to the likelihood, with the other parts held."""
    rows, part = problem.rows, problem.parts[1]
    structural, drawn = rows.distribution.log_shares(part.predictor(parts))
    as_zero = np.logaddexp(drawn.value, structural.value - log_densities)
    gains: Floats = rows.weighted({0: np.where(rows.y == 0, as_zero, drawn.value)})[0].sum(-1)
    return gains
