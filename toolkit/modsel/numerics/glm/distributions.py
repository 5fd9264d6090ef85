"""The distribution behind each family: the density of a row's response, and random draws of it.

A prior weight divides a continuous family's dispersion, and is the binomial's number of trials.
For other counts it is a frequency, which multiplies the log-density and does not affect a draw.
"""

import numpy as np
import scipy

from modsel.numerics.arrays import Floats
from modsel.numerics.glm.families import Family, NegativeBinomial, Response


@np.errstate(all="ignore")
def log_densities(family: Family, response: Response, mu: Floats, dispersion: float) -> Floats:
    """Return each row's log-density; 0 for a row of weight 0."""
    y, weights = response.y, response.weights
    misfit = weights * family.half_deviances(response, mu)
    if family.discrete:
        return np.where(weights > 0, weights * family.saturated(response) - misfit, 0.0)
    precision = weights / dispersion
    if family.distribution == "Gamma":
        peak = precision * (np.log(precision) - 1) - scipy.special.gammaln(precision) - np.log(y)
    else:
        peak = 0.5 * np.log(precision / (2 * np.pi * family.variance(y)))
    return np.where(weights > 0, peak - misfit / dispersion, 0.0)


def draw(
    family: Family,
    response: Response,
    mu: Floats,
    dispersion: float,
    rng: "np.random.Generator",
    count: int,
) -> Floats:
    """Return ``count`` rows of responses with the means ``mu``. A row of weight 0 keeps its own."""
    counted, size = response.weights > 0, (count, len(response.y))
    weights, mu = np.where(counted, response.weights, 1.0), np.where(counted, mu, 0.5)
    drawn: Floats
    if isinstance(family, NegativeBinomial) and family.theta is not None:
        drawn = rng.poisson(rng.gamma(family.theta, mu / family.theta, size)).astype(float)
    elif family.distribution == "poisson":
        drawn = rng.poisson(mu, size).astype(float)
    elif family.distribution == "binomial":
        trials = np.rint(weights if response.trials is None else response.trials).clip(min=1)
        if (trials == 1).all():
            # These are the draws of `rng.binomial`, which takes five times as long over them.
            drawn = ((rng.random(size) > np.maximum(mu, 1 - mu)) == (mu <= 0.5)).astype(float)
        else:
            drawn = rng.binomial(trials.astype(int), mu, size) / trials
    elif family.distribution == "Gamma":
        drawn = rng.gamma(weights / dispersion, mu * dispersion / weights, size)
    elif family.distribution == "inverse.gaussian":
        drawn = rng.wald(mu, weights / dispersion, size)
    else:
        drawn = rng.normal(mu, np.sqrt(dispersion / weights), size)
    return drawn if counted.all() else np.where(counted, drawn, response.y)
