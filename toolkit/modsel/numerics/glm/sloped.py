"""The weighted least squares step of IRLS when each of many groups has columns of its own.

In ``y ~ z + x * g`` each level of g has an intercept and a slope, which are 0 in all other rows.
They are swept out of z and the response within all groups at once. What is left is a regression on
the few shared columns, so the cost grows with the rows and not with the groups.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import scipy

from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.glm.grouped import SparseDesign, side_by_side
from modsel.numerics.linear.group_solution import _first_independent
from modsel.numerics.linear.least_squares import TOLERANCE, Solution, lengths, null_space, solve
from modsel.numerics.linear.triangle import Rows, log_determinant, triangulate

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class SlopedDesign(SparseDesign):
    """Holds ``shared`` columns, and the ``values`` that each group has a coefficient of.

    ``places`` gives the design's column for each row of ``values`` and each group, or else -1.
    Within a group they rise. The shared columns take the places that are left.
    """

    def __init__(
        self,
        shared: Floats,
        groups: Ints,
        values: Floats,
        places: Ints,
        intercept: bool,
        matrix: Callable[[], "csr_array"],
        rounding: Floats | None = None,
    ) -> None:
        width = len(shared) + np.count_nonzero(places >= 0)
        super().__init__(int(width), len(groups), intercept, matrix, rounding)
        self.shared, self.groups, self.values, self.places = shared, groups, values, places
        self.shared_width = len(shared)
        self.shared_places = np.setdiff1d(np.arange(self.width), places)

    def times(self, coef: Floats) -> Floats:
        eta = coef[:, self.shared_places] @ self.shared
        for values, places in zip(self.values, self.places, strict=True):
            eta += values * np.where(places >= 0, coef[:, places], 0.0).take(self.groups, axis=1)
        return eta

    def solved(
        self, mask: Bools, weights: Floats, target: Floats, shares: Floats | float = 0.0
    ) -> tuple[Floats, Bools]:
        found = self._in_order(mask, weights, target, shares)
        return found.coef, found.kept

    def root_parts(self, kept: Bools, weights: Floats) -> tuple[Floats, "csr_array"]:
        return self._in_order(kept, weights, np.zeros(len(weights))).root_parts()

    def unconstrained(self, mask: Bools, rows: Bools) -> "csr_array":
        return self._swept(mask, rows.astype(float), np.zeros(len(rows))).null_space()

    def log_inflation(self, spans: Sequence[range], weights: Floats) -> list[float]:
        def swept(mask: Bools) -> "_Sweep":
            return self._swept(mask, weights, np.zeros(len(weights)))

        columns = np.arange(self.width)
        whole, base = swept(columns >= 0), columns < int(self.intercept)
        root, centring = whole.root_parts()[0], swept(base).log_determinant
        logs = []
        for span in spans:
            own = np.isin(columns, span)
            # The factor is the determinant of the term's information, times that of its covariance.
            if np.isin(span, self.shared_places).all():
                covariance = log_determinant(root[own].T)
            else:
                covariance = swept(~own).log_determinant - whole.log_determinant
            logs.append(swept(base | own).log_determinant - centring + covariance)
        return logs

    def _in_order(
        self, mask: Bools, weights: Floats, target: Floats, shares: Floats | float = 0.0
    ) -> "_Sweep":
        """Fit with the columns that R keeps: of several that are aliased, it drops the last."""
        found = self._swept(mask, weights, target, shares)
        if not found.shared_null.size:
            return found
        mask = found.kept | mask & np.isin(np.arange(self.width), self.shared_places)
        mask[found.last_aliased] = False
        return self._swept(mask, weights, target, shares)

    def _swept(
        self, mask: Bools, weights: Floats, target: Floats, shares: Floats | float = 0.0
    ) -> "_Sweep":
        """Run Gram-Schmidt on each group's columns, and then regress on the shared ones."""
        (count, levels), groups = self.places.shape, self.groups
        chosen = mask[self.shared_places]
        shared = self.shared_places[chosen]
        columns = np.vstack([self.values, self.shared[chosen], target])
        columns *= np.sqrt(weights)
        sizes = np.zeros(self.width + 1)  # The last cell takes what has the place -1.
        sizes[self.places] = [np.bincount(groups, c * c, levels) ** 0.5 for c in columns[:count]]
        sizes[shared] = lengths(columns[count:-1].T)
        floors = (TOLERANCE + shares) * sizes[:-1]
        wanted = mask[self.places] & (self.places >= 0)
        variances, slopes = np.zeros((levels, count)), np.zeros((levels, count, len(columns)))
        for j, column in enumerate(columns[:count]):
            squares = np.bincount(groups, column * column, levels)
            is_new = wanted[j] & (np.sqrt(squares) > floors[self.places[j]])
            np.divide(1.0, squares, out=variances[:, j], where=is_new)
            slopes[:, j, j] = 1.0
            for later in range(j + 1, len(columns)):
                slope = np.bincount(groups, column * columns[later], levels) * variances[:, j]
                columns[later] -= slope.take(groups) * column
                slopes[:, j, later] = slope
        factor = triangulate([Rows.of(columns[count:])], intercept=False)
        places = np.where(wanted, self.places, -1).T
        rest = solve(factor, floors[shared])
        return _Sweep(places, shared, sizes[:-1], variances, slopes, factor, rest)


@dataclass(frozen=True, eq=False)
class _Sweep:
    """A fit that takes the groups' columns before the shared ones.

    Attributes
    ----------
    places, variances : array of shape (groups, own columns)
        Where each column of the model lies, and 1 over the squared length that it adds, or else 0.
    shared, sizes : array
        The places of the model's shared columns, and the length of every column.
    slopes : array of shape (groups, own columns, own and shared columns and the target)
        How much of each own column was taken out of each later one.
    factor, rest
        The factor of what was left of the shared columns and the target, and the fit on it.
    """

    places: Ints
    shared: Ints
    sizes: Floats
    variances: Floats
    slopes: Floats
    factor: Floats
    rest: Solution

    @cached_property
    def kept(self) -> Bools:
        kept = np.zeros(len(self.sizes), bool)
        kept[self.places[self.variances > 0]] = kept[self.shared[self.rest.kept]] = True
        return kept

    @property
    def log_determinant(self) -> float:
        """The logarithm of det(X'WX), if no column is aliased."""
        shared = 2 * np.log(np.abs(self.factor.diagonal()[:-1])).sum()
        return float(shared - np.log(self.variances[self.places >= 0]).sum())

    @property
    def coef(self) -> Floats:
        residual = np.zeros((len(self.factor), 1))
        residual[self.rest.kept, 0], residual[-1] = self.rest.coef, -1.0
        return self._completed(residual)[:, 0]

    def root_parts(self) -> tuple[Floats, "csr_array"]:
        of_shared = np.zeros((len(self.factor), len(self.rest.kept)))
        of_shared[self.rest.kept] = self.rest.root
        own = self._inverses * np.sqrt(self.variances)[:, None, :]
        return self._completed(of_shared), self._scattered(own, self.variances > 0)

    @cached_property
    def shared_null(self) -> Floats:
        """For each shared column that the others determine, the combination that is zero."""
        basis = self._completed(np.pad(null_space(self.factor, self.rest.kept), [(0, 1), (0, 0)]))
        dropped = np.delete(self.shared, self.rest.kept)
        basis[np.abs(basis) * self.sizes[:, None] <= 1e-9 * self.sizes[dropped]] = 0.0
        basis[dropped, np.arange(len(dropped))] = 1.0
        return basis

    @cached_property
    def last_aliased(self) -> Ints:
        """The last columns that can be dropped in place of those shared ones."""
        sizes = np.where(self.sizes > 0, self.sizes, 1.0)
        basis = np.linalg.qr(self.shared_null * sizes[:, None])[0]
        return len(sizes) - 1 - _first_independent(basis[::-1])

    def null_space(self) -> "csr_array":
        """Return a column for each dropped column: the combination that it makes zero."""
        sizes, own = self.sizes[self.places], self._inverses
        is_real = np.abs(own) * sizes[:, :, None] > 1e-9 * sizes[:, None, :]
        own = own * (is_real | np.eye(own.shape[1], dtype=bool))
        dropped = (self.places >= 0) & (self.variances == 0)
        return side_by_side(self.shared_null, self._scattered(own, dropped))

    @cached_property
    def _inverses(self) -> Floats:
        """Each group's orthogonal columns, as combinations of its own."""
        return np.asarray(np.linalg.inv(self.slopes[:, :, : self.places.shape[1]]), np.float64)

    def _completed(self, of_shared: Floats) -> Floats:
        """Cancel combinations of the shared columns and the target as far as each group can."""
        count = self.places.shape[1]
        own = -(self.slopes[:, :, count:] @ of_shared)
        for j in reversed(range(1, count)):
            own[:, :j] -= self.slopes[:, :j, j, None] * own[:, None, j]
        values = np.zeros((len(self.sizes) + 1, of_shared.shape[1]))
        values[self.places], values[self.shared] = own, of_shared[:-1]
        return values[:-1]

    def _scattered(self, own: Floats, chosen: Bools) -> "csr_array":
        """Put some columns of the groups' square blocks in the rows of their coefficients."""
        groups, columns = chosen.nonzero()
        cells, places = own[groups, :, columns], self.places[groups]
        used = (places >= 0) & (cells != 0)
        entries = cells[used], (places[used], used.nonzero()[0])
        return scipy.sparse.csr_array(entries, (len(self.sizes), len(groups)))
