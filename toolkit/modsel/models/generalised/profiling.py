"""Profile likelihood intervals for a GLM's coefficients."""

import numpy as np
from scipy import special

from modsel.display.tables import frozen
from modsel.errors import listing
from modsel.models.classical.fit import ClassicalFit
from modsel.models.intervals import Intervals, tails
from modsel.models.linear.grouped import most_rows_with_dummies
from modsel.numerics.arrays import Floats
from modsel.numerics.glm.grouped import SparseDesign
from modsel.numerics.glm.level_profile import suits_levels
from modsel.numerics.glm.nearby import suits
from modsel.numerics.glm.profile import Profiler
from modsel.numerics.glm.weighted import WeightedDesign


def profile_intervals(fit: ClassicalFit, design: WeightedDesign, level: float) -> Intervals:
    """Match R's ``confint``, which interpolates, and so misses the root in the fourth digit."""
    notes = [fit.separation.message] if fit.separation else []
    # An exact fit has no profile to follow, and its limits are the estimates.
    lower = upper = fit.estimates
    if fit.full_loglik != np.inf:
        lower, upper = _profile(fit, design, level, special.ndtri(tails(level)))
    if (unreached := np.isnan(lower + upper) & fit.coefficients.finite).any():
        notes.append(
            f"The likelihood of {listing(np.array(fit.names)[unreached])} could not be "
            "followed as far as a limit: it is too flat or uneven, or the link's range ends first."
        )
    return Intervals(fit.names, fit.estimates, frozen(lower), frozen(upper), level, True, notes)


def _is_quicker_written_out(fit: ClassicalFit, design: SparseDesign) -> bool:
    """Tell whether only the dummies allow a short cut past IRLS, and are few enough to hold."""
    if fit.separation or suits_levels(design, fit.family) or not suits(fit.family, fit.observed):
        return False
    return fit.frame.count <= most_rows_with_dummies(design.width)


def _profile(fit: ClassicalFit, design: WeightedDesign, level: float, quantiles: Floats) -> Floats:
    coverage = 1 - (1 - level) / 4
    if fit.family.name in ("binomial", "poisson"):
        reach = special.ndtri((1 + coverage) / 2)
    else:
        # R counts aliased columns here. That moves only its grid, and so the fourth digit.
        reach = special.stdtrit(max(fit.nobs - len(fit.names), 1), (1 + coverage) / 2)
    # In the limit, separated rows are fitted exactly whatever the finite coefficients are.
    rows = np.isfinite(fit.linear_predictor) & (fit.observed.weights > 0)
    observed, eta = fit.observed, fit.linear_predictor
    columns: Floats | SparseDesign
    if isinstance(design, SparseDesign) and not _is_quicker_written_out(fit, design):
        # Such a design keeps all its rows, and those that are left out get no weight.
        columns, observed, eta = (
            design,
            observed.without(~rows),
            np.where(rows, eta, eta[rows.argmax()]),
        )
    else:
        columns = fit.design.columns().compress(rows, axis=1)
        observed, eta = observed.rows(rows), eta[rows]
    profiler = Profiler(
        columns=columns,
        intercept=fit.design.intercept,
        kept=fit.coefficients.kept,
        family=fit.family,
        y=observed.y,
        weights=observed.weights,
        offset=0.0 if observed.offset is None else observed.offset,
        eta=eta,
        deviance=fit.deviance,
        dispersion=fit.dispersion,
    )
    return profiler.limits(fit.estimates, fit.std_errors, reach, quantiles)
