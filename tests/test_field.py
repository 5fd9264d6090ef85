"""Faults that users of other tools reported. The inputs and R's values are in ../shared/field."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import modsel as ms

pytestmark = pytest.mark.filterwarnings("ignore::modsel.ModselWarning")

ANSWERS, REFUSALS = {}, {}


def answer(function):
    ANSWERS[function.__name__] = function
    return function


def refusal(*words):
    return lambda function: REFUSALS.setdefault(function.__name__, (function, words))


def named(prefix, table, column, key="term"):
    return {f"{prefix}.{name}": value for name, value in table.select(key, column).rows()}


@pytest.fixture
def case(shared, name):
    cases = json.loads((shared / "field" / "cases.json").read_text(encoding="utf-8"))
    assert {case["id"] for case in cases} == {*ANSWERS, *REFUSALS}
    found = next(case for case in cases if case["id"] == name)
    return ms.read(shared / "field" / "cases" / found["data"]), found.get("expect")


@answer
def vif_no_constant(d):
    return named("vif", ms.vif(ms.lm("mass ~ depth + temp + ph", d)).table, "vif")


@answer
def aic_variance_parameter(d):
    models = ms.aictab({"light": "growth ~ light", "both": "growth ~ light + water"}, data=d)
    found = {"best": next(iter(models))}
    for prefix, column in [("K", "k"), ("AICc", "aicc"), ("weight", "weight")]:
        found |= named(prefix, models.table, column, "model")
    for name in models:
        found |= {f"AIC.{name}": ms.aic(models[name]), f"BIC.{name}": ms.bic(models[name])}
    return found


@answer
def step_aic_scale(d):
    fit = ms.lm("rich ~ area + elev + wind + rain", d)
    step = ms.step_aic(fit)
    return {
        "start_trace_AIC": step.table["aic"][0],
        "start_AIC": ms.aic(fit),
        "steps": ", ".join(step.table["step"][1:]),
        "final_formula": step.final.formula,
        "final_trace_AIC": ms.extract_aic(step.final),
        "final_AIC": ms.aic(step.final),
    }


@answer
def step_missing(d):
    step = ms.step_aic(ms.lm("height ~ age + light + moist", d))
    return named("coef", step.final.tidy(), "estimate") | {
        "rows_used": step.final.nobs,
        "rows_dropped": step.left_out.by_variable["moist"],
        "final_formula": step.final.formula,
        "final_trace_AIC": step.table["aic"][-1],
    }


@answer
def dredge_marginality(d):
    fit = ms.lm("growth ~ site * rain + temp + I(temp^2)", d)
    free, tied = ms.dredge(fit), ms.dredge(fit, subset="dc(temp, I(temp^2))")
    assert "5 of the models have `I(temp^2)` without `temp`" in str(free)
    found = {
        "n_with_interaction": sum("rain:site" in name for name in free),
        "n_square_without_linear": sum("I(temp^2)" in m and "temp" not in m.split() for m in free),
    }
    for prefix, models in [("", free), ("constrained_", tied)]:
        top = models.table.row(0, named=True)
        values = [len(models), top["model"], top["aicc"], top["weight"]]
        keys = ["n_models", "top_terms", "top_AICc", "top_weight"]
        found |= {prefix + key: value for key, value in zip(keys, values, strict=True)}
    return found


@answer
def modavg_full_conditional(d):
    models = ms.dredge(ms.lm("nests ~ cover + edge + noise", d))
    found = named("sum_of_weights", ms.importance(models).table, "weight")
    for kind in ("full", "conditional"):
        edge = ms.model_avg(models, kind).table.filter(term="edge")
        values = edge.select("estimate", "unadjusted_se", "std_error", "statistic").row(0)
        keys = ["Estimate", "Std. Error", "Adjusted SE", "z value"]
        found |= {f"edge_{kind}.{key}": value for key, value in zip(keys, values, strict=True)}
    plain = ms.model_avg(models, "conditional", adjusted=False).table.filter(term="edge")
    new = ms.modavg_pred(models, {"cover": [50], "edge": [2], "noise": [45]}).table
    keys = ["mod.avg.pred", "uncond.se", "lower.CL", "upper.CL"]
    return found | {
        **{f"prediction.{key}": value for key, value in zip(keys, new.row(0), strict=True)},
        "edge_mumin_ci.2.5 %": edge["lower"][0],
        "edge_mumin_ci.97.5 %": edge["upper"][0],
        "edge_aiccmodavg_lower": plain["lower"][0],
        "edge_aiccmodavg_upper": plain["upper"][0],
    }


@answer
def quasi_qaicc(d):
    formulas = {"null": "count ~ 1", "cover": "count ~ cover", "both": "count ~ cover + slope"}
    models = ms.aictab(formulas, data=d, family="quasipoisson")
    keys = ["Estimate", "Std. Error", "t value", "Pr(>|t|)"]
    cover = models["both"].tidy().row(1)[1:]
    found = {f"quasi_cover.{key}": value for key, value in zip(keys, cover, strict=True)}
    for prefix, column in [("K", "k"), ("QAICc", "qaicc"), ("weight", "weight")]:
        found |= named(prefix, models.table, column, "model")
    return found | {"c_hat": models.c_hat}


@answer
def binomial_formats(d):
    long = pl.concat(
        d.select(pl.col("dose").repeat_by(count), y=y).explode("dose").drop_nulls()
        for count, y in [("hatched", 1), ("failed", 0)]
    )
    share = "hatched / (hatched + failed) ~ dose"
    fits = {
        "counts": ms.glm("cbind(hatched, failed) ~ dose", d, "binomial"),
        "proportion": ms.glm(share, d, "binomial", weights="hatched + failed"),
        "one_row_per_trial": ms.glm("y ~ dose", long, "binomial"),
    }
    with pytest.raises(ms.ModselError, match="different rows"):
        ms.aictab(fits)
    return {
        f"{name}.{key}": value
        for name, fit in fits.items()
        for key, value in zip(
            ["slope", "n", "deviance", "AIC", "AICc", "BIC"],
            [fit.coef["dose"], fit.nobs, fit.deviance, ms.aic(fit), ms.aicc(fit), ms.bic(fit)],
            strict=True,
        )
    }


@answer
def negbin_theta(d):
    fit = ms.glm_nb("ticks ~ moist", d)
    table = ms.aictab({"nb": fit, "poisson": ms.glm("ticks ~ moist", d, "poisson")}).table
    return {
        **named("coef", fit.tidy(), "estimate"),
        **named("se", fit.tidy(), "std_error"),
        **dict(zip(["AICc", "poisson_AICc"], table["aicc"], strict=True)),
        **{"theta": fit.theta, "theta_se": fit.theta_se, "K": fit.k, "AIC": ms.aic(fit)},
    }


@answer
def confint_profile(d):
    fit = ms.glm("occupied ~ depth", d, "binomial")
    return {"slope": fit.coef["depth"]} | {
        f"{method}.{tail} %": fit.confint(method=method).table[end][1]
        for method in ("profile", "wald")
        for tail, end in [(2.5, "lower"), (97.5, "upper")]
    }


@answer
def anova_term_order(d):
    found = {}
    for prefix, terms in [("", "length + stage"), ("reversed_", "stage + length")]:
        table = ms.anova(ms.lm(f"mass ~ {terms}", d)).table
        found |= named(f"{prefix}sum_sq", table.head(2 if prefix else 3), "sum_sq")
        found |= named(f"{prefix}p", table.head(2), "p_value")
    return found


@answer
def csv_european(d):
    fit = ms.lm("masse ~ température", d)
    return named("coef", fit.tidy(), "estimate") | {
        "columns": ", ".join(d.columns),
        "rows_used": fit.nobs,
        "AIC": ms.aic(fit),
        "AIC_with_milieu": ms.aic(fit.update("~ . + milieu")),
    }


@answer
def leaps_bic(d):
    fit = ms.lm("cover ~ light + wind + rain + zone", d)
    sizes = ms.best_subsets(fit, "bic", by_size=True).table.filter(pl.col("size") > 0).sort("size")
    return {"BIC_light": sizes["bic"][0], "BIC_light_zone": sizes["bic"][1], "cp1": sizes["cp"][0]}


@answer
def large_values(d):
    fit = ms.lm("level ~ stamp_us", d)
    found = named("coef", fit.tidy(), "estimate") | named("se", fit.tidy(), "std_error")
    return found | {"rank": fit.rank, "r_squared": fit.r_squared, "AIC": ms.aic(fit)}


@refusal("`clay`", "`sand`", "`silt`")
def vif_aliased(d):
    fit = ms.lm("yield ~ sand + silt + clay + rain", d)
    assert (fit.coef["clay"], fit.rank, fit.k) == (None, 4, 5)
    assert_allclose([fit.coef["sand"], ms.aic(fit)], [0.0754586203219892, 34.4699522075044], 1e-12)
    ms.vif(fit)


@refusal("`biomass`", "`log(biomass)`", "not comparable")
def aictab_transformed_response(d):
    ms.aictab({"raw": "biomass ~ area", "log": "log(biomass) ~ area"}, data=d)


@refusal("n = 8", "K = 8")
def aicc_too_few_rows(d):
    five = "y ~ x1 + x2 + x3 + x4 + x5"
    models = ms.aictab({"five": five, "six": "y ~ .", "one": "y ~ x1"}, data=d)
    assert models.table.select("model", "weight").rows() == [
        ("one", 1),
        ("five", None),
        ("six", None),
    ]
    ms.aicc(models["six"])


@refusal("`soil`", "`clay`", "`loam`, `peat` and `sand`")
def predict_new_level(d):
    d = d.with_columns(pl.col("soil").cast(pl.Enum(["clay", "loam", "peat", "sand"])))
    fit = ms.lm("yield ~ soil + rain", d.filter(pl.col("soil") != "clay"))
    assert_allclose(fit.predict({"soil": ["peat"], "rain": [5]})["fit"], 6.83154107796965, 1e-12)
    fit.predict({"soil": ["clay"], "rain": [5]})


@refusal("Separation", "0 where `habitat` is `open`")
def separation(d):
    fit = ms.glm("present ~ habitat + elev", d, "binomial")
    assert np.isnan(fit.estimates).tolist() == [name == "habitatopen" for name in fit.names]
    assert_allclose(ms.aic(fit), 19.2184386203267, rtol=1e-8)
    raise ms.ModselError(str(fit.summary()))


@refusal("`mean_count`", "8 rows", "offset", "quasipoisson")
def poisson_non_integer(d):
    fit = ms.glm("mean_count ~ cover", d, "poisson")
    assert_allclose(fit.coef["cover"], 0.0181659102709973, rtol=1e-12)
    ms.dredge(fit)


@pytest.mark.parametrize("name", ANSWERS)
def test_the_right_value(name, case):
    data, expected = case
    found = ANSWERS[name](data)
    for key, value in found.items():
        wanted = expected[key]
        assert value == (wanted if isinstance(wanted, str) else pytest.approx(wanted, 1e-10, 0)), (
            key
        )


@pytest.mark.parametrize("name", REFUSALS)
def test_the_message_names_the_cause(name, case):
    function, words = REFUSALS[name]
    with pytest.raises(ms.ModselError) as refused:
        function(case[0])
    assert [word for word in words if word not in str(refused.value)] == []
