"""A correlation matrix as a picture."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from modsel.display.canvas import (
    BLUE,
    GREY,
    PALE,
    VERMILION,
    panels,
    thinned,
)
from modsel.numerics.arrays import Floats

_SIGNED = LinearSegmentedColormap.from_list("signed", [VERMILION, "white", BLUE])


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
