"""Finding Quarto, and running it on the interpreter that runs modsel."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from modsel import conda_forge
from modsel.data.saving import check_target, save
from modsel.errors import ModselError, listing
from modsel.publishing.failures import NAME_FAILED_EXPRESSIONS, explain

PINNED = "1.9.38"
OLDEST = (1, 6)
# Earlier versions download Typst's packages in the middle of a render.
OLDEST_FOR_PDF = (1, 9)
SETTING = "MODSEL_QUARTO"

# Options under which a page asks nothing of the web. Browsers lay out MathML themselves.
OFFLINE_HTML = [
    *("-M", "html-math-method:mathml"),
    *("--lua-filter", str(Path(__file__).with_name("offline.lua"))),
]
# Quarto's name for the format that each file ending asks for, with what keeps it in one file.
_SINGLE_FILE = {
    ".html": ["html", "-M", "embed-resources:true", *OFFLINE_HTML],
    ".pdf": ["typst"],
    ".docx": ["docx"],
}
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True, slots=True)
class Quarto:
    """A Quarto program, its version, and the process variables that it needs."""

    program: str
    version: str
    variables: Mapping[str, str]
    _running: set[subprocess.Popen[str]] = field(default_factory=set, compare=False)
    _stopped: Event = field(default_factory=Event, compare=False)

    def stop(self) -> None:
        """End the renders on every thread, and any that would start later."""
        self._stopped.set()
        for process in list(self._running):
            _kill(process)

    def render(
        self,
        copy: Path,
        arguments: Sequence[str],
        *,
        original: Path,
        watch: Callable[[str], None] = lambda line: None,
    ) -> None:
        """Run ``quarto render`` in a copy of the sources.

        Parameters
        ----------
        copy : Path
            The copy: a document, or a project's folder.
        arguments : sequence of str
            The options of ``quarto render``.
        original : Path
            What was copied, so that a failure names the file to edit.
        watch : callable
            Receives each line of Quarto's log as it appears.
        """
        folder, inputs = (copy.parent, [copy.name]) if copy.is_file() else (copy, [])
        log = []
        with (
            tempfile.TemporaryDirectory(prefix="modsel-kernel-") as kernels,
            subprocess.Popen(
                [self.program, "render", *inputs, *arguments, "--no-execute-daemon"],
                cwd=folder,
                env={**self.variables, **_own_kernel(Path(kernels))},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
            ) as process,
        ):
            try:
                self._running.add(process)
                if self._stopped.is_set():
                    _kill(process)
                for line in process.stdout or ():
                    log.append(_COLOURS.sub("", line))
                    watch(log[-1])
            except BaseException:
                _kill(process)
                raise
            finally:
                self._running.discard(process)
        if process.returncode:
            raise ModselError(explain("".join(log), copy, original))


def _kill(process: subprocess.Popen[str]) -> None:
    """End Quarto and all that it started. Jupyter's kernel is in a process group of its own."""
    import psutil

    if process.poll() is not None:
        return
    family: list[psutil.Process] = []
    with suppress(psutil.Error):
        family.append(psutil.Process(process.pid))
    # Each process is paused before its children are listed, so that it cannot start one that is
    # missed.
    for member in family:
        with suppress(psutil.Error):
            member.suspend()
            family.extend(member.children())
    for member in reversed(family):
        with suppress(psutil.Error):
            member.kill()


def find_quarto(*, pdf: bool = False) -> Quarto:
    """Return the Quarto that is named in the setting, or already installed, or else install one."""
    if named := os.environ.get(SETTING):
        if quarto := _usable(shutil.which(named), os.environ):
            return quarto
        raise ModselError(
            f"{SETTING} is `{named}`, which is not a working Quarto {OLDEST[0]}.{OLDEST[1]} or "
            "later. Give the path of the `quarto` program, or unset it."
        )
    # The `quarto-cli` package puts its program beside Python, which need not be on PATH.
    for path in (None, sysconfig.get_path("scripts")):
        program = shutil.which("quarto", path=path)
        if quarto := _usable(program, os.environ, OLDEST_FOR_PDF if pdf else OLDEST):
            return quarto
    remedy = f"Install Quarto yourself, and put it on PATH or name it in {SETTING}."
    variables = conda_forge.environment("Quarto", [f"quarto=={PINNED}"], remedy=remedy)
    # The package points this at the machine that built it, which costs Quarto its fast parser.
    variables["QUARTO_DENO_DOM"] = variables.get("DENO_DOM_PLUGIN", "")
    # With this set, Quarto leaves out its own fonts.
    if "TYPST_FONT_PATHS" not in os.environ:
        variables.pop("TYPST_FONT_PATHS", None)
    if quarto := _usable(shutil.which("quarto", path=variables["PATH"]), variables):
        return quarto
    raise ModselError(f"The Quarto in {variables['CONDA_PREFIX']} does not start. {remedy}")


def render_document(source: Path, output: Path) -> None:
    """Render one ``.qmd`` to one self-contained ``.html``, ``.pdf`` or ``.docx`` file.

    Cells run in the folder of ``source``, where nothing is written. ``output`` is replaced whole,
    and only after a successful render.

    Raises
    ------
    ModselError
        If a cell fails, naming the document and the line.
    """
    ending = output.suffix.lower()
    if ending not in _SINGLE_FILE:
        raise ModselError(
            f"Cannot render `{output.name}`. End it in one of {listing(_SINGLE_FILE)}."
        )
    check_target(output, overwrite=True, inputs=[source])
    quarto = find_quarto(pdf=ending == ".pdf")
    with tempfile.TemporaryDirectory(prefix="modsel-render-") as folder:
        # Under a plain name, since Quarto reads file names as options and as patterns.
        copy = Path(shutil.copyfile(source, Path(folder, "document.qmd")))
        workdir = str(source.resolve().parent)
        arguments = ["--execute-dir", workdir, "--to", *_SINGLE_FILE[ending]]
        quarto.render(copy, arguments, original=source)
        save(output, copy.with_suffix(ending).read_bytes(), overwrite=True)


def _usable(
    program: str | None, variables: Mapping[str, str], oldest: tuple[int, int] = OLDEST
) -> Quarto | None:
    if program is None:
        return None
    answer = subprocess.run(
        [program, "--version"], env=variables, capture_output=True, text=True, errors="replace"
    )
    version = re.match(r"(\d+)\.(\d+)\S*", answer.stdout)
    if version is None or (int(version[1]), int(version[2])) < oldest:
        return None
    return Quarto(str(Path(program).absolute()), version[0], dict(variables))


def _own_kernel(folder: Path) -> dict[str, str]:
    """Return variables under which ``python3`` is this interpreter, whatever else is registered."""
    kernel = folder / "kernels" / "python3"
    kernel.mkdir(parents=True)
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (kernel / "kernel.json").write_text(
        json.dumps({"argv": command, "display_name": "Python 3", "language": "python"})
    )
    startup = folder / "ipython" / "profile_default" / "startup"
    startup.mkdir(parents=True)
    (startup / "modsel.py").write_text(NAME_FAILED_EXPRESSIONS, encoding="utf-8")
    variables = {
        "QUARTO_PYTHON": sys.executable,
        "JUPYTER_PATH": str(folder),
        "IPYTHONDIR": str(folder / "ipython"),
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        # Quarto sends Python its paths in UTF-8, which Windows would read in a code page.
        "PYTHONUTF8": "1",
        # Quarto cannot remove its own temporary files once it has been stopped.
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(folder)),
    }
    # Cells run in another folder, where a relative path would mean something else.
    if data := os.environ.get("MODSEL_DATA"):
        variables["MODSEL_DATA"] = str(Path(data).expanduser().absolute())
    return variables
