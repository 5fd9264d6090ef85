"""Read the random cases that R printed into reference_outputs/printing."""

import json
from functools import cache
from pathlib import Path

import polars as pl

GOLDEN = Path(__file__).parents[2] / "reference_outputs" / "printing" / "printing.json"


@cache
def cases(kind):
    found = json.loads(GOLDEN.read_text(encoding="utf-8"))[kind]
    assert found
    return found


def doubles(texts):
    return [None if text is None else float.fromhex(text) for text in texts]


def columns(case):
    return {
        name: doubles(values) if name in case["doubles"] else values
        for name, values in case["columns"].items()
    }


def frame(case):
    types = {name: pl.Enum(levels) for name, levels in dict(case.get("levels", ())).items()}
    types |= dict.fromkeys(case["doubles"], pl.Float64)
    data = pl.DataFrame(columns(case), schema_overrides=types)
    return data.with_columns(data[name].str.to_date() for name in case.get("dates", ()))
