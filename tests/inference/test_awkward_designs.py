"""Nested factors, jumps, sorted rows and frequency weights, against answers worked by hand."""

from datetime import date, timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy import stats

import modsel as ms
from modsel.conventions import Conventions
from modsel.inference.means import slopes

pytestmark = pytest.mark.filterwarnings("ignore::modsel.ModselWarning")

rng = np.random.default_rng(3)
N = 120
plot, year = rng.integers(6, size=N), np.repeat(np.arange(12), 10)
x = rng.poisson(2, N).astype(float)
DATA = pl.DataFrame(
    {
        "plot": [f"p{i}" for i in plot],
        "site": np.array(list("abbccc"))[plot],
        "f": rng.choice(["u", "v"], N),
        "x": x,
        "year": year,
        "day": [date(2020, 1, 1) + timedelta(i) for i in range(N)],
        "y": x + plot + rng.normal(size=12)[year] + rng.normal(size=N),
        "count": rng.poisson(rng.gamma(1, 3, N)),
    }
)


def names(checks):
    return [check.check for check in checks.checks]


@pytest.mark.parametrize("formula", ["y ~ site / plot", "y ~ site + plot"])
def test_a_nested_factor_is_averaged_within_its_holder(formula):
    fit = ms.lm(formula, DATA)
    plots = DATA.group_by("site", "plot").agg(pl.mean("y")).sort("plot")
    sites = plots.group_by("site").agg(pl.mean("y")).sort("site")
    assert_allclose(ms.emmeans(fit, "plot").table["estimate"], plots["y"])
    assert_allclose(ms.emmeans(fit, "site").table["estimate"], sites["y"])
    assert_allclose(ms.emmeans(fit).table["estimate"], sites["y"].mean())
    assert_allclose(ms.effects(fit).table["fit"], [*sites["y"], *plots["y"]])
    assert ms.emmeans(fit, "plot", at={"site": "c"}).pairs().table.height == 3
    with pytest.raises(ms.ModselError, match="different numbers of means"):
        ms.emmeans(fit, "plot", by="site").pairs()
    with pytest.raises(ms.ModselError, match="p9"):
        ms.emmeans(fit, "plot", at={"plot": ["p0", "p9"]})


@pytest.mark.parametrize("formula", ["y ~ x + I(x > 0)", "y ~ x + I(x > 0.5)", "y ~ floor(x / 2)"])
def test_a_curve_that_jumps_has_no_average_slope(formula):
    found = ms.slopes(ms.lm(formula, DATA))
    assert found.table["estimate"].to_list() == [None]
    assert "jumps" in found.notes[0]


def test_a_trend_exists_away_from_a_jump_and_a_slope_across_a_kink():
    fit = ms.lm("y ~ x + I(x > 0)", DATA)
    assert_allclose(ms.emtrends(fit, "x").table["estimate"], fit.coef["x"])
    with pytest.raises(ms.ModselError, match="jumps"):
        ms.emtrends(fit, "x", at={"x": 0})
    bent = ms.lm("y ~ x + pmax(x - 2.5, 0)", DATA)
    by_hand = bent.estimates[1] + bent.estimates[2] * (x > 2.5).mean()
    assert_allclose(ms.slopes(bent).table["estimate"], by_hand)


def test_the_slope_of_a_column_that_also_makes_the_groups():
    fit = ms.lmer("y ~ year + (1 | year)", DATA)
    assert_allclose(ms.slopes(fit).table["estimate"], fit.coef["year"])
    split = ms.lmer(
        "y ~ f + (1 | year / f)",
        DATA.with_columns(pl.col("y") + 3 * (year % 2) * (DATA["f"] == "u").to_numpy()),
    )
    assert_allclose(ms.slopes(split).table["estimate"], split.coef["fv"])


def test_slopes_of_a_number_that_one_model_takes_as_a_factor():
    fits = {"line": ms.lm("y ~ year", DATA), "levels": ms.lm("y ~ factor(year)", DATA)}
    models = ms.aictab(fits)
    weights = dict(models.table.select("model", "weight").rows())
    by_hand = sum(weights[name] * fit.estimates[1] for name, fit in fits.items())
    assert_allclose(ms.slopes(models).table["estimate"][0], by_hand)


def test_a_level_without_counts_does_not_flatten_the_other_curves():
    fit = ms.glm("count ~ site + x", DATA.with_columns(pl.col("count") * (plot > 0)), "poisson")
    at_zero = fit.predict({"site": list("abc"), "x": 0.0})["fit"].mean()
    assert_allclose(ms.effects(fit, "x").table["fit"][0], at_zero)
    assert at_zero > 1


def test_values_and_factors_as_people_type_them():
    fit = ms.lm("y ~ site * f + day * f", DATA)
    expected = ms.emmeans(fit, "site", by="f", at={"day": date(2020, 3, 1)})
    typed = ms.emmeans(fit, "~ site | f", at={"day": ["2020-03-01", "2020-03-01"]})
    assert typed.pairs().table.equals(expected.pairs().table)
    assert ms.emmeans(fit, "~ site + f").table.height == 6
    assert ms.emtrends(fit, "day", "f", at={"day": "2020-03-01"}).table.height == 2
    with pytest.raises(ms.ModselError, match="such as 2020-01-01"):
        ms.emtrends(fit, "day", at={"day": "spring"})


def test_a_saved_table_says_what_its_estimates_are(tmp_path):
    fit = ms.glm("count > 1 ~ f * x", DATA, "binomial")
    means = ms.emmeans(fit, "f")
    headings = {"P(count \\> 1)": means, "Odds ratio": means.pairs()}
    for heading, result in (headings | {"Slope of x": ms.emtrends(fit, "x", "f")}).items():
        result.save(tmp_path / "table.md", overwrite=True)
        assert heading in (tmp_path / "table.md").read_text("utf-8").splitlines()[0]


def test_poisson_is_tested_against_negative_binomial_on_the_boundary():
    small, big = ms.glm("count ~ x", DATA, "poisson"), ms.glm_nb("count ~ x", DATA)
    table = ms.anova(big, small)
    half = stats.chi2.sf(2 * (big.loglik - small.loglik), 1) / 2
    assert_allclose(table.table["p_value"][1], half)
    assert "not nested" not in str(table)
    assert "negative binomial" in str(table)
    assert "not nested" in str(ms.anova(ms.glm("count ~ x + plot", DATA, "poisson"), big))


def test_rows_sorted_by_the_response_are_not_a_time_series():
    assert "autocorrelation" not in names(ms.diagnose(ms.lm("y ~ x", DATA.sort("f", "plot", "y"))))
    events = np.repeat([0, 1, 0, 1], [35, 25, 30, 30])
    assert "autocorrelation" not in names(
        ms.diagnose(ms.glm("y ~ x", {"x": x, "y": events}, "binomial"))
    )
    growth = {"t": np.arange(N), "y": np.sqrt(np.arange(N))}
    assert not ms.diagnose(ms.lm("y ~ t", growth))["autocorrelation"].passed


@pytest.mark.parametrize("random", [False, True])
def test_a_table_of_frequencies_is_checked_as_its_rows(random):
    fitter, formula = (ms.glmer, "count ~ f + (1 | plot)") if random else (ms.glm, "count ~ f")
    table = DATA.group_by("count", "f", "plot", maintain_order=True).len()
    rows = ms.diagnose(fitter(formula, DATA, "poisson"))["dispersion"]
    tallied = ms.diagnose(fitter(formula, table, "poisson", weights="len"))
    assert not tallied["dispersion"].passed
    assert len(tallied.quantile_residuals) == N
    assert_allclose(tallied["dispersion"].statistic, rows.statistic, rtol=0.05)


def test_an_effect_for_each_row_leaves_no_distribution_to_fault():
    data = {"row": np.arange(400), "y": rng.poisson(np.exp(2 + rng.normal(size=400)))}
    assert ms.diagnose(ms.glmer("y ~ 1 + (1 | row)", data, "poisson")).passed


def test_the_remedy_for_a_missing_group_suits_its_number_of_levels():
    few = ms.diagnose(ms.lm("y ~ x", DATA.select("y", "x", pl.col("site").alias("my site"))))
    assert "+ `my site`" in few["groups"].remedy
    assert (
        "(1 | plot)" in ms.diagnose(ms.lm("y ~ x", DATA.select("y", "x", "plot")))["groups"].remedy
    )


@pytest.mark.parametrize("method", ["pearson", "deviance", "farrington", "fletcher"])
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("count ~ f + x", "poisson"),
        ("count ~ f + x", "negbin"),
        ("cbind(count, 40) ~ f", "binomial"),
    ],
)
def test_a_table_of_frequencies_has_the_c_hat_of_its_rows(formula, family, method):
    table = DATA.group_by("count", "f", "x", maintain_order=True).len()
    fitter = ms.glm_nb if family == "negbin" else partial(ms.glm, family=family)
    rows, tallied = fitter(formula, DATA), fitter(formula, table, weights="len")
    assert len(table) < 0.7 * N
    assert_allclose(ms.c_hat(tallied, method), ms.c_hat(rows, method), rtol=1e-5)
    assert ms.overdispersion(tallied).df == rows.df_residual
    assert_allclose(ms.pseudo_r2(tallied).table["value"], ms.pseudo_r2(rows).table["value"], 1e-5)


def test_which_weights_count_as_rows_of_c_hat():
    table = DATA.group_by("count", "f", maintain_order=True).len()
    tallied = ms.glm("count ~ f", table, "poisson", weights="len")
    ratio = ms.c_hat(ms.glm("count ~ f", DATA, "poisson"))
    assert_allclose(ms.dredge(tallied, criterion="qaic").c_hat, ratio, rtol=1e-5)
    as_r = ms.glm("count ~ f", table, "poisson", weights="len", conventions=Conventions(as_r=True))
    rate = ms.glm("count / len ~ f", table, "poisson", weights="len")
    for fit in as_r, rate, ms.glm("count ~ f", table, "quasipoisson", weights="len"):
        assert ms.overdispersion(fit).df == len(table) - 2
    with pytest.raises(ms.ModselError, match="one trial in each row"):
        ms.c_hat(ms.glm("count > 2 ~ f", table, "binomial", weights="len"))


def test_an_effect_has_limits_once_the_separated_level_is_left_out():
    fit = ms.glm("count ~ site + x", DATA.with_columns(pl.col("count") * (plot > 0)), "poisson")
    assert "choose the other levels" in " ".join(str(ms.effects(fit, "x")).split())
    own = ms.effects(fit, "x", at={"site": "b"})
    expected = fit.predict({"site": "b", "x": own.table["x"]}, interval="confidence")
    assert_allclose(own.table["lower"], expected["lower"])
    assert not own.notes


@pytest.mark.parametrize("random", ["", " + (1 | year)"])
def test_slopes_by_shifts_are_those_of_predicting_every_row(random, monkeypatch):
    formula = f"count ~ plot + x + day + offset(log(year + 1)){random}"
    fit = (ms.glmer if random else ms.glm)(formula, DATA, "poisson")
    monkeypatch.setattr(slopes, "_BLOCK_CELLS", 400)
    quick = ms.slopes(fit).table
    monkeypatch.setattr(slopes, "_is_shift", lambda *_: False)
    assert_frame_equal(quick, ms.slopes(fit).table, rel_tol=1e-6, abs_tol=0)


def test_a_random_slope_is_part_of_the_average_slope():
    data = DATA.with_columns(y=pl.col("y") + x * plot)[: N - 30]
    fit = ms.lmer("y ~ x + (x | plot)", data)
    change = fit.predict(data.with_columns(pl.col("x") + 1))["fit"] - fit.fitted
    assert_allclose(ms.slopes(fit).table["estimate"], [change.mean()])


@pytest.mark.parametrize("terms", ["plot + x * f", "0 + plot + x", "plot + f + f:x + year"])
def test_recoding_passes_over_the_terms_that_it_cannot_change(terms):
    scaled = DATA.with_columns((c - c.mean()) / c.std() for c in map(pl.col, ["x", "year"]))
    expected = ms.glm(f"count ~ {terms}", scaled, "poisson").tidy()
    found = ms.standardised(ms.glm(f"count ~ {terms}", DATA, "poisson")).table
    for column in "estimate", "std_error":
        assert_allclose(found[column], expected[column], rtol=1e-6)
    fit = ms.lm(f"y ~ {terms}", DATA)
    summing = ms.lm(f"y ~ {terms}", DATA, contrasts=fit.contrasts_for_type_three())
    assert_frame_equal(ms.anova(fit, type=3).table, ms.anova(summing, type=3).table, rel_tol=1e-9)


@pytest.mark.parametrize("terms", ["stamp * x * f", "f / stamp", "0 + f / x", "poly(x, 2) * stamp"])
def test_standardising_an_interaction_with_a_time_stamp_equals_a_refit(terms):
    data = DATA.with_columns(stamp=1.7e9 + 1e5 * np.cos(np.arange(N)))
    scaled = terms.replace("stamp", "scale(stamp)").replace("x", "scale(x)")
    expected = ms.lm(f"scale(y) ~ {scaled}", data).tidy()
    if "poly" in terms:  # Its columns have a length of 1, and so are not yet scaled.
        shrink = np.where(expected["term"].str.contains("poly"), (N - 1) ** -0.5, 1)
        expected = expected.with_columns(pl.col("estimate", "std_error") * shrink)
    found = ms.standardised(ms.lm(f"y ~ {terms}", data)).table
    # With no intercept, the response's mean stays in the coefficients of the levels.
    own = slice(-DATA["f"].n_unique() if terms.startswith("0") else 0, None)
    for column in "estimate", "std_error":
        assert_allclose(found[column][own], expected[column][own], rtol=1e-8, atol=1e-11)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    "terms", ["0 + plot + site:x", "plot + x + site:x", "factor(year) + x + year:x"]
)
def test_standardising_finds_a_margin_that_only_the_data_supply(terms, weights):
    data = DATA.with_columns(w=np.arange(N) % 5 > 0).cast({"w": float})
    kept = data.filter(pl.col("w") > 0) if weights else data
    scaled = kept.with_columns((pl.col(x) - pl.mean(x)) / pl.std(x) for x in ("x", "year"))
    expected = ms.glm(f"count ~ {terms}", scaled, "poisson").tidy()
    found = ms.standardised(ms.glm(f"count ~ {terms}", data, "poisson", weights=weights)).table
    for column in "estimate", "std_error":
        assert_allclose(found[column], expected[column], rtol=1e-8, atol=1e-11)


@pytest.mark.parametrize("terms", ["0 + tenth + x", "tenth:x", "0 + share + rest", "f + site:x"])
def test_standardising_refuses_where_centring_would_change_the_model(terms):
    data = DATA.with_columns(tenth=0.1, share=plot / 7, rest=1 - plot / 7)
    with pytest.raises(ms.ModselError, match="another model"):
        ms.standardised(ms.lm(f"y ~ {terms}", data))


def test_type_three_tests_keep_their_digits_beside_a_time_stamp():
    data = DATA.with_columns(stamp=1.7e9 + 1e5 * np.cos(np.arange(N)))
    seconds, ages = (
        ms.anova(ms.gls(f"y ~ I(stamp / {unit}) * f", data), type=3).table["statistic"]
        for unit in (1, 2**30)
    )
    assert_allclose(seconds, ages, rtol=1e-9)


def test_standardising_a_slope_for_each_level_writes_out_no_rows(monkeypatch):
    fit = ms.glm("count ~ x * f", DATA, "poisson")
    scaled = DATA.with_columns((pl.col("x") - pl.col("x").mean()) / pl.col("x").std())
    expected = ms.glm("count ~ x * f", scaled, "poisson").tidy()["estimate"]
    monkeypatch.setattr("modsel.formula.design.MAX_CELLS", fit.rank**2)
    assert_allclose(ms.standardised(fit).table["estimate"], expected, rtol=1e-6)


def test_a_separated_level_leaves_the_other_slopes_their_errors():
    data = DATA.with_columns(pl.col("count") * (plot < 3))
    found = ms.slopes(ms.glm("count ~ site + x + f", data, "poisson")).table
    rest = ms.slopes(ms.glm("count ~ site + x + f", data.filter(plot < 3), "poisson"), ["x", "f"])
    for column in "estimate", "std_error":
        assert_allclose(found[column][2:], rest.table[column] * (plot < 3).mean(), rtol=1e-4)
    assert found["std_error"].is_null().to_list() == [False, True, False, False]
    models = ms.dredge(ms.glm("count ~ site + x + f", data, "poisson"))
    assert ms.slopes(models, "x").table["std_error"].item() > 0


def test_a_number_that_separates_has_no_slope():
    data = DATA.with_columns(seen=(x > 2) | ((x == 2) & (year % 2 == 0)))
    found = ms.slopes(ms.glm("seen ~ x + f", data, "binomial"))
    assert found.table["estimate"].is_null().to_list() == [True, False]
    assert "vertical" in str(found)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_slopes_and_bends_do_not_depend_on_a_predictors_origin(family):
    near = DATA.with_columns(height=np.array([3.0, 1, 4, 1.5, 9, 2.6])[plot])
    far = near.with_columns(pl.col("x", "height") + 1e9)
    found = [ms.slopes(ms.glm("count ~ x + f", data, family)).table for data in (near, far)]
    assert_frame_equal(*found, rel_tol=1e-5, abs_tol=0)
    fits = [ms.glm("count ~ height + plot + x", data, family) for data in (near, far)]
    bends = [ms.diagnose(fit).table.filter(check="linearity")["statistic"] for fit in fits]
    assert_allclose(*bends, rtol=1e-4)


def test_a_factor_in_an_offset_has_that_in_its_difference():
    plain = ms.glm("count ~ f + x", DATA, "poisson")
    shifted = ms.glm("count ~ f + x + offset(ifelse(f == 'u', 0, 1))", DATA, "poisson")
    assert_frame_equal(ms.slopes(shifted).table, ms.slopes(plain).table, rel_tol=1e-4)


def test_standardised_coefficients_of_a_table_are_those_of_its_rows():
    table = DATA.group_by("count", "x", "f").len()
    found = ms.standardised(ms.glm("count ~ x * f", table, "poisson", weights="len")).table
    expected = ms.standardised(ms.glm("count ~ x * f", DATA, "poisson")).table
    assert_frame_equal(found, expected, rel_tol=1e-5)


@pytest.mark.parametrize("function", [ms.pseudo_r2, ms.slopes, ms.standardised])
def test_a_beta_regressions_weights_count_rows(function):
    table = DATA.with_columns(share=1 / (1 + (-pl.col("y") / 5).exp()), times=plot % 4)
    found = ms.betareg("share ~ x + f", table, weights="times")
    expected = ms.betareg("share ~ x + f", table[np.repeat(np.arange(N), plot % 4)])
    assert_frame_equal(function(found).table, function(expected).table, rel_tol=1e-4)


@pytest.mark.parametrize("link", ["log", "inverse"])
@pytest.mark.parametrize("unit", [1e-3, 1.0, 1e3])
def test_a_quasi_fit_with_zeros_and_a_squared_variance_finds_the_group_means(link, unit):
    data = DATA.with_columns(pl.col("count") * unit)
    fit = ms.glm("count ~ plot", data, "quasi", link, variance="mu^2")
    y, means = data["count"].to_numpy(), data.select(pl.mean("count").over("plot"))["count"]
    assert_allclose(fit.fitted, means, rtol=1e-6)
    units = y / means - 1 - np.log(np.where(y > 0, y, 1) / means)
    assert fit.deviance == pytest.approx(2 * units.clip(0).sum(), rel=1e-6)


@pytest.mark.parametrize("unit", [1e-3, 1.0, 1e3])
def test_a_quasi_fit_with_zeros_has_the_limits_of_its_quasi_likelihood(unit):
    data = DATA.with_columns(pl.col("count") * unit)
    fit = ms.glm("count ~ 1", data, "quasi", "log", variance="mu^2")
    limits = fit.confint().table.select("lower", "upper").to_numpy()[0]
    away = limits - np.log(data["count"].mean())
    roots = np.sign(away) * np.sqrt(2 * N * (np.expm1(-away) + away) / fit.dispersion)
    assert_allclose(roots, stats.norm.ppf([0.025, 0.975]), rtol=1e-3)


@pytest.mark.parametrize("unit", [1e-3, 1.0, 1e3])
def test_quasi_fits_with_zeros_are_ranked_by_their_quasi_likelihoods(unit):
    data = DATA.with_columns(pl.col("count") * unit)
    fits = [ms.glm(f"count ~ {t}", data, "quasi", "log", variance="mu^2") for t in ("plot", 1)]
    y, means = DATA["count"], DATA.select(pl.mean("count").over("plot"))["count"]
    gain = (y / y.mean() + np.log(y.mean()) - y / means - means.log()).sum()
    expected = abs(2 * gain / 1.5 - 2 * (fits[0].rank - 1))
    for models in ms.dredge(fits[0], criterion="aic", c_hat=1.5), ms.aictab(fits, "aic", c_hat=1.5):
        assert models.table["delta"][1] == pytest.approx(expected, rel=1e-6)


def test_deviances_that_change_with_the_units_are_not_compared():
    def fit(terms, **options):
        return ms.glm(f"count ~ {terms}", data, "quasi", "log", variance="mu^2", **options)

    data = DATA.with_columns(w=pl.col("count").sign())
    for test in (
        lambda: ms.anova(fit("plot")),
        lambda: ms.anova(fit("plot"), type=2),
        lambda: ms.anova(fit(1), fit("plot")),
        lambda: ms.drop1(fit("plot")),
        lambda: ms.add1(fit(1), "~ . + plot"),
        lambda: ms.c_hat(fit("plot"), "deviance"),
        lambda: ms.cross_validate(fit("plot"), cost="deviance"),
    ):
        with pytest.raises(ms.ModselError, match="`count` has zeros"):
            test()
    assert np.isnan(fit("plot").explained_share)
    assert ms.anova(fit("plot", weights="w")).table.height == 2


@pytest.mark.parametrize("link", ["identity", "inverse", "sqrt", "log"])
def test_a_quasi_fit_is_refused_if_zeros_pull_a_mean_to_zero_without_end(link):
    data = DATA.with_columns(pl.col("count") * (plot > 0))
    with pytest.raises(ms.ModselError, match="does not converge"):
        ms.glm("count ~ plot", data, "quasi", link, variance="mu^2")


@pytest.mark.parametrize("link", ["identity", "inverse", "sqrt", "log"])
@pytest.mark.parametrize("unit", [1e-3, 1.0, 1e3])
@pytest.mark.parametrize("weight", [1e-5, 1e-9])
def test_a_small_weight_does_not_hide_a_level_of_zeros_in_a_quasi_fit(link, unit, weight):
    data = DATA.with_columns(pl.col("count") * unit * (plot > 0), w=np.where(plot, 1.0, weight))
    with pytest.raises(ms.ModselError, match="does not converge"):
        ms.glm("count ~ plot", data, "quasi", link, weights="w", variance="mu^2")


@pytest.mark.parametrize("link", ["inverse", "log"])
def test_a_quasi_fit_with_zeros_finds_the_mean_of_a_level_with_a_small_weight(link):
    data = DATA.with_columns(w=np.where(plot, 1.0, 1e-9))
    data = data.with_columns(pl.col("count") * np.where(plot, 1e3, 1.0))
    fit = ms.glm("count ~ plot", data, "quasi", link, weights="w", variance="mu^2")
    assert_allclose(fit.fitted, data.select(pl.mean("count").over("plot"))["count"], rtol=1e-3)
