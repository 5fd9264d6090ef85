"""A factor of many levels gives the fit that its dummies, written out, would give."""

import pickle
import tracemalloc
import warnings

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import modsel as ms
from modsel.models.linear import grouped
from modsel.models.linear.fit import GroupedFit


@pytest.fixture(scope="module")
def data():
    rng, rows = np.random.default_rng(1), 900
    site = rng.permutation(rows) % 160
    x = rng.normal(size=rows)
    return pl.DataFrame(
        {
            "y": x + rng.normal(size=160)[site] + rng.normal(size=rows),
            "x": x,
            "far": 1e6 + rng.normal(size=rows),
            "copy": 2 * x + site % 3,
            "altitude": rng.normal(size=160)[site],
            "site": [f"s{i:03}" for i in site],
            "region": [f"r{i // 7:02}" for i in site],
            "day": [f"d{i:02}" for i in rng.integers(25, size=rows)],
            "kind": [f"k{i:02}" for i in rng.integers(14, size=rows)],
            "w": rng.uniform(0.5, 2, rows) * ~np.isin(site, [0, 40]),
        }
    )


def answers(fit, data):
    tables = [fit.tidy(), fit.glance(), ms.anova(fit).table, ms.anova(fit, type=2).table]
    tables += [fit.predict(data.filter(pl.col("w") > 0), interval="prediction")]
    if len(fit.terms) > 1 and not fit.aliasing:
        tables.append(ms.vif(fit).table)
        tables.append(ms.model_avg(ms.dredge(fit)).table)
    numbers = [table.select(pl.selectors.numeric()).to_numpy() for table in tables]
    return [*numbers, fit.fitted, fit.leverage, fit.vcov, *fit.aliasing.values()]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    "terms",
    [
        "site",
        "x + site + far + offset(copy)",
        "0 + site + x",
        "0 + x + altitude + site",
        "altitude + x + copy + site",
        "site + altitude + x + copy",
        "region + x + site",
        "site + region + day + x",
        "day + site + x:kind",
        "x + day * kind",
    ],
)
def test_groups_agree_with_dummies(terms, weights, data, monkeypatch):
    fit = ms.lm(f"y ~ {terms}", data, weights)
    printed, found = str(fit.summary()), answers(pickle.loads(pickle.dumps(fit)), data)
    monkeypatch.setattr(grouped, "_LEAST_GROUPS", 10**6)
    dense = ms.lm(f"y ~ {terms}", data, weights)

    assert isinstance(fit, GroupedFit)
    assert not isinstance(dense, GroupedFit)
    for ours, theirs in zip(found, answers(dense, data), strict=True):
        assert_allclose(ours, theirs, rtol=1e-7, atol=1e-9)
    assert printed == str(dense.summary())


def test_a_scan_gives_the_same_fit(data):
    formula = "y ~ x + site + day"
    assert_allclose(ms.lm(formula, data.lazy()).estimates, ms.lm(formula, data).estimates)


def test_a_row_that_cannot_be_estimated_is_refused(data):
    fit = ms.lm("y ~ altitude + site", data)
    new = data.head(3).with_columns(pl.col("altitude") + pl.Series([0.0, 1.0, 0.0]))
    with pytest.raises(ms.ModselError, match="Row 2 of the new data cannot be estimated"):
        fit.predict(new)


def test_a_missing_level_predicts_nothing(data):
    new = pl.DataFrame({"x": [0.0, 1.0], "site": ["s001", None]})
    assert ms.lm("y ~ x + site", data).predict(new)["fit"].is_null().to_list() == [False, True]


def test_searches_agree_with_single_fits(data):
    fit = ms.lm("y ~ x + altitude + site + kind", data)
    models = ms.dredge(fit)
    for row in models.table.head(6).iter_rows(named=True):
        assert row["aicc"] == pytest.approx(ms.aicc(models[row["model"]]), rel=1e-11)
    assert ms.step_aic(fit).final.terms == ("x", "site")


@pytest.mark.parametrize("family", ["poisson", "negbin", "binomial"])
def test_a_glm_agrees_with_dummies(family, data, monkeypatch):
    counts = np.random.default_rng(2).poisson(np.exp(2 + data["y"] / 3))
    data = data.with_columns(n=counts) if family != "binomial" else data.with_columns(n=counts > 7)

    def answers():
        with warnings.catch_warnings(action="ignore"):
            fit = ms.glm("n ~ altitude + x + site + day", data, family)
        predicted = fit.predict(data[fit.rows[:50]], interval="confidence")
        tables = fit.tidy(), fit.glance(), ms.anova(fit).table, predicted, fit.augment()
        return fit, [table.select(pl.selectors.numeric()).to_numpy() for table in tables]

    fit, found = answers()
    monkeypatch.setattr(grouped, "_LEAST_GROUPS", 10**6)
    assert not fit.prepared.design.is_dense
    for ours, theirs in zip(found, answers()[1], strict=True):
        assert_allclose(ours, theirs, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(("levels", "rows", "digits"), [(5, 9, 7), (4, 7, 8), (160, 480, 7)])
def test_a_glm_search_aliases_a_rounded_copy_that_the_global_model_hides(levels, rows, digits):
    rng = np.random.default_rng(1)
    # Either the blocks determine both lengths, or the other columns leave no room for the copy.
    block = np.arange(rows) % levels
    inch = rng.normal(10, 3, rows)[block if digits == 7 else slice(None)]
    data = {"block": [f"b{code}" for code in block], "age": rng.normal(size=rows), "inch": inch}
    data |= {"mm": np.round(25.4 * inch, digits), "n": rng.poisson(8, rows) + 1}
    fit = ms.glm("n ~ age + block + inch + mm", data, "poisson")

    table = ms.dredge(fit, criterion="AIC").table
    assert table.height == 16
    for model, k, loglik in table.select("model", "k", "loglik").rows():
        refit = fit.update(f"~ {model}")
        assert (k, loglik) == pytest.approx((refit.k, refit.loglik), rel=1e-7)


def test_a_glm_does_not_fit_the_rounding_in_a_copy_that_is_all_but_exact():
    inch = np.resize(
        [15.329271651626, 9.93284286202, 8.395977842267, 8.344827848704, 7.965997400839], 9
    )
    data = {"inch": inch, "mm": np.round(25.4 * inch, 8), "seen": [0, 1, 0, 1, 0, 0, 0, 0, 1]}
    both, one = (ms.glm(f"seen ~ {terms}", data, "binomial") for terms in ("inch + mm", "inch"))

    assert (both.coef["inch"], both.loglik) == pytest.approx((one.coef["inch"], one.loglik))


@pytest.mark.parametrize("more", ["", " + site"])
def test_a_glm_aliases_a_rounded_copy(more, data):
    cm = (50 + 10 * pl.col("x")).round(2)
    counts = np.random.default_rng(2).poisson(np.exp(2 + data["x"] / 3))
    data = data.with_columns(n=counts, cm=cm, inch=(cm / 2.54).round(7))
    fit, plain = (ms.glm(f"n ~ {terms}{more}", data, "poisson") for terms in ("cm + inch", "cm"))

    assert fit.coef["inch"] is None
    assert fit.coef["cm"] == pytest.approx(plain.coef["cm"])
    assert_allclose(fit.predict(data)["fit"], plain.fitted)
    assert ms.drop1(fit).table["df"].to_list()[1:3] == [0, 0]


def test_a_glm_with_thousands_of_dummies_refuses_long_jobs_without_writing_them_out():
    rng, rows = np.random.default_rng(1), 48_000
    data = {"site": [f"s{row % 1000}" for row in range(rows)], "n": rng.poisson(9, rows)}
    fit = ms.glm("n ~ site", data, "poisson")

    tracemalloc.start()
    try:
        with pytest.raises(ms.ModselError, match="fewer folds"):
            ms.cross_validate(fit, "loo")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * rows * 1000


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_means_of_a_fit_and_of_a_set_agree_with_dummies(family, data, monkeypatch):
    data = data.with_columns(n=np.random.default_rng(2).poisson(np.exp(3 + data["y"] / 3)))

    def answers():
        formula = "n ~ x + site + day"
        fit = ms.lm(formula, data) if family == "gaussian" else ms.glm(formula, data, family)
        models = ms.dredge(fit, **({"c_hat": 1.5} if family == "poisson" else {}))
        results = [ms.modavg_pred(models, data), ms.cross_validate(models, np.arange(900) % 30)]
        for source in (fit, models, models.best):
            results += [means := ms.emmeans(source, "site"), means.pairs("none")]
            results += [ms.effects(source, "x"), ms.slopes(source, "x")]
        results.append(ms.standardised(fit))
        return [result.table.select(pl.selectors.float()).to_numpy() for result in results]

    found = answers()
    monkeypatch.setattr(grouped, "_LEAST_GROUPS", 10**6)
    for ours, theirs in zip(found, answers(), strict=True):
        assert_allclose(ours, theirs, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("terms", ["x + site + offset(copy)", "site + day + wild"])
def test_leave_one_out_from_group_means_agrees_with_dummies(terms, data, monkeypatch):
    data = data.with_columns(wild=pl.when(pl.int_range(900) == 7).then(1e5).otherwise("x"))
    models = ms.dredge(ms.lm(f"y ~ {terms}", data))
    dense = ms.cross_validate(models, "loo")
    monkeypatch.setattr(grouped, "_MOST_CELLS", 1000)
    assert models.widest[0].resampler_class.endswith("GroupedResampler")
    found = ms.cross_validate(models, "loo")
    assert_allclose(found.predictions["predicted"], dense.predictions["predicted"], rtol=1e-6)
    assert_allclose(found.table.drop("model"), dense.table.drop("model"), rtol=1e-6)


def test_a_set_with_thousands_of_levels_holds_no_matrix_of_them():
    rng, rows = np.random.default_rng(3), 12_000
    site, (x, z, noise) = np.arange(rows) % 3000, rng.normal(size=(3, rows))
    y = x + rng.normal(size=3000)[site] * 3 + noise
    data = pl.DataFrame({"y": y, "x": x, "z": z, "site": site.astype(str)})
    fit = ms.lm("y ~ x + z + site", data)
    tracemalloc.start()
    models = ms.dredge(fit)
    predicted, held_out = ms.modavg_pred(models, data), ms.cross_validate(fit, "loo")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 3000**2 / 2
    assert_allclose(predicted.table["fit"], fit.fitted, atol=0.1)
    assert held_out.mse == pytest.approx(4 / 3, rel=0.1)
