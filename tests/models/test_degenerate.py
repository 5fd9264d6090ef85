"""Data at the edge of what can be fitted: a right answer, or a refusal that names the cause."""

import numpy as np
import polars as pl
import pytest
import scipy
from numpy.testing import assert_allclose

import modsel as ms
from modsel.conventions import Conventions
from modsel.numerics.glm.families import NegativeBinomial, Response
from modsel.numerics.glm.links import Link

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FAMILIES = [None, "gaussian", "poisson", "Gamma", "negbin", "quasipoisson"]
SMALL = {"y": [2.0, 7, 1, 12, 3, 20], "x": [1.0, 2, 3, 4, 5, 6], "c": [3.0] * 6}


def fit_by(family, formula, data, **options):
    return ms.glm(formula, data, family, **options) if family else ms.lm(formula, data, **options)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_constant_column_is_aliased(family):
    fit = fit_by(family, "y ~ c + x", SMALL)
    assert fit.coef["c"] is None
    assert_allclose(fit.coef["x"], fit_by(family, "y ~ x", SMALL).coef["x"])
    with pytest.raises(ms.ModselError, match="`c` is constant"):
        ms.vif(fit)
    with pytest.raises(ms.ModselError, match="`c` = 4"):
        fit.predict({"x": [1], "c": [4]})


@pytest.mark.parametrize("family", FAMILIES)
def test_no_rows(family):
    with pytest.raises(ms.ModselError, match="data are empty"):
        fit_by(family, "y ~ x", pl.DataFrame(SMALL).clear())
    with pytest.raises(ms.ModselError, match="`x` in 6"):
        fit_by(family, "y ~ x", SMALL | {"x": [None] * 6})
    with pytest.raises(ms.ModselError, match="Every weight is zero"):
        fit_by(family, "y ~ x", SMALL, weights=[0] * 6)


@pytest.mark.parametrize("family", [None, "gaussian", "Gamma"])
@pytest.mark.parametrize("rows", [1, 2])
def test_no_residual_degrees_of_freedom(family, rows):
    fit = fit_by(family, "y ~ x", pl.DataFrame(SMALL).head(rows))
    assert_allclose(fit.fitted, SMALL["y"][:rows])
    assert fit.tidy()["std_error"].is_null().all()
    assert "NaN" in str(fit.summary())
    for criterion in (ms.aic, ms.aicc, ms.bic, ms.extract_aic):
        with pytest.raises(ms.ModselError, match=f"n = {rows}"):
            criterion(fit)


@pytest.mark.parametrize("family", [None, "gaussian", "poisson"])
def test_a_model_with_no_columns(family):
    fit = fit_by(family, "y ~ 0 + offset(x / 3)", SMALL)
    assert (fit.rank, fit.tidy().height) == (0, 0)
    assert_allclose(fit.predict({"x": [6]}, scale="link").row(0), [2, 0])
    assert ms.aic(fit) == ms.dredge(fit, criterion="aic").table["aic"].item()


@pytest.mark.parametrize(
    ("family", "y", "message"),
    [
        ("poisson", [1, -1, 2], "at least 0.* row 2"),
        ("Gamma", [1, 2, 0], "positive.* row 3"),
        ("binomial", [1, 2, 0], "between 0 and 1.* row 2"),
        ("binomial", ["yes", "no", "maybe"], "two outcomes.* `maybe`, `no` and `yes`"),
        ("binomial", ["yes", "no", "Yes"], "`yes` and `Yes` differ only in case"),
        ("binomal", [1, 0, 1], "Did you mean `binomial`"),
    ],
)
def test_a_response_that_the_family_cannot_have(family, y, message):
    with pytest.raises(ms.ModselError, match=message):
        ms.glm("y ~ 1", {"y": y}, family)


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, 2], "each of the 6 rows"), ("x - 2", "negative"), ("ww", "no column `ww`")],
)
def test_bad_weights(weights, message):
    with pytest.raises(ms.ModselError, match=message):
        ms.lm("y ~ x", SMALL, weights)


def test_where_rs_first_step_leaves_the_range_the_maximum_is_still_found():
    data = {"y": [0.0, 1, 3, 2, 9, 14], "x": [1.0, 2, 3, 4, 5, 6]}
    fit = ms.glm("y ~ x", data, "gaussian", "log")
    score = np.array([np.ones(6), data["x"]]) @ (fit.residuals("response") * fit.fitted)
    assert np.abs(score * fit.std_errors / fit.dispersion).max() < 1e-3


def test_a_fit_with_no_maximum_is_refused():
    with pytest.raises(ms.ModselError, match="does not converge"):
        ms.glm("y ~ 0 + x", {"y": [1.0, 2, 3], "x": [1.0, -1, 2]}, "Gamma", "identity")


def test_a_log_link_cannot_reach_a_negative_mean():
    data = {"y": [-1.0, -2, 0.5, 3, 4, 5], "f": list("aaabbb")}
    with pytest.raises(ms.ModselError, match="does not converge"):
        ms.glm("y ~ f", data, "gaussian", "log")


def test_counts_with_no_overdispersion_give_the_poisson_fit():
    data = {"y": [4, 5, 4, 6, 5, 6, 7, 6], "x": range(8)}
    with pytest.warns(ms.ModselWarning, match="not overdispersed"):
        fit = ms.glm_nb("y ~ x", data)
    poisson = ms.glm("y ~ x", data, "poisson")
    assert_allclose([fit.loglik, *fit.estimates], [poisson.loglik, *poisson.estimates], rtol=1e-7)


def test_to_follow_r_theta_stops_where_r_gives_up():
    data, conventions = {"y": [4, 5, 4, 6, 5, 6, 7, 6], "x": range(8)}, Conventions(as_r=True)
    fit = ms.glm_nb("y ~ x", data, conventions=conventions)

    assert 1e4 < fit.theta < 1e7
    assert fit.unsettled
    assert "not overdispersed" in conventions.cautions[0]


@pytest.mark.filterwarnings("ignore::modsel.ModselWarning")
def test_a_separated_negative_binomial_fit_ends_at_its_own_theta():
    # Each turn pushes the separated rows further out, until rounding throws IRLS off its maximum.
    for seed in (75, 116, 216, 323):
        rng = np.random.default_rng(seed)
        data = {
            "x": rng.normal(size=12),
            "y": rng.poisson(rng.gamma(0.3, 2, 12)),
            "f": [*"abc"] * 4,
        }
        fit = ms.glm_nb("y ~ x * f", data)
        assert fit.family.theta == pytest.approx(fit.theta, rel=1e-4)


def test_a_fit_cannot_be_changed():
    fit = ms.lm("y ~ x", SMALL)
    with pytest.raises(AttributeError):
        fit.design = None
    with pytest.raises(ValueError, match="read-only"):
        fit.estimates[0] = 0
    before = fit.coef
    fit.coef["x"] = 0
    assert fit.coef == before


def test_the_negative_binomial_deviance_keeps_its_digits_at_a_huge_mean():
    # One wild value of a predictor gives such a mean, and a wrong deviance there can win a search.
    counts, means, theta = np.array([3000.0, 90.0]), np.array([1e19, 1e20]), 0.01
    odds = theta / (theta + np.array([counts, means]))
    best, fitted = scipy.stats.nbinom.logpmf(counts, theta, odds)

    found = NegativeBinomial(theta=theta, link=Link()).half_deviances(
        Response(counts, np.ones(2)), means
    )

    assert found == pytest.approx(best - fitted, rel=1e-6)
