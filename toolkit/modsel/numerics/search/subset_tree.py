"""The tree of subsets of well-conditioned terms: how its nodes split, and how they are bounded.

The terms are decided in one fixed order, so all the nodes of a level have the same shape and
one NumPy call serves a whole batch. A node holds the inverse ``H`` of the cross-products and
the coefficients ``b`` of its undecided columns, in the model that keeps them all. Keeping a term
only deletes its rows from these; dropping it takes a Schur complement.

Notes
-----
Dropping a set S of columns raises the residual sum by the maximum of ``2 v'b - v'Hv`` over
vectors ``v`` that vanish outside S. Take a diagonal ``D`` such that ``P = D - H`` is positive
semi-definite. As ``v'Pv >= 2 v'Pu - u'Pu`` for every vector ``u``, the rise is at least::

    sum over j in S of (b + Pu)[j]**2 / D[j]  -  u'Pu

Each column thus has a price of its own, and sorting the prices bounds every size at once. Any
``u`` gives a valid bound. The best one solves the dual of the perspective relaxation; a node
inherits its parent's and improves it by a few steps. No one ``u`` suits every size, so a node also
inherits what its ancestors proved of each. A Schur complement is no larger than the block that it
replaces, so one ``D`` serves a whole level and all the levels below.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints, any_of
from modsel.numerics.linear.triangle import invert

_ROUNDS = 3
_STEP = 0.8  # how far a term's share in the relaxed solution moves in one round
_LEAN = 0.8  # how far a threshold moves towards that of the likeliest size
_FITTING_ROUNDS = 20
_FITTING_RANK = 6
_FITTED_LEVELS = 3  # how many levels one fitted diagonal serves
_WORTH_FITTING = 50_000  # values in a batch
_STALE = 0.6  # an envelope is renewed once only this share of its columns is left


class Nodes(NamedTuple):
    """A batch of nodes of one level. Every array has the node as its first axis."""

    system: Floats  # [[H, b], [b', -rss]]
    guess: Floats  # by undecided column: u, and the share of the column that the relaxation drops
    kept: Bools  # by term; true while undecided
    cell: Ints  # the place in the flattened limits of the sample and of what it has dropped
    threshold: Floats  # the price above which the relaxation keeps a term
    gaps: Floats  # by number of further drops: by how much, at most, the limits can be beaten

    @property
    def number(self) -> int:
        return len(self.cell)

    @property
    def rss(self) -> Floats:
        return -self.system[:, -1, -1]

    def take(self, rows: Ints) -> "Nodes":
        return Nodes._make([array.take(rows, axis=0) for array in self])

    def join(self, other: "Nodes") -> "Nodes":
        return Nodes._make(map(np.concatenate, zip(self, other, strict=True)))


def system_of(factor: Floats, width: int) -> Floats:
    """Return ``[[H, b], [b', -rss]]`` for the last ``width`` columns, from factors of [X y]."""
    corner = factor[..., -1 - width :, -1 - width :]
    inverse, system = invert(corner[..., :-1, :-1]), np.empty(corner.shape)
    system[..., :-1, :-1] = inverse @ inverse.mT
    system[..., -1, :-1] = system[..., :-1, -1] = np.matvec(inverse, corner[..., :-1, -1])
    system[..., -1, -1] = -np.square(corner[..., -1, -1])
    return system


class Tree:
    """All subsets of some terms, in which each term follows the terms that it needs.

    Parameters
    ----------
    systems
        ``[[H, b], [b', -rss]]`` of the model with every term: one for each sample to be searched.
    widths
        The number of columns of each term.
    needs
        ``needs[i, j]`` says that term i may be kept only with term j.
    """

    def __init__(self, systems: Floats, widths: Sequence[int], needs: Bools) -> None:
        self.depth = len(widths)
        self._systems = systems
        self._widths = list(widths)
        self._needs = needs if needs.any() else None
        self._starts = np.concatenate([[0], np.cumsum(widths, dtype=int)]).tolist()
        self._owner = np.repeat(np.arange(self.depth), widths)
        self._plain = all(width == 1 for width in widths)
        self._membership = (self._owner[:, None] == np.arange(self.depth)).astype(float)
        # A subset's rank follows from its number of terms and their columns beyond the narrowest.
        self._narrowest = min(widths, default=0)
        self._excess = np.array(widths, dtype=int) - self._narrowest
        terms, excess = np.ogrid[: self.depth + 1, : self._excess.sum() + 1]
        self._cells = terms * excess.size + excess
        self._columns_dropped = np.minimum(terms * self._narrowest + excess, self._starts[-1])
        self._envelopes: dict[int, Floats] = {}
        self._fitted: set[int] = set()

    def aim(self, limits: Floats, column_price: float, size: int, rank: int) -> None:
        """Set the limits by sample, size and rank, given the size and rank of the full model."""
        sizes = size - np.arange(self.depth + 1)[:, None]
        self._limits = limits[:, sizes, rank - self._columns_dropped].ravel()
        self._loosest = float(self._limits.max())
        self._column_price = column_price

    def roots(self) -> Nodes:
        count = len(self._systems)
        guess = np.zeros((count, 2, self._starts[-1]))
        guess[:, 1] = 0.5
        threshold = np.full(count, self._column_price * self._narrowest)
        kept = np.ones((count, self.depth), dtype=bool)
        cell, gaps = np.arange(count) * self._cells.size, np.full((count, self.depth + 1), np.inf)
        return Nodes(self._systems, guess, kept, cell, threshold, gaps)

    def origin(self, nodes: Nodes) -> Ints:
        """Return each node's sample."""
        return nodes.cell // self._cells.size

    def columns(self, level: int) -> int:
        """Count the columns still undecided at a level."""
        return self._starts[-1] - self._starts[level]

    def split(self, nodes: Nodes, level: int) -> Nodes:
        """Decide one term both ways, leaving out the children that are known to be hopeless."""
        width, (system, guess, kept, cell, threshold, gaps) = self._widths[level], nodes
        hopeful = gaps > 0
        between = any_of(hopeful[:, 1:-1])
        keeps, drops = between | hopeful[:, 0], between | hopeful[:, -1]
        if width:
            drops &= system[:, 0, -1] ** 2 < (self._loosest + system[:, -1, -1]) * system[:, 0, 0]
        if self._needs is not None:
            keeps &= kept[:, self._needs[level]].all(axis=1)
        keeping, dropping = keeps.nonzero()[0], drops.nonzero()[0]
        pivots, count = system[dropping, :width], len(keeping)
        system, guess = system[:, width:, width:], guess[:, :, width:]
        if count == nodes.number and not len(dropping):
            return Nodes(system, guess, kept, cell, threshold, gaps[:, :-1])
        rows = np.concatenate([keeping, dropping])
        system, kept, cell = system[rows], kept.take(rows, axis=0), cell[rows]
        for column in range(width):
            row = pivots[:, column]
            scaled = row / row[:, column, None]
            system[count:] -= np.einsum("ni,nj->nij", scaled[:, width:], row[:, width:])
            if column + 1 < width:
                pivots[:, column + 1 :] -= scaled[:, column + 1 : width, None] * row[:, None]
        kept[count:, level] = False
        cell[count:] += self._cells[1, self._excess[level]]
        gaps = np.concatenate([gaps[keeping, :-1], gaps[dropping, 1:]])
        return Nodes(system, guess[rows], kept, cell, threshold[rows], gaps)

    def drop_rest(self, nodes: Nodes, level: int) -> Nodes:
        """Return the leaves that drop every undecided term, in one step."""
        system, kept = nodes.system, nodes.kept.copy()
        kept[:, level:] = False
        rise = system[:, -1:, :-1] @ np.linalg.solve(system[:, :-1, :-1], system[:, :-1, -1:])
        return nodes._replace(system=system[:, -1:, -1:] - rise, kept=kept)

    def bound(self, nodes: Nodes, level: int) -> tuple[Nodes, Floats, bool]:
        """Return the nodes with better guesses, and by how much each might yet beat the limits.

        Last comes whether keeping any more terms is hopeless in all of them.
        """
        inverse, coefficients = nodes.system[:, :-1, :-1], nodes.system[:, -1, :-1]
        envelope = self._envelope(nodes, level)
        envelope = envelope if len(envelope) == 1 else envelope[self.origin(nodes)]
        membership = self._membership[self._starts[level] :, level:]
        surcharge = self._column_price * self._excess[level:]
        threshold = nodes.threshold[:, None] + surcharge
        pull = _STEP / np.sqrt(np.maximum(threshold, self._column_price / 1000))
        doomed = None if self._needs is None else ~nodes.kept @ self._needs[level:].T
        if doomed is not None:
            pull[doomed] = 0.0
        dual, share = nodes.guess[:, 0], nodes.guess[:, 1]
        for _ in range(_ROUNDS):
            slack = envelope * dual - np.matvec(inverse, dual)
            shifted = coefficients + slack
            target = shifted / envelope
            prices = shifted * target
            if not self._plain:
                prices = prices @ membership
            move = np.sqrt(prices) * pull
            share = share + (_STEP - (move if self._plain else move @ membership.T))
            share = np.minimum(np.maximum(share, 0.0, out=share), 1.0, out=share)
            used, dual = dual, share * target

        least = nodes.rss - np.vecdot(used, slack)
        if doomed is not None:
            least += np.vecdot(prices, doomed)
            prices[doomed] = 0.0
        cells = self._cells[: self.depth - level + 1, : self._excess[level:].sum() + 1]
        limits = self._limits[nodes.cell[:, None, None] + cells]
        if cells.shape[1] > 1:
            prices -= surcharge
            gaps = (limits - self._column_price * np.arange(cells.shape[1])).max(axis=2)
        else:
            gaps = limits[:, :, 0]
        prices.sort(axis=1)
        gaps[:, 1:] -= prices.cumsum(axis=1)
        gaps -= least[:, None]
        np.minimum(gaps, nodes.gaps, out=gaps)
        rows, widest = np.arange(nodes.number), gaps.argmax(axis=1)
        # The next threshold leans towards one that would drop as many terms as the likeliest size.
        dearest_dropped = prices[rows, np.maximum(widest - 1, 0)]
        cheapest_kept = prices[rows, np.minimum(widest, prices.shape[1] - 1)]
        threshold = (1 - _LEAN) * nodes.threshold + _LEAN / 2 * (dearest_dropped + cheapest_kept)
        guess = np.concatenate([dual[:, None], share[:, None]], axis=1)
        improved = Nodes(nodes.system, guess, nodes.kept, nodes.cell, threshold, gaps)
        return improved, gaps[rows, widest], bool((gaps[:, :-1] <= 0).all())

    def _envelope(self, nodes: Nodes, level: int) -> Floats:
        """Return, for each sample, a diagonal that is at least as large as every ``H`` of a level.

        A wide batch repays the fitting of a diagonal that is small where these nodes need it.
        """
        start = self._starts[level]
        inverse = self._systems[:, start:-1, start:-1]
        shape = np.einsum("sii->si", inverse)
        fresh = self._fitted.isdisjoint(range(level - _FITTED_LEVELS + 1, level + 1))
        if len(shape) == 1 and nodes.system.size > _WORTH_FITTING and fresh:
            self._fitted.add(level)
            variances = np.einsum("nii->ni", nodes.system)[:, :-1]
            costs = (nodes.system[:, -1, :-1] ** 2 / variances).mean(axis=0)
            weights = np.minimum(costs / self._column_price, 1.0) + 0.05
            shape = _least_diagonal(inverse[0], weights / shape[0])[None]
        else:
            above = max((known for known in self._envelopes if known <= level), default=None)
            if above is not None and self.columns(level) > _STALE * self.columns(above):
                return self._envelopes[above][:, start - self._starts[above] :]
        largest = np.linalg.eigvalsh(inverse / np.sqrt(shape[:, None] * shape[:, :, None]))[:, -1:]
        self._envelopes[level] = largest * shape
        return self._envelopes[level]


def _least_diagonal(matrix: Floats, weights: Floats) -> Floats:
    """Approach the diagonal of least weighted sum that dominates a matrix, up to a factor.

    The dual of that problem is the semi-definite relaxation of maximum cut, solved here by power
    steps on a thin factor whose rows have unit length.
    """
    scaled = matrix * np.sqrt(np.outer(weights, weights))
    factor = np.cos(np.outer(np.arange(1, len(matrix) + 1) ** 2, np.arange(_FITTING_RANK)))
    for _ in range(_FITTING_ROUNDS):
        factor = scaled @ factor
        lengths = np.sqrt(np.vecdot(factor, factor))
        factor /= lengths[:, None]
    return lengths / weights
