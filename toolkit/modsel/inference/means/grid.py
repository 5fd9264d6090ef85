"""The reference grid: rows of new data whose predictions, combined, give marginal means."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from math import isqrt, prod

import numpy as np
import polars as pl

from modsel.errors import ModselError, listing
from modsel.inference.means.predictors import Predicting, Predictors, joined_to, taken
from modsel.inference.means.printing import level_names
from modsel.models.fit import Fit
from modsel.numerics.arrays import Floats, Ints

MAX_MEANS = 200_000
MAX_ROWS = 1_000_000
#: Predictions times coefficients: the most to hold at once, and to work through in all.
MAX_HELD, MAX_WORK = 35_000_000, 1_000_000_000
#: Small jobs share one prediction, of up to this many rows.
BATCH_ROWS = 500
#: A large job is done in pieces that fill up to these cells; one fit's have at most so many means.
_PIECE_MEANS, PIECE_CELLS = 128, 4_000_000
_EVERY = -1

#: New data, and the matrix that turns its predictions into means.
Piece = tuple[pl.DataFrame, Floats]


@dataclass(frozen=True, eq=False)
class Grid:
    """New data, whose predictions add up to one mean for each cell.

    Attributes
    ----------
    mean, weight : array
        The mean that each row adds to, or -1 if it adds to every one, and its weight there.
    cells : DataFrame
        Each mean's values of the focal predictors, of which the first varies fastest.
    averaged : sequence of str
        The predictors over whose values each mean is an equally weighted average.
    width : int
        The number of coefficients.
    """

    data: pl.DataFrame
    mean: Ints
    weight: Floats
    cells: pl.DataFrame
    averaged: Sequence[str]
    width: int

    @property
    def count(self) -> int:
        return max(self.cells.height, 1)

    @property
    def matrix(self) -> Floats:
        """The matrix that turns the predictions into all the means at once."""
        self._check_held(len(self.mean), self.count)
        return self.piece(0, self.count)[1]

    def _check_held(self, rows: int, means: int) -> None:
        if rows * max(self.width, means) > MAX_HELD:
            crossed = [*self.cells.columns, *self.averaged]
            raise _too_large(self.count, len(self.mean), self.width, crossed)

    def pieces(self, source: Predicting, family: int = 1) -> Iterator[Piece]:
        """Split the means into runs, each of whole families that have so many means."""
        shared = int(np.count_nonzero(self.mean == _EVERY))
        own = (len(self.mean) - shared) // self.count
        self._check_held(shared + family * own, family)
        most = min(PIECE_CELLS // (own * self.width), isqrt(PIECE_CELLS // own))
        most = min(most, MAX_HELD // (shared + 1))
        # A set may fit its models again for each piece, so it takes larger ones.
        most = min(most, _PIECE_MEANS) if isinstance(source, Fit) else most
        step = family * max(1, most // family)
        return (self.piece(start, start + step) for start in range(0, self.count, step))

    def changes(self, data: pl.DataFrame, step: Floats) -> "Grid":
        """Return the grid of slopes, given its rows moved up and then moved down, a step apart."""
        weight = self.weight / step
        return replace(
            self, data=data, mean=np.tile(self.mean, 2), weight=np.append(weight, -weight)
        )

    def piece(self, start: int, stop: int) -> Piece:
        """Return what the means from ``start`` up to ``stop`` need."""
        rows = (self.mean == _EVERY) | ((start <= self.mean) & (self.mean < stop))
        mean = self.mean[rows, None]
        adds = (mean == _EVERY) | (mean == np.arange(start, min(stop, self.count)))
        return self.data if rows.all() else self.data.filter(rows), adds * self.weight[rows, None]


def reference_grid(
    predictors: Predictors, values: Mapping[str, pl.Series], focal: Sequence[str], additive: bool
) -> Grid:
    """Cross the given values of every predictor, and average over those that are not focal.

    On an ``additive`` scale, predictors that share no term need not be crossed. Each such group is
    averaged by itself, with all else at its first value, so ten factors need 50 rows and not 5¹⁰.
    """
    additive = additive and not predictors.nests
    averaged = [name for name in values if name not in focal and len(values[name]) > 1]
    varying = {*focal, *averaged}
    terms = [term & varying for term in predictors.together if len(term) > 1]
    crossed = joined_to(focal, terms) if additive else varying
    groups = [[*focal, *(name for name in averaged if name in crossed)]]
    for name in averaged:
        if not any(name in group for group in groups):
            crossed = joined_to([name], terms)
            groups.append([other for other in averaged if other in crossed])
    sizes = [prod(len(values[name]) for name in group) for group in groups]
    count = prod(len(values[name]) for name in focal)
    width = predictors.width
    is_many = count > MAX_MEANS or count * width > 2 * MAX_HELD
    if is_many or sum(sizes) > min(MAX_ROWS, MAX_WORK // width):
        raise _too_large(count, sum(sizes), width, groups[int(np.argmax(sizes))])
    starts = list(accumulate(sizes, initial=0))
    # After the groups comes one row with every predictor at its first value.
    height = starts[-1] + (len(groups) > 1)
    positions = dict(zip(values, np.zeros((len(values), height), int), strict=True))
    mean, weight = np.full(height, _EVERY), np.full(height, 1.0 - len(groups))
    for group, start, size in zip(groups, starts, sizes, strict=False):
        for name, own in zip(group, _crossed([len(values[name]) for name in group]), strict=True):
            positions[name][start : start + size] = own
        weight[start : start + size] = (1 if start else count) / size
    mean[: sizes[0]] = np.arange(sizes[0]) % count
    columns = [taken(values[name], own) for name, own in positions.items()]
    data = pl.DataFrame(columns) if columns else pl.DataFrame({"(row)": [0]})
    cells = pl.DataFrame([data[name].head(count) for name in focal])
    grid = Grid(data, mean, weight, cells, averaged, width)
    return _within_nests(grid, predictors) if predictors.nests else grid


def _too_large(count: int, rows: int, width: int, crossed: Sequence[str]) -> ModselError:
    return ModselError(
        f"The {count:,} mean{'s' * (count > 1)} would need {rows:,} predictions from {width:,} "
        f"coefficients, to cross the values of {listing(crossed)}. Choose fewer of those values "
        "with `at`."
    )


def in_batches(source: Predicting, grids: Sequence[Grid]) -> Iterator[Piece]:
    """Join small grids, as reading new data has a cost for every column, and split large ones."""
    size = BATCH_ROWS // max(grid.data.height for grid in grids)
    if size < 2:
        return chain(*[grid.pieces(source) for grid in grids])
    return (_joined(grids[start : start + size]) for start in range(0, len(grids), size))


def _joined(grids: Sequence[Grid]) -> Piece:
    ends = np.cumsum([(grid.data.height, grid.count) for grid in grids], axis=0)
    matrix = np.zeros(ends[-1])
    for grid, (row, column) in zip(grids, ends, strict=True):
        matrix[row - grid.data.height : row, column - grid.count : column] = grid.matrix
    return pl.concat([grid.data for grid in grids], how="vertical_relaxed"), matrix


def _within_nests(grid: Grid, predictors: Predictors) -> Grid:
    """Keep each nested level to the one that holds it, and give the holders equal weights."""
    shares = np.ones(grid.data.height)
    for names in predictors.nests.items():
        fitted = pl.DataFrame([predictors.by_name[name].column for name in names]).unique()
        holder = dict(zip(*map(level_names, fitted), strict=True))
        pairs = list(zip(*(level_names(grid.data[name]) for name in names), strict=True))
        # An unknown level stays, to be refused by name.
        possible = {(inner, outer) for inner, outer in pairs if holder.get(inner, outer) == outer}
        sizes = Counter(outer for _, outer in possible)
        shares *= [1 / sizes[pair[1]] if pair in possible else 0.0 for pair in pairs]
    mean, weight = grid.mean[shares > 0], shares[shares > 0]
    totals = np.bincount(mean, weight, grid.count)
    if not totals.any():
        return grid
    holders = {holder for name in grid.cells.columns for holder in predictors.holders(name)}
    return Grid(
        grid.data.filter(shares > 0),
        np.cumsum(totals > 0)[mean] - 1,
        weight / totals[mean],
        pl.DataFrame([column.filter(totals > 0) for column in grid.cells]),
        [name for name in grid.averaged if name not in holders],
        grid.width,
    )


def _crossed(sizes: Sequence[int]) -> Sequence[Ints]:
    return np.unravel_index(np.arange(prod(sizes)), sizes, order="F") if sizes else ()
