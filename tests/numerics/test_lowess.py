import numpy as np
from numpy.testing import assert_allclose

from display.golden_printing import cases
from modsel.numerics.rcompat.lowess import lowess


def test_smooths_as_r():
    for case in cases("lowess"):
        x, y = np.array(case["x"], float), np.array(case["y"], float)
        grid, smooth = lowess(x, y, iterations=case["iterations"])
        assert grid.tolist() == sorted(case["x"])
        assert_allclose(smooth, case["value"], rtol=0, atol=1e-9)


def test_a_constant_x_gives_the_mean():
    assert lowess(np.ones(3), np.array([1.0, 2.0, 6.0]), iterations=0)[1].tolist() == [3, 3, 3]


def test_rounding_error_does_not_move_a_curve_that_passes_through_its_points():
    """With five points each line has two of them. R's curve leaps from one, by rounding alone."""
    for y in np.random.default_rng(1).normal(size=(50, 5)):
        x = np.array([-1.641, -0.652, -0.175, 0.659, 1.664])
        assert_allclose(lowess(x, y)[1], y, rtol=0, atol=1e-12)
