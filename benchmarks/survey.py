"""Time every public function on each model class at five sizes, to find what no benchmark covers.

Unlike a race of ``make bench``, a line here does not compare the answers, and has no target.
"""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import warnings
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from math import inf, nan
from pathlib import Path
from time import process_time

import click
import numpy as np
from threadpoolctl import threadpool_limits

import modsel as ms
from benchmarks.processes import scratch_file
from benchmarks.scale import peak_memory
from benchmarks.survey_calls import CALLS, CLASSES, SIZES, Study, Timing, field_data

#: Either side's call is stopped after this many seconds of CPU time.
CAP = 3.0
#: A job whose whole time is below this is never flagged as slower than R.
NEGLIGIBLE = 0.003
#: Nor is growth flagged below this, as the usual size's time is then too short to divide by.
NOTICEABLE = 0.05
MUCH_MEMORY = 200e6
_SCRIPT = Path(__file__).with_suffix(".R")


@dataclass
class Cell:
    """One call at one size. A time is infinite past its cap, and NaN if the call was refused."""

    seconds: float
    memory: float
    in_r: float = nan

    @property
    def r_cap(self) -> float:
        """It is enough to know that R takes over twice as long."""
        return min(CAP, max(2 * self.seconds, 0.05))


class _PastCap(BaseException):
    pass


def _cpu() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return process_time() + children.ru_utime + children.ru_stime


def _once(timing: Timing, study: Study) -> float:
    def stop_if_late(*_) -> None:
        if _cpu() - start > CAP:
            raise _PastCap

    # A timer of CPU time would make the CPU clock too coarse to time short calls.
    signal.signal(signal.SIGALRM, stop_if_late)
    signal.setitimer(signal.ITIMER_REAL, CAP, 0.1)
    start = _cpu()
    try:
        getattr(timing.ours(study), "table", None)
        return _cpu() - start
    except _PastCap:
        return inf
    except ms.ModselError:
        return nan
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def measure(timing: Timing, study: Study, *, first: bool) -> Cell:
    """Time a call, and again if it is short, or had to load code or to prepare its input."""
    with suppress(OSError):  # Only Linux can forget the peak so far.
        Path("/proc/self/clear_refs").write_text("5")
    before, prepared = peak_memory(), len(vars(study))
    times = [_once(timing, study)]
    memory = peak_memory() - before
    if first or len(vars(study)) > prepared:
        times = [_once(timing, study)]
    while sum(times) < 0.02 and len(times) < 3:
        times.append(_once(timing, study))
    return Cell(min(times), memory)


def time_in_r(rscript: str, studies: dict[str, Study], lines: dict[str, dict[str, Cell]]) -> None:
    """Fill in R's times for the lines of one class."""
    plan = [
        {
            "path": study.path,
            "numbers": study.numbers,
            "fixed": study.fixed,
            "fits": [study.kind.in_r.format(formula) for formula in study.formulas],
            "jobs": [
                {"key": f"{name}/{size}", "code": code, "cap": cell.r_cap, "first": size == "small"}
                for name, cells in lines.items()
                if (code := CALLS[name].in_r) and (cell := cells.get(size)) and cell.seconds >= 0
            ],
        }
        for size, study in studies.items()
    ]
    (path := scratch_file("plan.json")).write_text(json.dumps([s for s in plan if s["jobs"]]))
    (answers := scratch_file("times.txt")).unlink(missing_ok=True)
    with subprocess.Popen([rscript, "--vanilla", _SCRIPT, path, str(CAP), answers]) as process:
        written = None
        while process.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(2 * CAP)
            # R's own time limit is an error, which a call may catch. An interrupt is not caught.
            if answers.exists() and written == (written := answers.read_text()):
                process.send_signal(signal.SIGINT)
    if process.returncode:
        raise click.ClickException("R stopped before it had timed every call.")
    for key, seconds in map(str.split, answers.read_text().splitlines()):
        name, size = key.split("/")
        lines[name][size].in_r = nan if seconds == "NA" else float(seconds)


def flags(cells: dict[str, Cell]) -> list[str]:
    """Say what in one line deserves a look."""
    found = []
    for size, cell in cells.items():
        if cell.seconds > max(cell.in_r, NEGLIGIBLE):
            found.append(f"**{size}: {min(cell.seconds, CAP) / cell.in_r:.1f}× R's time**")
        allowed, usual = SIZES[size].growth, cells.get("usual")
        if allowed and usual and cell.seconds > max(allowed * usual.seconds, NOTICEABLE):
            found.append(f"**{size}: grows over {allowed}×**")
        if cell.memory > MUCH_MEMORY:
            found.append(f"{size}: {cell.memory / 1e6:,.0f} MB")
    return found


def _milliseconds(seconds: float, cap: float) -> str:
    if seconds == inf:
        return f">{1000 * cap:,.0f}"
    return f"{1000 * seconds:,.{1 if seconds < 0.01 else 0}f}"


def _shown(cell: Cell | None) -> str:
    if cell is None or np.isnan(cell.seconds):
        return "" if cell is None else "refused"
    theirs = "" if np.isnan(cell.in_r) else f" ({_milliseconds(cell.in_r, cell.r_cap)})"
    return _milliseconds(cell.seconds, CAP) + theirs


def _growth(cells: dict[str, Cell]) -> str:
    usual = cells["usual"].seconds if "usual" in cells else nan
    ratios = [cell.seconds / usual for size, cell in cells.items() if SIZES[size].growth]
    return " ".join(f"{ratio:.0f}×" if np.isfinite(ratio) else "-" for ratio in ratios)


@click.command()
@click.argument("patterns", nargs=-1)
@click.option("--r/--no-r", "with_r", default=True, help="Time R too.")
@click.option("--seed", type=click.IntRange(0), default=1, show_default=True)
def main(patterns: tuple[str, ...], with_r: bool, seed: int) -> None:
    """Print each call's CPU time in milliseconds, with R's in brackets, and flag the gaps.

    PATTERNS choose lines by class and call, as in 'lmer/*' or '*/effects'. The status is 1 if a
    call is slower than R, or grows faster than its job needs.
    """
    chosen = {
        kind: [
            name
            for name, timing in CALLS.items()
            if kind in timing.classes.split()
            and any(fnmatch(f"{kind}/{name}", pattern) for pattern in patterns or ["*"])
        ]
        for kind in CLASSES
    }
    if not any(chosen.values()):
        raise click.UsageError("No line has such a name. Try 'lm/*' or '*/effects'.")
    if not (rscript := shutil.which(os.environ.get("MODSEL_RSCRIPT") or "Rscript")):
        click.echo("R is missing, so only modsel is timed.", err=True)
    context = click.get_current_context()
    context.with_resource(warnings.catch_warnings(action="ignore", category=ms.ModselWarning))
    # Idle threads spin, which would count as CPU time.
    context.with_resource(threadpool_limits(1))
    rng = np.random.default_rng(seed)
    data = {name: field_data(rng, size) for name, size in SIZES.items()}
    sizes = [f"{n}: {s.rows:,} × {s.numbers}, {s.levels} levels" for n, s in SIZES.items()]
    click.echo(f"| call | {' | '.join(sizes)} | growth | flags |\n|---|{'--:|' * 6}---|")
    failed = False
    for kind, names in chosen.items():
        studies = {size: Study(CLASSES[kind], rows) for size, rows in data.items()}
        lines = {
            name: {
                size: measure(CALLS[name], studies[size], first=not place)
                for place, size in enumerate(CALLS[name].sizes.split())
            }
            for name in names
        }
        if with_r and rscript and any(CALLS[name].in_r for name in names):
            time_in_r(rscript, studies, lines)
        for name, cells in lines.items():
            found = flags(cells)
            shown = [_shown(cells.get(size)) for size in SIZES]
            row = [f"{kind}/{name}", *shown, _growth(cells), "; ".join(found)]
            click.echo(f"| {' | '.join(row)} |")
            failed |= any(flag.startswith("**") for flag in found)
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
