"""Least squares for many subsets of one factor's columns at once.

Models that agree on their first columns share the work on them. Each column in turn splits the
distinct beginnings in two, and those that take it project it out of all later columns. This is
modified Gram-Schmidt, so it is as accurate as QR, and 2^p subsets cost about 2^p · 4p operations.
"""

from typing import NamedTuple

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.linear.least_squares import solve
from modsel.numerics.linear.triangle import triangle_of


class Fits(NamedTuple):
    """One row for each model. ``coef`` and ``root`` are zero for absent and aliased columns."""

    rss: Floats
    kept: Bools
    coef: Floats
    root: Floats


def fit_subsets(factor: Floats, floors: Floats, masks: Bools, estimates: bool = False) -> Fits:
    """Fit the model of each row of ``masks``; ``coef`` and ``root`` are empty unless asked for."""
    count, width = masks.shape
    size = width if estimates else 0
    fits = Fits(
        np.empty(count), masks.copy(), np.zeros((count, size)), np.zeros((count, size, size))
    )
    if count <= width or width > 100:
        _one_by_one(factor, floors, fits)
    else:
        _sharing_beginnings(factor, floors, fits)
    return fits


def _one_by_one(factor: Floats, floors: Floats, fits: Fits) -> None:
    for model, mask in enumerate(fits.kept):
        columns = np.flatnonzero(mask)
        if not fits.coef.size:
            # With nothing aliased, the residual sum needs no inverse.
            new = np.abs(triangle_of(factor[:, np.append(columns, -1)]).diagonal())
            if (new[:-1] > floors[columns]).all():
                fits.rss[model] = new[-1] ** 2
                continue
        solution = solve(factor, floors, columns)
        mask[:] = False
        mask[solution.kept], fits.rss[model] = True, solution.rss
        if fits.coef.size:
            fits.coef[model, solution.kept] = solution.coef
            fits.root[model][np.ix_(solution.kept, solution.kept)] = solution.root


def _sharing_beginnings(factor: Floats, floors: Floats, fits: Fits) -> None:
    height, size = len(factor), fits.coef.shape[1]
    # Rows of the identity below the factor record what each column has become a mixture of.
    # The state's axes are the remaining columns, the rows, and the distinct beginnings.
    state = np.vstack([factor, np.eye(size, height)]).T[:, :, None]
    beginning = np.zeros(len(fits.rss), np.intp)
    for column, wanted in enumerate(np.ascontiguousarray(fits.kept.T)):
        known = state.shape[2]
        beginning += known * wanted
        used = np.zeros(2 * known, bool)
        used[beginning] = True
        skipping, taking = _among(state[1:], used[:known]), _among(state, used[known:])
        vector = taking[0]
        squares = np.einsum("rm,rm->m", vector[:height], vector[:height])
        new = squares > floors[column] ** 2
        unit = vector * (new / np.sqrt(np.where(new, squares, 1.0)))
        shares = np.einsum("crm,rm->cm", taking[1:, :height], unit[:height])
        state = np.concatenate([skipping, taking[1:] - shares[:, None] * unit], axis=2)
        if not used.all():
            beginning = (np.cumsum(used) - 1)[beginning]
        if size or not new.all():
            taken = beginning[wanted] - skipping.shape[2]
            fits.kept[wanted, column] = new[taken]
            if size:
                fits.root[wanted, :, column] = unit[height:].T[taken]
    residuals = state[0, :height]
    fits.rss[:] = np.einsum("rm,rm->m", residuals, residuals)[beginning]
    fits.coef[:] = -state[0, height:].T[beginning]


def _among(state: Floats, chosen: Bools) -> Floats:
    return state if chosen.all() else state.compress(chosen, axis=2)


def explained(
    vectors: Floats, floors: Floats, spans: Ints, target: Floats
) -> tuple[Floats, Floats, Ints]:
    """Regress a target on each run of the vectors, which are rows, from its start to its stop.

    Returns the explained and the residual sums of squares, and the ranks. Both sums are computed
    directly, as either may be a rounding error of the other.
    """
    sizes = spans[:, 1] - spans[:, 0]
    gain, rest, ranks = np.empty(len(spans)), np.empty(len(spans)), np.zeros(len(spans), int)
    for size in set(sizes.tolist()):
        alike = np.flatnonzero(sizes == size)
        members = spans[alike, :1] + np.arange(size)
        basis = vectors[members]
        fitted = np.zeros((len(alike), len(target)))
        for j in range(size):
            vector = basis[:, j]
            for _ in range(2 if j else 0):
                vector -= np.vecmat(np.matvec(basis[:, :j], vector), basis[:, :j])
            length = np.sqrt(np.vecdot(vector, vector))
            new = length > floors[members[:, j]]
            vector *= (new / np.where(new, length, 1.0))[:, None]
            fitted += (vector @ target)[:, None] * vector
            ranks[alike] += new
        gain[alike] = np.vecdot(fitted, fitted)
        fitted -= target
        rest[alike] = np.vecdot(fitted, fitted)
    return gain, rest, ranks
