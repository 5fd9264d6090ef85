"""The exact best subsets of any model whose misfit cannot fall when a term is dropped.

This serves classes in which every subset takes a fit of its own. A node stands for the subsets of
one model that keep some of its terms, and none of them fits better than that model.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.search.leaderboard import Leaderboard

_NO_BOUND = -1e300  # finite, so that an infinite penalty still rules a rank out


class _Node(NamedTuple):
    kept: Bools
    held: Bools
    misfit: float
    rank: int
    share: float  # of the whole search


def search_monotone(
    measure: Callable[[Bools], tuple[Floats, Ints]],
    widths: Ints,
    needs: Bools,
    forced: Bools,
    board: Leaderboard,
    batch: int,
    slack: float = 0.0,
) -> Iterator[float]:
    """Fill the leaderboard, yielding guesses at the share done: below 1 until the end.

    Parameters
    ----------
    measure
        Gives each subset's misfit and rank. A misfit that is not finite bounds nothing.
    widths, needs, forced
        Each term's columns; ``needs[i, j]`` if i may be kept only with j, directly or not; and the
        terms of every subset, with their needs.
    batch
        About how many subsets to measure together.
    slack
        How far a subset's misfit may yet fall below that of a model that contains it.
    """
    falling = needs.T | np.eye(len(widths), dtype=bool)  # what goes when each term goes

    def offer(masks: Bools) -> tuple[Floats, Ints]:
        misfit, rank = measure(masks)
        sound = np.isfinite(misfit)
        board.offer(masks[sound], misfit[sound], rank[sound])
        return np.where(sound, misfit, _NO_BOUND), rank

    def hopeful(node: _Node) -> bool:
        least_rank = max(node.rank - widths[node.kept & ~node.held].sum(), 0)
        sizes = range(node.held.sum(), node.kept.sum())
        least_score = node.misfit - slack + board.objective.penalty[least_rank]
        return bool(least_score < board.cutoff(sizes))

    def branch(node: _Node, terms: Ints, misfit: Floats, rank: Ints) -> None:
        """Stack the children, each of which drops one term and holds those that would cost more."""
        held, share = node.held, node.share / max(len(terms), 1)
        for i in np.argsort(-misfit, kind="stable").tolist():
            kept = node.kept & ~falling[terms[i]]
            if not (held & ~kept).any():
                stack.append(_Node(kept, held, max(misfit[i], node.misfit), rank[i], share))
            held = held | needs[terms[i]]
            held[terms[i]] = True

    stack, kept, terms = list[_Node](), np.ones(len(widths), dtype=bool), np.flatnonzero(~forced)
    misfit, rank = offer(np.vstack([kept, forced, ~falling[terms]]))
    branch(_Node(kept, forced, misfit[0], rank[0], 1.0), terms, misfit[2:], rank[2:])
    # Backward elimination finds good subsets early, so that more nodes can be ruled out. Each round
    # drops the cheapest one, two, three... terms, and goes on from the best of those models.
    scores = board.objective.score(misfit[2:], rank[2:])
    while len(terms):
        yield 0.0
        masks = kept & ~np.logical_or.accumulate(falling[terms[np.argsort(scores, kind="stable")]])
        scores = board.objective.score(*offer(masks))
        best, kept = scores.min(), masks[scores.argmin()]
        if len(terms := np.flatnonzero(kept & ~forced)):
            scores = board.objective.score(*offer(kept & ~falling[terms]))
            if scores.min() >= best:
                break

    while stack:
        nodes: list[_Node] = []
        drops: list[Ints] = []
        count = 0
        while stack and count < batch:
            if hopeful(node := stack.pop()):
                nodes.append(node)
                drops.append(np.flatnonzero(node.kept & ~node.held))
                count += len(drops[-1])
        if not nodes:
            break
        masks = np.vstack([n.kept & ~falling[d] for n, d in zip(nodes, drops, strict=True)])
        misfit, rank = offer(masks)
        start = 0
        for node, dropped in zip(nodes, drops, strict=True):
            own = slice(start, start := start + len(dropped))
            branch(node, dropped, misfit[own], rank[own])
        if stack:
            yield min(1.0 - sum(node.share for node in stack), 0.999)
    yield 1.0
