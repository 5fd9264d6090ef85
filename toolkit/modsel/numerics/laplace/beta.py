"""The likelihood of a beta regression, with observed and expected information.

The beta is an exponential family in its shapes a = μφ and b = (1 - μ)φ, so the information about
them is the Hessian of log Γ(a) + log Γ(b) - log Γ(a + b) (Ferrari and Cribari-Neto 2004).
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np

from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.laplace.distribution import Derivatives
from modsel.numerics.laplace.functions import LINKS
from modsel.numerics.laplace.objective import FixedObjective, cross_products
from modsel.numerics.laplace.series import DISPERSION, MEAN
from modsel.numerics.log_gamma import (
    digamma_and_rough_trigamma,
    log_gamma_to_trigamma,
    rough_digamma_and_trigamma,
)


class BetaObjective(FixedObjective):
    """Under the logit link, it writes out what the family's series gives to the second order."""

    #: The parameters last evaluated, and the rows' expected second derivatives there.
    _latest: tuple[Floats, Derivatives] | None = None

    def derivatives(self, parameters: Floats, members: Ints) -> Derivatives:
        if self.rows.distribution.link != "logit":
            return super().derivatives(parameters, members)
        shapes = _Shapes(self, parameters, log_gamma_to_trigamma)
        log_y, log_rest = self._logs if len(self.rows.y) == 1 else self._logs[:, members]
        self._latest = parameters.copy(), shapes.expected
        value = shapes.of_phi[0] - shapes.of_a[0] - shapes.of_b[0]
        value += (shapes.a - 1.0) * log_y + (shapes.b - 1.0) * log_rest
        return self.rows.weighted(shapes.observed(log_y, log_rest) | {0: value})

    def refined(self, start: Floats) -> Floats:
        """Approach the maximum by steps that cost far less than exact ones, and need no value."""
        if self.rows.distribution.link != "logit":
            return start
        with suppress(np.linalg.LinAlgError):
            step = self._scoring_step(start)
            start = start + step if np.vdot(step, step) < 1 else start
            for gammas in [rough_digamma_and_trigamma, *[digamma_and_rough_trigamma] * 3]:
                found = self.rows.weighted(_Shapes(self, start, gammas).observed(*self._logs))
                gradient = self.gradient(found)
                step = _solve(self.information(found), gradient)
                gain = np.vdot(step, gradient)
                if not (gain > 0 and np.vdot(step, step) < 1):
                    break
                start = start + step
                if gain < 3e-4 and gammas is digamma_and_rough_trigamma:
                    break
        return start

    def _scoring_step(self, start: Floats) -> Floats:
        """Take a step of Fisher scoring, with Stirling's formula in place of each Γ.

        A row's log density is then about ½ log w - φD, where w = φμ(1 - μ) and D is the divergence
        of y from μ. The information is about w for the mean, and ½ for the log precision.
        """
        (eta, _, delta), (log_y, log_rest) = self.predictors(start), self._logs
        mean, _, precision = (part.columns for part in self.parts)
        total, phi = 1.0 + np.exp(eta), np.exp(delta)
        mu, residuals = 1.0 - 1.0 / total, log_y - log_rest - eta
        weights = phi * mu / total
        scores = weights * residuals + (0.5 - mu)
        information = cross_products(weights + 0.3, mean, mean)
        by_mean = _solve(information, scores @ mean.T)
        divergence = -(mu * residuals + log_rest + np.log(total))
        shortfall = 1.0 + 1.0 / (8.0 * weights + 1.0) - 2.0 * phi * divergence
        return np.concatenate([by_mean, shortfall @ precision.T / mu.shape[1]], axis=1)

    def expected_information(self, parameters: Floats) -> Floats:
        # The climb's last step is usually too short to move a standard error's seventh digit.
        last, expected = self._latest or (np.inf, {})
        if np.shape(last) != parameters.shape or (np.abs(last - parameters) > 1e-7).any():
            expected = _Shapes(self, parameters, log_gamma_to_trigamma).expected
        return self.information(self.rows.weighted(expected))

    @cached_property
    def _logs(self) -> Floats:
        return np.array([np.log(self.rows.y), np.log1p(-self.rows.y)])


def _solve(information: Floats, gradient: Floats) -> Floats:
    return np.asarray(np.linalg.solve(information, gradient[:, :, None])[:, :, 0], np.float64)


class _Shapes:
    """The rows' shapes. ``gammas`` gives derivatives of log Γ, of which the second comes last."""

    def __init__(
        self, objective: BetaObjective, parameters: Floats, gammas: Callable[[Floats], Floats]
    ) -> None:
        eta, _, delta = objective.predictors(parameters)
        link, phi, count = LINKS[objective.rows.distribution.link], np.exp(delta), eta.shape[-1]
        if link.name == "logit":
            odds = np.exp(eta)
            rest = 1.0 / (odds + 1.0)
            slope = (mu := odds * rest) * rest
        else:
            mu = link.inverse(eta)
            rest, slope = 1 - mu, link.slope(eta, mu)
        a, b, slope = phi * mu, phi * rest, phi * slope
        self.a, self.b, self.phi, self.slope, self.tilt = a, b, phi, slope, rest - mu
        found = gammas(np.concatenate([a, b, phi], axis=-1))
        self.of_a, self.of_b = found[..., :count], found[..., count : 2 * count]
        self.of_phi = found[..., 2 * count :]
        bend_a, bend_b = a * self.of_a[-1], b * self.of_b[-1]
        self.expected = {
            2 * MEAN: -slope * slope * (self.of_a[-1] + self.of_b[-1]),
            MEAN + DISPERSION: slope * (bend_b - bend_a),
            2 * DISPERSION: phi * phi * self.of_phi[-1] - a * bend_a - b * bend_b,
        }

    def observed(self, log_y: Floats, log_rest: Floats) -> Derivatives:
        """Return the first two derivatives under the logit link, given log y and log(1 - y)."""
        by_a, by_b = log_y - self.of_a[-2], log_rest - self.of_b[-2]
        by_mean = self.slope * (by_a - by_b)
        by_phi = self.phi * self.of_phi[-2] + self.a * by_a + self.b * by_b
        more = {2 * MEAN: by_mean * self.tilt, MEAN + DISPERSION: by_mean, 2 * DISPERSION: by_phi}
        second = {key: term + more[key] for key, term in self.expected.items()}
        return {MEAN: by_mean, DISPERSION: by_phi, **second}
