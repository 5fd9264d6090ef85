"""A fitted linear mixed model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from modsel.data.frames import Data
from modsel.display.blocks import Block
from modsel.display.tables import TestTable, frame_of, frozen
from modsel.errors import ModselError, check_choice, listing
from modsel.formula.design import Design
from modsel.formula.frame import ModelFrame
from modsel.formula.random_terms import RandomTerm
from modsel.formula.terms import Formula
from modsel.models.fit import IntervalMethod, Residual, Test
from modsel.models.intervals import Intervals
from modsel.models.likelihood import Likelihood
from modsel.models.mixed.base import MixedFit
from modsel.models.mixed.linear_intervals import intervals
from modsel.models.mixed.linear_options import LinearMixedOptions, reduce_rows
from modsel.models.mixed.printing import lme4_printout, lme4_summary, lmer_opening
from modsel.models.mixed.structure import Structure
from modsel.models.mixed.term_tests import satterthwaite_table
from modsel.models.parameters import Parameters
from modsel.models.prediction import Prediction, Random, Scale
from modsel.models.response import check_numeric, weights_of_new_rows
from modsel.models.summary import Summary
from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.linear.least_squares import lengths
from modsel.numerics.mixed.solution import Solution

#: As in lme4, a block is singular if a combination of its effects has less relative spread.
SINGULAR = 1e-4


@dataclass(frozen=True, eq=False)
class LinearMixedFit(MixedFit):
    """A linear mixed model, from ``lmer``."""

    model: LinearMixedOptions
    design: Design
    kept: Bools
    _structure: Structure
    solution: Solution

    candidates_class = "modsel.models.mixed.linear_candidates:LinearMixedCandidates"
    _internal: ClassVar[Sequence[str]] = ("design", "kept", "solution", "of")

    @classmethod
    def of(
        cls, model: LinearMixedOptions, frame: ModelFrame, structure: Structure | None = None
    ) -> Self:
        """Fit a model, reusing the ``structure`` of another fit to the same frame."""
        design = Design(frame, model.formula)
        check_numeric(frame.variables[model.formula.response], "a linear mixed model")
        structure = structure or Structure(frame, model.whole.random, residual=True)
        reduced = reduce_rows(design, structure)
        if model.reml and (absorbed := [structure.blocks[i] for i in reduced.absorbed()]):
            model.conventions.object_to(
                f"The data cannot identify the variance of {listing(b.label for b in absorbed)}, "
                f"since the fixed terms already give each group of `{absorbed[0].grouping.name}` "
                "its own coefficient. Keep that factor either fixed or random."
            )
        elif model.reml and (confounded := [structure.blocks[i] for i in reduced.confounded()]):
            model.conventions.object_to(
                f"The data cannot tell the variances of {listing(b.label for b in confounded)} "
                "apart, since the fixed terms leave too few groups. Leave out one of those terms."
            )
        kept = np.zeros(design.width, bool)
        kept[reduced.kept] = True
        return cls(model, frame, design, kept, structure, model.solve(reduced))

    @property
    def rank(self) -> int:
        return len(self.solution.reduced.kept)

    @property
    def structure(self) -> Structure:
        return self._structure

    @property
    def factors(self) -> Sequence[Floats]:
        return self.solution.factors[: len(self.structure.blocks)]

    @property
    def standardised_modes(self) -> Sequence[Floats]:
        return self.solution.modes

    @property
    def mode_covariances(self) -> Sequence[Floats]:
        return self.solution.mode_covariances

    @property
    def sigma(self) -> float:
        """The residual standard deviation, of a row with a weight of 1."""
        return self.solution.sigma

    @property
    def residual_variance(self) -> float:
        return self.sigma**2

    @cached_property
    def likelihood(self) -> Likelihood:
        return Likelihood(
            value=self.solution.loglik,
            k=self.rank + self.structure.k + 1,
            nobs=self.nobs,
            discrete=False,
            method="REML" if self.model.reml else "ML",
        )

    @cached_property
    def _parameters(self) -> Parameters:
        solution, kept = self.solution, self.kept
        coef, root = np.zeros(len(kept)), np.zeros((len(kept), len(solution.coef)))
        coef[kept], root[kept] = solution.coef, solution.root
        df = partial(_satterthwaite, solution, kept)
        return Parameters({"mean": self.design}, coef, root, kept, kept, df, self.sigma**2)

    @property
    def follows_link(self) -> bool:
        return True

    @cached_property
    def singular(self) -> tuple[str, ...]:
        """The random terms with a variance of 0, or whose effects are perfectly correlated."""
        # The factor's columns are the principal axes, so the shortest has the least spread.
        small = (lengths(self.solution.factor) < SINGULAR).tolist()
        pairs = zip(self.structure.blocks, self.solution.reduced.spans, strict=False)
        return tuple(block.label for block, span in pairs if any(small[span]))

    @property
    def remarks(self) -> tuple[str, ...]:
        return self.singular_remarks

    @property
    def overall(self) -> dict[str, float]:
        within = self.response_variance()[self.observed.weights > 0].mean()
        return {"sigma": self.sigma, **self.variance_shares(float(within))}

    def mean(self, data: Data | None, scale: Scale, random: Random = "groups") -> Prediction:
        if random != "groups":
            return self.linear_prediction(data)
        structure = self.structure
        codes, fixed = structure.codes_at(data), self.linear_prediction(data)
        shift, variance = self.solution.prediction_parts(codes, structure.columns_at(data))
        fixed.jacobian[self.kept] -= shift
        return Prediction(fixed.value + self.group_effects(data), fixed.jacobian, variance)

    @cached_property
    def fitted(self) -> Floats:
        """The fitted means of the complete rows, with their groups' effects."""
        return frozen(self.linear_prediction(None).value + self.group_effects(None))

    def predict(
        self,
        newdata: Data | None = None,
        scale: Literal["response", "link", "original"] = "response",
        interval: Literal["confidence", "prediction", "none"] | None = None,
        level: float = 0.95,
        *,
        random: Random = "groups",
        weights: ArrayLike | None = None,
    ) -> pl.DataFrame:
        """Predict as ``Fit.predict`` does.

        Unless ``random`` is ``"groups"``, a prediction interval is for a row of a new group, and
        so includes the variance between groups.
        """
        if interval == "prediction" and random in ("zero", "average"):
            variance = self.row_variance(newdata, weights) + self.between_variance(newdata)
            weights = np.nan_to_num(self.sigma**2 / variance)
        return super().predict(newdata, scale, interval, level, random=random, weights=weights)

    def response_variance(self) -> Floats:
        with np.errstate(divide="ignore"):
            return self.sigma**2 / self.observed.weights

    def row_variance(self, data: Data | None, weights: ArrayLike | None) -> Floats | float:
        with np.errstate(divide="ignore"):
            return self.sigma**2 / weights_of_new_rows(self.frame, data, weights)

    def log_density(self, data: Data | None, weights: Floats | None = None) -> Floats:
        observed = self.observe(data, weights)
        counted = observed.weights > 0
        within = self.sigma**2 / np.where(counted, observed.weights, 1.0)
        variance = within + self.between_variance(data)
        errors = observed.y - self.linear_prediction(data).value
        return np.where(counted, -(np.log(2 * np.pi * variance) + errors**2 / variance) / 2, 0.0)

    def simulate(self, rng: np.random.Generator, count: int) -> Floats:
        weights = self.observed.weights
        draws = self.draw_effects(rng, count)
        draws += self.linear_prediction(None).value
        spread = self.sigma / np.sqrt(np.where(weights > 0, weights, weights.max()))
        noise = rng.standard_normal(draws.shape)
        return np.add(draws, np.multiply(noise, spread, out=noise), out=draws)

    def residuals(self, kind: Residual | None = None) -> Floats:
        """Return each complete row's residual from its own group's fit.

        As in lme4, ``"pearson"`` and ``"deviance"`` multiply it by the root of its weight.
        ``"normalized"`` also divides by σ, and gives the scaled residuals of the summary.
        """
        kind = kind or "response"
        check_choice("kind", kind, ["response", "working", "pearson", "deviance", "normalized"])
        raw = self.observed.y - self.fitted
        if kind in ("response", "working"):
            return raw
        return raw * np.sqrt(self.observed.weights) / (self.sigma if kind == "normalized" else 1.0)

    @cached_property
    def leverage(self) -> Floats:
        """How much each fitted value follows its own response, as lme4's ``hatvalues``."""
        variance = self.mean(None, "link").variance(self.parameters)
        return frozen(variance / self.response_variance())

    def augment(self) -> pl.DataFrame:
        """Return the rows used, with fitted values with and without their groups' effects."""
        added = frame_of(
            row=self.rows + 1,
            fitted=self.fitted,
            fixed=self.linear_prediction(None).value,
            residual=self.residuals(),
            leverage=self.leverage,
        )
        return self.frame.with_columns(added)

    def refit(self, formula: Formula, frame: ModelFrame | None = None) -> "LinearMixedFit":
        shared = self.structure if frame in (None, self.frame) else None
        return self.of(self.model.with_formula(formula), frame or self.frame, shared)

    @cached_property
    def _refitted_by_ml(self) -> Self:
        model = self.model.by_ml()
        return replace(self, model=model, solution=model.solve(self.solution.reduced))

    def with_random(self, terms: Sequence[RandomTerm]) -> "LinearMixedFit":
        if terms:
            return self.of(
                replace(self.model, whole=self.model.whole.with_random(terms)), self.frame
            )
        held = replace(self.solution, factor=0 * self.solution.factor, held=True)
        return replace(self, _structure=Structure(self.frame, (), residual=True), solution=held)

    def refitted_logliks(self, responses: Floats) -> Floats:
        offset = self.observed.offset
        refits = self.solution.refit(responses if offset is None else responses - offset)
        return np.where(refits.reached, refits.loglik, np.nan)

    def own_term_tests(self, type: int | None, test: Test | None) -> TestTable | None:
        if test in ("Chisq", "LRT") and type in (1, 2):
            return None
        if test in ("Chisq", "LRT"):
            raise ModselError(
                "Type III tests of a linear mixed model are F tests. Leave out `test`; or give "
                "`type=2` for Wald's χ², or use `drop1` for likelihood ratios."
            )
        return satterthwaite_table(self.parameters, type or 3)

    def _intervals(self, level: float, method: IntervalMethod, draws: int, seed: int) -> Intervals:
        fit = self.by_ml() if method == "profile" else self
        return intervals(fit, fit.solution, level, method, draws, seed)

    def summary(self) -> Summary:
        """Return lmerTest's ``summary``."""
        opening = lmer_opening(self, self.model.whole.typed, summary=True)
        return Summary(self.tidy(), [*self.notes, *opening, *lme4_summary(self, "normalized")])

    def blocks(self) -> Sequence[Block]:
        opening = lmer_opening(self, self.model.whole.typed, summary=False)
        return [*self.notes, *opening, *lme4_printout(self)]


def _satterthwaite(solution: Solution, kept: Bools, contrasts: Floats) -> Floats:
    """Return the degrees of freedom of contrasts of all the columns, aliased ones included."""
    return solution.satterthwaite(contrasts[kept].T)
