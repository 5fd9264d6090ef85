"""``select`` from files to files: reads what the formula needs, and writes all outputs or none."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from modsel.data.options import Options, require_columns
from modsel.data.reading import read
from modsel.data.saving import check_target, save, saving
from modsel.display.paper.spreadsheets import table_files, table_paths
from modsel.errors import ModselError, ModselWarning
from modsel.formula.frame import weights_expression
from modsel.formula.terms import names_in
from modsel.models.fit import Model
from modsel.publishing.report import (
    Step,
    Variable,
    rendered,
    rendered_file,
    report_source,
    source_path,
)
from modsel.rlang.parser import parse
from modsel.selection.sets.specifying import columns_in, specify_unseen, without_subtracted
from modsel.workflow.result import TABLES, Selection
from modsel.workflow.select import select

_READING = frozenset(option.name for option in fields(Options))
# A second file is written in the same notation as the first, but has its own layout.
_NOTATION = ("missing", "decimal", "dates", "encoding")
_OF_THE_MODEL = ("fitter", "family", "link", "zi", "dispersion", "correlation", "variance", "nagq")
#: In a file of up to this many bytes, the columns that no formula uses are searched for groups.
_READ_WHOLE = 10_000_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    """One run of ``modsel select``. ``settings`` holds options of ``read`` and of ``select``.

    ``lists`` are the files that the formulas came from.
    """

    data: Path
    formula: str | Mapping[str, str]
    settings: Mapping[str, Any]
    predict: Path | None
    lists: Sequence[Path] = ()

    def run(
        self, *, tables: Path | None, report: Path | None, overwrite: bool
    ) -> tuple[Selection, list[str]]:
        """Return the result, and a line about each file that was written or removed."""
        self._check_outputs(tables, report, overwrite)
        reading = {k: v for k, v in self.settings.items() if k in _READING}
        choices = {k: v for k, v in self.settings.items() if k not in _READING}
        new, new_reading = None, None
        for text in self._formulas:
            parse(text)  # Refuse a slip here before reading a large file.
        known: list[str] = []
        with _noting() as notes:
            frame = read(self.data, columns=partial(self._needed, known), **reading)
        empty = set(self._needed([], known)) - set(frame.columns)  # `read` has left these out.
        known = [name for name in known if name not in empty]
        formula = self.formula
        whole = self._with_other_columns(frame, known, reading, again=bool(report))
        if whole is not None:
            frame = whole
        else:
            formula, reading = self._written_out(known), {"columns": frame.columns, **reading}
        if self.predict:
            with _noting() as remarks:
                new, new_reading = self._read_new(self.predict, frame, known)
            notes += [f"About `{self.predict}`: {remark}" for remark in remarks]
        result = select(frame, formula, newdata=new, **choices)
        result = replace(result, notes=tuple(dict.fromkeys([*notes, *result.notes])))

        files = table_files(tables, result.tables) if tables else {}
        if report:
            steps = [Step("data", "read", [Variable("file")], reading)]
            if self.predict and new_reading is not None:
                steps.append(Step("new", "read", [_relative(self.predict, report)], new_reading))
                choices["newdata"] = Variable("new")
            choices["slopes"] = not result.why_no_slopes
            steps.append(Step("result", "select", [Variable("data"), formula], choices))
            source = report_source(result, _relative(self.data, report), steps)
            files |= {report: rendered(source, report), source_path(report): source.encode()}
        with ExitStack() as drafts:
            for path, content in files.items():
                drafts.enter_context(saving(path, overwrite=overwrite)).write_bytes(content)
        # Remove an earlier run's tables that this run does not replace, such as predictions. Left
        # there, they would be taken for this model's.
        whole_set = table_paths(tables, TABLES) if tables else []
        stale = [path for path in whole_set if path not in files and os.path.lexists(path)]
        for path in stale:
            check_target(path, overwrite=overwrite).unlink()
        removed = [f"Removed {path}, which belonged to an earlier run" for path in stale]
        return result, [*(f"Wrote {path}" for path in files), *removed]

    def _check_outputs(self, tables: Path | None, report: Path | None, overwrite: bool) -> None:
        inputs = [path for path in (self.data, self.predict) if path and path.exists()]
        outputs = table_paths(tables, TABLES) if tables else []
        if report:
            outputs += [report, source_path(report)]
            if not all(path.is_file() for path in inputs):
                raise ModselError("A report reads its data again, so they must be in a file.")
        for output in outputs:
            check_target(output, overwrite=overwrite, inputs=[*inputs, *self.lists])

    @property
    def _formulas(self) -> list[str]:
        return [self.formula] if isinstance(self.formula, str) else list(self.formula.values())

    def _models(self, known: Sequence[str], *, without: Sequence[str] = ()) -> list[Model]:
        options = {
            k: v for k, v in self.settings.items() if k in _OF_THE_MODEL and k not in without
        }
        weighing = self._weighing(known)
        return specify_unseen(self._formulas, [c for c in known if c not in weighing], options)

    def _weighing(self, known: Sequence[str]) -> list[str]:
        weights = self.settings.get("weights")
        return [] if weights is None else columns_in([weights_expression(weights, known)], known)

    def _needed(self, seen: list[str], known: Sequence[str]) -> list[str]:
        """List the columns to read, so that a fault in any other does not stand in the way."""
        if not known:  # `read` passes no columns to ask what is named, as when it picks a sheet.
            return [name for name in columns_in(map(parse, self._formulas), []) if name != "."]
        seen[:] = known
        models = self._models(known)
        require_columns(_columns_of(models, known), known)
        needed = _columns_of(list(map(without_subtracted, models)), known)
        return list(dict.fromkeys([*needed, *self._weighing(known)]))

    def _with_other_columns(
        self, frame: pl.DataFrame, known: Sequence[str], reading: dict[str, Any], *, again: bool
    ) -> pl.DataFrame | None:
        """Read the whole table if it is sound, for the checks and for an edited report to use."""
        # A report reads again without naming columns, which in a workbook can find another sheet.
        if set(known) <= set(frame.columns) and not again:
            return frame.select(known)
        if self.data.is_file() and self.data.stat().st_size <= _READ_WHOLE:
            with suppress(ModselError), _noting():
                whole = read(self.data, **reading)
                # `read` leaves out an empty column, which matters only if a formula names it.
                named = {*self._needed([], []), *frame.columns, *whole.columns}
                expected = [name for name in known if name in named]
                if whole.columns == expected and all(c.equals(whole[c.name]) for c in frame):
                    return whole
        return None

    def _written_out(self, known: Sequence[str]) -> str | dict[str, str]:
        """Spell out any dot or subtraction, since not all of the file's columns were read."""
        texts = self._formulas
        if any("." in names_in(parse(text)) or "-" in text for text in texts):
            models = self._models(known, without=("zi", "dispersion"))
            texts = [without_subtracted(model).text for model in models]
        if isinstance(self.formula, str):
            return texts[0]
        return dict(zip(self.formula, texts, strict=True))

    def _read_new(
        self, path: Path, frame: pl.DataFrame, known: Sequence[str]
    ) -> tuple[pl.DataFrame, dict[str, Any]]:
        """Read the rows to predict for, with their other columns if those are readable."""
        models = list(map(without_subtracted, self._models(known)))
        formula = models[0].formula
        response = set(names_in(formula.variables[formula.response]))
        needed = [name for name in _columns_of(models, known) if name not in response]
        options = {k: self.settings[k] for k in _NOTATION if k in self.settings}
        # The new rows may lack a grouping column, and then get the mean over groups.
        with suppress(ModselError), _noting():
            present = read(path, columns=lambda has: [c for c in needed if c in has], **options)
            needed = [name for name in needed if name in present.columns]
        if text := [name for name in needed if frame.schema[name] == pl.String]:
            options["text"] = text
        options["labels"] = True
        try:
            return read(path, **options), options
        except ModselError:
            options["columns"] = needed
            return read(path, **options), options


def render_again(source: Path, report: Path | None, *, overwrite: bool) -> Path:
    """Render a ``.qmd`` that the user has edited."""
    if source.suffix.lower() != ".qmd" or not source.is_file():
        raise ModselError(f"`{source}` is not a .qmd file. Name the one left beside the report.")
    report = report or source.with_suffix(".html")
    report = check_target(report, overwrite=overwrite, inputs=[source])
    save(report, rendered_file(source, report.name), overwrite=overwrite)
    return report


def _columns_of(models: Sequence[Model], known: Sequence[str]) -> list[str]:
    parts = (part for model in models for part in model.formulas)
    return columns_in((node for part in parts for node in part.variables.values()), known)


@contextmanager
def _noting() -> Iterator[list[str]]:
    """Collect modsel's warnings as notes, by the end of the block. Other warnings go their way."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ModselWarning)
        yield notes
    for warning in caught:
        if issubclass(warning.category, ModselWarning):
            notes.append(str(warning.message))
        else:
            warnings.warn_explicit(
                warning.message, warning.category, warning.filename, warning.lineno
            )


def _relative(path: Path, report: Path) -> str:
    """Name a file as seen from the report's folder, so that the two can move together."""
    try:
        return Path(os.path.relpath(path.resolve(), report.parent.resolve())).as_posix()
    except ValueError:  # On another drive.
        return path.resolve().as_posix()
