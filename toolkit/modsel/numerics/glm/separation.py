"""Finds the rows that a GLM can fit exactly only by sending coefficients to infinity."""

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import scipy

from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.glm.families import Family, Response
from modsel.numerics.glm.grouped import SparseDesign
from modsel.numerics.glm.irls import Iterate, irls
from modsel.numerics.glm.sparse_separation import (
    column_sizes,
    most_pushed,
    sparse_leaning,
    strictly_pushed,
)
from modsel.numerics.glm.weighted import WeightedDesign
from modsel.numerics.linear.least_squares import TOLERANCE, leaning, lengths, null_space, solve
from modsel.numerics.linear.triangle import Rows, triangulate

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def pull(family: Family, response: Response) -> Floats:
    """Return +1 or -1 for each row that would gain from an infinite linear predictor, else 0."""
    limits = family.link.limits if family.discrete else ()
    upward = (response.y == 1) & (1.0 in limits and family.bounds[1] == 1)
    return (upward.astype(float) - ((response.y == 0) & (0.0 in limits))) * (response.weights > 0)


def separated_rows(
    design: WeightedDesign, family: Family, response: Response, fit: Iterate
) -> Bools | None:
    """Return the separated rows of a single fit, if there are any.

    IRLS stops with such rows still on the move. They are separated if some combination of the
    columns is zero on all other rows and pushes each of them the way of its response.
    """
    if not family.discrete or np.abs(fit.moved[0]).max() < 0.01:
        return None
    signs = pull(family, response)
    suspects = (signs * fit.moved[0] > 0.005) | (np.abs(response.y - fit.mu[0]) < 1e-3) & (
        signs != 0
    )
    if not suspects.any():
        return None
    others, distances = (response.weights > 0) & ~suspects, np.abs(fit.eta[0, suspects])
    if isinstance(design, SparseDesign):
        if not (free := design.unconstrained(fit.kept[0], others)).shape[1]:
            return None
        along = sparse_leaning(design.matrix[suspects], free)
        suspects[suspects] = strictly_pushed(along * signs[suspects, None], distances)
    else:
        columns = design.columns[fit.kept[0]]
        if not (null := unconstrained(columns, others, design.intercept)).size:
            return None
        pushes = (leaning(null, columns[:, suspects]) * signs[suspects]).T
        suspects[suspects] = _strictly_pushed(pushes, distances)
    return suspects if suspects.any() else None


def limit_deviance(
    design: WeightedDesign, family: Family, response: Response, fit: Iterate
) -> float:
    """Return the deviance that a single fit tends to if it is separated, and otherwise NaN."""
    rows = separated_rows(design, family, response, fit)
    if rows is None:
        return np.nan
    rest = ~rows & (response.weights > 0)
    if not rest.any():
        return 0.0
    if not design.is_dense:
        return float(irls(design, fit.kept, family, response.without(rows)).deviance[0])
    smaller = WeightedDesign(design.columns.compress(rest, axis=1), design.intercept)
    return float(irls(smaller, fit.kept, family, response.rows(rest)).deviance[0])


def unconstrained(columns: Floats, rows: Bools, intercept: bool) -> Floats:
    """Return the combinations of the columns that are zero on the given rows."""
    padded = np.vstack([columns, np.zeros(columns.shape[1])])
    factor = triangulate([Rows.of(padded, rows.astype(float))], intercept)
    # Lengths over all rows: on the given ones, a centred column may be nothing but rounding.
    return null_space(factor, solve(factor, TOLERANCE * lengths(padded.T)).kept)


def limit_signs(cone: Floats, directions: Floats) -> Floats:
    """Tell which way new rows go as the separated rows, the ``cone``, go to infinity.

    Both have one column for each row. A new row goes up if it is a non-negative mixture of the
    cone, down if its negative is, and is otherwise undetermined, which gives 0.
    """
    from scipy.optimize import nnls

    scale = np.abs(cone).max(axis=1, keepdims=True)
    scale[scale == 0] = 1.0
    edges = np.unique(cone / scale, axis=1)
    distinct, rows = np.unique(directions / scale, axis=1, return_inverse=True)

    def within(row: Floats) -> bool:
        try:
            return bool(
                nnls(edges, row, maxiter=100 * edges.shape[1])[1] <= 1e-8 * np.linalg.norm(row)
            )
        except RuntimeError:  # Edges that are almost parallel can make the search cycle.
            return False

    inside = [[within(row), within(-row)] for row in distinct.T]
    return (np.array(inside, float) @ [1.0, -1.0])[rows]


def sparse_limit_signs(cone: "csr_array", along: "csr_array") -> Iterator[float]:
    """Yield the ``limit_signs`` of sparse rows, given a row of the cone for each separated row.

    A row mostly goes with those of its own level, which lean on no direction that it does not.
    Only if they leave it undetermined is the whole cone asked.
    """
    sizes = column_sizes(cone)
    cone, along = (cone / sizes).tocsr(), (along / sizes).tocsr().sorted_indices()
    by_direction, counts = cone.tocsc(), np.diff(cone.indptr)
    alike: dict[tuple[int, ...], list[int]] = {}
    for row, (start, stop) in enumerate(pairwise(along.indptr)):
        alike.setdefault(tuple(along.indices[start:stop].tolist()), []).append(row)
    signs = np.zeros(along.shape[0])
    for used, rows in alike.items():
        near = by_direction[:, used]
        own = np.bincount(near.indices, minlength=len(counts)) == counts
        if own.any():
            values = along[rows].data.reshape(len(rows), len(used))
            signs[rows] = limit_signs(near.tocsr()[own].toarray().T, values.T)

    def within(row: Floats) -> bool:
        return bool(scipy.optimize.linprog(np.zeros(len(counts)), A_eq=cone.T, b_eq=row).success)

    for row, sign in enumerate(signs.tolist()):
        if not sign:
            whole = along[[row]].toarray()[0]
            whole /= np.abs(whole).max()
            sign = within(whole) - within(-whole)
        yield sign


def _strictly_pushed(pushes: Floats, distances: Floats) -> Bools:
    """Find the most rows that one direction pushes forward while it pushes none back."""
    pushes = pushes / (np.abs(pushes).max(axis=0) + 1e-300)
    movable = pushes.any(axis=1)
    guess = pushes @ np.linalg.lstsq(pushes, distances)[0]
    if (guess[movable] > 1e-6).all():
        return movable
    distinct, rows = np.unique(pushes, axis=0, return_inverse=True)
    return most_pushed(scipy.sparse.csr_array(distinct))[rows]
