"""Judges the output that follows one chunk of code."""

import math
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from textwrap import shorten

from modsel.transcripts.comparing.alignment import Aligner, agreeing
from modsel.transcripts.comparing.evidence import kind_of
from modsel.transcripts.comparing.pairing import Alignment
from modsel.transcripts.comparing.printouts import Printout, Sentence
from modsel.transcripts.comparing.rounding import Printed, agrees, is_slip
from modsel.transcripts.comparing.tokens import Token, tokenize
from modsel.transcripts.comparing.verdicts import FOREIGN, verdicts
from modsel.transcripts.documents.document import Document, Piece
from modsel.transcripts.findings import Finding, Statistic

_MOST_OCCURRENCES = 50
_LITTLE_WORDS = re.compile(
    r"(?i)\b(?:the|an?|is|are|was|were|has|have|we|our|this|its?|for|that)\b"
)

Placed = list[tuple[Printout, Alignment]]


@dataclass(frozen=True, slots=True)
class Unreplayed:
    """A statement that may have printed something, and why that is not known."""

    reason: str
    #: Whether it is the kind of statement that prints nothing.
    silent: bool = False
    statement: Piece | None = None


class Output:
    """The lines after a chunk: their ``findings``, and those of them that are ``prose``.

    Each finding, and each statistic that is ``shown``, comes with the statement that printed it.
    The lines are ``adrift`` if they may belong to other code.
    """

    def __init__(
        self,
        document: Document,
        lines: Sequence[Piece],
        expected: Sequence[Printout | Unreplayed],
        statistics: Callable[[], Sequence[Statistic]],
        *,
        adrift: bool = False,
    ) -> None:
        self._document, self._lines, self._statistics = document, lines, statistics
        certain = any(line.kind == "output" for line in lines)
        # Where some lines are marked as output, the unmarked lines round them are prose.
        candidates = [line for line in lines if line.kind == "output"] if certain else list(lines)
        self._tokens = tokenize(candidates)
        self._aligner = Aligner(self._tokens)
        placed = self._place(expected)
        late = certain and lines[0].kind == "text" and not lines[0].text.lstrip().startswith("![")
        if late or adrift:
            # After some prose, this may be the output of code that is not shown.
            for _, found in placed:
                found.weak = True
        if not certain:
            placed = [entry for entry in placed if self._is_pasted_output(entry[1])]
        self.findings: list[tuple[Piece | None, Finding]] = []
        self.shown: list[tuple[Piece, Statistic]] = []
        for printout, found in placed:
            self._judge(printout, found)
        covered = {at for _, found in placed for span in found.spans for at in span}
        used = {candidates[self._tokens[at].line].start for at in covered}
        covered -= {at for _, found in placed for at in found.loose}
        starts, gaps = _gaps(expected, placed)
        awaited = [entry for entry in expected if not getattr(entry, "silent", False)]
        unexplained = len(placed) < len(awaited) and not document.marks_output
        tabular = {
            at
            for at, line in enumerate(candidates)
            if certain
            or ((awaited or line.text.startswith("[1]")) and is_output(line, likely=unexplained))
        }
        for at, token in enumerate(self._tokens):
            incidental = token.incidental or token.cut or document.text.startswith("%", token.end)
            if (
                token.kind == "number"
                and token.line in tabular
                and not (incidental or at in covered)
            ):
                gap = gaps[bisect_right(starts, at)]
                self.findings.append((gap.statement, self._finding(token, gap.reason)))
        used |= {candidates[i].start for i in tabular}
        self.prose = [line for line in lines if line.kind == "text" and line.start not in used]

    def _align(self, printout: Printout, start: int, stop: int) -> Alignment:
        options = [
            self._aligner.align(shapes, start, stop, printout.anchored)
            for shapes in (printout.shapes, *printout.variants)
        ]
        best = max(
            options,
            key=lambda found: (
                agreeing(found, self._tokens),
                -found.foreign,
                sum(map(len, found.spans)),
            ),
        )
        # Versions of R break a tie in rounding differently, so each cell may follow any of them.
        for other in (option for option in options if option is not best):
            figures = {pair.at: pair.figure for pair in other.pairs}
            for index, pair in enumerate(best.pairs):
                text, figure = self._tokens[pair.at].text, figures.get(pair.at, pair.figure)
                close = Printed.read(text).covers(pair.figure.value, units=1)
                if close and agrees(text, figure) and not agrees(text, pair.figure):
                    best.pairs[index] = pair._replace(figure=figure)
        return best

    def _place(self, expected: Sequence[Printout | Unreplayed]) -> Placed:
        """Decide where each printout stands."""
        printouts = [entry for entry in expected if isinstance(entry, Printout)]
        placed: Placed = []
        at, missing = 0, 0
        for printout in printouts:
            found = self._align(printout, at, len(self._tokens))
            if found.spans:
                placed.append((printout, found))
                at = found.spans[-1].stop
            missing += not found.spans and not printout.anchored
        if len(expected) == 1 or not (missing or len(printouts) < len(expected)):
            return placed
        leading = [] if missing else self._leading(expected, placed)
        start = leading[-1][1].spans[-1].stop if leading else 0
        # Some output is missing, or comes from code that is not replayed, so order alone cannot
        # place the printouts. Each takes the place where most of its numbers agree.
        placed, stop = [], len(self._tokens)
        for printout in reversed(printouts[len(leading) :]):
            options = list(self._occurrences(printout, start, stop))
            if not options:
                continue
            found = max(reversed(options), key=self._likeness)
            after = self._tokens[found.spans[-1].stop :]
            last = printout is expected[-1] and not any(t.kind == "number" for t in after)
            found.weak |= not (last or printout.anchored)
            placed.append((printout, found))
            stop = found.spans[0].start
        return leading + placed[::-1]

    def _leading(self, expected: Sequence[Printout | Unreplayed], placed: Placed) -> Placed:
        """Return the printouts that open the output, up to a statement that was not replayed."""
        leading: Placed = []
        at = 0
        awaited = (entry for entry in expected if not getattr(entry, "silent", False))
        for entry, (printout, found) in zip(awaited, placed, strict=False):
            skipped = self._tokens[at : found.spans[0].start]
            if entry is not printout or any(t.is_value and not t.incidental for t in skipped):
                break
            leading.append((printout, found))
            at = found.spans[-1].stop
        return leading

    def _likeness(self, found: Alignment) -> tuple[int, int]:
        slips = (is_slip(self._tokens[pair.at].text, pair.figure.value) for pair in found.pairs)
        return agreeing(found, self._tokens), sum(slips)

    def _occurrences(self, printout: Printout, at: int, stop: int) -> Iterator[Alignment]:
        for _ in range(_MOST_OCCURRENCES):
            found = self._align(printout, at, stop)
            if not found.spans:
                return
            yield found
            at = found.spans[-1].stop

    def _is_pasted_output(self, found: Alignment) -> bool:
        """Tell whether unmarked lines are laid out as output, and not sentences that quote it."""
        laid_out = any(not isinstance(pair.shape, Sentence) for pair in found.pairs)
        at_once = found.spans[0].start == 0
        return laid_out or at_once or len(found.pairs) > 3 or len(found.spans) > 1

    def _judge(self, printout: Printout, found: Alignment) -> None:
        statement = printout.statement
        assert statement is not None
        line = self._document.line_at(statement.start)
        owner = f"`{shorten(statement.text, 60, placeholder=' …')}` (line {line})"
        for pair, status, reason, tolerance in verdicts(
            printout, found, self._tokens, self._statistics
        ):
            token, figure = self._tokens[pair.at], pair.figure
            cell = ", ".join(filter(None, [figure.label, figure.column]))
            finding = replace(self._finding(token, reason), cell=cell)
            if status != "unchecked":
                value = figure.value if math.isfinite(figure.value) else None
                finding = replace(
                    finding, status=status, recomputed=value, owner=owner, tolerance=tolerance
                )
                if kind := kind_of(figure.label, figure.column, statement.text):
                    named = figure.column or not kind_of(figure.label, "")
                    term = figure.label if named and not figure.label.isdigit() else ""
                    right = status == "match" and token.text[0] != "<"
                    text = token.text if right else f"{figure.value:.15g}"
                    whose = f"`{term}` in {owner}" if term else owner
                    shown = Statistic(kind, figure.value, whose, term, text, line=line)
                    self.shown += [(statement, shown)] * (value is not None)
            self.findings.append((statement, finding))

    def _finding(self, token: Token, reason: str) -> Finding:
        return Finding(
            line=self._document.line_at(token.start),
            place=self._document.place_at(token.start),
            status="unchecked",
            printed=token.text,
            reason=reason,
            span=(token.start, token.end),
        )


def _gaps(
    expected: Sequence[Printout | Unreplayed], placed: Placed
) -> tuple[list[int], list[Unreplayed]]:
    """Return where each printout starts, and what explains stray numbers before and after each."""
    alignments = {id(printout): found for printout, found in placed}
    stretches: list[list[Printout | Unreplayed]] = [[]]
    for entry in expected:
        stretches += [[]] * (id(entry) in alignments)
        stretches[-1] = [*stretches[-1], entry]

    def explain(entries: Sequence[Printout | Unreplayed]) -> Unreplayed | None:
        failures = [entry for entry in entries if isinstance(entry, Unreplayed)]
        return min(failures, key=lambda failure: failure.silent, default=None)

    gaps = []
    for stretch in stretches:
        printouts = [entry for entry in stretch or expected if isinstance(entry, Printout)]
        found = [alignments.get(id(printout)) for printout in printouts]
        reason = "this part is not recomputed" if printouts else "no code that is shown prints this"
        if any(alignment is None or alignment.foreign for alignment in found):
            reason = FOREIGN
        reason = next((printout.doubt for printout in printouts if printout.doubt), reason)
        own = Unreplayed(reason, statement=printouts[-1].statement if printouts else None)
        gaps.append(explain(stretch) or explain(expected) or own)
    return [found.spans[0].start for _, found in placed], gaps


def is_output(line: Piece, *, likely: bool) -> bool:
    """Tell whether an unmarked line after code is output, by how little it is like a sentence."""
    if line.kind != "text" or re.search(r"[|\\]|^\s*[#*!<]", line.text.replace("Pr(>|", "")):
        return False
    if likely and not _LITTLE_WORDS.search(line.text):
        return True
    tokens = tokenize([line])
    return 2 * sum(token.kind != "word" for token in tokens) > len(tokens)
