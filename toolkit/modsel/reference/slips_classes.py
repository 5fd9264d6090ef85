"""The usual slips with mixed, two-part, beta and GLS models, and with marginal means."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import scipy

import modsel as ms
from modsel.display.tables import chi_squared_test
from modsel.models.likelihood import penalty
from modsel.models.parameters import two_sided
from modsel.numerics.arrays import Floats
from modsel.reference.cases import Answer, Case
from modsel.reference.comparison import is_numeric
from modsel.reference.recomputing import fit_model, recompute

Expected: TypeAlias = dict[str, Floats]
Slips: TypeAlias = Iterator[tuple[str, Expected]]

REML_FOR_ML = "REML in place of ML. Only ML likelihoods compare across fixed effects."
ML_FOR_REML = "ML in place of REML, which `lmer` and `gls` use unless `reml` is false."
DROPPED_CONSTANT = (
    "the quadrature leaves out the saturated log-likelihood, as lme4's does. Add it back, or the "
    "model cannot be compared with any other."
)
LAPLACE_FOR_QUADRATURE = "the Laplace approximation, where `nagq` asks for quadrature."
HURDLE_SIGN = (
    "the zero part's signs are reversed. `hurdle` models the chance of a positive count, but "
    "`zeroinfl` and `glmer` that of a zero."
)
INVERSE_SHAPE = "1/θ in place of θ. The variance is μ + μ²/θ."
NORMAL_FOR_T = "p-values from the normal distribution, in place of t."
VARIANCE_FOR_SD = "variances in place of standard deviations."
PLAIN_CHI_SQUARED = "plain χ² for a variance that is tested at 0, in place of the mixture."
GROUPS_FOR_ROWS = "n is the number of groups. R counts the rows."
WITHOUT_GROUPS = "the predictions leave out the groups' own effects."
UNADJUSTED = "the p-values are not adjusted for the number of pairs."


def as_numbers(answer: Answer) -> Expected:
    """Return the numeric quantities as arrays."""
    return {name: np.array(values, float) for name, values in answer.items() if is_numeric(values)}


def likelihood_slips(case: Case, data: pl.DataFrame) -> Iterator[tuple[str, dict[str, float]]]:
    """Give each mistaken kind of log-likelihood, by the name of each model that a case ranks."""
    restricted = any(model.fitter in ("lmer", "gls") for model in case.models)
    if not (restricted or any(model.nagq for model in case.models)):
        return
    fits = {model.name: fit_model(model, data) for model in case.models}
    if case.function == "dredge":
        (full,) = fits.values()
        models = ms.dredge(full.by_ml())
        fits = {name: full.refit(models[name].model.formula) for name in models.table["model"]}
    if restricted:
        yield REML_FOR_ML, {name: fit.loglik for name, fit in fits.items()}
    else:
        yield DROPPED_CONSTANT, {name: fit.loglik - _saturated(fit) for name, fit in fits.items()}


def _saturated(fit: Any) -> float:
    """Return the log-likelihood of a binomial or Poisson model that fits every row exactly."""
    y, weights = fit.observed.y, fit.observed.weights
    if fit.family.name == "binomial":
        return float(scipy.stats.binom.logpmf(np.rint(weights * y), weights, y).sum())
    return float(weights @ scipy.stats.poisson.logpmf(y, y))


def class_slips(case: Case, r: Expected, data: pl.DataFrame) -> Slips:
    """Give what each slip would make of R's answer ``r``."""
    function, model = case.function, case.models[0]

    def answered(options: dict[str, Any] | None = None, **changes: Any) -> Expected:
        models = tuple(replace(one, **changes) for one in case.models)
        changed = replace(case, models=models, options={**case.options, **(options or {})})
        return as_numbers(recompute(changed, data))

    if function in ("aic", "aicc", "bic", "glmer"):
        for slip, logliks in likelihood_slips(case, data):
            loglik = np.array(list(logliks.values()))
            score = {function: r[function] + 2 * (r["loglik"] - loglik)} if function in r else {}
            yield slip, {"loglik": loglik, **score}
    if function == "anova" and len(case.models) > 1:
        for slip, logliks in likelihood_slips(case, data):
            loglik = np.array(list(logliks.values()))
            statistic = np.append(np.nan, 2 * np.diff(loglik))
            p_value = chi_squared_test(statistic, r["df"])
            yield slip, {"loglik": loglik, "statistic": statistic, "p_value": p_value}
    if function in ("aicc", "bic") and model.fitter in ("lmer", "glmer") and len(case.models) == 1:
        fit = fit_model(model, data)
        for count in fit.group_counts.values():
            charge = penalty("bic" if function == "bic" else "aicc", r["k"], count)
            yield GROUPS_FOR_ROWS, {"nobs": np.array([count]), function: charge - 2 * r["loglik"]}
    if function in ("lmer", "gls", "var_corr", "ranef") and model.fitter in ("lmer", "gls"):
        by_ml = model.reml is False
        yield REML_FOR_ML if by_ml else ML_FOR_REML, answered(reml=by_ml)
    if model.nagq:
        yield LAPLACE_FOR_QUADRATURE, answered(nagq=None)
    if function in ("hurdle", "zeroinfl", "glmer"):
        signs = [-1 if name.startswith("zi(") else 1 for name in case.expected["coefficient"]]
        yield HURDLE_SIGN, {name: r[name] * signs for name in ("estimate", "statistic")}
        if "theta" in r:
            yield INVERSE_SHAPE, {"theta": 1 / r["theta"]}
    if function in ("lmer", "gls"):
        yield NORMAL_FOR_T, {"p_value": two_sided(r["statistic"], np.inf)}
    if function == "var_corr":
        yield VARIANCE_FOR_SD, {name: r[name] ** 2 for name in r.keys() & {"sd", "sigma"}}
    if function == "ranova":
        yield PLAIN_CHI_SQUARED, {"p_value": chi_squared_test(r["statistic"], r["df"])}
    if function == "predict" and model.fitter in ("lmer", "glmer"):
        yield WITHOUT_GROUPS, answered({"random": "zero"})
    if case.options.get("pairs"):
        yield UNADJUSTED, answered({"pairs": "none"})
