"""The Laplace engine against finite differences, dense algebra and numerical integration."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats

from modsel.numerics.laplace import crossed
from modsel.numerics.laplace.distribution import Distribution, RowLikelihood
from modsel.numerics.laplace.effects import Grouping
from modsel.numerics.laplace.estimates import find_maximum, settle
from modsel.numerics.laplace.families import FAMILIES
from modsel.numerics.laplace.objective import Part
from modsel.numerics.laplace.problem import Problem

ROWS = 120
LAYOUTS = ["none", "intercept", "slope", "nested", "crossed", "crossed slopes", "rows and crossed"]
CENTRES = {"identity": 0.45, "sqrt": 2.0, "inverse": 2.0, "log": -0.8}
seeds = st.integers(0, 10_000)


def groupings(layout, rng, x):
    a, b, c = (rng.permutation(ROWS) % count for count in (12, 7, 3))
    ones, both = np.ones((1, ROWS)), np.array([np.ones(ROWS), x])
    return {
        "none": [],
        "intercept": [Grouping(a, 12, ones)],
        "slope": [Grouping(a, 12, both)],
        "nested": [Grouping(a // 3, 4, both), Grouping(a, 12, ones), Grouping(a, 12, x[None])],
        "crossed": [Grouping(b, 7, ones), Grouping(a, 12, ones), Grouping(c, 3, ones)],
        "crossed slopes": [Grouping(a, 12, both), Grouping(b, 7, both)],
        "rows and crossed": [
            Grouping(a, 12, ones),
            Grouping(np.arange(ROWS), ROWS, ones),
            Grouping(b, 7, ones),
        ],
    }[layout]


def simulated(distribution, layout, seed, points=1):
    """Return a problem, with parameters near those that made its data."""
    rng = np.random.default_rng(seed)
    x, family = rng.uniform(-1, 1, ROWS), distribution.family
    columns = np.array([np.ones(ROWS), x])
    bounded = distribution.link in CENTRES and (
        distribution.link != "log" or family.support in ("trials", "unit")
    )
    eta = CENTRES[distribution.link] + 0.1 * x if bounded else 0.3 + 0.5 * x
    trials = rng.integers(2, 9, ROWS).astype(float) if family.support == "trials" else None
    y = distribution.draw(rng, [eta, x / 2 - 1, x / 4 + 1], 1.0 if trials is None else trials)
    parts = [
        Part(columns, x * x / 50),
        Part(columns, x * x / 9) if distribution.zero_part else None,
        Part(columns) if family.has_dispersion else None,
    ]
    terms, weights = groupings(layout, rng, x), rng.uniform(0.5, 2, ROWS)
    problem = Problem(distribution, y, parts, terms, trials=trials, weights=weights, points=points)
    true = [[eta.mean(), 0.05], [-1, 0.5], [1, 0.25]]
    coefficients = np.concatenate([true[i] for i in range(3) if parts[i]])
    theta = rng.uniform(0.1, 0.3, problem.size - problem.fixed) / (10 if bounded else 1)
    return problem, np.append(np.linalg.solve(problem.basis, coefficients), theta)


def evaluate(problem, parameters):
    parameters = np.atleast_2d(parameters)
    shape = problem.effects.shares.shape if problem.effects else (0, 0)
    modes, members = np.zeros((len(parameters), *shape)), np.zeros(len(parameters), int)
    with np.errstate(all="ignore"):
        return problem.objective(parameters, modes, 1e-20, members)


def check_derivatives(problem, parameters, tolerance=2e-6):
    steps = 1e-5 * np.eye(problem.size)
    at, up, down = (evaluate(problem, parameters + step) for step in (0, steps, -steps))
    assert np.isfinite(at.value).all()
    scale = tolerance * np.abs(at.information).max()
    assert_allclose(at.gradient[0], (up.value - down.value) / 2e-5, atol=scale / 10, rtol=0)
    assert_allclose(at.information[0], (down.gradient - up.gradient) / 2e-5, atol=scale, rtol=0)


@pytest.mark.parametrize(
    ("name", "link"), [(name, link) for name, family in FAMILIES.items() for link in family.links]
)
def test_derivatives_equal_finite_differences_for_every_link(name, link):
    check_derivatives(*simulated(Distribution(FAMILIES[name], link), "intercept", 1))


@pytest.mark.parametrize("name", FAMILIES)
@settings(max_examples=4, deadline=None, derandomize=True)
@given(
    seed=seeds,
    layout=st.sampled_from(LAYOUTS),
    zero_part=st.sampled_from(["zero", "positive", None]),
    zero_link=st.sampled_from(["logit", "cloglog", "probit"]),
)
def test_derivatives_equal_finite_differences(name, seed, layout, zero_part, zero_link):
    family = FAMILIES[name]
    link = "log" if name == "Gamma" else family.links[0]
    check_derivatives(*simulated(Distribution(family, link, zero_part, zero_link), layout, seed))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_derivatives_equal_finite_differences_for_every_layout(layout):
    check_derivatives(*simulated(Distribution(FAMILIES["negbin"], "log", "zero"), layout, 2))


@pytest.mark.parametrize("layout", LAYOUTS[1:])
def test_a_gaussian_likelihood_equals_the_dense_one(layout):
    rng = np.random.default_rng(3)
    x, y = rng.normal(size=(2, ROWS))
    terms, ones = groupings(layout, rng, x), np.ones((1, ROWS))
    y += sum(rng.normal(size=term.count)[term.codes] * term.columns.sum(0) for term in terms)
    parts = [Part(ones), None, Part(ones[:0])]
    problem = Problem(Distribution(FAMILIES["gaussian"], "identity"), y, parts, terms)
    found = settle(problem, find_maximum(problem))
    covariance = np.eye(ROWS)
    for term, fitted in zip(terms, found.terms, strict=True):
        loadings = term.columns.T @ fitted.factor
        covariance += (term.codes[:, None] == term.codes) * (loadings @ loadings.T)
    dense = stats.multivariate_normal(found.coefficients[0] * ones[0], covariance).logpdf(y)
    assert found.loglik == pytest.approx(dense, abs=1e-8)


def test_sparse_crossed_factors_agree_with_dense(monkeypatch):
    arguments = Distribution(FAMILIES["poisson"], "log"), "crossed slopes", 4
    dense = evaluate(*simulated(*arguments))
    monkeypatch.setattr(crossed, "_SMALL", 0)
    monkeypatch.setattr(crossed, "_FILL", 0)
    monkeypatch.setattr(crossed, "_CHUNK", 100)
    sparse = evaluate(*simulated(*arguments))
    assert_allclose(sparse.value, dense.value, rtol=1e-12)
    assert_allclose(sparse.information, dense.information, atol=1e-9)


@settings(max_examples=5, deadline=None, derandomize=True)
@given(seed=seeds, name=st.sampled_from(["binomial", "poisson", "nbinom1"]))
def test_quadrature_converges_to_the_integral(seed, name):
    distribution = Distribution(FAMILIES[name], FAMILIES[name].links[0])
    problem, parameters = simulated(distribution, "intercept", seed, points=30)
    parameters[-1] = 1.2
    eta, *others = problem.plain.predictors(parameters[None])
    grid = np.linspace(-8, 8, 801)[:, None]
    logs = problem.effects.cells.runs.sum(problem.rows.log_density([eta + 1.2 * grid, *others]))
    integrals = integrate.trapezoid(np.exp(logs) * stats.norm.pdf(grid), grid[:, 0], axis=0)
    assert evaluate(problem, parameters).value[0] == pytest.approx(
        np.log(integrals).sum(), abs=1e-7
    )
    check_derivatives(*simulated(distribution, "intercept", seed, points=3), tolerance=2e-5)


@pytest.mark.parametrize("name", ["binomial", "poisson", "negbin"])
@pytest.mark.parametrize("slope", [False, True])
@pytest.mark.parametrize(("shift", "deviation"), [(0, 0.0), (1, 1.2), (0, -4.0), (5, 0.4)])
def test_groups_of_zeros_are_integrated_exactly(name, slope, shift, deviation):
    rng, family = np.random.default_rng(1), FAMILIES[name]
    x, codes, ones = rng.uniform(0.5, 1.5, ROWS), np.arange(ROWS) % 4, np.ones((1, ROWS))
    # A shift leaves almost no inflation, so the zeros need an effect far out in the tail.
    parts = [Part(np.array([ones[0], x])), Part(ones, np.full(ROWS, -6.0 * shift))]
    problem = Problem(
        Distribution(family, family.links[0], "zero"),
        np.zeros(ROWS),
        [*parts, Part(ones) if family.has_dispersion else None],
        [Grouping(codes, 4, x[None] if slope else ones)],
        trials=np.full(ROWS, 5.0) if name == "binomial" else None,
        weights=rng.uniform(0.5, 2, ROWS),
        points=2,
    )
    parameters = np.full(problem.size, 0.3)
    parameters[0], parameters[-1] = shift, deviation
    eta, *others = problem.plain.predictors(parameters[None])
    cells, grid = problem.effects.cells, np.linspace(-30, 30, 6001)[:, None]
    effects = deviation * grid * (cells.z if slope else 1.0)
    logs = cells.runs.sum(problem.rows.log_density([eta + effects, *others]))
    integrals = integrate.trapezoid(np.exp(logs) * stats.norm.pdf(grid), grid[:, 0], axis=0)

    assert evaluate(problem, parameters).value[0] == pytest.approx(
        np.log(integrals).sum(), abs=1e-7
    )
    check_derivatives(problem, parameters, tolerance=2e-5)


def test_each_response_of_a_batch_has_its_own_groups_of_zeros():
    rng, ones, codes = np.random.default_rng(1), np.ones((1, ROWS)), np.arange(ROWS) % 6
    responses = rng.poisson(3.0, (3, ROWS)) * np.array([codes > 1, codes < 5, codes >= 0], float)
    distribution = Distribution(FAMILIES["poisson"], "log", "zero")
    parts, groups = [Part(ones), Part(ones), None], [Grouping(codes, 6, ones)]
    problems = [Problem(distribution, y, parts, groups, points=5) for y in responses]
    parameters = np.array([[1.0, -1.0, 0.5], [0.5, 0.0, 1.0], [1.2, -2.0, 2.0]])

    batch = problems[0].with_responses(responses)
    together = batch.objective(parameters, np.zeros((3, 1, 6)), 1e-20, np.arange(3))

    alone = list(map(evaluate, problems, parameters))
    assert_allclose(together.value, [point.value[0] for point in alone], rtol=1e-9)
    assert_allclose(together.gradient, [point.gradient[0] for point in alone], atol=1e-7)


@pytest.mark.parametrize("zero_part", [None, "zero"])
@pytest.mark.parametrize("name", FAMILIES)
def test_draws_have_the_stated_mean_and_variance(name, zero_part):
    family = FAMILIES[name]
    distribution = Distribution(family, family.links[0], zero_part)
    predictors = [np.full(100_000, 0.6), np.array([-1.0]), np.array([0.4])]
    trials = 6.0 if family.support == "trials" else 1.0
    y = distribution.draw(np.random.default_rng(5), predictors, trials) / trials
    assert y.mean() == pytest.approx(distribution.mean(predictors).value[0], abs=0.02)
    assert y.var() == pytest.approx(distribution.variance(predictors, trials)[0], rel=0.04)


@pytest.mark.parametrize("size", [0.01, 3.0, 1999.0, 2001.0, 1e6])
def test_the_negative_binomial_density_holds_at_any_size(size):
    y = np.array([[0.0, 1, 7, 40, 3000]])
    rows = RowLikelihood(Distribution(FAMILIES["negbin"], "log"), y)
    found = rows.log_density([np.log(y + 2), np.zeros((1, 1)), np.log([[size]])])
    assert_allclose(found, stats.nbinom.logpmf(y, size, size / (size + y + 2)), atol=1e-8)
