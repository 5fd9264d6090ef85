"""Joining data frames by keys, and stacking them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from modsel.rlang.nodes import Call, Node
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.grouping import key_table, sliced, stacked_vectors
from modsel.transcripts.replay.library.vectors import ordering
from modsel.transcripts.replay.objects import List
from modsel.transcripts.replay.registry import Dots, builtin, word_of
from modsel.transcripts.replay.unknown import Unknown, checked_length, known, need
from modsel.transcripts.replay.values import Frame, Value, Vec, by_column, numbered, vec

Keys = tuple[list[str], list[str]]


def _pairs(x: Frame, y: Frame, keys: Keys) -> tuple[pl.DataFrame, list[Vec]]:
    """Pair the rows as a full join does. Also return the keys, those of ``y`` under ``x``'s."""
    need(keys[0], "a join without keys")
    both = [stacked_vectors([x.column(a), y.column(b)]) for a, b in zip(*keys, strict=True)]
    table = key_table(both)
    left, right = table[: x.height].with_row_index("x"), table[x.height :].with_row_index("y")
    sizes = (side.group_by(table.columns).len() for side in (left, right))
    matches = next(sizes).join(next(sizes), table.columns, nulls_equal=True)
    checked_length(matches["len"].to_numpy().astype(float) @ matches["len_right"].to_numpy())
    pairs = left.join(right, table.columns, "full", nulls_equal=True).select("x", "y")
    return pairs.cast(pl.Int64).sort("x", "y", nulls_last=True), both


def _joined(
    x: Frame, y: Frame, keys: Keys, pairs: pl.DataFrame, both: list[Vec], suffix: Vec | None
) -> Frame:
    suffixes = suffix.texts() if suffix else [".x", ".y"]
    rows = pairs["x"].fill_null(pairs["y"] + x.height)
    left = x.take(pairs["x"], renumber=True)
    right = y.without(*keys[1]).take(pairs["y"], renumber=True)
    shared = set(left.columns) & set(right.columns)
    for name, key in zip(keys[0], both, strict=True):
        left = left.with_column(name, key.take(rows))
    left = left.renamed(n + suffixes[0] * (n in shared and n not in keys[0]) for n in left.columns)
    right = right.renamed(n + suffixes[1] * (n in shared) for n in right.columns)
    need(not set(left.columns) & set(right.columns), "a repeated column name")
    return replace(left, columns={**left.columns, **right.columns})


def _keys(context: Context, x: Frame, y: Frame, by: Node | None) -> Keys:
    if isinstance(by, Call) and by.name == "join_by":
        sides = [
            part.operands if isinstance(part, Call) and part.name == "==" else (part, part)
            for part in by.operands
        ]
        need(not any(isinstance(side, Call) for pair in sides for side in pair), "this `join_by`")
        left, right = ([word_of(pair[at]) for pair in sides] for at in (0, 1))
        return left, right
    given = by and context.evaluate(by)
    right = given.texts() if given else [name for name in x.columns if name in y.columns]
    left = given.names if given and given.names else right
    return [a or b for a, b in zip(left, right, strict=True)], right


@builtin(
    *(f"{how}_join" for how in ("left", "right", "inner", "full", "semi", "anti")),
    ignoring="relationship unmatched",
)
def join(
    context: Context,
    called: str,
    x: Frame,
    y: Frame,
    by: Node | None = None,
    *,
    suffix: Vec | None = None,
) -> Frame:
    how, keys = called.removesuffix("_join"), _keys(context, x, y, by)
    pairs, both = _pairs(x, y, keys)
    pairs = pairs if how in ("right", "full") else pairs.drop_nulls("x")
    if how in ("semi", "anti"):
        kept = pairs.filter(pl.col("y").is_null() == (how == "anti"))
        return sliced(x, kept["x"].unique(maintain_order=True))
    pairs = pairs if how in ("left", "full") else pairs.drop_nulls("y")
    if how == "right":
        context.session.suspect("the order of a right join's rows depends on dplyr's version")
    return _joined(x, y, keys, pairs, both, suffix)


@builtin("merge")
def merge(
    context: Context,
    x: Frame,
    y: Frame,
    by: Vec | None = None,
    *,
    by_x: Vec | None = None,
    by_y: Vec | None = None,
    all: bool = False,
    all_x: bool = False,
    all_y: bool = False,
    sort: bool = True,
    suffixes: Vec | None = None,
) -> Frame:
    common = vec([name for name in x.columns if name in y.columns])
    keys = (by_x or by or common).texts(), (by_y or by or common).texts()
    pairs, both = _pairs(x, y, keys)
    pairs = pairs if all or all_x else pairs.drop_nulls("y")
    pairs = pairs if all or all_y else pairs.drop_nulls("x")
    pairs = _as_merge_lists(pairs, x.height, y.height)
    merged = _joined(x, y, keys, pairs, both, suffixes)
    merged = merged.select(dict.fromkeys([*keys[0], *merged.columns]))
    order = [merged.column(name) for name in keys[0]]
    if not (all or all_x or all_y) and (len(order) > 1 or order[0].is_factor):
        # R orders these as text, in which 10 comes before 2.
        order = [vec(key.texts()) for key in order]
        run_together = vec(list(map("".join, zip(*map(Vec.texts, order), strict=True))))
        if (ordering([run_together]) != ordering(order)).any():
            context.session.suspect(
                "the order of the rows that `merge` gives depends on the locale"
            )
    if sort:
        merged = merged.take(ordering(order), renumber=True)
    return replace(merged, tibble=False, groups=())


def _as_merge_lists(pairs: pl.DataFrame, left: int, right: int) -> pl.DataFrame:
    """Order the pairs as ``merge`` does: rows with equal keys stand as a Shell sort leaves them."""
    matched = pairs.drop_nulls()
    matched = matched.with_columns(key=pl.col("x").min().over("y") + 1)
    places = {}
    for side, height in (("x", left), ("y", right)):
        keys, rows = np.zeros(height, int), np.arange(height)
        keys[matched[side]] = matched["key"]
        gaps = [1]
        while gaps[-1] <= height // 9:
            gaps.append(3 * gaps[-1] + 1)
        for gap in reversed(gaps):
            for chain in (rows[start::gap] for start in range(gap)):
                chain[:] = chain[np.argsort(keys[chain], kind="stable")]
        places[side] = pl.lit(pl.Series(np.argsort(rows))).gather(pl.col(side))
    alone = pairs.filter(pl.any_horizontal(pl.all().is_null()))
    alone = alone.sort(places["x"], places["y"], nulls_last=True)
    return pl.concat([matched.sort("key", places["x"], places["y"]).drop("key"), alone])


def _frames(values: Sequence[Value], names: Sequence[str]) -> tuple[list[Frame], list[str]]:
    """Open any lists of frames, and take a named vector for a row."""
    frames: list[Frame] = []
    labels: list[str] = []
    for name, value in zip(names, values, strict=True):
        if isinstance(value, List):
            inner = _frames(value.values, value.names or [""] * len(value.values))
            frames, labels = frames + inner[0], labels + inner[1]
        elif isinstance(known(value), Vec):
            need(value.names and not value.dim, "a row without names")
            frames.append(Frame({k: value.element(at) for at, k in enumerate(value.names)}, 1))
            labels.append(name)
        elif value is not None:
            frames.append(value)
            labels.append(name)
    return frames, labels


@builtin("bind_rows")
def bind_rows(dots: Dots, *, _id: str | None = None) -> Frame:
    frames, labels = _frames(list(dots), dots.names)
    heights = [frame.height for frame in frames]
    columns: dict[str, Vec | Unknown] = {}
    if _id:
        columns[_id] = vec(np.repeat(labels if all(labels) else numbered(len(frames)), heights))

    def column(name: str) -> Vec:
        blank = pl.Series(dtype=pl.Boolean).clear
        return stacked_vectors([known(x.columns.get(name, Vec(blank(x.height)))) for x in frames])

    columns |= by_column(dict.fromkeys(name for x in frames for name in x.columns), column)
    return Frame(columns, sum(heights), None, frames[0].tibble, frames[0].groups)
