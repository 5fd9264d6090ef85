"""`glmer` where the slope within the groups contradicts that between them."""

import numpy as np
import polars as pl
import pytest
from scipy import special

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


def conflicting(family, seed):
    rng, g = np.random.default_rng(seed), np.arange(300) // 15
    between, within = rng.normal(size=20)[g], rng.normal(size=300)
    eta = 0.6 * within - 1.2 * between
    if family.endswith("binomial"):
        share = special.expit(eta)
        share = share if family == "binomial" else rng.beta(40 * share, 40 - 40 * share)
        y = rng.binomial(30, share)
    elif family == "Gamma":
        y = np.exp(eta) * rng.gamma(10, 0.1, 300) * (rng.random(300) > 0.3)
    else:
        y = rng.poisson(np.exp(eta))
    return pl.DataFrame({"y": y, "x": between + within / 30, "z": rng.normal(size=300), "g": g})


# The likelihoods are glmmTMB's, with the slope and the standard deviation started at 18.
@pytest.mark.parametrize(
    ("family", "seed", "loglik"),
    [
        ("poisson", 3, -524.477365),
        ("binomial", 3, -753.320878),
        ("betabinomial", 3, -820.353089),
        ("Gamma", 5, -393.163946),
    ],
)
def test_counts_proportions_and_hurdles_reach_the_higher_maximum(family, seed, loglik):
    response = "cbind(y, 30 - y)" if family.endswith("binomial") else "y"
    options = {"link": "log", "zi": "~ 1"} if family == "Gamma" else {}
    fit = ms.glmer(f"{response} ~ x + (1 | g)", conflicting(family, seed), family, **options)
    assert fit.loglik == pytest.approx(loglik, abs=1e-5)
    ranked = ms.dredge(fit.update("~ . + z")).table
    assert ranked.filter(model="x")["loglik"][0] == pytest.approx(loglik, abs=1e-5)


@pytest.mark.parametrize(
    ("response", "family"), [("y", "poisson"), ("cbind(y, 30 - y)", "binomial")]
)
def test_quadrature_reaches_the_higher_maximum_too(response, family):
    fit = ms.glmer(f"{response} ~ x + (1 | g)", conflicting(family, 3), family, nagq=9)
    assert fit.estimates[1] == pytest.approx(18, rel=0.1)


def test_a_few_large_groups_do_not_excuse_wide_effects_among_many_of_one_outcome():
    # Most rows have both outcomes. The approximation peaks at an SD far above the true one of 3.
    rng, g = np.random.default_rng(0), np.repeat(np.arange(81), [120] + [1] * 80)
    effects, trials = np.append(0, 3 * rng.normal(size=80) - 3), np.where(g == 0, 10, 1)
    data = {"y": rng.binomial(trials, special.expit(effects[g])), "n": trials, "g": g}
    with pytest.raises(ms.ModselError, match="nearly separate"):
        ms.glmer("cbind(y, n - y) ~ 1 + (1 | g)", data, "binomial")


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_a_level_may_have_next_to_no_weight(seed):
    rng, g = np.random.default_rng(seed), np.arange(60) // 6
    x, kind = rng.normal(size=60), rng.choice(list("abc"), 60)
    y = rng.poisson(np.exp(1 + x / 2 + rng.normal(size=10)[g]))
    data = pl.DataFrame(
        {"y": y, "x": x, "kind": kind, "g": g, "w": np.where(kind == "b", 1e-30, 1)}
    )
    with pytest.warns(ms.ModselWarning, match="`kindb` cannot be estimated"):
        fit = ms.glmer("y ~ x + kind + (1 | g)", data, "poisson", weights="w")
    without = ms.glmer("y ~ x + kind + (1 | g)", data.filter(kind != "b"), "poisson")
    assert fit.loglik == pytest.approx(without.loglik, abs=1e-6)
