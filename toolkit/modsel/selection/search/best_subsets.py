"""The best few subsets of a model's terms, found exactly without fitting them all."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from modsel.display.blocks import Block, Line, Note
from modsel.display.layouts import matrix_grid
from modsel.display.result import Result
from modsel.display.tables import frame_of
from modsel.errors import ModselError, ModselWarning, check_choice
from modsel.inference.comparable import check_fit
from modsel.inference.criteria import LABELS, Criterion, CriterionName, residual_variance
from modsel.models.candidates import candidates_for, for_ranking
from modsel.models.fit import FitType
from modsel.models.options import check_count
from modsel.numerics.arrays import Bools
from modsel.numerics.search.goal import Goal
from modsel.numerics.search.results import Scores
from modsel.selection.search.dredging import all_subsets, search_notes
from modsel.selection.search.enumeration import SubsetRules
from modsel.selection.sets.catalogues import TermSubsets
from modsel.selection.sets.model_set import ModelSet

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from matplotlib.figure import Figure

MAX_TOP = 100_000
_MOST_PRINTED = 100


def best_subsets(
    fit: FitType,
    criterion: CriterionName | Literal["cp"] = "aicc",
    top: int = 1,
    by_size: bool = False,
    *,
    fixed: str | Iterable[str] | None = None,
    max_terms: int | None = None,
    time_limit: float | None = 60,
    c_hat: float | None = None,
    executor: "Executor | None" = None,
) -> "BestSubsets[FitType]":
    """Find the best subsets of a model's terms, exactly, by branch and bound.

    Matches ``leaps::regsubsets`` where every term is one column. Unlike it, terms stay whole, an
    interaction needs the terms that it contains, and the model may be of any class.

    Parameters
    ----------
    fit : Fit
    criterion : str
        Any of ``aictab``'s, or for a linear model ``"cp"``.
    top : int
        How many subsets to return: in all or, with ``by_size``, for each number of terms.
    fixed, max_terms, c_hat, executor
        As for ``dredge``.
    time_limit : float or None
        After this many seconds, return the best found so far, with a warning and ``proved`` false.

    Returns
    -------
    BestSubsets

    Examples
    --------
    >>> import modsel as ms
    >>> fit = ms.lm("time ~ dist * climb", ms.dataset("hills"))
    >>> ms.best_subsets(fit, by_size=True).table["terms"].to_list()
    [[], ['dist'], ['climb', 'dist'], ['climb', 'dist', 'climb:dist']]
    """
    check_fit(fit)
    check_count("top", top, 1, MAX_TOP)
    name = str(criterion).lower()
    check_choice("criterion", name, [*get_args(CriterionName), "cp"])
    variance = residual_variance(fit) if name == "cp" else None
    chosen = Criterion.choose("aic" if name == "cp" else name, c_hat, [for_ranking(fit)])
    goal = replace(chosen.goal, top=top, by_size=bool(by_size), variance=variance)
    rules = SubsetRules.of(fit, fixed, max_terms)
    found = find_best(fit, chosen, goal, rules, time_limit, executor)
    if not found.proved:
        warnings.warn(found.notes[-1], ModselWarning, stacklevel=2)
    return found


def find_best(
    given: FitType,
    criterion: Criterion,
    goal: Goal,
    rules: SubsetRules,
    time_limit: float | None,
    executor: "Executor | None",
) -> "BestSubsets[FitType]":
    if time_limit is not None and not (isinstance(time_limit, int | float) and time_limit >= 0):
        raise ModselError(f"`time_limit` must be a number of seconds or None, not {time_limit!r}.")
    candidates = candidates_for(for_ranking(given).with_c_hat(criterion.c_hat), rules.terms)
    fit, notes = candidates.fit, search_notes(given)
    exact = fit.df_residual > 0 and fit.likelihood.value == np.inf
    search = None if exact else candidates.best(rules.limits, goal, executor)
    if search:
        present, proved = search.run(np.inf if time_limit is None else time_limit)
        scores = candidates.scores(present) if len(present) else None
        # With a coefficient for every row, only the search shows that a smaller model is perfect.
        exact = not goal.by_size and scores is not None and np.inf in scores.loglik
    if exact or not search:
        present, proved = _by_listing(fit, criterion, goal, rules, exact, executor), True
        scores = None
    if exact and not goal.by_size:
        notes.append("Subsets that fit perfectly have no likelihood to rank, and are left out.")
    if not len(present):
        raise ModselError(
            f"No subset of `{fit.formula}` is rankable by {criterion.label} on {fit.nobs} "
            "rows. Fix fewer terms, or use more rows."
        )
    if not proved:
        notes.append(
            f"The search stopped at its limit of {time_limit:g} s, so a better subset may exist. "
            "Raise `time_limit`, or narrow the search with `max_terms` or `fixed`."
        )
    subsets = TermSubsets(candidates, present, rules.fixed)
    return BestSubsets(
        subsets, scores or candidates.scores(present), criterion, goal, proved, tuple(notes)
    )


def _by_listing(
    fit: FitType,
    criterion: Criterion,
    goal: Goal,
    rules: SubsetRules,
    exact: bool,
    executor: "Executor | None",
) -> Bools:
    """Fit every subset, for a model in which no subset bounds another."""
    try:
        every = all_subsets(fit, criterion, rules, None, executor)
    except ModselError:
        cause = "Dropping a term changes how R codes another"
        remedy = "Add the intercept and the main effects"
        if exact:
            cause = f"The terms determine `{fit.response}` exactly"
            remedy = "Leave out the term that gives it away"
        raise ModselError(
            f"{cause}, so every subset must be fitted, and {len(rules.terms)} terms make too many. "
            f"{remedy}, or limit the search with `max_terms` or `fixed`."
        ) from None
    scores, sizes = every.candidates.scores(every.present, executor), every.present.sum(axis=1)
    values = criterion.rate(scores).score
    if goal.variance is not None:
        values = every.candidates.least_squares_columns(scores)["cp"]
    if goal.by_size:
        # Within one size, a perfect fit comes first, and one with no AICc after all the others.
        values = np.where(scores.loglik == np.inf, -np.inf, values)
        values = np.where(np.isnan(values) & np.isfinite(scores.loglik), np.inf, values)
    classes = sizes * goal.by_size
    order = np.lexsort([scores.deviance * np.isinf(values), sizes, np.round(values, 9), classes])
    order = order[~np.isnan(values[order]) & (scores.rank[order] < fit.nobs)]
    places = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    return every.present[order[places < goal.top]]


@dataclass(frozen=True, eq=False)
class BestSubsets(Result, Generic[FitType]):
    """The outcome of ``best_subsets``. ``result[i]`` is the fit in row i of the table.

    Attributes
    ----------
    proved : bool
        Whether the search ran to its end, so that no better subset exists.
    """

    subsets: TermSubsets[FitType]
    scores: Scores
    criterion: Criterion
    goal: Goal
    proved: bool
    notes: tuple[str, ...]

    _internal: ClassVar[Sequence[str]] = ("subsets", "scores", "goal")

    @cached_property
    def _table(self) -> pl.DataFrame:
        """One row for each subset: size, terms, rss or deviance, k, loglik and the criteria."""
        present, labels = self.subsets.present, np.array(self.subsets.labels, object)
        terms = pl.Series("terms", [labels[row].tolist() for row in present], pl.List(pl.String))
        return frame_of(size=present.sum(axis=1), **self._statistics).insert_column(1, terms)

    @property
    def best(self) -> FitType:
        """The fit with the lowest criterion."""
        scores = self._statistics[self._label.lower()]
        return self.models.best if np.isnan(scores).all() else self[int(np.nanargmin(scores))]

    @cached_property
    def models(self) -> ModelSet[FitType]:
        """These subsets as a model set, with weights among themselves; under Cp, by AIC."""
        return ModelSet.rank(
            self.subsets, self.criterion, self.criterion.rate(self.scores), self.notes
        )

    def __len__(self) -> int:
        return len(self.subsets.present)

    def __getitem__(self, row: int) -> FitType:
        if not isinstance(row, int | np.integer) or not -len(self) <= row < len(self):
            raise ModselError(f"There are {len(self):,} subsets, so none at position {row!r}.")
        return self.subsets.fit(row % len(self))

    def __iter__(self) -> Iterator[FitType]:
        return map(self.subsets.fit, range(len(self)))

    def blocks(self) -> Sequence[Block]:
        shown, label = np.arange(min(len(self), _MOST_PRINTED)), self._label
        values = {name: column[shown] for name, column in self._statistics.items()}
        columns = {"Size": self.subsets.present[shown].sum(axis=1), "K": values["k"]}
        columns |= {"RSS": values["rss"]} if "rss" in values else {"Deviance": values["deviance"]}
        scores = self._statistics[label.lower()]
        columns |= {label: scores[shown], "Delta": scores[shown] - np.fmin.reduce(scores)}
        columns["Terms"] = self.subsets.names(shown).to_list()
        notes = [f"Each model is a {self.subsets.candidates.fit.model.title}."]
        notes += [*self.criterion.notes, *self.notes]
        if len(shown) < len(self):
            notes.append(f"These are the first {len(shown)} of {len(self):,} subsets.")
        each = " of each size" * self.goal.by_size
        heading = f"Best subsets{each} by {label} ({'proved' if self.proved else 'not proved'}):\n"
        decimals = {label: 2, "Delta": 2}
        return [
            *map(Note, notes),
            Line(heading),
            matrix_grid(None, columns, 6, decimals=decimals, left=True),
        ]

    def plot(self) -> "Figure":
        """Draw the criterion against size, above the terms of the best subset of each size."""
        from modsel.display.selection_plots import subsets_plot

        table = self.table.drop_nulls(self._label.lower())
        return subsets_plot(
            table["size"], table[self._label.lower()], table["terms"].to_list(), self._label
        )

    @property
    def _label(self) -> str:
        return self.criterion.label if self.goal.variance is None else "Cp"

    @cached_property
    def _statistics(self) -> dict[str, NDArray[Any]]:
        candidates, scores, chosen = self.subsets.candidates, self.scores, self.criterion
        criteria = [Criterion(kind, chosen.nobs, chosen.c_hat) for kind in LABELS]
        return {
            **candidates.misfit_columns(scores),
            **{"k": chosen.count(scores.k), "loglik": scores.loglik},
            **{criterion.name: criterion.rate(scores).score for criterion in criteria},
            **candidates.least_squares_columns(scores),
        }
