"""Ranks candidates that the user lists."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, overload

import numpy as np

from modsel.data.frames import Data, as_frame
from modsel.errors import ModselError, listing
from modsel.formula.frame import Weights
from modsel.inference.comparable import check_comparable
from modsel.inference.criteria import Criterion, CriterionName
from modsel.inference.goodness import Overdispersion, overdispersion
from modsel.models.candidates import for_ranking, ml_notes
from modsel.models.fit import Fit, FitType, Model, announce
from modsel.selection.sets.catalogues import NamedFits
from modsel.selection.sets.model_set import ModelSet
from modsel.selection.sets.specifying import named_models, specify_for_data

OVERDISPERSION_REMEDY = "Rank by QAICc, or use a family with a dispersion: negbin or betabinomial."
_NOTABLE_C_HAT = 1.2


@overload
def aictab(
    models: Mapping[str, FitType] | Iterable[FitType],
    criterion: CriterionName = "aicc",
    c_hat: float | None = None,
) -> ModelSet[FitType]: ...
@overload
def aictab(
    models: Mapping[str, str | Model] | Iterable[str | Model],
    criterion: CriterionName = "aicc",
    c_hat: float | None = None,
    *,
    data: Data,
    weights: Weights = None,
    **options: Any,
) -> ModelSet[Fit]: ...
def aictab(
    models: Mapping[str, Fit | str | Model] | Iterable[Fit | str | Model],
    criterion: CriterionName = "aicc",
    c_hat: float | None = None,
    *,
    data: Data | None = None,
    weights: Weights = None,
    **options: Any,
) -> ModelSet[Any]:
    """Rank candidate models by an information criterion.

    Matches ``AICcmodavg::aictab`` and ``bictab``, but refuses fits whose rows, responses or weights
    differ, refits REML fits by maximum likelihood, and lets models of any classes share a table if
    their likelihoods compare. A note points out overdispersion that nothing allows for.

    Parameters
    ----------
    models : dict or list
        Fits, or formulas to fit to ``data``. Formulas use the rows that are complete for all of
        them. In a list, each model is named by its formula.
    criterion : {"aicc", "aic", "bic", "qaicc", "qaic", "qbic"}
        Quasi families, and any ``c_hat`` above 1, get the Q version.
    c_hat : float, optional
        The overdispersion. If it is needed and not given, it is that of the model with all the
        candidates' terms, or 1 if that is less. Above 1 it counts as a parameter.
    data, weights, **options
        How to fit formulas, with any fitter's options, such as ``family`` and ``link``. By default
        the family is gaussian, or binomial for a response that is 0/1, logical, text or
        ``cbind(successes, failures)``.

    Returns
    -------
    ModelSet

    Examples
    --------
    >>> import modsel as ms
    >>> formulas = {"dist": "time ~ dist", "both": "time ~ dist + climb"}
    >>> list(ms.aictab(formulas, data=ms.dataset("hills")))
    ['both', 'dist']
    """
    if isinstance(models, str) or not isinstance(models, Iterable):
        raise ModselError('`aictab` needs several models, as in `{"null": fit0, "area": fit1}`.')
    named = named_models(models)
    unfitted = [model for model in named.values() if isinstance(model, str | Model)]
    notes: list[str] = []
    if len(unfitted) == len(named) and data is not None:
        specified, frame, notes = specify_for_data(unfitted, as_frame(data), weights, options)
        named = {k: announce(model.fit(frame)) for k, model in zip(named, specified, strict=True)}
        notes += [str(frame.left_out)] * bool(frame.left_out)
    elif unfitted or any(option is not None for option in (data, weights, *options.values())):
        raise ModselError("`aictab` takes either fits alone, or formulas alone with `data=`.")
    ranked = rank_fits(named, criterion, c_hat, notes)
    return replace(ranked, notes=(*ranked.notes, *_overdispersion_notes(ranked)))


def rank_fits(
    named: Mapping[str, Fit], criterion: str, c_hat: float | None, notes: Sequence[str] = ()
) -> ModelSet[Fit]:
    """Rank fits, after any notes on how they were made."""
    check_comparable(named)
    fits = {name: for_ranking(fit) for name, fit in named.items()}
    chosen = Criterion.choose(criterion, c_hat, list(fits.values()))
    rating = chosen.rate_fits(list(fits.values()))
    notes = [*notes, *ml_notes(list(named.values()))]
    if limits := [name for name, fit in fits.items() if _diverges(fit)]:
        notes.append(f"Ranked by the limit of the likelihood, for separation: {listing(limits)}.")
    for name, fit in fits.items():
        # The quasi fit that ĉ comes from has it already, as its own dispersion.
        is_source = fit.likelihood.method == "quasi" and fit.formula == chosen.c_hat_source
        fits[name] = fit.with_c_hat(None if is_source and chosen.c_hat != 1 else chosen.c_hat)
    return ModelSet.rank(NamedFits(fits), chosen, rating, notes)


def is_overdispersed(test: Overdispersion) -> bool:
    """Whether the excess is both beyond chance and large enough to matter."""
    return test.c_hat > _NOTABLE_C_HAT and test.p_value < 0.01


def _overdispersion_notes(models: ModelSet[Fit]) -> list[str]:
    """Judge by the model that fits most closely, since a missing term inflates ĉ in the others."""
    if models.c_hat or models.criterion.conventions.as_r or not models.best.likelihood.discrete:
        return []
    closest = models[int(np.nanargmax(models.rating.loglik))]
    with suppress(ModselError):
        if not closest.likelihood.free_dispersion and is_overdispersed(
            test := overdispersion(closest)
        ):
            return [
                f"The counts are overdispersed (ĉ = {test.c_hat:.2f} in `{closest.formula}`), so "
                f"{models.criterion.label} favours large models. {OVERDISPERSION_REMEDY}"
            ]
    return []


def _diverges(fit: Fit) -> bool:
    """A fit always remarks on a diverging coefficient, and that is quicker to ask about."""
    return bool(fit.remarks) and bool(fit.parameters.diverging.any())
