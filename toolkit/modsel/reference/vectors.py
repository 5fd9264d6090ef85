"""The cases as test vectors for other programs, and the answers that those programs send back."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from modsel.data.collation import sort_levels
from modsel.data.decoding import decode
from modsel.data.saving import draft_folder
from modsel.errors import ModselError, listing, suggestion
from modsel.reference.cases import (
    FORMAT_VERSION,
    Answer,
    Case,
    column_types,
    data_entries,
    reference_cases,
    versions,
)
from modsel.reference.comparison import is_numeric
from modsel.reference.oracle import Exact, Oracle
from modsel.reference.quantities import plain
from modsel.reference.tolerances import floors, relative_tolerance
from modsel.resources import REFERENCE_OUTPUTS

MAX_ANSWERS_BYTES = 100_000_000
#: The fields that every model has in the vectors. Any other is there only if it is set.
_ALWAYS = ("name", "fitter", "formula", "family", "link", "variance", "weights")
_SHAPE = '{"format_version": 1, "answers": {CASE: {QUANTITY: [VALUES]}}}'


def export(
    folder: str | os.PathLike[str], cases: Sequence[Case], frames: Mapping[str, pl.DataFrame]
) -> None:
    """Write the cases, their data, the schemas and the worked adapter into a new folder."""
    target = Path(folder).expanduser().resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise ModselError(f"`{folder}` already exists and is not an empty folder. Name a new one.")
    files = {
        path.name: path.read_text("utf-8")
        for path in (REFERENCE_OUTPUTS / "export").iterdir()
        if path.is_file()
    }
    files |= {f"data/{name}.csv": _as_csv(frame) for name, frame in frames.items()}
    oracle = Oracle()
    vectors = {
        "format_version": FORMAT_VERSION,
        "versions": versions(),
        "datasets": {name: _data_vector(name, frame) for name, frame in frames.items()},
        "cases": [case_vector(case, oracle.answer(case, frames[case.data])) for case in cases],
    }
    files["cases.json"] = json.dumps(vectors, indent=1, allow_nan=False) + "\n"
    target.mkdir(parents=True, exist_ok=True)
    # The folder itself stays, as it may be the current one. cases.json arrives last.
    with draft_folder(target) as draft:
        Path(draft, "data").mkdir()
        for name, text in files.items():
            Path(draft, name).write_bytes(text.encode())
        for path in sorted(Path(draft).iterdir(), key=lambda path: path.name == "cases.json"):
            path.rename(target / path.name)


def _as_csv(frame: pl.DataFrame) -> str:
    """Spell logical values as R's coefficient names do; R itself reads "true" as text."""
    return frame.with_columns(pl.col(pl.Boolean).cast(pl.String).str.to_uppercase()).write_csv()


def _data_vector(name: str, frame: pl.DataFrame) -> dict[str, Any]:
    entry = data_entries()[name]
    return {
        "file": f"data/{name}.csv",
        "credit": entry["credit"],
        "columns": column_types(frame),
        "levels": {
            column: entry.get("levels", {}).get(column) or sort_levels(set(frame[column]) - {None})
            for column, kind in column_types(frame).items()
            if kind == "text"
        },
    }


def case_vector(case: Case, solved: Exact) -> dict[str, Any]:
    """Return a case as it is exported, with its tolerances and its exact values."""
    tolerances = {
        quantity: {
            "relative": relative_tolerance(case, quantity, iterates_as_r=False),
            "floor": floors(case, quantity),
        }
        for quantity, values in case.expected.items()
        if is_numeric(values)
    }
    exact = {
        quantity: [None if value is None else str(value) for value in values]
        for quantity, values in solved.items()
    }
    every = map(asdict, case.models)
    models = [{k: v for k, v in model.items() if k in _ALWAYS or v is not None} for model in every]
    return asdict(case) | {"models": models, "tolerances": tolerances, "exact": exact}


def read_answers(path: str | os.PathLike[str]) -> tuple[str, dict[str, Answer | str]]:
    """Return the name of an implementation, and its answer or its error for each case."""
    file = Path(path).expanduser()
    if not file.exists() or file.is_dir():
        raise ModselError(f"There is no file `{path}`. Name the JSON file that holds the answers.")
    try:
        with file.open("rb") as stream:
            raw = stream.read(MAX_ANSWERS_BYTES + 1)
        if len(raw) > MAX_ANSWERS_BYTES:
            raise ValueError(f"it is larger than {MAX_ANSWERS_BYTES // 10**6} MB")
        if not (text := decode(raw).strip()):
            raise ValueError("it is empty")
        content = json.loads(text, parse_int=float, object_pairs_hook=_without_repeats)
        if not isinstance(content, dict) or not isinstance(content.get("answers"), dict):
            raise ValueError("it has no `answers` object")
    except (OSError, ValueError, RecursionError) as error:
        raise ModselError(
            f"`{path}` cannot be read as answers: {str(error).rstrip('.')}. "
            f"Write JSON of the form {_SHAPE}."
        ) from error
    if content.get("format_version", FORMAT_VERSION) not in (FORMAT_VERSION, [FORMAT_VERSION]):
        raise ModselError(
            f"`{path}` does not have `format_version` {FORMAT_VERSION}, the only one that this "
            "modsel reads. Export the cases again, or update modsel."
        )
    cases = {case.id: case for case in reference_cases()}
    answers = {}
    for name, answer in content["answers"].items():
        if name not in cases:
            raise ModselError(f"`{path}` answers no known case `{name}`. {suggestion(name, cases)}")
        if isinstance(answer, dict) and answer.get("error") is None:
            answer.pop("error", None)  # typed languages write every field, used or not
        if answer not in (None, {}, []):
            answers[name] = _checked(cases[name], answer)
    return _printable(_listed(content.get("implementation") or file.stem)[0]), answers


def _printable(text: object) -> str:
    """Spell out half of a surrogate pair, which JSON allows but no terminal can be sent."""
    return str(text).encode(errors="backslashreplace").decode()


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise ValueError(f"`{name}` is given twice")
        fields[name] = value
    return fields


def _listed(values: Any) -> list[Any]:
    """Some JSON writers unwrap lists of one value, and others wrap every scalar."""
    return values if isinstance(values, list) else [values]


def _checked(case: Case, answer: Any) -> Answer | str:
    if not isinstance(answer, dict):
        raise ModselError(
            f"The answer to `{case.id}` is not an object. Give some of {listing(case.expected)}."
        )
    if "error" in answer:
        return " ".join(map(_printable, _listed(answer["error"])))
    checked = {}
    for quantity, given in answer.items():
        if quantity not in case.expected:
            raise ModselError(
                f"`{case.id}` has no quantity `{quantity}`. {suggestion(quantity, case.expected)}"
            )
        values = _listed(given)
        kind, wanted = (float, "numbers") if is_numeric(case.expected[quantity]) else (str, "text")
        if case.expected[quantity] and not all(isinstance(value, kind | None) for value in values):
            raise ModselError(
                f"`{quantity}` of `{case.id}` holds something other than {wanted}. "
                f"Give a flat list of {wanted}, with null where there is no value."
            )
        checked[quantity] = plain(values)
    return _in_r_order(case, checked)


def _in_r_order(case: Case, answer: dict[str, list[Any]]) -> Answer:
    """Another program may list its coefficients or terms in an order of its own."""
    for key in ("coefficient", "term"):
        given, wanted = answer.get(key), case.expected.get(key, [])
        if given and len(given) == len(wanted) > 1 and set(given) == set(wanted):
            order = [given.index(label) for label in wanted]
            for quantity, values in answer.items():
                if len(values) == len(order) and (quantity == key or is_numeric(values)):
                    answer[quantity] = [values[i] for i in order]
    return answer
