"""Densities, probabilities and quantiles, and the special functions behind them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import scipy

from modsel.numerics.arrays import Floats
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.objects import content_of
from modsel.transcripts.replay.registry import Dots, builtin, match_arguments
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Vec, recycled, vec

#: For each of R's families: scipy's, R's parameters in order, and scipy's arguments from them.
_FAMILIES: dict[str, tuple[str, str, Callable[..., tuple[Any, ...]]]] = {
    "norm": ("norm", "mean sd", lambda mean=0, sd=1: (mean, sd)),
    "lnorm": ("lognorm", "meanlog sdlog", lambda meanlog=0, sdlog=1: (sdlog, 0, np.exp(meanlog))),
    "t": ("t", "df", lambda df: (df,)),
    "chisq": ("chi2", "df", lambda df: (df,)),
    "f": ("f", "df1 df2", lambda df1, df2: (df1, df2)),
    "unif": ("uniform", "min max", lambda min=0, max=1: (min, max - min)),
    "exp": ("expon", "rate", lambda rate=1: (0, 1 / rate)),
    "gamma": ("gamma", "shape rate scale", lambda shape, rate=1, scale=1: (shape, 0, scale / rate)),
    "beta": ("beta", "shape1 shape2", lambda shape1, shape2: (shape1, shape2)),
    "binom": ("binom", "size prob", lambda size, prob: (size, prob)),
    "pois": ("poisson", "lambda", lambda **given: (given["lambda"],)),
    "nbinom": (
        "nbinom",
        "size prob mu",
        lambda size, prob=None, mu=None: (size, size / (size + mu) if prob is None else prob),
    ),
}


def _elementwise(function: Callable[..., Floats], operands: list[Vec]) -> Vec:
    size = max(map(len, operands))
    like = next(x for x in operands if len(x) == size)
    values = function(*(recycled(x, size).floats() for x in operands))
    return replace(like, data=pl.Series(np.asarray(values, float)))


@builtin(*(kind + family for family in _FAMILIES for kind in "dpq"))
def distribution(context: Context, called: str, dots: Dots) -> Vec:
    kind, family = called[0], called[1:]
    name, parameters, translate = _FAMILIES[family]
    first = {"d": "x", "p": "q", "q": "p"}[kind]
    options = ["log"] if kind == "d" else ["lower.tail", "log.p"]
    # A number after these families' parameters is a non-centrality, which is not replayed.
    shifted = ["ncp"] if family in ("t", "chisq", "f", "beta") else []
    nodes, rest = match_arguments([first, *parameters.split(), *shifted, *options], dots.arguments)
    given = {key: content_of(context.evaluate(node)) for key, node in nodes.items()}
    lower = given.pop("lower.tail", vec(True)).data.item()
    logged = given.pop(options[-1], vec(False)).data.item()
    need(not rest and "ncp" not in given and not (logged and kind == "q"), "such options")
    law = getattr(scipy.stats, name)
    density = "pmf" if hasattr(law, "pmf") else "pdf"
    method = {"d": density, "p": "cdf" if lower else "sf", "q": "ppf" if lower else "isf"}[kind]
    x = given.pop(first)

    def evaluate(x: Floats, *values: Floats) -> Floats:
        shape = translate(**dict(zip(given, values, strict=True)))
        found = getattr(law, "log" * logged + method)(x, *shape)
        return np.maximum(found, 0) if kind == "q" and density == "pmf" else found

    return _elementwise(evaluate, [x, *given.values()])


@builtin("choose")
def choose(n: Vec, k: Vec) -> Vec:
    return _elementwise(scipy.special.binom, [n, k])


@builtin("factorial")
def factorial(x: Vec) -> Vec:
    return _elementwise(lambda values: scipy.special.gamma(values + 1), [x])


@builtin("trigamma")
def trigamma(x: Vec) -> Vec:
    return _elementwise(lambda values: scipy.special.polygamma(1, values), [x])
