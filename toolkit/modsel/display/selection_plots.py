"""Plots of rankings, searches and averages. Each takes arrays and returns a figure."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from modsel.display.canvas import (
    BLUE,
    GREY,
    GUIDE,
    ORANGE,
    PALE,
    VERMILION,
    name_rows,
    panels,
    plain,
    say_if_cut,
)
from modsel.numerics.arrays import Floats, Ints

MOST_MODELS = 20
MOST_TERMS = 60
_MOST_AXES = 24

# Names, their bootstrap frequencies, and their Akaike weights.
Shares = tuple[Sequence[str], ArrayLike, ArrayLike]


def ranking_plot(
    models: Sequence[str],
    delta: ArrayLike,
    weight: ArrayLike,
    criterion: str = "AICc",
    total: int | None = None,
) -> Figure:
    """Draw the leading models' distances from the best, beside their weights.

    Models come best first. Only the first ``MOST_MODELS`` are drawn, so a caller with many may
    pass just those, and the ``total``.
    """
    shown = models[:MOST_MODELS]
    deltas, weights = _floats(delta)[: len(shown)], _floats(weight)[: len(shown)]
    figure, (left, right) = panels(1, 2, 6.5, _height(len(shown)), sharey=True)
    rows = name_rows(left, shown)
    left.axvspan(0, 2, color=PALE, alpha=0.6, linewidth=0)
    left.hlines(rows, 0, deltas, color=GREY, linewidth=0.8)
    left.plot(deltas, rows, "o", color=BLUE, clip_on=False, zorder=3)
    left.set_xlim(left=0)
    left.set_xlabel(f"Δ{plain(criterion)} (shaded: within 2)")
    _mark_gaps(left, deltas, "not rankable")
    _shares(right, rows, weights, "Weight")
    right.set_xlim(0, min(1, 1.3 * np.nansum(weights[:1])) or 1)
    say_if_cut(figure, len(shown), total or len(models), "models")
    return figure


def path_plot(steps: Sequence[str], scores: ArrayLike, criterion: str = "AIC") -> Figure:
    """Draw the criterion after each move of a stepwise search. An empty step is the start."""
    values = _floats(scores)
    figure, axes, rows = _listing([step or "start" for step in steps])
    axes.plot(values, rows, "o-", color=BLUE)
    axes.plot(values[-1:], rows[-1:], "D", color=VERMILION, markersize=8)
    for row, value in zip(rows, values, strict=True):
        _label(axes, f"{value:.2f}", value, row + 0.2, 7)
    axes.margins(x=0.14)
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.set_xlabel(f"{plain(criterion)} after each step (lower is better)")
    return figure


def importance_plot(terms: Sequence[str], weight: ArrayLike) -> Figure:
    """Draw each term's summed weight, in the order given."""
    shown = terms[:MOST_TERMS]
    figure, axes, rows = _listing(shown)
    _shares(axes, rows, _floats(weight)[: len(shown)], "Summed weight of the models that hold it")
    say_if_cut(figure, len(shown), len(terms), "terms")
    return figure


def interval_plot(
    names: Sequence[str],
    estimate: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    label: str = "Estimate",
    level: float = 0.95,
) -> Figure:
    """Draw coefficients with their intervals. Their units differ, so each has an axis of its own.

    The intercept is left out unless it stands alone.
    """
    wanted = [i for i, name in enumerate(names) if name != "(Intercept)"] or range(len(names))
    kept = list(wanted[:_MOST_AXES])
    centre, low, high = (_floats(values)[kept] for values in (estimate, lower, upper))
    figure, grid = panels(max(len(kept), 1), 1, 5.0, 0.7 + 0.52 * max(len(kept), 1))
    for place, (axes, i) in enumerate(zip(grid, kept, strict=False)):
        own = slice(place, place + 1)
        row = name_rows(axes, [names[i]])
        axes.axvline(0, **GUIDE)
        axes.hlines(row, low[own], high[own], color=BLUE, linewidth=1.8)
        axes.plot(centre[own], row, "o", color=BLUE)
        axes.spines["left"].set_visible(False)
        # Zero is in the middle of every axis, so that the signs can be read down the page.
        ends = np.abs([centre[place], low[place], high[place]])
        reach = 1.1 * float(np.max(ends, initial=0, where=np.isfinite(ends))) or 1.0
        axes.set_xlim(-reach, reach)
        axes.xaxis.set_major_locator(MaxNLocator(4, symmetric=True))
        axes.xaxis.set_major_formatter("{x:g}")
        _mark_gaps(axes, centre[own], "no estimate")
    grid[-1].set_xlabel(f"{plain(label, 60)}, with {100 * level:g}% interval")
    say_if_cut(figure, len(kept), len(wanted), "rows")
    return figure


def vif_plot(terms: Sequence[str], per_df: ArrayLike, df: ArrayLike = 1) -> Figure:
    """Draw variance inflation, largest first, against the usual warning levels of 5 and 10.

    A term with several columns is drawn at GVIF^(1/df), which those levels also apply to.
    """
    values = _floats(per_df)
    order = np.argsort(-values, kind="stable")[:MOST_TERMS]
    figure, axes, rows = _listing([terms[i] for i in order])
    values = values[order]
    colours = [VERMILION if value > 10 else ORANGE if value > 5 else BLUE for value in values]
    axes.hlines(rows, 1, values, color=colours, linewidth=1.8)
    axes.scatter(values, rows, color=colours, zorder=3, clip_on=False)
    for row, value in zip(rows, values, strict=True):
        _label(axes, f"{value:.2f}" if value < 1000 else f"{value:.3g}", value, row, 7)
    for warning in (5, 10):
        axes.axvline(warning, color=GREY, linewidth=0.9, linestyle="--", zorder=1)
    top = float(np.max(values, initial=10, where=np.isfinite(values))) ** 1.2
    axes.set_xscale("log")
    axes.set_xlim(1, top)
    axes.minorticks_off()
    axes.xaxis.set_major_formatter("{x:g}")
    if top < 2000:
        axes.set_xticks([tick for tick in (1, 2, 5, 10, 20, 50, 100, 1000) if tick < top])
    name = "GVIF^(1/Df)" if np.any(_floats(df) > 1) else "Variance inflation factor"
    axes.set_xlabel(f"{name} (dashed: 5 and 10)")
    say_if_cut(figure, len(order), len(terms), "terms")
    return figure


def validation_plot(
    models: Sequence[str],
    error: ArrayLike,
    std_error: ArrayLike | None = None,
    loss: str = "Mean squared error",
) -> Figure:
    """Draw the models' held-out errors, lowest first, each with one standard error either side."""
    errors = _floats(error)
    order = np.argsort(errors, kind="stable")[:MOST_MODELS]
    errors = errors[order]
    figure, axes, rows = _listing([models[i] for i in order])
    label = f"{plain(loss)} on held-out rows"
    if std_error is not None and np.isfinite(spread := _floats(std_error)[order]).any():
        axes.hlines(rows, errors - spread, errors + spread, color=BLUE, linewidth=1.8)
        label += " ± SE"
    axes.plot(errors, rows, "o", color=BLUE)
    axes.plot(errors[:1], rows[:1], "D", color=VERMILION, markersize=8)
    axes.set_xlabel(label)
    say_if_cut(figure, len(order), len(models), "models")
    return figure


def subsets_plot(
    sizes: ArrayLike, scores: ArrayLike, terms: Sequence[Sequence[str]], criterion: str = "AICc"
) -> Figure:
    """Draw subsets' scores against their sizes, above the terms in the best of each size."""
    counts, values = _floats(sizes), _floats(scores)
    ranked = np.argsort(values, kind="stable")
    leaders = ranked[np.unique(counts[ranked], return_index=True)[1]]
    names = list(dict.fromkeys(term for i in leaders for term in terms[i]))
    lower = 0.3 + 0.22 * max(len(names), 1)
    figure, (top, bottom) = panels(2, 1, 6.5, 2.9 + lower, sharex=True, height_ratios=[2.2, lower])
    top.plot(counts, values, "o", color=PALE, markersize=4)
    top.plot(counts[leaders], values[leaders], "o-", color=BLUE)
    top.plot(counts[ranked[:1]], values[ranked[:1]], "D", color=VERMILION, markersize=8)
    top.set_ylabel(plain(criterion))
    row_of = dict(zip(names, name_rows(bottom, names), strict=True))
    for i in leaders:
        rows = [row_of[term] for term in terms[i]]
        colour = VERMILION if i == ranked[0] else BLUE
        bottom.plot([counts[i]] * len(rows), rows, "s", color=colour, markersize=6)
    bottom.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    bottom.set_xlabel("Number of terms")
    return figure


def stability_plot(models: Shares, terms: Shares, weights: str = "Akaike weight") -> Figure:
    """Draw how often the bootstrap chose each model and each term, beside their weights."""
    counts = [min(len(models[0]), MOST_MODELS // 2), min(len(terms[0]), MOST_TERMS)]
    heights = [0.4 + 0.34 * count for count in counts]
    figure, both = panels(2, 1, 7, 1.4 + sum(heights), sharex=True, height_ratios=heights)
    for axes, (names, frequency, weight), count, title in zip(
        both, (models, terms), counts, ("Models", "Terms"), strict=True
    ):
        rows = name_rows(axes, names[:count])
        axes.barh(
            rows - 0.19, _floats(frequency)[:count], 0.36, color=BLUE, label="Bootstrap frequency"
        )
        axes.barh(rows + 0.19, _floats(weight)[:count], 0.36, color=ORANGE, label=plain(weights))
        cut = f" (first {count} of {len(names):,})" if count < len(names) else ""
        axes.set_title(title + cut, loc="left", fontsize=10)
    both[1].set_xlim(0, 1)
    handles = both[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return figure


def _floats(values: ArrayLike) -> Floats:
    return np.asarray(values, dtype=np.float64)


def _height(rows: int) -> float:
    return 1.1 + 0.27 * max(rows, 2)


def _listing(names: Sequence[str]) -> tuple[Figure, Axes, Ints]:
    """Return a figure of one panel, with a labelled row for each name."""
    figure, (axes,) = panels(1, 1, 6.5, _height(len(names)))
    return figure, axes, name_rows(axes, names)


def _label(axes: Axes, text: str, x: float, row: float, offset: float) -> None:
    axes.annotate(
        text, (x, row), (offset, 0), textcoords="offset points", va="center", size=8, color=GREY
    )


def _shares(axes: Axes, rows: Ints, shares: Floats, label: str) -> None:
    axes.tick_params(axis="y", length=0)
    axes.barh(rows, np.nan_to_num(shares), 0.65, color=BLUE)
    for row, share in zip(rows, shares, strict=True):
        _label(axes, f"{share:.2f}", share, row, 3)
    axes.set_xlim(0, 1)
    axes.set_xlabel(label)


def _mark_gaps(axes: Axes, values: Floats, text: str) -> None:
    for row in np.flatnonzero(~np.isfinite(values)).tolist():
        place = axes.get_yaxis_transform()
        axes.text(0.02, row, text, transform=place, va="center", size=8, style="italic", color=GREY)
