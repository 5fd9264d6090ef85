"""The exact best subsets of a linear model's terms, from the triangular factor of ``[X y]``.

The fast search (`branch_bound`) needs an inverse, which aliased or nearly aliased columns would
spoil. The terms behind such columns are therefore decided first, here, by orthogonal
transformations alone, until what is left is well conditioned or small enough to list.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.linear.least_squares import solve
from modsel.numerics.linear.triangle import triangle_of
from modsel.numerics.search.branch_bound import BranchAndBound
from modsel.numerics.search.leaderboard import Leaderboard
from modsel.numerics.search.subset_tree import system_of

FEW_SUBSETS = 512  # so few are quicker to measure one by one
LARGEST_INFLATION = 1e6  # variance inflation up to which the inverse keeps about ten digits


class _Reduced(NamedTuple):
    """The free terms, as unit columns from which the held terms are projected out."""

    rank: int  # of the held terms
    widths: Ints
    triangle: Floats  # the factor of those columns and the response
    floors: Floats  # what must be left of each column for it to count as well conditioned


@dataclass(frozen=True, slots=True)
class SubsetSearch:
    """Fills a leaderboard with subsets of a linear model's terms.

    Parameters
    ----------
    factor
        Any matrix with the cross-products of ``[X y]``.
    floors
        The length that each column of X must add to the others, not to be aliased.
    owner
        The term of each column of X; -1 for a column that every subset has.
    needs
        ``needs[i, j]`` says that term i may be kept only with term j, directly or not.
    forced
        The terms that every subset holds, with their needs.
    measure
        Gives the residual sum of squares and the rank for each row of a mask over the terms.
    board
        Takes the subsets that are found.
    """

    factor: Floats
    floors: Floats
    owner: Ints
    needs: Bools
    forced: Bools
    measure: Callable[[Bools], tuple[Floats, Ints]]
    board: Leaderboard

    def run(self) -> Iterator[float]:
        """Search, yielding guesses at the share done: below 1 until the end."""
        held = self.forced
        stack, done = [(held, ~held, 1.0)], 0.0
        while stack:
            held, free, share = stack.pop()
            outcome = self._examine(held, free)
            if isinstance(outcome, int):
                if share == 1:
                    self._climb(held)
                term = np.arange(len(held)) == outcome
                keeping = held | term | self.needs[outcome]
                stack.append((keeping, free & ~keeping, share / 2))
                stack.append((held, free & ~term & ~self.needs[:, outcome], share / 2))
            else:
                if outcome is not None:
                    for part in outcome.run(self.board):
                        yield min(done + share * part, 0.999)
                done += share
            yield min(done, 0.999) if stack else 1.0

    def _examine(self, held: Bools, free: Bools) -> BranchAndBound | int | None:
        """Return the fast search of these subsets, or a term to decide first, or None if done."""
        terms, size = np.flatnonzero(free), int(held.sum())
        if size > self.board.max_terms:
            return None
        counts = range(min(len(terms), self.board.max_terms - size) + 1)
        if sum(comb(len(terms), count) for count in counts[:11]) <= FEW_SUBSETS:
            additions = _subsets_of(len(terms), counts[-1])
            masks = np.tile(held, (len(additions), 1))
            masks[:, terms] = additions
            self._measure(masks)
            return None

        rank, widths, triangle, floors = self._reduce(held, free)
        if triangle[-1, -1] ** 2 >= self.board.limits()[size:, rank:].max():
            return None
        left = np.abs(triangle.diagonal()[:-1])
        owner = np.repeat(terms, widths)
        if (left <= floors).any():
            return int(owner[(left <= floors).argmax()])
        system = system_of(triangle, len(floors))
        strain = system.diagonal()[:-1] * floors**2
        if (strain >= 1).any():
            return int(owner[strain.argmax()])
        return BranchAndBound(system, terms, widths, self.needs, held, rank)

    def _reduce(self, held: Bools, free: Bools) -> _Reduced:
        """Project out the held terms, and from each free term the terms that it needs.

        No subset has a term without its needs, so this changes no fit. It sheds the columns of
        an interaction's empty cells, and most of its correlation with its main effects.
        """
        factor, owner = self.factor, self.owner
        always = np.append(held, True)[owner]
        basis = _orthonormal(factor[:, :-1][:, always], self.floors[always])[0]
        rest = factor - basis @ (basis.T @ factor)
        lengths = np.linalg.norm(rest[:, :-1], axis=0)
        usable = np.append(free, False)[owner] & (lengths > self.floors)
        unit = rest[:, :-1] / np.where(usable, lengths, 1.0)
        candidates = usable.copy()
        several = np.bincount(owner[usable], minlength=len(held)) > 1
        for term in np.flatnonzero(several | (self.needs & ~held).any(axis=1)):
            own = np.flatnonzero(candidates & (owner == term))
            needed = np.flatnonzero(candidates & self.needs[term][owner])
            columns = np.concatenate([needed, own])
            spanning, kept, left = _orthonormal(rest[:, columns], self.floors[columns])
            mine = kept >= len(needed)
            usable[own] = False
            own = columns[kept[mine]]
            usable[own], unit[:, own], lengths[own] = True, spanning[:, mine], left[mine]
        columns = np.flatnonzero(usable)
        columns = columns[np.argsort(owner[columns], kind="stable")]
        return _Reduced(
            basis.shape[1],
            np.bincount(owner[columns], minlength=len(held))[free],
            triangle_of(np.column_stack([unit[:, columns], rest[:, -1]])),
            np.maximum(LARGEST_INFLATION**-0.5, 10 * self.floors[columns] / lengths[columns]),
        )

    def _climb(self, held: Bools) -> None:
        """Offer the subsets of forward selection, which unlike elimination needs no inverse."""
        masks = held[None]
        while len(masks) and masks[0].sum() <= self.board.max_terms:
            scores = self._measure(masks)
            if not np.isfinite(scores).any():
                return
            held = masks[scores.argmin()]
            addable = ~held & ~(self.needs @ ~held)
            masks = held | np.eye(len(held), dtype=bool)[addable]

    def _measure(self, masks: Bools) -> Floats:
        """Offer those subsets that have what they need, and return their scores."""
        masks = masks[~(masks @ self.needs & ~masks).any(axis=1)]
        if not len(masks):
            return np.empty(0)
        rss, rank = self.measure(masks)
        self.board.offer(masks, rss, rank)
        return self.board.objective.score(rss, rank)


@lru_cache(maxsize=64)
def _subsets_of(terms: int, most: int) -> Bools:
    """Return a mask for each subset of at most so many terms, the smallest first."""
    subsets = [list(held) for size in range(most + 1) for held in combinations(range(terms), size)]
    masks = np.zeros((len(subsets), terms), dtype=bool)
    for mask, held in zip(masks, subsets, strict=True):
        mask[held] = True
    return masks


def _orthonormal(columns: Floats, floors: Floats) -> tuple[Floats, Ints, Floats]:
    """Return a basis, the columns that add to the earlier ones, and the length that each adds."""
    kept: Ints = np.arange(columns.shape[1])
    basis, triangle = np.linalg.qr(columns)
    if len(triangle) < len(kept) or (np.abs(triangle.diagonal()) <= floors).any():
        kept = solve(triangle_of(np.column_stack([columns, np.zeros(len(columns))])), floors).kept
        basis, triangle = np.linalg.qr(columns[:, kept])
    return basis, kept, np.abs(triangle.diagonal())
