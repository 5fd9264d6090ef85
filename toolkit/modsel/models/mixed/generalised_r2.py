"""The variance within groups, on the scale of the link, that Nakagawa's R² needs.

See Nakagawa, Johnson and Schielzeth (2017), Journal of the Royal Society Interface 14: 20170213.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import cast

import numpy as np
import scipy

from modsel.errors import ModselError
from modsel.models.laplace.fit import LaplaceFit
from modsel.numerics.laplace.distribution import Distribution
from modsel.numerics.laplace.families import Truncated
from modsel.numerics.laplace.functions import LINKS

#: The variance of the latent error whose distribution function is the inverse link.
_LATENT = {"logit": np.pi**2 / 3, "probit": 1.0, "cloglog": np.pi**2 / 6, "loglog": np.pi**2 / 6}


def within_variances(
    distribution: Distribution, typical_mean: Callable[[], float], phi: float, trials: float
) -> dict[str, float]:
    """Return that variance by each method that applies, the default first."""
    family, link = distribution.family, distribution.link
    family = family.whole if isinstance(family, Truncated) else family
    if family.support == "trials" and link in _LATENT:
        half = np.array([0.5])
        return {"theoretical": _LATENT[link] * 4 * family.variance(half, phi + 0 * half, trials)[0]}
    mu = np.array([typical_mean()])
    variance = float(family.variance(mu, np.array([phi]), trials)[0])
    delta = variance / float(LINKS[link].slope(LINKS[link](mu), mu)[0]) ** 2
    if link != "log" and family.support != "unit":
        return {"delta": delta}
    found = {"lognormal": float(np.log1p(variance / mu[0] ** 2)), "delta": delta}
    return found | ({"trigamma": float(scipy.special.zeta(2, 1 / delta))} if link == "log" else {})


def mean_over_groups(fit: LaplaceFit) -> float:
    """Return the mean in the model with the random terms alone, or failing that in the fit's."""
    parts = fit.model.parts
    empty = replace(parts.mean, offsets=(), intercept=True).with_terms(())
    with suppress(ModselError):
        fit = cast(LaplaceFit, fit.model.with_parts(replace(parts, mean=empty)).fit(fit.frame))
    variance = sum(np.square(term.factor).sum() for term in fit.found.terms)
    eta = fit.predictors(None, "zero")[0] + (fit.link.name == "log") * variance / 2
    return float(fit.model.distribution.inverse_link(eta).mean())
