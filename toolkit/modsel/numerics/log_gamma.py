"""log Γ with its first two derivatives, in one pass and several times faster than scipy's three."""

from math import log, pi

import numpy as np
import scipy

from modsel.numerics.arrays import Floats

#: With w = x(x + 7), the product x(x + 1) ... (x + 7) is w(w + 6)(w + 10)(w + 12). These are the
#: coefficients of 1, w, w², ... in that polynomial and in its first two derivatives.
_PRODUCT = np.array([[0.0, 720, 252, 28, 1], [720, 504, 84, 4, 0], [504, 168, 12, 0, 0]])
_BERNOULLI = np.array([1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6])
_DEGREES = np.arange(2.0, 16.0, 2.0)
#: The coefficients of z⁻², z⁻⁴, ... in the three asymptotic series.
_SERIES = _BERNOULLI / np.array([_DEGREES * (_DEGREES - 1), _DEGREES, np.ones(7)])
#: Below this many values the calls cost more than the arithmetic; above that, the cache spills.
_FEW, _MANY = 150, 8192


def log_gamma_to_trigamma(x: Floats) -> Floats:
    """Return log Γ, the digamma and the trigamma of positive x, along a new first axis.

    The recurrence Γ(x + 1) = x Γ(x) carries x up by 8, where Stirling's series holds.

    >>> x = np.logspace(-9, 30, 20_000)
    >>> exact = [scipy.special.gammaln(x), scipy.special.digamma(x), scipy.special.zeta(2, x)]
    >>> np.allclose(log_gamma_to_trigamma(x), exact, rtol=1e-13, atol=[[2e-14], [1e-14], [0]])
    True
    """
    if x.size < _FEW or not x.max() <= 1e30:
        special = scipy.special
        return np.array([special.gammaln(x), special.digamma(x), special.zeta(2, x)])
    flat, result = x.ravel(), np.empty((3, x.size))
    for start in range(0, x.size, _MANY):
        _fill(flat[start : start + _MANY], result[:, start : start + _MANY])
    return result.reshape(3, *x.shape)


def digamma_and_rough_trigamma(x: Floats) -> Floats:
    """Return the digamma, and the trigamma to about three digits, in half the time."""
    found, shifted = np.empty((2, *x.shape)), 1.0 / (x + 0.5)
    scipy.special.digamma(x, out=found[0])
    np.add(1.0 / (x * x), shifted - shifted * shifted * shifted / 12.0, out=found[1])
    return found


def rough_digamma_and_trigamma(x: Floats) -> Floats:
    """Return both to about three digits, from ψ(x + 1) ≈ ½ log(x² + x + ⅓)."""
    middle, inverse = x + 0.5, 1.0 / x
    quadratic = middle * middle + 1 / 12
    return np.array([0.5 * np.log(quadratic) - inverse, middle / quadratic + inverse * inverse])


def _fill(x: Floats, out: Floats) -> None:
    """The arithmetic is in place, since new arrays would take as long as the sums."""
    powers, slope, z = np.empty((7, len(x))), x + 7.0, x + 8.0
    powers[0] = 1.0
    w = np.multiply(x, slope, out=powers[1])
    slope += x
    for k in range(2, 5):
        np.multiply(powers[k - 1], w, out=powers[k])
    product, first, second = _PRODUCT @ powers[:5]
    first /= product
    second /= product

    inverse = 1.0 / z
    square, half = np.multiply(inverse, inverse, out=powers[0]), inverse * 0.5
    for k in range(1, 7):
        np.multiply(powers[k - 1], square, out=powers[k])
    (value, digamma, trigamma), log_z = np.matmul(_SERIES, powers, out=out), np.log(z)
    trigamma += half
    trigamma *= inverse
    trigamma += inverse
    trigamma += (first * first - second) * slope * slope - first - first
    value *= z
    value += (z - 0.5) * log_z - z - np.log(product) + log(2 * pi) / 2
    np.subtract(log_z - half - slope * first, digamma, out=digamma)
