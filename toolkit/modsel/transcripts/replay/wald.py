"""Wald tests under any covariance. A hypothesis is a matrix with one row for each restriction."""

import numpy as np

from modsel.formula.terms import margins
from modsel.models.parameters import Parameters, two_sided
from modsel.numerics.arrays import Floats


def coefficient_tests(estimates: Floats, errors: Floats, df: Floats | float) -> dict[str, Floats]:
    """Return the columns of R's table of coefficients, with z tests if ``df`` is infinite."""
    letter, statistics = "z" if np.isinf(df).all() else "t", estimates / errors
    tests = {f"{letter} value": statistics, f"Pr(>|{letter}|)": two_sided(statistics, df)}
    return {"Estimate": estimates, "Std. Error": errors, **tests}


def wald(
    hypothesis: Floats, coef: Floats, covariance: Floats, target: Floats | float = 0.0
) -> float:
    """Return Wald's χ² under any covariance, such as a sandwich."""
    gap = hypothesis @ coef - target
    return float(gap @ np.linalg.solve(hypothesis @ covariance @ hypothesis.T, gap))


def of_terms(parameters: Parameters, covariance: Floats, type: int) -> dict[str, Floats]:
    """Return what the test of each term of the mean is about.

    A term is tested without the later terms (type I) or those that contain it (type II), so its
    coefficients are adjusted for theirs. Types I and III test the intercept too.
    """
    design = parameters.parts["mean"]
    formula, identity = design.formula, np.eye(len(parameters.coef))
    own_part = parameters.kept[: design.width]
    contained, found = margins(formula.terms), {}
    for place in range(-(formula.intercept and type != 2), len(formula.terms)):
        relatives = [term for term, inner in enumerate(contained) if place in inner]
        without = (
            design.assign > place if type == 1 else np.isin(design.assign, relatives * (type == 2))
        )
        own, others = (
            np.flatnonzero(own_part & marks) for marks in (design.assign == place, without)
        )
        slopes = np.linalg.solve(
            covariance[np.ix_(others, others)], covariance[np.ix_(others, own)]
        )
        if len(own):
            label = formula.labels[place] if place >= 0 else "(Intercept)"
            found[label] = identity[own] - slopes.T @ identity[others]
    return found


def covariance_of(parameters: Parameters) -> Floats:
    """Return the coefficients' covariance, with 0 for those that are aliased."""
    return np.nan_to_num(parameters.covariance)
