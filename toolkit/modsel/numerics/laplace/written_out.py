"""The derivatives of the commonest models of counts, written out for speed.

They give what the families' own series give, against which they are tested, in half the time.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from modsel.numerics.arrays import Floats
from modsel.numerics.laplace import functions as f
from modsel.numerics.laplace.series import DISPERSION, MEAN, ZERO, Number

COUNT_FAMILIES = ("poisson", "negbin", "truncated_poisson", "truncated_negbin")


def two_part_count(
    family: str, models_zero: bool, y: Floats, log_y: Floats, predictors: Sequence[Floats]
) -> dict[int, Floats]:
    """Differentiate an inflated or hurdle count, with the log link and a logit zero part.

    ``models_zero`` says whether that part gives the probability of a zero or of the rest.
    """
    eta, zeta, delta = predictors
    if family.endswith("poisson"):
        # The zero part may answer for a row whose count mean diverges, and must not overflow.
        bounded = poisson(y, log_y, np.minimum(np.maximum(eta, -300.0), 300.0))
        found = {key: term for key, term in bounded.items() if key <= 2 * MEAN}
        keys, log_zero = [MEAN], dict.fromkeys(found, found[2 * MEAN])
    else:
        keys, (found, log_zero) = [MEAN, DISPERSION], _negative_binomial(y, eta, delta)
    pairs, zero = list(combinations_with_replacement(keys, 2)), (y == 0).astype(np.float64)
    total, share, spread = f.softplus_derivatives(zeta, 2)
    if family.startswith("truncated"):
        value, first, second = f.log_complement_derivatives(log_zero[0], 2)
        found[0] -= value
        for key in found.keys() - {0}:
            found[key] = found[key] - first * log_zero[key]
        for i, j in pairs:
            found[i + j] -= second * log_zero[i] * log_zero[j]
        positive = 1.0 - zero
        found = {key: term * positive for key, term in found.items()}
        event = zero if models_zero else positive
        found[0] += event * zeta - total
        return found | {ZERO: event - share, 2 * ZERO: -spread}

    # Given a zero, the log odds that it is structural are the zero part's less the count's.
    odds = np.exp((zeta - found[0]) * zero) * zero
    counted = 1.0 / (odds + 1.0)
    structural = np.fmin(odds * counted, 1.0)  # Infinite odds give NaN, and mean 1.
    doubt = structural * counted
    mixed = {key: term * counted for key, term in found.items() if key}
    for i, j in pairs:
        mixed[i + j] += doubt * found[i] * found[j]
    return mixed | {
        0: np.where(odds > 1e15, zeta, found[0] + np.log1p(odds)) - total,
        ZERO: structural - share,
        2 * ZERO: doubt - spread,
        **{ZERO + key: -doubt * found[key] for key in keys},
    }


def poisson(y: Floats, log_y: Floats, eta: Floats) -> dict[int, Floats]:
    """Differentiate the Poisson log density under the log link, four times."""
    higher = np.exp(eta)
    np.negative(higher, out=higher)
    residual, value = y + higher, eta - log_y
    value *= y
    value += residual
    return {0: value, MEAN: residual, 2 * MEAN: higher, 3 * MEAN: higher, 4 * MEAN: higher}


def logistic(y: Floats, trials: Number, eta: Floats) -> dict[int, Floats]:
    """Differentiate the binomial log density under the logit link, four times."""
    eta = np.minimum(eta, 600.0) if eta.max() > 600 else eta
    odds = np.exp(eta)
    total = odds + 1
    rest = 1 / total
    p = np.multiply(odds, rest, out=odds)
    spread = p * rest
    expected, second, log_total = p, -spread, np.log(total, out=total)
    if not isinstance(trials, float):
        expected = p * trials
        second *= trials
        log_total *= trials
    value = y * eta
    value -= log_total
    rest -= p
    rest *= second
    spread *= -6
    spread += 1
    spread *= second
    residual = y - expected
    return {0: value, MEAN: residual, 2 * MEAN: second, 3 * MEAN: rest, 4 * MEAN: spread}


def _negative_binomial(
    y: Floats, eta: Floats, delta: Floats
) -> tuple[dict[int, Number], dict[int, Number]]:
    size, log_odds = np.exp(delta), eta - delta
    total, p, spread = f.softplus_derivatives(log_odds, 2)
    ways = f.log_multichoose_derivatives(y, size, 2)
    value, by_mean = -size * total, -size * p
    by_size, crossed = value - by_mean, by_mean * p
    log_zero = {
        0: value,
        MEAN: by_mean,
        DISPERSION: by_size,
        2 * MEAN: -size * spread,
        MEAN + DISPERSION: crossed,
        2 * DISPERSION: by_size - crossed,
    }
    pull, bend, more_ways = y * (1 - p), y * spread, size * ways[1]
    own = {
        0: ways[0] - y * (total - log_odds),
        MEAN: pull,
        DISPERSION: more_ways - pull,
        2 * MEAN: -bend,
        MEAN + DISPERSION: bend,
        2 * DISPERSION: more_ways + size * size * ways[2] - bend,
    }
    return {key: own[key] + term for key, term in log_zero.items()}, log_zero
