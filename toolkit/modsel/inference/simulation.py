"""Responses drawn from a fitted model."""

from numbers import Integral

import numpy as np
import polars as pl

from modsel.errors import ModselError
from modsel.inference.comparable import check_fit
from modsel.models.fit import Fit

MAX_DRAWN = 500_000_000


def simulate(fit: Fit, n: int = 1, seed: int = 1) -> pl.DataFrame:
    """Draw new responses for the fitted rows, as if the model were true.

    The counterpart of R's ``simulate``, with NumPy's random numbers. A mixed model gets new random
    effects in each draw, and weights keep the meaning that they had in the fit.

    Parameters
    ----------
    fit : Fit
    n : int
        The number of draws.
    seed : int

    Returns
    -------
    polars.DataFrame
        A column ``sim_1``, ``sim_2``, ... for each draw, and a row for each of ``fit.rows``. A
        binomial response is drawn as the proportion of successes.

    Examples
    --------
    >>> import modsel as ms
    >>> ms.simulate(ms.lm("time ~ dist", ms.dataset("hills")), n=2).shape
    (35, 2)
    """
    check_fit(fit)
    most = MAX_DRAWN // fit.frame.count
    if not (isinstance(n, Integral) and 1 <= n <= most):
        raise ModselError(f"`n` must be a whole number from 1 to {most:,} for these rows, not {n}.")
    draws = fit.simulate(generator(seed), int(n))
    # Cutting up one long column takes half the time of converting each draw.
    table = pl.DataFrame({"sim": draws.ravel()}).unstack(step=draws.shape[1])
    table.columns = [f"sim_{i + 1}" for i in range(n)]
    return table


def check_seed(seed: int) -> None:
    if not (isinstance(seed, Integral) and seed >= 0):
        raise ModselError(f"`seed` must be a whole number of at least 0, not {seed}.")


def generator(seed: int) -> "np.random.Generator":
    check_seed(seed)
    return np.random.default_rng(int(seed))
