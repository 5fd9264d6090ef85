"""A GLM with a factor of many levels gives what its dummies would, with slopes or separation."""

import pickle
import tracemalloc
from functools import partial

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import modsel as ms
from modsel.inference.means import slopes
from modsel.models.generalised import preparing
from modsel.models.linear import grouped
from modsel.numerics.glm import level_profile, profile
from modsel.numerics.glm.separation import limit_signs

pytestmark = pytest.mark.filterwarnings("ignore::modsel.ModselWarning")


def survey(rows, levels, seed=1):
    """The first site has no events. With few rows to a site, many others have none or no others."""
    rng = np.random.default_rng(seed)
    site = np.append(np.arange(levels), rng.integers(levels, size=rows - levels))
    (x, z), effect = rng.normal(size=(2, rows)), rng.normal(size=levels)[site]
    return pl.DataFrame(
        {
            "site": [f"s{i:04}" for i in site],
            "kind": rng.choice(["a", "b"], rows),
            "day": [f"d{i:02}" for i in rng.integers(22, size=rows)],
            "x": x,
            "z": z,
            "far": 1e5 + z,
            "altitude": rng.normal(size=levels)[site],
            "seen": (rng.logistic(size=rows) < effect + x / 2) * (site > 0) * 1,
            "rare": rng.poisson(np.exp(effect - 1 + x / 3)),
            "n": 1 + rng.poisson(np.exp(2 + effect / 3 + x / 3)),
            "clumped": rng.negative_binomial(1, 0.2, rows) * (site % 9 > 0),
            "vast": rng.poisson(1e7 * np.exp(x / 3)) * (site % 7 > 0),
            "w": rng.integers(1, 3, rows) * ~np.isin(site, [1, 7]) * (np.arange(rows) % 50 != 9),
        }
    )


def split_from(levels, monkeypatch):
    monkeypatch.setattr(grouped, "_LEAST_GROUPS", levels)
    monkeypatch.setattr(grouped, "_LEAST_COUNTED", 20)
    monkeypatch.setattr(preparing, "_LEAST_LEVELS", levels)


def both_ways(job, monkeypatch):
    """Run a job with 30 levels counted as many, and then with their dummies written out."""
    split_from(30, monkeypatch)
    found = job()
    split_from(10**6, monkeypatch)
    return found, job()


def numbers(table):
    return table.select(pl.selectors.numeric()).to_numpy()


def predicted(fit, data):
    try:
        return numbers(fit.predict(data, interval="confidence"))
    except ms.ModselError as error:
        return str(error).partition(":")[0]


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        if isinstance(theirs, str):
            assert ours == theirs
        else:
            assert_allclose(ours, theirs, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("seen ~ site", "binomial"),
        ("seen ~ x + site + far", "binomial"),
        ("seen ~ 0 + site + x", "binomial"),
        ("seen ~ altitude + x + site", "quasibinomial"),
        ("rare ~ x + site + day + offset(z)", "poisson"),
        ("clumped ~ site + altitude + x", "negbin"),
        ("vast ~ x + site", "poisson"),
        ("vast ~ x * site", "poisson"),
        ("n ~ altitude + x + site", "poisson"),
        ("n ~ x * site", "poisson"),
        ("n ~ z + site / x", "Gamma"),
        ("n ~ x:site + z", "poisson"),
        ("n ~ 0 + site + site:x + kind", "gaussian"),
        ("n ~ altitude + site * x + day", "poisson"),
        ("n ~ site * x + altitude + altitude:x", "poisson"),
        ("n ~ site * poly(x, 2)", "poisson"),
        ("n ~ kind * site + x", "poisson"),
        ("n ~ x * site * kind", "poisson"),
        ("seen ~ x * site + z", "binomial"),
        ("rare ~ site * kind + x", "poisson"),
    ],
)
def test_a_fit_agrees_with_dummies(formula, family, weights, monkeypatch):
    data = survey(240, 40)
    moved = data.head(60).with_columns(pl.col("x") + 0.3)
    gaps = data.slice(50, 3).with_columns(pl.col("site").shift(1), pl.col("x").shift(-1).alias("x"))

    def answers():
        fit = pickle.loads(pickle.dumps(ms.glm(formula, data, family, weights=weights)))
        tables = fit.tidy(), fit.glance(), ms.drop1(fit).table
        found = [*map(numbers, tables), fit.vcov, fit.leverage, " ".join(fit.remarks)]
        found += [predicted(fit, new) for new in (None, data, moved, gaps)]
        return fit.prepared.design.is_dense, found

    (is_dense, found), (_, expected) = both_ways(answers, monkeypatch)
    assert not is_dense
    assert_same(found, expected)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("n ~ x + site + far", "poisson"),
        ("n ~ 0 + site + x", "poisson"),
        ("n ~ poly(x, 2) + site + day", "Gamma"),
        ("seen ~ x + site + kind", "binomial"),
        ("n ~ x * site", "poisson"),
        ("n ~ day + far * site + poly(x, 2)", "poisson"),
        ("n ~ z + site / x", "Gamma"),
        ("n ~ x:site + z", "poisson"),
        ("n ~ 0 + site + site:x + kind", "gaussian"),
        ("n ~ kind * site + x", "poisson"),
        ("clumped ~ x * site + z", "negbin"),
    ],
)
def test_variance_inflation_agrees_with_dummies(formula, family, weights, monkeypatch):
    data = survey(1200, 40).with_columns(pl.col("w") + pl.col("site").is_in(["s0001", "s0007"]))

    def factors():
        fit = ms.glm(formula, data, family, weights=weights)
        return fit.prepared.design.is_dense, numbers(ms.vif(fit).table)

    (is_dense, found), (_, expected) = both_ways(factors, monkeypatch)
    assert not is_dense
    assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_factor_too_large_for_a_float_still_has_its_root(family, monkeypatch):
    data = survey(1200, 40)
    fit = ms.glm("n ~ far * site", data, family)
    weights = np.ones(1200) if family == "gaussian" else fit.fitted
    columns = fit.design.columns()[1:]
    columns = (columns - np.average(columns, 1, weights)[:, None]) * np.sqrt(weights)

    def log_det(columns):
        return 2 * np.log(np.linalg.svdvals(columns / np.std(columns, 1)[:, None])).sum()

    log_gvif = log_det(columns[:40]) + log_det(columns[40:]) - log_det(columns)
    for table in both_ways(lambda: ms.vif(fit.update()).table, monkeypatch):
        assert table["vif"][2] == np.inf
        assert table["adjusted"][2] == pytest.approx(np.exp(log_gvif / (2 * 39)), rel=1e-4)


@pytest.mark.parametrize(
    ("formula", "family", "link"),
    [
        ("n ~ x + site", "poisson", "log"),
        ("n ~ x + site", "poisson", "sqrt"),
        ("n ~ altitude + x + site + day", "quasipoisson", "log"),
        ("n ~ x * site", "poisson", "log"),
        ("rare ~ x + site", "poisson", "log"),
        ("seen ~ x + site", "binomial", "probit"),
    ],
)
def test_a_profile_agrees_with_dummies(formula, family, link, monkeypatch):
    data = survey(240, 32)
    found, expected = both_ways(
        lambda: numbers(ms.glm(formula, data, family, link).confint().table), monkeypatch
    )
    assert_allclose(found, expected, rtol=1e-6, atol=1e-7)


@pytest.fixture
def refitted(monkeypatch):
    """The columns that a profile has held while it refitted all the rows."""
    columns, refit = set(), profile.Profiler._refit

    def spy(self, held, *rest):
        columns.update(held.tolist())
        return refit(self, held, *rest)

    monkeypatch.setattr(profile.Profiler, "_refit", spy)
    return columns


@pytest.mark.parametrize(
    ("formula", "fitter", "weights"),
    [
        ("n ~ x + site", partial(ms.glm, family="poisson"), None),
        ("n ~ x * site + z", partial(ms.glm, family="quasipoisson"), None),
        ("n ~ altitude + far + site + offset(x / 3)", partial(ms.glm, family="poisson"), "w"),
        ("rare ~ 0 + site + x", partial(ms.glm, family="poisson"), "w"),
        ("cbind(rare, n) ~ x + kind + site", partial(ms.glm, family="binomial"), None),
        ("n ~ x * site + far", partial(ms.glm, family="gaussian"), "w"),
        ("n ~ x + site", partial(ms.glm, family="Gamma", link="log"), "w"),
        ("rare ~ z + site + offset(x / 3)", ms.glm_nb, None),
        ("I(clumped + n) ~ x + kind + site", ms.glm_nb, "w"),
    ],
)
def test_a_level_is_profiled_from_its_own_rows(formula, fitter, weights, refitted, monkeypatch):
    data = survey(1200, 40).filter((pl.col("site") != "s0005") | (pl.col("rare") == 0))
    split_from(30, monkeypatch)
    fit = fitter(formula, data, weights=weights)
    found = numbers(fit.confint().table)
    assert len(refitted) < len(fit.names) / 4

    split_from(10**6, monkeypatch)
    expected = numbers(fitter(formula, data, weights=weights).confint().table)
    errors = fit.std_errors[:, None]
    assert np.isfinite(expected).all(axis=1).sum() > 35
    assert_allclose(found / errors, expected / errors, rtol=0, atol=1e-5)


def test_a_level_that_moves_a_shared_slope_far_is_refitted(refitted, monkeypatch):
    """One site holds nearly all that is known of x, so the others are no quadratic in its slope."""
    x = pl.when(pl.col("site") == "s0003").then(pl.col("x") + 8).otherwise(pl.col("x") / 20)
    data = survey(300, 32).with_columns(x.alias("x"), pl.col("rare") + 1)

    def limits():
        refitted.clear()
        fit = ms.glm("rare ~ x + site", data, "poisson")
        return numbers(fit.confint().table), [fit.names[column] for column in refitted]

    (found, names), (expected, _) = both_ways(limits, monkeypatch)
    assert "sites0003" in names
    assert len(names) < 10
    assert_allclose(found, expected, rtol=0, atol=1e-5)


def test_a_profile_is_refused_if_too_many_rows_would_be_refitted(monkeypatch):
    data = survey(1000, 160)
    monkeypatch.setattr(profile, "_MOST_REFITTED_CELLS", 100_000)
    with pytest.raises(ms.ModselError, match=r"161 coefficients, all 1,000 rows.*wald"):
        ms.glm("n ~ x + site", data, "Gamma", "inverse").confint()

    fit = ms.glm("n ~ x + site", data, "poisson")
    assert np.isfinite(numbers(fit.confint().table)).all()
    # A vast reference level is among the rows of every level's profile.
    monkeypatch.setattr(level_profile, "_MOST_CELLS", 3 * (data["site"] == "s0000").sum())
    with pytest.raises(ms.ModselError, match="161 coefficients"):
        fit.confint()


def test_no_level_has_limits_if_the_reference_level_is_separated():
    intervals = ms.glm("seen ~ site", survey(1000, 160), "binomial").confint()
    assert intervals.table.height == 160
    assert np.isnan(numbers(intervals.table)).all()


def test_a_row_is_undetermined_along_a_direction_that_no_separated_row_takes():
    cone, rows = np.array([[1.0], [0.0]]), np.array([[1.0, -1.0, 1.0], [0.0, 0.0, 1.0]])
    with np.errstate(over="raise"):
        assert limit_signs(cone, rows).tolist() == [1, -1, 0]


@pytest.mark.parametrize(
    ("formula", "family"), [("seen ~ x + z + site", "binomial"), ("n ~ x * site", "poisson")]
)
def test_thousands_of_dummies_are_not_written_out(formula, family):
    rows, levels = 20_000, 2000
    data = survey(rows, levels)
    tracemalloc.start()
    try:
        fit = ms.glm(formula, data, family)
        means = fit.predict(data, interval="confidence")["fit"]
        leverage = fit.leverage
        ms.diagnose(fit)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * rows * levels / 4
    # Under a canonical link each level's fitted total is its observed one.
    totals = data.group_by("site").agg(fit.response).sort("site")[fit.response]
    fitted = data.with_columns(means).group_by("site").agg(pl.col("fit").sum()).sort("site")
    assert_allclose(fitted["fit"], totals.list.sum(), atol=1e-5)
    free = fit.separation.directions.shape[1] if fit.separation else 0
    assert leverage.sum() == pytest.approx(fit.rank - free)


@pytest.mark.parametrize(
    ("formula", "family", "terms"),
    [
        ("n ~ x + z + kind + site", "poisson", None),
        ("n ~ x * kind + log(far) + site", "Gamma", ["x", "kind", "far"]),
        ("seen ~ x + z + kind + site", "binomial", ["x", "z", "kind"]),
    ],
)
def test_a_sets_slopes_agree_when_found_one_model_at_a_time(formula, family, terms, monkeypatch):
    data = survey(600, 110).sort("site")
    models = ms.dredge(ms.glm(formula, data, family))
    expected = numbers(ms.slopes(models, terms).table)
    for name in ("MAX_HELD", "BATCH_ROWS", "PIECE_CELLS"):
        monkeypatch.setattr(slopes, name, 300)
    assert_allclose(numbers(ms.slopes(models, terms).table), expected, rtol=1e-6, atol=1e-9)

    monkeypatch.setattr(slopes, "_MOST_MEMBERS", 2)
    with pytest.raises(ms.ModselError, match="The limit is 2 of them"):
        ms.slopes(models, terms)


def test_a_block_of_separated_rows_adds_nothing_to_a_slope(monkeypatch):
    fit = ms.glm("seen ~ x + site", survey(200, 30).sort("site"), "binomial")
    expected = numbers(ms.slopes(fit, "x").table)
    monkeypatch.setattr(slopes, "BATCH_ROWS", 3)
    monkeypatch.setattr(slopes, "PIECE_CELLS", 3)
    assert np.isfinite(expected).all()
    assert_allclose(numbers(ms.slopes(fit, "x").table), expected, rtol=1e-8)


def with_numbers(data, count):
    columns = np.random.default_rng(2).normal(size=(count, len(data)))
    return data.select("n", "site", **{f"x{i}": column for i, column in enumerate(columns)})


@pytest.mark.parametrize(("fitter", "count"), [(ms.lm, 11), (ms.glm_nb, 5)])
def test_a_quick_search_is_not_refused_for_its_many_levels(fitter, count):
    fit = fitter("n ~ .", with_numbers(survey(15_000, 3000), count))
    models = ms.dredge(fit)
    assert len(models) == 2 ** (count + 1)
    assert models.table["loglik"].max() == pytest.approx(fit.loglik, abs=1e-4)


def test_long_jobs_that_write_out_the_dummies_are_still_refused():
    data = survey(6000, 600)
    fit = ms.glm("n ~ .", with_numbers(data, 11), "poisson")
    models = ms.dredge(fit, fixed=["site", *(f"x{i}" for i in range(8))])
    with pytest.raises(ms.ModselError, match="would take hours"):
        ms.cross_validate(models, folds=6000)

    data = with_numbers(data, 13).with_columns(data["day"])
    with pytest.raises(ms.ModselError, match="would take hours"):
        ms.dredge(ms.glm("n ~ 0 + day + .", data, "poisson"))


def test_a_search_of_too_many_narrow_models_names_its_own_limit():
    with pytest.raises(ms.ModselError, match="4,194,304"):
        ms.dredge(ms.lm("n ~ . - site", with_numbers(survey(100, 3), 30)))


def test_a_search_of_too_many_models_and_levels_is_refused():
    fit = ms.lm("n ~ .", with_numbers(survey(15_000, 3000), 19))
    with pytest.raises(ms.ModselError, match=r"1,048,576 models.*3,019 columns.*331,235"):
        ms.dredge(fit)
