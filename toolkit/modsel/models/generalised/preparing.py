"""Puts a design into the form in which IRLS is quickest, and finds what it should alias."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from modsel.formula.design import Design
from modsel.formula.levels import level_columns, sparse_rows, widest_factor, without
from modsel.models.linear.factoring import rounded_copies
from modsel.models.linear.grouped import CodedDesign
from modsel.models.response import read_response
from modsel.numerics.glm.families import Family, Response
from modsel.numerics.glm.grouped import GroupedDesign
from modsel.numerics.glm.irls import Iterate
from modsel.numerics.glm.sloped import SlopedDesign
from modsel.numerics.glm.weighted import WeightedDesign
from modsel.numerics.linear.least_squares import lengths
from modsel.numerics.search.generalised_solver import GeneralisedSolver

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: A factor of so many levels is split by level where it interacts with other variables.
_LEAST_LEVELS = 150
#: Whatever the working weights, less than this share of a rounded copy is new.
_NEXT_TO_NOTHING = 1e-5


def prepared(design: Design, family: Family, *, seek_copies: bool = False) -> GeneralisedSolver:
    """Return a solver. With ``seek_copies``, it aliases a column that is another one rounded."""
    response = read_response(design.frame, design.formula, family)
    matrix = partial(sparse_rows, design, design.frame.values, design.frame.count)
    if (factor := _sloped_factor(design)) and (sloped := _sloped(design, factor, response, matrix)):
        return GeneralisedSolver(sloped, family, response)
    coded = CodedDesign.of(design)
    has_copies, rounding = False, None
    if (seek_copies or coded) and not family.conventions.as_r:
        copies, shares = rounded_copies(design, response.weights)
        has_copies, rounding = bool(copies.any()), shares if shares.any() else None
    if coded and not has_copies:
        parts = coded.narrow.columns(), coded.codes(design.frame.values), coded.spans
        grouped = GroupedDesign(*parts, design.intercept, matrix, rounding)
        return GeneralisedSolver(grouped, family, response)
    weighted = WeightedDesign(design.columns(), design.intercept, rounding)
    return GeneralisedSolver(weighted, family, response)


def may_hold_copies(fit: Iterate) -> bool:
    """Tell whether a fit kept a column of which next to nothing was new, or used one it lost."""
    triangle = fit.triangle[0]
    slight = np.abs(triangle.diagonal()) < _NEXT_TO_NOTHING * lengths(triangle)
    return bool(slight.any() or fit.coef[~fit.kept].any())


def _sloped_factor(design: Design) -> str | None:
    """Return the factor of the most levels, if it has many and each has several coefficients."""
    if design.width < _LEAST_LEVELS:
        return None
    widest = [widest_factor(design, term) for term in range(len(design.codings))]
    levels = {label: len(design.frame.variables[label].levels) for label in widest if label}
    factor = max(levels, key=levels.__getitem__, default=None)
    if factor is None or levels[factor] < _LEAST_LEVELS:
        return None
    terms = [term for term, label in enumerate(widest) if label == factor]
    return factor if len(terms) > 1 or not design.has_dummies(terms[0]) else None


def _sloped(
    design: Design, factor: str, response: Response, matrix: Callable[[], "csr_array"]
) -> SlopedDesign | None:
    """Split a design by the levels of a factor, unless some column is another one rounded."""
    frame, formula, codings = design.frame, design.formula, design.codings
    terms = [term for term in range(len(codings)) if widest_factor(design, term) == factor]
    rounding = None
    if not frame.conventions.as_r:
        # Copies are sought among the variables themselves, and not among each level's slopes.
        parts = ((without(c, factor) or c) if i in terms else c for i, c in enumerate(codings))
        plain = Design(frame, formula, list(dict.fromkeys(parts)))
        copies, shares = rounded_copies(plain, response.weights)
        if copies.any():
            return None
        if shares.any():
            by_name = dict(zip(plain.names, shares, strict=True))
            rounding = np.array([by_name.get(name, 0.0) for name in design.names])
    shared = Design(frame, formula, [c for term, c in enumerate(codings) if term not in terms])
    split = (level_columns(design, term, factor, frame.values, frame.count) for term in terms)
    values, places = map(np.vstack, zip(*split, strict=True))
    groups = frame.values[factor].astype(np.intp)
    arrays = shared.columns(), groups, values, places
    return SlopedDesign(*arrays, design.intercept, matrix, rounding)
