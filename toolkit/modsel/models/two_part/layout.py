"""The pieces of printouts that pscl and betareg have in common."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modsel.display.blocks import Block, Figure, Line
from modsel.display.layouts import coefficient_grid, vector_grid
from modsel.display.numbers import LEGEND
from modsel.models.laplace.fit import LaplaceFit
from modsel.models.parameters import Component, two_sided
from modsel.models.summary import count_figure, padded_figure
from modsel.numerics.arrays import Floats
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Constant, Name, Node, call

QUARTILES = ("Min", "1Q", "Median", "3Q", "Max")


def opening_blocks(
    fit: LaplaceFit, function: str, options: dict[str, str], link: str
) -> list[Block]:
    """Show the notes, and the R call that makes the fit."""
    parts = fit.model.parts
    response, right = parts.mean.typed.operands
    for side in parts.sides.values():
        right = right if side is parts.mean else call("|", right, side.typed.operands[1])
    arguments: dict[str, Node] = {"formula": call("~", response, right), "data": Name("data")}
    if fit.frame.weights_node is not None:
        arguments["weights"] = fit.frame.weights_node
    options = options if link == "logit" else options | {"link": link}
    arguments |= {name: Constant(value) for name, value in options.items()}
    return [*fit.notes, Line("\nCall:"), Line(deparse(call(function, **arguments), 68), code=True)]


class CoefficientTable(NamedTuple):
    """Some coefficients with their standard errors."""

    heading: str
    names: Sequence[str]
    estimates: Floats
    errors: Floats

    def adding(self, name: str, estimate: float, error: float) -> "CoefficientTable":
        estimates = np.append(self.estimates, estimate if np.isfinite(estimate) else np.nan)
        errors = np.append(self.errors, error)
        return CoefficientTable(self.heading, [*self.names, name], estimates, errors)

    def brief(self) -> list[Block]:
        return [Line(self.heading), vector_grid(self.names, self.estimates, 4, gap=2)]


def table_of(fit: LaplaceFit, component: Component, heading: str) -> CoefficientTable:
    own, names = fit.parameters.span(component), fit.parameters.parts[component].names
    return CoefficientTable(heading, names, fit.estimates[own], fit.std_errors[own])


def table_blocks(tables: Sequence[CoefficientTable]) -> list[Block]:
    """Lay out the z tests of each table under its heading, with one legend for all the stars."""
    blocks: list[Block] = []
    starred = False
    for heading, names, estimates, errors in tables:
        columns = {"Estimate": estimates, "Std. Error": errors, "z value": estimates / errors}
        columns["Pr(>|z|)"] = two_sided(columns["z value"], np.inf)
        grid, *legend = coefficient_grid(names, columns)
        blocks += [Line(heading), grid]
        starred |= bool(legend)
    return [*blocks, *[Line(f"---\n{LEGEND} ")] * starred]


def four_digits(label: str, value: float) -> list[str | Figure]:
    """Format as R's ``formatC`` does with four digits."""
    return padded_figure(label, value, f"{value:5.4g}")


def likelihood_line(fit: LaplaceFit) -> Line:
    value = four_digits("logLik", fit.loglik)
    return Line("Log-likelihood: ", *value, " on ", count_figure("Df", fit.k), " Df")
