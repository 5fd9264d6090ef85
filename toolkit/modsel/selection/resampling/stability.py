"""How often a selection picks each model and term when the rows are drawn again."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from modsel.display.blocks import Block, Line, Note
from modsel.display.layouts import matrix_grid
from modsel.display.result import Result
from modsel.errors import ModselError, ModselWarning, check_level
from modsel.inference.comparable import check_fit
from modsel.inference.criteria import CriterionName
from modsel.jobs import run_jobs
from modsel.models.candidates import candidates_for, ml_notes
from modsel.models.fit import Fit
from modsel.models.options import check_count
from modsel.numerics.arrays import Ints
from modsel.numerics.rcompat.sampling import RandomStream
from modsel.selection.resampling.folds import clusters_of, stream_for
from modsel.selection.resampling.selection_rules import (
    ChosenModels,
    Refitting,
    SelectionRule,
    Selector,
    default_criterion,
    refits_are_quicker,
    rule_for_fit,
    rule_for_set,
)
from modsel.selection.resampling.tallies import coefficient_table, frequency_tables
from modsel.selection.search.dredging import dredge
from modsel.selection.search.enumeration import SubsetRules
from modsel.selection.sets.model_set import ModelSet

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from matplotlib.figure import Figure

MAX_RESAMPLES = 1_000_000
#: Akaike weights need every subset, so they are given only for up to this many linear models.
_MOST_WEIGHED = 1 << 18
#: The same limit where each candidate takes a pass over the rows.
_MOST_WEIGHED_FROM_ROWS = 1 << 13
#: If a selection fails in at most half of all samples, so many in a row have a chance of 1e-12.
_HOPELESS_RUN = 40
_MOST_PRINTED = 10


def stability(
    fit: Fit | ModelSet[Any],
    resamples: int = 1000,
    seed: int | RandomStream = 1,
    *,
    select: Selector = "subsets",
    criterion: CriterionName | None = None,
    fixed: str | Iterable[str] | None = None,
    max_terms: int | None = None,
    level: float = 0.95,
    executor: "Executor | None" = None,
) -> "Stability":
    """Repeat a selection on bootstrap samples, and count what it picks.

    The samples are R's ``set.seed(seed); replicate(resamples, sample(n, replace = TRUE))``. A
    coefficient counts as 0 where its term is not picked, so its interval includes the selection.
    A mixed or correlated model is resampled by whole groups.

    Parameters
    ----------
    fit : Fit or ModelSet
        The model whose terms are selected from, or the candidates to take the best of.
    resamples, seed : int
    select : {"subsets", "step"} or function
        The exact best subset, a backward search, or a function that takes the fit to a sample
        and returns a fit or a search's result.
    criterion, fixed, max_terms
        As for ``dredge``. By default AICc, and AIC for ``"step"``.
    level : float
        Of the coefficients' percentile intervals.
    executor : optional
        Any ``concurrent.futures`` executor or a Dask client. By default, this machine's cores.

    Returns
    -------
    Stability

    Examples
    --------
    >>> import modsel as ms
    >>> result = ms.stability(ms.lm("time ~ dist + climb", ms.dataset("hills")), resamples=200)
    >>> result.models["model"][0]
    'climb + dist'
    """
    check_count("resamples", resamples, 2, MAX_RESAMPLES)
    check_level(level)
    stream, refitting = stream_for(seed), Refitting(relearn=False, plain=refits_are_quicker(fit))
    rule: SelectionRule
    if isinstance(fit, ModelSet):
        if select != "subsets" or fixed is not None or max_terms is not None:
            raise ModselError(
                "A model set has its candidates already, so `select`, `fixed` and `max_terms` "
                "would have no effect. Leave them out, or pass a fit."
            )
        listed = rule_for_set(fit, criterion, refitting)
        rule, ranked, labels = listed, fit, listed.labels
        fits = fit.widest
    else:
        check_fit(fit)
        fixed = fixed if fixed is None or isinstance(fixed, str) else list(fixed)
        rule = rule_for_fit(fit, select, criterion, fixed, max_terms, refitting)
        rules, ranked = SubsetRules.of(fit, fixed, max_terms), None
        most = _MOST_WEIGHED_FROM_ROWS if candidates_for(fit).reads_rows else _MOST_WEIGHED
        if (rules.count or np.inf) <= most:
            name = criterion or default_criterion(select)
            ranked = dredge(fit, fixed, None, max_terms, criterion=name, executor=executor)
        fits, labels = [fit], [":".join(term) for term in rules.terms]

    rows, clusters = fits[0].nobs, clusters_of(fits)
    groups = None
    if clusters is not None:
        groups = np.split(
            np.argsort(clusters, kind="stable"), np.cumsum(np.bincount(clusters))[:-1]
        )
        if len(groups) < 2:
            raise ModselError("Resampling by whole groups needs at least 2, but there is 1.")
    units = rows if groups is None else len(groups)
    _refuse_if_hopeless(rule, units, groups, deepcopy(stream), min(resamples, _HOPELESS_RUN))
    original = rule.estimate(np.arange(rows))
    tasks = _tasks(stream, units, resamples, max(rule.batch_size, min(20_000 // rows, 16), 1))
    parts = run_jobs(
        partial(_run, rule, units, groups), tasks, executor=executor, label="Resampling"
    )
    choices = [choice for part, _ in parts for choice in part]
    failures = [failure for _, part in parts for failure in part]
    count = resamples - len(failures)
    if len(failures) > resamples / 2:
        raise ModselError(
            f"The selection fails in {len(failures):,} of {resamples:,} resamples. {failures[0]}"
        )

    notes = [*[str(fits[0].left_out)] * bool(fits[0].left_out), *ml_notes(fits)]
    if groups:
        notes.append(f"Each resample draws {len(groups):,} whole groups.")
    if failures:
        notes.append(
            f"{len(failures):,} resamples are left out, as their selection fails. {failures[0]}"
        )
        warnings.warn(notes[-1], ModselWarning, stacklevel=2)
    if ranked is None:
        notes.append(
            "There are too many subsets to weigh them all, so no Akaike weights are given."
        )
    counts = Counter(model for choice in choices for model in choice.models)
    terms, models = frequency_tables(rule, counts, labels, ranked)
    coefficients, remarks = coefficient_table(
        [choice.estimates for choice in (original, *choices)], fits, level
    )
    chosen = rule.describe(original.models[0])[0]
    weighed_by = ranked.criterion.label if ranked else None
    return Stability(
        terms, models, coefficients, chosen, count, level, weighed_by, (*notes, *remarks)
    )


def _refuse_if_hopeless(
    rule: SelectionRule, units: int, groups: Sequence[Ints] | None, stream: RandomStream, most: int
) -> None:
    """Try the first samples until one succeeds, as the search of all the rows can take long."""
    causes = []
    for _ in range(most):
        try:
            rule.estimate(_rows_of(stream.sample(units, units, replace=True), groups))
        except ModselError as error:
            causes.append(str(error))
        else:
            return
    raise ModselError(f"The selection fails in each of the first {most} resamples. {causes[0]}")


def _rows_of(sample: Ints, groups: Sequence[Ints] | None) -> Ints:
    return sample if groups is None else np.concatenate([groups[i] for i in sample])


def _tasks(
    stream: RandomStream, units: int, resamples: int, size: int
) -> list[tuple[RandomStream, int]]:
    """Give each task the stream as it stands before its samples, which are too large to keep."""
    tasks = []
    for start in range(0, resamples, size):
        count = min(size, resamples - start)
        tasks.append((deepcopy(stream), count))
        stream.sample(units, units * count, replace=True)
    return tasks


def _run(
    rule: SelectionRule, units: int, groups: Sequence[Ints] | None, task: tuple[RandomStream, int]
) -> tuple[list[ChosenModels], list[str]]:
    """Draw samples of rows, or of ``groups`` of rows, and return their choices and refusals."""
    stream, count = task
    # The stream is copied because a task is run again if its worker dies.
    samples = deepcopy(stream).sample(units, units * count, replace=True).reshape(count, units)
    choices, samples = rule.estimate_together(samples) if rule.batch_size else ([], samples)
    failures = []
    for sample in samples:
        try:
            choices.append(rule.estimate(_rows_of(sample, groups)))
        except ModselError as error:
            failures.append(str(error))
    return choices, failures


@dataclass(frozen=True, eq=False)
class Stability(Result):
    """The outcome of ``stability``.

    Attributes
    ----------
    table : DataFrame
        term, frequency, weight: how often each term is picked, and its summed Akaike weight.
    models : DataFrame
        model, frequency, weight.
    coefficients : DataFrame
        term, estimate (in the ``chosen`` model), and the bootstrap's mean, std_error, lower, upper.
    chosen : str
        The model that the selection picks from all the rows.
    resamples : int
        The resamples that count.
    """

    _table: pl.DataFrame
    models: pl.DataFrame
    coefficients: pl.DataFrame
    chosen: str
    resamples: int
    level: float
    weighed_by: str | None
    notes: tuple[str, ...]

    def blocks(self) -> Sequence[Block]:
        def shares(table: pl.DataFrame) -> Block:
            weights = {f"{self.weighed_by}Wt": table["weight"]} if self.weighed_by else {}
            return matrix_grid(
                table[:, 0].to_list(), {"Frequency": table["frequency"], **weights}, decimals=3
            )

        shown, coefficients = self.models.head(_MOST_PRINTED), self.coefficients
        picked = int((self.models["frequency"] > 0).sum())
        cut = f" (the first {len(shown)}; {picked:,} were picked)" if len(shown) < picked else ""
        tail = 100 * (1 - self.level) / 2
        headings = ["Estimate", "Mean", "SE", f"{tail:.3g} %", f"{100 - tail:.4g} %"]
        columns = dict(zip(headings, coefficients.drop("term"), strict=True))
        return [
            *map(Note, self.notes),
            Line(f"Selection in {self.resamples:,} bootstrap resamples\n\nModels{cut}:"),
            shares(shown),
            Line("\nTerms:"),
            shares(self.table),
            Line("\nCoefficients, taken as 0 where not selected:"),
            matrix_grid(coefficients["term"].to_list(), columns, 4),
        ]

    def plot(self) -> "Figure":
        """Draw the frequencies of the models and the terms, beside their weights."""
        from modsel.display.selection_plots import stability_plot

        models, terms = (
            (t[:, 0].to_list(), t["frequency"], t["weight"]) for t in (self.models, self.table)
        )
        return stability_plot(models, terms, f"{self.weighed_by or 'Akaike'} weight")
