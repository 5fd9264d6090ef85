"""Each departure from R that docs/departures.md lists, through every function that it touches."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import modsel as ms

pytestmark = pytest.mark.filterwarnings("ignore::modsel.ModselWarning")


@pytest.fixture
def data():
    rng = np.random.default_rng(11)
    a, b, c, noise = rng.normal(size=(4, 40))
    effort = rng.uniform(1, 3, 40)
    return pl.DataFrame(
        {
            "a": a,
            "b": b,
            "c": c,
            "f": list("pqrs") * 10,
            "effort": effort,
            "y": 6 + a + b / 2 + noise,
            "count": rng.negative_binomial(3, 3 / (3 + effort * np.exp(1.5 + a / 2))),
        }
    )


def without(data, column, rows):
    return data.with_columns(
        pl.when(~pl.int_range(pl.len()).is_in(rows)).then(column).alias(column)
    )


COMPARISONS = {
    "aictab": lambda one, two: ms.aictab({"one": one, "two": two}),
    "aic": lambda one, two: ms.aic({"one": one, "two": two}),
    "anova": ms.anova,
    "cp": ms.cp,
}


@pytest.mark.parametrize("compare", COMPARISONS.values(), ids=COMPARISONS)
class TestFitsOfDifferentData:
    def test_equally_many_rows(self, data, compare):
        data = without(without(data, "a", [0, 1]), "b", [2, 3])
        with pytest.raises(ms.ModselError, match=r"36 in common.* `a` and `b`"):
            compare(ms.lm("y ~ a", data), ms.lm("y ~ b", data))

    def test_other_slices_of_the_data(self, data, compare):
        with pytest.raises(ms.ModselError, match="20 in common"):
            compare(ms.lm("y ~ a", data.head(30)), ms.lm("y ~ a + b", data.tail(30)))

    def test_other_rows_with_the_same_outcomes(self, compare):
        data = pl.DataFrame({"y": [1, 2, 4, 3, 7] * 2, "a": range(10), "b": [3, 1, 4, 1, 5] * 2})
        with pytest.raises(ms.ModselError, match="0 in common"):
            compare(
                ms.lm("y ~ a", without(data, "a", [0, 1, 2, 3, 4])),
                ms.lm("y ~ b", without(data, "b", [5, 6, 7, 8, 9])),
            )

    def test_a_transformed_response(self, data, compare):
        with pytest.raises(ms.ModselError, match=r"`y` and `log\(y\)`"):
            compare(ms.lm("y ~ a", data), ms.lm("log(y) ~ a", data))

    def test_weights(self, data, compare):
        with pytest.raises(ms.ModselError, match=r"weights differ \(none and `effort`\)"):
            compare(ms.lm("y ~ a", data), ms.lm("y ~ a + b", data, "effort"))

    def test_the_same_rows_reached_in_two_ways_are_accepted(self, data, compare):
        data = without(data, "b", [5])
        small, big = ms.lm("y ~ a", data.drop_nulls()), ms.lm("y ~ a + b", data)
        same = ms.lm("y ~ a + b", data.drop_nulls())
        assert str(compare(small, big)) == str(compare(small, same))


def test_searches_use_the_rows_complete_for_every_candidate(data):
    gappy = without(data, "c", [3, 4, 5])
    complete = gappy.drop_nulls()
    searches = [
        lambda d: ms.aictab({"a": "y ~ a", "c": "y ~ c"}, data=d),
        lambda d: ms.step_aic(ms.lm("y ~ a + b + c", d)),
        lambda d: ms.step_aic(ms.lm("y ~ 1", d), upper="~ a + b + c"),
        lambda d: ms.add1(ms.lm("y ~ a", d), "~ . + b + c"),
        lambda d: ms.dredge(ms.lm("y ~ a + b + c", d)),
        lambda d: ms.best_subsets(ms.lm("y ~ a + b + c", d)),
    ]
    for search in searches:
        result = search(gappy)
        assert result.table.equals(search(complete).table)
        assert "3 rows were left out for missing values (`c` in 3)" in str(result)
    final = ms.step_aic(ms.lm("y ~ a + b + c", gappy)).final
    assert ("c" in final.terms, final.nobs) == (False, 37)


def test_aicc_needs_more_rows_than_parameters(data):
    fit = ms.lm("y ~ a + b + c", data.head(6))
    with pytest.raises(ms.ModselError, match=r"K = 5 .* n = 6"):
        ms.aicc(fit)
    for models in (ms.dredge(fit), ms.aictab({"a + b + c": fit, "a": fit.update("~ a")})):
        last = models.table.row(-1, named=True)
        assert (last["model"], last["aicc"], last["weight"]) == ("a + b + c", None, None)
        assert_allclose(models.table["weight"].sum(), 1)
        assert "Not rankable" in str(models)
        assert np.isfinite(ms.model_avg(models).table["std_error"].to_numpy()).all()
    forward = ms.step_aic(fit.update("~ 1"), upper="~ a + b + c", criterion="aicc")
    assert len(forward.final.terms) < 3


@pytest.mark.parametrize("family", [None, "gaussian"])
def test_a_perfect_fit_is_not_ranked(data, family):
    data = data.with_columns(y=0.1 + pl.col("a") / 3)
    fit = ms.glm("y ~ a + b", data, family) if family else ms.lm("y ~ a + b", data)
    with pytest.raises(ms.ModselError, match="perfectly"):
        ms.aic(fit)
    with pytest.raises(ms.ModselError, match="perfectly"):
        ms.step_aic(fit)
    table = ms.dredge(fit).table
    assert set(table.filter(pl.col("weight").is_null())["model"]) == {"a", "a + b"}


def test_a_raw_quartic_in_years_keeps_every_power():
    year = np.arange(1990, 2026)
    data = {"year": year, "y": np.sin(year / 7)}
    raw = ms.lm("y ~ poly(year, 4, raw = TRUE)", data)
    assert_allclose(raw.deviance, ms.lm("y ~ poly(year, 4)", data).deviance, rtol=1e-9)
    assert ms.lm("y ~ poly(year, 4, raw = TRUE)", data, tol=1e-7).rank == 4


@pytest.mark.parametrize("family", [None, "gaussian", "Gamma", "poisson", "negbin"])
def test_rows_of_zero_weight_count_nowhere(data, family):
    data = data.with_columns(w=pl.int_range(pl.len()) % 4, y=pl.col("count") + 1)

    def answers(rows):
        formula = "y ~ a + b + c"
        fit = ms.glm(formula, rows, family, "log", "w") if family else ms.lm(formula, rows, "w")
        return [
            *(fit.nobs, ms.aicc(fit), ms.bic(fit), ms.extract_aic(fit), *fit.std_errors),
            *ms.step_aic(fit).table["aic"],
            *ms.drop1(fit, test="Chisq").table["p_value"][1:],
            *ms.dredge(fit).table["aicc"],
            *ms.model_avg(ms.dredge(fit)).table["std_error"],
            ms.cross_validate(fit, folds=5).mse,
        ]

    assert_allclose(answers(data), answers(data.filter(pl.col("w") > 0)), rtol=1e-8)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("far", [-9999.0, 30.0, 9999.0])
@pytest.mark.parametrize(
    ("family", "link"),
    [("poisson", "log"), ("poisson", "identity"), ("Gamma", "inverse"), ("negbin", "log")],
)
def test_a_row_of_zero_weight_may_lie_outside_the_familys_range(family, link, far):
    x, y = [*range(10), far], [1, 2, 2, 9, 3, 16, 5, 19, 8, 32, 1]
    whole = pl.DataFrame({"x": np.array(x, float), "y": y, "w": [1] * 10 + [0]})
    fit, rest = (ms.glm("y ~ x", rows, family, link, "w") for rows in (whole, whole.head(10)))
    assert_allclose(fit.tidy().drop("term"), rest.tidy().drop("term"), rtol=1e-7)
    assert fit.pearson == pytest.approx(rest.pearson)
    assert ms.pseudo_r2(fit).values == pytest.approx(ms.pseudo_r2(rest).values)
    assert fit.linear_predictor[-1] == pytest.approx(rest.estimates @ [1, far])


@pytest.mark.parametrize("rows", range(12, 40))
def test_a_level_whose_rows_all_weigh_nothing_is_aliased(data, rows):
    data = data.head(rows)
    fit = ms.glm("count ~ a + f", data, "poisson", weights="as.numeric(f != 's')")
    rest = ms.glm("count ~ a + f", data.filter(pl.col("f") != "s"), "poisson")
    assert (fit.k, fit.coef["fs"]) == (rest.k, None)
    assert fit.loglik == pytest.approx(rest.loglik)


def test_rows_of_zero_weight_do_not_make_predictors_correlate(data):
    outlier = data.head(1).with_columns(a=500.0, b=500.0, effort=0.0)
    fit = ms.lm("y ~ a + b", pl.concat([data, outlier]), weights="effort")
    assert len(ms.dredge(fit, max_cor=0.7)) == 4


def test_offsets_stay_in_every_candidate_and_are_evaluated_on_new_data(data):
    fit = ms.glm("count ~ a + b + offset(log(effort))", data, "poisson")
    models = ms.dredge(fit)
    assert models["1"].formula == "count ~ offset(log(effort))"
    assert_allclose(models.table["aicc"], [ms.aicc(models[name]) for name in models], rtol=1e-10)
    assert ms.step_aic(fit, k=50).final.formula.endswith("offset(log(effort))")
    new = {"a": [0, 0], "b": [1, 1], "effort": [1, 3]}
    for predicted in (fit.predict(new), ms.modavg_pred(models, new).table):
        assert_allclose(predicted["fit"][1] / predicted["fit"][0], 3)


def test_a_prediction_for_an_empty_cell_is_refused(data):
    data = data.with_columns(g=pl.Series(["u"] * 20 + ["v"] * 20))
    fit = ms.lm("y ~ f * g", data.filter((pl.col("f") != "q") | (pl.col("g") != "v")))
    assert fit.predict({"f": ["q", "r"], "g": ["u", "v"]})["fit"].null_count() == 0
    for predict in (fit.predict, lambda new: ms.modavg_pred(ms.dredge(fit), new)):
        with pytest.raises(ms.ModselError, match=r"Row 2 .* `f` = `q` with `g` = `v`"):
            predict({"f": ["q", "q"], "g": ["u", "v"]})
        with pytest.raises(ms.ModselError, match="`f` has the level `z`"):
            predict({"f": ["z"], "g": ["u"]})


@pytest.mark.parametrize("family", ["Gamma", "inverse.gaussian"])
def test_continuous_candidates_get_their_exact_aic(data, family):
    fit = ms.glm("y ~ a + b + c", data, family, "log")
    exact = [ms.aic(fit.update(f"~ . - {term}")) for term in fit.terms]
    assert_allclose(ms.drop1(fit).table["aic"][1:], exact, rtol=1e-8)
    assert f"{exact[0]:.2f}" in ms.step_aic(fit).trace


def test_a_forward_search_needs_a_scope(data):
    with pytest.raises(ms.ModselError, match="nothing to add"):
        ms.step_aic(ms.lm("y ~ 1", data), direction="forward")


@pytest.mark.parametrize(("upper", "direction"), [("y ~ .", "forward"), ("~ .^2", None)])
def test_a_dot_that_leaves_nothing_to_add_is_refused(data, upper, direction):
    with pytest.raises(ms.ModselError, match="not the data's columns"):
        ms.step_aic(ms.lm("y ~ 1", data), upper=upper, direction=direction)


def test_quasi_likelihoods_of_different_variances_are_not_ranked(data):
    fits = {v: ms.glm("y ~ a", data, "quasi", variance=v) for v in ("mu^2", "mu^3")}
    with pytest.raises(ms.ModselError, match="different scales"):
        ms.aictab(fits)


def test_quasi_families_are_ranked_by_qaicc_with_the_largest_models_c_hat(data):
    quasi, poisson = (ms.glm("count ~ a + b", data, name) for name in ("quasipoisson", "poisson"))
    c_hat = ms.c_hat(poisson)
    expected = -2 * poisson.loglik / c_hat + 2 * 4 * 40 / (40 - 4 - 1)
    listed = ms.aictab({"a": quasi.update("~ a"), "a + b": quasi})
    for models in (listed, ms.dredge(quasi)):
        assert_allclose(models.c_hat, c_hat)
        assert_allclose(models.table.filter(model="a + b")["qaicc"], expected)
    assert_allclose(ms.step_aic(quasi, criterion="aicc").table["qaicc"][0], expected)
    with pytest.raises(ms.ModselError, match="QAICc"):
        ms.aic(quasi)


@pytest.mark.parametrize(
    "function", ["aic", "aicc", "dredge", "step_aic", "best_subsets", "aictab"]
)
@pytest.mark.parametrize(("response", "family"), [("count/2", "poisson"), ("1/effort", "binomial")])
def test_counts_that_are_not_whole_have_no_likelihood(data, function, response, family):
    fit = ms.glm(f"{response} ~ a", data, family)
    with pytest.raises(ms.ModselError, match=f"not whole numbers.* quasi{family}"):
        getattr(ms, function)([fit] if function == "aictab" else fit)


def test_the_second_level_of_a_text_response_is_the_event(data):
    data = data.with_columns(
        fate=pl.when(pl.col("y") > 6).then(pl.lit("died")).otherwise(pl.lit("Alive"))
    )
    fit = ms.glm("fate ~ a", data, "binomial")
    assert_allclose(fit.estimates, ms.glm("y > 6 ~ a", data, "binomial").estimates)
    assert "died" in str(fit.summary())


def test_poisson_and_negative_binomial_share_a_table(data):
    fits = {"poisson": ms.glm("count ~ a", data, "poisson"), "nb": ms.glm_nb("count ~ a", data)}
    assert ms.aictab(fits).table.select("model", "k").rows() == [("nb", 3), ("poisson", 2)]
    with pytest.raises(ms.ModselError, match="a probability and a density"):
        ms.aictab(fits | {"lm": ms.lm("count ~ a", data)})


@pytest.mark.parametrize("family", ["Gamma", "inverse.gaussian"])
def test_averaging_one_model_under_an_inverse_link_gives_its_own_prediction(data, family):
    fit = ms.glm("y ~ a", data, family)
    averaged = ms.modavg_pred(ms.aictab([fit]), data).table
    assert (
        averaged.select((pl.col("lower") < pl.col("fit")) & (pl.col("fit") < pl.col("upper")))
        .to_series()
        .all()
    )
    assert_allclose(averaged["se"], fit.predict(data)["se"])


def test_a_held_out_row_with_a_level_of_its_own_is_refused(data):
    data = data.with_columns(data["f"].scatter(6, "alone"))
    with pytest.raises(ms.ModselError, match=r"(?s)(?=.*`f`)(?=.*`alone`)(?=.*[Rr]ow 7)"):
        ms.cross_validate(ms.lm("y ~ f", data), folds="loo")


def test_best_subsets_keeps_terms_whole_and_marginal(data):
    fit = ms.lm("y ~ a * f + b", data)
    assert_allclose(ms.best_subsets(fit, top=10).table["aicc"], ms.dredge(fit).table["aicc"])


def test_text_levels_are_in_dictionary_order():
    fit = ms.lm("y ~ f", {"f": ["Z", "b", "é", "A", "f", "_z"], "y": range(6)})
    assert fit.names[1:] == ("fA", "fb", "fé", "ff", "fZ")
