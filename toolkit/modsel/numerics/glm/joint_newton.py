"""The likelihoods of many negative binomial models, by Newton's method in β and θ together.

``glm.nb`` alternates between the two and needs dozens of passes over the rows. A search needs only
the maximum, which is the same on any path. With the log link and z = log(μ/θ), the log-likelihood
is G(θ) + Σ w [y z - (y + θ) log(1 + exp z)], where G depends only on how often each count occurs.
The intercept takes up log θ, so the parameters are the coefficients of z, and log θ.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import scipy

from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.glm.families import NegativeBinomial, Response
from modsel.numerics.glm.negative_binomial import gamma_differences
from modsel.numerics.glm.weighted import WeightedDesign
from modsel.numerics.linear.triangle import safe_cholesky

#: A maximum is final when the next step would raise twice the log-likelihood by less than this.
_SETTLED = 1e-9
#: Single precision serves until the steps are this small.
_CLOSE = 1e-4
_ROUGH_PASSES, _EXACT_PASSES = 10, 6
#: Nearer to the Poisson, the terms cancel too much.
_MOST_THETA = 1e3
_BLOCK_CELLS = 32_768


@dataclass(frozen=True)
class JointNewton:
    """Fits subsets of a design's columns, and leaves to ``glm.nb``'s path what is not plain."""

    design: WeightedDesign
    family: NegativeBinomial
    response: Response

    @property
    def applies(self) -> bool:
        return (
            self.family.link.name == "log"
            and not self.family.conventions.as_r
            and self.design.intercept
            and self.design.has_room_for_pairs
            and self.response.has_usual_weights
        )

    @np.errstate(all="ignore")
    def maxima(self, masks: Bools) -> tuple[Floats, Floats]:
        """Return each model's deviance and log-likelihood; NaN where they were not found."""
        if self._widest is None:
            return np.full(len(masks), np.nan), np.full(len(masks), np.nan)
        point, loglik = self._climb(self._starts(masks, self._widest), masks)
        family = replace(self.family, theta=np.exp(point[:, -1:]))
        return 2 * (family.loglik(self._tally, np.zeros(1)) - loglik), loglik

    @np.errstate(all="ignore")
    def coefficients(self, mask: Bools) -> Floats | None:
        """Return one model's coefficients, unless they were not found."""
        if self._widest is None:
            return None
        point, loglik = self._climb(self._starts(mask[None], self._widest), mask[None])
        point[:, 0] += point[:, -1]
        return self.design.uncentre(point[:, :-1])[0] if np.isfinite(loglik[0]) else None

    @property
    @np.errstate(all="ignore")
    def is_plain(self) -> bool:
        """Whether the model of all the columns, from which the others start, has been found."""
        return self._widest is not None

    @cached_property
    def _tally(self) -> Response:
        """The distinct counts, and the weight of each."""
        counts, rows = self.response.distinct
        return Response(counts, np.bincount(rows, self.response.weights).astype(float))

    @cached_property
    def _spread(self) -> Floats:
        """The mean products of the columns."""
        columns, weights = self.design.columns, self.response.weights
        return (columns * weights) @ columns.T / weights.sum()

    @cached_property
    def _widest(self) -> Floats | None:
        """The maximum for all the columns, if they are far from collinear and it is plain."""
        response, width = self.response, len(self.design.columns)
        if safe_cholesky(self._spread, self._spread.diagonal()) is None:
            return None
        exposure = np.ones(len(response.y)) if response.offset is None else np.exp(response.offset)
        start = np.zeros((1, width + 1))
        start[0, 0] = np.log(response.total(response.y) / response.total(exposure))
        point, loglik = self._climb(start, np.ones((1, width), bool))
        return point[0] if np.isfinite(loglik[0]) else None

    def _starts(self, masks: Bools, widest: Floats) -> Floats:
        """Project the widest fit's predictor, and add what is lost of it to the overdispersion."""
        moments = self._spread @ widest[:-1]
        coef = _solve(self._spread, moments, masks)
        lost = np.maximum(widest[:-1] @ moments - coef @ moments, 0.0)
        log_theta = -np.log((1 + np.exp(-widest[-1])) * np.exp(lost) - 1)
        coef[:, 0] += lost / 2 + widest[-1] - log_theta
        return np.column_stack([coef, log_theta])

    def _climb(self, point: Floats, masks: Bools) -> tuple[Floats, Floats]:
        loglik, free = np.full(len(point), np.nan), np.ones(point.shape, bool)
        free[:, :-1] = masks
        for exact, passes in [(False, _ROUGH_PASSES), (True, _EXACT_PASSES)]:
            live = np.flatnonzero(point[:, -1] < np.log(_MOST_THETA))
            for _ in range(passes):
                if not len(live):
                    break
                reached, gradient, information = self._derivatives(point[live], exact)
                step = _solve(information, gradient, free[live])
                rise = np.vecdot(gradient, step)
                # The step is cut back if it would move log θ, or z in a typical row, by over 1.
                reach = np.maximum(
                    np.vecdot(step[:, :-1] @ self._spread, step[:, :-1]), step[:, -1] ** 2
                )
                point[live] += (
                    np.sign(rise)[:, None] * step / np.sqrt(np.maximum(reach, 1.0))[:, None]
                )
                done = (rise >= 0) & (rise < (_SETTLED if exact else _CLOSE))
                # A coefficient on its way to infinity gains little, but keeps taking long steps.
                done &= reach < (1e-8 if exact else 1.0)
                if exact:
                    loglik[live[done]] = (reached + rise / 2)[done]
                live = live[~done & (point[live, -1] < np.log(_MOST_THETA))]
        return point, loglik

    @cached_property
    def _exact_arrays(self) -> tuple[Floats, ...]:
        return self.design.columns, self.design.pairs, self.response.y, self.response.weights

    @cached_property
    def _rough_arrays(self) -> tuple[Floats, ...]:
        return tuple(array.astype(np.float32) for array in self._exact_arrays)

    @cached_property
    def _observed(self) -> Floats:
        """The columns' totals over all that was counted."""
        return self.design.columns @ (self.response.weights * self.response.y)

    def _derivatives(self, point: Floats, exact: bool) -> tuple[Floats, Floats, Floats]:
        """Return the log-likelihoods if ``exact``, their gradients, and the information."""
        columns, pairs, y, weights = self._exact_arrays if exact else self._rough_arrays
        count, width, response, tally = len(point), len(columns), self.response, self._tally
        coef, theta = point[:, :-1].astype(y.dtype), np.exp(point[:, -1])
        logs, loglik = np.empty(count), np.zeros(count)
        gradient, information = np.empty(point.shape), np.empty((count, width + 1, width + 1))
        size = max(1, _BLOCK_CELLS // len(y))
        for models in (slice(start, start + size) for start in range(0, count, size)):
            z = coef[models] @ columns
            if response.offset is not None:
                z += response.offset
            if exact:
                loglik[models] = z @ (weights * y)
            odds = np.exp(z, out=z)
            total = odds + 1
            share = np.divide(odds, total, out=odds)
            if not response.unweighted:
                share *= weights
            information[models, -1, :-1] = theta[models, None] * (share @ columns.T)
            share *= y + theta[models, None].astype(y.dtype)
            gradient[models, :-1] = self._observed - share @ columns.T
            products = np.divide(share, total, out=share) @ pairs.T
            information[models, :-1, :-1] = products[:, _pair_places(width)]
            logs[models] = np.log(total, out=total) @ weights
            if exact:
                loglik[models] -= total @ (weights * y)
        first, second = gamma_differences(tally, theta[:, None])
        gradient[:, -1] = theta * (first - logs)
        information[:, :-1, -1] = information[:, -1, :-1]
        information[:, -1, -1] = theta**2 * second - gradient[:, -1]
        if exact:
            gammaln = scipy.special.gammaln
            ways = (
                gammaln(tally.y + theta[:, None]) - gammaln(theta[:, None]) - gammaln(tally.y + 1)
            )
            loglik += tally.total(ways) - theta * logs
        return loglik, gradient, information


@lru_cache(maxsize=32)
def _pair_places(width: int) -> Ints:
    """Return, for each two columns, the place of their product among a design's ``pairs``."""
    places, upper = np.empty((width, width), int), np.triu_indices(width)
    places[upper] = places[upper[::-1]] = np.arange(len(upper[0]))
    return places


def _solve(matrices: Floats, sides: Floats, free: Bools) -> Floats:
    """Solve each system in its ``free`` unknowns, leaving the others 0."""
    systems = np.where(free[:, :, None] & free[:, None], matrices, np.eye(free.shape[1]))
    try:
        return np.linalg.solve(systems, (sides * free)[:, :, None])[:, :, 0].astype(float)
    except np.linalg.LinAlgError:
        return np.full(free.shape, np.nan)
