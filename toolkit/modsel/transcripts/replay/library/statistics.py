"""Descriptive statistics."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from modsel.explore import describe
from modsel.numerics.arrays import Floats
from modsel.transcripts.comparing.printouts import Listing, plain
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.matrices import as_matrix, shape_of
from modsel.transcripts.replay.objects import List, Result, content_of, names_of
from modsel.transcripts.replay.printing import printouts_of, table_of
from modsel.transcripts.replay.registry import Dots, builtin, method
from modsel.transcripts.replay.tables import frame_from
from modsel.transcripts.replay.unknown import checked_length, need
from modsel.transcripts.replay.values import Frame, Vec, matrix, vec


def _numbers(x: Vec, na_rm: bool) -> Floats:
    values = x.floats()
    return values[~np.isnan(values)] if na_rm else values


def _truth(decisive: float) -> Callable[[Floats], bool | None]:
    """``any`` is decided by one true value and ``all`` by one false one; otherwise NA spoils it."""
    return lambda x: (
        bool(decisive) if decisive in x else None if np.isnan(x).any() else not decisive
    )


_OF_ALL: dict[str, Callable[[Floats], Any]] = {
    "sum": math.fsum,
    "prod": np.prod,
    "min": partial(np.min, initial=np.inf),
    "max": partial(np.max, initial=-np.inf),
    "range": lambda x: [_OF_ALL["min"](x), _OF_ALL["max"](x)],
    "any": _truth(1),
    "all": _truth(0),
}
_OF_ONE: dict[str, Callable[[Floats], Any]] = {
    "median": np.median,
    "sd": lambda x: np.std(x, ddof=1),
    "mad": lambda x: 1.4826 * np.median(np.abs(x - np.median(x))),
    "IQR": lambda x: np.diff(np.quantile(x, [0.25, 0.75])),
}
_RUNNING = {"cumsum": np.add, "cumprod": np.multiply, "cummax": np.maximum, "cummin": np.minimum}


@builtin(*_OF_ALL)
def of_all(called: str, dots: Dots, *, na_rm: bool = False) -> Vec:
    parts = [as_matrix(content_of(part)) for part in dots]
    dates = all(part.is_date for part in parts) and called in ("min", "max", "range")
    parts = [Vec(part.data.cast(pl.Int64)) if dates else part for part in parts]
    result = vec(_OF_ALL[called](np.concatenate([_numbers(part, na_rm) for part in parts])))
    return Vec(result.data.cast(pl.Int32, strict=False).cast(pl.Date)) if dates else result


@builtin(*_OF_ONE)
def of_one(called: str, x: Vec, *, na_rm: bool = False) -> Vec:
    return vec(_OF_ONE[called](_numbers(x, na_rm)))


@builtin("mean")
def mean(x: Vec, trim: float = 0, na_rm: bool = False) -> Vec:
    values = _numbers(x, na_rm)
    if trim and not np.isnan(values).any():
        need(trim < 0.5, "trimming every value")
        cut = int(len(values) * trim)
        values = np.sort(values)[cut : len(values) - cut]
    return vec(math.fsum(values) / len(values) if len(values) else math.nan)


@builtin(*_RUNNING)
def running(called: str, x: Vec) -> Vec:
    return vec(_RUNNING[called].accumulate(x.floats()), names_of(x))


@builtin("weighted.mean")
def weighted_mean(x: Vec, w: Vec, *, na_rm: bool = False) -> Vec:
    kept = ~(np.isnan(x.floats()) & na_rm) & (w.floats() != 0)
    return vec(np.average(x.floats()[kept], weights=w.floats()[kept]))


@builtin("fivenum")
def five_numbers(x: Vec) -> Vec:
    values = np.sort(_numbers(x, True))
    halves = values[: (len(values) + 1) // 2], values, values[len(values) // 2 :]
    return vec([values[0], *map(np.median, halves), values[-1]])


@builtin("diff")
def diff(x: Vec) -> Vec:
    need(not x.dim, "`diff` of a matrix")
    return vec(np.diff(x.floats()), x.names and x.names[1:])


@builtin("quantile")
def quantile(x: Vec, probs: Vec | None = None, na_rm: bool = False, names: bool = True) -> Vec:
    levels = np.arange(5) / 4 if probs is None else probs.floats()
    labels = [f"{100 * p:.7g}%" for p in levels] if names else None
    return vec(np.quantile(_numbers(x, na_rm), levels), labels)


def _polars(x: Vec | Frame) -> pl.DataFrame:
    return pl.from_numpy(as_matrix(x).array(), orient="row").fill_nan(None)


def _check_width(x: Vec | Frame, y: Vec | Frame | None) -> None:
    checked_length(sum(shape_of(side)[1] for side in (x, x if y is None else y)) ** 2)


def _crossed(values: Floats, x: Vec | Frame, y: Vec | Frame | None) -> Vec:
    sides = [x, x if y is None else y]
    if all(isinstance(side, Vec) and not side.dim for side in sides):
        return vec(values.ravel())
    return matrix(values, *(as_matrix(side).columns for side in sides))


@builtin("cor")
def cor(
    x: Vec | Frame, y: Vec | Frame | None = None, use: str = "everything", method: str = "pearson"
) -> Vec:
    _check_width(x, y)
    choices: dict[str, Any] = {"use": use, "method": method}  # `cor` itself checks them.
    found = describe.cor(_polars(x), None if y is None else _polars(y), **choices)
    return _crossed(found.matrix, x, y)


@builtin("var", "cov")
def var(
    x: Vec | Frame, y: Vec | Frame | None = None, *, na_rm: bool = False, use: str = "everything"
) -> Vec:
    na_rm |= "complete.obs".startswith(use)
    need(na_rm or use == "everything", f"`use = {use}`")
    _check_width(x, y)
    left = as_matrix(x).array()
    both = np.hstack([left, left if y is None else as_matrix(y).array()])
    both = both[~np.isnan(both).any(axis=1)] if na_rm else both
    return _crossed(np.cov(both, rowvar=False)[: left.shape[1], left.shape[1] :], x, y)


@builtin("scale")
def scale(x: Vec | Frame, center: Vec | None = None, scale: Vec | None = None) -> Vec:
    def chosen(setting: Vec | None, statistic: Floats, otherwise: float) -> Floats | float:
        if setting is None or setting.is_logical:
            return statistic if setting is None or setting.data.item() else otherwise
        return setting.floats()

    x = as_matrix(x)
    centred = x.array() - chosen(center, np.nanmean(x.array(), axis=0), 0.0)
    spread = np.sqrt(np.nansum(centred**2, axis=0) / ((~np.isnan(centred)).sum(axis=0) - 1))
    return matrix(centred / chosen(scale, spread, 1.0), x.names, x.columns)


@builtin("describe")
def describe_columns(context: Context, x: Frame | Vec, *, na_rm: bool = True) -> Result:
    """Return psych's table, in which a factor stands for its codes and has a star."""
    rows = {}
    columns = zip(x.columns, x.vectors(), strict=True) if isinstance(x, Frame) else [("X1", x)]
    for number, (name, column) in enumerate(columns, 1):
        need(na_rm and not column.dim and not column.is_logical, "describing this")
        coded = column if column.is_numeric else context.call("as.factor", column)
        values = _numbers(context.call("as.numeric", coded), True)
        n, sd, centred = len(values), values.std(ddof=1), values - values.mean()
        rows[name + "*" * (not column.is_numeric)] = {
            "vars": number,
            "n": n,
            "mean": values.mean(),
            "sd": sd,
            "median": np.median(values),
            "trimmed": mean(vec(values), 0.1).data.item(),
            "mad": _OF_ONE["mad"](values),
            "min": values.min(),
            "max": values.max(),
            "range": np.ptp(values),
            "skew": np.mean(centred**3) / sd**3,
            "kurtosis": np.mean(centred**4) / sd**4 - 3,
            "se": sd / np.sqrt(n),
        }
    table = replace(frame_from(pl.DataFrame(list(rows.values()))), rows=list(rows))
    return Result(lambda: printouts_of(table, context.session), table)


@dataclass(frozen=True, slots=True)
class _Components:
    """The signs of principal components vary between machines, so only their sizes are given."""

    deviations: Floats


@method("summary")
def importance(object: _Components) -> Result:
    shares = object.deviations**2 / (object.deviations**2).sum()
    table = matrix(
        [object.deviations, shares.round(5), shares.cumsum().round(5)],
        ["Standard deviation", "Proportion of Variance", "Cumulative Proportion"],
        [f"PC{at + 1}" for at in range(len(shares))],
    )
    content = List.some({"sdev": vec(object.deviations), "importance": table}, "sdev")
    return Result.showing(table_of(table), content=content)


@builtin("prcomp")
def principal_components(x: Vec | Frame, *, center: bool = True, dots: Dots) -> Result:
    need(set(dots.names) <= {"scale", "scale."}, "`prcomp` with such options")
    _check_width(x, None)
    values = scale(x, vec(center), next(iter(dots), vec(False))).array()
    deviations = np.linalg.svd(values, compute_uv=False) / np.sqrt(len(values) - 1)
    listing = Listing([plain(value) for value in deviations])
    content = List.some({"sdev": vec(deviations)}, "sdev")
    return Result.showing(listing, content=content, source=_Components(deviations))
