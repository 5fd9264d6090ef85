"""A model in parts, and the arrays that the Laplace engine fits it from."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from modsel.errors import ModselError
from modsel.formula.components import Parts, Side
from modsel.formula.design import Design
from modsel.formula.frame import ModelFrame
from modsel.formula.terms import Formula
from modsel.jobs import single_threaded_blas
from modsel.models.fit import Fit, Model
from modsel.models.laplace.response import Observations, check_informative, read_observations
from modsel.models.linear.factoring import rounded_copy_floors
from modsel.models.parameters import Component
from modsel.numerics.arrays import Floats
from modsel.numerics.laplace.distribution import Distribution
from modsel.numerics.laplace.effects import Grouping
from modsel.numerics.laplace.estimates import Estimates, find_maximum, settle
from modsel.numerics.laplace.newton import TOLERANCE, Point
from modsel.numerics.laplace.objective import Part
from modsel.numerics.laplace.problem import Problem
from modsel.rlang.nodes import Node

Designs: TypeAlias = dict[Component, Design]


@dataclass(frozen=True, eq=False)
class Prepared:
    """A model's designs and response over a frame, and the engine's problem made of them."""

    designs: Designs
    observations: Observations
    problem: Problem


@dataclass(frozen=True, eq=False)
class LaplaceModel(Model):
    """Make one with ``of_parts``.

    Attributes
    ----------
    parts : Parts
        The formulas of which ``formula`` is the flat form. A family's dispersion is a constant,
        and no listed coefficient, unless it has a formula here.
    """

    parts: Parts
    distribution: Distribution

    #: The part that follows a bar in ``update(". ~ . | . - x")``.
    after_bar: ClassVar[Side] = "zero"
    #: The Hessian is from before the last Newton step, so this sets the standard errors' digits.
    tolerance: ClassVar[float] = TOLERANCE

    @classmethod
    def of_parts(cls, parts: Parts, distribution: Distribution, **options: Any) -> Self:
        return cls(parts.flat, parts, distribution, **options)

    def __post_init__(self) -> None:
        family = self.distribution.family
        if self.parts.dispersion and not family.has_dispersion:
            raise ModselError(
                f"The {family.name} family has no dispersion to model. Leave that part out, or "
                f"use {'betabinomial' if family.support == 'trials' else 'a negative binomial'}."
            )
        if self.parts.zero and not self.distribution.zero_part:
            raise ModselError(
                "The model has no zero part for `zi()` terms to go in. Fit it with one, as by "
                '`glmer` with `zi="~ 1"`.'
            )

    @abstractmethod
    def fitted(self, frame: ModelFrame, prepared: Prepared, found: Estimates) -> Fit:
        """Wrap the engine's answer in the class's own fit."""

    def fit(self, frame: ModelFrame) -> Fit:
        with single_threaded_blas(frame.count):
            return self.fit_prepared(frame, self.prepare(frame))

    def fit_prepared(
        self, frame: ModelFrame, prepared: Prepared, start: Floats | None = None
    ) -> Fit:
        """Fit from the engine's own start, or from parameters near the maximum."""
        point = find_maximum(prepared.problem, self.tolerance, start)
        if point is None:
            raise ModselError(self._failure())
        return self.fitted(frame, prepared, self.estimates(prepared.problem, point))

    def estimates(self, problem: Problem, maximum: Point) -> Estimates:
        return settle(problem, maximum)

    def prepare(self, frame: ModelFrame, designs: Designs | None = None) -> Prepared:
        """Evaluate the model, or the same with other columns."""
        return self._prepare(frame, designs, (), 1)

    @property
    def text(self) -> str:
        return self.parts.text

    @property
    def formulas(self) -> tuple[Formula, ...]:
        return self.parts.mean, *self.parts.sides.values()

    @property
    def part_meanings(self) -> dict[str, str]:
        distribution, meanings = self.distribution, {}
        if distribution.zero_part:
            zero = "any zero" if distribution.is_hurdle else "an extra zero"
            event = "passing the hurdle" if distribution.zero_part == "positive" else zero
            meanings["zi"] = f"the {distribution.zero_link} of {event}"
        if self.parts.dispersion is not None:
            meanings["disp"] = f"the dispersion of the {distribution.family.name} family"
        return meanings

    def with_parts(self, parts: Parts) -> Self:
        return replace(self, formula=parts.flat, parts=parts)

    def with_formula(self, formula: Formula) -> Self:
        return self.with_parts(self.parts.with_flat(formula))

    def updated(self, change: str | Node) -> Self:
        return self.with_parts(self.parts.update(change, self.after_bar))

    def _prepare(
        self, frame: ModelFrame, designs: Designs | None, groupings: Sequence[Grouping], points: int
    ) -> Prepared:
        distribution = self.distribution
        observed = read_observations(frame, self.parts.mean, distribution)
        check_informative(observed, distribution, self.formula.response)
        if designs is None:
            designs = {"mean": Design(frame, self.parts.mean)}
            for side, formula in self.parts.sides.items():
                designs[side] = Design(frame, formula)
        parts = {
            name: Part(d.columns(), d.offset(frame.values), partial(rounded_copy_floors, d))
            for name, d in designs.items()
        }
        if distribution.family.has_dispersion and "dispersion" not in parts:
            parts["dispersion"] = Part(np.ones((1, frame.count)))
        problem = Problem(
            distribution,
            observed.y,
            [parts["mean"], parts.get("zero"), parts.get("dispersion")],
            groupings,
            trials=observed.trials,
            weights=observed.frequencies,
            points=points,
            seeks_separation=not self.conventions.as_r,
        )
        return Prepared(designs, observed, problem)

    def _failure(self) -> str:
        family, link = self.distribution.family, self.distribution.link
        opening = f"The {family.name} fit of `{self.text}` with the {link} link reaches no maximum."
        safe = "logit" if family.support in ("trials", "unit") else "log"
        if family.support != "real" and link in {"identity", "sqrt", "inverse", "log"} - {safe}:
            return f"{opening} That link allows impossible means, so try the {safe} link."
        if not family.discrete:
            return f"{opening} The terms may fit some rows exactly. Fit fewer terms."
        return f"{opening} Fit fewer terms, or look for extreme values."
