"""``across`` and the older ``_at``, ``_if`` and ``_all``, written out column by column."""

from collections.abc import Sequence
from functools import reduce

from modsel.rlang.nodes import Argument, Call, Constant, Name, Node, call, map_operands
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.columns import columns_of, unquoted
from modsel.transcripts.replay.registry import label_of, match_arguments
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Frame

Named = list[tuple[str, Node]]


def _substituted(node: Node, column: str) -> Node:
    if not isinstance(node, Call):
        return Name(column) if node in (Name("."), Name(".x")) else node
    if node.name == "cur_column":
        return Constant(column)
    if node.name == "%>%":  # to its right, a dot is what is piped
        return call("%>%", _substituted(node.operands[0], column), node.operands[1])
    need(node.name not in ("~", "function"), "a function within a function of columns")
    return map_operands(node, lambda operand: _substituted(operand, column))


def _applied(function: Node | None, column: str, more: Sequence[Argument]) -> Node:
    if function is None:
        return Name(column)
    if isinstance(function, Call) and function.name == "~":
        return _substituted(function.operands[0], column)
    if isinstance(function, Constant):
        function = Name(str(function.value))
    return Call(function, (Argument(Name(column)), *more))


def _functions(node: Node | None) -> list[tuple[str | None, Node | None]]:
    """List the functions with their names; a lone one has no name."""
    if not (isinstance(node, Call) and node.name in ("list", "c", "funs")):
        return [(None, node)]
    if node.name != "funs":
        return [(a.name or "", a.value) for a in node.arguments]
    return [
        (a.name or "", call("~", a.value) if isinstance(a.value, Call) else a.value)
        for a in node.arguments
    ]


def across(context: Context, data: Frame, node: Call) -> Named:
    given, more = match_arguments([".cols", ".fns", "...", ".names"], node.arguments)
    columns = columns_of(
        context, data.without(*data.groups), given.get(".cols", call("everything"))
    )
    template = context.evaluate(given[".names"]).data.item() if ".names" in given else None
    named = []
    for column in columns:
        for at, (label, function) in enumerate(_functions(given.get(".fns")), 1):
            pattern = template or ("{col}" if label is None else "{col}_{fn}")
            name = pattern.replace("{.", "{").replace("{col}", column)
            name = name.replace("{fn}", label or str(at))
            need("{" not in name, "such `.names`")
            named.append((name, _applied(function, column, more)))
    return named


def scoped(
    context: Context, data: Frame, which: Node, functions: Node, more: Sequence[Argument]
) -> list[Argument]:
    """Write out the arguments of a verb such as ``summarise_at``, named by its rules."""
    columns, listed = columns_of(context, data.without(*data.groups), which), _functions(functions)
    arguments = []
    for label, function in listed:
        need(label or len(listed) == 1, "several functions without names")
        for column in columns:
            name = column if not label else label if len(columns) == 1 else f"{column}_{label}"
            arguments.append(Argument(_applied(function, column, more), name))
    return arguments


def written_out(context: Context, data: Frame, node: Node) -> Node:
    """Replace ``if_any``, ``if_all``, ``c_across`` and ``across`` within an expression."""
    node = unquoted(context, node)
    if not isinstance(node, Call):
        return node
    if node.name in ("if_any", "if_all"):
        tests = (test for _, test in across(context, data, node))
        return reduce(lambda x, y: call("|" if node.name == "if_any" else "&", x, y), tests)
    if node.name == "c_across":
        return call("c", *(column for _, column in across(context, data, node)))
    if node.name in ("across", "pick") and (node.name == "across" or len(node.arguments) == 1):
        return call("tibble", **dict(across(context, data, node)))
    return map_operands(node, lambda operand: written_out(context, data, operand))


def expanded(context: Context, data: Frame, argument: Argument) -> Named:
    """Return the columns that one argument of a verb makes, each with its expression."""
    node = argument.value
    if node is None:
        return []
    need(not (argument.name or "").startswith("."), f"the option `{argument.name}`")
    if isinstance(node, Call) and node.name in ("across", "pick") and not argument.name:
        return across(context, data, node)
    need(getattr(node, "name", "") != ":=", "a computed name")
    node = unquoted(context, node)
    return [(argument.name or label_of(node), written_out(context, data, node))]
