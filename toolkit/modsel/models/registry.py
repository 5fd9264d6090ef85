"""The one list of model classes, and the choice among them by a formula and its options."""

from collections.abc import Callable, Sequence
from importlib import import_module
from operator import attrgetter
from typing import Any

from modsel.conventions import SAFE, Conventions
from modsel.errors import ModselError, check_choice, listing
from modsel.models.fit import Model
from modsel.rlang.nodes import Call, Node
from modsel.rlang.parser import parse

#: Each fitter's module, and the function in it that makes a ``Model`` of a formula, the columns
#: that ``.`` stands for, and the fitter's options. A module is imported when it is first needed.
FITTERS = {
    "lm": ("linear.model", "LinearModel.specify"),
    "glm": ("generalised.fitters", "generalised_model"),
    "lmer": ("mixed.linear", "LinearMixedModel.specify"),
    "glmer": ("mixed.generalised", "GeneralisedMixedModel.specify"),
    "zeroinfl": ("two_part.model", "InflatedModel.specify"),
    "hurdle": ("two_part.model", "HurdleModel.specify"),
    "betareg": ("beta.model", "BetaModel.specify"),
    "gls": ("gls.model", "GlsModel.specify"),
}
_OPTIONS = {
    "lm": "tol contrasts",
    "glm": "family link variance contrasts",
    "lmer": "reml contrasts",
    "glmer": "family link nagq zi dispersion",
    "zeroinfl": "family link",
    "hurdle": "family link",
    "betareg": "link",
    "gls": "correlation variance reml",
}
_FIXED_FAMILIES = {"lm": "gaussian", "lmer": "gaussian", "gls": "gaussian", "betareg": "beta"}
_ONLY_GLMER = ("nbinom1", "betabinomial", "truncated_poisson", "truncated_negbin")


def specify(
    formula: str | Node | Model,
    columns: Sequence[str],
    fitter: str | None = None,
    conventions: Conventions = SAFE,
    **options: Any,
) -> Model:
    """Make the model that a fitter would fit, by default the one that the options call for.

    Options that are None count as not given. A ``Model`` of any class passes through as it is.
    """
    given = {name: value for name, value in options.items() if value is not None}
    if isinstance(formula, Model):
        if given or fitter:
            raise ModselError(f"A model holds its own options, so leave out {listing(given)}.")
        return formula
    fitter = fitter or _fitter_for(formula, given)
    check_choice("fitter", fitter, FITTERS)
    if given.get("family") == _FIXED_FAMILIES.get(fitter, ""):
        del given["family"]
    if foreign := [name for name in given if name not in _OPTIONS[fitter].split()]:
        raise ModselError(
            f"The formula and options call for `{fitter}`, which takes no {listing(foreign)}. "
            f"It takes {listing(_OPTIONS[fitter].split())}."
        )
    module, name = FITTERS[fitter]
    make: Callable[..., Model] = attrgetter(name)(import_module(f"modsel.models.{module}"))
    return make(formula, columns, conventions=conventions, **given)


def _fitter_for(formula: str | Node, options: dict[str, Any]) -> str:
    if "link" in options and "family" not in options:
        raise ModselError(f"The link `{options['link']}` needs a `family`.")
    family, mixed = options.get("family"), _is_mixed(formula)
    normal = family in (None, "gaussian") and "link" not in options
    if {"zi", "dispersion"} & options.keys() or family in _ONLY_GLMER or (mixed and not normal):
        return "glmer"
    if mixed:
        return "lmer"
    if "correlation" in options or ("variance" in options and family != "quasi"):
        return "gls"
    if family == "beta":
        return "betareg"
    if family in ("poisson", "negbin") and _is_in_parts(formula):
        return "zeroinfl"
    return "glm" if family else "lm"


def _is_mixed(formula: str | Node) -> bool:
    if not ("|" in formula if isinstance(formula, str) else isinstance(formula, Node)):
        return False
    from modsel.formula.random_terms import has_random_terms

    return has_random_terms(formula)


def _is_in_parts(formula: str | Node) -> bool:
    """Tell whether a bar parts the whole right-hand side, as in ``y ~ x | z``."""
    node = parse(formula) if isinstance(formula, str) else formula
    right = node.operands[-1] if isinstance(node, Call) and node.operands else None
    return isinstance(right, Call) and right.name == "|"
