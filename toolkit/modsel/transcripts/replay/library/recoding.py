"""dplyr's and forcats' functions of a vector: recoding, shifting, ranking and ordering levels."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from modsel.transcripts.replay.evaluation import Context, Stored
from modsel.transcripts.replay.library.elementwise import each
from modsel.transcripts.replay.library.factors import as_factor, droplevels, with_labels
from modsel.transcripts.replay.library.grouping import of_group, rows_alike, stacked_vectors
from modsel.transcripts.replay.library.vectors import among, ordering, seq_len
from modsel.transcripts.replay.objects import Function, List
from modsel.transcripts.replay.registry import Dots, builtin
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Frame, Value, Vec, recycled, vec


def _first_that_holds(cases: Iterable[tuple[Vec, Vec]], otherwise: Vec | None) -> Vec:
    tests, values = zip(*cases, (vec(True), otherwise or vec(None)), strict=True)
    size = max(map(len, tests + values))
    chosen = np.argmax([recycled(test, size).floats() == 1 for test in tests], axis=0)
    pool = stacked_vectors([recycled(value, size) for value in values])
    return pool.take(pl.Series(chosen * size + np.arange(size)))


@builtin("if_else")
def if_else(condition: Vec, true: Vec, false: Vec, missing: Vec | None = None) -> Vec:
    return _first_that_holds([(condition, true), (each("!", [condition]), false)], missing)


def _sides(context: Context, dots: Dots) -> list[tuple[Vec, Vec]]:
    return [
        (context.evaluate(c.node.operands[0]), context.evaluate(c.node.operands[1])) for c in dots
    ]


@builtin("case_when")
def case_when(context: Context, dots: Dots, *, _default: Vec | None = None) -> Vec:
    return _first_that_holds(_sides(context, dots), _default)


@builtin("case_match")
def case_match(context: Context, _x: Vec, dots: Dots, *, _default: Vec | None = None) -> Vec:
    return _first_that_holds(
        [(among(_x, old), new) for old, new in _sides(context, dots)], _default
    )


@builtin("coalesce")
def coalesce(dots: Dots) -> Vec:
    return _first_that_holds([(Vec(~x.missing()), x) for x in dots], None)


@builtin("replace_na")
def replace_na(context: Context, data: Vec | Frame, replace: Vec | List) -> Value:
    if isinstance(data, Vec):
        return context.call("replace", data, Vec(data.missing()), replace)
    assert isinstance(replace, List)
    for name, value in zip(replace.names or [], replace.values, strict=True):
        data = data.with_column(name, replace_na(context, data.column(name), value))
    return data


@builtin("replace")
def replace_some(context: Context, x: Value, list_: Vec, values: Vec) -> Value:
    return context.call("[<-", x, list_, Stored(values), names=["", "", "value"])


@builtin("na_if")
def na_if(x: Vec, y: Vec) -> Vec:
    equal = each("==", [x, y]).data.fill_null(False)
    return x.take(pl.Series(np.arange(len(x))).set(equal, None))


@builtin("between")
def between(x: Vec, left: Vec, right: Vec) -> Value:
    return each("&", [each(">=", [x, left]), each("<=", [x, right])])


@builtin("lag", "lead")
def shift(context: Context, called: str, x: Vec, n: int = 1, default: Vec | None = None) -> Vec:
    is_dplyrs = context.scope.owner("*n") or {"dplyr", "tidyverse"} & {*context.session.packages}
    need(is_dplyrs, "the `lag` of a time series")
    rows = np.arange(len(x)) + (n if called == "lead" else -n)
    rows[(rows < 0) | (rows >= len(x))] = len(x)
    return stacked_vectors([x, default or vec(None)]).take(pl.Series(rows))


@builtin("nth")
def nth(x: Vec, n: int) -> Vec:
    at = n - 1 if n > 0 else len(x) + n
    return replace(
        x.take(pl.Series([at if 0 <= at < len(x) else None], dtype=pl.Int64)), names=None
    )


@builtin("first", "last")
def first_or_last(called: str, x: Vec) -> Vec:
    return nth(x, 1 if called == "first" else -1)


@builtin("n_distinct")
def n_distinct(dots: Dots, *, na_rm: bool = False) -> Vec:
    keys = [key for x in dots for key in x.vectors()]
    groups = rows_alike(keys)
    return vec(sum(not (na_rm and any(k.missing()[rows[0]] for k in keys)) for rows in groups))


def _ranks(x: Vec, ties: Literal["average", "min", "max", "dense", "ordinal"]) -> pl.Series:
    """Rank the values that are present."""
    codes = (as_factor(x) if x.is_text else x).data.to_physical().cast(pl.Float64)
    return codes.fill_nan(None).rank(ties).cast(pl.Float64 if ties == "average" else pl.Int64)


@builtin("rank")
def rank(x: Vec, *, ties_method: Literal["average", "first", "min", "max"] = "average") -> Vec:
    need(not x.missing().any(), "this `rank`")
    return Vec(_ranks(x, "ordinal" if ties_method == "first" else ties_method), x.names)


@builtin("min_rank", "dense_rank")
def min_rank(called: str, x: Vec) -> Vec:
    return Vec(_ranks(x, "min" if called == "min_rank" else "dense"))


@builtin("row_number")
def row_number(context: Context, x: Vec | None = None) -> Vec:
    return seq_len(of_group(context, "n").data.item()) if x is None else Vec(_ranks(x, "ordinal"))


@builtin("desc")
def descending(x: Vec) -> Vec:
    return Vec(-(x.data if x.is_numeric else _ranks(x, "min")))


@builtin("recode")
def recode(_x: Vec, dots: Dots, *, _default: Vec | None = None) -> Vec:
    need(all(dots.names) and ".missing" not in dots.names, "this `recode`")
    new = dict(dots.items())
    textual = all(value.is_text for value in new.values())
    if _x.is_factor and textual:
        labels = {old: new.get(old, _default or vec(old)).data.item() for old in _x.levels}
        return with_labels(_x, labels)
    texts = _x.strings()
    rest = _default or (_x if textual == _x.is_text and not _x.is_factor else None)
    cases = [(Vec(texts == old), value) for old, value in new.items()]
    return _first_that_holds([(Vec(_x.missing()), vec(None)), *cases], rest)


@builtin("fct_recode", "fct_collapse")
def fct_recode(_f: Vec, dots: Dots) -> Vec:
    need(all(dots.names) and "other_level" not in dots.names, "this recoding")
    new = {old: None if k == "NULL" else k for k, olds in dots.items() for old in olds.texts()}
    return with_labels(as_factor(_f), new)


def _in_order(x: Vec, levels: Iterable[str]) -> Vec:
    return replace(x.with_levels(levels), guessed=False)


@builtin("fct_rev")
def fct_rev(f: Vec) -> Vec:
    return f.with_levels(as_factor(f).levels[::-1])


@builtin("fct_inorder")
def fct_inorder(f: Vec) -> Vec:
    return _in_order(f, dict.fromkeys([*f.strings().drop_nulls(), *as_factor(f).levels]))


@builtin("as_factor")
def as_factor_in_order(x: Vec) -> Vec:
    return fct_inorder(x) if x.is_text else as_factor(x)


@builtin("fct_drop")
def fct_drop(f: Vec) -> Value:
    return droplevels(as_factor(f))


def _reordered(context: Context, x: Vec, by: Vec, function: Value, down: bool) -> Vec:
    x = as_factor(x)
    scores = context.call("tapply", by, x, function)
    return _in_order(x, [x.levels[at] for at in ordering([scores], down)])


@builtin("reorder")
def reorder(
    context: Context, x: Vec, X: Vec, FUN: Value = None, *, decreasing: bool = False
) -> Vec:
    return _reordered(context, x, X, FUN or Function("mean"), decreasing)


@builtin("fct_reorder")
def fct_reorder(
    context: Context, _f: Vec, _x: Vec, _fun: Value = None, *, _desc: bool = False
) -> Vec:
    need(not _x.missing().any(), "reordering by NA, which depends on the version,")
    return _reordered(context, _f, _x, _fun or Function("median"), _desc)


@builtin("fct_infreq")
def fct_infreq(context: Context, f: Vec) -> Vec:
    return _reordered(context, f, f, Function("length"), True)


@builtin("percent_rank")
def percent_rank(x: Vec) -> Vec:
    ranks = _ranks(x, "min")
    return Vec((ranks - 1) / (ranks.count() - 1))


@builtin("ntile")
def ntile(context: Context, x: Vec, n: int) -> Vec:
    ranks = _ranks(x, "ordinal")
    if ranks.count() % n:
        context.session.suspect("which of `ntile`'s groups are larger depends on dplyr's version")
    sizes = [len(part) for part in np.array_split(np.arange(ranks.count()), min(n, len(x)))]
    return vec(np.repeat(np.arange(len(sizes)) + 1, sizes)).take(ranks - 1)
