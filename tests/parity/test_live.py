"""Random problems, put to modsel and to a live R. `make parity` runs this folder."""

import os

from hypothesis import given, note, settings

from parity.questions import questions
from parity.verdict import TALLY, disagreement

EXAMPLES = int(os.environ.get("MODSEL_PARITY_EXAMPLES", "1500"))


def test_modsel_agrees_with_r(ask_r, capsys):
    @settings(max_examples=EXAMPLES)
    @given(questions())
    def agrees(question):
        note(question.data.write_csv())
        for case in question.cases():
            assert disagreement(case, question.data, ask_r) is None

    agrees()

    with capsys.disabled():
        print(*(f"\n{count:7,} {outcome}" for outcome, count in TALLY.most_common()))
    # An R that answered nothing, or an excuse grown too wide, must not pass for agreement.
    assert TALLY["agree"] > 0.75 * TALLY.total()
