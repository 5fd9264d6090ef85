"""Profile and parametric bootstrap intervals for a fit by the Laplace engine."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modsel.errors import ModselError
from modsel.models.fit import Fit
from modsel.models.intervals import Intervals
from modsel.models.laplace.model import Prepared
from modsel.models.mixed.limits import drawn_responses, percentiles, tabulated
from modsel.models.parameters import quantile
from modsel.numerics.arrays import Floats
from modsel.numerics.laplace.batches import Refits, refit_responses
from modsel.numerics.laplace.estimates import Estimates
from modsel.numerics.laplace.profile import Maximum, profile_limits
from modsel.numerics.laplace.quantities import Coefficient, Quantity

#: Stands for a draw that diverges, since a quantile cannot interpolate towards infinity.
_HUGE = 1e300


class Target(NamedTuple):
    """One row of a table of intervals. Without a ``quantity`` it has no limits.

    ``logged`` says that the quantity is the logarithm of what is shown.
    """

    name: str
    estimate: float
    quantity: Quantity | None
    logged: bool = False


def profile_intervals(
    prepared: Prepared, found: Estimates, targets: Sequence[Target], level: float
) -> Intervals:
    problem, chosen = prepared.problem, [target.quantity for target in targets if target.quantity]
    top = Maximum(problem.objective, problem.batches, found.point, found.parameter_root, found.free)
    return _intervals(targets, profile_limits(top, chosen, float(quantile(level))), level)


def bootstrap_intervals(
    fit: Fit, prepared: Prepared, targets: Sequence[Target], level: float, draws: int, seed: int
) -> Intervals:
    quantile(level)
    batches = [refit(prepared, responses) for responses in drawn_responses(fit, draws, seed)]
    logliks, parameters, runaway = map(np.concatenate, zip(*batches, strict=True))
    parameters, runaway = parameters[~np.isnan(logliks)], runaway[~np.isnan(logliks)]
    chosen = [target.quantity for target in targets if target.quantity]
    values = np.empty((len(parameters), len(chosen)))
    for column, quantity in zip(values.T, chosen, strict=True):
        column[:] = quantity.values(parameters)
        if isinstance(quantity, Coefficient):
            drift = quantity.values(runaway)
            np.copyto(column, np.sign(drift) * _HUGE, where=np.abs(drift) > 1e-3 * quantity.scale)
    found = percentiles(values, level)
    found = np.where(np.abs(found) > _HUGE**0.5, np.copysign(np.inf, found), found)
    return _intervals(targets, found, level, (draws, len(values)))


def refit(prepared: Prepared, responses: Floats) -> Refits:
    """Fit responses in the form that ``simulate`` gives them."""
    trials, frequencies = prepared.observations.trials, prepared.observations.frequencies
    if frequencies is not None and not np.isin(frequencies, (0, 1)).all():
        raise ModselError(
            "A parametric bootstrap draws each row once, but the weights count some rows several "
            "times, so its draws would vary too much. Repeat each row by its weight, or use "
            "another `method`."
        )
    return refit_responses(
        prepared.problem, responses if trials is None else np.rint(responses * trials)
    )


def _intervals(
    targets: Sequence[Target], found: Floats, level: float, draws: tuple[int, int] | None = None
) -> Intervals:
    names, estimates, quantities, logged = zip(*targets, strict=True)
    estimated = np.array([quantity is not None for quantity in quantities])
    with np.errstate(over="ignore"):
        found = np.where(np.array(logged)[estimated], np.exp(found), found).reshape(2, -1)
    return tabulated(names, np.array(estimates), estimated, found, level, draws)
