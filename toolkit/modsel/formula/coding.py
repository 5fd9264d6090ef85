"""Which factors of a term get contrasts, and which get a column for every level."""

from collections.abc import Container, Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from modsel.formula.terms import Term
from modsel.numerics.arrays import Bools, any_of

#: A term's variables, each marked if it is a factor with a column for every level.
Coding: TypeAlias = tuple[tuple[str, bool], ...]


def full_dummies(
    terms: Sequence[Term], factors: Container[str], intercept: bool, present: Bools
) -> dict[int, dict[str, Bools]]:
    """Apply R's rule to many models at once.

    A factor gets contrasts if the rest of its term is empty or lies within an earlier term.
    Without an intercept, the first factor of the first term that has one never does.

    Parameters
    ----------
    present : array of shape (models, terms)
        The terms of each model.

    Returns
    -------
    dict
        By term position and then by factor, the models in which it gets every level. Where no
        model can, the entry is left out.
    """
    full: dict[int, dict[str, Bools]] = {}
    holding: dict[str, set[int]] = {}
    unplaced = None if intercept else np.ones(len(present), bool)
    for position, term in enumerate(terms):
        own = [label for label in term if label in factors]
        if own and len(term) > 1:
            full[position] = {}
            for factor in own:
                covers = set.intersection(*(holding.get(v, set()) for v in term if v != factor))
                full[position][factor] = ~any_of(present[:, list(covers)])
        if own and unplaced is not None:
            flags = full.setdefault(position, {})
            flags[own[0]] = flags.get(own[0], False) | unplaced
            unplaced = unplaced & ~present[:, position]
        for label in term:
            holding.setdefault(label, set()).add(position)
    return full


@lru_cache(maxsize=256)
def code(terms: tuple[Term, ...], factors: frozenset[str], intercept: bool) -> tuple[Coding, ...]:
    """Code the terms of one model.

    >>> code((("f",), ("f", "x")), frozenset("f"), intercept=True)
    ((('f', False),), (('f', True), ('x', False)))
    """
    codings: list[Coding] = [_with_contrasts(term) for term in terms]
    if factors:
        present = np.ones((1, len(terms)), bool)
        for position, full in full_dummies(terms, factors, intercept, present).items():
            codings[position] = tuple((v, v in full and bool(full[v][0])) for v in terms[position])
    return tuple(codings)


@lru_cache(maxsize=8192)
def _with_contrasts(term: Term) -> Coding:
    return tuple((label, False) for label in term)
