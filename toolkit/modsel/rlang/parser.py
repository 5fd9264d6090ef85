"""A Pratt parser for R.

The trees are R's own: ``a -> b`` becomes ``b <- a`` and ``x |> f(y)`` becomes ``f(x, y)``.
``NULL`` is a name. A function definition is a call to ``function`` whose named arguments are
the parameters and whose last argument is the body.

Nesting is limited, but a chain such as ``a + b + c + ...`` leans left to any depth: visit it
with ``nodes.walk`` or a loop, not by recursion.
"""

from modsel.rlang.lexer import RSyntaxError, Token, token_at
from modsel.rlang.nodes import Argument, Call, Constant, Name, Node, call
from modsel.rlang.operators import COMPARISON, EQUALS, POSTFIX, PREFIX, RIGHT_TO_LEFT, infix_level

MAX_LENGTH = 1_000_000
MAX_NESTING = 100

_PLACEHOLDER = Name("_")


class _Parser:
    def __init__(self, source: str, *, newlines_end: bool) -> None:
        if len(source) > MAX_LENGTH:
            raise RSyntaxError(
                f"The R text has {len(source):,} characters, and the limit is {MAX_LENGTH:,}. "
                "Shorten it."
            )
        self.source = source
        self.offset = 0
        self.depth = 0
        self.newlines_end = newlines_end
        self.ahead: tuple[int, Token] | None = None

    def peek(self, *, past_newlines: bool = False) -> Token:
        if self.ahead is None or self.ahead[0] != self.offset:
            self.ahead = self.offset, token_at(self.source, self.offset)
        token = self.ahead[1]
        while token.text == "\n" and (past_newlines or not self.newlines_end):
            token = token_at(self.source, token.end)
        return token

    def take(self) -> Token:
        token = self.peek(past_newlines=True)
        self.offset = token.end
        return token

    def accept(self, text: str) -> bool:
        found = self.peek(past_newlines=True).text == text
        if found:
            self.take()
        return found

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.unexpected(self.peek(past_newlines=True), f"`{text}`")

    def unexpected(self, token: Token, wanted: str) -> RSyntaxError:
        if token.kind == "end":
            problem = f"it ends where {wanted} should follow."
            return RSyntaxError(problem, self.source, len(self.source.rstrip()))
        found = " ".join(self.source[token.start : token.end][:30].split())
        problem = f"expected {wanted} but found `{found}`."
        if token.text == "_" or (token.kind == "atom" and self.source[token.start].isalnum()):
            problem += " A name with spaces, or that starts with a digit or _, needs backticks."
        return RSyntaxError(problem, self.source, token.start)

    def expression(self, above: int = 0) -> Node:
        """Parse for as long as the operators bind more tightly than ``above``."""
        self.depth += 1
        if self.depth > MAX_NESTING + 1:
            problem = f"it is nested more than {MAX_NESTING} deep. Write it more simply."
            raise RSyntaxError(problem, self.source, self.offset)
        left = self.operand()
        previous = 0
        while True:
            token = self.peek()
            level = infix_level(token.text)
            if token.text in ("(", "[", "[[") or level == POSTFIX:
                left = self.postfix(left)
            elif level > above:
                if level == previous == COMPARISON:
                    problem = "comparisons cannot be chained. Join them with `&`."
                    raise RSyntaxError(problem, self.source, token.start)
                self.take()
                right = self.expression(level - (token.text in RIGHT_TO_LEFT))
                left, previous = self.binary(token, left, right), level
            else:
                self.depth -= 1
                return left

    def binary(self, token: Token, left: Node, right: Node) -> Node:
        if token.text in ("->", "->>"):
            return call("<-" if token.text == "->" else "<<-", right, left)
        if token.text != "|>":
            return call(token.text, left, right)
        if not isinstance(right, Call):
            raise RSyntaxError("`|>` needs a call on its right.", self.source, token.start)
        return piped(left, right, _PLACEHOLDER)

    def postfix(self, left: Node) -> Node:
        opener = self.take().text
        if opener == "(":
            if isinstance(left, Constant) and isinstance(left.value, str) and left.value:
                left = Name(left.value)
            return Call(left, self.arguments(")"))
        if opener in ("[", "[["):
            arguments = self.arguments("]") or (Argument(None),)
            if opener == "[[":
                self.expect("]")
            return Call(Name(opener), (Argument(left), *arguments))
        token = self.take()
        if token.node is None or _label(token) is None:
            raise self.unexpected(token, f"a name after `{opener}`")
        return call(opener, left, token.node)

    def arguments(self, closer: str) -> tuple[Argument, ...]:
        outer, self.newlines_end = self.newlines_end, False
        arguments: list[Argument] = []
        while arguments or self.peek().text != closer:
            before = self.offset
            name = _label(self.take())
            if name is None or not self.accept("="):
                name, self.offset = None, before
            empty = self.peek().text in (",", closer)
            arguments.append(Argument(None if empty else self.expression(EQUALS), name))
            if not self.accept(","):
                break
        self.expect(closer)
        self.newlines_end = outer
        return tuple(arguments)

    def enclosed(self) -> Node:
        """Parse up to and including the parenthesis that closes the one just taken."""
        outer, self.newlines_end = self.newlines_end, False
        inner = self.expression()
        self.expect(")")
        self.newlines_end = outer
        return inner

    def operand(self) -> Node:
        token = self.take()
        if token.node is not None:
            return token.node
        match token.text:
            case "(":
                return call("(", self.enclosed())
            case "{":
                return self.block()
            case "_":
                return _PLACEHOLDER
            case "next" | "break":
                return call(token.text)
            case "function" | "\\":
                return self.definition()
            case "if" | "for" | "while" | "repeat":
                return self.control(token.text)
            case operator if operator in PREFIX:
                return call(operator, self.expression(PREFIX[operator]))
        raise self.unexpected(token, "a name, a number or `(`")

    def definition(self) -> Node:
        self.expect("(")
        start = self.offset
        parameters = []
        for argument in self.arguments(")"):
            if argument.name is not None:
                parameters.append(argument)
            elif isinstance(argument.value, Name):
                parameters.append(Argument(None, argument.value.text))
            else:
                raise RSyntaxError("a function's parameters must be names.", self.source, start)
        return Call(Name("function"), (*parameters, Argument(self.body())))

    def body(self) -> Node:
        return self.expression(EQUALS - 1)

    def control(self, keyword: str) -> Node:
        parts: list[Node] = []
        if keyword != "repeat":
            self.expect("(")
            if keyword == "for":
                token = self.take()
                if not isinstance(token.node, Name):
                    raise self.unexpected(token, "the loop's variable")
                parts.append(token.node)
                self.expect("in")
            parts.append(self.enclosed())
        parts.append(self.body())
        if keyword == "if" and self.peek(past_newlines=self.depth > 1).text == "else":
            self.take()
            parts.append(self.body())
        return call(keyword, *parts)

    def block(self) -> Node:
        outer, self.newlines_end = self.newlines_end, True
        nodes = []
        while not self.accept("}"):
            if not self.accept(";"):
                nodes.append(self.statement())
        self.newlines_end = outer
        return call("{", *nodes)

    def statement(self) -> Node:
        node = self.expression()
        token = self.peek()
        if token.kind != "end" and token.text not in ("\n", ";", "}"):
            raise self.unexpected(token, "an operator")
        return node


def _label(token: Token) -> str | None:
    if isinstance(token.node, Name):
        return token.node.text
    if isinstance(token.node, Constant) and isinstance(token.node.value, str):
        return token.node.value
    return None


def piped(left: Node, right: Call, placeholder: Name) -> Call:
    """Put ``left`` where ``right`` has the placeholder as an argument, or else first."""
    if all(argument.value != placeholder for argument in right.arguments):
        return Call(right.function, (Argument(left), *right.arguments))
    arguments = (Argument(left, a.name) if a.value == placeholder else a for a in right.arguments)
    return Call(right.function, tuple(arguments))


def parse(text: str) -> Node:
    """Parse one expression. Line breaks are spaces, so a line may begin with ``+``.

    >>> parse("a\\n + 2") == call("+", Name("a"), Constant(2.0))
    True
    """
    parser = _Parser(text, newlines_end=False)
    if parser.peek().kind == "end":
        raise RSyntaxError("The R expression is empty. Write one, such as `y ~ x`.")
    node = parser.expression()
    if parser.peek().kind != "end":
        raise parser.unexpected(parser.peek(), "an operator")
    return node


def parse_prefix(text: str) -> tuple[Node, int]:
    """Parse the statement that the text begins with, and return it with the offset of its end.

    >>> parse_prefix("f(x)and so on")[1]
    4
    """
    parser = _Parser(text, newlines_end=True)
    return parser.expression(), parser.offset
