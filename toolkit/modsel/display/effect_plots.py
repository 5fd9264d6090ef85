"""Effect curves over the data, and estimates whose units differ."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from modsel.display.canvas import (
    BLUE,
    GREY,
    GUIDE,
    ORANGE,
    SKY,
    VERMILION,
    footnote,
    name_rows,
    panel_grid,
    panels,
    plain,
    say_if_cut,
    thinned,
)
from modsel.numerics.arrays import Floats

_COLOURS = (BLUE, VERMILION, "#009E73", ORANGE, "#CC79A7", SKY, "#000000", "#999933")
_MOST_PANELS = 24
_MOST_ROWS = 40
_MOST_POINTS = 2000

#: The predictors' values, the columns fit, lower and upper, whether it is a curve, and the data.
EffectPanel = tuple[pl.DataFrame, pl.DataFrame, bool, pl.DataFrame]


def effect_panels(effects: Sequence[EffectPanel], response: Floats, label: str) -> Figure:
    """Draw one panel for each predictor, on one response axis."""
    shown = effects[:_MOST_PANELS]
    across = 1 if len(shown) == 1 else 2 if len(shown) <= 6 else 3
    size = (4.0, 2.8) if across == 1 else (7.0, 2.6)
    figure, grid = panel_grid(len(shown), across, *size, sharey=True)
    rng = np.random.default_rng(0)
    rows = np.sort(rng.permutation(len(response))[:_MOST_POINTS])
    for place, axes in enumerate(grid):
        cells, numbers, continuous, observed = shown[place]
        _effect(axes, cells, numbers, continuous, observed[rows], response[rows], rng)
        axes.set_xlabel(plain(cells.columns[0]), fontsize=10)
        axes.set_ylabel(plain(label, 36) if place % across == 0 else "", fontsize=10)
    _limit_heights(figure, grid[0], response, [numbers for _, numbers, _, _ in shown])
    say_if_cut(figure, len(shown), len(effects), "predictors")
    return figure


def prediction_plot(
    x: pl.Series, by: pl.DataFrame, numbers: pl.DataFrame, label: str, *, joined: bool
) -> Figure:
    """Draw predictions against a predictor, in a colour for each row of ``by`` that differs.

    If ``joined``, each colour is a curve in a band; otherwise each prediction has its own bar.
    """
    figure, (axes,) = panels(1, 1, 5.0, 3.4)
    continuous = x.dtype.is_numeric() or x.dtype.is_temporal()
    levels = x.unique(maintain_order=True)
    across = _positions(x, levels, continuous)
    keys = [", ".join(map(_text, row)) for row in by.rows()] if by.width else [""] * len(x)
    groups = list(dict.fromkeys(keys))
    for place, (group, colour) in enumerate(zip(groups, cycle(_COLOURS), strict=False)):
        rows = np.flatnonzero(np.array(keys) == group)
        rows = rows[np.argsort(across[rows], kind="stable")]
        fit, lower, upper = (numbers[name].to_numpy()[rows] for name in ("fit", "lower", "upper"))
        at = across[rows]
        if not continuous:
            at = at + 0.6 / len(groups) * (place - (len(groups) - 1) / 2)
        if joined:
            axes.fill_between(at, lower, upper, color=colour, alpha=0.18, linewidth=0)
        else:
            axes.vlines(at, lower, upper, color=colour, linewidth=1.5, alpha=0.7)
        axes.plot(at, fit, "-" if joined else "o", color=colour, label=plain(group, 24))
    _finish_axes(axes, levels, by.columns, continuous)
    axes.set_xlabel(plain(x.name), fontsize=10)
    axes.set_ylabel(plain(label, 44), fontsize=10)
    return figure


def _limit_heights(
    figure: Figure, axes: Axes, response: Floats, curves: Sequence[pl.DataFrame]
) -> None:
    """Keep a few wild points, or a band that flares, from flattening every curve."""
    fits = np.concatenate([numbers["fit"].to_numpy() for numbers in curves])
    core = np.append(np.quantile(response, [0.01, 0.99]), fits[np.isfinite(fits)])
    margin, (bottom, top) = (np.ptp(core) or 1) / 2, axes.get_ylim()
    low, high = max(bottom, core.min() - margin / 2), min(top, core.max() + margin)
    axes.set_ylim(low, high)
    if beyond := np.count_nonzero((response < low) | (response > high)):
        words = f"{beyond:,} of the {len(response):,} points {'lies' if beyond == 1 else 'lie'}"
        footnote(figure, f"{words} beyond the axis.")


def _effect(
    axes: Axes,
    cells: pl.DataFrame,
    numbers: pl.DataFrame,
    continuous: bool,
    observed: pl.DataFrame,
    response: Floats,
    rng: np.random.Generator,
) -> None:
    name, *by = cells.columns
    values = cells[name].unique(maintain_order=True)
    groups = cells[:: len(values)].drop(name).rows() if by else [()]
    x, seen = _positions(values, values, continuous), _positions(observed[name], values, continuous)
    members = _nearest_group(observed.drop(name), groups) if by else np.zeros(len(response), int)
    width = 0.7 / len(groups)
    for place, (group, colour) in enumerate(zip(groups, cycle(_COLOURS), strict=False)):
        own = numbers.slice(place * len(values), len(values))
        fit, lower, upper = (own[column].to_numpy() for column in ("fit", "lower", "upper"))
        label, mine = plain(", ".join(map(_text, group)), 24), members == place
        if continuous:
            axes.fill_between(x, lower, upper, color=colour, alpha=0.18, linewidth=0)
            axes.plot(x, fit, color=colour, linewidth=1.8, label=label)
            points = seen[mine]
        else:
            shift = width * (place - (len(groups) - 1) / 2)
            axes.vlines(x + shift, lower, upper, color="black", linewidth=1.6)
            axes.plot(x + shift, fit, "o", color=colour, label=label, markeredgecolor="black")
            points = seen[mine] + shift + rng.uniform(-0.3, 0.3, mine.sum()) * min(width, 0.4)
        alpha, shade = 0.4 if len(response) <= 300 else 0.18, colour if by else GREY
        axes.scatter(points, response[mine], 9, shade, alpha=alpha, linewidths=0, zorder=1)
    _finish_axes(axes, values, by, continuous)


def _finish_axes(axes: Axes, values: pl.Series, by: Sequence[str], continuous: bool) -> None:
    """Label the levels or dates along the bottom, and the colours."""
    if not continuous:
        ticks, labels = thinned(list(map(_text, values)), 12, 14)
        axes.set_xticks(ticks, labels, rotation=0 if len("  ".join(labels)) < 36 else 90)
        axes.set_xlim(-0.5, len(values) - 0.5)
    elif values.dtype.is_temporal():
        axes.tick_params(axis="x", labelrotation=30)
    if by:
        # Above the panel, where it hides no point.
        axes.legend(
            title=plain(", ".join(by), 24),
            loc="lower center",
            bbox_to_anchor=(0.5, 0.98),
            ncols=3,
            frameon=False,
            fontsize=8,
            title_fontsize=8,
            columnspacing=1,
            handletextpad=0.3,
        )


def _positions(column: pl.Series, levels: pl.Series, continuous: bool) -> Floats:
    if continuous:
        return (column.to_physical() if column.dtype == pl.Time else column).to_numpy()
    places = {_text(level): float(place) for place, level in enumerate(levels)}
    return np.array([places.get(_text(value), np.nan) for value in column])


def _nearest_group(observed: pl.DataFrame, groups: Sequence[tuple[object, ...]]) -> Floats:
    """Give each row the curve of its own level, or of the nearest value."""
    distance = np.zeros((len(groups), len(observed)))
    for column, values in zip(observed, zip(*groups, strict=True), strict=True):
        if column.dtype.is_numeric():
            distance += np.abs(np.array(values, float)[:, None] - column.to_numpy())
        else:
            texts = np.array(list(map(_text, values)))[:, None]
            distance += np.where(texts == np.array(list(map(_text, column))), 0.0, np.inf)
    return np.where(np.isfinite(distance.min(axis=0)), distance.argmin(axis=0), -1)


def _text(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def estimate_panels(
    groups: Sequence[str],
    names: Sequence[str],
    estimate: Floats,
    lower: Floats,
    upper: Floats,
    *,
    null: float | None,
    label: str = "",
) -> Figure:
    """Draw estimates with their intervals, each group on an axis of its own."""
    rows: dict[str, list[int]] = {}
    for row, group in enumerate(groups[:_MOST_ROWS]):
        rows.setdefault(group, []).append(row)
    heights = [0.15 + 0.25 * len(own) for own in rows.values()]
    height = 0.4 + sum(heights) + 0.55 * len(rows)
    figure, grid = panels(len(rows), 1, 5.0, height, height_ratios=heights)
    figure.set_layout_engine("constrained", h_pad=0.09)
    for axes, (group, own) in zip(grid, rows.items(), strict=True):
        places = name_rows(axes, [names[row] for row in own])
        if null is not None:
            axes.axvline(null, **GUIDE)
        axes.hlines(places, lower[own], upper[own], color=BLUE, linewidth=1.8)
        axes.plot(estimate[own], places, "o", color=BLUE)
        axes.set_title(plain(group), loc="left", fontsize=10, pad=2)
    grid[-1].set_xlabel(f"Change in {plain(label)}" if label else "", fontsize=10)
    say_if_cut(figure, _MOST_ROWS, len(groups), "estimates")
    return figure
