"""Ranks all subsets of a model's terms."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from modsel.inference.comparable import check_fit
from modsel.inference.criteria import Criterion, CriterionName
from modsel.models.candidates import candidates_for, for_ranking, ml_notes
from modsel.models.fit import Fit, FitType
from modsel.rlang.nodes import Call, Name
from modsel.selection.search.enumeration import Condition, SubsetRules
from modsel.selection.sets.catalogues import TermSubsets
from modsel.selection.sets.model_set import ModelSet

if TYPE_CHECKING:
    from concurrent.futures import Executor

MAX_SECONDS = 3600
#: Each model has a flag for every column. So many flags take 2 to 3 GB, with their copies.
_MOST_FLAGS = 1_000_000_000


def dredge(
    fit: FitType,
    fixed: str | Iterable[str] | None = None,
    subset: Condition | None = None,
    max_terms: int | None = None,
    max_cor: float | None = None,
    criterion: CriterionName = "aicc",
    executor: "Executor | None" = None,
    *,
    c_hat: float | None = None,
) -> ModelSet[FitType]:
    """Fit and rank every subset of a global model's terms.

    Matches ``MuMIn::dredge``: terms stay whole, and an interaction needs the terms it contains.
    Every candidate uses the global model's rows, and keeps its offsets, random terms and error
    structure. A model fitted by REML is refitted by maximum likelihood.

    Parameters
    ----------
    fit : Fit
        The global model. Terms of a zero or dispersion part are named ``zi(x)`` and ``disp(x)``.
    fixed : str or list of str, optional
        Terms for every model.
    subset : str or function, optional
        A condition on the terms, with ``&``, ``|``, ``!`` and ``dc(a, b)`` for "b only with a".
        Or a function that takes the set of a model's term labels and returns whether to keep it.
    max_terms : int, optional
        Counts the fixed terms, but not the intercept.
    max_cor : float, optional
        Keep apart two numeric predictors whose absolute correlation is larger.
    criterion, c_hat
        As for ``aictab``.
    executor : optional
        Any ``concurrent.futures`` executor or a Dask client, for all but a linear model. By
        default, the fits use this machine's cores.

    Returns
    -------
    ModelSet

    Examples
    --------
    >>> import modsel as ms
    >>> list(ms.dredge(ms.lm("time ~ dist * climb", ms.dataset("hills"))))
    ['climb + dist + climb:dist', 'climb + dist', 'dist', 'climb', '1']
    """
    check_fit(fit)
    chosen = Criterion.choose(criterion, c_hat, [for_ranking(fit)])
    rules = SubsetRules.of(fit, fixed, max_terms, max_cor)
    return rank_subsets(fit, all_subsets(fit, chosen, rules, subset, executor), chosen, executor)


def all_subsets(
    fit: FitType,
    criterion: Criterion,
    rules: SubsetRules,
    subset: Condition | None = None,
    executor: "Executor | None" = None,
) -> TermSubsets[FitType]:
    """List the subsets that the rules allow, or refuse at once if there are too many to fit."""
    candidates = candidates_for(for_ranking(fit).with_c_hat(criterion.c_hat), rules.terms)
    shared = candidates.reads_rows and executor is not None
    if not shared and (rules.count or 0) * candidates.seconds > MAX_SECONDS:
        raise rules.too_many(
            f"fitting them would take hours{' with no `executor`' * candidates.reads_rows}"
        )
    present, width = rules.subsets(subset), len(fit.names)
    if len(present) * width > _MOST_FLAGS:
        raise rules.too_many(f"with {width:,} columns the limit is {_MOST_FLAGS // width:,}")
    return TermSubsets(candidates, present, rules.fixed)


def rank_subsets(
    fit: Fit, subsets: TermSubsets[FitType], criterion: Criterion, executor: "Executor | None"
) -> ModelSet[FitType]:
    rating = criterion.rate(subsets.candidates.scores(subsets.present, executor))
    return ModelSet.rank(subsets, criterion, rating, [*search_notes(fit), *_lone_powers(subsets)])


def search_notes(fit: Fit) -> list[str]:
    """Return what the reader of a search should know of its global model."""
    return [*[str(fit.left_out)] * bool(fit.left_out), *fit.remarks, *ml_notes([fit])]


def _lone_powers(subsets: TermSubsets[FitType]) -> list[str]:
    """Point out models with a power of a variable but not the variable itself."""
    notes = []
    held = dict(zip(subsets.labels, subsets.present.T, strict=True))
    for label, node in subsets.candidates.scope.variables.items():
        inner = node.operands[0] if isinstance(node, Call) and node.name == "I" else None
        if not (
            isinstance(inner, Call) and inner.name == "^" and isinstance(inner.operands[0], Name)
        ):
            continue
        base = inner.operands[0].text
        if label in held and base in held and (alone := int((held[label] & ~held[base]).sum())):
            notes.append(
                f"{alone:,} of the models have `{label}` without `{base}`. To leave them out, "
                f'pass subset="dc({base}, {label})".'
            )
    return notes
