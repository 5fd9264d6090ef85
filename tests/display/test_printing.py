"""Number formats and layouts against what R printed for random vectors and tables."""

import pytest

from display.golden_printing import cases, columns, doubles
from modsel.display.blocks import as_text
from modsel.display.layouts import anova_grid, coefficient_grid, matrix_grid, vector_grid
from modsel.display.numbers import fmt, pval, rounded, zap
from modsel.rlang.rounding import signif


def lines(blocks):
    return as_text(blocks).split("\n")


def as_matrix(case):
    return lines([matrix_grid(case["rows"], columns(case), case["digits"])])


ANSWERS = {
    "fmt": lambda case: fmt(doubles(case["x"]), case["digits"]),
    "round": lambda case: rounded(doubles(case["x"]), case["digits"]),
    "signif": lambda case: fmt([x and signif(x, case["digits"]) for x in doubles(case["x"])], 10),
    "zap": lambda case: fmt(zap(doubles(case["x"]), case["digits"]), 10),
    "pval": lambda case: pval(doubles(case["x"]), case["digits"]),
    "vector": lambda case: lines(
        [vector_grid(case["names"], doubles(case["x"]), case["digits"], case["gap"])]
    ),
    "matrix": as_matrix,
    "frame": as_matrix,
    "anova": lambda case: lines(anova_grid(case["rows"], columns(case))),
    "coefficients": lambda case: lines(coefficient_grid(case["rows"], columns(case))),
}


@pytest.mark.parametrize("kind", ANSWERS)
def test_prints_as_r(kind):
    for case in cases(kind):
        assert ANSWERS[kind](case) == (case.get("text") or doubles(case["value"])), case
