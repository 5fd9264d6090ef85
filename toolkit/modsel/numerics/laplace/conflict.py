"""Recognising a generalised model whose slopes within and between its groups conflict.

The fit can then follow the slopes between the groups, or those within them with a large variance
to take up the rest. Each is a maximum, as in a linear model, whose test is used on the link scale.
"""

import numpy as np

from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.laplace.functions import LINKS
from modsel.numerics.laplace.newton import confine
from modsel.numerics.laplace.problem import Problem
from modsel.numerics.laplace.starting import guessed_means
from modsel.numerics.mixed.conflict import conflicting_spread

#: Every row keeps this share of the average weight, so that the columns stay independent.
_SLIGHT_WEIGHT = 1e-6
#: Chance makes slight conflicts. A second maximum needs groups so much wider than the noise.
_WIDE = 2.0


@np.errstate(all="ignore")
def slopes_conflict(problem: Problem, projectors: Floats | None) -> Bools:
    """Tell, for each model of a single response, whether any grouping has such a conflict."""
    assert problem.effects is not None
    mean, rows, runs = problem.parts[0], problem.rows, problem.effects.cells.runs
    width, count = mean.columns.shape
    target = LINKS[problem.distribution.link](guessed_means(rows)) / rows.unit
    target = target if mean.offset is None else target - mean.offset
    data = np.concatenate([mean.columns, target, np.ones((1, count))])
    weights = np.ones(count) if rows.weights is None else rows.weights
    silent = (rows.y[0] == 0) & bool(problem.distribution.zero_part)
    weights = np.maximum(weights * ~silent, _SLIGHT_WEIGHT * weights.mean())
    total = float(weights.sum())
    weighted = data * (weights / total)
    products = weighted[:-1] @ data[:-1].T
    own = np.eye(width)[None] if projectors is None else projectors[:, :width, :width]
    columns, cell_totals = _orthonormal(products, own), runs.sum(weighted)
    conflict = np.zeros(len(own), bool)
    for levels in problem.effects.levels:
        *totals, sizes = (np.bincount(levels, cells) for cells in cell_totals)
        between = np.array(totals) / np.sqrt(np.where(sizes > 0, sizes, 1.0))
        within = columns.mT @ (products - between @ between.T) @ columns
        conflict |= conflicting_spread(within, 1.0, total, len(sizes)) > _WIDE
    return conflict


def _orthonormal(products: Floats, own: Floats) -> Floats:
    """Combine the data into each model's orthonormal columns, and last its unit residuals."""
    root = own @ np.linalg.inv(np.linalg.cholesky(confine(products[:-1, :-1], own))).mT
    columns = np.zeros((len(own), *products.shape))
    columns[:, :-1, :-1], columns[:, -1, -1] = root, 1
    columns[:, :-1, -1] = -root @ root.mT @ products[-1, :-1]
    columns[:, :, -1] /= np.sqrt(columns[:, :, -1] @ products[-1])[:, None]
    return columns
