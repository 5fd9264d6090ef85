"""What a statement that was not replayed may have changed. All of that becomes unknown."""

import re
from collections.abc import Iterator
from functools import lru_cache

from modsel.rlang.lexer import NAME
from modsel.rlang.nodes import Call, Constant, Name, Node, walk
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.objects import Closure, Scope
from modsel.transcripts.replay.registry import is_replayed
from modsel.transcripts.replay.session import RANDOM
from modsel.transcripts.replay.unknown import Unknown
from modsel.transcripts.replay.values import Frame

#: These can change any variable.
_ANYTHING = re.compile(
    r"(sys\.)?source|load|eval(q|\.parent)?|list2env|(delayed)?[aA]ssign|knit_child|globalenv"
)
#: These change their first argument in place, as data.table's `set` functions do.
_IN_PLACE = re.compile(
    r"set(?!\.seed|Names|_names|_colnames|_caption|diff|wd|equal)\w*|fix|data\.entry|%<\w*%|:="
)
#: Drawing, which prints nothing and changes nothing.
_DRAWS = re.compile(
    r"(?i).*(plot|chart|graph|hist|pairs|panel).*|gg.*|(geom|scale|theme|facet|coord|stat)_.*|aes|qq.*"
    r"|par|lines|points|abline|legend|m?text|title|axis|curve|grid.*|layout|labs|[xy](lab|lim)|theme"
    r"|dev\..*|png|pdf|jpeg|svg|tiff|postscript|box|view|visreg|segments|arrows|polygon|rug|image|contour|persp|help|\?"
    r"|write.*|save.*|install.*|setwd|message|warning|stopifnot|subsets|identify|expression"
)
_LOOKS = re.compile(r"(?i).*(print|summar|descr|skim|test|tab|kable|pander|stargazer|check|vis).*")


@lru_cache(maxsize=1024)
def draws(name: str) -> bool:
    return bool(_DRAWS.fullmatch(name))


def allow_for(node: Node, failure: Unknown, context: Context) -> None:
    """Forget whatever evaluating the tree might have changed."""
    session = context.session
    for call, own in _calls(node, context, set()):
        name, target = call.name, next(iter(call.operands), None)
        if name in ("<-", "=", "for", "%<>%") and own and target:
            _forget(target, failure, context, context.scope)
        elif (name == "<<-" and target) or (
            name == "assign" and isinstance(target, Constant) and isinstance(target.value, str)
        ):
            _forget(target, failure, context, session.workspace)
        elif _ANYTHING.fullmatch(name) or name == "rm":
            forget_everything(failure, context, hidden=name != "load")
        elif name in ("data", "attach", "detach"):
            forget_names(call, failure, context)
            if name != "data":
                session.workspace.parent = None
        elif name == "options" and any(a.name in ("contrasts", None) for a in call.arguments):
            session.contrasts = failure
        elif _changes_generator(call):
            session.other_generator = failure
        elif name == "[" and any(getattr(part, "name", "") == ":=" for part in call.operands):
            forget_names(call, failure, context)
        elif _IN_PLACE.fullmatch(name) and target:
            forget_names(target, failure, context, every=name[0] == "%")
        innocent = draws(name) or name in ("::", ":::") or is_replayed(name)
        simulates = any((a.name or "").startswith(("sim", "ties")) for a in call.arguments)
        if RANDOM.fullmatch(name) or _ANYTHING.fullmatch(name) or simulates or not innocent:
            reason = "random numbers may have been drawn by code that is not replayed"
            if not isinstance(session.stream, Unknown):
                session.stream = Unknown(reason, session.line)


def _changes_generator(call: Call) -> bool:
    """Tell whether a call chooses another generator. Both kinds of sampler are replayed."""
    kinds = [a for a in call.arguments[call.name == "set.seed" :] if a.name != "sample.kind"]
    usual = [Constant(kind) for kind in ("default", "Mersenne-Twister", "Inversion")]
    return call.name in ("RNGkind", "set.seed") and any(a.value not in usual for a in kinds)


def allow_for_silent_call(node: Node, failure: Unknown, context: Context) -> None:
    """Forget the frames that an unknown function was given, if it neither printed nor drew.

    Such a call has no purpose but to change something.
    """
    if not isinstance(node, Call) or is_replayed(node.name) or context.scope.owner(node.name):
        return
    if not (draws(node.name) or _LOOKS.fullmatch(node.name)):
        for operand in node.operands:
            if isinstance(operand, Name) and isinstance(context.attempt(operand), Frame):
                _forget(operand, failure, context, context.scope)


def allow_for_text(text: str, failure: Unknown, context: Context) -> None:
    """Forget every variable that a statement mentions, if it could not even be parsed."""
    target = re.split(r"<-|=", text)[0] if "->" not in text else text
    for name in re.findall(NAME, target):
        context.scope.variables[name] = failure
    context.session.stream = failure


def forget_everything(failure: Unknown, context: Context, *, hidden: bool) -> None:
    variables = context.session.workspace.variables
    variables.update(dict.fromkeys(variables, failure))
    if hidden:
        context.session.hidden_code = failure


def forget_names(node: Node, failure: Unknown, context: Context, *, every: bool = False) -> None:
    """Forget the first variable that a tree mentions, or every one."""
    pending = [node]
    while pending:
        part = pending.pop()
        if isinstance(part, Call):
            pending += part.operands if every else part.operands[:1]
        else:
            # A value that is changed in place changes for every variable that refers to it.
            variables = context.session.workspace.variables
            value = variables.get(getattr(part, "text", ""))
            variables.update({k: failure for k, v in variables.items() if v is value is not None})
            _forget(part, failure, context, context.session.workspace)


def _forget(target: Node, failure: Unknown, context: Context, scope: Scope) -> None:
    """Forget a variable, or just one column where the target names it outright."""
    column = None
    while isinstance(target, Call) and target.operands:
        column = target if target.name == "$" else None
        target = target.operands[0]
    if not isinstance(target, Call):
        context.assign(column or target, failure, scope)


def _calls(node: Node, context: Context, seen: set[str]) -> Iterator[tuple[Call, bool]]:
    """Yield the calls that may run, and whether each would run in this scope."""
    pending = [(node, not seen)]
    while pending:
        part, own = pending.pop()
        if isinstance(part, Call):
            yield part, own
            own &= part.name not in ("function", "within", "local")
            pending += [(child, own) for child in (part.function, *part.operands)]
        elif isinstance(part, Name) and part.text not in seen:
            owner = context.scope.owner(part.text)
            if owner and isinstance(closure := owner.variables[part.text], Closure):
                seen.add(part.text)
                for code in filter(None, [closure.body, *closure.parameters.values()]):
                    yield from _calls(code, context, seen)


def holds_model(node: Node) -> bool:
    """Tell whether a statement that was not replayed may have made a model or a test."""
    names = [part.name for part in walk(node) if isinstance(part, Call)]
    fitting = re.compile(r"~|update|step.*|.*(lm|glm|[Aa]nova|[Tt]est|AIC|vif|VIF).*")
    if any(re.match(r"stat_(cor|reg|poly|fit|compare)", name) for name in names):
        return True
    return any(map(fitting.fullmatch, names)) and not any(map(draws, names))
