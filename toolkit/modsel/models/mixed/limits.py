"""What the profile and bootstrap intervals of every class share."""

from collections.abc import Iterator, Sequence

import numpy as np

from modsel.display.tables import frozen
from modsel.errors import listing
from modsel.models.fit import Fit
from modsel.models.intervals import Intervals, tails
from modsel.models.options import check_count
from modsel.numerics.arrays import Bools, Floats

MAX_DRAWS = 1_000_000
_BATCH_CELLS = 2_000_000


def drawn_responses(fit: Fit, draws: int, seed: int) -> Iterator[Floats]:
    """Yield simulated responses, one to a row, in batches that keep memory bounded."""
    check_count("draws", draws, 2, MAX_DRAWS)
    check_count("seed", seed, 0, 2**128)
    rng, size = np.random.default_rng(seed), _BATCH_CELLS // fit.frame.count + 1
    for start in range(0, draws, size):
        yield fit.simulate(rng, min(size, draws - start))


def percentiles(values: Floats, level: float) -> Floats:
    """Place each column's lower and upper limits at rank (n + 1)p, as ``boot.ci`` does."""
    limits = np.full((2, values.shape[1]), np.nan)
    # A draw with a variance of 0 has no correlation, and NaN sorts last.
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    for i, (column, count) in enumerate(zip(np.sort(values.T), counts, strict=True)):
        if count:
            ranks = (count + 1) * tails(level) - 1
            limits[:, i] = np.interp(ranks, np.arange(count), column[:count])
    return limits


def tabulated(
    names: Sequence[str],
    estimates: Floats,
    estimated: Bools,
    found: Floats,
    level: float,
    draws: tuple[int, int] | None = None,
) -> Intervals:
    """Lay out the lower and upper limits that were ``found`` for the ``estimated`` parameters.

    ``draws`` counts those that a bootstrap made and those that it fitted. A profile has none.
    """
    limits, notes = np.full((2, len(names)), np.nan), []
    limits[:, estimated] = found
    if draws and (failed := draws[0] - draws[1]):
        notes.append(f"{failed:,} of {draws[0]:,} draws had no optimum, and are left out.")
    elif not draws and (lost := estimated & np.isnan(limits).any(axis=0)).any():
        notes.append(
            f"The profile of {listing(np.array(names)[lost])} could not be followed to its "
            'limit. Use `method="bootstrap"`.'
        )
    lower, upper = frozen(limits)
    return Intervals(names, frozen(estimates), lower, upper, level, not draws, notes)
