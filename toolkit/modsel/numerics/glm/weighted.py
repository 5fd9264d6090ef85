"""The weighted least squares step of IRLS, for a batch of models on subsets of one design."""

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints, any_of
from modsel.numerics.linear.least_squares import TOLERANCE, lengths, solve
from modsel.numerics.linear.triangle import Rows, invert, triangulate

_MAX_PAIR_CELLS = 8_000_000
#: Below this share of new variation in a column, the normal equations give way to QR.
_MIN_PIVOT = 1e-7
#: Weights within this ratio cannot move a centred column so far off centre that it matters.
_EVEN_WEIGHTS = 1e-4


class Step(NamedTuple):
    """Each model's coefficients and factor. An absent column has 0 and a row of the identity."""

    coef: Floats
    kept: Bools
    triangle: Floats


class WeightedDesign:
    """A design's columns, one in each row, centred if the first is the intercept.

    Coefficients refer to the centred columns until ``uncentre`` is applied.
    """

    is_dense = True

    def __init__(self, columns: Floats, intercept: bool, rounding: Floats | None = None) -> None:
        """Take ownership of ``columns``.

        ``rounding`` is the share of each one's length that may be only the data's own rounding.
        """
        self.intercept, self.rounding = intercept, rounding
        self.shift = Rows.of(columns).centre() if intercept else np.zeros(len(columns))
        columns -= self.shift[:, None]
        self.columns = columns

    @property
    def width(self) -> int:
        return len(self.shift)

    @property
    def cells(self) -> int:
        return self.columns.size

    def times(self, coef: Floats) -> Floats:
        """Return Xβ for each row of coefficients."""
        return coef @ self.columns

    def roots(self, last: Step, weights: Floats) -> Floats:
        """Return a root of the inverse of each model's X'WX, given its last step and weights."""
        return self.uncentre(invert(last.triangle) * last.kept[:, None, :])

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "pairs"}

    def on(self, used: Bools) -> "WeightedDesign":
        """Return the design of some of the columns."""
        if used.all():
            return self
        part = copy(self)
        part.columns, part.shift = self.columns[used], self.shift[used]
        part.rounding = None if self.rounding is None else self.rounding[used]
        return part

    def without_offsets(self) -> "WeightedDesign":
        """Return a design whose steps judge each column as if it had been given centred."""
        centred = copy(self)
        centred.shift = np.zeros(self.width)
        return centred

    def uncentre(self, values: Floats) -> Floats:
        """Convert coefficients, or roots of covariances, whose second axis runs over columns."""
        if self.intercept:
            values = values.copy()
            values[:, 0] -= np.tensordot(values, self.shift, axes=(1, 0))
        return values

    def without_copies(self, masks: Bools, weights: Floats) -> Bools:
        """Take out of each model the columns that are its earlier ones, rounded, as ``lm`` does.

        That is judged by the prior weights, so that it does not depend on the path of IRLS.
        """
        if self.rounding is None or not (doubtful := any_of(masks & (self.rounding > 0))).any():
            return masks
        every, masks = np.arange(self.width), masks.copy()
        factor = self._factor(every, weights, np.zeros(len(weights)))
        floors = (TOLERANCE + self.rounding) * self._sizes(factor, every)
        for model in np.flatnonzero(doubtful).tolist():
            kept = solve(factor, floors, every[masks[model]]).kept
            masks[model] = False
            masks[model, kept] = True
        return masks

    def step(self, masks: Bools, weights: Floats, target: Floats) -> Step:
        """Fit each model to its working response. One row of weights or targets serves all."""
        count, width = masks.shape
        if count == 1:
            coef, kept, triangle = self._by_factor(masks[0], weights[0], target[0])
            return Step(coef[None], kept[None], triangle[None])
        # Elimination takes a round for each column, and factoring a longer one for each model.
        if count > max(1, width // 8) and self.has_room_for_pairs:
            step, doubtful = self._by_elimination(masks, weights, target)
        else:
            triangles = np.empty((count, width, width))
            step = Step(np.empty(masks.shape), masks.copy(), triangles)
            doubtful = np.ones(count, bool)
        for model in doubtful.nonzero()[0].tolist():
            own = masks[model], weights[model % len(weights)], target[model % len(target)]
            step.coef[model], step.kept[model], step.triangle[model] = self._by_factor(*own)
        return step

    def _by_factor(self, mask: Bools, weights: Floats, target: Floats) -> Step:
        """Take one model's step, whose arrays have no axis for models."""
        (chosen,) = mask.nonzero()
        factor = self._factor(chosen, weights, target)
        solution = solve(factor, TOLERANCE * self._sizes(factor, chosen))
        if len(solution.kept) == len(mask):
            return Step(solution.coef, mask.copy(), solution.triangle[:-1, :-1])
        step = Step(np.zeros(len(mask)), np.zeros(len(mask), bool), np.eye(len(mask)))
        kept = chosen[solution.kept]
        step.coef[kept], step.kept[kept] = solution.coef, True
        step.triangle[kept[:, None], kept] = solution.triangle[:-1, :-1]
        return step

    def _sizes(self, factor: Floats, chosen: Ints) -> Floats:
        """Return the lengths that the columns of a factor had before they were centred."""
        uncentred = factor[:, :-1] + factor[:, :1] * self.shift[chosen]
        # A column that is 0 in every weighted row has only the rounding error of its centring.
        return np.maximum(lengths(uncentred), 0.01 * lengths(factor[:, :-1]))

    def _factor(self, chosen: Ints, weights: Floats, target: Floats) -> Floats:
        """Return the triangular factor of some weighted columns and the target."""
        picked = slice(None) if len(chosen) == len(self.columns) else chosen
        shape = len(target), len(chosen) + 1
        if not (self.intercept and weights.min() > _EVEN_WEIGHTS * weights.max()):

            def fill(rows: slice, out: Floats) -> None:
                out[:-1], out[-1] = self.columns[picked, rows], target[rows]

            # The columns are centred, but not by weights that differ by many powers of 10.
            return triangulate([Rows(*shape, fill, weights)], self.intercept)
        mean = weights @ target / weights.sum()

        def weigh(rows: slice, out: Floats) -> None:
            roots = np.sqrt(weights[rows])
            np.multiply(self.columns[picked, rows], roots, out=out[:-1])
            np.multiply(target[rows] - mean, roots, out=out[-1])

        factor = triangulate([Rows(*shape, weigh)], intercept=False)
        factor[0, -1] += factor[0, 0] * mean
        return factor

    @property
    def has_room_for_pairs(self) -> bool:
        return self.is_dense and self.cells * (self.width + 1) <= 2 * _MAX_PAIR_CELLS

    @cached_property
    def pairs(self) -> Floats:
        """The product of each column with itself and each later one."""
        width, count = self.columns.shape
        pairs = np.empty((width * (width + 1) // 2, count))
        for j, block in enumerate(np.split(pairs, np.cumsum(np.arange(width, 1, -1)))[:width]):
            np.multiply(self.columns[j], self.columns[j:], out=block)
        return pairs

    def _by_elimination(self, masks: Bools, weights: Floats, target: Floats) -> tuple[Step, Bools]:
        """Solve all the normal equations at once by Cholesky's method, with models innermost."""
        count, width = masks.shape
        products, moments = self.pairs @ weights.T, self.columns @ (weights * target).T
        present = masks.T
        factor = np.zeros((width, width + 1, count))
        sound = np.ones(count, bool)
        starts = np.cumsum(np.arange(width, 0, -1)) - np.arange(width, 0, -1)
        floors = _MIN_PIVOT * products[starts] + (1e-9 * self.shift[:, None]) ** 2 * products[:1]
        for j, start in enumerate(starts.tolist()):
            row = factor[j, j:]
            row[:-1], row[-1] = products[start : start + width - j], moments[j]
            row -= np.einsum("km,kcm->cm", factor[:j, j], factor[:j, j:])
            usable = present[j] & (row[0] > floors[j])
            sound &= usable == present[j]
            row *= usable / np.sqrt(np.where(usable, row[0], 1.0))
            row[1:-1] *= present[j + 1 :]
            row[0] += ~usable
        coef = np.zeros((width, count))
        for j in reversed(range(width)):
            known = np.einsum("km,km->m", factor[j, j + 1 : -1], coef[j + 1 :])
            coef[j] = (factor[j, -1] - known) / factor[j, j]
        return Step(coef.T, masks.copy(), factor[:, :-1].transpose(2, 0, 1)), ~sound
