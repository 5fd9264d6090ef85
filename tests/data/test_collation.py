"""Expected orders are those of R 4.5.3's ``sort`` under ICU's en_US collation."""

import pytest

from modsel.data.collation import sort_levels

ORDERS = [
    [
        " ",
        "_",
        "-",
        ",",
        ";",
        ":",
        "!",
        "?",
        ".",
        "'",
        '"',
        "(",
        ")",
        "[",
        "]",
        "{",
        "}",
        "@",
        "*",
        "/",
        "\\",
        "&",
        "#",
        "%",
        "`",
        "^",
        "+",
        "<",
        "=",
        ">",
        "|",
        "~",
        "$",
        "0",
        "a",
    ],
    ["_z", "-1", "1.5", "10", "1e3", "2", "a", "A", "b", "B", "e", "é", "f", "Z"],
    ["cote", "Cote", "COTE", "coté", "côte", "Côte", "côté", "cotes"],
    ["a", "a b", "a_b", "a-b", "a.b", "a1", "ab", "aB", "Ab"],
    [
        "aeon",
        "æon",
        "afar",
        "Åland",
        "Łódź",
        "Lyon",
        "Ørsted",
        "Oslo",
        "strasse",
        "Strasse",
        "Straße",
        "Strast",
        "zebra",
        "þorn",
    ],
    ["<5", ">10", "≥5", "€5", "5-10", "5%", "α", "µg", "я", "Я"],
]


@pytest.mark.parametrize("order", ORDERS)
def test_order_is_that_of_r(order):
    assert sort_levels(sorted(order)) == sort_levels(reversed(order)) == order


def test_two_spellings_of_an_accent_sort_together_and_do_not_tie():
    assert sort_levels(["f", "é", "e\u0301", "e", ""]) == ["", "e", "e\u0301", "é", "f"]
