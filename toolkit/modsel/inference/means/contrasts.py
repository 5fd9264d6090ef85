"""Pairwise comparisons of marginal means, with p-values adjusted for their number."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np
import polars as pl

from modsel.display.blocks import Block, Line
from modsel.display.tables import frame_of
from modsel.errors import ModselError, check_choice, check_level, listing
from modsel.inference.means.estimates import Estimates
from modsel.inference.means.printing import EstimateTable, beside, estimate_grids, level_names
from modsel.models.back_transform import log_of_ratio
from modsel.models.parameters import quantile, two_sided
from modsel.numerics.arrays import Floats
from modsel.numerics.studentised_range import range_quantile, range_tail

Adjustment: TypeAlias = Literal["tukey", "holm", "bonferroni", "none"]

MAX_PAIRS = 200_000
_TAILS_AT_ONCE = 500


@dataclass(frozen=True, eq=False)
class Contrasts(EstimateTable):
    """Each pair's difference, or under a log or logit link its ratio.

    The table has contrast, any ``by`` predictors, estimate, std_error, df, statistic, p_value, and
    the limits lower and upper, which hold jointly within each level of ``by``.
    """

    def blocks(self) -> list[Block]:
        numbers = self._numbers
        ratio = "z.ratio" if np.isinf(numbers["df"]).all() else "t.ratio"
        columns = {self.heading: numbers["estimate"], "SE": numbers["std_error"]}
        columns |= {"df": numbers["df"], ratio: numbers["statistic"], "p.value": numbers["p_value"]}
        grids = estimate_grids(self._labels, self._labels.columns[1:], columns)
        return [*grids, *map(Line, self.notes)]


def family_size(cells: pl.DataFrame, by: Sequence[str]) -> int:
    """Count the means that ``pairwise`` would compare with each other; 1 if it would refuse."""
    size, uneven = divmod(cells.height, cells.select(by).n_unique() if by else 1)
    return size if not uneven and 0 < cells.height * (size - 1) <= 2 * MAX_PAIRS else 1


def pairwise(
    estimates: Estimates,
    cells: pl.DataFrame,
    by: Sequence[str],
    adjust: Adjustment,
    level: float,
    notes: Sequence[str],
) -> Contrasts:
    """Compare each mean with each later one, within each level of ``by``."""
    check_choice("adjust", adjust, get_args(Adjustment))
    check_level(level)
    families = cells.select(by).n_unique() if by else 1
    size = len(estimates.centre) // families
    count = size * (size - 1) // 2
    if by and cells.select(by).to_struct().unique_counts().n_unique() > 1:
        raise ModselError(
            f"The levels of {listing(by)} hold different numbers of means. Compare within one "
            "level at a time, chosen with `at`."
        )
    if not 0 < count * families <= MAX_PAIRS:
        raise ModselError(
            f"There are {count * families:,} pairs of means, and a table takes from 1 to "
            f"{MAX_PAIRS:,}. Name a factor, and choose among its levels with `at`."
        )
    pairs = np.nonzero(np.arange(size)[:, None] < np.arange(size))
    first, second = ((np.arange(families)[:, None] * size + side).ravel() for side in pairs)
    centre, variance = estimates.centre, estimates.variance
    with np.errstate(divide="ignore", invalid="ignore"):
        difference = centre[first] - centre[second]
        apart = variance[first] + variance[second]
        variances = apart - 2 * estimates.between(first, second)
        # Where the model makes two the same, as with parallel lines, only rounding is left to test.
        noise = 1e-9 * np.abs(centre[first]) + 1e-6 * np.sqrt(apart)
        same = (variances <= 1e-13 * apart) & (np.abs(difference) <= noise)
        difference[same] = variances[same] = 0.0
        error = np.sqrt(np.maximum(variances, 0.0))
        statistic = difference / error
    df = estimates.df((first, second))
    p_value, multiple = _adjusted(statistic, df, size, adjust, level)
    ends = [difference, difference - multiple * error, difference + multiple * error]

    notes, link, heading = list(notes), estimates.link, "estimate"
    if unit := log_of_ratio(link):
        ends = [np.exp(unit * end) for end in ends]
        error, heading = unit * ends[0] * error, "odds.ratio" if link.name == "logit" else "ratio"
        notes.append(f"Tests are performed on the {link.name} scale")
    elif link.name != "identity":
        notes.append(f"Differences are on the {link.name} scale, not the response's")
    if count > 1 and adjust != "none":
        family = (
            f"comparing a family of {size} estimates" if adjust == "tukey" else f"{count} tests"
        )
        notes.append(f"P value adjustment: {adjust} method for {family}")
    names = _cell_names([column for column in cells if column.name not in by])
    sign = "/" if unit else "-"
    labels = [f"{names[i]} {sign} {names[j]}" for i, j in zip(first, second, strict=True)]
    numbers = {"estimate": ends[0], "std_error": error, "df": np.full(len(error), df, float)}
    numbers |= {"statistic": statistic, "p_value": p_value, "lower": ends[1], "upper": ends[2]}
    shown = frame_of(contrast=labels)
    if by:
        *levels, contrast = beside(cells.select(by)[first], shown)
        shown = pl.DataFrame([contrast, *levels])
    title = heading.replace("estimate", "difference").replace(".", " ").capitalize()
    return Contrasts(shown, numbers, heading, title, level, notes, _null=1.0 if unit else 0.0)


def _adjusted(
    statistic: Floats, df: Floats | float, size: int, adjust: Adjustment, level: float
) -> tuple[Floats, Floats]:
    """Return the p-values, and the multiple of an error that an interval reaches."""
    count = size * (size - 1) // 2
    plain = two_sided(statistic, df)
    if count == 1 or adjust == "none":
        return plain, quantile(level, df)
    if adjust == "tukey":
        # Each tail is an integral over 200 points, so all at once would take gigabytes.
        both = np.array(np.broadcast_arrays(np.sqrt(2) * np.abs(statistic), df))
        blocks = np.array_split(both, 1 + len(statistic) // _TAILS_AT_ONCE, axis=1)
        p_value = np.concatenate([range_tail(q, size, own) for q, own in blocks])
        return p_value, range_quantile(level, size, df) / np.sqrt(2)
    # Holm's method has no intervals of its own, so as in emmeans it takes Bonferroni's.
    multiple = quantile(1 - (1 - level) / count, df)
    if adjust == "bonferroni":
        return np.minimum(count * plain, 1.0), multiple
    plain = plain.reshape(-1, count)
    order = np.argsort(plain, axis=1)
    stepped = np.take_along_axis(plain, order, 1) * np.arange(count, 0, -1)
    np.put_along_axis(plain, order, np.maximum.accumulate(stepped, axis=1), 1)
    return np.minimum(plain.ravel(), 1.0), multiple


def _cell_names(cells: Sequence[pl.Series]) -> list[str]:
    """Name the means as emmeans does, with a predictor's name before a number."""
    columns = []
    for column in cells:
        names = level_names(column)
        numbers = column.dtype.is_numeric() or all(n.replace(".", "", 1).isdigit() for n in names)
        columns.append([column.name + name for name in names] if numbers else names)
    joined = map(" ".join, zip(*columns, strict=True))
    return [f"({name})" if set(name) & set("-+*/") else name for name in joined]
