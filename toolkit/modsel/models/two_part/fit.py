"""A fitted zero-inflated or hurdle model, and pscl's printouts of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from modsel.data.frames import Data
from modsel.display.blocks import Block, Figure, Line
from modsel.display.layouts import vector_grid
from modsel.display.numbers import number
from modsel.display.tables import frame_of
from modsel.errors import ModselError
from modsel.models.fit import Residual
from modsel.models.laplace.fit import LaplaceFit
from modsel.models.summary import Summary, quartiles_of
from modsel.models.two_part.layout import (
    QUARTILES,
    CoefficientTable,
    likelihood_line,
    opening_blocks,
    table_blocks,
    table_of,
)
from modsel.numerics.arrays import Floats
from modsel.numerics.laplace.distribution import RowLikelihood
from modsel.rlang.rounding import r_round

MAX_CELLS = 100_000_000
_BLOCK_CELLS = 8192


@dataclass(frozen=True, eq=False)
class TwoPartFit(LaplaceFit):
    """A fit from ``zeroinfl`` or ``hurdle``."""

    @property
    def remarks(self) -> tuple[str, ...]:
        # `hurdle` takes the plain family's name, and truncates it by itself.
        return tuple(text.replace("truncated_poisson", "poisson") for text in super().remarks)

    @property
    def overall(self) -> dict[str, float]:
        return {} if self.theta is None else {"theta": self.theta}

    def residuals(self, kind: Residual | None = None) -> Floats:
        """Return ``"pearson"`` residuals, the default as in pscl, or ``"response"`` ones."""
        return super().residuals(kind or "pearson")

    def predict_parts(self, newdata: Data | None = None) -> pl.DataFrame:
        """Predict each part for new rows, or else the fitted ones.

        ``count`` is the mean of the count distribution, before any truncation. ``zero`` is the
        probability of a structural zero, or in a hurdle model of any zero. These are pscl's
        ``type = "count"`` and ``"zero"``, except that its hurdle's ``"zero"`` is no probability.
        """
        zeta = self.linear_prediction(newdata, "zero").value
        with np.errstate(all="ignore"):
            zero = np.exp(self.model.distribution.log_shares(zeta)[0].value)
            return frame_of(count=np.exp(self.mean(newdata, "link").value), zero=zero)

    def probabilities(
        self, newdata: Data | None = None, counts: Iterable[int] | None = None
    ) -> pl.DataFrame:
        """Return the probability of each count: a column for each, and a row for each row.

        Matches pscl's ``predict(type = "prob")``. By default the counts run from 0 to the largest
        that was observed.
        """
        predictors = self.predictors(newdata)
        wanted = range(int(self.observed.y.max()) + 1) if counts is None else counts
        wanted = wanted if isinstance(wanted, range) else list(wanted)
        if len(wanted) * len(predictors[0]) > MAX_CELLS:
            raise ModselError(
                f"{len(wanted):,} counts in {len(predictors[0]):,} rows pass the limit of "
                f"{MAX_CELLS:,} probabilities. Give fewer `counts`."
            )
        for count in wanted:
            if not (isinstance(count, int | np.integer) and count >= 0):
                raise ModselError(f"`counts` must be whole numbers from 0, not `{count!r}`.")
        y, columns = np.array(wanted, np.float64)[:, None], []
        # The counts of a block share whatever depends on the predictors alone.
        size = _BLOCK_CELLS // max(len(predictors[0]), 1) + 4
        for start in range(0, len(y), size):
            rows = RowLikelihood(self.model.distribution, y[start : start + size])
            columns += list(np.exp(rows.log_density([part[None] for part in predictors])))
        return frame_of(**dict(zip(map(str, wanted), columns, strict=True)))

    def _opening(self) -> list[Block]:
        distribution = self.model.distribution
        options = {} if self.theta is None else {"dist": "negbin"}
        function = "hurdle" if distribution.is_hurdle else "zeroinfl"
        return opening_blocks(self, function, options, distribution.zero_link)

    def _tables(self) -> tuple[CoefficientTable, CoefficientTable]:
        distribution, family = self.model.distribution, self.distribution.replace("_", " ")
        zero = "Zero hurdle" if distribution.is_hurdle else "Zero-inflation"
        first = f"\nCount model coefficients ({family} with log link):"
        second = f"\n{zero} model coefficients (binomial with {distribution.zero_link} link):"
        return table_of(self, "mean", first), table_of(self, "zero", second)

    def _theta_lines(self, opening: str = "Theta = ", closing: str = " ") -> list[Block]:
        if self.theta is None:
            return []
        return [Line(opening, Figure("Theta", self.theta, number(r_round(self.theta, 4))), closing)]

    def blocks(self) -> Sequence[Block]:
        count, zero = self._tables()
        return [*self._opening(), *count.brief(), *self._theta_lines(), *zero.brief(), Line()]

    def summary(self) -> Summary:
        """Return pscl's ``summary``."""
        (count, zero), theta_lines = self._tables(), self._theta_lines()
        if self.log_dispersion:
            count = count.adding("Log(theta)", *self.log_dispersion)
        if self.model.distribution.is_hurdle:
            zero = zero._replace(heading=zero.heading.lstrip())
            theta_lines = self._theta_lines("Theta: count = ", "")
        printout = [
            *self._opening(),
            Line("\nPearson residuals:"),
            vector_grid(QUARTILES, quartiles_of(self.residuals("pearson")), 4),
            *table_blocks([count, zero]),
            Line(),
            *theta_lines,
            Line(f"Number of iterations in Newton optimization: {self.iterations} "),
            likelihood_line(self),
        ]
        return Summary(self.tidy(), printout)
