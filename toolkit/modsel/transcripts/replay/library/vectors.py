"""Making, joining, ordering and naming vectors and lists."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from modsel.data.collation import sort_levels
from modsel.transcripts.replay.evaluation import Context, Stored
from modsel.transcripts.replay.objects import List, content_of, forced, names_of
from modsel.transcripts.replay.registry import Dots, builtin
from modsel.transcripts.replay.unknown import checked_length, known, need
from modsel.transcripts.replay.values import Frame, Value, Vec, joined, recycled, vec

_MOST_ELEMENTS = 100_000


def elements(x: Value) -> list[Value]:
    """Return what a loop over the value would visit."""
    x = content_of(x)
    if isinstance(x, Vec):
        need(len(x) <= _MOST_ELEMENTS, f"taking more than {_MOST_ELEMENTS:,} values one by one")
        data = x.data.cast(pl.String) if x.is_factor else x.data
        return [Vec(data.slice(i, 1)) for i in range(len(x))]
    need(x is None or isinstance(x, Frame | List), "looping over this value")
    need(getattr(x, "placed", None) is None, "going through all the parts of this result")
    items = x.columns.values() if isinstance(x, Frame) else x.values if x else []
    return list(map(forced, items))


def _combined(values: Sequence[Value], names: Sequence[str]) -> Value:
    pairs = [(name, known(v)) for name, v in zip(names, values, strict=True) if v is not None]
    parts = [v.content if isinstance(getattr(v, "content", None), Vec) else v for _, v in pairs]
    need(all(isinstance(part, List | Vec) for part in parts), "`c` of a data frame or a model")
    counts = [len(part if isinstance(part, Vec) else part.values) for part in parts]
    checked_length(sum(counts))
    labels: list[str] = []
    for (name, _), part, count in zip(pairs, parts, counts, strict=True):
        own = names_of(part)
        if not (name or own):
            labels += [""] * count
            continue
        numbers = [str(i + 1) * (count > 1 and bool(name)) for i in range(count)]
        labels += [
            f"{name}.{inner}" if name and inner else inner or name + number
            for inner, number in zip(own or [""] * count, numbers, strict=True)
        ]
    kept = labels if any(labels) else None
    if all(isinstance(part, Vec) for part in parts):
        return Vec(joined(parts), kept) if parts else None
    return List([item for part in parts for item in elements(part)], kept)


@builtin("c")
def combine(dots: Dots) -> Value:
    return _combined(list(dots), dots.names)


@builtin("unlist")
def unlist(x: Vec | List | Frame, *, use_names: bool = True) -> Value:
    if isinstance(x, Vec):
        return x
    parts = [unlist(part) if isinstance(part, List | Frame) else part for part in elements(x)]
    flat = _combined(parts, names_of(x) or [""] * len(parts))
    return flat if use_names else replace(flat, names=None)


def simplified(results: List) -> Value:
    """Turn results of equal length into a vector or a matrix, as ``sapply`` does."""
    parts: list[Value] = [getattr(value, "content", value) for value in results.values]
    sizes = {len(part) if isinstance(part, Vec) else 0 for part in parts}
    if len(sizes) != 1 or sizes == {0}:
        return results
    if sizes == {1}:
        return unlist(results)
    return Vec(joined(parts), parts[0].names, (len(parts[0]), len(parts)), results.names)


@builtin("list")
def make_list(context: Context, dots: Dots) -> List:
    values = [context.attempt(node) for node in dots.nodes]
    for name, value in zip(dots.names, values, strict=True):
        if getattr(value, "label", None) == "":
            value.label = name
    return List(values, dots.names if any(dots.names) else None)


@builtin("vector")
def empty_vector(mode: str = "logical", length: int = 0) -> Value:
    if mode == "list":
        return List([None] * checked_length(length))
    return recycled(vec({"logical": False, "character": ""}.get(mode, 0.0)), length)


@builtin("numeric", "double", "integer", "character")
def blanks(called: str, length: int = 0) -> Value:
    return empty_vector(called, length)


@builtin("length")
def length_of(x: Vec | List | Frame | None) -> Vec:
    return vec(len(x) if isinstance(x, Vec) else len(elements(x)))


@builtin("is.null")
def is_null(x: Value) -> Vec:
    return vec(x is None)


@builtin(":")
def colon(from_: float, to: float) -> Vec:
    return seq(from_, to)


@builtin("seq", "seq.int")
def seq(
    from_: float | None = None,
    to: float | None = None,
    by: float | None = None,
    length_out: float | None = None,
    *,
    along_with: Vec | List | Frame | None = None,
) -> Vec:
    if along_with is not None:
        length_out = length_of(along_with).data[0]
    if to is None and by is None and length_out is None:
        from_, to = 1, from_
    start = 1.0 if from_ is None else from_
    if length_out is not None:
        count = checked_length(np.ceil(length_out))
        need(to is None or by is None, "this `seq`")
        start = to - count + 1 if from_ is None and to is not None else start
        if by is None:
            by = 1.0 if to is None else (to - start) / max(count - 1, 1)
    else:
        assert to is not None
        by = by or (1.0 if to >= start else -1.0)
        count = checked_length((to - start) / by + 1 + 1e-10)
    values = start + by * np.arange(count)
    return vec(values.astype(int) if float(start).is_integer() and abs(by) == 1 else values)


@builtin("seq_len")
def seq_len(length_out: int) -> Vec:
    return vec(np.arange(checked_length(length_out)) + 1)


@builtin("seq_along")
def seq_along(along_with: Vec | List | Frame) -> Vec:
    return seq_len(length_of(along_with).data[0])


@builtin("rep")
def rep(x: Vec, times: Vec | None = None, length_out: int | None = None, each: int = 1) -> Vec:
    counts = np.ones(1, int) if times is None else times.floats().astype(int)
    checked_length(len(x) * each * int(counts.max(initial=1)))
    rows = np.repeat(np.arange(len(x)), each)
    rows = np.tile(rows, counts[0]) if len(counts) == 1 else np.repeat(rows, counts)
    repeated = x.take(pl.Series(rows))
    return repeated if length_out is None else recycled(repeated, length_out)


@builtin("rev")
def rev(x: Vec) -> Vec:
    return x.take(pl.Series(np.arange(len(x))[::-1]))


def ordering(keys: Sequence[Vec], decreasing: Sequence[bool] | bool = False) -> pl.Series:
    """Return the positions in order; ties keep theirs, and missing values come last."""
    columns = []
    for key, down in zip(keys, np.broadcast_to(decreasing, len(keys)), strict=True):
        data = key.data
        if key.is_text:
            data = data.cast(pl.Enum(sort_levels(data.drop_nulls().unique())))
        ranks = data.to_physical().cast(pl.Float64).to_numpy()
        columns.append(-ranks if down else ranks)
    return pl.Series(np.lexsort(columns[::-1]))


@builtin("order")
def order(dots: Dots, *, decreasing: bool = False) -> Vec:
    need(not any(dots.names), "`order` with such options")
    return vec(ordering(list(dots), decreasing) + 1)


@builtin("sort")
def sort(x: Vec, decreasing: bool = False) -> Vec:
    return x.take(ordering([x], decreasing)[: len(x) - int(x.missing().sum())])


def _distinct(x: Vec) -> Vec:
    return Vec((x.strings() if x.is_factor else x.data).unique(maintain_order=True))


@builtin("setdiff", "intersect")
def set_operation(called: str, x: Vec, y: Vec) -> Vec:
    distinct = _distinct(x)
    return Vec(distinct.data.filter(among(distinct, y).data == (called == "intersect")))


@builtin("union")
def union(x: Vec, y: Vec) -> Vec:
    return _distinct(Vec(joined([x, y])))


@builtin("match")
def match(x: Vec, table: Vec) -> Vec:
    """Compare numbers as numbers, and anything else as text. NA matches NA."""
    numbers = all(side.is_logical or side.is_numeric for side in (x, table))
    wanted, options = (
        side.data.cast(pl.Float64).fill_nan(None) if numbers else side.strings()
        for side in (x, table)
    )
    first = options.is_first_distinct()
    places = first.arg_true().cast(pl.Int64) + 1
    return Vec(
        wanted.replace_strict(options.filter(first), places, default=None, return_dtype=pl.Int64)
    )


@builtin("%in%")
def among(x: Vec, table: Vec) -> Vec:
    return Vec(~match(x, table).missing())


@builtin("append")
def append(x: Value, values: Value) -> Value:
    return _combined([x, values], ["", ""])


@builtin("which", "which.min", "which.max")
def which(called: str, x: Vec) -> Vec:
    extreme = np.nanargmin if called == "which.min" else np.nanargmax
    rows = np.flatnonzero(x.floats() == 1) if called == "which" else [extreme(x.floats())]
    return replace(seq_len(len(x)), names=names_of(x)).take(pl.Series(rows, dtype=pl.Int64))


@builtin("names")
def get_names(x: Vec | List | Frame) -> Vec | None:
    return None if (names := names_of(x)) is None else vec(list(names))


@builtin("setNames", "set_names", "set_colnames")
def set_names(object: Vec | List | Frame, nm: Vec | None) -> Value:
    names = None if nm is None else nm.texts()
    if isinstance(object, Frame):
        return object.renamed(names or [])
    need(names is None or len(names) == length_of(object).data[0], "naming only some elements")
    return replace(object, names=names)


@builtin("names<-")
def replace_names(x: Vec | List | Frame, *, value: Stored) -> Value:
    return set_names(x, known(value.value))


@builtin("unname")
def unname(x: Vec) -> Vec:
    return replace(x, names=None, columns=None, margins=None)


@builtin("as.vector")
def as_vector(x: Vec) -> Vec:
    return Vec(x.strings() if x.is_factor else x.data)


@builtin("as.list")
def as_list(x: Vec | List | Frame) -> List:
    return List(elements(x), names_of(x) or None)
