"""Least squares on a grouped factor, with the columns that R would alias.

A group that has a dummy is fitted exactly by it, whatever the other coefficients are. Those follow
from the variation within groups and from the few groups that have no dummy, and each dummy's
coefficient is then what is left of its group's mean.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.linear.groups import GroupedFactor
from modsel.numerics.linear.least_squares import Solution, lengths, null_space, solve
from modsel.numerics.linear.triangle import log_determinant

#: A dummy is aliased if less than this share of its length is new.
_LEAST_NEW = 1e-7
_BLOCK_ROWS = 128


@dataclass(frozen=True, eq=False)
class GroupedSolution:
    """A fit on some of the other columns, and on the dummies of the groups marked ``own``.

    Attributes
    ----------
    reduced : array
        The factor of the shifted other columns, given those dummies.
    rest, head : Solution
        The fit on that factor, and the fit of the columns before the dummies by themselves.
    """

    factor: GroupedFactor
    own: Bools
    reduced: Floats
    rest: Solution
    head: Solution

    @cached_property
    def _own_variances(self) -> Floats:
        return self.own / np.where(self.own, self.factor.sizes, 1.0)

    def _placed(self, of_others: Floats) -> Floats:
        """Complete combinations of the shifted other columns and y, which are rows.

        Each dummy cancels what they leave of its group's mean, and the intercept undoes the shift.
        """
        factor = self.factor
        values = np.empty((factor.width + 1, of_others.shape[1]))
        values[factor.others] = of_others
        values[factor.span] = -(factor.means @ of_others * self.own[:, None])[1:]
        values[0] -= factor.shift @ of_others
        return values[:-1]

    def _padded(self, of_kept: Floats) -> Floats:
        values = np.zeros((len(self.reduced), of_kept.shape[1]))
        values[self.rest.kept] = of_kept
        return values

    @cached_property
    def kept(self) -> Bools:
        kept = np.zeros(self.factor.width, bool)
        kept[self.factor.others[self.rest.kept]], kept[self.factor.span] = True, self.own[1:]
        return kept

    @cached_property
    def coef(self) -> Floats:
        residual = self._padded(self.rest.coef[:, None])
        residual[-1] = -1.0
        return self._placed(residual)[:, 0]

    @cached_property
    def shared_root(self) -> Floats:
        """The root of the part of X'X's inverse that is not the dummies' own diagonal."""
        return self._placed(self._padded(self.rest.root))

    @cached_property
    def variances(self) -> Floats:
        """The diagonal of X'X's inverse."""
        variances = np.vecdot(self.shared_root, self.shared_root)
        variances[self.factor.span] += self._own_variances[1:]
        return variances

    def root(self) -> Floats:
        """Return a root of X'X's inverse, whose size is the square of the width."""
        groups, shared = np.flatnonzero(self.own), len(self.rest.kept)
        root = np.zeros((self.factor.width, shared + len(groups)))
        root[:, :shared] = self.shared_root
        places = self.factor.span.start - 1 + groups, shared + np.arange(len(groups))
        root[places] = np.sqrt(self._own_variances[groups])
        return root

    def spread_at(self, contrasts: Floats) -> Floats:
        """Return ``root().T @ contrasts``, less the rows of the dummies that no contrast uses."""
        dummies = contrasts[self.factor.span.start : self.factor.span.stop]
        used = dummies.any(axis=1)
        own = dummies[used] * np.sqrt(self._own_variances[1:][used, None])
        return np.concatenate([self.shared_root.T @ contrasts, own])

    def variance_at(self, spread: Floats, groups: Ints) -> Floats:
        """Return x'(X'X)⁻¹x for some rows, given their groups and ``shared_root.T @ x``."""
        return np.einsum("ij,ij->j", spread, spread) + self._own_variances[groups]

    @cached_property
    def gains(self) -> Floats:
        """What each kept column adds after those before it. The first dummy stands for them all."""
        count = len(self.head.kept)
        tail, dummies = self.rest.triangle[count:-1, -1], np.zeros(self.own.sum())
        dummies[:1] = max(self.head.rss - self.rest.rss - float(tail @ tail), 0.0) ** 0.5
        return np.concatenate([self.head.triangle[:-1, -1], dummies, tail])

    def log_inflation(self, spans: Sequence[range], intercept: bool) -> list[float]:
        """Return the logarithm of each term's generalised VIF, if no column is aliased."""
        factor, skip = self.factor, int(intercept)
        pooled = factor.pooled[skip:, skip:-1]
        logs = []
        for span in spans:
            if span == factor.span:
                # The dummies inflate the other columns as much as those inflate the dummies.
                shares = pooled.diagonal() / factor.adjusted.diagonal()[skip:-1]
                logs.append(float(2 * np.log(np.abs(shares)).sum()))
            else:
                own = np.searchsorted(factor.others, span) - skip
                root = self.shared_root[span.start : span.stop]
                logs.append(log_determinant(pooled[:, own]) + log_determinant(root.T))
        return logs

    def null_space(self) -> Floats:
        """Return a column for each dropped column: the combination that it makes zero."""
        factor, kept, root = self.factor, self.rest.kept, self.rest.root
        dropped = np.setdiff1d(np.arange(len(self.reduced) - 1), kept)
        lost = np.flatnonzero(~self.own[1:]) + 1
        # A dropped dummy's coefficients on the kept columns follow from its group's means.
        moments = factor.means[lost][:, kept].T * factor.sizes[lost]
        of_dummies = self._padded(-root @ (root.T @ moments))
        noise = (
            np.abs(of_dummies) * lengths(self.reduced)[:, None] <= 1e-9 * factor.sizes[lost] ** 0.5
        )
        of_dummies[noise] = 0.0
        of_others = np.pad(null_space(self.reduced, kept), [(0, 1), (0, 0)])
        basis, sizes = self._placed(np.hstack([of_others, of_dummies])), factor.lengths
        places = np.append(factor.others[dropped], factor.span.start - 1 + lost)
        basis[np.abs(basis) * sizes[:-1, None] <= 1e-9 * sizes[places]] = 0.0
        basis[places, np.arange(len(places))] = 1.0
        return basis[:, np.argsort(places)]


def solve_groups(
    factor: GroupedFactor, floors: Floats, columns: Ints | None = None
) -> GroupedSolution:
    """Regress y on the dummies and on some of the other columns, by default on all.

    ``floors`` and ``columns`` refer to the other columns.
    """
    columns = np.arange(len(factor.within) - 1) if columns is None else columns
    head = solve(factor.pooled, floors, columns[columns < factor.span.start])
    own = (factor.sizes > 0) & ~_without_dummies(factor, head)
    reduced, floors = factor.triangle(~own), floors.copy()
    # The columns before the dummies have been judged already, on all the rows.
    floors[head.kept] = 0.0
    rest = solve(reduced, floors, np.append(head.kept, columns[columns >= factor.span.start]))
    return GroupedSolution(factor, own, reduced, rest, head)


def _without_dummies(factor: GroupedFactor, head: Solution) -> Bools:
    """Mark group 0, and the groups whose dummies the columns before them determine.

    Each combination of the earlier columns that is constant within groups costs one dummy. R
    drops the last that it can, so the groups are tried from the last to the first.
    """
    shared = np.arange(len(factor.sizes)) == 0
    if not len(head.kept):
        return shared
    within = factor.within[:, np.append(head.kept, -1)]
    inside = solve(within, _LEAST_NEW * np.abs(head.triangle.diagonal()), np.arange(len(head.kept)))
    constant = factor.means[:, head.kept] @ null_space(within, inside.kept)
    order = np.append(0, np.arange(len(shared) - 1, 0, -1))
    rows = np.linalg.qr(np.sqrt(factor.sizes)[:, None] * constant)[0][order]
    shared[order[_first_independent(rows)]] = True
    return shared


def _first_independent(rows: Floats) -> Ints:
    """Return the first rows that span all the rows of a matrix with orthonormal columns."""
    width = rows.shape[1]
    basis, chosen = np.empty((width, width)), list[int]()
    for start in range(0, len(rows), _BLOCK_ROWS):
        if len(chosen) == width:
            break
        block, known = rows[start : start + _BLOCK_ROWS].copy(), basis[: len(chosen)]
        for _ in range(2):
            block -= (block @ known.T) @ known
        while len(chosen) < width and (new := (sizes := lengths(block.T)) > _LEAST_NEW).any():
            first = int(new.argmax())
            unit = basis[len(chosen)] = block[first] / sizes[first]
            block -= np.outer(block @ unit, unit)
            block[: first + 1] = 0.0
            chosen.append(start + first)
    return np.array(chosen, int)
