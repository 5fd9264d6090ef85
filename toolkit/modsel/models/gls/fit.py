"""A fitted GLS model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from modsel.data.frames import Data
from modsel.display.blocks import Block, Note
from modsel.display.tables import TestTable, frozen
from modsel.errors import ModselError, check_choice
from modsel.models.fit import Fit, Residual, Test
from modsel.models.gls.intervals import GlsIntervals, gls_intervals
from modsel.models.gls.printing import Printout
from modsel.models.gls.problem import Problem
from modsel.models.gls.term_tests import comparison, term_tests
from modsel.models.likelihood import CriterionKind, Likelihood
from modsel.models.parameters import Parameters
from modsel.models.prediction import Prediction, Random, Scale
from modsel.models.summary import Summary
from modsel.numerics.arrays import Floats
from modsel.numerics.gls.correlation import Root
from modsel.numerics.gls.fitting import Estimates
from modsel.numerics.gls.uncertainty import Uncertainty
from modsel.numerics.satterthwaite import satterthwaite

_COLOURED_AT_ONCE = 500_000


@dataclass(frozen=True, slots=True, kw_only=True)
class _Restricted(Likelihood):
    """nlme's BIC of a restricted likelihood counts the rows less the coefficients."""

    rank: int

    def criterion(self, kind: CriterionKind) -> float:
        if kind == "bic":
            return float(self.k * np.log(self.nobs - self.rank) - 2 * self.value)
        return Likelihood.criterion(self, kind)


@dataclass(frozen=True, eq=False, kw_only=True)
class _GlsParameters(Parameters):
    """Coefficients are tested on n - p degrees of freedom, as in nlme.

    Marginal means and their contrasts get Satterthwaite's, as in emmeans.
    """

    problem: Problem
    found: Estimates

    @cached_property
    def _uncertainty(self) -> Uncertainty:
        return self.problem.uncertainty(self.found)

    def df_of(self, contrasts: Floats) -> Floats | float:
        if not self.problem.free(self.found).any():
            return super().df_of(contrasts)
        _, root, changes, df = self._uncertainty
        return satterthwaite(contrasts[self.kept].T, root, changes, df)


@dataclass(frozen=True, eq=False)
class GlsFit(Fit):
    """A fit from ``gls``."""

    problem: Problem
    found: Estimates

    _internal: ClassVar[Sequence[str]] = ("problem", "found")

    @cached_property
    def likelihood(self) -> Likelihood:
        rank, value = len(self.problem.kept), self.found.loglik
        k, nobs = rank + self.problem.errors.k + 1, self.nobs
        if self.problem.reml:
            return _Restricted(
                value=value, k=k, nobs=nobs, discrete=False, method="REML", rank=rank
            )
        return Likelihood(value=value, k=k, nobs=nobs, discrete=False)

    @cached_property
    def _parameters(self) -> Parameters:
        design, places = self.problem.design, self.problem.kept
        coef, root = np.zeros(design.width), np.zeros((design.width, len(places)))
        kept = np.zeros(design.width, bool)
        coef[places], root[places], kept[places] = self.found.coef, self.found.root, True
        return _GlsParameters(
            {"mean": design},
            coef,
            root,
            kept,
            kept,
            self.df_residual,
            problem=self.problem,
            found=self.found,
        )

    @property
    def df_residual(self) -> int:
        return self.nobs - len(self.problem.kept)

    @property
    def sigma(self) -> float:
        """The standard deviation of a row at which the variance function is 1."""
        with np.errstate(over="ignore"):
            return float(np.exp(self.found.log_sigma))

    @property
    def error_parameters(self) -> dict[str, dict[str, float]]:
        return {"Correlation parameters": self.correlation, "Variance parameters": self.variance}

    @property
    def correlation(self) -> dict[str, float]:
        """The correlation's parameters, under nlme's names."""
        return self._printout.correlation

    @property
    def variance(self) -> dict[str, float]:
        """The variance function's parameters. Those of a ``varComb`` begin ``A.``, ``B.``, ..."""
        return self._printout.variance

    @property
    def _theta(self) -> Floats:
        return self.found.working[: self.problem.correlation.size]

    @property
    def _root(self) -> Root:
        return self.problem.correlation.root(self._theta)

    @property
    def _printout(self) -> Printout:
        return Printout(self, self.problem, self.found)

    @property
    def follows_link(self) -> bool:
        return True

    @property
    def remarks(self) -> tuple[str, ...]:
        correlated = self.problem.errors.correlated
        remark = correlated and correlated.remark(self.found)
        return (remark,) if remark else ()

    @property
    def unsettled(self) -> bool:
        correlated = self.problem.errors.correlated
        return bool(correlated and correlated.stalled)

    @property
    def overall(self) -> dict[str, float]:
        return {"sigma": self.sigma}

    def mean(self, data: Data | None, scale: Scale, random: Random = "groups") -> Prediction:
        return self.linear_prediction(data)

    def response_variance(self) -> Floats:
        return frozen(self.found.sd**2)

    def row_variance(self, data: Data | None, weights: ArrayLike | None) -> Floats:
        if weights is not None:
            raise ModselError("The variance function weights new rows, so leave out `weights`.")
        # Under ML it is enlarged, as the coefficients' covariance is.
        return self._variance_in(data) * (1 if self.problem.reml else self.nobs / self.df_residual)

    def _variance_in(self, data: Data | None) -> Floats:
        if data is None:
            return self.response_variance()
        function, mean = self.problem.errors.variance, self.linear_prediction(data).value
        log_sd = function.log_sd(self.found.variance, self.frame, mean, data)
        return np.exp(2 * (log_sd + self.found.log_sigma))

    def log_density(self, data: Data | None, weights: Floats | None = None) -> Floats:
        errors = self.observe(data).y - self.linear_prediction(data).value
        variance = self._variance_in(data)
        return np.asarray(-(np.log(2 * np.pi * variance) + errors**2 / variance) / 2)

    def simulate(self, rng: np.random.Generator, count: int) -> Floats:
        draws, root = rng.standard_normal((count, self.nobs)), self._root
        # A few at a time, since the working arrays are several times the size of the draws.
        size = _COLOURED_AT_ONCE // self.nobs + 1
        for some in np.split(draws, range(size, count, size)):
            some[:, self.problem.correlation.order] = root.colour(some)
        draws *= self.found.sd
        return np.add(draws, self.fitted, out=draws)

    def residuals(self, kind: Residual | None = None) -> Floats:
        """Return residuals of one of nlme's kinds: response, the default, pearson or normalized.

        Pearson residuals are divided by their standard deviations. Normalized ones have the
        correlation removed too, so they are independent if the model is right.
        """
        check_choice("kind", kind or "response", ["response", "pearson", "normalized"])
        if kind != "normalized":
            return super().residuals(kind)
        order, residuals = self.problem.correlation.order, super().residuals("pearson")
        residuals[order] = self._root.normalise(residuals[order])
        return residuals

    def independent_residuals(self) -> Floats:
        return self.residuals("normalized")

    def intervals(self, level: float = 0.95) -> GlsIntervals:
        """Return nlme's ``intervals``: for the coefficients, the errors' structure and sigma.

        Those of the structure are normal approximations, on scales on which it has no bounds.
        """
        return gls_intervals(self._printout, level)

    def own_term_tests(self, type: int | None, test: Test | None) -> TestTable | None:
        return term_tests(self, type or 1, test)

    def own_comparison(self, fits: Sequence[Fit], test: Test | None) -> TestTable | None:
        problems = [fit.problem if isinstance(fit, GlsFit) else None for fit in fits]
        return comparison(fits, problems, test)

    def blocks(self) -> Sequence[Block]:
        return [*self.notes, *self._printout.brief()]

    def summary(self) -> Summary:
        """Return nlme's ``summary``."""
        notes = self.notes
        if self.problem.reml:
            words = "This AIC and BIC compare error structures only. `aic` gives the ML figure."
            notes.append(Note(words))
        return Summary(self.tidy(), [*notes, *self._printout.summary()])
