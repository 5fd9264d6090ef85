"""Evaluates a syntax tree: names, calls, assignment and control flow."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_lowercase, ascii_uppercase

import polars as pl

from modsel.errors import ModselError
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Argument, Call, Constant, Name, Node, walk
from modsel.transcripts.replay.objects import Closure, Formula, Function, Scope
from modsel.transcripts.replay.registry import invoke, is_replayed, match_arguments
from modsel.transcripts.replay.session import Session, draws_at_random
from modsel.transcripts.replay.unknown import Unknown, known, need
from modsel.transcripts.replay.values import Names, Value, Vec, scalar, vec

_YEAR = "January February March April May June July August September October November December"
MONTHS = _YEAR.split()
_CONSTANTS = {
    "T": True,
    "F": False,
    "pi": math.pi,
    "letters": list(ascii_lowercase),
    "LETTERS": list(ascii_uppercase),
    "month.name": MONTHS,
    "month.abb": [month[:3] for month in MONTHS],
}
#: These calls are quick, and count for less against the budget, so that a row-by-row loop fits in
#: it.
_QUICK = frozenset(["{", "(", "if", "<-", "=", "$", "[", "[[", "&&", "||", "&", "|", "!", "is.na"])
_QUICK |= {"==", "!=", "<", "<=", ">", ">=", "+", "-", "*", "/"}
_QUICK_COST = 0.2
_DOTS = Name("...")
#: Packages whose functions of these names are other functions.
_RIVALS = {
    "stats": {"filter", "lag"},
    "MASS": {"select"},
    "DAAG": {"vif"},
    "HH": {"vif"},
    "plyr": {"summarise", "summarize", "mutate", "count", "arrange"},
    "Hmisc": {"summarize"},
}
#: What may go wrong when a function is given values that it was not written for.
FAILURES = (Exception, pl.exceptions.PanicException)


class Jump(BaseException):
    """``return``, ``next`` or ``break``, on its way out."""

    def __init__(self, keyword: str, value: Value = None) -> None:
        self.keyword, self.value = keyword, value


@dataclass(frozen=True, slots=True)
class _Default:
    node: Node


@dataclass(frozen=True, slots=True)
class Context:
    """A session, and the scope in which names are looked up."""

    session: Session
    scope: Scope

    def within(self, variables: Mapping[str, Value]) -> "Context":
        """Return a context in which these variables, such as a frame's columns, come first."""
        return Context(self.session, Scope(dict(variables), self.scope))

    def evaluate(self, node: Node) -> Value:
        return self.session.handled(self.reach(node))

    def reach(self, node: Node) -> Value:
        """Evaluate something of which only a part will be used, so its length costs nothing."""
        if isinstance(node, Call):
            return self._call(node)
        self.session.visible = True
        return scalar(node.value) if isinstance(node, Constant) else self._look_up(node.text)

    def attempt(self, node: Node) -> Value:
        """Evaluate, returning the reason if it cannot be done, once its effects are allowed for."""
        try:
            return self.evaluate(node)
        except FAILURES as error:
            failure = self.explain(error)
            self.session.allow_for(node, failure, self)
            return failure

    def explain(self, error: BaseException) -> Unknown:
        """Turn any failure into a reason that names the line where it arose."""
        if isinstance(error, ImportError):  # A broken installation is no fault of the document's.
            raise error
        if "ï.." in str(error):
            self.session.wanted.add("mark as letters")
        if isinstance(error, Unknown):
            return error if error.line else Unknown(error.reason, self.session.line)
        if isinstance(error, ModselError):
            return Unknown(
                f"modsel refuses: {str(error).split('. ')[0].rstrip('.')}", self.session.line
            )
        return Unknown("this use of R is not replayed", self.session.line)

    def _read(self, owner: Scope, name: str) -> Value:
        """Return a variable. As in R, a parameter's default is evaluated when it is first used."""
        if isinstance(default := owner.variables[name], _Default):
            owner.variables[name] = Unknown(f"the default of `{name}` depends on itself")
            owner.variables[name] = Context(self.session, owner).attempt(default.node)
        return owner.variables[name]

    def _look_up(self, name: str) -> Value:
        session = self.session
        if owner := self.scope.owner(name):
            if name in session.suspects:
                session.suspect(session.suspects[name])
            return known(self._read(owner, name))
        if name == "NULL":
            return None
        if name in _CONSTANTS:
            return vec(_CONSTANTS[name])
        if name in self.session.aliases:
            return self.evaluate(self.session.aliases[name])
        try:
            found = known(session.hidden_code or session.data_set(name))
        except Unknown as failure:
            if is_replayed(name):
                return Function(name)
            raise session.absent_file or failure from None
        if session.absent_file:
            session.suspect(str(session.absent_file))
        return found

    def function_named(self, name: str) -> Closure | Function:
        """Find a function as R does, passing over variables that are not functions."""
        scope = self.scope.owner(name)
        while scope is not None:
            value = self._read(scope, name)
            if isinstance(value, Closure | Function):
                return value
            # An unknown value that was not defined as a function is far more likely to be data.
            scope = scope.parent and scope.parent.owner(name)
        need(is_replayed(name), f"`{name}`")
        return Function(name)

    def _call(self, node: Call) -> Value:
        self.session.spend(_QUICK_COST if node.name in _QUICK else 1)
        if isinstance(node.function, Name):
            return self.apply(self.function_named(node.name), node.arguments)
        if node.name:
            package = deparse(node.function).partition(":")[0]
            rival = node.name in _RIVALS.get(package, ())
            if is_replayed(whole := deparse(node.function)):
                return self.apply(Function(whole), node.arguments)
            need(is_replayed(node.name) and not rival, f"`{deparse(node.function)}`")
            return self.apply(Function(node.name), node.arguments)
        return self.apply(self.evaluate(node.function), node.arguments)

    def apply(self, function: Value, arguments: Sequence[Argument]) -> Value:
        owner = self.scope.owner("...")
        if owner and any(argument.value == _DOTS for argument in arguments):
            passed = owner.variables["..."]
            arguments = [b for a in arguments for b in (passed if a.value == _DOTS else [a])]
        if isinstance(function, Function):
            return invoke(function.name, arguments, self)
        need(isinstance(function, Closure), "calling this value")
        matched, rest = match_arguments(list(function.parameters), arguments)
        need(not rest or "..." in function.parameters, "a call with unused arguments")
        matched |= {f"..{i}": a.value for i, a in enumerate(rest, 1) if a.value}
        # R evaluates an argument only when it is used, which decides the order of random draws.
        if drawing := [name for name, node in matched.items() if draws_at_random(node)]:
            used = Name("..." if drawing[0].startswith("..") else drawing[0]) in walk(function.body)
            alone = len(drawing) == 1 and not draws_at_random(function.body)
            need(used and alone, "this order of random draws")
        given = {name: self.attempt(node) for name, node in matched.items()}
        given["*arguments"] = matched
        if "..." in function.parameters:
            given["..."] = [Argument(Name(f"..{i}"), a.name) for i, a in enumerate(rest, 1)]
        inside = Context(self.session, Scope(given, function.scope))
        for name, default in function.parameters.items():
            given.setdefault(
                name, _Default(default) if default else Unknown(f"`{name}` is missing")
            )
        try:
            return inside.evaluate(function.body)
        except Jump as jump:
            need(jump.keyword == "return", f"`{jump.keyword}` outside a loop")
            return jump.value

    def call(
        self, function: Value, *values: Value, names: Names = None, more: Sequence[Argument] = ()
    ) -> Value:
        """Call a function, its name or purrr's ``~ .x + 1`` on values, which may have names."""
        if isinstance(function, Formula):
            parameters = {".x": None, ".y": None, ".": Name(".x")}
            function = Closure(parameters, function.node.operands[0], function.scope)
        elif isinstance(function, str | Vec):
            function = self.function_named(
                function if isinstance(function, str) else function.data.item()
            )
        held = {f"*{i}": value for i, value in enumerate(values)}
        pairs = zip(held, names or [""] * len(held), strict=True)
        arguments = [Argument(Name(key), name or None) for key, name in pairs]
        return self.within(held).apply(function, [*arguments, *more])

    def assign(self, target: Node, value: Value, scope: Scope | None = None) -> None:
        """Store a value. If a part cannot be replaced, the whole that holds it is unknown."""
        while isinstance(target, Call):
            need(target.operands, "this assignment")
            inner, *arguments = target.arguments
            assert inner.value is not None
            try:
                setter = f"{target.name}<-"
                need(is_replayed(setter), f"`{setter}`")
                # Reading an unknown value raises it. Wrapped, it reaches functions such as `$<-`,
                # which can store it in one column and keep the others.
                context = self.within({"*value": Stored(value)})
                arguments.append(Argument(Name("*value"), "value"))
                value = context.call(Function(setter), self.reach(inner.value), more=arguments)
            except FAILURES as error:
                value = self.explain(error)
            target = inner.value
        name = target.text if isinstance(target, Name) else str(target.value)
        if name == ".GlobalEnv":
            variables = self.session.workspace.variables
            variables.update(dict.fromkeys(variables, value))
        scope, session = scope or self.scope, self.session
        scope.variables[name] = value
        if scope is session.workspace:
            session.suspects.pop(name, None)
            if session.line in session.suspicions:
                session.suspects[name] = session.suspicions[session.line]


@dataclass(frozen=True, slots=True)
class Stored:
    """The value of an assignment to a part of something, which may be unknown."""

    value: Value
