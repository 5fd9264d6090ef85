"""R's choice between fixed and scientific notation, for deparsed code and printed tables alike."""

import math
from collections.abc import Iterable


def notation(values: Iterable[float], digits: int) -> tuple[str, int]:
    """Choose the format pattern and the width that serve all of these finite values."""
    whole, decimals, significant, wide_power, sign = 1, 0, 1, False, 0
    rounded = f"%.{digits - 1}e"
    for value in set(values):
        mantissa, exponent = (rounded % abs(value)).split("e")
        power, shown = int(exponent), len(mantissa.rstrip("0")) - 1 or 1
        places = power + 1 if power > 0 else 1
        if shown == 1 and power > 0:
            # 99999 is 1e+05 to three digits, yet needs only five places when written out.
            places = len(f"{abs(value):.{max(digits - power, 0)}f}".partition(".")[0])
        if value < 0:
            places, sign = places + 1, 1
        # Every printed number passes through here, and `max` would double the cost.
        if places > whole:
            whole = places
        if shown - power > decimals:
            decimals = shown - power - 1
        if shown > significant:
            significant = shown
        if not -100 < power < 100:
            wide_power = True
    fixed = whole + decimals + (decimals > 0)
    scientific = sign + significant + (significant > 1) + 4 + wide_power
    if fixed <= scientific:
        return f".{decimals}f", fixed
    return f".{significant - 1}e", scientific


def literal(value: float) -> str:
    """Write a number as R writes it in code, to 15 significant digits.

    >>> literal(0.5), literal(10000), literal(100000), literal(0.0001)
    ('0.5', '10000', '1e+05', '1e-04')
    """
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    # Adding zero takes the sign from a negative zero.
    return format(value + 0.0, notation([value], 15)[0])
