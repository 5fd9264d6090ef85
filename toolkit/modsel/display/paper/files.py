"""``Result.save``: choosing the format by the file's ending."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from modsel.data.saving import PathLike, check_target, save
from modsel.display.paper import latex, markup, spreadsheets
from modsel.display.paper.layout import frames_of
from modsel.errors import ModselError, listing

ENDINGS = (".docx", ".tex", ".md", ".html", ".xlsx", ".csv")
#: Some thousands of pages of table. A word processor would hardly open more.
MOST_CELLS = 250_000


def save_result(result: Any, path: PathLike, caption: str | None, overwrite: bool) -> Path:
    """Write a result's tables, and return where they went."""
    if not isinstance(path, str | os.PathLike):
        raise ModselError(f"`save` takes the path of a file, not `{type(path).__name__}`.")
    ending = Path(path).suffix.lower()
    if ending not in ENDINGS:
        raise ModselError(f"Cannot save a table as `{path}`. End it in one of {listing(ENDINGS)}.")
    target = check_target(path, overwrite=overwrite)
    save(path, _content(result, ending, caption), overwrite=overwrite)
    return target


def _content(result: Any, ending: str, caption: str | None) -> str | bytes:
    if ending == ".csv":
        return spreadsheets.csv(result.table)
    frames = frames_of(result)
    cells = sum(frame.height * frame.width for frame in frames.values())
    if ending == ".xlsx":
        spreadsheets.check_sheets(frames)
        notes = [caption] if caption else []
        notes += dict.fromkeys(note for table in result.paper_tables() for note in table.notes)
        extra = {"notes": pl.DataFrame({"note": notes})} if notes else {}
        return spreadsheets.workbook({**frames, **extra})
    if cells > MOST_CELLS:
        raise ModselError(
            f"The table has {cells:,} cells, and a document takes up to {MOST_CELLS:,}. Save it as "
            "`.csv` or `.xlsx`, or save the best of a set of models: `models.head(20).save(...)`."
        )
    first, *others = result.paper_tables()
    tables = [first if caption is None else replace(first, caption=str(caption)), *others]
    if ending == ".docx":
        from modsel.display.paper.word import word

        return word(tables)
    return {".tex": latex.latex, ".md": markup.markdown, ".html": markup.html}[ending](tables)
