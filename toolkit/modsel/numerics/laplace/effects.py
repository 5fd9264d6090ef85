"""The random effects of a model, and the search for their conditional modes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from modsel.numerics.alike_effects import magnification
from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.laplace.cells import Cells, Hierarchy
from modsel.numerics.laplace.distribution import Derivatives, RowLikelihood
from modsel.numerics.laplace.nested import Elimination, Factorisation
from modsel.numerics.laplace.series import MEAN

_MAX_STEPS = 100
#: No step changes a random effect by more than this, since Newton overshoots on an exponential.
_REACH = 3.0


@dataclass(frozen=True)
class Grouping:
    """One random term: each row's level, and the columns whose effects are correlated.

    Those should be uncorrelated with a mean square of 1, so that the climb has no units.
    """

    codes: Ints
    count: int
    columns: Floats


@dataclass(slots=True)
class Mode:
    """The joint log density h at, or near, its maximum over the spherical effects ``u``.

    Attributes
    ----------
    scores, weights : array
        For each cell, the sums of l′ z and of -l″ z z'.
    residual, step, gain : array
        The gradient of h, the Newton step that is left, and the product of the two.
    """

    root: Floats
    u: Floats
    predictors: list[Floats]
    derivatives: Derivatives
    value: Floats
    scores: Floats
    weights: Floats
    factor: Factorisation
    residual: Floats
    step: Floats
    gain: Floats


def _largest_magnification(groupings: Sequence[Grouping]) -> float:
    """The columns of one term are uncorrelated, so only those of several can be alike."""
    largest = 0.0
    for place, first in enumerate(groupings):
        same = [g.columns for g in groupings[place + 1 :] if np.array_equal(g.codes, first.codes)]
        if same:
            largest = max(largest, magnification(np.concatenate([first.columns, *same])))
    return largest


class Effects:
    """The random terms over sorted rows.

    Attributes
    ----------
    spans, levels : list
        For each term as given: its places among the columns, and its level in each cell.
    shares : array
        One over the number of cells that hold a copy of the same effect.
    entries : pair of arrays
        The row and the column of each free entry of Λ, which is lower triangular.
    magnification : float
        How much wider the effects are at a second maximum, if some are nearly the same; else 0.
    """

    def __init__(self, groupings: Sequence[Grouping]) -> None:
        hierarchy = Hierarchy.of([grouping.codes for grouping in groupings])
        self.order, self.counts = hierarchy.order, [grouping.count for grouping in groupings]
        widths = [len(groupings[term].columns) for term in hierarchy.terms]
        edges = list(accumulate(widths, initial=0))
        self.width, self.plan = edges[-1], Elimination(hierarchy, widths)
        ranks = [hierarchy.terms.index(term) for term in range(len(groupings))]
        self.spans = [slice(edges[rank], edges[rank + 1]) for rank in ranks]
        self.levels = [hierarchy.levels[rank] for rank in ranks]
        shares = [1 / np.bincount(levels)[levels] for levels in hierarchy.levels]
        self.shares = np.repeat(shares, widths, axis=0)
        columns = np.concatenate([groupings[term].columns for term in hierarchy.terms])
        z = None if (columns == 1).all() else columns.take(self.order, axis=1)
        self.magnification = 0.0 if z is None else _largest_magnification(groupings)
        self.cells = Cells(hierarchy.cells, z, self.width)
        pairs = [
            (row, column)
            for span in self.spans
            for column in range(span.start, span.stop)
            for row in range(column, span.stop)
        ]
        self.entries: tuple[Ints, ...] = tuple(np.array(pairs).T)
        self._prior = np.eye(self.width)[:, :, None] * self.shares

    def root(self, theta: Floats) -> Floats:
        """Return Λ for each model."""
        root = np.zeros((len(theta), self.width, self.width))
        root[:, self.entries[0], self.entries[1]] = theta
        return root

    def factorise(self, root: Floats, weights: Floats) -> Factorisation:
        matrices = sandwich(root.swapaxes(1, 2), weights[:, None])[:, 0]
        return Factorisation(self.plan, matrices + self._prior)

    def find_mode(
        self,
        rows: RowLikelihood,
        fixed: Sequence[Floats],
        root: Floats,
        u: Floats,
        tolerance: float,
        rounding: float = 0.0,
    ) -> Mode:
        """Climb by Newton's method from ``u``. A model that finds no mode gets NaN."""
        cells = self.cells
        origin, floor = np.zeros_like(u), np.full(len(u), -np.inf)
        failures = np.zeros(len(u), int)
        for remaining in range(_MAX_STEPS, -1, -1):
            predictors = [fixed[0] + cells.linear(apply(root, u)), *fixed[1:]]
            found = rows.derivatives(predictors, 2, varying=1)
            penalty = self.shares * u
            value = found[0].sum(-1) - (penalty * u).sum((1, 2)) / 2
            worse = ~(value > floor)
            if worse.any():
                failures += worse
                if remaining and (retry := worse & (failures < 25)).any():
                    u = np.where(retry[:, None, None], origin + 0.3 * (u - origin), u)
                    continue
            scores, weights = cells.vectors(found[MEAN]), -cells.matrices(found[2 * MEAN])
            residual = apply(root.swapaxes(1, 2), scores) - penalty
            factor = self.factorise(root, weights)
            step = factor.solve(residual[:, None])[:, 0]
            if (convex := np.isnan(factor.log_determinant)).any():
                # Where h is not concave, leave out the rows that make it so.
                safe = self.factorise(root, cells.matrices(np.maximum(-found[2 * MEAN], 0.0)))
                step[convex] = safe.solve(residual[:, None])[convex, 0]
            gain = (residual * step).sum((1, 2))
            pending = (gain > tolerance) & ~worse
            if not (remaining and pending.any()):
                break
            moves = apply(root, step)
            if self.magnification:
                # Effects that are nearly the same take long steps, which cancel in the predictor.
                moves = cells.linear(moves)[:, None]
            longest = np.abs(moves).max((1, 2))
            origin, floor = u, value - (rounding + 1e-13 * np.abs(value))
            u = u + step * (_REACH / np.maximum(longest, _REACH))[:, None, None]
        value[~(gain <= max(tolerance, 1e-8))] = np.nan
        return Mode(
            root, u, predictors, found, value, scores, weights, factor, residual, step, gain
        )


def apply(matrices: Floats, vectors: Floats) -> Floats:
    """Multiply every cell's vector by its model's matrix."""
    return matrices * vectors if matrices.shape[-1] == 1 else matrices @ vectors


def sandwich(root: Floats, matrices: Floats) -> Floats:
    """Return ``root @ matrix @ root'`` for several matrices in each cell of each model."""
    diagonal = root.diagonal(0, 1, 2)
    if root.shape[1] == 1 or np.count_nonzero(root) == np.count_nonzero(diagonal):
        return (diagonal[:, None, :, None, None] * diagonal[:, None, None, :, None]) * matrices
    half = root[:, None, None] @ matrices
    return (root[:, None] @ half.reshape(*half.shape[:3], -1)).reshape(half.shape)
