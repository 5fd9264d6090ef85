"""What linear and generalised mixed models share: all that follows from their random effects."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import ClassVar, NamedTuple

import numpy as np

from modsel.data.frames import Data
from modsel.errors import ModselError, in_words, listing
from modsel.formula.design import INTERCEPT
from modsel.formula.random_terms import RandomTerm, unwrapped
from modsel.models.fit import Fit, IntervalMethod
from modsel.models.intervals import Intervals, wald_intervals
from modsel.models.mixed.structure import Block, Structure
from modsel.numerics.arrays import Floats
from modsel.rlang.deparser import deparse


class Spread(NamedTuple):
    """A standard deviation, or with two effects a correlation. The residual's has no effect."""

    group: str
    effects: tuple[str, ...]
    covariance: float
    value: float


@dataclass(frozen=True, eq=False)
class MixedFit(Fit):
    """A fit with random effects. Each list has one entry for each of ``structure.blocks``."""

    _internal: ClassVar[Sequence[str]] = (
        *("structure", "factors", "standardised_modes", "mode_covariances", "residual_variance"),
        *("with_random", "refitted_logliks", "covariances", "spreads", "group_effects"),
        *("between_variance", "draw_effects", "variance_shares", "singular_remarks"),
    )

    @property
    @abstractmethod
    def structure(self) -> Structure: ...

    @property
    @abstractmethod
    def factors(self) -> Sequence[Floats]:
        """F such that FF' is the covariance of the effects of the ``standardised`` columns."""

    @property
    @abstractmethod
    def standardised_modes(self) -> Sequence[Floats]:
        """The conditional modes of those effects, with one row for each group."""

    @property
    @abstractmethod
    def mode_covariances(self) -> Sequence[Floats]:
        """Their conditional covariance in each group."""

    @property
    def residual_variance(self) -> float | None:
        """The variance of normal errors, if the model has them."""
        return None

    @abstractmethod
    def with_random(self, terms: Sequence[RandomTerm]) -> "MixedFit":
        """Refit to the same rows with other random terms, or with none."""

    @abstractmethod
    def _intervals(
        self, level: float, method: IntervalMethod, draws: int, seed: int
    ) -> Intervals: ...

    def refitted_logliks(self, responses: Floats) -> Floats:
        """Refit to each response that ``simulate`` drew; NaN where there is no optimum."""
        raise ModselError(f'A {self.model.title} has no bootstrap test. Use `method="mixture"`.')

    @cached_property
    def covariances(self) -> list[Floats]:
        """The covariance of the effects, in the units of the data."""
        pairs = zip(self.structure.blocks, self.factors, strict=True)
        return [(own := block.scaling.T @ factor) @ own.T for block, factor in pairs]

    @cached_property
    def spreads(self) -> list[Spread]:
        """Each block's standard deviations and then its correlations, and last the residual's."""
        found = []
        for block, matrix in zip(self.structure.blocks, self.covariances, strict=True):
            entries, values = spreads_of(matrix)
            effects = [*combinations(block.names, 1), *combinations(block.names, 2)]
            rows = zip(effects, entries.tolist(), values.tolist(), strict=True)
            found += [Spread(block.name, *row) for row in rows]
        if (variance := self.residual_variance) is not None:
            found.append(Spread("Residual", (), variance, variance**0.5))
        return found

    @property
    @abstractmethod
    def singular(self) -> tuple[str, ...]:
        """The random terms with a variance of 0, or whose effects are perfectly correlated."""

    @property
    def singular_remarks(self) -> tuple[str, ...]:
        """Name the singular terms, for a subclass's ``remarks``."""
        if not self.singular:
            return ()
        sizes = {block.label: block.size for block in self.structure.blocks}
        how = "a variance of 0"
        if any(sizes[label] > 1 for label in self.singular):
            how += " for an effect or for a combination of effects, such as a correlation of ±1"
        verb = "has" if len(self.singular) == 1 else "each have"
        return (
            f"The fit is singular: {listing(self.singular)} {verb} {how}. The estimates stand, "
            "and K still counts every variance. A simpler random term would fit as well.",
        )

    @property
    def boundaries(self) -> frozenset[str]:
        return frozenset(name for block in self.structure.blocks for name in _variances(block))

    @property
    def group_counts(self) -> Mapping[str, int]:
        return self.structure.counts

    @property
    def error_parameters(self) -> dict[str, dict[str, float]]:
        named = {}
        for spread in self.spreads:
            what = "correlation" if len(spread.effects) > 1 else "SD"
            effects = in_words(spread.effects).replace(INTERCEPT, "the intercept")
            name = (
                f"{what} of {effects} among levels of {spread.group}" if effects else "residual SD"
            )
            named[name] = spread.value
        return {"Random effects": named}

    def confint(
        self,
        level: float = 0.95,
        method: IntervalMethod = "profile",
        *,
        draws: int = 500,
        seed: int = 1,
    ) -> Intervals:
        """Return limits for the standard deviations, the correlations and the coefficients.

        Matches lme4's ``confint``.

        Parameters
        ----------
        method : {"profile", "wald", "bootstrap"}
            Profiles are of the ML fit. Wald's limits are for the coefficients only, with normal
            quantiles; for ``lmer``, ``tidy(conf=True)`` uses Satterthwaite's t. The bootstrap is
            parametric, with percentile limits.
        draws, seed : int
            The bootstrap's number of draws, and its seed.
        """
        return self._intervals(level, method, draws, seed)

    def _tidy_intervals(self, level: float) -> Intervals:
        return wald_intervals(self.parameters, level, self.parameters.dfs)

    def group_effects(self, data: Data | None) -> Floats:
        """Return what each row's own groups add to its linear predictor. New ones are refused."""
        structure, total = self.structure, np.zeros(())
        codes, columns = structure.codes_at(data), structure.columns_at(data)
        for modes, code, left in zip(self.standardised_modes, codes, columns, strict=True):
            effects = np.einsum("na,an->n", modes[code], left)
            total = total + np.where(code < 0, np.nan, effects)
        return total

    def between_variance(self, data: Data | None) -> Floats:
        """Return the variance of each row's linear predictor from one new group to another."""
        pairs = zip(self.factors, self.structure.columns_at(data), strict=True)
        return np.sum([np.square(factor.T @ left).sum(axis=0) for factor, left in pairs], axis=0)

    def draw_effects(self, rng: np.random.Generator, count: int) -> Floats:
        """Draw what new groups would add to the linear predictor: one row for each draw."""
        total = np.zeros((count, self.frame.count))
        for block, factor in zip(self.structure.blocks, self.factors, strict=True):
            drawn = factor @ rng.standard_normal((count, block.size, block.grouping.count))
            for a, column in enumerate(block.standardised):
                effects = drawn[:, a].take(block.grouping.codes, axis=1)
                total += np.multiply(effects, column, out=effects)
        return total

    def variance_shares(self, within: float) -> dict[str, float]:
        """Return Nakagawa's R² and the adjusted ICC, given the variance within groups.

        With random slopes, the variance between groups is its mean over the rows (Johnson 2014).
        """
        parameters = self.parameters
        explained = parameters.parts["mean"].by_blocks(parameters.coef[parameters.span("mean")].dot)
        if self.frame.weights is not None:
            explained = explained[self.frame.weights > 0]
        fixed = float(explained.var(ddof=1))
        between = sum(float(np.square(factor).sum()) for factor in self.factors)
        total = fixed + between + within
        return {
            "r2_marginal": fixed / total,
            "r2_conditional": (fixed + between) / total,
            "icc": between / (between + within),
        }


def spreads_of(covariances: Floats) -> tuple[Floats, Floats]:
    """List the variances and then the covariances, and the same as SDs and correlations."""
    first, second = np.triu_indices(covariances.shape[-1], 1)
    variances, products = covariances.diagonal(0, -2, -1), covariances[..., first, second]
    deviations = np.sqrt(variances)
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.clip(products / (deviations[..., first] * deviations[..., second]), -1, 1)
    return np.append(variances, products, axis=-1), np.append(deviations, correlations, axis=-1)


def _variances(block: Block) -> list[str]:
    """Name a block's variances, alike for all ways of writing the same term."""
    group = ":".join(sorted(deparse(unwrapped(factor)) for factor in block.term.factors))
    names, design = list(block.names), block.design
    if block.term.correlated and not design.intercept and len(design.codings[0]) == 1:
        # The levels of a factor with no intercept span the intercept and its contrasts.
        names[0] = INTERCEPT if design.codings[0][0][0] in design.factors else names[0]
    return [f"{name} | {group}" for name in names]
