"""Fits a GLS model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import log

import numpy as np

from modsel.errors import ModselError
from modsel.jobs import single_threaded_blas
from modsel.numerics.arrays import Floats
from modsel.numerics.gls.climbing import Summit, climb, limit_at
from modsel.numerics.gls.correlation import Correlation, Limit
from modsel.numerics.gls.likelihood import Likelihood
from modsel.numerics.gls.search import search
from modsel.numerics.gls.variances import Variances
from modsel.numerics.linear.triangle import invert

_MAX_REWEIGHTINGS = 200


@dataclass(frozen=True, slots=True)
class Estimates:
    """A maximum of the likelihood.

    Attributes
    ----------
    root : array
        ``root @ root.T`` is the coefficients' covariance. As in nlme, it divides the residual
        sum of squares by n - p under ML too.
    working : array
        The working parameters of the correlation, and then of the variance function.
    variance : array
        The natural parameters of the variance function.
    log_sigma : float
        The log standard deviation of a row at which the variance function is 1.
    sd : array
        Each row's standard deviation.
    shortfall : float
        How much higher the log-likelihood is in the limit of an infinite range, if it is.
    limit : str or None
        The end of its range that the correlation has reached, if either.
    """

    loglik: float
    coef: Floats
    root: Floats
    working: Floats
    variance: Floats
    log_sigma: float
    sd: Floats
    shortfall: float = 0.0
    limit: Limit | None = None


def fit_gls(
    columns: Floats,
    triangle: Floats,
    correlation: Correlation,
    variances: Variances | Callable[[Floats], Variances],
    *,
    reml: bool,
    start: Sequence[float] | None = None,
    fixed: bool = False,
) -> Estimates:
    """Maximise the likelihood, or refuse.

    Parameters
    ----------
    columns, triangle : array
        The design, of full rank, followed by the response; and their triangular factor.
    variances : Variances or callable
        The variance function, or how to make it from the coefficients. In that case the fitted
        values are treated as known and updated until they settle, as in nlme.
    start : sequence of float, optional
        Natural parameters of the correlation from which to climb, in place of a search.
    fixed : bool
        Leave them at the start.
    """
    hold = fixed * correlation.size

    def maximise(given: Variances, last: Estimates | None = None) -> Estimates:
        likelihood = Likelihood(columns, triangle, correlation, given, reml)
        if last is not None:
            variance = np.linalg.solve(given.basis, last.variance)
            summit = climb(likelihood, np.append(last.working[: correlation.size], variance), hold)
        elif start is not None:
            point = np.append(correlation.working(start), np.zeros(given.size))
            summit = climb(likelihood, point, hold)
        else:
            summit = search(likelihood)
        _check(likelihood, summit)
        found = estimates_at(likelihood, summit.parameters)
        limit = limit_at(likelihood, summit.parameters)
        return replace(found, shortfall=summit.shortfall, limit=limit)

    with single_threaded_blas(columns.size + correlation.cells), np.errstate(all="ignore"):
        if isinstance(variances, Variances):
            return maximise(variances)
        coef = invert(triangle[:-1, :-1]) @ triangle[:-1, -1]
        return _settled(lambda at, last: maximise(variances(at), last), coef)


def _settled(maximise: Callable[[Floats, Estimates | None], Estimates], coef: Floats) -> Estimates:
    """Find coefficients that give themselves back, by Anderson's acceleration of depth one."""
    last, previous = None, None
    for _ in range(_MAX_REWEIGHTINGS):
        found = maximise(coef, last)
        change = found.coef - coef
        in_errors = np.linalg.solve(found.root, change)
        if in_errors @ in_errors < 1e-16:
            # The later rounds only climbed from the first one's maximum, so look for a higher.
            best = (
                maximise(coef, None) if last and len(found.working) > len(found.variance) else found
            )
            if best.loglik < found.loglik + 1e-6:
                return found
            coef, last, previous = best.coef, best, None
            continue
        coef = found.coef
        if last is not None and previous is not None:
            turn = np.linalg.solve(found.root, change - previous)
            share = float(in_errors @ turn / (turn @ turn))
            coef = coef - min(max(share, -1.0), 0.9) * (found.coef - last.coef)
        last, previous = found, change
    raise ModselError(
        "The fitted values and the variances that depend on them do not settle. Let the variance "
        "depend on a column instead, as in `form = ~ x`, or transform the response."
    )


def _check(likelihood: Likelihood, summit: Summit) -> None:
    """Refuse what is not a maximum."""
    correlation, split = likelihood.correlation, likelihood.correlation.size
    if summit.is_maximum:
        return
    log_sd = likelihood.variances.log_sd(summit.parameters[split:])[0]
    if likelihood.variances.size and np.ptp(log_sd) > 12:
        raise ModselError(
            "The likelihood has no maximum: it keeps rising as the variance of some rows falls "
            "to zero, because the model can fit them exactly. Merge the smallest strata of the "
            "variance function, or fit fewer terms."
        )
    if not split:
        raise ModselError(
            "The variance function's likelihood has no maximum that can be found. Simplify it."
        )
    values = ", ".join(f"{value:.4g}" for value in correlation.natural(summit.parameters[:split]))
    raise ModselError(
        f"The likelihood has no maximum: the correlation matrix becomes singular, at {values}. "
        "The terms may already fit each group's mean, or the errors be smoother than the "
        "structure allows. Drop those terms, add `nugget = TRUE`, or choose another correlation."
    )


def estimates_at(likelihood: Likelihood, parameters: Floats) -> Estimates:
    """Return the coefficients and the scale that are best at given working parameters."""
    point, variances = likelihood.at(parameters), likelihood.variances
    assert point is not None
    triangle = point.triangle @ likelihood.triangle
    root, length = invert(triangle[:-1, :-1]), abs(triangle[-1, -1])
    working = parameters[likelihood.correlation.size :]
    log_sd, centre = variances.log_sd(working)
    scale = length / likelihood.df**0.5
    sd = np.empty(len(log_sd))
    sd[likelihood.correlation.order] = scale * np.exp(log_sd)
    return Estimates(
        loglik=-point.value - likelihood.constant,
        coef=root @ triangle[:-1, -1],
        root=root * (length / (len(sd) - len(root)) ** 0.5),
        working=parameters,
        variance=variances.basis @ working,
        log_sigma=log(scale) - centre,
        sd=sd,
    )
