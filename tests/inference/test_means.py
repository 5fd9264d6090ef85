"""Marginal means, trends, effects and slopes: against R, and against predictions made by hand."""

import json
import pickle
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import modsel as ms
from modsel.conventions import Conventions
from modsel.numerics.studentised_range import range_quantile, range_tail
from modsel.resources import REFERENCE_OUTPUTS


def golden(name):
    return json.loads((REFERENCE_OUTPUTS / "means" / f"{name}.json").read_bytes())


def table(name):
    return pl.read_csv(REFERENCE_OUTPUTS / "data" / f"{name}.csv")


def fitted(case, **options):
    if "family" in case:
        options |= {"family": case["family"], "link": case.get("link")}
    return (ms.glm if "family" in case else ms.lm)(case["formula"], table(case["data"]), **options)


@pytest.fixture(scope="module")
def plots():
    rng = np.random.default_rng(3)
    x, z = rng.lognormal(size=120), rng.normal(size=120)
    f, g = rng.choice(["bog", "fen", "wood"], 120), rng.choice(["a", "b"], 120)
    eta = 0.5 * np.log(x) + 0.3 * z * (f == "fen") + 0.4 * (g == "b")
    columns = {"x": x, "z": z, "f": f, "g": g, "site": rng.integers(0, 10, 120).astype(str)}
    return pl.DataFrame(columns | {"y": eta + rng.normal(size=120), "n": rng.poisson(np.exp(eta))})


@pytest.mark.parametrize("name", golden("means"))
def test_means_and_pairs_match_emmeans(name):
    case = golden("means")[name]
    fit = fitted(case, conventions=Conventions(as_r=name == "trend of a curve"))
    if "slope" in case:
        means = ms.emtrends(fit, case["slope"], by=case["of"])
    else:
        means = ms.emmeans(fit, case["of"], by=case.get("by"), at=case.get("at"))
    pairs = means.pairs(case.get("adjust", "tukey")).table
    assert pairs["contrast"].to_list() == case["contrast"]
    for column, expected in case["means"].items():
        assert_allclose(means.table[column], expected, rtol=1e-7, err_msg=column)
    for column in ("estimate", "std_error", "statistic", "p_value"):
        assert_allclose(pairs[column], case["pairs"][column], rtol=1e-6, err_msg=column)
    # R finds Tukey's quantile to four decimals.
    for column in ("lower", "upper"):
        gap = (pairs[column] - np.array(case["pairs"][column])).abs() / pairs["std_error"]
        assert gap.max() < 1e-4


def test_tukeys_distribution_matches_r():
    r = golden("tukey")
    for q, means, df, tail in zip(r["q"], r["means"], map(float, r["df"]), r["tail"], strict=True):
        assert range_tail(q, means, df) == pytest.approx(tail, rel=1e-7)
        assert range_tail(range_quantile(0.95, means, df), means, df) == pytest.approx(0.05, 1e-8)


@pytest.mark.parametrize(("low", "high"), [(2, 1e6), (8, 60), (300, 300 + 1e-9)])
def test_tukeys_quantiles_for_many_df_at_once(low, high):
    dfs = np.geomspace(low, high, 200)
    assert_allclose(range_tail(range_quantile(0.95, 40, dfs), 40, dfs), 0.05, rtol=1e-7)


def test_the_range_of_two_means_is_students_t_far_into_the_tail():
    from scipy.special import stdtr

    for df in (1, 2.5, 40, 1e6):
        q = np.array([0.1, 3, 12, 30])
        assert_allclose(range_tail(q, 2, df), 2 * stdtr(df, -q / np.sqrt(2)), rtol=1e-6)


@pytest.mark.parametrize("name", golden("type_three"))
def test_type_three_tests_match_car_under_sum_contrasts(name):
    case = golden("type_three")[name]
    assert str(ms.anova(fitted(case), type=3)).splitlines() == case["text"]
    factors = [term for term in fitted(case).terms if ":" not in term and term != "wt"]
    coef = fitted(case, contrasts=dict.fromkeys(factors, "sum")).coef
    assert coef == pytest.approx(case["coefficients"], rel=1e-9)


def test_a_trend_is_the_derivative_and_not_a_chord(plots):
    fit = ms.lm("y ~ log(x)", plots)
    expected = fit.coef["log(x)"] / plots["x"].mean()
    assert ms.emtrends(fit, "x").table["estimate"].item() == pytest.approx(expected, rel=1e-8)


def test_many_factors_need_no_full_grid():
    rng = np.random.default_rng(1)
    data = {f"f{i}": rng.choice(list("abcde"), 400) for i in range(14)} | {
        "y": rng.normal(size=400)
    }
    fit = ms.lm("y ~ .", data)
    others = sum(value for name, value in fit.coef.items() if name[:2] not in ("f0", "(I")) / 5
    first = ms.emmeans(fit, "f0").table["estimate"][0]
    assert first == pytest.approx(fit.coef["(Intercept)"] + others)


def test_an_effect_is_a_prediction_on_the_original_scales(plots):
    fit = ms.lm("log(x) ~ z * f + y", plots)
    curves = ms.effects(fit, "z").table
    assert curves.columns[:2] == ["z", "f"]
    new = curves.select("z", "f", y=plots["y"].mean())
    expected = fit.predict(new, interval="confidence")
    original = fit.predict(new, "original", "confidence")
    for column in ("fit", "lower", "upper"):
        assert_allclose(curves[column], expected[column].exp())
        assert_allclose(original[column], expected[column].exp())


def test_slopes_are_mean_derivatives_and_mean_differences(plots):
    fit = ms.glm("n ~ log(x) + z + g", plots, "poisson")
    found, mu = ms.slopes(fit).table, fit.fitted
    assert found["term"].to_list() == ["x", "z", "gb"]
    at = [fit.predict(plots.with_columns(g=pl.lit(level)))["fit"].mean() for level in "ab"]
    expected = [np.mean(mu * fit.coef["log(x)"] / plots["x"].to_numpy()), mu.mean() * fit.coef["z"]]
    assert_allclose(found["estimate"], [*expected, at[1] - at[0]], rtol=1e-7)
    gradient = fit.coef["z"] * fit.design.columns() @ mu / len(mu) + mu.mean() * np.eye(4)[2]
    assert found["std_error"][1] == pytest.approx(np.sqrt(gradient @ fit.vcov @ gradient), rel=1e-7)


def test_slopes_do_not_depend_on_centring_or_coding(plots):
    plain = ms.slopes(ms.glm("n ~ x * z + f", plots, "poisson")).table
    other = ms.slopes(ms.glm("n ~ 0 + scale(x) * I(z - 5) + f", plots, "poisson")).table
    assert_allclose(
        other.select("estimate", "std_error"), plain.select("estimate", "std_error"), 1e-5
    )


def test_a_dates_slope_is_per_day():
    days = [date(2024, 1, 1) + timedelta(i) for i in range(30)]
    fit = ms.lm("y ~ day", {"day": days, "y": np.arange(30.0) + np.arange(30) % 3})
    assert ms.slopes(fit).table["estimate"].item() == pytest.approx(fit.coef["day"])
    assert ms.effects(fit, "day").table["day"].to_list() == days


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_set_gives_the_average_with_the_spread_between_models(plots, family):
    formula = "n ~ log(x) + z * f + g"
    full = ms.glm(formula, plots, family) if family == "poisson" else ms.lm(formula, plots)
    models = ms.dredge(full, fixed=["log(x)", "f"])
    for ask in (lambda m: ms.slopes(m, "x"), lambda m: ms.emmeans(m, "f")):
        each = [ask(models[name]).table for name in models]
        values = np.array([one["estimate"] for one in each])
        variances = np.array([one["std_error"] for one in each]) ** 2
        mean = models.weights @ values
        assert_allclose(ask(models).table["estimate"], mean, rtol=1e-6)
        spread = np.sqrt(models.weights @ (variances + (values - mean) ** 2))
        assert_allclose(ask(models).table["std_error"], spread, rtol=1e-5)


def test_standardised_coefficients_are_those_of_a_scaled_refit(plots):
    found = ms.standardised(ms.lm("y ~ log(x) * z + f", plots)).table
    refit = ms.lm("scale(y) ~ scale(log(x)) * scale(z) + f", plots).tidy(conf=True)
    for column in ("estimate", "std_error", "lower", "upper"):
        assert_allclose(found[column], refit[column], rtol=1e-9)


def test_tidy_gives_ratios_with_their_limits(plots):
    fit = ms.glm("n ~ z + g", plots, "poisson")
    ratios = fit.tidy(conf=True, exponentiate=True).select("estimate", "lower", "upper")
    assert_allclose(ratios, np.exp(fit.confint().table.drop("term").to_numpy()))
    with pytest.raises(ms.ModselError, match="no ratio"):
        ms.lm("y ~ z", plots).tidy(exponentiate=True)


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda fit: ms.emmeans(fit, "h"), "`h` is not a predictor"),
        (lambda fit: ms.effects(fit, "zz"), "Did you mean `z`"),
        (lambda fit: ms.emmeans(fit, "f"), "cannot be estimated.*`f` = `wood` with `g` = `b`"),
        (lambda fit: ms.emmeans(fit, "f", at={"q": 1}), "`q` is not one"),
        (lambda fit: ms.emmeans(fit, "f", at={"g": "c"}), "level `c`"),
        (lambda fit: ms.emtrends(fit, "f"), "no slope"),
        (lambda fit: ms.emmeans(fit, "z", at={"g": "a"}).pairs(), "0 pairs"),
        (lambda fit: ms.anova(fit, type=3), "aliased"),
        (lambda fit: ms.slopes("y ~ z"), "A fit or a model set"),
    ],
)
def test_refusals(plots, ask, words):
    gap = plots.filter((pl.col("f") != "wood") | (pl.col("g") != "b"))
    with pytest.raises(ms.ModselError, match=words):
        ask(ms.lm("y ~ f * g + z", gap))


@pytest.fixture(scope="module")
def many_levels():
    rng, rows = np.random.default_rng(4), np.arange(9000)
    columns = {"f": [f"f{i:03}" for i in rows % 300], "g": [f"g{i}" for i in rows // 300 % 3]}
    return pl.DataFrame(columns | {"x": rng.normal(size=9000), "y": rng.normal(size=9000)})


def test_means_of_many_levels_are_the_cell_means(many_levels):
    fit = ms.lm("y ~ f * g", many_levels)
    cells = many_levels.group_by("f", "g").agg(pl.col("y").mean()).sort("f", "g")["y"].to_numpy()
    error = np.sqrt(np.sum(fit.residuals("response") ** 2) / 8100 / 10)
    means = ms.emmeans(fit, "g", by="f")
    assert_allclose(means.table["estimate"], cells, atol=1e-9)
    assert_allclose(means.table["std_error"], error)
    pairs, cells = means.pairs().table, cells.reshape(-1, 3)
    differences = cells[:, [0, 0, 1]] - cells[:, [1, 2, 2]]
    assert_allclose(pairs["estimate"], differences.ravel(), atol=1e-9)
    assert_allclose(pairs["std_error"], np.sqrt(2) * error)
    assert_allclose(pairs["p_value"], range_tail(np.abs(differences.ravel()) / error, 3, 8100))


def test_pairs_within_many_levels_keep_their_covariances(many_levels):
    fit = ms.lm("y ~ f + g + x", many_levels)
    within, overall = (ms.emmeans(fit, "g", by=by).pairs().table for by in ("f", None))
    assert_allclose(within["std_error"], np.tile(overall["std_error"], 300))


def test_slope_over_several_blocks_of_rows(many_levels):
    # The design is balanced, so the average over the rows is that over the levels.
    fit = ms.lm("y ~ x * g + f", many_levels)
    for name in "estimate", "std_error":
        assert_allclose(ms.slopes(fit, "x").table[name], ms.emtrends(fit, "x").table[name], 1e-7)


def test_slopes_that_the_model_makes_equal_are_not_tested(plots):
    pairs = ms.emtrends(ms.lm("y ~ x + z + f", plots), "x", "f").pairs("holm").table
    assert pairs["estimate", "std_error", "p_value"].rows() == [(0, 0, None)] * 3


def test_huge_jobs_are_refused(many_levels):
    fit = ms.lm("y ~ x * f + g * f", pl.concat([many_levels] * 4))
    with pytest.raises(ms.ModselError, match="effect of `f` would need 21,528,000 predictions"):
        ms.slopes(fit)
    with pytest.raises(ms.ModselError, match="300,000 means would need"):
        ms.emmeans(fit, "f", by="x", at={"x": range(1000)})


def test_results_print_plot_pickle_and_save(plots, tmp_path):
    fit = ms.glm("n ~ log(x) + z * f + g", plots, "poisson")
    means = ms.emmeans(fit, "f", by="g")
    for result in means, means.pairs(), ms.effects(fit), ms.slopes(fit), ms.standardised(fit):
        assert str(pickle.loads(pickle.dumps(result))) == str(result)
        assert result.plot().axes
        result.save(tmp_path / "table.md", overwrite=True)
        assert "|" in (tmp_path / "table.md").read_text("utf-8")
