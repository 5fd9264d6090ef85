"""The families of glmmTMB, with its parameterisations.

``delta`` is the dispersion's linear predictor, and ``phi`` its exponential: θ for a negative
binomial, the shape for a Gamma, the precision for a beta, and σ for a Gaussian.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import scipy

from modsel.numerics.arrays import Floats
from modsel.numerics.glm import families as glm
from modsel.numerics.laplace import functions as f
from modsel.numerics.laplace.series import Number, Series

_POSITIVE_LINKS = ("log", "identity", "sqrt", "inverse")
_UNIT_LINKS = ("logit", "probit", "cloglog", "cauchit", "log", "identity", "loglog")


@dataclass(frozen=True)
class Family:
    """A distribution of the response. ``y`` counts the successes where there are ``trials``."""

    name: ClassVar[str]
    #: The default comes first.
    links: ClassVar[tuple[str, ...]] = _POSITIVE_LINKS
    support: ClassVar[Literal["counts", "trials", "positive", "unit", "real"]] = "counts"
    has_dispersion: ClassVar[bool] = True
    truncated: ClassVar[bool] = False

    @property
    def discrete(self) -> bool:
        return self.support in ("counts", "trials")

    def kernel(self, link: str, eta: Series, delta: Series, y: Floats, trials: Number) -> Series:
        """Return the log density less ``constant``."""
        raise NotImplementedError

    def constant(self, y: Floats, trials: Number) -> Floats:
        """Return the part of the log density that has no parameter in it. It is 0 at zero."""
        return np.zeros_like(y)

    def mean(self, link: str, eta: Series, delta: Series) -> Series:
        """Return the mean, as a proportion where there are trials."""
        return f.inverse_link(link, eta)

    def variance(self, mu: Floats, phi: Floats, trials: Number) -> Floats:
        """Return the variance, on the scale of ``mean``. ``mu`` is the inverse link."""
        raise NotImplementedError

    def draw(self, rng: np.random.Generator, mu: Floats, phi: Floats, trials: Number) -> Number:
        raise NotImplementedError

    def starting_dispersion(self, mu: Floats, squares: Floats) -> float:
        """Guess phi from squared residuals."""
        return 1.0


class Poisson(Family):
    name, has_dispersion = "poisson", False

    def kernel(self, link: str, eta: Series, delta: Series, y: Floats, trials: Number) -> Series:
        log_mu = f.log_mean(link, eta)
        # Measured from the saturated model, huge counts lose no digits.
        return (log_mu - np.log(np.maximum(y, 1.0))) * y - (f.exp(log_mu) - y)

    def constant(self, y: Floats, trials: Number) -> Floats:
        return glm.Poisson(f.LINKS["log"]).saturated(glm.Response(y, np.ones(1)))

    def log_zero(self, link: str, eta: Series, delta: Series) -> Series:
        return -f.exp(f.log_mean(link, eta))

    def variance(self, mu: Floats, phi: Floats, trials: Number) -> Floats:
        return mu

    def draw(self, rng: np.random.Generator, mu: Floats, phi: Floats, trials: Number) -> Number:
        return _poisson(rng, mu)


class NegativeBinomial(Family):
    """The variance is μ + μ²/θ."""

    name = "negbin"

    def log_size(self, log_mu: Series, delta: Series) -> tuple[Series, Series]:
        """Return the logarithms of the size, and of the mean divided by the size."""
        return delta, log_mu - delta

    def kernel(self, link: str, eta: Series, delta: Series, y: Floats, trials: Number) -> Series:
        log_size, log_odds = self.log_size(f.log_mean(link, eta), delta)
        size = f.exp(log_size)
        return f.log_multichoose(size, y) - f.softplus(-log_odds) * y - size * f.softplus(log_odds)

    def log_zero(self, link: str, eta: Series, delta: Series) -> Series:
        log_size, log_odds = self.log_size(f.log_mean(link, eta), delta)
        return -f.exp(log_size) * f.softplus(log_odds)

    def variance(self, mu: Floats, phi: Floats, trials: Number) -> Floats:
        return mu + mu * mu / phi

    def draw(self, rng: np.random.Generator, mu: Floats, phi: Floats, trials: Number) -> Number:
        return _poisson(rng, rng.gamma(phi, mu / phi))

    def starting_dispersion(self, mu: Floats, squares: Floats) -> float:
        return 1 / float(np.clip((squares - mu).sum() / (mu * mu).sum(), 0.1, 2.0))


class LinearNegativeBinomial(NegativeBinomial):
    """The variance is μ(1 + φ)."""

    name = "nbinom1"

    def log_size(self, log_mu: Series, delta: Series) -> tuple[Series, Series]:
        return log_mu - delta, delta

    def variance(self, mu: Floats, phi: Floats, trials: Number) -> Floats:
        return mu * (1 + phi)

    def draw(self, rng: np.random.Generator, mu: Floats, phi: Floats, trials: Number) -> Number:
        return _poisson(rng, rng.gamma(mu / phi, phi))

    def starting_dispersion(self, mu: Floats, squares: Floats) -> float:
        return max(float(squares.sum() / mu.sum()) / 2 - 1, 0.5)


class Truncated(Family):
    """A count that is known not to be zero."""

    truncated = True
    whole: ClassVar[Poisson | NegativeBinomial]

    def kernel(self, link: str, eta: Series, delta: Series, y: Floats, trials: Number) -> Series:
        return self.whole.kernel(link, eta, delta, y, trials) - self._log_positive(link, eta, delta)

    def constant(self, y: Floats, trials: Number) -> Floats:
        return self.whole.constant(y, trials)

    def mean(self, link: str, eta: Series, delta: Series) -> Series:
        return f.exp(f.log_mean(link, eta) - self._log_positive(link, eta, delta))

    def variance(self, mu: Floats, phi: Floats, trials: Number) -> Floats:
        eta, delta = (Series.variable(np.log(value), 0, 0) for value in (mu, phi))
        mean = self.mean("log", eta, delta).value
        return mean * (self.whole.variance(mu, phi, trials) / mu + mu - mean)

    def _log_positive(self, link: str, eta: Series, delta: Series) -> Series:
        return f.log_complement(self.whole.log_zero(link, eta, delta))


class TruncatedPoisson(Truncated):
    name, has_dispersion, whole = "truncated_poisson", False, Poisson()

    def draw(self, rng: np.random.Generator, mu: Floats, phi: Floats, trials: Number) -> Number:
        # Draw the time of the first event, given that there is one, and then count the rest.
        first = -np.log1p(rng.random(mu.shape) * np.expm1(-mu))
        return 1 + _poisson(rng, np.maximum(mu - first, 0.0))


class TruncatedNegativeBinomial(Truncated):
    name, whole = "truncated_negbin", NegativeBinomial()

    def draw(self, rng: np.random.Generator, mu: Floats, phi: Floats, trials: Number) -> Number:
        # As for the Poisson, but the first event also tells something about the row's own rate.
        hazard = -np.log1p(rng.random(mu.shape) * np.expm1(-phi * np.log1p(mu / phi)))
        first = phi * np.expm1(hazard / phi)
        return 1 + _poisson(rng, rng.gamma(phi + 1, np.maximum(mu - first, 0.0) / (phi + first)))


class Binomial(Family):
    name, links, support, has_dispersion = "binomial", _UNIT_LINKS, "trials", False

    def kernel(self, link: str, eta: Series, delta: Series, y: Floats, trials: Number) -> Series:
        return f.log_mean(link, eta) * y + f.log_rest(link, eta) * (trials - y)

    def constant(self, y: Floats, trials: Number) -> Floats:
        if np.all(trials == 1):
            return np.zeros_like(y)
        choices: Floats = -scipy.special.betaln(y + 1, trials - y + 1) - np.log1p(trials)
        return choices

    def variance(self, mu: Floats, phi: Floats, trials: Number) -> Floats:
        return np.divide(mu * (1 - mu), trials)

    def draw(self, rng: np.random.Generator, mu: Floats, phi: Floats, trials: Number) -> Number:
        return rng.binomial(np.rint(trials).astype(np.int64), mu)


class Beta(Family):
    name, links, support = "beta", _UNIT_LINKS, "unit"

    def kernel(self, link: str, eta: Series, delta: Series, y: Floats, trials: Number) -> Series:
        a, b = _shapes(link, eta, delta)
        normaliser = f.log_gamma(f.exp(delta)) - f.log_gamma(a) - f.log_gamma(b)
        return normaliser + (a - 1.0) * np.log(y) + (b - 1.0) * np.log1p(-y)

    def variance(self, mu: Floats, phi: Floats, trials: Number) -> Floats:
        return mu * (1 - mu) / (1 + phi)

    def draw(self, rng: np.random.Generator, mu: Floats, phi: Floats, trials: Number) -> Number:
        shapes = np.maximum([mu * phi, (1 - mu) * phi], 1e-300)
        return np.clip(rng.beta(*shapes), 1e-300, 1 - 2.0**-53)

    def starting_dispersion(self, mu: Floats, squares: Floats) -> float:
        return max(float((mu * (1 - mu)).sum() / squares.sum()) - 1, 1.0)


class BetaBinomial(Family):
    name, links, support = "betabinomial", _UNIT_LINKS, "trials"

    def kernel(self, link: str, eta: Series, delta: Series, y: Floats, trials: Number) -> Series:
        a, b = _shapes(link, eta, delta)
        ways = f.log_multichoose(a, y) + f.log_multichoose(b, trials - y)
        return ways - f.log_multichoose(f.exp(delta), trials + np.zeros_like(y[:1]))

    def variance(self, mu: Floats, phi: Floats, trials: Number) -> Floats:
        return np.divide(mu * (1 - mu) * (phi + trials), (phi + 1) * trials)

    def draw(self, rng: np.random.Generator, mu: Floats, phi: Floats, trials: Number) -> Number:
        return Binomial().draw(rng, Beta().draw(rng, mu, phi, trials), phi, trials)

    def starting_dispersion(self, mu: Floats, squares: Floats) -> float:
        return 10.0


class Gamma(Family):
    name, links, support = "Gamma", ("inverse", "log", "identity", "sqrt"), "positive"

    def kernel(self, link: str, eta: Series, delta: Series, y: Floats, trials: Number) -> Series:
        shape, log_ratio = f.exp(delta), -f.log_mean(link, eta) + np.log(y)
        normaliser = shape * (delta - 1.0) - f.log_gamma(shape)
        return shape * (log_ratio - (f.exp(log_ratio) - 1.0)) + normaliser - np.log(y)

    def variance(self, mu: Floats, phi: Floats, trials: Number) -> Floats:
        return mu * mu / phi

    def draw(self, rng: np.random.Generator, mu: Floats, phi: Floats, trials: Number) -> Number:
        return np.maximum(rng.gamma(phi, mu / phi), 1e-300)

    def starting_dispersion(self, mu: Floats, squares: Floats) -> float:
        return max(float(1 / (squares / (mu * mu)).mean()), 0.5)


class Gaussian(Family):
    name, links, support = "gaussian", ("identity", "log", "inverse", "sqrt"), "real"

    def kernel(self, link: str, eta: Series, delta: Series, y: Floats, trials: Number) -> Series:
        residual = f.inverse_link(link, eta) - y
        return residual * residual * (f.exp(delta * -2.0) * -0.5) - (delta + f.LOG_ROOT_TWO_PI)

    def variance(self, mu: Floats, phi: Floats, trials: Number) -> Floats:
        return phi * phi + np.zeros_like(mu)

    def draw(self, rng: np.random.Generator, mu: Floats, phi: Floats, trials: Number) -> Number:
        return rng.normal(mu, phi)

    def starting_dispersion(self, mu: Floats, squares: Floats) -> float:
        return float(np.sqrt(squares.mean()))


def _shapes(link: str, eta: Series, delta: Series) -> tuple[Series, Series]:
    # A smaller shape makes no difference, and its derivatives would overflow.
    logs = f.log_mean(link, eta) + delta, f.log_rest(link, eta) + delta
    a, b = (f.exp(log.with_value(np.maximum(log.value, -150.0))) for log in logs)
    return a, b


def _poisson(rng: np.random.Generator, rate: Floats) -> Number:
    return rng.poisson(np.minimum(rate, 1e18))  # numpy draws from no higher rate


FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        Binomial(),
        Poisson(),
        NegativeBinomial(),
        LinearNegativeBinomial(),
        Gamma(),
        Beta(),
        BetaBinomial(),
        TruncatedPoisson(),
        TruncatedNegativeBinomial(),
        Gaussian(),
    )
}
