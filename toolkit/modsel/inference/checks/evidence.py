"""What the checks of a fit look at: its residuals, and responses simulated from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import scipy

from modsel.errors import in_words
from modsel.formula.frame import ModelFrame
from modsel.formula.terms import Term, names_in
from modsel.inference.goodness import frequencies
from modsel.inference.means.predictors import Predictors
from modsel.inference.simulation import generator
from modsel.inference.vif import Inflation, vif
from modsel.models.fit import Fit
from modsel.numerics.arrays import Bools, Floats, Ints

#: A check fails if chance explains what it sees less often than this, and the fault is large
#: enough to matter. With ten checks, a sound model then fails one about once in twenty.
RARE = 0.01

_MOST_DRAWS, _FEWEST_DRAWS = 250, 30
#: The more rows there are, the fewer draws it takes to see a fault in their distribution.
_SIMULATED_CELLS, _BATCH_CELLS = 500_000, 200_000
#: Patterns in the residuals are sought in no more rows than this, evenly spaced.
_MOST_ROWS = 50_000
_MOST_REPEATED = 1_000_000


@dataclass(frozen=True, slots=True)
class Check:
    """One check's outcome. The finding says what was seen, whether or not it passed."""

    check: str
    passed: bool
    statistic: float
    finding: str
    remedy: str
    p_value: float = np.nan


@dataclass(frozen=True, slots=True, eq=False)
class Simulation:
    """The observed response beside draws from the model.

    Attributes
    ----------
    quantiles : array
        Each row's place among its own draws, with ties broken at random. They are uniform if the
        model is right (Dunn and Smyth 1996; Hartig's DHARMa).
    zeros, squares, largest : array
        The number of zeros, Pearson's χ², and the largest residual: first of the observed response,
        then of each draw.
    """

    quantiles: Floats
    zeros: Floats
    squares: Floats
    largest: Floats


@dataclass(frozen=True, eq=False)
class Evidence:
    """Every array has a value for each row with a positive weight."""

    fit: Fit
    seed: int
    #: If the fit's rows are copies of the user's, each as often as its weight said: their places.
    origins: Ints | None = None

    @classmethod
    def of(cls, fit: Fit, seed: int) -> "Evidence":
        """Take a count with a weight of 3 for three rows, as its likelihood does."""
        frame, repeats = fit.frame, frequencies(fit)
        if repeats is None or repeats.sum() > _MOST_REPEATED:
            return cls(fit, seed)
        origins = np.repeat(frame.rows, repeats)
        copies = ModelFrame(
            frame.formulas, frame.collected()[origins], None, frame.conventions, judge=False
        )
        return cls(fit.refit(fit.model.formula, copies), seed, origins)

    @property
    def repeated(self) -> bool:
        return self.origins is not None

    @cached_property
    def places(self) -> Ints:
        return np.flatnonzero(self.fit.observed.weights)

    @cached_property
    def rows(self) -> Ints:
        """The rows' numbers in the data, from 1."""
        rows = self.fit.rows[self.places]
        return (rows if self.origins is None else self.origins[rows]) + 1

    @cached_property
    def sample(self) -> slice:
        return slice(None, None, -(-len(self.places) // _MOST_ROWS))

    @cached_property
    def y(self) -> Floats:
        return self.fit.observed.y[self.places]

    @cached_property
    def fitted(self) -> Floats:
        return self.fit.fitted[self.places]

    @cached_property
    def spread(self) -> Floats:
        """Each response's standard deviation under the model."""
        return np.sqrt(self.fit.response_variance()[self.places])

    @cached_property
    def predictors(self) -> Predictors:
        return Predictors.of(self.fit)

    @cached_property
    def inflation(self) -> Inflation | None:
        """The VIFs of the main effects, or None if there are fewer than two or one is aliased.

        An interaction or a square is collinear with its own columns by design, so it is left out.
        """
        fit = self.fit
        formula, parts = fit.model.formula, fit.parameters.parts.values()
        sources = [
            (place, label, frozenset(names_in(part.formula.variables[label])))
            for place, part in enumerate(parts)
            for label, *others in part.formula.terms
            if not others
        ]
        singles = [term for term in dict.fromkeys(fit.parameters.terms) if len(term) == 1]
        main: dict[tuple[int, frozenset[str]], Term] = {}
        for (place, _, columns), term in zip(sources, singles, strict=True):
            main.setdefault((place, columns), term)
        if len(main) == len({place for place, _ in main}):
            return None
        if len(main) < len(formula.terms):
            fit = fit.refit(formula.with_terms(main.values()))
        return vif(fit) if fit.parameters.kept.all() else None

    @property
    def normal(self) -> bool:
        return self.fit.distribution == "gaussian"

    @cached_property
    def binary(self) -> bool:
        """Whether each row is one trial."""
        observed = self.fit.observed
        return self.fit.family.bounds == (0, 1) and observed.binary and observed.trials is None

    @cached_property
    def sorted_by_response(self) -> bool:
        """Whether the rows are in order of the response, overall or within levels, and not time."""
        steps = np.sign(np.diff(self.y))
        if self.binary:
            # Two values can only go up and down in turn, so sorting shows in long runs of both.
            long = np.count_nonzero(steps) <= 0.1 * min(self.y.sum(), (1 - self.y).sum())
            if long and not self._follows_time(slice(None)):
                return True
        labels = self.predictors.data.select(
            pl.selectors.by_dtype(pl.String, pl.Enum, pl.Categorical)
        )
        changes = [(column != column.shift()).fill_null(False).to_numpy()[1:] for column in labels]
        changes = [change for change in changes if change.mean() < 0.5]
        # A few steps within levels could go one way by chance.
        for within, fewest in (steps != 0, 1), ((steps != 0) & ~np.any(changes, axis=0), 10):
            if within.sum() >= fewest and _one_way(steps[within]):
                return not self._follows_time(within)
        return False

    def _follows_time(self, steps: Bools | slice) -> bool:
        """Tell whether some predictor, as time does, goes one way in those steps between rows."""
        numbers = (p.numbers for p in self.predictors.in_terms if p.measured)
        return any(_one_way(np.sign(np.diff(values)[steps])) for values in numbers)

    @cached_property
    def absorbed(self) -> bool:
        """Whether random effects, as of single rows, leave too little of the residuals to judge."""
        if self.fit.singular is None or not self.simulation:
            return False
        return bool(self.simulation.squares[0] < 0.7 * self.simulation.squares[1:].mean())

    @cached_property
    def influence(self) -> pl.DataFrame:
        """Those columns of ``augment`` that measure influence, which not every class has."""
        table = self.fit.augment()
        added = table.columns[table.columns.index("fitted") :]
        wanted = [
            name for name in ("leverage", "student_residual", "cooks_distance") if name in added
        ]
        return table.select(wanted)[self.places] if wanted else pl.DataFrame()

    @cached_property
    def pearson(self) -> Floats:
        """Residuals that should be independent, scaled to a mean square of 1."""
        residuals = np.nan_to_num(self.fit.independent_residuals()[self.places])
        return residuals / (np.sqrt(np.mean(residuals**2)) or 1.0)

    @cached_property
    def scores(self) -> Floats:
        """Residuals that are standard normal if the model is right."""
        if self.simulation:
            return scipy.special.ndtri(self.simulation.quantiles)
        if "leverage" not in self.influence:
            return self.pearson
        freedom = 1 - self.influence["leverage"].to_numpy()
        scores = self.pearson / np.sqrt(np.where(freedom > 1e-8, freedom, np.inf))
        return scores / (np.sqrt(np.mean(scores**2)) or 1.0)

    @cached_property
    def simulation(self) -> Simulation | None:
        """None where residuals are normal anyway, or the model has no distribution to draw from."""
        fit, likelihood = self.fit, self.fit.likelihood
        if self.normal or likelihood.method == "quasi" or likelihood.problem or fit.c_hat:
            return None
        rng, count = generator(self.seed), len(self.y)
        total = int(np.clip(_SIMULATED_CELLS // count, _FEWEST_DRAWS, _MOST_DRAWS))
        size = max(1, _BATCH_CELLS // count)
        below, level = np.zeros(count), np.ones(count)
        summaries = [self._summarise(self.y[None])]
        for start in range(0, total, size):
            draws = fit.simulate_given_groups(rng, min(size, total - start))
            draws = draws if draws.shape[1] == count else draws[:, self.places]
            below += np.count_nonzero(draws < self.y - self._tie, axis=0)
            level += np.count_nonzero(np.abs(draws - self.y) <= self._tie, axis=0)
            summaries.append(self._summarise(draws))
        quantiles = (below + rng.uniform(size=count) * level) / (total + 1)
        return Simulation(quantiles, *np.concatenate(summaries, axis=1))

    @property
    def _tie(self) -> float:
        """Proportions that differ only by their rounding are the same count."""
        return 1e-12 * self.fit.likelihood.discrete

    def distances(self, responses: Floats) -> Floats:
        """Scale residuals so that a single count, where almost none is expected, is no outlier."""
        return np.abs(responses - self.fitted) / self._outlier_scale

    @cached_property
    def _outlier_scale(self) -> Floats:
        trials = self.fit.observed.weights[self.places] if self.fit.family.bounds[1] == 1 else 1.0
        return np.hypot(self.spread, self.fit.likelihood.discrete / trials)

    def _summarise(self, responses: Floats) -> Floats:
        pearson = (responses - self.fitted) / np.where(self.spread > 0, self.spread, np.inf)
        zeros = np.count_nonzero(responses == 0, axis=1)
        return np.array([zeros, np.vecdot(pearson, pearson), self.distances(responses).max(axis=1)])


def _one_way(signs: Floats) -> bool:
    return bool(abs(signs.mean()) > 0.8)


def one_way_test(values: Floats, codes: Ints) -> tuple[float, float]:
    """Return F and its p-value, for the hypothesis that groups share their mean."""
    sizes, centred = np.bincount(codes), values - values.mean()
    between = float(np.sum(np.bincount(codes, centred) ** 2 / np.maximum(sizes, 1)))
    df, df_within = np.count_nonzero(sizes) - 1, len(values) - np.count_nonzero(sizes)
    ratio = between / df / max((centred @ centred - between) / df_within, 1e-300)
    return ratio, float(scipy.special.fdtrc(df, df_within, ratio))


def faulty(
    tests: Mapping[str, tuple[float, float]], notable: float
) -> tuple[list[str], str, float, float]:
    """Judge several sizes with their p-values, by Bonferroni's correction.

    Return the names of those that fail, and the name, size and p-value of the worst.
    """
    failed = [name for name, (size, p) in tests.items() if p * len(tests) < RARE and size > notable]
    worst = min(failed or tests, key=lambda name: tests[name][1])
    return failed, worst, tests[worst][0], min(tests[worst][1] * len(tests), 1.0)


def excess(values: Floats) -> float:
    """Return how far the first value exceeds the others, in their standard deviations."""
    draws = values[1:]
    return float((values[0] - draws.mean()) / max(draws.std(ddof=1), 1e-300))


def name_rows(rows: Sequence[int] | Ints, most: int = 10) -> str:
    """Name some rows of the data, which are counted from 1.

    >>> name_rows([3, 7, 9], most=2)
    'rows 3, 7 and 1 more'
    """
    more = [f"{len(rows) - most:,} more"] * (len(rows) > most)
    return f"row{'s' * (len(rows) > 1)} {in_words([*map(str, rows[:most]), *more])}"
