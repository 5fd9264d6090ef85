"""The names of extreme rows in the diagnostic plots."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Annotation, Text

import modsel as ms


@pytest.mark.parametrize("sign", [-1, 1])
def test_names_stay_clear_of_the_axes_and_of_each_other(sign):
    x = np.linspace(0, 1, 40)
    y = x + np.random.default_rng(1).normal(0, 0.1, 40)
    y[18:21] = 5 * sign
    figure = ms.lm("y ~ x", {"name": [f"island {i}" for i in range(40)], "x": x, "y": y}).plot()
    FigureCanvasAgg(figure).draw()
    for axes in figure.axes:
        # The extent of the text alone, without its leader line.
        boxes = [Text.get_window_extent(t) for t in axes.texts if isinstance(t, Annotation)]
        assert len(boxes) == 3
        assert all(axes.bbox.y0 + 4 < box.y0 and box.y1 < axes.bbox.y1 for box in boxes)
        assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_long_numbers_on_an_axis_stay_apart():
    x, noise = np.random.default_rng(1).normal(size=(2, 200))
    figure = ms.lm("y ~ x", {"x": x, "y": (0.5 * x + noise) / 1000}).plot()
    FigureCanvasAgg(figure).draw()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_xticklabels()]
    assert len(boxes) >= 3
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
