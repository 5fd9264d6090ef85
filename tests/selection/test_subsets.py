import _thread
from functools import partial

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import modsel as ms
from modsel.numerics.search import branch_bound, subset_search
from survey import survey, wide

DATA = survey()
MIXED = "a * f + b + c + d + e + h + g + a:b + f:g"
FITS = {
    "mixed": lambda: ms.lm(f"y ~ {MIXED}", DATA),
    "weighted": lambda: ms.lm(f"y ~ {MIXED} + offset(w)", DATA, weights="w * (site > 0)"),
    "aliased": lambda: ms.lm("y ~ a + b + I(a + b) + c + d + e + I(2 * e) + f * g", DATA),
    "nested": lambda: ms.lm("y ~ f / a + b + c + poly(d, 2)", DATA),
    "coded by order": lambda: ms.lm("y ~ b:h + b:f + c + d", DATA),
    "recoded": lambda: ms.lm("y ~ 0 + f + g + a + b", DATA),
    "few rows": lambda: ms.lm(f"y ~ {MIXED}", DATA.head(14)),
    "large offset": lambda: ms.lm("y ~ I(a + 1e9) + b + c + d", DATA),
    "logistic": lambda: ms.glm("hit ~ a * g + b + c + d + f", DATA, family="binomial"),
    "quasi": lambda: ms.glm("count ~ a + b + c + d + f", DATA, family="quasipoisson"),
    "negbin": lambda: ms.glm_nb("count ~ a + b + c + f", DATA),
    "Gamma": lambda: ms.glm("mass ~ a + b + c + f", DATA, family="Gamma", link="log"),
}


@pytest.fixture(params=[1, 512], ids=["bounded", "listed"])
def either_path(request, monkeypatch):
    monkeypatch.setattr(subset_search, "FEW_SUBSETS", request.param)


@pytest.mark.parametrize("criterion", ["aicc", "bic"])
@pytest.mark.parametrize("name", FITS)
def test_the_top_equals_the_head_of_dredge(either_path, name, criterion):
    fit = FITS[name]()
    every = ms.dredge(fit, criterion=criterion)
    found = ms.best_subsets(fit, criterion, top=7)
    column = every.criterion.name
    assert found.proved
    assert_allclose(found.table[column], every.table[column][:7], rtol=1e-7)
    if name != "aliased":
        assert list(found.models) == list(every)[:7]
        assert found.best.terms == every.best.terms


@pytest.mark.parametrize("name", ["mixed", "aliased", "recoded", "logistic"])
def test_the_best_of_each_size_with_fixed_terms(either_path, name):
    fit = FITS[name]()
    every = ms.dredge(fit, fixed="b", max_terms=4, criterion="aic").table
    sizes = every["model"].str.count_matches(r"(^|\w|\)) \+ ").alias("size")
    sizes = sizes - every["model"].str.contains("I(a + b)", literal=True) + 1
    expected = (
        every.with_columns(sizes)
        .sort("size", maintain_order=True)
        .group_by("size", maintain_order=True)
        .head(2)
    )
    found = ms.best_subsets(fit, "aic", 2, by_size=True, fixed="b", max_terms=4).table
    assert found["size"].to_list() == expected["size"].to_list()
    assert_allclose(found["aic"], expected["aic"], rtol=1e-8)


def test_every_column_is_that_of_the_refit():
    full = FITS["mixed"]()
    found = ms.best_subsets(full, "cp", by_size=True)
    for fit, row in zip(found, found.table.rows(named=True), strict=True):
        assert (row["size"], row["k"], len(row["terms"])) == (len(fit.terms), fit.k, len(fit.terms))
        names = ["rss", "loglik", "aic", "aicc", "bic", "cp", "r_squared", "adj_r_squared"]
        expected = [fit.deviance, fit.loglik, ms.aic(fit), ms.aicc(fit), ms.bic(fit)]
        expected += [ms.cp(fit, full), fit.r_squared, fit.adj_r_squared]
        assert_allclose([row[name] for name in names], expected, rtol=1e-10)
    least = min(ms.cp(model, full) for model in map(ms.dredge(full).__getitem__, range(200)))
    assert ms.cp(found.best, full) == pytest.approx(least)
    assert ms.best_subsets(full, "cp").best.terms == found.best.terms


def test_a_size_with_no_aicc_is_still_listed():
    table = ms.best_subsets(ms.lm("y ~ a + b + c + d", DATA.head(6)), by_size=True).table
    assert table["size"].to_list() == [0, 1, 2, 3, 4]
    assert table["aicc"].is_null().to_list() == [False, False, False, True, True]


def test_more_terms_than_rows():
    fit = ms.lm("y ~ .", wide(20, 45))
    expected = ms.dredge(fit, max_terms=3).table["aicc"][:3]
    assert_allclose(ms.best_subsets(fit, top=3, max_terms=3).table["aicc"], expected, rtol=1e-9)


def test_a_perfect_subset_among_more_terms_than_rows_is_left_out():
    fit = ms.lm("y ~ .", wide(14, 16).with_columns(y=pl.col("x1") + pl.col("x2")))
    found, expected = ms.best_subsets(fit, top=3, max_terms=4), ms.dredge(fit, max_terms=4)
    assert_allclose(found.table["aicc"], expected.table["aicc"][:3], rtol=1e-9)
    assert "fit perfectly" in str(found)


@pytest.mark.parametrize("search", [ms.dredge, ms.best_subsets])
@pytest.mark.parametrize(
    ("fitter", "rows", "terms"),
    [
        (ms.lm, 12, 16),
        (partial(ms.glm, family="gaussian"), 7, 9),
        (partial(ms.glm, family="Gamma", link="log"), 7, 9),
    ],
    ids=["lm", "gaussian", "Gamma"],
)
def test_no_subset_wins_by_passing_through_every_distinct_row(search, fitter, rows, terms):
    # Some such subsets have huge coefficients, which leave more than the usual rounding error.
    for seed in range(12):
        data = wide(rows, terms, seed=seed).with_columns(pl.col("y").abs() + 1)
        best = search(fitter("y ~ .", pl.concat([data, data])), criterion="bic").best
        assert best.rank < rows


def test_time_stamps_with_a_factor_of_many_levels_are_not_fitted_perfectly():
    data = wide(900, 3).with_columns(g=(pl.int_range(900) % 300).cast(str))
    stamps, plain = ms.lm("I(y + 1.7e9) ~ x0 + g", data), ms.lm("y ~ x0 + g", data)
    assert_allclose(ms.dredge(stamps).table["loglik"], ms.dredge(plain).table["loglik"], rtol=1e-6)


def test_a_nearly_singular_polynomial_with_slight_noise_is_not_perfect():
    x, noise = np.arange(200) / 200, np.random.default_rng(0).normal(size=200)
    fit = ms.lm("y ~ poly(x, 25, raw = TRUE)", {"x": x, "y": np.exp(x) + 1e-8 * noise})
    assert np.isfinite(fit.likelihood.value)


@pytest.mark.parametrize("weight", [0, 1])
def test_one_huge_value_among_a_few_grades_does_not_make_a_glm_perfect(weight):
    grades, first = np.arange(60) % 3 + 1e6 * (1 - weight), np.arange(60) == 0
    data = wide(60, 4).with_columns(
        y=np.where(first, 73_456_123 if weight else 3e17, grades),
        first=first,
        w=np.where(first, weight, 1),
    )
    formula = "y ~ x0 + x1 + x2 + x3" + " + first" * weight
    found, expected = (fitter(formula, data, weights="w") for fitter in (ms.glm, ms.lm))
    assert found.likelihood.value == pytest.approx(expected.likelihood.value)


def test_perfect_fits_are_left_out_or_refused():
    small = ms.best_subsets(ms.lm("I(a + c) ~ a + b + c", DATA))
    assert "fit perfectly" in str(small)
    assert not {"a", "c"} <= set(small.best.terms)
    with pytest.raises(ms.ModselError, match="determine `y` exactly"):
        ms.best_subsets(ms.lm("y ~ .", wide(100, 40).with_columns(y=pl.col("x1") * 2)))


def test_a_lazy_frame_and_a_model_with_no_terms():
    assert ms.best_subsets(ms.lm("y ~ 1", DATA)).table["terms"].to_list() == [[]]
    lazy = ms.best_subsets(ms.lm(f"y ~ {MIXED}", DATA.lazy()))
    assert lazy.best.terms == ms.best_subsets(FITS["mixed"]()).best.terms


def test_an_answer_cut_short_is_not_called_proved():
    with pytest.warns(ms.ModselWarning, match="better subset may exist"):
        found = ms.best_subsets(ms.lm("y ~ .", wide(300, 120)), time_limit=0)
    assert not found.proved
    assert "not proved" in str(found)
    assert {"x0", "x1", "x2"} <= set(found.best.terms)


@pytest.mark.usefixtures("no_finalisers")
def test_ctrl_c_stops_the_search(monkeypatch):
    sweeps, sweep = [], branch_bound.BranchAndBound._sweep

    def interrupted(*arguments):
        sweeps.append(None)
        if len(sweeps) == 3:
            _thread.interrupt_main()
        return sweep(*arguments)

    monkeypatch.setattr(branch_bound.BranchAndBound, "_sweep", interrupted)
    with pytest.raises(KeyboardInterrupt):
        ms.best_subsets(ms.lm("y ~ .", wide(300, 120)))
    assert len(sweeps) == 3


def test_it_prints_plots_and_averages():
    found = ms.best_subsets(FITS["mixed"](), top=2, by_size=True)
    assert "Best subsets of each size by AICc (proved)" in str(found)
    assert len(found.plot().axes) == 2
    assert np.isclose(found.models.table["weight"].sum(), 1)
    assert ms.model_avg(found.models).table["term"][0] == "(Intercept)"


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("mixed", {"top": 0}, "`top` must be a whole number"),
        ("mixed", {"criterion": "cpp"}, "Did you mean `cp`"),
        ("mixed", {"time_limit": -1}, "number of seconds"),
        ("mixed", {"fixed": "z"}, "not a term"),
        ("logistic", {"criterion": "cp"}, "linear model"),
        ("few rows", {"fixed": MIXED}, "No subset .* is rankable"),
    ],
)
def test_refusals(name, options, message):
    with pytest.raises(ms.ModselError, match=message):
        ms.best_subsets(FITS[name](), **options)


@pytest.mark.parametrize("model", ["y", "count"])
def test_a_term_that_adds_no_column_is_not_in_the_best_subset(either_path, model):
    formula = f"{model} ~ I(0 * c + 5) + a + b + I(a + b) + c + I(2 * a) + d"
    for rows in range(30, 45):
        data = DATA.head(rows)
        fit = ms.lm(formula, data) if model == "y" else ms.glm(formula, data, "poisson")
        best = ms.best_subsets(fit).best
        assert best.rank == len(best.names)


def test_a_very_close_gamma_fit_is_ranked_by_its_residuals_and_not_by_rounding():
    rng = np.random.default_rng(0)
    columns, noise = {f"x{i}": rng.normal(size=60) for i in range(4)}, rng.normal(size=60)
    close, loose = (
        ms.glm(
            "y ~ .",
            {**columns, "y": np.exp(3 + columns["x0"] / 1000 + size * noise)},
            "Gamma",
            "log",
        )
        for size in (1e-9, 1e-6)
    )
    assert close.deviance == pytest.approx(1e-6 * loose.deviance, rel=1e-4, abs=0)
    assert ms.dredge(close).best.terms == ms.dredge(loose).best.terms
    assert ms.best_subsets(close).best.terms == ms.dredge(loose).best.terms
