"""Rendering a course: each form from its own copy, running only the chapters that changed."""

import re
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

from modsel.data.datasets import dataset
from modsel.errors import ModselError
from modsel.jobs import cores
from modsel.publishing import freeze
from modsel.publishing.course_data import hand_out_data
from modsel.publishing.delivery import OutputFolder, file_digest
from modsel.publishing.editions import Form
from modsel.publishing.failures import RUNNING
from modsel.publishing.finishing import finish
from modsel.publishing.quarto import OFFLINE_HTML, Quarto, find_quarto
from modsel.publishing.sources import FREEZE, Sources

Say = Callable[[str], None]

_SITE = ["html", *OFFLINE_HTML, "--lua-filter", str(Path(__file__).with_name("site.lua"))]
_TARGETS = {Form.HTML: _SITE, Form.PDF: ["typst"], Form.NOTEBOOK: ["ipynb"]}
# Files that change how a page looks, but not what its cells compute.
_APPEARANCE = {".bib", ".csl", ".css", ".scss", ".lua", ".typ"}


def render_course(
    folder: Path,
    out: Path,
    forms: Sequence[Form],
    *,
    solutions: bool = False,
    allow_frozen: bool = True,
    rerun: bool = False,
    overwrite: bool = False,
    say: Say = print,
) -> None:
    """Render a Quarto project into a folder, which is touched only if every form succeeds.

    Parameters
    ----------
    folder, out : Path
        The sources, and where the handouts go.
    forms : sequence of Form
    solutions : bool
        Render the instructor's edition.
    allow_frozen : bool
        Let a chapter whose data cannot be had come from the committed freeze.
    rerun : bool
        Run every chapter, changed or not.
    overwrite : bool
        Replace files in ``out`` that the user wrote or edited, but never a source.
    say : callable
        Receives the lines of progress.
    """
    sources, output = Sources.read(folder), OutputFolder.open(out)
    if out.exists() and folder.samefile(out):
        raise ModselError(f"`{out}` holds the sources. Name another folder with `--out`.")
    missing = _missing_data(sources, allow_frozen=allow_frozen, say=say)
    quarto = find_quarto(pdf=Form.PDF in forms)
    setting = _Setting(sources, quarto, freeze.software_digest(), missing, rerun, say)
    # Pages link to their PDF and notebook only if those are made with them.
    renders = [
        _Render.plan(setting, form, solutions, linked=len(forms) == len(Form)) for form in forms
    ]
    due = [r for r in renders if rerun or not output.holds(r.form.value, r.inputs)]
    with tempfile.TemporaryDirectory(prefix="modsel-handouts-") as work:
        folders = _run(due, Path(work))
        made = {r.form.value: (r.inputs, path) for r, path in zip(due, folders, strict=True)}
        if made:
            inputs = [folder / file for file in sources.files]
            output.deliver(_edition_name(solutions), made, overwrite=overwrite, inputs=inputs)
        else:
            say("Nothing has changed.")
    for name, entry in OutputFolder.open(out).forms.items():
        if Form(name) not in forms and entry.inputs not in (
            _Render.plan(setting, Form(name), solutions, linked=linked).inputs
            for linked in (False, True)
        ):
            say(f"The {name} files in {out} are out of date. Renew them with `--to {name}`.")


def rewrite_freeze(folder: Path, say: Say = print) -> None:
    """Run the chapters that need downloaded data, and store their results with the sources."""
    sources = Sources.read(folder)
    _missing_data(sources, allow_frozen=False, say=say)
    chapters = [chapter for chapter in sources.chapters if sources.downloads(chapter)]
    needed = tuple(f for f in sources.files if f in chapters or f not in sources.chapters)
    quarto = find_quarto(pdf=True)
    setting = _Setting(Sources(folder, needed), quarto, "", {}, rerun=True, say=say)
    renders = [_Render.plan(setting, form, both) for both in (False, True) for form in Form]
    with tempfile.TemporaryDirectory(prefix="modsel-freeze-") as work:
        new = Path(work, "new")
        for render, rendered in zip(renders, _run(renders, Path(work)), strict=True):
            for chapter in chapters:
                frozen = _frozen(rendered.parent / FREEZE, chapter)
                target = _frozen(new / _edition_name(render.solutions), chapter)
                freeze.copy_form(frozen, render.form, target)
                freeze.forget_kernel_path(target, render.form)
        for edition in map(_edition_name, (False, True)):
            shutil.rmtree(folder / FREEZE / edition, ignore_errors=True)
        shutil.copytree(new, folder / FREEZE, dirs_exist_ok=True)


def committed_freeze(folder: Path, chapter: Path, *, solutions: bool) -> Path:
    """Return where a course keeps a chapter's stored results."""
    return _frozen(folder / FREEZE / _edition_name(solutions), chapter)


@dataclass(frozen=True, slots=True)
class _Setting:
    """What all the renders of one command share."""

    sources: Sources
    quarto: Quarto
    software: str
    missing: Mapping[Path, list[str]]
    rerun: bool
    say: Say


@dataclass(frozen=True, slots=True)
class _Render:
    """One edition in one form: its texts, a cache key for each chapter, and one for the whole."""

    setting: _Setting
    form: Form
    solutions: bool
    linked: bool
    texts: Mapping[Path, bytes]
    keys: Mapping[Path, str]
    inputs: str

    @classmethod
    def plan(
        cls, setting: _Setting, form: Form, solutions: bool, *, linked: bool = False
    ) -> "_Render":
        sources, chapters = setting.sources, setting.sources.chapters
        texts = sources.texts(form, solutions=solutions)
        contents = {f: texts.get(f) or file_digest(sources.folder / f) for f in sources.files}
        # A cell may read any file of the project, and ``ms.validate`` any data set.
        readable = [
            (file, content)
            for file, content in contents.items()
            if file not in chapters and file.suffix not in _APPEARANCE
        ]
        common = freeze.digest(
            form, setting.software, setting.quarto.version, setting.missing, readable
        )
        keys = {c: freeze.digest(common, c, texts[c], _included(c, texts)) for c in chapters}
        stored = [
            file_digest(file)
            for chapter in setting.missing
            for file in sorted(
                committed_freeze(sources.folder, chapter, solutions=solutions).rglob("*")
            )
        ]
        linked = linked and form is Form.HTML
        inputs = freeze.digest(common, contents, stored, solutions, linked)
        return cls(setting, form, solutions, linked, texts, keys, inputs)

    def run(self, copy: Path) -> Path:
        """Render in a new folder, and return the folder inside it that holds the result."""
        setting, cache = self.setting, freeze.Cache()
        setting.sources.stage(copy, self.texts)
        for chapter, key in self.keys.items():
            if chapter in setting.missing:
                self._use_committed(chapter, _frozen(copy / FREEZE, chapter))
            elif not setting.rerun:
                cache.restore(key, self.form, _frozen(copy / FREEZE, chapter))
        options = ["--to", *_TARGETS[self.form], "--output-dir", "_site", "-M", "freeze:auto"]
        options += ["-M", f"format-links:{str(self.linked).lower()}"]
        try:
            setting.quarto.render(copy, options, original=setting.sources.folder, watch=self._relay)
        finally:  # the chapters before a failing one need not run again
            for chapter, key in self.keys.items():
                frozen = _frozen(copy / FREEZE, chapter)
                if chapter not in setting.missing and freeze.matches(
                    frozen, self.form, self.texts[chapter]
                ):
                    cache.store(key, self.form, frozen)
        finish(copy / "_site", self.form)
        used = dict.fromkeys(name for c in self.keys for name in setting.sources.examples(c))
        missing = {name for names in setting.missing.values() for name in names}
        hand_out_data(copy / "_site", used, missing)
        return copy / "_site"

    def _use_committed(self, chapter: Path, target: Path) -> None:
        folder, data = self.setting.sources.folder, self.setting.missing[chapter]
        stored = committed_freeze(folder, chapter, solutions=self.solutions)
        if not freeze.matches(stored, self.form, self.texts[chapter]):
            raise ModselError(
                f"`{folder / chapter}` has no stored results for its present text, and the "
                f"{' and '.join(data)} data are not here to run it. Name their folder in "
                "MODSEL_DATA."
            )
        freeze.copy_form(stored, self.form, target)
        freeze.mark_not_recomputed(target, self.form, data)

    def _relay(self, line: str) -> None:
        if running := RUNNING.match(line):
            self.setting.say(f"Running {running[1]} ({self.form.value})")
        elif re.match(r"\[?WARN", line) and "Error encountered" not in line:
            self.setting.say(f"Quarto: {line.strip()}")


def _run(renders: Sequence[_Render], work: Path) -> list[Path]:
    # One more than the cores, so that three forms on two cores finish together.
    with ThreadPoolExecutor(cores() + 1) as pool:
        copies = [work / str(number) for number in range(len(renders))]
        try:
            futures = [pool.submit(r.run, copy) for r, copy in zip(renders, copies, strict=True)]
            # On Windows, Ctrl-C does not interrupt a wait that has no timeout.
            while wait(futures, timeout=0.2).not_done:
                pass
        except BaseException:  # Only this thread hears Ctrl-C and SIGTERM.
            pool.shutdown(wait=False, cancel_futures=True)
            for render in renders:
                render.setting.quarto.stop()
            raise
    return [future.result() for future in futures]


def _missing_data(sources: Sources, *, allow_frozen: bool, say: Say) -> dict[Path, list[str]]:
    """Fetch the data that the chapters need, and name what cannot be had."""
    missing: dict[Path, list[str]] = {}
    for chapter in sources.chapters:
        for name in sources.downloads(chapter):
            try:
                dataset(name)
            except ModselError as error:
                if not allow_frozen:
                    raise ModselError(f"{chapter} cannot be recomputed. {error}") from error
                say(f"{chapter} is not recomputed, and says so. {error}")
                missing.setdefault(chapter, []).append(name)
    return missing


def _included(chapter: Path, texts: Mapping[Path, bytes]) -> list[bytes]:
    """Return the documents that a chapter may include: all, if it includes any."""
    return list(texts.values()) if re.search(rb"\{\{< *(include|embed)", texts[chapter]) else []


def _frozen(freezes: Path, chapter: Path) -> Path:
    return freezes / chapter.with_suffix("")


def _edition_name(solutions: bool) -> str:
    return "instructors" if solutions else "students"
