"""Moves between models of very many columns, one column at a time, by the sweep operator.

Solving each model afresh costs the cube of its width. The swept cross-products of one model give
every neighbour's residual sum of squares at once, and a move changes them by a matrix of rank one.
Those changes are saved up and applied in batches, as only a diagonal and a column are needed
between batches. Cross-products square the condition number, so whatever is nearly collinear or
nearly exact is declined, and left to QR.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.linear.least_squares import lengths, solve
from modsel.numerics.linear.triangle import invert
from modsel.numerics.search.results import Neighbours

#: Up to so many columns, solving afresh is quick enough.
FEW_COLUMNS = 150
#: The least share of a column's variation, or the response's, that the others must leave.
_LEAST_NEW = 1e-6
#: A column of which less than this is left, computed from the factor itself, is aliased.
_NOTHING_NEW = 1e-10
_SAVED_UP = 256
_FEW_MODELS = 8


class Visit(NamedTuple):
    """One model's solution. ``variances`` is the diagonal of X'X's inverse, or else 0."""

    rss: float
    coef: Floats
    variances: Floats


class Sweeper:
    """The swept cross-products of [X y]. If ``centred``, every model has the first column."""

    def __init__(self, factor: Floats, centred: bool, whole: bool) -> None:
        """Begin with the model of all columns if ``whole``, and otherwise with the smallest."""
        rest = factor[int(centred) :]
        scales = lengths(rest)
        self._scales = np.where(scales > 0, scales, 1.0)
        self._unit = filled_rows(rest) / self._scales
        self._centred, self._count, self.inside = centred, 0, np.zeros(len(factor), bool)
        if centred:
            self._scales[0], self.inside[0] = factor[0, 0], True
        if whole and (swept := _all_swept(factor / self._scales, centred)) is not None:
            self._products, self.inside[:-1] = swept, True
        else:
            self._products = self._unit.T @ self._unit
            if centred:
                self._products[0] = self._products[:, 0] = factor[0] / self._scales
                self._products[0, 0] = -1.0
        self._saved, self._pivots = np.empty((_SAVED_UP, len(factor))), np.empty(_SAVED_UP)
        self._diagonal, self._target = self._products.diagonal().copy(), self._products[-1].copy()

    @classmethod
    def of(cls, factor: Floats, floors: Floats, centred: bool, whole: bool) -> "Sweeper | None":
        """Return None if a column's offset so dwarfs its spread that its floor could matter."""
        spreads = lengths(factor[int(centred) :])
        plain = ((floors <= 1e-4 * spreads) | (spreads == 0))[centred:-1].all()
        return cls(factor, centred, whole) if plain and (factor[0, 0] or not centred) else None

    def visit(self, mask: Bools, following: Bools) -> Visit | None:
        """Solve a model. Its last move is not applied, as the ``following`` model may undo it."""
        moves = self._moves(mask)
        # Columns still leave before any enter, as one that enters may be aliased with them.
        moves.sort(key=lambda column: (mask[column], following[column] != mask[column]))
        if not all(map(self._sweep, moves[:-1])):
            return None
        diagonal, target = self._diagonal, self._target
        if moves:
            if (change := self._change(moves[-1])) is None:
                return None
            _, diagonal, target = change
        if not self._is_sound(diagonal, target):
            return None
        scales, unit = self._scales[:-1], self._scales[-1]
        coef, variances = mask * target[:-1] * unit / scales, mask * -diagonal[:-1] / scales**2
        return Visit(float(target[-1] * unit**2), coef, variances)

    def neighbours(self, models: Neighbours) -> tuple[Floats, Ints] | None:
        """Return the RSS and rank of a model, and then of its neighbours."""
        base, mask = models.base, np.zeros(len(self.inside) - 1, bool)
        mask[base] = True
        if not all(map(self._sweep, self._moves(mask))):
            return None
        if not self._is_sound(self._diagonal, self._target):
            return None
        firsts, sizes = models.spans[:, 0], models.spans[:, 1] - models.spans[:, 0]
        pivots, changes = self._diagonal[firsts], np.where(mask[firsts], -sizes, sizes)
        doubtful = np.flatnonzero((sizes == 1) & (np.abs(pivots) < _LEAST_NEW) & ~mask[firsts])
        if len(doubtful) and not self._are_aliased(firsts[doubtful]):
            return None
        pivots[doubtful], changes[doubtful] = np.inf, 0
        with np.errstate(divide="ignore", invalid="ignore"):
            gains = self._target[firsts] ** 2 / pivots
        for place in np.flatnonzero(sizes > 1).tolist():
            own = np.arange(*models.spans[place])
            values, vectors = np.linalg.eigh(self._block(own))
            if np.abs(values).min() < _LEAST_NEW:
                return None
            gains[place] = np.square(self._target[own] @ vectors) @ (1 / values)
        rss = self._target[-1] - np.append(0.0, gains)
        if rss.min() < _LEAST_NEW:
            return None
        return rss * self._scales[-1] ** 2, len(base) + np.append(0, changes)

    def _moves(self, mask: Bools) -> list[int]:
        """List the columns that have to leave, and then those that have to enter."""
        inside = self.inside[:-1]
        return [*np.flatnonzero(inside & ~mask).tolist(), *np.flatnonzero(mask & ~inside).tolist()]

    def _is_sound(self, diagonal: Floats, target: Floats) -> bool:
        """The diagonal holds minus the variance inflation of each column that is in the model."""
        inflation = -diagonal[self._centred :].min()
        return bool(target[-1] > _LEAST_NEW and inflation * _LEAST_NEW < 1)

    def _are_aliased(self, columns: Ints) -> bool:
        shares = np.array([self._column(column) for column in columns.tolist()]) * self.inside
        left = self._unit[:, columns] - self._unit @ shares.T
        return bool(lengths(left).max() < _NOTHING_NEW)

    def _column(self, column: int) -> Floats:
        saved = self._saved[: self._count]
        return self._products[column] - (saved[:, column] / self._pivots[: self._count]) @ saved

    def _block(self, columns: Ints) -> Floats:
        saved = self._saved[: self._count, columns]
        change = saved.T @ (saved / self._pivots[: self._count, None])
        return self._products[np.ix_(columns, columns)] - change

    def _change(self, column: int) -> tuple[Floats, Floats, Floats] | None:
        """Return the vector of a sweep, and the diagonal and the last column after it."""
        pivot, sign = self._diagonal[column], -1.0 if self.inside[column] else 1.0
        if sign > 0 and pivot < _LEAST_NEW:
            return None
        vector = self._column(column)
        vector[column] = pivot - sign
        diagonal = self._diagonal - vector * vector / pivot
        diagonal[column] = -1 / pivot
        return vector, diagonal, self._target - vector * (vector[-1] / pivot)

    def _sweep(self, column: int) -> bool:
        """Bring a column into the model, or take it out, unless too little of it is new."""
        if (change := self._change(column)) is None:
            return False
        self._pivots[self._count] = self._diagonal[column]
        self._saved[self._count], self._diagonal, self._target = change
        # A sweep is a rank-one update everywhere but in the pivot's own cell, which differs by 2.
        self._products[column, column] += 2.0 if self.inside[column] else -2.0
        self.inside[column] ^= True
        self._count += 1
        if self._count == _SAVED_UP:
            # The product of a matrix with itself takes half the work of any other.
            scaled = self._saved / np.sqrt(np.abs(self._pivots))[:, None]
            if len(entered := scaled[self._pivots > 0]):
                self._products -= entered.T @ entered
            if len(left := scaled[self._pivots < 0]):
                self._products += left.T @ left
            self._count = 0
        return True


def visit_all(factor: Floats, floors: Floats, masks: Bools) -> Iterator[tuple[int, Visit]]:
    """Solve every model, from the largest down, as those of a stepwise path are nested."""
    left, centred = np.argsort(-masks.sum(axis=1), kind="stable").tolist(), bool(masks[:, 0].all())
    filled, declined = filled_rows(factor), list[int]()
    whole = bool(2 * masks.sum(axis=1).max(initial=0) > masks.shape[1])
    if len(left) > _FEW_MODELS and (sweeper := Sweeper.of(factor, floors, centred, whole)):
        for model, following in pairwise([*left, left[-1]]):
            if visit := sweeper.visit(masks[model], masks[following]):
                yield model, visit
            else:
                declined.append(model)
        left, declined = declined, []
    if len(left) > _FEW_MODELS:
        # Sweeping loses digits on nearly exact fits. It keeps them if the response is replaced by
        # the residual of a model that these all contain.
        base = masks[left].mean(axis=0) > 0.5
        common, rest = _afresh(filled, floors, base), factor.copy()
        rest[:, -1] -= factor[:, :-1] @ common.coef
        sweeper = Sweeper.of(rest, floors, centred, False)
        for model, following in pairwise([*left, left[-1]]):
            mask, after = masks[model], masks[following]
            if sweeper and (mask >= base).all() and (visit := sweeper.visit(mask, after)):
                yield model, visit._replace(coef=visit.coef + common.coef)
            else:
                declined.append(model)
        left = declined
    for model in left:
        yield model, _afresh(filled, floors, masks[model])


def filled_rows(factor: Floats) -> Floats:
    """Leave out the rows of zeros that a factor has if there are fewer rows than columns."""
    filled = factor.any(axis=1)
    return factor if filled.all() or not filled.any() else factor[filled]


def _afresh(factor: Floats, floors: Floats, mask: Bools) -> Visit:
    solution = solve(factor, floors, np.flatnonzero(mask))
    coef, variances = np.zeros(len(mask)), np.zeros(len(mask))
    coef[solution.kept] = solution.coef
    variances[solution.kept] = np.vecdot(solution.root, solution.root)
    return Visit(solution.rss, coef, variances)


def _all_swept(factor: Floats, centred: bool) -> Floats | None:
    """Sweep every column of X at once, unless some are nearly collinear."""
    if (np.square(factor.diagonal()) < _LEAST_NEW).any():
        return None
    root, swept = invert(factor[:-1, :-1]), np.empty(factor.shape)
    np.negative(root @ root.T, out=swept[:-1, :-1])
    swept[-1] = swept[:, -1] = np.append(root @ factor[:-1, -1], factor[-1, -1] ** 2)
    return swept if swept.diagonal()[centred:].min() * _LEAST_NEW > -1 else None
