"""Calling a function on each element, as ``lapply``, purrr and their kin do."""

from dataclasses import replace

from modsel.rlang.nodes import Argument, Node
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.control import turns
from modsel.transcripts.replay.library.indexing import opened
from modsel.transcripts.replay.library.vectors import seq_len, simplified
from modsel.transcripts.replay.objects import List, content_of, names_of
from modsel.transcripts.replay.registry import Dots, builtin
from modsel.transcripts.replay.unknown import known, need
from modsel.transcripts.replay.values import Frame, Names, Value, Vec


def _names(x: Value, *, by_text: bool = False) -> Names:
    """Name the results after the elements, or ``by_text`` after the texts that they are."""
    x = content_of(x)
    names = None if x is None else names_of(x)
    return x.texts() if not names and by_text and isinstance(x, Vec) and x.is_text else names


@builtin("lapply")
def lapply(context: Context, X: Value, FUN: Value, dots: Dots) -> List:
    results = (context.call(FUN, item, more=dots.arguments) for item in turns(X))
    return List(list(map(known, results)), _names(X))


@builtin("sapply")
def sapply(
    context: Context,
    X: Value,
    FUN: Value,
    dots: Dots,
    *,
    simplify: bool = True,
    USE_NAMES: bool = True,
) -> Value:
    results = replace(lapply(context, X, FUN, dots), names=_names(X, by_text=USE_NAMES))
    return simplified(results) if simplify else results


@builtin("vapply")
def vapply(context: Context, X: Value, FUN: Value, FUN_VALUE: Vec, dots: Dots) -> Value:
    need(not FUN_VALUE.names, "`vapply` with names")
    return sapply(context, X, FUN, dots)


@builtin("Map")
def map_over(context: Context, f: Value, dots: Dots) -> List:
    lists = list(dots)
    rows = zip(*map(turns, lists), strict=True)
    results = [do_call(context, f, List(row, dots.names)) for row in rows]
    return List(results, _names(lists[0], by_text=True))


@builtin("mapply")
def mapply(context: Context, FUN: Value, dots: Dots, *, SIMPLIFY: bool = True) -> Value:
    need(not {"MoreArgs", "USE.NAMES"} & set(dots.names), "`mapply` with such options")
    results = map_over(context, FUN, dots)
    return simplified(results) if SIMPLIFY else results


@builtin("replicate")
def replicate(context: Context, n: int, expr: Node) -> Value:
    return simplified(List([context.within({}).evaluate(expr) for _ in turns(seq_len(n))]))


@builtin("Reduce")
def fold(context: Context, f: Value, x: Value) -> Value:
    return reduce(context, x, f, Dots(context, []))


@builtin("reduce")
def reduce(context: Context, _x: Value, _f: Value, dots: Dots) -> Value:
    need(not any(name.startswith(".") for name in dots.names), "`reduce` with such options")
    total, *others = turns(_x)
    for item in others:
        total = context.call(_f, total, item, more=dots.arguments)
    return total


@builtin("do.call", visible=None)
def do_call(context: Context, what: Value, args: List | Frame) -> Value:
    return context.call(what, *turns(args), names=_names(args))


@builtin("map")
def purrr_map(context: Context, _x: Value, _f: Value, dots: Dots) -> List:
    if isinstance(_f, Vec):  # a name or a position picks that part of each element
        return List([context.call("[[", opened(item), _f) for item in turns(_x)], _names(_x))
    return lapply(context, _x, _f, dots)


@builtin("map_dbl", "map_int", "map_chr", "map_lgl")
def map_to_vector(context: Context, _x: Value, _f: Value, dots: Dots) -> Value:
    results = purrr_map(context, _x, _f, dots)
    return replace(simplified(results), names=results.names)


@builtin("map_df", "map_dfr")
def map_to_frame(
    context: Context, _x: Value, _f: Value, dots: Dots, *, _id: Node | None = None
) -> Value:
    results = purrr_map(context, _x, _f, dots)
    return context.call("bind_rows", results, more=[Argument(_id, ".id")] if _id else [])


@builtin("Filter")
def keep_where(context: Context, f: Value, x: Value) -> Value:
    return context.call("[", x, sapply(context, x, f, Dots(context, [])))
