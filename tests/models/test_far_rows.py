"""GLMs in which one far row leads IRLS astray: each must still reach the true maximum."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import modsel as ms
from modsel.conventions import Conventions

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LOG_LIKELIHOODS = {
    "logit": lambda y, eta: -np.logaddexp(0, (1 - 2 * y) * eta),
    "probit": lambda y, eta: special.log_ndtr((2 * y - 1) * eta),
    "cloglog": lambda y, eta: np.where(y, np.log(-np.expm1(-np.exp(eta))), -np.exp(eta)),
    "log": lambda y, eta: y * eta - np.exp(eta) - special.gammaln(y + 1),
}


def with_outlier(far, counts):
    rng = np.random.default_rng(1)
    x, z = rng.normal(size=(2, 3000))
    mean = np.exp(2 + x) * rng.gamma(9, 1 / 9, 3000)
    y = rng.poisson(mean) if counts else 1 * (rng.random(3000) < special.expit(2 * x))
    x[0], y[0] = far, far < 0
    return {"y": y, "x": x, "z": z}


@pytest.mark.parametrize("far", [-15, -90, -400, 15])
@pytest.mark.parametrize("link", LOG_LIKELIHOODS)
def test_the_fit_is_the_true_maximum(link, far):
    data, family = with_outlier(far, link == "log"), "poisson" if link == "log" else "binomial"
    fit = ms.glm("y ~ x", data, family, link)

    def misfit(coef):
        return -LOG_LIKELIHOODS[link](data["y"], coef[0] + coef[1] * data["x"]).sum()

    best = optimize.minimize(misfit, 0.9 * fit.estimates, method="Nelder-Mead")
    assert_allclose([-fit.loglik, misfit(fit.estimates)], best.fun, atol=1e-3)
    assert_allclose(np.square(fit.residuals()).sum(), fit.deviance)
    scores = dict(ms.dredge(fit.update("~ . + z")).table.select("model", "loglik").rows())
    assert scores["x"] == pytest.approx(fit.loglik, abs=1e-3)


def test_theta_is_found_from_a_first_guess_next_to_zero():
    data = with_outlier(-150, counts=True)
    fit = ms.glm_nb("y ~ x", data)
    assert fit.theta == pytest.approx(9, rel=0.2)
    rest = stats.nbinom.logpmf(data["y"], fit.theta, 1 / (1 + fit.fitted / fit.theta))[1:]
    assert fit.loglik == pytest.approx(rest.sum() + fit.linear_predictor[0], abs=1e-3)


def test_following_r_keeps_its_cap_and_says_so():
    data, as_r = with_outlier(-90, counts=False), Conventions(as_r=True)
    capped = ms.glm("y ~ x", data, "binomial", conventions=as_r)
    lost = np.log(np.finfo(float).eps) - capped.linear_predictor[0]
    assert capped.loglik - lost == pytest.approx(ms.glm("y ~ x", data, "binomial").loglik)
    assert "next to impossible" in as_r.cautions[0]


def test_the_dispersion_is_still_that_of_the_pearson_residuals():
    fit = ms.glm("y ~ x", with_outlier(-50, counts=True), "quasipoisson")
    assert_allclose(fit.dispersion, np.square(fit.residuals("pearson")).sum() / fit.df_residual)


def test_a_finite_theta_is_found_behind_a_poisson_fit_that_bends_to_one_count():
    y = [0, 1, 0, 0, 0, 4, 36, 2]
    x = np.array([-0.94, 1.21, -2.04, 0.72, -0.94, 1.32, 1.93, 0.13])
    z = np.array([1.22, -0.11, -0.48, 0.27, 1.15, -0.55, 0.49, -1.95])
    fit = ms.glm_nb("y ~ x + z", {"y": y, "x": x, "z": z})

    def misfit(p):
        theta, mean = np.exp(p[0]), np.exp(p[1] + p[2] * x + p[3] * z)
        return -stats.nbinom.logpmf(y, theta, theta / (theta + mean)).sum()

    best = optimize.minimize(misfit, np.zeros(4))
    assert_allclose([np.log(fit.theta), -fit.loglik], [best.x[0], best.fun], atol=1e-3)
    scores = dict(ms.dredge(fit, criterion="aic").table.select("model", "loglik").rows())
    assert scores["x + z"] == pytest.approx(fit.loglik)
