"""Estimates the negative binomial's θ by alternating with IRLS, along the path of ``glm.nb``."""

from dataclasses import replace

import numpy as np
import scipy

from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.glm.families import NegativeBinomial, Poisson, Response
from modsel.numerics.glm.irls import R_ITERATIONS, Iterate, irls
from modsel.numerics.glm.weighted import WeightedDesign

#: Here the distribution is the Poisson to within rounding, and the search for θ stops.
MAX_THETA = 1e9
#: Up to so many terms for each distinct count, a sum is quicker than the special functions.
_TERMS_PER_COUNT = 20
#: A model is given up once IRLS has failed at so many values of θ, as each failure is slow.
_MOST_FAILURES = 4


def fit_with_theta(
    design: WeightedDesign, masks: Bools, family: NegativeBinomial, response: Response
) -> tuple[Iterate, NegativeBinomial]:
    """Return the fits, and their family with a θ for each."""
    fit = irls(design, masks, Poisson(family.link, conventions=family.conventions), response)
    theta, error = _estimate_theta(response, fit.mu)
    scale = np.sqrt(2 * np.maximum(1, response.nobs - fit.kept.sum(axis=1)))
    loglik, used = np.full(len(masks), np.inf), theta.copy()
    live, failures = np.arange(len(masks)), np.zeros(len(masks), int)
    for _ in range(R_ITERATIONS):
        part, means, used[live] = response.of(live), fit.mu[live], theta[live]
        current = replace(family, theta=used[live, None])
        latest = irls(design, masks[live], current, part, fit.eta[live])
        fit.put(live, latest)
        theta[live], error[live] = _estimate_theta(part, means)
        newest = replace(family, theta=theta[live, None])
        reached = newest.loglik(part, newest.deviance(part, latest.mu))
        change = np.abs(reached - loglik[live]) / scale[live] + np.abs(theta - used)[live]
        loglik[live] = reached
        failures[live] += ~latest.converged & (not family.conventions.as_r)
        live = live[(change > 1e-8) & (failures[live] < _MOST_FAILURES)]
        if not len(live):
            break
    return fit, replace(family, theta=used[:, None], estimate=(theta, error))


def _estimate_theta(response: Response, mu: Floats) -> tuple[Floats, Floats]:
    """Maximise each likelihood in θ by Newton's method at fixed means; return θ and its error."""
    y, (counts, rows) = response.y, response.distinct
    with np.errstate(all="ignore"):
        theta = response.weights.sum(axis=-1) / response.total(np.square(y / mu - 1))
        theta = np.minimum(np.nan_to_num(theta, nan=1.0), MAX_THETA)
        information = np.ones(len(mu))
        live = np.arange(len(mu))
        for _ in range(8 * R_ITERATIONS):
            part, t, m = response.of(live), theta[live, None], mu[live]
            first, second = gamma_differences(counts, t)
            gap = (m - y) / (m + t)
            score = part.total(first[:, rows] - np.log1p(m / t) + gap)
            curvature = part.total(second[:, rows] - m / (t * (m + t)) + gap / (m + t))
            # Where Newton's step would go the wrong way or below 0, double or halve instead.
            step = np.where(curvature > 0, score / curvature, np.sign(score) * t[:, 0])
            step = np.where(t[:, 0] + step > 0, step, -t[:, 0] / 2)
            theta[live], information[live] = np.minimum(t[:, 0] + step, MAX_THETA), curvature
            live = live[
                (np.abs(step) > 2.0**-13 * np.minimum(1, 100 * t[:, 0])) & (theta[live] < MAX_THETA)
            ]
            if not len(live):
                break
        return theta, 1 / np.sqrt(information)


def gamma_differences(counts: Floats, theta: Floats) -> tuple[Floats, Floats]:
    """Return ψ(θ + y) - ψ(θ) and ψ'(θ) - ψ'(θ + y) for sorted counts y and a column of θ.

    For whole counts they are finite sums. Otherwise a series serves where θ is too large.
    """
    if counts[-1] <= _TERMS_PER_COUNT * len(counts) and (counts == np.rint(counts)).all():
        terms, places = np.zeros((len(theta), int(counts[-1]) + 1)), counts.astype(int)
        terms[:, 1:] = 1 / (theta + np.arange(counts[-1]))
        return terms.cumsum(axis=1)[:, places], np.square(terms).cumsum(axis=1)[:, places]
    upper = theta + counts
    share = counts / (theta * upper)
    both = 1 / theta + 1 / upper
    cubes = theta**-2.0 + 1 / (theta * upper) + upper**-2.0
    large = theta > 1e3
    return (
        np.where(
            large,
            np.log1p(counts / theta) + share * (0.5 + both / 12),
            scipy.special.digamma(upper) - scipy.special.digamma(theta),
        ),
        np.where(
            large,
            share * (1 + both / 2 + cubes / 6),
            scipy.special.zeta(2, theta) - scipy.special.zeta(2, upper),
        ),
    )
