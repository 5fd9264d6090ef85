"""The two panels of ``diagnose``."""

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtr

from modsel.display.canvas import (
    BLUE,
    GUIDE,
    MOST_POINTS,
    PALE,
    VERMILION,
    cloud,
    footnote,
    panels,
)
from modsel.display.diagnostic_plots import normal_scores
from modsel.numerics.arrays import Floats


def check_plot(
    fitted: Floats,
    scores: Floats,
    bins: tuple[Floats, Floats, Floats] | None,
    simulated: bool,
    caption: str,
) -> Figure:
    """Draw normal scores, or if they were simulated their probabilities, as DHARMa does."""
    figure, (first, second) = panels(1, 2, 7.0, 3.4, few_ticks=True)
    expected, values = normal_scores(len(scores)), scores
    if simulated:
        expected, values = ndtr(expected), ndtr(scores)
    label = "Quantile residual" if simulated else "Standardised residual"
    first.axline((0, 0), slope=1, **GUIDE)
    cloud(first, expected, np.sort(values))
    first.set(title="Points should follow the line", xlabel="Expected", ylabel=label)
    if bins is not None:
        centre, residual, error = bins
        second.fill_between(centre, -2 * error, 2 * error, color=PALE, linewidth=0)
        second.scatter(
            centre, residual, 22, np.where(np.abs(residual) > 2 * error, VERMILION, BLUE)
        )
        second.set(title="Most bins should lie in the band", xlabel="Fitted probability")
        second.set_ylabel("Mean residual")
    else:
        order = np.argsort(fitted, kind="stable")
        across = np.searchsorted(fitted[order], fitted) / len(fitted) if simulated else fitted
        cloud(second, across, values, 0.6)
        parts = np.array_split(
            order[:: -(-len(order) // MOST_POINTS)], min(8, len(order) // 15) or 1
        )
        quartiles = np.array([np.quantile(values[part], [0.25, 0.5, 0.75]) for part in parts])
        second.plot([np.median(across[part]) for part in parts], quartiles, color=VERMILION)
        for height in (0.25, 0.5, 0.75) if simulated else (-0.6745, 0.0, 0.6745):
            second.axhline(height, **GUIDE)
        second.set(title="Quartiles should be level", ylabel=label)
        second.set_xlabel("Rank of the fitted value" if simulated else "Fitted value")
    for axes in first, second:
        axes.title.set_fontsize(10)
    footnote(figure, caption)
    return figure
