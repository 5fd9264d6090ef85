"""Profile, Wald and parametric bootstrap intervals for a linear mixed model."""

import numpy as np

from modsel.errors import check_choice
from modsel.models.fit import IntervalMethod
from modsel.models.intervals import Intervals, wald_intervals
from modsel.models.mixed.base import MixedFit, spreads_of
from modsel.models.mixed.limits import drawn_responses, percentiles, tabulated
from modsel.models.parameters import quantile
from modsel.numerics.arrays import Floats
from modsel.numerics.mixed.profile import coefficient_limits, variance_limits
from modsel.numerics.mixed.solution import Solution


def intervals(
    fit: MixedFit, solution: Solution, level: float, method: IntervalMethod, draws: int, seed: int
) -> Intervals:
    """Return the limits under lme4's names for the parameters."""
    check_choice("method", method, ["profile", "wald", "bootstrap"])
    cutoff = float(quantile(level))
    if method == "wald":
        return wald_intervals(fit.parameters, level, np.inf)
    names = [*spread_names(fit), *fit.names]
    estimated = np.append(np.ones(len(fit.spreads), bool), fit.parameters.kept)
    estimates = np.append([spread.value for spread in fit.spreads], fit.estimates)
    if method == "bootstrap":
        values = _bootstrap(fit, solution, draws, seed)
        found = percentiles(values, level)
        return tabulated(names, estimates, estimated, found, level, (draws, len(values)))
    scalings = [block.scaling for block in fit.structure.blocks]
    parts = variance_limits(solution, scalings, cutoff), coefficient_limits(solution, cutoff)
    return tabulated(names, estimates, estimated, np.hstack(parts), level)


def spread_names(fit: MixedFit) -> list[str]:
    """Name the standard deviations and correlations as lme4 does with ``signames=FALSE``."""
    groups = {block.name: block.grouping.name for block in fit.structure.blocks}
    return [
        f"{'cor' if effects[1:] else 'sd'}_{'.'.join(effects[::-1])}|{groups[block]}"
        if effects
        else "sigma"
        for block, effects, _, _ in fit.spreads
    ]


def _bootstrap(fit: MixedFit, solution: Solution, draws: int, seed: int) -> Floats:
    """Return the parameters of each draw that could be fitted, one draw to a row."""
    offset, batches = fit.observed.offset, []
    for responses in drawn_responses(fit, draws, seed):
        refits = solution.refit(responses if offset is None else responses - offset)
        pairs = zip(fit.structure.blocks, refits.factors, strict=True)
        factors = [block.scaling.T @ factor for block, factor in pairs]
        spreads = [spreads_of(factor @ factor.mT)[1] for factor in factors]
        batches.append(np.column_stack([*spreads, refits.sigma, refits.coef])[refits.reached])
    return np.concatenate(batches)
