"""A large sample that repeats rows is solved from each row once."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from modsel.numerics.glm.families import GAUSSIAN, Response
from modsel.numerics.search.row_solver import RowSolver


@pytest.mark.parametrize("weighted", [False, True])
def test_repeats_give_the_fit_of_the_rows_written_out(weighted):
    rng = np.random.default_rng(1)
    columns = np.vstack([np.ones(1500), 1000 + rng.standard_normal((3, 1500))])
    y, weights = columns[1] + rng.standard_normal(1500), rng.uniform(0.5, 2, 1500) ** weighted
    rows, roots = rng.integers(1500, size=1500), np.sqrt(weights)
    coef, (rss,), *_ = np.linalg.lstsq((columns * roots).T[rows], (y * roots)[rows])

    solver = RowSolver(columns, True, Response(y, weights, None), GAUSSIAN, 1e-11).on(rows)

    whole = np.ones((1, 4), bool)
    assert_allclose(solver.estimates(whole).coef[0], coef, rtol=1e-7)
    loglik = (np.log(weights[rows]).sum() - 1500 * (np.log(2 * np.pi * rss / 1500) + 1)) / 2
    assert_allclose(solver.scores(whole).loglik, [loglik], rtol=1e-10)
