"""The survey of times runs, and flags what it should."""

from math import inf

import pytest
from click.testing import CliRunner


@pytest.fixture
def survey(monkeypatch, pytestconfig):
    pytest.importorskip("resource", reason="the survey measures as POSIX does")
    monkeypatch.syspath_prepend(pytestconfig.rootpath)
    from benchmarks import survey

    return survey


def test_a_line_has_a_time_for_each_size(survey):
    result = CliRunner().invoke(survey.main, ["--no-r", "lm/glance"])
    name, *times = result.output.splitlines()[-1].strip("| ").split(" | ")[:6]
    assert name == "lm/glance" and all(float(time) > 0 for time in times)
    assert CliRunner().invoke(survey.main, ["no/such"]).exit_code == 2


def test_slowness_growth_and_memory_are_flagged(survey):
    cell = survey.Cell
    sound = {"small": cell(0.002, 0, 0.001), "usual": cell(0.01, 0, inf), "tall": cell(0.1, 0)}
    assert survey.flags(sound) == []
    assert survey.flags(sound | {"tall": cell(0.3, 5e8, 0.1)}) == [
        "**tall: 3.0× R's time**",
        "**tall: grows over 20×**",
        "tall: 500 MB",
    ]
