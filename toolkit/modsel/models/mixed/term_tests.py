"""F tests of a linear mixed model's terms, with Satterthwaite's degrees of freedom.

The hypotheses are SAS's, as in lmerTest. They come from the fixed columns alone, without weights,
and do not depend on the factors' contrasts.
"""

from collections.abc import Iterator

import numpy as np

from modsel.display.blocks import Block, Line, Note
from modsel.display.tables import TestTable, f_test
from modsel.errors import ModselError
from modsel.formula.design import Design
from modsel.models.parameters import Parameters
from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.linear.least_squares import lengths, solve
from modsel.numerics.linear.triangle import Rows, triangle_of, triangulate


def satterthwaite_table(parameters: Parameters, type: int) -> TestTable:
    """Lay out lmerTest's ``anova``."""
    design, kept = parameters.parts["mean"], parameters.kept
    if not design.codings:
        raise ModselError(f"`{design.formula.text}` has no term to test. Fit at least one.")
    # With one term the three types agree, and lmerTest takes the first's degrees of freedom.
    build = {1: _sequential, 2: _marginal, 3: _balanced}[type if design.codings[1:] else 1]
    tests = [_test(parameters, hypothesis) for hypothesis in build(design, kept)]
    # As in lmerTest, a term that is wholly aliased comes last.
    order = sorted(range(len(tests)), key=lambda term: np.isnan(tests[term][0]))
    df, denominator, statistic = np.array(tests)[order].T
    mean_square = statistic * parameters.dispersion
    columns = {
        "Sum Sq": mean_square * df,
        "Mean Sq": mean_square,
        "NumDF": df,
        "DenDF": denominator,
        "F value": statistic,
        "Pr(>F)": f_test(statistic * df, df, 1.0, denominator)[1],
    }
    title = f"Type {'I' * type} Analysis of Variance Table with Satterthwaite's method"
    heading: list[Block] = [Line(title)]
    if type == 3 and not kept.all():
        heading.append(
            Note("Some columns are aliased, so type III hypotheses may be hard to read.")
        )
    return TestTable(heading, [design.formula.labels[term] for term in order], columns)


def _test(parameters: Parameters, hypothesis: Floats) -> tuple[float, float, float]:
    """Return both degrees of freedom and F, by the method of Fai and Cornelius (1996).

    F is the mean of the squares of independent t statistics. Its second degrees of freedom give it
    the expectation that theirs imply.
    """
    count = len(hypothesis)
    if not count:
        return np.nan, np.nan, np.nan
    contrasts = np.zeros((len(parameters.coef), count))
    contrasts[parameters.kept] = hypothesis.T
    spread = parameters.root.T @ contrasts
    scores = np.linalg.solve(triangle_of(spread).T, parameters.coef @ contrasts)
    statistic = float(scores @ scores) / count / parameters.dispersion
    dfs = np.asarray(parameters.df_of(contrasts @ np.linalg.svd(spread, full_matrices=False)[2].T))
    if np.ptp(dfs) < 1e-6:
        return count, float(dfs.mean()), statistic
    if dfs.min() <= 2:
        return count, 2.0, statistic
    return count, float(2 + count / (1 / (dfs - 2)).sum()), statistic


def _factor(design: Design, columns: Floats) -> Floats:
    weights = design.frame.weights
    counted = None if weights is None else (weights > 0).astype(float)
    return triangulate([Rows.of(columns, counted)], design.intercept)


def _sequential(design: Design, kept: Bools) -> Iterator[Floats]:
    """Type I: each term after those before it."""
    triangle = _factor(design, design.columns()[kept])
    triangle /= triangle.diagonal()[:, None]
    for term in range(len(design.codings)):
        yield triangle[design.assign[kept] == term]


def _marginal(design: Design, kept: Bools) -> Iterator[Floats]:
    """Type II: each term after all those that do not contain it."""
    factor, assign = _factor(design, design.columns()[kept]), design.assign[kept]
    for term, containing in enumerate(_containing(design)):
        if not containing:
            yield np.eye(len(assign))[assign == term]
            continue
        order = np.argsort((assign == term) + 2 * np.isin(assign, containing), kind="stable")
        triangle = triangle_of(factor[:, order])
        yield (triangle / triangle.diagonal()[:, None])[assign[order] == term][:, np.argsort(order)]


def _balanced(design: Design, kept: Bools) -> Iterator[Floats]:
    """Type III: each term's hypothesis is orthogonal to those of the terms that contain it.

    That is meant in the model with a column for every level, in which all cells count alike.
    """
    every = [tuple((label, label in design.factors) for label, _ in c) for c in design.codings]
    full = Design(design.frame, design.formula, every)
    factor = _factor(design, np.concatenate([full.columns(), design.columns()[kept]]))
    # Each row of `estimable` is what one coefficient estimates under treatment contrasts.
    treatment = np.flatnonzero(_treatment_columns(design, full))
    basis = solve(factor, 1e-9 * lengths(factor), treatment).kept
    orthonormal, triangle = np.linalg.qr(factor[:, basis])
    estimable, actual = np.split(np.linalg.solve(triangle, orthonormal.T @ factor), [full.width], 1)
    assign = full.assign[basis]
    for term, containing in enumerate(_containing(design)):
        own, above = assign == term, np.isin(assign, containing)
        if not containing:
            yield actual[own]
            continue
        # Only the columns of these terms are left, and rounding must not bring in others.
        related = estimable[:, np.isin(full.assign, [term, *containing])]
        overlap = np.linalg.lstsq(related[above].T, related[own].T)[0]
        yield actual[own] - overlap.T @ actual[above]


def _treatment_columns(design: Design, full: Design) -> list[bool]:
    """Mark the columns of ``full`` that treatment contrasts would keep."""
    variables = design.frame.variables
    return [
        term < 0
        or not any(
            label in design.factors and not whole and part == label + variables[label].levels[0]
            for (label, whole), part in zip(design.codings[term], parts, strict=True)
        )
        for term, parts in zip(full.assign.tolist(), full.layout.parts, strict=True)
    ]


def _containing(design: Design) -> list[list[int]]:
    """List, for each term, those that have its variables and further factors only."""
    terms = [set(term) for term in design.formula.terms]
    return [
        [i for i, other in enumerate(terms) if term < other and other - term <= design.factors]
        for term in terms
    ]
