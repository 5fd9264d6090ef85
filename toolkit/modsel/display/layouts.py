"""R's table layouts: which column gets which number format. NaN in an array stands for NA."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from modsel.display.blocks import Block, Column, Grid, Line, Vector
from modsel.display.numbers import LEGEND, Numbers, as_list, finite, fmt, pval, rounded, stars, zap


def anova_grid(rows: Sequence[str], columns: Mapping[str, Numbers], digits: int = 5) -> list[Block]:
    """Lay out an analysis of variance or deviance, or one table of a stepwise trace.

    As in R, a column's name decides its format, and missing cells are blank. A last column
    named ``Pr(...)`` holds p-values, and brings the stars and their legend.

    >>> from modsel.display.blocks import as_text
    >>> print(as_text(anova_grid(["<none>", "- x"], {"Df": [None, 1], "AIC": [8.123456, 10.5]})))
           Df     AIC
    <none>     8.1235
    - x     1 10.5000
    """
    table = {name: as_list(column) for name, column in columns.items()}
    p_name = next((name for name in list(table)[-1:] if name.startswith(("Pr(", "P("))), None)
    tests = [name for name in table if name in ("F", "Cp", "Chisq") or name[1:] == " value"]
    shared = _jointly([table[name] for name in tests], _test_digits(digits), digits, "NA")
    formatted = dict(zip(tests, shared, strict=True))
    laid_out = []
    for name, values in table.items():
        if name == p_name:
            cells = pval(values, _test_digits(digits))
        else:
            cells = formatted.get(name) or fmt(zap(values, digits), digits)
        laid_out.append(Column(name, _filled(cells, values, ""), values))
    return _starred(rows, laid_out) if p_name else [Grid(rows, laid_out)]


def coefficient_grid(
    rows: Sequence[str], columns: Mapping[str, Numbers], digits: int = 4
) -> list[Block]:
    """Lay out a table of coefficients, with the stars and their legend, as ``printCoefmat`` does.

    The last two columns are the statistic and the p-value; those before them (the estimate and
    its errors) share one format. A row with no estimate prints ``NA``; elsewhere NaN is ``NaN``.
    """
    names = list(columns)
    table = [as_list(column) for column in columns.values()]
    aliased = [_missing(estimate) for estimate in table[0]]
    *joint, statistic, p_values = (
        [None if absent else value for absent, value in zip(aliased, column, strict=True)]
        for column in table
    )
    sizes = [abs(value) for column in joint for value in finite(column) if value]
    decimals = max(1, digits - 1 - math.floor(math.log10(min(sizes, default=1.0))))
    cells = [
        *_jointly(joint, decimals, digits, "NaN"),
        *_jointly([statistic], _test_digits(digits), digits, "NaN"),
        pval(p_values, _test_digits(digits), nan="NaN"),
    ]
    return _starred(rows, list(map(Column, names, cells, [*joint, statistic, p_values])))


def matrix_grid(
    rows: Sequence[str] | None,
    columns: Mapping[str, Iterable[Any]],
    digits: int = 7,
    *,
    decimals: int | Mapping[str, int] | None = None,
    na: str = "NA",
    left: bool = False,
) -> Grid:
    """Lay out a matrix or a data frame: each column is formatted by itself.

    Parameters
    ----------
    rows : sequence of str or None
        Row names; ``None`` numbers the rows from 1.
    columns : mapping
        Name to values: numbers, text or truth values.
    decimals : int or mapping, optional
        Round every column, or those named, before formatting. Figures stay unrounded.
    na : str
        The text of a missing cell; ``""`` leaves it blank.
    left : bool
        Align text columns to the left.
    """
    places = decimals if isinstance(decimals, Mapping) else dict.fromkeys(columns, decimals)
    laid_out = [
        _column(name, as_list(values), digits, places.get(name), na, left)
        for name, values in columns.items()
    ]
    if rows is None:
        rows = [str(i + 1) for i in range(len(laid_out[0].cells) if laid_out else 0)]
    return Grid(rows, laid_out)


def vector_grid(names: Sequence[str], values: Numbers, digits: int = 7, gap: int = 1) -> Vector:
    """Lay out a named vector.

    >>> vector_grid(["dist", "climb"], [1.740812, 1.740812]).lines()
    ['    dist    climb ', '1.740812 1.740812 ']
    """
    numbers = as_list(values)
    return Vector(names, Column("", fmt(numbers, digits), numbers), gap)


def _column(
    name: str, values: list[Any], digits: int, decimals: int | None, na: str, left: bool
) -> Column:
    sample = next((value for value in values if value is not None), 0)
    if isinstance(sample, bool):
        return Column(name, [na if value is None else str(value).upper() for value in values])
    if not isinstance(sample, int | float):
        absent = na and f"<{na}>"
        return Column(name, [absent if v is None else str(v) for v in values], left=left)
    whole = all(isinstance(value, int | None) for value in values)
    cells = fmt(values if decimals is None or whole else rounded(values, decimals), digits)
    return Column(name, cells if na == "NA" else _filled(cells, values, na), values)


def _test_digits(digits: int) -> int:
    return max(1, min(5, digits - 1))


def _jointly(
    columns: list[list[float | None]], decimals: int, digits: int, nan: str
) -> list[list[str]]:
    """Round several columns, and give them one format."""
    cells = iter(fmt(rounded(chain.from_iterable(columns), decimals), digits, nan=nan))
    return [list(islice(cells, len(column))) for column in columns]


def _missing(value: float | None) -> bool:
    return value is None or math.isnan(value)


def _filled(cells: list[str], values: list[float | None], gap: str) -> list[str]:
    return [gap if _missing(v) else cell for cell, v in zip(cells, values, strict=True)]


def _starred(rows: Sequence[str], columns: list[Column]) -> list[Block]:
    marks = stars(columns[-1].values or ())
    if marks is None:
        return [Grid(rows, columns)]
    return [Grid(rows, [*columns, Column("", marks, left=True)]), Line(f"---\n{LEGEND}")]
