"""Branch and bound over well-conditioned terms, a batch of nodes at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.search.leaderboard import Leaderboard
from modsel.numerics.search.subset_tree import Nodes, Tree

_FIRST_BATCH = 64
BATCH_VALUES = 1 << 17  # keeps a batch in the cache, and the waiting nodes to 4 MB a level
_WORTH_BOUNDING = 12  # fewer nodes than this are cheaper to split than to bound
_MOST_UNBOUNDED = 6  # but not for more levels than this


class BranchAndBound:
    """The search among the subsets that hold some terms for sure and may hold some others.

    Parameters
    ----------
    system
        ``[[H, b], [b', -rss]]`` for the columns of the free terms, in the model with them all.
    free, widths
        The numbers of the free terms, and how many columns each has.
    needs
        For all terms: ``needs[i, j]`` says that i may be kept only with j.
    held, rank
        The terms that every subset holds, and the rank of the model with no others.
    """

    def __init__(
        self, system: Floats, free: Ints, widths: Ints, needs: Bools, held: Bools, rank: int
    ) -> None:
        self._system, self._terms, self._widths = system, free, widths
        self._needs, self._held, self._rank = needs[free][:, free], held, rank

    def run(self, board: Leaderboard) -> Iterator[float]:
        """Search, yielding now and then a guess at the share done.

        The subsets that backward elimination passes through set the first limits, which settle the
        strongest terms. Each sweep then carries a batch down to the leaves. Where it outgrows its
        allowance, the less promising nodes wait at their level. The first sweeps are narrow, to
        find good subsets early. Crowded levels are served from the bottom up, to bound the memory.
        """
        order, path_rss = eliminate(self._system, self._widths, self._needs)
        self._offer(board, np.argsort(order) < np.arange(len(order) + 1)[:, None], path_rss)
        certain = self._certain(board.limits())
        self._hold(certain, order[~certain[order]])
        tree = self._tree = Tree(self._system[None], self._widths.tolist(), self._needs)
        self._aim(board)
        waiting = {0: (tree.roots(), 1.0)}
        allowance = _FIRST_BATCH * board.contests

        def room(level: int) -> int:
            return max(1, min(allowance, BATCH_VALUES // (tree.columns(level) + 4) ** 2))

        while waiting:
            crowded = [level for level, (pool, _) in waiting.items() if pool.number >= room(level)]
            leaves = self._sweep(waiting, max(crowded, default=min(waiting)), room)
            if leaves is not None and self._offer(board, leaves.kept, leaves.rss):
                self._aim(board)
            allowance = min(4 * allowance, BATCH_VALUES)
            if waiting:
                yield 1.0 - sum(share for _, share in waiting.values())

    def _certain(self, limits: Floats) -> Bools:
        """Mark the terms that are so strong that no good subset lacks them, with their needs.

        Each such term leaves the others less room, as it too must be paid for.
        """
        system, widths, size = self._system, self._widths, int(self._held.sum())
        costs = np.zeros(len(widths))
        rises = system[-1, :-1] ** 2 / system.diagonal()[:-1]
        np.maximum.at(costs, np.repeat(np.arange(len(widths)), widths), rises)
        order = np.argsort(-costs)
        loosest = np.maximum.accumulate(limits[::-1], axis=0)[::-1]
        ranks = self._rank + widths[order].cumsum() - widths[order]
        room = loosest[size + np.arange(len(order)), ranks] + system[-1, -1]
        certain = np.empty(len(order), bool)
        certain[order] = np.logical_and.accumulate(costs[order] >= room)
        return certain | certain @ self._needs

    def _hold(self, certain: Bools, others: Ints) -> None:
        """Put some terms into every subset, and the others into the given order."""
        self._held = self._held.copy()
        self._held[self._terms[certain]] = True
        self._rank += int(self._widths @ certain)
        owner = np.repeat(np.arange(len(certain)), self._widths)
        columns = np.append((others[:, None] == owner).nonzero()[1], -1)
        self._system, self._needs = (
            self._system[columns][:, columns],
            self._needs[others][:, others],
        )
        self._terms, self._widths = self._terms[others], self._widths[others]

    def _sweep(
        self, waiting: dict[int, tuple[Nodes, float]], first: int, room: Callable[[int], int]
    ) -> Nodes | None:
        tree = self._tree
        (nodes, share), bounded = waiting.pop(first), first
        for level in range(first, tree.depth):
            if level in waiting:
                pool, pool_share = waiting.pop(level)
                nodes, share = nodes.join(pool), share + pool_share
            due = nodes.number >= _WORTH_BOUNDING or level >= bounded + _MOST_UNBOUNDED
            if due and tree.columns(level):
                bounded = level
                nodes, gaps, complete = tree.bound(nodes, level)
                alive = (gaps > 0).nonzero()[0]
                if complete:
                    return tree.drop_rest(nodes.take(alive), level)
                if len(alive) > (most := room(level)):
                    alive, later = np.split(alive[np.argsort(-gaps[alive])], [most])
                    postponed = share * len(later) / (most + len(later))
                    waiting[level], share = (nodes.take(later), postponed), share - postponed
                    nodes = nodes.take(alive)
            if not nodes.number:
                return None
            nodes = tree.split(nodes, level)
        return nodes

    def _aim(self, board: Leaderboard) -> None:
        size, rank = self._held.sum() + self._tree.depth, self._rank + self._widths.sum()
        self._tree.aim(board.limits()[None], board.column_price(), int(size), int(rank))

    def _offer(self, board: Leaderboard, kept: Bools, rss: Floats) -> bool:
        masks = np.tile(self._held, (len(kept), 1))
        masks[:, self._terms] = kept
        return board.offer(masks, rss, self._rank + kept @ self._widths)


def eliminate(system: Floats, widths: Ints, needs: Bools) -> tuple[Ints, Floats]:
    """Drop the term that costs least per column, again and again, but none that another needs.

    Return the terms, last dropped first, and the residual sums of the first 0, 1, ... of them.
    """
    system = system.copy()
    edges = [0, *np.cumsum(widths).tolist()]
    plain = bool((widths == 1).all())
    mean = np.repeat(np.eye(len(widths)) / np.maximum(widths, 1), widths, axis=0)
    coefficients, variances = system[-1, :-1], system.diagonal()[:-1]
    dependants, barred = needs.sum(axis=0), np.zeros(len(widths))
    nested = dependants.any()
    order, rss = [], [-system[-1, -1]]
    for _ in widths:
        costs = coefficients * coefficients / variances
        costs = (costs if plain else costs @ mean) + barred
        term = int((np.where(dependants, np.inf, costs) if nested else costs).argmin())
        for column in range(edges[term], edges[term + 1]):
            row = system[column]
            system -= np.dot((row / row[column])[:, None], row[None])
            system[column, column] = 1.0
        barred[term] = np.inf
        if nested:
            dependants -= needs[term]
        order.append(term)
        rss.append(-system[-1, -1])
    return np.array(order[::-1], dtype=np.intp), np.array(rss[::-1])
