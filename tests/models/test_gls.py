"""``gls`` against tightly converged nlme, and its refusals."""

import json
import pickle
import re
import tracemalloc
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import scipy
from numpy.testing import assert_allclose

import modsel as ms
from modsel.conventions import Conventions

FOLDER = Path(__file__).parents[2] / "reference_outputs" / "gls"
CASES = json.loads((FOLDER / "fits.json").read_text())
DATA = {
    k: pl.DataFrame(v, strict=False)
    for k, v in json.loads((FOLDER / "data.json").read_text()).items()
}
VISITS, SERIES, FIELD = DATA["visits"], DATA["series"], DATA["field"]
BY_YEAR, BY_SOIL = "corAR1(form = ~ year | site)", "varIdent(form = ~ 1 | soil)"


@cache
def fitted(name):
    case = CASES[name]
    options = {key: case[key] for key in ("correlation", "variance", "reml")}
    return ms.gls(case["formula"], DATA[case["data"]], **options)


@pytest.mark.parametrize("name", CASES)
def test_a_fit_matches_nlme(name):
    fit, r = fitted(name), CASES[name]

    assert (fit.k, fit.nobs) == (r["k"], r["nobs"])
    assert_allclose([fit.loglik, ms.aic(fit, reml=True)], [r["loglik"], r["aic"]], rtol=1e-8)
    assert_allclose(fit.tidy().drop("term"), r["coefficients"], rtol=1e-5)
    assert fit.sigma == pytest.approx(r["sigma"], rel=1e-6)
    assert_allclose(fit.residuals("normalized"), r["normalised"], atol=1e-6)
    for type, key in ((1, "sequential"), (3, "marginal")):
        assert_allclose(ms.anova(fit, type=type).table.drop("term"), r[key], rtol=1e-5, atol=1e-15)


@pytest.mark.parametrize("name", CASES)
def test_intervals_match_nlme(name):
    table = fitted(name).intervals().table.filter(pl.col("part") != "mean")

    assert_allclose(
        table["lower", "estimate", "upper"], CASES[name]["structure"], rtol=1e-4, atol=1e-5
    )


@pytest.mark.parametrize("name", CASES)
def test_the_printouts_are_those_of_nlme(name):
    fit = fitted(name)

    for key, result in (("fit", fit), ("summary", fit.summary()), ("anova", ms.anova(fit))):
        lines = [line for line in str(result).split("\n") if not line.startswith("Note:")]
        assert lines == CASES[name][f"{key}_text"]


def test_coefficients_are_abbreviated_together_as_in_nlme():
    rng = np.random.default_rng(1)
    data = {"y": rng.normal(size=40), "pressure": rng.normal(size=40), "QB": [200, 300] * 20}
    text = str(ms.gls("y ~ poly(pressure, 3) * factor(QB)", data).summary())
    assert "(Intr) pl(,3)1 pl(,3)2 pl(,3)3 f(QB)3" in text


@pytest.mark.parametrize("reml", [True, False])
def test_means_have_the_degrees_of_freedom_of_the_same_mixed_model(reml):
    own = ms.gls("y ~ x + soil", VISITS, "corCompSymm(form = ~ 1 | site)", reml=reml)
    mixed = ms.lmer("y ~ x + soil + (1 | site)", VISITS, reml)
    found, want = (ms.emmeans(fit, "soil") for fit in (own, mixed))
    assert_allclose(found.table["df"], want.table["df"], rtol=1e-5)
    assert_allclose(found.pairs().table["df"], want.pairs().table["df"], rtol=1e-5)
    assert found.table["df"].max() < own.df_residual / 2


def test_two_means_with_unequal_variances_are_compared_by_welchs_test():
    fit = ms.gls("y ~ factor(burnt)", VISITS, variance="varIdent(form = ~ 1 | burnt)")
    samples = (part["y"] for part in VISITS.partition_by("burnt"))
    welch = scipy.stats.ttest_ind(*samples, equal_var=False)
    found = ms.emmeans(fit, "burnt").pairs().table
    assert_allclose(found["df", "p_value"].row(0), [welch.df, welch.pvalue], rtol=1e-5)


def test_no_start_is_needed_where_no_gap_is_1():
    fit = ms.gls("y ~ x", SERIES, "corAR1(form = ~ even)")
    stalled = ms.gls("y ~ x", SERIES, "corAR1(form = ~ even)", conventions=Conventions(as_r=True))

    assert fit.loglik == pytest.approx(CASES["no gap of 1"]["loglik"], abs=1e-7)
    assert stalled.correlation == {"Phi1": 0.0}
    assert stalled.loglik == pytest.approx(ms.gls("y ~ x", SERIES).loglik)


def test_only_the_conventions_of_r_take_rows_for_times():
    fit = ms.gls("y ~ x + t", SERIES, "corAR1()", conventions=(conventions := Conventions(True)))

    assert fit.loglik == pytest.approx(CASES["series"]["loglik"], abs=1e-7)
    assert "order of the rows" in conventions.cautions[0]


def test_a_start_leads_to_a_lower_maximum_only_under_the_conventions_of_r():
    r, conventions = json.loads((FOLDER / "lower_maximum.json").read_text()), Conventions(as_r=True)

    fit = ms.gls("y ~ x", FIELD, r["correlation"])
    replayed = ms.gls("y ~ x", FIELD, r["correlation"], conventions=conventions)

    assert fit.loglik == pytest.approx(CASES["spherical"]["loglik"])
    assert replayed.loglik == pytest.approx(r["loglik"])
    assert "lower maximum" in conventions.cautions[0]


def test_a_range_that_grows_without_end_gives_the_limit_of_the_likelihood():
    sloping = FIELD.with_columns(pl.col("y") + pl.col("east") / 10)
    huge = "corExp(c(1e6, 1e-5), form = ~ east + north, nugget = TRUE, fixed = TRUE)"

    with pytest.warns(ms.ModselWarning, match="rises to a limit as `range`"):
        fit = ms.gls("y ~ x", sloping, "corExp(form = ~ east + north, nugget = TRUE)")

    assert fit.loglik > ms.gls("y ~ x", sloping, huge).loglik
    assert fit.intervals().table.filter(part="sigma")["upper"].to_list() == [None]


def test_without_a_structure_it_is_lm():
    formula = "y ~ x + I(2 * x) + soil + offset(day / 100)"
    fit, linear = ms.gls(formula, VISITS, reml=False), ms.lm(formula, VISITS)

    assert (fit.k, fit.loglik) == (linear.k, pytest.approx(linear.loglik))
    assert_allclose(fit.tidy().drop("term"), linear.tidy().drop("term"), rtol=1e-8)
    assert_allclose(
        fit.predict(VISITS, interval="prediction"), linear.predict(VISITS, interval="prediction")
    )


@pytest.mark.parametrize("name", ["combined", "power of the mean", "exponential, blocks"])
def test_units_and_the_order_of_rows_change_nothing(name):
    case, fit = CASES[name], fitted(name).by_ml()
    data = DATA[case["data"]].sample(fraction=1.0, shuffle=True, seed=1)
    data = data.with_columns(pl.col("^(x|east|north)$") * 1e6).lazy()

    other = ms.gls(case["formula"], data, case["correlation"], case["variance"], reml=False)

    assert other.loglik == pytest.approx(fit.loglik, abs=1e-7)
    assert_allclose(other.statistics, fit.statistics, rtol=1e-6)


def test_dates_count_days():
    dated = SERIES.with_columns(pl.col("t").cast(pl.Date).alias("date"))

    fit = ms.gls("y ~ x + t", dated, "corAR1(~ date)")

    assert fit.loglik == pytest.approx(CASES["series"]["loglik"], abs=1e-7)


def test_criteria_refit_by_ml():
    fit = fitted("gaps, strata")

    assert ms.aic(fit) == pytest.approx(
        16 - 2 * ms.gls("y ~ x + soil", VISITS, BY_YEAR, BY_SOIL, False).loglik
    )


def test_structures_are_compared_by_reml_and_terms_by_ml():
    plain, full = fitted("independent"), fitted("gaps, strata")
    fewer = full.update("~ . - soil")

    structures, terms = ms.anova(plain, full), ms.anova(full, fewer)

    gain = CASES["gaps, strata"]["loglik"] - CASES["independent"]["loglik"]
    assert structures.table["statistic", "df"].row(1) == (pytest.approx(2 * gain), 3)
    assert str(structures).split("\n")[0].split() == [
        "Model",
        "df",
        "AIC",
        "BIC",
        "logLik",
        "Test",
        "L.Ratio",
        "p-value",
    ]
    assert terms.table["statistic"][1] == pytest.approx(
        2 * (full.by_ml().loglik - fewer.by_ml().loglik)
    )
    assert "refitted by maximum likelihood" in str(terms)
    assert "not nested" in str(ms.anova(fitted("exponential"), fitted("Gaussian")))


def test_draws_have_the_fitted_covariance():
    fit = fitted("gaps, strata")
    years, sites = VISITS["year"].to_numpy(), VISITS["site"].to_numpy()
    sd = fit.sigma * VISITS["soil"].replace_strict(fit.variance).to_numpy()
    expected = fit.correlation["Phi1"] ** abs(years[:, None] - years) * (sites[:, None] == sites)

    draws = (fit.simulate(np.random.default_rng(1), 20_000) - fit.fitted) / sd

    assert_allclose(draws.T @ draws / len(draws), expected, atol=0.05)


def test_draws_need_little_more_memory_than_they_fill():
    fit = fitted("gaps, strata")
    tracemalloc.start()
    draws = fit.simulate(np.random.default_rng(1), 5_000_000 // fit.nobs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 1.5 * draws.nbytes


@pytest.mark.parametrize("name", ["crossed strata", "exponent of the mean", "power by group"])
def test_densities_of_independent_rows_add_up_to_the_likelihood(name):
    fit = fitted(name).by_ml()

    assert fit.log_density(None).sum() == pytest.approx(fit.loglik)
    assert_allclose(fit.log_density(VISITS.reverse())[::-1], fit.log_density(None), rtol=1e-6)


def test_resampling_draws_whole_groups_and_keeps_their_copies_apart():
    fit = fitted("gaps, strata").by_ml()
    units = fit.model.units(fit.frame)

    twice = np.tile(np.arange(fit.nobs), 2)
    doubled = [fit.model.fit(draw(twice)).loglik for draw in (fit.frame.take, fit.frame.resample)]

    assert VISITS.select("site", unit=units).n_unique() == len(set(units)) == 12
    assert doubled == pytest.approx([2 * fit.loglik] * 2)


def test_one_series_is_resampled_in_stretches():
    fit = fitted("series")

    assert fit.model.units(fit.frame).tolist() == np.repeat(np.arange(10), 7).tolist()


def test_a_fit_pickles():
    fit = fitted("combined")

    copy = pickle.loads(pickle.dumps(fit))

    assert str(copy.summary()) == str(fit.summary())
    assert copy.by_ml().loglik == fit.by_ml().loglik


def test_a_correlation_at_its_limit_is_named():
    with pytest.warns(ms.ModselWarning, match="`corCAR1` is estimated as zero"):
        fit = ms.gls("swing ~ x", SERIES, "corCAR1(form = ~ t)")

    assert fit.correlation == {"Phi": 0.0}
    assert fit.loglik == pytest.approx(ms.gls("swing ~ x", SERIES).loglik)
    assert fit.intervals().table.filter(part="correlation")["lower"].to_list() == [None]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"correlation": "corAR1(form = ~ 1 | site)"}, "names no time"),
        ({"correlation": "corExp()"}, "names no coordinates"),
        ({"correlation": "corAR1(form = ~ year | soil)"}, "have the same `year`"),
        ({"correlation": "corGaus(form = ~ year)"}, "nugget = TRUE"),
        ({"correlation": "corAR1(form = ~ day | site)"}, "Use `corCAR1`"),
        ({"correlation": "corAR1(form = ~ site)"}, "holds text"),
        ({"correlation": "corAR1(form = ~ yaer | site)"}, "Did you mean `year`?"),
        ({"correlation": "corAR1(form = ~ year | stie)"}, "Did you mean `site`?"),
        ({"correlation": "corCompSymm()"}, "in one group"),
        ({"correlation": "corCompSymm(form = ~ 1 | site/year)"}, "no correlation to estimate"),
        ({"correlation": "corCompSymm(form = ~ 1 | soil)"}, "fits equally well"),
        ({"correlation": "corCompSymm(form = ~ 1 | soil)", "reml": False}, "has no maximum"),
        ({"correlation": "corARMA(p = 2)"}, "modsel fits `corCompSymm`"),
        ({"correlation": "corAR1(runif(1), ~ year | site)"}, "is not a number"),
        ({"correlation": "corAR1(2, ~ year | site)"}, "between -1 and 1"),
        ({"correlation": "corAR1(from = ~ year)"}, "Did you mean `form`?"),
        ({"correlation": "corExp(form = ~ day, fixed = TRUE)"}, "without giving them"),
        ({"correlation": BY_SOIL}, "Give it as `variance`"),
        ({"correlation": 0.5}, "must be text"),
        ({"variance": "varIdent(form = ~ soil)"}, "names no strata"),
        ({"variance": "varIdent(form = ~ 1 | day)"}, "only one row"),
        ({"variance": "varPower(form = ~ year - 2005)"}, "is 0 in row"),
        ({"variance": "varComb(varExp(~ x), varExp(~ 2 * x))"}, "cannot be told"),
        ({"variance": "varIdent(~ 1 | soil, fixed = c(peat = 2))"}, "no stratum"),
        ({"formula": "y ~ x + (1 | site)"}, "no random term"),
        ({"formula": "I(2 * x) ~ x"}, "every row exactly"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(ms.ModselError, match=re.escape(words)):
        ms.gls(**{"formula": "y ~ x + soil", "data": VISITS, **options})
