"""tidyr's functions that part, unite, fill and complete columns."""

from dataclasses import replace

import numpy as np
import polars as pl

from modsel.rlang.nodes import Node, call
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.columns import columns_of, moved, selection
from modsel.transcripts.replay.library.frames import combinations
from modsel.transcripts.replay.library.grouping import Groups
from modsel.transcripts.replay.library.strings import pieces, regex
from modsel.transcripts.replay.library.vectors import ordering
from modsel.transcripts.replay.objects import List
from modsel.transcripts.replay.registry import Dots, builtin, word_of
from modsel.transcripts.replay.tables import Layout, converted
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Frame, Vec, vec


@builtin("separate")
def separate(
    context: Context,
    data: Frame,
    col: Node,
    into: Vec,
    sep: str | int = "[^[:alnum:]]+",
    *,
    remove: bool = True,
    convert: bool = False,
    extra: str = "drop",
    fill: str = "right",
) -> Frame:
    need(fill != "left", "filling on the left")
    (name,) = columns_of(context, data, col)
    most = len(into) - 1 if extra == "merge" else 0
    whole = data.column(name).strings()
    if isinstance(sep, int):
        rows = [text and [text[:sep], text[sep:]] for text in whole]
    else:
        rows = pieces(whole, regex(sep), most)
    result = data
    for at, new in enumerate(into.data):
        texts = pl.Series(
            [row[at] if at < len(row or ()) else None for row in rows], dtype=pl.String
        )
        if new is not None:
            result = result.with_column(new, converted(texts, Layout()) if convert else Vec(texts))
    added = [new for new in into.data if new not in (None, name)]
    result = moved(result, added, [], [name])
    return result.with_column(name, None) if remove and name not in into.data else result


@builtin("unite")
def unite(
    context: Context, data: Frame, col: Node, dots: Dots, *, sep: str = "_", remove: bool = True
) -> Frame:
    need(not any(dots.names), "`unite` with such options")
    names, new = selection(context, data, dots.nodes or [call("everything")]), word_of(col)
    texts = map(sep.join, zip(*(data.column(name).texts() for name in names), strict=True))
    result = moved(data.with_column(new, vec(list(texts))), [new], names, [])
    return result.without(*(name for name in names if remove and name != new))


@builtin("fill")
def fill_down(context: Context, data: Frame, dots: Dots, *, _direction: str = "down") -> Frame:
    groups = Groups.of(context, data)
    steps = {"down": ["forward"], "up": ["backward"]}
    steps |= {"downup": ["forward", "backward"], "updown": ["backward", "forward"]}
    for name in selection(context, data, dots.nodes):
        column = data.column(name)
        places = pl.Series(np.arange(data.height)).set(column.missing(), None)
        parts = [places.gather(rows) for rows in groups.rows]
        for step in steps[_direction]:
            parts = [getattr(part, f"{step}_fill")() for part in parts]
        data = data.with_column(name, groups.in_place([column.take(part) for part in parts]))
    return data


@builtin("expand_grid", "crossing")
def expand_grid(called: str, dots: Dots) -> Frame:
    values = map(_possible, dots) if called == "crossing" else dots
    return replace(combinations(dict(zip(dots.labels, values, strict=True)), "C"), tibble=True)


def _possible(x: Vec) -> Vec:
    need(not x.missing().any(), "crossing NA")
    if x.is_factor:
        return replace(x, data=pl.Series(x.levels, dtype=x.dtype))
    x = Vec(x.data.unique())
    return x.take(ordering([x]))


@builtin("complete")
def complete(context: Context, data: Frame, dots: Dots, *, fill: List | None = None) -> Frame:
    need(not data.groups and not any(dots.names), "this `complete`")
    grid = expand_grid("crossing", Dots(context.within(data.columns), dots.arguments))
    joined = context.call("left_join", grid, data)
    return context.call("replace_na", joined, fill) if fill else joined
