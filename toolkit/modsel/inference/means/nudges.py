"""A predictor moved a little either way, from which a slope is taken."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import polars as pl

from modsel.explore.columns import floats
from modsel.inference.means.predictors import Predictor, Predictors
from modsel.numerics.arrays import Floats
from modsel.rlang.nodes import Name

#: In standard deviations: so small that a curve is straight, but not so that rounding matters.
NUDGE = 1e-4


def with_each(rows: pl.DataFrame, columns: Sequence[pl.Series]) -> pl.DataFrame:
    """Stack copies of the rows, each with one of some versions of a column in place of its own."""
    place = rows.get_column_index(columns[0].name)
    first, *others = (rows.clone().replace_column(place, column) for column in columns)
    return reduce(pl.DataFrame.vstack, others, first)


def jumps(
    predictors: Predictors, predictor: Predictor, nudges: pl.DataFrame, *, or_steps: bool = False
) -> bool:
    """Tell whether a variable, such as ``x > 0``, jumps between the two halves of ``nudges``.

    With ``or_steps``, so does one that is flat in every row, as its jumps lie between them.
    """
    for variable in predictor.variables:
        if variable.node == Name(predictor.name):
            continue
        frame = next(f.frame for f in predictors.fits if variable.label in f.frame.variables)
        above, below = np.split(frame.evaluate([variable.label], nudges)[0][variable.label], 2, -1)
        change = np.abs(above - below)
        # A smooth variable moves by a few ten-thousandths of its range, or less.
        limit = 0.01 * np.ptp(frame.values[variable.label], axis=-1, keepdims=True)
        if (change > limit).any() or (or_steps and not change.any()):
            return True
    return False


def nudged(
    predictor: Predictor, values: pl.Series, *, chord: bool = False, share: float = NUDGE
) -> tuple[pl.Series, pl.Series, Floats]:
    """Return values a little below and above the given ones, and the steps between them.

    With ``chord``, the step goes up by a thousandth of the range, as in emmeans.
    """
    dtype, known = predictor.column.dtype, predictor.numbers
    centre = floats(values)
    reach = np.full(len(centre), share * (known.std() or 1.0))
    if not predictor.plain and known.min() > 0:
        reach = np.minimum(reach, share * np.abs(centre))
    if dtype.is_temporal():
        reach = np.ceil(reach)
    low, high = (
        (centre, centre + 1e-3 * np.ptp(known)) if chord else (centre - reach, centre + reach)
    )
    return predictor.holding(low), predictor.holding(high), (high - low) / predictor.unit[1]
