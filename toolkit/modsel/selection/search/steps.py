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
    shown : array
        The rows of the trace's table, best first; empty if it has none.
    accepted : bool
        False if the model turned out, once recoded, to be no better than the last.
    choice : int
        The row that the search went on to, or 0 if it stopped here.
    """

    move: str
    formula: Formula
    drops: Ints
    adds: Sequence[Term]
    scores: Scores
    values: Floats
    shown: Ints
    accepted: bool
    choice: int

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
                shown, choice = _compare(scores, values, len(drops)) if accepted else (_NO_ROWS, 0)
                here = Round(move, model, drops, adds, scores, values, shown, accepted, choice)
                yield here
                if not choice:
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
        (outer, inner), held = self._margins, np.zeros_like(self.free)
        held[places] = True
        droppable, addable = held & self.free, ~held & self.adding
        droppable[inner[droppable[outer]]] = False
        addable[outer[addable[inner]]] = False
        adds = list(compress(self.candidates.terms, addable.tolist()))
        return np.flatnonzero(droppable[places]), adds


def _compare(scores: Scores, values: Floats, drops: int) -> tuple[Ints, int]:
    """Return the rows of a round's table, best first, and the row to go on to."""
    idle = scores.rank == scores.rank[0]
    # Recoding can give another model of the same rank. R neither lists nor takes it.
    same = idle & ~(np.abs(values - values[0]) > 0.01)
    redundant = np.flatnonzero(same[1 : 1 + drops])
    if len(redundant) or len(values) == 1:
        return _NO_ROWS, int(redundant.max(initial=-1)) + 1
    idle[0] = False
    # Equivalent terms differ only by rounding, which must not decide between them.
    order = np.argsort(np.round(values - values[0], 9), kind="stable")
    shown = order[~idle[order]]
    return shown, int(shown[0])
