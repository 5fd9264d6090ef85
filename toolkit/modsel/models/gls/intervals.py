"""nlme's ``intervals``: confidence limits for every parameter of a GLS fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
import polars as pl
import scipy

from modsel.display.blocks import Block, Line, Note
from modsel.display.layouts import matrix_grid, vector_grid
from modsel.display.numbers import number
from modsel.display.result import Result
from modsel.display.tables import frame_of
from modsel.models.gls.printing import Printout
from modsel.models.parameters import quantile
from modsel.numerics.arrays import Floats

_HEADINGS = {
    "mean": "Coefficients",
    "correlation": "Correlation structure",
    "variance": "Variance function",
    "sigma": "Residual standard error",
}


@dataclass(frozen=True, eq=False)
class GlsIntervals(Result):
    """The limits of each parameter. The table has part, term, estimate, lower and upper."""

    _table: pl.DataFrame
    level: float
    notes: Sequence[str]

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [*map(Note, self.notes)]
        blocks.append(Line(f"Approximate {number(100.0 * self.level)}% confidence intervals"))
        for (part,), rows in self._table.group_by("part", maintain_order=True):
            limits = {"lower": rows["lower"], "est.": rows["estimate"], "upper": rows["upper"]}
            blocks.append(Line(f"\n {_HEADINGS[part]}:"))
            if part == "sigma":
                blocks.append(vector_grid(list(limits), [column[0] for column in limits.values()]))
            else:
                blocks.append(matrix_grid(rows["term"].to_list(), limits))
        return blocks


def gls_intervals(printout: Printout, level: float) -> GlsIntervals:
    fit, problem, found = printout.fit, printout.problem, printout.found
    own = fit.confint(level)
    limits = zip(own.names, own.estimates, own.lower, own.upper, strict=True)
    rows: list[tuple[Any, ...]] = [("mean", *row) for row in limits]
    (correlated, function), size = problem.errors, problem.correlation.size
    reach = quantile(level) * _errors(printout)[:, None] * [-1, 1]
    if correlated and correlated.held is None:
        domains = [problem.correlation.domain, (0.0, 1.0)]
        for place, (name, value) in enumerate(printout.correlation.items()):
            rows.append(
                ("correlation", name, value, *_within(value, reach[place], *domains[place]))
            )
    names, place = iter(printout.variance), size
    for part in function.parts:
        for free in part.free if part.spec.kind != "varFixed" else ():
            name = next(names)
            if free:
                values = found.variance[place - size] + np.append(0.0, reach[place])
                rows.append(("variance", name, *part.natural(values)))
                place += 1
    sigma = np.exp(found.log_sigma + np.append(0.0, reach[-1]))
    if not problem.errors.k:
        # With nothing else estimated, the residual sum of squares is exactly χ².
        df = fit.nobs - problem.reml * fit.rank
        sigma[1:] = sigma[0] * np.sqrt(
            df / scipy.special.chdtri(df, [(1 - level) / 2, (1 + level) / 2])
        )
    rows.append(("sigma", "sigma", *sigma))
    parts, terms, *numbers = zip(*rows, strict=True)
    estimate, lower, upper = np.array(numbers, np.float64)
    table = frame_of(part=parts, term=terms, estimate=estimate, lower=lower, upper=upper)
    notes = ["A parameter at the end of its range, or along a flat likelihood, has no interval."]
    return GlsIntervals(table, level, notes if np.isnan(reach).any() else ())


def _errors(printout: Printout) -> Floats:
    """Return the standard errors of the natural parameters and, last, of log sigma."""
    problem, found = printout.problem, printout.found
    correlated, engine = problem.errors.correlated, problem.correlation
    free = np.append(problem.free(found), True)
    covariance = problem.uncertainty(found).covariance
    if covariance is None:
        return np.full(len(free), np.nan)
    if correlated and correlated.held is not None:
        free[: engine.size] = True
    elif found.limit == "total":
        free[-1] = False
    return np.where(free, np.sqrt(covariance.diagonal()), np.nan)


@np.errstate(all="ignore")
def _within(value: float, reach: Floats, low: float, high: float) -> Floats:
    """Build an interval on the log or logit scale that frees a parameter of its bounds."""
    above = np.float64(value - low)
    if high == inf:
        return np.asarray(low + above * np.exp(reach / above))
    share = above / (high - low)
    logits = scipy.special.logit(share) + reach / (above * (1 - share))
    return np.asarray(low + (high - low) * scipy.special.expit(logits))
