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

from modsel.jobs import run_jobs
from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.glm.families import Family, Response, sum_of_logs
from modsel.numerics.linear.triangle import safe_factors
from modsel.numerics.search.results import joined, slices

#: With fewer rows the curvature differs too much between models, and IRLS is as quick.
LEAST_ROWS = 400
#: A deviance is final when the next step would lower it by less than this.
_SETTLED = 1e-8
_ROUGH_PASSES, _EXACT_PASSES = 10, 6
_BLOCK_CELLS = 50_000
_HELD_CELLS = 2_000_000


class Minima(NamedTuple):
    """Each model's deviance, which is NaN if it was not found, and its coefficients.

    ``bend`` is how far those lie from where a quadratic deviance would have put them.
    """

    deviance: Floats
    coef: Floats
    bend: Floats


@dataclass(frozen=True)
class Neighbourhood:
    """A point near the fits, with the information there, its inverse, and the next Newton step."""

    columns: Floats
    rough_columns: NDArray[Any]
    family: Family
    response: Response
    coef: Floats
    information: Floats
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
        if (found := safe_factors(information, information.diagonal())) is None:
            return None
        root = found[1]
        covariance = root @ root.T
        step = covariance @ (rough @ (response.weights * (response.y - mu)).astype(np.float32))
        return cls(columns, rough, family, response, coef, information, covariance, step)

    def of_subsets(self, masks: Bools, bends: Floats | None = None) -> Minima:
        """Fit the model of the columns that each row marks, given any guess at its bend."""
        width, most_absent = masks.shape[1], (~masks).sum(axis=1).max(initial=0)
        guesses = np.zeros(masks.shape) if bends is None else bends * masks

        def fit(part: slice) -> Minima:
            absent = np.argsort(masks[part], axis=1, kind="stable")[:, :most_absent]
            held = (absent[:, :, None] == np.arange(width)) & ~masks[part, None]
            return self.holding(held.astype(float), np.zeros(absent.shape), guesses[part])

        size = min(
            _HELD_CELLS // (width * most_absent + 1), max(_HELD_CELLS // len(self.response.y), 64)
        )
        found = joined(run_jobs(fit, slices(len(masks), size), label="Fitting models"))
        return found._replace(coef=found.coef * masks)

    @np.errstate(all="ignore")
    def holding(self, combinations: Floats, values: Floats, bends: Floats | None = None) -> Minima:
        """Fit models in each of which some combinations of the coefficients have given values.

        The axes are the models, their combinations, and the columns. A row of zeros holds nothing.
        """
        spread = combinations @ self.covariance
        idle = np.count_nonzero(combinations, axis=2) == 0
        inverse = np.linalg.inv(spread @ combinations.mT + idle[:, :, None] * np.eye(idle.shape[1]))
        restoring, target = inverse @ spread, self.coef + self.step
        excess = combinations @ target - values
        quadratic = target - np.vecmat(excess, restoring)
        bends = np.zeros(quadratic.shape) if bends is None else bends
        coef, deviance = quadratic + bends, np.full(len(quadratic), np.nan)
        # The nearer a model is to the known fit, the faster its steps shrink. A bend that is
        # allowed for already tells of that too, as it would have been the first step.
        last_fall = np.vecdot(excess, np.matvec(inverse, excess))
        skipped = np.vecdot(bends @ self.information, bends)
        last_move, last_gradient, last_step = np.zeros((3, *coef.shape))
        for exact, passes in [(False, _ROUGH_PASSES), (True, _EXACT_PASSES)]:
            live = np.arange(len(coef))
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
                    rate = np.fmin((fall + skipped) / last_fall[live], 1.0)
                    done = fall * rate < _SETTLED / 10
                    last_fall[live], skipped = fall, 0.0
                if not len(live := live[~done & np.isfinite(fall)]):
                    break
        return Minima(deviance, coef, coef - quadratic)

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
