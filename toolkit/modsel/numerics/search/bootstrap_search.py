"""The best subset of a linear model in each of many samples, searched as one batch.

A small search spends its time on the overhead of numpy's calls, which a batch of samples can share.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.search.branch_bound import BATCH_VALUES, eliminate
from modsel.numerics.search.goal import columns_of
from modsel.numerics.search.leaderboard import Objective
from modsel.numerics.search.row_solver import RowSolver
from modsel.numerics.search.subset_search import LARGEST_INFLATION
from modsel.numerics.search.subset_tree import Nodes, Tree, system_of

_MOST_NODES = 5000  # a sample that needs more is quicker to search by itself
_LEAST_MISFIT = 1e-8  # as a share of the response's length; less may be a perfect fit


def is_tall(rows: int, width: int) -> bool:
    """Tell whether samples are quicker to factor one by one than to write out side by side."""
    return rows * width > 100_000


class Winners(NamedTuple):
    """The terms and coefficients of the best subset, for each sample that is ``settled``."""

    settled: Bools
    present: Bools
    coef: Floats


@dataclass(frozen=True)
class BootstrapSearch:
    """The arguments are as for ``SubsetSearch``."""

    solver: RowSolver
    owner: Ints
    needs: Bools
    forced: Bools
    max_terms: int

    def run(self, samples: Ints, objective: Objective) -> Winners:
        """Search the samples, each a row of row numbers, but for ill-conditioned or hard ones."""
        terms = self._order()
        columns = self._columns(terms)
        factors, shift, settled = self._factors(samples, columns)
        present = np.tile(self.forced, (len(factors), 1))
        if len(factors):
            present[:, terms], easy = self._search(factors, terms, objective)
            factors, present, settled[settled] = factors[easy], present[easy], easy
        masks = columns_of(present, self.owner[columns])
        coef = np.empty(masks.shape)
        coef[:, columns] = _solve_each(factors, masks)
        if self.solver.intercept:
            coef[:, 0] += shift[-1] - coef @ shift[:-1]
        return Winners(settled, present, coef)

    def _order(self) -> Ints:
        """Order the free terms by backward elimination on all the rows."""
        free = np.flatnonzero(~self.forced)
        factors = self._factors(np.arange(self.solver.count)[None], self._columns(free))[0]
        if not len(factors):
            return free
        widths = self._widths(free)
        system = system_of(factors, int(widths.sum()))[0]
        return free[eliminate(system, widths, self.needs[np.ix_(free, free)])[0]]

    def _widths(self, terms: Ints) -> Ints:
        return np.bincount(self.owner + 1, minlength=len(self.forced) + 1)[terms + 1]

    def _columns(self, terms: Ints) -> Ints:
        """List the columns of every subset, and then those of these terms."""
        place = np.full(len(self.forced) + 1, -1)
        place[terms] = np.arange(len(terms))
        return np.argsort(place[self.owner], kind="stable")

    def _factors(self, samples: Ints, columns: Ints) -> tuple[Floats, Floats, Bools]:
        """Return the factors of the well-conditioned samples, the centring, and which they are."""
        solver = self.solver
        assert solver.tol is not None
        shift = np.append(solver.columns.mean(axis=1), solver.target.mean()) * solver.intercept
        shift[0], order = 0.0, np.append(columns, -1)
        if is_tall(solver.count, len(order)):
            rows = np.array([solver.factor_of(sample) for sample in samples])
            rows[:, 0] -= rows[:, 0, :1] * shift
            rows = rows[:, :, order]
        else:
            matrix = np.vstack([solver.columns, solver.target]) - shift[:, None]
            rows = np.ascontiguousarray((matrix[order] * np.sqrt(solver.response.weights)).T)
            rows = rows.take(samples, axis=0)
        factors = np.asarray(np.linalg.qr(rows, mode="r"))
        lengths = np.linalg.norm(factors, axis=1)
        uncentred = lengths + np.abs(factors[:, 0, :1] * shift[order])
        floors = np.maximum(LARGEST_INFLATION**-0.5 * lengths, 10 * solver.tol * uncentred)
        floors[:, -1] = _LEAST_MISFIT * uncentred[:, -1]
        sound = (np.abs(np.einsum("sii->si", factors)) > floors).all(axis=1)
        inverses = np.linalg.inv(factors[sound, :-1, :-1])
        sound[sound] = (np.linalg.norm(inverses, axis=2) * floors[sound, :-1] < 1).all(axis=1)
        return factors[sound], shift, sound

    def _search(self, factors: Floats, terms: Ints, objective: Objective) -> tuple[Bools, Bools]:
        """Return each sample's best choice of these terms, and whether that is proved."""
        widths, count = self._widths(terms), len(factors)
        held, rank = int(self.forced.sum()), len(self.owner) - int(widths.sum())
        # Every sample's residual sum becomes 1, so that a column is worth the same in all.
        factors = factors / np.abs(factors[:, -1:, -1:])
        tree = Tree(
            system_of(factors, int(widths.sum())), widths.tolist(), self.needs[np.ix_(terms, terms)]
        )

        # The first terms of the order are the first subsets to beat.
        ranks = rank + np.append(0, np.cumsum(widths))[: self.max_terms - held + 1]
        tails = np.cumsum(np.square(factors[:, ::-1, -1]), axis=1)[:, ::-1]
        scores = objective.score(tails[:, ranks], ranks)
        best, kept = scores.min(axis=1), np.arange(len(terms)) < scores.argmin(axis=1)[:, None]
        allowed = (np.arange(len(self.forced) + 1) <= self.max_terms)[:, None]
        price = float(np.median(tails[np.arange(count), ranks[scores.argmin(axis=1)]]))
        price *= (objective.penalty[1] - objective.penalty[0]) / objective.weight

        def aim() -> None:
            limits = objective.rss_for(best[:, None, None]) * allowed
            tree.aim(limits, price, held + len(terms), len(self.owner))

        def take_in(leaves: Nodes) -> None:
            found = objective.score(leaves.rss, rank + leaves.kept @ widths)
            found[held + leaves.kept.sum(axis=1) > self.max_terms] = np.inf
            sample = tree.origin(leaves)
            np.minimum.at(best, sample, found)
            winning = found == best[sample]
            kept[sample[winning]] = leaves.kept[winning]

        aim()
        take_in(_dive(tree))
        aim()
        return kept, _exhaust(tree, count, take_in)


def _exhaust(tree: Tree, count: int, take_in: Callable[[Nodes], None]) -> Bools:
    """Visit every hopeful leaf, and tell which samples had few enough nodes to finish here."""
    easy, stack = np.ones(count, bool), [(tree.roots(), 0)]
    visits = np.zeros(count, int)
    while stack:
        nodes, level = stack.pop()
        if level == tree.depth:
            take_in(nodes)
        elif nodes.number > 1 and nodes.system.size > 2 * BATCH_VALUES:
            stack += [(nodes.take(half), level) for half in np.array_split(range(nodes.number), 2)]
        elif nodes.number:
            if level % 2 or nodes.number > 4 * count:
                visits += np.bincount(tree.origin(nodes), minlength=count)
                easy = visits <= _MOST_NODES
                nodes, gaps, _ = tree.bound(nodes, level)
                nodes = nodes.take(np.flatnonzero((gaps > 0) & easy[tree.origin(nodes)]))
            stack.append((tree.split(nodes, level), level + 1))
    return easy


def _dive(tree: Tree) -> Nodes:
    """Follow each sample's most promising child down to a leaf."""
    nodes = tree.roots()
    for level in range(tree.depth):
        if level % 2 == 0 and level:
            nodes, gaps, _ = tree.bound(nodes, level)
            order = np.argsort(-gaps)
            nodes = nodes.take(order[np.unique(tree.origin(nodes)[order], return_index=True)[1]])
        nodes = tree.split(nodes, level)
    return nodes


def _solve_each(factors: Floats, masks: Bools) -> Floats:
    """Regress each factor's last column on those that its mask marks."""
    width = masks.shape[1]
    # An absent column becomes a unit vector in a row of its own, which gives it a coefficient of 0.
    stacked = np.concatenate(
        [factors[:, :-1], np.eye(width, width + 1) * ~masks[:, :, None]], axis=1
    )
    stacked[:, :width, :width] *= masks[:, None]
    triangles = np.asarray(np.linalg.qr(stacked, mode="r"))[:, :width]
    return np.linalg.solve(triangles[:, :, :-1], triangles[:, :, -1:])[:, :, 0] * masks
