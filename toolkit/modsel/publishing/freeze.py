"""Quarto's freeze, the stored results of a chapter's cells: cached, and committed.

Quarto reuses a freeze whenever the chapter's text is unchanged. The numbers also depend on modsel
and on the data, so each render starts with no freeze and is given only the ones that still hold.
"""

import hashlib
import json
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

import platformdirs

from modsel.publishing.delivery import file_digest
from modsel.publishing.editions import Form
from modsel.resources import ANALYSES, PACKAGE, REFERENCE_OUTPUTS

_KEPT_FOR = 30 * 24 * 3600
# Quarto's names for a form's results and for its figures.
_NAMES = {
    Form.HTML: ("execute-results/html.json", "figure-html"),
    Form.PDF: ("execute-results/typ.json", "figure-typst"),
    Form.NOTEBOOK: ("execute-results/ipynb.json", "figure-ipynb"),
}
_NOTICE = """

::: {{.callout-warning title="Not recomputed"}}
This chapter was not recomputed: the {names} data were not on this machine and could not be
downloaded. Its numbers and figures, and its comparison with R, are stored from an earlier run.
:::

"""


def digest(*parts: object) -> str:
    """Return one SHA-256 for several values."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def software_digest() -> str:
    """Return a digest of modsel's code, data and reference outputs, and of library versions."""
    files = [
        (file.relative_to(top).as_posix(), file_digest(file))
        for top in (PACKAGE, REFERENCE_OUTPUTS)
        for file in sorted(top.rglob("*"))
        if "__pycache__" not in file.parts and not file.is_relative_to(ANALYSES)
    ]
    return digest(sys.version, sorted(f"{d.name} {d.version}" for d in distributions()), files)


def matches(frozen: Path, form: Form, text: bytes) -> bool:
    """Tell whether a chapter's freeze was made from this text, by Quarto's own test."""
    results = frozen / _NAMES[form][0]
    expected = hashlib.md5(text, usedforsecurity=False).hexdigest()
    return results.is_file() and json.loads(results.read_bytes())["hash"] == expected


def copy_form(frozen: Path, form: Form, target: Path) -> None:
    """Copy one form's results and figures from one chapter's freeze to another."""
    results, figures = _NAMES[form]
    (target / results).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(frozen / results, target / results)
    if (frozen / figures).is_dir():
        shutil.copytree(frozen / figures, target / figures, dirs_exist_ok=True)


def mark_not_recomputed(frozen: Path, form: Form, data: Iterable[str]) -> None:
    """Put a notice at the top of a frozen chapter, under its header if it has one."""
    notice = _NOTICE.format(names=" and ".join(data))
    _edit(frozen, form, r"(?s)\A(\s*---\n.*?\n---\n)?", rf"\1{notice}")


def forget_kernel_path(frozen: Path, form: Form) -> None:
    """Remove the one trace of the machine that made a freeze."""
    _edit(frozen, form, r"(?m)^    path: .*kernels.python3\n", "")


def _edit(frozen: Path, form: Form, pattern: str, replacement: str) -> None:
    results = frozen / _NAMES[form][0]
    stored = json.loads(results.read_bytes())
    stored["result"]["markdown"] = re.sub(pattern, replacement, stored["result"]["markdown"])
    results.write_text(json.dumps(stored, indent=2) + "\n")


class Cache:
    """Chapters' freezes in the user's cache, each under a digest of all that it depends on."""

    def __init__(self) -> None:
        self.folder = platformdirs.user_cache_path("modsel") / "handouts"
        # Private, since it holds solutions.
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for entry in self.folder.iterdir():
            with suppress(FileNotFoundError):  # another render is tidying too
                if entry.stat().st_mtime < time.time() - _KEPT_FOR:
                    shutil.rmtree(entry)

    def restore(self, key: str, form: Form, target: Path) -> None:
        """Give a render the stored freeze, if there is one."""
        if (self.folder / key / _NAMES[form][0]).is_file():
            (self.folder / key).touch()
            copy_form(self.folder / key, form, target)

    def store(self, key: str, form: Form, frozen: Path) -> None:
        """Keep a freeze, whole or not at all."""
        with tempfile.TemporaryDirectory(dir=self.folder) as draft:
            copy_form(frozen, form, Path(draft, "new"))
            with suppress(OSError):
                (self.folder / key).rename(Path(draft, "old"))
            with suppress(OSError):  # another render stored the same thing first
                Path(draft, "new").rename(self.folder / key)
