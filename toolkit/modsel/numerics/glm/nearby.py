"""The deviances of many GLMs that lie near one fit, without a weighted least squares step each.

Under a canonical link the deviance is convex, and its curvature at the one fit serves as that of
them all. An iteration then costs one pass over the columns, not one over their products. The early
passes only have to come close, so they are made in single precision. A deviance is accepted from a
pass in double precision, and only if the gradient there shows it to be the minimum.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.glm.families import Family, Response, sum_of_logs
from modsel.numerics.linear.triangle import invert, safe_cholesky

#: With fewer rows the curvature differs too much between models, and IRLS is as quick.
LEAST_ROWS = 400
#: A deviance is final when the next step would lower it by less than this.
_SETTLED = 1e-8
_ROUGH_PASSES, _EXACT_PASSES = 10, 6
_BLOCK_CELLS = 50_000


class Minima(NamedTuple):
    """Each model's deviance, which is NaN if it was not found, and its coefficients."""

    deviance: Floats
    coef: Floats


@dataclass(frozen=True)
class Neighbourhood:
    """A point near the fits, with the inverse of the information there and the next Newton step."""

    columns: Floats
    rough_columns: NDArray[Any]
    family: Family
    response: Response
    coef: Floats
    covariance: Floats
    step: Floats

    @classmethod
    @np.errstate(all="ignore")
    def around(
        cls, coef: Floats, columns: Floats, family: Family, response: Response
    ) -> "Neighbourhood | None":
        """Return None unless the fit is far from separation and from collinearity."""
        if not suits(family, response) or not len(columns):
            return None
        rough = columns.astype(np.float32)
        eta = coef.astype(np.float32) @ rough + (
            0.0 if response.offset is None else response.offset
        )
        if not np.abs(eta).max() < 15:
            return None
        mu = family.link.inverse(eta)
        weighted = rough * np.sqrt(response.weights * family.link.slope(eta, mu), dtype=np.float32)
        information = (weighted @ weighted.T).astype(float)
        if (factor := safe_cholesky(information, information.diagonal())) is None:
            return None
        root = invert(factor)
        covariance = root @ root.T
        step = covariance @ (rough @ (response.weights * (response.y - mu)).astype(np.float32))
        return cls(columns, rough, family, response, coef, covariance, step)

    def of_subsets(self, masks: Bools) -> Minima:
        """Fit the model of the columns that each row marks."""
        absent = np.argsort(masks, axis=1, kind="stable")[:, : (~masks).sum(axis=1).max()]
        held = (absent[:, :, None] == np.arange(masks.shape[1])) & ~masks[:, None]
        found = self.holding(held.astype(float), np.zeros(absent.shape))
        return found._replace(coef=found.coef * masks)

    @np.errstate(all="ignore")
    def holding(self, combinations: Floats, values: Floats) -> Minima:
        """Fit models in each of which some combinations of the coefficients have given values.

        The axes are the models, their combinations, and the columns. A row of zeros holds nothing.
        """
        spread = combinations @ self.covariance
        idle = np.count_nonzero(combinations, axis=2) == 0
        inner = spread @ combinations.mT + idle[:, :, None] * np.eye(idle.shape[1])
        restoring = np.linalg.solve(inner, spread)
        target = self.coef + self.step
        excess = combinations @ target - values
        coef = target - np.vecmat(excess, restoring)
        deviance, count = np.full(len(coef), np.nan), len(coef)
        # The nearer a model starts to the known fit, the faster its steps shrink.
        last_fall = np.vecdot(excess, np.linalg.solve(inner, excess[:, :, None])[:, :, 0])
        last_move, last_gradient, last_step = (np.zeros(coef.shape) for _ in range(3))
        for exact, passes in [(False, _ROUGH_PASSES), (True, _EXACT_PASSES)]:
            live = np.arange(count)
            for _ in range(passes):
                gradient, reached = self._pass(coef[live], exact)
                step = gradient @ self.covariance
                step -= np.vecmat(np.matvec(combinations[live], step), restoring[live])
                # As in the secant method, the last change of gradient corrects the step's length.
                change = last_gradient[live] - gradient
                scale = np.vecdot(last_move[live], change) / np.vecdot(
                    last_step[live] - step, change
                )
                scale = np.where((scale > 0.2) & (scale < 5), scale, 1.0)
                fall = np.abs(np.vecdot(gradient, step))
                last_move[live] = move = scale[:, None] * step
                last_gradient[live], last_step[live] = gradient, step
                coef[live] += move
                if exact:
                    done = fall < _SETTLED
                    deviance[live[done]] = (reached - fall)[done]
                else:
                    done = fall * np.minimum(fall / last_fall[live], 1.0) < _SETTLED / 10
                    last_fall[live] = fall
                if not len(live := live[~done & np.isfinite(fall)]):
                    break
        return Minima(deviance, coef)

    @cached_property
    def _is_logistic(self) -> bool:
        response = self.response
        return self.family.link.name == "logit" and response.binary and response.unweighted

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        """The columns' totals over the events, and over the other rows."""
        return self.columns @ self.response.y, self.columns @ (1 - self.response.y)

    def _pass(self, coef: Floats, exact: bool) -> tuple[Floats, Floats]:
        """Return the gradients of the log-likelihoods and, if ``exact``, the deviances."""
        columns, response = self.columns if exact else self.rough_columns, self.response
        gradient, deviance = np.zeros(coef.shape), np.zeros(len(coef))
        size = max(_BLOCK_CELLS * (1 if exact else 2) // len(coef) // 16, 32) * 16
        rounded = coef.astype(columns.dtype)
        for start in range(0, columns.shape[1], size):
            rows = slice(start, start + size)
            eta = rounded @ columns[:, rows]
            if response.offset is not None:
                eta += response.offset[rows]
            if exact and not (eta.min() > -30 and eta.max() < 30):
                # Beyond this R's links stop following their formulas, so IRLS has to decide.
                deviance[np.abs(eta).max(axis=1) >= 30] = np.nan
            if self._is_logistic:
                odds = np.exp(eta, out=eta)
                odds += 1
                if exact:
                    deviance += 2 * sum_of_logs(odds)
                residuals = np.divide(1, odds, out=odds)
            else:
                part, mu = response.rows(rows), self.family.link.inverse(eta)
                if exact:
                    deviance += self.family.deviance(part, mu)
                residuals = np.subtract(part.y.astype(mu.dtype), mu, out=mu)
                if not response.unweighted:
                    residuals *= part.weights.astype(mu.dtype)
            gradient += residuals @ columns[:, rows].T
        if self._is_logistic:
            events, others = self._moments
            shift = 0.0 if response.offset is None else response.offset @ response.y
            return gradient - others, deviance - 2 * (coef @ events + shift)
        return gradient, deviance


def suits(family: Family, response: Response) -> bool:
    """Tell whether R's IRLS is Newton's method, whose last step leaves no visible error."""
    return (
        family.canonical
        and not family.conventions.as_r
        and len(response.y) >= LEAST_ROWS
        and response.has_usual_weights
    )
