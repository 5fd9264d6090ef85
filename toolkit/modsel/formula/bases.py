"""Variables that expand into several columns: polynomials and splines.

Each basis is learnt once from the fitted data and then only evaluated. It maps n values to an
array with one row for each of its columns; a missing value gives NaN.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from modsel.numerics.arrays import Floats


@dataclass(frozen=True)
class RawPolynomial:
    """The powers 1 to ``size``."""

    size: int

    def __call__(self, x: Floats) -> Floats:
        return x ** np.arange(1.0, self.size + 1)[:, None]


@dataclass(frozen=True)
class OrthogonalPolynomial:
    """Polynomials that are orthonormal on the fitted values, as a three-term recurrence."""

    centre: float
    shifts: tuple[float, ...]
    norms: tuple[float, ...]

    @property
    def size(self) -> int:
        return len(self.shifts)

    @classmethod
    def learn(
        cls, chunks: Callable[[], Iterable[Floats]], centre: float, degree: int
    ) -> "OrthogonalPolynomial":
        """Run Stieltjes' procedure, with one pass over the values for each degree."""
        shifts: list[float] = []
        norms: list[float] = []
        for _ in range(degree + 1):
            square = moment = 0.0
            for x in chunks():
                squares = _recur(x - centre, shifts, norms)[-1] ** 2
                square += float(squares.sum())
                moment += float(squares @ (x - centre))
            norms.append(float(np.sqrt(square)))
            shifts.append(moment / square)
        return cls(centre, tuple(shifts[:-1]), tuple(norms))

    def __call__(self, x: Floats) -> Floats:
        return np.array(_recur(x - self.centre, self.shifts, self.norms)[1:])


def _recur(x: Floats, shifts: Sequence[float], norms: Sequence[float]) -> list[Floats]:
    """Evaluate each degree from the two before it, scaling those whose norm is known."""
    values = [np.zeros_like(x), np.ones_like(x)]
    for degree, norm in enumerate(norms):
        values[-1] /= norm
        if degree < len(shifts):
            values.append((x - shifts[degree]) * values[-1] - norm * values[-2])
    return values[1:]


@dataclass(frozen=True)
class Spline:
    """R's ``bs``, which extends its end pieces, or with ``natural`` its ``ns``, a line outside."""

    knots: tuple[float, ...]
    boundary: tuple[float, float]
    degree: int
    intercept: bool
    natural: bool

    @property
    def size(self) -> int:
        return len(self.knots) + self.degree + self.intercept - 2 * self.natural

    def __call__(self, x: Floats) -> Floats:
        from scipy.interpolate import BSpline

        knots = np.sort([*self.knots, *self.boundary * (self.degree + 1)])
        mixtures = np.eye(len(knots) - self.degree - 1)[:, 0 if self.intercept else 1 :]
        spline = BSpline(knots, mixtures, self.degree)
        if not self.natural:
            return spline(x).T
        # Keep the combinations whose second derivative is zero at both boundaries.
        straight = np.linalg.qr(spline(self.boundary, 2).T, mode="complete")[0][:, 2:]
        inside = np.clip(x, *self.boundary)
        return ((spline(inside) + (x - inside)[:, None] * spline(inside, 1)) @ straight).T


Basis = RawPolynomial | OrthogonalPolynomial | Spline
