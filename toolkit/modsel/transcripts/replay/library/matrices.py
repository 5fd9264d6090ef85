"""Matrices, and whatever else has rows and columns."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from modsel.transcripts.comparing.printouts import Listing, plain
from modsel.transcripts.replay.evaluation import Context, Stored
from modsel.transcripts.replay.library.frames import side_by_side, stacked, with_factors
from modsel.transcripts.replay.library.vectors import elements, set_names, simplified
from modsel.transcripts.replay.objects import List, Result, content_of
from modsel.transcripts.replay.registry import Dots, builtin
from modsel.transcripts.replay.unknown import checked_length, known, need
from modsel.transcripts.replay.values import (
    Crossed,
    Frame,
    Value,
    Vec,
    joined,
    matrix,
    recycled,
    vec,
)


@builtin("as.matrix")
def as_matrix(x: Vec | Frame) -> Vec:
    if isinstance(x, Frame):
        textual = {column.is_text or column.is_factor for column in x.vectors()}
        need(len(textual) == 1, "a matrix of text and numbers")
        parts = [Vec(c.strings()) if c.is_factor else c for c in x.vectors()]
        return Vec(joined(parts), x.rows, (x.height, len(x.columns)), list(x.columns))
    return x if x.dim else replace(x, dim=(len(x), 1))


def shape_of(x: Vec | Frame) -> tuple[int, int]:
    return (x.height, len(x.columns)) if isinstance(x, Frame) else x.dim or (len(x), 1)


@builtin("dim")
def dim(x: Vec | Frame) -> Vec | None:
    return vec(shape_of(x)) if isinstance(x, Frame) or x.dim else None


@builtin("nrow", "NROW", "ncol", "NCOL")
def extent(called: str, x: Vec | Frame) -> Vec | None:
    """Only ``NROW`` and ``NCOL`` take a plain vector for a column."""
    return vec(shape_of(x)[called.lower() == "ncol"]) if called.isupper() or _has_rows(x) else None


def _has_rows(x: Vec | Frame) -> bool:
    return isinstance(x, Frame) or bool(x.dim or x.margins)


@builtin("colnames")
def colnames(x: Vec | Frame) -> Vec | None:
    return vec(list(x.columns)) if x.columns else None


@builtin("rownames", "row.names")
def rownames(x: Vec | Frame) -> Vec | None:
    names = x.row_names if isinstance(x, Frame) else x.names
    return vec(list(names)) if names and _has_rows(x) else None


@builtin("colnames<-")
def replace_colnames(x: Vec | Frame, *, value: Stored) -> Value:
    names = known(value.value)
    if isinstance(x, Frame):
        return set_names(x, names)
    need(names is None or len(names) == shape_of(x)[1], "naming only some columns")
    return replace(x, columns=names and names.texts())


@builtin("rownames<-", "row.names<-")
def replace_rownames(x: Vec | Frame, *, value: Stored) -> Value:
    names = known(value.value)
    need(names is None or len(names) == shape_of(x)[0], "naming only some rows")
    texts = names and names.texts()
    return replace(x, rows=texts) if isinstance(x, Frame) else replace(x, names=texts)


@builtin("matrix")
def make_matrix(
    data: Vec | None = None,
    nrow: int | None = None,
    ncol: int | None = None,
    byrow: bool = False,
    dimnames: List | None = None,
) -> Vec:
    data = data or vec(np.nan)
    height = -(-len(data) // (ncol or 1)) if nrow is None else nrow
    width = -(-len(data) // height) if ncol is None else ncol
    filled = Vec(recycled(data, checked_length(height * width)).data)
    made = replace(filled, dim=(width, height) if byrow else (height, width))
    made = transpose(made) if byrow else made
    rows, columns = (n and n.texts() for n in dimnames.values) if dimnames else (None, None)
    return replace(made, names=rows, columns=columns, margins=dimnames.names if dimnames else None)


@builtin("dimnames<-")
def replace_dimnames(x: Vec, *, value: Stored) -> Vec:
    given = known(value.value)
    rows, columns = (names and names.texts() for names in given.values)
    margins = Crossed(given.names or ["", ""]) if isinstance(x.margins, Crossed) else given.names
    return replace(x, names=rows, columns=columns, margins=margins)


@builtin("data.matrix")
def data_matrix(context: Context, frame: Frame) -> Vec:
    for name, column in zip(frame.columns, frame.vectors(), strict=True):
        coded = context.call("as.factor", column) if column.is_text else column
        frame = frame.with_column(name, context.call("as.numeric", coded))
    return as_matrix(frame)


@builtin("upper.tri", "lower.tri")
def triangle(called: str, x: Vec | Frame, diag: bool = False) -> Vec:
    rows, columns = np.indices(shape_of(x))
    return matrix((columns - rows if called == "upper.tri" else rows - columns) > -diag)


@builtin("crossprod")
def cross_product(x: Vec, y: Vec | None = None) -> Vec:
    return product(transpose(x), y or x)


@builtin("det")
def determinant(x: Vec) -> Vec:
    need(shape_of(x)[0] <= 500, "the determinant of a matrix of more than 500 rows")
    return vec(np.linalg.det(x.array()))


@builtin("t")
def transpose(x: Vec | Frame) -> Vec:
    x = as_matrix(x)
    height, width = shape_of(x)
    order = np.arange(len(x)).reshape(width, height).T.ravel()
    margins = x.margins[::-1] if x.margins and x.columns else None
    margins = Crossed(margins) if margins and isinstance(x.margins, Crossed) else margins
    return Vec(x.data.gather(order), x.columns, (width, height), x.names, margins=margins)


def _bound(dots: Dots, values: list[Value], turn: Callable[[Vec], Vec]) -> Vec:
    """Bind vectors and matrices as columns; ``turn`` first turns rows into columns."""
    parts = [turn(x) if x.dim else x for x in values]
    parts = [dots.context.call("as.integer", part) if part.is_factor else part for part in parts]
    height = max(shape_of(part)[0] for part in parts)
    need(all(part.dim[0] == height for part in parts if part.dim), "binding unlike matrices")
    names: list[str] = []
    for part, name in zip(parts, dots.symbols, strict=True):
        # A value that is passed on, as by `do.call`, stands under a hidden name such as `*1`.
        own = "" if name.startswith("*") else name
        names += (part.columns or [""] * part.dim[1]) if part.dim else [own]
    rows = next((p.names for p in parts if p.names and len(p.names) == height), None)
    data = joined([part if part.dim else recycled(part, height) for part in parts])
    return turn(Vec(data, rows, (height, len(names)), names if any(names) else None))


def _present(dots: Dots) -> tuple[Dots, list[Value]]:
    pairs = [(a, content_of(v)) for a, v in zip(dots.arguments, dots, strict=True) if v is not None]
    return Dots(dots.context, [a for a, _ in pairs]), [value for _, value in pairs]


@builtin("cbind", "bind_cols")
def cbind(context: Context, dots: Dots) -> Value:
    dots, values = _present(dots)
    if any(isinstance(value, Frame) for value in values):
        bound = side_by_side(dots.labels, dots.names, values)
        if groups := getattr(values[0], "groups", ()):
            return replace(bound, rows=None, tibble=True, groups=groups)
        return with_factors(context, bound, None)
    return _bound(dots, values, lambda x: x)


@builtin("rbind")
def rbind(dots: Dots) -> Value:
    dots, values = _present(dots)
    if any(isinstance(value, Frame) for value in values):
        like = next(value for value in values if isinstance(value, Frame))
        frames = (_as_row(value, like) for value in values)
        pairs = zip(frames, dots.names, strict=True)
        return stacked([_with_prefix(frame, name) for frame, name in pairs if frame.columns])
    return _bound(dots, values, transpose)


@builtin("%*%")
def product(x: Vec, y: Vec) -> Vec:
    x = x if x.dim or len(y) == 1 else transpose(x)
    checked_length(shape_of(x)[0] * shape_of(y)[1])
    return matrix(x.array() @ y.array(), x.names, y.columns)


@builtin("solve")
def solve(a: Vec, b: Vec | None = None) -> Vec:
    need(shape_of(a)[0] <= 500, "inverting a matrix of more than 500 rows")
    need(np.linalg.cond(a.array()) < 1e9, "inverting a nearly singular matrix")
    if b is None:
        return matrix(np.linalg.inv(a.array()), a.columns, a.names)
    solved = np.linalg.solve(a.array(), b.array())
    return matrix(solved, a.columns, b.columns) if b.dim else vec(solved.ravel(), a.columns)


@builtin("diag")
def diag(x: Vec) -> Vec:
    if not x.dim:
        size = int(x.data[0]) if len(x) == 1 else len(x)
        checked_length(size**2)
        return matrix(np.eye(size) if len(x) == 1 else np.diag(x.floats()), x.names, x.names)
    return vec(np.diag(x.array()), x.names if x.names == x.columns else None)


@builtin("apply")
def apply(context: Context, X: Vec | Frame, MARGIN: int, FUN: Value, dots: Dots) -> Value:
    x = as_matrix(X) if MARGIN == 2 else transpose(X)
    height, width = shape_of(x)
    context.session.spend(width)
    slices = (Vec(x.data[at * height : (at + 1) * height], x.names) for at in range(width))
    results = [context.call(FUN, part, more=dots.arguments) for part in slices]
    results = [Vec(r.data) if isinstance(r, Vec) and len(r) == 1 else r for r in results]
    return simplified(List(results, x.columns))


@builtin("colSums", "colMeans", "rowSums", "rowMeans")
def margin(called: str, x: Vec | Frame, na_rm: bool = False) -> Vec:
    by_row, statistic = called.startswith("row"), "sum" if called.endswith("Sums") else "mean"
    table = as_matrix(x)
    rows = x.row_names if isinstance(x, Frame) else x.names
    values = getattr(np, "nan" * na_rm + statistic)(table.array(), axis=int(by_row))
    return Vec(pl.Series(values), rows if by_row else table.columns)


@builtin("outer")
def outer(context: Context, X: Vec, Y: Vec, FUN: Value = None) -> Vec:
    cells = np.arange(checked_length(len(X) * len(Y)))
    left, right = X.take(pl.Series(cells % len(X))), Y.take(pl.Series(cells // len(X)))
    made = context.call(FUN or "*", left, right)
    return Vec(made.data, X.names, (len(X), len(Y)), Y.names)


@builtin("sweep")
def sweep(context: Context, x: Vec | Frame, MARGIN: int, STATS: Vec, FUN: Value = None) -> Value:
    height, width = shape_of(x)
    swept = make_matrix(STATS, height, width, byrow=MARGIN == 2)
    made = context.call(FUN or "-", as_matrix(x), swept)
    return context.call("as.data.frame", made) if isinstance(x, Frame) else made


@builtin("eigen")
def eigen(x: Vec) -> Result:
    """The vectors are left out, as their signs vary between machines."""
    need(shape_of(x)[0] <= 500 and np.allclose(x.array(), x.array().T), "`eigen` of this matrix")
    values = np.linalg.eigvalsh(x.array())[::-1]
    return Result.showing(
        Listing(list(map(plain, values))), content=List.some({"values": vec(values)}, "values")
    )


def _as_row(value: Value, like: Frame) -> Frame:
    """Take a vector or a list for one more row, by position."""
    if isinstance(value, Frame):
        return value
    named = isinstance(value, List) and value.names
    need(not getattr(value, "dim", None) and not named, "this row")
    return Frame(dict(zip(like.columns, elements(value), strict=True)), 1)


def _with_prefix(frame: Frame, name: str) -> Frame:
    """Name the rows after the argument that holds them, as ``rbind`` does."""
    if not name or frame.tibble:
        return frame
    rows = [name] if frame.height == 1 else [f"{name}.{row}" for row in frame.row_names]
    return replace(frame, rows=rows)
