"""The R code that the course shows beside its Python runs, and prints the same figures."""

import re
import subprocess

import pytest

from modsel.resources import ANALYSES
from reference_outputs.pinned_r import rscript

FILES = {"islands": ("britain_species.csv", ","), "water": ("water.txt", " ")}
FIGURES = {
    "hills": ["0.6523461", "1.740812", "Knock Hill"],
    "msleep": ["14.67386"],
    "islands": ["14.36786", "Westray", "46.29878"],
    "water": ["0.07162", "898.5617", "AIC=774.53", "AIC=795.28", "124.0287"],
}
NEEDS_AICCMODAVG = re.compile(r"AICcmodavg|aictab|modavgPred")


@pytest.mark.parametrize("name", FIGURES)
def test_the_r_tabs_run(name, example, tmp_path):
    if name in FILES:
        file, separator = FILES[name]
        example(name).write_csv(tmp_path / file, separator=separator)
    (chapter,) = ANALYSES.glob(f"*{name}.qmd")
    tabs = re.findall(r"(?s)```r\n(.*?)```", chapter.read_text("utf-8"))
    # The pinned R lacks AICcmodavg, so each tab stops where it first needs that package.
    guard = 'if (requireNamespace("AICcmodavg", quietly = TRUE)) withAutoprint({{\n{}}})\n'
    script = ""
    for tab in tabs:
        needed = NEEDS_AICCMODAVG.search(tab)
        start = tab.rfind("\n", 0, needed.start()) + 1 if needed else len(tab)
        script += tab[:start] + guard.format(tab[start:])
    (tmp_path / "tabs.R").write_text(script)
    command, variables = rscript()

    done = subprocess.run(
        [*command, "tabs.R"], cwd=tmp_path, env=variables, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    assert [figure for figure in FIGURES[name] if figure not in done.stdout] == []
