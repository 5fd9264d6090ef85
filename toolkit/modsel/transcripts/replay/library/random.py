"""Seeded random numbers, draw for draw."""

import numpy as np
import polars as pl
import scipy

from modsel.numerics.arrays import Ints
from modsel.numerics.rcompat.sampling import RandomStream
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.registry import builtin
from modsel.transcripts.replay.unknown import checked_length, known, need
from modsel.transcripts.replay.values import Vec, vec


@builtin("set.seed", visible=False)
def set_seed(context: Context, seed: int, *, sample_kind: str | None = None) -> None:
    session = context.session
    session.stream = session.other_generator or RandomStream(seed)
    if sample_kind == "Rounding":
        session.settings |= {"old sampler"}


def draw(context: Context, count: int, size: int, *, replace: bool = False) -> Ints:
    """Return ``sample(count, size) - 1``, by whichever sampler the document's R had."""
    stream = known(context.session.stream)
    checked_length(max(count, size))
    if not context.session.uses("old sampler"):
        return stream.sample(count, size, replace=replace)
    shares = stream.uniform(size)
    if replace:
        return (shares * count).astype(np.int64)
    pool, drawn = list(range(count)), []
    for share in shares.tolist():
        place = int(share * len(pool))
        drawn.append(pool[place])
        pool[place] = pool[-1]
        pool.pop()
    return np.array(drawn, np.int64)


@builtin("sample", "sample.int")
def sample(context: Context, x: Vec, size: int | None = None, replace: bool = False) -> Vec:
    if len(x) == 1 and x.is_numeric:
        x = vec(np.arange(checked_length(x.data[0])) + 1)
    return x.take(
        pl.Series(draw(context, len(x), len(x) if size is None else size, replace=replace))
    )


@builtin("runif")
def runif(context: Context, n: int, min: float = 0, max: float = 1) -> Vec:
    need(min < max, "`runif` over an empty range")
    return vec(min + (max - min) * known(context.session.stream).uniform(checked_length(n)))


@builtin("rnorm")
def rnorm(context: Context, n: int, mean: Vec | None = None, sd: Vec | None = None) -> Vec:
    """Invert the normal distribution at a uniform number that two draws make precise."""
    checked_length(n)
    centre, spread = (np.resize(v.floats(), n) if v else d for v, d in ((mean, 0.0), (sd, 1.0)))
    need(np.all(spread > 0) and np.isfinite(centre).all(), "`rnorm` with no spread")
    coarse, fine = known(context.session.stream).uniform(2 * n).reshape(-1, 2).T
    return vec(centre + spread * scipy.special.ndtri((np.floor(coarse * 2**27) + fine) / 2**27))


@builtin("rlnorm")
def rlnorm(context: Context, n: int, meanlog: Vec | None = None, sdlog: Vec | None = None) -> Vec:
    return vec(np.exp(rnorm(context, n, meanlog, sdlog).floats()))


@builtin("rbinom")
def rbinom(context: Context, n: int, size: Vec, prob: Vec) -> Vec:
    """With a small mean, R inverts the distribution of the rarer outcome at one uniform number."""
    trials, p = (np.resize(x.floats(), checked_length(n)) for x in (size, prob))
    rarer = np.minimum(p, 1 - p)
    need(np.all((rarer * trials > 0) & (rarer * trials < 30)), "`rbinom` with such a mean")
    counts = scipy.stats.binom.ppf(known(context.session.stream).uniform(n), trials, rarer)
    return vec(np.where(p > 0.5, trials - counts, counts).astype(int))


@builtin("rpois")
def rpois(context: Context, n: int, lambda_: Vec) -> Vec:
    means = np.resize(lambda_.floats(), checked_length(n))
    need(np.all((means > 0) & (means < 10)), "`rpois` with such a mean")
    return vec(scipy.stats.poisson.ppf(known(context.session.stream).uniform(n), means).astype(int))
