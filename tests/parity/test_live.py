"""Random problems, put to modsel and to a live R. `make parity` runs this folder."""

import os
from collections import Counter
from random import Random

import pytest

from parity import grouped
from parity.questions import question
from parity.verdict import disagreement, overused

EXAMPLES = int(os.environ.get("MODSEL_PARITY_EXAMPLES", "1200"))
SEED = int(os.environ.get("MODSEL_PARITY_SEED", "1"))

#: Comparisons of seed 1 on which modsel and R differ, and that no excuse covers. They are run by
#: themselves and reported as expected failures, so that any other difference still stands out.
UNRESOLVED = {
    (875, "glm_nb"): "θ is infinite, and R's null deviance is that of the θ at which it stops",
    (933, "step_aic"): "with 51 columns for 45 rows, the two find different ranks",
    (933, "anova"): "the same; R gives a term -1 degrees of freedom",
    (1088, "step_aic"): "θ is infinite at the last step, where R's AIC is 0.001 higher",
    (1161, "anova"): "under separation a deviance is 0, and R's is 4e-10",
    (1176, "glm"): "an exact fit's deviance is 2.9e-27, and R's is 2.7e-27",
}


@pytest.fixture
def tally(capsys):
    """Counts how the comparisons ended, and prints that."""
    counts = Counter()
    yield counts
    with capsys.disabled():
        print(f"\nSeed {SEED}", *(f"\n{count:7,} {name}" for name, count in counts.most_common()))


def test_modsel_agrees_with_r(ask_r, tally):
    complaints = []
    for number in range(EXAMPLES):
        drawn = question(Random(f"{SEED}-{number}"))
        for case in drawn.cases():
            if SEED == 1 and (number, case.function) in UNRESOLVED:
                continue
            if complaint := disagreement(case, drawn.data, ask_r, tally):
                complaints.append(f"{number}: {case.function} of {drawn}: {complaint}")

    assert not complaints, "\n".join(complaints)
    assert overused(tally) == []


@pytest.mark.parametrize(
    ("number", "function"),
    [
        pytest.param(*key, marks=pytest.mark.xfail(reason=why, raises=AssertionError, strict=True))
        for key, why in UNRESOLVED.items()
    ],
)
def test_an_unresolved_difference(ask_r, number, function):
    drawn = question(Random(f"1-{number}"))
    (case,) = (case for case in drawn.cases() if case.function == function)
    assert disagreement(case, drawn.data, ask_r, Counter()) is None


def test_mixed_models_agree_with_r(ask_r, tally):
    complaints = []
    for number in range(EXAMPLES // 10):
        model, data = grouped.problem(Random(f"{SEED}-{number}"))
        outcome, complaint = grouped.judge(model, data, ask_r)
        tally.update(["grouped problems", outcome])
        if complaint:
            complaints.append(f"{number}: {model}: {complaint}")

    assert not complaints, "\n".join(complaints)
    # A second attempt starts from modsel's answer, so most problems must not need one.
    assert tally["agree"] >= 0.85 * tally["grouped problems"]
