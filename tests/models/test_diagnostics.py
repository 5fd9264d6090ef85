import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import modsel as ms
from display.golden_fits import PLOTS, each_case, refit, separated_fit

pytestmark = pytest.mark.filterwarnings("error")


@each_case("influence")
def test_influence_matches_r(case):
    # R leaves out the rows of weight zero, where these are null.
    found = refit(case).augment().drop_nulls("leverage")
    for name, values in case["influence"].items():
        assert_allclose(found[name], values, rtol=1e-7)


@pytest.mark.parametrize("data", [PLOTS, PLOTS.lazy()])
def test_rows_line_up_with_the_data(data):
    found = ms.lm("y ~ x", data).augment()
    assert found["row"].to_list() == [1, 2, 3, 4, 6, 7, 8, 9, 10]
    assert_allclose(found["fitted"] + found["residual"], found["y"])


def test_the_datas_own_columns_survive_a_clash_of_names():
    found = ms.lm("y ~ fitted", PLOTS.rename({"x": "fitted", "w": "fitted_data"})).augment()
    assert found["fitted_data_"].to_list() == PLOTS.drop_nulls()["x"].to_list()


def test_a_row_that_decides_its_own_fit_has_no_standardised_residual():
    fit = ms.lm("y ~ x + I(x == 8)", PLOTS)
    row = fit.augment().filter(pl.col("x") == 8)
    assert row.select("leverage", "std_residual", "cooks_distance").row(0) == (1, None, None)


def names_in(axes):
    return {text.get_text() for text in axes.texts}


def test_the_panels_name_the_extreme_rows():
    figure = ms.lm("time ~ dist + climb", ms.dataset("hills", labels=True)).plot()
    titles = ["Residuals vs Fitted", "Q-Q Residuals", "Scale-Location", "Residuals vs Leverage"]
    assert [axes.get_title() for axes in figure.axes] == titles
    assert names_in(figure.axes[0]) == {"Knock Hill", "Bens of Jura", "Ben Nevis"}
    assert names_in(figure.axes[3]) >= {"Knock Hill", "Bens of Jura", "Lairig Ghru"}


def test_row_numbers_count_the_rows_left_out():
    fit = ms.lm("y ~ x", PLOTS)
    worst = fit.augment().top_k(3, by=pl.col("residual").abs())["row"]
    assert names_in(fit.plot().axes[0]) == set(worst.cast(str))


def test_constant_leverage_gives_way_to_factor_levels():
    axes = ms.lm("y ~ f", {"y": [1, 2, 4, 7], "f": list("baab")}).plot().axes[3]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["a", "b"]
    assert axes.collections[0].get_offsets()[:, 0].tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize(
    "fit",
    [
        separated_fit,
        lambda: ms.lm("y ~ 0", PLOTS),
        lambda: ms.lm("y ~ 1", {"y": [2, 2, 2]}),
        lambda: ms.lm(r"y ~ `$\\no{$`", PLOTS.rename({"x": r"$\no{$"}), weights="some"),
    ],
)
def test_awkward_fits_draw(fit):
    assert fit().plot()._repr_png_()[0].startswith(b"\x89PNG")


def test_a_saturated_fit_is_refused():
    with pytest.raises(ms.ModselError, match="no residuals to plot"):
        ms.lm("y ~ x", PLOTS.head(2)).plot()


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_lone_level_has_a_leverage_of_1_beside_a_predictor_far_from_0(family):
    rng = np.random.default_rng(0)
    site = np.append(np.arange(10), rng.integers(10, 14, 50))
    data = pl.DataFrame({"site": site, "time": rng.normal(1.7e9, 3e3, 60), "y": rng.poisson(9, 60)})
    found = ms.glm("y ~ time + factor(site)", data, family).augment()
    assert found["cooks_distance"].is_null().to_list() == (site < 10).tolist()


def test_a_far_outlier_keeps_its_cooks_distance():
    data = pl.DataFrame({"x": [1, 2, 3, 4, 5, 2_000_000], "y": [1, 3, 2, 5, 4, 3]})
    assert ms.lm("y ~ x", data).augment()["cooks_distance"][-1] > 1e6
