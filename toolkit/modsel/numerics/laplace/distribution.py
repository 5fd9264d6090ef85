"""The distribution of one row given its linear predictors: a family, a link and a zero part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.laplace import functions as f
from modsel.numerics.laplace import written_out
from modsel.numerics.laplace.families import Family
from modsel.numerics.laplace.series import PREDICTORS, Number, Series

#: The linear predictors of the mean, the zero part and the dispersion. An absent one is zero.
Predictors: TypeAlias = Sequence[Floats]
Derivatives: TypeAlias = dict[int, Floats]


@dataclass(frozen=True)
class Distribution:
    """A family with its link, and perhaps a zero part.

    Attributes
    ----------
    zero_part : {None, "zero", "positive"}
        What the zero part gives the probability of: a structural zero, as in glmmTMB and pscl's
        ``zeroinfl``, or passing the hurdle, as in pscl's ``hurdle``. The model is a hurdle if the
        family cannot give a zero, and is otherwise zero-inflated.
    """

    family: Family
    link: str
    zero_part: Literal["zero", "positive"] | None = None
    zero_link: str = "logit"

    @property
    def is_hurdle(self) -> bool:
        return self.zero_part is not None and (self.family.truncated or not self.family.discrete)

    @property
    def is_inflated(self) -> bool:
        return self.zero_part is not None and not self.is_hurdle

    def inverse_link(self, eta: Floats) -> Floats:
        return f.inverse_link(self.link, Series.variable(eta, 0, 0)).value

    def log_shares(self, zeta: Series | Floats) -> tuple[Series, Series]:
        """Return the log probabilities of a structural zero, and of a draw from the family."""
        zeta = zeta if isinstance(zeta, Series) else Series.variable(zeta, 0, 0)
        event, rest = f.log_mean(self.zero_link, zeta), f.log_rest(self.zero_link, zeta)
        return (event, rest) if self.zero_part == "zero" else (rest, event)

    def mean(self, predictors: Predictors, order: int = 0) -> Series:
        """Return the mean of the response, with its derivatives by the linear predictors."""
        eta, zeta, delta = as_series(predictors, order)
        mean = self.family.mean(self.link, eta, delta)
        return mean * f.exp(self.log_shares(zeta)[1]) if self.zero_part else mean

    def variance(self, predictors: Predictors, trials: Number = 1.0) -> Floats:
        eta, zeta, delta = as_series(predictors, 0)
        mu = self.inverse_link(eta.value)
        variance = self.family.variance(mu, np.exp(delta.value), trials)
        if not self.zero_part:
            return variance
        share = np.exp(self.log_shares(zeta)[1].value)
        return share * (variance + (1 - share) * self.family.mean(self.link, eta, delta).value ** 2)

    def draw(
        self, rng: np.random.Generator, predictors: Predictors, trials: Number = 1.0
    ) -> Floats:
        eta, zeta, delta = np.broadcast_arrays(*predictors)
        y = np.asarray(self.family.draw(rng, self.inverse_link(eta), np.exp(delta), trials), float)
        if self.zero_part:
            y[rng.random(y.shape) < np.exp(self.log_shares(zeta)[0].value)] = 0.0
        return y


def as_series(predictors: Predictors, order: int, varying: int = 3) -> list[Series]:
    """Make variables of the first ``varying`` predictors, and constants of the rest."""
    return [
        Series.variable(value, PREDICTORS[i] if i < varying else 0, order)
        for i, value in enumerate(predictors)
    ]


@dataclass(frozen=True)
class RowLikelihood:
    """The log density of each observed row, as a function of its linear predictors.

    Attributes
    ----------
    y : array
        One row of responses for each model of a batch, or a single row that they share.
    weights : array or None
        Frequencies: each multiplies its row's log density.
    unit : float
        The mean's predictor is given in multiples of this, so that it has no units.
    """

    distribution: Distribution
    y: Floats
    trials: Number = 1.0
    weights: Floats | None = None
    unit: float = 1.0

    @cached_property
    def constant(self) -> Floats:
        """What ``derivatives`` leaves out of each row's weighted log density."""
        constant = self.distribution.family.constant(self.y, self.trials)
        return constant if self.weights is None else constant * self.weights

    def of_models(self, members: Ints) -> "RowLikelihood":
        return self if len(self.y) == 1 else replace(self, y=self.y[members])

    def log_density(self, predictors: Predictors) -> Floats:
        with np.errstate(all="ignore"):
            return self.derivatives(predictors, 0)[0] + self.constant

    def derivatives(self, predictors: Predictors, order: int, varying: int = 3) -> Derivatives:
        """Differentiate by the first ``varying`` predictors, at least ``order`` times."""
        distribution = self.distribution
        kind = None if distribution.zero_part else (distribution.family.name, distribution.link)
        if kind == ("poisson", "log"):
            found = written_out.poisson(self.y, self._log_y, predictors[0])
        elif kind == ("binomial", "logit"):
            found = written_out.logistic(self.y, self.trials, predictors[0])
        else:
            found = self._in_parts(predictors) if (order, varying) == (2, 3) else {}
            if not found:
                eta, zeta, delta = as_series(predictors, order, varying)
                found = self._series(eta * self.unit, zeta, delta).derivatives()
            shape = found[0].shape
            for key, value in found.items():
                if getattr(value, "shape", None) != shape:
                    found[key] = value + np.zeros(shape)
        return self.weighted(found)

    def weighted(self, found: Derivatives) -> Derivatives:
        if self.weights is None:
            return found
        return {key: value * self.weights for key, value in found.items()}

    def _in_parts(self, predictors: Predictors) -> Derivatives:
        """Use derivatives that are written out, if this model has them."""
        own = self.distribution
        name, models_zero = own.family.name, own.zero_part == "zero"
        usual = name in written_out.COUNT_FAMILIES and (own.link, own.zero_link) == ("log", "logit")
        if usual and (models_zero or own.is_hurdle):
            return written_out.two_part_count(name, models_zero, self.y, self._log_y, predictors)
        return {}

    def _series(self, eta: Series, zeta: Series, delta: Series) -> Series:
        distribution, y = self.distribution, self.y
        family, link = distribution.family, distribution.link
        if not distribution.zero_part:
            return family.kernel(link, eta, delta, y, self.trials)
        structural, drawn = distribution.log_shares(zeta)
        zero = (y == 0).astype(np.float64)
        if distribution.is_hurdle:
            # The family says nothing of a zero, so any value that it allows can stand in.
            allowed = y + zero * (0.5 if family.support == "unit" else 1.0)
            kernel = family.kernel(link, eta, delta, allowed, self.trials)
            return (kernel + drawn) * (1 - zero) + structural * zero
        counted = family.kernel(link, eta, delta, y, self.trials) + drawn
        if not zero.any():
            return counted
        either = counted + f.softplus(structural - counted) * zero
        # That sum would cancel where the family makes a zero very unlikely.
        exact = np.logaddexp(structural.value, counted.value)
        return either.with_value(np.where(y == 0, exact, counted.value))

    @cached_property
    def _log_y(self) -> Floats:
        return np.log(np.maximum(self.y, 1.0))
