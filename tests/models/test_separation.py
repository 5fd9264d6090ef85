"""Separation: which coefficients diverge, and the limit of everything else."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import modsel as ms

pytestmark = pytest.mark.filterwarnings("ignore::modsel.ModselWarning", "error::RuntimeWarning")


def sites(empty, n=90, seed=0):
    rng = np.random.default_rng(seed)
    data = pl.DataFrame({"f": list("abc") * (n // 3), "x": rng.normal(size=n)})
    draws = pl.Series(rng.negative_binomial(2, 0.6, n))
    counts = pl.when(pl.col("f") == empty).then(0).otherwise(draws)
    return data.with_columns(count=counts, seen=counts > 0)


@pytest.mark.parametrize("n", [90, 90_000])
@pytest.mark.parametrize(
    ("response", "family", "link"),
    [
        ("seen", "binomial", "logit"),
        ("seen", "binomial", "probit"),
        ("seen", "binomial", "cloglog"),
        ("seen", "binomial", "cauchit"),
        ("count", "poisson", "log"),
        ("count", "negbin", "log"),
    ],
)
def test_a_level_with_no_events_leaves_the_fit_to_the_other_rows(response, family, link, n):
    data = sites("c", n)
    with pytest.warns(ms.ModselWarning, match="every response is 0 where `f` is `c`"):
        fit = ms.glm(f"{response} ~ f + x", data, family, link)
    rest = ms.glm(f"{response} ~ f + x", data.filter(pl.col("f") != "c"), family, link)
    assert fit.tidy().row(2) == ("fc", None, None, None, None)
    assert_allclose(np.delete(fit.estimates, 2), rest.estimates, atol=1e-3 * rest.std_errors.min())
    assert_allclose(fit.loglik, rest.loglik, rtol=1e-9)
    assert fit.k == rest.k + 1
    assert fit.predict({"f": ["c"], "x": [9.0]}).row(0) == (0.0, None)


def test_if_the_reference_level_is_separated_only_the_slope_is_finite():
    fit = ms.glm("seen ~ f + x", sites("a"), "binomial")
    assert [name for name, value in fit.coef.items() if value is not None] == ["x"]
    assert 0 < fit.predict({"f": ["b"], "x": [0.0]})["fit"].item() < 1


def test_complete_separation_by_a_combination():
    rng = np.random.default_rng(4)
    x, z = rng.normal(size=(2, 200))
    fit = ms.glm("y ~ x + z", {"x": x, "z": z, "y": x + z > 0.3}, "binomial")
    assert set(fit.coef.values()) == {None}
    assert (fit.loglik, ms.aic(fit)) == (0, 6)
    assert "200 rows are predicted exactly by `x` and `z`" in str(fit.summary())


def test_a_row_in_the_gap_cannot_be_estimated():
    fit = ms.glm("y ~ x", {"x": [1, 2, 3, 7, 8, 9], "y": [0, 0, 0, 1, 1, 1]}, "binomial")
    assert fit.predict({"x": [0, 2.5, 20]})["fit"].to_list() == [0, 0, 1]
    with pytest.raises(ms.ModselError, match=r"Row 2 .* cannot be estimated"):
        fit.predict({"x": [0, 5]})


def test_ties_on_the_boundary_keep_their_share_of_the_likelihood():
    fit = ms.glm("y ~ x", {"x": [1, 2, 3, 3, 3, 4, 5], "y": [0, 0, 0, 1, 1, 1, 1]}, "binomial")
    assert_allclose(fit.loglik, np.log(1 / 3) + 2 * np.log(2 / 3))


def test_extreme_probabilities_alone_are_not_separation():
    x = np.array([-300, -2, -1, -0.5, 0.5, 1, 2, 300])
    fit = ms.glm("y ~ x", {"x": x, "y": [0, 0, 0, 1, 0, 1, 1, 1]}, "binomial")
    assert fit.separation is None
    assert np.isfinite(fit.std_errors).all()


def test_searches_rank_by_the_limit_and_average_only_what_is_finite():
    fit = ms.glm("seen ~ f + x", sites("c"), "binomial")
    models = ms.dredge(fit)
    assert_allclose(models.table["aicc"], [ms.aicc(models[name]) for name in models], rtol=1e-8)
    assert "Separation" in str(models)
    average = ms.model_avg(models).table
    assert average.filter(pl.col("estimate").is_null())["term"].to_list() == ["fc"]
    assert ms.step_aic(fit).final.coef["fc"] is None
    assert ms.modavg_pred(models, {"f": ["c"], "x": [0.0]}).table["fit"].item() < 1e-3


@pytest.mark.parametrize("family", ["binomial", "poisson", "negbin"])
def test_an_aliased_column_stays_aliased_as_a_level_separates(family):
    rng = np.random.default_rng(29)
    site = np.append(rng.integers(11, size=110), [11, 11])
    y = rng.negative_binomial(2, 0.6, 112) * (site < 11)
    y = np.minimum(y, 1) if family == "binomial" else y
    data = pl.DataFrame({"y": y, "height": rng.normal(size=12)[site], "site": site})
    assert ms.glm("y ~ height + factor(site)", data, family).rank == 12


@pytest.mark.parametrize(("link", "gap"), [("logit", 1e-7), ("cauchit", 1e-6), ("cauchit", 1e-4)])
@pytest.mark.parametrize("ties", [0, 4], ids=["complete", "quasi-complete"])
def test_a_search_gives_the_limit_of_a_model_that_separates_slowly(link, gap, ties):
    x, y = [-3, -2, -1, -gap, gap, 1, 2, 3, *[0] * ties], [0] * 4 + [1] * 4 + [0, 1] * (ties // 2)
    fit = ms.glm("y ~ x", {"x": x, "y": y}, "binomial", link)
    # In the limit each tied row has a chance of a half, and every other row is fitted exactly.
    aic = 2 * ties * np.log(2) + 4

    assert ms.aic(fit) == pytest.approx(aic, rel=1e-9)
    assert ms.step_aic(fit).table["aic"].to_list() == pytest.approx([aic], rel=1e-9)
    best = ms.dredge(fit, criterion="AIC").table.row(0, named=True)
    assert (best["k"], best["loglik"]) == pytest.approx((fit.k, fit.loglik), abs=1e-9)
