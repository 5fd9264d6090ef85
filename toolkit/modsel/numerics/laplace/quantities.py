"""The quantities that get intervals, as functions of the optimiser's parameters."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, TypeAlias

import numpy as np

from modsel.numerics.arrays import Floats
from modsel.numerics.laplace.problem import Problem


class Expansion(NamedTuple):
    """A function's value, gradient and Hessian at one point."""

    value: float
    gradient: Floats
    hessian: Floats

    def power(self, exponent: float) -> "Expansion":
        base = max(self.value, 1e-60)
        slope = exponent * base ** (exponent - 1)
        bend = slope * (exponent - 1) / base * np.outer(self.gradient, self.gradient)
        return Expansion(base**exponent, slope * self.gradient, slope * self.hessian + bend)

    def times(self, other: "Expansion") -> "Expansion":
        cross = np.outer(self.gradient, other.gradient)
        return Expansion(
            self.value * other.value,
            self.value * other.gradient + other.value * self.gradient,
            self.value * other.hessian + other.value * self.hessian + cross + cross.T,
        )


@dataclass(frozen=True)
class Coefficient:
    loadings: Floats
    bounds = (-np.inf, np.inf)

    @property
    def scale(self) -> float:
        return float(np.linalg.norm(self.loadings))

    def values(self, parameters: Floats) -> Floats:
        return parameters @ self.loadings

    def expand(self, at: Floats) -> Expansion:
        return Expansion(float(at @ self.loadings), self.loadings, np.zeros((len(at), len(at))))


@dataclass(frozen=True)
class Deviation:
    """An effect's standard deviation: the length of its row of F, which is ``row @ parameters``."""

    row: Floats
    bounds = (0.0, np.inf)

    @property
    def scale(self) -> float:
        return float(np.linalg.norm(self.row[0]))

    def values(self, parameters: Floats) -> Floats:
        return np.sqrt(np.square(parameters @ self.row.T).sum(-1))

    def expand(self, at: Floats) -> Expansion:
        return _covariance(self.row, self.row, at).power(0.5)


@dataclass(frozen=True)
class Correlation:
    first: Deviation
    second: Deviation
    bounds = (-1.0, 1.0)
    scale = 1.0

    def values(self, parameters: Floats) -> Floats:
        products = ((parameters @ self.first.row.T) * (parameters @ self.second.row.T)).sum(-1)
        with np.errstate(invalid="ignore"):
            ratios = products / (self.first.values(parameters) * self.second.values(parameters))
        return np.clip(ratios, -1.0, 1.0)

    def expand(self, at: Floats) -> Expansion:
        a, b = self.first.row, self.second.row
        variances = _covariance(a, a, at).times(_covariance(b, b, at))
        return _covariance(a, b, at).times(variances.power(-0.5))


Quantity: TypeAlias = Coefficient | Deviation | Correlation


def coefficients(problem: Problem) -> list[Quantity]:
    """Return the kept coefficients, part after part."""
    padded = np.pad(problem.basis, [(0, 0), (0, problem.size - problem.fixed)])
    return [Coefficient(row) for row in padded]


def variance_components(problem: Problem, term: int, scaling: Floats) -> list[Quantity]:
    """List a term's standard deviations, and then its correlations.

    The effects meant are ``scaling.T`` times those of the columns that the problem was given.
    """
    effects = problem.effects
    assert effects is not None
    span, basis = effects.spans[term], scaling.T * problem.rows.unit
    unit_changes = effects.root(np.eye(problem.size)[:, problem.fixed :])[:, span, span]
    return spread_quantities(basis @ unit_changes)


def spread_quantities(changes: Floats) -> list[Quantity]:
    """List the SDs and then the correlations, given what each parameter adds to their factor F."""
    deviations = [Deviation(row) for row in np.moveaxis(changes, 0, -1)]
    return [*deviations, *(Correlation(*pair) for pair in combinations(deviations, 2))]


def _covariance(first: Floats, second: Floats, at: Floats) -> Expansion:
    hessian = first.T @ second + second.T @ first
    return Expansion(float((first @ at) @ (second @ at)), hessian @ at, hessian)
