"""Fits one problem, settles what lies on a boundary, and returns to the columns' own units."""

from dataclasses import dataclass

import numpy as np

from modsel.numerics.arrays import Bools, Floats, any_of
from modsel.numerics.laplace.batches import best_maxima
from modsel.numerics.laplace.effects import Effects
from modsel.numerics.laplace.newton import TOLERANCE, Point, maximise
from modsel.numerics.laplace.objective import LaplaceObjective
from modsel.numerics.laplace.problem import Problem
from modsel.numerics.linear.least_squares import lengths
from modsel.numerics.linear.triangle import triangle_of

#: The information about a row's predictor below which the likelihood counts as level.
_LEVEL = 1e-7


@dataclass(frozen=True, slots=True)
class TermEstimates:
    """One random term, for its columns as they were given.

    Attributes
    ----------
    factor : array
        F, such that the covariance is F F'. A column is exactly zero where the term is singular.
    factor_root : array
        How F changes along each column of the fit's ``root``, which is the last axis.
    identified : bool
        False if other variances would give the same likelihood.
    """

    factor: Floats
    factor_root: Floats
    identified: bool


@dataclass(frozen=True, slots=True)
class Estimates:
    """The maximum of the likelihood, or its limit.

    Attributes
    ----------
    coefficients : array
        Those of the kept columns, part after part. One that diverges is merely far enough out for
        the likelihood and the fitted values to be at their limits.
    root : array
        Their covariance is ``root @ root.T``, from the Hessian over all parameters. It leaves out
        the ``flat`` directions.
    flat : array
        One column for each direction of the coefficients in which the likelihood is level, scaled
        to move no fitted row's predictor by more than about 1.
    diverging : array
        The coefficients that those directions move, and that therefore have no estimate.
    point, parameter_root : Point, array
        The optimiser's own state, from which related fits can start, and its parameters' ``root``.
    free : array
        Which of its parameters are not held on a boundary.
    """

    loglik: float
    coefficients: Floats
    root: Floats
    flat: Floats
    diverging: Bools
    terms: tuple[TermEstimates, ...]
    point: Point
    parameter_root: Floats
    free: Bools


def find_maximum(
    problem: Problem, tolerance: float = TOLERANCE, start: Floats | None = None
) -> Point | None:
    """Maximise the likelihood. Return None if no maximum or limit was reached.

    ``start`` holds parameters that are already at or near the maximum.
    """
    if start is not None:
        modes, laplace = np.empty((1, 0, 0)), problem.laplace
        if isinstance(laplace, LaplaceObjective):
            modes = np.zeros((1, *laplace.effects.shares.shape))
            with np.errstate(all="ignore"):
                modes = laplace.mode(start[None], modes, 1e-12, np.zeros(1, int)).u
        point, converged = maximise(problem.objective, start[None], modes, tolerance=tolerance)
        if converged[0]:
            return point
    point, converged = best_maxima(problem, None, tolerance)
    return point if converged[0] else None


def settle(problem: Problem, point: Point) -> Estimates:
    """Describe a maximum that the optimiser reached."""
    free, fixed = np.ones(problem.size, bool), problem.fixed
    if problem.effects:
        point = _onto_boundary(problem, problem.effects, point, free)
    curvatures, vectors = np.linalg.eigh(point.information[0].compress(free, 0).compress(free, 1))
    directions = np.zeros((problem.size, len(curvatures)))
    directions[free] = vectors
    flat, diverging = np.empty((fixed, 0)), np.zeros(fixed, bool)
    unidentified = np.zeros(problem.size - fixed, bool)
    if curvatures.min(initial=np.inf) < _LEVEL * problem.rows.y.shape[1]:
        level, reach = _level_directions(problem, curvatures, directions)
        moved = problem.basis @ directions[:fixed, level]
        diverging = any_of(np.abs(moved) > 1e-4 * lengths(problem.basis.T)[:, None])
        flat, unidentified = moved / reach[level], any_of(np.abs(directions[fixed:, level]) > 1e-2)
        curvatures, directions = curvatures[~level], directions[:, ~level]
    root = directions / np.sqrt(curvatures)
    return Estimates(
        float(point.value[0]),
        problem.basis @ point.parameters[0, :fixed],
        problem.basis @ root[:fixed],
        flat,
        diverging,
        _terms(problem, point, root[fixed:], unidentified),
        point,
        root,
        free,
    )


def _level_directions(
    problem: Problem, curvatures: Floats, directions: Floats
) -> tuple[Bools, Floats]:
    """Find the directions in which some row's predictor has a standard error of thousands."""
    level, reach = curvatures < _LEVEL * problem.rows.y.shape[1], np.ones(len(curvatures))
    suspects = directions[:, level].T
    moves = [suspects[:, span] @ columns for _, span, columns in problem.plain.estimated]
    reach[level] = np.abs(np.hstack([*moves, suspects])).max(1)
    return level & (curvatures < _LEVEL * reach**2), reach


def _onto_boundary(problem: Problem, effects: Effects, point: Point, free: Bools) -> Point:
    """Put at exactly zero each variance that the likelihood cannot tell from zero."""
    fixed, (row, column) = problem.fixed, effects.entries
    for place in np.flatnonzero(row == column):
        index = fixed + place
        if point.parameters[0, index] ** 2 * abs(point.information[0, index, index]) > 1e-5:
            continue
        diagonal = row[place]
        if np.count_nonzero(column == diagonal) == 1 and abs(point.parameters[0, index]) < 1e-7:
            point.parameters[0, index], free[index] = 0.0, False
            continue
        root = effects.root(point.parameters[:, fixed:])[0]
        later = slice(
            diagonal + 1, next(s.stop for s in effects.spans if s.start <= diagonal < s.stop)
        )
        # What this column gave the later effects passes to their own columns.
        if later.start < later.stop:
            root[later, later] = triangle_of(root[later, diagonal : later.stop].T).T
        root[:, diagonal] = 0.0
        # Zero in an earlier column is met only roughly, at the end of a level valley.
        allowed, last = free.copy(), later.start == later.stop
        allowed[fixed:] &= column != diagonal
        start = np.append(point.parameters[0, :fixed], root[row, column])[None]
        held, converged = maximise(
            problem.objective, start, point.modes, np.diag(allowed.astype(np.float64))[None]
        )
        if converged[0] and held.value[0] > point.value[0] - (1e-8 if last else 1e-6):
            point, free[:] = held, allowed
    return point


def _terms(
    problem: Problem, point: Point, theta_root: Floats, unidentified: Bools
) -> tuple[TermEstimates, ...]:
    effects = problem.effects
    if effects is None:
        return ()
    theta = np.vstack([point.parameters[:, problem.fixed :], theta_root.T])
    roots, terms = effects.root(theta) * problem.rows.unit, []
    for span in effects.spans:
        factors = roots[:, span, span]
        own = (effects.entries[0] >= span.start) & (effects.entries[0] < span.stop)
        changes = factors[1:].transpose(1, 2, 0)
        terms.append(TermEstimates(factors[0], changes, not unidentified[own].any()))
    return tuple(terms)
