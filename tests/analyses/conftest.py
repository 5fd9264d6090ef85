"""The real course, rendered once for all the tests that look at it."""

import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def render(tmp_path_factory):
    """Run ``modsel handouts`` in a new folder, and return the folder of handouts."""

    top = tmp_path_factory.mktemp("course")

    def run(*options, env=None):
        folder = Path(tempfile.mkdtemp(dir=top))
        command = [sys.executable, "-m", "modsel", "handouts", *map(str, options)]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        # An unresolved reference, citation or formula is only a warning to Quarto.
        assert "Quarto:" not in done.stdout, done.stdout
        return folder / "handouts"

    return run


@pytest.fixture(scope="session")
def editions(render):
    """Both at once, since one form keeps only one core busy."""
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda options: render(*options), [["--to", "all"], ["--solutions"]]))


@pytest.fixture(scope="session")
def students(editions):
    return editions[0]


@pytest.fixture(scope="session")
def instructors(editions):
    return editions[1]
