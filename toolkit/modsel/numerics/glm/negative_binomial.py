"""Estimates the negative binomial's θ by alternating with IRLS, along the path of ``glm.nb``."""

from dataclasses import replace

import numpy as np
import scipy

from modsel.conventions import Conventions
from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.glm.families import NegativeBinomial, Poisson, Response
from modsel.numerics.glm.irls import R_ITERATIONS, Iterate, irls
from modsel.numerics.glm.weighted import WeightedDesign

#: Here the distribution is the Poisson to within rounding, and the search for θ stops.
MAX_THETA = 1e9
#: One far row can put the first guess at θ more doublings away than the search would make.
_LEAST_START = 1e-8
_SETTLED = 1e-8
_TRIED_THETAS = 300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.3
_LEAST_SHIFT = 4
#: A model is given up once IRLS has failed at so many values of θ, as each failure is slow.
_MOST_FAILURES = 4
_CUT_SHORT = "R stops before it has found θ, as when the counts are not overdispersed."


def fit_with_theta(
    design: WeightedDesign, masks: Bools, family: NegativeBinomial, response: Response
) -> tuple[Iterate, NegativeBinomial]:
    """Return the fits, and their family with a θ for each."""
    start = irls(design, masks, Poisson(family.link, conventions=family.conventions), response)
    fit, found = _in_turns(design, masks, family, response, start)
    if not family.conventions.as_r and found.estimate and found.estimate[0].max() >= MAX_THETA:
        _seek_finite_theta(design, masks, found, response, fit)
    return fit, found


def _seek_finite_theta(
    design: WeightedDesign, masks: Bools, found: NegativeBinomial, response: Response, fit: Iterate
) -> None:
    """Replace, in ``fit`` and ``found``, an infinite θ by a higher maximum at a finite one.

    A Poisson fit that bends to a few large counts can hide such a maximum.
    """
    assert found.estimate and isinstance(found.theta, np.ndarray)
    theta, error = found.estimate
    family = replace(found, theta=None, estimate=None)
    loglik = np.where(theta < MAX_THETA, np.inf, found.loglik(response, fit.deviance))
    least, most = fit.mu.min(axis=1), fit.mu.max(axis=1)
    for value in _TRIED_THETAS:
        trial = replace(family, theta=value)
        # The coefficients move much only at a θ that shifts the weight between the rows.
        hopeful = most + value > _LEAST_SHIFT * (least + value)
        if hopeful.any():
            hopeful &= trial.loglik(response, np.zeros(len(masks))) > loglik
        if not len(models := hopeful.nonzero()[0]):
            continue
        part = response.of(models)
        start = irls(design, masks[models], trial, part, fit.eta[models], insist=False)
        for place in np.flatnonzero(trial.loglik(part, start.deviance) > loglik[models]).tolist():
            one = models[place : place + 1]
            own, other = _in_turns(design, masks[one], family, response.of(one), start.of(place))
            reached = other.loglik(response.of(one), own.deviance)
            if other.estimate and own.converged[0] and reached[0] > loglik[one[0]]:
                fit.put(one, own)
                found.theta[one], loglik[one] = other.theta, reached
                theta[one], error[one] = other.estimate


def _in_turns(
    design: WeightedDesign, masks: Bools, family: NegativeBinomial, response: Response, fit: Iterate
) -> tuple[Iterate, NegativeBinomial]:
    """Improve θ and the coefficients in turn, from a first fit."""
    conventions = family.conventions
    theta, error = _estimate_theta(response, fit.mu, conventions)
    used, live, failures = theta.copy(), np.arange(len(masks)), np.zeros(len(masks), int)
    for turn in range(R_ITERATIONS):
        part, means, used[live] = response.of(live), fit.mu[live], theta[live]
        current = replace(family, theta=used[live, None])
        # The first turn only gives the second its start, so it need not converge.
        insist = turn > 0 and not conventions.as_r
        latest = irls(
            design, masks[live], current, part, fit.eta[live], insist=insist, resumed=True
        )
        if len(live) == len(masks):
            fit = latest
        else:
            fit.put(live, latest)
        if turn:
            theta[live], error[live] = _estimate_theta(part, means, conventions)
        change = np.abs(theta - used)[live]
        if change.min() <= _SETTLED:
            newest = replace(family, theta=theta[live, None])
            rise = _loglik(newest, part, latest.mu) - _loglik(current, part, means)
            df = np.maximum(1, part.nobs - latest.kept.sum(axis=1))
            change += np.abs(rise) / np.sqrt(2 * df)
        failures[live] += ~latest.converged & insist
        live = live[(change > _SETTLED) & (failures[live] < _MOST_FAILURES)]
        if not len(live):
            break
    last = turn == R_ITERATIONS - 1
    return fit, replace(family, theta=used[:, None], estimate=(theta, error), out_of_turns=last)


def _loglik(family: NegativeBinomial, response: Response, mu: Floats) -> Floats:
    return family.loglik(response, family.deviance(response, mu))


@np.errstate(all="ignore")
def _estimate_theta(
    response: Response, mu: Floats, conventions: Conventions
) -> tuple[Floats, Floats]:
    """Maximise each likelihood in θ by Newton's method at fixed means; return θ and its error."""
    start = response.weights.sum(axis=-1) / response.total(np.square(response.y / mu - 1))
    theta = np.where(np.isnan(start), 1.0, np.minimum(np.maximum(start, _LEAST_START), MAX_THETA))
    information, live, t = np.ones(len(mu)), np.arange(len(mu)), theta[:, None]
    excess = mu - response.y
    for steps in range(1, 8 * R_ITERATIONS + 1):
        first, second = gamma_differences(response, t)
        ratio, total = mu / t, mu + t
        gap = excess / total
        score = first + np.vecdot(gap - np.log1p(ratio), response.weights)
        curvature = second + np.vecdot((gap - ratio) / total, response.weights)
        moves = map(_newton_step, t[:, 0].tolist(), score.tolist(), curvature.tolist())
        reached, going = zip(*moves, strict=True)
        t = np.array(reached)[:, None]
        if all(going) and steps < R_ITERATIONS - 1:
            continue
        theta[live], information[live], rest = reached, curvature, np.array(going)
        if not any(going) or (steps == R_ITERATIONS - 1 and conventions.follows_r(_CUT_SHORT)):
            break
        live, t, mu, excess = live[rest], t[rest], mu[rest], excess[rest]
        response = response.of(rest)
    return theta, 1 / np.sqrt(information)


def _newton_step(theta: float, score: float, curvature: float) -> tuple[float, bool]:
    """Return the next θ, and whether to go on from there."""
    # Where Newton's step would go the wrong way or below 0, double or halve instead.
    step = score / curvature if curvature > 0 else theta * ((score > 0) - (score < 0))
    step = step if theta + step > 0 else -theta / 2
    if theta + step >= MAX_THETA:
        return MAX_THETA, False
    return theta + step, abs(step) > 2.0**-13 * min(1, 100 * theta)


def gamma_differences(response: Response, theta: Floats) -> tuple[Floats, Floats]:
    """Return the totals over rows of ψ(θ + y) - ψ(θ) and ψ'(θ) - ψ'(θ + y), for a column of θ.

    For whole counts they are finite sums. Otherwise a series serves where θ is too large.
    """
    if response.exceeding:
        values, weights = response.exceeding
        terms = 1 / (theta + values)
        return np.vecdot(terms, weights), np.vecdot(terms * terms, weights)
    counts, rows = response.distinct
    upper = theta + counts
    share = counts / (theta * upper)
    both = 1 / theta + 1 / upper
    cubes = theta**-2.0 + 1 / (theta * upper) + upper**-2.0
    large = theta > 1e3
    first = np.where(
        large,
        np.log1p(counts / theta) + share * (0.5 + both / 12),
        scipy.special.digamma(upper) - scipy.special.digamma(theta),
    )
    second = np.where(
        large,
        share * (1 + both / 2 + cubes / 6),
        scipy.special.zeta(2, theta) - scipy.special.zeta(2, upper),
    )
    return response.total(first[:, rows]), response.total(second[:, rows])
