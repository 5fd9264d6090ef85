"""Predictions averaged over a model set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import polars as pl

from modsel.data.frames import Data, as_frame
from modsel.display.blocks import Block, Line, Note
from modsel.display.layouts import matrix_grid
from modsel.display.numbers import number
from modsel.display.result import Result
from modsel.display.tables import frame_of
from modsel.errors import ModselError, check_choice, suggestion
from modsel.formula.terms import names_in
from modsel.inference.means.estimates import averaged
from modsel.models.fit import Fit
from modsel.models.parameters import quantile
from modsel.models.prediction import Random, Scale, limits
from modsel.numerics.glm.links import Link
from modsel.selection.averaging.mixture import check_one_link
from modsel.selection.sets.model_set import ModelSet, check_set

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PRINTED = 1_000
_MOST_CURVES = 8


@dataclass(frozen=True, eq=False)
class AveragedPredictions(Result):
    """One row for each new row: fit, se, lower and upper."""

    _table: pl.DataFrame
    scale: Scale
    level: float
    _rows: pl.DataFrame | None
    _fit: Fit
    _predictors: Sequence[str]

    def blocks(self) -> Sequence[Block]:
        names = ["mod.avg.pred", "uncond.se", "lower.CL", "upper.CL"]
        heading = Line(
            f"\nModel-averaged predictions on the {self.scale} scale\nbased on entire model set "
            f"and {number(100 * self.level)}% confidence interval:\n"
        )
        shown = self.table.head(MOST_PRINTED)
        grid = matrix_grid(None, dict(zip(names, shown, strict=True)), decimals=3)
        cut = f"These are the first {MOST_PRINTED:,} of {self.table.height:,} rows."
        return [*([Note(cut)] if shown.height < self.table.height else []), heading, grid, Line()]

    def plot(self, x: str | None = None) -> "Figure":
        """Draw the predictions against ``x``: by default the predictor with the most values.

        Other predictors that vary get a curve for each of their combinations, up to eight.
        """
        from modsel.display.effect_plots import prediction_plot

        rows = self._rows
        if rows is None:
            rows = self._fit.frame.collected()[self._fit.rows]
        if x is not None and x not in rows.columns:
            raise ModselError(f"The rows have no column `{x}`. {suggestion(x, rows.columns)}")
        known = self._table["fit"].is_not_null()
        rows, numbers = rows.filter(known), self._table.filter(known)
        if rows.is_empty():
            raise ModselError("No row has a prediction to draw. Fill in the missing predictors.")
        used = [rows[name] for name in self._predictors if name in rows.columns]
        used.sort(key=lambda c: (c.n_unique() == 1, not _is_measured(c), -c.n_unique()))
        along = rows[x] if x else used[0] if used else pl.Series("Row", range(1, len(rows) + 1))
        by = pl.DataFrame([c for c in used if c.name != along.name and c.n_unique() > 1])
        curves = by.n_unique() if by.width else 1
        few = curves <= _MOST_CURVES
        joined = few and _is_measured(along) and len(along) >= 3 * curves
        link = f" ({self._fit.link.name} scale)" * (self.scale == "link")
        label = f"Predicted {self._fit.response}{link}"
        return prediction_plot(along, by if few else pl.DataFrame(), numbers, label, joined=joined)


def _is_measured(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype.is_temporal()


def modavg_pred(
    models: ModelSet[Any],
    newdata: Data | None = None,
    *,
    scale: Scale = "response",
    level: float = 0.95,
    random: Random = "groups",
) -> AveragedPredictions:
    """Average the models' predictions by their Akaike weights, by default for the fitted rows.

    Matches ``AICcmodavg::modavgPred``. On the response scale it averages the means, and carries the
    interval over from the link scale. The limits are in order under any link, and each model uses
    its own estimate of the dispersion.

    Parameters
    ----------
    models : ModelSet
    newdata : data frame or dict, optional
        In a dict, a single value stands for every row.
    scale : {"response", "link"}
        Models with different links can be averaged only on the response scale, where their
        interval is then symmetric.
    level : float
    random : {"groups", "zero", "average"}
        For mixed models: each row's own group, a typical group, or the mean over groups.

    Returns
    -------
    AveragedPredictions

    Examples
    --------
    >>> import modsel as ms
    >>> models = ms.dredge(ms.lm("time ~ dist + climb", ms.dataset("hills")))
    >>> ms.modavg_pred(models, {"dist": [10], "climb": [2000]}).table["fit"].round(2).item()
    75.28
    """
    check_set(models)
    check_choice("scale", scale, ["response", "link"])
    check_choice("random", random, get_args(Random))
    if scale == "link":
        check_one_link(models, "linear predictors")
    rows = None if newdata is None else as_frame(newdata)
    rows = rows.collect() if isinstance(rows, pl.LazyFrame) else rows
    reach, fits = quantile(level), models.widest
    link = fits[0].link if scale == "response" else Link()
    if any(fit.link.name != link.name for fit in fits):
        link = Link()
    plain = all(f.follows_link and f.link.name == link.name for f in fits) and random != "average"
    batches = models.combinations(rows, "link" if plain else scale, random, None)
    found = averaged(batches, link if plain else Link())
    eta, variance = found.centre, found.variance
    if not plain:
        with np.errstate(all="ignore"):
            eta = link(found.value)
            variance = variance / link.slope(eta, found.value) ** 2
    lower, upper = limits(link, eta, reach * np.sqrt(variance))
    if link.name in ("inverse", "1/mu^2") and models.criterion.conventions.follows_r(
        "R reverses the limits under this link."
    ):
        lower, upper = upper, lower
    table = frame_of(fit=found.value, se=found.error, lower=lower, upper=upper)
    parts = [part for fit in fits for part in fit.model.formulas]
    nodes = (node for p in parts for label, node in p.variables.items() if label != p.response)
    predictors = list(dict.fromkeys(name for node in nodes for name in names_in(node)))
    return AveragedPredictions(table, scale, level, rows, fits[0], predictors)
