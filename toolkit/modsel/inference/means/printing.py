"""Tables of estimates, laid out as emmeans lays out its own."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import polars as pl

from modsel.display.blocks import Block, Column, Grid, Line
from modsel.display.numbers import fmt, number
from modsel.display.paper.table import PaperTable
from modsel.display.result import Result
from modsel.display.tables import frame_of
from modsel.numerics.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def level_names(values: pl.Series) -> list[str]:
    """Spell a predictor's values as R does."""
    if values.dtype.is_numeric():
        return [number(value) for value in values]
    return [str(value).upper() if isinstance(value, bool) else str(value) for value in values]


def estimate_grids(
    labels: pl.DataFrame, by: Sequence[str], columns: Mapping[str, Floats]
) -> list[Block]:
    """Lay out one table for each level of ``by``. Estimates get the decimals that errors need."""
    errors = columns["SE"][np.isfinite(columns["SE"]) & (columns["SE"] > 0)]
    decimals = max(0, 2 - math.floor(math.log10(errors.min()))) if len(errors) else 4
    cells = {name: _cells(name, values, decimals) for name, values in columns.items()}
    names = {column.name: level_names(column) for column in labels}
    groups: dict[str, list[int]] = {}
    for row in range(len(columns["SE"])):
        groups.setdefault(", ".join(f"{name} = {names[name][row]}" for name in by), []).append(row)
    blocks: list[Block] = []
    for heading, rows in groups.items():
        own = [Column(n, [v[i] for i in rows], left=True) for n, v in names.items() if n not in by]
        own += [
            Column(n, [cells[n][i] for i in rows], v[rows].tolist()) for n, v in columns.items()
        ]
        blocks += [*([Line(f"{heading}:")] if by else []), Grid([""] * len(rows), own), Line()]
    return blocks


def _cells(name: str, values: Floats, decimals: int) -> list[str]:
    if name == "df":
        return fmt(values.round(1).tolist())
    if name == "p.value":
        return ["NA" if p != p else "<0.0001" if p < 1e-4 else f"{p:.4f}" for p in values.tolist()]
    places = 3 if name in ("t.ratio", "z.ratio") else decimals
    if places > 10:
        return fmt(values.tolist(), 4)
    return [f"{v:z.{places}f}" if math.isfinite(v) else number(v) for v in values.tolist()]


def limit_headings(df: Floats) -> tuple[str, str]:
    return ("asymp.LCL", "asymp.UCL") if np.isinf(df).all() else ("lower.CL", "upper.CL")


@dataclass(frozen=True, eq=False)
class EstimateTable(Result):
    """What marginal means and their contrasts share: labelled estimates, with errors and limits."""

    _labels: pl.DataFrame
    _numbers: dict[str, Floats]
    #: What R calls the estimate, and what a figure or a paper's table calls it.
    heading: str
    title: str
    level: float
    notes: Sequence[str]
    #: The estimate that means no effect, if there is one.
    _null: float | None = field(default=None, kw_only=True)

    _internal: ClassVar[Sequence[str]] = ("heading", "title")

    @property
    def _table(self) -> pl.DataFrame:
        return beside(self._labels, frame_of(**self._numbers))

    def paper_tables(self) -> Sequence[PaperTable]:
        """Say what the estimates are. Their column is the last before the errors."""
        (table,) = super().paper_tables()
        columns = list(table.columns)
        place = max(i for i, column in enumerate(columns) if column.heading == "SE") - 1
        columns[place] = replace(columns[place], heading=self.title)
        return [replace(table, columns=columns)]

    def plot(self) -> "Figure":
        """Draw each estimate with its interval."""
        from modsel.display.effect_plots import estimate_panels

        rows = zip(*map(level_names, self._labels), strict=True)
        names = list(map(", ".join, rows)) or ["overall"]
        limits = [self._numbers[name] for name in ("estimate", "lower", "upper")]
        return estimate_panels([self.title] * len(names), names, *limits, null=self._null)


def beside(labels: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """Join predictors' values to numbers. One named like a number's column gains ``_data``."""
    clashes = {name: f"{name}_data" for name in set(labels.columns).intersection(numbers.columns)}
    labels = labels.rename(clashes) if clashes else labels
    return labels.hstack(numbers) if labels.width else numbers
