"""A first look at the data: R's ``summary``, ``str``, ``cor`` and ``pairs``."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias, TypeVar, get_args, overload

import numpy as np
import polars as pl

from modsel.data.frames import Data, as_frame
from modsel.display.blocks import Block
from modsel.display.data_layouts import (
    MISSING,
    Digest,
    Glimpse,
    structure_lines,
    structure_table,
    summary_grid,
    summary_vector,
)
from modsel.display.paper.rounding import significant
from modsel.display.paper.table import PaperColumn, PaperTable
from modsel.display.result import Result
from modsel.errors import ModselError, ModselWarning, suggestion
from modsel.explore.coefficients import correlate
from modsel.explore.columns import (
    Values,
    as_factor,
    collected,
    floats,
    is_frame,
    levels_of,
    named_columns,
    r_type,
)
from modsel.explore.correlation import Correlations, apply_use, numeric_variables
from modsel.numerics.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CorrelationUse: TypeAlias = Literal[
    "everything", "complete.obs", "pairwise.complete.obs", "all.obs", "na.or.complete"
]
CorrelationMethod: TypeAlias = Literal["pearson", "spearman", "kendall"]
_Choice = TypeVar("_Choice", bound=str)

MOST_PAIRED = 16
_STATISTICS = ("Min.", "1st Qu.", "Median", "Mean", "3rd Qu.", "Max.")
_TIME_FORMATS = {"Date": "%Y-%m-%d", "POSIXct": "%Y-%m-%d %H:%M:%S"}


@dataclass(frozen=True, kw_only=True)
class DataSummary(Result):
    """Quartiles and means of numbers, and counts of levels."""

    digests: Mapping[str, Digest]
    lone: bool

    @property
    def _table(self) -> pl.DataFrame:
        """One row per printed entry: column, statistic, value (null for words and dates)."""
        rows = [
            (name, *entry)
            for name, digest in self.digests.items()
            for entry in [
                *zip(digest.labels, digest.values, strict=True),
                *[(MISSING, digest.missing)] * bool(digest.missing),
            ]
        ]
        schema = {"column": pl.String, "statistic": pl.String, "value": pl.Float64}
        return pl.DataFrame(rows, schema, orient="row")

    def blocks(self) -> list[Block]:
        if self.lone:
            return [summary_vector(digest) for digest in self.digests.values()]
        return [summary_grid(self.digests)]

    def paper_tables(self) -> list[PaperTable]:
        """Give each measurement a row, and list the counts of levels in a second table."""
        measured = {
            name: [*significant(digest.values), str(digest.missing)]
            for name, digest in self.digests.items()
            if tuple(digest.labels) == _STATISTICS and not digest.dated
        }
        others = [
            (name, label, text)
            for name, digest in self.digests.items()
            if name not in measured
            for label, text in [
                *zip(digest.labels, digest.texts or map(str, digest.values), strict=True),
                *[(MISSING, str(digest.missing))] * bool(digest.missing),
            ]
        ]
        tables = []
        if measured:
            cells = zip(*measured.values(), strict=True)
            names = PaperColumn("Variable", list(measured), numeric=False)
            tables.append(PaperTable([names, *map(PaperColumn, (*_STATISTICS, "Missing"), cells)]))
        if others:
            parts = zip(("Variable", "Entry", "Value"), zip(*others, strict=True), strict=True)
            tables.append(PaperTable([PaperColumn(*part, numeric=False) for part in parts]))
        return tables


@dataclass(frozen=True, kw_only=True)
class Structure(Result):
    """Each column's type and first values."""

    glimpses: Mapping[str, Glimpse]
    rows: int

    @property
    def _table(self) -> pl.DataFrame:
        """One row per column: column, type (R's name for it), levels (null unless a factor)."""
        rows = [
            (name, glimpse.kind, len(glimpse.levels) if glimpse.kind == "Factor" else None)
            for name, glimpse in self.glimpses.items()
        ]
        schema = {"column": pl.String, "type": pl.String, "levels": pl.Int64}
        return pl.DataFrame(rows, schema, orient="row")

    def blocks(self) -> list[Block]:
        return structure_lines(self.glimpses, self.rows)

    def page_blocks(self) -> list[Block]:
        return structure_table(self.glimpses, self.rows)


def summary(data: Data | Values) -> DataSummary:
    """Summarise each column of a frame, or one column, as R's ``summary`` does.

    Parameters
    ----------
    data : data frame, dict or sequence

    Returns
    -------
    DataSummary

    Examples
    --------
    >>> summary([1, 2, 4, None]).table["value"].round(2).to_list()
    [1.0, 1.5, 2.0, 2.33, 3.0, 4.0, 1.0]
    """
    if isinstance(data, Result):
        raise ModselError("`ms.summary` describes data. For a fitted model, call `fit.summary()`.")
    frame, lone = collected(data), not is_frame(data)
    most_rows = 100 if lone else 7
    digests = {name: _digest(column, most_rows) for name, column in named_columns(frame)}
    return DataSummary(digests=digests, lone=lone)


def structure(data: Data) -> Structure:
    """Show each column's type and first values, as R's ``str`` does.

    Parameters
    ----------
    data : data frame or dict

    Returns
    -------
    Structure

    Examples
    --------
    >>> len(structure({"depth": [1.5, 2.0], "site": ["bog", "fen"]}).table)
    2
    """
    frame = as_frame(data).lazy().collect()
    glimpses = {name: _glimpse(column) for name, column in named_columns(frame)}
    return Structure(glimpses=glimpses, rows=frame.height)


@overload
def cor(
    x: Values, y: Values, *, use: CorrelationUse = ..., method: CorrelationMethod = ...
) -> float: ...
@overload
def cor(
    x: Data,
    y: Data | Values | None = None,
    *,
    use: CorrelationUse = ...,
    method: CorrelationMethod = ...,
) -> Correlations: ...
def cor(
    x: Data | Values,
    y: Data | Values | None = None,
    *,
    use: CorrelationUse = "everything",
    method: CorrelationMethod = "pearson",
) -> float | Correlations:
    """Return the correlation of two vectors, or the matrix for a frame's columns. Matches ``cor``.

    Parameters
    ----------
    x, y : frame or vector
        Two vectors, or one frame, or a frame and what to correlate its columns with.
    use : {"everything", "complete.obs", "pairwise.complete.obs", "all.obs", "na.or.complete"}
        What to do about missing values: ``"everything"`` gives NaN for each pair that has any,
        ``"complete.obs"`` keeps the rows complete in every column, ``"pairwise.complete.obs"``
        those complete in each pair, and ``"all.obs"`` refuses. The first letters are enough.
    method : {"pearson", "spearman", "kendall"}

    Returns
    -------
    float or Correlations
        A number for two vectors, and otherwise the matrix.

    Examples
    --------
    >>> round(cor([1, 2, 3, 4], [1, 3, 2, 9]), 4), cor([1, 2, 3], [1, 4, 9], method="spearman") > 0
    (0.8262, True)
    """
    use = _spelt_out("use", use, get_args(CorrelationUse))
    method = _spelt_out("method", method, get_args(CorrelationMethod))
    if y is None and not is_frame(x):
        raise ModselError("A correlation needs two variables. Give `y` as well, or a frame.")
    frames = [collected(x)] if y is None else [collected(x), collected(y, "y")]
    if frames[0].height != frames[-1].height:
        raise ModselError(
            f"`x` has {frames[0].height} values but `y` has {frames[-1].height}. "
            "Give one of each for every observation."
        )
    arrays = [numeric_variables(frame) for frame in frames]
    arrays, notes = apply_use(arrays, [name for frame in frames for name in frame.columns], use)
    pairwise = use == "pairwise.complete.obs"
    matrix = correlate(arrays[0], arrays[-1], method, pairwise=pairwise)
    if y is None:
        diagonal = np.diagonal(matrix)
        unknown = np.isnan(diagonal) if pairwise else len(arrays[0][0]) < 2
        np.fill_diagonal(matrix, np.where(unknown, np.nan, 1.0))
    if is_frame(x) or is_frame(y):
        rows, columns = (tuple(frame.columns) for frame in (frames[0], frames[-1]))
        matrix.flags.writeable = False
        return Correlations(rows=rows, columns=columns, matrix=matrix, notes=tuple(notes))
    if math.isnan(matrix[0, 0]) and notes:
        warnings.warn(" ".join(notes), ModselWarning, stacklevel=2)
    return float(matrix[0, 0])


def pairs(data: Data, columns: Sequence[str] | None = None) -> "Figure":
    """Plot every column against every other, as R's ``pairs`` does.

    Text and factors are drawn by level. Unless ``columns`` asks for it, a text column that never
    repeats, such as the rows' names, is left out.

    Parameters
    ----------
    data : data frame or dict
    columns : list of str, optional
        From 2 to 16 of them. By default, all.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = pairs({"depth": [1.5, 2.0, 4.0], "mass": [3, 5, 6]})
    """
    from modsel.display.pairs_plot import pairs_plot

    lazy = as_frame(data).lazy()
    if columns is not None:
        wanted = list(dict.fromkeys([columns] if isinstance(columns, str) else columns))
        known = lazy.collect_schema().names()
        for name in wanted:
            if name not in known:
                raise ModselError(f"There is no column `{name}`. {suggestion(name, known)}")
        lazy = lazy.select(pl.nth([known.index(name) for name in wanted]))
    drawn = {
        name: column
        for name, column in named_columns(lazy.collect())
        if columns is not None or r_type(column) != "chr" or column.n_unique() < len(column)
    }
    if not 2 <= len(drawn) <= MOST_PAIRED:
        raise ModselError(
            f"A pairs plot takes 2 to {MOST_PAIRED} columns, not {len(drawn)}. "
            "Name them with `columns=`."
        )
    values, levels = {}, {}
    for name, column in drawn.items():
        if r_type(column) in ("chr", "Factor", "logi"):
            column = as_factor(column)
            levels[name] = levels_of(column)
        elif not column.to_physical().dtype.is_numeric():
            raise ModselError(f"Column `{name}` cannot be drawn. Leave it out with `columns=`.")
        values[name] = floats(column)
    return pairs_plot(values, levels)


def _spelt_out(parameter: str, given: _Choice, known: Sequence[_Choice]) -> _Choice:
    """Return the one choice that begins with the given letters, as R allows."""
    matches = [option for option in known if option.startswith(str(given))]
    if len(matches) != 1:
        raise ModselError(
            f"There is no `{parameter}` called `{given}`. {suggestion(str(given), known)}"
        )
    return matches[0]


def _digest(column: pl.Series, most_rows: int) -> Digest:
    kind, missing = r_type(column), column.null_count()
    if kind in ("int", "num"):
        values = floats(column)
        known = values[~np.isnan(values)]
        return Digest(_STATISTICS, _statistics(known), missing=len(values) - len(known))
    if kind in _TIME_FORMATS:
        ticks = [
            math.floor(value) if value is not None and value == value else None
            for value in _statistics(floats(column.drop_nulls()))
        ]
        moments = pl.Series(ticks, dtype=pl.Int64).cast(column.dtype)
        texts = moments.dt.to_string(_TIME_FORMATS[kind]).fill_null("NA").to_list()
        return Digest(_STATISTICS, [None] * len(texts), texts, missing, dated=True)
    if kind == "Factor":
        return _level_counts(as_factor(column), most_rows)
    if kind == "logi":
        true = int(column.cast(pl.Boolean).sum())
        counts = {"FALSE": len(column) - missing - true, "TRUE": true}
        seen = {label: count for label, count in counts.items() if count}
        texts = ["logical", *map(str, seen.values())]
        return Digest(["Mode", *seen], [None, *seen.values()], texts, missing)
    name = "character" if kind == "chr" else kind
    texts = [str(len(column)), name, name]
    return Digest(["Length", "Class", "Mode"], [len(column), None, None], texts)


def _statistics(values: Floats) -> list[float | None]:
    """Return R's six statistics. NumPy's quantiles would turn an infinite value into NaN."""
    if not len(values):
        return [None, None, None, math.nan, None, None]
    ordered = np.sort(values)
    statistics: list[float | None] = []
    for place in np.linspace(0, len(values) - 1, 5).tolist():
        low, high, share = ordered.item(int(place)), ordered.item(math.ceil(place)), place % 1
        statistics.append(low if low == high else (1 - share) * low + share * high)
    with np.errstate(invalid="ignore"):
        statistics.insert(3, float(values.mean(dtype=np.longdouble)))
    return statistics


def _level_counts(factor: pl.Series, most_rows: int) -> Digest:
    labels, missing = levels_of(factor), factor.null_count()
    codes = factor.drop_nulls().to_physical().to_numpy()
    counts = np.bincount(codes, minlength=len(labels)).tolist()
    room = most_rows - bool(missing)
    if len(labels) > room:
        commonest = sorted(range(len(labels)), key=lambda i: -counts[i])[: room - 1]
        labels = [*(labels[i] for i in commonest), "(Other)"]
        counts = [counts[i] for i in commonest]
        counts.append(len(codes) - sum(counts))
    return Digest([*labels, MISSING], [*counts, missing]) if missing else Digest(labels, counts)


def _glimpse(column: pl.Series) -> Glimpse:
    kind, head = r_type(column), column.head(10)
    if kind == "Factor":
        factor = as_factor(column)
        codes = factor.head(10).to_physical().cast(pl.Int64) + 1
        return Glimpse(kind, codes.to_list(), levels_of(factor))
    if kind in _TIME_FORMATS:
        return Glimpse(kind, head.dt.to_string(_TIME_FORMATS[kind]).to_list())
    if kind in ("num", "int", "logi"):
        return Glimpse(kind, (head.cast(pl.Float64) if kind == "num" else head).to_list())
    return Glimpse(kind, [None if value is None else str(value) for value in head.to_list()])
