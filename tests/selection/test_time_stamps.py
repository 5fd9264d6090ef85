"""Predictors with a huge offset, whose rounding errors must not change a model's rank."""

import numpy as np
import pytest

import modsel as ms

EPOCH = 1.7e9


@pytest.mark.filterwarnings("ignore:Separation")
def test_a_time_stamp_that_separates_is_not_taken_for_aliased():
    x, minutes = np.random.default_rng(1).normal(size=(2, 12))
    y = np.zeros(12)
    y[np.argsort(x + minutes)[-2:]] = 2, 4

    plain, stamped = (
        ms.glm("y ~ x + t", {"y": y, "x": x, "t": 60 * minutes + origin}, "poisson")
        for origin in (0, EPOCH)
    )

    assert stamped.k == plain.k == 3
    assert stamped.separation


def test_a_search_does_not_fit_the_rounding_error_of_a_duration():
    rng = np.random.default_rng(0)
    begin, length = EPOCH + rng.uniform(0, 1e4, 40), rng.uniform(0, 100, 40)
    data = {"y": rng.poisson(3, 40), "length": length, "begin": begin, "end": begin + length}

    fit = ms.glm("y ~ length + begin + end", data, "poisson")

    assert ms.dredge(fit).table["k"].max() == fit.k == 3
