"""What a coefficient means, and whether it means the same in all the models that are averaged."""

from functools import cached_property

import numpy as np

from modsel.formula.design import INTERCEPT, Key
from modsel.formula.terms import Term
from modsel.models.candidates import Coefficients, part_of, variable_of
from modsel.models.fit import Fit
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Call, Constant, Node

#: The functions whose columns contain their argument's own effect, in another form.
_RECODERS = {"poly", "ns", "bs", "scale", "factor", "as.factor", "relevel", "ordered"}
_RECODERS |= {"as.ordered", "I", "("}


class Meanings:
    """Collects how the models code their terms.

    Attributes
    ----------
    conflicts : dict
        For each variable whose coefficients cannot be averaged, the reason.
    """

    def __init__(self) -> None:
        self.conflicts: dict[str, str] = {}
        self._fits: dict[str, Fit] = {}
        self._columns: dict[frozenset[str], set[Key]] = {}
        self._intercepts: set[str] = set()
        self._stand_ins: dict[tuple[frozenset[str], str], None] = {}
        self._parts: dict[str, str] = {}
        self._unlike_parts: dict[str, str] = {}

    def add(self, fit: Fit, batch: Coefficients) -> None:
        """Take in some subsets of a fit's terms."""
        columns: dict[frozenset[str], list[Key]] = {}
        for labels, key in zip(batch.terms, batch.keys, strict=True):
            if labels:
                columns.setdefault(frozenset(labels), []).append(key)
        for term, keys in columns.items():
            if len(keys) > len(set(keys)) or self._columns.setdefault(term, {*keys}) != {*keys}:
                reason = f"`{_label(term)}` has other baselines or contrasts in some models"
                self.conflicts |= dict.fromkeys(sorted(term), reason)
        for label in {label for term in columns for label in term}:
            if not _same_values(fit, self._fits.setdefault(label, fit), label):
                self.conflicts[label] = f"`{label}` has other values or levels in some models"
        for term, keys in columns.items():
            for label in sorted(term):
                pieces = {piece for key in keys for owner, piece in key if owner == label}
                if len(pieces) == len(variable_of(fit, label).levels):
                    self._stand_ins[term, label] = None
        names = (name for name, term in zip(batch.names, batch.terms, strict=True) if not term)
        self._intercepts.update(name.replace(INTERCEPT, "") for name in names)
        for part, meaning in fit.model.part_meanings.items():
            if self._parts.setdefault(part, meaning) != meaning:
                self._unlike_parts[part] = (
                    f"`{part}()` gives {self._parts[part]} in some models, and {meaning} in others"
                )

    def settle(self) -> dict[str, str]:
        """Return the conflicts, with those that show only once every model is in."""
        for term, label in self._stand_ins:
            # With a column for each of its levels, `f` holds the intercept, and `f:x` holds `x`.
            part, margin = self._form(label)[0], term - {label}
            if margin in self._columns if margin else part in self._intercepts:
                absent = f"`{_label(margin)}`" if margin else "the intercept"
                reason = f"`{_label(term)}` stands in for {absent} in some models"
                self.conflicts |= dict.fromkeys(sorted(margin or term), reason)
        forms: dict[frozenset[tuple[str, str]], frozenset[str]] = {}
        for term in sorted(self._columns, key=_label):
            other = forms.setdefault(frozenset(map(self._form, term)), term)
            if other != term and len(other) == len(term):
                reason = (
                    f"`{_label(other)}` and `{_label(term)}` measure the same effect in "
                    "different ways"
                )
                self.conflicts |= dict.fromkeys(sorted(other ^ term), reason)
        for part, reason in self._unlike_parts.items():
            labels = [label for label in sorted(self._fits) if self._form(label)[0] == f"{part}()"]
            self.conflicts |= dict.fromkeys(labels or [f"{part}({INTERCEPT})"], reason)
        return self.conflicts

    def _form(self, label: str) -> tuple[str, str]:
        """Return a label's part of the model, such as ``zi()``, and the variable behind it."""
        fit = self._fits[label]
        return part_of(fit, label), deparse(_recoded(variable_of(fit, label).node))

    def condition(self, term: Term) -> str | None:
        """Say where a term's effect applies in the models with an interaction that contains it."""
        own = set(term)
        others = {
            label for larger in self._interactions if own and own < larger for label in larger
        }
        settings = [self._reference(label) for label in sorted(others - own)]
        return f"at {' and '.join(settings)}" if settings else None

    @cached_property
    def _interactions(self) -> list[frozenset[str]]:
        return [term for term in self._columns if len(term) > 1]

    @property
    def unit_notes(self) -> list[str]:
        """Give the unit of each slope over dates or times."""
        units = {x: fit.frame.units.get(variable_of(fit, x).label) for x, fit in self._fits.items()}
        return [f"The slope of `{x}` is per {unit}." for x, unit in sorted(units.items()) if unit]

    def _reference(self, label: str) -> str:
        variable = variable_of(self._fits[label], label)
        if not variable.levels:
            return f"{variable.label} = 0"
        keys = self._columns.get(frozenset([label])) or set().union(*self._columns.values())
        coded = {piece for key in keys for owner, piece in key if owner == label}
        baseline = [level for level in variable.levels if variable.label + level not in coded]
        if len(baseline) == 1:
            return f"{variable.label} = {baseline[0]}"
        return f"the mean over {variable.label}"


def _label(term: frozenset[str]) -> str:
    return ":".join(sorted(term))


def _recoded(node: Node) -> Node:
    """Strip what only changes a variable's origin, unit or basis."""
    while isinstance(node, Call):
        varying = [x for x in node.operands if not isinstance(x, Constant)]
        is_linear = node.name in ("+", "-", "*") or (
            node.name == "/" and varying == [node.operands[0]]
        )
        if node.name not in _RECODERS and not (is_linear and len(varying) == 1):
            break
        node = varying[0]
    return node


def _same_values(one: Fit, other: Fit, label: str) -> bool:
    variables = variable_of(one, label), variable_of(other, label)
    if one.frame is other.frame or one.frame.shares_values(other.frame, variables[0].label):
        return True
    a, b = (fit.frame.values[variables[0].label] for fit in (one, other))
    same_levels = variables[0].levels == variables[1].levels
    return same_levels and a.shape == b.shape and np.allclose(a, b, rtol=1e-9, atol=0)
