"""An uncorrelated slope on a variable far from 0, whose likelihood has two maxima."""

import numpy as np
import pytest
import scipy

import modsel as ms

pytestmark = pytest.mark.filterwarnings("ignore:The fit is singular")

SITE, YEAR = np.arange(12).repeat(10), np.tile(np.arange(2000.0, 2010.0), 12)
TRENDS = np.random.default_rng(1).normal(size=12)[SITE] * (YEAR - YEAR.mean())


def test_lmer_finds_the_maximum_at_which_the_slopes_differ():
    y = 5 * TRENDS + np.random.default_rng(2).normal(size=120)
    # This is the likelihood at about the true values, so no maximum can be lower.
    years = YEAR[:10]
    covariance = 25 * (2000**2 + np.outer(years, years)) + np.eye(10)
    whitened = np.linalg.solve(root := np.linalg.cholesky(covariance), y.reshape(12, 10).T)
    floor = scipy.stats.norm.logpdf(whitened).sum() - 12 * np.log(root.diagonal()).sum()

    fit = ms.lmer("y ~ year + (year || site)", {"y": y, "year": YEAR, "site": SITE}, reml=False)

    assert floor < fit.loglik < floor + 10
    assert ms.dredge(fit).table["loglik"].max() == pytest.approx(fit.loglik)


def test_lmer_fits_where_rounding_hides_the_slopes_within_groups():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x, z, y = rng.normal(size=(3, 120))
        data = {"y": y, "x": 2000 + x / 5, "z": z, "site": SITE}

        fit = ms.lmer("y ~ x + z + (x || site)", data, reml=False)

        assert fit.loglik > ms.lm("y ~ x + z", data).loglik - 1e-6


def test_glmer_finds_that_maximum_too():
    y = np.random.default_rng(2).poisson(np.exp(4 + TRENDS / 3))
    data = {"y": y, "year": YEAR, "site": SITE}

    fit = ms.glmer("y ~ year + (year || site)", data, "poisson")

    assert fit.loglik > ms.glmer("y ~ year + (1 | site)", data, "poisson").loglik + 100


def test_binomial_effects_that_become_huge_are_put_down_to_the_slope():
    y = np.random.default_rng(2).binomial(50, scipy.special.expit(TRENDS / 2))
    data = {"y": y, "year": YEAR, "site": SITE}

    with pytest.raises(ms.ModselError, match="Centre the slope's variable"):
        ms.glmer("cbind(y, 50 - y) ~ year + (year || site)", data, "binomial")
