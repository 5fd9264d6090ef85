"""`lmer` with nested or crossed groupings: huge variances, missing groups, and second maxima."""

import pickle
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import modsel as ms
from modsel.numerics.mixed.likelihood import Problems

pytestmark = pytest.mark.filterwarnings("ignore:The fit is singular")


def drawn(first, second, ratio=1.0, rows=900):
    rng = np.random.default_rng(3)
    a, b, c = (rng.integers(count, size=rows) for count in (first, second, 6))
    x, noise = rng.normal(size=(2, rows))
    large = ratio * (rng.normal(size=first)[a] + rng.normal(size=second)[b])
    y = x * (1 + rng.normal(size=first)[a] / 2) + large + rng.normal(size=6)[c] + noise
    return pl.DataFrame({"y": y, "x": x, "a": a, "b": b, "c": c})


@pytest.mark.parametrize("random", ["(1 | a/c)", "(x | a/c)", "(x | a) + (1 | b)"])
@pytest.mark.parametrize("missing", ["a", "b", "c"])
def test_a_row_with_no_group_leaves_the_others_predictions_alone(random, missing):
    data = drawn(60, 8)
    fit, new = ms.lmer(f"y ~ x + {random}", data), data.head(4)
    blank = new.with_columns(pl.when(pl.int_range(4) > 0).then(missing).alias(missing))
    found, whole = (fit.predict(rows, interval="confidence") for rows in (blank, new))
    assert_allclose(found[1:].to_numpy(), whole[1:].to_numpy())
    assert (found["se"][0] is None) == (missing in random)


def test_a_fit_with_many_nested_slopes_pickles():
    fit = ms.lmer("y ~ x + (x | a/c)", drawn(100, 8, rows=2500))
    assert fit.solution.reduced.effects.components
    assert str(pickle.loads(pickle.dumps(fit)).summary()) == str(fit.summary())


@pytest.mark.parametrize("groups", [(12, 8), (150, 40)])
def test_huge_crossed_variances_act_as_fixed_effects(groups):
    data = drawn(*groups, ratio=3000)
    fit = ms.lmer("y ~ x + (1 | a) + (1 | b) + (1 | c)", data)
    fixed = ms.lmer("y ~ x + factor(a) + factor(b) + (1 | c)", data)
    assert fit.sigma == pytest.approx(fixed.sigma, rel=1e-5)
    assert_allclose(fit.leverage, fixed.leverage, rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_candidates_equal_their_refits_beside_a_huge_variance(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(6, size=(2, 80))
    x, z, y = rng.normal(size=(3, 80)) + rng.normal(size=(3, 6))[:, b]
    y += 3000 * rng.normal(size=6)[a]
    data, random = pl.DataFrame({"y": y, "x": x, "z": z, "a": a, "b": b}), "(1 | a) + (1 | b)"
    table = ms.dredge(ms.lmer(f"y ~ x + z + {random}", data, reml=False)).table
    for fixed in ("x", "z"):
        refit = ms.lmer(f"y ~ {fixed} + {random}", data, reml=False)
        assert table.filter(model=fixed)["loglik"][0] == pytest.approx(refit.loglik, abs=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_a_huge_variance_does_not_hide_that_of_larger_groups(seed):
    rng = np.random.default_rng(seed)
    a = np.arange(15).repeat(rng.integers(1, 7, 15))
    means = pl.DataFrame({"y": 1e4 * rng.normal(size=len(a)), "a": a, "b": np.arange(len(a))})
    rows = means[np.arange(len(a)).repeat(rng.integers(1, 6, len(a)))]
    rows = rows.with_columns(pl.col("y") + rng.normal(size=len(rows)))
    # The rows' own noise is negligible, so the small groups' means give the same variances.
    fit, simple = ms.lmer("y ~ (1 | a/b)", rows), ms.lmer("y ~ (1 | a)", means)
    assert fit.singular == simple.singular
    assert fit.spreads[1].value == pytest.approx(simple.spreads[0].value, rel=1e-2)
    assert fit.confint().upper[1] == pytest.approx(simple.confint().upper[0], rel=1e-3)


@pytest.mark.parametrize("random", ["(1 | a/b)", "(1 | a) + (1 | c)"])
@pytest.mark.parametrize("seed", range(6))
def test_the_higher_maximum_is_found_whichever_grouping_has_conflicting_slopes(random, seed):
    rng = np.random.default_rng(seed)
    b = np.arange(360) // (2 + seed % 2)
    a, c = np.arange(360) // 6, rng.integers(120, size=360)
    between, within = rng.normal(size=60)[a], rng.normal(size=180)[b if "/" in random else c]
    y = 10 * within - 30 * between / (1 + seed) + rng.normal(size=360)
    data = pl.DataFrame({"y": y, "x": between + 0.3 * within, "a": a, "b": b, "c": c})
    fit = ms.lmer(f"y ~ x + {random}", data, reml=False)
    grid = [np.diag(pair) for pair in product([0.1, 1, 3, 10, 30, 50], repeat=2)]
    assert fit.loglik >= max(replace(fit.solution, factor=factor).loglik for factor in grid)
    assert ms.dredge(fit).table["loglik"].max() == pytest.approx(fit.loglik)


def few_nested_groups(seed):
    rng = np.random.default_rng(seed)
    b = rng.integers(10, size=36)
    a, (x, noise) = b // 3, rng.normal(size=(2, 36))
    intercept, slope = rng.normal(size=(2, 4))[:, a] + rng.normal(size=(2, 10))[:, b]
    return pl.DataFrame({"y": intercept + slope * x + noise, "x": x, "a": a, "b": b})


# The likelihoods are the best of lme4's, by bobyqa from 30 random starts.
@pytest.mark.parametrize(
    ("random", "seed", "loglik"),
    [
        ("(x | a/b)", 482, -66.2382527781),
        ("(x | a/b)", 1444, -59.3340827661),
        ("(1 | a) + (x | a:b)", 614, -64.9648141646),
        ("(1 | a) + (x | a:b)", 1443, -60.2953022153),
    ],
)
def test_with_few_groups_either_grouping_may_take_the_variance(random, seed, loglik):
    fit = ms.lmer(f"y ~ x + {random}", few_nested_groups(seed), reml=False)
    assert fit.loglik == pytest.approx(loglik, abs=1e-6)
    assert ms.dredge(fit).table.filter(model="x")["loglik"][0] == pytest.approx(loglik, abs=1e-6)


@pytest.mark.parametrize("random", ["(x | a)", "(1 | a/c)", "(x | a) + (1 | c)"])
def test_a_search_gives_the_same_in_several_batches_as_in_one(random, monkeypatch):
    data = drawn(60, 8).with_columns(z=pl.col("x").shift(1, fill_value=0), u=pl.col("x").abs())
    fit = ms.lmer(f"y ~ x + z + u + {random}", data, reml=False)
    whole = ms.dredge(fit).table["loglik"], fit.confint(method="bootstrap", draws=20).table

    def in_threes(self, shared=False):
        parts = [slice(start, start + 3) for start in range(0, len(self), 3)]
        return [(self.of(part), part) for part in parts]

    monkeypatch.setattr(Problems, "batches", in_threes)
    assert_allclose(ms.dredge(fit).table["loglik"], whole[0], rtol=0, atol=1e-6)
    limits = fit.confint(method="bootstrap", draws=20).table
    assert_allclose(limits["upper"], whole[1]["upper"], rtol=1e-5)


@pytest.mark.parametrize(("seed", "fixed"), [(3, "u + v"), (20, "x + z"), (33, "u + v + x")])
def test_a_climb_toward_no_residuals_does_not_stop_other_candidates_climbs(seed, fixed):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(11, size=34), rng.integers(6, size=34)
    x, z, u, v, y = rng.normal(size=(5, 34))
    y += 30 * rng.normal(size=6)[b] + 5 * rng.normal(size=11)[a] * (1 + x)
    weights = np.exp(3 * rng.normal(size=34))
    data = {"y": y, "x": x, "z": z, "u": u, "v": v, "a": a, "b": b}

    def fit(terms):
        return ms.lmer(f"y ~ {terms} + (x | a) + (x | b)", data, reml=False, weights=weights)

    table = ms.dredge(fit("x + z + u + v")).table
    assert table.filter(model=fixed)["loglik"][0] == pytest.approx(fit(fixed).loglik, abs=1e-3)


# Each bound is lme4's likelihood where b's intercept has 2,000 times the residual SD, and no other
# effect varies. A maximum at small variances is about 60 lower.
@pytest.mark.parametrize(("seed", "bound"), [(6, -487.4681), (9, -474.7088), (11, -484.9470)])
def test_a_low_maximum_is_not_reported_if_rounding_hides_the_highest(seed, bound):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(25, size=300), rng.integers(6, size=300)
    x, z, u, y = rng.normal(size=(4, 300))
    data = {"y": y + x + rng.normal(size=6)[b], "x": x + 2000, "z": z, "u": u, "a": a, "b": b}
    try:
        fit = ms.lmer("y ~ 0 + x + z + u + (x || a) + (z || b)", data, reml=False)
    except ms.ModselError as error:
        assert "centre the predictors" in str(error)
    else:
        assert fit.loglik > bound
