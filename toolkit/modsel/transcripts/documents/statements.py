"""Tells R statements from the prose and output round them, even where lines have run together."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import islice

from modsel.display.blocks import visible
from modsel.errors import ModselError
from modsel.rlang.lexer import RSyntaxError
from modsel.rlang.nodes import Call, Constant, Name, Node, walk
from modsel.rlang.parser import parse_prefix
from modsel.transcripts.documents.document import Piece

#: No statement is longer than this.
WINDOW = 50_000

#: A name, of bounded length so that searching a long run of letters stays quick.
NAME = r"(?:[^\W\d_]|\.(?!\d))[\w.]{0,80}+"
ASSIGNMENT = re.compile(rf"[ \t]*+{NAME}[^\s<]*+ *+<<?- ")
_SPACE = re.compile(r"[ \t;]*")
_NAME = re.compile(NAME)
_CALL = re.compile(rf"(?<![\w.]){NAME}(?:\(|\$|\[| *<-| *%>%| *\|>| = {NAME}\()")
_GLUED_START = re.compile(rf"({NAME})(?:[($\[]|::| *<-| *%>%| *\|>| = {NAME}\()")
_MOST_STARTS = 20
_MOST_REREAD = 150_000
_STATISTIC = re.compile(r"(?i)[aqb]?[a-z]?ic+|g?vif|p|p.?value|r2|r.?squared|n|df")
_ROW_OF_NUMBERS = re.compile(r"\n *-?\d[-+.e\d \t]*$", re.MULTILINE)
_GLUE = re.compile(r"(?<=[\d*.])(?=[A-Z][a-z]+[ ,]|[AI] [a-z])|(?<=[\d*]) +(?=[A-Z][a-z]+ [a-z]+ )")


class Statements:
    """Recognises statements in one document, with the help of the names that it uses."""

    def __init__(self, text: str, is_function: Callable[[str], bool]) -> None:
        self._is_function = is_function
        self._read, self._reread = range(0), 0
        self._uses = Counter(_NAME.findall(text))
        self._assigned = set(re.findall(rf"(?<![\w.])({NAME}) *(?:<-|= *{NAME}\()", text))

    def parse(self, text: str, start: int) -> Piece | None:
        """Return the statement with which the text begins, whatever follows it."""
        try:
            node, end = parse_prefix(text[:WINDOW])
        except RSyntaxError as error:
            self._count(text, start, error.offset)
            return None
        self._count(text, start, end)
        return Piece("code", start, text[:end], node)

    def _count(self, text: str, start: int, end: int) -> None:
        """Limit the lines that are read again, as unclosed code is from each of its lines."""
        first = text.find("\n", 0, end)
        self._reread += end - first if first >= 0 and start in self._read else 0
        self._read = range(start + 1, start + end)
        if self._reread > _MOST_REREAD:
            raise ModselError(
                "The document has too many lines of code that is never closed, such as "
                f"`{visible(text[: min(first, 40)].strip())}`. Close those calls, or remove them."
            )

    def run(self, text: str, start: int, *, sure: bool) -> list[Piece]:
        """Return the statements that fill the text up to a line's end or a ``#``, if they do.

        Unless the text is ``sure`` to be code, each statement must look more like code than words.
        """
        pieces: list[Piece] = []
        at = 0
        while True:
            at = space.end() if (space := _SPACE.match(text, at)) else at
            if text[at : at + 1] in "\n#":
                names = len(pieces) > 1 or any(isinstance(piece.node, Name) for piece in pieces)
                heading = names and _ROW_OF_NUMBERS.match(text, at) and "<-" not in text[:at]
                return [] if heading and not sure else pieces
            piece = self.parse(text[at : at + WINDOW], start + at)
            if piece is None:
                return []
            at += len(piece.text)
            alone = not pieces and re.match(r"\s*(?:##|#>)", text[at : at + 200])
            if not (sure or self.is_code(piece) or (alone and self._names_something(piece))):
                return []
            if pieces and not sure and isinstance(pieces[-1].node, Name):
                return []
            pieces.append(piece)

    def _names_something(self, piece: Piece) -> bool:
        return isinstance(piece.node, Call) or self._uses[piece.text] > 1

    def is_code(self, piece: Piece) -> bool:
        """Tell whether something that parses is a statement, and not a word or a line of output."""
        node = piece.node
        if not isinstance(node, Call):
            return isinstance(node, Name) and node.text in self._assigned
        if node.name in ("<-", "<<-", "for", "while", "%>%", "%<>%"):
            return True
        if node.name == "=" and len(node.operands) == 2:
            left, right = node.operands
            label = _STATISTIC.fullmatch(piece.text.partition("=")[0].strip())
            return getattr(left, "name", "") != ":" and (not label or _calls(right))
        if node.name in ("~", ":", "?", "!", "Pr") or _is_row(node):
            return False
        return _CALL.search(piece.text) is not None or (node.name == "if" and _calls(node))

    def glued_code(self, line: str, rest: str, start: int) -> list[Piece]:
        """Return the statements stuck to the end of ``line``, with which ``rest`` begins."""
        for found in islice(_GLUED_START.finditer(line, 0, WINDOW // 10), _MOST_STARTS):
            at = found.start() + self._stuck_letters(
                found[1], called=found[0][len(found[1])] == "("
            )
            before = line[:at].rstrip()
            stuck = at == len(before) and line[at - 1] not in "(,=:+-~/$[`"
            if re.search(r"[\w)]\*$", before):
                return []  # a product, whose first factor cannot be told from the output
            if before and (stuck or re.search(r"[\d*.]$", before)):
                pieces = self.run(rest[at:], start + at, sure=False)
                if pieces:
                    return pieces
        return []

    def _stuck_letters(self, name: str, *, called: bool) -> int:
        """Count the letters at the start of a name that are the end of another word."""
        for cut in range(len(name)):
            tail = name[cut:]
            known = self._uses[tail] > (cut == 0) or (called and self._is_function(tail))
            if known and (cut == 0 or len(tail) > 2 or not called) and _NAME.fullmatch(tail):
                return cut
        return 0


def glued_prose(line: str) -> int:
    """Return where a sentence begins that is stuck to a line of output, or the line's length."""
    found = _GLUE.search(line)
    wordy = found and len(re.findall(r"[a-z]{2,} ", line[found.end() :])) >= 3
    return found.end() if found and wordy else len(line)


def _calls(node: Node) -> bool:
    return any(isinstance(part, Call) and part.name[:1].isalpha() for part in walk(node))


def _is_row(node: Call) -> bool:
    """``log(x)  -0.2`` is a row of a table."""
    return node.name == "-" and any(isinstance(last, Constant) for last in node.operands[-1:])
