"""Branch and bound over well-conditioned terms, a batch of nodes at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.search.leaderboard import Leaderboard
from modsel.numerics.search.subset_tree import Nodes, Tree

_FIRST_BATCH = 64
BATCH_VALUES = 1 << 17  # keeps a batch in the cache, and the waiting nodes to 4 MB a level
_WORTH_BOUNDING = 12  # fewer nodes than this are cheaper to split than to bound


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
        order, self._path_rss = eliminate(system, widths, needs[np.ix_(free, free)])
        self._terms, self._widths = free[order], widths[order]
        self._held, self._rank = held, rank
        place = np.repeat(np.argsort(order), widths)
        columns = np.append(np.argsort(place, kind="stable"), len(place))
        self._tree = Tree(
            system[np.ix_(columns, columns)][None],
            self._widths.tolist(),
            needs[np.ix_(self._terms, self._terms)],
        )

    def run(self, board: Leaderboard) -> Iterator[float]:
        """Search, yielding now and then a guess at the share done.

        The subsets that backward elimination passes through set the first limits.
        Each sweep carries a batch down to the leaves. Where it outgrows its allowance, the less
        promising nodes wait at their level. The first sweeps are narrow, to find good subsets
        early, and crowded levels are served from the bottom up, which bounds the memory.
        """
        tree = self._tree
        self._offer(board, np.tri(tree.depth + 1, tree.depth, -1, dtype=bool), self._path_rss)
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

    def _sweep(
        self, waiting: dict[int, tuple[Nodes, float]], first: int, room: Callable[[int], int]
    ) -> Nodes | None:
        tree = self._tree
        nodes, share = waiting.pop(first)
        for level in range(first, tree.depth):
            if level in waiting:
                pool, pool_share = waiting.pop(level)
                nodes, share = nodes.join(pool), share + pool_share
            if nodes.number >= _WORTH_BOUNDING and tree.columns(level):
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
