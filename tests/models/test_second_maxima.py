"""Small samples whose likelihood has a higher maximum than the one that a first climb reaches."""

import numpy as np
import pytest
from scipy import optimize, stats

import modsel as ms

pytestmark = pytest.mark.filterwarnings("ignore::modsel.ModselWarning")


def grouped_counts(seed, rows, groups, intercept, kept=1.0):
    rng = np.random.default_rng(seed)
    x, g = rng.standard_normal(rows), np.arange(rows) % groups
    y = rng.poisson(np.exp(intercept + 0.5 * x + rng.standard_normal(groups)[g]))
    return {"y": y * (rng.random(rows) < kept), "x": x, "g": g.astype(str)}


def test_a_variance_of_zero_is_found_beside_a_lower_maximum():
    data = {
        "y": list(map(int, "010000001000000000002101000200")),
        "x": np.array(
            [
                [0, -149, -13, -235, -205, -41, -65, 76, 12, 37, -93, 62, 12, 40, -161],
                [-149, 55, -289, -68, 16, 250, -6, -101, 243, -18, -116, 55, -37, 5, -26],
            ]
        ).ravel(),
        "f": list("bccccbcccacbbbbacacaacbcaacbbb"),
        "g": list("jiahcddehciegbcfgjfgaehbijbdaf"),
        "h": list("edddedbcbecaaecebdbcaecdabbedd"),
    }
    fit = ms.glmer("y ~ x + f + (1 | g / h)", data, "poisson")
    assert fit.loglik == pytest.approx(ms.glm("y ~ x + f", data, "poisson").loglik, abs=1e-6)


def test_groups_and_extra_zeros_take_the_place_of_overdispersion():
    data = grouped_counts(41, 30, 10, 0.5, kept=0.5)
    poisson, negbin = (
        ms.glmer("y ~ x + (1 | g)", data, family, zi="~ 1") for family in ("poisson", "negbin")
    )
    assert negbin.loglik == pytest.approx(poisson.loglik, abs=1e-6)


def test_a_steep_mean_takes_the_place_of_extra_zeros():
    data = grouped_counts(81, 20, 20, -1.5, kept=0.5)
    y, x = data["y"], data["x"]

    def misfit(b):
        counted = stats.poisson.logpmf(y, np.exp(b[0] + b[1] * x))
        either = np.logaddexp(counted, np.where(y == 0, b[2], -np.inf))
        return (np.logaddexp(0, b[2]) - either).sum()

    climbs = [-optimize.minimize(misfit, [-1, slope, 0]).fun for slope in (-4, 0, 4)]

    assert np.ptp(climbs) > 0.01
    assert ms.zeroinfl("y ~ x | 1", data).loglik == pytest.approx(max(climbs), abs=1e-4)
