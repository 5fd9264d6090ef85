import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import modsel as ms
from strategies import NUMBERS, formula, frames, make_frame, problems, term_lists

quick = settings(max_examples=40)
units = st.sampled_from([1e-9, 1e-3, 0.3048, -1.0, 1e4, 1e9])


def ranking(problem, data=None, **options):
    fits = {formula("", terms): problem.fit(terms, data) for terms in problem.submodels()}
    return ms.aictab(fits, **options).table


@quick
@given(frames(), term_lists(NUMBERS, interactions=0))
def test_aicc_follows_its_formula_from_an_independent_fit(data, terms):
    x = np.column_stack([np.ones(data.height), data.select(terms).to_numpy()])
    y = data["y"].to_numpy()
    residuals = y - x @ np.linalg.lstsq(x, y)[0]
    loglik = stats.norm.logpdf(residuals, scale=np.sqrt(np.mean(residuals**2))).sum()
    n, k = data.height, len(terms) + 2

    expected = -2 * loglik + 2 * k + 2 * k * (k + 1) / (n - k - 1)

    assert ms.aicc(ms.lm(formula("y", terms), data)) == pytest.approx(expected, rel=1e-10)


@quick
@given(problems(families=["poisson"]))
def test_poisson_aicc_counts_no_variance(problem):
    fit = problem.fit()
    weights = problem.data[problem.weights].to_numpy() if problem.weights else 1
    loglik = np.sum(weights * stats.poisson.logpmf(problem.data["count"], fit.fitted))
    n, k = problem.data.height, len(fit.names)

    assert ms.aicc(fit) == pytest.approx(-2 * loglik + 2 * k * n / (n - k - 1), rel=1e-10)


@settings(max_examples=10)
@given(st.integers(0, 2**32), term_lists())
def test_aicc_falls_to_aic_as_rows_are_added(seed, terms):
    fits = [ms.lm(formula("y", terms), make_frame(n, seed)) for n in (30, 300, 30_000)]
    small, middling, large = (ms.aicc(fit) - ms.aic(fit) for fit in fits)
    k = fits[-1].k

    assert small > middling > large > 0
    assert large * 30_000 == pytest.approx(2 * k * (k + 1), rel=1e-3)


@quick
@given(st.integers(0, 2**32), term_lists(NUMBERS, interactions=0))
def test_aicc_needs_two_more_rows_than_parameters(seed, terms):
    k = len(terms) + 2
    enough, too_few = (ms.lm(formula("y", terms), make_frame(k + more, seed)) for more in (2, 1))

    assert ms.aicc(enough) == pytest.approx(ms.aic(enough) + 2 * k * (k + 1))
    with pytest.raises(ms.ModselError):
        ms.aicc(too_few)


@quick
@given(problems(), st.sampled_from(["aic", "aicc", "bic"]))
def test_weights_sum_to_one_and_follow_the_scores(problem, criterion):
    table = ranking(problem, criterion=criterion)
    scores, weights = table[criterion].to_numpy(), table["weight"].to_numpy()

    assert weights.sum() == pytest.approx(1, abs=1e-12)
    assert (np.diff(scores) >= 0).all()
    np.testing.assert_allclose(weights / weights[0], np.exp((scores[0] - scores) / 2), rtol=1e-10)
    np.testing.assert_allclose(table["cum_weight"], np.cumsum(weights), rtol=1e-12)


@quick
@given(problems(families=[None]), units, units, st.floats(-100, 100))
def test_ranks_and_weights_do_not_depend_on_units(problem, y_unit, x_unit, origin):
    converted = problem.data.with_columns(
        (pl.col("y") + origin) * y_unit, (pl.col(NUMBERS) + origin) * x_unit
    )

    before, after = ranking(problem), ranking(problem, converted)

    assert after["model"].to_list() == before["model"].to_list()
    np.testing.assert_allclose(after["weight"], before["weight"], rtol=1e-6)
