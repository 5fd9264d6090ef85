"""`glmer` where the slope within the groups contradicts that between them."""

import numpy as np
import polars as pl
import pytest

import modsel as ms


@pytest.mark.parametrize("family", ["Gamma", "negbin"])
def test_the_higher_maximum_follows_the_slope_within_the_groups(family):
    rng, g = np.random.default_rng(1), np.arange(320) // 8
    between, within = rng.normal(size=40)[g], rng.normal(size=320)
    y = np.exp(2 + within - 1.5 * between) * rng.gamma(10, 0.1, 320)
    y = rng.poisson(y) if family == "negbin" else y
    data = pl.DataFrame({"y": y, "x": between + within / 10, "z": rng.normal(size=320), "g": g})
    fit = ms.glmer("y ~ x + (1 | g)", data, family, link="log")
    assert fit.estimates[1] == pytest.approx(10, rel=0.1)
    ranked = ms.dredge(fit.update("~ . + z")).table
    assert ranked.filter(model="x")["loglik"][0] == pytest.approx(fit.loglik)
