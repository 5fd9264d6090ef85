"""The reference grid: rows of new data whose predictions, combined, give marginal means."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import prod

import numpy as np
import polars as pl

from modsel.errors import ModselError, listing
from modsel.inference.means.predictors import Predictors, joined_to, taken
from modsel.inference.means.printing import level_names
from modsel.numerics.arrays import Floats, Ints

#: The most predictions, times the means made of them.
MAX_CELLS = 50_000_000
#: Small jobs share one prediction, of up to this many rows.
BATCH_ROWS = 500


@dataclass(frozen=True, eq=False)
class Grid:
    """New data, and the matrix that turns its predictions into one mean for each cell.

    Attributes
    ----------
    cells : DataFrame
        Each mean's values of the focal predictors, of which the first varies fastest.
    averaged : sequence of str
        The predictors over whose values each mean is an equally weighted average.
    """

    data: pl.DataFrame
    matrix: Floats
    cells: pl.DataFrame
    averaged: Sequence[str]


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
    if sum(sizes) * max(count, 50) > MAX_CELLS:
        raise ModselError(
            f"The {count:,} means would need {sum(sizes):,} predictions, to cross the values of "
            f"{listing(groups[int(np.argmax(sizes))])}. Choose fewer of those values with `at`."
        )
    starts = list(accumulate(sizes, initial=0))
    # After the groups comes one row with every predictor at its first value.
    height = starts[-1] + (len(groups) > 1)
    positions = dict(zip(values, np.zeros((len(values), height), int), strict=True))
    matrix = np.zeros((height, count))
    for group, start, size in zip(groups, starts, sizes, strict=False):
        for name, own in zip(group, _crossed([len(values[name]) for name in group]), strict=True):
            positions[name][start : start + size] = own
        if start:
            matrix[start : start + size] = 1 / size
            matrix[-1] -= 1
    matrix[np.arange(sizes[0]), np.arange(sizes[0]) % count] = count / sizes[0]
    columns = [taken(values[name], own) for name, own in positions.items()]
    data = pl.DataFrame(columns) if columns else pl.DataFrame({"(row)": [0]})
    grid = Grid(data, matrix, pl.DataFrame([data[name].head(count) for name in focal]), averaged)
    return _within_nests(grid, predictors) if predictors.nests else grid


def in_batches(grids: Sequence[Grid]) -> Iterator[tuple[pl.DataFrame, Floats]]:
    """Join small grids' data and matrices, as reading new data has a cost for every column."""
    size = max(1, BATCH_ROWS // max(grid.data.height for grid in grids))
    for batch in (grids[start : start + size] for start in range(0, len(grids), size)):
        ends = np.cumsum([grid.matrix.shape for grid in batch], axis=0)
        matrix = np.zeros(ends[-1])
        for grid, (row, column) in zip(batch, ends, strict=True):
            matrix[row - grid.data.height : row, column - len(grid.cells) : column] = grid.matrix
        yield pl.concat([grid.data for grid in batch], how="vertical_relaxed"), matrix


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
    matrix = (grid.matrix * shares[:, None])[shares > 0]
    totals = matrix.sum(axis=0)
    if not totals.any():
        return grid
    holders = {holder for name in grid.cells.columns for holder in predictors.holders(name)}
    return Grid(
        grid.data.filter(shares > 0),
        matrix[:, totals > 0] / totals[totals > 0],
        pl.DataFrame([column.filter(totals > 0) for column in grid.cells]),
        [name for name in grid.averaged if name not in holders],
    )


def _crossed(sizes: Sequence[int]) -> Sequence[Ints]:
    return np.unravel_index(np.arange(prod(sizes)), sizes, order="F") if sizes else ()
