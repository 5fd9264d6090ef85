"""Refit the small awkward models that R answered in reference_outputs/diagnostics."""

import json
from pathlib import Path

import polars as pl
import pytest

import modsel as ms

FOLDER = Path(__file__).parents[2] / "reference_outputs" / "diagnostics"
CASES = json.loads((FOLDER / "fits.json").read_text(encoding="utf-8"))
PLOTS = pl.DataFrame(CASES.pop("data"), strict=False)

# Nobody is present in habitat `c`.
SEPARATED = pl.DataFrame(
    {
        "present": [0, 1, 0, 1, 1, 0, 1, 0, 1, 1, 0, 0, 0],
        "habitat": list("aaaaabbbbbccc"),
        "x": [1, 2, 3, 4, 5, 1, 2, 4, 3, 6, 2, 5, 3],
    }
)


def each_case(having):
    cases = {name: case for name, case in CASES.items() if having in case}
    return pytest.mark.parametrize("case", cases.values(), ids=cases)


def refit(case):
    formula, data, weights = case["formula"], PLOTS.head(case["rows"]), case["weights"]
    if case["fitter"] == "glm":
        return ms.glm(formula, data, case["family"], case["link"], weights)
    return (ms.lm if case["fitter"] == "lm" else ms.glm_nb)(formula, data, weights=weights)


def separated_fit():
    with pytest.warns(ms.ModselWarning, match="Separation"):
        return ms.glm("present ~ habitat + x", SEPARATED, "binomial")
