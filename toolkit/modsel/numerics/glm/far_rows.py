"""Rows whose response a fit holds to be next to impossible, as when a predictor has an outlier.

Their means are cut off short of 0 or 1, or are too small to divide by. So their part in the
likelihood is worked out from the linear predictor.
"""

from typing import NamedTuple

import numpy as np

from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.glm.families import Family, Response

#: Such a row's mean is small, and is less than this share of its response.
_SMALL, _NEXT_TO_IMPOSSIBLE = 1e-10, 1e-13
#: A straight tail gets this curvature, which is too little to slow a step.
_LEAST_CURVATURE = 1e-12


class FarRows(NamedTuple):
    """Where they are, what their capped deviance lacks, and their weights and Newton steps."""

    places: Bools
    deviances: Floats
    weights: Floats
    steps: Floats


def far_rows(family: Family, response: Response, eta: Floats, mu: Floats) -> FarRows | None:
    """Return None unless some model, of one or of a batch, has such a row."""
    link, y = family.link, response.y
    if not (family.discrete and link.limits):
        return None
    is_capped = 1.0 in link.limits and family.bounds[1] == 1
    if mu.min() > _SMALL and not (is_capped and mu.max() > 1 - _SMALL):
        return None
    high = is_capped & (1 - mu < _NEXT_TO_IMPOSSIBLE * (1 - y))
    places = (high | (mu < np.minimum(_NEXT_TO_IMPOSSIBLE * y, _SMALL))) & (response.weights > 0)
    if not places.any():
        return None
    shares = (np.where(high, 1 - y, y) * response.weights)[places]
    cost, slope, curvature = link.tail(eta[places])
    curvature = np.maximum(curvature, _LEAST_CURVATURE)
    deviances = np.zeros(mu.shape)
    deviances[places] = 2 * shares * (cost + np.log(np.where(high, 1 - mu, mu)[places]))
    return FarRows(places, deviances, shares * curvature, -slope / curvature)
