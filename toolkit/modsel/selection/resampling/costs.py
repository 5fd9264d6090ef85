"""What a wrong prediction costs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from modsel.errors import ModselError, check_choice
from modsel.models.candidates import counted_rows
from modsel.models.fit import Fit, check_deviance
from modsel.models.resampling import LOG_LOSS
from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.glm.families import Binomial, Family, Response

CostName: TypeAlias = Literal["mse", "mae", "misclassification", "deviance", "log_loss"]
CostFunction: TypeAlias = Callable[[Floats, Floats], float]

TITLES = {
    "mse": "Mean squared error",
    "mae": "Mean absolute error",
    "misclassification": "Share misclassified",
    "deviance": "Mean deviance",
    LOG_LOSS: "Mean of minus the log density",
}


@dataclass(frozen=True, eq=False)
class PredictionCost:
    """A named cost, which is a mean over rows, or a function of observed and predicted values.

    Attributes
    ----------
    trials : array
        What each row counts for in an error: the trials of a proportion, and otherwise 1.
    """

    name: str
    function: CostFunction | None
    response: Response
    family: Family
    trials: Floats

    @classmethod
    def choose(cls, cost: str | CostFunction | None, fits: Sequence[Fit]) -> "PredictionCost":
        response, family = fits[0].observed.rows(counted_rows(fits[0])), fits[0].family
        trials = np.ones(len(response.y))
        caution = "R's `cv.glm` counts a proportion of few trials as much as one of many."
        uneven = isinstance(family, Binomial) and np.ptp(response.weights) > 0
        if uneven and not fits[0].model.conventions.follows_r(None if callable(cost) else caution):
            trials = response.weights
        if callable(cost):
            return cls("cost", cost, response, family, trials)
        check_choice("cost", cost or "mse", TITLES)
        if cost == "misclassification" and not (isinstance(family, Binomial) and response.binary):
            raise ModselError(
                f"`{fits[0].response}` is not a binomial response of single trials, so no row can "
                'be misclassified. Use cost="mse" or "deviance".'
            )
        if cost == "deviance" and any(fit.explained_share is None for fit in fits):
            raise ModselError('Only a linear model or a GLM has a deviance. Use cost="log_loss".')
        if cost == "deviance" and len({fit.family.distribution for fit in fits}) > 1:
            raise ModselError('Deviances of different families are not comparable. Use cost="mse".')
        if cost == "deviance":
            check_deviance(fits[0])
        if cost == LOG_LOSS and len({fit.likelihood.discrete for fit in fits}) > 1:
            raise ModselError('A probability and a density are not comparable. Use cost="mse".')
        return cls(cost or "mse", None, response, family, trials)

    @cached_property
    def weights(self) -> Floats:
        """What each row counts for in this cost. A deviance or a density has the trials in it."""
        is_error = self.name in ("mse", "mae", "misclassification")
        return self.trials if is_error else np.ones(len(self.trials))

    def each(self, rows: Ints | slice, predicted: Floats) -> Floats:
        """Return the named cost of each prediction. The rows are the last axis."""
        if self.name == "deviance":
            response = Response(self.response.y[rows], self.response.weights[rows])
            with np.errstate(all="ignore"):
                halves = self.family.half_deviances(response, predicted)
            return np.where(np.isnan(halves), np.inf, 2 * response.weights * halves)
        errors = predicted - self.response.y[rows]
        if self.name == "mse":
            return np.square(errors, out=errors)
        return np.abs(errors) if self.name == "mae" else (np.abs(errors) > 0.5).astype(float)

    def mean(self, rows: Ints | slice, predicted: Floats) -> Floats:
        """Return the cost of each set of predictions for these rows."""
        if self.function is None:
            return self.each(rows, predicted) @ self.weights[rows] / self.weights[rows].sum()
        observed = self.response.y[rows]
        costs = [
            self.function(observed.copy(), row.copy())
            for row in predicted.reshape(-1, len(observed))
        ]
        if any(np.size(cost) != 1 for cost in costs):
            raise ModselError("`cost` must return one number for all the rows, such as their mean.")
        return np.array(costs, dtype=float).reshape(predicted.shape[:-1])
