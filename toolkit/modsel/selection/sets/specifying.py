"""Turns formulas into models of one response, choosing the family if none is named."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from modsel.data.frames import Data, as_frame
from modsel.data.options import require_columns
from modsel.errors import ModselError, listing
from modsel.formula.compiling import NAMED_CONSTANTS
from modsel.formula.frame import ModelFrame, Weights, column_names, dot_columns
from modsel.formula.terms import Formula, names_in
from modsel.formula.values import Matrix
from modsel.models.fit import Fit, Model
from modsel.models.registry import specify
from modsel.rlang.nodes import Node

#: With any other option, the fitter that takes it has a default family of its own.
_NEUTRAL_OPTIONS = {"conventions", "contrasts", "link", "nagq"}
_NEED_A_FAMILY = {"link", "nagq"}


def named_models(models: object) -> dict[str, Any]:
    """Name each fit or formula: by its key in a dict, and otherwise by its formula."""
    if isinstance(models, Mapping):
        pairs = [(str(name), model) for name, model in models.items()]
    else:
        listed = models if isinstance(models, Iterable) else [models]
        pairs = [(_name(model), model) for model in listed]
    if not pairs:
        raise ModselError('There is no model to rank. Name some, as in `{"area": "y ~ area"}`.')
    counts = Counter(name for name, _ in pairs)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ModselError(
            f"{listing(repeated)} is given twice. Give each model once, or name them in a dict."
        )
    return dict(pairs)


def _name(model: object) -> str:
    if isinstance(model, Fit):
        return model.formula
    return model.text if isinstance(model, Model) else str(model)


def specify_for_data(
    formulas: Sequence[str | Model], data: Data, weights: Weights, options: Mapping[str, Any]
) -> tuple[list[Model], ModelFrame, list[str]]:
    """Return the models, the frame of the rows that are complete for them all, and any notes."""
    columns = dot_columns(data, weights)
    given, open_family = _given(formulas, options)
    models = specify_unseen(formulas, columns, options)
    # A subtracted column is about to be forgotten, so a slip in its name has to be caught now.
    nodes = (node for m in models for part in m.formulas for node in part.variables.values())
    require_columns(columns_in(nodes, known := column_names(as_frame(data))), known)
    models = list(map(without_subtracted, models))
    needed = [formula for model in models for formula in model.formulas]
    frame = ModelFrame(needed, data, weights, models[0].conventions)
    if contrasts := {k: v for model in models for k, v in dict(model.contrasts or {}).items()}:
        frame = frame.with_contrasts(contrasts)
    if not open_family:
        return models, frame, []
    family, notes = _default_family(frame, models[0].formula)
    if family != "gaussian" or given.keys() & _NEED_A_FAMILY:
        models = [without_subtracted(specify(f, columns, family=family, **given)) for f in formulas]
    return models, frame, notes


def specify_unseen(
    formulas: Sequence[str | Model], columns: Sequence[str], options: Mapping[str, Any]
) -> list[Model]:
    """Return the models as far as they are known before the response has chosen a family."""
    given, open_family = _given(formulas, options)
    first = {k: v for k, v in given.items() if k not in _NEED_A_FAMILY or not open_family}
    return [specify(formula, columns, **first) for formula in formulas]


def _given(
    formulas: Sequence[str | Model], options: Mapping[str, Any]
) -> tuple[dict[str, Any], bool]:
    """Return the options that were given, and whether they leave the family open."""
    given = {name: value for name, value in options.items() if value is not None}
    open_family = given.keys() <= _NEUTRAL_OPTIONS and all(isinstance(f, str) for f in formulas)
    if given.get("family") == "gaussian" and not given.keys() & {"link", "zi", "dispersion"}:
        del given["family"]
    return given, open_family


def columns_in(nodes: Iterable[Node], known: Sequence[str]) -> list[str]:
    """List the columns that some expressions need."""
    names = dict.fromkeys(name for node in nodes for name in names_in(node))
    return [name for name in names if name not in NAMED_CONSTANTS or name in known]


def without_subtracted(model: Model) -> Model:
    """Forget the columns that a formula subtracts, so that their gaps cost no rows."""
    plain = model.with_terms(model.formula.terms)
    return model if plain.formula.variables.keys() == model.formula.variables.keys() else plain


def _default_family(frame: ModelFrame, formula: Formula) -> tuple[str, list[str]]:
    response = frame.variables[formula.response]
    if response.levels or isinstance(response.value, Matrix):
        return "binomial", []
    parts = (batch[response.label] for batch in frame.batches())
    lows, highs, whole = zip(
        *((y.min(), y.max(), (y == np.rint(y)).all()) for y in parts), strict=True
    )
    if min(lows) != 0 or not all(whole):
        return "gaussian", []
    if max(highs) == 1:
        return "binomial", []
    return "gaussian", [
        f"`{response.label}` holds whole numbers from 0, but the model is linear. If they are "
        "counts, use the poisson or negbin family; if not, name the gaussian family."
    ]
