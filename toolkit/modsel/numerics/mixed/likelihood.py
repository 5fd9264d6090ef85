"""The deviance of linear mixed models, with the coefficients and σ² profiled out.

Notes
-----
Let D'V⁻¹D = LL'. The last entry of L is the root of the penalised residual sum of squares r, and
the others on its diagonal give |X'V⁻¹X|. Up to a constant, the deviance is log|V| + ν log r, and
REML adds log|X'V⁻¹X|. ν is the number of rows, less the fixed columns for REML.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.mixed.effects import BATCH_CELLS, LARGE_RATIO, Effects, Sums
from modsel.numerics.mixed.matrices import invert_lower


class Derivatives(NamedTuple):
    """The two parts of the deviance, with their derivatives in the entries of Ψ.

    Attributes
    ----------
    determinant : array
        log|V|, with log|X'V⁻¹X| for REML.
    squares : array
        r. Its ``squares_slope`` and ``squares_curvature`` are divided by r.
    """

    determinant: Floats
    determinant_slope: Floats
    determinant_curvature: Floats
    squares: Floats
    squares_slope: Floats
    squares_curvature: Floats

    def profiled(self, df: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the deviance, its gradient and its Hessian."""
        slope = self.squares_slope
        curvature = self.squares_curvature - slope[:, None] * slope[:, :, None]
        return (
            self.determinant + df * np.log(self.squares),
            self.determinant_slope + df[:, None] * slope,
            self.determinant_curvature + df[:, None, None] * curvature,
        )


class Evaluation:
    """A few problems at given values of Ψ.

    Attributes
    ----------
    transform : array
        L⁻ᵀ, which makes the columns orthonormal under V⁻¹ and the last of them the residual.
    """

    def __init__(self, problems: "Problems", factors: Floats) -> None:
        self.reml, self.df, self._columns = problems.reml, problems.df, problems.columns
        self.eliminated = problems.effects.eliminate(factors, problems.sums)
        root = np.linalg.cholesky(problems.combined(self.eliminated.products))
        self._root, diagonal = np.asarray(root, np.float64), root.diagonal(0, 1, 2)
        self.squares = diagonal[:, -1] ** 2
        fixed = 2 * np.log(diagonal[:, :-1]).sum(axis=1)
        self.determinant = self.eliminated.log_determinant + problems.reml * fixed

    @cached_property
    def transform(self) -> Floats:
        inverse, columns = invert_lower(self._root).mT, self._columns
        return inverse if columns is None else columns @ inverse

    def derivatives(self, *, exact: bool = True, whole: bool = False) -> tuple[Derivatives, Floats]:
        """Differentiate twice, and return the ``forms`` of ``Slopes`` as well.

        ML needs only the response's row of those, and has the others only if ``whole``.
        Unless ``exact``, the costly traces are replaced by the quadratic forms whose expectation
        they are. This is the average information of Gilmour, Thompson and Cullis.
        """
        reml = self.reml
        traces, forms, response, fixed = self.eliminated.slopes(
            self.transform, whole=whole or reml, fixed=reml and exact
        )
        mixed, own = forms[:, :, -1, :-1], forms[:, :, :-1, :-1]
        half = response - mixed @ mixed.mT
        # Problems that share one Ψ come with one row of traces, and each needs its own.
        traces = traces - (np.einsum("bkii->bk", own) if reml else np.zeros(forms.shape[:2]))
        if exact:
            curvature = 2 * fixed - self.eliminated.curvature()
            if reml:
                flat = own.reshape(*own.shape[:2], own.shape[2] ** 2)
                curvature -= flat @ flat.mT
        else:
            curvature = -self.df[:, None, None] * half
        slope = -forms[:, :, -1, -1]
        return Derivatives(
            self.determinant, traces, curvature, self.squares, slope, 2 * half
        ), forms


@dataclass(frozen=True, eq=False)
class Problems:
    """Models with the same random effects, which differ in their response or their fixed columns.

    Attributes
    ----------
    df : array
        ν for each problem.
    columns : array, optional
        Each problem's columns as combinations of D, with its response last. A column of zeros
        stands for none.
    groupings : tuple
        For each grouping that ``sums.within`` does not describe by itself, its number of groups and
        the cross-products of D within those.
    """

    effects: Effects
    sums: Sums
    reml: bool
    df: Floats
    columns: Floats | None = None
    groupings: tuple[tuple[int, Floats], ...] = ()
    _last: dict[bytes, Evaluation] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.df)

    def of(self, which: Ints | slice) -> "Problems":
        columns = None if self.columns is None else self.columns[which]
        return replace(self, sums=self.sums.of(which), df=self.df[which], columns=columns)

    def rescaled(self, factor: Floats) -> "Problems":
        """Return the same problems, with a ``unit`` that allows for the other groupings' variances.

        A large variance between small groups is noise that hides the effects of larger groups. In
        units of the residuals alone, the likelihood of the hidden variance would seem level.
        """
        if len(self.effects.terms) == 1 or np.abs(factor).max() < LARGE_RATIO:
            return self
        effects = copy(self.effects)
        traces = effects.eliminate(factor[None], self.sums.of(slice(1))).traces()[0]
        noise = effects.groups / traces[effects.parameters.diagonal] - np.vecdot(factor, factor)
        for span in effects.parameters.spans:
            noise[span] = noise[span].min()
        effects.unit = np.sqrt(np.maximum(noise, effects.unit**2))
        return replace(self, effects=effects)

    @cached_property
    def within(self) -> Floats:
        """The cross-products of each problem's columns within the groups."""
        return self.combined(self.sums.within)

    def combined(self, products: Floats) -> Floats:
        """Turn cross-products of D into those of each problem's columns.

        An absent column gets 1 on the diagonal, which changes no determinant and no other estimate.
        """
        if self.columns is None:
            return products
        products = self.columns.mT @ products @ self.columns
        diagonal = np.einsum("bii->bi", products)
        diagonal += np.einsum("bij,bij->bj", self.columns, self.columns) == 0
        return products

    @cached_property
    def squares(self) -> Floats | float:
        """r at Ψ = 0, where the columns are orthogonal."""
        return 1.0 if self.columns is None else np.square(self.columns[:, :, -1]).sum(axis=1)

    def beats_no_effects(self, deviance: Floats) -> Bools:
        """Tell whether deviances are as low as that at Ψ = 0."""
        return deviance < self.df * np.log(self.squares) + 1e-6

    def batches(self, *, shared: bool = False) -> list[tuple["Problems", slice]]:
        """Divide the problems so that memory stays bounded. ``shared`` ones have one Ψ and D."""
        effects, width = self.effects, self.sums.within.shape[1]
        size = effects.batch(width)
        if shared and len(self) > size:
            cells = len(effects.parameters.rows) * max(effects.starts[-1], width) * width
            size = max(size, 4 * BATCH_CELLS // cells)
        if len(self) <= size:
            return [(self, slice(None))]
        parts = [slice(start, start + size) for start in range(0, len(self), size)]
        return [(self.of(part), part) for part in parts]

    def derivatives(self, factors: Floats, *, exact: bool = True) -> Derivatives:
        """Differentiate each problem at its own factor, or all at a single one."""
        found = [one.derivatives(exact=exact)[0] for one in self.evaluations(factors)]
        if len(found) == 1:
            return found[0]
        return Derivatives(*map(np.concatenate, zip(*found, strict=True)))

    def evaluations(self, factors: Floats) -> Iterator[Evaluation]:
        shared = len(factors) == len(self.sums.within) == 1
        for some, part in self.batches(shared=shared):
            yield some.at(factors[part] if len(factors) > 1 else factors)

    def at(self, factors: Floats) -> Evaluation:
        """Evaluate all at once. A search often ends where it last looked, so that is kept."""
        if (key := factors.tobytes()) not in self._last:
            self._last.clear()
            self._last[key] = Evaluation(self, factors)
        return self._last[key]

    def values(self, factors: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the ``determinant``, ``squares`` and ``transform`` of every problem."""
        found = [(one.determinant, one.squares, one.transform) for one in self.evaluations(factors)]
        determinant, squares, transform = map(np.concatenate, zip(*found, strict=True))
        return determinant, squares, transform
