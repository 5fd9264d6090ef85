"""Jobs timed as whole processes: the first fit, and the commands."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.problems import draw
from benchmarks.timing import Call, Job, Race, Timed, run_r

FIRST_FIT = """
import modsel as ms
print(*ms.lm("y ~ x1 + x2", {data}).tidy()["std_error"])
"""
# Of the ways into statsmodels, this one imports the least.
PEER_FIRST_FIT = """
from statsmodels.regression.linear_model import OLS
print(*OLS.from_formula("y ~ x1 + x2", {data}).fit().bse)
"""
R_SELECT = """
if (!suppressMessages(require(MuMIn, quietly = TRUE))) {{ cat("MuMIn is missing"); quit() }}
data <- read.csv(commandArgs(trailingOnly = TRUE))
models <- dredge({fit})
shown <- capture.output(head(models, 10), sw(models), confint(model.avg(models), full = TRUE))
cat(format(packageVersion("MuMIn")), sprintf("%.17g", models$AICc[1]))
"""


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def scratch_file(name: str) -> Path:
    return Path(_scratch().name) / name


def python(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    # An installed package has its bytecode, so a checkout must be allowed to keep its own.
    cached = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch_file("bytecode"))}
    environment = {**os.environ, **cached} if sys.dont_write_bytecode else None
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, env=environment)
    return done.stdout


def numbers(text: str) -> np.ndarray:
    return np.array(text.split(), dtype=float)


@dataclass(frozen=True)
class RProcess:
    """An R script that prints its package's version and then its answer."""

    package: str
    script: Path
    data: Path

    def time(self) -> Timed:
        _, seconds, words = Call(partial(run_r, self.script, self.data), list).time()
        version, *answer = words
        return Timed(f"{self.package} {version}", seconds, np.array(answer, dtype=float))


def first_fit(rng):
    data = draw(rng, 50, 2).data.to_dict(as_series=False)
    ours = Call(partial(python, "-c", FIRST_FIT.format(data=data)), numbers)
    peer = Call(partial(python, "-c", PEER_FIRST_FIT.format(data=data)), numbers, "statsmodels")
    for call in (ours, peer):  # Neither is timed while it compiles its bytecode.
        with suppress(subprocess.CalledProcessError):
            call.run()
    return Race(ours, peer)


def selecting(rng, rows, terms):
    problem = draw(rng, rows, terms, mixed=True)
    problem.data.write_csv(data := scratch_file("select.csv"))
    (script := scratch_file("select.R")).write_text(R_SELECT.format(fit=problem.r_fit))
    command = partial(python, "-m", "modsel", "select", data, problem.formula, "--json")
    ours = Call(command, lambda text: json.loads(text)["best"]["aicc"])
    return Race(ours, RProcess("MuMIn", script, data))


def checking(rng):
    problem = draw(rng, 200, 10, mixed=True)
    problem.data.write_csv(data := scratch_file("plots.csv"))
    fit = problem.fit()
    lines = ['> data <- read.csv("plots.csv")', f"> fit <- lm({problem.formula}, data)"]
    lines += ["> summary(fit)", str(fit.summary())] * 10
    (document := scratch_file("transcript.txt")).write_text("\n".join(lines), encoding="utf-8")
    command = partial(python, "-m", "modsel", "check", document, "--data", data, "--json")
    return Race(Call(command, lambda text: json.loads(text)["counts"]["match"]), None)


JOBS = [
    Job("import", "import and first fit, whole process", first_fit, 3),
    Job(
        "select-small", "`modsel select`, 100 rows, 7 terms", partial(selecting, rows=100, terms=7)
    ),
    Job(
        "select-large",
        "`modsel select`, 50,000 rows, 9 terms",
        partial(selecting, rows=50_000, terms=9),
    ),
    Job("check", "`modsel check`, a transcript of ten summaries", checking, None),
]
