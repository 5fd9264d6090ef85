"""Plots of the data themselves: every pair of columns, and their correlations."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from modsel.display.canvas import BLUE, GREY, PALE, VERMILION, cloud, panels, plain, thinned
from modsel.numerics.arrays import Floats

_SIGNED = LinearSegmentedColormap.from_list("signed", [VERMILION, "white", BLUE])


def pairs_plot(columns: Mapping[str, Floats], levels: Mapping[str, Sequence[str]]) -> Figure:
    """Draw each column against each other, with its name and histogram on the diagonal.

    A column named in ``levels`` holds the codes 0, 1, ... of those levels.
    """
    p = len(columns)
    side = min(max(1.5 * p, 5.0), 7.5 if p <= 8 else 11.0)
    # Fixed margins: working out a layout for a hundred panels takes seconds.
    figure, grid = panels(p, p, side, side, fitted=False)
    figure.subplots_adjust(0.8 / side, 0.7 / side, 0.985, 0.985, 0.07, 0.07)
    limits = {name: _limits(values, levels.get(name)) for name, values in columns.items()}
    names = list(columns)
    for index, axes in enumerate(grid):
        row, column = divmod(index, p)
        x, y = names[column], names[row]
        axes.spines[:].set(visible=True, color=PALE)
        axes.set(xlim=limits[x], ylim=limits[y])
        if row != column:
            cloud(axes, columns[x], columns[y], scale=min(1.0, side / p / 2.2))
        else:
            values, (low, high) = columns[x], limits[x]
            bins = len(levels[x]) if 0 < len(levels.get(x, ())) <= 30 else 15
            counts, edges = np.histogram(values[np.isfinite(values)], bins, (low, high))
            heights = low + 0.65 * (high - low) * counts / max(counts.max(), 1)
            axes.stairs(heights, edges, baseline=low, fill=True, color=PALE)
            name = plain(x, int(14 * side / p))
            axes.text(0.5, 0.82, name, transform=axes.transAxes, ha="center", va="center", size=9)
        for axis, name, outer in ((axes.xaxis, x, row == p - 1), (axes.yaxis, y, column == 0)):
            if not outer:
                axis.set_ticks([])
            elif name in levels and len(levels[name]) <= 6:
                axis.set_ticks(range(len(levels[name])), [plain(v, 9) for v in levels[name]])
            else:
                axis.set_major_locator(MaxNLocator(3))
                axis.set_major_formatter("{x:g}")
        axes.tick_params(labelsize=7, length=2)
        axes.tick_params(axis="x", labelrotation=90 if p > 6 or x in levels else 0)
    return figure


def correlation_plot(rows: Sequence[str], columns: Sequence[str], matrix: Floats) -> Figure:
    """Draw a correlation matrix as coloured cells, with the values where they fit."""
    height, width = (min(2.8 + 0.45 * len(names), 10) for names in (rows, columns))
    figure, (axes,) = panels(1, 1, width + 0.8, height)
    image = axes.imshow(matrix, cmap=_SIGNED.with_extremes(bad=PALE), vmin=-1, vmax=1)
    axes.set_xticks(*thinned(columns, 50, 24), rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(*thinned(rows, 50, 24))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    if max(matrix.shape) <= 16:
        for (row, column), value in np.ndenumerate(matrix):
            text = "NA" if np.isnan(value) else f"{value:z.2f}"
            colour = "white" if value > 0.8 else "black"
            axes.text(column, row, text, ha="center", va="center", size=8, color=colour)
    bar = figure.colorbar(image, shrink=0.7, ticks=[-1, -0.5, 0, 0.5, 1], label="Correlation")
    bar.ax.tick_params(labelsize=9, color=GREY)
    return figure


def _limits(values: Floats, levels: Sequence[str] | None) -> tuple[float, float]:
    if levels:
        return -0.5, len(levels) - 0.5
    known = values[np.isfinite(values)]
    low, high = (known.min(), known.max()) if len(known) else (0.0, 1.0)
    margin = 0.07 * ((high - low) or abs(low) or 1)
    return low - margin, high + margin
