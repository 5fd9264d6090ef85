"""A linear mixed model at its optimum: estimates, group effects and degrees of freedom."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from modsel.jobs import single_threaded_blas
from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.linear.least_squares import lengths
from modsel.numerics.linear.triangle import invert
from modsel.numerics.mixed.likelihood import Evaluation, Problems
from modsel.numerics.mixed.optimum import local_derivatives, maximise
from modsel.numerics.mixed.reduced import Reduced
from modsel.numerics.satterthwaite import satterthwaite


@dataclass(frozen=True, eq=False)
class Solution:
    """A model at one factor of Ψ: the best, or else one at which it is ``held``."""

    reduced: Reduced
    reml: bool
    factor: Floats
    held: bool = False

    @classmethod
    def best(cls, reduced: Reduced, reml: bool, *, thorough: bool = True) -> "Solution | None":
        """Return the best fit, or None if the likelihood has no maximum that can be reached."""
        problem = reduced.problem(reml)
        factors, _, reached = maximise(problem, thorough=thorough)
        if not reached[0]:
            return None
        solution = cls(reduced, reml, factors[0])
        vars(solution)["_at"] = problem.at(factors)
        return solution

    def __reduce__(self) -> tuple[object, ...]:
        return Solution, (self.reduced, self.reml, self.factor, self.held)

    @cached_property
    def _at(self) -> Evaluation:
        with single_threaded_blas(self.reduced.df(reml=False)):
            return self.reduced.problem(self.reml).at(self.factor[None])

    @cached_property
    def loglik(self) -> float:
        deviance = self._at.determinant + self.reduced.df(self.reml) * np.log(self._at.squares)
        return float(self.reduced.loglik(deviance, self.reml)[0])

    @cached_property
    def sigma(self) -> float:
        mean_square = self._at.squares[0] / self.reduced.df(self.reml)
        return float(mean_square**0.5 * abs(self.reduced.triangle[-1, -1]))

    @cached_property
    def coef(self) -> Floats:
        return self.reduced.coefficients(self._at.transform)[0]

    @cached_property
    def root(self) -> Floats:
        """A triangle for which ``sigma**2 * root @ root.T`` is the covariance of ``coef``."""
        return self.reduced.inverse[:-1, :-1] @ self._at.transform[0, :-1, :-1]

    @cached_property
    def factors(self) -> list[Floats]:
        """For each block, a factor of the covariance of its effects."""
        scale = self.sigma / self.reduced.mean_weight**0.5
        return [scale * self.factor[span, span] for span in self.reduced.spans]

    @cached_property
    def _group_effects(self) -> list[Floats]:
        """For each block, ΨU in an array of (effect, group, column of D made orthonormal)."""
        scores = self._at.eliminated.scores() @ self._at.transform[0]
        starts, covariance = self.reduced.effects.starts, self.factor @ self.factor.T
        found = []
        for span in self.reduced.spans:
            own = scores[starts[span.start] : starts[span.stop]]
            size = span.stop - span.start
            effects = covariance[span, span] @ own.reshape(size, -1)
            found.append(effects.reshape(size, -1, own.shape[1]) / self.reduced.mean_weight**0.5)
        return found

    @cached_property
    def modes(self) -> list[Floats]:
        """For each block, the conditional modes, with one row for each group."""
        length = self._at.squares[0] ** 0.5 * self.reduced.triangle[-1, -1]
        return [effects[:, :, -1].T * length for effects in self._group_effects]

    @cached_property
    def mode_covariances(self) -> list[Floats]:
        """For each block and group, the covariance of the effects given the coefficients."""
        effects, found = self.reduced.effects, []
        for span in self.reduced.spans:
            groups, size = np.arange(effects.groups[span.start]), span.stop - span.start
            relative = np.empty((len(groups), size, size))
            for i, j in combinations_with_replacement(range(size), 2):
                places = [effects.starts[span.start + a] + groups for a in (i, j)]
                relative[:, i, j] = relative[:, j, i] = self._at.eliminated.covariance(*places)
            found.append(relative * self.sigma**2 / self.reduced.mean_weight)
        return found

    def prediction_parts(
        self, codes: Sequence[Ints], columns: Sequence[Floats]
    ) -> tuple[Floats, Floats]:
        """Describe the uncertainty of the groups' part of a prediction, for each block's rows.

        Returns how much that part falls as each coefficient rises, with one row for each, and its
        variance given the coefficients.
        """
        reduced, shift = self.reduced, np.zeros((len(self.coef), len(codes[0])))
        variance, used = np.zeros(len(codes[0])), []
        for span, code, left, effects in zip(
            reduced.spans, codes, columns, self._group_effects, strict=True
        ):
            # A row with no group gets no prediction, but -1 would name an effect of another block.
            code = np.maximum(code, 0)
            for a, effect in enumerate(effects):
                shift += effect[code, :-1].T * left[a]
                used.append((reduced.effects.starts[span.start + a] + code, left[a]))
        for (first, a), (second, b) in (
            combinations_with_replacement(used, 2) if len(variance) else ()
        ):
            twice = 1 if first is second else 2
            variance += twice * a * b * self._at.eliminated.covariance(first, second)
        scale = self.sigma**2 / reduced.mean_weight
        return invert(self.root).T @ shift, np.maximum(variance, 0.0) * scale

    @cached_property
    def _sensitivity(self) -> Floats:
        """How the covariance of ``coef`` changes with each independent standard error of Ψ."""
        derivatives, forms = self._at.derivatives(whole=True)
        _, gradient, hessian = derivatives.profiled(self._at.df)
        effects = self.reduced.effects
        jacobian, local = local_derivatives(effects, self.factor[None], gradient, hessian)
        values, vectors = np.linalg.eigh(local[0])
        # The information is half the curvature of the deviance.
        errors = jacobian[0] @ vectors[:, values > 1e-8] / np.sqrt(values[values > 1e-8] / 2)
        changes = forms[0, :, :-1, :-1] - forms[0, :, -1:, -1:] * np.eye(len(self.coef))
        return np.einsum("kl,kij->lij", errors, changes)

    def satterthwaite(self, contrasts: Floats) -> Floats:
        """Return the degrees of freedom of contrasts, given one to a row."""
        return satterthwaite(contrasts, self.root, self._sensitivity, self.reduced.df(self.reml))

    def refit(self, responses: Floats) -> "Refits":
        """Fit other responses, given one to a row and less the offset, all at once."""
        reduced, fixed = self.reduced, self.reduced.data[:-1]
        weighted = responses if reduced.root_weights is None else responses * reduced.root_weights
        explained = weighted @ fixed.T
        residuals = -explained @ fixed
        residuals += weighted
        sizes = lengths(residuals.T)
        residuals /= sizes[:, None]
        sums = reduced.effects.summarise(fixed, residuals)
        df = np.full(len(responses), float(reduced.df(self.reml)))
        problems = Problems(reduced.effects, sums, self.reml, df)
        if self.held:
            factors, reached = np.repeat(self.factor[None], len(df), axis=0), df > 0
        else:
            factors, _, reached = maximise(problems, self.factor, thorough=False)
        determinant, squares, transform = problems.values(factors)
        squares *= sizes**2
        correction = transform[:, :-1, -1] / transform[:, -1:, -1] * sizes[:, None]
        coef = (explained - correction) @ reduced.inverse[:-1, :-1].T
        deviance = determinant + df * np.log(squares / reduced.triangle[-1, -1] ** 2)
        loglik = reduced.loglik(deviance, self.reml)
        sigma = np.sqrt(squares / df)
        factors *= sigma[:, None, None] / reduced.mean_weight**0.5
        return Refits(loglik, coef, sigma, [factors[:, s, s] for s in reduced.spans], reached)


class Refits(NamedTuple):
    """Fits to several responses, as ``Solution`` describes one, and which reached their optimum."""

    loglik: Floats
    coef: Floats
    sigma: Floats
    factors: list[Floats]
    reached: Bools
