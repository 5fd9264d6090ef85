"""The rise in deviance when one level's coefficient is held, from little but that level's rows.

Holding it moves the rows of that level and of the reference level. All other rows feel it only
through the shared coefficients, such as a common slope, which among many levels hardly move. In
the usual families their deviance is then a quadratic, to within a known bound. Where that bound is
too wide their deviance is evaluated, and where even that could miss the minimum the answer is NaN.
"""

import numpy as np
import scipy

from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.glm.families import Family, Gamma, NegativeBinomial, Response
from modsel.numerics.glm.grouped import SparseDesign

#: With more shared columns, they move too far for the quadratic to serve.
_MOST_SHARED = 50
#: With more rows × columns in the two levels, IRLS is as quick and takes far less memory.
_MOST_CELLS = 500_000
#: The most by which a scaled deviance can be wrong. The bound is far above the usual error.
_TOLERANCE = 1e-5
_SETTLED = 1e-12
_MOST_ITERATIONS = 40


def suits_levels(design: SparseDesign, family: Family) -> bool:
    """Tell whether the logarithm of each row's curvature moves no faster than η."""
    is_linear = family.distribution == "gaussian" and family.link.name == "identity"
    # A quasi fit may have zeros, which have no curvature under the variance mu^2.
    is_skewed = isinstance(family, NegativeBinomial | Gamma) and family.name != "quasi"
    is_tame = family.canonical or is_linear or (is_skewed and family.link.name == "log")
    return is_tame and not family.conventions.as_r and design.shared_width <= _MOST_SHARED


class LevelProfile:
    """Works in coordinates in which the fit's observed information is the identity.

    The first coordinates are shared by all rows, and each of the others belongs to one level.
    """

    def __init__(
        self,
        design: SparseDesign,
        kept: Bools,
        family: Family,
        response: Response,
        eta: Floats,
        dispersion: float,
    ) -> None:
        self._family, self._response, self._eta = family, response, eta
        self._dispersion, self._bend = dispersion, float(family.link.name != "identity")
        self._weights, self._scores = self._working(response, eta)
        self._shared_root, self._own_root = design.root_parts(kept, self._weights)
        counted = response.weights > 0
        self._shared = (design.matrix @ self._shared_root).T * counted
        self._own = ((design.matrix @ self._own_root) * counted[:, None]).tocsr()
        self._own.eliminate_zeros()
        linked = abs(self._own).T @ abs(self._own)
        count, self._levels = scipy.sparse.csgraph.connected_components(linked, directed=False)
        has_own = np.diff(self._own.indptr) > 0
        of_rows = np.full(len(eta), count)
        of_rows[has_own] = self._levels[self._own.indices[self._own.indptr[:-1][has_own]]]
        cuts = np.bincount(of_rows, minlength=count + 1).cumsum()[:-1]
        *self._rows, common = np.split(np.argsort(of_rows, kind="stable"), cuts)
        self._common = common[counted[common]]
        self._reach = np.abs(self._shared[:, has_own]).max(axis=1, initial=0.0)
        self._gradient = self._shared @ self._scores

    @np.errstate(all="ignore")
    def rises(self, column: int, distances: Floats) -> Floats:
        """Return the scaled deviance's rise with a coefficient at distances off its estimate."""
        if not len(used := self._own_root[[column]].indices):
            return np.full(len(distances), np.nan)
        level, width = self._levels[used[0]], len(self._shared)
        rows, own = np.append(self._rows[level], self._common), self._levels == level
        if len(rows) * (width + own.sum()) > _MOST_CELLS:
            return np.full(len(distances), np.nan)
        basis = np.vstack([self._shared[:, rows], self._own[rows][:, own].toarray().T])
        held = np.append(self._shared_root[column], self._own_root[[column]].toarray()[0, own])
        # What the other rows add to the information and the gradient is what these leave.
        information, gradient = np.zeros((len(held), len(held))), np.zeros(len(held))
        shared = basis[:width]
        information[:width, :width] = np.eye(width) - shared * self._weights[rows] @ shared.T
        gradient[:width] = self._gradient - shared @ self._scores[rows]
        moves = self._minima(rows, basis, held, distances, information, gradient)

        curved = np.vecdot(moves @ information, moves)
        others = curved - 2 * moves @ gradient
        furthest = self._bend * np.abs(moves[:, :width]) @ self._reach
        tolerance = _TOLERANCE * self._dispersion
        # The quadratic is wrong in the third order, and the place of its minimum in the fourth.
        if (rough := furthest * curved / 3 > tolerance / 10).any():
            shifts = moves[rough, :width] @ self._shared
            shifts[:, rows] = 0.0
            others[rough] = self._rise(slice(None), shifts)
        others[(furthest / 2) ** 2 * curved > tolerance] = np.nan
        return (self._rise(rows, moves @ basis) + others) / self._dispersion

    def _minima(
        self,
        rows: Ints,
        basis: Floats,
        held: Floats,
        distances: Floats,
        information: Floats,
        gradient: Floats,
    ) -> Floats:
        """Run Newton's method on some rows and the others' quadratic, at all distances at once."""
        response, eta = self._response.rows(rows), self._eta[rows]
        moves = np.outer(distances, held / (held @ held))
        free = np.linalg.qr(held[:, None], "complete")[0][:, 1:]
        along = free.T @ basis
        fixed = free.T @ information @ free + _SETTLED * np.eye(len(along))
        for _ in range(_MOST_ITERATIONS):
            weights, scores = self._working(response, eta + moves @ basis)
            slopes = scores @ along.T + (gradient - moves @ information) @ free
            curvatures = weights[:, None] * along @ along.T + fixed
            try:
                steps = np.linalg.solve(curvatures, slopes[..., None])[..., 0]
            except np.linalg.LinAlgError:
                return moves * np.nan
            settled = np.vecdot(steps, slopes) < _SETTLED * self._dispersion
            # A step of over 1 in a linear predictor can overshoot.
            steps /= np.maximum(self._bend * np.abs(steps @ along).max(axis=1, keepdims=True), 1.0)
            moves += steps @ free.T
            if settled.all():
                break
        # Beyond 30 R's links stop following their formulas, so IRLS has to decide.
        settled &= self._bend * np.abs(eta + moves @ basis).max(axis=1) < 30
        return np.where(settled[:, None], moves, np.nan)

    def _working(self, response: Response, eta: Floats) -> tuple[Floats, Floats]:
        """Return the curvature and the slope of each row's log-likelihood: its weight and score."""
        family, y = self._family, response.y
        mu = family.link.inverse(eta)
        if isinstance(family, NegativeBinomial):
            assert family.theta is not None
            share = family.theta / (family.theta + mu)
            weights, scores = mu * share**2 * (1 + y / family.theta), (y - mu) * share
        elif isinstance(family, Gamma):
            weights, scores = y / mu, y / mu - 1
        else:
            weights, scores = family.link.slope(eta, mu), y - mu
        return weights * response.weights, scores * response.weights

    def _rise(self, rows: Ints | slice, shifts: Floats) -> Floats:
        """Return the change in some rows' deviance for each row of shifts in their predictors."""
        eta = self._eta[rows] + np.vstack([np.zeros(shifts.shape[1]), shifts])
        deviance = self._family.deviance(self._response.rows(rows), self._family.link.inverse(eta))
        return deviance[1:] - deviance[0]
