"""Every column of the data against every other."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import permutations, product

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.markers import TICKDOWN, TICKLEFT
from matplotlib.ticker import MaxNLocator

from modsel.display.canvas import BLUE, GREY, MOST_POINTS, PALE, cloud, panels, plain, point_style
from modsel.numerics.arrays import Floats

#: A panel's side, as a share of the distance from one panel to the next.
_FILL = 0.93


def pairs_plot(columns: Mapping[str, Floats], levels: Mapping[str, Sequence[str]]) -> Figure:
    """Draw each column against each other, with its name and histogram on the diagonal.

    A column named in ``levels`` holds the codes 0, 1, ... of those levels. The panels are cells
    of one set of axes, because matplotlib takes seconds to make a hundred sets.
    """
    p = len(columns)
    side = min(max(1.5 * p, 5.0), 7.5 if p <= 8 else 11.0)
    figure, (axes,) = panels(1, 1, side, side, fitted=False)
    figure.subplots_adjust(0.8 / side, 0.7 / side, 0.985, 0.985)
    axes.set(xlim=(-0.01, p - 0.99 + _FILL), ylim=(-0.01, p - 0.99 + _FILL))

    places, bars, across, upward, labels = [], [], [], [], []
    for i, (name, values) in enumerate(columns.items()):
        named = levels.get(name, ())
        low, high = _limits(values, named)
        place = (values - low) * (_FILL / (high - low))
        places.append(place)
        bars.append(_histogram(place, len(named)) + np.array([i, p - 1 - i]))
        title = plain(name, int(14 * side / p))
        axes.text(i + _FILL / 2, p - 1 - i + 0.82 * _FILL, title, ha="center", va="center", size=9)
        for tick, label in _ticks(low, high, named):
            offset = (tick - low) * (_FILL / (high - low))
            across.append(i + offset)
            upward.append(p - 1 - i + offset)
            labels.append(label)

    square = _FILL * np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    frames = [square + corner for corner in product(range(p), repeat=2)]
    axes.add_collection(PolyCollection(frames, facecolor="none", edgecolor=PALE, linewidth=0.8))
    axes.add_collection(PolyCollection(bars, facecolor=PALE, linewidth=0))

    scale, rows = min(1.0, side / p / 2.2), len(places[0])
    clouds = ((j + places[j], p - 1 - i + places[i]) for i, j in permutations(range(p), 2))
    if rows > MOST_POINTS:
        for x, y in clouds:
            cloud(axes, x, y, scale)
    else:
        area, alpha = point_style(rows, scale)
        style = {"ms": area**0.5, "color": BLUE, "alpha": alpha, "mew": 0}
        axes.plot(*np.concatenate(list(clouds), axis=1), "o", **style)

    # Plain text and two lines of markers, because each of matplotlib's own ticks takes 2 ms.
    axes.set_axis_off()
    style = {"color": GREY, "ms": 2, "ls": "", "clip_on": False}
    axes.plot(across, np.zeros(len(labels)), marker=TICKDOWN, **style)
    axes.plot(np.zeros(len(labels)), upward, marker=TICKLEFT, **style)
    write = partial(figure.text, size=7, transform=axes.transData)
    gap, turn = -0.08 * p / side, 90 if p > 6 or levels else 0
    for along, up, label in zip(across, upward, labels, strict=True):
        write(along, gap, label, ha="center", va="top", rotation=turn)
        write(gap, up, label, ha="right", va="center")
    return figure


def _limits(values: Floats, levels: Sequence[str]) -> tuple[float, float]:
    if levels:
        return -0.5, len(levels) - 0.5
    known = values[np.isfinite(values)]
    low, high = (known.min(), known.max()) if len(known) else (0.0, 1.0)
    margin = 0.07 * ((high - low) or abs(low) or 1)
    return low - margin, high + margin


def _histogram(places: Floats, levels: int) -> Floats:
    """Return the corners of a histogram's outline, inside a panel at the origin."""
    bins = levels if 0 < levels <= 30 else 15
    counts, edges = np.histogram(places[np.isfinite(places)], bins, (0, _FILL))
    heights = 0.65 * _FILL * counts / max(counts.max(), 1)
    return np.column_stack([edges.repeat(2), [0, *heights.repeat(2), 0]])


def _ticks(low: float, high: float, levels: Sequence[str]) -> list[tuple[float, str]]:
    if 0 < len(levels) <= 6:
        return [(code, plain(level, 9)) for code, level in enumerate(levels)]
    ticks = [tick for tick in MaxNLocator(3).tick_values(low, high) if low <= tick <= high]
    # Beside a large offset, six digits would give every tick the same label.
    digits = next((d for d in range(6, 17) if len({f"{t:.{d}g}" for t in ticks}) == len(ticks)), 17)
    return [(tick, f"{tick:.{digits}g}") for tick in ticks]
