"""Taylor series in a row's three linear predictors, cut off at a given order.

The Laplace approximation holds the second derivative of each row's log density, so its own Hessian
needs the fourth. A density that is written once in this arithmetic yields all of them exactly, for
any link and with any zero part.
"""

from collections.abc import Callable, Sequence
from functools import cache
from math import factorial, prod
from typing import Any, TypeAlias

from modsel.numerics.arrays import Floats

#: A derivative is named by a sum of these: ``2 * MEAN + ZERO`` is twice by the mean's linear
#: predictor and once by the zero part's. The value itself is 0.
MEAN, ZERO, DISPERSION = PREDICTORS = (1, 16, 256)

#: An array, or a plain number where it is the same for every row.
Number: TypeAlias = Any
#: Gives a function's value at some points, and at least so many of its derivatives.
Expansion: TypeAlias = Callable[[Floats, int], Sequence[Number]]


class Series:
    """A quantity for each row, with its Taylor coefficients. Those that are absent are zero.

    >>> import numpy as np
    >>> eta = Series.variable(np.array([3.0]), MEAN, order=2)
    >>> (eta * eta * eta).derivatives()
    {0: array([27.]), 1: array([27.]), 2: array([18.])}
    """

    __slots__ = ("kept", "terms")
    __array_ufunc__ = None  # so that an array on the left leaves the arithmetic to this class

    def __init__(self, terms: dict[int, Number], kept: frozenset[int]) -> None:
        self.terms, self.kept = terms, kept

    @classmethod
    def variable(cls, value: Floats, predictor: int, order: int) -> "Series":
        """Start from a linear predictor. With ``predictor`` 0 it counts as a constant."""
        terms = {0: value, predictor: 1.0} if predictor and order else {0: value}
        return cls(terms, _kept(order))

    @property
    def value(self) -> Floats:
        value: Floats = self.terms[0]
        return value

    def with_value(self, value: Floats) -> "Series":
        return Series({**self.terms, 0: value}, self.kept)

    def derivatives(self) -> dict[int, Number]:
        return {key: _times(term, _factorials(key)) for key, term in self.terms.items()}

    def apply(self, function: Expansion) -> "Series":
        """Pass the series through a function of one variable, by the chain rule."""
        change = {key: term for key, term in self.terms.items() if key}
        powers, power = [], change
        while power:
            powers.append(power)
            power = _product(power, change, self.kept)
        derivatives = function(self.terms[0], len(powers))
        terms = {0: derivatives[0]}
        for degree, power in enumerate(powers, 1):
            coefficient = _times(derivatives[degree], 1 / factorial(degree))
            for key, term in power.items():
                part = _times(coefficient, term)
                terms[key] = terms[key] + part if key in terms else part
        return Series(terms, self.kept)

    def __add__(self, other: Number) -> "Series":
        terms = dict(self.terms)
        for key, term in other.terms.items() if isinstance(other, Series) else [(0, other)]:
            terms[key] = terms[key] + term if key in terms else term
        return Series(terms, self.kept)

    def __sub__(self, other: Number) -> "Series":
        return self + -other

    def __neg__(self) -> "Series":
        return Series({key: -term for key, term in self.terms.items()}, self.kept)

    def __mul__(self, other: Number) -> "Series":
        if isinstance(other, Series):
            return Series(_product(self.terms, other.terms, self.kept), self.kept)
        return Series({key: _times(other, term) for key, term in self.terms.items()}, self.kept)


def _times(left: Number, right: Number) -> Number:
    return left if type(right) is float and right == 1.0 else left * right


def _product(
    left: dict[int, Number], right: dict[int, Number], kept: frozenset[int]
) -> dict[int, Number]:
    terms: dict[int, Number] = {}
    for first, a in left.items():
        for second, b in right.items():
            if (key := first + second) in kept:
                part = _times(a, b)
                terms[key] = terms[key] + part if key in terms else part
    return terms


@cache
def _kept(order: int) -> frozenset[int]:
    """Random effects enter only the mean, so the other two are never needed beyond twice."""
    return frozenset(
        i * MEAN + j * ZERO + k * DISPERSION
        for i in range(order + 1)
        for j in range(3)
        for k in range(3 - j)
        if i + j + k <= order
    )


@cache
def _factorials(key: int) -> float:
    return float(prod(factorial(key // predictor % 16) for predictor in PREDICTORS))
