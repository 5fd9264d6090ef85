"""Sorts the lines of a document's regions into code, output and prose."""

import re
from collections.abc import Callable, Sequence

from modsel.transcripts.documents.document import Kind, Piece, Region
from modsel.transcripts.documents.statements import (
    ASSIGNMENT,
    NAME,
    WINDOW,
    Statements,
    glued_prose,
)

# Web editors prettify these; each stands for one character, so offsets hold.
_PLAIN = str.maketrans("“”″‘’′−–‐‑∼˜ˆ∗\u00a0\u2009\u202f\u200b", "\"\"\"'''----~~^*    ")
_MARKER = re.compile(r"[ \t]*(?:#R?>|##(?![#\w])|##(?=\S+ +[-\d]))")
_INNER_MARKER = re.compile(r"(?<![#`])(?:##(?= |$)|#> )")
_EMPTY_AND_GLUED = re.compile(rf"##(?={NAME}(?:[($]|::| <- )|[A-Z][a-z]* [a-z]+ [a-z])")
_PROMPT = re.compile(r"^[ \t]*R?>(?: |$|(?=[A-Za-z]))", re.MULTILINE)
_INNER_PROMPT = re.compile(rf"(?<![|%#-])> (?={NAME}(?:\(|\S{{0,80}} *<- |\$))")
# The next prompt, or output that has run on and would parse as a subscript or a call.
_END_OF_INPUT = re.compile(r"\n[ \t]*R?> | \[1\] |(?<=\))\[1\] \d|(?<=\)) ?\(Intercept\)")
_CONTINUATION = re.compile(r"\n[ \t]*\+|(?<=[,(] )\+(?= )")
_REMARK = re.compile(r"[ \t;]*(?:#(?![#>])[^\n]*?(?=##|#>|$)|[ \t]##.*$)?", re.MULTILINE)
_MAY_ASSIGN = re.compile(r"<-|->|^\s*\S+ *=")
# A row with bars, or the whole of one of Pandoc's simple tables.
_TABLE = re.compile(r"[ \t]*+\|.*|.{0,500}+\n-{2,}+(?: +-{2,}+)++ *(?:\n.+)+")
_LINE = re.compile(r".+")
_NUMBERED = re.compile(r"[ \t]*## +(?:\[1\]|[-\d])")


class Scanner:
    """Collects the ``pieces`` of a document."""

    def __init__(self, regions: Sequence[Region], is_function: Callable[[str], bool]) -> None:
        regions = [region._replace(text=region.text.translate(_PLAIN)) for region in regions]
        self.pieces: list[Piece] = []
        self._statements = Statements("\n".join(region.text for region in regions), is_function)
        self._fenced = len(regions) > 1
        #: Where output has blocks of its own, ``##`` among the code starts a comment.
        self._output_apart = any(
            "\n#>" in region.text
            or region.kind == "output"
            or (region.kind == "verbatim" and _MARKER.match(region.text.lstrip()))
            for region in regions
        )
        self._labelled = any(region.kind == "r" for region in regions)
        for region in regions:
            self.pieces.append(Piece("foreign" if region.kind == "foreign" else "break", 0))
            if region.kind != "foreign":
                self._scan(region)

    def _scan(self, region: Region) -> None:
        self._kind, self._start, self._text = region
        if self._kind == "output":
            for line in _LINE.finditer(self._text):
                self._add("output", *line.span())
            return
        self._one_line = len(_INNER_PROMPT.findall(self._text)) > self._text.count("\n") + 1
        self._console = any(map(self._is_prompt, _PROMPT.finditer(self._text)))
        self._all_output = self._kind == "verbatim" and not self._console and self._is_output()
        at = 0
        while at < len(self._text):
            end = self._text.find("\n", at)
            end = len(self._text) if end < 0 else end
            at = self._line(at, end) if self._text[at:end].strip() else end + 1

    def _is_prompt(self, prompt: re.Match[str]) -> bool:
        """In running text, ``>`` may also begin a quotation."""
        if self._kind != "text":
            return not self._text[: prompt.start()].strip() or self._typed(prompt.end(), 2) != []
        return any(map(self._statements.is_code, self._typed(prompt.end(), 1)))

    def _is_output(self) -> bool:
        """Tell whether an unlabelled block holds no code."""
        body = re.sub(r"(?m)^[ \t]*#.*", "", self._text).lstrip()
        if not body or ASSIGNMENT.match(body):
            return False
        first = self._statements.run(body, 0, sure=False)
        return not first or (self._labelled and "(" not in first[0].text)

    def _add(self, kind: Kind, start: int, end: int) -> None:
        self.pieces.append(Piece(kind, self._start + start, self._text[start:end]))

    def _add_code(self, pieces: list[Piece]) -> int:
        """Keep the statements, and return the offset after them and any remark on their line."""
        self.pieces += pieces
        end = pieces[-1].start - self._start + len(pieces[-1].text)
        glued = _MARKER.match(self._text, end) and self._kind == "text"
        remark = None if glued else _REMARK.match(self._text, end)
        return remark.end() if remark else end

    def _line(self, at: int, end: int) -> int:
        """Classify the text from ``at``, to the line's end at most unless it is code."""
        text = self._text
        pasted = self._kind == "text" and self.pieces[-1].kind == "output"
        if pasted and (empty := _EMPTY_AND_GLUED.match(text, at)):
            return empty.end()
        if marker := _MARKER.match(text, at):
            return self._marked(at, marker.end(), end)
        if self._console and (prompt := _PROMPT.match(text[at:end])):
            return self._prompted(at + prompt.end(), end)
        if self._all_output:
            self._add("output", at, end)
            return end + 1
        if self._kind == "text" and (table := _TABLE.match(text, at)):
            for row in _LINE.finditer(text, at, table.end()):
                self._add("row", *row.span())
            return table.end() + 1
        heading = self._kind == "text" and self._fenced
        if text[at:end].lstrip().startswith("#") and not (heading or self._console):
            self._add("comment", text.index("#", at) + 1, end)
            return end + 1
        sure = self._kind == "r" and not self._console
        assignment = ASSIGNMENT.match(text, at)
        # If the document marks its code with prompts or blocks, an unmarked line counts as code
        # only if it is an assignment.
        marked_elsewhere = self._console or (self._kind == "text" and self._labelled)
        if sure or assignment or not (marked_elsewhere or self._after_call()):
            if code := self._statements.run(text[at : at + WINDOW], self._start + at, sure=sure):
                return self._add_code(code)
            if sure or assignment:
                self._add("code" if _MAY_ASSIGN.search(text[at:end]) else "comment", at, end)
                return end + 1
        return self._rest("text" if self._kind == "text" else "output", at, end)

    def _after_call(self) -> bool:
        """The call that a printout echoes is not a statement."""
        last = self.pieces[-1]
        return last.kind != "code" and last.text.strip() == "Call:"

    def _marked(self, at: int, start: int, end: int) -> int:
        """Classify a line that begins with ``##`` or ``#>``."""
        hashes = self._text[start - 1] == "#"
        if hashes and self._kind == "r" and self._output_apart:
            self._add("comment", start, end)
            return end + 1
        if hashes and self._kind == "text" and self._fenced and self._is_heading(at, end):
            self._add("text", at, end)
            return end + 1
        return self._rest("output", start, end)

    def _is_heading(self, at: int, end: int) -> bool:
        last = self.pieces[-1]
        follows = last.kind == "output" and last.start + len(last.text) + 1 == self._start + at
        beside_output = follows or self._text.startswith("## ", end + 1)
        return self._text[at] == "#" and not beside_output and not _NUMBERED.match(self._text, at)

    def _rest(self, kind: Kind, start: int, end: int) -> int:
        """Keep output or prose, up to whatever has been stuck to it."""
        text = self._text
        prompt = _INNER_PROMPT.search(text, start, end) if self._console else None
        if prompt and self._typed(prompt.end(), 1):
            self._add(kind, start, prompt.start())
            return self._prompted(prompt.end(), end)
        if self._kind != "text":
            self._add(kind, start, end)
            return end + 1
        marker = None if self._fenced else _INNER_MARKER.search(text, start + 1, end)
        stop = marker.start() if marker else end
        line, code = text[start:stop], []
        last = marker is not None or not _MARKER.match(text, end + 1)
        if last and (kind == "output" or marker) and "formula =" not in line:
            code = self._statements.glued_code(
                line, text[start : start + WINDOW], self._start + start
            )
            line = line[: code[0].start - self._start - start] if code else line
        cut = start + (glued_prose(line) if last and kind == "output" else len(line))
        self._add(kind, start, cut)
        if cut < start + len(line):
            self._add("text", cut, start + len(line))
        return self._add_code(code) if code else stop

    def _typed(self, at: int, most: int | None = None) -> list[Piece]:
        """Read the statements typed at a prompt, with any ``+`` lines that continue them."""
        following = _END_OF_INPUT.search(self._text, at, at + WINDOW)
        typed = self._text[at : following.start() if following else at + WINDOW]
        for prompt in _INNER_PROMPT.finditer(typed) if self._one_line else ():
            # Outside brackets, this is the next prompt and not a comparison.
            before = typed[: prompt.start()]
            if sum(map(before.count, "([")) == sum(map(before.count, ")]")):
                typed = before
                break
        typed = _CONTINUATION.sub(lambda plus: plus[0][:-1] + " ", typed)
        pieces: list[Piece] = []
        done = 0
        while len(pieces) != most and typed[done:].partition("\n")[0].strip()[:1] not in "#":
            piece = self._statements.parse(typed[done:], self._start + at + done)
            if piece is None:
                break
            pieces.append(piece)
            semicolon = re.compile(r"[ \t]*;").match(typed, done + len(piece.text))
            if semicolon is None:
                break
            done = semicolon.end()
        return pieces

    def _prompted(self, at: int, end: int) -> int:
        typed = self._typed(at)
        line = self._text[at:end].strip()
        if typed and self._kind == "text" and not self._statements.is_code(typed[0]):
            typed = typed if typed[0].text.strip() == line else []
        if typed:
            self.pieces.append(Piece("break", 0))
            return self._add_code(typed)
        if line[:1] not in "#":
            quotation = self._kind == "text" and not ASSIGNMENT.match(line)
            self.pieces.append(Piece("break", 0))
            self._add("text" if quotation else "code", at, end)
        return end + 1
