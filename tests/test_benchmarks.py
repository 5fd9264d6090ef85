"""The benchmark program counts no time that it has not earned."""

import numpy as np
import pytest


@pytest.fixture
def bench(monkeypatch, pytestconfig):
    pytest.importorskip("resource", reason="the benchmarks measure memory as POSIX does")
    monkeypatch.syspath_prepend(pytestconfig.rootpath)
    import benchmarks.__main__

    monkeypatch.setattr(benchmarks.timing, "BUDGET_SECONDS", 0)
    return benchmarks


@pytest.mark.parametrize(
    ("theirs", "agreed"), [([1, 2], True), ([1, 2.001], False), ([1], False), ([1, np.nan], False)]
)
def test_a_time_counts_only_if_the_answers_agree(bench, theirs, agreed):
    ours = bench.timing.Call(lambda: [1, 2], np.array)
    peer = bench.timing.Call(lambda: theirs, np.array, "numpy")
    job = bench.timing.Job("x", "x", lambda rng: bench.timing.Race(ours, peer), target=0)
    line, well = bench.report.race_line(job, seed=1)
    assert well == agreed
    assert (" ms " in line, "answers differ" in line) == (agreed, not agreed)


def test_a_missing_peer_is_reported(bench, monkeypatch):
    from click.testing import CliRunner

    monkeypatch.setenv("MODSEL_RSCRIPT", "no-such-program")
    result = CliRunner().invoke(bench.__main__.main, ["lm-small*"])
    assert result.exit_code == 0
    assert result.output.count("| R is missing |  | not compared |") == 2
    assert CliRunner().invoke(bench.__main__.main, ["no-such-job"]).exit_code == 2
