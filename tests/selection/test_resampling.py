from collections import Counter
from functools import partial

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import modsel as ms
from modsel.numerics.rcompat.sampling import RandomStream
from modsel.numerics.search import bootstrap_search
from survey import survey, wide

DATA = survey(60)


def by_refitting(choose, data, resamples, seed):
    stream = RandomStream(seed)
    return [choose(data[stream.sample(data.height, replace=True)]) for _ in range(resamples)]


def spelt(name):
    return frozenset(name.split(":"))


def assert_summarises(result, fits, original):
    terms = Counter(spelt(term) for fit in fits for term in fit.terms)
    for term, frequency in result.table.select("term", "frequency").rows():
        assert frequency == terms[spelt(term)] / len(fits)
    models = Counter(frozenset(map(spelt, fit.terms)) for fit in fits)
    picked = result.models.filter(pl.col("frequency") > 0)["frequency"]
    assert picked.to_list() == [count / len(fits) for _, count in models.most_common()]
    for name, *numbers in result.coefficients.rows():
        coef = [{spelt(k): v for k, v in fit.coef.items()} for fit in (original, *fits)]
        first, *draws = (known.get(spelt(name), 0) for known in coef)
        expected = [first, np.mean(draws), np.std(draws, ddof=1), *np.quantile(draws, [0.05, 0.95])]
        assert_allclose(numbers, expected, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize(
    "fitter",
    [
        partial(ms.lm, "y ~ a * g + b + c + f + offset(d)", weights="w"),
        partial(ms.lm, "y ~ (a + b + c + d)^2 + e + f"),
        partial(ms.lm, "y ~ 0 + f + g + a"),
        partial(ms.glm, "count ~ a + b + c + f", family="poisson"),
        partial(ms.glm, "mass ~ a + b + c + d + e + g + h", family="Gamma", link="log"),
    ],
    ids=["listed", "searched", "recoded", "poisson", "Gamma"],
)
@pytest.mark.parametrize(
    ("options", "select"),
    [
        ({}, lambda fit: ms.dredge(fit).best),
        (
            {"criterion": "bic", "fixed": "a", "max_terms": 3},
            lambda fit: ms.dredge(fit, "a", max_terms=3, criterion="bic").best,
        ),
        ({"select": "step"}, lambda fit: ms.step_aic(fit).final),
        ({"select": partial(ms.step_aic, k=4)}, lambda fit: ms.step_aic(fit, k=4).final),
    ],
    ids=["subsets", "bic", "step", "function"],
)
def test_it_equals_selecting_in_each_sample(fitter, options, select):
    result = ms.stability(fitter(DATA), 20, seed=3, level=0.9, **options)
    fits = by_refitting(lambda data: select(fitter(data)), DATA, 20, 3)
    assert_summarises(result, fits, select(fitter(DATA)))


@pytest.mark.parametrize(("most_nodes", "tall"), [(10, False), (5000, False), (5000, True)])
@pytest.mark.parametrize(
    ("formula", "rows"),
    [
        ("y ~ .", 120),
        ("y ~ I(x0 + 1e7) + x1 * x2 + x3 + x4 + x5", 40),
        ("y ~ 0 + x0 + x1 + x2 + x3 + x4 + x5 + x6", 40),
        ("y ~ x0 + x1 + I(x1 + 1e-4 * x2) + x3", 40),
        ("y ~ x0 + x1 + x2 + x3 + x4 + x5 + x6", 13),
        ("y ~ " + " + ".join(f"x{i}" for i in range(11)), 18),
    ],
    ids=["many terms", "offset", "no intercept", "collinear", "few rows", "perfect samples"],
)
def test_samples_searched_together_or_alone(monkeypatch, formula, rows, most_nodes, tall):
    monkeypatch.setattr(bootstrap_search, "is_tall", lambda rows, width: tall)
    monkeypatch.setattr(bootstrap_search, "_MOST_NODES", most_nodes)
    data = wide(rows, 22)

    def best(data):
        return ms.best_subsets(ms.lm(formula, data), "bic").best

    result = ms.stability(ms.lm(formula, data), 30, criterion="bic", level=0.9)
    assert_summarises(result, by_refitting(best, data, 30, 1), best(data))


def test_a_glm_that_fits_a_sample_perfectly_is_not_picked():
    data = wide(14, 8).with_columns(pl.col("y").abs())
    fitter = partial(ms.glm, "y ~ .", family="Gamma", link="log")
    result = ms.stability(fitter(data), 10, criterion="bic")
    fits = by_refitting(lambda d: ms.dredge(fitter(d), criterion="bic").best, data, 10, 1)
    terms = Counter(term for fit in fits for term in fit.terms)
    assert dict(result.table.select("term", "frequency").rows()) == {
        term: count / 10 for term, count in terms.items()
    }


def test_perfect_samples_with_too_many_subsets_are_refused():
    with pytest.raises(ms.ModselError, match="too few distinct"):
        ms.stability(ms.lm("y ~ .", wide(30, 22)), 20)


def test_a_fold_may_have_more_terms_than_rows():
    fit = ms.lm("y ~ .", wide(14, 19))
    found = ms.cross_validate(fit, select="subsets", folds=2)
    expected = ms.cross_validate(fit, select=ms.best_subsets, folds=2)
    assert found.table.row(0)[1:] == pytest.approx(expected.table.row(0)[1:])


def test_tall_samples_keep_their_weights_and_offset():
    data = wide(15_000, 8).with_columns(w=1 + pl.col("x7") ** 2)

    def fit(data):
        return ms.lm("y ~ x0 + x1 + x2 + x3 + x4 + x5 + offset(x6)", data, weights="w")

    def best(data):
        return ms.best_subsets(fit(data)).best

    result = ms.stability(fit(data), 8, level=0.9)
    assert_summarises(result, by_refitting(best, data, 8, 1), best(data))


def test_frequencies_are_those_of_a_loop_in_r():
    # R 4.5.3: set.seed(2); replicate(200, ...) of AIC over the five hierarchical models of hills.
    result = ms.stability(
        ms.lm("time ~ dist * climb", ms.dataset("hills")), 200, 2, criterion="aic"
    )
    picked = result.models.filter(pl.col("frequency") > 0)
    assert dict(zip(picked["model"], picked["frequency"] * 200, strict=True)) == pytest.approx(
        {"climb + dist": 6, "climb + dist + climb:dist": 194}
    )


def test_weights_are_those_of_the_ranking():
    fit = ms.lm("y ~ a + b + c + f", DATA)
    models = ms.dredge(fit)
    result = ms.stability(fit, 30)
    assert dict(result.table.select("term", "weight").rows()) == pytest.approx(
        dict(ms.importance(models).table.select("term", "weight").rows())
    )
    assert dict(result.models.select("model", "weight").rows()) == pytest.approx(
        dict(models.table.select("model", "weight").rows())
    )
    assert result.chosen == next(iter(models))
    assert ms.stability(models, 30).models.equals(result.models)
    assert "AICcWt" in str(result)
    assert len(result.plot().axes) == 2


def test_a_listed_set():
    formulas = {"one": "y ~ a", "other": "y ~ b + c", "both": "y ~ a + c + f"}
    result = ms.stability(ms.aictab(formulas, data=DATA), 25, level=0.9)
    fits = by_refitting(lambda data: ms.aictab(formulas, data=data).best, DATA, 25, 1)
    assert_summarises(result, fits, ms.aictab(formulas, data=DATA).best)
    assert set(result.models["model"]) == set(formulas)


def test_too_many_subsets_to_weigh():
    result = ms.stability(ms.lm("y ~ .", wide(200, 30)), 10)
    assert result.table["weight"].null_count() == 30
    assert result.table["frequency"][0] == 1
    assert "no Akaike weights" in str(result)
    assert len(result.plot().axes) == 2


@pytest.mark.parametrize("select", ["subsets", "step"])
def test_a_sample_without_the_reference_level_estimates_no_contrast(select):
    rare = pl.int_range(pl.len()) == 0
    data = DATA.with_columns(f=pl.when(rare).then(pl.lit("a")).otherwise("f"))
    result = ms.stability(ms.lm("y ~ a + f", data), 40, fixed=["a", "f"], select=select)
    fits = by_refitting(partial(ms.lm, "y ~ a + f"), data, 40, 1)
    means = dict(result.coefficients.select("term", "mean").rows())
    complete = [fit for fit in fits if "flow" in fit.coef]
    assert f"{40 - len(complete)} resamples cannot estimate" in str(result)
    assert means["fmid"] == pytest.approx(np.mean([fit.coef["fmid"] for fit in complete]))
    assert means["a"] == pytest.approx(np.mean([fit.coef["a"] for fit in fits]))


def test_separated_samples_leave_an_open_interval():
    data = pl.DataFrame({"x": range(16), "y": [0] * 7 + [1, 0] + [1] * 7})
    result = ms.stability(ms.glm("y ~ x", data, "binomial"), 40)
    slope = result.coefficients.row(1, named=True)
    assert (slope["mean"], slope["std_error"], slope["upper"]) == (None, None, np.inf)
    assert 0 < slope["lower"] < slope["estimate"]
    assert "resamples are separated" in str(result)


def test_samples_in_which_the_selection_fails_are_counted():
    def fussy(fit):
        if fit.coef["a"] < 0.3:
            raise ms.ModselError("Too flat.")
        return fit

    flat = sum(f.coef["a"] < 0.3 for f in by_refitting(partial(ms.lm, "y ~ a"), DATA, 60, 1))
    with pytest.warns(ms.ModselWarning, match=f"{flat} resamples are left out.*Too flat"):
        assert ms.stability(ms.lm("y ~ a", DATA), 60, select=fussy).resamples == 60 - flat


def test_a_selection_that_always_fails_is_refused_after_a_few_samples():
    calls = []

    def hopeless(fit):
        calls.append(fit)
        raise ms.ModselError("Too flat.")

    with pytest.raises(ms.ModselError, match=r"each of the first 40 resamples\. Too flat"):
        ms.stability(ms.lm("y ~ a", DATA), 1000, select=hopeless)
    assert len(calls) == 40


def test_a_selection_that_fails_in_most_samples_is_refused():
    def fussy(fit):
        if fit.coef["a"] < least and fit.coef["a"] != pytest.approx(whole.coef["a"]):
            raise ms.ModselError("Too flat.")
        return fit

    slopes = sorted(f.coef["a"] for f in by_refitting(partial(ms.lm, "y ~ a"), DATA, 60, 1))
    whole, least = ms.lm("y ~ a", DATA), (slopes[30] + slopes[31]) / 2
    with pytest.raises(ms.ModselError, match=r"fails in 31 of 60 resamples\. Too flat"):
        ms.stability(whole, 60, select=fussy)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resamples": 1}, "from 2 to"),
        ({"level": 95}, "between 0 and 1"),
        ({"seed": 0.5}, "whole number"),
        ({"select": "step", "max_terms": 1}, "takes no `max_terms`"),
        ({"select": ms.step_aic, "criterion": "bic"}, "inside the function"),
        ({"select": lambda fit: fit.update("~ . + b")}, "not a subset"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ms.ModselError, match=message):
        ms.stability(ms.lm("y ~ a", DATA), **options)


def test_a_factor_that_adds_nothing_to_a_finer_one_is_never_selected():
    rng = np.random.default_rng(0)
    site, x = np.arange(300) % 9, rng.normal(size=300)
    data = {"site": [f"s{i}" for i in site], "region": [f"r{i // 3}" for i in site], "x": x}
    data["y"] = rng.gamma(8, np.exp(site % 3 + x) / 8)
    found = ms.stability(ms.glm("y ~ site + region + x", data, "Gamma", "log"), 30).table
    assert dict(found.select("term", "frequency").rows()) == {"site": 1, "x": 1, "region": 0}
