"""Picks a search that suits the full model, and turns its outcome into a model set."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from modsel.errors import ModselError, check_choice
from modsel.inference.criteria import Criterion
from modsel.models.candidates import candidates_for
from modsel.models.fit import Fit
from modsel.selection.search.dredging import all_subsets, rank_subsets
from modsel.selection.search.enumeration import Condition, SubsetRules
from modsel.selection.sets.catalogues import TermSubsets
from modsel.selection.sets.model_set import ModelSet

SearchName: TypeAlias = Literal["auto", "all", "best", "stepwise"]

BEST_KEPT = 100
_MOST_EXACT_TERMS = 60


@dataclass(frozen=True, kw_only=True, eq=False)
class Limits:
    """What the user allows a candidate to be (see ``dredge``), and an exact search to take."""

    fixed: str | Iterable[str] | None
    subset: Condition | None
    max_terms: int | None
    max_cor: float | None
    time_limit: float


@dataclass(frozen=True, eq=False, kw_only=True)
class SearchOutcome:
    """A finished search.

    Attributes
    ----------
    name : {"all", "best", "stepwise", "hypotheses"}
    fixed : tuple of str
        The terms of every candidate, with those that they contain.
    proved : bool
        Whether no other allowed subset can beat the first model.
    from_full : bool
        False if a stepwise search had to start from the smallest model.
    """

    name: str
    models: ModelSet[Fit]
    limits: Limits
    fixed: tuple[str, ...]
    proved: bool
    from_full: bool


def run_search(full: Fit, name: str, criterion: Criterion, limits: Limits) -> SearchOutcome:
    """Search the subsets of a model's terms."""
    check_choice("search", name, get_args(SearchName))
    rules = SubsetRules.of(full, limits.fixed, limits.max_terms, limits.max_cor)
    from_full = not np.isnan(criterion.rate_fits([full]).score[0])
    name = _suitable(full, rules, limits, from_full) if name == "auto" else name
    unsupported = {"all": (), "best": ("subset", "max_cor")}.get(
        name, ("subset", "max_cor", "max_terms")
    )
    for limit in unsupported:
        if getattr(limits, limit) is not None:
            raise ModselError(
                f"The search `{name}` cannot honour `{limit}`. Leave it out, or search `all`."
            )
    kept = {frozenset(rules.terms[i]) for i in rules.fixed}
    formula = full.model.formula
    fixed = tuple(":".join(term) for term in formula.terms if frozenset(term) in kept)
    if name == "all":
        subsets = all_subsets(full, criterion, rules, limits.subset)
        models, proved = rank_subsets(full, subsets, criterion, None), True
    elif name == "best":
        # Most runs rank all subsets, and start sooner without the other searches.
        from modsel.selection.search.best_subsets import find_best

        goal = replace(criterion.goal, top=BEST_KEPT)
        best = find_best(full, criterion, goal, rules, limits.time_limit, None)
        models, proved = best.models, best.proved
    else:
        models, proved = _stepwise(full, criterion, fixed, from_full), False
    return SearchOutcome(
        name=name,
        models=_as_written(models),
        limits=limits,
        fixed=fixed,
        proved=proved,
        from_full=from_full,
    )


def no_search(models: ModelSet[Fit], limits: Limits) -> SearchOutcome:
    """Stand the ranking of listed models in the place of a search."""
    return SearchOutcome(
        name="hypotheses", models=models, limits=limits, fixed=(), proved=True, from_full=True
    )


def _suitable(full: Fit, rules: SubsetRules, limits: Limits, rankable: bool) -> str:
    """Prefer all subsets, then an exact search, and step only where neither is practical."""
    candidates = candidates_for(full)
    if limits.subset is not None or limits.max_cor is not None:
        return "all"
    if rules.count is not None and rules.count <= candidates.quick_count:
        return "all"
    exact = not candidates.reads_rows and len(rules.terms) <= _MOST_EXACT_TERMS
    # A full model with too few rows gives the exact search nothing to bound by.
    return "best" if (exact and rankable) or limits.max_terms is not None else "stepwise"


def _stepwise(
    full: Fit, criterion: Criterion, fixed: tuple[str, ...], from_full: bool
) -> ModelSet[Fit]:
    """Rank the models on the path, and those one step away from its end."""
    from modsel.selection.search.stepwise import step_aic

    formula = full.model.formula
    smallest = formula.with_terms(formula.terms[i] for i in formula.find(fixed))
    start = full if from_full else full.refit(smallest)
    name: Any = criterion.name
    steps = max(1000, 10 * len(formula.terms))
    path = step_aic(
        start, formula.labels, fixed, criterion=name, c_hat=criterion.c_hat, steps=steps
    )
    present, scores = path.visited()
    present = present[:, list(map(path.candidates.place, formula.terms))]
    subsets = TermSubsets(candidates_for(full), present)
    return ModelSet.rank(subsets, criterion, criterion.rate(scores), [])


def _as_written(models: ModelSet[Fit]) -> ModelSet[Fit]:
    """Spell and order each model's terms as the user's formula does, not alphabetically."""
    ((found, present),) = models.catalogue.groups(np.arange(len(models)))
    order = list(map(found.place, found.scope.terms))
    return replace(models, catalogue=TermSubsets(candidates_for(found.fit), present[:, order]))
