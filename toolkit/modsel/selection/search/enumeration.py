"""Lists the subsets of a model's terms that a search is allowed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from math import comb
from typing import TypeAlias

import numpy as np

from modsel.data.collation import collation_key
from modsel.errors import ModselError, listing
from modsel.formula.frame import WEIGHTS
from modsel.formula.terms import Formula, Term, margins, names_in
from modsel.models.candidates import part_of, variable_of
from modsel.models.fit import Fit
from modsel.models.options import check_number
from modsel.numerics.arrays import Bools, all_of, any_of
from modsel.numerics.linear.least_squares import lengths
from modsel.numerics.linear.triangle import Rows, triangulate
from modsel.numerics.search.goal import SubsetLimits
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Call, Constant, Name, Node
from modsel.rlang.parser import parse

#: A condition in R's notation, or a function of the set of a model's term labels.
Condition: TypeAlias = str | Callable[[frozenset[str]], bool]

MAX_MODELS = 1 << 22


@dataclass(frozen=True, eq=False)
class SubsetRules:
    """Which subsets count. An interaction always needs the terms that it contains.

    Attributes
    ----------
    terms : list
        In MuMIn's order: by degree and then by label.
    fixed : set of int
        The terms of every model, with those that they contain.
    rivals : list of list of int
        For each term, the earlier terms that it may not join.
    """

    formula: Formula
    terms: Sequence[Term]
    fixed: frozenset[int]
    max_terms: int
    rivals: Sequence[Sequence[int]]

    @classmethod
    def of(
        cls,
        fit: Fit,
        fixed: str | Iterable[str] | None = None,
        max_terms: int | None = None,
        max_cor: float | None = None,
    ) -> "SubsetRules":
        formula = fit.model.formula
        terms = in_mumin_order(formula.terms)
        wanted = {frozenset(formula.terms[i]) for i in formula.find(fixed or [])}
        chosen = {i for i, term in enumerate(terms) if frozenset(term) in wanted}
        if chosen:
            needs = margins(terms)
            chosen |= {position for i in chosen for position in needs[i]}
        most = len(terms) if max_terms is None else max_terms
        if not isinstance(most, int | np.integer) or most < len(chosen):
            raise ModselError(
                f"`max_terms` must be a whole number of at least {len(chosen)}, which counts the "
                f"fixed terms, not {max_terms}."
            )
        return cls(formula, terms, frozenset(chosen), most, _rivals(fit, terms, max_cor))

    @cached_property
    def needs(self) -> list[list[int]]:
        """For each term, the terms that it contains."""
        return margins(self.terms)

    @property
    def limits(self) -> SubsetLimits:
        """The rules as an exact search takes them, which is without the rivals."""
        count = len(self.terms)
        needs, forced = np.zeros((count, count), bool), np.zeros(count, bool)
        forced[list(self.fixed)] = True
        for term, contained in enumerate(self.needs):
            if contained:
                needs[term, contained] = True
        return SubsetLimits(needs, forced, self.max_terms)

    @cached_property
    def count(self) -> int | None:
        """The number of subsets, or None if there are too many even to count quickly."""
        entangled = {i for others in (*self.needs, *self.rivals) for i in others} | self.fixed
        entangled |= {i for i, rivals in enumerate(self.rivals) if rivals}
        if not entangled:
            return sum(
                comb(len(self.terms), size)
                for size in range(min(self.max_terms, len(self.terms)) + 1)
            )
        present = self._grow(sorted(entangled), 100_000_000 // max(len(self.terms), 24))
        if present is None:
            return None
        # Nothing depends on the other terms, so they need only be counted.
        open_ = np.zeros(len(present), int)
        for i in set(range(len(self.terms))) - entangled:
            open_ += present[:, self.needs[i]].all(axis=1) if self.needs[i] else 1
        base = len(self.terms) + 1
        kinds = np.bincount(open_ * base + present.sum(axis=1))
        return sum(
            int(kinds[kind]) * comb(kind // base, more)
            for kind in np.flatnonzero(kinds).tolist()
            for more in range(min(self.max_terms - kind % base, kind // base) + 1)
        )

    def subsets(self, condition: Condition | None = None) -> Bools:
        """Return a row for each subset, in an order that keeps like beginnings together."""
        if self.count is None or self.count > MAX_MODELS:
            raise self.too_many(f"the limit is {MAX_MODELS:,}")
        present = self._grow(range(len(self.terms)), MAX_MODELS)
        assert present is not None
        if condition is not None:
            present = present[self._meets(condition, present)]
        if not len(present):
            fixed = listing(":".join(self.terms[i]) for i in sorted(self.fixed))
            raise ModselError(
                "No subset meets every rule. Loosen `subset` or `max_cor`"
                + (f", or free some of {fixed}." if fixed else ".")
            )
        return present

    def too_many(self, reason: str) -> ModselError:
        """Return the refusal of a search that is too large."""
        if self.count is None:
            amount = "many millions of"
        else:
            amount = (
                f"{self.count:,}" if self.count < 10**30 else f"over 10^{len(str(self.count)) - 1}"
            )
        return ModselError(
            f"All subsets of these {len(self.terms):,} terms make {amount} models, and {reason}. "
            "Use `best_subsets` for the best few, or limit the search with `max_terms` or `fixed`."
        )

    def _grow(self, positions: Sequence[int], most: int) -> Bools | None:
        """List the subsets of the terms at some positions, or return None if there are too many."""
        # The first terms that no rule concerns come in every combination, as binary digits do.
        free = list(takewhile(self._is_free, positions[: min(self.max_terms - len(self.fixed), 8)]))
        present = np.zeros((1 << len(free), len(self.terms)), bool)
        present[:, free] = np.arange(len(present))[:, None] >> np.arange(len(free))[::-1] & 1
        present[:, list(self.fixed)] = True
        sizes = present.sum(axis=1)
        for i in positions[len(free) :]:
            rivals = [*self.rivals[i], *(j for j in self.fixed if i in self.rivals[j])]
            apart = ~present[:, rivals].any(axis=1) if rivals else np.True_
            if i in self.fixed:
                present, sizes = (present[apart], sizes[apart]) if rivals else (present, sizes)
                continue
            able = (sizes < self.max_terms) & apart
            if self.needs[i]:
                able &= present[:, self.needs[i]].all(axis=1)
            ends = np.cumsum(able + 1)
            if len(ends) and ends[-1] > most:
                return None
            present, sizes = np.repeat(present, able + 1, axis=0), np.repeat(sizes, able + 1)
            present[ends[able] - 1, i] = True
            sizes += present[:, i]
        return present

    def _is_free(self, i: int) -> bool:
        is_rival = self.rivals[i] or any(i in self.rivals[j] for j in self.fixed)
        return not (i in self.fixed or self.needs[i] or is_rival)

    def _meets(self, condition: Condition, present: Bools) -> Bools:
        if isinstance(condition, str):
            return self._holds(parse(condition), present)
        if not callable(condition):
            raise ModselError('`subset` must be text such as "dc(a, b)", or a function of terms.')
        # The function sees an interaction as the formula spells it.
        written = {frozenset(term): ":".join(term) for term in self.formula.terms}
        labels = np.array([written[frozenset(term)] for term in self.terms], object)
        return np.fromiter((bool(condition(frozenset(labels[row]))) for row in present), bool)

    def _holds(self, condition: Node, present: Bools) -> Bools:
        """Evaluate a condition in MuMIn's notation for every subset.

        A long chain of ``&`` is a deep tree, so this keeps a stack and does not recurse.
        """
        pending, values = [(condition, False)], list[Bools]()
        while pending:
            node, ready = pending.pop()
            if not (isinstance(node, Call) and node.name in _LOGIC and node.operands):
                values.append(self._has(node, present))
            elif ready:
                first = len(values) - len(node.operands)
                values[first:] = [_LOGIC[node.name](np.array(values[first:]))]
            else:
                pending += [(node, True), *((part, False) for part in reversed(node.operands))]
        return values[0]

    def _has(self, node: Node, present: Bools) -> Bools:
        if isinstance(node, Constant) and not isinstance(node.value, str):
            return np.full(len(present), bool(node.value))
        text = str(node.value) if isinstance(node, Constant) else deparse(node)
        if isinstance(node, Name) and text not in self.formula.labels:
            text = node.text
        wanted = {frozenset(self.formula.terms[i]) for i in self.formula.find(text)}
        return all_of(present[:, [frozenset(term) in wanted for term in self.terms]])


_LOGIC: dict[str, Callable[[Bools], Bools]] = {
    **dict.fromkeys(["(", "{", "&", "&&", "has"], lambda parts: all_of(parts, 0)),
    **dict.fromkeys(["|", "||"], lambda parts: any_of(parts, 0)),
    "!": lambda parts: ~parts[0],
    "xor": lambda parts: parts.sum(axis=0) == 1,
    "dc": lambda parts: all_of(parts[:-1] >= parts[1:], 0),
}


def in_mumin_order(terms: Iterable[Term]) -> list[Term]:
    """Sort the variables of each interaction, and then the terms by degree and by label."""
    spelt = [term if len(term) == 1 else tuple(sorted(term, key=collation_key)) for term in terms]
    return sorted(spelt, key=lambda t: (len(t), collation_key(":".join(map(_unwrapped, t)))))


def _unwrapped(label: str) -> str:
    return label[2:-1] if label.startswith("I(") else label


def _rivals(fit: Fit, terms: Sequence[Term], max_cor: float | None) -> list[list[int]]:
    """Find the numeric main effects that correlate too strongly, unless they share a column."""
    rivals: list[list[int]] = [[] for _ in terms]
    if max_cor is None:
        return rivals
    check_number("max_cor", max_cor, 0, 1)
    singles = {i: variable_of(fit, term[0]) for i, term in enumerate(terms) if len(term) == 1}
    numeric = [i for i, variable in singles.items() if variable.is_vector]
    labels = [singles[i].label for i in numeric]
    centred = triangulate(_counted_rows(fit, labels), intercept=True)[1:, 1:]
    unit = centred / (lengths(centred) + 1e-300)
    sources = {i: set(names_in(singles[i].node)) & set(fit.frame.schema) for i in numeric}
    # Terms of different parts, such as `x` and `zi(z)`, do not compete.
    parts = {i: part_of(fit, terms[i][0]) for i in numeric}
    for pair in np.argwhere(np.tril(np.abs(unit.T @ unit) > max_cor + 1e-12, -1)).tolist():
        later, earlier = (numeric[i] for i in pair)
        if sources[later] != sources[earlier] and parts[later] == parts[earlier]:
            rivals[later].append(earlier)
    return rivals


def _counted_rows(fit: Fit, labels: Sequence[str]) -> Iterator[Rows]:
    """Pass over a column of ones and some variables, in the rows whose weight is not 0."""
    for values in fit.frame.batches():
        ones = np.ones(values[fit.response].shape[-1])
        counted = np.sign(values[WEIGHTS]) if WEIGHTS in values else None
        yield Rows.of(np.array([ones, *(values[label] for label in labels)]), counted)
