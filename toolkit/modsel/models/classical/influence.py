"""How far each row lies from a fit, and how much it moves it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from modsel.formula.design import Design
from modsel.formula.frame import ModelFrame
from modsel.numerics.arrays import Floats, Ints

_MOST_NAMED = 100_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Influence:
    """What R's influence measures are made of. The leverage of a row that does not count is NaN."""

    deviance_residuals: Floats
    pearson_residuals: Floats
    leverage: Floats
    dispersion: float
    known_dispersion: bool
    deviance: float
    df_residual: int
    rank: int

    @property
    def _freedom(self) -> Floats:
        """1 - leverage, or NaN for a row that decides its own fit."""
        return np.where(self.leverage < 1, 1 - self.leverage, np.nan)

    def standardised(self, residuals: Floats) -> Floats:
        return residuals / np.sqrt((self.dispersion or np.nan) * self._freedom)

    @property
    def studentised(self) -> Floats:
        """Each residual scaled by a fit without its row: exact for ``lm``, Williams's for a GLM."""
        own, freedom = self.deviance_residuals, self._freedom
        squares = own**2 + self.leverage * self.pearson_residuals**2 / freedom
        with np.errstate(divide="ignore", invalid="ignore"):
            if not self.known_dispersion:
                squares /= (self.deviance - own**2 / freedom) / (self.df_residual - 1 or np.nan)
            return np.sign(own) * np.sqrt(squares)

    @property
    def cooks_distance(self) -> Floats:
        squares = self.standardised(self.pearson_residuals) ** 2
        return squares * self.leverage / (self._freedom * (self.rank or np.nan))


def row_namer(frame: ModelFrame) -> Callable[[int], str]:
    """Name rows by the first text column that tells them all apart, or else by number."""
    data = frame.data
    if isinstance(data, pl.DataFrame) and data.height <= _MOST_NAMED:
        for column in data.select(pl.col(pl.String)):
            if not column.has_nulls() and column.n_unique() == data.height:
                return column.item
    return lambda row: str(row + 1)


def balanced_groups(design: Design, leverage: Floats, shown: Ints) -> tuple[Ints, list[str]] | None:
    """Group the rows by their factors' levels, if leverage is the same for all of them."""
    leverage = leverage[shown]
    if np.ptp(leverage) > 1e-10 * leverage.mean():
        return None
    labels = dict.fromkeys(label for term in design.formula.terms for label in term)
    factors = [design.frame.variables[label] for label in labels if label in design.factors]
    if not factors:
        return np.zeros(len(shown), int), ["all rows"]
    codes = [design.frame.values[factor.label][shown] for factor in factors]
    groups = pl.DataFrame(codes).to_struct().rank("dense").to_numpy() - 1
    firsts = np.unique(groups, return_index=True)[1]
    pairs = list(zip(factors, codes, strict=True))
    return groups, [":".join(factor.levels[code[i]] for factor, code in pairs) for i in firsts]
