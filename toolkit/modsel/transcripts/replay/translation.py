"""Turns a formula, as R evaluates it, into a formula and columns that the engine takes.

R finds a formula's variables in the data and then in the workspace, and may index them or give them
contrasts. The engine sees only columns, so such variables are rewritten, and then relabelled.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Literal

import polars as pl

from modsel.formula.expansion import BINDING
from modsel.formula.functions import FUNCTIONS
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Argument, Call, Constant, Name, Node, call, map_operands
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.elementwise import as_node
from modsel.transcripts.replay.library.factors import as_factor, contrast_matrix, droplevels
from modsel.transcripts.replay.objects import content_of
from modsel.transcripts.replay.registry import label_of
from modsel.transcripts.replay.unknown import Unknown, known, need
from modsel.transcripts.replay.values import Vec, numbered

#: The engine takes these only as arguments that are constants.
_CONSTANT_MAKERS = ("c", ":", "seq", "range")
_LONGEST_CONSTANT = 20


def map_variables(node: Node, change: Callable[[Node], Node]) -> Node:
    """Rebuild one side of a formula with each variable changed."""
    steps = []
    while isinstance(node, Call) and node.name in BINDING and len(node.operands) == 2:
        steps.append(node)
        node = node.operands[0]
    if isinstance(node, Call) and node.name in ("(", "+", "-"):
        node = call(node.name, map_variables(node.operands[0], change))
    elif not isinstance(node, Constant) and node != Name("."):
        node = change(node)
    for step in reversed(steps):
        node = call(step.name, node, map_variables(step.operands[1], change))
    return node


@dataclass(eq=False)
class Translation:
    """The columns that some formulas need, from a context in which the data come first."""

    context: Context
    height: int
    #: Contrasts given to the fitting function, by variable.
    codings: Mapping[str, Callable[[Vec], Vec]]
    columns: dict[str, Vec] = field(default_factory=dict)
    #: The variable behind each label that the engine uses in its place.
    originals: dict[str, Node] = field(default_factory=dict)
    #: For a variable that became a matrix, R's names for its columns.
    suffixes: dict[str, list[str]] = field(default_factory=dict)
    #: Those of them that are factors with contrasts of their own.
    recoded: set[str] = field(default_factory=set)
    #: What a bar outside any function stands for: a grouping, or a second part of the model.
    bar: Literal["or", "groups", "part"] = "or"
    #: Whether every factor gets the engine's own coding, whatever the document asks for.
    uncoded: bool = False

    def right_side(self, node: Node) -> Node:
        return map_variables(node, self._predictor)

    def restored(self, formula: Call) -> Call:
        """Turn one of the engine's formulas back into R's."""
        left, right = formula.operands

        def restore(node: Node) -> Node:
            if isinstance(node, Call) and self._is_bar(node):
                return call(node.name, *(map_variables(side, restore) for side in node.operands))
            return self.originals.get(deparse(node), node)

        return call("~", restore(left), map_variables(right, restore))

    def relabelled(self, text: str, *, coefficient: bool) -> str:
        """Give a term or a coefficient the name that R gives it."""
        for label in sorted(self.originals, key=len, reverse=True):
            name, suffixes = deparse(self.originals[label]), self.suffixes.get(label, [])
            for at in reversed(range(len(suffixes) * coefficient)):
                text = text.replace(label + str(at + 1) * (len(suffixes) > 1), name + suffixes[at])
            text = text.replace(label, name)
        return text

    def variable(self, node: Node) -> Node:
        rewritten = self._rewritten(node)
        if rewritten != node:
            self.originals[deparse(rewritten)] = node
        return rewritten

    def _is_bar(self, node: Call) -> bool:
        return self.bar != "or" and node.name in ("|", "||")

    def _predictor(self, node: Node) -> Node:
        if isinstance(node, Call) and self._is_bar(node):
            before, after = node.operands
            change = self.variable if self.bar == "groups" else self._predictor
            return call(node.name, self.right_side(before), map_variables(after, change))
        default = known(self.context.session.contrasts)
        label = deparse(node)
        plain = default == "contr.treatment" and label not in self.codings
        if plain and isinstance(node, Call) and node.name in FUNCTIONS:
            return self.variable(node)
        if isinstance(node, Call) and node.name in ("poly", "ns", "bs", "offset"):
            return self.variable(node)
        value = content_of(self.context.evaluate(node))
        need(isinstance(value, Vec), f"`{label}` as a predictor")
        if value.dim and value.dim[1] > 1:
            every = Argument(None)
            parts = (
                Call(Name("["), (Argument(node), every, Argument(Constant(at + 1))))
                for at in range(value.dim[1])
            )
            return self._as_matrix(node, [self._rewritten(part) for part in parts], value)
        if label in self.codings:
            value = self.codings[label](as_factor(value))
        elif not (plain or value.is_numeric or value.ordered or value.contrasts):
            value = droplevels(as_factor(value))
            value = replace(value, contrasts=contrast_matrix(default, value.levels))
        if value.contrasts and not self.uncoded:
            return self._coded(node, value, value.contrasts)
        if not value.ordered:
            return self.variable(node)
        rewritten = call("ordered", self._rewritten(node))
        self.originals[deparse(rewritten)] = node
        return rewritten

    def _coded(self, node: Node, value: Vec, contrasts: Vec) -> Node:
        """Write each contrast as a sum over the levels."""
        need(droplevels(value).levels == value.levels, "a coding with unused levels")
        source = call("as.character", self._rewritten(node))
        tests = [call("(", call("==", source, Constant(level))) for level in value.levels]
        sums = [
            reduce(
                partial(call, "+"),
                (call("*", Constant(w), x) for w, x in zip(weights, tests, strict=True) if w),
            )
            for weights in contrasts.array().T.tolist()
        ]
        rewritten = self._as_matrix(node, sums, contrasts)
        self.recoded.add(deparse(rewritten))
        return rewritten

    def _as_matrix(self, node: Node, parts: Sequence[Node], like: Vec) -> Node:
        rewritten = call("cbind", *(call("(", part) for part in parts))
        self.originals[deparse(rewritten)] = node
        self.suffixes[deparse(rewritten)] = list(like.columns or numbered(len(parts)))
        return rewritten

    def _rewritten(self, node: Node) -> Node:
        if isinstance(node, Constant):
            return node
        if isinstance(node, Call) and self._is_native(node):
            return map_operands(Call(Name(node.name), node.arguments), self._rewritten)
        value = content_of(self.context.evaluate(node))
        need(isinstance(value, Vec), f"`{deparse(node)}` in a formula")
        if isinstance(node, Name) and len(value) > _LONGEST_CONSTANT and len(value) != self.height:
            raise Unknown(
                f"`{node.text}` has {len(value):,} values, but the data {self.height:,} rows"
            )
        if len(value) != self.height:
            return as_node(value)
        name = label_of(node)
        if isinstance(node, Call):
            self.context.session.aliases[name] = node
        self.columns[name] = value
        return Name(name)

    def _is_native(self, node: Call) -> bool:
        if node.name in ("as.numeric", "as.integer"):
            return False  # the order of the levels may be a guess
        if node.name not in FUNCTIONS and node.name not in _CONSTANT_MAKERS:
            return False
        owner = self.context.scope.owner(node.name)
        return not (owner and hasattr(owner.variables[node.name], "body"))

    def data(self) -> pl.DataFrame:
        return pl.DataFrame({name: column.data for name, column in self.columns.items()})
