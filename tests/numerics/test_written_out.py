"""Derivatives that are written out equal those that the families' series give."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from modsel.numerics.laplace.beta import BetaObjective
from modsel.numerics.laplace.distribution import Distribution, RowLikelihood
from modsel.numerics.laplace.families import FAMILIES
from modsel.numerics.laplace.objective import Part
from modsel.numerics.laplace.written_out import COUNT_FAMILIES

MODELS = [
    ("beta", "logit", None),
    *((name, "log", "zero") for name in COUNT_FAMILIES),
    *((name, "log", "positive") for name in COUNT_FAMILIES[2:]),
]


@pytest.mark.parametrize(("name", "link", "zero_part"), MODELS)
@settings(max_examples=10)
@given(seed=st.integers(0, 999), spread=st.sampled_from([1, 6]), width=st.sampled_from([1, 120]))
def test_they_equal_the_series(name, link, zero_part, seed, spread, width):
    rng = np.random.default_rng(seed)
    y = rng.poisson(2.0, (1, 120)).astype(float) if zero_part else rng.uniform(size=(1, 120))
    predictors = [rng.normal(0, spread, (3, size)) for size in (120, width, width)]
    rows = RowLikelihood(Distribution(FAMILIES[name], link, zero_part), y)

    with np.errstate(all="ignore"):
        quick, series = rows.derivatives(predictors, 2), rows.derivatives(predictors, 3)
        if name == "beta":
            parts = [Part(predictor) for predictor in predictors]
            # Each of the three models picks its own row of each part.
            quick = BetaObjective(rows, parts).derivatives(np.tile(np.eye(3), 3), np.arange(3))

    second_order = [key for key in series if key % 16 + key // 16 % 16 + key // 256 <= 2]
    assert len(quick) < len(series) and set(quick) <= set(second_order)
    for key in second_order:
        assert_allclose(quick.get(key, 0.0), series[key], rtol=1e-6, atol=1e-6, err_msg=str(key))


@pytest.mark.parametrize("step", [1e-8, 1e-3])
def test_the_expected_information_is_that_of_the_point_asked_for(step):
    rng = np.random.default_rng(1)
    rows = RowLikelihood(Distribution(FAMILIES["beta"], "logit"), rng.uniform(size=(1, 200)))
    parts = [Part(rng.normal(size=(width, 200))) for width in (2, 0, 2)]
    used, at = BetaObjective(rows, parts), rng.normal(size=(1, 4))
    used.derivatives(at - step, np.arange(1))
    fresh = BetaObjective(rows, parts).expected_information(at)
    assert_allclose(used.expected_information(at), fresh, atol=1e-7 * fresh.max(), rtol=0)
