"""The algebra of formula operators: from a right-hand side to its list of terms.

While expanding, a term is an integer with one bit for each variable, so that an interaction is a
bitwise OR.
"""

from collections.abc import Iterable

from modsel.errors import ModselError
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Call, Constant, Name, Node, call, walk

MAX_TERMS, MAX_VARIABLES = 5_000, 10_000
MAX_DEPTH = 100
#: The most operands in one variable. Plain values in a vector, `c(...)`, do not count.
MAX_PARTS = 10_000
_MAX_PRODUCTS = 1_000_000
#: A formula that repeats itself can have few terms and yet take hours to expand. So the operators
#: that it applies, and the products of terms that they form, are counted too.
_MAX_STEPS, _MAX_ALL_PRODUCTS = 500_000, 3_000_000

#: How tightly each formula operator binds. Anything else is a variable.
BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "%in%": 3, ":": 4, "^": 5}


class Expansion:
    """Expands one formula, collecting its variables and the last word on its intercept."""

    def __init__(self) -> None:
        self.variables: dict[str, Node] = {}
        self.intercept = True
        self._bits: dict[str, int] = {}
        self._columns: dict[str, int] = {}
        self._steps = self._products = 0

    def variable(self, node: Node) -> int:
        """Register a variable, and return its bit."""
        if isinstance(node, Name) and node.text in self._columns:
            return self._columns[node.text]
        _check_variable(node)
        if (label := deparse(node)) not in self._bits:
            if len(self._bits) == MAX_VARIABLES:
                raise ModselError(
                    f"The formula has more than {MAX_VARIABLES:,} variables, which is the limit. "
                    "Leave out those that the model does not need."
                )
            self.variables[label], self._bits[label] = node, 1 << len(self._bits)
        if isinstance(node, Name):
            self._columns[node.text] = self._bits[label]
        return self._bits[label]

    def spell(self, terms: Iterable[int]) -> list[tuple[str, ...]]:
        """Name each term's variables, in order of first appearance."""
        labels = list(self.variables)
        spelt = []
        for term in terms:
            names = []
            while term:
                names.append(labels[(term & -term).bit_length() - 1])
                term &= term - 1
            spelt.append(tuple(names))
        return spelt

    def terms(self, node: Node, adding: bool = True) -> list[int]:
        """Expand left to right, keeping the first of any duplicates."""
        start, steps = _chain(node)
        self._count(steps=len(steps))
        terms = dict.fromkeys(self._operand(start, adding))
        for step in steps:
            right = step.operands[1]
            if step.name == "+":
                terms.update(dict.fromkeys(self.terms(right, adding)))
            elif step.name == "-":
                for term in self.terms(right, not adding):
                    terms.pop(term, None)
            elif step.name == "^":
                terms = self._power(list(terms), right)
            else:
                others = self.terms(right, adding)
                terms, count = _combine(step.name, list(terms), others), len(terms) * len(others)
                self._count(products=count if step.name in (":", "*") else len(terms))
            _check_size(len(terms), MAX_TERMS)
        return list(terms)

    def _count(self, steps: int = 0, products: int = 0) -> None:
        self._steps += steps
        self._products += products
        if self._steps > _MAX_STEPS or self._products > _MAX_ALL_PRODUCTS:
            raise ModselError(
                f"Expanding the formula takes more than {_MAX_STEPS:,} operators or "
                f"{_MAX_ALL_PRODUCTS:,} products of terms, which is the limit. "
                "Write each term once."
            )

    def _power(self, base: list[int], exponent: Node) -> dict[int, None]:
        value = exponent.value if isinstance(exponent, Constant) else None
        if not isinstance(value, int | float) or not value >= 2:
            raise ModselError(
                f"In a formula, `^` crosses terms and needs a number of at least 2, not "
                f"`{deparse(exponent)}`. For a power of a column, write `I(x^{deparse(exponent)})`."
            )
        terms = base
        for _ in range(int(min(value, 2 * len(base) + 1)) - 1):
            terms, count = list(_products(base, terms)), len(base) * len(terms)
            _check_size(len(terms), MAX_TERMS)
            self._count(products=count)
        return dict.fromkeys(terms)

    def _operand(self, node: Node, adding: bool) -> list[int]:
        if isinstance(node, Constant):
            if isinstance(node.value, str) or node.value not in (0, 1):
                raise ModselError(
                    f"`{deparse(node)}` cannot be a term of a formula. Put arithmetic inside "
                    "`I()`, and backticks around a column name that needs quoting."
                )
            self.intercept = bool(node.value) == adding
            return []
        if isinstance(node, Call) and node.name in ("(", "+") and len(node.operands) == 1:
            return self.terms(node.operands[0], adding)
        if isinstance(node, Call) and node.name == "-" and len(node.operands) == 1:
            self.terms(node.operands[0], not adding)
            return []
        if isinstance(node, Call) and node.name in ("|", "||") and _is_grouping(node.operands[-1]):
            raise ModselError(
                f"`({deparse(node)})` reads as a random effect, which this kind of model "
                'cannot have. Use `lmer` or `glmer`, or for a logical "or" write it inside `I()`.'
            )
        return [self.variable(node)]


def lone_powers(right: Node) -> tuple[Call, ...]:
    """Find where a right-hand side crosses one variable with itself, as ``x^2`` does.

    >>> from modsel.rlang.parser import parse
    >>> [deparse(power) for power in lone_powers(parse("x**2 + (a + b)^2 + I(z^2) + .^2"))]
    ['x^2']
    """
    found, pending = [], [right]
    while pending:
        node = pending.pop()
        if not isinstance(node, Call) or not (node.name in BINDING or node.name == "("):
            continue
        pending.extend(reversed(node.operands))
        if node.name == "^" and Name(".") not in walk(node):
            base = Expansion().terms(node.operands[0])
            if len(base) == 1:
                found.append(node)
    return tuple(found)


def _is_grouping(node: Node) -> bool:
    return isinstance(node, Name) or (isinstance(node, Call) and node.name in (":", "/", "factor"))


def _chain(node: Node) -> tuple[Node, list[Call]]:
    """Unwind ``a + b - c`` into its start and its steps, as a long sum is too deep to recurse."""
    steps = []
    while isinstance(node, Call) and node.name in BINDING and len(node.operands) == 2:
        steps.append(node)
        node = node.operands[0]
    return node, steps[::-1]


def _combine(operator: str, left: list[int], right: list[int]) -> dict[int, None]:
    if not left:
        return {}
    if operator == "/":
        outer = _union(left)
        return dict.fromkeys(left + [outer | term for term in right])
    if operator == "%in%":
        outer = _union(right)
        return dict.fromkeys(term | outer for term in left)
    products = _products(left, right)
    return products if operator == ":" else dict.fromkeys([*left, *right, *products])


def _union(terms: list[int]) -> int:
    bits = 0
    for term in terms:
        bits |= term
    return bits


def _products(left: list[int], right: list[int]) -> dict[int, None]:
    _check_size(len(left) * len(right), _MAX_PRODUCTS)
    return dict.fromkeys(a | b for a in left for b in right)


def check_depth(depth: int) -> None:
    """Refuse an operation that lies within so many others."""
    if depth >= MAX_DEPTH:
        raise ModselError(
            f"A variable nests more than {MAX_DEPTH} operations, which is the limit. "
            "Compute it as a column first."
        )


def _check_variable(node: Node) -> None:
    """Refuse a variable that is too deep or too long, before it is written out or compiled."""
    calls, depth, parts = [node] if isinstance(node, Call) else [], 0, 0
    while calls:
        check_depth(depth)
        operands = [x for c in calls for x in c.operands if not (c.name == "c" and _is_plain(x))]
        calls, depth = [operand for operand in operands if isinstance(operand, Call)], depth + 1
        if (parts := parts + len(operands)) > MAX_PARTS:
            raise ModselError(
                f"A variable has more than {MAX_PARTS:,} operands, which is the limit. "
                "Compute it as a column first."
            )


def _is_plain(node: Node) -> bool:
    """Tell whether a node is a constant, with or without a sign."""
    if isinstance(node, Call) and node.name in ("+", "-") and len(node.operands) == 1:
        node = node.operands[0]
    return isinstance(node, Constant)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise ModselError(
            f"The formula expands to more than {MAX_TERMS:,} terms, which is the limit. "
            "Cross fewer variables, or lower the power."
        )


def replace_dot(node: Node, replacement: Node, binding: int = 0) -> Node:
    """Put ``replacement`` where a formula has ``.``, in parentheses where R writes them."""
    start, steps = _chain(node)

    def tightness(operator: Call) -> int:
        return 0 if operator.name == "+" else max(2, BINDING.get(operator.name, 0))

    if isinstance(start, Name) and start.text == ".":
        loose = isinstance(replacement, Call) and BINDING.get(replacement.name, 9) < (
            tightness(steps[0]) if steps else binding
        )
        start = call("(", replacement) if loose else replacement
    elif isinstance(start, Call) and start.name not in BINDING.keys() - {"+", "-"}:
        inner = tightness(start) if start.name in BINDING else 0
        arguments = tuple(
            type(a)(a.value and replace_dot(a.value, replacement, inner), a.name)
            for a in start.arguments
        )
        start = Call(start.function, arguments)
    for step in steps:
        start = call(step.name, start, replace_dot(step.operands[1], replacement, tightness(step)))
    return start
