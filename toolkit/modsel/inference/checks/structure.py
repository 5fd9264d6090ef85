"""Checks of the model's terms, and of what the data's columns suggest that it leaves out."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl
import scipy

from modsel.errors import listing
from modsel.formula.terms import names_in
from modsel.formula.variables import some_rows
from modsel.inference.checks.evidence import RARE, Check, Evidence, faulty, one_way_test
from modsel.inference.vif import describe_aliasing
from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.linear.least_squares import solve
from modsel.numerics.linear.triangle import Rows, triangulate
from modsel.rlang.deparser import quote_name

HIGH_VIF = 5
_MOST_COLUMNS = 100
_MOST_CODES = 30
_FEWEST_GROUPS = 5
_GROUP_NAME = re.compile(
    r"(^|[^a-z])(id|code|site|plot|block|group|subject|individual|animal|patient|nest|tank|station"
    r"|transect|school|batch|treatment|trt|habitat|species|region|type|category|race|diet)s?$"
)


def collinearity(evidence: Evidence) -> Iterator[Check]:
    fit = evidence.fit
    if not fit.parameters.kept.all():
        finding = f"The data cannot estimate every coefficient: {describe_aliasing(fit)}."
        yield Check("collinearity", False, np.inf, finding, "Leave a term out, or merge levels.")
    elif inflation := evidence.inflation:
        factors = inflation.table["adjusted"].to_numpy() ** 2
        high = inflation.table["term"].filter(factors > HIGH_VIF).to_list()
        finding = f"The largest variance inflation is {factors.max():.3g}."
        if high:
            finding = f"Variance inflation is above {HIGH_VIF} for {listing(high)}."
        remedy = "Collinear terms stand in for each other. Consider leaving one out."
        yield Check("collinearity", not high, float(factors.max()), finding, remedy)


def separation(evidence: Evidence) -> Iterator[Check]:
    parameters = evidence.fit.parameters
    if evidence.fit.likelihood.discrete:
        names = np.array(parameters.names)[parameters.kept & ~parameters.finite]
        finding = f"There is no finite estimate of {listing(names)}."
        remedy = "Merge levels, or leave the term out. A zero part that diverges is not needed."
        finding = finding if len(names) else "Every coefficient has a finite estimate."
        yield Check("separation", not len(names), len(names), finding, remedy)


def singularity(evidence: Evidence) -> Iterator[Check]:
    if (terms := evidence.fit.singular) is not None:
        finding = f"A variance is 0, or a correlation is ±1, in {listing(terms)}."
        finding = finding if terms else "No random term has a variance of 0."
        remedy = "Simplify that random term, unless the design calls for it."
        yield Check("singularity", not terms, len(terms), finding, remedy)


def linearity(evidence: Evidence) -> Iterator[Check]:
    """Test, for each numeric variable, whether its square would explain the residuals."""
    fit, rows = evidence.fit, evidence.places[evidence.sample]
    design, numbers = fit.parameters.parts["mean"], {}
    for predictor in evidence.predictors.in_terms:
        variable, *others = predictor.variables
        if variable.is_vector and not others and (variable.label,) in design.formula.terms:
            numbers[variable.label] = fit.frame.values[variable.label][rows]
    if not numbers or design.width + len(numbers) > 500:
        return
    squares = np.square([values - values.mean() for values in numbers.values()])
    own = some_rows(fit.frame.values, rows)
    columns = np.vstack([design.columns(own, len(rows)), squares])
    if design.intercept:
        # A predictor far from 0 would pass for the intercept, or let rounding pass for a column.
        columns[1 : design.width] -= columns[1 : design.width].mean(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        mean = evidence.fitted[evidence.sample]
        weights = np.abs(fit.link.slope(fit.link(mean), mean)) / evidence.spread[evidence.sample]
    columns *= np.where(np.isfinite(weights), weights, 0.0)
    new = _unexplained(columns, design.width)
    residuals = evidence.pearson[evidence.sample]
    # The larger of the model's variance and the residuals' own, as either can be too small.
    variance = np.maximum(np.vecdot(new, new), np.square(new) @ residuals**2)
    tested = variance > 1e-14 * np.vecdot(columns[design.width :], columns[design.width :])
    if not tested.any():
        return
    freedom = max(len(rows) - fit.rank, 2) / len(rows)
    z = np.abs(new[tested] @ residuals) * np.sqrt(freedom / variance[tested])
    p_value = np.minimum(2 * scipy.special.ndtr(-z) * len(z), 1.0)
    bent = np.array(list(numbers))[tested][(p_value < RARE) & (z**2 > 0.01 * len(rows))]
    finding = f"The residuals bend along {listing(bent)}."
    finding = finding if len(bent) else "The residuals do not bend along any numeric predictor."
    remedy = "Add a square or a spline, or transform the predictor."
    yield Check("linearity", not len(bent), float(z.max()), finding, remedy, float(p_value.min()))


def _unexplained(columns: Floats, count: int) -> Floats:
    """Return what the first ``count`` columns leave of each of the others."""
    factor = triangulate([Rows.of(columns[: count + 1])], intercept=False)
    solution = solve(factor, 1e-9 * np.linalg.norm(factor, axis=0))
    basis = solution.root.T @ columns[solution.kept]
    return columns[count:] - columns[count:] @ basis.T @ basis


def groups(evidence: Evidence) -> Iterator[Check]:
    """Look for a column that the model ignores, within whose values the residuals are alike."""
    if evidence.repeated:
        return
    frame, data = evidence.fit.frame, evidence.predictors.data[evidence.sample]
    used = {name for variable in frame.variables.values() for name in names_in(variable.node)}
    labels = [
        column
        for column in data
        if column.name not in used
        and (column.dtype in (pl.String, pl.Enum, pl.Categorical) or _is_named_as_code(column))
    ]
    found = {}
    for column in labels[:_MOST_COLUMNS]:
        codes = _codes(column)
        if 3 <= codes.max() + 1 <= 0.75 * len(codes) and not column.has_nulls():
            found[column.name] = _alike(evidence.scores[evidence.sample], codes)
    if found:
        failed, worst, icc, p_value = faulty(found, 0.02)
        finding = f"Rows that share a value of {listing(failed or found, 4)} are "
        finding += "alike in their residuals." if failed else "no more alike than others."
        fitter = "lmer" if evidence.normal else "glmer"
        name = quote_name(worst)
        remedy = f"They are not independent. Fit `{fitter}` with `(1 | {name})` in the formula."
        if data[worst].n_unique() < _FEWEST_GROUPS:
            term = f"factor({name})" if data[worst].dtype.is_numeric() else name
            remedy = f"Add `+ {term}` to the formula: it has too few levels for a random term."
        yield Check("groups", not failed, icc, finding, remedy, p_value)


def integer_codes(evidence: Evidence) -> Iterator[Check]:
    """Look for labels, coded 1, 2, 3 and so on, that the model takes for measurements."""
    suspects, failed = 0, []
    for predictor in evidence.predictors.in_terms:
        if predictor.stepped or not predictor.plain:
            continue
        values = predictor.numbers[evidence.sample]
        low, count = values.min(), np.ptp(values) + 1
        named = _is_named_as_code(predictor.column)
        most = len(values) / 2 if named else min(_MOST_CODES, len(values) / 3)
        if not (low in (0, 1) and 3 <= count <= most and (values == np.rint(values)).all()):
            continue
        suspects += 1
        codes, scores = (values - low).astype(int), evidence.scores[evidence.sample]
        icc, p_value = _alike(scores, np.unique(codes, return_inverse=True)[1])
        if named or (p_value < RARE and icc > 0.02):
            failed.append(predictor.name)
    if suspects:
        finding = f"{listing(failed)} may hold codes, but the model fits a straight line to them."
        finding = finding if failed else "No column of small whole numbers looks like codes."
        name = quote_name(failed[0]) if failed else "x"
        remedy = f"If they are labels, write `factor({name})`, or make a random term."
        yield Check("integer codes", not failed, len(failed), finding, remedy)


def _is_named_as_code(column: pl.Series) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column.name).lower()
    return column.dtype.is_numeric() and bool(_GROUP_NAME.search(words))


def _codes(column: pl.Series) -> Ints:
    return column.rank("dense").fill_null(1).to_numpy().astype(int) - 1


def _alike(scores: Floats, codes: Ints) -> tuple[float, float]:
    """Return the correlation of scores within groups, and the p-value of its F test."""
    sizes, (ratio, p_value) = np.bincount(codes), one_way_test(scores, codes)
    typical = (len(scores) - sizes @ sizes / len(scores)) / (len(sizes) - 1)
    return (ratio - 1) / (ratio - 1 + typical), p_value
