"""Compiles R expressions to polars expressions, from a closed list of functions.

Whatever a function learns from the data, such as a mean, levels or knots, is worked out here,
once, and enters the expression as a constant. The result therefore gives the same columns on new
data.
"""

from typing import Any

from modsel.errors import ModselError, suggestion
from modsel.formula.compiling import BaseCompiler, match_arguments
from modsel.formula.expansion import check_depth
from modsel.formula.values import Value
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Call, Node


class Compiler(BaseCompiler):
    """Imports the functions only when a formula calls one, to keep a first fit quick."""

    _depth = 0

    def _call(self, node: Call) -> Value:
        from modsel.formula.functions import FUNCTIONS

        if node.name in ("$", "[", "[["):
            raise ModselError(
                f"`{deparse(node)}` indexes something, but a formula sees only the data's "
                "columns. Name the column by itself."
            )
        if node.name not in FUNCTIONS:
            words = [name for name in FUNCTIONS if name[0].isalpha()]
            raise ModselError(
                f"A formula cannot call `{deparse(node.function)}`. {suggestion(node.name, words)} "
                "Anything else can be computed as a column first."
            )
        check_depth(self._depth)
        function = FUNCTIONS[node.name]
        self._depth += 1
        try:
            if node.name == "cbind":  # Its arguments' names become the names of its columns.
                return function(self, node)
            positional, named = match_arguments(function, node)
            return function(self, *positional, **named)
        finally:
            self._depth -= 1

    def constants(self, node: Node) -> list[Any]:
        from modsel.formula.constants import evaluate

        return evaluate(self, node)
