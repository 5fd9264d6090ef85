"""Reduces a linear model's rows to a triangular factor, and decides what counts as aliased."""

from collections import Counter
from math import prod
from typing import cast

import numpy as np

from modsel.formula.design import Design
from modsel.formula.terms import names_in
from modsel.formula.values import Matrix
from modsel.models.linear.grouped import CodedDesign
from modsel.models.response import check_numeric
from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.linear.group_solution import solve_groups
from modsel.numerics.linear.groups import CodedRows, GroupedFactor, reduce_groups
from modsel.numerics.linear.least_squares import TOLERANCE, lengths, solve
from modsel.numerics.linear.triangle import triangulate
from modsel.numerics.search.grouped_solver import GroupedSolver
from modsel.numerics.search.linear_solver import LinearSolver

#: R's tolerance. Measurements agree to seven digits only if one was computed from the other.
_ROUNDING = 1e-7


def factored(design: Design, tol: float) -> LinearSolver:
    frame = design.frame
    check_numeric(frame.variables[design.formula.response], "a linear model")
    setting = frame.nobs, frame.log_weights, tol, frame.conventions
    if coded := CodedDesign.of(design):
        groups = coded.reduce()
        floors = _floors_of_groups(design, groups)
        return GroupedSolver(cast(Floats, groups.dense), *setting, floors, groups=groups)
    factor = triangulate(design.stretches(), design.intercept)
    sizes = lengths(factor)
    rounding = _floors_if_needed(design, factor, sizes)
    solver = LinearSolver(factor, *setting, rounding)
    if rounding is None:
        vars(solver)["floors"] = tol * sizes  # This spares a small fit measuring them again.
    return solver


def rounded_copies(design: Design, weights: Floats) -> tuple[Bools, Floats]:
    """Mark the columns that ``lm`` aliases only as rounded copies.

    A column that it aliases for any reason may be such a copy in a smaller model, so each of those
    also gets the share of its length that may be rounding. The others get 0.
    """
    values, coded = design.frame.values, CodedDesign.of(design)
    # The response plays no part, and need not be a number.
    rows = (coded.narrow if coded else design).with_target(values, np.zeros(len(weights)), weights)
    if coded:
        parts = [CodedRows(rows, coded.codes(values))]
        groups = reduce_groups(lambda: parts, coded.spans, design.width, design.intercept)
        sizes = groups.lengths
        exact, rounding = TOLERANCE * sizes, _floors_of_groups(design, groups)
        kept = [solve_groups(groups, f[groups.others]).kept for f in (exact, exact + rounding)]
    else:
        factor = triangulate([rows], design.intercept)
        sizes = lengths(factor)
        if (floors := _floors_if_needed(design, factor, sizes)) is None:
            return np.zeros(design.width, bool), np.zeros(design.width)
        exact, rounding = TOLERANCE * sizes, floors
        every = np.arange(design.width)
        kept = [np.isin(every, solve(factor, f).kept) for f in (exact, exact + rounding)]
    return kept[0] & ~kept[1], (rounding / (sizes + 1e-300))[:-1] * ~kept[1]


def _floors_of_groups(design: Design, groups: GroupedFactor) -> Floats:
    spread = groups.pooled[_constant_columns(design) :] if groups.span.start else groups.within
    return _rounding_floors(design, groups.lengths, groups.spread_out(lengths(spread), 0.0))


def _constant_columns(design: Design) -> int:
    """The constant is the intercept, or else the dummies of a factor that comes first."""
    leads_with_factor = bool(design.codings) and set(dict(design.codings[0])) <= design.factors
    return 1 if design.intercept else len(design.spans[0]) * leads_with_factor


def _rounding_floors(design: Design, sizes: Floats, spreads: Floats) -> Floats:
    """Return the length that each column must add, not to be a rounded copy of those before it.

    R measures that against a column's whole length, and so drops a predictor with a large offset.
    Here it is measured against the column's spread. Powers and other functions of one column are
    exempt, because they are computed exactly and can be that close to each other in earnest.
    """
    variables = design.frame.variables
    numeric = {label for coding in design.codings for label, _ in coding} - design.factors
    sources = {label: set(names_in(variables[label].node)) for label in numeric}
    uses = Counter(name for names in sources.values() for name in names)
    spreads = spreads / np.where(sizes > 0, sizes, 1.0)
    shares = {
        coding[0][0]: spreads[span.start]
        for coding, span in zip(design.codings, design.spans, strict=True)
        if len(coding) == 1
        and coding[0][0] in numeric
        and not isinstance(variables[coding[0][0]].value, Matrix)
        and all(uses[name] == 1 for name in sources[coding[0][0]])
    }
    floors = np.zeros(len(sizes))
    for coding, span in zip(design.codings, design.spans, strict=True):
        share = prod(shares.get(label, 0.0) for label, _ in coding if label in numeric)
        floors[span] = _ROUNDING * share * sizes[span]
    return floors


def rounded_copy_floors(design: Design, factor: Floats) -> Floats | None:
    """Return the rounding floors of a triangular factor, or None if no column is near its own."""
    return _floors_if_needed(design, factor, lengths(factor))


def _floors_if_needed(design: Design, factor: Floats, sizes: Floats) -> Floats | None:
    if not np.count_nonzero((np.abs(factor.diagonal()) <= _ROUNDING * sizes)[:-1]):
        return None
    return _rounding_floors(design, sizes, lengths(factor[_constant_columns(design) :]))
