"""The log-likelihood by the Laplace approximation, with its exact gradient and Hessian.

The random effects are b = Λu, with u standard normal. With h for the log density of the response
and u together, and H for minus its Hessian in u, the approximation is h - ½ log det H at the mode
of h. H holds the observed information, as in glmmTMB.

Notes
-----
The mode moves with the parameters. Rather than differentiate it twice, we add v·∂h/∂u, which is
zero at the mode, and choose v so that the sum is stationary in u. Its first derivatives then need
no derivative of the mode, and its second only the first. A row with log density l contributes
l + ½ s l″ + t l′, where s is the conditional variance of the row's predictor and t = z'Λv.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.laplace.distribution import Derivatives, RowLikelihood
from modsel.numerics.laplace.effects import Effects, Mode, apply, sandwich
from modsel.numerics.laplace.nested import inner_products
from modsel.numerics.laplace.newton import Point
from modsel.numerics.laplace.series import MEAN, PREDICTORS


@dataclass(frozen=True)
class Part:
    """The mean, the zero part or the dispersion: a row for each column, and an offset.

    From the columns' triangular factor, ``rounding`` gives the length that each must add, not to be
    a rounded copy of those before it. It gives None if no column comes near to that.
    """

    columns: Floats
    offset: Floats | None = None
    rounding: Callable[[Floats], Floats | None] | None = None

    @cached_property
    def is_constant(self) -> bool:
        columns = self.columns
        if self.offset is not None or len(columns) > 1:
            return False
        return not len(columns) or bool((columns == columns[0, 0]).all())

    def predictor(self, coefficients: Floats) -> Floats:
        """Return a value for each row, or a single one if all rows have the same."""
        if self.is_constant:
            return (
                coefficients * self.columns[0, 0]
                if len(self.columns)
                else np.zeros((len(coefficients), 1))
            )
        linear = coefficients @ self.columns
        return linear if self.offset is None else np.add(linear, self.offset, out=linear)


class FixedObjective:
    """The log-likelihood without random effects. The parameters are the parts' coefficients."""

    def __init__(self, rows: RowLikelihood, parts: Sequence[Part]) -> None:
        self.rows, self.parts = rows, parts
        edges = list(accumulate((len(part.columns) for part in parts), initial=0))
        self.spans, self.fixed = list(map(slice, edges, edges[1:])), edges[-1]
        #: For each part that has coefficients: its derivative's name, their places, its columns.
        self.estimated = [
            (key, span, part.columns)
            for key, span, part in zip(PREDICTORS, self.spans, parts, strict=True)
            if len(part.columns)
        ]
        self.scales: Ints = np.empty(0, np.intp)
        self.constants = rows.constant.sum(-1)
        sizes = rows.y.max(0) + rows.trials if rows.distribution.family.discrete else 1.0
        weights = np.ones(rows.y.shape[1]) if rows.weights is None else rows.weights
        self.rounding = 1e-10 + 2e-15 * float((sizes * weights).sum())

    def predictors(self, parameters: Floats) -> list[Floats]:
        eta, *others = map(Part.predictor, self.parts, [parameters[:, s] for s in self.spans])
        count = self.rows.y.shape[1]
        return [eta if eta.shape[1] == count else eta.repeat(count, axis=1), *others]

    def constant(self, members: Ints) -> Floats:
        constants: Floats = self.constants if len(self.constants) == 1 else self.constants[members]
        return constants

    def __call__(self, parameters: Floats, modes: Floats, tolerance: float, members: Ints) -> Point:
        found = self.derivatives(parameters, members)
        value = found[0].sum(-1) + self.constant(members)
        slopes, zeros = np.empty((*parameters.shape, 0, 0)), np.zeros(len(value))
        gradient, information = self.gradient(found), self.information(found)
        return Point(
            parameters, value, gradient, information, modes, slopes, zeros, zeros.astype(int)
        )

    def derivatives(self, parameters: Floats, members: Ints) -> Derivatives:
        return self.rows.of_models(members).derivatives(self.predictors(parameters), 2)

    def gradient(self, found: Derivatives) -> Floats:
        """Sum the rows' first derivatives into those by the coefficients."""
        sums = [found[key] @ columns.T for key, _, columns in self.estimated]
        return np.concatenate(sums, axis=1) if sums else np.empty((len(found[0]), 0))

    def information(self, found: Derivatives) -> Floats:
        """Sum the rows' second derivatives into minus the Hessian."""
        hessian = np.zeros((len(found[2 * MEAN]), self.fixed, self.fixed))
        for place, (a, first, left) in enumerate(self.estimated):
            for b, second, right in self.estimated[place:]:
                if a + b in found:
                    block = hessian[:, second, first] = cross_products(found[a + b], right, left)
                    hessian[:, first, second] = block.mT
        return -hessian


def cross_products(weights: Floats, first: Floats, second: Floats) -> Floats:
    """Sum the products of two sets of columns, for each model's weights."""
    if len(weights) < 2 * len(second):
        return (weights[:, None] * first) @ second.T
    # Many models share the work of multiplying the columns.
    pairs = (first[:, None] * second).reshape(-1, second.shape[1])
    return (weights @ pairs.T).reshape(len(weights), len(first), len(second))


class LaplaceObjective(FixedObjective):
    """The log-likelihood with random effects. The entries of Λ follow the coefficients."""

    def __init__(self, rows: RowLikelihood, parts: Sequence[Part], effects: Effects) -> None:
        super().__init__(rows, parts)
        self.effects = effects
        self.scales = self.fixed + np.flatnonzero(effects.entries[0] == effects.entries[1])
        self._others = [part for part in self.estimated if part[0] != MEAN]

    def mode(self, parameters: Floats, modes: Floats, tolerance: float, members: Ints) -> Mode:
        rows, root = self.rows.of_models(members), self.effects.root(parameters[:, self.fixed :])
        predictors = self.predictors(parameters)
        return self.effects.find_mode(rows, predictors, root, modes, tolerance, self.rounding)

    def __call__(self, parameters: Floats, modes: Floats, tolerance: float, members: Ints) -> Point:
        return self.expand(parameters, self.mode(parameters, modes, tolerance, members), members)[0]

    def expand(self, parameters: Floats, mode: Mode, members: Ints) -> tuple[Point, Floats]:
        """Differentiate at the mode. Also return the derivatives of H."""
        effects, cells, fixed = self.effects, self.effects.cells, self.fixed
        (i, j), root, u, factor = effects.entries, mode.root, mode.u, mode.factor
        transposed = root.swapaxes(1, 2)
        found = mode.derivatives
        if 4 * MEAN not in found:
            found = self.rows.of_models(members).derivatives(mode.predictors, 4)

        # `half_s` is half of each row's conditional variance. `skew` is the gradient of
        # -½ log det H in the random effects, which comes from the third derivatives.
        covariance = factor.covariance()
        half_s = cells.quadratic(sandwich(root, covariance[:, None])[:, 0] / 2)
        skew = cells.vectors(half_s * found[3 * MEAN]) if 3 * MEAN in found else np.zeros_like(u)

        # The mode's derivatives and v come from one solve. `pulls` is how each parameter changes
        # the cells' scores while u is held.
        models, size = parameters.shape
        pulls = np.zeros((models, size + 1, *u.shape[1:]))
        for rows, within, block in cells.blocks:
            for key, span, columns in self.estimated:
                if key + MEAN in found:
                    weighted = found[key + MEAN][:, None, rows] * columns[:, rows]
                    pulls[:, span, :, within] = block.vectors(weighted)
        pulls[:, fixed:size] = -mode.weights[:, i] * u[:, j, None]
        pulls[:, size] = skew
        sides = apply(transposed[:, None], pulls)
        entries = np.arange(fixed, size)
        sides[:, entries, j] += mode.scores[:, i]
        solved = factor.solve(sides)
        u_slopes, v = solved[:, :size], solved[:, size] + mode.step
        shift = apply(root, v)
        t = cells.linear(shift)

        def adjusted(key: int, rows: slice = slice(None)) -> Floats:
            """Return one derivative of each row's l + ½ s l″ + t l′."""
            total = found[key][:, rows] if key in found else np.zeros_like(t[:, rows])
            for higher, factors in ((key + MEAN, t), (key + 2 * MEAN, half_s)):
                if higher in found:
                    total = total + factors[:, rows] * found[higher][:, rows]
            return total

        # The gradient: first by the coefficients, and then by the entries of Λ.
        gradient = np.empty((models, size))
        for key, span, columns in self.estimated:
            gradient[:, span] = adjusted(key) @ columns.T
        scores = mode.scores + skew - np.einsum("mabc,mbc->mac", mode.weights, shift)
        spread = apply(root, covariance.reshape(models, u.shape[1], -1)).reshape(covariance.shape)
        by_root = inner_products(scores, u) + inner_products(mode.scores, v)
        gradient[:, fixed:] = (by_root - inner_products(mode.weights, spread.swapaxes(1, 2)))[
            :, i, j
        ]

        # The Hessian. Each `..._slopes` array holds total derivatives by the parameters, which
        # allow for the movement of the mode.
        moved = apply(root[:, None], u_slopes)
        score_slopes = pulls[:, :size] - np.einsum("mabc,mjbc->mjac", mode.weights, moved)
        b_slopes = moved
        b_slopes[:, entries, i] += u[:, j]
        hessian = -inner_products(u_slopes * effects.shares, u_slopes)
        weight_slopes = np.empty((models, size, *covariance.shape[1:]))
        for rows, within, block in cells.blocks:
            eta_slopes = block.linear(b_slopes[..., within])
            eta_slopes[:, self.spans[0]] += self.parts[0].columns[:, rows]
            hessian += (eta_slopes * adjusted(2 * MEAN, rows)[:, None]) @ eta_slopes.swapaxes(1, 2)
            for a, first, left in self._others:
                mixed = eta_slopes @ (adjusted(a + MEAN, rows)[:, None] * left[:, rows]).swapaxes(
                    1, 2
                )
                hessian[:, :, first] += mixed
                hessian[:, first] += mixed.swapaxes(1, 2)
                for b, second, right in self._others:
                    weighted = adjusted(a + b, rows)[:, None] * left[:, rows]
                    hessian[:, first, second] += weighted @ right[:, rows].T
            eta_slopes *= found[3 * MEAN][:, None, rows] if 3 * MEAN in found else 0.0
            for key, span, columns in self._others:
                if key + 2 * MEAN in found:
                    eta_slopes[:, span] += found[key + 2 * MEAN][:, None, rows] * columns[:, rows]
            np.negative(block.matrices(eta_slopes), out=weight_slopes[..., within])

        # What remains comes from Λ multiplying u, v and the weights.
        flat = weight_slopes.reshape(models, size, u.shape[1], -1)
        spreads = spread.swapaxes(1, 2).reshape(models, 1, u.shape[1], -1)
        cross = scores[:, None] @ u_slopes.swapaxes(2, 3) + score_slopes @ v[:, None].swapaxes(2, 3)
        cross = (cross - flat @ spreads.swapaxes(2, 3))[:, :, i, j]
        hessian[:, :, fixed:] += cross
        hessian[:, fixed:] += cross.swapaxes(1, 2)
        pairs = mode.weights[:, i[:, None], i] * covariance[:, j[:, None], j]
        hessian[:, fixed:, fixed:] -= pairs.sum(-1)
        h_slopes = sandwich(transposed, weight_slopes)
        one_sided = apply(transposed[:, None], mode.weights[:, i])
        h_slopes[:, entries, j] += one_sided
        h_slopes.swapaxes(2, 3)[:, entries, j] += one_sided
        hessian += factor.traces(h_slopes) / 2

        # The last term corrects for what was left of the search for the mode.
        value = mode.value - factor.log_determinant / 2 + self.constant(members)
        value += (v * mode.residual).sum((1, 2)) - mode.gain / 2
        modes, steps = u + mode.step, np.zeros(models, int)
        return Point(
            parameters, value, gradient, -hessian, modes, u_slopes, mode.gain, steps
        ), h_slopes
