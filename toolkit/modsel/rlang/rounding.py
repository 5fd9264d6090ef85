"""R's ``round`` and ``signif``, for formulas and printed tables alike."""

import math
from functools import cache
from itertools import accumulate

_EXACT_POWERS = [float(10**exponent) for exponent in range(23)]


@cache
def _power_of_ten(exponent: int) -> float:
    """Multiply up by squaring. Beyond 1e22 that is inexact, and R's ties fall as these do."""
    squares = accumulate(range(8), lambda square, _: square * square, initial=10.0)
    power = math.prod(square for bit, square in enumerate(squares) if abs(exponent) >> bit & 1)
    return power if exponent >= 0 else 1 / power


def r_round(value: float, decimals: int = 0) -> float:
    """Round as R does, which differs from Python on a fifth of the decimal halves.

    >>> r_round(0.15, 1), r_round(0.45, 1), r_round(2.5), r_round(1250.0, -2)
    (0.1, 0.4, 2.0, 1200.0)
    """
    if 0 <= decimals <= 22 and -1e9 < (scaled := value * _EXACT_POWERS[decimals]) < 1e9:
        nearest = round(scaled)
        if -0.49 < scaled - nearest < 0.49:  # nowhere near a tie
            return nearest / _EXACT_POWERS[decimals]
    size = abs(value)
    if size == 0 or not math.isfinite(size) or decimals > 308:
        return value
    # A double has about 15 digits, so beyond them there is nothing to round.
    if decimals and decimals + (math.frexp(size)[1] - 0.5) * math.log10(2) > 15:
        return value
    scale = _power_of_ten(decimals)
    below, above = math.floor(size * scale), math.ceil(size * scale)
    down, up = size - below / scale, above / scale - size
    nearest = below if down < up or (down == up and below % 2 == 0) else above
    return math.copysign(nearest / scale, value)


def signif(value: float, digits: int) -> float:
    """Round to significant digits.

    >>> signif(123456.7, 4)
    123500.0
    """
    if value == 0 or not math.isfinite(value):
        return value
    shift = digits - 1 - math.floor(math.log10(abs(value)))
    if abs(shift) > 308:
        return float(f"{value:.{digits - 1}e}")
    scale = _power_of_ten(abs(shift))
    if shift >= 0:
        return round(value * scale) / scale
    return round(value / scale) * scale
