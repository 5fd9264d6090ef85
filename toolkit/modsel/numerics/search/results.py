"""What a solver returns for a batch of candidates, and how batches are cut and joined."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from modsel.numerics.arrays import Bools, Floats, Ints

#: A batch of candidates holds about this many numbers of working state.
STATE_CELLS = 400_000


class Scores(NamedTuple):
    """``loglik`` is infinite for a perfect fit, and NaN for one that did not converge.

    ``rank`` counts the coefficients, and ``k`` the variances and shapes too.
    """

    deviance: Floats
    rank: Ints
    loglik: Floats
    k: Ints

    @classmethod
    def of_likelihoods(cls, loglik: ArrayLike, k: ArrayLike, rank: ArrayLike) -> "Scores":
        """Score models whose only deviance is -2ℓ."""
        values = np.asarray(loglik, float)
        return cls(-2 * values, np.asarray(rank, int), values, np.asarray(k, int))

    def of(self, models: Ints | Bools | slice) -> "Scores":
        return Scores._make(part[models] for part in self)


#: The scores of a model that cannot be fitted, of which not even K is known.
REFUSED = Scores.of_likelihoods([np.nan], [-1], [-1])


class Estimates(NamedTuple):
    """Zero for absent and aliased columns. The covariance is ``dispersion * root @ root.T``."""

    coef: Floats
    kept: Bools
    root: Floats
    dispersion: Floats

    @property
    def errors(self) -> "Errors":
        return Errors(self.coef, self.kept, np.vecdot(self.root, self.root), self.dispersion)


class Errors(NamedTuple):
    """Estimates with only the diagonal of ``root @ root.T``."""

    coef: Floats
    kept: Bools
    variances: Floats
    dispersion: Floats


Parts = TypeVar("Parts", bound=tuple[Any, ...])


def joined(parts: Sequence[Parts]) -> Parts:
    """Put batches end to end, each of which is a named tuple of arrays."""
    if len(parts) == 1:
        return parts[0]
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def slices(count: int, size: int) -> list[slice]:
    """Cut into nearly equal parts of at most ``size``."""
    size = -(-count // max(1, -(-count // max(1, size))))
    return [slice(start, start + size) for start in range(0, count, size or 1)] or [slice(0, 0)]


def errors_in_batches(estimates: Callable[[Bools], Estimates], masks: Bools) -> Errors:
    """Fit so few models at a time that their covariances take little memory."""
    parts = slices(len(masks), STATE_CELLS // (masks.shape[1] + 1) ** 2)
    return joined([estimates(masks[part]).errors for part in parts])


class Neighbours(NamedTuple):
    """The model of the ``base`` columns, and those that differ from it by one run of columns.

    Each row of ``spans`` has a run's start and stop. The first ``drops`` runs are taken away, and
    the others added.
    """

    base: Ints
    spans: Ints
    drops: int

    def masks(self, width: int) -> Bools:
        """Mark the columns of the model, and then of each neighbour."""
        columns, masks = np.arange(width), np.zeros((1 + len(self.spans), width), bool)
        masks[:, self.base] = True
        masks[1:] ^= (columns >= self.spans[:, :1]) & (columns < self.spans[:, 1:])
        return masks


def spanned(spans: Ints) -> Ints:
    """List the columns of some runs, each of which is a row with its start and stop."""
    sizes = spans[:, 1] - spans[:, 0]
    shifts = (spans[:, 1] - sizes.cumsum()).repeat(sizes)
    return shifts + np.arange(len(shifts))
