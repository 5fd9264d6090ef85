"""The steps of a stepwise search: which moves are open, and which of them is taken."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from modsel.formula.terms import Formula, Term, margins
from modsel.jobs import progress
from modsel.models.candidates import Candidates
from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.search.results import Scores

_NO_ROWS = np.empty(0, int)


@dataclass(frozen=True, slots=True)
class Round:
    """One model of the path, and its neighbours. In ``scores`` and ``values`` it comes first.

    Attributes
    ----------
    move : str
        The step that led here.
    accepted : bool
        False if the model turned out, once recoded, to be no better than the last.
    """

    move: str
    formula: Formula
    drops: Ints
    adds: Sequence[Term]
    scores: Scores
    values: Floats
    accepted: bool

    @property
    def choice(self) -> int:
        """The row that the search goes on to, or 0 if it stops here."""
        if not self.accepted:
            return 0
        idle = self._idle
        return self._redundant(idle) or int(np.where(idle, np.inf, self._excess).argmin())

    @property
    def shown(self) -> Ints:
        """The rows of the trace's table, best first; empty if it has none."""
        idle, order = self._idle, np.argsort(self._excess, kind="stable")
        tabled = self.accepted and len(order) > 1 and not self._redundant(idle)
        return order[~idle[order]] if tabled else _NO_ROWS

    @property
    def _idle(self) -> Bools:
        """Recoding can give another model of the same rank. R neither lists nor takes it."""
        idle: Bools = self.scores.rank == self.scores.rank[0]
        idle[0] = False
        return idle

    def _redundant(self, idle: Bools) -> int:
        """Return the row of the last drop that changes nothing, which R makes at once, or 0."""
        rows = idle[: 1 + len(self.drops)].nonzero()[0].tolist()
        return max((r for r in rows if not abs(self.values[r] - self.values[0]) > 0.01), default=0)

    @property
    def _excess(self) -> Floats:
        """Equivalent terms differ only by rounding, which must not decide between them."""
        return np.fmin((self.values - self.values[0]).round(9), np.inf)

    def term(self, row: int) -> Term:
        """Return the term by which a neighbour differs."""
        place = row - 1 - len(self.drops)
        return self.adds[place] if place >= 0 else self.formula.terms[self.drops[place]]

    def label(self, row: int) -> str:
        sign = "+" if row > len(self.drops) else "-"
        return f"{sign} {':'.join(self.term(row))}" if row else "<none>"


@dataclass(frozen=True)
class StepwiseSearch:
    """Steps from a model to its best neighbour, until none is better.

    ``free`` marks those of the candidates' terms that may be dropped.
    """

    candidates: Candidates[Any]
    free: Bools
    adding: bool
    rate: Callable[[Formula, Scores], Floats]

    def walk(self, model: Formula, steps: int) -> Iterator[Round]:
        move, last, scope = "", np.inf, self.candidates.scope
        places = self._places(model)
        with progress("Stepping", len(scope.terms) + 1) as report:
            for taken in range(steps + 1):
                drops, adds = self._moves(places) if taken < steps else (_NO_ROWS, [])
                scores = self.candidates.neighbours(model, drops, adds)
                values = self.rate(model, scores)
                accepted = bool(values[0] < last + 1e-7)
                here = Round(move, model, drops, adds, scores, values, accepted)
                yield here
                if not (choice := here.choice):
                    return
                move, last = here.label(choice), values[0]
                if choice > len(drops):
                    model = model.with_terms([*model.terms, here.term(choice)], scope)
                    places = self._places(model)
                else:
                    gone = drops[choice - 1]
                    model = model.with_terms(model.terms[:gone] + model.terms[gone + 1 :])
                    places = np.concatenate([places[:gone], places[gone + 1 :]])
                report(min(taken + 1, len(scope.terms)))

    def _places(self, model: Formula) -> Ints:
        return np.fromiter(map(self.candidates.place, model.terms), int)

    @cached_property
    def _margins(self) -> Ints:
        """Two rows of places: a term, and below it one that it contains."""
        contained = enumerate(margins(self.candidates.terms))
        return np.array([(i, j) for i, own in contained for j in own], int).reshape(-1, 2).T

    def _moves(self, places: Ints) -> tuple[Ints, list[Term]]:
        """Return what the model of the terms at ``places`` may drop, by position, and may add."""
        (outer, inner), held = self._margins, np.zeros(len(self.free), bool)
        held[places] = True
        droppable, addable = held & self.free, ~held & self.adding
        droppable[inner[droppable[outer]]] = False
        addable[outer[addable[inner]]] = False
        adds = list(compress(self.candidates.terms, addable.tolist()))
        return droppable[places].nonzero()[0], adds
