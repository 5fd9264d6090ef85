"""The printouts of a generalised linear mixed model: lme4's and glmmTMB's."""

import textwrap

import numpy as np

from modsel.display.blocks import Block, Figure, Line
from modsel.display.layouts import vector_grid
from modsel.display.numbers import number
from modsel.formula.components import Parts, right_side
from modsel.formula.terms import expand
from modsel.models.mixed.base import MixedFit
from modsel.models.mixed.printing import (
    call_lines,
    criteria_row,
    lme4_printout,
    lme4_summary,
    random_effect_blocks,
    spread_grid,
)
from modsel.models.parameters import Component
from modsel.models.summary import count_figure, wald_grid
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Call, Name, Node, call, walk
from modsel.rlang.parser import parse

_HEADINGS: dict[Component, str] = {
    "mean": "\nConditional model:",
    "zero": "\nZero-inflation model:",
    "dispersion": "\nDispersion model:",
}
_TMB_NAMES = {"negbin": "nbinom2", "truncated_negbin": "truncated_nbinom2"}


def lme4_blocks(fit: MixedFit, formula: Node, nagq: int, *, summary: bool) -> list[Block]:
    body = lme4_summary(fit, "pearson") if summary else lme4_printout(fit)
    return [*_lme4_opening(fit, formula, nagq), *body]


def _lme4_opening(fit: MixedFit, formula: Node, nagq: int) -> list[Block]:
    method = f"Adaptive Gauss-Hermite Quadrature, nAGQ = {nagq}"
    method = method if nagq > 1 else "Laplace Approximation"
    title = f"Generalized linear mixed model fit by maximum likelihood ({method}) [glmerMod]"
    # lme4's expansion would claim correlations between a factor's levels, which the fit lacks.
    split = (b.design for b in fit.structure.blocks if b.term.double_bar)
    double = any(isinstance(part, Call) and part.name == "||" for part in walk(formula))
    if double and all(len(span) == 1 for design in split for span in design.spans):
        formula = _expanded(formula)
    return [
        Line(textwrap.fill(title, 71, subsequent_indent="  ", break_on_hyphens=False)),
        _family_line(fit),
        *call_lines(formula, fit.frame.weights_node),
    ]


def _expanded(node: Node) -> Node:
    """Write ``x || g`` as ``(1 | g) + (0 + x | g)``, as lme4's ``glmer`` does."""
    if not (isinstance(node, Call) and node.name in ("~", "+", "-", "(", "||")):
        return node
    if node.name != "||":
        return call(node.name, *map(_expanded, node.operands))
    left = expand(call("~", Name("y"), node.operands[0]), ())
    effects = ["1"] * left.intercept + [f"0 + {label}" for label in left.labels]
    return parse(" + ".join(f"({effect} | {deparse(node.operands[1])})" for effect in effects))


def _tmb_spreads(fit: MixedFit, *, variances: bool) -> Block:
    """glmmTMB lists the uncorrelated effects of one term under one name."""
    blocks = fit.structure.blocks
    names = {b.name: next(a.name for a in blocks if a.term is b.term) for b in blocks}
    spreads = [
        spread._replace(group=names.get(spread.group, spread.group)) for spread in fit.spreads
    ]
    return spread_grid(spreads, variances=variances)


def tmb_printout(fit: MixedFit, formula: Node, parts: Parts, sigma: float | None) -> list[Block]:
    blocks = [*_tmb_call(fit, formula, parts), criteria_row(fit, 5)]
    counts: list[str | Figure] = ["\nNumber of obs: ", count_figure("Number of obs", fit.nobs)]
    if fit.structure.blocks:
        blocks += [Line("Random-effects (co)variances:"), Line(_HEADINGS["mean"])]
        blocks.append(_tmb_spreads(fit, variances=False))
    for i, (name, count) in enumerate(fit.structure.counts.items()):
        counts += ["; " if i else " / Conditional model: ", f"{name}, ", count_figure(name, count)]
    blocks += [Line(*counts), *_dispersion_line(fit, sigma), Line("\nFixed Effects:")]
    for component in _shown(fit, sigma):
        estimates = fit.estimates[fit.parameters.span(component)]
        names = fit.parameters.parts[component].names
        blocks += [Line(_HEADINGS[component]), vector_grid(names, estimates, 4, gap=2)]
    return blocks


def tmb_summary(fit: MixedFit, formula: Node, parts: Parts, sigma: float | None) -> list[Block]:
    blocks = [
        _family_line(fit),
        *_tmb_call(fit, formula, parts),
        Line(),
        criteria_row(fit, 1),
        Line(),
    ]
    if fit.structure.blocks:
        table = _tmb_spreads(fit, variances=True), random_effect_blocks(fit, variances=True)[-1]
        blocks += [Line("Random effects:"), Line(_HEADINGS["mean"]), *table]
    blocks += _dispersion_line(fit, sigma)
    for component in _shown(fit, sigma):
        blocks += [Line(_HEADINGS[component]), *wald_grid(fit.parameters, component)]
    return blocks


def _shown(fit: MixedFit, sigma: float | None) -> list[Component]:
    """A constant dispersion has a line of its own, and no table."""
    parts = fit.parameters.parts
    return [
        c for c, design in parts.items() if design.width and (c != "dispersion" or sigma is None)
    ]


def _family_line(fit: MixedFit) -> Line:
    name = _TMB_NAMES.get(fit.distribution, fit.distribution)
    return Line(f" Family: {name}  ( {fit.link.name} )")


def _tmb_call(fit: MixedFit, formula: Node, parts: Parts) -> list[Block]:
    lines = [f"Formula:          {deparse(formula)}"]
    tilde = lines[0].index("~")
    for side, own in parts.sides.items():
        if side == "zero" or own.terms or own.offsets:
            opening = "Zero inflation:" if side == "zero" else "Dispersion:"
            lines.append(f"{opening:<{tilde}}~{right_side(own)}")
    weights = fit.frame.weights_node
    lines += ["Data: data", *([f"Weights: {deparse(weights)}"] if weights else [])]
    return [Line("\n".join(lines), code=True)]


def _dispersion_line(fit: MixedFit, sigma: float | None) -> list[Block]:
    if sigma is None or not fit.likelihood.free_dispersion:
        return []
    name = _TMB_NAMES.get(fit.distribution, fit.distribution)
    opening, value = f"\nDispersion parameter for {name} family (): ", sigma
    if name in ("Gamma", "gaussian"):
        opening, value = f"\nDispersion estimate for {name} family (sigma^2): ", sigma**2
    text = f"{value:.3g}" if np.isfinite(value) else number(value)
    return [Line(opening + " " * (4 - len(text)), Figure("Dispersion", value, text), " ")]
