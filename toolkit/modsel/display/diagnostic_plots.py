"""R's four diagnostic panels, drawn from arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from modsel.display.canvas import (
    GREY,
    GUIDE,
    MOST_POINTS,
    VERMILION,
    cloud,
    footnote,
    panels,
    plain,
    thinned,
)
from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.rcompat.lowess import lowess

Namer = Callable[[int], str]

_LABELLED = 3
_LEADER = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkA": 0}


@dataclass(frozen=True, slots=True, kw_only=True)
class Diagnostics:
    """What the panels show, with one entry per row. NaN marks a row with leverage 1.

    Attributes
    ----------
    fitted, residuals : array
        For a generalised model, the linear predictor and Pearson residuals.
    standardised : array
        Those residuals, scaled to unit variance.
    quantile_residuals : array
        For the Q-Q panel: the same, or for a generalised model standardised deviance residuals.
    name_of : callable
        Gives the label of the row at a position.
    groups : pair or None
        Each row's combination of factor levels, as a code, and the name of each code. They
        replace leverage in the last panel, for a balanced design where it is constant.
    """

    fitted: Floats
    residuals: Floats
    standardised: Floats
    quantile_residuals: Floats
    leverage: Floats
    cooks_distance: Floats
    rank: int
    generalised: bool
    name_of: Namer
    groups: tuple[Ints, Sequence[str]] | None = None


def diagnostic_plot(values: Diagnostics, caption: str) -> Figure:
    """Draw residuals against fitted values, Q-Q, scale-location, and residuals against leverage."""
    # Fitting the margins doubles the time to draw, and only the names of levels need it.
    figure, grid = panels(2, 2, 7.5, 6.4, values.groups is not None, few_ticks=True)
    first, second, third, fourth = grid
    if values.groups is None:
        figure.subplots_adjust(0.12, 0.11, 0.975, 0.95, wspace=0.3, hspace=0.36)
    fitted = "Predicted values" if values.generalised else "Fitted values"
    standardised = "Std. Pearson resid." if values.generalised else "Standardised residuals"

    kind = "Pearson residuals" if values.generalised else "Residuals"
    scatter = partial(_scatter, values.name_of, robust=not values.generalised)
    scatter(first, values.fitted, values.residuals, np.abs(values.residuals))
    first.axhline(0, **GUIDE)
    _name(first, "Residuals vs Fitted", fitted, kind)
    _quantile_panel(second, values.name_of, values.quantile_residuals, values.generalised)

    size = np.sqrt(np.abs(values.standardised))
    scatter(third, values.fitted, size, size)
    third.set_ylim(bottom=0)
    _name(third, "Scale-Location", fitted, f"√|{standardised}|")

    _leverage_panel(fourth, values, standardised)
    footnote(figure, caption)
    return figure


def residual_plot(fitted: Floats, residuals: Floats, rows: Ints, caption: str) -> Figure:
    """Draw the first two of those panels, for a model that has no leverages."""
    figure, (first, second) = panels(1, 2, 7.5, 3.4, few_ticks=True)
    name_of = (rows + 1).astype(str).item
    _scatter(name_of, first, fitted, residuals, np.abs(residuals), robust=True)
    first.axhline(0, **GUIDE)
    _name(first, "Residuals vs Fitted", "Fitted values", "Pearson residuals")
    _quantile_panel(second, name_of, residuals, half=False)
    footnote(figure, caption)
    return figure


def normal_scores(n: int, half: bool = False) -> Floats:
    """Return where n sorted normal values are expected, or n sorted absolute ones.

    >>> normal_scores(3).round(4).tolist()
    [-0.8694, 0.0, 0.8694]
    """
    ranks = np.arange(1, n + 1)
    if half:
        return ndtri((n + ranks) / (2 * n + 1))
    shift = 3 / 8 if n <= 10 else 1 / 2
    return ndtri((ranks - shift) / (n + 1 - 2 * shift))


def _quantile_panel(axes: Axes, name_of: Namer, residuals: Floats, half: bool) -> None:
    sample = np.abs(residuals) if half else residuals
    ordered = np.sort(sample[np.isfinite(sample)])
    scores = normal_scores(len(ordered), half)
    cloud(axes, scores, ordered)
    rows = _largest(np.abs(sample))
    places = scores[np.searchsorted(ordered, sample[rows])]
    _tag(axes, list(zip(map(name_of, rows), places, sample[rows], strict=True)))
    if len(ordered):
        quartiles = np.array([0.25, 0.75])
        x, y = ndtri((1 + quartiles) / 2 if half else quartiles), np.quantile(ordered, quartiles)
        axes.axline((x[0], y[0]), (x[1], y[1]), **GUIDE)
    label = "|Std. deviance resid.|" if half else "Standardised residuals"
    _name(axes, "Q-Q Residuals", "Theoretical quantiles", label)


def _leverage_panel(axes: Axes, values: Diagnostics, label: str) -> None:
    axes.axhline(0, **GUIDE)
    across = values.leverage if values.groups is None else values.groups[0].astype(float)
    sizes, robust = values.cooks_distance, not values.generalised
    _scatter(values.name_of, axes, across, values.standardised, sizes, robust=robust)
    if values.groups is not None:
        names = values.groups[1]
        axes.set_xticks(*thinned(names, 12, 14))
        axes.tick_params(axis="x", labelrotation=0 if len(names) <= 3 else 90)
        axes.set_xlim(-0.5, len(names) - 0.5)
        _name(axes, "Residuals vs Factor Levels", "Levels (leverage is constant)", label)
        return
    axes.set_xlim(0, 1.08 * (np.max(values.leverage, initial=0, where=values.leverage < 1) or 1))
    axes.xaxis.set_major_formatter("{x:g}")
    low, high = axes.set_ylim(axes.get_ylim())
    h = np.linspace(0, min(axes.get_xlim()[1], 1), 200)[1:]
    for distance in (0.5, 1.0):
        contour = np.sqrt(distance * values.rank * (1 - h) / h)
        for y in (contour, -contour):
            axes.plot(h, y, color=GREY, linewidth=0.7, linestyle="--")
            if low < y[-1] < high:
                axes.text(h[-1], y[-1], f" {distance:g}", size=7, color=GREY, va="center")
    _name(axes, "Residuals vs Leverage", "Leverage (dashed: Cook's distance)", label)


def _scatter(
    name_of: Namer, axes: Axes, x: Floats, y: Floats, extremity: Floats, *, robust: bool
) -> None:
    """Draw the points and their smoother, and name the most extreme."""
    cloud(axes, x, y)
    known = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if len(known) > MOST_POINTS:
        # Each local line still rests on thousands of rows, so the curve looks the same.
        known = np.random.default_rng(0).choice(known, MOST_POINTS, replace=False)
    smooth = lowess(x[known], y[known], iterations=3 if robust else 0)
    axes.plot(*smooth, color=VERMILION, linewidth=1.4)
    _tag(axes, [(name_of(row), x[row], y[row]) for row in _largest(extremity)])


def _largest(sizes: Floats) -> list[int]:
    rows = np.flatnonzero(np.isfinite(sizes))
    if len(rows) > _LABELLED:
        rows = rows[sizes[rows] >= np.partition(sizes[rows], -_LABELLED)[-_LABELLED]]
    return rows[np.argsort(-sizes[rows], kind="stable")][:_LABELLED].tolist()


def _tag(axes: Axes, points: list[tuple[str, float, float]]) -> None:
    """Write each name on the side of its point that faces the middle, clear of the other names."""
    # The names belong to the most extreme points, so they need room between those and the axes.
    axes.margins(y=0.09)
    box = axes.dataLim
    # In typographic points, on a panel of about 220 by 160.
    places = [
        (220 * (x - box.x0) / (box.width or 1), 160 * (y - box.y0) / (box.height or 1))
        for _, x, y in points
    ]
    placed: list[tuple[float, float]] = []
    outermost_first = sorted(zip(places, points, strict=True), key=lambda p: -abs(p[0][1] - 80))
    for (across, up), (name, x, y) in outermost_first:
        inward, height = (-1 if up > 80 else 1), up
        near = [other for place, other in placed if abs(place - across) < 20 + 10 * len(name)]
        for other in sorted(near, key=lambda other: inward * other):
            if abs(other - height) < 10:
                height = other + 10 * inward
        placed.append((across, height))
        shift, leftward = height - up, across > 110
        axes.annotate(
            plain(name, 24),
            (x, y),
            (-6 if leftward else 6, shift),
            textcoords="offset points",
            ha="right" if leftward else "left",
            va="center",
            size=8,
            arrowprops=_LEADER if abs(shift) > 4 else None,
        )


def _name(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set_title(title, fontsize=11, y=1.0)
    axes.set_xlabel(x, fontsize=9)
    axes.set_ylabel(y, fontsize=9)
