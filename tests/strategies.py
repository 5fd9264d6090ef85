"""Random frames and formulas, for the properties and for the live comparison with R.

hypothesis draws the shape of a problem and a seed, and NumPy fills in the values. The values
are then in general position, while a failure still shrinks to few rows and terms.
"""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl
from hypothesis import strategies as st

import modsel as ms

NUMBERS = ["x", "z", "u", "v"]
FACTORS = ["f", "g", "b"]
RESPONSES = {
    None: "y",
    "gaussian": "y",
    "binomial": "event",
    "poisson": "count",
    "negbin": "clumps",
    "Gamma": "size",
    "inverse.gaussian": "size",
}

#: The last digit of NumPy's own depends on the processor, and can decide how a degenerate fit ends.
exp = np.vectorize(math.exp)


def make_frame(rows, seed, *, correlation=0.5, gaps=0.0, levels=("a", "B", "c")):
    """Correlated numbers, factors, weights, and a response for each family."""
    rng = np.random.default_rng(seed)
    common = rng.normal(size=(rows, 1))
    x, z, u, v = (correlation * common + (1 - correlation) * rng.normal(size=(rows, 4))).T
    f, g, b = (rng.permutation(np.arange(rows) % size) for size in (len(levels), 2, 2))
    effects = rng.normal(size=7) * rng.integers(2, size=7)
    signal = effects @ [x, z, u, v, f == 1, g, x * g]
    signal = 0.7 * signal / max(signal.std(), 1)
    trials = rng.integers(3, 12, rows)
    frame = pl.DataFrame(
        {
            "x": x,
            "z": 10 + 3 * z,
            "u": exp(u),
            "v": 100 * v,
            "f": np.array(levels)[f],
            "g": np.array(["low", "High"])[g],
            "b": b == 1,
            "k": rng.integers(1, 5, rows),
            "w": rng.uniform(0.5, 3, rows),
            "y": 2 * signal + rng.normal(size=rows),
            "event": rng.binomial(1, 1 / (1 + np.exp(-signal))),
            "trials": trials,
            "hits": rng.binomial(trials, 1 / (1 + np.exp(-signal))),
            "count": rng.poisson(np.exp(1.5 + signal)),
            "size": rng.gamma(10, exp(signal / 2) / 10),
            "clumps": rng.negative_binomial(2, 2 / (2 + np.exp(2.5 + signal))),
        }
    )
    return frame.with_columns(
        pl.when(pl.Series(rng.random(rows) >= gaps)).then(name).alias(name)
        for name in ("x", "f", "w", "y")
    )


def frames(least=30, most=60):
    """Complete frames, on which the models of `formulas` have full rank."""
    return st.builds(
        make_frame,
        st.integers(least, most),
        st.integers(0, 2**32),
        correlation=st.sampled_from([0.0, 0.5, 0.9]),
    )


@st.composite
def term_lists(draw, variables=(*NUMBERS, *FACTORS), least=1, most=4, interactions=2):
    """Main effects, then some of their pairs."""
    main = draw(st.lists(st.sampled_from(variables), min_size=least, max_size=most, unique=True))
    pairs = [f"{a}:{b}" for a, b in combinations(main, 2) if not {a, b} <= set(FACTORS)]
    chosen = st.lists(st.sampled_from(pairs), max_size=interactions, unique=True)
    return main + (draw(chosen) if pairs else [])


def formula(response, terms):
    return f"{response} ~ {' + '.join(terms) or 1}"


def variables_of(terms):
    """Terms as sets of variables, since `a:b` and `b:a` are one term."""
    return frozenset(frozenset(term.split(":")) for term in terms)


def respects_marginality(terms):
    held = variables_of(terms)
    return all({variable} in held for term in held for variable in term)


@dataclass(frozen=True)
class Problem:
    """Data, a family and the terms of the largest model. `fit` refits from nothing."""

    data: pl.DataFrame
    terms: list
    family: str | None
    weights: str | None

    def fit(self, terms=None, data=None):
        text = formula(RESPONSES[self.family], self.terms if terms is None else terms)
        data = self.data if data is None else data
        if self.family is None:
            return ms.lm(text, data, weights=self.weights)
        link = "log" if self.family == "Gamma" else None
        return ms.glm(text, data, family=self.family, link=link, weights=self.weights)

    def submodels(self):
        """Every subset of the terms that respects marginality."""
        sizes = range(len(self.terms) + 1)
        subsets = (list(terms) for size in sizes for terms in combinations(self.terms, size))
        return list(filter(respects_marginality, subsets))


@st.composite
def problems(draw, families=(None, None, "poisson", "Gamma"), terms=None):
    family = draw(st.sampled_from(families))
    weights = draw(st.sampled_from([None, "w" if family is None else "k"]))
    return Problem(draw(frames()), draw(term_lists() if terms is None else terms), family, weights)
