"""R's choice between fixed and scientific notation."""

import math
from collections.abc import Iterable


def number_format(values: Iterable[float], digits: int = 7) -> str:
    """Return the format specification that R would use for all of ``values``.

    Each finite value is rounded to ``digits`` significant digits and loses its trailing zeros.
    Fixed notation wins unless it is strictly wider.

    >>> number_format([1.5, 10.25]), number_format([100000.0]), number_format([123456.7], 4)
    ('.2f', '.0e', '.0f')
    """
    left, right, mantissa, exponent_width, negative = 1, 0, 1, 4, False
    for value in filter(math.isfinite, values):
        text, _, power = f"{abs(value):.{digits - 1}e}".partition("e")
        significant, exponent = len(text.replace(".", "").rstrip("0")) or 1, int(power)
        before = max(1, exponent + 1)
        if 0 < exponent < 23 and abs(value) < 10**exponent - 0.5 / 10 ** max(0, digits - exponent):
            before -= 1  # 99999 is 1e+05 to four digits, yet takes five columns in full
        left = max(left, before + (value < 0))
        right = max(right, significant - exponent - 1)
        mantissa = max(mantissa, significant)
        exponent_width = max(exponent_width, len(power) + 1)
        negative |= value < 0
    fixed = left + (right + 1 if right else 0)
    scientific = negative + mantissa + (mantissa > 1) + exponent_width
    return f".{right}f" if fixed <= scientific else f".{mantissa - 1}e"


def number_text(value: float, specification: str | None = None) -> str:
    """Write a double as R does; by default on its own, to 15 digits.

    >>> [number_text(x) for x in (0.5, 10000.0, 1e5, 1e-4, -0.0, -math.inf)]
    ['0.5', '10000', '1e+05', '1e-04', '0', '-Inf']
    """
    if math.isnan(value):
        return "NaN"
    if math.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    return format(value + 0.0, specification or number_format([value], 15))
