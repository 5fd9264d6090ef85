"""The distribution of the studentised range, on which Tukey's comparisons rest.

SciPy's integrates adaptively, which takes milliseconds for each value. Here the range of normal
values is tabulated once for each number of means, and the error's scale is then integrated out for
all values together.
"""

from functools import lru_cache

import numpy as np
import scipy

from modsel.numerics.arrays import Floats

#: A range beyond this has a probability below 1e-170.
_WIDEST = 40.0
_RANGES = np.linspace(0.0, _WIDEST, 100_001)
#: Beyond so many distinct df, their quantiles are interpolated between this many.
_MOST_SOLVED = 26
_STEPS = np.linspace(0.0, 1.0, 192)


def range_tail(q: Floats, means: int, df: Floats | float) -> Floats:
    """Return the chance that the range of some means, over its error, exceeds ``q``."""
    q = np.asarray(q, np.float64)[..., None]
    df = np.minimum(np.asarray(df, np.float64), 1e12)[..., None]
    # The integral over t, the log of the error's ratio to its true value, by the trapezoid rule.
    width, peak = 1 / np.sqrt(2 * df), -0.5 * np.log1p(q * q / (2 * df))
    low = peak - 8 * width - 25 / df
    t = low + (np.minimum(8 * width, 2.5) - low) * _STEPS
    half = df / 2
    stirling = np.where(
        half > 1e3,
        0.5 * np.log(half / (2 * np.pi)) - 1 / (12 * half),
        half * np.log(half) - half - scipy.special.gammaln(half),
    )
    log_density = np.log(2) + stirling + half * (2 * t - np.expm1(2 * t))
    ranges = q * np.exp(t)
    log_tail = np.interp(ranges, _RANGES, _tabulated(means)) - ranges**2 / 4
    return np.minimum(np.exp(log_density + log_tail).sum(axis=-1) * (t[..., 1] - t[..., 0]), 1.0)


def range_quantile(level: float, means: int, df: Floats | float) -> Floats:
    """Return the value that the studentised range stays below with probability ``level``."""
    if np.ndim(df) == 0:
        return np.asarray(_quantile(level, means, float(df)))
    distinct, places = np.unique(df, return_inverse=True)

    def solved(dfs: Floats) -> Floats:
        return np.array([_quantile(level, means, one) for one in dfs.tolist()])

    if len(distinct) <= _MOST_SOLVED or not distinct.min() >= 2:
        return solved(distinct)[places]
    # A mixed model gives each comparison its own df, and the quantile is smooth in their inverse.
    span = [1 / distinct[-1], 1 / distinct[0] + 1e-6]
    curve = np.polynomial.Chebyshev.interpolate(lambda u: solved(1 / u), _MOST_SOLVED - 1, span)
    return np.asarray(curve(1 / df))


@lru_cache(maxsize=1024)
def _quantile(level: float, means: int, df: float) -> float:
    """Solve by secants, from the limits of one comparison and of Bonferroni's correction."""
    tails = (1 - level) / np.array([2, means * (means - 1)])
    q = -np.sqrt(2) * scipy.special.stdtrit(df, tails)
    gaps = np.log(range_tail(q, means, df) / (1 - level))
    for _ in range(50):
        if not abs(gaps[1]) > 1e-10 or gaps[0] == gaps[1]:
            break
        newest = max(q[1] - gaps[1] * (q[1] - q[0]) / (gaps[1] - gaps[0]), q.min() / 2)
        q = np.array([q[1], newest])
        gaps = np.append(gaps[1], np.log(range_tail(q[1:], means, df) / (1 - level)))
    return float(q[1])


@lru_cache(maxsize=32)
def _tabulated(means: int) -> Floats:
    """Return log P(range > w) + w²/4 at ``_RANGES``. The sum is nearly straight."""

    def exact(ranges: Floats) -> Floats:
        # The largest value is z, and at least one of the others lies below z - w.
        z = ranges[:, None] / 2 + np.linspace(-9, 9, 241)
        below = scipy.special.log_ndtr(z)
        share = np.exp(scipy.special.log_ndtr(z - ranges[:, None]) - below)
        some = -np.expm1((means - 1) * np.log1p(-np.minimum(share, 1 - 1e-16)))
        density = np.exp((means - 1) * below - z * z / 2 + ranges[:, None] ** 2 / 4)
        return np.log(means * np.vecdot(density, some) * 0.075 / np.sqrt(2 * np.pi))

    pieces = np.array_split(_RANGES, 20)
    fits = (np.polynomial.Chebyshev.interpolate(exact, 20, piece[[0, -1]]) for piece in pieces)
    return np.concatenate([fit(piece) for fit, piece in zip(fits, pieces, strict=True)])
