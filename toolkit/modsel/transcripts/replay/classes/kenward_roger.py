"""The errors and degrees of freedom that emmeans and car give a linear mixed model by default.

See Kenward and Roger (1997), Biometrics 53: 983-997, whose symbols the comments use.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import combinations_with_replacement
from operator import add

import numpy as np
import scipy

from modsel.models.mixed.base import MixedFit
from modsel.numerics.arrays import Floats
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.wald import wald

#: The method works on a matrix of rows by rows. emmeans gives it up at the same size.
MOST_ROWS = 3000


class KenwardRoger:
    """``covariance`` is that of the coefficients, enlarged for the estimated variances."""

    def __init__(self, fit: MixedFit) -> None:
        plain = fit.frame.weights is None and fit.parameters.kept.all()
        need(plain and fit.nobs <= MOST_ROWS, "Kenward and Roger's method for such a model")
        x = fit.parameters.parts["mean"].columns().T
        terms = list(_variance_terms(fit))
        total = np.eye(fit.nobs) * (fit.residual_variance or 0.0)
        for value, factors in terms:
            total += value * reduce(add, (left @ right.T for left, right in factors)).toarray()
        inverse = np.linalg.inv(total)
        # Σ⁻¹G for each variance and covariance, and last for the residual's.
        products = [
            reduce(add, (right @ (left.T @ inverse) for left, right in own)).T for _, own in terms
        ]
        products.append(inverse)
        weighted = inverse @ x
        phi = np.linalg.inv(x.T @ weighted)
        moved = np.array([product.T @ x for product in products])  # GΣ⁻¹X
        p = weighted.T @ moved
        q = np.einsum("ina,jnb->ijab", moved, inverse @ moved, optimize=True)
        spread = np.einsum("iab,bc,jcd->ijad", p, phi, p, optimize=True)
        information = np.array([[np.einsum("ab,ba", a, b) for a in products] for b in products])
        information += np.einsum("ab,ijba->ij", phi, spread - 2 * q)
        self._w = 2 * np.linalg.pinv(information, hermitian=True)
        self._phi, self._slopes = phi, phi @ p @ phi
        self._coef = fit.parameters.coef
        self.covariance = phi + 2 * phi @ np.einsum("ij,ijab->ab", self._w, q - spread) @ phi

    def df(self, contrasts: Floats) -> Floats:
        """Return the degrees of freedom of contrasts, one in each column."""
        return np.array([self.test(contrast[None])[1] for contrast in contrasts.T])

    def test(self, hypothesis: Floats) -> tuple[float, float, float, float]:
        """Return both degrees of freedom, F, and the factor by which F was scaled."""
        count = len(hypothesis)
        variance = hypothesis @ self._phi @ hypothesis.T
        parts = np.linalg.solve(variance, hypothesis @ self._slopes @ hypothesis.T)
        traces = np.einsum("iaa->i", parts)
        a1, a2 = traces @ self._w @ traces, np.einsum("ij,iab,jba", self._w, parts, parts)
        df, scale = 2 / a2, 1.0
        if count > 1:
            b = (a1 + 6 * a2) / (2 * count)
            g = ((count + 1) * a1 - (count + 4) * a2) / ((count + 2) * a2)
            c1, c2, c3 = np.array([g, count - g, count + 2 - g]) / (3 * count + 2 * (1 - g))
            rho = (1 + c1 * b) * ((1 - a2 / count) / (1 - c2 * b)) ** 2 / (1 - c3 * b) / count
            df = 4 + (count + 2) / (count * rho - 1)
            scale = df * (1 - a2 / count) / (df - 2)
        return count, df, scale * wald(hypothesis, self._coef, self.covariance) / count, scale


def _variance_terms(
    fit: MixedFit,
) -> Iterator[tuple[float, list[tuple["scipy.sparse.csr_array", "scipy.sparse.csr_array"]]]]:
    """Yield each variance and covariance, with pairs of matrices whose products add up to its G."""
    rows = np.arange(fit.nobs)
    for block, covariance in zip(fit.structure.blocks, fit.covariances, strict=True):
        z = [scipy.sparse.csr_array((c, (rows, block.grouping.codes))) for c in block.columns]
        for a, b in combinations_with_replacement(range(block.size), 2):
            yield covariance[a, b], [(z[i], z[j]) for i, j in sorted({(a, b), (b, a)})]
