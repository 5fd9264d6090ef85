"""Decides which recomputed values a figure in prose is about, without looking at the figure.

A figure is tied to the model that its sentence names, or else to the code and output beside it. A
test or a term that the sentence names narrows the choice.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from modsel.transcripts.comparing.claims import Claim
from modsel.transcripts.comparing.descriptions import (
    lists_terms,
    of_mentioned_terms,
    with_listed_terms,
)
from modsel.transcripts.comparing.evidence import Evidence
from modsel.transcripts.comparing.subjects import likely_subject, subject
from modsel.transcripts.documents.document import Piece
from modsel.transcripts.findings import Statistic

#: What prose calls a test, and the functions that make it.
_TESTS = {
    r"anova|analysis of (?:variance|deviance)|likelihood[- ]ratio|LRT|partial F": (
        r"[Aa]nova|aov|drop1|add1|lrtest"
    ),
    r"(?:Welch|paired|(?:one|two)-sample)\S* t[- ]test": r"t\.test",
    r"Shapiro": r"shapiro\.test",
    r"Wilcoxon|Whitney": r"wilcox\.test",
    r"Kruskal": r"kruskal\.test",
    r"Fisher'?s? exact": r"fisher\.test",
    r"Tukey": r"TukeyHSD|emmeans|pairs",
}
_ANNOUNCES = re.compile(r"(?i):\s*$|\b(?:(?<=[nes] )below(?! *[\d.])|following|as follows)\b")
_RECALLS = re.compile(
    r"(?i)\b(?:earlier|previous\w*|before|original\w*|(?<=the )first|initial\w*|recall)\b"
)
#: A figure is not beside output that has so many lines of prose, or runs of code, after it.
_MOST_LINES = 25
_MOST_RUNS = 3
_MOST_LINES_AHEAD = 3


@dataclass(frozen=True, slots=True)
class Tie:
    """The statistics that a claim may be about, and the statements that they come from."""

    statistics: Sequence[Statistic] = ()
    statements: Sequence[Evidence] = ()
    #: Whether the sentence says whose figure it is, so that nothing else could excuse it.
    firm: bool = False
    #: Whether the sentence names a model for it, even if only the order of the words says which.
    named: bool = False
    #: Whether the claim is tied only to output below that it does not announce, or past a heading.
    loose: bool = False
    #: The term, or the row of a table, that the sentence names.
    term: str = ""
    #: Why there are no statistics, if there are none.
    reason: str = ""


def of_kind(claim: Claim, statistics: Iterable[Statistic]) -> list[Statistic]:
    """Keep the statistics that the claim's word stands for."""
    kinds = {claim.kind, "extractAIC"} if claim.kind == "AIC" else {claim.kind}
    # Authors call what they see an AIC or a BIC, whichever criterion the output has.
    seen = {"AIC": "AICc", "BIC": "extractAIC"}.get(claim.kind)
    return [
        s
        for s in statistics
        if math.isfinite(s.value) and (s.kind in kinds or (s.shown and s.kind == seen))
    ]


def statistics_of(statements: Iterable[Evidence]) -> list[Statistic]:
    return [s for statement in statements for s in (*statement.shown, *statement.computed())]


class Ties:
    """Ties the claims of one document."""

    def __init__(self, statements: Sequence[Evidence], prose: Sequence[Piece]) -> None:
        self.statements = statements
        self._prose = [p.start for p in prose if re.search(r"[^\W\d]{2} +[^\W\d]+ +\w", p.text)]
        self._headings = [p.start for p in prose if re.match(r"#+ ", p.text)]
        #: The statements, in runs that no prose interrupts.
        self._runs: list[Sequence[Evidence]] = [
            list(run) for _, run in groupby(statements, lambda s: bisect_left(self._prose, s.start))
        ]
        self._starts = [run[0].start for run in self._runs]
        self._models = [statement for statement in statements if statement.name]
        self._names = {model.name for model in self._models}
        self._aliases = _aliases(self._models)

    def tie(self, claim: Claim) -> Tie:
        # In "3.1 and 4.2 for m1 and m2, respectively", no name belongs to the figure beside it.
        in_order = claim.turn[1] > 1 and "respectively" in claim.sentence and not claim.name
        if in_order:
            tie = self._by_word_order(claim)
        elif name := subject(claim, self._names):
            tie = self._to_model(claim, name)
        elif alias := subject(claim, self._aliases, any_case=True):
            # A table of tests numbers its models too, in an order of its own.
            tie = self._to_model(claim, self._aliases[alias])
            tested = any("anova(" in statement.code for statement in tie.statements)
            tie = replace(tie, firm=tie.firm and not tested)
        else:
            tie = self._by_terms(claim) or self._by_word_order(claim)
        terms = {s.term for s in tie.statistics if s.term and not s.term.isdigit()}
        if not in_order and (term := subject(claim, terms, any_case=True)):
            own = [s for s in tie.statistics if s.term == term]
            return replace(tie, statistics=own, term=term)
        if claim.kind in ("p-value", "VIF") and not claim.side:
            meant = of_mentioned_terms(claim, tie.statistics, self._names)
            return replace(tie, statistics=meant, firm=tie.firm and meant == tie.statistics)
        return tie

    def following(self, claim: Claim, lines_between: int = 0) -> Sequence[Evidence]:
        """Return the run of code that comes straight after the claim's paragraph."""
        at = bisect_right(self._starts, claim.span[0])
        if at == len(self._runs) or _between(self._headings, claim.end, self._starts[at]):
            return []
        adjoins = _between(self._prose, claim.end, self._starts[at]) <= lines_between
        return self._runs[at] if adjoins else []

    def _by_terms(self, claim: Claim) -> Tie | None:
        if claim.kind in ("p-value", "VIF") or not lists_terms(claim):
            return None
        near = [s for s in self.statements if s.start < claim.span[0]]
        near += self.following(claim, _MOST_LINES_AHEAD)
        if not (own := with_listed_terms(claim, of_kind(claim, statistics_of(near)))):
            return None
        sources = [s for s in near if any(statistic in own for statistic in s.computed())]
        return Tie(own, sources, named=True)

    def _by_word_order(self, claim: Claim) -> Tie:
        # A test compares models, so its p-value is no more one model's than the other's.
        name, contrasted = likely_subject(claim, self._names if claim.kind != "p-value" else ())
        if name:
            return replace(self._to_model(claim, name), firm=False)
        tie = self._to_neighbours(claim)
        theirs = {s.value for name in contrasted for s in self._to_model(claim, name).statistics}
        rest = [s for s in tie.statistics if s.value not in theirs]
        return replace(tie, statistics=rest) if rest else tie

    def _to_model(self, claim: Claim, name: str) -> Tie:
        made = [model for model in self._models if model.name == name]
        earlier = [model for model in made if model.start < claim.span[0]]
        ahead = [model for model in self.following(claim) if model in made]
        announced = ahead if _ANNOUNCES.search(claim.sentence) else []
        model = (announced or earlier[-1:] or made)[0]
        if model.failure:
            return Tie(reason=model.failure)
        end = next((other.start for other in made if other.start > model.start), math.inf)
        mentions = re.compile(rf"(?<![\w.]){re.escape(name)}(?![\w.])")
        users = [
            s for s in self.statements if model.start < s.start < end and mentions.search(s.code)
        ]
        found = list(model.computed())
        for user in users:
            if claim.kind == "p-value" and not user.name:
                found += [s for s in statistics_of([user]) if s.shown or s.tested]
            found += [replace(s, term="", owner=f"`{name}`") for s in user.shown if s.term == name]
        own = of_kind(claim, found)
        if tested := _from_test(claim, [model, *users]):
            own = tested
        reason = f"the {claim.kind} of `{name}` is not recomputed"
        return Tie(own, [model, *users], claim.kind != "p-value", named=True, reason=reason)

    def _to_neighbours(self, claim: Claim) -> Tie:
        at = bisect_right(self._starts, claim.span[0])
        runs: list[Sequence[Evidence]] = []
        for run in self._runs[max(0, at - _MOST_RUNS) : at][::-1]:
            between = (run[-1].start, claim.span[0])
            if _between(self._headings, *between) or _between(self._prose, *between) > _MOST_LINES:
                break
            runs.append(run)
        if _ANNOUNCES.search(claim.sentence):
            runs.insert(0, self.following(claim))
        test = _test_named(claim)
        passed: list[Evidence] = []
        for run in runs:
            passed += run
            if tested := _from_test(claim, run):
                alone = len({s.value for s in tested}) == 1 and run is runs[0]
                return Tie(tested, passed, alone and not _RECALLS.search(claim.sentence))
            found = of_kind(claim, statistics_of(run))
            if test:  # the overall F test of a summary is an analysis of variance too
                found = [s for s in found if "aov" in test and not s.term and not s.tested]
            if found:
                return Tie(found, passed)
            if blocked := next((s for s in run if s.failure and (s.blind or s.findings)), None):
                return Tie(statements=passed, reason=blocked.failure)
        # If the document has only one model, a figure must be that model's, unless it is a p-value,
        # which may come from any test.
        only = len(self._models) == 1 and self._models[0].start < claim.span[0]
        if only and claim.kind != "p-value":
            return replace(self._to_model(claim, self._models[0].name), firm=False)
        # A heading such as "Interpretation" may part a model from what is said about it.
        above = self._runs[at - 1] if at and claim.kind != "p-value" else []
        for run in (self.following(claim, _MOST_LINES_AHEAD), above):
            if found := _from_test(claim, run) if test else of_kind(claim, statistics_of(run)):
                return Tie(found, run, loose=True)
        return Tie(reason=f"it names no model, and no recomputed {claim.kind} stands beside it")


def _aliases(models: Sequence[Evidence]) -> dict[str, str]:
    """Map "model 2" and "y ~ x" to the name of the one model that has that number or formula."""
    owners = defaultdict(set)
    for model in models:
        for number in re.findall(r"^\D+(\d+)$", model.name):
            owners[f"model {number}"].add(model.name)
        for formula in re.findall(r"[\w.]+ ~ [^,()]+(?=,)", model.code):
            owners[formula].add(model.name)
    return {alias: names.pop() for alias, names in owners.items() if len(names) == 1}


def _between(offsets: Sequence[int], start: int, end: int) -> int:
    return bisect_left(offsets, end) - bisect_left(offsets, start)


def _test_named(claim: Claim) -> str:
    """Return a pattern for the functions of the test that a p-value's sentence names."""
    named = [code for words, code in _TESTS.items() if re.search(words, claim.sentence, re.I)]
    return "|".join(named) if claim.kind == "p-value" else ""


def _from_test(claim: Claim, statements: Sequence[Evidence]) -> list[Statistic]:
    test = _test_named(claim)
    makers = [s for s in statements if test and re.search(rf"\b(?:{test})\(", s.code)]
    return of_kind(claim, (s for s in statistics_of(makers) if s.shown or s.tested))
