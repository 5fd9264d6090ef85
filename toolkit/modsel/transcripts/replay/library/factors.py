"""Factors, their levels and their contrasts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl

from modsel.data.collation import sort_levels
from modsel.formula import contrasts as codings
from modsel.transcripts.replay.evaluation import Context, Stored
from modsel.transcripts.replay.library.elementwise import as_options, compiled
from modsel.transcripts.replay.objects import Function, List
from modsel.transcripts.replay.registry import Dots, builtin
from modsel.transcripts.replay.unknown import checked_length, known, need
from modsel.transcripts.replay.values import Frame, Value, Vec, factor_of, matrix, numbered, vec


@builtin("relevel", "cut")
def as_in_formulas(called: str, x: Vec, dots: Dots) -> Vec:
    return replace(compiled(called, [x], as_options(dots.items())), names=x.names)


@builtin("as.factor")
def as_factor(x: Vec) -> Vec:
    x = Vec(x.strings(), x.names) if x.is_date else x
    if x.is_text:  # not through the compiler, whose limit on levels is for predictors
        return replace(factor_of(x.data, sort_levels(x.data.drop_nulls().unique())), names=x.names)
    return x if x.is_factor else replace(compiled("factor", [x]), names=x.names)


@builtin("droplevels")
def droplevels(x: Vec | Frame) -> Value:
    if isinstance(x, Frame):
        columns = {k: droplevels(c) if isinstance(c, Vec) else c for k, c in x.columns.items()}
        return replace(x, columns=columns)
    if not x.is_factor:
        return x
    used = set(x.data.unique())
    return x.with_levels(level for level in x.levels if level in used)


@builtin("factor")
def factor(x: Vec, dots: Dots) -> Vec:
    x = droplevels(as_factor(x))
    if not any("levels".startswith(name) for name in dots.names) and dots:
        dots.context.session.rely_on_order(x)
    return as_in_formulas("factor", x, dots) if dots else x


@builtin("ordered", "as.ordered")
def ordered(x: Vec, dots: Dots) -> Vec:
    result = factor(x, dots)
    need(not result.guessed, "ordering levels of unknown order")
    return replace(result, ordered=True)


@builtin("interaction")
def interaction(dots: Dots, *, sep: str = ".", drop: bool = False) -> Vec:
    need(not any(dots.names), "`interaction` with options")
    return crossed(list(dots), sep, drop=drop)


def crossed(parts: Sequence[Vec], sep: str = ".", *, drop: bool = False) -> Vec:
    """Cross factors, the first varying fastest."""
    factors = [as_factor(part) for part in parts]
    checked_length(10 * math.prod(len(x.levels) for x in factors))
    levels = [sep.join(names[::-1]) for names in product(*(x.levels for x in factors[::-1]))]
    texts = pl.select(pl.concat_str([pl.lit(x.strings()) for x in factors], separator=sep))
    made = replace(factor_of(texts.to_series(), levels), guessed=any(x.guessed for x in factors))
    return droplevels(made) if drop else made


@builtin("fct_relevel")
def fct_relevel(_f: Vec, dots: Dots) -> Vec:
    need(not any(dots.names), "`fct_relevel` with options")
    x = as_factor(_f)
    first = [text for part in dots for text in part.texts() if text in x.levels]
    return x.with_levels(dict.fromkeys([*first, *x.levels]))


def _required(context: Context, x: Vec) -> Vec:
    """Insist on a factor, which text would have been before R 4.0."""
    if x.is_text:
        context.session.wanted.add("strings as factors")
    need(x.is_factor, "this use of what is not a factor")
    return x


@builtin("levels")
def levels(context: Context, x: Vec) -> Vec:
    return vec(_required(context, x).levels)


@builtin("nlevels")
def nlevels(context: Context, x: Vec) -> Vec:
    return vec(len(_required(context, x).levels))


def with_labels(x: Vec, new: Mapping[str, str | None]) -> Vec:
    """Rename a factor's levels, merging those that come to have one name."""
    labels = [new.get(level, level) for level in x.levels]
    texts = x.strings().replace_strict(x.levels, labels, default=None, return_dtype=pl.String)
    return replace(x, data=texts).with_levels(dict.fromkeys(n for n in labels if n is not None))


@builtin("levels<-")
def replace_levels(context: Context, x: Vec, *, value: Stored) -> Vec:
    labels, old = known(value.value), _required(context, x).levels
    if isinstance(labels, List):
        pairs = zip(labels.names or [], labels.values, strict=True)
        new = {level: name for name, levels in pairs for level in levels.texts()}
        return factor_of(x.strings().replace_strict(new, default=None), labels.names or [])
    need(not labels.missing().any(), "making a level NA")
    context.session.rely_on_order(x)
    renamed = with_labels(x, dict(zip(old, labels.texts()[: len(old)], strict=True)))
    return renamed.with_levels(dict.fromkeys(labels.texts()))


def contrast_matrix(kind: str, names: list[str], base: int = 1) -> Vec:
    """Return one of R's codings of these levels."""
    count = len(names)
    need(1 < count <= 1000, "coding so many levels")
    if kind in ("contr.sum", "contr.helmert"):
        coding = codings.contrast_matrix("sum" if kind == "contr.sum" else "helmert", count)
        return matrix(coding.T, names)
    need(kind in ("contr.treatment", "contr.SAS"), f"`{kind}`")
    left_out = count - 1 if kind == "contr.SAS" else base - 1
    kept = [name for at, name in enumerate(names) if at != left_out]
    return matrix(np.delete(np.eye(count), left_out, axis=1), names, kept)


@builtin("contr.treatment", "contr.sum", "contr.helmert", "contr.SAS")
def make_contrasts(called: str, n: Vec, base: int = 1) -> Vec:
    names = numbered(min(int(n.data[0]), 1001)) if len(n) == 1 else n.texts()
    return contrast_matrix(called, names, base)


@builtin("contrasts")
def contrasts(context: Context, x: Vec) -> Vec:
    need(not _required(context, x).ordered or x.contrasts, "showing polynomial contrasts")
    return x.contrasts or contrast_matrix(known(context.session.contrasts), x.levels)


def with_contrasts(x: Vec, coding: Value) -> Vec:
    """Attach a coding that is given as a matrix, a function or a function's name."""
    if isinstance(coding, Function) or coding.is_text:
        kind = coding.name if isinstance(coding, Function) else coding.texts()[0]
        coding = contrast_matrix(kind, x.levels)
    need(
        coding.array().shape == (len(x.levels), len(x.levels) - 1), "an incomplete set of contrasts"
    )
    need(not x.guessed, "coding levels of unknown order")
    return replace(x, contrasts=matrix(coding.array(), x.levels, coding.columns))


@builtin("contrasts<-")
def replace_contrasts(context: Context, x: Vec, *, value: Stored) -> Vec:
    context.session.rely_on_order(x)
    return with_contrasts(replace(_required(context, x), guessed=False), known(value.value))


@builtin("gl")
def generate_levels(n: int, k: int, length: int | None = None, labels: Vec | None = None) -> Vec:
    names = labels.texts() if labels else numbered(checked_length(n))
    codes = np.arange(checked_length(n * k if length is None else length)) // k % n
    return factor_of(pl.Series(names).gather(codes), names)
