"""The calls that set up a session: packages, options, attached data and removed variables."""

from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Node
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.objects import List, Scope
from modsel.transcripts.replay.registry import Dots, builtin, word_of
from modsel.transcripts.replay.unknown import known, need
from modsel.transcripts.replay.values import Frame, Value, vec


@builtin("attach", visible=False)
def attach(context: Context, what: Frame, *, warn_conflicts: bool = True) -> None:
    workspace = context.session.workspace
    workspace.parent = Scope(dict(what.columns), workspace.parent)
    if reason := context.session.suspicions.get(context.session.line):
        context.session.suspects |= dict.fromkeys(what.columns, reason)


@builtin("detach", visible=False)
def detach(context: Context, name: Node | None = None, *, unload: bool = False) -> None:
    workspace = context.session.workspace
    if not (name and "package:" in deparse(name)) and workspace.parent:
        need(workspace.parent.parent is None, "detaching one of several data frames")
        workspace.parent = None


@builtin("rm", visible=False)
def remove(context: Context, dots: Dots, *, list_: Node | None = None) -> None:
    need(list_ is None or deparse(list_).startswith("ls("), "`rm` with a computed list")
    for name in list(context.scope.variables) if list_ else dots.labels:
        context.scope.variables.pop(name.strip('"'), None)


@builtin("library", "require", "requireNamespace", "p_load", visible=False)
def library(context: Context, dots: Dots) -> Value:
    context.session.packages += [label.strip('"') for label in dots.labels]
    return vec(True)


@builtin("options", visible=False)
def options(context: Context, dots: Dots) -> List:
    """Set the few options that bear on results, and return what is needed to restore them."""
    session = context.session
    former = List.of(
        {"contrasts": vec(known(session.contrasts)), "na.action": vec(session.na_action)}
    )
    for name, node in zip(dots.names, dots.nodes, strict=True):
        if name == "contrasts":
            session.contrasts = context.evaluate(node).texts()[0]
        elif name == "na.action":
            session.na_action = word_of(node)
        elif name == "OutDec":
            session.general_doubt = "numbers with a decimal comma are not read"
        elif not name and isinstance(saved := context.evaluate(node), List):
            need(saved.names == former.names, "setting options from a list")
            session.contrasts, session.na_action = (value.texts()[0] for value in saved.values)
    return former
