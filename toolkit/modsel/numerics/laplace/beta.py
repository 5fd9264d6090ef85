"""The beta log density's derivatives, observed and expected (Ferrari and Cribari-Neto 2004).

The beta is an exponential family in its shapes a = μφ and b = (1 - μ)φ, so the information about
them is the Hessian of log Γ(a) + log Γ(b) - log Γ(a + b).
"""

from collections.abc import Callable

import numpy as np

from modsel.numerics.arrays import Floats
from modsel.numerics.laplace.functions import LINKS
from modsel.numerics.laplace.series import DISPERSION, MEAN
from modsel.numerics.log_gamma import log_gamma_to_trigamma


class BetaRows:
    """The rows' shapes. ``gammas`` gives derivatives of log Γ, of which the second comes last."""

    def __init__(
        self, link: str, eta: Floats, delta: Floats, gammas: Callable[[Floats], Floats]
    ) -> None:
        if link == "logit":
            odds = np.exp(eta)
            rest = 1.0 / (odds + 1.0)
            slope = (mu := odds * rest) * rest
        else:
            mu = LINKS[link].inverse(eta)
            rest, slope = 1 - mu, LINKS[link].slope(eta, mu)
        self.phi, self.tilt, count = np.exp(delta), rest - mu, eta.shape[-1]
        self.a, self.b, self.slope = self.phi * mu, self.phi * rest, self.phi * slope
        found = gammas(np.concatenate([self.a, self.b, self.phi], axis=-1))
        self.of_a, self.of_b = found[..., :count], found[..., count : 2 * count]
        self.of_phi = found[..., 2 * count :]

    def observed(self, log_y: Floats, log_rest: Floats) -> dict[int, Floats]:
        """Return the first two derivatives under the logit link, given log y and log(1 - y)."""
        by_a, by_b, found = log_y - self.of_a[-2], log_rest - self.of_b[-2], self.expected()
        found[MEAN] = self.slope * (by_a - by_b)
        found[DISPERSION] = self.phi * self.of_phi[-2] + self.a * by_a + self.b * by_b
        found[2 * MEAN] += found[MEAN] * self.tilt
        found[MEAN + DISPERSION] += found[MEAN]
        found[2 * DISPERSION] += found[DISPERSION]
        return found

    def expected(self) -> dict[int, Floats]:
        """Return the expected second derivatives."""
        a, b, slope, of_a, of_b = self.a, self.b, self.slope, self.of_a[-1], self.of_b[-1]
        bend_a, bend_b = a * of_a, b * of_b
        return {
            2 * MEAN: -slope * slope * (of_a + of_b),
            MEAN + DISPERSION: slope * (bend_b - bend_a),
            2 * DISPERSION: self.phi * self.phi * self.of_phi[-1] - a * bend_a - b * bend_b,
        }


def logit_derivatives(
    log_y: Floats, log_rest: Floats, eta: Floats, delta: Floats
) -> dict[int, Floats]:
    """Give what the family's series gives to the second order, under the logit link."""
    rows = BetaRows("logit", eta, delta, log_gamma_to_trigamma)
    normaliser = rows.of_phi[0] - rows.of_a[0] - rows.of_b[0]
    value = normaliser + (rows.a - 1.0) * log_y + (rows.b - 1.0) * log_rest
    return rows.observed(log_y, log_rest) | {0: value}
