"""What an exact search for the best subsets looks for, and the way into each kind of search."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from modsel.jobs import progress
from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.search.leaderboard import Leaderboard, Objective
from modsel.numerics.search.linear_solver import LinearSolver
from modsel.numerics.search.results import Scores

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from modsel.numerics.search.solvers import Solver

_BATCH_CELLS = 500_000
_FAR_WORSE = 1000.0


class SubsetLimits(NamedTuple):
    """``needs[i, j]`` says that term i contains term j. Every subset has the ``forced`` terms."""

    needs: Bools
    forced: Bools
    max_terms: int


class Search(NamedTuple):
    """A search that has yet to run. Each of its steps yields the share that is done."""

    board: Leaderboard
    steps: Iterator[float]

    def run(self, time_limit: float = np.inf) -> tuple[Bools, bool]:
        """Return the best subsets, best first, and whether the search ended in time."""
        deadline = monotonic() + time_limit
        with progress("Searching", 1.0) as report:
            for done in self.steps:
                if done < 1 and monotonic() > deadline:
                    return self.board.masks(), False
                report(done)
        return self.board.masks(), True


@dataclass(frozen=True, eq=False)
class Goal:
    """The ``top`` subsets by -2ℓ/ĉ + ``penalty(K)`` or, given a residual ``variance``, by Cp.

    A subset's log-likelihood may exceed that of a model that contains it by up to ``slack``.
    """

    penalty: Callable[[Ints], Floats]
    c_hat: float = 1.0
    top: int = 1
    by_size: bool = False
    variance: float | None = None
    slack: float = 0.0

    def rising_penalty(self, k: Ints) -> Floats:
        """Return the penalty of each rank from 0, whose K is given."""
        penalty = self.penalty(k)
        # A size at which AICc is undefined still has a best subset.
        worse = np.nanmax(penalty, initial=0) + _FAR_WORSE * np.arange(len(k))
        beyond = worse if self.by_size else np.inf
        return np.maximum.accumulate(np.where(np.isnan(penalty), beyond, penalty))

    def search(
        self,
        solver: "Solver",
        owner: Ints,
        limits: SubsetLimits,
        executor: "Executor | None" = None,
    ) -> Search:
        """Search a solver's columns. ``owner`` is each column's term, or -1 for the intercept."""
        if isinstance(solver, LinearSolver):
            return self._by_least_squares(solver, owner, limits)
        widths = np.bincount(owner + 1, minlength=len(limits.forced) + 1)[1:]
        k = np.arange(solver.width + 1) + solver.extra_parameters
        batch = max(_BATCH_CELLS * (16 if executor else 1) // len(solver.response.y), 1)
        return self.by_likelihood(
            lambda present: solver.scores(columns_of(present, owner), executor),
            limits,
            widths,
            k,
            batch,
        )

    def by_likelihood(
        self,
        score: Callable[[Bools], Scores],
        limits: SubsetLimits,
        widths: Ints,
        k: Ints,
        batch: int,
    ) -> Search:
        """Search on the sole ground that dropping a term never raises the likelihood by much."""
        from modsel.numerics.search.monotone_search import search_monotone

        def measure(present: Bools) -> tuple[Floats, Ints]:
            scores = score(present)
            return -2 * scores.loglik / self.c_hat, scores.rank

        objective = Objective(self.rising_penalty(k), 1.0, logarithmic=False)
        board = self._board(objective, limits, np.inf)
        slack = 2 * self.slack / self.c_hat
        return Search(board, search_monotone(measure, widths, *limits[:2], board, batch, slack))

    def _by_least_squares(self, solver: LinearSolver, owner: Ints, limits: SubsetLimits) -> Search:
        from modsel.numerics.search.subset_search import SubsetSearch

        def measure(present: Bools) -> tuple[Floats, Ints]:
            scores = solver.scores(columns_of(present, owner))
            # A perfect fit has no likelihood, so it can lead only the subsets of its own size.
            usable = self.by_size | (scores.loglik < np.inf)
            return np.where(usable, scores.deviance, np.inf), scores.rank

        ranks = np.arange(solver.width + 1)
        saturated = np.where(ranks < solver.nobs, 0.0, np.inf)
        if self.variance is None:
            objective = Objective(self.rising_penalty(ranks + 1) + saturated, solver.nobs)
        else:
            objective = Objective(2.0 * ranks + saturated, 1 / self.variance, logarithmic=False)
        board = self._board(objective, limits, float(solver.factor[:, -1] @ solver.factor[:, -1]))
        search = SubsetSearch(solver.factor, solver.floors[:-1], owner, *limits[:2], measure, board)
        return Search(board, search.run())

    def _board(self, objective: Objective, limits: SubsetLimits, largest: float) -> Leaderboard:
        terms = len(limits.forced)
        return Leaderboard(
            objective,
            terms=terms,
            top=self.top,
            by_size=self.by_size,
            max_terms=min(limits.max_terms, terms),
            largest_rss=largest,
        )


def columns_of(present: Bools, owner: Ints) -> Bools:
    """Turn masks over the terms into masks over the columns."""
    return np.column_stack([present, np.ones(len(present), bool)])[:, owner]
