"""How uncertain a GLS model's error structure is, and what that costs the coefficients."""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

import numpy as np

from modsel.numerics.arrays import Floats
from modsel.numerics.gls.likelihood import Likelihood

_STEP = 1e-5
#: With less curvature than this in some direction, the likelihood is flat there.
_FLAT = 1e-5


class Uncertainty(NamedTuple):
    """The normal approximation at a maximum.

    Attributes
    ----------
    covariance : array or None
        That of the natural parameters and, last, of log sigma. A flat likelihood gives none.
    root : array
        ``root @ root.T`` is the covariance of the coefficients.
    changes : array
        How that changes, in the coordinates of ``root``, with one standard error of the structure
        in each of its independent directions.
    df : int
        The degrees of freedom of sigma.
    """

    covariance: Floats | None
    root: Floats
    changes: Floats
    df: int


def uncertainty(
    likelihood: Likelihood, working: Floats, root: Floats, free: Sequence[int]
) -> Uncertainty:
    """Measure the curvature in the ``free`` working parameters, by differences of the gradient.

    ``root`` is that of the coefficients' covariance at the maximum, where ``working`` lies.
    """
    correlation, variances = likelihood.correlation, likelihood.variances
    split, residual_df = correlation.size, likelihood.columns.shape[1] - len(root)
    orthonormal_root = likelihood.triangle[:-1, :-1] @ root

    def measured(at: Floats) -> Floats | None:
        """List the gradient, the natural parameters, log sigma, and the relative covariance."""
        if (point := likelihood.at(at)) is None:
            return None
        # The information is the identity at the maximum, so its inverse changes by minus as much.
        length = abs(point.triangle[-1, -1] * likelihood.triangle[-1, -1])
        relative = point.triangle[:-1, :-1] @ orthonormal_root / length
        return np.concatenate(
            [
                likelihood.value_and_gradient(at)[1][list(free)],
                correlation.natural(at[:split]),
                variances.basis @ at[split:],
                [log(length) - variances.log_sd(at[split:])[1]],
                -residual_df * (relative.T @ relative).ravel(),
            ]
        )

    count = len(working) + 1
    slopes = np.zeros((len(free) + count + root.size, len(free)))
    for place, shift in enumerate(np.eye(len(working))[list(free)] * _STEP):
        above, below = measured(working + shift), measured(working - shift)
        if above is not None and below is not None:
            slopes[:, place] = (above - below) / (2 * _STEP)
    curvature, jacobian = np.split(slopes, [len(free)])
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    curved = values >= _FLAT
    errors, changes = np.split(jacobian @ vectors[:, curved] / np.sqrt(values[curved]), [count])
    covariance = errors @ errors.T
    covariance[-1, -1] += 1 / (2 * likelihood.df)
    changes = changes.T.reshape(changes.shape[1], *root.shape)
    return Uncertainty(covariance if curved.all() else None, root, changes, likelihood.df)
