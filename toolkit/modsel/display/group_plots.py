"""The caterpillar plot of a mixed model's group effects."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from modsel.display.canvas import (
    BLUE,
    GUIDE,
    SKY,
    panel_grid,
    plain,
    say_if_cut,
    thinned,
)
from modsel.numerics.arrays import Floats

MOST_PANELS = 12
MOST_GROUPS = 400


def caterpillar_plot(effects: Sequence[tuple[str, Sequence[str], Floats, Floats]]) -> Figure:
    """Draw a panel for each title, levels, estimates and half-widths, with the groups in order.

    Of very many groups, evenly spaced ones stand for the rest, the extremes included.
    """
    shown = effects[:MOST_PANELS]
    across = min(len(shown), 3)
    height = 1.1 + 0.16 * min(max(len(effect[1]) for effect in shown), 30)
    figure, grid = panel_grid(len(shown), across, 1 + 3.2 * across, height)
    for axes, (title, levels, estimates, reach) in zip(grid, shown, strict=False):
        ranks = np.linspace(0, len(levels) - 1, min(len(levels), MOST_GROUPS)).round().astype(int)
        order, rows = np.argsort(estimates, kind="stable")[ranks], np.arange(len(ranks))
        axes.axvline(0, **GUIDE)
        axes.hlines(rows, (estimates - reach)[order], (estimates + reach)[order], color=SKY)
        axes.plot(estimates[order], rows, "o", color=BLUE, markersize=4 if len(rows) < 60 else 1.5)
        axes.set_yticks(*thinned([levels[i] for i in order], 30, 20))
        axes.set_title(plain(title, 40), fontsize=10)
    figure.supxlabel("Conditional mode, with 95% interval", fontsize=10)
    say_if_cut(figure, len(shown), len(effects), "effects")
    return figure
