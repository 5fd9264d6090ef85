"""What a cross-validation tests: some given models, or a way of selecting one."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from modsel.errors import ModselError
from modsel.inference.comparable import check_comparable, check_fit
from modsel.models.fit import Fit
from modsel.models.resampling import Cost
from modsel.selection.resampling.folds import (
    FoldPlan,
)
from modsel.selection.resampling.held_out import Subject
from modsel.selection.resampling.selection_rules import (
    Refitting,
    SelectionRule,
    Selector,
    rankable,
    rule_for_fit,
    rule_for_set,
)
from modsel.selection.search.dredging import MAX_SECONDS
from modsel.selection.sets.model_set import ModelSet
from modsel.selection.sets.specifying import named_models

if TYPE_CHECKING:
    from concurrent.futures import Executor

MAX_PREDICTIONS = 200_000_000


class Validated(NamedTuple):
    """What is validated. ``fits`` hold every term that it may use."""

    fits: Sequence[Fit]
    work: Subject
    names: pl.Series
    notes: Sequence[str] = ()


def given_models(models: object, refitting: Refitting) -> Validated:
    """Prepare a fit, several fits, or the rankable models of a set."""
    if isinstance(models, ModelSet):
        order, catalogue = rankable(models), models.catalogue
        lacking = f"{len(models) - len(order):,} of the set's models are not rankable"
        notes = [f"{lacking}, and are left out."] * (len(order) < len(models))
        resamplers = [refitting.resampler(*group) for group in catalogue.groups(order)]
        return Validated(models.widest, resamplers, catalogue.names(order), notes)
    if not (isinstance(models, Mapping | list | tuple) and models):
        check_fit(models)
    fits = named_models(models)
    check_comparable(fits, likelihoods=False)
    resamplers = list(map(refitting.single, fits.values()))
    return Validated(list(fits.values()), resamplers, pl.Series(list(fits)))


def selection(
    models: object,
    select: Selector | bool,
    criterion: str | None,
    fixed: str | Iterable[str] | None,
    max_terms: int | None,
    refitting: Refitting,
) -> Validated:
    """Prepare to choose, in each fold, among a set's models or a fit's subsets."""
    if isinstance(models, ModelSet):
        if select is not True or fixed is not None or max_terms is not None:
            raise ModselError(
                "A model set has its candidates already. Pass select=True alone to take its best "
                "in each fold, or pass a fit."
            )
        name = f"best by {models.criterion.label}"
        ranking = rule_for_set(models, criterion, refitting)
        return Validated(models.widest, ranking, pl.Series([name]))
    check_fit(models, "With `select`, `fit`")
    assert isinstance(models, Fit)
    how: Selector = "subsets" if isinstance(select, bool) else select
    rule = rule_for_fit(models, how, criterion, fixed, max_terms, refitting)
    return Validated([models], rule, pl.Series(["selected in each fold"]))


def check_size(subject: Validated, plan: FoldPlan, cost: Cost, executor: "Executor | None") -> None:
    """Refuse at once a job whose predictions would not fit in memory, or that would take hours."""
    models, fits = len(subject.names), int((plan.folds.max(axis=1) + 1).sum())
    if models * plan.folds.size > MAX_PREDICTIONS:
        raise ModselError(
            f"This takes {models * plan.folds.size:,} predictions, and the limit is "
            f"{MAX_PREDICTIONS:,}. Use fewer repeats or models, as in `models.head(100)`."
        )
    resamplers = [] if isinstance(subject.work, SelectionRule) else subject.work
    folds = fits // len(plan.folds)
    seconds = sum(len(r.masks) * r.seconds for r in resamplers if r.needs_refits(folds, cost))
    if executor is None and fits * seconds > MAX_SECONDS:
        raise ModselError(
            f"This takes {models * fits:,} fits of {plan.folds.shape[1]:,} rows, which would take "
            "hours. Use fewer folds or models, or pass an `executor`."
        )
