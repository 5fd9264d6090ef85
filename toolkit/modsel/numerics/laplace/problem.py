"""Prepares arrays for fitting: sorted rows and orthonormal columns.

The parameters that the optimiser sees belong to orthonormal columns, so that neither the
predictors' units nor their correlations affect its path.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints, keep_freed_memory
from modsel.numerics.laplace.beta import BetaObjective
from modsel.numerics.laplace.distribution import Distribution, RowLikelihood
from modsel.numerics.laplace.effects import Effects, Grouping
from modsel.numerics.laplace.functions import LINKS
from modsel.numerics.laplace.newton import TOLERANCE, Point, maximise
from modsel.numerics.laplace.objective import FixedObjective, LaplaceObjective, Part
from modsel.numerics.laplace.quadrature import QuadratureObjective
from modsel.numerics.laplace.starting import (
    guessed_means,
    starting_coefficients,
    starting_effects,
)
from modsel.numerics.linear import least_squares
from modsel.numerics.linear.triangle import Rows, safe_factors, triangulate

_BATCH_VALUES = 300_000
#: With effects this wide, most groups' probabilities are within 0.01 of 0 or 1.
SEPARATING_SD = 10.0


class Problem:
    """A model and its data.

    Parameters
    ----------
    y, trials, weights : array
        The response, which counts successes where there are trials, and frequency weights.
    parts : three of Part or None
        The mean, the zero part and the dispersion, whose link is the logarithm.
    points : int
        The nodes of the quadrature. One gives the Laplace approximation.
    seeks_separation : bool
        Whether to seek a higher maximum among very wide effects or steep zero parts, unlike R.

    Attributes
    ----------
    kept : list of array
        For each part, its columns that are not aliased.
    basis : array
        Turns the optimiser's coefficients into those of the kept columns, part after part.
    """

    def __init__(
        self,
        distribution: Distribution,
        y: Floats,
        parts: Sequence[Part | None],
        groupings: Sequence[Grouping] = (),
        *,
        trials: Floats | None = None,
        weights: Floats | None = None,
        points: int = 1,
        seeks_separation: bool = True,
    ) -> None:
        keep_freed_memory()
        self.distribution, self.points = distribution, points
        self.seeks_separation = seeks_separation and points == 1
        #: Whether the groups' effects could separate the outcomes, and so spoil the approximation.
        self.may_separate = bool(groupings) and distribution.family.support == "trials"
        informative = [values > 0 for values in (trials, weights) if values is not None]
        used = np.logical_and.reduce(informative) if informative else None
        self._order: Ints | None = None if used is None or used.all() else np.flatnonzero(used)
        self.effects = None
        if groupings:
            pick = self._sorted
            self.effects = Effects(
                [Grouping(pick(g.codes), g.count, pick(g.columns)) for g in groupings]
            )
            order = self.effects.order
            self._order = order if self._order is None else self._order[order]
        self.rows = RowLikelihood(
            distribution,
            self._sorted(y)[None],
            1.0 if trials is None else self._sorted(trials),
            None if weights is None else self._sorted(weights),
        )
        if distribution.link in ("identity", "sqrt", "inverse"):
            guess = LINKS[distribution.link](guessed_means(self.rows))
            self.rows = replace(self.rows, unit=float(guess.std() or np.abs(guess).max() or 1.0))
        self._refuses_wide = self.may_separate and not self._holds_effects()
        #: Whether to try very wide effects if slopes conflict. Quadrature may have ripples there.
        self.seeks_conflict = seeks_separation and (points == 1 or not self._refuses_wide)
        self._orthonormalise(parts)

    def _sorted(self, values: np.ndarray) -> np.ndarray:
        return values if self._order is None else values.take(self._order, axis=-1)

    def _orthonormalise(self, parts: Sequence[Part | None]) -> None:
        count = self.rows.y.shape[1]
        self.parts: list[Part] = []
        self.kept: list[Ints] = []
        self._factors: list[Floats] = []
        self.has_rounded_copy = False
        roots = []
        for part, unit in zip(parts, (self.rows.unit, 1.0, 1.0), strict=True):
            columns = np.empty((0, count)) if part is None else self._sorted(part.columns)
            offset = (
                None if part is None or part.offset is None else self._sorted(part.offset) / unit
            )
            kept, root, factor, rounded = _independent(columns, part.rounding if part else None)
            self.has_rounded_copy |= rounded
            orthonormal = root.T @ (columns if len(kept) == len(columns) else columns[kept])
            self.parts.append(Part(orthonormal, offset))
            self.kept.append(kept)
            self._factors.append(factor)
            roots.append(root * unit)
        self.fixed = sum(map(len, roots))
        self.size = self.fixed + (len(self.effects.entries[0]) if self.effects else 0)
        self.basis = np.zeros((self.fixed, self.fixed))
        for root, span in zip(roots, self.plain.spans, strict=True):
            self.basis[span, span] = root

    @cached_property
    def plain(self) -> FixedObjective:
        """The likelihood with the random effects left out."""
        is_beta = self.distribution.family.name == "beta" and not self.distribution.zero_part
        return (BetaObjective if is_beta else FixedObjective)(self.rows, self.parts)

    @cached_property
    def laplace(self) -> FixedObjective:
        return LaplaceObjective(self.rows, self.parts, self.effects) if self.effects else self.plain

    @cached_property
    def objective(self) -> FixedObjective:
        if self.effects and self.points > 1:
            return QuadratureObjective(self.rows, self.parts, self.effects, self.points)
        return self.laplace

    def mixed_groups(self) -> Ints:
        """Count each term's groups that have both outcomes, for each response."""
        assert self.effects is not None
        rows, levels = self.rows, self.effects.levels
        successes, failures = map(self.effects.cells.runs.sum, (rows.y, rows.trials - rows.y))
        mixed = [
            [np.count_nonzero(np.bincount(own, yes) * np.bincount(own, no)) for own in levels]
            for yes, no in zip(successes, failures, strict=True)
        ]
        return np.array(mixed)

    def _holds_effects(self) -> bool:
        """Tell whether rows with both outcomes hold most effects in place, however wide they are.

        The approximation errs group by group, so such rows in a few large groups are not enough.
        Uncentred slopes make the effects wide for no reason that the data give.
        """
        assert self.effects is not None
        rows = np.mean((self.rows.y > 0) & (self.rows.y < self.rows.trials))
        if rows < 0.5 or self.effects.magnification:
            return False
        return bool((self.mixed_groups() / self.effects.counts).min() >= 0.5)

    def is_separated(self, parameters: Floats, limit: float = SEPARATING_SD) -> Bools:
        """Tell, for each model, whether its effects are too wide for any approximation."""
        theta = parameters[:, self.fixed :] * self.rows.unit
        return (np.vecdot(theta, theta) > limit**2) & self._refuses_wide

    def with_responses(self, responses: Floats) -> "Problem":
        """Return a batch of problems, one for each row of responses."""
        return self._with_rows(replace(self.rows, y=self._sorted(responses)))

    def of_models(self, models: Ints) -> "Problem":
        return self if len(self.rows.y) == 1 else self._with_rows(self.rows.of_models(models))

    def _with_rows(self, rows: RowLikelihood) -> "Problem":
        batch = copy(self)
        batch.rows = rows
        for name in ("plain", "laplace", "objective"):
            vars(batch).pop(name, None)
        return batch

    def batches(self, count: int) -> list[slice]:
        """Split so many models into batches whose arrays stay near the size of the cache."""
        size = max(_BATCH_VALUES // (self.rows.y.shape[1] * max(self.size, 1) * self.points), 1)
        size = -(-count // -(-count // size)) if count else 1
        return [slice(start, min(start + size, count)) for start in range(0, count, size)]

    def projectors(self, included: Bools) -> Floats:
        """Confine each model to some of the columns, which are counted through all three parts."""
        projectors = np.tile(np.eye(self.size), (len(included), 1, 1))
        start = 0
        for factor, kept, span in zip(self._factors, self.kept, self.plain.spans, strict=True):
            chosen, start = included[:, start : start + len(factor)], start + len(factor)
            if len(kept) and not chosen.all():
                # All the part's columns, in terms of the orthonormal ones.
                loadings = np.linalg.qr(factor[:, kept])[0].T @ factor
                loadings *= np.sign(loadings[:, kept].diagonal() * self.basis.diagonal()[span])[
                    :, None
                ]
                scaled = loadings / np.maximum(least_squares.lengths(loadings), 1e-300)
                left, sizes, _ = np.linalg.svd(scaled * chosen[:, None], full_matrices=False)
                left *= (sizes > least_squares.TOLERANCE)[:, None]
                projectors[:, span, span] = left @ left.swapaxes(1, 2)
        return projectors

    def carried_over(self, wider: "Problem", parameters: Floats) -> Floats:
        """Express the parameters of a problem with the same rows, and more columns, in ours."""
        pairs = zip(self.parts, wider.parts, wider.plain.spans, strict=True)
        sums = [own.columns @ (parameters[span] @ other.columns) for own, other, span in pairs]
        return np.append(np.concatenate(sums) / self.rows.y.shape[1], parameters[wider.fixed :])

    def maximise(
        self,
        projectors: Floats | None = None,
        *,
        tolerance: float = TOLERANCE,
        zeros: float = 0.5,
        deviation: float | None = None,
    ) -> tuple[Point, Bools]:
        """Fit each model from the start.

        There a share ``zeros`` of the zeros is structural, and each random effect has the standard
        ``deviation``, by default an estimated one.
        """
        models = len(self.rows.y) if projectors is None else len(projectors)
        confined = None if projectors is None else projectors[:, : self.fixed, : self.fixed]
        modes, effects = np.empty((models, 0, 0)), self.effects
        # A Poisson or binomial likelihood is concave, so reweighting can start at the responses.
        afresh = not (
            deviation or self.distribution.zero_part or self.distribution.family.has_dispersion
        )
        afresh &= self.distribution.link == self.distribution.family.links[0]
        with np.errstate(all="ignore"):
            start = np.zeros((models, self.fixed))
            if not (effects and afresh):
                start = starting_coefficients(self.plain, models, confined, zeros)
            if not effects:
                return maximise(self.plain, start, modes, confined, tolerance=tolerance)
            if not afresh:
                rough = maximise(self.plain, start, modes, confined, tolerance=10.0, iterations=3)
                start = rough[0].parameters
            if deviation:
                theta = np.tile(deviation * np.equal(*effects.entries), (models, 1))
                start, modes = np.hstack([start, theta]), np.zeros((models, *effects.shares.shape))
            else:
                start, modes = starting_effects(self.plain, effects, start, confined, afresh=afresh)
        if self.points > 1:
            near, _ = maximise(
                self.laplace, start, modes, projectors, tolerance=1e-2, iterations=15
            )
            # Laplace's inflated estimates would lead among the ripples of a wide quadrature.
            sound = ~self.is_separated(near.parameters, SEPARATING_SD / 2)
            start[sound], modes[sound] = near.parameters[sound], near.modes[sound]
        return maximise(self.objective, start, modes, projectors, tolerance=tolerance)


def _independent(
    columns: Floats, rounding: Callable[[Floats], Floats | None] | None
) -> tuple[Ints, Floats, Floats, bool]:
    """Return the columns to keep, their orthonormaliser, and the triangular factor of them all.

    Last comes whether a rounded copy was dropped.
    """
    width, count = columns.shape
    if not width:
        return np.empty(0, np.intp), np.empty((0, 0)), np.empty((0, 0)), False
    products = columns @ columns.T
    if found := safe_factors(products, products.diagonal()):
        plain, inverse = found
        return np.arange(width), inverse * count**0.5, plain, False

    # `solve` expects a response after the columns, and a zero will do.
    factor = np.zeros((width + 1, width + 1))
    factor[:width, :width] = triangulate([Rows.of(columns)], bool((columns[0] == 1).all()))
    floors = least_squares.TOLERANCE * least_squares.lengths(factor)
    solution = exact = least_squares.solve(factor, floors)
    if rounding and (higher := rounding(factor)) is not None:
        solution = least_squares.solve(factor, np.maximum(floors, higher))
    rounded = len(solution.kept) < len(exact.kept)
    return solution.kept, solution.root * count**0.5, factor[:width, :width], rounded
