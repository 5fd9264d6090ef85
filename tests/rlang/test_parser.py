import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modsel.errors import ModselError
from modsel.rlang.deparser import deparse
from modsel.rlang.lexer import RSyntaxError
from modsel.rlang.nodes import Argument, Call, Constant, Name, call
from modsel.rlang.parser import MAX_LENGTH, MAX_NESTING, parse, parse_prefix


def bracketed(node):
    if not isinstance(node, Call):
        return deparse(node)
    return f"({' '.join([node.name, *map(bracketed, node.operands)])})"


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("a + b * c : d", "(+ a (* b (: c d)))"),
        ("a - b - c", "(- (- a b) c)"),
        ("a ^ b ** c", "(^ a (^ b c))"),
        ("-a^2", "(- (^ a 2))"),
        ("-1:3", "(: (- 1) 3)"),
        ("2^-1:3", "(: (^ 2 (- 1)) 3)"),
        ("!a %in% b & c", "(& (! (%in% a b)) c)"),
        ("y ~ a | b", "(~ y (| a b))"),
        ("a = b <- c", "(= a (<- b c))"),
        ("1 -> a", "(<- a 1)"),
        ("a$b[[c[1]]]$d", "($ ([[ ($ a b) ([ c 1)) d)"),
        ("d |> f(1) |> g(a, data = _)", "(g a (f d 1))"),
        ("\\(x, y = 2) x + y", "(function 2 (+ x y))"),
        ("if (a) b else c + 1", "(if a b (+ c 1))"),
        ("for (i in 1:2) { a; b\n c }", "(for i (: 1 2) ({ a b c))"),
        ("y ~ a # why\n  + b", "(~ y (+ a b))"),
    ],
)
def test_grouping(text, tree):
    assert bracketed(parse(text)) == tree


@pytest.mark.parametrize(
    ("text", "value"),
    [("2L", 2), (".5e1", 5.0), ("0x1F", 31.0), (r"'\u00e9\n'", "é\n"), (r'r"(a\b)"', "a\\b")],
)
def test_literals(text, value):
    assert parse(text) == Constant(value)
    assert type(parse(text).value) is type(value)


def test_empty_and_named_arguments():
    arguments = (Argument(Name("x")), Argument(None), Argument(Constant(False), "drop"))
    assert parse("x[, 'drop' = FALSE]") == Call(Name("["), arguments)
    assert parse("f()") == call("f")


def test_a_line_break_ends_a_complete_statement():
    texts = ["a\n+ b", "c +\n\nd\ne", "{if (a) b\nelse c}\nd", "if (a) b\nelse c"]
    assert [parse_prefix(text)[1] for text in texts] == [1, 6, 17, 8]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ body mass", "column 10.*backticks"),
        ("y ~\n (a + b", "line 2.*`\\)`"),
        ("y ~ 'a", "never closed"),
        ("y ~ a − b", "Type - instead"),
        ("a < b < c", "chained"),
        (" # nothing", "empty"),
        (r"'\q'", "not an escape"),
        ("(" * (MAX_NESTING + 1) + "a" + ")" * (MAX_NESTING + 1), "nested"),
        ("a" * (MAX_LENGTH + 1), "limit"),
    ],
    ids=range(9),
)
def test_refusals(text, message):
    with pytest.raises(RSyntaxError, match=message):
        parse(text)


def test_the_longest_sums_and_deepest_calls_need_no_deep_stack():
    wide = "y ~ " + " + ".join(f"x{i}" for i in range(5000))
    deep = "f(" * MAX_NESTING + "a" + ")" * MAX_NESTING
    for text in (wide, deep):
        assert deparse(parse(text)) == text
        assert len({parse(text), parse(text)}) == 1
    assert parse(wide) != parse(wide + "0")


WORDS = "a 1 2L 0x 1e 's' ` \" ( ) [ [[ ] { } , ; + - ^ ~ = <- -> |> $ :: ! % %in% \\ _ if else"


@settings(max_examples=1000)
@given(st.text() | st.lists(st.sampled_from([*WORDS.split(), "\n", "function"])).map(" ".join))
def test_any_text_gives_a_tree_or_a_one_line_refusal(text):
    try:
        node = parse(text)
    except ModselError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert deparse(node)
