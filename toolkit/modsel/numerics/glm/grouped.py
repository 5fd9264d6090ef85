"""The weighted least squares step of IRLS for a design that has a factor of many levels."""

from collections.abc import Callable, Sequence

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.glm.weighted import Step, WeightedDesign
from modsel.numerics.linear.deferred import Deferred
from modsel.numerics.linear.group_solution import GroupedSolution, solve_groups
from modsel.numerics.linear.groups import CodedRows, GroupedFactor, reduce_groups
from modsel.numerics.linear.least_squares import TOLERANCE, lengths, solve
from modsel.numerics.linear.triangle import Rows


class GroupedDesign(WeightedDesign):
    """Holds ``narrow`` columns, and codes for the dummies in ``spans``, as ``CodedRows`` does.

    Nothing is centred, and a step has no triangle. All the ``columns`` are built only when read.
    """

    columns = Deferred()
    is_dense = False

    def __init__(
        self,
        narrow: Floats,
        codes: Sequence[Ints],
        spans: Sequence[range],
        intercept: bool,
        columns: Callable[[], Floats],
        rounding: Floats | None = None,
    ) -> None:
        self._narrow, self._codes, self._spans = narrow, codes, spans
        self.intercept, self.shift = intercept, np.zeros(len(narrow) + sum(map(len, spans)))
        self.rounding = rounding
        self._places = np.delete(np.arange(self.width), np.concatenate(spans))
        vars(self)["columns"] = columns

    @property
    def cells(self) -> int:
        return self.width * len(self._codes[0])

    def times(self, coef: Floats) -> Floats:
        eta = coef[:, self._places] @ self._narrow
        for span, codes in zip(self._spans, self._codes, strict=True):
            eta += np.pad(coef[:, span.start : span.stop], [(0, 0), (1, 0)]).take(codes, axis=1)
        return eta

    def without_copies(self, masks: Bools, weights: Floats) -> Bools:
        if self.rounding is None:
            return masks
        factor = self._reduced(weights, np.zeros(len(weights)))
        shares = TOLERANCE + np.append(self.rounding, 0.0)[factor.others]
        return np.array([_solved(factor, mask, shares)[1] for mask in masks])

    def step(self, masks: Bools, weights: Floats, target: Floats) -> Step:
        step = Step(np.zeros(masks.shape), masks.copy(), np.empty((len(masks), 0, 0)))
        for model, mask in enumerate(masks):
            factor = self._reduced(weights[model % len(weights)], target[model % len(target)])
            step.coef[model], step.kept[model], _ = _solved(factor, mask)
        return step

    def roots(self, last: Step, weights: Floats) -> Floats:
        roots = np.zeros((len(last.kept), self.width, self.width))
        for root, mask, own in zip(roots, last.kept, weights, strict=True):
            found = _solved(self._reduced(own, np.zeros(len(own))), mask)[2]()
            root[:, : found.shape[1]] = found
        return roots

    def solution(self, kept: Bools, weights: Floats) -> GroupedSolution:
        """Return what gives the covariance of one model that has the dummies."""
        factor = self._reduced(weights, np.zeros(len(weights)))
        columns = np.flatnonzero(kept[factor.others[:-1]])
        return solve_groups(factor, TOLERANCE * lengths(factor.pooled), columns)

    def _reduced(self, weights: Floats, target: Floats) -> GroupedFactor:
        def fill(rows: slice, out: Floats) -> None:
            out[:-1], out[-1] = self._narrow[:, rows], target[rows]

        rows = CodedRows(Rows(len(target), len(self._narrow) + 1, fill, weights), self._codes)
        return reduce_groups(lambda: [rows], self._spans, self.width, self.intercept)


def _solved(
    factor: GroupedFactor, mask: Bools, shares: Floats | float = TOLERANCE
) -> tuple[Floats, Bools, Callable[[], Floats]]:
    """Return a model's coefficients, its kept columns, and a function that gives its root."""
    others, floors = factor.others[:-1], shares * lengths(factor.pooled)
    columns = np.flatnonzero(mask[others])
    if mask[factor.span].any():
        found = solve_groups(factor, floors, columns)
        return found.coef, found.kept, found.root
    plain = solve(factor.pooled, floors, columns)
    places = others[plain.kept]
    coef, root = np.zeros(len(mask)), np.zeros((len(mask), len(places)))
    coef[places], root[places] = plain.coef, plain.root
    return coef, np.isin(np.arange(len(mask)), places), root.copy
