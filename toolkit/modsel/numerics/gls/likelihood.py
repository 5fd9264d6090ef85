"""The log-likelihood of a GLS model, with the coefficients and the scale profiled out.

Notes
-----
The errors have covariance σ² S R S, for a diagonal S with determinant 1 and a correlation matrix
R. Let M = S⁻¹[X y], and let U be the triangular factor of M'R⁻¹M, whose last diagonal entry is
the root of the residual sum of squares. With m = n for ML and n - p for REML, the negative
log-likelihood is, but for a constant,

    m log U[p, p] + (log det R) / 2,  plus Σ log U[j, j] over j < p for REML.

Its differential is that of (log det R + Σ u'R⁻¹u) / 2 over the columns u of M T, with T held
fixed. T is the inverse of U with its last column multiplied by √m; ML keeps that column alone.
So one pass over the rows gives the slope in every parameter.
"""

from math import inf, log, pi
from typing import NamedTuple

import numpy as np
import scipy

from modsel.numerics.arrays import Floats, keep_freed_memory
from modsel.numerics.gls.correlation import Correlation, Root
from modsel.numerics.gls.variances import Variances
from modsel.numerics.linear.triangle import triangle_of

#: Standard deviations further than this from their mean, on the log scale, are not tried.
LOG_SD_LIMIT = 40.0


class Point(NamedTuple):
    """What one value of the parameters gives. ``value`` is the negative log-likelihood."""

    key: bytes
    value: float
    root: Root
    scaled: Floats
    triangle: Floats


class Likelihood:
    """A function of the correlation's working parameters followed by the variance function's.

    Parameters
    ----------
    columns : array
        The design, of full rank, and then the response: one row for each.
    triangle : array
        Their triangular factor. The columns are made orthonormal with it, so that neither
        units nor collinearity cost any accuracy afterwards.
    """

    def __init__(
        self,
        columns: Floats,
        triangle: Floats,
        correlation: Correlation,
        variances: Variances,
        reml: bool,
    ) -> None:
        keep_freed_memory()
        self.correlation, self.reml, self.triangle = correlation, reml, triangle
        self.variances = variances.taken(correlation.order)
        ordered = columns.take(correlation.order, axis=1)
        self.columns = _triangular_product(_inverse_of(triangle), ordered)
        self.df = columns.shape[1] - reml * (len(columns) - 1)
        sizes = np.log(np.abs(triangle.diagonal()))
        self.constant = self.df * (log(2 * pi / self.df) + 1) / 2
        self.constant += float(self.df * sizes[-1] + reml * sizes[:-1].sum())
        self._scaled: tuple[bytes, Floats | None] | None = None
        self._last: Point | None = None

    def _scale(self, working: Floats) -> Floats | None:
        """Divide by the standard deviations, which a scan of the correlation leaves alone."""
        if self.variances.is_constant:
            return self.columns
        if self._scaled is None or self._scaled[0] != working.tobytes():
            log_sd = self.variances.log_sd(working)[0]
            usable = not len(working) or np.abs(log_sd).max() < LOG_SD_LIMIT
            self._scaled = working.tobytes(), self.columns * np.exp(-log_sd) if usable else None
        return self._scaled[1]

    def at(self, parameters: Floats) -> Point | None:
        """Factorise the model, unless its covariance is singular to working precision."""
        split, key, last = self.correlation.size, parameters.tobytes(), self._last
        if last and last.key == key:
            return last
        scaled = self._scale(parameters[split:])
        if scaled is None:
            return None
        try:
            root = self.correlation.root(parameters[:split], last.root if last else None)
        except np.linalg.LinAlgError:
            return None
        triangle = _factor(root.whiten(scaled))
        diagonal = triangle.diagonal().tolist()
        if not all(0 < abs(entry) < inf for entry in diagonal):
            return None
        value = self.df * log(abs(diagonal.pop())) + root.log_det / 2
        value += sum(map(log, map(abs, diagonal))) if self.reml else 0.0
        self._last = Point(key, value, root, scaled, triangle)
        return self._last

    def value(self, parameters: Floats) -> float:
        """Return the negative log-likelihood less ``constant``."""
        point = self.at(parameters)
        return inf if point is None else point.value

    def value_and_gradient(self, parameters: Floats) -> tuple[float, Floats]:
        point = self.at(parameters)
        if point is None:
            return inf, np.zeros(len(parameters))
        mixing = _inverse_of(point.triangle)
        mixing[:, -1] *= self.df**0.5
        if self.reml:
            columns = _triangular_product(mixing, point.scaled.copy())
        else:
            columns = mixing.T[-1:] @ point.scaled
        solved, slopes = point.root.slopes(columns)
        if not self.variances.size:
            return point.value, np.array(slopes)
        by_row = -np.einsum("ki,ki->i", columns, solved)
        return point.value, np.concatenate([slopes, self.variances.gradient(by_row)])


def _inverse_of(triangle: Floats) -> Floats:
    """Call LAPACK directly: numpy's checks would take much of each step on a small problem."""
    return np.asarray(scipy.linalg.lapack.dtrtri(triangle)[0])


def _triangular_product(upper: Floats, rows: Floats) -> Floats:
    """Return ``upper.T @ rows`` in the place of ``rows``, with half the arithmetic."""
    return np.asarray(scipy.linalg.blas.dtrmm(1.0, upper, rows.T, side=1, overwrite_b=True).T)


def _factor(whitened: Floats) -> Floats:
    """Use cross-products, which are quicker, unless their factor shows that digits were lost."""
    products = whitened @ whitened.T
    triangle, failed = scipy.linalg.lapack.dpotrf(products)
    pairs = zip(triangle.diagonal().tolist(), products.diagonal().tolist(), strict=True)
    if failed or any(new * new < 1e-3 * whole for new, whole in pairs):
        return triangle_of(whitened.T.copy(order="F"))
    return np.asarray(triangle)
