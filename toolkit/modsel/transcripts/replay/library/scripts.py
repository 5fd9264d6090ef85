"""``source``, ``load`` and ``readRDS``. A script is replayed as the document is, never executed."""

from pathlib import Path

from modsel.data.decoding import decode
from modsel.rlang.nodes import Name, Node
from modsel.rlang.parser import parse
from modsel.transcripts.replay.effects import allow_for_silent_call
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.objects import Closure
from modsel.transcripts.replay.registry import builtin
from modsel.transcripts.replay.unknown import Unknown, known, need
from modsel.transcripts.replay.values import Value


def _found(context: Context, file: Node, verb: str) -> Path | None:
    """Find the file. If it is absent, each variable keeps its value, but under suspicion."""
    session = context.session
    written = context.attempt(file)
    name = "the file" if isinstance(written, Unknown) else f"`{written.data.item()}`"
    path = None if isinstance(written, Unknown) else session.sources.file(written.data.item())
    if path is None:
        absent = Unknown(f"{name}, which `{verb}` reads, is not among the data given", session.line)
        session.absent_file = session.stream = absent
        for variable, value in session.workspace.variables.items():
            if not isinstance(value, Closure):
                session.suspects.setdefault(variable, str(absent))
    return path


@builtin("source", visible=False, ignoring="encoding chdir echo verbose")
def source(context: Context, file: Node, *, local: bool = False) -> Value:
    path = _found(context, file, "source")
    if path is None:
        return context.session.absent_file
    inside = context if local else Context(context.session, context.session.workspace)
    failure = None
    for statement in getattr(parse("{" + decode(path.read_bytes()) + "\n}"), "operands", ()):
        if isinstance(outcome := inside.attempt(statement), Unknown):
            allow_for_silent_call(statement, outcome, inside)
            failure = outcome
    return failure


@builtin("load", visible=False)
def load(context: Context, file: Node) -> Value:
    path = _found(context, file, "load")
    if path is None:
        return context.session.absent_file
    for name, value in context.session.sources.objects(path).items():
        context.assign(Name(name), value)
    return None


@builtin("readRDS", "read_rds")
def read_rds(context: Context, file: str) -> Value:
    sources = context.session.sources
    objects = sources.objects(sources.required(file))
    need(len(objects) == 1, "reading this file")
    return known(*objects.values())
