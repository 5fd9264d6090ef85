"""The fit of a linear model, from a triangular factor or from group means."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import ArrayLike

from modsel.data.frames import Data
from modsel.display.blocks import Block, Line
from modsel.display.tables import TestTable, f_test, frozen
from modsel.formula.design import Design
from modsel.formula.frame import WEIGHTS, ModelFrame
from modsel.formula.terms import Formula
from modsel.models.classical.fit import ClassicalFit
from modsel.models.fit import Fit, Model, Test
from modsel.models.linear.factoring import factored
from modsel.models.linear.grouped import CodedDesign, GroupedParameters, most_rows_with_dummies
from modsel.models.linear.printing import Stretch, summary_body
from modsel.models.parameters import Component, Parameters
from modsel.models.prediction import Prediction
from modsel.models.response import weights_of_new_rows
from modsel.models.summary import estimate_blocks
from modsel.numerics.arrays import Floats
from modsel.numerics.glm.families import GAUSSIAN, Family, Response
from modsel.numerics.linear.group_solution import GroupedSolution
from modsel.numerics.linear.least_squares import Solution, adjusted, null_space, solve
from modsel.numerics.linear.refinement import needs_refinement, refine
from modsel.numerics.search.grouped_solver import GroupedSolver
from modsel.numerics.search.linear_solver import LinearSolver
from modsel.rlang.nodes import Call


@dataclass(frozen=True, eq=False)
class LinearFit(ClassicalFit):
    """A least squares fit. It holds the triangular factor of its design, and no matrix."""

    factored: LinearSolver

    generalised = False
    candidates_class = "modsel.models.linear.candidates:LinearCandidates"
    _internal: ClassVar[Sequence[str]] = ("factored", "effects", "explained")

    @property
    def family(self) -> Family:
        conventions = self.model.conventions
        return replace(GAUSSIAN, conventions=conventions) if conventions.as_r else GAUSSIAN

    @cached_property
    def _solved(self) -> tuple[Solution, Floats]:
        design, solution = self.design, solve(self.factored.factor, self.factored.floors)
        variances = np.vecdot(solution.root, solution.root)
        if needs_refinement(solution, variances, self.frame.count, design.intercept):
            return refine(solution, design.stretches(), design.intercept)
        return solution, variances

    @cached_property
    def coefficients(self) -> Parameters:
        solution, variances = self._solved
        parts: list[Any] = [solution.coef, solution.root, variances, variances >= 0]
        if len(variances) < self.design.width:
            for i, part in enumerate(parts):
                parts[i] = np.zeros((self.design.width, *part.shape[1:]), part.dtype)
                parts[i][solution.kept] = part
        coef, root, variances, kept = parts
        return Parameters({"mean": self.design}, coef, root, kept, kept, variances=variances)

    @cached_property
    def rank(self) -> int:
        return len(self._gains)

    @cached_property
    def observed(self) -> Response:
        values = self.frame.values
        y, weights = values[self.response].astype(float, copy=False), self.frame.weights
        return Response(
            y, np.ones(len(y)) if weights is None else weights, self.design.offset(values)
        )

    @property
    def effects(self) -> Floats:
        """What each kept column adds to the fit, after those before it."""
        return frozen(self._solved[0].triangle[:-1, -1])

    @property
    def _gains(self) -> Floats:
        """Numbers whose squares add up, within each term, as those of the effects do."""
        return self._solved[0].triangle[:-1, -1]

    @cached_property
    def deviance(self) -> float:
        return self._solved[0].rss if self.df_residual else 0.0

    @cached_property
    def explained(self) -> float:
        """The sum of squares that the terms explain."""
        effects = self._gains[self.design.intercept :]
        return float(effects @ effects)

    @property
    def null_deviance(self) -> float:
        return self.explained + self.deviance

    @property
    def dispersion(self) -> float:
        return self.deviance / self.df_residual if self.df_residual else np.nan

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return self.dispersion**0.5

    @property
    def r_squared(self) -> float:
        """Without an intercept it is measured from zero, as in R, and so is not comparable."""
        if self.rank <= self.design.intercept:
            return 0.0
        return self.explained / self.null_deviance if self.null_deviance else np.nan

    @property
    def adj_r_squared(self) -> float:
        return float(adjusted(self.r_squared, self.df_null, self.df_residual))

    @property
    def full_loglik(self) -> float:
        return self.factored.loglik(self.deviance, self.rank)

    @cached_property
    def linear_predictor(self) -> Floats:
        eta = self.design.by_blocks(self.coefficients.coef.dot)
        return frozen(eta if self.observed.offset is None else eta + self.observed.offset)

    @property
    def working_weights(self) -> Floats:
        return frozen(self.observed.weights)

    @cached_property
    def aliasing(self) -> dict[Component, Floats]:
        kept = self._solved[0].kept
        return (
            {"mean": null_space(self.factored.factor, kept)} if self.rank < len(self.names) else {}
        )

    @property
    def call(self) -> Call:
        return self._call("lm", {}, {})

    @property
    def overall(self) -> dict[str, float]:
        df = self.rank - self.design.intercept
        statistic, p_value = f_test(
            np.array([self.explained]), np.array([float(df)]), self.dispersion, self.df_residual
        )
        return {
            "r_squared": self.r_squared,
            "adj_r_squared": self.adj_r_squared,
            "sigma": self.sigma,
            "statistic": statistic.item(),
            "p_value": p_value.item(),
            "df": df,
            "deviance": self.deviance,
        }

    def row_variance(self, data: Data | None, weights: ArrayLike | None) -> Floats | float:
        with np.errstate(divide="ignore"):
            return self.dispersion / weights_of_new_rows(self.frame, data, weights)

    def information_factor(self, component: Component) -> Floats:
        skip = int(self.design.intercept)
        return self.factored.factor[skip:-1, skip:-1]

    def own_term_tests(self, type: int | None, test: Test | None) -> TestTable | None:
        from modsel.models.classical.term_tests import marginal_table, variance_table

        if type is None or type == 1:
            return variance_table(self, self._gains)
        return marginal_table(self, type, test)

    def own_comparison(self, fits: Sequence[Fit], test: Test | None) -> TestTable | None:
        from modsel.models.classical.term_tests import comparison_table

        return comparison_table(fits, test)

    def blocks(self) -> Sequence[Block]:
        return [Line("\nCall:"), self._call_line, *estimate_blocks(self.parameters), Line()]

    def _summary_body(self) -> list[Block]:
        return summary_body(self, self.overall, self._weighted_residuals())

    def _weighted_residuals(self) -> Iterator[Stretch]:
        """Pass over the rows once, in a way that a lazy frame can stream."""
        combination = np.concatenate([-self.coefficients.coef, [1.0]])
        for rows in self.design.stretches():
            blocks = rows.blocks(None, range(rows.count))
            yield np.concatenate([combination @ block for block in blocks]), rows.weights

    def refit(self, formula: Formula, frame: ModelFrame | None = None) -> "LinearFit":
        design = Design(frame or self.frame, formula)
        return linear_fit(self.model.with_formula(formula), design, self.solver(design))

    def solver(self, design: Design | None = None, *, fixed_theta: bool = False) -> LinearSolver:
        """Reuse this fit's factor if it has all the columns, and otherwise read the rows again."""
        design = design or self.design
        if design.has_target_of(self.design):
            if tuple(design.codings) == tuple(self.design.codings):
                return self.factored
            positions = {key: position for position, key in enumerate(self.design.keys)}
            grouped = isinstance(self.factored, GroupedSolver)
            if not grouped and all(key in positions for key in design.keys):
                return self.factored.on(np.array([positions[key] for key in design.keys], int))
        return factored(design, self.factored.tol)


@dataclass(frozen=True, eq=False)
class GroupedFit(LinearFit):
    """A least squares fit with a factor of many levels. It holds that factor's group means."""

    factored: GroupedSolver

    @property
    def resampler_class(self) -> str:  # type: ignore[override]
        if self.frame.count > most_rows_with_dummies(self.design.width):
            return "modsel.models.linear.resampling:GroupedResampler"
        return LinearFit.resampler_class

    @cached_property
    def _coded(self) -> CodedDesign:
        return cast(CodedDesign, CodedDesign.of(self.design))

    @cached_property
    def _grouped(self) -> GroupedSolution:
        return self.factored.solution()

    @cached_property
    def coefficients(self) -> Parameters:
        return GroupedParameters.of(self.design, self._grouped.coef, self._grouped)

    @property
    def _gains(self) -> Floats:
        return self._grouped.gains

    @property
    def deviance(self) -> float:
        return self._grouped.rest.rss if self.df_residual else 0.0

    @cached_property
    def aliasing(self) -> dict[Component, Floats]:
        return {"mean": self._grouped.null_space()} if self.rank < self.design.width else {}

    @cached_property
    def linear_predictor(self) -> Floats:
        return frozen(self._coded.predictor(self._grouped.coef, *self.design.values_of(None)))

    def _unscaled_variances(self) -> Floats:
        return self._coded.variances(self._grouped, *self.design.values_of(None))

    def own_log_inflation(self) -> list[float] | None:
        return self._grouped.log_inflation(self.design.spans, self.design.intercept)

    def linear_prediction(self, data: Data | None, component: Component = "mean") -> Prediction:
        return self._coded.prediction(self, self._grouped, data)

    def _weighted_residuals(self) -> Iterator[Stretch]:
        for values in self.frame.batches():
            y, weights = values[self.response], values.get(WEIGHTS)
            residuals = y - self._coded.predictor(self._grouped.coef, values, len(y))
            yield residuals if weights is None else residuals * np.sqrt(weights), weights


def linear_fit(model: Model, design: Design, solver: LinearSolver) -> LinearFit:
    if isinstance(solver, GroupedSolver):
        return GroupedFit(model, design.frame, design, solver)
    return LinearFit(model, design.frame, design, solver)
