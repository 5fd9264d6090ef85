"""The fit of a model in parts: its means, densities, draws, residuals and intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modsel.data.frames import Data
from modsel.display.tables import frozen
from modsel.errors import check_choice
from modsel.models.fit import IntervalMethod, Residual
from modsel.models.intervals import Intervals, wald_intervals
from modsel.models.laplace.estimated import FAR, ORDER, EstimatedParts
from modsel.models.laplace.intervals import Target, bootstrap_intervals, profile_intervals
from modsel.models.prediction import Prediction, Random, Scale
from modsel.numerics.arrays import Floats, any_of
from modsel.numerics.glm.families import NegativeBinomial
from modsel.numerics.laplace.distribution import RowLikelihood
from modsel.numerics.laplace.quantities import coefficients
from modsel.numerics.laplace.series import DISPERSION, MEAN, PREDICTORS

_DRAWN_AT_ONCE = 1_000_000
_DISPERSIONS = {
    "negbin": "theta",
    "truncated_negbin": "theta",
    "Gamma": "shape",
    "gaussian": "sigma",
}


@dataclass(frozen=True, eq=False)
class LaplaceFit(EstimatedParts):
    """A fit by the Laplace engine. Its standard errors come from the Hessian.

    A model with random effects replaces the methods that take no notice of ``random``.
    """

    candidates_class = "modsel.models.laplace.candidates:LaplaceCandidates"

    def _linear(self, data: Data | None) -> list[Prediction]:
        """Return the three linear predictors, of the fixed terms alone. An absent one is zero."""
        found = []
        for component in ORDER:
            if component in self.prepared.designs:
                found.append(self.linear_prediction(data, component))
                continue
            constant = component == "dispersion" and self.model.distribution.family.has_dispersion
            value = self.found.coefficients[-1:] if constant else np.zeros(1)
            found.append(Prediction(value, np.zeros((len(self._kept), 1))))
        return found

    def _shifted(
        self, eta: Prediction, data: Data | None, random: Random
    ) -> tuple[Prediction, Floats | None]:
        """Add the groups' effects, and return their ``moves``, as `_allowing_for` takes them."""
        return eta, None

    def predictors(self, data: Data | None, random: Random = "groups") -> list[Floats]:
        """Return the linear predictors of the mean, the zero part and the dispersion.

        One that diverges is merely far out, so that whatever follows from it is at its limit.
        """
        return [linear.value for linear in self._linear(data)]

    @cached_property
    def fitted(self) -> Floats:
        """The fitted means of the complete rows, with any effects of their groups."""
        with np.errstate(all="ignore"):
            return frozen(self.model.distribution.mean(self.predictors(None)).value)

    def _drift(self, linear: Prediction) -> Floats:
        """Return how a linear predictor moves along each direction of level likelihood."""
        return self._listed(self.found.flat).T @ linear.jacobian

    def mean(self, data: Data | None, scale: Scale, random: Random = "groups") -> Prediction:
        linear = self._linear(data)
        with np.errstate(all="ignore"):
            linear[0], moves = self._shifted(linear[0], data, random)
            if scale == "link":
                found = self._allowing_for(linear[0], moves)
            else:
                found = self._response_mean(linear, moves, data, random)
        if not self.found.flat.size:
            return found
        eta, value = linear[0].value, found.value
        drift = self._drift(linear[0]) / self.prepared.problem.rows.unit
        if scale == "response" and self._is_logarithmic:
            # The counts' mean then depends on μ / θ alone.
            drift, eta = drift - self.found.flat[-1][:, None], eta - linear[2].value
        lost = any_of(np.abs(drift) > 1e-3, 0)
        unknown = lost & (np.abs(eta) < FAR / 2)
        if scale == "link":
            value = np.where(lost, np.copysign(np.inf, eta), value)
        elif self.model.distribution.zero_part:
            drawn = self.model.distribution.log_shares(linear[1].value)[1]
            always_zero = any_of(np.abs(self._drift(linear[1])) > 1e-3, 0) & (drawn.value < -FAR)
            value = np.where(always_zero, 0.0, value)
            lost, unknown = lost | always_zero, unknown & ~always_zero
        jacobian = np.where(lost, np.nan, found.jacobian)
        return replace(found, value=np.where(unknown, np.nan, value), jacobian=jacobian)

    def _response_mean(
        self, linear: Sequence[Prediction], moves: Floats | None, data: Data | None, random: Random
    ) -> Prediction:
        mean = self.model.distribution.mean([part.value for part in linear], 1).derivatives()
        return self._by_chain_rule(mean, linear, None if moves is None else moves * mean[MEAN])

    def _by_chain_rule(
        self, mean: dict[int, Floats], linear: Sequence[Prediction], moves: Floats | None
    ) -> Prediction:
        """Carry derivatives by the linear predictors over to the coefficients."""
        slopes = [mean.get(key, np.zeros(1)) for key in PREDICTORS]
        jacobian = np.zeros((len(self._kept), len(mean[0])))
        for slope, part in zip(slopes, linear, strict=True):
            jacobian += slope * part.jacobian
        if DISPERSION in mean and "dispersion" not in self.prepared.designs:
            own = self.found.root[-1][:, None] * slopes[2]
            moves = own if moves is None else moves + own
        found = Prediction(mean[0], jacobian, linear[0].other_variance * slopes[0] ** 2)
        return self._allowing_for(found, moves)

    def _allowing_for(self, found: Prediction, moves: Floats | None) -> Prediction:
        """Add the uncertainty of a variance, a shape or a group's effect.

        ``moves`` is how those change each value along each column of the covariance's root. What of
        it goes with the coefficients joins their derivatives, and the rest is other variance.
        """
        if moves is None:
            return found
        parameters = self._parameters
        known = parameters.kept if self._is_logarithmic else parameters.finite
        errors = np.linalg.norm(parameters.root, axis=1)
        errors = np.where(known & (errors > 0), errors, np.inf)
        root = parameters.root.T / errors
        shared = np.linalg.pinv(root) @ moves
        other = found.other_variance + np.square(moves - root @ shared).sum(0)
        return Prediction(found.value, found.jacobian + shared / errors[:, None], other)

    def _rows(self, data: Data | None, weights: Floats | None) -> tuple[RowLikelihood, Floats]:
        """Return the rows' likelihood without frequencies, and the frequencies."""
        seen = self._observations(data, weights)
        trials = 1.0 if seen.trials is None else seen.trials
        rows = RowLikelihood(self.model.distribution, seen.y[None], trials)
        return rows, np.ones(1) if seen.frequencies is None else seen.frequencies

    def log_density(self, data: Data | None, weights: Floats | None = None) -> Floats:
        rows, frequencies = self._rows(data, weights)
        density = self._marginal_density(
            rows, [p[None] for p in self.predictors(data, "zero")], data
        )
        return np.where(frequencies == 0, 0.0, density) * frequencies

    def _marginal_density(
        self, rows: RowLikelihood, predictors: list[Floats], data: Data | None
    ) -> Floats:
        density: Floats = rows.log_density(predictors)[0]
        return density

    def simulate(self, rng: np.random.Generator, count: int) -> Floats:
        # A few at a time, since the working arrays are several times the size of the draws.
        draws = np.empty((count, self.frame.count))
        size = _DRAWN_AT_ONCE // self.frame.count + 1
        for start in range(0, count, size):
            draws[start : start + size] = self._simulate_batch(rng, min(size, count - start))
        return draws

    def _simulate_batch(self, rng: np.random.Generator, count: int) -> Floats:
        return self.simulate_given_groups(rng, count)

    def simulate_given_groups(self, rng: np.random.Generator, count: int) -> Floats:
        eta, *others = self.predictors(None)
        return self._drawn(rng, [np.broadcast_to(eta, (count, len(eta))), *others])

    def _drawn(self, rng: np.random.Generator, predictors: list[Floats]) -> Floats:
        trials = self.prepared.observations.trials
        with np.errstate(all="ignore"):
            y = self.model.distribution.draw(rng, predictors, 1.0 if trials is None else trials)
        return y if trials is None else y / np.maximum(trials, 1.0)

    def response_variance(self) -> Floats:
        rows, frequencies = self._rows(None, None)
        with np.errstate(all="ignore"):
            return rows.distribution.variance(self.predictors(None), rows.trials) / frequencies

    def residuals(self, kind: Residual | None = None) -> Floats:
        """Return each complete row's residual: ``"response"``, the default, or ``"pearson"``.

        A plain binomial, Poisson or negative binomial model also has ``"deviance"`` residuals.
        """
        plain = self.follows_link and self.distribution in ("binomial", "poisson", "negbin")
        check_choice("kind", kind or "response", ["response", "pearson", *["deviance"] * plain])
        raw = self.observed.y - self.fitted
        if kind == "pearson":
            return raw / np.sqrt(np.maximum(self.response_variance(), 1e-300))
        if kind != "deviance":
            return raw
        eta, _, delta = self.predictors(None)
        family = self.family
        if self.distribution == "negbin":
            family = NegativeBinomial(self.link, theta=np.exp(delta))
        halves = self.observed.weights * family.half_deviances(
            self.observed, self.link.inverse(eta)
        )
        return np.copysign(np.sqrt(2 * np.maximum(halves, 0.0)), raw)

    def _targets(self) -> list[Target]:
        """List what gets an interval: any constant dispersion, and then the coefficients."""
        quantities, parameters = coefficients(self.prepared.problem), self._parameters
        places = np.cumsum(parameters.kept) - 1
        rows = zip(self.names, self.estimates.tolist(), places, parameters.finite, strict=True)
        targets = [
            Target(n, value, quantities[i] if finite else None) for n, value, i, finite in rows
        ]
        if self.log_dispersion and "dispersion" not in parameters.parts:
            value = float(np.exp(self.log_dispersion[0]))
            name = _DISPERSIONS.get(self.distribution, "phi")
            targets.insert(
                0, Target(name, value, quantities[-1] if 0 < value < np.inf else None, True)
            )
        return targets

    def confint(
        self,
        level: float = 0.95,
        method: IntervalMethod = "wald",
        *,
        draws: int = 500,
        seed: int = 1,
    ) -> Intervals:
        """Return confidence limits: Wald's, by profile likelihood, or by a parametric bootstrap.

        The last two also give limits for a constant dispersion. ``draws`` and ``seed`` are the
        bootstrap's.
        """
        return self._intervals(level, method, draws, seed)

    def _intervals(self, level: float, method: IntervalMethod, draws: int, seed: int) -> Intervals:
        check_choice("method", method, ["profile", "wald", "bootstrap"])
        # Only Wald's limits can allow for a ĉ.
        if method == "wald" or self.c_hat:
            return wald_intervals(self.parameters, level, np.inf)
        if method == "profile":
            return profile_intervals(self.prepared, self.found, self._targets(), level)
        return bootstrap_intervals(self, self.prepared, self._targets(), level, draws, seed)
