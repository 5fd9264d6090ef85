"""From data to columns, on the fitted rows and on new ones."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import modsel as ms
from modsel.formula.design import Design
from modsel.formula.frame import ModelFrame, dot_columns
from modsel.formula.terms import parse_formula


@pytest.fixture
def data():
    rng = np.random.default_rng(2)
    return pl.DataFrame(
        {
            "y": rng.normal(size=24),
            "x": np.arange(1.0, 25),
            "z": rng.uniform(1, 5, 24),
            "f": list("bAc") * 8,
            "g": ["u", "v"] * 12,
            "n": [10, 2, 100000, 2] * 6,
            "l": [True] * 5 + [False] * 19,
        }
    )


def model_frame(text, data):
    formula = parse_formula(text, dot_columns(data, None))
    return ModelFrame([formula], data, None), formula


def design(right, data):
    return Design(*model_frame(f"y ~ {right}", data))


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("f + l", "fb|fc|lTRUE"),
        ("f*g", "fb|fc|gv|fb:gv|fc:gv"),
        ("x:z + x:g", "x:z|x:gv"),
        ("g/x", "gv|gu:x|gv:x"),
        ("0 + x + g + f", "x|gu|gv|fb|fc"),
        ("0 + x + x:g", "x|x:gu|x:gv"),
        ("factor(n)", "factor(n)10|factor(n)100000"),
        ("factor(n + 0)", "factor(n + 0)10|factor(n + 0)1e+05"),
        ("ordered(f)", "ordered(f).L|ordered(f).Q"),
        ("poly(x, 1) + poly(z, 2)", "poly(x, 1)|poly(z, 2)1|poly(z, 2)2"),
        ("relevel(g, 'v')", 'relevel(g, "v")u'),
        ("cut(x, 3)", "cut(x, 3)(8.67,16.3]|cut(x, 3)(16.3,24]"),
        ("cut(x, c(0, 5, Inf))", "cut(x, c(0, 5, Inf))(5, Inf]"),
        ("cbind(x, z)", "cbind(x, z)x|cbind(x, z)z"),
        ("cbind(a = x, z)", "cbind(a = x, z)a|cbind(a = x, z)z"),
    ],
)
def test_column_names_are_rs(data, right, names):
    assert [n for n in design(right, data).names if n != "(Intercept)"] == names.split("|")


@pytest.mark.parametrize(
    ("variable", "expected"),
    [
        ("floor(49 * x / 49)", lambda x: x),
        ("floor(log10(10^x))", lambda x: x),
        ("I(-x %% 5)", lambda x: -x % 5),
        ("I((49 * x) %/% 49)", lambda x: x),
        ("round(x * 0 + 0.15, 1)", lambda x: 0 * x + 0.1),
        ("pmin(x, 7, 30 - x)", lambda x: np.minimum(np.minimum(x, 7), 30 - x)),
        ("ifelse(x > 3 & !(x %in% 5:6), x, -1)", lambda x: np.where((x == 4) | (x > 6), x, -1)),
        ("pmin(x, 7, na.rm = TRUE)", lambda x: np.minimum(x, 7)),
        (
            "pmax(ifelse(x > 9, NA, x), 4, na.rm = TRUE)",
            lambda x: np.where((x > 4) & (x < 10), x, 4),
        ),
        ("as.numeric(l %in% 1)", lambda x: x <= 5),
        ("as.numeric(ifelse(x > 9, NA, x) %in% c(1, NA))", lambda x: (x == 1) | (x > 9)),
        ("as.numeric(3 < ordered(x))", lambda x: x > 3),
        ("as.numeric(x %in% seq(1, 21, len = 3))", lambda x: np.isin(x, [1, 11, 21])),
        ("as.numeric(factor(n, levels = c(10, 2, 100000)))", lambda x: np.tile([1, 2, 3, 2], 6)),
        ("as.numeric(factor(l, levels = 1:0))", lambda x: 1 + (x > 5)),
        ("log(x, base = 3)", lambda x: np.log(x) / np.log(3)),
        ("I(x - median(x))", lambda x: x - 12.5),
        ("scale(x, scale = FALSE)", lambda x: x - 12.5),
        ("as.numeric(g)", None),
        ("as.numeric(factor(g))", lambda x: 2 - x % 2),
    ],
)
@pytest.mark.filterwarnings("ignore::modsel.ModselWarning")
def test_functions(data, variable, expected):
    if expected is None:
        with pytest.raises(ms.ModselError, match="no row to fit"):
            design(variable, data)
    else:
        assert_allclose(design(variable, data).columns()[1], expected(data["x"].to_numpy()), 1e-15)


@pytest.mark.parametrize(
    "right",
    [
        "I(x - mean(x)) + I(scale(z)^2)",
        "poly(x, 3) + ns(z, 3)",
        "bs(x, df = 5) + base::scale(z)",
        "cut(z, quantile(z, 0:3/3), include.lowest = TRUE) + I(x > median(x))",
        "factor(n) + ordered(f) + l",
        "interaction(f, g) + offset(log(z))",
        "factor(f, levels = c('c', 'b', 'A'), labels = c('p', 'q', 'p')):x",
    ],
)
def test_one_new_row_gets_the_columns_that_it_had_at_the_fit(data, right):
    fit = ms.lm(f"y ~ {right}", data)
    for row in (0, 7, 23):
        assert_allclose(fit.predict(data[row])["fit"], fit.fitted[row], rtol=1e-11)


def test_functions_see_all_rows_and_unused_levels_go_afterwards(data):
    data = data.with_columns(y=pl.when(pl.col("f") != "A").then("y"))
    built = design("scale(x) + f", data)
    x = data["x"]
    assert built.names == ("(Intercept)", "scale(x)", "fc")
    assert_allclose(built.columns()[1], ((x - x.mean()) / x.std()).filter(data["f"] != "A"))
    assert built.frame.left_out.by_variable == {"y": 8}


def test_a_subtracted_column_removes_rows_but_need_not_be_usable(data):
    data = data.select("y", "x", id=pl.Series([None, *"abcdefghijklmnopqrstuvw"]))
    fit = ms.lm("y ~ . - id", data)
    assert (fit.terms, fit.nobs) == (("x",), 23)
    assert fit.predict({"x": [1]}).height == 1


def test_an_enum_keeps_its_order_and_new_data_may_have_another(data):
    fit = ms.lm("y ~ f", data.with_columns(pl.col("f").cast(pl.Enum(["c", "unused", "b", "A"]))))
    assert fit.names == ("(Intercept)", "fb", "fA")
    other = data.with_columns(pl.col("f").cast(pl.Enum(["A", "b", "c"])))
    assert_allclose(fit.predict(other)["fit"], fit.fitted)


def test_dates_count_days(data):
    days = [dt.date(2020, 1, 1) + dt.timedelta(int(x)) for x in data["x"]]
    fit = ms.lm("y ~ day", data.with_columns(day=pl.Series(days)))
    assert_allclose(fit.coef["day"], ms.lm("y ~ x", data).coef["x"])
    assert_allclose(fit.predict({"day": ["2020-01-02"]})["fit"], fit.fitted[0])


@pytest.mark.parametrize("name", ["body mass", "^x$", "*", "class", "é.1", "a:b"])
def test_any_column_name_works(data, name):
    renamed = data.select("y", "z", "x").rename({"x": name})
    for right in (".", f"z + I(`{name}`)"):
        assert_allclose(
            ms.lm(f"y ~ {right}", renamed).estimates, ms.lm("y ~ z + x", data).estimates
        )


def test_a_missing_input_gives_a_missing_prediction(data):
    got = ms.lm("y ~ x * f", data).predict({"x": [1.0, None, 2.0], "f": ["b", "b", None]})
    assert_array_equal(got["fit"].is_null(), [False, True, True])
    assert_array_equal(got["se"].is_null(), [False, True, True])


def test_a_value_outside_a_functions_domain_is_left_out_with_a_warning(data):
    with pytest.warns(ms.ModselWarning, match=r"`sqrt\(x - 3\)` is undefined for 2"):
        assert ms.lm("y ~ sqrt(x - 3)", data).nobs == 22


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ xx", "no column `xx`. Did you mean `x`"),
        ("y ~ log(x - 1)", r"`log\(x - 1\)` is infinite .* row 1\."),
        ("y ~ log(f)", "`f` holds text"),
        ("y ~ system('ls')", "cannot call `system`"),
        ("y ~ d$x", "Name the column by itself"),
        ("y ~ log(x, 2, 3)", "too many or too few"),
        ("y ~ log(x, foo = 3)", "cannot take `foo`"),
        ("y ~ poly(n, 3)", "needs more than 3 distinct values"),
        ("y ~ poly(x, z)", "must be a constant"),
        ("y ~ I(2)", "is a constant"),
        ("y ~ factor(x > 0 | TRUE, levels = TRUE)", "only the level `TRUE`"),
        ("y ~ factor(x):factor(z):factor(y)", "limit is 5,000"),
        ("y ~ I(f < 'c')", "cannot be compared by size"),
        ("f ~ x", "`f` holds text"),
        ("cbind(x, z) ~ y", "several columns"),
    ],
)
def test_refusals_name_the_cause(data, formula, message):
    with pytest.raises(ms.ModselError, match=message):
        ms.lm(formula, data)


@pytest.mark.parametrize(
    ("newdata", "message"),
    [
        ({"x": [1], "n": [7], "f": ["b"]}, r"`factor\(n\)` has the level `7`"),
        ({"x": [1], "n": [2], "f": ["B"]}, "`f` has the level `B` .* `A`, `b` and `c`"),
        ({"X": [1], "n": [2], "f": ["b"]}, "no column `x`.* Did you mean `X`"),
        ({"x": ["one"], "n": [2], "f": ["b"]}, "`x` is String in the new data"),
        ({"x": [np.inf], "n": [2], "f": ["b"]}, "`x` is infinite in row 1"),
    ],
)
def test_unusable_new_data_are_refused(data, newdata, message):
    with pytest.raises(ms.ModselError, match=message):
        ms.lm("y ~ x + factor(n) + f", data).predict(newdata)


def test_a_lazy_scan_gives_the_answers_of_the_frame(tmp_path):
    rng = np.random.default_rng(3)
    n = 300_000
    x, z, noise = rng.normal(size=(3, n))
    frame = pl.DataFrame({"x": x, "z": z, "y": x + noise, "w": rng.integers(0, 3, n)}).with_columns(
        f=pl.Series(np.repeat(["c", "a", "b", "gone"], n // 4)),
        z=pl.when(pl.int_range(n) < 0.75 * n, pl.int_range(n) % 7 > 0).then("z"),
    )
    frame.write_parquet(tmp_path / "data.parquet")
    formula = "y ~ poly(x, 2) + scale(z) * f"
    eager = ms.lm(formula, frame, "w")
    lazy = ms.lm(formula, pl.scan_parquet(tmp_path / "data.parquet"), "w")
    assert (lazy.names, lazy.nobs) == (eager.names, eager.nobs)
    assert_allclose(lazy.estimates, eager.estimates, rtol=1e-9)
    assert_allclose(ms.vif(lazy).table["vif"], ms.vif(eager).table["vif"], rtol=1e-9)
    assert_allclose(ms.dredge(lazy).table["aicc"], ms.dredge(eager).table["aicc"], rtol=1e-12)
    assert ms.step_aic(lazy).trace == ms.step_aic(eager).trace
    assert "values" not in vars(lazy.frame), "the rows were collected"
    assert_allclose(lazy.residuals(), eager.residuals(), atol=1e-10)


@pytest.mark.parametrize(
    "right",
    ["cut(x, quantile(x, 0:2/2, type = 1))", "cut(x, range(x, 0))", "pmin(x, to = 3)", "cbind()"],
)
def test_an_argument_that_a_function_does_not_know_is_refused(data, right):
    with pytest.raises(ms.ModselError, match=r"cannot take|too few"):
        design(right, data)


@pytest.mark.parametrize(
    ("kind", "suffixes", "rows"),
    [
        ("contr.sum", ["1", "2"], [[0, 1, -1], [1, 0, -1]]),
        ("helmert", ["1", "2"], [[1, -1, 0], [-1, -1, 2]]),
        ("treatment", ["b", "c"], [[1, 0, 0], [0, 0, 1]]),
    ],
)
def test_contrasts(data, kind, suffixes, rows):
    frame, formula = model_frame("y ~ ordered(f) + x", data)
    recoded = frame.with_contrasts({"f": kind})
    built = Design(recoded.including(formula.update("~ . + z")).take(np.arange(3)), formula)
    assert built.names[1:3] == tuple(f"ordered(f){suffix}" for suffix in suffixes)
    assert_array_equal(built.columns()[1:3], rows)
    assert Design(frame, formula).names[1] == "ordered(f).L"
    for given, cause in [({"x": "sum"}, "`x` is not a factor"), ({"f": "summ"}, "`sum`")]:
        with pytest.raises(ms.ModselError, match=cause):
            frame.with_contrasts(given)


def test_only_0_and_1_stand_for_false_and_true_in_new_data(data):
    fit = ms.lm("y ~ l", data)
    found = fit.predict({"l": [0.0, 1.0, float("nan"), None]})
    assert found.equals(fit.predict({"l": [False, True, None, None]}))
    for value in 0.5, 2, -999:
        with pytest.raises(ms.ModselError, match=f"true or false at the fit.*`{value}`"):
            fit.predict({"l": [value]})
