"""Freshly drawn regression problems."""

from typing import NamedTuple

import numpy as np
import polars as pl

import modsel as ms

LEVELS = ["a", "b", "c", "d"]


class Problem(NamedTuple):
    data: pl.DataFrame
    terms: list[str]
    family: str

    @property
    def formula(self) -> str:
        return "y ~ " + " + ".join(self.terms)

    @property
    def r_fit(self) -> str:
        if self.family == "gaussian":
            return f"lm({self.formula}, data, na.action = na.fail)"
        return f"glm({self.formula}, {self.family}, data, na.action = na.fail)"

    def fit(self):
        if self.family == "gaussian":
            return ms.lm(self.formula, self.data)
        return ms.glm(self.formula, self.data, family=self.family)


def draw(
    rng: np.random.Generator,
    rows: int,
    terms: int,
    *,
    family: str = "gaussian",
    mixed: bool = False,
    correlation: float = 0.3,
    spacing: int = 4,
) -> Problem:
    """Draw predictors that correlate with their neighbours; one in ``spacing`` has an effect.

    With ``mixed``, four of the terms are two factors of four levels, ``x1:x2`` and ``x1:f``.
    """
    columns = {"x1": rng.standard_normal(rows)}
    for number in range(2, terms + 1 - 4 * mixed):
        fresh = np.sqrt(1 - correlation**2) * rng.standard_normal(rows)
        columns[f"x{number}"] = correlation * columns[f"x{number - 1}"] + fresh
    signal = sum(rng.choice([-0.4, 0.4]) * column for column in list(columns.values())[::spacing])
    data, labels = pl.DataFrame(columns), list(columns)
    if mixed:
        codes = {name: rng.permutation(rows) % len(LEVELS) for name in "fg"}
        levels = pl.Series(LEVELS, dtype=pl.Enum(LEVELS))
        data = data.with_columns(**{name: levels.gather(code) for name, code in codes.items()})
        signal += 0.2 * codes["f"] * (1 + columns["x1"])
        labels += ["f", "g", "x1:x2", "x1:f"]
    if family == "gaussian":
        response = signal + rng.standard_normal(rows)
    else:
        response = (signal + rng.logistic(size=rows) > 0).astype(float)
    return Problem(data.with_columns(y=pl.Series(response)), labels, family)
