"""Whether a model's formula and its columns of text mean what they seem to."""

from collections.abc import Container, Iterable
from functools import lru_cache

import polars as pl

from modsel.conventions import Conventions
from modsel.data.collation import sort_levels
from modsel.data.columns import MOST_LEVELS_COMPARED, tidy_level
from modsel.data.options import excerpt
from modsel.data.text_faults import (
    are_plain_labels,
    misspelt_levels,
    repeated_header,
    text_fault,
)
from modsel.errors import listing
from modsel.formula.expressions import Compiler
from modsel.formula.terms import Formula, names_in
from modsel.formula.values import collect, column_named
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Call, Name, Node, walk

#: Applied to a column by itself, each of these shows that the author knows what it holds.
_INSISTING = frozenset(
    {"I", "factor", "as.factor", "ordered", "as.ordered", "as.character", "as.numeric"}
    | {"as.double", "as.integer"}
)
#: These pick out values. They excuse a column in that variable, and not in the formula's others.
_PICKING = frozenset({"==", "!=", "%in%"})


def object_to_powers(formulas: Iterable[Formula], conventions: Conventions) -> None:
    """Refuse ``x^2`` as a term, which R takes for ``x`` without a word."""
    for power in (power for formula in formulas for power in formula.powers):
        conventions.object_to(
            f"In a formula, `^` crosses terms, so `{deparse(power)}` is only "
            f"`{deparse(power.operands[0])}`. For the power, write `I({deparse(power)})`."
        )


def judged_columns(nodes: Iterable[Node]) -> list[str]:
    """List the names in some variables, but for those on which the formula insists."""
    names: dict[str, None] = {}
    meant: set[str] = set()
    for node in nodes:
        if isinstance(node, Name):
            names[node.text] = None
            continue
        picked: set[str] = set()
        for part in walk(node):
            if isinstance(part, Call) and part.name in _INSISTING | _PICKING:
                bare = (name.text for name in part.operands if isinstance(name, Name))
                (meant if part.name in _INSISTING else picked).update(bare)
            elif isinstance(part, Call) and part.name == "ifelse" and part.operands:
                picked.update(names_in(part.operands[0]))
        names.update({name: None for name in names_in(node) if name not in picked})
    return [name for name in names if name not in meant]


def respellings(
    compiler: Compiler, names: Container[str], conventions: Conventions
) -> dict[str, pl.Expr]:
    """Return the columns anew in which some levels differ only invisibly, and so are one."""
    exprs: dict[str, pl.Expr] = {}
    for name, dtype in compiler.texts.items():
        if name not in names or not (twins := _twins(compiler.distinct(name))):
            continue
        if not conventions.follows_r(
            f"In `{name}`, {listing(map(excerpt, twins))} differ only in invisible characters, "
            "and R counts them as different levels."
        ):
            old = (
                dtype.categories.to_list()
                if isinstance(dtype, pl.Enum)
                else [*compiler.distinct(name)]
            )
            new = [tidy_level(level) for level in old]
            kind = pl.Enum(list(dict.fromkeys(new))) if isinstance(dtype, pl.Enum) else pl.String
            exprs[name] = column_named(name).cast(pl.String).replace(old, new).cast(kind)
    return exprs


@lru_cache(maxsize=256)
def _twins(levels: frozenset[str]) -> list[str]:
    # A grouping may have a million levels. If this one long text is tidy, so is each of them.
    text = " ".join(levels)
    if text.isascii() and text.isprintable() and "  " not in f" {text} ":
        return []
    spelt: dict[str, str] = {}
    for level in levels:
        if (other := spelt.setdefault(tidy_level(level), level)) != level:
            return sort_levels([other, level])
    return []


def judge_text(compiler: Compiler, names: Iterable[str], conventions: Conventions) -> None:
    """Object to a column of text that holds measurements, errors, slips or the header."""
    for name in names:
        if name not in compiler.texts or isinstance(compiler.schema[name], pl.Enum):
            continue
        values, data, fault = compiler.distinct(name), compiler.data, None
        # So many values are refused as levels in any case, so it remains only to name the cause.
        too_many = len(values) > MOST_LEVELS_COMPARED
        if not are_plain_labels(values) and (too_many or _is_doubtful(name, _tally(data, name))):
            fault = text_fault(collect(data, column_named(name)).to_series())
        if not fault and name in values and isinstance(data, pl.DataFrame):
            fault = repeated_header(data, name)
        if fault := fault or (None if too_many else misspelt_levels(name, values)):
            conventions.object_to(fault)


def judge_groups(compiler: Compiler, formulas: Iterable[Formula], conventions: Conventions) -> None:
    """Object to a group spelt in two ways. A grouping comes as a formula with no terms."""
    nodes = (node for part in formulas if not part.terms for node in part.variables.values())
    for name in judged_columns(nodes):
        if compiler.schema.get(name) in (pl.String, pl.Categorical):
            levels = compiler.distinct(name)
            if len(levels) <= MOST_LEVELS_COMPARED and (
                fault := misspelt_levels(name, levels, "I")
            ):
                conventions.object_to(fault)


def _tally(data: pl.DataFrame | pl.LazyFrame, name: str) -> frozenset[tuple[str, int]]:
    """Count each value up to three, which shows whether it recurs however long the column is."""
    text = column_named(name).cast(pl.String).alias("text")
    counts = data.lazy().group_by(text).agg(pl.len().clip(0, 3)).drop_nulls()
    return frozenset(counts.collect(engine="streaming").rows())


@lru_cache(maxsize=64)
def _is_doubtful(name: str, tally: frozenset[tuple[str, int]]) -> bool:
    cells = [text for text, count in sorted(tally) for _ in range(count)]
    return text_fault(pl.Series(name, cells, pl.String)) is not None
