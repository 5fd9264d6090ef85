"""Recognising a generalised model whose slopes within and between its groups conflict.

A dispersion can then take up what the slopes between the groups leave, or a variance what those
within them leave. Each is a maximum, as in a linear model, whose test is applied on the link scale.
"""

import numpy as np

from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.laplace.functions import LINKS
from modsel.numerics.laplace.problem import Problem
from modsel.numerics.laplace.starting import guessed_means
from modsel.numerics.mixed.conflict import conflicting_spread


@np.errstate(all="ignore")
def slopes_conflict(problem: Problem, projectors: Floats | None) -> Bools:
    """Tell, for each model of a single response, whether any grouping has such a conflict."""
    assert problem.effects is not None
    mean, rows, runs = problem.parts[0], problem.rows, problem.effects.cells.runs
    width, count = mean.columns.shape
    target = LINKS[problem.distribution.link](guessed_means(rows)) / rows.unit
    target = target if mean.offset is None else target - mean.offset
    data = np.concatenate([mean.columns, target]) / count**0.5
    products = data @ data.T
    # Each model's columns, and last its residuals scaled to length 1, as combinations of the data.
    own = np.eye(width)[None] if projectors is None else projectors[:, :width, :width]
    columns = np.zeros((len(own), width + 1, width + 1))
    columns[:, :-1, :-1], columns[:, :-1, -1], columns[:, -1, -1] = own, -own @ products[-1, :-1], 1
    columns[:, :, -1] /= np.sqrt(columns[:, :, -1] @ products[-1])[:, None]
    cell_totals = runs.sum(np.concatenate([data, np.ones((1, count))]))
    conflict = np.zeros(len(own), bool)
    for levels in problem.effects.levels:
        *totals, sizes = (np.bincount(levels, cells) for cells in cell_totals)
        between = np.array(totals) / np.sqrt(np.maximum(sizes, 1))
        within = columns.mT @ (products - between @ between.T) @ columns
        conflict |= conflicting_spread(within, 1.0, count, len(sizes)) > 0
    return conflict
