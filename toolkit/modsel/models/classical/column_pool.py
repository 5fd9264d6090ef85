"""The columns that a search may need, evaluated once and shared by all its candidates.

Dropping a term can change how another is coded, so columns are kept by coding and not by term.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from modsel.formula.coding import Coding, full_dummies
from modsel.formula.design import Design
from modsel.formula.terms import Term
from modsel.models.classical.fit import ClassicalFit
from modsel.numerics.arrays import Bools, Ints
from modsel.numerics.search.linear_solver import LinearSolver
from modsel.numerics.search.results import Errors, Estimates, Neighbours, Scores, spanned
from modsel.numerics.search.sweeping import FEW_COLUMNS, Sweeper

if TYPE_CHECKING:
    from modsel.numerics.search.solvers import Solver

_BATCH_CELLS = 500_000
_KEPT_CELLS = 8_000_000


class ColumnPool:
    """A design of some codings, and the solver that fits its subsets as ``fit`` was fitted."""

    _sweeper: Sweeper | None = None
    _last: tuple[Bools, list[tuple[slice, Estimates]]] | None = None

    def __init__(
        self, fit: ClassicalFit, codings: Sequence[Coding], *, fixed_theta: bool = False
    ) -> None:
        self.fit, self.fixed_theta = fit, fixed_theta
        self.design = Design(fit.frame, fit.design.formula, codings)
        # An interaction is found under any order of its variables, but quickest under its own.
        self._places: dict[Coding | frozenset[tuple[str, bool]], int] = {}
        for place, coding in enumerate(codings):
            self._places[coding] = self._places[frozenset(coding)] = place
        #: A row for each coding, with the start and the stop of its columns.
        self.spans = np.array([(s.start, s.stop) for s in self.design.spans], int).reshape(-1, 2)

    @cached_property
    def solver(self) -> "Solver":
        return self.fit.solver(self.design, fixed_theta=self.fixed_theta)

    @cached_property
    def terms(self) -> list[Term]:
        """The term of each column; the intercept's is empty."""
        terms = [tuple(label for label, _ in coding) for coding in self.design.codings]
        return [terms[i] if i >= 0 else () for i in self.design.assign.tolist()]

    @cached_property
    def settled(self) -> dict[Term, int]:
        """The places of the terms that every model codes alike."""
        design = self.design
        terms = {tuple(label for label, _ in coding): coding for coding in design.codings}
        return {
            term: self.place(coding)
            for term, coding in terms.items()
            if (design.intercept and len(term) == 1) or design.factors.isdisjoint(term)
        }

    def neighbours(self, places: Ints, held: int, drops: Ints) -> Scores:
        """Score the first ``held`` codings, then those less each drop, or plus each other."""
        solver, spans, intercept = self.solver, self.spans[places], self.design.intercept
        base = np.concatenate([np.arange(int(intercept)), spanned(spans[:held])])
        models = Neighbours(base, np.concatenate([spans[drops], spans[held:]]), len(drops))
        if isinstance(solver, LinearSolver):
            self._sweeper = self._sweeper or solver.sweeper(intercept, len(base))
            if self._sweeper and (found := self._sweeper.neighbours(models)):
                return solver.scored(*found)
        return solver.neighbours(models)

    def estimates(self, masks: Bools) -> Iterator[tuple[slice, Estimates]]:
        """Fit candidates a batch at a time. The last ones are kept, if they take little room."""
        size = max(1, _BATCH_CELLS // (self.design.width + 1) ** 2)
        parts = [slice(start, start + size) for start in range(0, len(masks), size)]
        found = ((part, self.solver.estimates(masks[part])) for part in parts)
        if masks.size * masks.shape[1] > _KEPT_CELLS:
            return found
        last = self._last
        if last is None or not np.array_equal(last[0], masks):
            last = self._last = masks, list(found)
        return iter(last[1])

    def errors(self, masks: Bools) -> Iterator[tuple[slice, Errors]]:
        """Yield the same batches, but with variances in place of covariances."""
        if self.design.width <= FEW_COLUMNS:
            return ((part, found.errors) for part, found in self.estimates(masks))
        # Each batch of very wide models starts its sweeps anew, so there are as few as will fit.
        size = max(1, _KEPT_CELLS // self.design.width)
        parts = (slice(start, start + size) for start in range(0, len(masks), size))
        return ((part, self.solver.errors(masks[part])) for part in parts)

    def __getstate__(self) -> dict[str, object]:
        return {
            name: value for name, value in vars(self).items() if name not in ("_sweeper", "_last")
        }

    def including(self, codings: Sequence[Coding]) -> "ColumnPool":
        """Return a pool that has these codings too, after its own."""
        known = self._places
        new = {frozenset(c): c for c in codings if c not in known and frozenset(c) not in known}
        if not new:
            return self
        codings = [*self.design.codings, *new.values()]
        return ColumnPool(self.fit, codings, fixed_theta=self.fixed_theta)

    def place(self, coding: Coding) -> int:
        return self._places[coding if coding in self._places else frozenset(coding)]

    def masks(self, users: dict[Coding, Bools], count: int) -> Bools:
        """Mark the columns of each of some models, given the models that use each coding."""
        # The last row is the intercept's, whose term is -1.
        by_term = np.zeros((len(self.spans) + 1, count), bool)
        by_term[-1] = True
        for coding, models in users.items():
            by_term[self.place(coding)] = models
        return by_term[self.design.assign].T


def codings_used(design: Design, terms: Sequence[Term], present: Bools) -> dict[Coding, Bools]:
    """Find each way in which some models code their terms, and mark the models that use it."""
    full = full_dummies(terms, design.factors, design.intercept, present)
    users = {}
    for position, term in enumerate(terms):
        variants: dict[tuple[str, ...], Bools] = {(): present[:, position]}
        for factor, flags in full.get(position, {}).items():
            split = [((*key, factor), models & flags) for key, models in variants.items()]
            split += [(key, models & ~flags) for key, models in variants.items()]
            variants = {key: models for key, models in split if models.any()}
        for key, models in variants.items():
            users[tuple((label, label in key) for label in term)] = models
    return users
