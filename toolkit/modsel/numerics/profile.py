"""Profile likelihood limits for a GLM's coefficients, on R's grid and with its interpolation.

Each coefficient is held at a run of values on either side of its estimate while the others are
refitted. One such run is a walk, and a batch of walks takes its steps together.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from modsel.conventions import follows_r
from modsel.jobs import run_jobs
from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.families import Family, Response
from modsel.numerics.interpolation import spline
from modsel.numerics.irls import irls
from modsel.numerics.weighted import WeightedDesign

_STEPS_TO_REACH = 5
_MOST_STEPS = 9
_FINE_STEPS = 25
_BATCH_CELLS = 65_536

#: The column that each walk holds, its starting value, and its stride.
_Walks = tuple[Ints, Floats, Floats]


@dataclass(frozen=True, kw_only=True)
class Profiler:
    """A finished fit: its uncentred columns and those of them that it kept, and where it ended."""

    columns: Floats
    intercept: bool
    kept: Bools
    family: Family
    y: Floats
    weights: Floats
    offset: Floats | float
    eta: Floats
    deviance: float
    dispersion: float

    def limits(self, estimates: Floats, errors: Floats, reach: float, quantiles: Floats) -> Floats:
        """Return a row of limits for each quantile; NaN where a walk stopped short of it.

        Walks stop once the signed root of the deviance's rise has passed ``reach``.
        """
        limits = np.full((len(quantiles), len(estimates)), np.nan)
        strides = errors * (reach / _STEPS_TO_REACH)
        columns = np.flatnonzero(np.isfinite(estimates))
        roots = self._trace(columns, estimates, strides, reach, _MOST_STEPS)
        profiles = dict(zip(columns.tolist(), roots, strict=True))
        # A step that leaps further than the limit itself leaves nothing to interpolate between.
        edge = quantiles.max()
        coarse = columns[(np.diff(roots) > max(edge, 1.0)).any(axis=1)]
        if len(coarse) and not follows_r("R's profile takes steps too long to place its limits."):
            strides[coarse] = errors[coarse] * (edge / _FINE_STEPS)
            roots = self._trace(coarse, estimates, strides, 1.1 * edge, 10 * _FINE_STEPS)
            profiles.update(zip(coarse.tolist(), roots, strict=True))
        for column, profile in profiles.items():
            limits[:, column] = estimates[column] + strides[column] * _invert(profile, quantiles)
        return limits

    def _trace(
        self, columns: Ints, estimates: Floats, strides: Floats, reach: float, steps: int
    ) -> Floats:
        """Return each column's signed roots, from ``steps`` strides below its estimate to above."""
        held = np.repeat(columns, 2)
        signed = np.resize([-1, 1], len(held)) * strides[held]
        # The intercept's two walks need a design of their own, so they form a batch by themselves.
        first = 2 if self.intercept and 0 in held else 0
        size = max(1, _BATCH_CELLS // max(1, len(self.y)))
        cuts = sorted({0, *range(first, len(held), size), len(held)})
        batches = [(held[a:b], estimates[held[a:b]], signed[a:b]) for a, b in pairwise(cuts)]
        found = run_jobs(partial(self._walk, reach, steps), batches, label="Profiling")
        roots = np.vstack([np.empty((0, steps)), *found])
        return np.hstack([-roots[::2, ::-1], np.zeros((len(columns), 1)), roots[1::2]])

    @cached_property
    def _centred(self) -> WeightedDesign:
        return WeightedDesign(self.columns.copy(), self.intercept)

    def _walk(self, reach: float, steps: int, walks: _Walks) -> Floats:
        """Return the root of the scaled rise in deviance at each step; NaN after a walk ends."""
        held, start, stride = walks
        masks = self.kept & (np.arange(len(self.kept)) != held[:, None])
        if self.intercept and held[0] == 0:
            design, masks = WeightedDesign(self.columns[1:], False), masks[:, 1:]
            fixed = self.columns[held]
        else:
            design, fixed = self._centred, self._centred.columns[held]
        roots = np.full((len(held), steps), np.nan)
        live, eta = np.arange(len(held)), np.tile(self.eta, (len(held), 1))
        for step in range(steps):
            values = start[live] + (step + 1) * stride[live]
            response = Response(self.y, self.weights, self.offset + values[:, None] * fixed[live])
            fit = irls(design, masks[live], self.family, response, eta)
            usable = fit.converged | follows_r()
            rise = np.where(usable, fit.deviance - self.deviance, np.nan) / self.dispersion
            roots[live, step] = np.sqrt(np.maximum(rise, 0.0))
            going = roots[live, step] < reach
            if not going.any():
                break
            live, eta = live[going], fit.eta[going]
        return roots


def _invert(roots: Floats, quantiles: Floats) -> Floats:
    """Smooth the profile onto a grid three times as fine, and read off the quantiles' steps."""
    known = np.isfinite(roots)
    if known.sum() < 2:
        return np.full(len(quantiles), np.nan)
    steps, roots = np.arange(len(roots), dtype=float)[known] - len(roots) // 2, roots[known]
    grid = np.linspace(steps[0], steps[-1], 3 * len(steps))
    smooth = spline(steps, roots, grid)
    order = np.argsort(smooth, kind="stable")
    return np.interp(quantiles, smooth[order], grid[order], left=np.nan, right=np.nan)
