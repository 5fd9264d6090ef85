"""The candidates of a search: subsets of a fit's terms, fitted as it was and to its rows.

``Candidates`` refits each subset, so it serves any class. A class that knows a quicker way
overrides ``scores``, and names the subclass in ``Fit.candidates_class``.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple

import numpy as np

from modsel.data.frames import Data
from modsel.display.tables import chi_squared_test
from modsel.errors import ModselError
from modsel.formula.design import Key
from modsel.formula.terms import Formula, Term
from modsel.formula.variables import Variable
from modsel.jobs import run_jobs
from modsel.models.fit import Fit, FitType, Test
from modsel.models.prediction import Combinations, Random, Scale
from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.search.goal import Goal, Search, SubsetLimits
from modsel.numerics.search.results import REFUSED, Scores, joined

if TYPE_CHECKING:
    from concurrent.futures import Executor

REFITTED_BY_ML = (
    "The models were refitted by maximum likelihood, because REML likelihoods of different fixed "
    "effects cannot be compared."
)

#: Fits are kept for averaging to use again, until they hold this many rows between them.
_MOST_ROWS_KEPT = 500_000
_FITS_PER_TASK = 8


class Coefficients(NamedTuple):
    """The coefficients of a batch of candidates, with one row for each candidate.

    ``kept`` is false where a column is absent or aliased, and ``coef`` NaN where it diverges.
    ``df`` has a column for each coefficient, or one for all of them.
    """

    keys: Sequence[Key]
    names: Sequence[str]
    terms: Sequence[Term]
    coef: Floats
    variance: Floats
    kept: Bools
    df: Floats


@dataclass(eq=False)
class Candidates(Generic[FitType]):
    """Subsets of ``terms``. In a mask ``present``, each row marks the terms of one candidate.

    Attributes
    ----------
    fit : Fit
        By maximum likelihood, on a frame that serves every one of the terms.
    scope : Formula
        A formula with all the terms, which may have more of them than the fit.
    """

    fit: FitType
    terms: Sequence[Term]
    scope: Formula
    _fits: dict[bytes, FitType] = field(default_factory=dict, init=False)

    #: Whether each candidate costs a pass over the rows, so that an executor can help.
    reads_rows: ClassVar[bool] = True
    #: How the criterion of ``step_scores`` differs from AIC, if a reader needs telling.
    step_note: ClassVar[str | None] = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fits": {}}

    def formula(self, row: Bools) -> Formula:
        """Return one candidate's formula."""
        return self.scope.with_terms([]).with_terms(compress(self.terms, row.tolist()), self.scope)

    def fit_of(self, row: Bools) -> FitType:
        """Fit one candidate."""
        if tuple(compress(self.terms, row.tolist())) == self.fit.model.formula.terms:
            return self.fit
        if (fit := self._fits.get(row.tobytes())) is None:
            fit = self.refitted(row)
            if len(self._fits) * max(self.fit.nobs, 500) >= _MOST_ROWS_KEPT:
                # The latest is the likeliest to be asked for again, so it takes the last place.
                with suppress(KeyError):  # Another thread may have emptied it.
                    self._fits.popitem()
            self._fits[row.tobytes()] = fit
        return fit

    def refitted(self, row: Bools) -> FitType:
        """Fit a candidate whose fit is not at hand."""
        return self.fit.refit(self.formula(row))

    def place(self, term: Term) -> int:
        """Return a term's place among the ``terms``, in whatever order it has its variables."""
        return self._places[frozenset(term)]

    @cached_property
    def _places(self) -> dict[frozenset[str], int]:
        return {frozenset(term): place for place, term in enumerate(self.terms)}

    def mask_of(self, models: Sequence[Sequence[Term]]) -> Bools:
        """Mark the terms of some models."""
        present = np.zeros((len(models), len(self.terms)), bool)
        for row, terms in zip(present, models, strict=True):
            row[list(map(self.place, terms))] = True
        return present

    # Ranking and searching.

    def scores(self, present: Bools, executor: "Executor | None" = None) -> Scores:
        """Return each candidate's likelihood and K. One that cannot be fitted gets ``REFUSED``."""
        tasks = np.array_split(present, max(-(-len(present) // _FITS_PER_TASK), 1))
        return joined(run_jobs(self._refit_each, tasks, executor=executor, label="Fitting models"))

    def _refit_each(self, present: Bools) -> Scores:
        parts = [REFUSED.of(slice(0))]
        for row in present:
            try:
                parts.append(self.score(self.fit_of(row)))
            except ModselError:
                parts.append(REFUSED)
        return joined(parts)

    def score(self, fit: FitType) -> Scores:
        """Read the scores off a finished fit."""
        likelihood = fit.likelihood
        return Scores.of_likelihoods([likelihood.value], [likelihood.k], [fit.rank])

    def best(self, limits: SubsetLimits, goal: Goal, executor: "Executor | None") -> Search | None:
        """Begin an exact search for the best subsets, or return None if all must be fitted."""
        parameters = self.fit.parameters
        widths = np.array([parameters.of_term(term).sum() for term in self.terms], int)
        k = np.arange(len(parameters.coef) + 1) + self.fit.likelihood.k - self.fit.rank
        return goal.by_likelihood(
            lambda present: self.scores(present, executor), limits, widths, k, batch=32
        )

    @property
    def seconds(self) -> float:
        """Roughly how long one candidate takes."""
        return 2e-3 + 1e-9 * self.fit.nobs * (len(self.fit.names) ** 2 + 500)

    @property
    def quick_count(self) -> int:
        """How many candidates can be ranked and averaged in a few seconds."""
        return min(max(int(5 / self.seconds), 64), 1024)

    # Averaging.

    def coefficients(self, present: Bools) -> Iterator[Coefficients]:
        """Yield the candidates' coefficients in order, a batch at a time."""
        for fit in map(self.fit_of, present):
            own = fit.parameters
            values = own.estimates, own.std_errors**2, own.kept, self.error_df(fit)
            yield Coefficients(own.keys, own.names, own.terms, *map(np.atleast_2d, values))

    def error_df(self, fit: FitType) -> Floats | float:
        """Return the degrees of freedom by which an average widens a fit's errors."""
        return fit.parameters.dfs

    def combinations(
        self,
        present: Bools,
        weights: Floats,
        data: Data | None,
        scale: Scale,
        random: Random,
        matrix: Floats | None,
    ) -> Iterator[Combinations]:
        """Yield the weighted candidates' predictions, or their combinations by ``matrix``."""
        for fit, weight in zip(map(self.fit_of, present), weights[:, None], strict=True):
            if matrix is None:
                found = fit.mean(data, scale, random)
                errors = np.sqrt(found.variance(fit.parameters))
                yield Combinations(fit.link, weight, found.value[None], errors[None, None])
            else:
                yield replace(next(fit.combinations(data, scale, random, matrix)), weights=weight)

    # One term at a time.

    def neighbours(self, model: Formula, drops: Ints, adds: Sequence[Term]) -> Scores:
        """Score a model, then it without each term at ``drops``, then it with each of ``adds``."""
        terms = model.terms
        models = [terms, *(terms[:i] + terms[i + 1 :] for i in drops)]
        return self.scores(self.mask_of([*models, *((*terms, term) for term in adds)]))

    def step_scores(self, scores: Scores, k: float, model: Formula | None = None) -> Floats:
        """Return AIC on the scale of R's ``extractAIC``, for the neighbours of any ``model``."""
        aic = k * scores.k - 2 * scores.loglik
        return np.where(np.isfinite(aic), aic, np.nan)

    def changes(self, scores: Scores) -> dict[str, Floats]:
        """Return R's columns that say how each neighbour differs from the first model."""
        df = np.where(scores.k < 0, np.nan, np.abs(scores.k - scores.k[0]))
        return {"Df": np.append(np.nan, df[1:])}

    def single_terms(
        self, drops: Sequence[int], adds: Sequence[Term], test: Test, k: float
    ) -> dict[str, Floats]:
        """Return the columns of ``drop1`` or ``add1``, under R's headings."""
        if test == "F":
            raise ModselError(
                f'A {self.fit.model.title} has no F test of single terms. Use test="LRT".'
            )
        scores = self.neighbours(self.fit.model.formula, np.array(drops, int), adds)
        columns = self.changes(scores) | {"AIC": self.step_scores(scores, k)}
        if test != "none":
            gain = (scores.loglik[1:] - scores.loglik[0]) * (2 if adds else -2)
            columns["LRT"] = np.append(np.nan, np.maximum(gain, 0.0)) / (self.fit.c_hat or 1.0)
            columns["Pr(>Chi)"] = chi_squared_test(columns["LRT"], columns["Df"])
        return columns

    # What only some classes can report.

    @property
    def call(self) -> str:
        """How a table of candidates names the fit."""
        return self.fit.formula

    def misfit_columns(self, scores: Scores) -> dict[str, Floats]:
        """Return the candidates' deviance, under its name in this class."""
        return {"deviance": scores.deviance}

    def least_squares_columns(self, scores: Scores) -> dict[str, Floats]:
        """Return Mallows' ``cp``, ``r_squared`` and ``adj_r_squared``, if the class has them."""
        return {}


def candidates_for(
    fit: FitType, terms: Sequence[Term] | None = None, scope: Formula | None = None
) -> Candidates[FitType]:
    """Prepare to fit subsets of some terms: by default those of the scope, or else the fit's."""
    fit = for_ranking(fit)
    scope = scope or fit.model.formula
    kind = Candidates if fit.likelihood.method == "REML" else resolve_name(fit.candidates_class)
    return kind(fit, scope.terms if terms is None else terms, scope)


def for_ranking(fit: FitType) -> FitType:
    """Refit a REML fit by maximum likelihood, unless its model follows R."""
    caution = "R ranks REML fits as they are, so the units of the predictors can decide."
    by_reml = fit.likelihood.method == "REML"
    return fit.by_ml() if by_reml and not fit.model.conventions.follows_r(caution) else fit


def ml_notes(given: Sequence[Fit]) -> list[str]:
    """Say so if a ranking had to refit any of these."""
    return [REFITTED_BY_ML] * any(for_ranking(fit) is not fit for fit in given)


def on_common_rows(fit: FitType, other: Formula) -> FitType:
    """Refit, if need be, on the rows that are complete for another formula's variables too."""
    frame = fit.frame
    for formula in fit.model.with_formula(other).formulas:
        frame = frame.including(formula)
    return fit if frame is fit.frame else fit.refit(fit.model.formula, frame)


def variable_of(fit: Fit, label: str) -> Variable:
    """Return the variable behind a term's label, which is ``x`` for ``zi(x)`` and ``disp(x)``."""
    variables = fit.frame.variables
    return variables[label if label in variables else label.partition("(")[2][:-1]]


def part_of(fit: Fit, label: str) -> str:
    """Return the mark of the part that a label belongs to: ``zi()``, ``disp()`` or nothing."""
    return "".join(label.rsplit(variable_of(fit, label).label, 1))


def counted_rows(fit: Fit) -> Ints:
    """Return the places, among a fit's complete rows, of those with a positive weight."""
    return np.flatnonzero(fit.observed.weights)
