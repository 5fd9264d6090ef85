"""Terms that hold a factor's dummies, written without the zeros of the other levels."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy

from modsel.formula.coding import Coding
from modsel.formula.design import Design
from modsel.formula.variables import Values
from modsel.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class LevelColumns(NamedTuple):
    """What multiplies a factor's dummies in a term: 1 for ``g``, and x for ``x:g``.

    Attributes
    ----------
    values : array of shape (multipliers, rows)
    places : array of shape (multipliers, levels)
        The design's column for each multiplier and level; -1 for a level that has none.
    """

    values: Floats
    places: Ints


def widest_factor(design: Design, term: int) -> str | None:
    """Return the factor of the most levels among those that a term codes by dummies."""
    labels = [part[0] for part in design.codings[term] if design.are_dummies(*part)]
    return max(labels, key=lambda label: len(design.frame.variables[label].levels), default=None)


def without(coding: Coding, factor: str | None) -> Coding:
    return tuple(part for part in coding if part[0] != factor)


def level_columns(
    design: Design, term: int, factor: str | None, values: Values, count: int
) -> LevelColumns:
    """Split a term by the levels of one of its factors. With none, all rows are of one level."""
    coding, span = design.codings[term], design.spans[term]
    multipliers = np.ones((1, count))
    if others := without(coding, factor):
        part = Design(design.frame, design.formula, [others])
        multipliers = part.columns(values, count)[int(design.intercept) :]
    if factor is None:
        return LevelColumns(multipliers, np.array(span)[:, None])
    # A term's first variable changes the fastest from column to column.
    places = np.reshape(span, [len(names) for names in reversed(design.layout.pieces[term])])
    axis = [label for label, _ in reversed(coding)].index(factor)
    places = np.moveaxis(places, axis, -1).reshape(len(multipliers), -1)
    absent = len(design.frame.variables[factor].levels) - places.shape[1]
    return LevelColumns(multipliers, np.pad(places, [(0, 0), (absent, 0)], constant_values=-1))


def sparse_rows(design: Design, values: Values, count: int) -> "csr_array":
    """Return the model matrix, with a row for each row of the data."""
    first = int(design.intercept)
    cells, places = [np.ones((first, count))], [np.zeros((first, count), int)]
    for term in range(len(design.codings)):
        factor = widest_factor(design, term)
        found = level_columns(design, term, factor, values, count)
        cells.append(found.values)
        places.append(found.places[:, values[factor] if factor else np.zeros(count, int)])
    numbers, columns = np.vstack(cells), np.vstack(places)
    used = (columns >= 0) & (numbers != 0)
    entries = numbers[used], (used.nonzero()[1], columns[used])
    return scipy.sparse.csr_array(entries, (count, design.width))
