"""The weighted least squares step of IRLS for a design that has a factor of many levels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import scipy

from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.glm.weighted import Step, WeightedDesign
from modsel.numerics.linear.deferred import Deferred
from modsel.numerics.linear.group_solution import GroupedSolution, solve_groups
from modsel.numerics.linear.groups import CodedRows, GroupedFactor, reduce_groups
from modsel.numerics.linear.least_squares import TOLERANCE, lengths, solve
from modsel.numerics.linear.triangle import Rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def side_by_side(dense: Floats, sparse: "csr_array") -> "csr_array":
    return scipy.sparse.hstack([scipy.sparse.csr_array(dense), sparse], format="csr")


class SparseDesign(WeightedDesign, ABC):
    """A design whose dummies are never written out, so that it has no ``columns``.

    Nothing is centred, and a step has no triangle. The sparse model ``matrix`` is built when read.
    """

    matrix = Deferred()
    is_dense = False
    #: The number of columns that do not belong to one of the groups.
    shared_width: int

    def __init__(
        self,
        width: int,
        count: int,
        intercept: bool,
        matrix: Callable[[], "csr_array"],
        rounding: Floats | None,
    ) -> None:
        self.shift, self._count = np.zeros(width), count
        self.intercept, self.matrix, self.rounding = intercept, matrix, rounding

    @abstractmethod
    def solved(
        self, mask: Bools, weights: Floats, target: Floats, shares: Floats | float = 0.0
    ) -> tuple[Floats, Bools]:
        """Return a model's coefficients and kept columns, given any ``shares`` of rounding."""

    @abstractmethod
    def root_parts(self, kept: Bools, weights: Floats) -> tuple[Floats, "csr_array"]:
        """Return the columns of ``root`` that span all groups, and those that each lie in one."""

    @abstractmethod
    def unconstrained(self, mask: Bools, rows: Bools) -> "csr_array":
        """Return the combinations of a model's columns that are zero on the given rows."""

    @abstractmethod
    def log_inflation(self, spans: Sequence[range], weights: Floats) -> list[float]:
        """Return the logarithm of each term's generalised VIF, if no column is aliased."""

    def root(self, kept: Bools, weights: Floats) -> "csr_array":
        """Return a root of the inverse of a model's X'WX."""
        return side_by_side(*self.root_parts(kept, weights))

    @property
    def cells(self) -> int:
        return self.width * self._count

    def without_copies(self, masks: Bools, weights: Floats) -> Bools:
        if self.rounding is None:
            return masks
        return np.array([self.solved(m, weights, 0 * weights, self.rounding)[1] for m in masks])

    def step(self, masks: Bools, weights: Floats, target: Floats) -> Step:
        step = Step(np.zeros(masks.shape), masks.copy(), np.empty((len(masks), 0, 0)))
        for model, mask in enumerate(masks):
            own = weights[model % len(weights)], target[model % len(target)]
            step.coef[model], step.kept[model] = self.solved(mask, *own)
        return step

    def roots(self, last: Step, weights: Floats) -> Floats:
        roots = np.zeros((len(last.kept), self.width, self.width))
        for root, mask, own in zip(roots, last.kept, weights, strict=True):
            found = self.root(mask, own).tocoo()
            root[found.coords] = found.data
        return roots


class GroupedDesign(SparseDesign):
    """Holds ``narrow`` columns, and codes for the dummies in ``spans``, as ``CodedRows`` does."""

    def __init__(
        self,
        narrow: Floats,
        codes: Sequence[Ints],
        spans: Sequence[range],
        intercept: bool,
        matrix: Callable[[], "csr_array"],
        rounding: Floats | None = None,
    ) -> None:
        width = len(narrow) + sum(map(len, spans))
        super().__init__(width, len(codes[0]), intercept, matrix, rounding)
        self._narrow, self._codes, self._spans = narrow, codes, spans
        self.shared_width = width - len(spans[0])
        self._places = np.delete(np.arange(self.width), np.concatenate(spans))

    def times(self, coef: Floats) -> Floats:
        eta = coef[:, self._places] @ self._narrow
        for span, codes in zip(self._spans, self._codes, strict=True):
            eta += np.pad(coef[:, span.start : span.stop], [(0, 0), (1, 0)]).take(codes, axis=1)
        return eta

    def solved(
        self, mask: Bools, weights: Floats, target: Floats, shares: Floats | float = 0.0
    ) -> tuple[Floats, Bools]:
        found = self._solution(mask, weights, target, shares)
        return found.coef, found.kept

    def solution(self, kept: Bools, weights: Floats) -> GroupedSolution:
        """Return what gives the covariance of one model."""
        return self._solution(kept, weights, np.zeros(len(weights)))

    def root_parts(self, kept: Bools, weights: Floats) -> tuple[Floats, "csr_array"]:
        found = self.solution(kept, weights)
        factor, groups = found.factor, np.flatnonzero(found.own)
        places = factor.span.start - 1 + groups, np.arange(len(groups))
        own = scipy.sparse.csr_array(
            (factor.sizes[groups] ** -0.5, places), (self.width, len(groups))
        )
        return found.shared_root, own

    def unconstrained(self, mask: Bools, rows: Bools) -> "csr_array":
        found = self.solution(mask, rows.astype(float))
        return scipy.sparse.csr_array(found.null_space()[:, mask[~found.kept]])

    def log_inflation(self, spans: Sequence[range], weights: Floats) -> list[float]:
        found = self.solution(np.ones(self.width, bool), weights)
        return found.log_inflation(spans, self.intercept)

    def _solution(
        self, mask: Bools, weights: Floats, target: Floats, shares: Floats | float = 0.0
    ) -> GroupedSolution:
        factor = self._reduced(mask, weights, target)
        others = factor.others[:-1]
        shares = np.append(np.broadcast_to(shares, self.width)[others], 0.0)
        floors = (TOLERANCE + shares) * lengths(factor.pooled)
        columns, present = np.flatnonzero(mask[others]), factor.sizes > 0
        found = solve_groups(factor, floors, columns)
        if (found.own == present)[1:].all():
            return found
        # A separated first level has so little weight that it seems absent, which would cost
        # another level its dummy. So the dummies are judged again, with the groups weighted alike.
        even = replace(factor, sizes=present * factor.sizes.mean())
        if ((own := solve_groups(even, floors, columns).own) == found.own).all():
            return found
        reduced = factor.triangle(~own)
        return GroupedSolution(factor, own, reduced, solve(reduced, floors, columns), found.head)

    def _reduced(self, mask: Bools, weights: Floats, target: Floats) -> GroupedFactor:
        def fill(rows: slice, out: Floats) -> None:
            out[:-1], out[-1] = self._narrow[:, rows], target[rows]

        # The rows of a dummy that the model lacks belong with those that have none.
        groups, *others = self._codes
        if not (present := mask[self._spans[0]]).all():
            groups = groups * np.append(False, present).take(groups)
        narrow = Rows(len(target), len(self._narrow) + 1, fill, weights)
        rows, intercept = CodedRows(narrow, [groups, *others]), bool(self.intercept and mask[0])
        return reduce_groups(lambda: [rows], self._spans, self.width, intercept)
