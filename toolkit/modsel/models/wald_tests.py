"""Wald tests of a fit's terms, which need its coefficients and their covariance alone."""

from collections.abc import Sequence

import numpy as np

from modsel.formula.terms import Term, margins
from modsel.models.parameters import Parameters
from modsel.numerics.arrays import Floats
from modsel.numerics.linear.triangle import triangle_of


def wald_statistics(
    parameters: Parameters, terms: Sequence[Term], type: int
) -> tuple[Floats, Floats]:
    """Return the χ² and df of what each term adds to the test of some others.

    The others are the later terms for type I, those that contain it for type II, and none for
    type III. The intercept is the term ``()``, which type II does not test.
    """
    places = {frozenset(term): place for place, term in enumerate(terms)}
    owners = np.array([places.get(frozenset(term), -1) for term in parameters.terms], int)
    own = (owners == np.arange(len(terms))[:, None]) & parameters.kept
    df = own.sum(axis=1).astype(float)
    if type == 1:
        # One factorisation, from the last coefficient to the first, serves every term.
        columns = np.flatnonzero(own.any(axis=0))[::-1]
        triangle = triangle_of(parameters.root[columns].T)
        scores = np.linalg.solve(triangle.T, parameters.estimates[columns])
        return own[:, columns] @ scores**2 / parameters.dispersion, df
    others = np.zeros_like(own)
    for term, contained in enumerate(margins(terms) if type == 2 else ()):
        others[contained] |= own[term]
    statistics = parameters.statistics[own.argmax(axis=1)] ** 2
    for term in np.flatnonzero((df != 1) | others.any(axis=1)).tolist():
        statistics[term] = parameters.wald(own[term] | others[term]) - parameters.wald(others[term])
    return statistics, df
