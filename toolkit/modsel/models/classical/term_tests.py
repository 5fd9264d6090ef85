"""R's analyses of variance and of deviance: sequential, type II, and between models."""

from collections.abc import Container, Sequence
from itertools import compress
from typing import cast

import numpy as np

from modsel.display.blocks import Block, Line
from modsel.display.tables import TestTable, chi_squared_test, drops, f_test
from modsel.errors import ModselError
from modsel.formula.design import INTERCEPT
from modsel.formula.terms import margins
from modsel.models.classical.fit import ClassicalFit
from modsel.models.fit import Fit, Test, response_name
from modsel.numerics.arrays import Bools, Floats, Ints, any_of
from modsel.numerics.linear.least_squares import solve
from modsel.numerics.linear.triangle import triangle_of
from modsel.numerics.search.goal import columns_of
from modsel.numerics.search.grouped_solver import GroupedSolver
from modsel.numerics.search.linear_solver import LinearSolver
from modsel.numerics.search.subsets import explained
from modsel.rlang.deparser import deparse

#: Up to so many terms, each is simply refitted.
_FEW_TERMS = 8


def variance_table(fit: ClassicalFit, effects: Floats) -> TestTable:
    """Test a linear model's terms in order, by what each of its columns adds to the fit."""
    terms = fit.design.assign[fit.coefficients.kept] + 1
    counts = np.bincount(terms, minlength=len(fit.terms) + 1)[1:]
    squares = np.bincount(terms, effects**2, len(fit.terms) + 1)[1:][counts > 0].astype(float)
    df = counts[counts > 0].astype(float)
    statistic, p = f_test(squares, df, fit.dispersion, fit.df_residual)
    columns = {
        "Df": np.append(df, fit.df_residual),
        "Sum Sq": np.append(squares, fit.deviance),
        "Mean Sq": np.append(squares / df, fit.dispersion),
        "F value": np.append(statistic, np.nan),
        "Pr(>F)": np.append(p, np.nan),
    }
    rows = [term for term, count in zip(fit.terms, counts, strict=True) if count]
    heading = [Line(f"Analysis of Variance Table\n\nResponse: {response_name(fit)}")]
    return TestTable(heading, [*rows, "Residuals"], columns)


def deviance_table(fit: ClassicalFit, family: str, test: Test | None) -> TestTable:
    """Test a GLM's terms in order."""
    deviance, rank = _refitted(fit, np.tri(len(fit.terms) + 1, len(fit.terms), -1, dtype=bool))
    deviance[0] = fit.null_deviance
    residual_df = (fit.nobs - rank).astype(float)
    df, change = drops(residual_df), np.maximum(drops(deviance), 0.0)
    columns = {"Df": df, "Deviance": change, "Resid. Df": residual_df, "Resid. Dev": deviance}
    heading = Line(
        f"Analysis of Deviance Table\n\nModel: {family}, link: {fit.family.link.name}"
        f"\n\nResponse: {response_name(fit)}\n\nTerms added sequentially (first to last)\n\n"
    )
    return TestTable([heading], ["NULL", *fit.terms], columns | _tests(fit, test, change, df))


def marginal_table(fit: ClassicalFit, type: int, test: Test | None) -> TestTable:
    """Test each term after those that do not contain it, or for type III after all the others."""
    contrasts = fit.contrasts_for_type_three() if type == 3 else {}
    # Outside interactions, a factor's coding changes nothing but the intercept.
    interacting = {label for term in fit.design.formula.terms if term[1:] for label in term}
    if recoded := {label: kind for label, kind in contrasts.items() if label in interacting}:
        fit = fit.refit(fit.model.formula, fit.frame.with_contrasts(recoded))
    if type == 3 and fit.rank < fit.design.width:
        raise ModselError(
            f"Type III tests need every coefficient, but some of `{fit.formula}` are aliased. "
            "Use `type=2`."
        )
    count = len(fit.terms)
    including = np.ones((count, count), bool)
    for term, contained in enumerate(margins(fit.design.formula.terms) if type == 2 else ()):
        including[contained, term] = False
    df, change = _by_projection(fit, including)
    if (left := np.isnan(df)).any():
        models = np.vstack([including[left], (including & ~np.eye(count, dtype=bool))[left]])
        deviance, rank = _refitted(fit, models)
        df[left] = np.subtract(*np.split(rank, 2))
        change[left] = -np.subtract(*np.split(deviance, 2))
    change = np.where(df > 0, np.maximum(change, 0.0), np.nan)
    linear = not fit.generalised
    title = "Anova Table" if linear else "Analysis of Deviance Table"
    heading = f"{title} (Type {'I' * type} tests)\n\nResponse: {response_name(fit)}"
    if not linear and test != "F":
        statistic = change / (fit.dispersion or np.nan)
        columns = {"LR Chisq": statistic, "Df": df, "Pr(>Chisq)": chi_squared_test(statistic, df)}
        return TestTable([Line(heading)], fit.terms, columns)
    error, rows = fit.deviance if linear else fit.pearson, list(fit.terms)
    if type == 3 and linear and fit.design.intercept:
        rows, df = [INTERCEPT, *rows], np.append(1.0, df)
        change = np.append(_intercept_squares(fit, contrasts), change)
    statistic, p = f_test(change, df, error / (fit.df_residual or np.nan), fit.df_residual)
    columns = {
        "Sum Sq": np.append(change, error),
        "Df": np.append(df, fit.df_residual),
        "F value": np.append(statistic, np.nan),
        "Pr(>F)": np.append(p, np.nan),
    }
    heading += "" if linear else "\nError estimate based on Pearson residuals \n"
    return TestTable([Line(heading)], [*rows, "Residuals"], columns)


def _intercept_squares(fit: ClassicalFit, summing: Container[str]) -> float:
    """Return the intercept's sum of squares, were the effects of some factors to add up to 0."""
    design, weights = fit.design, np.zeros(fit.design.width)
    weights[0] = 1.0
    for (label, *_), span in zip(design.formula.terms, design.spans, strict=True):
        # Every other coding sums to 0 already.
        if label in summing and design.layout.contrast(label) == "treatment":
            weights[span.start : span.stop] = 1 / (len(span) + 1)
    if not weights[1:].any():
        return float(fit.statistics[0] ** 2 * fit.dispersion)
    return float((fit.estimates @ weights) ** 2 / fit.coefficients.variance_at(weights[:, None])[0])


def comparison_table(given: Sequence[Fit], test: Test | None) -> TestTable | None:
    """Test each model against the one before it, unless one is of another class."""
    fits = [fit for fit in given if isinstance(fit, ClassicalFit)]
    if len(fits) < len(given):
        return None
    deviance = np.array([fit.deviance for fit in fits])
    residual_df = np.array([float(fit.df_residual) for fit in fits])
    df, change = drops(residual_df), drops(deviance)
    linear = not any(fit.generalised for fit in fits)
    names = (
        ["Res.Df", "RSS", "Df", "Sum of Sq"]
        if linear
        else ["Resid. Df", "Resid. Dev", "Df", "Deviance"]
    )
    columns = dict(zip(names, [residual_df, deviance, df, change], strict=True))
    columns |= _tests(fits[residual_df.argmin()], test, change, df)
    rows = [str(i + 1) for i in range(len(fits))]
    heading: list[Block] = [Line(f"Analysis of {'Variance' if linear else 'Deviance'} Table\n")]
    for row, fit in zip(rows, fits, strict=True):
        formula = deparse(fit.design.formula.node, 60)
        heading.append(Line(f"Model {row:>{len(rows[-1])}}: {formula}", code=True))
    return TestTable(heading, rows, columns, [f.formula for f in fits])


def _tests(
    largest: ClassicalFit, test: Test | None, change: Floats, df: Floats
) -> dict[str, Floats]:
    estimated = largest.family.estimates_dispersion
    if test == "none":
        return {}
    if test == "F" or (test is None and estimated):
        df_scale = largest.df_residual if estimated else np.inf
        return dict(
            zip(["F", "Pr(>F)"], f_test(change, df, largest.dispersion, df_scale), strict=True)
        )
    return {"Pr(>Chi)": chi_squared_test(change / largest.dispersion, df)}


def _by_projection(fit: ClassicalFit, including: Bools) -> tuple[Floats, Floats]:
    """Find the df and sums of squares of a large linear model's terms with no refit, or else NaN.

    Dropping columns loses the part of the effects that lies along their rows of the root. That
    holds only for columns that are tied up with no aliased one.
    """
    df, squares = np.full(len(including), np.nan), np.full(len(including), np.nan)
    if len(including) <= _FEW_TERMS or fit.generalised:
        return df, squares
    solver, assign = cast(LinearSolver, fit.solver()), fit.design.assign
    # Beside a factor of many levels, the refits can cost less than writing out its dummies.
    if (
        isinstance(solver, GroupedSolver)
        and len(including) * len(solver.groups.others) ** 3 < len(assign) ** 3
    ):
        return df, squares
    solution = solve(solver.factor, solver.floors)
    root, effects = np.zeros((len(assign), len(solution.kept))), solution.triangle[:-1, -1]
    root[solution.kept] = solution.root
    tied = any_of(fit.aliasing["mean"]) if fit.aliasing else np.zeros(len(assign), bool)
    own = [np.arange(span.start, span.stop) for span in fit.design.spans]
    relatives = ~columns_of(including, assign)
    free = np.array([not tied[columns].any() for columns in own]) & ~any_of(relatives & tied)
    df[free] = [len(columns) for columns in compress(own, free)]
    alone = free & ~any_of(relatives)
    if alone.any():
        spans = np.array([(span.start, span.stop) for span in fit.design.spans])[alone]
        squares[alone] = explained(root, np.zeros(len(root)), spans, effects)[0]
    for term in np.flatnonzero(free & ~alone).tolist():
        rows = np.vstack([root[relatives[term]], root[own[term]], effects])
        squares[term] = np.square(triangle_of(rows.T)[-1 - len(own[term]) : -1, -1]).sum()
    return df, squares


def _refitted(fit: ClassicalFit, terms: Bools) -> tuple[Floats, Ints]:
    """Return the deviances and ranks of subsets of a model's terms, with no recoding."""
    whole = terms.all(axis=1)
    # The whole model is fitted already, and may be far wider than the others. It is passed on,
    # once, only where they can start from its coefficients.
    wanted = ~whole | ((np.cumsum(whole) == 1) & fit.family.canonical)
    deviance, rank = np.empty(len(terms)), np.empty(len(terms), int)
    if wanted.any():
        found = fit.solver(fixed_theta=True).scores(columns_of(terms[wanted], fit.design.assign))
        deviance[wanted], rank[wanted] = found.deviance, found.rank
    deviance[whole], rank[whole] = fit.deviance, fit.rank
    return deviance, rank
