"""Quadrature for zero-inflated models in which some groups have only zeros."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import modsel as ms

FORMULA = "y ~ x + (1 | g)"
#: From R: each group's likelihood by `integrate`, maximised by `nlminb` and Newton steps on
#: numDeriv's derivatives. The log-likelihood, the coefficients and their standard errors.
EXACT = {
    4: (-119.7113085, [1.6167693, 0.4110140, 0.0252473], [0.3315225, 0.1212761, 0.2929054]),
    6: (-104.4144691, [1.4127615, 0.4255357, 0.2092604], [0.3864238, 0.1052896, 0.3178448]),
}


def half_zeros(seed):
    rng = np.random.default_rng(seed)
    x, g = rng.standard_normal(60), np.arange(60) % 20
    y = rng.poisson(np.exp(1.5 + 0.4 * x + rng.standard_normal(20)[g]))
    return {"y": y * (rng.random(60) < 0.5), "x": x, "g": g.astype(str)}


@pytest.mark.parametrize("seed", EXACT)
def test_quadrature_finds_the_exact_maximum_where_laplace_is_refused(seed):
    data, (loglik, estimates, errors) = half_zeros(seed), EXACT[seed]
    with pytest.raises(ms.ModselError, match="nagq=25"):
        ms.glmer(FORMULA, data, "poisson", zi="~ 1")

    fit = ms.glmer(FORMULA, data, "poisson", zi="~ 1", nagq=25)

    assert fit.loglik == pytest.approx(loglik, abs=1e-6)
    assert_allclose(fit.estimates, estimates, atol=1e-5, rtol=0)
    assert_allclose(fit.std_errors, errors, rtol=1e-4)
    assert ms.dredge(fit).table["loglik"].max() == pytest.approx(loglik, abs=1e-6)
