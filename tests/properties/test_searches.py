import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import modsel as ms
from strategies import RESPONSES, problems, term_lists, variables_of

criteria = st.sampled_from(["aicc", "aic", "bic"])
linear_problems = problems(families=[None], terms=term_lists(least=2, most=5))


def brute_force(problem, criterion, allowed=lambda terms: True):
    """Every allowed model's terms and score, best first."""
    score = getattr(ms, criterion)
    models = filter(allowed, problem.submodels())
    return sorted(
        ((score(problem.fit(terms)), variables_of(terms)) for terms in models), key=_score
    )


def _score(entry):
    return entry[0]


def assert_same_ranking(models, criterion, expected):
    assert [variables_of(models[name].terms) for name in models.table["model"]] == [
        terms for _, terms in expected
    ]
    np.testing.assert_allclose(models.table[criterion], list(map(_score, expected)), atol=1e-5)


@settings(max_examples=30)
@given(problems(), criteria)
def test_dredge_equals_brute_force(problem, criterion):
    models = ms.dredge(problem.fit(), criterion=criterion)

    assert_same_ranking(models, criterion, brute_force(problem, criterion))


@settings(max_examples=20)
@given(linear_problems, st.integers(1, 4))
def test_dredge_with_limits_equals_filtered_brute_force(problem, most):
    fixed = problem.terms[0]

    models = ms.dredge(problem.fit(), fixed=[fixed], max_terms=most)

    expected = brute_force(problem, "aicc", lambda terms: fixed in terms and len(terms) <= most)
    assert_same_ranking(models, "aicc", expected)


@settings(max_examples=30)
@given(linear_problems, criteria, st.integers(1, 4))
def test_best_subsets_equals_brute_force(problem, criterion, top):
    found = ms.best_subsets(problem.fit(), criterion=criterion, top=top)

    expected = brute_force(problem, criterion)[:top]
    np.testing.assert_allclose(found.table[criterion], list(map(_score, expected)), rtol=1e-10)
    assert variables_of(found.best.terms) == expected[0][1]


@settings(max_examples=20)
@given(problems(families=[None], terms=term_lists("xzuvg", least=2, most=5, interactions=0)))
def test_the_best_of_each_size_has_the_least_rss(problem):
    table = ms.best_subsets(problem.fit(), by_size=True).table

    for size in range(1, len(problem.terms) + 1):
        least = min(problem.fit(t).deviance for t in problem.submodels() if len(t) == size)
        assert table.filter(size=size)["rss"].item() == pytest.approx(least, rel=1e-10)


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.floats(0, 2), criteria)
def test_pruning_a_large_search_loses_none_of_the_best(seed, shared, criterion):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(300, 14)) + shared * rng.normal(size=(300, 1))
    y = x @ rng.normal(scale=0.1, size=14) + rng.normal(size=300)
    fit = ms.lm("y ~ .", {f"x{j}": x[:, j] for j in range(14)} | {"y": y})

    found = ms.best_subsets(fit, criterion=criterion, top=10).table

    every = ms.dredge(fit, criterion=criterion).table
    np.testing.assert_allclose(found[criterion], every[criterion][:10], rtol=1e-10)


@settings(max_examples=15)
@given(problems())
def test_leave_one_out_equals_refitting(problem):
    data = problem.data
    predicted = [
        problem.fit(data=data.filter(np.arange(data.height) != row)).predict(data[row])["fit"][0]
        for row in range(data.height)
    ]
    errors = data[RESPONSES[problem.family]].to_numpy() - predicted

    found = ms.cross_validate(problem.fit(), folds="loo").mse

    assert found == pytest.approx(np.mean(errors**2), rel=1e-3 if problem.family else 1e-9)
