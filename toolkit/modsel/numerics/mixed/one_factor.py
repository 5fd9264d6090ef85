"""Eliminating the effects of one grouping factor, from a few sums for each group.

Notes
-----
A group's columns are Z = QR with orthonormal Q. With B = Q'D and Ω = (I + RΨR')⁻¹, the group adds
B'ΩB to the cross-products within groups. Nothing is subtracted, so a large variance between groups
costs no accuracy.

Groups are the last axis of every array, so that each operation is one long loop.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property

import numpy as np

from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.linear.triangle import triangle_of
from modsel.numerics.mixed.effects import (
    BATCH_CELLS,
    Effects,
    Eliminated,
    Slopes,
    Sums,
    Term,
    paired,
)
from modsel.numerics.mixed.groups import group_products

#: With fewer groups, finding those that are alike takes longer than it saves.
_WORTH_POOLING = 100


class OneFactor(Effects):
    """The effects of a single grouping."""

    def __init__(self, terms: Sequence[Term], sizes: tuple[int, ...]) -> None:
        super().__init__(terms, sizes)
        (self.term,) = terms
        #: Each group's Z'Z.
        self.products = group_products(*self.term, self.intercepts[0])
        self.roots, self._reciprocals = _roots(self.products)
        #: How many groups each one stands for, which is 1 unless ``condensed`` has pooled them.
        self.copies = np.ones(self.term.groups)

    def coordinates(self, totals: Floats, groups: Ints | slice = slice(None)) -> Floats:
        """Turn Z'D into Q'D, in place, for all groups or else for one listed for each entry."""
        for i, total in enumerate(totals):
            for j in range(i):
                total -= self.roots[j, i, groups] * totals[j]
            total *= self._reciprocals[i, groups]
        return totals

    def sums(self, totals: Sequence[Floats], products: Floats) -> Sums:
        between = paired(self.coordinates(totals[0]), len(products))
        return Sums(between, products - (between @ between.mT).sum(axis=1))

    def remainder(self, data: Floats) -> Floats:
        codes, left = self.term.codes, data.copy()
        basis = self.coordinates(self.term.columns.copy(), codes)
        for column, parts in zip(basis, self.coordinates(self.term.totals(data)), strict=True):
            left -= column * parts[:, codes]
        return left

    def eliminate(self, factors: Floats, sums: Sums) -> "OneEliminated":
        return OneEliminated(self, factors, sums)

    def batch(self, width: int) -> int:
        size = self.parameters.size
        return BATCH_CELLS // (size * max(width, size) * max(len(self.copies), size * width)) + 1

    def condensed(self, sums: Sums) -> tuple[Effects, Sums]:
        """Pool the groups that have the same design, such as those of one size."""
        size, width, count = sums.between.shape[1:]
        if count < _WORTH_POOLING:
            return self, sums
        _, kinds, counts = np.unique(
            self.roots.reshape(-1, count), axis=1, return_inverse=True, return_counts=True
        )
        kinds, kept = kinds.ravel(), size * width
        between, copies = sums.between.copy(), self.copies.copy()
        for kind in np.flatnonzero(counts > kept):
            members = np.flatnonzero(kinds == kind)
            triangle = triangle_of(between[..., members].reshape(kept, -1).T)
            between[..., members[:kept]] = triangle.T.reshape(size, width, kept)
            copies[members[:kept]], copies[members[kept:]] = len(members) / kept, 0.0
        smaller, used = copy(self), np.flatnonzero(copies)
        smaller.roots, smaller.copies = self.roots.take(used, axis=-1), copies[used]
        return smaller, Sums(between.take(used, axis=-1), sums.within)


class OneEliminated(Eliminated):
    def __init__(self, effects: OneFactor, factors: Floats, sums: Sums) -> None:
        self.effects, self.factors, self.sums = effects, factors, sums
        spread = factors.mT[:, None] @ effects.roots
        self.shrinkage, logs = _inverse_of_one_plus(np.einsum("bikg,bjkg->bijg", spread, spread))
        self.log_determinant = logs @ effects.copies

    @cached_property
    def products(self) -> Floats:  # type: ignore[override]
        between, within = self.sums
        if len(between) == 1 and len(self.shrinkage) > 2 * between.shape[2]:
            # Many problems weigh the same products of each group, so those are formed once.
            pairs = np.einsum("img,jng->ijgmn", between[0], between[0]).reshape(-1, within.size)
            added = self.shrinkage.reshape(-1, len(pairs)) @ pairs
            return within + added.reshape(-1, *within.shape[1:])
        shrunk = np.einsum("bijg,bjmg->bimg", self.shrinkage, between)
        return within + (shrunk @ between.mT).sum(axis=1)

    @cached_property
    def pulled(self) -> Floats:
        """R'Ω."""
        return np.einsum("iag,bijg->bajg", self.effects.roots, self.shrinkage)

    @cached_property
    def blocks(self) -> Floats:
        """Each group's block of P."""
        return np.einsum("bajg,jcg->bacg", self.pulled, self.effects.roots)

    def group_scores(self) -> Floats:
        return np.einsum("baig,bimg->bamg", self.pulled, self.sums.between)

    def slopes(self, transform: Floats, *, whole: bool, fixed: bool) -> Slopes:
        directions, plain = self.effects.parameters.directions, self.group_scores()
        scores = (transform if whole else transform[:, :, -1:]).mT[:, None] @ plain
        batch, size, rows, count = scores.shape
        flat = scores.reshape(batch, -1, count)
        pairs = flat @ (flat if whole else plain.reshape(len(plain), -1, count)).mT
        if not whole:
            pairs = pairs.reshape(batch, size**2, -1) @ transform
        pairs = pairs.reshape(batch, size, rows, size, -1).swapaxes(2, 3)
        forms = directions @ pairs.reshape(batch, size**2, -1)
        forms = forms.reshape(batch, len(directions), rows, -1)
        last, others = scores[:, :, -1], scores[:, :, :-1]
        response = self.contract(last[:, None] * last[:, :, None])
        if not fixed:
            return Slopes(self.traces(), forms, response, np.zeros_like(response))
        outer = np.einsum("bajg,bcjg->bacg", others, others)
        return Slopes(self.traces(), forms, response, self.contract(outer))

    def traces(self) -> Floats:
        totals = self.blocks @ self.effects.copies
        return totals.reshape(len(totals), -1) @ self.effects.parameters.directions.T

    def curvature(self) -> Floats:
        return self.contract(self.blocks * self.effects.copies)

    def contract(self, blocks: Floats) -> Floats:
        """Sum the trace of E_k P E_l X over the groups, given each group's symmetric X."""
        batch, size = blocks.shape[:2]
        flat = (batch, size**2, -1)
        fourth = blocks.reshape(flat) @ self.blocks.reshape(len(self.blocks), size**2, -1).mT
        fourth = fourth.reshape(batch, size, size, size, size).swapaxes(2, 3).reshape(flat)
        directions = self.effects.parameters.directions
        return directions @ fourth @ directions.T

    def scores(self) -> Floats:
        scores = self.group_scores()[0]
        return scores.mT.reshape(-1, scores.shape[1])

    def conditional(self, blocks: Floats) -> Floats:
        """Return each group's Ψ - ΨPΨ in the first problem, given its block of P."""
        relative = self.factors[0] @ self.factors[0].T
        return relative[:, :, None] - relative @ np.tensordot(relative, blocks[0], 1)

    @cached_property
    def _conditional(self) -> Floats:
        return self.conditional(self.blocks)

    def covariance(self, first: Ints, second: Ints) -> Floats:
        count = self.effects.term.groups
        return self._conditional[first // count, second // count, first % count]


def _roots(products: Floats) -> tuple[Floats, Floats]:
    """Return each group's R, and the reciprocals of its diagonal; 0 where a group lacks rank."""
    size, _, count = products.shape
    roots, reciprocals = np.zeros((size, size, count)), np.zeros((size, count))
    for i in range(size):
        row = products[i, i:]
        if i:
            row = row - np.einsum("kg,kjg->jg", roots[:i, i], roots[:i, i:])
        own = row[0] > 1e-14 * products[i, i]
        reciprocals[i] = own / np.sqrt(np.where(own, row[0], 1.0))
        roots[i, i:] = row * reciprocals[i]
    return roots, reciprocals


def _inverse_of_one_plus(matrices: Floats) -> tuple[Floats, Floats]:
    """Invert I + A for every group, and return the log-determinants too.

    An intercept, or an intercept and a slope, have a formula. More effects are swept out in turn.
    """
    size = matrices.shape[1]
    if size == 1:
        return 1 / (1 + matrices), np.log1p(matrices[:, 0, 0])
    if size == 2:
        (first, shared), (_, second) = matrices.transpose(1, 2, 0, 3)
        # Rounding must not make the determinant of A negative.
        determinant = np.maximum(first * second - shared**2, 0.0) + first + second + 1
        inverse = np.empty_like(matrices)
        inverse[:, 0, 0], inverse[:, 1, 1] = second + 1, first + 1
        inverse[:, 0, 1] = inverse[:, 1, 0] = -shared
        inverse /= determinant[:, None, None]
        return inverse, np.log(determinant)
    pivots = np.empty((size, len(matrices), matrices.shape[-1]))
    for i, pivot in enumerate(pivots):
        # Rounding must not take a pivot below 1, its least possible value.
        np.maximum(matrices[:, i, i] + 1, 1.0, out=pivot)
        column = matrices[:, i]
        ratios = column / pivot[:, None]
        matrices -= column[:, None] * ratios[:, :, None]
        matrices[:, i] = matrices[:, :, i] = ratios
        matrices[:, i, i] = -1 / pivot
    return np.negative(matrices, out=matrices), np.log(pivots).sum(axis=0)
