"""How tightly R's operators bind. The parser and the deparser both go by this table."""

_LOOSEST_FIRST = [
    "?",
    "=",
    "<- <<- :=",
    "-> ->>",
    "~",
    "| ||",
    "& &&",
    "not",
    "== != < > <= >=",
    "+ -",
    "* /",
    "%% |>",
    ":",
    "sign",
    "^",
    "$ @ :: :::",
]
_LEVELS = {name: at for at, names in enumerate(_LOOSEST_FIRST, 1) for name in names.split()}

PREFIX = {
    "?": _LEVELS["?"],
    "~": _LEVELS["~"],
    "!": _LEVELS.pop("not"),
    **dict.fromkeys("+-", _LEVELS.pop("sign")),
}
RIGHT_TO_LEFT = frozenset(["=", "<-", "<<-", ":=", "^"])
EQUALS, COMPARISON, POSTFIX = _LEVELS["="], _LEVELS["=="], _LEVELS["$"]


def infix_level(name: str) -> int:
    """Return the precedence of a binary operator, and 0 for any other name."""
    special = len(name) > 1 and name[0] == name[-1] == "%"
    return _LEVELS.get("%%" if special else name, 0)
