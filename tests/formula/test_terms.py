"""The formula algebra. The expected terms are R's."""

import pytest

import modsel as ms
from modsel.formula.terms import parse_formula


@pytest.mark.parametrize(
    ("right", "labels"),
    [
        ("(a+b):(c+d)", "a:c a:d b:c b:d"),
        ("a*b*c", "a b c a:b a:c b:c a:b:c"),
        ("(a+b+c+d)^2", "a b c d a:b a:c a:d b:c b:d c:d"),
        ("(a+b)/c", "a b a:b:c"),
        ("(a+b)%in%(c+d)", "a:c:d b:c:d"),
        ("x^2", "x"),
        ("a*b-a", "b a:b"),
        ("-a+a", "a"),
        ("a*1", "a"),
        ("1*a", ""),
        ("a:1", ""),
        ("b:a+a+b", "a b b:a"),
        ("log(a)+.", "log(a) a b"),
        ("a+a:offset(b)", "a"),
        ("a+y", "a"),
    ],
)
def test_expansion(right, labels):
    assert parse_formula(f"y ~ {right}", ["a", "y", "b"]).labels == tuple(labels.split())


@pytest.mark.parametrize(
    ("right", "intercept"),
    [
        ("a", True),
        ("a-1", False),
        ("0+a", False),
        ("a-0", True),
        ("0+a+1", True),
        ("a-(b-1)", True),
    ],
)
def test_the_last_word_on_the_intercept_wins(right, intercept):
    assert parse_formula(f"y ~ {right}").intercept is intercept


def test_a_subtracted_offset_is_still_added():
    assert parse_formula("y ~ a - offset(o)").offsets == ("offset(o)",)


@pytest.mark.parametrize(
    ("start", "change", "text"),
    [
        ("y ~ a * b", "~ . - a:b", "y ~ a + b"),
        ("y ~ a + b", "log(.) ~ .^2", "log(y) ~ a + b + a:b"),
        ("y ~ 0 + offset(o) + a", "~ . + b", "y ~ a + b + offset(o) - 1"),
        ("y ~ a", "~ . - a", "y ~ 1"),
        ("y ~ (a > 1) + b", "~ . - b", "y ~ (a > 1)"),
    ],
)
def test_update(start, change, text):
    assert parse_formula(start).update(change).text == text


def test_the_dot_is_written_out_as_r_writes_it():
    formula = parse_formula("y ~ . - a + .:b", ["y", "a", "b", "my c"])
    assert formula.text == "y ~ (a + b + `my c`) - a + (a + b + `my c`):b"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ x^1", "at least 2"),
        ("y ~ a + 2", "`2` cannot be a term"),
        ("y ~ a + (1 | site/plot)", "random effect"),
        ("~ a", "no response"),
        ("y + a", "not a formula"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(ms.ModselError, match=message):
        parse_formula(text)


@pytest.mark.parametrize("joint", ["(%s)^10", "(%s)^1e9", "%s"])
def test_an_explosive_formula_is_refused_before_it_is_expanded(joint):
    names = [f"x{i}" for i in range(50)]
    with pytest.raises(ms.ModselError, match="5,000 terms"):
        parse_formula("y ~ " + joint % ("+" if "^" in joint else "*").join(names))


def test_a_sum_of_thousands_of_terms_needs_no_recursion():
    formula = parse_formula("y ~ .", [f"x{i}" for i in range(4000)])
    assert len(formula.update("~ . - x7").terms) == 3999
