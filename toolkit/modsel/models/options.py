"""Checks of the options that tests, criteria and searches share."""

from collections.abc import Iterable
from math import inf
from numbers import Real
from typing import TypeAlias

import numpy as np

from modsel.errors import ModselError
from modsel.models.fit import Fit
from modsel.rlang.deparser import deparse
from modsel.rlang.parser import parse

#: A formula, term labels, or a fit whose terms are meant.
Scope: TypeAlias = str | Iterable[str] | Fit


def scope_terms(scope: Scope) -> str | Iterable[str]:
    """Let a fit stand for its terms, as in R, and write ``zi(a * b)`` as ``zi(a) * zi(b)``."""
    if isinstance(scope, Fit):
        return scope.model.formula.text
    if isinstance(scope, str) and ("zi(" in scope or "disp(" in scope):
        from modsel.formula.components import distributed

        *left, right = scope.split("~")
        return "~".join([*left, deparse(distributed(parse(right)))])
    return scope


def check_number(option: str, value: object, least: float = 0, most: float = inf) -> None:
    """Refuse an option unless it is a finite number in a range."""
    if not (isinstance(value, Real) and least <= float(value) <= most and value != inf):
        wanted = f"of at least {least:g}" if most == inf else f"between {least:g} and {most:g}"
        shown = value if isinstance(value, Real) else f"a `{type(value).__name__}`"
        raise ModselError(f"`{option}` must be a number {wanted}, not {shown}.")


def check_count(option: str, value: object, least: int, most: int = 1_000_000_000) -> None:
    """Refuse an option unless it is a whole number in a range."""
    if isinstance(value, bool) or not (
        isinstance(value, int | np.integer) and least <= value <= most
    ):
        raise ModselError(
            f"`{option}` must be a whole number from {least} to {most:,}, not {value!r}."
        )
