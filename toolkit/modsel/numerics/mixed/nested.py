"""Eliminating the intercepts of nested groupings, a level at a time, from the groups' means.

Notes
-----
Let θ be a level's variance. A group whose mean has the weight E before its own effect is allowed
for keeps the share N = 1 / (1 + θE) of it. The group above has the sum of those weights, and the
weighted mean of those means. The deviations from that mean add to D'V⁻¹D, so nothing is subtracted.

Arrays have the axes (problem, group, column), and the innermost level comes first.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.mixed.effects import BATCH_CELLS, Eliminated, Sums, Term
from modsel.numerics.mixed.one_factor import OneFactor
from modsel.numerics.mixed.several_factors import SeveralEliminated, SeveralFactors


class _Link(NamedTuple):
    """Each group's parent in the next level, the groups by parent, and each parent's first."""

    parents: Ints
    order: Ints
    starts: Ints

    def totals(self, values: Floats) -> Floats:
        return np.add.reduceat(values.take(self.order, axis=1), self.starts, axis=1)


def links_of(terms: Sequence[Term]) -> list[_Link] | None:
    """Link each level to the next, or return None unless they are nested and have one effect."""
    links = []
    for inner, outer in pairwise(terms):
        if len(inner.columns) > 1 or not np.array_equal(inner.columns, outer.columns):
            return None
        parents = np.zeros(inner.groups, np.intp)
        parents[inner.codes] = outer.codes
        counts = np.bincount(parents, minlength=outer.groups)
        if not (counts.all() and np.array_equal(parents[inner.codes], outer.codes)):
            return None
        links.append(_Link(parents, np.argsort(parents), counts.cumsum() - counts))
    return links


class Nested(SeveralFactors):
    """Groupings of which each lies within the next."""

    def __init__(self, terms: Sequence[Term], sizes: tuple[int, ...], links: list[_Link]) -> None:
        super().__init__(terms, sizes)
        self.links, self.first = links, OneFactor(terms[:1], sizes[:1])

    def sums(self, totals: Sequence[Floats], products: Floats) -> Sums:
        """``between`` holds the means of the innermost groups."""
        between, within = self.first.sums(totals, products)
        means = self.first.coordinates(between.swapaxes(0, 1))[0]
        return Sums(np.ascontiguousarray(means.mT), within)

    def remainder(self, data: Floats) -> Floats:
        return self.first.remainder(data)

    def eliminate(self, factors: Floats, sums: Sums) -> Eliminated:
        return _NestedEliminated(self, factors, sums)

    def batch(self, width: int) -> int:
        return BATCH_CELLS // (len(self.terms) * self.starts[-1] * max(width, len(self.terms))) + 1


class _Level(NamedTuple):
    """θ, and each group's E, N and EN."""

    variance: Floats
    before: Floats
    share: Floats
    weight: Floats


class _NestedEliminated(SeveralEliminated):
    effects: Nested

    def __init__(self, effects: Nested, factors: Floats, sums: Sums) -> None:
        self.effects, self._levels = effects, list[_Level]()
        before, variances = effects.first.products[0, :, :, None], np.vecdot(factors, factors)
        self.log_determinant = np.zeros(len(factors))
        for variance, link in zip(
            variances.T[..., None, None], [*effects.links, None], strict=True
        ):
            share = 1 / (1 + variance * before)
            self.log_determinant -= np.log(share).sum(axis=(1, 2))
            self._levels.append(level := _Level(variance, before, share, before * share))
            before = link.totals(level.weight) if link else before
        self._own_means, self.products = self._means(sums.between), sums.within
        for depth, (level, means) in enumerate(zip(self._levels, self._own_means, strict=True)):
            if depth < len(effects.links):
                means = means - self._own_means[depth + 1].take(effects.links[depth].parents, 1)
            self.products = self.products + (level.weight * means).mT @ means

    def _means(self, innermost: Floats) -> list[Floats]:
        """Return the means of every level."""
        means = [innermost]
        for (level, above), link in zip(pairwise(self._levels), self.effects.links, strict=True):
            means.append(link.totals(level.weight * means[-1]) / np.maximum(above.before, 1e-300))
        return means

    def _scores(self, means: list[Floats]) -> Floats:
        """From the top down, weigh what the predicted effects above a group leave of its mean."""
        scores, predicted = [], np.zeros(())
        for depth in reversed(range(len(means))):
            level = self._levels[depth]
            scores.append(level.weight * (means[depth] - predicted))
            if depth:
                predicted = predicted + level.variance * scores[-1]
                predicted = predicted.take(self.effects.links[depth - 1].parents, axis=1)
        return np.concatenate(scores[::-1], axis=1)

    def all_scores(self) -> Floats:
        return self._scores(self._own_means)

    def times(self, columns: Floats) -> Floats:
        """P times some effects is the scores of the response that those effects would make."""
        batch, count, height, width = columns.shape
        effects = columns.swapaxes(1, 2).reshape(batch, height, -1)
        made = effects[:, self.effects.spans[-1]]
        for span, link in zip(self.effects.spans[-2::-1], self.effects.links[::-1], strict=True):
            made = effects[:, span] + made.take(link.parents, axis=1)
        return self._scores(self._means(made)).reshape(batch, height, count, width).swapaxes(1, 2)

    @cached_property
    def _derivatives(self) -> tuple[Floats, Floats]:
        """The gradient and Hessian of log|V|. Those of each E are carried up with it."""
        batch, size = len(self.log_determinant), len(self._levels)
        gradient, hessian = np.zeros((batch, size)), np.zeros((batch, size, size))
        of_before = None
        for done, (variance, _, share, weight) in enumerate(self._levels, 1):
            pull, square = variance * share, share * share
            first, second = _chained(
                of_before, pull, weight, -pull * pull, square, -weight * weight
            )
            gradient[:, :done] += first.sum(axis=1)
            hessian[:, :done, :done] += second.sum(axis=1)
            if done < size:
                curved = -2 * pull * square, -2 * weight * square, 2 * weight * weight * weight
                first, second = _chained(of_before, square, -weight * weight, *curved)
                link = self.effects.links[done - 1]
                of_before = link.totals(first), link.totals(second)
        return gradient, hessian

    def traces(self) -> Floats:
        return self._derivatives[0]

    def curvature(self) -> Floats:
        return -self._derivatives[1]

    def covariance(self, first: Ints, second: Ints) -> Floats:
        starts, links = self.effects.starts, self.effects.links
        one, other = np.minimum(first, second), np.maximum(first, second)
        low, high = np.searchsorted(starts, [one[0], other[0]], "right") - 1
        one, other, total = one - starts[low], other - starts[high], np.zeros(len(one))
        # What is left of each effect's weight, as it passes up through the groups that hold it.
        left = self._levels[low].before[0, one, 0]
        for depth in range(low, high):
            left, one = left * self._levels[depth].share[0, one, 0], links[depth].parents[one]
        other_left = self._levels[high].weight[0, other, 0]
        left = left * self._levels[high].share[0, one, 0]
        total += (one == other) * left
        for link, level in zip(links[high:], self._levels[high + 1 :], strict=True):
            one, other, share = link.parents[one], link.parents[other], level.share[0, :, 0]
            left *= share[one]
            total -= (one == other) * level.variance[0, 0] * left * other_left
            other_left = other_left * share[other]
        inner, outer = self._levels[low].variance[0, 0], self._levels[high].variance[0, 0]
        return inner * ((first == second) - outer * total)


def _chained(
    of_e: tuple[Floats, Floats] | None, e: Floats, t: Floats, ee: Floats, et: Floats, tt: Floats
) -> tuple[Floats, Floats]:
    """Differentiate a function of E and θ in the earlier variances and θ, by the chain rule.

    ``of_e`` holds the derivatives of E. The other arguments are the function's partial derivatives.
    """
    if of_e is None:
        return t, tt[..., None]
    slope, curvature = of_e
    second = np.empty((*slope.shape[:2], slope.shape[2] + 1, slope.shape[2] + 1))
    second[..., :-1, :-1] = e[..., None] * curvature + (ee * slope)[..., None] * slope[:, :, None]
    second[..., -1, :-1] = second[..., :-1, -1] = et * slope
    second[..., -1, -1:] = tt
    return np.concatenate([e * slope, t], axis=2), second
