"""The quick ways to a candidate's likelihood agree with fitting it."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import modsel as ms
from modsel.models.classical import term_tests
from modsel.numerics.glm import nearby
from modsel.numerics.glm.distributions import draw
from modsel.numerics.glm.families import Binomial, Response
from modsel.numerics.glm.links import LINKS
from modsel.numerics.search import linear_solver, sweeping

TERMS = "a + b + c + f + offset(o)"


@pytest.fixture(scope="module")
def data():
    rng, rows = np.random.default_rng(2), 1000
    a, b, c, o = rng.normal(size=(4, rows))
    eta = 0.7 * a - 0.3 * b + 0.1 * o
    return pl.DataFrame(
        {
            "a": a,
            "b": 50 + b,
            "c": c + a,
            "o": 0.1 * o,
            "f": rng.choice(list("uvw"), rows),
            "w": rng.integers(0, 4, rows),
            "event": rng.random(rows) < 1 / (1 + np.exp(-eta)),
            "count": rng.poisson(np.exp(1 + eta)),
            "clumped": rng.poisson(rng.gamma(2, np.exp(1 + eta) / 2)),
        }
    )


MODELS = [("event", "binomial"), ("count", "poisson"), ("clumped", "negbin")]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(("response", "family"), MODELS)
def test_candidates_score_as_their_own_fits(response, family, weights, data):
    fit = ms.glm(f"{response} ~ {TERMS}", data, family, weights=weights)
    solver = fit.solver()
    masks = np.array(
        [[1, 1, 1, 1, 1, 1], [1, 0, 1, 1, 0, 0], [1, 1, 0, 0, 1, 1], [1, 0, 0, 0, 0, 0]], bool
    )
    start = solver._warm_start(masks[0], len(masks))
    deviance, loglik = solver._short_cut(masks, start)

    formulas = ["~ .", "~ . - a - f", "~ . - b - c", "~ . - a - b - c - f"]
    fits = [fit.update(formula) for formula in formulas]
    assert_allclose(loglik, [own.loglik for own in fits], rtol=1e-11)
    assert_allclose(deviance, [own.deviance for own in fits], rtol=1e-7)


def test_joint_coefficients_are_those_of_glm_nb(data):
    fit = ms.glm_nb(f"clumped ~ {TERMS}", data)
    assert_allclose(fit.solver().joint.coefficients(np.ones(6, bool)), fit.estimates, rtol=1e-5)


@pytest.mark.parametrize(("response", "family"), MODELS[:2])
def test_profiles_and_steps_agree_with_irls(response, family, data, monkeypatch):
    def answers():
        fit = ms.glm(f"{response} ~ {TERMS}", data, family)
        step = ms.step_aic(fit.update("~ . - a - b"), upper="~ a * b + c + f")
        return fit.confint().table.select("lower", "upper").to_numpy(), step.trace

    limits, trace = answers()
    monkeypatch.setattr(nearby, "LEAST_ROWS", 10**9)
    assert_allclose(limits, answers()[0], rtol=1e-8)
    assert trace == answers()[1]


@pytest.mark.parametrize("type", [2, 3])
def test_marginal_tests_agree_with_refits(type, data, monkeypatch):
    aliased = " + I(2 * o)" if type == 2 else ""
    fit = ms.lm(f"count ~ (a + b + c + f)^2 + o{aliased}", data)
    found = ms.anova(fit, type=type).table.drop("term").to_numpy()
    monkeypatch.setattr(term_tests, "_FEW_TERMS", 100)
    assert_allclose(found, ms.anova(fit, type=type).table.drop("term").to_numpy(), rtol=1e-7)


@pytest.mark.parametrize("noise", [1, 1e-4])
@pytest.mark.parametrize("rows", [25, 400])
def test_sweeps_agree_with_solving_afresh(rows, noise, monkeypatch):
    rng = np.random.default_rng(3)
    wide = pl.DataFrame(rng.normal(size=(rows, 40)) + 10).with_columns(
        y=pl.col("column_0") - pl.col("column_5") + pl.Series(rng.normal(0, noise, rows)),
        copy=pl.col("column_0") + pl.col("column_1"),
        f=pl.Series(rng.choice(list("uvwz"), rows)),
    )

    def answers():
        found = ms.select(wide, "y ~ .", search="stepwise")
        tables = found.search.models.table.sort("model"), found.average.table
        return [
            table.select(pl.selectors.float() - pl.selectors.starts_with("cum")).to_numpy()
            for table in tables
        ]

    afresh = answers()
    monkeypatch.setattr(linear_solver, "FEW_COLUMNS", 10)
    monkeypatch.setattr(sweeping, "_SAVED_UP", 7)
    for ours, theirs in zip(answers(), afresh, strict=True):
        assert_allclose(ours, theirs, rtol=1e-6, atol=1e-11)


@pytest.mark.parametrize("terms", ["a + b + c + f + o", "0 + f + a + c + o", "a * f + b:f + c"])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_stepwise_ranking_has_the_likelihoods_of_its_fits(family, terms, data):
    models = ms.select(data, f"count ~ {terms}", family=family, search="stepwise").models
    assert len(set(models)) == len(models) > 3
    assert_allclose(models.table["loglik"], [models[name].loglik for name in models], rtol=1e-10)


def test_binary_draws_are_those_of_the_binomial_sampler():
    mu = np.random.default_rng(1).random(200)
    response, family = Response(np.zeros(200), np.ones(200)), Binomial(LINKS["logit"])
    drawn = draw(family, response, mu, 1.0, np.random.default_rng(2), 30)
    assert np.array_equal(drawn, np.random.default_rng(2).binomial(1, mu, (30, 200)))
