"""The functions from which densities and links are built, each with four derivatives."""

from functools import partial
from math import factorial

import numpy as np
import scipy

from modsel.numerics.arrays import Floats
from modsel.numerics.glm import links
from modsel.numerics.laplace.series import Number, Series
from modsel.numerics.log_gamma import log_gamma_to_trigamma

LOG_ROOT_TWO_PI = 0.5 * float(np.log(2 * np.pi))
#: From here on, three terms of Stirling's series are exact to rounding.
_STIRLING = 2e3


class LogLog(links.Link):
    """The mirror image of the complementary log-log link, which betareg offers."""

    name, limits = "loglog", (0.0, 1.0)

    def __call__(self, mu: Floats) -> Floats:
        return -np.log(-np.log(mu))

    def inverse(self, eta: Floats) -> Floats:
        return np.exp(-np.exp(-eta))

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        return mu * np.exp(-eta)


#: The links as plain functions, for where no higher derivative is needed.
LINKS = links.LINKS | {"loglog": LogLog()}


def exp(x: Series) -> Series:
    return x.apply(lambda value, order: [np.exp(value)] * (order + 1))


def log(x: Series) -> Series:
    return x.apply(lambda value, order: [np.log(value), *_reciprocal(value, order - 1)])


def softplus(x: Series) -> Series:
    """Return log(1 + exp(x))."""
    return x.apply(softplus_derivatives)


def log_complement(x: Series) -> Series:
    """Return log(1 - exp(x)), which turns the logarithm of a probability into its complement's."""
    return x.apply(log_complement_derivatives)


def log_gamma(x: Series) -> Series:
    return x.apply(lambda value, order: [scipy.special.gammaln(value), *_polygammas(value, order)])


def log_multichoose(x: Series, count: Floats) -> Series:
    """Return log Γ(x + count) - log Γ(x) - log count!, accurately however large x is."""
    return x.apply(partial(log_multichoose_derivatives, count))


def log_mean(link: str, eta: Series) -> Series:
    """Return the logarithm of the inverse link. It is NaN where the mean would be negative."""
    match link:
        case "log":
            return eta
        case "logit":
            return -softplus(-eta)
        case "probit":
            return eta.apply(_log_normal_cdf)
        case "cauchit":
            return log(eta.apply(_cauchy_cdf))
        case "cloglog":
            return log_complement(log_rest(link, eta))
        case "loglog":
            return log_rest("cloglog", -eta)
    return log(eta) * {"identity": 1.0, "sqrt": 2.0, "inverse": -1.0}[link]


def log_rest(link: str, eta: Series) -> Series:
    """Return the logarithm of one minus the inverse link."""
    if link in ("logit", "probit", "cauchit"):
        return log_mean(link, -eta)
    if link == "loglog":
        return log_mean("cloglog", -eta)
    if link == "cloglog":
        # Beyond these bounds the probability is 0 or 1 to rounding, and derivatives would overflow.
        return -exp(eta.with_value(np.clip(eta.value, -150.0, 30.0)))
    return log_complement(log_mean(link, eta))


def inverse_link(link: str, eta: Series) -> Series:
    if link == "identity":
        return eta
    return eta.apply(_reciprocal) if link == "inverse" else exp(log_mean(link, eta))


def _reciprocal(x: Floats, order: int) -> list[Floats]:
    derivatives = [1 / x]
    for degree in range(1, order + 1):
        derivatives.append(-degree * derivatives[-1] * derivatives[0])
    return derivatives


def softplus_derivatives(x: Floats, order: int) -> list[Floats]:
    odds = np.exp(np.minimum(x, 700.0))
    value = np.maximum(np.log1p(odds), x)
    if not order:
        return [value]
    rest = 1.0 / (odds + 1.0)
    p = odds * rest
    spread = p * rest
    if order <= 2:
        return [value, p, spread]
    return [value, p, spread, spread * (1 - 2 * p), spread * (1 - 6 * spread)]


def log_complement_derivatives(x: Floats, order: int) -> list[Floats]:
    p, rest = np.exp(x), -np.expm1(x)
    odds = p / rest
    second = -odds / rest
    value = np.where(p < 0.5, np.log1p(-p), np.log(rest))
    if order <= 2:
        return [value, -odds, second]
    return [value, -odds, second, second * (1 + 2 * odds), second * (1 - 6 * second)]


def _log_normal_cdf(x: Floats, order: int) -> list[Floats]:
    value = scipy.special.log_ndtr(x)
    first = np.exp(-0.5 * x * x - LOG_ROOT_TWO_PI - value)
    second = -first * (x + first)
    if order <= 2:
        return [value, first, second]
    third = -second * (x + 2 * first) - first
    return [value, first, second, third, -third * (x + 2 * first) - 2 * second * (1 + second)]


def _cauchy_cdf(x: Floats, order: int) -> list[Floats]:
    r = 1 / (1 + x * x)
    density = r / np.pi
    higher = [-2 * x * r, (6 * x * x - 2) * r * r, 24 * x * (1 - x * x) * r**3]
    return [np.arctan2(1.0, -x) / np.pi, density, *(density * factor for factor in higher)]


def _polygammas(x: Floats, count: int) -> list[Floats]:
    """Return the first ``count`` derivatives of log Γ."""
    if count < 2:
        return [scipy.special.digamma(x)] if count else []
    found = list(log_gamma_to_trigamma(x)[1:])
    for degree in range(3, count + 1):
        found.append((-1) ** degree * factorial(degree - 1) * scipy.special.zeta(degree, x))
    return found


def log_multichoose_derivatives(count: Floats, x: Floats, order: int) -> list[Number]:
    if x.shape[-1] == 1 and len(count) == 1 and 2 * (most := count.max()) < count.size:
        # With one x for all rows, it is the sum of log((x + k) / (k + 1)) over k below the count.
        ks = np.arange(most)
        logs = [np.log((x + ks) / (ks + 1)), *_reciprocal(x + ks, order - 1)][: order + 1]
        table = np.zeros((order + 1, *x.shape[:-1], len(ks) + 1))
        np.add.accumulate(logs, -1, out=table[..., 1:])
        return list(table.take(count.ravel().astype(np.intp), axis=-1))
    total = x + count
    found = [-scipy.special.betaln(x, count + 1) - np.log(total)]
    found += [a - b for a, b in zip(_polygammas(total, order), _polygammas(x, order), strict=True)]
    large = x > _STIRLING
    if not large.any():
        return found

    # The two gamma functions cancel, so Stirling's series is subtracted term by term.
    growth = np.log1p(count / x)

    def gap(power: int) -> Floats:
        return x ** float(-power) * np.expm1(-power * growth)

    rising = (total - 0.5) * growth + count * (np.log(x) - 1) + gap(1) / 12
    series = [rising - scipy.special.gammaln(count + 1), growth - gap(1) / 2 - gap(2) / 12]
    for k in range(1, order):
        terms = gap(k) + k * gap(k + 1) / 2 + k * (k + 1) * gap(k + 2) / 12
        series.append((-1) ** (k + 1) * factorial(k - 1) * terms)
    return [np.where(large, a, b) for a, b in zip(series, found, strict=False)]
