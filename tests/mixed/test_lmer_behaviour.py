"""What holds for every linear mixed model, what is refused, and the workflow around `lmer`."""

import pickle

import numpy as np
import polars as pl
import pytest
import scipy
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import modsel as ms
from modsel.conventions import Conventions
from modsel.models.candidates import Candidates, candidates_for
from modsel.numerics.mixed import blocked

pytestmark = pytest.mark.filterwarnings("ignore:The fit is singular")

SEEDS = st.integers(0, 10**6)
RANDOM = st.sampled_from(["(1 | g)", "(x | g)", "(x || g)", "(1 | g/h)", "(x | g) + (1 | h)"])


def grouped(seed=1, rows=120, groups=12, spread=1.0):
    rng = np.random.default_rng(seed)
    g, h, f = (
        rng.integers(groups, size=rows),
        rng.integers(4, size=rows),
        rng.integers(3, size=rows),
    )
    x, z = rng.normal(size=(2, rows))
    effects = spread * rng.normal(size=(3, groups))
    y = x + f + effects[0, g] + effects[1, g] * x / 2 + effects[2, h] + rng.normal(size=rows)
    columns = {"y": y, "x": x, "z": z, "g": g, "h": h, "f": np.array(["a", "b", "c"])[f]}
    return pl.DataFrame(columns | {"w": rng.uniform(0.5, 2, rows)})


@settings(max_examples=12)
@given(SEEDS, RANDOM)
def test_units_and_the_order_of_rows_do_not_matter(seed, random):
    data, formula = grouped(seed), f"y ~ x + z + {random}"
    shift = 0 if "||" in random else 1e4
    changed = data.sample(fraction=1, shuffle=True, seed=seed).with_columns(
        x=(pl.col("x") + shift) * 1e6,
        z=pl.col("z") * 1e-7,
        y=pl.col("y") * 1e5,
        w=pl.col("w") * 1e9,
    )
    one, other = (ms.lmer(formula, d, reml=False, weights="w") for d in (data, changed))
    assert_allclose(other.loglik + 120 * np.log(1e5), one.loglik, rtol=0, atol=1e-7)
    assert_allclose(other.statistics[1:], one.statistics[1:], rtol=1e-5, atol=1e-6)
    assert_allclose(other.tidy()["df"][1:], one.tidy()["df"][1:], rtol=1e-4)
    assert one.singular == other.singular


@settings(max_examples=8)
@given(SEEDS)
def test_a_variance_of_zero_gives_the_linear_model(seed):
    centred = [pl.col(name) - pl.col(name).mean().over("g") for name in ("y", "x")]
    data = grouped(seed).with_columns(centred)
    with pytest.warns(ms.ModselWarning, match=r"singular: `\(1 \| g\)` has a variance of 0"):
        mixed = ms.lmer("y ~ x + (1 | g)", data)
    plain = ms.lm("y ~ x", data)
    assert_allclose(mixed.std_errors, plain.std_errors, rtol=1e-10)
    assert_allclose(mixed.tidy()["df"], 118)
    assert_allclose(ms.aic(mixed), ms.aic(plain) + 2, rtol=1e-12)


@settings(max_examples=6)
@given(SEEDS, RANDOM, st.sampled_from(["x * f + z", "0 + f + x + I(x - z) + z + offset(w)"]))
def test_a_batched_search_equals_its_refits(seed, random, fixed):
    fit = ms.lmer(f"y ~ {fixed} + {random}", grouped(seed), weights="w" if seed % 2 else None)
    batched = candidates_for(fit)
    present = np.random.default_rng(seed).random((6, len(batched.terms))) < 0.6
    present[0] = True
    quick = batched.scores(present)
    slow = Candidates(batched.fit, batched.terms, batched.scope).scores(present)
    assert type(batched) is not Candidates
    assert_allclose(quick.loglik, slow.loglik, rtol=0, atol=1e-8)
    assert (quick.k.tolist(), quick.rank.tolist()) == (slow.k.tolist(), slow.rank.tolist())


def test_many_rows_give_one_fit_whether_or_not_the_columns_need_care():
    data = grouped(rows=40_000, groups=300)
    fits = [ms.lmer(f"y ~ {x} + f + (x | g)", data, weights="w") for x in ("x", "I(x + 2000)")]
    assert_allclose(fits[0].loglik, fits[1].loglik, rtol=0, atol=1e-7)
    assert_allclose(fits[0].statistics[1:], fits[1].statistics[1:], rtol=1e-9)


@pytest.mark.parametrize("random", ["(z + x | g)", "(f + x || g)", "(0 + poly(z, 2) | g)"])
def test_columns_that_are_both_fixed_and_random_are_summed_once_with_one_result(random):
    data = grouped(rows=17_000, groups=100).with_columns(x2="x", z2="z")
    fixed = ["f + x + poly(z, 2)", "f + x2 + poly(z2, 2)"]
    one, other = (ms.lmer(f"y ~ {terms} + {random}", data, weights="w") for terms in fixed)
    assert_allclose(one.loglik, other.loglik, rtol=0, atol=1e-7)
    assert_allclose(one.statistics, other.statistics, rtol=1e-7)


def test_a_long_list_of_groups_starts_a_new_line_as_in_r():
    data = grouped().rename({"g": "the_plot_in_the_forest", "h": "the_observer_of_the_plot"})
    fit = ms.lmer("y ~ (1 | the_plot_in_the_forest) + (1 | the_observer_of_the_plot)", data)
    lines = [line.rstrip() for line in str(fit).splitlines()]
    assert lines[lines.index("Number of obs: 120, groups:") + 1].startswith("the_plot_in")


def test_a_search_pools_groups_of_one_size():
    data = grouped(rows=600, groups=150)
    best = ms.dredge(ms.lmer("y ~ x + z + (1 | g)", data)).table["loglik"].max()
    assert_allclose(best, ms.lmer("y ~ x + z + (1 | g)", data, reml=False).loglik, rtol=1e-12)


@pytest.mark.parametrize("ratio", [1e2, 1e6])
def test_a_large_variance_between_groups_costs_no_accuracy(ratio):
    rng = np.random.default_rng(1)
    y = ratio * rng.normal(size=(10, 1)) + rng.normal(size=(10, 4))
    fit = ms.lmer("y ~ (1 | g)", {"y": y.ravel(), "g": np.arange(40) // 4})
    within = y.var(axis=1, ddof=1).mean()
    expected = [y.mean(axis=1).var(ddof=1) - within / 4, within]
    assert_allclose(ms.var_corr(fit).table["vcov"], expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x", "no random term"),
        ("f ~ x + (1 | g)", "holds text"),
        ("I(2 * x) ~ x + (1 | g)", "perfectly"),
        ("I(g^2) ~ x + (1 | g)", "residual variance goes to 0"),
        ("I(g^2 + h) ~ x + (1 | g) + (1 | h)", "residual variance goes to 0"),
        ("y ~ factor(g) + (1 | g)", "either fixed or random"),
        ("y ~ x + (1 | site)", "no column `site`"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, message):
    with pytest.raises(ms.ModselError, match=message):
        ms.lmer(formula, grouped())


@pytest.fixture(scope="module")
def fit():
    return ms.lmer("y ~ x + f + (x | g)", grouped())


def test_new_groups_need_a_choice(fit):
    new = pl.DataFrame({"x": [2.0, None], "f": ["a", "b"], "g": [99, 1], "y": [1.0, 1.0]})
    with pytest.raises(ms.ModselError, match=r'`99`.*random="zero"'):
        fit.predict(new)
    row = fit.predict(new.drop("g"), interval="prediction", random="zero")
    assert row["fit"].is_null().to_list() == [False, True]
    mean, (a, b, ab, residual) = fit.estimates[:2] @ [1, 2], ms.var_corr(fit).table["vcov"]
    variance = a + 4 * ab + 4 * b + residual
    assert_allclose(row["fit"][0], mean)
    assert_allclose(fit.log_density(new)[0], scipy.stats.norm.logpdf(1, mean, variance**0.5))
    multiple = (row["upper"][0] - mean) / (variance + row["se"][0] ** 2) ** 0.5
    assert 1.96 < multiple < 2.3


def test_draws_have_the_models_covariance():
    fit = ms.lmer("y ~ x + (1 | g)", grouped(), weights="w")
    draws, groups = fit.simulate(np.random.default_rng(1), 4000), grouped()["g"].to_numpy()
    between, within = ms.var_corr(fit).table["vcov"]
    expected = between * (groups == groups[:, None]) + np.diag(within / fit.observed.weights)
    assert np.abs(np.cov(draws.T) - expected).max() < 0.12 * expected.max()


def test_bootstrap_limits_are_those_of_separate_refits(fit):
    found = fit.confint(0.8, "bootstrap", draws=9, seed=3).table
    refits = [
        fit.update(data=grouped().with_columns(y=y))
        for y in fit.simulate(np.random.default_rng(3), 9)
    ]
    values = np.array([[*ms.var_corr(one).table["sdcor"], *one.estimates] for one in refits])
    assert_allclose(found["lower"], values.min(axis=0), atol=1e-6)
    assert_allclose(found["upper"], values.max(axis=0), atol=1e-6)


def test_a_profile_limit_is_where_the_likelihood_has_fallen(fit):
    upper = fit.confint().table.filter(term="x")["upper"].item()
    held = ms.lmer(f"y ~ f + offset({upper!r} * x) + (x | g)", grouped(), reml=False)
    assert_allclose(2 * (fit.by_ml().loglik - held.loglik), 3.841458820694124, rtol=1e-6)


def test_a_variances_limit_is_where_the_dense_likelihood_has_fallen():
    data = grouped(rows=60)
    fit = ms.lmer("y ~ 1 + (x | g)", data, reml=False)
    limits, z = fit.confint(0.5), np.column_stack([np.ones(60), data["x"]])
    same = data["g"].to_numpy() == data["g"].to_numpy()[:, None]

    def deviance(free, held, value):
        a, b, correlation, sigma, mean = np.insert(free, held, value)
        covariance = [[a * a, a * b * correlation], [a * b * correlation, b * b]]
        total = z @ covariance @ z.T * same + sigma**2 * np.eye(60)
        left = data["y"].to_numpy() - mean
        return np.linalg.slogdet(2 * np.pi * total)[1] + left @ np.linalg.solve(total, left)

    for held, value in enumerate(limits.lower[:4]):
        start = np.delete(limits.estimates, held)
        bounds = np.delete([(0, 9), (0, 9), (-1, 1), (0.1, 9), (-9, 9)], held, axis=0)
        least = scipy.optimize.minimize(
            deviance, start, (held, value), bounds=bounds, tol=1e-12
        ).fun
        assert_allclose(least + 2 * fit.loglik, scipy.stats.chi2.ppf(0.5, 1), rtol=1e-5)


def test_a_variance_that_may_be_zero_has_limits_from_zero():
    table = ms.lmer("y ~ x + (z | g)", grouped()).confint().table
    assert table["lower"][1:3].to_list() == [0, -1]
    assert (table["upper"][1] > 0, table["upper"][2]) == (True, 1)


def test_a_small_variance_beside_a_huge_one_leaves_their_correlation_free():
    rng, g, x = np.random.default_rng(3), np.arange(600) % 60, np.arange(600) // 60
    y = 0.15 * rng.normal(size=60)[g] + 50 * rng.normal(size=60)[g] * x + rng.normal(size=600)
    data = {"y": y, "x": x, "g": g}
    fit, without = (ms.lmer(f"y ~ x + ({e} | g)", data, reml=False) for e in ("x", "0 + x"))
    limits = fit.confint()
    assert 2 * (fit.loglik - without.loglik) < 3.84
    assert (limits.lower[0], limits.lower[2], limits.upper[2]) == (0, -1, 1)


def test_a_maximum_stands_though_a_restart_heads_for_a_perfect_fit():
    y, h = [0.9, 5.7, 10.1, 1.5, 0.7, 0.6, 0, -2, -2], [2, 0, 0, 2, 5, 1, 4, 0, 5]
    data = {"y": y, "x": [0, 1, 2] * 3, "g": np.arange(9) // 3, "h": h}
    # This is lme4's log-likelihood.
    assert_allclose(ms.lmer("y ~ x + (1 | g/h)", data, reml=False).loglik, -22.836516588, atol=1e-7)


def test_exponentiated_limits_have_the_base_of_the_responses_logarithm():
    fit = ms.lmer("log10(w) ~ x + (1 | g)", grouped())
    plain, ratios = (fit.tidy(True, flag)["estimate", "lower", "upper"] for flag in (False, True))
    assert_allclose(ratios, 10 ** plain.to_numpy())


def test_the_higher_maximum_is_found_where_slopes_within_and_between_groups_conflict():
    rng, g = np.random.default_rng(1), np.arange(180) // 6
    between, within = 30 * rng.normal(size=30)[g], rng.normal(size=180)
    y = between - within + 0.3 * rng.normal(size=180)
    data = {"y": y, "x": between + within, "g": g, "t": np.arange(180) % 6, "h": np.arange(180) % 9}
    fits = [ms.lmer(f"y ~ x + {r}", data) for r in ("(1 | g)", "(t | g)", "(1 | g) + (1 | h)")]
    fits += [ms.gls("y ~ x", data, f"{kind}(form = ~ t | g)") for kind in ("corCompSymm", "corAR1")]
    assert_allclose([fit.coef["x"] for fit in fits], -1, atol=0.1)
    # These are lme4's log-likelihoods, from `start = list(theta = 100)` and from its default.
    as_r = ms.lmer("y ~ x + (1 | g)", data, conventions=Conventions(as_r=True))
    assert_allclose([fits[0].loglik, as_r.loglik], [-204.4590463233, -379.31055478741], atol=1e-7)
    assert_allclose(ms.dredge(fits[0]).table["loglik"].max(), fits[0].by_ml().loglik)


def test_a_variance_is_tested_at_its_boundary():
    data = grouped(4, spread=0.3)
    fit = ms.lmer("y ~ x + f + (1 | g)", data)
    _, (statistic, p_value) = ms.ranova(fit).table["statistic", "p_value"].rows()
    assert_allclose(p_value, scipy.stats.chi2.sf(statistic, 1) / 2)
    assert 0.01 < p_value < 0.3
    assert_allclose(ms.ranova(fit, "bootstrap").table["p_value"][1], p_value, rtol=0.4)
    last = ms.anova(ms.lm("y ~ x + f", data), fit).table.row(1, named=True)
    assert_allclose(last["p_value"], scipy.stats.chi2.sf(last["statistic"], 1) / 2)


def test_a_fit_and_its_results_pickle_and_plot(fit):
    for result in (fit, fit.summary(), ms.ranef(fit), ms.var_corr(fit), ms.ranova(fit)):
        assert str(pickle.loads(pickle.dumps(result))) == str(result)
    assert [axes.get_title() for axes in ms.ranef(fit).plot().axes] == ["(Intercept) | g", "x | g"]
    with pytest.raises(ms.ModselError, match="has none"):
        ms.ranef(ms.lm("y ~ x", grouped()))


@pytest.mark.parametrize("type", [2, 3])
def test_tests_of_terms_do_not_depend_on_the_contrasts(type):
    fits = [
        ms.lmer("y ~ f * factor(h) + x:f + (1 | g)", grouped(), contrasts=contrasts)
        for contrasts in (None, {"f": "sum", "factor(h)": "helmert"})
    ]
    assert fits[0].names != fits[1].names
    assert_allclose(*(ms.anova(fit, type=type).table["statistic"] for fit in fits), rtol=1e-7)


def test_rs_conventions_keep_a_factors_correlations_after_a_double_bar():
    conventions = Conventions(as_r=True)
    as_r = ms.lmer("y ~ x + (f || g)", grouped(), conventions=conventions)
    assert (as_r.k, ms.lmer("y ~ x + (f || g)", grouped()).k) == (10, 6)
    assert_allclose(as_r.loglik, ms.lmer("y ~ x + (f | g)", grouped()).loglik, rtol=1e-8)
    assert "keeps the correlations" in conventions.cautions[0]


def test_a_scan_gives_the_same_fit(fit, tmp_path):
    grouped().write_parquet(tmp_path / "data.parquet")
    scanned = ms.lmer(fit.formula, pl.scan_parquet(tmp_path / "data.parquet"))
    assert_allclose(scanned.fitted, fit.fitted)


def test_a_maximum_within_the_range_gives_way_to_a_higher_one_at_zero():
    # Two large groups agree and the single rows do not, so the likelihood has two maxima.
    g = np.repeat(np.arange(10), [20, 20, *[1] * 8])
    y = np.append(np.tile([-1.0, 1.0], 20), np.tile([-1.8, 1.8], 4))
    fit = ms.lmer("y ~ (1 | g)", {"y": y, "g": g}, reml=False)
    assert fit.singular
    assert_allclose(fit.loglik, ms.lm("y ~ 1", {"y": y}).loglik, rtol=1e-12)


def test_two_variances_that_share_one_degree_of_freedom_are_refused():
    rng, site = np.random.default_rng(1), np.arange(30) % 3
    data = {"y": rng.normal(size=30) + 3 * site**2, "site": site, "region": site // 2}
    data["height"] = np.array([1.0, 4.0, 2.0])[site]
    assert np.isfinite(ms.lmer("y ~ 1 + (1 | region/site)", data).loglik)
    with pytest.raises(ms.ModselError, match="cannot tell the variances of"):
        ms.lmer("y ~ height + (1 | region/site)", data)


def test_a_draw_with_no_maximum_does_not_stop_a_bootstrap():
    rng = np.random.default_rng(37)
    g, h = rng.integers([[12], [20]], size=(2, 24))
    y = 3 * rng.normal(size=12)[g] + rng.normal(size=20)[h] + rng.normal(size=24)
    fit = ms.lmer("y ~ 1 + (1 | g) + (1 | h)", {"y": y, "g": g, "h": h})
    limits = fit.confint(method="bootstrap", draws=40)
    assert limits.lower[-1] < fit.estimates[0] < limits.upper[-1]


@pytest.mark.parametrize(
    "random",
    ["(1 | top/g)", "(1 | g) + (1 | h)", "(x | g) + (1 | h)", "(1 | g) + (x | h) + (1 | top)"],
)
@pytest.mark.parametrize("sparse", [False, True])
def test_a_search_with_several_groupings_equals_its_refits(random, sparse, monkeypatch):
    monkeypatch.setattr(blocked, "ALWAYS_DENSE", 10 if sparse else 130)
    rng = np.random.default_rng(4)
    g, (x, noise) = rng.integers(160, size=900), rng.normal(size=(2, 900))
    h = g % 10 * 4 + rng.integers(4, size=900)
    a, b = rng.normal(size=160)[g], rng.normal(size=40)[h]
    y = x * (1 + np.sin(g) / 2 + np.sin(h) / 2) + a + b + np.cos(g) + np.cos(h) + g % 40 / 9 + noise
    data = {"y": y, "x": x, "a": a, "b": b, "g": g, "h": h, "top": g % 40}
    models = ms.dredge(ms.lmer(f"y ~ x + a + b + {random}", data))
    refits = [models[name].loglik for name in models.table["model"]]
    assert models.table["loglik"].to_list() == pytest.approx(refits, abs=1e-6, rel=0)
