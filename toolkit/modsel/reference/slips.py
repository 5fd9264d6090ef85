"""The usual reasons for missing R's answer: what a program that made each one would report."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl
from scipy import special

from modsel.models.intervals import wald_intervals
from modsel.models.likelihood import CriterionKind, penalty
from modsel.models.parameters import two_sided
from modsel.numerics.arrays import Floats
from modsel.reference.cases import Answer, Case
from modsel.reference.comparison import Difference, Grade, compare, is_numeric
from modsel.reference.recomputing import fit_model
from modsel.reference.slips_classes import (
    Expected,
    Slips,
    as_numbers,
    class_slips,
    likelihood_slips,
)
from modsel.transcripts.comparing.rounding import Printed

WITHOUT_VARIANCE = "K leaves out the variance (or θ). R counts it as a parameter."
TWO_SCALES = (
    "the other AIC scale. For a linear model AIC() is -2 log L + 2K, but extractAIC() and "
    "stepAIC print n log(RSS/n) + 2p."
)
WITHOUT_INTERCEPT = "VIF without an intercept. Each auxiliary regression needs one."
ROUNDED = "the numbers are right but rounded. Write them with all their digits."

_CRITERIA: dict[CriterionKind, str] = {"aic": "AIC", "aicc": "AICc", "bic": "BIC"}


def recognise(grade: Grade, answer: Answer, data: pl.DataFrame) -> str | None:
    """Name a slip that accounts for every number that failed, if there is one."""
    case = grade.case
    failed = {d.quantity for d in grade.differences if is_numeric(case.expected[d.quantity])}
    if failed and all(map(_is_rounded, grade.differences)):
        return ROUNDED
    if not failed or not case.models:
        return None
    for explanation, slipped in _possible_slips(case, data):
        values = {q: [None if v != v else v for v in slipped[q].tolist()] for q in slipped}
        mistaken = replace(case, expected={**case.expected, **values})
        if compare(mistaken, {q: answer[q] for q in failed}, iterates_as_r=False).passed:
            return explanation
    return None


def _possible_slips(case: Case, data: pl.DataFrame) -> Slips:
    r = as_numbers(case.expected)
    fits = [fit_model(model, data) for model in case.models]
    if case.function in _SLIPS:
        yield from _SLIPS[case.function](case, r, fits)
    if case.function in ("aictab", "dredge"):
        for slip, logliks in likelihood_slips(case, data):
            # The subsets of a search come in the order of their ranks already.
            names = case.expected["model"] if case.function == "aictab" else logliks
            loglik = np.array([logliks[name] for name in names])
            yield slip, _ranked(r["k"], loglik, fits[0].nobs, case.options.get("criterion", "aicc"))
    yield from class_slips(case, r, data)


def _is_rounded(difference: Difference) -> bool:
    found, expected = difference.found, difference.expected
    if not (isinstance(found, float) and isinstance(expected, float)):
        return False
    return Printed.read(repr(found)).covers(expected)


def _scale_gap(fit: Any) -> float:
    """How far AIC lies above extractAIC."""
    return -2 * fit.loglik + 2 - fit.nobs * np.log(fit.deviance / fit.nobs)


def _criteria(case: Case, r: Expected, fits: list[Any]) -> Slips:
    name = cast(CriterionKind, case.function)
    n, k, misfit = r["nobs"], r["k"], -2 * r["loglik"]
    rank = np.array([fit.rank for fit in fits], float)

    def charge(kind: CriterionKind, counts: Floats) -> Floats:
        return np.array([penalty(kind, count, rows) for count, rows in zip(counts, n, strict=True)])

    yield WITHOUT_VARIANCE, {"k": rank, name: misfit + charge(name, rank)}
    for other in sorted(_CRITERIA.keys() - {name}):
        slip = f"{_CRITERIA[other]} in place of {_CRITERIA[name]}."
        yield slip, {name: misfit + charge(other, k)}
    if not case.iterated:
        bare = misfit + 2 - [_scale_gap(fit) for fit in fits]
        for count in (rank, k):
            yield TWO_SCALES, {"k": count, name: bare + charge(name, count)}


def _step_scale(case: Case, r: Expected, fits: list[Any]) -> Slips:
    quantity = "path_aic" if case.function == "step_aic" else "extract_aic"
    if not case.iterated:
        for variance in (0, case.options.get("k", 2)):
            yield TWO_SCALES, {quantity: r[quantity] + _scale_gap(fits[0]) - 2 + variance}


def _ranked(k: Floats, loglik: Floats, nobs: int, criterion: CriterionKind) -> Expected:
    score = -2 * loglik + penalty(criterion, k, nobs)
    order, delta = np.argsort(score, kind="stable"), score - score.min()
    weight = special.softmax(-delta / 2)
    columns = {"k": k, "loglik": loglik, "score": score, "delta": delta, "weight": weight}
    first, second = weight[order[:2]]
    rest = {"cum_weight": weight[order].cumsum(), "evidence": np.array([first / second])}
    return {name: column[order] for name, column in columns.items()} | rest


def _ranking(case: Case, r: Expected, fits: list[Any]) -> Slips:
    criterion, fit = case.options.get("criterion", "aicc"), fits[0]
    yield WITHOUT_VARIANCE, _ranked(r["k"] - (fit.k - fit.rank), r["loglik"], fit.nobs, criterion)
    if criterion == "aicc":
        yield "AIC in place of AICc.", _ranked(r["k"], r["loglik"], fit.nobs, "aic")


def _inflation(case: Case, r: Expected, fits: list[Any]) -> Slips:
    design = None if case.optimised else fits[0].design
    if design and design.width - design.intercept == len(design.spans):
        x = design.columns()[int(design.intercept) :]
        for weights in (fits[0].working_weights, 1.0):
            products = (x * weights) @ x.T
            uncentred = np.linalg.inv(products).diagonal() * products.diagonal()
            yield WITHOUT_INTERCEPT, {"vif": uncentred, "adjusted": np.sqrt(uncentred)}
    yield "GVIF^(1/(2 df)) in place of the VIF itself.", {"vif": r["adjusted"]}


def _coefficients(case: Case, r: Expected, fits: list[Any]) -> Slips:
    yield (
        "p-values from the normal distribution. R uses t wherever the dispersion is estimated.",
        {"p_value": two_sided(r["statistic"], np.inf)},
    )
    shrink = np.sqrt(r["df_residual"] / r["nobs"])
    statistic = r["statistic"] / shrink
    yield (
        "the variance is estimated with n. R divides by the residual degrees of freedom.",
        {
            "sigma": shrink * fits[0].dispersion ** 0.5,
            "std_error": r["std_error"] * shrink,
            "statistic": statistic,
            "p_value": two_sided(statistic, r["df_residual"]),
        },
    )


def _intervals(case: Case, r: Expected, fits: list[Any]) -> Slips:
    wald = wald_intervals(fits[0].parameters, case.options.get("level", 0.95), np.inf)
    yield (
        "Wald intervals. R's confint uses t for a linear model, and profiles any other.",
        {"lower": wald.lower, "upper": wald.upper},
    )


_SLIPS: dict[str, Callable[[Case, Expected, list[Any]], Slips]] = {
    **dict.fromkeys(_CRITERIA, _criteria),
    **dict.fromkeys(["extract_aic", "step_aic"], _step_scale),
    **dict.fromkeys(["aictab", "dredge"], _ranking),
    **dict.fromkeys(["lm", "glm"], _coefficients),
    "vif": _inflation,
    "confint": _intervals,
}
