"""A zero-inflated likelihood can have a second, higher maximum at a steep zero part."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import modsel as ms

TRUTH = np.array([-1.0, 0.3, -3.0, 8.0])


def sparse_counts(seed):
    rng = np.random.default_rng(seed)
    x, z = rng.standard_normal((2, 80))
    present = rng.random(80) > special.expit(TRUTH[2] + TRUTH[3] * z)
    return {"y": rng.poisson(np.exp(TRUTH[0] + TRUTH[1] * x)) * present, "x": x, "z": z}


def misfit(b, y, x, z):
    structural = special.expit(b[2] + b[3] * z)
    counted = stats.poisson.pmf(y, np.exp(b[0] + b[1] * x))
    return -np.log(structural * (y == 0) + (1 - structural) * counted).sum()


def test_the_fit_and_its_candidate_are_as_high_as_a_climb_from_the_truth():
    data = sparse_counts(165)
    climbed = -optimize.minimize(misfit, TRUTH, tuple(data.values())).fun

    fit = ms.zeroinfl("y ~ x | z", data)

    assert fit.loglik > climbed - 1e-5
    assert ms.dredge(fit).table["loglik"].max() == pytest.approx(fit.loglik, abs=1e-5)
