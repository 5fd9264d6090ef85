"""Judges each figure that prose quotes against the recomputed values that it is tied to."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace

from modsel.transcripts.comparing.claims import Claim, find_claims
from modsel.transcripts.comparing.descriptions import mention
from modsel.transcripts.comparing.evidence import Evidence
from modsel.transcripts.comparing.rounding import Printed, differs_by_one_digit, is_slip, like
from modsel.transcripts.comparing.ties import Tie, Ties, of_kind, statistics_of
from modsel.transcripts.documents.document import Document, Piece
from modsel.transcripts.findings import Finding, Statistic

#: Prose may announce what code this much further on will show.
_CHARACTERS_AHEAD = 500
#: A figure is looked for among so many statements before and after it.
_STATEMENTS_AROUND = 200

_DESCRIBED = "it agrees with one of several models beside it, and the sentence names none of them"
_EXTREME = re.compile(r"(?i)\b(?:(?P<low>lowest|smallest)|(?P<best>best|better)|highest|largest)\b")
_DESCRIBES = re.compile(
    r"(?i)\b(?:first|second|third|last|former|latter|other|full|reduced|null|simple\w*|complex"
    r"|larger|smaller|without|adding|dropping|removing|from [-\d.]+ to"
    r"|model (?:with|that|including)|worse|worst|preferred|\w+-\w+ model)\b"
)


def judge_prose(
    document: Document, prose: Sequence[Piece], statements: Sequence[Evidence]
) -> Iterator[Finding]:
    """Yield a finding for each claim in the lines of prose."""
    ties = Ties(statements, prose)
    code = "\n".join(statement.code for statement in statements)
    for claim in find_claims(prose, document.text, code):
        finding = Finding(
            line=document.line_at(claim.span[0]),
            place=document.place_at(claim.span[0]),
            status="unchecked",
            printed=document.text[slice(*claim.span)],
            cell=f"{claim.kind} in the text",
            source="prose",
            span=claim.span,
        )
        tie = ties.tie(claim)
        if not claim.side:
            yield _judge_value(finding, claim, tie, ties)
        elif shown := [s for s in tie.statistics if s.shown and not tie.loose]:
            # With no output to refer to, a bound is as likely to be a threshold as a result.
            yield _judge_bound(finding, claim, replace(tie, statistics=shown))


def _whose(statistic: Statistic) -> str:
    kind = "AIC" if statistic.kind == "extractAIC" and statistic.shown else statistic.kind
    return f"the {kind} of {statistic.owner}"


def _matched(finding: Finding, statistic: Statistic) -> Finding:
    return replace(finding, status="match", recomputed=statistic.value, owner=_whose(statistic))


def _mismatched(finding: Finding, statistic: Statistic, reason: str) -> Finding:
    return replace(_matched(finding, statistic), status="mismatch", reason=reason)


def _judge_bound(finding: Finding, claim: Claim, tie: Tie) -> Finding:
    """Judge "p is below 0.05", which is about every p-value that it is tied to, or about one."""
    bound = float(claim.number)
    tested = [s for s in tie.statistics if s.term != "(Intercept)"] or tie.statistics
    if hidden := next((s for s in tie.statements if s.failure and (s.blind or s.findings)), None):
        return replace(finding, reason=hidden.failure)

    def holds(statistic: Statistic) -> bool:
        return statistic.value <= bound if claim.side == "below" else statistic.value >= bound

    nearest = min(tested, key=lambda s: abs(s.value - bound))
    if all(map(holds, tested)):
        return _matched(finding, nearest)
    if any(map(holds, tie.statistics)):
        return replace(finding, reason="it does not say which of the p-values beside it is meant")
    if suspicion := _suspicion(tie):
        return replace(finding, reason=suspicion)
    reason = f"{_whose(nearest)} is {nearest.value:.4g}, which is not {claim.side} it"
    return _mismatched(finding, nearest, reason)


def _judge_value(finding: Finding, claim: Claim, tie: Tie, ties: Ties) -> Finding:
    quoted = Printed.read(claim.number)
    if claim.approximate:
        quoted = replace(quoted, unit=max(2 * quoted.unit, abs(quoted.value) / 50))

    def agreeing(statistics: Sequence[Statistic]) -> Statistic | None:
        # An author rounds what was printed, which is already rounded.
        fitting = (s for s in statistics if quoted.covers(s.value) or _rounds(s.shown, quoted))
        return min(fitting, key=lambda s: abs(s.value - quoted.value), default=None)

    # If the sentence names the figure's owner, no other statement can be its source.
    sources = [] if tie.firm else ties.statements
    repeated, near = _repeats(quoted, sources), _repeats(quoted, sources and tie.statements)
    # A number of one or two digits may agree by chance when there are several values to choose
    # from.
    choices = len({s.value for s in tie.statistics})
    by_chance = quoted.digits < 3 and (near or (tie.loose and choices > 2))
    if (own := agreeing(tie.statistics)) and not by_chance:
        if _could_be_swapped(claim, tie, own):
            return replace(finding, reason=_DESCRIBED)
        return _matched(finding, own)
    if repeated:
        line = (near or repeated)[-1].line
        return replace(finding, reason=f"it quotes line {line}, which is unchecked")
    if not tie.statistics:
        return replace(finding, reason=tie.reason)
    if tie.loose and (own or not any(_one_digit_off(claim, s) for s in tie.statistics)):
        return replace(finding, reason="it names no model, and stands apart from the output")
    in_view = [s for s in _around(claim, sources) if s.start < claim.span[0]]
    in_view += [] if tie.firm else ties.following(claim)
    other = agreeing(of_kind(claim, statistics_of(in_view)))
    if other and (not tie.term or other.term in (tie.term, "")):
        reason = f"it agrees with {_whose(other)}, but the sentence does not name that"
        return replace(finding, reason=reason)
    excuse = _suspicion(tie) or _excuse(claim, quoted, tie)
    slipped = any(is_slip(claim.number, s.value) for s in tie.statistics)
    if excuse := excuse or _other_source(claim, quoted, [] if slipped else sources):
        return replace(finding, reason=excuse)
    # Report the value that differs by one digit, if there is one, and otherwise the latest output.
    meant = min(
        tie.statistics,
        key=lambda s: (not is_slip(claim.number, s.value), -s.line, abs(s.value - quoted.value)),
    )
    reason = f"{_whose(meant)} is {like(claim.number, meant.value)}"
    rivals = statistics_of(_around(claim, ties.statements)) if quoted.digits > 2 else []
    same = [s for s in rivals if s.owner == meant.owner]
    if other := agreeing(same) or agreeing(of_kind(claim, rivals)):
        reason += f"; this is {_whose(other)}"
    return _mismatched(finding, meant, reason)


def _could_be_swapped(claim: Claim, tie: Tie, own: Statistic) -> bool:
    """Tell whether the sentence singles out one of several models in words that tie it to none."""
    values = {s.value for s in tie.statistics if s.kind == own.kind}
    if tie.firm or tie.named or tie.term or claim.kind in ("p-value", "VIF") or len(values) < 2:
        return False
    if claim.turn[1] == 1 and (extreme := _EXTREME.search(claim.sentence)):
        lowest = bool(extreme["low"] or (extreme["best"] and "IC" in claim.kind))
        return own.value != (min if lowest else max)(values)
    # "From" and "to" follow the order in which the models were made.
    ordered = sorted((s for s in tie.statistics if s.kind == own.kind), key=lambda s: s.line)
    if len(values) == claim.turn[1] == 2 and re.search(r"\bfrom [-\d.]+ to", claim.sentence):
        return (own.value == ordered[0].value) != (claim.turn[0] == 0)
    models = [set(s.predictors) for s in tie.statistics if s.predictors]
    telling = set.union(*models) if len(set(map(frozenset, models))) > 1 else set()
    mentioned = any(mention(claim, term) is not None for term in telling)
    return mentioned or bool(_DESCRIBES.search(claim.sentence))


def _around(claim: Claim, statements: Sequence[Evidence]) -> Sequence[Evidence]:
    at = bisect_left(statements, claim.span[0], key=lambda statement: statement.start)
    return statements[max(0, at - _STATEMENTS_AROUND) : at + _STATEMENTS_AROUND]


def _repeats(quoted: Printed, statements: Sequence[Evidence]) -> list[Finding]:
    """List the unchecked numbers of some statements' output that round to the quoted one."""
    findings = (finding for statement in statements for finding in statement.findings)
    return [f for f in findings if f.status == "unchecked" and _rounds(f.printed, quoted)]


def _one_digit_off(claim: Claim, statistic: Statistic) -> bool:
    return differs_by_one_digit(claim.number, statistic.value)


def _suspicion(tie: Tie) -> str:
    return next((statement.suspicion for statement in tie.statements if statement.suspicion), "")


def _rounds(text: str, quoted: Printed) -> bool:
    """Tell whether a printed number rounds to the quoted one."""
    shown = Printed.read(text) if text else None
    return shown is not None and shown.unit <= quoted.unit and quoted.covers(shown.value)


def _cut_off(value: float, quoted: Printed) -> bool:
    """Tell whether the quoted number is the value without its further digits."""
    return 0 <= abs(value) - abs(quoted.value) < quoted.unit and value * quoted.value > 0


def _other_source(claim: Claim, quoted: Printed, statements: Sequence[Evidence]) -> str:
    """Say where else the figure may come from, if anywhere."""
    for statement in reversed(statements):
        if statement.blind and statement.start < claim.end + _CHARACTERS_AHEAD:
            return f"it may come from line {statement.line}, which is not replayed"
        # A number that the document worked out itself may be of any kind.
        for output in statement.findings:
            if output.recomputed is None or ", " in output.cell:
                continue
            repeats = _rounds(output.printed, quoted) or _cut_off(output.recomputed, quoted)
            if repeats and not statement.shown:
                return f"it repeats line {output.line}, which is not known to be its {claim.kind}"
            if claim.kind == "R²" and quoted.covers(output.recomputed * output.recomputed):
                return f"it may be the square of line {output.line}"
    return ""


def _excuse(claim: Claim, quoted: Printed, tie: Tie) -> str:
    values = {s.value for s in tie.statistics}
    if quoted.digits < 2 or claim.approximate:
        return "it is too rough to judge"
    if any(quoted.covers(s.value, allowed=s.allowed) for s in tie.statistics if s.allowed):
        return "it differs slightly, as a figure may from a fit that R converges loosely"
    if any(_cut_off(value, quoted) for value in values):
        return "it agrees if its last digit was cut off and not rounded"
    if claim.kind == "p-value" and quoted.value < 3e-16 and min(values) < 3e-16:
        return "it is the smallest p-value that R prints"
    if claim.kind == "R²" and not re.search(r"(?i)multiple|unadjusted", claim.sentence):
        owners = {s.owner for s in tie.statistics}
        adjusted = of_kind(replace(claim, kind="adjusted R²"), statistics_of(tie.statements))
        if any(quoted.covers(s.value) for s in adjusted if s.owner in owners):
            return "it is the adjusted R², which the sentence does not say"
    if "IC" in claim.kind and len(values) < 1000:
        gaps = (abs(a - b) for a in values for b in values)
        if quoted.value < min(map(abs, values)) / 2 and any(map(quoted.covers, gaps)):
            return "it may be a difference between two values"
    return ""
