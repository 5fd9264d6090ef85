"""Ways of choosing a model, made repeatable on any sample of the rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from modsel.errors import ModselError, check_choice
from modsel.formula.terms import Term
from modsel.inference.criteria import Criterion
from modsel.models.candidates import Candidates, candidates_for, for_ranking
from modsel.models.fit import Fit
from modsel.models.resampling import (
    Cost,
    HeldOut,
    Resampler,
    Sample,
    SampleCoefficients,
    blaming,
    predict_rows,
    refit_on,
    resampler_class,
)
from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.search.goal import SubsetLimits
from modsel.numerics.search.results import Scores
from modsel.selection.search.best_subsets import BestSubsets
from modsel.selection.search.dredging import all_subsets
from modsel.selection.search.enumeration import SubsetRules
from modsel.selection.search.stepwise import Stepwise, step_aic
from modsel.selection.sets.catalogues import NULL_MODEL, TermSubsets
from modsel.selection.sets.model_set import ModelSet

#: A search's name, or a function from a fit to a fit or to a search's result.
Selector: TypeAlias = Literal["subsets", "step"] | Callable[[Fit], Any]
#: A model's place among the candidates if they are listed, and otherwise its terms.
ModelId: TypeAlias = Any

#: Up to so many terms, fitting all subsets as one batch is quicker than a search.
_FEW_TERMS = 6
#: The most subsets that are fitted one by one in a sample where a search has no bounds.
_MOST_LISTED = 1 << 18
#: Among scores this close the first wins, so that rounding error cannot let an aliased term in.
_TIE = 1e-7
_SPELLINGS = {"best_subsets": "subsets", "dredge": "subsets", "step_aic": "step"}


class Refitting(NamedTuple):
    """How samples are fitted: ``relearn`` is as in ``Resampler``, and ``plain`` builds each fit."""

    relearn: bool
    plain: bool = False

    def kind(self, fit: Fit) -> type[Resampler]:
        return Resampler if self.plain else resampler_class(fit)

    def resampler(self, candidates: Candidates[Any], present: Bools) -> Resampler:
        return self.kind(candidates.fit)(candidates, present, self.relearn)

    def single(self, fit: Fit) -> Resampler:
        """Prepare to refit one model as it stands, by REML if that is how it was fitted."""
        formula = fit.model.formula
        reml = fit.likelihood.method == "REML"
        candidates = Candidates(fit, formula.terms, formula) if reml else candidates_for(fit)
        return self.resampler(candidates, np.ones((1, len(formula.terms)), bool))


def refits_are_quicker(models: object) -> bool:
    """Tell whether plain refits resample some models faster than their class's own way."""
    models = list(models.values()) if isinstance(models, Mapping) else models
    if isinstance(models, list | tuple):
        return any(map(refits_are_quicker, models))
    fits = models.widest if isinstance(models, Fit | ModelSet) else []
    return any(resampler_class(fit).is_slow_for(fit) for fit in fits)


class ChosenModels(NamedTuple):
    """The models that some samples chose, and their coefficients in those samples."""

    models: Sequence[ModelId]
    estimates: SampleCoefficients


class SelectionRule(ABC):
    """Chooses a model from the rows of a sample alone."""

    @abstractmethod
    def choose(self, rows: Ints) -> tuple[ModelId, Sample, Bools]:
        """Return the model, the sample that can fit it, and its mask there."""

    def estimate(self, rows: Ints) -> ChosenModels:
        model, sample, mask = self.choose(rows)
        return ChosenModels([model], sample.coefficients(mask))

    def predict(self, rows: Ints, held: Ints, cost: Cost) -> tuple[ModelId, HeldOut]:
        model, sample, mask = self.choose(rows)
        return model, sample.predict(mask[None], held, cost)

    @property
    def batch_size(self) -> int:
        """How many bootstrap samples ``estimate_together`` can take, if any."""
        return 0

    def estimate_together(self, samples: Ints) -> tuple[list[ChosenModels], Ints]:
        """Choose for many samples at once, and return those that must be taken one by one."""
        return [], samples

    def describe(self, model: ModelId) -> tuple[str, Sequence[str]]:
        """Return a chosen model's name and terms."""
        return " + ".join(model) or NULL_MODEL, model


@dataclass(frozen=True, eq=False)
class BestListed(SelectionRule):
    """Takes the best of some listed candidates, whose terms ``present`` marks."""

    resamplers: Sequence[Resampler]
    criterion: Criterion
    labels: Sequence[str]
    present: Bools
    names: Sequence[str] | None

    def choose(self, rows: Ints) -> tuple[ModelId, Sample, Bools]:
        criterion = replace(self.criterion, nobs=len(rows))
        best, choice, start = np.inf, None, 0
        for resampler in self.resamplers:
            sample, masks = resampler.on(rows), resampler.masks
            scores = criterion.rate(sample.scores(masks)).score
            place = _first_lowest(scores)
            if scores[place] < best - _TIE:
                best, choice = scores[place], (start + place, sample, masks[place])
            start += len(masks)
        if choice is None:
            raise _unrankable(criterion)
        return choice

    def describe(self, model: ModelId) -> tuple[str, Sequence[str]]:
        name, terms = super().describe(list(compress(self.labels, self.present[model])))
        return name if self.names is None else self.names[model], terms


@dataclass(frozen=True, eq=False)
class BestByBranchAndBound(SelectionRule):
    """Takes the best of all subsets, by branch and bound."""

    resampler: Resampler
    rules: SubsetRules
    limits: SubsetLimits
    criterion: Criterion
    labels: Sequence[str]

    def choose(self, rows: Ints) -> tuple[ModelId, Sample, Bools]:
        criterion, sample = replace(self.criterion, nobs=len(rows)), self.resampler.on(rows)
        # A perfect fit has no likelihood, and bounds nothing. Repeated rows often allow one.
        # With a coefficient for every row, only the search shows that a smaller model is perfect.
        widest = self._scores(sample, np.arange(len(self.labels))[None] < self.limits.max_terms)
        exact = widest.loglik[0] == np.inf and widest.rank[0] < len(rows)
        present = None if exact else sample.best(self.limits, criterion.goal)
        if present is None or (len(present) and self._scores(sample, present).loglik[0] == np.inf):
            present = self._by_listing(sample, criterion)
        if not len(present):
            raise _unrankable(criterion)
        return self._terms(present[0]), sample, self.resampler.masks_of(present)[0]

    def _scores(self, sample: Sample, present: Bools) -> Scores:
        return sample.scores(self.resampler.masks_of(present))

    def _by_listing(self, sample: Sample, criterion: Criterion) -> Bools:
        if (self.rules.count or np.inf) > _MOST_LISTED:
            raise ModselError(
                f"The terms fit a sample of {criterion.nobs} rows perfectly, as it has too few "
                f"distinct ones. Every subset must then be fitted, and the limit is "
                f"{_MOST_LISTED:,}. Limit the search with `max_terms`, or use fewer terms."
            )
        every = self.rules.subsets()
        scores = criterion.rate(self._scores(sample, every)).score
        return every[:0] if np.isnan(scores).all() else every[[_first_lowest(scores)]]

    @property
    def batch_size(self) -> int:
        return self.resampler.batch_size(self.limits)

    def estimate_together(self, samples: Ints) -> tuple[list[ChosenModels], Ints]:
        found = self.resampler.best_in_each(samples, self.limits, self.criterion.goal)
        searched, present, estimates = found
        return [ChosenModels(list(map(self._terms, present)), estimates)], samples[~searched]

    def _terms(self, present: Bools) -> tuple[str, ...]:
        return tuple(compress(self.labels, present.tolist()))


@dataclass(frozen=True, eq=False)
class ByFunction(SelectionRule):
    """Takes what a function chooses, given the fit to the sample.

    Attributes
    ----------
    terms : list
        The fit's terms, as ``dredge`` orders and spells them.
    afresh : bool
        Whether the function gets a frame of the sample's data alone, in case it reads them again.
    """

    whole: Fit
    function: Callable[[Fit], Any]
    terms: Sequence[Term]
    afresh: bool

    def choose(self, rows: Ints) -> tuple[ModelId, Sample, Bools]:
        labels, chosen = self._call(rows)
        formula, own = chosen.model.formula, self.whole.model.formula
        if formula.setting != own.setting or not {*map(frozenset, own.terms)}.issuperset(
            map(frozenset, formula.terms)
        ):
            raise ModselError(
                f"`select` chose `{formula.text}`, which is not a subset of `{own.text}`. Start "
                "from a model with every term that it may choose."
            )
        # The coefficients take their levels and constants from all the rows.
        resampler = Refitting(relearn=False).single(self.whole.refit(formula))
        return labels, resampler.on(rows), resampler.masks[0]

    def predict(self, rows: Ints, held: Ints, cost: Cost) -> tuple[ModelId, HeldOut]:
        labels, chosen = self._call(rows)
        with blaming(self.whole, held):
            return labels, predict_rows(self.whole, [chosen], held, cost)

    def _call(self, rows: Ints) -> tuple[tuple[str, ...], Fit]:
        start = refit_on(self.whole, rows, afresh=self.afresh)
        chosen = result = self.function(start)
        if isinstance(result, Stepwise):
            chosen = result.final
        elif isinstance(result, ModelSet | BestSubsets):
            chosen = result.best
        elif not isinstance(result, Fit):
            raise ModselError(
                f"`select` returned a `{type(result).__name__}`. It must return a fit, or the "
                "result of `step_aic`, `dredge`, `aictab` or `best_subsets`."
            )
        if chosen.response != start.response or chosen.frame.height != start.frame.height:
            raise ModselError(
                f"`select` returned `{chosen.formula}`, with another response or other rows than "
                "it was given. Derive it from the fit that it receives, as `update` does."
            )
        others = {frozenset(term): ":".join(term) for term in chosen.model.formula.terms}
        known = [":".join(term) for term in self.terms if others.pop(frozenset(term), None)]
        return (*known, *others.values()), chosen


def _first_lowest(scores: Floats) -> int:
    return int((scores <= np.nanmin(scores, initial=np.inf) + _TIE).argmax())


def _unrankable(criterion: Criterion) -> ModselError:
    return ModselError(
        f"No model is rankable by {criterion.label} on a sample of {criterion.nobs} rows. "
        "Use smaller models, or more rows."
    )


def rankable(models: ModelSet[Any]) -> Ints:
    """Return the positions in the catalogue of the models that have a criterion."""
    return np.sort(models.order[~np.isnan(models.rating.score)])


def rule_for_set(models: ModelSet[Any], criterion: str | None, refitting: Refitting) -> BestListed:
    """Return the rule that takes the best of a set, by the set's criterion."""
    own, catalogue, order = models.criterion, models.catalogue, rankable(models)
    if criterion is not None and str(criterion).lower() not in (own.name, own.kind):
        raise ModselError(
            f"The set is ranked by {own.label}, not `{criterion}`. Leave `criterion` "
            "out here, and give it to `aictab` or `dredge`."
        )
    resamplers = [refitting.resampler(*group) for group in catalogue.groups(order)]
    names = None if isinstance(catalogue, TermSubsets) else catalogue.names(order).to_list()
    return BestListed(resamplers, own, *catalogue.membership(order), names)


def rule_for_fit(
    fit: Fit,
    select: Selector,
    criterion: str | None,
    fixed: str | Iterable[str] | None,
    max_terms: int | None,
    refitting: Refitting,
) -> SelectionRule:
    """Return the rule that chooses among the subsets of a fit's terms."""
    rules = SubsetRules.of(fit, fixed, max_terms)
    if callable(select):
        if any(option is not None for option in (criterion, fixed, max_terms)):
            raise ModselError(
                "A function as `select` makes its own rules, so `criterion`, `fixed` and "
                "`max_terms` would have no effect. Use them inside the function."
            )
        return ByFunction(fit, select, rules.terms, afresh=True)
    name, fit = _SPELLINGS.get(str(select), str(select)), for_ranking(fit)
    check_choice("select", name, ["subsets", "step"])
    chosen = Criterion.choose(criterion or default_criterion(select), None, [fit])
    labels = [":".join(term) for term in rules.terms]
    if name == "step":
        if max_terms is not None:
            raise ModselError('A stepwise search takes no `max_terms`. Use select="subsets".')
        options: dict[str, Any] = {"criterion": chosen.name, "c_hat": chosen.c_hat}
        lower = [labels[i] for i in sorted(rules.fixed)]
        step = partial(step_aic, lower=lower, direction="backward", **options)
        return ByFunction(fit, step, rules.terms, afresh=refitting.relearn)
    candidates, limits = candidates_for(fit, rules.terms), rules.limits
    worth_it = not candidates.reads_rows or len(labels) > _FEW_TERMS
    if worth_it and (
        found := refitting.kind(fit).for_search(candidates, limits, refitting.relearn)
    ):
        return BestByBranchAndBound(found, rules, limits, chosen, labels)
    every = all_subsets(fit, chosen, rules)
    resampler = refitting.resampler(every.candidates, every.present)
    return BestListed([resampler], chosen, labels, every.present, None)


def default_criterion(select: Selector) -> Literal["aic", "aicc"]:
    """Each search defaults as it does when called by itself."""
    return "aic" if _SPELLINGS.get(str(select), select) == "step" else "aicc"
