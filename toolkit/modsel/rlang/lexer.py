"""Cuts R source into tokens, one at a time, so that a parser may stop anywhere."""

import math
import re
from typing import Literal, NamedTuple

from modsel.errors import ModselError
from modsel.rlang.nodes import Constant, Name, Node, call

CONSTANTS: dict[str, Node] = {
    "TRUE": Constant(True),
    "FALSE": Constant(False),
    "Inf": Constant(math.inf),
    "NaN": Constant(math.nan),
    "NULL": Name("NULL"),
    **dict.fromkeys(["NA", "NA_integer_", "NA_real_", "NA_character_"], Constant(None)),
}
KEYWORDS = frozenset(["if", "else", "for", "in", "while", "repeat", "function", "next", "break"])
# Combining accents count as letters: macOS writes "é" as two code points.
NAME = r"(?:[^\W\d_]|\.(?![0-9]))[\w.\u0300-\u036f]*"

_TOKEN = re.compile(
    rf"""(?:[^\S\n]|\#[^\n]*)*+(?:
      (?P<raw>[rR](?P<quote>["'])(?P<dashes>-*)
        (?:\((?P<round>.*?)\)|\[(?P<square>.*?)\]|\{{(?P<curly>.*?)\}})(?P=dashes)(?P=quote))
    | (?P<unclosed>[rR]["']-*[(\[{{])
    | (?P<name>{NAME})
    | (?P<number>(?:0[xX][0-9a-fA-F]+(?:\.[0-9a-fA-F]*)?(?:[pP][+-]?[0-9]{{1,3}})?
        |(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)[Li]?)
    | (?P<symbol><<-|->>|:::|<-|->|<=|>=|==|!=|&&|\|\||\|>|::|:=|\*\*|\[\[|%[^%\n]*%
        |[-+*/^~?:=<>!&|$@(){{}}\[\],;\\_\n])
    | (?P<quoted>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`(?:[^`\\]|\\.)*+`)
    | (?P<other>.)
    | (?P<end>\Z))""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(
    r"\\(?:([0-7]{1,3})|(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8}"
    r"|[uU]\{[0-9a-fA-F]{1,8}\})|(.))",
    re.DOTALL,
)
ESCAPES = dict(zip("nrtbafv", "\n\r\t\b\a\f\v", strict=True))


class RSyntaxError(ModselError):
    """Text that is not R, as became clear at ``offset``."""

    def __init__(self, problem: str, source: str = "", offset: int = 0) -> None:
        if source:
            start = source.rfind("\n", 0, offset) + 1
            place = f"column {offset - start + 1}"
            if "\n" in source:
                line = source.count("\n", 0, offset) + 1
                place = f"line {line}, {place}"
            near = _one_line(source[max(0, offset - 40) : offset + 20])
            problem = f"Cannot read `{near}` at {place}: {problem}"
        super().__init__(problem)
        self.offset = offset


class Token(NamedTuple):
    """A token; ``text`` is the operator or keyword if it is a symbol, and otherwise empty."""

    kind: Literal["atom", "symbol", "end"]
    text: str
    start: int
    end: int
    node: Node | None = None


def _one_line(text: str) -> str:
    return "".join(char if char.isprintable() else "?" for char in " ".join(text.split()))


def _number(text: str) -> Node:
    digits = text.rstrip("Li")
    try:
        value = float.fromhex(digits) if digits[:2] in ("0x", "0X") else float(digits)
    except OverflowError:
        value = math.inf
    if text.endswith("i"):
        return call("complex", imaginary=Constant(value))
    whole = text.endswith("L") and value.is_integer() and value < 2**31
    return Constant(int(value) if whole else value)


def _unquote(source: str, start: int, end: int) -> Node:
    def unescape(match: re.Match[str]) -> str:
        octal, hexadecimal, char = match.groups()
        if char is None:
            code = int(octal, 8) if octal else int(hexadecimal[1:].strip("{}"), 16)
            if 0 < code < 0xD800 or 0xDFFF < code <= 0x10FFFF:
                return chr(code)
        elif char in ESCAPES or char in "\\\"'` \n":
            return ESCAPES.get(char, char)
        problem = f"`{_one_line(match[0])}` is not an escape. Write a backslash twice."
        raise RSyntaxError(problem, source, start + 1 + match.start())

    text = _ESCAPE.sub(unescape, source[start + 1 : end - 1])
    if source[start] != "`":
        return Constant(text)
    if not text:
        raise RSyntaxError("there is no name between the backticks.", source, start)
    return Name(text)


def token_at(source: str, offset: int) -> Token:
    """Return the first token from ``offset`` on, passing over spaces and comments."""
    match = _TOKEN.match(source, offset)
    assert match and match.lastgroup  # the pattern ends in a catch-all
    kind = match.lastgroup
    text, (start, end) = match[kind], match.span(kind)
    if kind == "symbol" or text in KEYWORDS:
        return Token("symbol", "^" if text == "**" else text, start, end)
    if kind == "name":
        return Token("atom", "", start, end, CONSTANTS.get(text) or Name(text))
    if kind == "number":
        return Token("atom", "", start, end, _number(text))
    if kind == "quoted":
        return Token("atom", "", start, end, _unquote(source, start, end))
    if kind == "raw":
        content = match["round"] or match["square"] or match["curly"] or ""
        return Token("atom", "", start, end, Constant(content))
    if kind == "end":
        return Token("end", "", start, end)
    if kind == "unclosed":
        raise RSyntaxError("a raw string is never closed.", source, len(source))
    if text in "\"'`":
        raise RSyntaxError(f"this {text} is never closed.", source, start)
    plain = {"“": '"', "”": '"', "‘": "'", "’": "'", "−": "-", "–": "-", "∼": "~", "˜": "~"}
    remedy = f"Type {plain[text]} instead." if text in plain else "Put odd names in backticks."
    problem = f"R has no use for the character `{_one_line(text)}` (U+{ord(text):04X}). {remedy}"
    raise RSyntaxError(problem, source, start)
