import gc
import weakref

import numpy as np
import pytest

from modsel.display import selection_plots as plots
from modsel.display.canvas import cloud, panels
from modsel.display.data_plots import correlation_plot
from modsel.display.pairs_plot import pairs_plot

pytestmark = pytest.mark.filterwarnings("error")

# Drawing fails if the first is ever parsed as mathematics.
NAMES = [r"$\nocommand{$", "x" * 300, "soil"]
SHARES = [0.7, 0.3, np.nan]

PLOTS = {
    "ranking": lambda: plots.ranking_plot(NAMES, [0, 1.7, None], SHARES),
    "path": lambda: plots.path_plot(["", *NAMES], [9, 8, 7, 6.5]),
    "importance": lambda: plots.importance_plot(NAMES, SHARES),
    "interval": lambda: plots.interval_plot(NAMES, [1, 2, None], [0, 1, None], [2, np.inf, None]),
    "vif": lambda: plots.vif_plot(NAMES, [1, 1e9, 12], [1, 1, 3]),
    "validation": lambda: plots.validation_plot(NAMES, [3, 2, 4], SHARES),
    "subsets": lambda: plots.subsets_plot([0, 1, 3], [5, 3, np.nan], [[], NAMES[:1], NAMES]),
    "stability": lambda: plots.stability_plot((NAMES, SHARES, SHARES), (NAMES, SHARES, SHARES)),
    "correlation": lambda: correlation_plot(NAMES, NAMES[:1], np.array([SHARES]).T),
    "pairs": lambda: pairs_plot(dict.fromkeys(NAMES, np.array([0, 2, np.nan])), {"soil": NAMES}),
    "no terms": lambda: plots.importance_plot([], []),
}


@pytest.mark.parametrize("name", PLOTS)
def test_draws_awkward_names_and_gaps(name):
    image, _ = PLOTS[name]()._repr_png_()
    assert image.startswith(b"\x89PNG")


def test_a_long_ranking_is_cut_and_says_so():
    figure = plots.ranking_plot([f"m{i}" for i in range(500)], range(500), np.full(500, 0.002))
    assert figure.get_suptitle() == "The first 20 of 500 models"
    assert figure.axes[0].lines[0].get_xdata().tolist() == list(range(20))


def test_vif_is_sorted_on_one_scale():
    axes = plots.vif_plot(["a", "f"], [5, 3], [1, 3]).axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a", "f"]
    assert [text.get_text() for text in axes.texts] == ["5.00", "3.00"]


def test_a_large_cloud_is_thinned_but_keeps_its_outliers():
    x, y = np.random.default_rng(1).normal(size=(2, 500_000))
    x[7], y[7] = 9, -9
    _, (axes,) = panels(1, 1, 3, 3)
    cloud(axes, x, y)
    drawn = axes.collections[0].get_offsets().tolist()
    assert len(drawn) < 40_000
    assert [9, -9] in drawn


def test_a_dropped_figure_is_freed():
    figure = weakref.ref(PLOTS["path"]())
    gc.collect()
    assert figure() is None


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml")])
def test_a_figure_is_saved_in_the_format_of_its_name(tmp_path, suffix, start):
    PLOTS["path"]().savefig(path := tmp_path / f"plot.{suffix}")
    assert path.read_bytes().startswith(start)
