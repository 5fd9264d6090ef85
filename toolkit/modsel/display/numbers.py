"""R's ways of turning numbers into text. ``None`` stands for R's ``NA`` throughout."""

import math
import sys
from collections.abc import Iterable

from modsel.rlang.notation import literal, notation
from modsel.rlang.rounding import r_round

EPSILON = sys.float_info.epsilon
LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"
_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."), (1.0, " "))

_PLAIN = frozenset([float, int, type(None)])

Numbers = Iterable[float | None]


def as_list(values: Numbers) -> list[float | None]:
    """Turn an array, a series or any iterable into Python's own numbers, keeping integers."""
    if type(values) is list and _PLAIN.issuperset(map(type, values)):
        return values
    for method in ("tolist", "to_list"):
        if hasattr(values, method):
            return getattr(values, method)()
    return [value.item() if hasattr(value, "item") else value for value in values]  # type: ignore[union-attr]


def finite(values: Numbers) -> list[float]:
    """Return the values that are neither missing nor infinite."""
    return [value for value in values if value is not None and math.isfinite(value)]


def fmt(values: Numbers, digits: int = 7, *, nan: str = "NA") -> list[str]:
    """Format values jointly, to one precision and one width, as R's ``format`` does.

    Every value shows at least ``digits`` significant digits, unless fewer are exact. Fixed
    notation is used unless it is wider than scientific; integers never go scientific.

    Parameters
    ----------
    nan : str
        The text of a NaN. Arrays use NaN for what R calls NA, hence the default.

    Examples
    --------
    >>> fmt([1.5, 123456.7, None], 4)
    ['     1.5', '123456.7', '      NA']
    >>> fmt([100000.0]), fmt([100000])
    (['1e+05'], ['100000'])
    """
    numbers = as_list(values)
    known = finite(numbers)
    whole = all(isinstance(value, int) for value in known)
    pattern, width = ("d", 0) if whole else notation(known, digits)
    cells = [
        # Adding zero takes the sign from a negative zero.
        format(value + 0, pattern)
        if value is not None and math.isfinite(value)
        else _special(value, nan)
        for value in numbers
    ]
    width = max([width, *map(len, cells)])
    return [cell.rjust(width) for cell in cells]


def number(value: float | None, digits: int = 7, *, nan: str = "NA") -> str:
    """Format one value, unpadded.

    >>> number(774.5), number(123456.78), number(0.0001)
    ('774.5', '123456.8', '1e-04')
    """
    return str(value) if type(value) is int else fmt([value], digits, nan=nan)[0].lstrip()


def _special(value: float | None, nan: str) -> str:
    return "NA" if value is None else nan if math.isnan(value) else literal(value)


def rounded(values: Numbers, decimals: int) -> list[float | None]:
    """Round each value as R does. Integers become doubles."""
    return [None if value is None else r_round(float(value), decimals) for value in as_list(values)]


def zap(values: Numbers, digits: int = 7) -> list[float | None]:
    """Round away whatever is negligible beside the largest value, as ``zapsmall`` does.

    >>> zap([1234.5678, 1e-9], 5)
    [1234.57, 0.0]
    """
    numbers = as_list(values)
    largest = max((abs(value) for value in numbers if value and value == value), default=0)
    decimals = max(0.0, digits - math.log10(largest)) if largest else digits
    return rounded(numbers, math.floor(decimals + 0.5))


def pval(values: Numbers, digits: int = 4, *, nan: str = "NA") -> list[str]:
    """Format p-values as ``format.pval`` does. The cells need not be equally wide.

    >>> pval([0.0716, 2.003e-10, 0.0], 3)
    ['0.0716', '2e-10', '<2e-16']
    """
    numbers = as_list(values)
    cells = ["NA" if value is None else nan for value in numbers]
    cut = 1e-4 if digits > 1 else 1e-3
    groups: tuple[list[int], ...] = ([], [], [])
    for i, value in enumerate(numbers):
        if value is not None and not math.isnan(value):
            groups[(value >= EPSILON) + (value >= cut)].append(i)
    widest = 0
    for group in groups[1:]:
        for i, cell in zip(group, fmt([numbers[i] for i in group], digits), strict=True):
            cells[i], widest = cell, max(widest, len(cell))
    if groups[0]:
        shown = max(1, digits - 2)
        if 0 < widest < shown + 6:
            shown = max(1, widest - 7)
        bound = ("<" if shown == 1 and widest <= 6 else "< ") + number(EPSILON, shown)
        for i in groups[0]:
            cells[i] = bound
    return cells


def stars(values: Numbers) -> list[str] | None:
    """Return R's significance marks, or nothing when no p-value is below 0.1.

    >>> stars([0.001, 0.07, None]), stars([0.1])
    (['***', '.  ', '   '], None)
    """
    numbers = as_list(values)
    if not any(p < 0.1 for p in finite(numbers)):
        return None
    marks = [
        next((mark for cut, mark in _STARS if p is not None and p <= cut), "") for p in numbers
    ]
    width = max(map(len, marks))
    return [mark.ljust(width) for mark in marks]
