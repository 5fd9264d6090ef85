"""What the Laplace engine estimated: the likelihood, the coefficients, and what diverges."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from modsel.data.frames import Data
from modsel.errors import listing
from modsel.models.fit import Fit
from modsel.models.laplace.model import LaplaceModel, Prepared
from modsel.models.laplace.response import Observations, glm_family, read_observations
from modsel.models.likelihood import Likelihood
from modsel.models.parameters import Component, Parameters
from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.glm.families import Family, Response
from modsel.numerics.laplace.estimates import Estimates

ORDER: tuple[Component, ...] = ("mean", "zero", "dispersion")
#: A diverging predictor is left at least this far out, where its mean is within 1e-5 of the limit.
FAR = 12.0
_SIMPLER = {
    "negbin": ("θ is infinite", "poisson"),
    "truncated_negbin": ("θ is infinite", "truncated_poisson"),
    "nbinom1": ("The dispersion is zero", "poisson"),
    "betabinomial": ("The precision is infinite", "binomial"),
}


@dataclass(frozen=True, eq=False)
class EstimatedParts(Fit):
    """The part of `LaplaceFit` that needs no new rows."""

    model: LaplaceModel
    prepared: Prepared
    found: Estimates

    _internal: ClassVar[Sequence[str]] = (
        "prepared",
        "found",
        "predictors",
        "log_dispersion",
        "weights_are_frequencies",
    )
    weights_are_frequencies: ClassVar[bool] = True

    @property
    def nobs(self) -> int:
        return int(self.prepared.problem.rows.y.shape[1])

    @cached_property
    def likelihood(self) -> Likelihood:
        distribution = self.model.distribution
        return Likelihood(
            value=self.found.loglik,
            k=self.prepared.problem.size,
            nobs=self.nobs,
            discrete=distribution.family.discrete,
            free_dispersion=distribution.family.has_dispersion,
        )

    @cached_property
    def _kept(self) -> Bools:
        designs, kept = self.prepared.designs, self.prepared.problem.kept
        marks = [np.zeros(design.width, bool) for design in designs.values()]
        for mark, component in zip(marks, designs, strict=True):
            mark[kept[ORDER.index(component)]] = True
        return np.concatenate(marks)

    def _listed(self, values: Floats | Bools) -> Floats:
        """Put the engine's values in the places of the coefficients, with 0 where aliased."""
        placed = np.zeros((len(self._kept), *values.shape[1:]))
        placed[self._kept] = values[: np.count_nonzero(self._kept)]
        return placed

    @cached_property
    def _parameters(self) -> Parameters:
        found, kept = self.found, self._kept
        coef, root = self._listed(found.coefficients), self._listed(found.root)
        finite = kept & (self._listed(found.diverging) == 0)
        return Parameters(self.prepared.designs, coef, root, kept, finite)

    @property
    def family(self) -> Family:
        return glm_family(self.model.distribution)

    @property
    def distribution(self) -> str:
        return self.model.distribution.family.name

    @property
    def follows_link(self) -> bool:
        distribution = self.model.distribution
        return not (distribution.zero_part or distribution.family.truncated)

    @property
    def observed(self) -> Response:
        return self.prepared.observations.response

    def observe(self, data: Data | None, weights: Floats | None = None) -> Response:
        return self._observations(data, weights).response

    def _observations(self, data: Data | None, weights: Floats | None) -> Observations:
        if data is None:
            return self.prepared.observations
        mean, distribution = self.model.parts.mean, self.model.distribution
        return read_observations(self.frame, mean, distribution, data, weights)

    @property
    def iterations(self) -> int:
        """The Newton steps that the fit took."""
        return int(self.found.point.steps[0])

    @property
    def log_dispersion(self) -> tuple[float, float] | None:
        """The logarithm of a constant θ, shape, precision or σ, and its standard error."""
        parts = self.prepared.problem.parts
        if not (len(parts[2].columns) and parts[2].is_constant):
            return None
        value = float(self.found.coefficients[-1])
        if self.found.diverging[-1]:
            return float(np.copysign(np.inf, value)), np.nan
        return value, float(np.linalg.norm(self.found.root[-1]))

    @property
    def theta(self) -> float | None:
        """A negative binomial's θ, if it has no formula; infinite without overdispersion."""
        known = self.distribution in ("negbin", "truncated_negbin") and self.log_dispersion
        return float(np.exp(known[0])) if known else None

    @property
    def _is_logarithmic(self) -> bool:
        """Whether truncated counts have reached the logarithmic series: μ and θ are both 0."""
        return self.distribution == "truncated_negbin" and self.theta == 0

    @property
    def boundaries(self) -> frozenset[str]:
        return super().boundaries | (
            {"zero part"} if self.model.distribution.is_inflated else set()
        )

    @property
    def remarks(self) -> tuple[str, ...]:
        return (*super().remarks, *self._limits)

    @cached_property
    def _limits(self) -> list[str]:
        """Say what diverges, and what that means."""
        if not self.found.diverging.any():
            return []
        parameters, notes = self._parameters, []
        names, lost = np.array(parameters.names), parameters.kept & ~parameters.finite
        limit = "The likelihood is its limit."
        if self.log_dispersion and np.isinf(self.log_dispersion[0]):
            fact, simpler = _SIMPLER.get(self.distribution, ("", ""))
            if self._is_logarithmic:
                notes.append(
                    "θ is 0: the positive counts have so long a tail that they follow the "
                    "logarithmic series. The intercept of their mean falls without end along with "
                    "θ, but the slopes, the predictions and the likelihood stand."
                )
                lost[0] &= not parameters.parts["mean"].intercept
            elif fact and (self.log_dispersion[0] < 0) == (self.distribution == "nbinom1"):
                notes.append(f"{fact}: the counts are not overdispersed. Use the {simpler} family.")
            else:
                notes.append(f"The dispersion runs to the end of its range. {limit}")
            if "dispersion" in parameters.parts:
                lost[parameters.span("dispersion")] = False
        if "zero" in parameters.parts and lost[own := parameters.span("zero")].any():
            zeta = self.linear_prediction(None, "zero").value
            with np.errstate(all="ignore"):
                structural, drawn = self.model.distribution.log_shares(zeta)
            never, always = structural.value < -FAR, drawn.value < -FAR
            if never.all():
                notes.append(
                    "The zero part is not needed: it gives no row a structural zero, so "
                    f"{listing(names[own][lost[own]])} cannot be estimated. {limit} Leave it out."
                )
                lost[own] = False
            elif self.model.distribution.is_inflated and (never | always).all():
                notes.append(
                    f"The zero part is a sheer step: it sets {always.sum():,} of the zeros apart "
                    f"and inflates no other row, so {listing(names[own][lost[own]])} cannot be "
                    f"estimated. {limit} A short run of zeros at one end of a predictor often "
                    "arises by chance, so compare a constant zero part, and none."
                )
                lost[own] = False
        if lost.any():
            notes.append(
                f"{listing(names[lost])} cannot be estimated, as the likelihood keeps rising "
                "towards infinite values, or is level. Such separation arises where some rows are "
                f"fitted exactly, or need no zero part or no overdispersion. {limit} Merge sparse "
                "levels, or leave the term out."
            )
        return notes
