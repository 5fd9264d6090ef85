"""Each way of eliminating the effects, against dense matrices and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
import scipy
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from modsel.numerics.linear.triangle import Rows, triangle_of
from modsel.numerics.mixed import blocked, optimum
from modsel.numerics.mixed.effects import Term
from modsel.numerics.mixed.matrices import assembled
from modsel.numerics.mixed.one_variance import settle
from modsel.numerics.mixed.reduced import Reduced
from modsel.numerics.mixed.solution import Solution

#: For each grouping: its groups, the one that it lies within, and the sizes of its blocks.
LAYOUTS = {
    "intercept": [(9, None, [1])],
    "slopes": [(12, None, [3])],
    "split": [(30, None, [2, 1])],
    "crossed": [(8, None, [2]), (11, None, [1]), (5, None, [1, 1])],
    "many crossed": [(70, None, [2]), (11, None, [2]), (5, None, [1])],
    "many intercepts": [(90, None, [1]), (65, None, [1])],
    "nested intercepts": [(36, None, [1]), (12, 0, [1]), (4, 1, [1])],
    "many nested": [(140, None, [1, 1]), (35, 0, [2]), (17, 1, [1])],
}


def draw(layout, seed, rows=None):
    rng = np.random.default_rng(seed)
    rows = rows or 5 * layout[0][0] * sum(layout[0][2])
    blocks, groupings, y = [], [], rng.normal(size=rows)
    for count, inner, sizes in layout:
        codes = rng.integers(count, size=rows) if inner is None else groupings[inner] % count
        groupings.append(codes)
        for i, size in enumerate(sizes):
            columns = rng.normal(size=(size, rows))
            columns[0] = columns[0] if i else 1.0
            blocks.append(Term(codes, count, columns))
            y += (rng.normal(size=(size, count))[:, codes] * columns).sum(axis=0) * rng.uniform()
    columns = np.array([np.ones(rows), *rng.normal(size=(2, rows)), y])
    weights = rng.uniform(0.5, 3, rows)
    return reduce(columns, blocks, weights), columns, blocks, weights


def reduce(columns, blocks, weights):
    triangle, rows = triangle_of((columns * np.sqrt(weights)).T), Rows.of(columns, weights)
    return Reduced(lambda: [rows], lambda: (np.arange(len(columns) - 1), triangle), blocks, weights)


def dense(blocks, factors):
    """Return Z and the covariance of its effects."""
    z = [np.eye(b.groups)[b.codes] * column[:, None] for b in blocks for column in b.columns]
    parts = [np.kron(f @ f.T, np.eye(b.groups)) for b, f in zip(blocks, factors, strict=True)]
    return np.hstack(z), scipy.linalg.block_diag(*parts)


@pytest.fixture(params=[*LAYOUTS, "sparse links"])
def layout(request, monkeypatch):
    monkeypatch.setattr(blocked, "ALWAYS_DENSE", 60)
    if request.param in LAYOUTS:
        return LAYOUTS[request.param]

    def sparse_links(values, rows, columns, shape, dense):
        return assembled(values, rows, columns, shape, dense=dense and shape[0] == shape[1])

    monkeypatch.setattr(blocked, "assembled", sparse_links)
    return LAYOUTS["many crossed"]


@pytest.mark.parametrize("reml", [True, False])
def test_a_solution_equals_dense_generalised_least_squares(layout, reml):
    reduced, columns, blocks, weights = draw(layout, 1, rows=300)
    fit = Solution.best(reduced, reml)
    z, g = dense(blocks, fit.factors)
    x, y = columns[:-1].T, columns[-1]
    total = z @ g @ z.T + np.diag(fit.sigma**2 / weights)
    inverse = np.linalg.inv(total)
    vcov = np.linalg.inv(x.T @ inverse @ x)
    coef = vcov @ x.T @ inverse @ y
    left = y - x @ coef
    deviance = np.linalg.slogdet(2 * np.pi * total)[1] + left @ inverse @ left
    deviance -= reml * np.linalg.slogdet(2 * np.pi * vcov)[1]
    assert_allclose(fit.loglik, -deviance / 2, rtol=1e-11)
    assert_allclose(fit.coef, coef, rtol=1e-8)
    assert_allclose(fit.sigma**2 * fit.root @ fit.root.T, vcov, rtol=1e-8, atol=1e-13)
    pull = g @ z.T @ inverse
    assert_allclose(np.concatenate([m.T.ravel() for m in fit.modes]), pull @ left, atol=1e-9)
    conditional = g - pull @ z @ g
    variances = np.concatenate([c.diagonal(0, 1, 2).T.ravel() for c in fit.mode_covariances])
    assert_allclose(variances, conditional.diagonal(), atol=1e-9)
    shift, variance = fit.prediction_parts([b.codes for b in blocks], [b.columns for b in blocks])
    assert_allclose(shift.T, z @ pull @ x, atol=1e-9)
    assert_allclose(variance, (z @ conditional * z).sum(axis=1), atol=1e-9)


@pytest.mark.parametrize("reml", [True, False])
def test_derivatives_equal_finite_differences(layout, reml):
    @settings(max_examples=2, deadline=None, database=None)
    @given(st.integers(0, 10**6))
    def check(seed):
        reduced = draw(layout, seed, rows=300)[0]
        problem, parameters = reduced.problem(reml), reduced.effects.parameters
        rng = np.random.default_rng(seed)
        entries = rng.uniform(-0.1, 0.1, len(parameters.rows))
        entries[parameters.diagonal] += 0.5
        direction = rng.normal(size=len(entries))

        def at(step):
            matrix = (entries + step * direction) @ parameters.directions
            factor = np.linalg.cholesky(matrix.reshape(1, parameters.size, -1))
            return [part[0] for part in problem.derivatives(factor).profiled(problem.df)]

        (_, gradient, hessian), above, below = at(0), at(1e-5), at(-1e-5)
        assert_allclose(gradient @ direction, (above[0] - below[0]) / 2e-5, rtol=1e-6, atol=1e-5)
        assert_allclose(hessian @ direction, (above[1] - below[1]) / 2e-5, rtol=1e-6, atol=1e-5)

    check()


def test_refitting_many_responses_equals_fitting_each(layout):
    reduced, columns, blocks, weights = draw(layout, 2, rows=300)
    responses = columns[-1] + np.random.default_rng(3).normal(size=(2, 300))
    loglik, coef, sigma, _, reached = Solution.best(reduced, True).refit(responses)
    columns[-1] = responses[1]
    alone = Solution.best(reduce(columns, blocks, weights), True)
    assert reached.all()
    assert_allclose([loglik[1], sigma[1], *coef[1]], [alone.loglik, alone.sigma, *alone.coef], 1e-6)


@pytest.mark.parametrize("reml", [True, False])
def test_a_large_batch_has_the_derivatives_of_each_problem_alone(layout, reml):
    reduced, rng = draw(layout, 4, rows=300)[0], np.random.default_rng(5)
    alone, parameters = reduced.problem(reml), reduced.effects.parameters
    factors = np.zeros((40, parameters.size, parameters.size))
    factors[:, parameters.rows, parameters.columns] = rng.normal(size=(40, len(parameters.rows)))
    factors[0, :, -1] = 0.0
    together = replace(reduced.condensed, reml=reml, df=alone.df.repeat(40)).derivatives(factors)
    for i in (0, 17, 39):
        for part, expected in zip(together, alone.derivatives(factors[i : i + 1]), strict=True):
            assert_allclose(part[i], expected[0], rtol=1e-8, atol=1e-9)


def test_a_climb_back_to_a_known_maximum_is_cut_short(monkeypatch):
    problem, descend, counts = draw([(8, None, [2])], 1)[0].problem(False), optimum._descend, []

    def counted(*arguments):
        found = descend(*arguments)
        counts.append(found[-1].sum())
        return found

    monkeypatch.setattr(optimum, "_descend", counted)
    short = optimum.maximise(problem)
    monkeypatch.setattr(optimum, "_SAME_PLACE", 0.0)
    assert_allclose(short.deviance, optimum.maximise(problem).deviance, rtol=0, atol=1e-9)
    assert counts[1] < counts[3]


@pytest.mark.parametrize("reml", [False, True])
def test_the_short_cut_for_one_variance_ends_where_the_general_derivatives_vanish(reml):
    problem = draw([(30, None, [1])], seed=1)[0].problem(reml)
    ratios, deviance, settled = settle(problem)
    value, gradient, _ = problem.derivatives(np.sqrt(ratios)[:, None, None]).profiled(problem.df)
    assert settled.all()
    assert_allclose(deviance, value, rtol=0, atol=1e-10)
    assert_allclose(gradient * ratios, 0, atol=1e-6)


def test_the_totals_of_many_responses_are_those_of_each():
    (term,) = draw(LAYOUTS["slopes"], seed=1)[2]
    data = np.random.default_rng(1).normal(size=(60, len(term.codes)))
    each = [term.totals(row[None])[:, 0] for row in data]
    assert_allclose(term.totals(data), np.stack(each, axis=1), atol=1e-12)


@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize("spreads", [(1, 0), (0, 1), (0, 0)])
def test_no_direct_search_beats_a_balanced_fit_on_the_boundary(spreads, reml):
    codes, time = np.divmod(np.arange(48), 6)
    columns, singular = np.array([np.ones(48), (time - 2.5) / time.std()]), 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        y = np.array(spreads) @ (rng.normal(size=(2, 8))[:, codes] * columns) + rng.normal(size=48)
        reduced = reduce(np.vstack([columns, y]), [Term(codes, 8, columns)], np.ones(48))
        fit, problem = Solution.best(reduced, reml), reduced.problem(reml)

        def deviance(entries, problem=problem):
            found = problem.at(np.array([[[entries[0], 0], entries[1:]]]))
            return (found.determinant + problem.df * np.log(found.squares))[0]

        least = scipy.optimize.minimize(deviance, [0.5, 0.1, 0.5]).fun
        assert fit.loglik == pytest.approx(reduced.loglik(least, reml), abs=1e-6)
        singular += np.linalg.matrix_rank(fit.factors[0]) < 2
    assert singular
