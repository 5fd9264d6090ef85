"""The fit of a generalised linear mixed model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar, cast

import numpy as np
import polars as pl

from modsel.data.frames import Data
from modsel.display.blocks import Block
from modsel.errors import ModselError, listing
from modsel.formula.random_terms import MixedFormula, RandomTerm
from modsel.models.fit import Residual
from modsel.models.laplace.fit import LaplaceFit
from modsel.models.laplace.intervals import Target, refit
from modsel.models.laplace.model import LaplaceModel, Prepared
from modsel.models.mixed import generalised_printing as printing
from modsel.models.mixed.base import MixedFit
from modsel.models.mixed.generalised_r2 import mean_over_groups, within_variances
from modsel.models.mixed.linear_intervals import spread_names
from modsel.models.mixed.structure import Structure
from modsel.models.prediction import Prediction, Random
from modsel.models.summary import Summary
from modsel.numerics.arrays import Floats
from modsel.numerics.laplace import predicting
from modsel.numerics.laplace.distribution import RowLikelihood
from modsel.numerics.laplace.quantities import variance_components


@dataclass(frozen=True, eq=False)
class MixedLaplaceModel(LaplaceModel):
    """``whole`` holds the mean's fixed terms and the random ones."""

    whole: MixedFormula
    nagq: int = 1


@dataclass(frozen=True, eq=False)
class MixedPrepared(Prepared):
    structure: Structure


@dataclass(frozen=True, eq=False)
class GeneralisedMixedFit(LaplaceFit, MixedFit):
    """A generalised linear mixed model, from ``glmer``."""

    model: MixedLaplaceModel
    prepared: MixedPrepared

    _internal: ClassVar[Sequence[str]] = ("like_lme4", "unidentified")

    @property
    def structure(self) -> Structure:
        return self.prepared.structure

    @property
    def factors(self) -> Sequence[Floats]:
        return [term.factor for term in self.found.terms]

    @property
    def standardised_modes(self) -> Sequence[Floats]:
        return [modes for modes, _ in self._modes]

    @property
    def mode_covariances(self) -> Sequence[Floats]:
        return [covariances for _, covariances in self._modes]

    @cached_property
    def _modes(self) -> list[tuple[Floats, Floats]]:
        return predicting.conditional_modes(self.prepared.problem, self.found)

    @property
    def sigma(self) -> float | None:
        """The dispersion as glmmTMB's ``sigma`` gives it; None if it has a formula.

        That is θ or φ, the residual SD of a Gaussian, a Gamma's coefficient of variation, or 1.
        """
        if not self.model.distribution.family.has_dispersion:
            return 1.0
        power = -0.5 if self.distribution == "Gamma" else 1.0
        return float(np.exp(power * self.log_dispersion[0])) if self.log_dispersion else None

    @property
    def residual_variance(self) -> float | None:
        return self.sigma**2 if self.distribution == "gaussian" and self.sigma else None

    @cached_property
    def singular(self) -> tuple[str, ...]:
        """The random terms with a variance of 0, or whose effects are perfectly correlated."""
        pairs = zip(self.structure.blocks, self.factors, strict=True)
        return tuple(block.label for block, factor in pairs if not factor.any(0).all())

    @property
    def remarks(self) -> tuple[str, ...]:
        lost = (
            f"The separation also leaves the variances of {listing(self.unidentified)} unsettled."
        )
        return *super().remarks, *[lost] * bool(self.unidentified), *self.singular_remarks

    @property
    def unidentified(self) -> list[str]:
        """The random terms for which other variances would fit as well."""
        terms = zip(self.structure.blocks, self.found.terms, strict=True)
        return [block.label for block, term in terms if not term.identified]

    @property
    def like_lme4(self) -> bool:
        """Whether it prints as lme4's ``glmer`` does, rather than as ``glmmTMB``."""
        plain = self.distribution in ("binomial", "poisson") and not self.model.parts.sides
        return plain and bool(self.structure.blocks)

    def with_random(self, terms: Sequence[RandomTerm]) -> MixedFit:
        model = replace(self.model, whole=self.model.whole.with_random(terms))
        return cast(MixedFit, model.fit(self.frame))

    def refitted_logliks(self, responses: Floats) -> Floats:
        return refit(self.prepared, responses).logliks

    # What the random effects add to predictions, densities and draws.

    def predictors(self, data: Data | None, random: Random = "groups") -> list[Floats]:
        eta, *others = super().predictors(data)
        return [
            eta + self.group_effects(data) if random == "groups" and self.factors else eta,
            *others,
        ]

    def _shifted(
        self, eta: Prediction, data: Data | None, random: Random
    ) -> tuple[Prediction, Floats | None]:
        structure = self.structure
        if random != "groups" or not structure.blocks:
            return eta, None
        value, codes = eta.value + self.group_effects(data), structure.codes_at(data)
        moves, variance = predicting.group_uncertainty(
            self.prepared.problem, self.found, codes, self.structure.columns_at(data)
        )
        return Prediction(value, eta.jacobian, variance), moves

    def _response_mean(
        self, linear: Sequence[Prediction], moves: Floats | None, data: Data | None, random: Random
    ) -> Prediction:
        if random != "average" or not self.structure.blocks:
            return super()._response_mean(linear, moves, data, random)
        distribution, variance = self.model.distribution, self.between_variance(data)
        predictors = [part.value for part in linear]
        near = predictors[0] ** 2 < predicting.POLE_DISTANCE**2 * variance
        if distribution.link == "inverse" and near.any():
            raise ModselError(
                f"Under the inverse link, some groups would give row {near.argmax() + 1} an "
                'infinite mean, so there is no mean over groups. Use `random="zero"`, or the log '
                "link."
            )
        mean, by_variance = predicting.averaged_mean(distribution, predictors, variance)
        changes = np.sum(
            [
                2 * np.einsum("an,abr,bn->rn", z, term.factor_root, term.factor.T @ z)
                for term, z in zip(self.found.terms, self.structure.columns_at(data), strict=True)
            ],
            axis=0,
        )
        return self._by_chain_rule(mean, linear, changes * by_variance)

    def _marginal_density(
        self, rows: RowLikelihood, predictors: list[Floats], data: Data | None
    ) -> Floats:
        if not self.structure.blocks:
            return super()._marginal_density(rows, predictors, data)
        return predicting.marginal_density(rows, predictors, self.between_variance(data))

    @np.errstate(all="ignore")
    def _simulate_batch(self, rng: np.random.Generator, count: int) -> Floats:
        eta, *others = self.predictors(None, "zero")
        drawn = eta + self.draw_effects(rng, count)
        distribution = self.model.distribution
        top = 1.0 if distribution.family.support in ("trials", "unit") else np.inf
        for _ in range(100):
            # Under some links a new group can have an impossible mean. Such draws are made again.
            mu = distribution.inverse_link(drawn)
            impossible = ~((mu >= 0) & (mu <= top)).all(1) & (self.distribution != "gaussian")
            if not impossible.any():
                return self._drawn(rng, [drawn, *others])
            drawn[impossible] = eta + self.draw_effects(rng, int(impossible.sum()))
        raise ModselError(
            f"Under the {distribution.link} link, new groups nearly always get an impossible mean, "
            "so no response can be drawn. Use the log or the logit link."
        )

    def residuals(self, kind: Residual | None = None) -> Floats:
        """Return each complete row's residual from its own group's fit.

        The kinds are ``"response"``, ``"pearson"`` and, for a binomial, Poisson or negative
        binomial model with no zero part, ``"deviance"``. The default is lme4's deviance residual
        where the fit prints as lme4's, and otherwise glmmTMB's response residual.
        """
        return super().residuals(kind or ("deviance" if self.like_lme4 else "response"))

    # Summaries.

    def r_squared(self) -> pl.DataFrame:
        """Return Nakagawa's R² and the ICC by each method that suits the family and the link.

        Matches ``MuMIn::r.squaredGLMM``. The first row is the default of ``performance::r2``, and
        is what ``glance`` gives. With a zero part, they describe the mean part alone.
        """
        rows = [{"method": name, **self.variance_shares(v)} for name, v in self._within.items()]
        return pl.DataFrame(rows).fill_nan(None)

    @cached_property
    def _within(self) -> dict[str, float]:
        counted, trials = self.observed.weights > 0, self.prepared.observations.trials
        delta = np.broadcast_to(self.predictors(None)[2], counted.shape)[counted]
        within = within_variances(
            self.model.distribution,
            partial(mean_over_groups, self),
            float(np.exp(delta.mean())),
            1.0 if trials is None else float(trials[counted].mean()),
        )
        # Under separation the fixed terms' variance is infinite.
        own = self.parameters.span("mean")
        bounded = (self.parameters.finite == self.parameters.kept)[own].all()
        return within if bounded else dict.fromkeys(within, np.nan)

    @property
    def overall(self) -> dict[str, float]:
        found = {}
        if self.model.distribution.family.has_dispersion and self.sigma is not None:
            found["theta" if self.theta else "sigma"] = self.sigma
        if self.structure.blocks:
            found |= self.variance_shares(next(iter(self._within.values())))
        return found

    def glance(self) -> pl.DataFrame:
        """Return one row of statistics. ``r2_method`` names the variant of Nakagawa's R²."""
        table = super().glance()
        return (
            table.with_columns(r2_method=pl.lit(next(iter(self._within))))
            if self.structure.blocks
            else table
        )

    def _targets(self) -> list[Target]:
        quantities = [
            quantity
            for term, block in enumerate(self.structure.blocks)
            for quantity in variance_components(self.prepared.problem, term, block.scaling)
        ]
        named = zip(spread_names(self), self.spreads, quantities, strict=False)
        own = [Target(name, spread.value, quantity) for name, spread, quantity in named]
        return [*own, *super()._targets()]

    confint = MixedFit.confint

    def summary(self) -> Summary:
        """Return lme4's ``summary`` of a plain binomial or Poisson model, or else glmmTMB's."""
        if self.like_lme4:
            body = printing.lme4_blocks(self, self.model.whole.typed, self.model.nagq, summary=True)
        else:
            body = printing.tmb_summary(self, self.model.whole.typed, self.model.parts, self.sigma)
        return Summary(self.tidy(), [*self.notes, *body])

    def blocks(self) -> Sequence[Block]:
        whole = self.model.whole.typed
        if self.like_lme4:
            return [*self.notes, *printing.lme4_blocks(self, whole, self.model.nagq, summary=False)]
        return [*self.notes, *printing.tmb_printout(self, whole, self.model.parts, self.sigma)]
