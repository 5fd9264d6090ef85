"""What a linear mixed model is to fit, and the steps from its rows to a solution."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from modsel.errors import ModselError
from modsel.formula.design import INTERCEPT, Design
from modsel.formula.frame import ModelFrame
from modsel.formula.random_terms import MixedFormula, parse_mixed
from modsel.formula.terms import Formula
from modsel.models.fit import Model
from modsel.models.linear.factoring import factored
from modsel.models.mixed.structure import Structure
from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.linear.least_squares import TOLERANCE, is_perfect, solve
from modsel.numerics.mixed.conflict import distant_spread
from modsel.numerics.mixed.effects import Term
from modsel.numerics.mixed.reduced import Reduced
from modsel.numerics.mixed.solution import Solution
from modsel.rlang.nodes import Node


@dataclass(frozen=True, eq=False)
class LinearMixedOptions(Model):
    """All of the model but its ``fit``. ``formula`` is the fixed part of ``whole``."""

    whole: MixedFormula
    reml: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.reml, bool | np.bool_):
            raise ModselError(f"`reml` must be True or False, not `{self.reml}`.")
        if not self.whole.random:
            raise ModselError(
                f"`{self.whole.text}` has no random term. Add one such as `(1 | group)`, or use "
                "`lm`, whose fits compare with those of `lmer`."
            )

    @classmethod
    def specify(cls, formula: str | Node, columns: Sequence[str], **options: Any) -> Self:
        whole = parse_mixed(formula, columns)
        return cls(whole.fixed, whole, **options)

    @property
    def title(self) -> str:
        return "linear mixed model"

    @property
    def text(self) -> str:
        return self.whole.text

    @property
    def formulas(self) -> tuple[Formula, ...]:
        return self.whole.formulas

    def with_formula(self, formula: Formula) -> Self:
        return replace(self, formula=formula, whole=self.whole.with_fixed(formula))

    def updated(self, change: str | Node) -> Self:
        whole = self.whole.update(change)
        return replace(self, formula=whole.fixed, whole=whole)

    def by_ml(self) -> Self:
        return replace(self, reml=False) if self.reml else self

    def units(self, frame: ModelFrame) -> Ints:
        return Structure(frame, self.whole.random, residual=True).clusters.codes

    def solve(self, reduced: Reduced) -> Solution:
        solution = Solution.best(reduced, self.reml)
        if solution and self.conventions.as_r and distant_spread(reduced.problem(self.reml))[0]:
            nearest = Solution.best(reduced, self.reml, thorough=False) or solution
            if nearest.loglik < solution.loglik - 1e-4 and self.conventions.follows_r(
                "R stops at the lower of the likelihood's two maxima: the slopes within and "
                "between the groups conflict, or a slope before `||` is not centred."
            ):
                return nearest
        if solution:
            return solution
        raise ModselError(
            f"The likelihood of `{self.text}` has no maximum: the terms reproduce "
            f"`{self.formula.response}` so closely that the residual variance goes to 0. Check "
            "whether it repeats within groups, and if so keep one row for each; or fit fewer terms."
            + " A huge variance beside another can hide the maximum too: centre the predictors."
            * (len(reduced.effects.terms) > 1)
        )


def reduce_rows(design: Design, structure: Structure) -> Reduced:
    """Hand the engine a design's columns, of which those are aliased that would be in ``lm``."""
    frame = design.frame

    def factorise() -> tuple[Ints, Floats]:
        least_squares = factored(design, TOLERANCE)
        ordinary = solve(least_squares.factor, least_squares.floors)
        if frame.nobs <= len(ordinary.kept) or is_perfect(ordinary.rss, least_squares.factor):
            raise ModselError(
                f"The fixed terms of `{design.formula.text}` fit its {frame.nobs:,} rows "
                "perfectly, which leaves no variance to estimate. Fit fewer terms, or check the "
                "response."
            )
        return ordinary.kept, ordinary.triangle

    blocks = [Term(b.grouping.codes, b.grouping.count, b.standardised) for b in structure.blocks]
    repeated = partial(_repeated_columns, design, structure)
    return Reduced(design.stretches, factorise, blocks, frame.weights, repeated)


def _repeated_columns(design: Design, structure: Structure) -> dict[int, tuple[int, Floats]]:
    """Find the intercept and the numeric columns that are both fixed and random."""
    fixed, found = {key: j for j, key in _numeric_columns(design).items()}, {}
    for position, block in enumerate(structure.blocks):
        own = _numeric_columns(block.design)
        for j, combination in enumerate(np.linalg.inv(block.scaling), block.span.start):
            if own.get(j) in fixed:
                found[fixed[own[j]]] = position, combination
    return found


def _numeric_columns(design: Design) -> dict[int, object]:
    """Identify each column that no contrast affects, by its term and its place in that."""
    found: dict[int, object] = {0: INTERCEPT} if design.intercept else {}
    for coding, span in zip(design.codings, design.spans, strict=True):
        if design.factors.isdisjoint(label for label, _ in coding):
            found |= {j: (coding, place) for place, j in enumerate(span)}
    return found
