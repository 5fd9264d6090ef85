"""Chooses among ``lm``, ``glm`` and ``glm_nb`` by a family's name."""

from collections.abc import Callable

from modsel.errors import ModselError
from modsel.formula.design import Design
from modsel.formula.frame import ModelFrame
from modsel.formula.terms import Formula
from modsel.models.fit import Fit
from modsel.models.generalised import find_family, fit_generalised
from modsel.models.linear import fit_linear


def fitter(family: str | None, link: str | None) -> Callable[[ModelFrame, Formula], Fit]:
    """Return the way to fit a formula: ``lm`` if there is no family, and otherwise ``glm``."""
    if family is None and link is not None:
        raise ModselError(f"The link `{link}` needs a `family`.")
    if family is None:
        return lambda frame, formula: fit_linear(Design(frame, formula))
    found = find_family(family, link)
    return lambda frame, formula: fit_generalised(Design(frame, formula), found)
