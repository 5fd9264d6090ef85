"""Generalised linear models, fitted by iteratively reweighted least squares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, cast

import numpy as np

from modsel.data.frames import Data
from modsel.display.blocks import Block, Figure, Line
from modsel.display.tables import TestTable, frozen
from modsel.errors import ModselError
from modsel.formula.design import Design
from modsel.formula.frame import ModelFrame
from modsel.models.classical.fit import ClassicalFit
from modsel.models.classical.separation import Separation, find_separation
from modsel.models.classical.term_tests import comparison_table, deviance_table, marginal_table
from modsel.models.fit import Fit, Model, Test, check_deviance
from modsel.models.generalised.preparing import may_hold_copies, prepared
from modsel.models.generalised.printing import printout, summary_footer
from modsel.models.generalised.profiling import profile_intervals
from modsel.models.generalised.sparse import SparseParameters, SparseRows
from modsel.models.generalised.sparse_limit import SparseSeparation, find_sparse_separation
from modsel.models.intervals import Intervals
from modsel.models.linear.grouped import CodedDesign, GroupedParameters, most_rows_with_dummies
from modsel.models.parameters import Component, Parameters
from modsel.models.prediction import Prediction, Random, Scale
from modsel.models.response import likelihood_problem
from modsel.models.summary import coefficient_blocks
from modsel.numerics.arrays import Floats
from modsel.numerics.glm.families import Family, Response
from modsel.numerics.glm.far_rows import far_rows
from modsel.numerics.glm.grouped import GroupedDesign, SparseDesign
from modsel.numerics.glm.irls import Iterate, irls, linear_predictor
from modsel.numerics.linear.group_solution import GroupedSolution
from modsel.numerics.linear.least_squares import null_space
from modsel.numerics.linear.triangle import triangulate
from modsel.numerics.search.generalised_solver import (
    GeneralisedSolver,
    estimates_of,
    fits_perfectly,
)
from modsel.rlang.nodes import Call, Constant, Name, call

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class GeneralisedModel(Model):
    family: Family

    @property
    def title(self) -> str:
        name = "Poisson" if self.family.name == "poisson" else self.family.name
        return f"{name} GLM with the {self.family.link.name} link"

    @property
    def _fit_class(self) -> type["GeneralisedFit"]:
        return GeneralisedFit

    def fit(self, frame: ModelFrame) -> "GeneralisedFit":
        design, family = Design(frame, self.formula), self.family
        solver, whole = prepared(design, family), np.ones((1, design.width), bool)
        iterate, found = solver.fit(whole)
        if may_hold_copies(iterate):
            solver = prepared(design, family, seek_copies=True)
            if solver.design.rounding is not None:
                iterate, found = solver.fit(whole)
        found = found.of(0)
        separation: Separation | None
        if isinstance(sparse := solver.design, SparseDesign):
            separation = find_sparse_separation(design, sparse, found, solver.response, iterate)
        else:
            separation = find_separation(design, replace(solver, family=found), iterate)
        unsettled = self.conventions.as_r and bool(separation or not iterate.converged[0])
        if self.conventions.as_r and far_rows(found, solver.response, iterate.eta, iterate.mu):
            self.conventions.follows_r(
                f"`{self.text}` makes some response next to impossible. R caps what such a row "
                "adds to the deviance, so its likelihood is too high."
            )
            # Unlike the other links, the log does not cut a mean off where R's does.
            unsettled |= family.link.name == "log"
        if separation and self.conventions.follows_r(separation.message):
            separation = None
        elif not (separation or iterate.converged[0]):
            message = (
                f"The {family.name} fit of `{self.text}` with the {family.link.name} link "
                "does not converge. Try another link, fewer terms, or look for extreme values."
            )
            if not np.isfinite(iterate.deviance[0]):
                raise ModselError(message)
            self.conventions.object_to(message)
        return self._fit_class(self, frame, design, found, solver, iterate, separation, unsettled)


@dataclass(frozen=True, eq=False)
class GeneralisedFit(ClassicalFit):
    """A fit from ``glm``."""

    _family: Family
    prepared: GeneralisedSolver
    iterate: Iterate
    _separation: Separation | None
    _unsettled: bool

    generalised = True
    candidates_class = "modsel.models.generalised.candidates:GeneralisedCandidates"
    _internal: ClassVar[Sequence[str]] = ("prepared", "iterate", "family_words")

    @property
    def resampler_class(self) -> str:  # type: ignore[override]
        """A plain refit works from group means, where the short cut would write out the dummies."""
        too_many = self.frame.count > self._most_rows
        return (Fit if too_many else ClassicalFit).resampler_class

    @property
    def _most_rows(self) -> float:
        design = self.prepared.design
        return np.inf if design.is_dense else most_rows_with_dummies(design.width)

    @property
    def unsettled(self) -> bool:
        return self._unsettled

    @property
    def family(self) -> Family:
        return self._family

    @property
    def separation(self) -> Separation | None:
        return self._separation

    @cached_property
    def coefficients(self) -> Parameters:
        if self._grouped:
            return GroupedParameters.of(self.design, self.iterate.coef[0], self._grouped[1])
        coef, kept = self.iterate.coef[0], self.iterate.kept[0]
        finite = kept & ~self.separation.diverging if self.separation else kept
        if self.separation:
            coef, root = self.separation.coef, self.separation.root
        elif self.prepared.design.is_dense:
            found = estimates_of(self.prepared.design, self.iterate, self.family, self.observed)
            coef, root = found.coef[0], found.root[0]
        if self._sparse_root is not None:
            return SparseParameters.of(self.design, coef, self._sparse_root, kept, finite)
        return Parameters({"mean": self.design}, coef, root, kept, finite)

    @property
    def observed(self) -> Response:
        return self.prepared.response

    @property
    def nobs(self) -> int:
        return int(self.observed.nobs)

    @property
    def iterations(self) -> int:
        return int(self.iterate.iterations[0])

    @property
    def remarks(self) -> tuple[str, ...]:
        found = [self.separation.message if self.separation else None, self.likelihood_problem]
        if self.iterate.halved[0]:
            found.append(
                f"The fit lies on the edge of what the {self.family.link.name} link allows, so "
                "its standard errors are unreliable. Consider the family's default link."
            )
        return tuple(filter(None, found))

    @cached_property
    def likelihood_problem(self) -> str | None:
        return likelihood_problem(self.design, self.family, self.observed)

    @property
    def deviance(self) -> float:
        return self.separation.deviance if self.separation else float(self.iterate.deviance[0])

    @cached_property
    def null_deviance(self) -> float:
        observed, family = self.observed, self.family
        if self.design.intercept and observed.offset is not None:
            only = np.arange(self.design.width)[None] == 0
            family, start = self._null_start
            return float(irls(self.prepared.design, only, family, observed, start).deviance[0])
        with np.errstate(all="ignore"):
            if self.design.intercept:
                mu = np.full(1, np.average(observed.y, weights=observed.weights))
                if mu[0] in family.bounds:
                    return 0.0
            else:
                mu = family.link.inverse(
                    np.zeros(1) if observed.offset is None else observed.offset
                )
            return float(np.nan_to_num(family.deviance(observed, mu), nan=np.inf, posinf=np.inf))

    @property
    def _null_start(self) -> tuple[Family, Floats | None]:
        """As in R, a null model with an offset is fitted from this model's means."""
        return self.family, None if self.separation else self.iterate.eta

    @cached_property
    def dispersion(self) -> float:
        if self.c_hat or not self.family.estimates_dispersion:
            return self.c_hat or 1.0
        if self.separation:
            return self.separation.pearson / (self.df_residual or np.nan)
        pearson = float(self.iterate.pearson(self.family, self.observed)[0])
        return pearson / (self.df_residual or np.nan)

    @cached_property
    def full_loglik(self) -> float:
        if self.likelihood_problem:
            return (
                -np.inf if self.family.name == "poisson" and self.model.conventions.as_r else np.nan
            )
        if (
            fits_perfectly(self.iterate, self.family, self.observed)[0]
            and not self.model.conventions.as_r
        ):
            return np.inf
        return float(self.family.loglik(self.observed, np.array([self.deviance]))[0])

    @cached_property
    def linear_predictor(self) -> Floats:
        """Infinite in a separated row."""
        if self.separation:
            return frozen(self.separation.eta)
        if self.nobs == self.frame.count:
            return frozen(self.iterate.eta[0])
        return frozen(linear_predictor(self.prepared.design, self.iterate.coef, self.observed)[0])

    @property
    def working_weights(self) -> Floats:
        return frozen(self.separation.weights if self.separation else self.iterate.weights[0])

    @property
    def call(self) -> Call:
        family, link = self.family, self.family.link.name
        options = {"link": Constant(link)} if link != family.links[0] else {}
        if family.name == "quasi":
            options = {"link": Constant(link), "variance": Constant(family.variance_name)}
        named = call(family.name, **options) if options else Name(family.name)
        return self._call("glm", {"family": named}, {})

    @property
    def family_words(self) -> Sequence[str | Figure]:
        """The family as R's printouts name it."""
        return [self.family.name]

    @property
    def overall(self) -> dict[str, float]:
        null = {"null_deviance": self.null_deviance, "df_null": self.df_null}
        return null | {"dispersion": self.dispersion, "deviance": self.deviance}

    @cached_property
    def aliasing(self) -> dict[Component, Floats]:
        design, kept = self.prepared.design, self.iterate.kept[0]
        if not (design.is_dense or kept.all()):
            return {"mean": self._sparse_aliasing.toarray()}
        if design.rounding is None or kept.all():
            return super().aliasing
        counted = (self.observed.weights > 0).astype(float)
        rows = self.design.with_target(self.frame.values, 0 * counted, counted)
        return {"mean": null_space(triangulate([rows], design.intercept), np.flatnonzero(kept))}

    @cached_property
    def _grouped(self) -> tuple[CodedDesign, GroupedSolution] | None:
        """The design and its covariance, if a factor of many levels is held as codes."""
        design, coded = self.prepared.design, CodedDesign.of(self.design)
        if self.separation or not (coded and isinstance(design, GroupedDesign)):
            return None
        return coded, design.solution(self.iterate.kept[0], self.iterate.weights[0])

    @cached_property
    def _sparse_root(self) -> "csr_array | None":
        """The covariance's root, if such a factor has slopes or the fit is separated."""
        design = self.prepared.design
        if self._grouped or not isinstance(design, SparseDesign):
            return None
        if self.separation:
            return self.separation.root
        return design.root(self.iterate.kept[0], self.iterate.weights[0])

    @cached_property
    def _sparse_aliasing(self) -> "csr_array":
        every = np.ones(self.design.width, bool)
        design = cast(SparseDesign, self.prepared.design)
        return design.unconstrained(every, self.observed.weights > 0)

    def _unscaled_variances(self) -> Floats:
        if self._sparse_root is not None:
            return SparseRows.of(self.design, None).variances(self._sparse_root)
        if not self._grouped:
            return super()._unscaled_variances()
        coded, solution = self._grouped
        return coded.variances(solution, *self.design.values_of(None))

    def linear_prediction(self, data: Data | None, component: Component = "mean") -> Prediction:
        if self._sparse_root is not None:
            rows = self._sparse_rows(data)
            eta = rows.matrix @ self.coefficients.coef + rows.offset
            return rows.prediction(eta, self._sparse_root, self.dispersion)
        if not self._grouped:
            return super().linear_prediction(data, component)
        coded, solution = self._grouped
        return coded.prediction(self, solution, data)

    def mean(self, data: Data | None, scale: Scale, random: Random = "groups") -> Prediction:
        if not isinstance(separation := self.separation, SparseSeparation):
            return super().mean(data, scale, random)
        rows = self._sparse_rows(data)
        found = rows.prediction(separation.limit_at(rows), separation.root, self.dispersion)
        return found if scale == "link" else found.to_response(self.link)

    def _sparse_rows(self, data: Data | None) -> SparseRows:
        rows = SparseRows.of(self.design, data)
        if not self.iterate.kept.all():
            rows.check_estimable(self._sparse_aliasing)
        return rows

    def own_log_inflation(self) -> list[float] | None:
        if not isinstance(design := self.prepared.design, SparseDesign):
            return None
        # Nothing is known of a diverging coefficient, so the predictors alone stand in.
        weights = self.observed.weights if self.separation else self.iterate.weights[0]
        return design.log_inflation(self.design.spans, weights)

    def information_factor(self, component: Component) -> Floats:
        if self.separation:
            return super().information_factor(component)
        skip = int(self.design.intercept)
        return self.iterate.triangle[0][skip:, skip:]

    def own_term_tests(self, type: int | None, test: Test | None) -> TestTable | None:
        check_deviance(self)
        if type is None or type == 1:
            return deviance_table(self, Line(*self.family_words).text, test)
        return marginal_table(self, type, test)

    def own_comparison(self, fits: Sequence[Fit], test: Test | None) -> TestTable | None:
        check_deviance(self)
        return comparison_table(fits, test)

    def blocks(self) -> Sequence[Block]:
        return [*self.notes, *printout(self)]

    def _summary_body(self) -> list[Block]:
        footer = summary_footer(self, self.family_words, self.iterations)
        return [*coefficient_blocks(self.parameters), *footer]

    def _profile_intervals(self, level: float) -> Intervals:
        return profile_intervals(self, self.prepared.design, level)

    def solver(
        self, design: Design | None = None, *, fixed_theta: bool = False
    ) -> GeneralisedSolver:
        family = self.family if fixed_theta else self.prepared.family
        design = design or self.design
        # Among fewer columns, or in another order, what was aliased exactly can be a rounded copy.
        independent = self.iterate.kept.all() and not may_hold_copies(self.iterate)
        extends = (
            design.has_target_of(self.design) and design.names[: len(self.names)] == self.names
        )
        if independent and extends and design.width == self.design.width:
            return replace(self.prepared, family=family).starting_from(self.iterate)
        known = independent and set(design.names) <= set(self.names)
        solver = prepared(design, family, seek_copies=not known)
        # Only a dense design is centred, so the coefficients of the other kind would not suit it.
        alike = solver.design.is_dense == self.prepared.design.is_dense
        return solver.starting_from(self.iterate) if independent and extends and alike else solver
