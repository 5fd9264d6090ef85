"""A formula that is short enough to read can still be too much to expand or to compile."""

import numpy as np
import pytest

import modsel as ms
from modsel.formula.terms import parse_formula


def joined(operator, count):
    return operator.join(f"v{i}" for i in range(count))


@pytest.mark.parametrize(
    ("right", "limit"),
    [
        (joined("-", 10_000), "10,000 variables"),
        (joined(":", 10_000), "10,000 variables"),
        (f"pmax({joined(',', 10_001)})", "10,000 operands"),
        ("I(x" + "+1" * 100 + ")", "100 operations"),
        (f"({joined('+', 50)})" + ":x" * 61_000, "3,000,000 products"),
        ("x" + "+." * 130, "500,000 operators"),
        (f"I(x %in% c(pmax({'1,' * 10_000}1)))", "10,000 operands"),
        (f"I(x %in% c({'1+' * 5_000}1))", "100 operations"),
    ],
    ids=["subtracted", "multiplied", "operands", "depth", "products", "dots", "wide c", "deep c"],
)
def test_a_formula_past_a_limit_is_refused(right, limit):
    with pytest.raises(ms.ModselError, match=limit):
        parse_formula(f"y ~ {right}", [f"v{i}" for i in range(4000)])


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        (joined("-", 9_999), 1),
        ("I(x" + "+1" * 99 + ")", 1),
        ("I(x %in% c(" + "-1," * 20_000 + "2))", 1),
        (f"({joined('+', 12)})^99", 4095),
    ],
    ids=["subtracted", "depth", "vector", "power"],
)
def test_a_formula_within_the_limits_is_read(right, terms):
    assert len(parse_formula(f"y ~ {right}").terms) == terms


def test_the_greatest_of_thousands_of_columns_is_a_predictor():
    y, *columns = np.random.default_rng(0).normal(size=(5_001, 20))
    data = {"y": y, "top": np.max(columns, 0)} | {f"v{i}": v for i, v in enumerate(columns)}
    fit = ms.lm(f"y ~ pmax({joined(',', 5_000)})", data)
    assert fit.estimates == pytest.approx(ms.lm("y ~ top", data).estimates)


def test_a_spline_with_too_many_knots_is_refused():
    knots = ",".join(map(str, range(1, 5_002)))
    with pytest.raises(ms.ModselError, match="5,000 knots"):
        ms.lm(f"y ~ bs(x, knots = c({knots}))", {"y": [1, 2, 4], "x": [0, 9, 6_000]})
