"""Reading the options in a call to one of R's functions."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from modsel.models import registry
from modsel.models.fit import Model as Specified
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Call, Name, Node
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.objects import Formula
from modsel.transcripts.replay.registry import match_arguments
from modsel.transcripts.replay.translation import Translation
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Value


@dataclass(frozen=True)
class Options:
    """The arguments of a fitting function, other than its formula."""

    function: str
    arguments: Mapping[str, Node]
    context: Context
    translation: Translation

    def specify(self, fitter: str, formula: Node, **options: object) -> Specified:
        """Make the engine's model, which follows R's conventions."""
        return registry.specify(formula, (), fitter, self.context.session.conventions, **options)

    def value(self, name: str) -> Value:
        return self.context.evaluate(self.arguments[name]) if name in self.arguments else None

    def scalar(self, name: str, default: Value) -> Value:
        value = self.value(name)
        return default if value is None else value.data.item()

    def word(self, name: str, default: str) -> str:
        """Read a name that may be given with or without quotes."""
        return self._word(self.arguments[name]) if name in self.arguments else default

    def family(self, makers: Collection[str]) -> tuple[str, str | None]:
        """Read ``binomial``, ``"binomial"`` or ``binomial(link = probit)``."""
        node = self.arguments.get("family")
        if not (isinstance(node, Call) and node.name in makers):
            return self.word("family", "gaussian"), None
        matched, rest = match_arguments(["link"], node.arguments)
        need(not rest, f"`{deparse(node)}`")
        return node.name, self._word(matched["link"]) if matched else None

    def side(self, name: str) -> Node | None:
        """Translate a one-sided formula, and return what follows its tilde."""
        given = self.value(name)
        need(given is None or isinstance(given, Formula), f"this kind of `{name}`")
        return given and self.translation.right_side(given.node.operands[-1])

    def _word(self, node: Node) -> str:
        if isinstance(node, Name) and not self.context.scope.owner(node.text):
            return node.text
        return str(self.context.evaluate(node).data.item())
