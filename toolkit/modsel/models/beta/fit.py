"""A fitted beta regression, and betareg's printouts of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
import scipy

from modsel.data.frames import Data
from modsel.display.blocks import Block, Column, Line, Vector
from modsel.display.numbers import fmt, rounded
from modsel.display.tables import frame_of
from modsel.errors import check_choice
from modsel.models.fit import Residual
from modsel.models.laplace.fit import LaplaceFit
from modsel.models.summary import Summary, quartiles_of
from modsel.models.two_part.layout import (
    QUARTILES,
    CoefficientTable,
    four_digits,
    likelihood_line,
    opening_blocks,
    table_blocks,
    table_of,
)
from modsel.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class BetaFit(LaplaceFit):
    """A fit from ``betareg``."""

    @property
    def phi(self) -> float | None:
        """The precision, if it is the same in every row."""
        return float(np.exp(self.log_dispersion[0])) if self.log_dispersion else None

    @property
    def pseudo_r_squared(self) -> float:
        """The squared correlation of the linear predictor and the linked response."""
        weights = self.observed.weights
        counted = weights > 0
        eta, linked = self.predictors(None)[0][counted], self.link(self.observed.y[counted])
        if np.ptp(eta) == 0:
            return np.nan
        products = np.cov(eta, linked, aweights=weights[counted])
        return float(products[0, 1] ** 2 / products[0, 0] / products[1, 1])

    @property
    def overall(self) -> dict[str, float]:
        return {"pseudo_r_squared": self.pseudo_r_squared} | ({"phi": self.phi} if self.phi else {})

    def predict_parts(self, newdata: Data | None = None) -> pl.DataFrame:
        """Predict the ``mean``, ``precision`` and ``variance`` of new rows, or else the fitted."""
        mean = self.mean(newdata, "response").value
        precision = np.exp(self.predictors(newdata)[2]) + np.zeros(len(mean))
        return frame_of(
            mean=mean, precision=precision, variance=mean * (1 - mean) / (1 + precision)
        )

    def residuals(self, kind: Residual | Literal["quantile"] | None = None) -> Floats:
        """Return residuals of one of betareg's kinds: quantile, pearson, deviance or response.

        The default, ``"quantile"``, is standard normal if the model is right.
        """
        kind = kind or "quantile"
        check_choice("kind", kind, ["quantile", "pearson", "deviance", "response"])
        if kind in ("pearson", "response"):
            return super().residuals(kind)
        y, mu, phi = self.observed.y, self.fitted, np.exp(self.predictors(None)[2])
        a, b = mu * phi, (1 - mu) * phi
        with np.errstate(all="ignore"):
            if kind == "quantile":
                # Each tail is taken from its own end, so that a far outlier stays finite.
                tail = scipy.special.betainc(*np.where(y < mu, (a, b, y), (b, a, 1 - y)))
                found = np.where(y < mu, 1.0, -1.0) * scipy.special.ndtri(tail)
            else:
                gain = scipy.special.betaln(a, b) - scipy.special.betaln(y * phi, (1 - y) * phi)
                gain += (y - mu) * phi * scipy.special.logit(y)
                found = np.copysign(np.sqrt(2 * np.abs(gain)), y - mu)
            weights = self.observed.weights
            return np.where(weights > 0, found * np.sqrt(weights), 0.0)

    def _tables(self) -> tuple[CoefficientTable, CoefficientTable]:
        mean = table_of(self, "mean", f"\nCoefficients (mean model with {self.link.name} link):")
        heading = "\nPhi coefficients (precision model with {} link):"
        if "dispersion" in self.parameters.parts:
            return mean, table_of(self, "dispersion", heading.format("log"))
        assert self.log_dispersion
        phi, error = np.exp(self.log_dispersion[:1]), self.log_dispersion[1]
        return mean, CoefficientTable(heading.format("identity"), ["(phi)"], phi, phi * error)

    def blocks(self) -> Sequence[Block]:
        mean, precision = self._tables()
        opening = opening_blocks(self, "betareg", {}, self.link.name)
        return [*opening, *mean.brief(), *precision.brief(), Line()]

    def summary(self) -> Summary:
        """Return betareg's ``summary``."""
        quartiles, share = quartiles_of(self.residuals("quantile")), self.pseudo_r_squared
        printout = [
            *opening_blocks(self, "betareg", {}, self.link.name),
            Line("\nQuantile residuals:"),
            Vector(QUARTILES, Column("", fmt(rounded(quartiles, 4)), quartiles)),
            *table_blocks(self._tables()),
            Line("\nType of estimator: ML (maximum likelihood)"),
            likelihood_line(self),
            *[Line("Pseudo R-squared: ", *four_digits("Pseudo R-squared", share))] * (share >= 0),
            Line(f"Number of iterations: {self.iterations} (Newton) "),
        ]
        return Summary(self.tidy(), printout)
