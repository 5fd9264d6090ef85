"""Grades modsel, or another implementation, against the answers that R gave."""

import os
from collections.abc import Iterable, Sequence

import polars as pl

from modsel.errors import ModselError, suggestion
from modsel.reference.cases import Answer, Case, case_data, data_entries, reference_cases, versions
from modsel.reference.comparison import Grade, compare
from modsel.reference.oracle import Oracle
from modsel.reference.recomputing import recompute
from modsel.reference.report import Validation
from modsel.reference.slips import recognise
from modsel.reference.vectors import read_answers


def validate(
    *,
    analysis: str | None = None,
    functions: str | Iterable[str] | None = None,
    answers: str | os.PathLike[str] | None = None,
) -> Validation:
    """Recompute the reference outputs and compare them with R's, without needing R.

    Parameters
    ----------
    analysis : str, optional
        Only the cases of one of the course's analyses, named after its data, such as ``"hills"``.
    functions : str or iterable of str, optional
        Only the cases of these functions.
    answers : path, optional
        Grade the answers in this JSON file, written by another implementation, instead of
        modsel's own.

    Returns
    -------
    Validation
        Cases whose data cannot be had, or that the file leaves out, are listed as skipped.

    Examples
    --------
    >>> validate(analysis="hills").passed
    True
    """
    cases = choose_cases(analysis, functions)
    name, given = ("modsel", None) if answers is None else read_answers(answers)
    skipped = [
        (c, "they were not answered.") for c in cases if not (given is None or c.id in given)
    ]
    cases = [case for case in cases if given is None or case.id in given]
    frames, missing = gather_data(cases)
    grades, slips, judged = [], {}, []
    for case in cases:
        frame = frames.get(case.data)
        if given is not None:
            answer = given[case.id]
        elif frame is not None:
            answer = _own_answer(case, frame)
        else:
            skipped.append((case, missing[case.data]))
            continue
        if isinstance(answer, str):
            grades.append(Grade(case=case, error=answer))
            continue
        grades.append(compare(case, answer, iterates_as_r=given is None))
        if frame is None:
            continue
        if not grades[-1].passed and (slip := recognise(grades[-1], answer, frame)):
            slips[case.id] = slip
        else:
            judged.append((case, answer, frame))
    return Validation(
        implementation=name,
        r_version=versions()["R"],
        grades=tuple(grades),
        skipped=tuple(skipped),
        slips=slips,
        exact=Oracle().grade(judged, "modsel" if given is None else "answers"),
    )


def choose_cases(analysis: str | None, functions: str | Iterable[str] | None) -> list[Case]:
    """Return the reference cases of one analysis or of all, and of some functions or of all."""
    cases = list(reference_cases())
    names = [functions] if isinstance(functions, str) else list(functions or ())
    for field, wanted in (("analysis", [analysis] if analysis else []), ("function", names)):
        known = sorted({getattr(case, field) for case in cases} - {None})
        for name in wanted:
            if name not in known:
                raise ModselError(f"No case has the {field} `{name}`. {suggestion(name, known)}")
        cases = [case for case in cases if not wanted or getattr(case, field) in wanted]
    return cases


def gather_data(cases: Sequence[Case]) -> tuple[dict[str, pl.DataFrame], dict[str, str]]:
    """Return the data sets of some cases by name, and the reason for each that is missing."""
    frames, missing, failed = {}, {}, dict[str, str]()
    for name in sorted({case.data for case in cases}):
        source = data_entries()[name].get("example", name)
        try:
            if source not in failed:  # A download that fails may take a while to do so.
                frames[name] = case_data(name)
        except ModselError as error:
            failed[source] = str(error)
        if source in failed:
            missing[name] = failed[source]
    return frames, missing


def _own_answer(case: Case, frame: pl.DataFrame) -> Answer | str:
    try:
        return recompute(case, frame)
    except ModselError as error:
        return str(error)
