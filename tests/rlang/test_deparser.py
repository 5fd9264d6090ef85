import json
from pathlib import Path

import pytest

from modsel.errors import ModselError
from modsel.rlang.deparser import deparse, quote_name
from modsel.rlang.nodes import Constant, Name, call
from modsel.rlang.parser import parse

CASES = json.loads(Path(__file__).with_name("deparsed.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_text_and_line_breaks_are_those_of_r(case):
    if "printed" in case:
        assert deparse(parse(case["typed"]), width=60) == case["printed"]
    else:
        with pytest.raises(ModselError):
            parse(case["typed"])


def test_a_label_drops_the_integer_mark():
    assert deparse(parse("poly(`x`,2L)")) == "poly(x, 2)"


def test_a_built_tree_gets_the_parentheses_it_needs():
    total = call("+", Name("a"), Name("b"))
    assert deparse(call("-", call(":", total, Name("c")), total)) == "(a + b):c - (a + b)"
    assert deparse(call("^", Constant(-1.0), Constant(2.0))) == "(-1)^2"


@pytest.mark.parametrize("name", ["2x", "_x", ".1", "a b", "a`b", "TRUE", "function", "a\nb"])
def test_an_odd_name_survives_quoting(name):
    assert quote_name(name).startswith("`")
    assert parse(quote_name(name)) == Name(name)
