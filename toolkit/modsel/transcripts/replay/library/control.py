"""Assignment, control flow, functions and pipes."""

from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Call, Constant, Name, Node, call, walk
from modsel.rlang.parser import piped
from modsel.transcripts.replay.effects import draws
from modsel.transcripts.replay.evaluation import Context, Jump
from modsel.transcripts.replay.library.indexing import dollar, opened
from modsel.transcripts.replay.library.vectors import elements
from modsel.transcripts.replay.objects import Closure, Formula, Scope
from modsel.transcripts.replay.registry import Dots, builtin
from modsel.transcripts.replay.unknown import known, need
from modsel.transcripts.replay.values import Frame, Value, Vec, scalar

MAX_ITERATIONS = 20_000
#: After this much work, a loop that would far overrun the budget is given up at once.
_TRIAL = 1_000


@builtin("<-", "=", visible=False)
def assign(context: Context, x: Node, value: Node) -> Value:
    return _store(context, x, value, context.scope)


@builtin("<<-", visible=False)
def assign_outside(context: Context, x: Node, value: Node) -> Value:
    need(isinstance(x, Name) or context.scope.parent is context.session.workspace, "this `<<-`")
    outer = context.scope.parent and context.scope.parent.owner(deparse(x))
    return _store(context, x, value, outer or context.session.workspace)


def _store(context: Context, target: Node, node: Node, scope: Scope) -> Value:
    value = context.attempt(node)
    context.assign(target, value, scope)
    if getattr(value, "label", None) == "":
        value.label = deparse(target)
    return value


@builtin("%<>%", visible=False)
def pipe_and_assign(context: Context, x: Node, value: Node) -> Value:
    return assign(context, x, call("%>%", x, value))


@builtin("%>%", visible=None)
def pipe(context: Context, left: Node, right: Node) -> Value:
    start = left
    while isinstance(start, Call) and start.name == "%>%":
        start = start.operands[0]
    if isinstance(start, Call) and start.name == "%<>%":
        # It binds like any pipe, yet takes the result of the whole chain.
        whole = call("%>%", _plain_pipes(left), right)
        return context.evaluate(call("<-", start.operands[0], whole))
    inside = context.within({".": context.evaluate(left)})
    if not isinstance(right, Call) or right.name in ("::", "("):
        right = Call(right, ())
    return inside.evaluate(right if right.name == "{" else piped(Name("."), right, Name(".")))


def _plain_pipes(node: Node) -> Node:
    if isinstance(node, Call) and node.name in ("%>%", "%<>%"):
        return call("%>%", _plain_pipes(node.operands[0]), node.operands[1])
    return node


@builtin("(")
def parenthesis(x: Value) -> Value:
    return known(x)


@builtin(
    "suppressWarnings",
    "suppressMessages",
    "suppressPackageStartupMessages",
    "identity",
    visible=None,
)
def passed_on(context: Context, x: Node) -> Value:
    return context.evaluate(x)


@builtin("invisible", visible=False)
def invisible(x: Value = None) -> Value:
    return x


@builtin("{", visible=None)
def block(context: Context, dots: Dots) -> Value:
    *others, last = dots.nodes or [Name("NULL")]
    for node in others:
        _statement(context, node)
    return context.reach(last)


def _statement(context: Context, node: Node) -> None:
    """Evaluate for the effect alone. A drawing that is not replayed stops nothing."""
    if isinstance(node, Call) and draws(node.name):
        context.attempt(node)
    else:
        context.reach(node)


@builtin("if", visible=None)
def branch(context: Context, condition: bool, yes: Node, no: Node | None = None) -> Value:
    chosen = yes if condition else no
    return context.evaluate(chosen or call("invisible"))


@builtin("&&", "||")
def short_circuit(context: Context, called: str, x: Vec, y: Node) -> Value:
    decisive = called == "||"
    if x.data.item() == decisive:
        return scalar(decisive)
    return context.call(called[0], x, context.evaluate(y))


def turns(over: Value) -> list[Value]:
    items = elements(over)
    need(len(items) <= MAX_ITERATIONS, f"a loop of more than {MAX_ITERATIONS:,} turns")
    return items


@builtin("for", visible=False)
def loop(context: Context, variable: Node, over: Value, body: Node) -> None:
    items, session, start = turns(over), context.session, context.session.spent
    for done, item in enumerate(items):
        if done and session.spent - start > _TRIAL:
            session.foresee((session.spent - start) / done * (len(items) - done) / 2)
        context.assign(variable, item)
        if not _turn(context, body):
            break


def _turn(context: Context, body: Node) -> bool:
    """Run a loop's body once, and tell whether the loop goes on."""
    context.session.spend(0.1)
    try:
        _statement(context, body)
    except Jump as taken:
        if taken.keyword == "return":
            raise
        return taken.keyword != "break"
    return True


@builtin("while", visible=False)
def loop_while(context: Context, condition: Node, body: Node) -> None:
    for _ in range(MAX_ITERATIONS):
        if not context.evaluate(call("if", condition, Constant(True), Constant(False))).data[0]:
            return
        if not _turn(context, body):
            return
    need(False, f"a loop of more than {MAX_ITERATIONS:,} turns")


@builtin("repeat", visible=False)
def loop_forever(context: Context, body: Node) -> None:
    loop_while(context, Constant(True), body)


@builtin("switch", visible=None)
def switch(context: Context, EXPR: Vec, dots: Dots) -> Value:
    need(EXPR.is_text, "`switch` on what is not text")
    names = [argument.name for argument in dots.arguments]
    start = next((names.index(key) for key in (EXPR.data.item(), None) if key in names), len(names))
    chosen = next((a.value for a in dots.arguments[start:] if a.value), call("invisible"))
    return context.evaluate(chosen)


@builtin("isTRUE")
def is_true(x: Value) -> Vec:
    return scalar(isinstance(x, Vec) and x.is_logical and x.data.to_list() == [True])


@builtin("next", "break", "return")
def jump(called: str, value: Value = None) -> None:
    raise Jump(called, value)


@builtin("function")
def define(context: Context, dots: Dots) -> Closure:
    *parameters, _ = dots.arguments
    return Closure({str(p.name): p.value for p in parameters}, dots.nodes[-1], context.scope)


@builtin("~")
def formula(context: Context, dots: Dots) -> Formula:
    return Formula(call("~", *dots.nodes), context.scope)


@builtin("::")
def from_package(context: Context, package: Node, name: Node) -> Value:
    return Context(context.session, Scope({})).evaluate(name)


@builtin("with", "%$%", visible=None)
def with_data(context: Context, data: Value, expr: Node) -> Value:
    parts = opened(data)
    if isinstance(parts, Frame):
        return context.within(parts.columns).evaluate(expr)
    used = {node.text for node in walk(expr) if isinstance(node, Name)} & set(parts.names)
    return context.within({name: dollar(parts, Name(name)) for name in used}).evaluate(expr)


@builtin("try", "tryCatch", visible=None, ignoring="error silent")
def guarded(context: Context, expr: Node) -> Value:
    """No handler would run, since code that can be replayed raises no error in R."""
    return context.evaluate(expr)


@builtin("local", visible=None)
def local(context: Context, expr: Node) -> Value:
    return context.within({}).evaluate(expr)


@builtin("assign", visible=False)
def assign_by_name(context: Context, x: str, value: Node) -> Value:
    need(not context.scope.owner("."), "`assign` in a pipe")
    return assign(context, Name(x), value)


@builtin("get")
def get(context: Context, x: str) -> Value:
    return context.evaluate(Name(x))
