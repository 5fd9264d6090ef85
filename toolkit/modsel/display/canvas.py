"""What every plot shares: the figure, the palette, safe labels and point clouds of any size.

This module and the ``*_plots`` modules load matplotlib: import them only when drawing.
"""

from collections.abc import Iterable, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from modsel.display.blocks import visible
from modsel.numerics.arrays import Floats, Ints

# From Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, VERMILION, SKY = "#0072B2", "#E69F00", "#D55E00", "#56B4E9"
GREY, PALE = "#555555", "#DDDDDD"

#: The style of a line that marks a value of reference, such as 0.
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": ":"}

MOST_POINTS = 5000
_DENSITY = LinearSegmentedColormap.from_list("density", [SKY, BLUE, "#002238"])


class Chart(Figure):
    """A figure that pyplot does not hold: it shows once in a notebook and is freed when dropped."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        image = BytesIO()
        self.savefig(image, format="png", dpi=192)
        return image.getvalue(), {"width": round(96 * self.get_figwidth())}

    def savefig(self, fname: Any, **options: Any) -> None:
        """Save as matplotlib does, but compress a PNG file in half the time, to the same size."""
        suffix = Path(fname).suffix[1:] if isinstance(fname, str | Path) else None
        if (options.get("format") or suffix) == "png" and not options.get("backend"):
            options.setdefault("pil_kwargs", {"compress_level": 3})
        super().savefig(fname, **options)

    def show(self, warn: bool = True) -> None:
        """Open the figure in a window, through pyplot."""
        from matplotlib import pyplot

        host = pyplot.figure(figsize=(self.get_figwidth(), self.get_figheight()))
        host.canvas.figure = self
        self.set_canvas(host.canvas)
        pyplot.show()


class FewTicks(MaxNLocator):
    """About five round numbers, as in R, and none out of sight: each tick takes 2 ms to draw."""

    def __init__(self) -> None:
        super().__init__(6, steps=[1, 2, 5, 10], min_n_ticks=3)

    def tick_values(self, vmin: float, vmax: float) -> list[float]:
        low, high = sorted([vmin, vmax])
        slack = 1e-10 * (high - low)
        return [t for t in super().tick_values(low, high) if low - slack <= t <= high + slack]


def panels(
    rows: int,
    columns: int,
    width: float,
    height: float,
    fitted: bool = True,
    few_ticks: bool = False,
    **options: Any,
) -> tuple[Figure, list[Axes]]:
    """Return a figure, sized in inches, and its styled axes in reading order."""
    figure = Chart(figsize=(width, height), layout="constrained" if fitted else None)
    grid = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for axes in grid:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(GREY)
        axes.tick_params(color=GREY, labelsize=9)
        axes.set_axisbelow(True)
        for axis in (axes.xaxis, axes.yaxis) if few_ticks else ():
            axis.set_major_locator(FewTicks())
    return figure, grid


def panel_grid(
    count: int, across: int, width: float, height: float, **options: Any
) -> tuple[Figure, list[Axes]]:
    """Return a figure with so many panels, in rows of the given height."""
    down = -(-count // across)
    figure, grid = panels(down, across, width, 0.3 + height * down, **options)
    for axes in grid[count:]:
        axes.set_visible(False)
    return figure, grid[:count]


def say_if_cut(figure: Figure, shown: int, total: int, things: str) -> None:
    if shown < total:
        figure.suptitle(f"The first {shown} of {total:,} {things}", fontsize=10)


def footnote(figure: Figure, text: str) -> None:
    figure.supxlabel(plain(text, 90), fontsize=9, color=GREY)


def plain(text: str, most: int = 64) -> str:
    r"""Prepare a user's text for drawing: shortened in the middle, and never read as mathematics.

    >>> plain("cost in $ per $"), plain("abcdefghij", most=5)
    ('cost in \\$ per \\$', 'ab…ij')
    """
    text = visible(text)
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"
    return text.replace("$", r"\$")


def thinned(names: Sequence[str], most: int, longest: int) -> tuple[range, list[str]]:
    """Return positions and labels for evenly spaced ticks, at most ``most`` of them."""
    ticks = range(0, len(names), -(-len(names) // most))
    return ticks, [plain(names[i], longest) for i in ticks]


def name_rows(axes: Axes, names: Iterable[str]) -> Ints:
    """Label one row for each name, from the top down, and return their positions."""
    labels = [plain(name) for name in names]
    # Long names widen the figure rather than squeeze the panel.
    figure = axes.figure
    assert isinstance(figure, Figure)
    figure.set_figwidth(max(figure.get_figwidth(), 5 + 0.065 * max(map(len, labels), default=0)))
    positions = np.arange(len(labels))
    axes.set_yticks(positions, labels)
    axes.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0, pad=7)
    axes.grid(axis="x", color=PALE, linewidth=0.6)
    return positions


def point_style(count: int, scale: float) -> tuple[float, float]:
    """Return the area and the opacity of a point among so many."""
    area, alpha = (22, 0.8) if count <= 200 else (8, 0.45)
    return max(area * scale, 3), alpha


def cloud(axes: Axes, x: Floats, y: Floats, scale: float = 1.0) -> None:
    """Draw points. Too many to tell apart become one point per small cell, darker where full."""
    known = np.isfinite(x) & np.isfinite(y)
    if not known.all():
        x, y = x[known], y[known]
    if len(x) <= MOST_POINTS:
        area, alpha = point_style(len(x), scale)
        axes.scatter(x, y, s=area, color=BLUE, alpha=alpha, linewidths=0)
        return
    side = 200
    across, up = (((v - v.min()) * ((side - 1) / (np.ptp(v) or 1))).astype(np.intp) for v in (x, y))
    cell = across * side + up
    counts = np.bincount(cell)
    member = np.empty(len(counts), dtype=np.intp)
    member[cell] = np.arange(len(cell))
    filled = np.flatnonzero(counts)
    filled = filled[np.argsort(counts[filled], kind="stable")]
    shown = member[filled]
    axes.scatter(
        x[shown],
        y[shown],
        c=counts[filled],
        s=5,
        cmap=_DENSITY,
        norm=LogNorm(1, max(counts.max(), 10)),
        linewidths=0,
        rasterized=True,
    )
