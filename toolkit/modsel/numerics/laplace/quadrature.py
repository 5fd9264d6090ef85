"""Adaptive Gauss-Hermite quadrature over a single scalar random effect."""

from collections.abc import Sequence

import numpy as np

from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.laplace.distribution import RowLikelihood
from modsel.numerics.laplace.effects import Effects
from modsel.numerics.laplace.functions import LOG_ROOT_TWO_PI
from modsel.numerics.laplace.newton import Point
from modsel.numerics.laplace.objective import LaplaceObjective, Part
from modsel.numerics.laplace.series import MEAN
from modsel.numerics.laplace.zero_groups import integrate_zero_groups

_DIFFERENCE = 1e-6
_BATCH_VALUES = 200_000
#: At a mode with little curvature, nodes spread past the effects' own distribution. Spread by this
#: factor they miss the integrand, and the likelihood seems to rise with them without limit.
_WIDEST = 5.0


class QuadratureObjective(LaplaceObjective):
    """The log-likelihood, with every constant kept, so that it compares with any other.

    The gradient is exact, and allows for the nodes moving with the parameters. The Hessian is its
    finite difference. A zero-inflated model's groups of zeros have a grid in the place of nodes.
    """

    def __init__(
        self, rows: RowLikelihood, parts: Sequence[Part], effects: Effects, points: int
    ) -> None:
        super().__init__(rows, parts, effects)
        nodes, weights = np.polynomial.hermite_e.hermegauss(points)
        self._nodes = nodes[:, None, None]
        self._log_weights = (np.log(weights) + nodes**2 / 2 - LOG_ROOT_TWO_PI)[:, None, None]

    def __call__(self, parameters: Floats, modes: Floats, tolerance: float, members: Ints) -> Point:
        point = self._integrate(parameters, modes, members)
        if np.isnan(point.value).all():
            return point
        models, size = parameters.shape
        together = max(_BATCH_VALUES // (models * self.rows.y.shape[1] * len(self._nodes)), 1)
        for first in range(0, size, together):
            steps = _DIFFERENCE * np.eye(size)[first : first + together]
            copies = np.arange(models).repeat(len(steps))
            origin, step = point.take(copies), np.tile(steps, (models, 1))
            near = self._integrate(
                origin.parameters + step, origin.modes_after(step), members[copies]
            )
            change = (origin.gradient - near.gradient).reshape(models, len(steps), size)
            point.information[:, first : first + together] = change / _DIFFERENCE
        point.information = (point.information + point.information.swapaxes(1, 2)) / 2
        return point

    def _integrate(self, parameters: Floats, modes: Floats, members: Ints) -> Point:
        rows, cells = self.rows.of_models(members), self.effects.cells
        predictors, deviation = self.predictors(parameters), parameters[:, self.fixed :]
        if zeros := integrate_zero_groups(rows, cells, predictors, deviation):
            # Of two modes, the higher is the one to report.
            modes = modes.copy()
            modes[:, 0][zeros.groups] = zeros.peaks
        mode = self.mode(parameters, modes, 1e-12, members)
        if not np.isnan(mode.value).all():
            # One more step leaves the mode exact to rounding, as the differences need.
            mode = self.mode(parameters, mode.u + mode.step, 1e-12, members)
        point, h_slopes = self.expand(parameters, mode, members)
        variance = mode.factor.covariance()[:, 0, 0]
        offsets = np.sqrt(variance) * self._nodes
        u = mode.u[:, 0] + offsets
        eta, *others = predictors
        predictors = [eta + cells.linear((deviation * u)[:, :, None]), *others]
        found = rows.derivatives(predictors, 1)

        logs = cells.runs.sum(found[0]) - u * u / 2 + self._log_weights
        # A node may lie where the link gives no valid mean, and the density there is zero.
        valid = np.isfinite(logs)
        logs = np.where(valid, logs, -np.inf)
        top = logs.max(0)
        shares = np.exp(logs - top)
        totals = shares.sum(0)
        shares /= totals
        logliks = top + np.log(totals) + np.log(variance) / 2
        logliks[variance > _WIDEST**2] = np.nan

        by_row = cells.runs.repeat(shares)
        row_scores = {key: np.nansum(by_row * found[key], axis=0) for key, _, _ in self.estimated}
        scores = np.where(valid, cells.vectors(found[MEAN])[:, :, 0], 0.0)
        pulls = shares * (deviation * scores - u)
        widening = -variance / 2 * (1 + (pulls * offsets).sum(0))
        by_group = point.mode_slopes[:, :, 0] * pulls.sum(0)[:, None]
        by_group += h_slopes[:, :, 0, 0] * widening[:, None]
        by_group[:, -1] += (shares * scores * u).sum(0)
        if zeros:
            logliks[zeros.groups] = zeros.logliks
            by_group.mT[zeros.groups] = 0.0
            by_group[:, -1][zeros.groups] = zeros.spread_scores
            for key, values in row_scores.items():
                values[zeros.rows] = zeros.scores[key]

        value = logliks.sum(-1) + self.constant(members)
        point.value = np.where(np.isnan(mode.value), np.nan, value)
        point.gradient = by_group.sum(-1)
        point.gradient[:, : self.fixed] += self.gradient({0: logliks, **row_scores})
        return point
