"""A zero-inflated likelihood can have a second, higher maximum at a steep zero part."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import modsel as ms

pytestmark = pytest.mark.filterwarnings("ignore::modsel.ModselWarning")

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


def counts_that_end_in_zeros(zeros, inflation):
    """Return Poisson counts, and the likelihood of a step after the last positive one."""
    rng = np.random.default_rng(2)
    x, z = rng.standard_normal(120), np.sort(rng.standard_normal(120))
    y = rng.poisson(np.exp(0.3 * x)) * (rng.random(120) > inflation)
    y[-zeros - 1 :] = [1] + [0] * zeros
    limit = ms.glm("y ~ x", {"y": y[:-zeros], "x": x[:-zeros]}, "poisson").loglik
    return {"y": y, "x": x, "z": z}, limit


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_a_climb_that_runs_to_a_step_has_the_likelihood_of_the_rows_before_it(link):
    data, limit = counts_that_end_in_zeros(30, 0.0)

    with pytest.warns(ms.ModselWarning, match="sheer step: it sets 30 of the zeros apart"):
        fit = ms.zeroinfl("y ~ x | z", data, link=link)

    assert fit.loglik == pytest.approx(limit, abs=1e-6)
    assert np.isfinite(fit.estimates).tolist() == [True, True, False, False]


def test_a_few_zeros_at_the_end_of_a_range_do_not_replace_a_maximum():
    data, limit = counts_that_end_in_zeros(2, 0.25)

    fit = ms.zeroinfl("y ~ x | z", data)

    assert fit.loglik < limit - 0.1
    assert (fit.std_errors < 5).all()
    assert ms.dredge(fit).table["loglik"].max() == pytest.approx(fit.loglik, abs=1e-5)


@pytest.mark.parametrize("zero_part", ["0 + offset(exposure)", "0 + year"])
def test_a_zero_part_with_no_column_to_be_steep_along_is_fitted(zero_part):
    data = {
        "y": [0, 2, 1, 0, 3, 2, 0, 4, 1, 2, 0, 3],
        "exposure": [-1.0, -0.5] * 6,
        "year": list(range(2001, 2013)),
    }
    # The counts vary less than Poisson's, so the negative binomial ends at that limit.
    wider = ms.zeroinfl(f"y ~ 1 | {zero_part}", data, family="negbin")
    poisson = ms.zeroinfl(f"y ~ 1 | {zero_part}", data)
    assert wider.likelihood.value == pytest.approx(poisson.likelihood.value, abs=1e-4)


def test_best_subsets_finds_a_step_that_fits_better_than_the_models_that_contain_it():
    rng = np.random.default_rng(193)
    x, z, w = rng.standard_normal((3, 50))
    data = {"y": rng.poisson(np.exp(0.4 * x)) * (rng.random(50) > 0.15), "x": x, "z": z, "w": w}
    fit = ms.zeroinfl("y ~ x + z + w", data)

    best = ms.dredge(fit).table.row(0, named=True)

    assert best["loglik"] > fit.loglik
    assert ms.best_subsets(fit).table["aicc"][0] == pytest.approx(best["aicc"])


@pytest.mark.parametrize(
    ("seed", "loglik", "zero_part"),
    # From tightly converged pscl: the highest finite maximum that 40 random starts reach.
    [
        (60, -297.7866062, [-8.698979, 1.137954, -3.134812]),
        (147, -304.5644127, [-17.475165, 0.986152, 8.247344]),
        (177, -300.9370312, [-9.424329, 1.619730, -2.810674]),
        (215, -293.5811394, [-11.114016, -4.680747, 0.185327]),
        (403, -286.6551062, [-13.025465, 3.186804, -2.649075]),
        (766, -279.3286549, [-98.775384, 28.704845, 37.491175]),
    ],
)
def test_starts_that_run_to_a_step_do_not_hide_the_highest_maximum(seed, loglik, zero_part):
    rng = np.random.default_rng(seed)
    x, z = rng.standard_normal((2, 200))
    data = {"y": rng.poisson(np.exp(0.3 + 0.3 * x)), "x": x, "z": z}

    fit = ms.zeroinfl("y ~ x | x + z", data)

    assert fit.loglik == pytest.approx(loglik, abs=1e-6)
    assert fit.estimates[2:] == pytest.approx(zero_part, abs=1e-4)
    candidates = ms.dredge(fit).table
    assert candidates.sort("k")["loglik"][-1] == pytest.approx(loglik, abs=1e-5)
