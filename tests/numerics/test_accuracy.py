"""Accuracy against NIST's certified values, and at awkward scales."""

import json
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import modsel as ms

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST += [f"Wampler{i}" for i in range(1, 6)]


def digits(got, certified):
    errors = [
        abs(Fraction(a) - Fraction(b)) / (abs(Fraction(b)) or 1)
        for a, b in zip(got, certified, strict=True)
    ]
    return -np.log10(float(max(errors)) + 1e-17)


def nist(shared, name):
    certified = json.loads((shared / "nist" / "certified.json").read_text())[name]
    return pl.read_csv(shared / "nist" / f"{name}.csv", infer_schema_length=None), certified


@pytest.mark.parametrize("name", NIST)
def test_certified_digits(shared, name):
    data, certified = nist(shared, name)
    fit = ms.lm(certified["formula"], data)
    wanted = 7 if name == "Filip" else 13
    assert digits(fit.estimates, certified["coef"]) >= wanted
    assert digits(fit.std_errors, certified["se"]) >= wanted


@pytest.mark.parametrize("lazy", [False, True])
def test_a_large_ill_conditioned_fit_is_refined_too(shared, lazy):
    data, certified = nist(shared, "Wampler5")
    copies = pl.concat([data] * 10_000, rechunk=True)
    fit = ms.lm(certified["formula"], copies.lazy() if lazy else copies)
    assert digits(fit.estimates, certified["coef"]) >= 13


@pytest.fixture
def data():
    rng = np.random.default_rng(5)
    # Sixty-fourths stay exact when a large offset is added.
    x, z = rng.integers(-200, 200, (2, 60)) / 64
    y = 1 + x - z / 2 + rng.normal(size=60)
    return pl.DataFrame({"x": x, "z": z, "y": y, "hit": y > 1, "w": rng.uniform(0.5, 2, 60)})


FITTERS = {
    "lm": lambda data: ms.lm("y ~ x + z", data),
    "weighted": lambda data: ms.lm("y ~ x + z", data, weights="w"),
    "logistic": lambda data: ms.glm("hit ~ x + z", data, "binomial"),
}


@pytest.mark.parametrize("kind", FITTERS)
@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
def test_a_predictors_units_change_only_its_coefficient(data, kind, scale, shift):
    plain = FITTERS[kind](data)
    moved = FITTERS[kind](data.with_columns(pl.col("x") * scale + shift))
    assert_allclose(moved.estimates[1:] * [scale, 1], plain.estimates[1:], rtol=1e-12)
    assert_allclose(moved.std_errors[1:] * [scale, 1], plain.std_errors[1:], rtol=1e-12)
    assert_allclose(ms.vif(moved).table["vif"], ms.vif(plain).table["vif"], rtol=1e-12)
    assert_allclose(ms.dredge(moved).table["aicc"], ms.dredge(plain).table["aicc"], rtol=1e-9)


@pytest.mark.parametrize("family", ["gaussian", "Gamma", "inverse.gaussian"])
@pytest.mark.parametrize("scale", [1e-20, 1e-12, 1e12])
def test_the_responses_units_do_not_stop_irls_early(data, family, scale):
    data = data.with_columns(y=(pl.col("y") / 4).exp())
    plain = ms.glm("y ~ x + z", data, family, "log")
    scaled = ms.glm("y ~ x + z", data.with_columns(pl.col("y") * scale), family, "log")
    assert_allclose(scaled.estimates[1:], plain.estimates[1:], rtol=1e-4)
    assert_allclose(scaled.std_errors, plain.std_errors, rtol=1e-3)


def test_whole_numbers_do_not_overflow():
    x = np.array([50_000, 60_000, 70_000, 90_000, 95_000], np.int32)
    fit = ms.lm("y ~ I(x^2) + I(x*x*x*x)", {"x": x, "y": 3 + 2e-9 * x.astype(float) ** 2})
    assert_allclose(fit.estimates[:2], [3, 2e-9], rtol=1e-12)


@pytest.mark.parametrize("correlation", [0.0, 0.9999999])
def test_a_large_fit_agrees_with_householder_qr(correlation):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(300_000, 8))
    x[:, 1] = correlation * x[:, 0] + np.sqrt(1 - correlation**2) * x[:, 1]
    y = x.sum(axis=1) + rng.normal(size=len(x))
    fit = ms.lm("y ~ .", pl.DataFrame(x).with_columns(y=y))
    q, r = np.linalg.qr(np.column_stack([np.ones(len(x)), x]))
    errors = np.linalg.norm(np.linalg.inv(r), axis=1) * fit.sigma
    assert_allclose(fit.std_errors, errors, rtol=1e-11)
    assert np.abs((fit.estimates - np.linalg.solve(r, q.T @ y)) / errors).max() < 1e-9
