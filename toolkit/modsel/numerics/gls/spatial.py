"""Correlation that falls with distance, by a dense factorisation of each group's matrix."""

from collections.abc import Callable, Sequence
from math import exp, inf, log
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from modsel.errors import ModselError
from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.gls.correlation import (
    NUGGET_BOUNDS,
    Correlation,
    Limit,
    Root,
    nugget_log_odds,
    nugget_shares,
    runs,
    unfading,
)
from modsel.numerics.gls.dense import BATCHED, Groups, LargeGroup, SmallGroups

Shape: TypeAlias = Literal["exponential", "gaussian", "spherical", "rational"]
Metric: TypeAlias = Literal["euclidean", "maximum", "manhattan"]

#: The most rows in one group, and the most cells in the matrices of all groups.
MAX_GROUP = 5_000
MAX_CELLS = 50_000_000
#: Smaller pivots than this are mostly rounding error.
_LEAST_PIVOT = 1e-11


def _decay(exponent: Floats) -> Floats:
    # Without a floor the factorisation meets subnormal numbers, which are very slow.
    return np.exp(np.maximum(exponent, -60.0, out=exponent), out=exponent)


def _gaussian(distances: Floats, scale: float) -> Floats:
    exponent = distances * -(scale * scale)
    exponent *= distances
    return _decay(exponent)


def _spherical(distances: Floats, scale: float) -> Floats:
    near = np.minimum(distances * scale, 1.0)
    result = near * near
    result -= 3.0
    result *= near
    result *= 0.5
    result += 1.0
    return result


class _Kernel(NamedTuple):
    #: The correlation, from the distances and the reciprocal of the range.
    value: Callable[[Floats, float], Floats]
    #: Its slope in the log range, from the distances in ranges and the correlation.
    slope: Callable[[Floats, Floats], Floats]
    #: The ranges, as multiples of the shortest and longest distances, that are as good as 0 and ∞.
    least: float
    most: float
    refinements: int


_KERNELS: dict[Shape, _Kernel] = {
    "exponential": _Kernel(lambda d, s: _decay(d * -s), lambda x, c: x * c, 0.04, 1e6, 0),
    "gaussian": _Kernel(_gaussian, lambda x, c: 2 * x * x * c, 0.2, 1e3, 1),
    "spherical": _Kernel(_spherical, lambda x, c: 1.5 * x * np.maximum(1 - x * x, 0), 1, 1e6, 4),
    "rational": _Kernel(
        lambda d, s: 1 / (1 + (d * s) ** 2), lambda x, c: 2 * (x * c) ** 2, 1e-5, 1e3, 0
    ),
}


class Spatial(Correlation):
    """Correlation as a function of distance, within groups.

    The working parameter is the logarithm of the range over the longest distance.

    Attributes
    ----------
    blocks : list of (slice, Groups)
        Stretches of rows, each of one group or of several of one size.
    repeated : int or None
        A row that shares its group and position with another.
    """

    uneven = True

    def __init__(
        self, groups: Ints, coordinates: Floats, shape: Shape, metric: Metric, nugget: bool
    ) -> None:
        self.shape, self.size, self.refinements = shape, 1 + nugget, _KERNELS[shape].refinements
        counts = np.bincount(groups)
        _check_size(counts)
        self.cells = int(counts.max()) ** 2
        self.order = np.lexsort((groups, counts[groups]))
        coordinates, sizes = coordinates[:, self.order], counts[groups[self.order]]
        self.blocks: list[tuple[slice, Groups]] = []
        self.repeated: int | None = None
        nearest = []
        for first, length in zip(*runs(sizes), strict=True):
            size = int(sizes[first])
            stride = length if size <= BATCHED else size
            for start in range(first, first + length, stride):
                rows = slice(start, start + stride)
                places = coordinates[:, rows].reshape(len(coordinates), -1, size)
                distances = _distances(places, metric)
                kind = SmallGroups if size <= BATCHED else LargeGroup
                self.blocks.append((rows, kind(distances)))
                together = distances == 0
                if np.count_nonzero(together) > stride:
                    self.repeated = int(self.order[start + together.sum(axis=2).argmax()])
                nearest.append(np.where(together, inf, distances).min(axis=2).ravel())
        neighbours = np.concatenate(nearest)
        neighbours = neighbours[neighbours < inf]
        self.has_pairs = len(neighbours) > 0
        if not self.has_pairs:
            neighbours = np.ones(1)
        self.shortest = float(neighbours.min())
        self.longest = max(self.shortest, *(float(g.distances.max()) for _, g in self.blocks))
        self.typical, self.grouped = float(np.median(neighbours)), counts.max() < len(groups)
        self.stride = 0.5 if shape in ("gaussian", "rational") else 1.0
        self.grid = self._grid()

    def _grid(self) -> Floats:
        """Double the range across the usual distances, and take longer strides outside them."""
        reach = 1.2 if self.shape == "spherical" else 0.5
        lowest, low = (
            log(reach * distance / self.longest) for distance in (self.shortest, self.typical)
        )
        below = np.arange(low - 1.0, lowest - 0.5, -1.0)[::-1]
        usual = np.arange(low, log(4 * reach), log(2))
        return np.concatenate([np.maximum(below, lowest), usual, usual[-1:] + 2.0])

    @property
    def domain(self) -> tuple[float, float]:
        return self.shortest if self.shape == "spherical" else 0.0, inf

    def root(self, theta: Floats, last: Root | None = None) -> Root:
        return _DenseRoot(self, exp(-theta[0]) / self.longest, *nugget_shares(theta), last)

    def bounds(self, start: Floats) -> tuple[Sequence[float], Sequence[float]]:
        kernel = _KERNELS[self.shape]
        lower = [log(kernel.least * self.shortest / self.longest), NUGGET_BOUNDS[0]]
        return lower[: self.size], [log(kernel.most), NUGGET_BOUNDS[1]][: self.size]

    def limit(self, theta: Floats) -> Limit | None:
        ends = np.array([self.shortest / self.longest, 1.0])
        near, far = _KERNELS[self.shape].value(ends, exp(-theta[0]))
        if near * nugget_shares(theta)[1] < 1e-6:
            return "absent"
        return unfading(theta) if far > 0.999 else None

    def ridge(self) -> Sequence[Floats]:
        # In a single group, a range past the grid's end changes nothing but the variance.
        end = log(_KERNELS[self.shape].most) if self.grouped else self.grid[-1]
        return self._ridge(log(self.typical / self.longest), end)

    def natural(self, theta: Floats) -> Sequence[float]:
        return [exp(theta[0]) * self.longest, nugget_shares(theta)[0]][: self.size]

    def working(self, natural: Sequence[float]) -> Floats:
        return np.array([log(natural[0] / self.longest), *nugget_log_odds(natural)])


def _check_size(counts: Ints) -> None:
    largest, cells = int(counts.max()), int(counts @ counts)
    if largest > MAX_GROUP or cells > MAX_CELLS:
        raise ModselError(
            f"A spatial correlation needs a matrix for each group. The largest group has "
            f"{largest:,} rows and the matrices {cells:,} cells in all; the limits are "
            f"{MAX_GROUP:,} and {MAX_CELLS:,}. Divide the rows into smaller groups, as in "
            "`form = ~ x + y | region`, or thin them."
        )


def _distances(places: Floats, metric: Metric) -> Floats:
    total = np.zeros((*places.shape[1:], places.shape[2]))
    for axis in places:
        gaps = np.abs(axis[:, :, None] - axis[:, None, :])
        if metric == "maximum":
            np.maximum(total, gaps, out=total)
        else:
            total += gaps * gaps if metric == "euclidean" else gaps
    return np.sqrt(total, out=total) if metric == "euclidean" else total


class _DenseRoot(Root):
    def __init__(
        self, structure: Spatial, scale: float, nugget: float, sill: float, last: Root | None
    ) -> None:
        self.blocks, self.kernel = structure.blocks, _KERNELS[structure.shape]
        self.scale, self.nugget, self.sill, self.size = scale, nugget, sill, structure.size
        if isinstance(last, _DenseRoot) and last.scale == scale:
            self.values: list[Floats] = last.values
        else:
            self.values = [self.kernel.value(groups.distances, scale) for _, groups in self.blocks]
        self.factors, self.log_det = [], 0.0
        for (_, groups), values in zip(self.blocks, self.values, strict=True):
            # Dividing by the sill leaves only the diagonal to change.
            matrices = values.copy()
            matrices[groups.diagonal] = 1 / sill
            factor = groups.cholesky(matrices)
            pivots = factor[groups.diagonal] ** 2 * sill
            if not pivots.min() > _LEAST_PIVOT:
                raise np.linalg.LinAlgError
            self.factors.append(factor)
            self.log_det += float(np.log(pivots).sum())

    def whiten(self, columns: Floats) -> Floats:
        pairs = zip(self.blocks, self.factors, strict=True)
        parts = [groups.solve(factor, columns[:, rows]) for (rows, groups), factor in pairs]
        return np.asarray(np.concatenate(parts, axis=1) / self.sill**0.5)

    def colour(self, noise: Floats) -> Floats:
        pairs = zip(self.blocks, self.factors, strict=True)
        parts = [groups.times(factor, noise[:, rows]) for (rows, groups), factor in pairs]
        return np.asarray(np.concatenate(parts, axis=1) * self.sill**0.5)

    def slopes(self, columns: Floats) -> tuple[Floats, Sequence[float]]:
        solved, by_range, by_nugget = np.empty_like(columns), 0.0, 0.0
        for (rows, groups), factor, values in zip(
            self.blocks, self.factors, self.values, strict=True
        ):
            solved[:, rows], slopes = groups.slopes(factor, columns[:, rows] / self.sill**0.5)
            slopes[groups.diagonal] = 0.0
            by_range += np.vdot(slopes, self.kernel.slope(groups.distances * self.scale, values))
            by_nugget -= np.vdot(slopes, values)
        return solved / self.sill**0.5, [by_range, by_nugget * self.nugget][: self.size]
