"""Which factors of a term get contrasts, and which get a column for every level."""

from collections.abc import Container, Sequence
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


def code(terms: Sequence[Term], factors: Container[str], intercept: bool) -> list[Coding]:
    """Code the terms of one model.

    >>> code([("f",), ("f", "x")], {"f"}, intercept=True)
    [(('f', False),), (('f', True), ('x', False))]
    """
    full = (
        full_dummies(terms, factors, intercept, np.ones((1, len(terms)), bool)) if factors else {}
    )
    return [
        tuple((v, bool(full[i].get(v, False))) if i in full else (v, False) for v in term)
        if len(term) > 1 or i in full
        else ((term[0], False),)
        for i, term in enumerate(terms)
    ]
