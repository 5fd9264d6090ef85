"""Traces a statement's failure back to the first thing that went wrong."""

from collections.abc import Iterator, Mapping

from modsel.rlang.nodes import Call, Name, Node
from modsel.transcripts.replay.registry import is_replayed
from modsel.transcripts.replay.unknown import Unknown
from modsel.transcripts.replay.values import Value


def target_of(node: Node) -> Node | None:
    """Return what an assignment with ``<-`` or ``=`` assigns to; None for any other code."""
    assigns = isinstance(node, Call) and node.name in ("<-", "=")
    return node.operands[0] if isinstance(node, Call) and assigns and node.operands else None


def names_read(node: Node) -> Iterator[str]:
    """Yield the variables whose values a statement may use."""
    pending = [node]
    while pending:
        part = pending.pop()
        if isinstance(part, Name):
            yield part.text
        elif isinstance(part, Call) and part.name not in ("~", "::", "function"):
            operands = part.operands[isinstance(target_of(part), Name) :]
            pending += operands[:1] if part.name in ("$", "@") else operands


def first_cause(node: Node, failure: Unknown, read: Mapping[str, Value]) -> Unknown:
    """Return the earliest reason that bars a statement. ``read`` holds the variables it uses.

    Evaluation stops at the outermost function that is not replayed, though what that function is
    given may have been lost long before.
    """
    inherited = [value for value in read.values() if isinstance(value, Unknown) and value.line]
    cause = min([failure, *inherited], key=lambda unknown: unknown.line)
    chain = []
    while isinstance(node, Call) and node.operands:
        chain.append(node.name)
        node = node.operands[-1 if target_of(node) else 0]
    missing = [f"`{name}` is not replayed" for name in chain if name and not is_replayed(name)]
    return (
        Unknown(missing[-1], cause.line) if cause is failure and cause.reason in missing else cause
    )
