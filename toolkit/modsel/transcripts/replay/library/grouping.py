"""Splitting a data frame's rows into groups, and evaluating an expression in each."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from modsel.data.collation import sort_levels
from modsel.rlang.nodes import Name, Node, walk
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.vectors import ordering
from modsel.transcripts.replay.registry import builtin
from modsel.transcripts.replay.unknown import Unknown, known, need
from modsel.transcripts.replay.values import ROWWISE, Frame, Value, Vec, factor_of, joined, scalar


def key_table(keys: Sequence[Vec]) -> pl.DataFrame:
    """Put keys in a form in which polars finds the same ones equal as R does."""
    columns = (
        key.data.cast(pl.Float64).fill_nan(None)
        if key.is_numeric or key.is_logical
        else key.strings()
        for key in keys
    )
    return pl.DataFrame({str(at): column for at, column in enumerate(columns)})


def rows_alike(keys: Sequence[Vec]) -> list[pl.Series]:
    """Return the rows that share each combination of keys, in order of first appearance."""
    table = key_table(keys)
    groups = table.with_row_index("rows").group_by(table.columns, maintain_order=True).agg("rows")
    return list(groups["rows"].cast(pl.List(pl.Int64)))


def firsts(groups: Sequence[pl.Series]) -> pl.Series:
    return pl.Series([rows[0] for rows in groups], dtype=pl.Int64)


def sorted_groups(
    keys: Sequence[Vec], order: Callable[[list[Vec]], pl.Series] = ordering
) -> list[pl.Series]:
    """Return the rows that share each combination of keys, in the order of the keys."""
    groups = rows_alike(keys)
    return [groups[at] for at in order([key.take(firsts(groups)) for key in keys])]


def sorted_by_dplyr(
    context: Context, keys: Sequence[Vec], decreasing: Sequence[bool] | bool = False
) -> pl.Series:
    """Order rows. Since version 1.1, dplyr orders text by its code points, capitals first."""

    def comparable(key: Vec) -> Vec:
        levels = sorted(key.data.drop_nulls().unique()) if key.is_text else []
        if levels == sort_levels(levels) or context.session.uses("dictionary order"):
            return key
        return factor_of(key.data, levels)

    context.session.rely_on_order(*keys)
    return ordering([comparable(key) for key in keys], decreasing)


def sliced(data: Frame, rows: pl.Series) -> Frame:
    """dplyr keeps row names only if they are not numbers."""
    return data.take(rows, renumber=all(map(str.isdigit, data.rows or [])))


def stacked_vectors(parts: Sequence[Vec]) -> Vec:
    """Join the parts of a column. As in dplyr, a factor among text becomes text."""
    if any(part.is_text for part in parts):
        parts = [Vec(part.strings()) if part.is_factor else part for part in parts]
    ordered, guessed = all(p.ordered for p in parts), any(p.guessed for p in parts)
    return Vec(joined(parts), ordered=ordered, guessed=guessed)


@dataclass(frozen=True, slots=True)
class Groups:
    """The rows of each group, and the columns that make them."""

    keys: tuple[str, ...]
    rows: Sequence[pl.Series]

    @classmethod
    def of(cls, context: Context, data: Frame, by: Sequence[str] = ()) -> "Groups":
        """Find the frame's own groups in order, or those of ``.by`` as they first appear."""
        if data.groups == ROWWISE:
            return cls((), [pl.Series([row]) for row in range(data.height)])
        names = tuple(by) or data.groups
        if not names:
            return cls((), [pl.Series(np.arange(data.height))])
        packages = context.session.packages
        later = packages[packages.index("plyr") :] if "plyr" in packages else ["dplyr"]
        need({"dplyr", "tidyverse"} & set(later), "grouping after plyr has masked dplyr")
        keys = [data.column(name) for name in names]
        in_order = partial(sorted_by_dplyr, context)
        return cls(names, rows_alike(keys) if by else sorted_groups(keys, in_order))

    def masks(
        self, context: Context, data: Frame, node: Node, made: Mapping[str, Sequence[Value]] = {}
    ) -> Iterator[Context]:
        """Yield, for each group, a context in which the columns that ``node`` uses come first."""
        used = {part.text for part in walk(node) if isinstance(part, Name)}
        whole = used & {".data", "get", "c_across", "pick"}
        data = replace(data.select(n for n in data.columns if whole or n in used), rows=None)
        for at, rows in enumerate(self.rows):
            part = data if len(rows) == data.height else data.take(rows, renumber=True)
            own = {name: values[at] for name, values in made.items()}
            hidden = {".data": part, "*n": scalar(len(rows)), "*cur_group_id": scalar(at + 1)}
            yield context.within({**part.columns, **own, **hidden})

    def evaluate(
        self, context: Context, data: Frame, node: Node, made: Mapping[str, Sequence[Value]] = {}
    ) -> list[Value]:
        """Evaluate in each group. If that fails in one, it is unknown in all."""
        values = []
        for mask in self.masks(context, data, node, made):
            values.append(mask.attempt(node))
            if isinstance(values[-1], Unknown):
                return values[-1:] * len(self.rows)
        return values

    def in_place(self, parts: Sequence[Vec | Unknown]) -> Vec | Unknown:
        """Put each group's values back in the group's rows."""
        if len(parts) == 1 or isinstance(parts[0], Unknown):
            return parts[0]
        return stacked_vectors(list(map(known, parts))).take(pl.concat(self.rows).arg_sort())


@builtin("n", "cur_group_id")
def of_group(context: Context, called: str) -> Value:
    """Read the group's size or number, which ``Groups.masks`` leaves under a hidden name."""
    need(context.scope.owner(f"*{called}"), "a group's size or number outside dplyr's verbs")
    return context.evaluate(Name(f"*{called}"))
