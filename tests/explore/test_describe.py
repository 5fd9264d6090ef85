import math

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import modsel as ms
from display.golden_printing import cases, frame
from modsel.display.blocks import figures


@pytest.mark.parametrize(("kind", "describe"), [("summary", ms.summary), ("str", ms.structure)])
def test_frames_print_as_r(kind, describe):
    for case in cases(kind):
        assert str(describe(frame(case))).split("\n") == case["text"]


def test_one_column_prints_as_r():
    for case in cases("column_summary"):
        assert str(ms.summary(frame(case)[:, 0])).split("\n") == case["text"]


def test_correlations_match_r():
    for case in cases("cor"):
        result = ms.cor(frame(case), use=case["use"], method=case["method"])
        assert_allclose(result.matrix.ravel(), np.array(case["value"], float), rtol=0, atol=1e-12)


def test_summary_figures_are_named_and_unrounded():
    result = ms.summary({"x": [1.0, 2.0, 4.0, None], "s": list("abcd")})
    found = {(f.column, f.label): (f.value, f.text) for f in figures(result.blocks())}
    assert found["x", "Mean"] == (7 / 3, "2.333")
    assert found["x", "NA's"] == (1, "1")
    assert [label for column, label in found if column == "s"] == ["Length"]
    assert result.table.filter(statistic="NA's").rows() == [("x", "NA's", 1)]


def test_categorical_levels_are_in_dictionary_order():
    data = pl.LazyFrame({"f": pl.Series(["b", "Z", "a", "b"], dtype=pl.Categorical)})
    assert str(ms.structure(data)).endswith('Factor w/ 3 levels "a","b","Z": 2 3 1 2')
    assert ms.structure(data).table.rows() == [("f", "Factor", 3)]


def test_two_vectors_give_a_float():
    hills = ms.dataset("hills")
    assert f"{ms.cor(hills['dist'], hills['climb']):.7f}" == "0.6523461"
    assert ms.cor(hills)["climb", "dist"] == pytest.approx(ms.cor(hills["dist"], hills["climb"]))
    assert ms.cor(hills.drop("time"), hills["time"]).table.columns == ["variable", "time"]


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_correlation_ignores_units(scale, offset):
    x, y = np.array([1.0, 2, 3, 7]), np.array([2.0, 1, 5, 4])
    assert ms.cor(x * scale + offset, y) == pytest.approx(ms.cor(x, y), rel=1e-14)


def test_an_unknown_correlation_says_why():
    with pytest.warns(ms.ModselWarning, match="Missing values in `x`"):
        assert math.isnan(ms.cor([1, None, 3], [1, 2, 4]))
    with pytest.warns(ms.ModselWarning, match="no variation in `y`"):
        assert math.isnan(ms.cor([1, 2, 3], [0.1] * 3))
    text = str(ms.cor({"a": [1, None, 3, 4], "b": [1, 2, 4, 3]}, use="complete"))
    assert text.startswith("Note: The correlations use the 3 complete rows of 4.")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ms.cor(ms.dataset("msleep")), "none in `name`"),
        (lambda: ms.cor([1, 2], [1, 2, 3]), "2 values but `y` has 3"),
        (lambda: ms.cor([1, 2]), "two variables"),
        (lambda: ms.cor([1, 2], [1, 2], method="sperman"), "Did you mean `spearman`"),
        (lambda: ms.cor([1, None], [1, 2], use="all.obs"), "missing values in `x`"),
        (lambda: ms.cor([1, None], [None, 2], use="complete.obs"), "No row is complete"),
        (lambda: ms.cor(ms.dataset("hills"))["dist", "clmb"], "Did you mean `climb`"),
        (lambda: ms.summary("hills.csv"), "ms.read"),
        (lambda: ms.summary({}), "no columns"),
        (lambda: ms.pairs({"x": [1, 2]}), "2 to 16 columns, not 1"),
        (lambda: ms.pairs(ms.dataset("hills"), ["dist", "clmb"]), "Did you mean `climb`"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ms.ModselError, match=message):
        call()


@pytest.mark.parametrize("name", ["^a.*$", "*", "summary"])
def test_any_name_is_just_a_name(name):
    for values in (["a", "a", "b"], [True, None, False], [1.0, 2.0, None]):
        data = pl.DataFrame({name: values, "x": [1, 2, 4]})
        assert ms.summary(data).table["column"][0] == ms.structure(data).table["column"][0] == name
        assert len(ms.pairs(data, ["x", name]).axes[0].texts) == 2


def test_pairs_leaves_out_row_names():
    assert [
        text.get_text() for text in ms.pairs(ms.dataset("hills", labels=True)).axes[0].texts
    ] == ["dist", "climb", "time"]


def test_pairs_puts_each_point_in_its_panel_at_its_ticks():
    name = r"$\nocommand{$"  # Drawing fails if this is ever parsed as mathematics.
    figure = ms.pairs({name: [0.0, 10.0, 20.0, None], "f": ["a", "b", "b", "a"]})
    assert figure._repr_png_()[0].startswith(b"\x89PNG")
    (axes,) = figure.axes
    x, y = (
        {t.get_text(): t.get_position()[a] for t in figure.texts if t.get_position()[1 - a] < 0}
        for a in (0, 1)
    )
    points = axes.lines[0].get_xydata()
    for wanted in [(x["0"], y["a"]), (x["a"], y["0"])]:
        assert np.isclose(points, wanted).all(axis=1).any()
