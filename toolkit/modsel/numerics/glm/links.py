"""R's link functions. Like R's, they keep a mean just inside its range."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy

from modsel.numerics.arrays import EPSILON, Bools, Floats


@dataclass(frozen=True)
class Link:
    """The identity link, and the base of the others."""

    name: ClassVar[str] = "identity"
    #: The means that only an infinite linear predictor reaches.
    limits: ClassVar[tuple[float, ...]] = ()

    def __call__(self, mu: Floats) -> Floats:
        return mu

    def inverse(self, eta: Floats) -> Floats:
        return eta

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        """Return the derivative of the mean by the linear predictor."""
        return np.ones_like(eta)

    def accepts(self, eta: Floats) -> Bools:
        """Tell, for each model, whether its linear predictor is in range."""
        return np.ones(len(eta), bool)

    def tail(self, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """Return minus the log of a mean's tiny distance from its limit, and two derivatives."""
        return np.abs(eta), np.sign(eta), np.zeros_like(eta)


class Log(Link):
    name, limits = "log", (0.0,)

    def __call__(self, mu: Floats) -> Floats:
        return np.log(mu)

    def inverse(self, eta: Floats) -> Floats:
        mu = np.exp(eta)
        return np.maximum(mu, 1e-100, out=mu)  # R's floor of 2e-16 would spoil a tiny response

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        return mu


class Logit(Link):
    name, limits = "logit", (0.0, 1.0)

    def __call__(self, mu: Floats) -> Floats:
        return np.log(mu / (1 - mu))

    def inverse(self, eta: Floats) -> Floats:
        if not (eta.size and eta.min() >= -30 and eta.max() <= 30):
            eta = np.where(np.abs(eta) > 30, -np.sign(eta) * np.log(EPSILON), eta)
        odds = np.exp(eta)
        return np.divide(odds, odds + 1, out=odds)

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        rest = 1 - mu
        return np.multiply(rest, mu, out=rest)


class Probit(Link):
    name, limits = "probit", (0.0, 1.0)

    def __call__(self, mu: Floats) -> Floats:
        return scipy.special.ndtri(mu)

    def inverse(self, eta: Floats) -> Floats:
        return np.clip(scipy.special.ndtr(eta), EPSILON, 1 - EPSILON)

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        return np.maximum(np.exp(-0.5 * eta * eta) / np.sqrt(2 * np.pi), EPSILON)

    def tail(self, eta: Floats) -> tuple[Floats, Floats, Floats]:
        size = np.abs(eta)
        rate = np.sqrt(2 / np.pi) / scipy.special.erfcx(size / np.sqrt(2))
        return -scipy.special.log_ndtr(-size), np.sign(eta) * rate, 1 - 1 / (rate * rate)


class Cauchit(Link):
    name, limits = "cauchit", (0.0, 1.0)

    def __call__(self, mu: Floats) -> Floats:
        return np.tan(np.pi * (mu - 0.5))

    def inverse(self, eta: Floats) -> Floats:
        return np.clip(np.arctan2(1.0, -eta) / np.pi, EPSILON, 1 - EPSILON)

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        return np.maximum(1 / (np.pi * (1 + eta * eta)), EPSILON)

    def tail(self, eta: Floats) -> tuple[Floats, Floats, Floats]:
        return np.log(np.pi * np.abs(eta)), 1 / eta, np.zeros_like(eta)


class ComplementaryLogLog(Link):
    name, limits = "cloglog", (0.0, 1.0)

    def __call__(self, mu: Floats) -> Floats:
        return np.log(-np.log1p(-mu))

    def inverse(self, eta: Floats) -> Floats:
        return np.clip(-np.expm1(-np.exp(np.minimum(eta, 700))), EPSILON, 1 - EPSILON)

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        rate = np.exp(np.minimum(eta, 700))
        return np.maximum(rate * np.exp(-rate), EPSILON)

    def tail(self, eta: Floats) -> tuple[Floats, Floats, Floats]:
        rate = np.exp(np.minimum(eta, 300))
        return np.where(eta > 0, rate, -eta), np.where(eta > 0, rate, -1.0), rate


class Inverse(Link):
    name = "inverse"

    def __call__(self, mu: Floats) -> Floats:
        return 1 / mu

    def inverse(self, eta: Floats) -> Floats:
        return 1 / eta

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        return -mu * mu


class SquareRoot(Link):
    name = "sqrt"

    def __call__(self, mu: Floats) -> Floats:
        return np.sqrt(mu)

    def inverse(self, eta: Floats) -> Floats:
        return eta * eta

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        return 2 * eta

    def accepts(self, eta: Floats) -> Bools:
        return eta.min(axis=1) > 0


class InverseSquare(Link):
    name = "1/mu^2"

    def __call__(self, mu: Floats) -> Floats:
        return 1 / (mu * mu)

    def inverse(self, eta: Floats) -> Floats:
        return 1 / np.sqrt(eta)

    def slope(self, eta: Floats, mu: Floats) -> Floats:
        return -0.5 * mu * mu * mu


LINKS = {link.name: link for link in [Link(), *(kind() for kind in Link.__subclasses__())]}
