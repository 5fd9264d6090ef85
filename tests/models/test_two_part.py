"""``zeroinfl``, ``hurdle`` and ``betareg`` against tightly converged pscl and betareg."""

import json
import pickle
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import modsel as ms

FOLDER = Path(__file__).parents[2] / "reference_outputs" / "two_part"
COUNTS, SHARES, DATA = (
    json.loads((FOLDER / f"{n}.json").read_text()) for n in ("counts", "shares", "data")
)
CASES = COUNTS | SHARES
TRAPS, COVER = (pl.DataFrame(DATA[name], strict=False) for name in ("traps", "cover"))
ONE_OF_EACH = ["inflated, offset", "hurdle, one part", "precision model"]


def fit_case(name, change=lambda data: data):
    case, data = CASES[name], TRAPS if name in COUNTS else COVER
    return getattr(ms, case["fitter"])(case["formula"], change(data), **case["options"])


fitted = cache(fit_case)


@pytest.mark.parametrize("name", CASES)
def test_a_fit_matches_r(name):
    fit, r = fitted(name), CASES[name]
    estimates, errors = fit.estimates, fit.std_errors
    if r["names"][-1] == "(phi)":
        estimates = np.append(estimates, fit.phi)
        errors = np.append(errors, fit.phi * fit.log_dispersion[1])

    assert (fit.k, fit.nobs, fit.loglik) == (
        r["k"],
        r["nobs"],
        pytest.approx(r["loglik"], abs=1e-6),
    )
    assert_allclose(estimates, r["estimate"], rtol=1e-6, atol=1e-7)
    assert_allclose(errors, r["std_error"], rtol=1e-6)
    assert_allclose(fit.fitted[:12], r["fitted"], rtol=1e-6)
    assert_allclose(fit.residuals("pearson")[:12], r["pearson"], atol=1e-6)
    assert fit.log_density(None).sum() == pytest.approx(r["loglik"], abs=1e-6)


@pytest.mark.parametrize("name", CASES)
def test_the_printouts_are_those_of_r(name):
    fit = fitted(name)

    for key, result in (("fit_text", fit), ("summary_text", fit.summary())):
        lines = [line for line in str(result).split("\n") if "Number of iterations" not in line]
        assert lines == CASES[name][key]


@pytest.mark.parametrize("name", COUNTS)
def test_the_parts_of_a_count_match_pscl(name):
    fit, r = fitted(name), COUNTS[name]
    new = TRAPS[fit.rows[:12]]
    zero = r["zero"] if r["fitter"] == "zeroinfl" else [row[0] for row in r["probabilities"]]

    assert fit.theta == (r["theta"] and pytest.approx(r["theta"], rel=1e-6))
    assert_allclose(fit.predict_parts(new), np.transpose([r["count"], zero]), rtol=1e-6)
    assert_allclose(fit.probabilities(new, range(4)), r["probabilities"], rtol=1e-5)


@pytest.mark.parametrize("name", SHARES)
def test_the_extras_of_a_proportion_match_betareg(name):
    fit, r = fitted(name), SHARES[name]

    assert fit.glance()["pseudo_r_squared"][0] == (r["pseudo_r2"] and pytest.approx(r["pseudo_r2"]))
    assert_allclose(fit.predict_parts(COVER[:12])["precision"], r["precision"], rtol=1e-6)
    for kind in ("quantile", "deviance"):
        assert_allclose(fit.residuals(kind)[:12], r[kind], atol=1e-5)


@pytest.mark.parametrize("name", ONE_OF_EACH)
@settings(max_examples=4)
@given(unit=st.sampled_from([1e-7, 1e-2, 1e7]), seed=st.integers(0, 99))
def test_units_and_the_order_of_rows_change_nothing(name, unit, seed):
    def change(data):
        shuffled = data.sample(fraction=1.0, shuffle=True, seed=seed)
        return shuffled.with_columns(pl.col("^(x|z|gappy)$") * unit)

    fit, other = fitted(name), fit_case(name, change)

    assert other.loglik == pytest.approx(fit.loglik, abs=1e-8)
    assert_allclose(other.statistics, fit.statistics, rtol=1e-5)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_draws_have_the_fitted_moments_and_a_fit_pickles(name):
    fit = pickle.loads(pickle.dumps(fitted(name)))

    draws = fit.simulate(np.random.default_rng(1), 2000)

    scores = (draws - fit.fitted) / np.sqrt(fit.response_variance())
    assert (scores.mean(), scores.var()) == pytest.approx((0, 1), abs=0.03)


def test_the_error_of_a_mean_allows_for_both_parts():
    fit = fitted("inflated")
    columns = np.array([1, 0.5, 1, 0]), np.array([1, 2.0])

    def mean(coef):
        return np.exp(columns[0] @ coef[:4]) / (1 + np.exp(columns[1] @ coef[4:]))

    slopes = (
        np.array([mean(fit.estimates + h) - mean(fit.estimates - h) for h in 1e-6 * np.eye(6)])
        / 2e-6
    )
    found = fit.predict({"x": [0.5], "habitat": ["fen"], "z": [2.0]}).row(0)
    assert found == pytest.approx((mean(fit.estimates), np.sqrt(slopes @ fit.vcov @ slopes)))


def test_simulations_in_several_batches_are_all_drawn(monkeypatch):
    monkeypatch.setattr("modsel.models.laplace.fit._DRAWN_AT_ONCE", 6_000)
    rng = np.random.default_rng(1)
    y = rng.poisson(4, 3_000) * (rng.random(3_000) < 0.7)

    draws = ms.simulate(ms.zeroinfl("y ~ 1", {"y": y}), 7).to_numpy()

    assert draws.mean(0) == pytest.approx(y.mean(), abs=0.2)
    assert len(set(draws.sum(0))) == 7


def test_inflation_that_is_not_needed_has_no_estimate():
    with pytest.warns(ms.ModselWarning, match="zero part is not needed"):
        fit = ms.zeroinfl("even ~ x | 1", TRAPS)
    plain = ms.glm("even ~ x", TRAPS, family="poisson")

    assert (fit.k, fit.loglik) == (plain.k + 1, pytest.approx(plain.loglik, abs=1e-6))
    assert_allclose(fit.estimates, [*plain.estimates, np.nan], rtol=1e-5)
    assert "(Intercept)       NA         NA      NA       NA" in str(fit.summary())


def test_a_change_reaches_both_parts_only_if_the_formula_had_no_bar():
    one, two = fitted("inflated, one part"), fitted("inflated")

    assert one.update("~ . - z").formula == "y ~ x | x"
    assert one.update("~ . | 1").formula == "y ~ x + z | 1"
    assert two.update("~ . - x").formula == "y ~ habitat | z"


@pytest.mark.parametrize(
    ("fitter", "formula", "options", "words"),
    [
        ("betareg", "I(even / 6) ~ x", {}, r"exactly 0 or 1.*\* 159 \+ 0.5\) / 160"),
        ("betareg", "y ~ x", {}, "between 0 and 1"),
        ("betareg", "habitat ~ x", {}, "holds text"),
        ("betareg", "y ~ x", {"link": "logti"}, "Did you mean `logit`"),
        ("zeroinfl", "z ~ x", {}, "whole numbers"),
        ("zeroinfl", "y ~ x | z | w", {}, "more than two parts"),
        ("zeroinfl", "y ~ x + (1 | habitat)", {}, "Use `glmer`"),
        ("hurdle", "y ~ x", {"family": "negbinom"}, "Did you mean `negbin`"),
        ("hurdle", "y ~ x + disp(z)", {"family": "negbin"}, "no dispersion part"),
    ],
)
def test_refusals(fitter, formula, options, words):
    with pytest.raises(ms.ModselError, match=words):
        getattr(ms, fitter)(formula, TRAPS, **options)
