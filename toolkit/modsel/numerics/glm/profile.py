"""Profile likelihood limits for a GLM's coefficients, on R's grid and with its interpolation.

Each coefficient is held at a run of values on either side of its estimate while the others are
refitted. One such run is a walk, and a batch of walks takes its steps together. Where a
profile is so bent that the interpolated limits miss, they are solved for instead.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from modsel.errors import ModselError
from modsel.jobs import run_jobs
from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.glm.families import Family, Response
from modsel.numerics.glm.grouped import SparseDesign
from modsel.numerics.glm.irls import irls
from modsel.numerics.glm.level_profile import LevelProfile, suits_levels
from modsel.numerics.glm.nearby import Neighbourhood, suits
from modsel.numerics.glm.weighted import WeightedDesign
from modsel.numerics.rcompat.interpolation import spline
from modsel.numerics.search.results import slices

_STEPS_TO_REACH = 5
_MOST_STEPS = 9
_BATCH_CELLS = 65_536
#: So many rows × coefficients take a quarter of an hour by IRLS. Only a sparse design has more.
_MOST_REFITTED_CELLS = 1_000_000_000
#: The ratio of a profile's steepest step to its flattest, beyond which its limits are checked.
_MOST_BEND = 1.5
#: How far the root at a limit may be from its quantile: a 95% interval's level moves by 0.001.
_SLACK = 0.01
_MOST_DOUBLINGS = 10
#: A limit is solved for until its root, or a share of its bracket, is within this.
_PRECISION = 1e-6
_MOST_CHORDS, _MOST_TRIALS = 8, 28

#: The column that each walk holds, its starting value, and its stride.
_Walks = tuple[Ints, Floats, Floats]


@dataclass(frozen=True, kw_only=True)
class Profiler:
    """A finished fit: its uncentred columns and those of them that it kept, and where it ended."""

    columns: Floats | SparseDesign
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
        """Return a row of limits for each quantile; NaN where the profile does not reach it.

        Walks stop once the signed root of the deviance's rise has passed ``reach``.
        """
        limits = np.full((len(quantiles), len(estimates)), np.nan)
        strides = errors * (reach / _STEPS_TO_REACH)
        columns = np.flatnonzero(np.isfinite(estimates))
        profiles = self._trace(columns, estimates, strides, reach)
        for column, roots in zip(columns.tolist(), profiles, strict=True):
            found = estimates[column] + strides[column] * _invert(roots, quantiles)
            if np.isnan(found).any() or not _is_nearly_straight(roots):
                found = self._checked(column, estimates[column], errors[column], found, quantiles)
            limits[:, column] = found
        return limits

    def _trace(self, columns: Ints, estimates: Floats, strides: Floats, reach: float) -> Floats:
        """Return each column's signed roots, from its furthest step down to its furthest up."""
        held = np.repeat(columns, 2)
        signed = np.resize([-1, 1], len(held)) * strides[held]
        if isinstance(self.columns, SparseDesign):
            roots = self._walk_by_level(held, signed, reach)
        else:
            roots = self._walk_nearby(estimates, held, signed, reach)
        left = np.flatnonzero(np.isnan(roots[:, 0]))
        if (count := len(left) // 2) * len(self.y) > _MOST_REFITTED_CELLS:
            raise ModselError(
                f"To profile {count:,} coefficients, all {len(self.y):,} rows would be refitted "
                f"about ten times for each. The limit is {_MOST_REFITTED_CELLS:,} rows × "
                'coefficients. Use `confint(method="wald")`.'
            )
        roots[left] = self._walk_by_irls(estimates, held[left], signed[left], reach)
        return np.hstack([-roots[::2, ::-1], np.zeros((len(columns), 1)), roots[1::2]])

    def _walk_by_level(self, held: Ints, strides: Floats, reach: float) -> Floats:
        """Take all of a column's steps at once. A walk in which one fails is all NaN."""
        roots = np.full((len(held), _MOST_STEPS), np.nan)
        if not len(held) or self._by_level is None:
            return roots
        distances = np.outer(strides, np.arange(1, _MOST_STEPS + 1))
        for pair in slices(len(held), 2):
            rises = self._by_level.rises(held[pair.start], distances[pair].ravel())
            roots[pair] = np.sqrt(np.maximum(rises, 0.0)).reshape(2, -1)
        has_reached = roots >= reach
        is_past = has_reached.cumsum(axis=1) > has_reached
        roots[(np.isnan(roots) & ~is_past).any(axis=1, keepdims=True) | is_past] = np.nan
        return roots

    @cached_property
    def _by_level(self) -> LevelProfile | None:
        design, family = self.columns, self.family
        if not (isinstance(design, SparseDesign) and suits_levels(design, family)):
            return None
        return LevelProfile(design, self.kept, family, self._response, self.eta, self.dispersion)

    def _walk_nearby(self, estimates: Floats, held: Ints, strides: Floats, reach: float) -> Floats:
        """Take the steps with the fit's own curvature. A walk in which one fails is all NaN."""
        roots, response = np.full((len(held), _MOST_STEPS), np.nan), self._response
        if not (suits(self.family, response) and np.isfinite(estimates[self.kept]).all()):
            return roots
        design, coef = self._centred.on(self.kept), estimates[self.kept]
        # Each row gives one coefficient in terms of those of the centred columns.
        combinations = design.uncentre(np.eye(len(coef))).T
        centred = np.linalg.solve(combinations, coef).astype(float)
        if not (nearby := Neighbourhood.around(centred, design.columns, self.family, response)):
            return roots
        places, live = np.cumsum(self.kept)[held] - 1, np.arange(len(held))
        for step in range(_MOST_STEPS):
            values = estimates[held[live]] + (step + 1) * strides[live]
            deviance = nearby.holding(combinations[places[live], None], values[:, None]).deviance
            roots[live, step] = np.sqrt(np.maximum((deviance - self.deviance) / self.dispersion, 0))
            roots[live[np.isnan(deviance)]] = np.nan
            if not len(live := live[roots[live, step] < reach]):
                break
        return roots

    def _walk_by_irls(self, estimates: Floats, held: Ints, signed: Floats, reach: float) -> Floats:
        # The intercept's walks need a design of their own, so they form a batch by themselves.
        first = int(np.count_nonzero(held == 0)) if self.intercept else 0
        size = max(1, _BATCH_CELLS // max(1, len(self.y)))
        cuts = sorted({0, *range(first, len(held), size), len(held)})
        batches = [(held[a:b], estimates[held[a:b]], signed[a:b]) for a, b in pairwise(cuts)]
        found = run_jobs(partial(self._walk, reach), batches, label="Profiling")
        return np.vstack([np.empty((0, _MOST_STEPS)), *found])

    @property
    def _response(self) -> Response:
        return Response(
            self.y, self.weights, self.offset if isinstance(self.offset, np.ndarray) else None
        )

    def _walk(self, reach: float, walks: _Walks) -> Floats:
        """Return the root at each step; NaN after a walk ends."""
        held, start, stride = walks
        roots = np.full((len(held), _MOST_STEPS), np.nan)
        live, eta = np.arange(len(held)), np.tile(self.eta, (len(held), 1))
        for step in range(_MOST_STEPS):
            values = start[live] + (step + 1) * stride[live]
            roots[live, step], eta = self._refit(held[live], values, eta)
            going = roots[live, step] < reach
            if not going.any():
                break
            live, eta = live[going], eta[going]
        return roots

    def _refit(self, held: Ints, values: Floats, starts: Floats) -> tuple[Floats, Floats]:
        """Hold columns at values. Return the scaled deviance's rises, as roots, and the fits."""
        masks = self.kept & (np.arange(len(self.kept)) != held[:, None])
        design: WeightedDesign
        if isinstance(self.columns, SparseDesign):
            design, fixed = self.columns, self.columns.times((self.kept & ~masks).astype(float))
        elif self.intercept and held[0] == 0:
            design, masks, fixed = self._without_intercept, masks[:, 1:], self.columns[held]
        else:
            design, fixed = self._centred, self._centred.columns[held]
        response = Response(self.y, self.weights, self.offset + values[:, None] * fixed)
        fit = irls(design, masks, self.family, response, starts)
        rise = fit.deviance - self.deviance
        if not self.family.conventions.as_r:
            with np.errstate(invalid="ignore", divide="ignore"):
                rise += self.family.left_out(response, fit.mu) - self._left_out
            rise[~fit.converged] = np.nan
        return np.sqrt(np.maximum(rise / self.dispersion, 0.0)), fit.eta

    @cached_property
    def _left_out(self) -> Floats | float:
        return self.family.left_out(self._response, self.family.link.inverse(self.eta))

    @cached_property
    def _centred(self) -> WeightedDesign:
        return WeightedDesign(np.array(self.columns), self.intercept)

    @cached_property
    def _without_intercept(self) -> WeightedDesign:
        return WeightedDesign(np.asarray(self.columns)[1:], False)

    def _checked(
        self, column: int, estimate: float, error: float, limits: Floats, quantiles: Floats
    ) -> Floats:
        """Solve for a column's missing limits, and for all of them if a refit at one disagrees."""
        excesses = [self._excess(column, estimate, abs(quantile)) for quantile in quantiles]
        agree = all(
            np.isnan(limit) or abs(excess(limit - estimate)) <= _SLACK
            for excess, limit in zip(excesses, limits, strict=True)
        )
        caution = None if agree else "R's profile takes steps too long to place its limits."
        if self.family.conventions.follows_r(caution):
            return limits
        if self.family.link.name == "cauchit":
            # The Cauchy link's likelihood can have many local maxima, so no refit can check it.
            return limits if agree else np.full(len(limits), np.nan)
        checked = limits.copy()
        for side in np.flatnonzero(np.isnan(limits) | (not agree)).tolist():
            quantile = quantiles[side]
            checked[side] = estimate + _solve(excesses[side], error * quantile, abs(quantile))
        return checked

    def _excess(self, column: int, estimate: float, target: float) -> Callable[[float], float]:
        """Return a function from a distance off the estimate to its root less ``target``."""
        with np.errstate(all="ignore"):
            afresh = self.family.link(self.family.start(Response(self.y, self.weights)))
        # How the linear predictor moves with the distance, by the latest refit within the target.
        drift = self.eta / (estimate or 1.0)

        def excess(distance: float) -> float:
            nonlocal drift
            if self._by_level:
                (rise,) = self._by_level.rises(column, np.array([distance]))
                if np.isfinite(rise):
                    return float(max(rise, 0.0) ** 0.5) - target
            # Few rows can give several local fits, and starts from which IRLS fails.
            starts = np.array([self.eta + distance * drift, self.eta, afresh])
            roots, eta = self._refit(np.full(3, column), np.full(3, estimate + distance), starts)
            best = np.nan_to_num(roots, nan=np.inf).argmin()
            if roots[best] < target and distance:
                drift = (eta[best] - self.eta) / distance
            return float(roots[best]) - target

        return excess


def _is_nearly_straight(roots: Floats) -> bool:
    """Tell whether a profile is so near a line that interpolating it is safe."""
    rises = np.diff(roots[np.isfinite(roots)])
    return len(rises) > 3 and bool(rises.max() < _MOST_BEND * rises.min())


def _solve(excess: Callable[[float], float], guess: float, target: float) -> float:
    """Find the distance, in the direction of ``guess``, at which ``excess`` rises to 0, or NaN.

    It starts from ``-target``, and is nearly straight, so that chords soon find its root.
    """
    near, far, below = 0.0, guess, -target
    for _ in range(_MOST_DOUBLINGS):
        if not (above := excess(far)) < 0:
            break
        near, far, below = far, 2 * far, above
    else:
        above = np.nan
    tolerance, pulls, side = _PRECISION * abs(far - near), [below, above], -1
    for step in range(_MOST_TRIALS):
        # A refit past the end of the link's range has no value, and counts as far. Nor do chords
        # find a jump. The bracket is then halved.
        by_chord = np.isfinite(pulls[1]) and step < _MOST_CHORDS
        middle = near + (far - near) * (pulls[0] / (pulls[0] - pulls[1]) if by_chord else 0.5)
        if abs(found := excess(middle)) < _PRECISION:
            return middle
        if side == (side := int(not found < 0)):
            # The Illinois rule: an end that stays put twice has its pull on the chord halved.
            pulls[1 - side] /= 2
        pulls[side] = found
        near, far, below = (near, middle, below) if side else (middle, far, found)
        if abs(far - near) <= tolerance:
            break
    return near if below > -_SLACK else np.nan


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
