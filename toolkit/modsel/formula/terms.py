"""A formula as R's ``terms`` sees it: a response, variables, terms, an intercept and offsets."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from itertools import chain
from typing import TypeAlias

from modsel.errors import ModselError, suggestion
from modsel.formula.expansion import Expansion, lone_powers, replace_dot
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Call, Constant, Name, Node, call
from modsel.rlang.parser import parse

#: The labels of the variables that a term multiplies.
Term: TypeAlias = tuple[str, ...]

_LOOSE_OPERATORS = {"<", "<=", ">", ">=", "==", "!=", "&", "&&", "|", "||", "!", "%%", "%/%"}


@dataclass(frozen=True, eq=False)
class Formula:
    """An expanded formula.

    Examples
    --------
    >>> formula = parse_formula("y ~ b:a + (a + b)/c - 1")
    >>> formula.labels
    ('a', 'b', 'b:a', 'b:a:c')
    >>> formula.update("~ . - b:a:c").text
    'y ~ a + b + b:a - 1'
    """

    response: str
    #: Every variable by its label, in order of first appearance. One that was subtracted is still
    #: here, because its missing values remove rows.
    variables: Mapping[str, Node]
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[str, ...]
    #: The tree as the user typed it and with ``.`` filled in, or else the terms to write out.
    _source: tuple[Call, Call] | list[Term]
    #: Terms such as ``x^2``, which were surely meant as powers but expand to ``x``.
    powers: tuple[Call, ...] = ()

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(":".join, self.terms))

    @cached_property
    def node(self) -> Call:
        """The formula's tree, with ``.`` filled in."""
        if isinstance(self._source, tuple):
            return self._source[1]
        terms = [*self._source, *((offset,) for offset in self.offsets)]
        products = [_joined(":", (_enclosed(self.variables[v]) for v in term)) for term in terms]
        right = _joined("+", products or [Constant(1.0)])
        right = right if self.intercept else call("-", right, Constant(1.0))
        return call("~", self.variables[self.response], right)

    @property
    def typed(self) -> Call:
        """The formula's tree as the user wrote it."""
        return self._source[0] if isinstance(self._source, tuple) else self.node

    @cached_property
    def text(self) -> str:
        return deparse(self.node)

    @property
    def setting(self) -> tuple[str, bool, tuple[str, ...]]:
        """All but the terms: what every candidate of a search has in common."""
        return self.response, self.intercept, self.offsets

    def with_terms(self, terms: Iterable[Term], known: "Formula | None" = None) -> "Formula":
        """Write the formula anew with other terms, as R's ``update`` leaves it.

        Variables that this formula lacks are taken from ``known``.
        """
        nodes = {**known.variables, **self.variables} if known else self.variables
        terms = list(terms)
        written = _in_order(sorted(terms, key=len), self.variables, chain.from_iterable(terms))
        labels = [self.response, *chain.from_iterable(written), *self.offsets]
        variables = {label: nodes[label] for label in labels}
        relabelled = tuple(_in_order(written, variables))
        return Formula(self.response, variables, relabelled, self.intercept, self.offsets, written)

    def update(self, change: str | Node) -> "Formula":
        """Apply a change such as ``~ . - x``, in which ``.`` is the same side of this formula."""
        *left, right = _sides(parse(change) if isinstance(change, str) else change)
        old_left, old_right = self.node.operands
        new_left = replace_dot(left[0], old_left) if left else old_left
        changed = expand(call("~", new_left, replace_dot(right, old_right)), ())
        return replace(changed.with_terms(changed.terms), powers=lone_powers(right))

    def widened(self, scope: str | Iterable[str]) -> "Formula":
        """Read a search's scope, a formula or term labels, keeping this formula's setting."""
        text = " + ".join(_texts(scope)) or "1"
        read = self.update(text if "~" in text else f"~ {text}")
        variables = {self.response: self.variables[self.response], **read.variables}
        variables |= {offset: self.variables[offset] for offset in self.offsets}
        if read.response != self.response or not set(read.offsets) <= set(self.offsets):
            raise ModselError(
                f"The scope `{read.text}` changes the response or the offsets of `{self.text}`, "
                "which every candidate shares. Give only terms, as in `~ . + a + b`."
            )
        return replace(read, variables=variables, intercept=self.intercept, offsets=self.offsets)

    def find(self, labels: str | Iterable[str]) -> list[int]:
        """Return the positions of the terms named by labels or by a one-sided formula."""
        positions = {frozenset(term): i for i, term in enumerate(self.terms)}
        found = []
        for text in _texts(labels):
            if text in self.labels:
                found.append(self.labels.index(text))
                continue
            for term in self.widened(text).terms:
                if frozenset(term) not in positions:
                    raise ModselError(
                        f"`{':'.join(term)}` is not a term of `{self.text}`. "
                        + suggestion(":".join(term), self.labels)
                    )
                found.append(positions[frozenset(term)])
        return list(dict.fromkeys(found))


def parse_formula(formula: str | Node | Formula, columns: Sequence[str] = ()) -> Formula:
    """Expand a two-sided formula, in which ``.`` stands for the other ``columns``."""
    if isinstance(formula, Formula):
        return formula
    if isinstance(formula, str):
        return _parse_text(formula, tuple(columns) if "." in formula else ())
    if isinstance(formula, Node):
        return expand(formula, columns)
    raise ModselError(
        f'A formula is text such as "y ~ a + b", not a `{type(formula).__name__}`. '
        "The formula comes first and the data second."
    )


@lru_cache(maxsize=256)
def _parse_text(text: str, columns: tuple[str, ...]) -> Formula:
    return expand(parse(text), columns)


def expand(typed: Node, columns: Sequence[str]) -> Formula:
    """Work out the terms of a formula's tree."""
    *left, right = _sides(typed)
    if not left:
        raise ModselError(f"`{deparse(typed)}` has no response. Write it as `y ~ a + b`.")
    powers = lone_powers(right)
    if "." in names_in(right):
        used = set(names_in(left[0]))
        others = [Name(column) for column in columns if column not in used]
        right = replace_dot(right, _joined("+", others or [Constant(1.0)]))
    expansion = Expansion()
    response = expansion.variable(left[0])
    bits = sorted(expansion.terms(right), key=int.bit_count)
    variables = expansion.variables
    offsets = [k for k, node in variables.items() if _is_call_to("offset", node)]
    terms = expansion.spell(term for term in bits if term != response)
    assert isinstance(typed, Call)
    return Formula(
        next(iter(variables)),
        variables,
        tuple(term for term in terms if not offsets or set(term).isdisjoint(offsets)),
        expansion.intercept,
        tuple(offsets),
        (typed, call("~", left[0], right)),
        powers,
    )


def names_in(node: Node) -> Iterator[str]:
    """Yield the symbols of an expression from left to right, leaving out function names."""
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, Name):
            yield node.text
        elif isinstance(node, Call):
            pending.extend(reversed(node.operands))


def margins(terms: Sequence[Term]) -> list[list[int]]:
    """List, for each term, the positions of the other terms that it contains.

    >>> margins([("a",), ("b",), ("a", "b"), ("c",)])
    [[], [], [0, 1], []]
    """
    starting: dict[str, list[int]] = {}
    for position, term in enumerate(terms):
        starting.setdefault(term[0], []).append(position)
    return [
        sorted(i for label in term for i in starting.get(label, ()) if set(terms[i]) < set(term))
        if len(term) > 1
        else []
        for term in terms
    ]


def _texts(given: str | Iterable[str]) -> list[str]:
    texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if isinstance(given, Mapping) or not all(isinstance(text, str) for text in texts):
        raise ModselError(
            f"Terms cannot be given as this `{type(given).__name__}`. Give a formula such as "
            '"~ a + b", or a list of labels.'
        )
    return texts


def _sides(node: Node) -> tuple[Node, ...]:
    if not (isinstance(node, Call) and node.name == "~" and len(node.operands) in (1, 2)):
        raise ModselError(f"`{deparse(node)}` is not a formula. Write it as `y ~ a + b`.")
    return node.operands


def _is_call_to(function: str, node: Node) -> bool:
    return isinstance(node, Call) and node.name == function


def _joined(operator: str, nodes: Iterable[Node]) -> Node:
    return reduce(lambda left, right: call(operator, left, right), nodes)


def _enclosed(variable: Node) -> Node:
    loose = isinstance(variable, Call) and variable.name in _LOOSE_OPERATORS
    return call("(", variable) if loose else variable


def _in_order(terms: Iterable[Term], *appearances: Iterable[str]) -> list[Term]:
    """Order each interaction's variables by their first appearance."""
    terms = list(terms)
    if max(map(len, terms), default=1) == 1:
        return terms
    labels = dict.fromkeys(label for group in appearances for label in group)
    rank = {label: position for position, label in enumerate(labels)}
    return [term if len(term) == 1 else tuple(sorted(term, key=rank.__getitem__)) for term in terms]
