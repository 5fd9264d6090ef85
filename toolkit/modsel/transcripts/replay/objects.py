"""R's values other than vectors and data frames: lists, results, formulas and functions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from modsel.rlang.nodes import Call, Node
from modsel.transcripts.comparing.printouts import Printout, Shape
from modsel.transcripts.replay.unknown import Unknown, known
from modsel.transcripts.replay.values import Frame, Names, Value, Vec

_NO_CONTENT = Unknown("the parts of this result are not replayed")


@dataclass(frozen=True, eq=False)
class List:
    values: Sequence[Value]
    names: Names = None
    #: If R's list has more than these members, how many of the first stand where R has them.
    placed: int | None = None

    @classmethod
    def of(cls, fields: Mapping[str, Value]) -> "List":
        return cls(list(fields.values()), list(fields))

    @classmethod
    def some(cls, fields: Mapping[str, Value], first: str = "") -> "List":
        """Hold some members of one of R's lists. ``first`` names those with which that begins."""
        leading = {name: Unknown(f"`${name}` is not replayed") for name in first.split()}
        return replace(cls.of({**leading, **fields}), placed=len(leading))

    def part(self, name: str) -> Value:
        """Return a member by its whole name, working it out if that was put off."""
        return known(forced(self.values[list(self.names or []).index(name)]))


def forced(value: Value) -> Value:
    """Work out a member of a list, if that was put off until it is asked for."""
    return value() if callable(value) else value


def names_of(x: Vec | Frame | List) -> Names:
    """Return R's ``names``, which a matrix does not have."""
    if isinstance(x, Frame):
        return list(x.columns)
    return None if isinstance(x, Vec) and x.dim else x.names


@dataclass(frozen=True, eq=False)
class Result:
    """An object with a printout of its own. Its ``content`` serves for indexing and arithmetic."""

    printouts: Callable[[], Sequence[Printout]]
    content: Value = _NO_CONTENT
    #: What it was made from. A method for that class is given this in place of the result.
    source: Any = None
    #: What ``attr`` finds.
    attributes: Mapping[str, Value] = field(default_factory=dict)

    @classmethod
    def showing(cls, *shapes: Shape, content: Value = _NO_CONTENT, source: Any = None) -> "Result":
        return cls(lambda: [Printout(shapes)], content, source)


def content_of(value: Value) -> Value:
    return known(value.content) if isinstance(value, Result) else value


@dataclass(eq=False)
class Scope:
    """An environment."""

    variables: dict[str, Value]
    parent: "Scope | None" = None

    def owner(self, name: str) -> "Scope | None":
        scope: Scope | None = self
        while scope is not None and name not in scope.variables:
            scope = scope.parent
        return scope


@dataclass(frozen=True, eq=False)
class Formula:
    node: Call
    scope: Scope


@dataclass(frozen=True, eq=False)
class Closure:
    parameters: Mapping[str, Node | None]
    body: Node
    scope: Scope


@dataclass(frozen=True, eq=False)
class Function:
    """One of the replayed functions, passed as a value."""

    name: str
