"""The table of replayed functions, and the matching of a call's arguments to them.

A function declares what it takes by its annotations: ``Node`` is left unevaluated, ``Dots`` takes
what is left over, a ``Literal`` is completed as ``match.arg`` does, and any other type is required
of the value. A parameter ``context`` gets the caller, and ``called`` the name under which the
function was called. An argument that it does not declare makes the call unknown, so no option is
silently ignored. As in R, a generic function may have a ``method`` of its own for a class of model,
or for the class of a result's ``source``.
"""

import inspect
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import import_module
from pkgutil import iter_modules
from types import UnionType
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar, Union, get_args, get_origin

from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Argument, Call, Constant, Name, Node
from modsel.transcripts.replay.objects import Result, content_of
from modsel.transcripts.replay.unknown import Unknown, need
from modsel.transcripts.replay.values import Value, Vec

#: The evaluator's ``Context``. It calls the functions through this module, which cannot import it.
Caller: TypeAlias = Any

F = TypeVar("F", bound=Callable[..., Any])

FUNCTIONS: dict[str, Callable[..., Value]] = {}
_VISIBLE: dict[str, bool | None] = {}
_INDEXING = {"[", "[[", "$", "[<-", "[[<-", "$<-"}
_IGNORED: dict[Callable[..., Value], list[str]] = {}
#: For each generic function, its methods by their class, and the names of their first parameters.
_METHODS: dict[str, dict[type, Callable[..., Value]]] = {}
_SUBJECTS: dict[str, set[str]] = {}


#: The modules that register the functions, in the order in which they are searched. Checks
#: of a linear model need only the first group, and the others are slow to import. A class's methods
#: must not be in a later group than the function that makes its objects.
_GROUPS = (
    "library.control library.workspace library.files library.showing library.summaries",
    "library",
    "classes",
)


@cache
def _functions_up_to(group: str) -> Container[str]:
    """Import a group's modules, or all those of a package, and name the functions so far."""
    for name in group.split():
        module = import_module(f"{__package__}.{name}")
        for inner in iter_modules(getattr(module, "__path__", [])):
            import_module(f"{module.__name__}.{inner.name}")
    return frozenset(FUNCTIONS)


def is_replayed(name: str) -> bool:
    """Tell whether a function is in the table, importing as much as it takes to find out."""
    return any(name in _functions_up_to(group) for group in _GROUPS)


def builtin(*names: str, visible: bool | None = True, ignoring: str = "") -> Callable[[F], F]:
    """Register a function under its names in R. A parameter ``na_rm`` is R's ``na.rm``.

    Its value is printed if it is ``visible``; None leaves that to what it evaluated last.
    ``ignoring`` lists the options that change none of its numbers, such as a caption.
    """

    def register(function: F) -> F:
        FUNCTIONS.update(dict.fromkeys(names, function))
        _VISIBLE.update(dict.fromkeys(names, visible))
        _IGNORED[function] = ignoring.split()
        return function

    return register


def method(*names: str, of: Sequence[type] = (), ignoring: str = "") -> Callable[[F], F]:
    """Register what some generic functions do for the classes that the first parameter names.

    One that takes its subject among its ``dots`` says which classes it is ``of``.
    """

    def register(function: F) -> F:
        key, subject = next(iter(_signature(function).parameters.items()))
        _IGNORED[function] = ignoring.split()
        for name in names:
            _METHODS.setdefault(name, {}).update(dict.fromkeys(of or subject.kinds, function))
            _SUBJECTS.setdefault(name, set()).update([] if of else [key])
            FUNCTIONS.setdefault(name, _no_method)
            _VISIBLE.setdefault(name, True)
        return function

    return register


@dataclass(frozen=True, slots=True)
class Dots:
    """The arguments that no parameter took."""

    context: Caller
    arguments: Sequence[Argument]

    def __len__(self) -> int:
        return len(self.arguments)

    def __iter__(self) -> Iterator[Value]:
        return (self.context.evaluate(node) for node in self.nodes)

    @property
    def nodes(self) -> list[Node]:
        return [argument.value for argument in self.arguments if argument.value is not None]

    @property
    def names(self) -> list[str]:
        return [argument.name or "" for argument in self.arguments if argument.value is not None]

    @property
    def labels(self) -> list[str]:
        """Each argument's name, or else its text."""
        return [name or label_of(node) for name, node in zip(self.names, self.nodes, strict=True)]

    @property
    def symbols(self) -> list[str]:
        """Each argument's name, or else the variable that it is, or else nothing."""
        pairs = zip(self.names, self.nodes, strict=True)
        return [name or (node.text if isinstance(node, Name) else "") for name, node in pairs]

    def items(self) -> Iterator[tuple[str, Value]]:
        return zip(self.names, self, strict=True)


def _no_method(called: str, dots: Dots) -> None:
    raise Unknown(f"`{called}` of this value is not replayed")


def label_of(node: Node) -> str:
    """Name a column after the code that makes it."""
    return node.text if isinstance(node, Name) else deparse(node)


def word_of(node: Node) -> str:
    """Read a name that may be given with or without quotes."""
    return (
        node.value if isinstance(node, Constant) and isinstance(node.value, str) else label_of(node)
    )


def chosen(given: str, options: Sequence[str], what: str) -> Any:
    """Complete an option from its first letters, as ``match.arg`` does, into one of ``options``."""
    fitting = [option for option in options if option.startswith(given)]
    need(given in options or len(fitting) == 1, f"`{what} = {given}`")
    return given if given in options else fitting[0]


def match_arguments(
    parameters: Sequence[str], arguments: Sequence[Argument], dots: str = "..."
) -> tuple[dict[str, Node], list[Argument]]:
    """Match by name, by the start of a name and then by position; return the rest too."""
    places, rest = _matching(tuple(parameters), tuple([a.name for a in arguments]), dots)
    matched = {name: node for name, at in places if (node := arguments[at].value) is not None}
    return matched, [arguments[at] for at in rest]


@lru_cache(maxsize=4096)
def _matching(
    parameters: tuple[str, ...], names: tuple[str | None, ...], dots: str
) -> tuple[list[tuple[str, int]], list[int]]:
    """Find each parameter's argument by its position. A loop asks the same at every turn."""
    before = parameters[: parameters.index(dots)] if dots in parameters else parameters
    matched: dict[str, int] = {}
    rest = []
    for at, name in enumerate(names):
        options = [p for p in parameters if p == name] or [
            p for p in before if name and p.startswith(name) and p not in names
        ]
        if len(options) == 1 and options[0] not in matched:
            matched[options[0]] = at
        else:
            rest.append(at)
    free = [parameter for parameter in before if parameter not in matched]
    matched |= dict(zip(free, (at for at in rest if names[at] is None), strict=False))
    return list(matched.items()), [at for at in rest if at not in matched.values()]


@dataclass(frozen=True, slots=True)
class _Parameter:
    name: str
    #: The types that its annotation allows.
    kinds: tuple[Any, ...]
    #: The words that it may be, if it is a choice.
    choices: Sequence[str]
    required: bool
    by_name_only: bool


class _Signature(NamedTuple):
    #: The parameters by their names in R.
    parameters: dict[str, _Parameter]
    #: Those names in order, with ``dots`` among them.
    names: list[str]
    #: Which of ``context`` and ``called`` it takes.
    supplied: list[str]


@cache
def _signature(function: Callable[..., Value]) -> _Signature:
    """Read the annotations. In a name, an underscore is R's dot, and two are R's underscore."""
    found = {}
    for name, given in inspect.signature(function).parameters.items():
        several = get_origin(given.annotation) in (Union, UnionType)
        allowed = get_args(given.annotation) if several else (given.annotation,)
        choices = [
            word for kind in allowed if get_origin(kind) is Literal for word in get_args(kind)
        ]
        kinds = tuple(str if get_origin(k) is Literal else get_origin(k) or k for k in allowed)
        found[name.rstrip("_").replace("_", ".").replace("..", "_")] = _Parameter(
            name, kinds, choices, given.default is given.empty, given.kind == given.KEYWORD_ONLY
        )
    supplied = [name for name in ("context", "called") if found.pop(name, None)]
    return _Signature({k: v for k, v in found.items() if k != "dots"}, list(found), supplied)


def invoke(name: str, arguments: Sequence[Argument], context: Caller) -> Value:
    """Call one of the replayed functions."""
    if name not in _METHODS:
        return _invoke(name, FUNCTIONS[name], arguments, context)
    named = [at for at, argument in enumerate(arguments) if argument.name in _SUBJECTS[name]]
    first = [*named, *(at for at, argument in enumerate(arguments) if not argument.name)][:1]
    node = arguments[first[0]].value if first else None
    if not isinstance(node, Call | Name):
        return _invoke(name, FUNCTIONS[name], arguments, context)
    value, methods = context.reach(node), _METHODS[name]
    classes = type(_classed(value)).__mro__
    function = next((methods[kind] for kind in classes if kind in methods), FUNCTIONS[name])
    if isinstance(node, Name):
        return _invoke(name, function, arguments, context)
    # The subject was evaluated to choose the method. It is stored as a variable named after its
    # code, so that the method does not evaluate it a second time.
    text, arguments = deparse(node), list(arguments)
    arguments[first[0]] = Argument(Name(text), arguments[first[0]].name)
    context.scope.variables[text] = value
    try:
        return _invoke(name, function, arguments, context)
    finally:
        context.scope.variables.pop(text, None)


def _classed(value: Value) -> Value:
    """Return what decides the method for a value."""
    return value.source if isinstance(value, Result) and value.source is not None else value


def _invoke(
    name: str, function: Callable[..., Value], arguments: Sequence[Argument], context: Caller
) -> Value:
    parameters, names, supplied = _signature(function)
    if ignored := _IGNORED.get(function):
        # These are matched as parameters are, so that the start of a name will do.
        places, _ = _matching((*names, *ignored), tuple(a.name for a in arguments), "dots")
        idle = {at for key, at in places if key in ignored and arguments[at].name}
        arguments = [argument for at, argument in enumerate(arguments) if at not in idle]
    values: dict[str, Value] = {key: context if key == "context" else name for key in supplied}
    matched, rest = match_arguments(names, arguments, "dots")
    if "dots" in names:
        values["dots"] = Dots(context, rest)
    for argument in rest if "dots" not in values else ():
        need(argument.value is None, f"`{name}` with `{argument.name or 'so many arguments'}`")
    for key, parameter in parameters.items():
        if key in matched:
            if parameter.by_name_only:
                by_name = any(a.name and key.startswith(a.name) for a in arguments)
                need(by_name, f"`{name}` with so many arguments")
            value = _coerce(parameter.kinds, matched[key], context, name, key)
            if parameter.choices and value is not None:
                value = chosen(value, parameter.choices, key)
            values[parameter.name] = value
        elif parameter.required:
            raise Unknown(f"`{name}` without `{key}` is not replayed")
    result = function(**values)
    if (visible := _VISIBLE[name]) is not None:
        context.session.visible = visible
    return result


def _coerce(kinds: tuple[Any, ...], node: Node, context: Caller, function: str, key: str) -> Value:
    if Name in kinds:
        return node
    value = context.reach(node) if function in _INDEXING else context.evaluate(node)
    if Any in kinds or isinstance(value, kinds):
        return value
    if isinstance(_classed(value), kinds):
        return _classed(value)
    value = content_of(value)
    if isinstance(value, kinds):
        return value
    if isinstance(value, Vec) and len(value) == 1 and (scalar := value.data[0]) is not None:
        for kind in kinds:
            if kind in (bool, int, float, str) and (kind is str) == isinstance(scalar, str):
                return kind(scalar)
    raise Unknown(f"`{function}` with this kind of `{key}` is not replayed")
