"""Ranks the models that the user wrote down, and finds one model to check for them all."""

from collections.abc import Sequence
from contextlib import suppress

from modsel.errors import ModselError
from modsel.formula.frame import ModelFrame
from modsel.inference.criteria import global_fit
from modsel.models.fit import Fit, Model
from modsel.selection.sets.specifying import named_models


def named_formulas(given: object) -> dict[str, str | Model]:
    """Name each candidate: by its key, or in a list by its formula."""
    named = named_models(given)
    for formula in named.values():
        if not isinstance(formula, str | Model):
            remedy = " To rank models that are fitted already, use `aictab`."
            raise ModselError(
                f"`select` takes a formula or a dict of formulas, not a `{type(formula).__name__}`."
                + remedy * isinstance(formula, Fit)
            )
    return named


def fit_each(names: Sequence[str], models: Sequence[Model], frame: ModelFrame) -> dict[str, Fit]:
    """Fit the candidates to the same rows. One that is listed twice would get twice its weight."""
    fits: dict[str, Fit] = {}
    seen: dict[object, str] = {}
    for name, model in zip(names, models, strict=True):
        terms = frozenset(map(frozenset, model.formula.terms))
        first = seen.setdefault((model.title, model.with_terms([]).text, terms), name)
        if first != name:
            raise ModselError(
                f"`{first}` and `{name}` are the same model, which would count twice in the "
                "weights. Leave one out."
            )
        try:
            fits[name] = model.fit(frame)
        except ModselError as error:
            raise ModselError(f"The model `{name}` cannot be fitted. {error}") from error
    return fits


def model_to_check(fits: Sequence[Fit]) -> Fit:
    """Return the model with all the candidates' terms, or if the data cannot bear it the largest.

    Rivals such as ``x`` and ``poly(x, 2)`` are aliased together, which is no fault of either.
    """
    with suppress(ModselError):
        union = global_fit(fits, None)
        aliased = union.rank < len(union.names) and all(f.rank == len(f.names) for f in fits)
        if union.df_residual > 2 and union.likelihood.value < float("inf") and not aliased:
            return union
    return max(fits, key=lambda fit: (fit.df_residual > 2, fit.k, fit.likelihood.value))
