"""A fit belongs to the rows that it saw."""

import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import modsel as ms
from modsel.formula import source


def arrays(n, seed=1):
    x, noise = np.random.default_rng(seed).normal(size=(2, n))
    return {"id": np.arange(n), "x": x, "y": 2 * x + noise}


@pytest.fixture
def streaming(monkeypatch):
    monkeypatch.setattr(source, "COLLECTED_CELLS", 0)


def is_consistent(fit):
    rows = fit.augment()
    return np.allclose(rows["y"], rows["fitted"] + rows["residual"])


@pytest.mark.parametrize(
    "reorder",
    [
        lambda rows: rows.group_by("id").agg(pl.all().first()),
        lambda rows: rows.unique("id"),
        lambda rows: rows.join(rows.select("id"), "id"),
    ],
)
def test_a_query_whose_order_varies_is_run_once(tmp_path, streaming, reorder):
    data = pl.DataFrame(arrays(3000)).with_columns(x=pl.when(pl.col("id") % 10 > 0).then("x"))
    data.write_parquet(tmp_path / "d.parquet")
    fit = ms.lm("y ~ x", reorder(pl.scan_parquet(tmp_path / "d.parquet")))
    assert_allclose(fit.estimates, ms.lm("y ~ x", data).estimates)
    assert is_consistent(fit)


def test_a_small_scan_is_kept(tmp_path):
    pl.DataFrame(arrays(50)).write_parquet(tmp_path / "d.parquet")
    fit = ms.lm("y ~ x", pl.scan_parquet(tmp_path / "d.parquet"))
    (tmp_path / "d.parquet").unlink()
    assert_array_equal(fit.augment()["y"], arrays(50)["y"])


CHANGES = {
    "other values": lambda data: pl.DataFrame(arrays(data.height, seed=2)),
    "shorter": lambda data: data[:-5],
    "reversed": pl.DataFrame.reverse,
    "one sign": lambda data: data.with_columns(data["x"].clone().scatter(7, -data["x"][7])),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("use", ["residuals", "augment"])
def test_a_streamed_file_that_changes_is_refused(tmp_path, streaming, change, use):
    data, path = pl.DataFrame(arrays(12_000)), tmp_path / "d.parquet"
    data.write_parquet(path)
    fit = ms.lm("y ~ x", pl.scan_parquet(path))
    CHANGES[change](data).write_parquet(path)
    with pytest.raises(ms.ModselError, match="changed"):
        getattr(fit, use)()


def test_a_stream_of_several_batches_passes_its_own_checks(tmp_path):
    data = pl.DataFrame(arrays(400_000))
    data.write_parquet(tmp_path / "d.parquet", row_group_size=50_000)
    fit = ms.lm("y ~ exp(x)", pl.scan_parquet(tmp_path / "d.parquet").filter(pl.col("id") % 9 > 0))
    assert isinstance(fit.frame.data, pl.LazyFrame)
    assert is_consistent(pickle.loads(pickle.dumps(fit)))


@pytest.mark.parametrize("n", [50, 12_000])
def test_editing_a_frame_leaves_the_fit_alone(n):
    data = pl.DataFrame(arrays(n))
    fit = ms.lm("y ~ x", data)
    data[0, "x"] = 50.0
    assert_array_equal(fit.augment()["x"], arrays(n)["x"])
    assert is_consistent(fit)


@pytest.mark.parametrize(
    "change", [np.ndarray.sort, lambda x: np.negative(x, x), lambda x: x.put(9, 0)]
)
def test_editing_a_shared_array_is_survived_or_noticed(change):
    small, large = arrays(50), arrays(12_000)
    fits = [ms.lm("y ~ x", pl.DataFrame(given)) for given in (small, large, large)]
    assert is_consistent(fits[2])
    change(small["x"]), change(large["x"])
    for fit in fits[::2]:
        assert_allclose(np.square(fit.residuals()).sum(), fit.deviance)
    assert_array_equal(fits[2].augment()["x"], arrays(12_000)["x"])
    for use in (fits[0].augment, fits[1].residuals):
        with pytest.raises(ms.ModselError, match="changed"):
            use()


@pytest.mark.parametrize("change", [lambda x: x.put([5, 6], x[[6, 5]]), lambda x: x.put(5, -x[5])])
@pytest.mark.parametrize(
    ("formula", "weights"),
    [("y ~ x", None), ("y ~ I(x)", None), ("y ~ id + offset(x)", None), ("y ~ id", "x")],
)
def test_a_small_edit_is_noticed_in_any_role(formula, weights, change):
    given = arrays(12_000)
    given["x"] = np.exp(given["x"])
    fit = ms.lm(formula, pl.DataFrame(given), weights=weights)
    change(given["x"])
    with pytest.raises(ms.ModselError, match="changed"):
        fit.residuals()


def test_fits_of_one_scan_before_and_after_a_change_are_not_compared(tmp_path, streaming):
    fits, scan = {}, pl.scan_parquet(tmp_path / "d.parquet")
    for seed in (1, 2):
        pl.DataFrame(arrays(50, seed)).write_parquet(tmp_path / "d.parquet")
        fits[str(seed)] = ms.lm("y ~ x", scan)
    with pytest.raises(ms.ModselError, match="changed"):
        ms.aic(fits)


@pytest.mark.parametrize("size", [50, 12_000])
def test_totals_in_a_stream_are_refused(tmp_path, streaming, size):
    parts = np.random.default_rng(1).poisson(20, (12_000 // size, size, 2))
    rows = np.hstack([parts, parts.sum(axis=1, keepdims=True)]).reshape(-1, 2)
    pl.DataFrame(rows, ["x", "y"]).write_parquet(tmp_path / "d.parquet")
    with pytest.raises(ms.ModselError, match=f"Observations? {size + 1}.* up other rows"):
        ms.lm("y ~ x", pl.scan_parquet(tmp_path / "d.parquet"))


def test_pandas_weights_follow_the_index_of_other_data_too():
    data = pytest.importorskip("pandas").DataFrame(arrays(30))
    weights, shuffled = np.exp(data.x), data.sort_values("y")
    fit = ms.lm("y ~ x", data, weights=weights)
    assert_allclose(fit.update(data=shuffled).estimates, fit.estimates)
    got = fit.predict(shuffled, interval="prediction", weights=weights)
    assert_allclose(got, fit.predict(interval="prediction")[shuffled.index.to_list()])


def test_pandas_weights_follow_the_index_which_augment_keeps():
    data = pytest.importorskip("pandas").DataFrame(arrays(30)).rename_axis("plot")
    weights, shuffled = np.exp(data.x), data.sort_values("y")[2:]
    fit = ms.lm("y ~ x", shuffled, weights=weights)
    assert_allclose(fit.estimates, ms.lm("y ~ x", shuffled, weights="exp(x)").estimates)
    assert_allclose(fit.update("~ .").estimates, fit.estimates)
    rows = pickle.loads(pickle.dumps(fit)).frame.with_columns(pl.DataFrame({"row": fit.rows}))
    assert rows.columns[:3] == ["row", "plot", "id"]
    assert_array_equal(rows["plot"], shuffled.index)
    with pytest.raises(ms.ModselError, match="index of `weights`"):
        ms.lm("y ~ x", data, weights=weights.iloc[1:])


def test_the_weights_of_new_rows():
    data = arrays(20)
    frame = ms.lm("y ~ x", data, weights="1 / (id + 1)").frame
    assert_allclose(frame.weights_of({"id": [1, 3]}), [0.5, 0.25])
    assert ms.lm("y ~ x", data).frame.weights_of(data) is None
    with pytest.raises(ms.ModselError, match="need `id`"):
        frame.weights_of({"x": [1]})
    with pytest.raises(ms.ModselError, match="as an array"):
        ms.lm("y ~ x", data, weights=np.ones(20)).frame.weights_of(data)


@pytest.mark.parametrize(
    ("opening", "closing", "expected"),
    [
        ("ifelse(id < 0, 0, ", ")", lambda x: x),
        ("ifelse(", " > 0, 1, -1)", np.sign),
        ("scale(", ")", lambda x: (x - x.mean()) / x.std(ddof=1)),
        ("I(", " / 2)", lambda x: x / 2**25),
    ],
)
def test_deep_nesting_is_quick_and_pickles(opening, closing, expected):
    data = arrays(20)
    fit = pickle.loads(pickle.dumps(ms.lm(f"y ~ {opening * 25}x{closing * 25}", data)))
    assert_allclose(fit.design.evaluate(data)[0][1], expected(data["x"]))


@pytest.mark.parametrize("once", ["as.numeric(factor({}))", "as.numeric(cut({}, 3))"])
def test_a_factor_made_twenty_times_over_is_the_factor_made_once(once):
    data, nested = arrays(20), "x"
    for _ in range(20):
        nested = once.format(nested)
    fit = pickle.loads(pickle.dumps(ms.lm(f"y ~ {nested}", data)))
    assert_allclose(fit.predict(data)["fit"], ms.lm(f"y ~ {once.format('x')}", data).fitted)
