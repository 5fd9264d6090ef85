"""Profile likelihood limits, found as roots rather than read off a curve.

A stiff spring pulls a quantity towards a chosen value. Wherever the likelihood and the spring come
to rest is exactly a point of the profile, and the spring's force there is the profile's slope. So
standard deviations and correlations need no parameterisation of their own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.laplace.newton import Objective, Point, maximise
from modsel.numerics.laplace.quantities import Coefficient, Correlation, Quantity

_ROUNDS = 30
#: How many times as curved as the profile the spring is.
_STIFFNESS = 10.0


class Maximum(NamedTuple):
    """A log-likelihood at its highest point."""

    objective: Objective
    #: Divides so many copies of it into those that may be evaluated at once.
    batches: Callable[[int], Sequence[slice]]
    point: Point
    #: A root of the parameters' covariance, and which of them are not variances of 0.
    root: Floats
    free: Bools
    #: A profile that is still high where linear predictors have moved this far never falls.
    far: float = 25.0


@dataclass
class _Springs:
    """The log-likelihood less the energy of each member's spring."""

    inner: Objective
    quantities: Sequence[Quantity]
    anchors: Floats
    stiffness: Floats

    @property
    def scales(self) -> Ints:
        return self.inner.scales[:0]

    @property
    def rounding(self) -> float:
        return self.inner.rounding

    def __call__(self, parameters: Floats, modes: Floats, tolerance: float, members: Ints) -> Point:
        point = self.inner(parameters, modes, tolerance, members)
        for model, member in enumerate(members):
            value, gradient, hessian = self.quantities[member].expand(parameters[model])
            stretch, stiffness = value - self.anchors[member], self.stiffness[member]
            point.value[model] -= stiffness * stretch**2 / 2
            point.gradient[model] -= stiffness * stretch * gradient
            point.information[model] += stiffness * (
                np.outer(gradient, gradient) + stretch * hessian
            )
        return point


def profile_limits(
    found: Maximum, quantities: Sequence[Quantity], reach: float, nudge: Floats | None = None
) -> Floats:
    """Return the lower and the upper limits, where the likelihood's signed root is ``reach``.

    A limit is the end of the quantity's range if the likelihood never falls so far, and NaN if the
    profile cannot be followed. The climbs start from the maximum plus the ``nudge``.
    """
    # A variance of exactly zero has no direction in which to grow, so it is always nudged.
    start = np.where(found.free, 0.0, 0.03) if nudge is None else nudge
    limits: dict[int, Floats] = {}

    def follow(chosen: list[Quantity]) -> None:
        both = [quantity for quantity in chosen for _ in range(2)]
        signs, ends = np.tile([-1.0, 1.0], len(chosen)), np.empty(len(both))
        with np.errstate(all="ignore"):
            for batch in found.batches(len(both)):
                ends[batch] = _limits(found, both[batch], signs[batch], reach, start)
        limits.update(zip(map(id, chosen), ends.reshape(-1, 2), strict=True))

    follow([quantity for quantity in quantities if not isinstance(quantity, Correlation)])
    # If one of the two effects may have no variance, any correlation fits as well.
    follow(
        [
            quantity
            for quantity in quantities
            if isinstance(quantity, Correlation)
            and all(limits.get(id(own), [1])[0] for own in (quantity.first, quantity.second))
        ]
    )
    return np.array([limits.get(id(quantity), quantity.bounds) for quantity in quantities]).T


@dataclass
class _Search:
    """The search for one limit, in distances from the estimate, which are positive on either side.

    Attributes
    ----------
    inside, outside, unreachable : float
        The farthest distance known to be within the limit, the nearest known to be beyond it, and
        the nearest at which no maximum was found.
    """

    quantity: Quantity
    centre: float
    sign: float
    reach: float
    far: float
    wanted: float
    slope: float
    last: float = 0.0
    inside: float = 0.0
    outside: float = np.inf
    unreachable: float = np.inf
    firmness: float = _STIFFNESS
    limit: float | None = None

    @property
    def end(self) -> float:
        return self.quantity.bounds[self.sign > 0]

    @property
    def room(self) -> float:
        return abs(self.end - self.centre)

    def spring(self) -> tuple[float, float]:
        """Return an anchor and a stiffness that should come to rest at the wanted distance."""
        distance = min(self.wanted, self.room)
        stiffness = self.firmness * (self.reach / distance) ** 2
        beyond = self.slope / stiffness if self.wanted < self.room else 0.0
        # A standard deviation has a corner at 0, so no climb would come to rest if pulled past it.
        return self.centre + self.sign * min(distance + beyond, self.room), stiffness

    def fail(self) -> None:
        self.unreachable = min(self.unreachable, self.wanted, self.room)
        self.wanted = (self.inside + self.unreachable) / 2
        if self.inside > 0.9 * self.unreachable:
            self.limit = np.nan

    def observe(self, value: float, loss: float) -> None:
        """Take in where the spring came to rest, and how far the sum fell short of the maximum."""
        anchor, stiffness = self.spring()
        distance, room = self.sign * (value - self.centre), self.room
        root = max(2 * loss - stiffness * (anchor - value) ** 2, 0.0) ** 0.5
        self.slope = self.sign * stiffness * (anchor - value)
        guess = distance + (self.reach - root) * root / self.slope if self.slope > 0 else np.inf
        at_end = self.wanted >= room
        pressed = at_end and (self.firmness > 1e6 or 0.999 * room < distance <= room <= guess)
        if abs(root - self.reach) < 3e-4 and guess < room:
            self.limit = self.centre + self.sign * guess
        elif root < self.reach and (pressed or distance > self.far * self.quantity.scale):
            self.limit = self.end
        if root < self.reach:
            self.inside = max(self.inside, distance)
            # The earlier climb that set the outer bound may have ended on a lower maximum.
            self.outside = np.inf if distance > 0.999 * self.outside else self.outside
        else:
            self.outside = min(self.outside, distance)
        # A spring that falls well short of the move that it was set is too soft.
        if at_end or abs(distance - self.wanted) > 0.4 * abs(self.wanted - self.last):
            self.firmness = min(5 * self.firmness, 1e7)
        self.last = distance
        bound = min(self.outside, self.unreachable)
        guess = guess if self.inside < guess < bound else (self.inside + bound) / 2
        self.wanted = min(guess, 3 * min(self.wanted, room))


def _limits(
    found: Maximum, quantities: Sequence[Quantity], signs: Floats, reach: float, nudge: Floats
) -> Floats:
    count, best = len(quantities), found.point.parameters[0]
    origin, searches = found.point.take(np.zeros(count, int)), []
    steps = np.empty((count, len(best)))
    for i, (quantity, sign) in enumerate(zip(quantities, signs.tolist(), strict=True)):
        distance, steps[i] = _first_guess(found, quantity, reach)
        centre = float(np.nan_to_num(quantity.values(best)))
        searches.append(
            search := _Search(
                quantity, centre, sign, reach, found.far, distance, reach**2 / distance
            )
        )
        steps[i] *= sign * min(1.0, search.room / distance / 2)
        search.limit = search.end if search.room < 1e-9 * distance else None
    parameters, modes = best + nudge + steps, origin.modes_after(steps)
    springs = _Springs(found.objective, quantities, np.zeros(count), np.zeros(count))
    for _ in range(_ROUNDS):
        active = np.flatnonzero([search.limit is None for search in searches])
        if not len(active):
            break
        for i in active.tolist():
            springs.anchors[i], springs.stiffness[i] = searches[i].spring()
        rest, converged = maximise(
            springs,
            parameters[active],
            modes[active],
            tolerance=1e-7,
            iterations=60,
            members=active,
        )
        for model, i in enumerate(active.tolist()):
            if converged[model]:
                parameters[i], modes[i] = rest.parameters[model], rest.modes[model]
                value = float(quantities[i].values(parameters[i]))
                searches[i].observe(value, origin.value[i] - rest.value[model])
            elif steps[i].any():
                # The first, long step may have left the range of the link.
                parameters[i], modes[i] = best + nudge, origin.modes[i]
            else:
                searches[i].fail()
            steps[i] = 0.0
    return np.array([np.nan if search.limit is None else search.limit for search in searches])


def _first_guess(found: Maximum, quantity: Quantity, reach: float) -> tuple[float, Floats]:
    """Return the distance at which the Hessian expects the upper limit, and a step towards it."""
    spread = found.root.T @ quantity.expand(found.point.parameters[0]).gradient
    error, linear = float(np.linalg.norm(spread)), isinstance(quantity, Coefficient)
    if not (0 < error < quantity.scale and (linear or found.free.all())):
        return (2.0 if linear else 0.3) * quantity.scale, np.zeros(len(found.free))
    step = found.root @ spread * (reach / error)
    return reach * error, step if linear else step / 2
