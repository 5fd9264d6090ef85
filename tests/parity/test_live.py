"""Random problems, put to modsel and to a live R. `make parity` runs this folder."""

import os

from hypothesis import given, note, settings

from parity.questions import questions
from parity.verdict import disagreement

EXAMPLES = int(os.environ.get("MODSEL_PARITY_EXAMPLES", "600"))


@settings(max_examples=EXAMPLES)
@given(questions())
def test_modsel_agrees_with_r(ask_r, question):
    note(question.data.write_csv())
    for case in question.cases():
        assert disagreement(case, question.data, ask_r) is None
