"""A race between modsel and a peer, and the one way in which both are timed."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

# A job's time is the least over as many calls as fit in this many seconds. So that some are
# warm there are at least five, unless they take five times as long in all. race.R does the same.
BUDGET_SECONDS = 1.0
PEER_PATIENCE_SECONDS = 40


class UnavailableError(Exception):
    """The peer gave no answer. The message says why, in a few words for the table."""


class Timed(NamedTuple):
    name: str
    seconds: float
    answer: ArrayLike


class Peer(Protocol):
    def time(self) -> Timed: ...


@dataclass(frozen=True)
class Call:
    """A Python call to time, and how to read the numbers to compare from what it returns."""

    run: Callable[[], Any]
    read: Callable[[Any], ArrayLike]
    package: str = "modsel"

    def time(self) -> Timed:
        try:
            name = f"{self.package} {metadata.version(self.package)}"
        except metadata.PackageNotFoundError:
            raise UnavailableError(f"{self.package} is missing") from None
        times: list[float] = []
        while sum(times) <= BUDGET_SECONDS * (5 if len(times) < 5 else 1):
            result = None  # Freeing the last result is not part of the job.
            start = perf_counter()
            result = self.run()
            times.append(perf_counter() - start)
        return Timed(name, min(times), self.read(result))


@dataclass(frozen=True)
class RCall:
    """R code to time. It sees ``data`` and what ``setup`` defines; ``read`` sees its ``result``."""

    data: pl.DataFrame
    run: str
    read: str
    package: str = "stats"
    setup: str = "NULL"

    def time(self) -> Timed:
        with tempfile.TemporaryDirectory() as folder:
            self.data.write_csv(path := Path(folder) / "data.csv")
            arguments = [path, BUDGET_SECONDS, self.package, self.setup, self.run, self.read]
            version, seconds, *answer = run_r(Path(__file__).with_name("race.R"), *arguments)
        name = "R" if self.package == "stats" else self.package
        return Timed(f"{name} {version}", float(seconds), np.array(answer, dtype=float))


@dataclass(frozen=True)
class Race:
    ours: Call
    peer: Peer | None
    tolerance: float = 1e-7

    def agree(self, ours: ArrayLike, theirs: ArrayLike) -> bool:
        ours, theirs = np.ravel(ours), np.ravel(theirs)
        close = {"rtol": self.tolerance, "atol": self.tolerance / 100}
        return len(ours) == len(theirs) > 0 and bool(np.allclose(ours, theirs, **close))


@dataclass(frozen=True)
class Job:
    """A line of the table. ``prepare`` draws the data; the target is a ratio of times."""

    name: str
    title: str
    prepare: Callable[[np.random.Generator], Race]
    target: float | None = 2


def run_r(script: Path, *arguments: object) -> list[str]:
    """Run an R script, and return the words that it prints."""
    rscript = shutil.which(os.environ.get("MODSEL_RSCRIPT") or "Rscript")
    if rscript is None:
        raise UnavailableError("R is missing")
    command = [rscript, "--vanilla", str(script), *map(str, arguments)]
    # R fits with vector operations, which more BLAS threads only slow down, at times a hundredfold.
    environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ}
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, env=environment, timeout=PEER_PATIENCE_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise UnavailableError(f"peer stopped after {PEER_PATIENCE_SECONDS} s") from None
    if done.returncode:
        raise RuntimeError(f"R failed:\n{done.stderr}")
    if done.stdout.endswith("is missing"):
        raise UnavailableError(done.stdout)
    return done.stdout.split()
