"""R's families. Means have one row for each model of a batch.

Every log-likelihood is written as a function of the deviance, so a search that knows only a
candidate's deviance knows its likelihood too.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import scipy

from modsel.conventions import SAFE, Conventions
from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.glm.links import Link

#: Up to so many terms for each distinct count, a sum is quicker than the special functions.
_TERMS_PER_COUNT = 20


@dataclass(frozen=True, eq=False)
class Response:
    """What a model is fitted to.

    Attributes
    ----------
    y : array
        For the binomial, the proportion of successes.
    weights : array
        Prior weights, times the trials for the binomial. Like the offset, they are either
        shared or have one row for each model.
    trials : array, optional
        The row totals of a response given as successes and failures.
    """

    y: Floats
    weights: Floats
    offset: Floats | None = None
    trials: Floats | None = None

    @cached_property
    def binary(self) -> bool:
        return bool(((self.y == 0) | (self.y == 1)).all())

    @cached_property
    def unweighted(self) -> bool:
        return bool((self.weights == 1).all())

    @cached_property
    def has_usual_weights(self) -> bool:
        """Whether all models share weights, on a scale that suits an absolute tolerance."""
        return self.weights.ndim == 1 and bool(self.weights.mean() > 0.01)

    @cached_property
    def nobs(self) -> Ints:
        return np.count_nonzero(self.weights, axis=-1)

    @cached_property
    def distinct(self) -> tuple[Floats, Ints]:
        """The different values in order, and each row's place among them."""
        return np.unique(self.y, return_inverse=True)

    @cached_property
    def exceeding(self) -> tuple[Floats, Floats] | None:
        """Each whole number below the largest count, and the weight of the rows that exceed it.

        None if the counts are not whole, or lie too far apart for a sum over those numbers to pay.
        """
        counts, rows = self.distinct
        if counts[-1] > _TERMS_PER_COUNT * len(counts) or (counts != np.rint(counts)).any():
            return None
        places = counts.astype(int)[rows]
        tally = np.array([np.bincount(places, own) for own in np.atleast_2d(self.weights)])
        return np.arange(counts[-1]), tally[:, :0:-1].cumsum(axis=1)[:, ::-1].copy()

    def total(self, values: Floats) -> Floats:
        """Add up each model's weighted values."""
        return values.sum(axis=-1) if self.unweighted else np.vecdot(values, self.weights)

    def rows(self, chosen: Ints | Bools | slice) -> "Response":
        """Keep some of the rows of a response that all models share."""
        offset, trials = (
            None if part is None else part[chosen] for part in (self.offset, self.trials)
        )
        return Response(self.y[chosen], self.weights[chosen], offset, trials)

    def without(self, rows: Bools) -> "Response":
        """Give some rows no weight."""
        return replace(self, weights=self.weights * ~rows)

    def of(self, models: Ints | Bools | slice | int) -> "Response":
        """Keep the weights and offsets of some models of a batch."""
        parts = {"weights": self.weights, "offset": self.offset}
        own = {name: a[models] for name, a in parts.items() if a is not None and a.ndim == 2}
        return replace(self, **own) if own else self


def gaussian_loglik(rss: Floats | float, nobs: Ints | int, log_weights: Floats | float) -> Floats:
    """Return the normal log-likelihood at the variance that maximises it."""
    with np.errstate(divide="ignore"):
        return 0.5 * (log_weights - nobs * (np.log(2 * np.pi * rss / nobs) + 1))


@dataclass(frozen=True)
class Family:
    """The gaussian family, and the base of the others.

    ``quasi`` holds the name of a quasi family, which has this family's mean and variance and an
    estimated dispersion.
    """

    link: Link
    quasi: str = ""
    #: Whether IRLS keeps to R's path where that misleads.
    conventions: Conventions = field(default=SAFE, kw_only=True)

    distribution: ClassVar[str] = "gaussian"
    variance_name: ClassVar[str] = "constant"
    #: The default first.
    links: ClassVar[tuple[str, ...]] = ("identity", "log", "inverse")
    #: The open range of the mean.
    bounds: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    discrete: ClassVar[bool] = False
    #: The parameters that the likelihood has beside the coefficients.
    extra_parameters: ClassVar[int] = 1

    @property
    def name(self) -> str:
        return self.quasi or self.distribution

    @property
    def estimates_dispersion(self) -> bool:
        return bool(self.quasi) or not self.discrete

    @property
    def canonical(self) -> bool:
        """Whether the mean's slope equals the variance."""
        return self.link.name == self.links[0] and self.distribution in ("binomial", "poisson")

    def of(self, models: Ints | Bools | slice | int) -> Self:
        """Keep the parameters of some models of a batch."""
        return self

    def accepts(self, eta: Floats, mu: Floats) -> Bools:
        """Tell, for each model, whether all its means are possible."""
        valid = self.link.accepts(eta)
        low, high = self.bounds
        if low not in (-np.inf, *self.link.limits):
            valid &= mu.min(axis=1) > low
        if high not in (np.inf, *self.link.limits):
            valid &= mu.max(axis=1) < high
        return valid

    def start(self, response: Response) -> Floats:
        """Return the means from which R starts."""
        return response.y + 0.1 * (response.y == 0) if self.bounds[0] == 0 else response.y

    def variance(self, mu: Floats) -> Floats:
        return np.ones_like(mu)

    def half_deviances(self, response: Response, mu: Floats) -> Floats:
        """Return half of each row's deviance, before weighting."""
        return 0.5 * np.square(response.y - mu)

    def deviance(self, response: Response, mu: Floats) -> Floats:
        return 2 * response.total(self.half_deviances(response, mu))

    def has_pulling_zeros(self, response: Response) -> bool:
        """Tell whether some response is a zero, which gains without limit as its mean nears 0."""
        return False

    def left_out(self, response: Response, mu: Floats) -> Floats | float:
        """Return what must be added to the deviance to get the quantity that a fit minimises."""
        return 0.0

    def quasi_loglik(self, response: Response, deviance: Floats | float, mu: Floats) -> Floats:
        """Return what ranks the fits of a continuous quasi family, which has no distribution."""
        return np.negative(deviance + self.left_out(response, mu)) / 2

    def saturated(self, response: Response) -> Floats:
        """Return each count's log-probability, per unit of weight, if its mean were itself."""
        raise NotImplementedError

    def loglik(self, response: Response, deviance: Floats) -> Floats:
        """Return the log-likelihood; for a quasi family, that of the family behind it."""
        if self.discrete:
            return response.total(self.saturated(response)) - deviance / 2
        logs = np.log(np.where(response.weights > 0, response.weights, 1.0)).sum(axis=-1)
        return gaussian_loglik(deviance, response.nobs, logs)


def _times_log_ratio(y: Floats, mu: Floats) -> Floats:
    """Return y log(y / mu), which is 0 where y is."""
    return y * np.log(np.where(y > 0, y, 1.0) / mu)


def sum_of_logs(values: Floats) -> Floats:
    """Add up the logarithms of values from 1e-19 to 1e19, taking one for each product of 16."""
    count = values.shape[-1] // 16
    products = values[..., : 16 * count].reshape(*values.shape[:-1], 16, count).prod(axis=-2)
    return np.log(products).sum(axis=-1) + np.log(values[..., 16 * count :].prod(axis=-1))


class Binomial(Family):
    distribution, variance_name = "binomial", "mu(1-mu)"
    links = ("logit", "probit", "cloglog", "cauchit", "log", "identity")
    bounds, discrete, extra_parameters = (0.0, 1.0), True, 0

    def start(self, response: Response) -> Floats:
        if self.quasi == "quasi":
            return np.clip(response.y, 0.001, 0.999)
        trials = response.weights if response.trials is None else response.trials
        return (trials * response.y + 0.5) / (trials + 1)

    def variance(self, mu: Floats) -> Floats:
        return mu * (1 - mu)

    def half_deviances(self, response: Response, mu: Floats) -> Floats:
        y = response.y
        if not response.binary:
            return _times_log_ratio(y, mu) + _times_log_ratio(1 - y, 1 - mu)
        chance = (1 - y) - mu
        np.log(np.abs(chance, out=chance), out=chance)
        return np.negative(chance, out=chance)

    def deviance(self, response: Response, mu: Floats) -> Floats:
        if not (response.binary and response.unweighted and self.link.limits == self.bounds):
            return super().deviance(response, mu)
        chance = (1 - response.y) - mu
        return -2 * sum_of_logs(np.abs(chance, out=chance))

    def loglik(self, response: Response, deviance: Floats) -> Floats:
        return -deviance / 2 if response.binary else super().loglik(response, deviance)

    def saturated(self, response: Response) -> Floats:
        y, weights = response.y, response.weights
        counted = response.trials is not None and (response.trials > 1).any()
        trials = response.trials if counted and response.trials is not None else weights
        hits = trials * y
        ways = -np.log1p(trials) - scipy.special.betaln(hits + 1, trials - hits + 1)
        saturated = ways + scipy.special.xlogy(hits, y) + scipy.special.xlogy(trials - hits, 1 - y)
        return saturated / np.where(trials > 0, trials, 1.0)


class Poisson(Family):
    distribution, variance_name = "poisson", "mu"
    links = ("log", "identity", "sqrt")
    bounds, discrete, extra_parameters = (0.0, np.inf), True, 0

    def start(self, response: Response) -> Floats:
        return super().start(response) if self.quasi == "quasi" else response.y + 0.1

    def variance(self, mu: Floats) -> Floats:
        return mu

    def half_deviances(self, response: Response, mu: Floats) -> Floats:
        return _times_log_ratio(response.y, mu) - (response.y - mu)

    def saturated(self, response: Response) -> Floats:
        return _stirling_gap(response.y) - np.log(np.maximum(response.y, 1))


def _stirling_gap(a: Floats) -> Floats:
    """Return a log a - a - log Γ(a), and 0 at 0, without the cancellation at large a."""
    with np.errstate(divide="ignore", invalid="ignore"):
        direct = a * np.log(a) - a - scipy.special.gammaln(a)
        series = 0.5 * np.log(a / (2 * np.pi)) - (1 / 12 - 1 / (360 * a * a)) / a
    return np.where(a > 500, series, np.where(a > 0, direct, 0.0))


class Gamma(Family):
    distribution, variance_name = "Gamma", "mu^2"
    links = ("inverse", "log", "identity")
    bounds = (0.0, np.inf)

    def variance(self, mu: Floats) -> Floats:
        return mu * mu

    def half_deviances(self, response: Response, mu: Floats) -> Floats:
        y = response.y
        # Both parts use one rounded ratio, or its rounding would swamp a very close fit's deviance.
        return np.maximum((y / mu - 1) - np.log(np.where(y > 0, y, 1.0) / mu), 0.0)

    def has_pulling_zeros(self, response: Response) -> bool:
        return bool(self.quasi) and bool(((response.y == 0) & (response.weights > 0)).any())

    def left_out(self, response: Response, mu: Floats) -> Floats | float:
        """Add up the rows that R's deviance raises to 0: those of a quasi fit where y is 0."""
        if not self.quasi:
            return 0.0
        return 2 * response.total(np.where(response.y == 0, np.minimum(np.log(mu) - 1, 0.0), 0.0))

    def loglik(self, response: Response, deviance: Floats) -> Floats:
        size = response.weights.sum(axis=-1)
        with np.errstate(divide="ignore"):
            shape = size / deviance
        # Zeros, which a quasi fit allows, must not give the infinite likelihood of a perfect fit.
        logs = np.log(np.where(response.y > 0, response.y, 1.0))
        return size * (_stirling_gap(shape) - 0.5) - response.total(logs)


class InverseGaussian(Family):
    distribution, variance_name = "inverse.gaussian", "mu^3"
    links = ("1/mu^2", "inverse", "log", "identity")
    bounds = (0.0, np.inf)

    def variance(self, mu: Floats) -> Floats:
        return mu * mu * mu

    def half_deviances(self, response: Response, mu: Floats) -> Floats:
        return 0.5 * np.square((response.y - mu) / mu) / response.y

    def loglik(self, response: Response, deviance: Floats) -> Floats:
        jacobian = -3 * response.total(np.log(response.y))
        return gaussian_loglik(deviance, response.weights.sum(axis=-1), jacobian)


@dataclass(frozen=True)
class NegativeBinomial(Family):
    """``theta`` is a number, a column with one for each model, or None when still unknown.

    As in R, θ is estimated once more after the last fit, and that ``estimate``, with its standard
    error, is the one reported. ``out_of_turns`` tells that θ and the coefficients were improved in
    turn as often as R allows.
    """

    theta: Floats | float | None = None
    estimate: tuple[Floats, Floats] | None = None
    out_of_turns: bool = False

    distribution = "negative.binomial"
    links = Poisson.links
    bounds, discrete = (0.0, np.inf), True

    def of(self, models: Ints | Bools | slice | int) -> Self:
        if not isinstance(self.theta, np.ndarray):
            return self
        theta = self.theta[models]
        return replace(self, theta=theta.item() if isinstance(models, int) else theta)

    def start(self, response: Response) -> Floats:
        return response.y + (response.y == 0) / 6

    def variance(self, mu: Floats) -> Floats:
        assert self.theta is not None
        return mu + mu * mu / self.theta

    def half_deviances(self, response: Response, mu: Floats) -> Floats:
        y, theta = response.y, self.theta
        assert theta is not None
        # Dividing by the smaller side keeps log1p away from -1, where a huge mean loses all digits.
        excess = y - mu
        log_ratio = np.copysign(np.log1p(np.abs(excess) / (np.minimum(y, mu) + theta)), excess)
        return _times_log_ratio(y, mu) - (y + theta) * log_ratio

    def saturated(self, response: Response) -> Floats:
        assert self.theta is not None
        counts, rows = response.distinct
        theta = np.asarray(self.theta)
        saturated = _stirling_gap(counts) + _stirling_gap(theta) - _stirling_gap(counts + theta)
        saturated -= np.log(np.maximum(counts, 1))
        return saturated[..., rows]


GAUSSIAN = Family(Link())
FAMILIES = {kind.distribution: kind for kind in (Family, Binomial, Poisson, Gamma, InverseGaussian)}
