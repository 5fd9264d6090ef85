"""Puts a design into the form in which IRLS is quickest, and finds what it should alias."""

from functools import partial

import numpy as np

from modsel.errors import ModselError
from modsel.formula.design import Design
from modsel.models.linear.factoring import rounded_copies
from modsel.models.linear.grouped import CodedDesign
from modsel.models.response import read_response
from modsel.numerics.arrays import Floats
from modsel.numerics.glm.families import Family
from modsel.numerics.glm.grouped import GroupedDesign
from modsel.numerics.glm.irls import Iterate
from modsel.numerics.glm.weighted import WeightedDesign
from modsel.numerics.linear.least_squares import lengths
from modsel.numerics.search.generalised_solver import GeneralisedSolver

#: Examining separation takes several factorisations of all the columns, each of this much work.
_MOST_DENSE_WORK = 100_000_000_000
#: Whatever the working weights, less than this share of a rounded copy is new.
_NEXT_TO_NOTHING = 1e-5


def prepared(design: Design, family: Family, *, seek_copies: bool = False) -> GeneralisedSolver:
    """Return a solver. With ``seek_copies``, it aliases a column that is another one rounded."""
    response = read_response(design.frame, design.formula, family)
    coded = CodedDesign.of(design)
    has_copies, rounding = False, None
    if (seek_copies or coded) and not family.conventions.as_r:
        copies, shares = rounded_copies(design, response.weights)
        has_copies, rounding = bool(copies.any()), shares if shares.any() else None
    if coded and not has_copies:
        parts = coded.narrow.columns(), coded.codes(design.frame.values), coded.spans
        dense = partial(_dense, design, coded.coded[0])
        grouped = GroupedDesign(*parts, design.intercept, dense, rounding)
        return GeneralisedSolver(grouped, family, response)
    weighted = WeightedDesign(design.columns(), design.intercept, rounding)
    return GeneralisedSolver(weighted, family, response)


def may_hold_copies(fit: Iterate) -> bool:
    """Tell whether a fit kept a column of which next to nothing was new, or used one it lost."""
    triangle = fit.triangle[0]
    slight = np.abs(triangle.diagonal()) < _NEXT_TO_NOTHING * lengths(triangle)
    return bool(slight.any() or fit.coef[~fit.kept].any())


def _dense(design: Design, term: int) -> Floats:
    if design.frame.count * design.width**2 > _MOST_DENSE_WORK:
        name = ":".join(label for label, _ in design.codings[term])
        raise ModselError(
            f"Some coefficients diverge, as when a level of `{name}` has only zeros. With "
            f"{design.frame.count:,} rows and {design.width:,} columns, that cannot be followed to "
            f"its limit. Leave those levels out, or fit `(1 | {name})` with `glmer`."
        )
    return design.columns()
