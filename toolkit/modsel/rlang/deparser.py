"""Turns a tree back into the text that R would give for it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from modsel.rlang.lexer import CONSTANTS, ESCAPES, KEYWORDS, NAME
from modsel.rlang.nodes import Argument, Call, Constant, Name, Node
from modsel.rlang.notation import literal
from modsel.rlang.operators import COMPARISON, POSTFIX, PREFIX, RIGHT_TO_LEFT, infix_level

_SYNTACTIC = re.compile(NAME)
_ESCAPED = {char: f"\\{letter}" for letter, char in ESCAPES.items()}
_TIGHT = frozenset(["/", "^", ":", "%%", "%/%", "$", "@", "::", ":::"])
_UNBROKEN = frozenset(["<-", "<<-", "=", ":=", "?"])
_CONTROL = {"if": (2, 3), "for": (3,), "while": (2,), "repeat": (1,), "next": (0,), "break": (0,)}


@dataclass(slots=True, eq=False)
class _Break:
    """Where an over-long line may end. The first break indents until the group is over."""

    taken: bool = False


@dataclass(slots=True, eq=False)
class _Indent:
    levels: int
    newline: bool = False


_Piece: TypeAlias = Node | str | _Break | _Indent


def _quoted(text: str, quote: str) -> str:
    def escape(char: str) -> str:
        if char in (quote, "\\"):
            return "\\" + char
        return _ESCAPED.get(char) or (f"\\{ord(char):03o}" if char < " " else char)

    return quote + "".join(map(escape, text)) + quote


@lru_cache(maxsize=1024)
def quote_name(text: str) -> str:
    """Put backticks round a name only if R needs them.

    >>> quote_name("année"), quote_name("body mass"), quote_name("if")
    ('année', '`body mass`', '`if`')
    """
    plain = _SYNTACTIC.fullmatch(text) and text not in KEYWORDS and text not in CONSTANTS
    return text if plain else _quoted(text, "`")


def _constant(value: float | bool | str | None, integer_mark: str) -> str:
    if value is None:
        return "NA"
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, str):
        return _quoted(value, '"')
    return f"{value}{integer_mark}" if isinstance(value, int) else literal(value)


def _is_plain(node: Call) -> bool:
    """Tell whether the call can be written as syntax: no argument is named or empty."""
    for argument in node.arguments:
        if argument.name is not None or argument.value is None:
            return False
    return isinstance(node.function, Name)


def _level(node: Node, *, on_left: bool) -> int:
    """Return how tightly the node holds together beside an operator."""
    if isinstance(node, Call) and _is_plain(node):
        if len(node.arguments) == 2 and (level := infix_level(node.name)):
            return level
        if on_left and len(node.arguments) == 1 and node.name in PREFIX:
            return PREFIX[node.name]
    elif isinstance(node, Constant) and on_left and isinstance(node.value, int | float):
        return PREFIX["-"] if node.value < 0 else POSTFIX
    return POSTFIX


def _operand(node: Node, least: int, *, on_left: bool) -> Sequence[_Piece]:
    if isinstance(node, Name):
        return (node,)
    return ("(", node, ")") if _level(node, on_left=on_left) < least else (node,)


def _arguments(arguments: Sequence[Argument], *, parameters: bool = False) -> Iterator[_Piece]:
    group = _Break()
    for at, argument in enumerate(arguments):
        if at:
            yield from (", ", group)
        if argument.name is not None:
            yield quote_name(argument.name)
            if argument.value is not None or not parameters:
                yield " = "
        if argument.value is not None:
            yield argument.value
    yield _Indent(-group.taken)


def _binary(name: str, left: Node, right: Node) -> Iterator[_Piece]:
    level, rightwards = infix_level(name), name in RIGHT_TO_LEFT
    yield from _operand(left, level + (rightwards or level == COMPARISON), on_left=True)
    yield name if name in _TIGHT else f" {name} "
    group = None if name in _TIGHT or name in _UNBROKEN else _Break()
    if group:
        yield group
    yield from _operand(right, min(POSTFIX, level + (not rightwards)), on_left=False)
    if group and group.taken:
        yield _Indent(-1)


def _control(name: str, parts: Sequence[Node]) -> Iterator[_Piece]:
    if name == "for":
        yield from ("for (", parts[0], " in ", parts[1], ") ", parts[2])
    elif name in ("if", "while"):
        yield from (f"{name} (", parts[0], ") ", parts[1])
        if len(parts) == 3:
            yield from (" else ", parts[2])
    else:
        yield from (f"{name} ", *parts) if parts else (name,)


def _call(node: Call) -> Iterator[_Piece]:
    name = node.name if isinstance(node.function, Name) else ""
    parts, plain, arguments = node.operands, _is_plain(node), node.arguments
    if plain and len(parts) == 2 and infix_level(name):
        yield from _binary(name, *parts)
    elif plain and len(parts) == 1 and name in PREFIX:
        yield from (name, *_operand(parts[0], PREFIX[name], on_left=False))
    elif plain and len(parts) == 1 and name == "(":
        yield from ("(", parts[0], ")")
    elif plain and len(parts) in _CONTROL.get(name, ()):
        yield from _control(name, parts)
    elif plain and name == "{":
        yield from ("{", _Indent(1))
        for part in parts:
            yield from (_Indent(0, newline=True), part)
        yield from (_Indent(-1, newline=True), "}")
    elif name in ("[", "[[") and len(arguments) > 1 and arguments[0].value is not None:
        yield from (*_operand(parts[0], POSTFIX, on_left=True), name)
        yield from _arguments(arguments[1:])
        yield "]" * len(name)
    elif name == "function" and parts and arguments[-1].name is None:
        yield "function("
        yield from _arguments(arguments[:-1], parameters=True)
        yield from (") ", parts[-1])
    else:
        yield from (*_operand(node.function, POSTFIX, on_left=True), "(")
        yield from _arguments(arguments)
        yield ")"


def deparse(node: Node, width: int | None = None) -> str:
    """Return R's text for the tree.

    Without ``width`` this is a term label: one line, with ``2L`` as ``2``. With it, this is a
    printed call: a line ends at the first chance after it has passed ``width`` bytes.

    >>> from modsel.rlang.parser import parse
    >>> deparse(parse("y~a**2+I(b / 1e5)+f(x,k='u')"))
    'y ~ a^2 + I(b/1e+05) + f(x, k = "u")'
    """
    written: list[str] = []
    length = indent = 0
    stack: list[Iterator[_Piece]] = [iter([node])]
    while stack:
        piece = next(stack[-1], None)
        newline = False
        if piece is None:
            stack.pop()
        elif isinstance(piece, Call):
            stack.append(_call(piece))
        elif isinstance(piece, _Indent):
            indent, newline = indent + piece.levels, piece.newline
        elif isinstance(piece, _Break):
            if width is not None and length > width:
                indent, newline, piece.taken = indent + (not piece.taken), True, True
        else:
            if isinstance(piece, Name):
                piece = piece.text if piece.text == "NULL" else quote_name(piece.text)
            elif isinstance(piece, Constant):
                piece = _constant(piece.value, "" if width is None else "L")
            written.append(piece)
            length += len(piece if piece.isascii() else piece.encode(errors="replace"))
        if newline:
            length = 2 * indent + 2 * min(indent, 4)
            written.append("\n" + " " * length)
    return "".join(written)
