"""A formula that is short enough to read can still be too much to expand or to compile."""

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
    ],
    ids=["subtracted", "multiplied", "operands", "depth", "products", "dots"],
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
