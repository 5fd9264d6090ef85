"""Reads the cells of a Jupyter notebook, and what its R cells printed."""

import json
import re
from typing import Any

import nbformat

from modsel.transcripts.documents.document import Extract
from modsel.transcripts.documents.markdown import markdown_regions
from modsel.transcripts.documents.webpage import WebPage

_R_MAGIC = re.compile(r"%%R\b.*")
_ONLY_NUMBERS = re.compile(r"[-+.e\d\s]+")


def read_notebook(source: str) -> Extract:
    """Return the cells in the order in which they stand, each followed by its output."""
    # This way of reading skips validation, since many notebooks that Jupyter opens break its
    # schema.
    notebook = nbformat.convert(nbformat.reader.reads(source), 4)
    metadata = notebook.get("metadata", {})
    language = metadata.get("kernelspec", {}).get("language")
    in_r = str(language or metadata.get("language_info", {}).get("name", "R")).upper() == "R"
    was_run = any(cell.get("execution_count") for cell in notebook.cells)
    extract = Extract()
    for number, cell in enumerate(notebook.cells, 1):
        extract.begin(f"cell {number}")
        if cell.cell_type != "code":
            for region in markdown_regions(cell.source):
                extract.add("text" if region.kind == "text" else "foreign", region.text)
            extract.add("text", "")
            continue
        magic = _R_MAGIC.match(cell.source)
        skipped = was_run and not (cell.get("execution_count") or cell.get("outputs"))
        if skipped or not (in_r or magic):
            extract.add("foreign", cell.source)
            continue
        extract.add("r", cell.source[magic.end() :] if magic else cell.source)
        if printed := "\n".join(filter(None, map(_printed, cell.get("outputs", [])))):
            extract.add("output", printed)
    return extract


def _printed(output: Any) -> str:
    """Return one output as R's console would show it."""
    if output.output_type == "error":
        return f"Error: {json.dumps(output.get('evalue', ''))}"
    if output.output_type == "stream":
        return str(output.text).rstrip("\n") if output.get("name") != "stderr" else ""
    forms = output.get("data", {})
    if any(form.startswith("image/") for form in forms):
        return ""
    if (plain := str(forms.get("text/plain", ""))) and "<table" not in plain:
        return plain
    page = plain or forms.get("text/html", "")
    shown = re.sub(r"\n\s*\n", "\n", WebPage(page).text).strip() or forms.get("text/markdown", "")
    # A vector that the kernel showed as HTML has no `[1]` before it.
    return f"[1] {' '.join(shown.split())}" if _ONLY_NUMBERS.fullmatch(shown) else str(shown)
