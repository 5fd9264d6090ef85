"""The principal axes of a batch of covariance matrices."""

import numpy as np

from modsel.numerics.arrays import Floats
from modsel.numerics.mixed.effects import Parameters

#: For so many 2 × 2 matrices, a formula is quicker than LAPACK.
_LARGE_BATCH = 30


def eigen(covariances: Floats) -> tuple[Floats, Floats]:
    """Return the eigenvectors and the eigenvalues, the largest first."""
    if covariances.shape[1] == 1:
        return np.ones_like(covariances), covariances[:, 0]
    if covariances.shape[1] > 2 or len(covariances) < _LARGE_BATCH:
        values, vectors = np.linalg.eigh(covariances)
        return vectors[:, :, ::-1], values[:, ::-1]
    (first, shared), (_, second) = covariances.transpose(1, 2, 0)
    angles = np.arctan2(2 * shared, first - second) / 2
    cosines, sines, gap = np.cos(angles), np.sin(angles), np.hypot(2 * shared, first - second)
    vectors = np.array([[cosines, sines], [-sines, cosines]]).T
    return vectors, np.array([first + second + gap, first + second - gap]).T / 2


def principal(parameters: Parameters, factors: Floats) -> Floats:
    """Return the axes of each Ψ, with their lengths as one more row."""
    points = np.zeros((len(factors), factors.shape[1] + 1, factors.shape[1]))
    for span in parameters.spans:
        own = factors[:, span, span]
        if own.shape[1] == 1:
            points[:, span, span], points[:, -1:, span] = 1.0, np.abs(own)
        elif own.shape[1] > 2 or len(own) < _LARGE_BATCH:
            points[:, span, span], points[:, -1, span], _ = np.linalg.svd(own)
        else:
            axes = points[:, span, span] = eigen(own @ own.mT)[0]
            points[:, -1, span] = np.linalg.norm(axes.mT @ own, axis=2)
    return points
