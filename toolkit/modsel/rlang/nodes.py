"""The syntax tree. As in R, every operator and every piece of control flow is a call."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from operator import eq
from typing import TypeAlias


@dataclass(frozen=True, slots=True)
class Name:
    """A symbol, without its backticks."""

    text: str


@dataclass(frozen=True, slots=True)
class Constant:
    """A literal: ``2`` is a float, ``2L`` an int, ``TRUE`` a bool and ``NA`` is None."""

    value: float | int | bool | str | None


@dataclass(frozen=True, slots=True)
class Argument:
    """One argument of a call; ``value`` is None where it is left empty, as in ``x[, 1]``."""

    value: "Node | None"
    name: str | None = None


@dataclass(frozen=True, slots=True)
class Call:
    """A call: ``a + b`` calls ``+``, ``(a)`` calls ``(`` and ``x[i]`` calls ``[``."""

    function: "Node"
    arguments: tuple[Argument, ...]
    #: The called name, without any ``package::`` prefix; empty if the function is computed.
    name: str = field(init=False, compare=False)
    #: The arguments' values, without names and empty arguments.
    operands: tuple["Node", ...] = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        function: Node | None = self.function
        if isinstance(function, Call) and function.name in ("::", ":::"):
            function = function.arguments[1].value
        object.__setattr__(self, "name", function.text if isinstance(function, Name) else "")
        operands = [argument.value for argument in self.arguments if argument.value is not None]
        object.__setattr__(self, "operands", tuple(operands))

    def _outline(self) -> Iterator[object]:
        for node in walk(self):
            if isinstance(node, Call):
                yield tuple((a.name, a.value is None) for a in node.arguments)
            else:
                yield node

    # The generated methods would recurse, and a long sum is a deep tree.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Call) and all(map(eq, self._outline(), other._outline()))

    def __hash__(self) -> int:
        return hash(tuple(self._outline()))


Node: TypeAlias = Name | Constant | Call


def call(name: str, *operands: Node, **named: Node) -> Call:
    """Build a call to the function or operator ``name``."""
    arguments = [Argument(operand) for operand in operands]
    arguments += [Argument(value, key) for key, value in named.items()]
    return Call(Name(name), tuple(arguments))


def map_operands(node: Call, change: Callable[[Node], Node]) -> Call:
    """Rebuild a call with the value of each argument changed."""
    return Call(
        node.function, tuple(Argument(a.value and change(a.value), a.name) for a in node.arguments)
    )


def walk(node: Node) -> Iterator[Node]:
    """Yield the node and all below it, functions' names included, left to right."""
    stack = [node]
    while stack:
        node = stack.pop()
        yield node
        if isinstance(node, Call):
            stack += [*reversed(node.operands), node.function]
