"""Invented plots with every kind of column, for the tests of searching and resampling."""

import numpy as np
import polars as pl


def survey(rows=48, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((6, rows))
    x[1] += x[0]
    f, g = rng.permutation(rows) % 3, rng.permutation(rows) % 2
    eta = 0.6 * x[0] - 0.3 * x[2] + 0.4 * (f == 1)
    return pl.DataFrame(
        {
            **dict(zip("abcdeh", x, strict=True)),
            "f": np.array(["low", "mid", "top"])[f],
            "g": np.array(["no", "yes"])[g],
            "site": np.arange(rows) // 6,
            "w": rng.uniform(0.5, 2, rows),
            "y": eta + rng.standard_normal(rows),
            "hit": (eta + rng.logistic(size=rows) > 0).astype(int),
            "count": rng.poisson(np.exp(1.5 + eta) * rng.gamma(3, 1 / 3, rows)),
            "mass": np.exp(eta / 2) * rng.gamma(6, 1 / 6, rows),
        }
    )


def wide(rows, terms, seed=0, correlation=0.8):
    """Predictors x0, x1, ... that are correlated with their neighbours, of which three matter."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((terms, rows))
    for j in range(1, terms):
        x[j] = correlation * x[j - 1] + np.sqrt(1 - correlation**2) * x[j]
    columns = {f"x{j}": column for j, column in enumerate(x)}
    return pl.DataFrame({**columns, "y": x[:3].sum(axis=0) + rng.standard_normal(rows)})
