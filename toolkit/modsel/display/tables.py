"""Turning arrays into the frames and test tables that results hand out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl
import scipy
from numpy.typing import NDArray

from modsel.display.blocks import Block
from modsel.display.layouts import anova_grid
from modsel.display.result import Result
from modsel.numerics.arrays import Floats

Array = TypeVar("Array", bound=NDArray[Any])

#: The frame's name for each of R's headings, whichever test was asked for.
_NAMES = {
    "df": ["Df"],
    "df_residual": ["Res.Df", "Resid. Df"],
    "k": ["npar"],
    "deviance": ["-2*log(L)"],
    "sum_sq": ["Sum Sq", "Sum of Sq"],
    "mean_sq": ["Mean Sq"],
    "residual_deviance": ["Resid. Dev"],
    "statistic": ["F", "F value", "LRT", "LR Chisq", "Chisq", "scaled dev."],
    "p_value": ["Pr(>F)", "Pr(>Chi)", "Pr(>Chisq)"],
}
_BY_HEADING = {heading: name for name, headings in _NAMES.items() for heading in headings}


def frozen(array: Array) -> Array:
    """Return a view that cannot be written to."""
    view = array.view()
    view.setflags(write=False)
    return view


def frame_of(**columns: Sequence[str] | NDArray[Any] | pl.Series) -> pl.DataFrame:
    """Build a frame from texts and arrays, with null for NaN."""
    series = [
        pl.Series(name, values, nan_to_null=True)
        if isinstance(values, np.ndarray)
        else pl.Series(name, values, pl.String)
        for name, values in columns.items()
    ]
    # The constructor would take three times as long.
    return series[0].to_frame().hstack(series[1:], in_place=True) if series else pl.DataFrame()


def renamed(columns: Mapping[str, Floats]) -> dict[str, pl.Series]:
    """Give columns under R's headings their names in a frame; degrees of freedom become whole."""
    frame = frame_of(**{_BY_HEADING.get(h, h.lower()): values for h, values in columns.items()})
    return {s.name: s.cast(pl.Int64) if _is_count(s) else s for s in frame}


def _is_count(column: pl.Series) -> bool:
    """Satterthwaite's degrees of freedom are not whole, and stay as they are."""
    return (column.name.startswith("df") or column.name == "k") and (column == column.round()).all()


@dataclass(frozen=True, eq=False)
class TestTable(Result):
    """An analysis of variance or deviance, with its columns under R's headings."""

    __test__ = False  # Without this, pytest would take the class for a test.

    heading: Sequence[Block]
    rows: Sequence[str]
    columns: Mapping[str, Floats]
    #: The frame's first column, if it is not the row names as ``term``.
    models: Sequence[str] | None = None

    @cached_property
    def _table(self) -> pl.DataFrame:
        first = frame_of(term=self.rows) if self.models is None else frame_of(model=self.models)
        return first.with_columns(**renamed(self.columns))

    def blocks(self) -> Sequence[Block]:
        return [*self.heading, *anova_grid(self.rows, self.columns)]


def f_test(
    change: Floats, df: Floats, scale: Floats | float, df_scale: Floats | float
) -> tuple[Floats, Floats]:
    """Return F and its p-value; NaN where no degree of freedom changes or the sign is wrong."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = change / df / scale
    ratio = np.where((df != 0) & (ratio >= 0), ratio, np.nan)
    if np.isinf(df_scale).all():
        return ratio, scipy.special.chdtrc(np.abs(df), ratio * np.abs(df))
    return ratio, scipy.special.fdtrc(np.abs(df), df_scale, ratio)


def chi_squared_test(statistic: Floats, df: Floats) -> Floats:
    """Return the p-value, with the same gaps as ``f_test``."""
    return f_test(statistic, df, 1.0, np.inf)[1]


def drops(values: Floats) -> Floats:
    """Return how far each value falls short of the one before it; NaN for the first."""
    return np.append(np.nan, values[:-1] - values[1:])


def boundary_p_value(statistic: float, df: int, at_boundary: int) -> float:
    """Refer a likelihood ratio to a mixture of χ² (Self and Liang 1987).

    Of the ``df`` parameters tested, ``at_boundary`` are variances or the like, held at 0. Under the
    null each is estimated at 0 half of the time, and then adds no degree of freedom.
    """
    free = np.arange(at_boundary + 1)
    dfs = df - at_boundary + free
    tails = np.where(dfs > 0, scipy.special.chdtrc(np.maximum(dfs, 1), statistic), statistic < 1e-8)
    return float(scipy.special.binom(at_boundary, free) @ tails / 2**at_boundary)
