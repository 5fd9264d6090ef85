"""Gives a verdict to each number that was paired with a recomputed figure.

Where it is in doubt that the output is the printout at all, a number is judged only if the other
numbers settle the doubt. Its own value has no say, so what can match can also mismatch.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from modsel.display.blocks import Figure
from modsel.transcripts.comparing.causes import likely_cause
from modsel.transcripts.comparing.pairing import Alignment, Pair
from modsel.transcripts.comparing.precision import allowance, applicable
from modsel.transcripts.comparing.printouts import Printout, Sentence, figures_in
from modsel.transcripts.comparing.rounding import SLIP_DIGITS, Printed, agrees, is_slip
from modsel.transcripts.comparing.tokens import Token
from modsel.transcripts.findings import Statistic, Status

P_VALUE = re.compile(r"Pr\(|P\(|p.?val|^p(?: adj)?$", re.IGNORECASE)
FOREIGN = "the rows or columns printed here are not those that the code gives"

_AMBIGUOUS = "it is not clear which statement printed this"
_NOISE = "both values are rounding noise"
_ROUNDED = "the code rounds it, and R's loosely converged value may have fallen on the other side"
_STOPPED_SHORT = "many figures differ slightly, as they do when R's fit stops short of its optimum"
#: A fit that stops before it converges may be off by up to this many times R's usual error.
_FARTHEST_STOP = 20
#: A doubtful printout is believed only if at least this many of its other numbers agree.
_WITNESSES = 3
#: A table with unexpected rows or columns is taken for a different table if more than one cell in
#: this many differs.
_FOREIGN_ODDS = 25


class Verdict(NamedTuple):
    """``tolerance`` is the allowance for R's precision, if a match needed it."""

    pair: Pair
    status: Status
    reason: str = ""
    tolerance: float | None = None


def verdicts(
    printout: Printout,
    found: Alignment,
    tokens: Sequence[Token],
    statistics: Callable[[], Sequence[Statistic]],
) -> Iterator[Verdict]:
    """Judge the pairs of one printout. ``statistics`` help to explain a mismatch."""
    inexact = [pair for pair in found.pairs if not agrees(tokens[pair.at].text, pair.figure)]
    measured = [precision for precision in printout.precision if not precision.doubt]
    wider = [precision for precision in printout.precision if precision.doubt]
    tolerated: dict[int, float] = {}
    doubted: dict[int, str] = {}
    wrong: dict[int, tuple[str, Figure]] = {}
    widest: dict[int, float] = {}
    for pair in inexact:
        text, figure = tokens[pair.at].text, pair.figure
        printed = Printed.read(text)
        allowed = allowance(measured, figure, _fellows(pair))
        reach = widest[pair.at] = max(allowed, allowance(wider, figure, _fellows(pair)))
        if allowed and printed.covers(figure.value, allowed=allowed):
            tolerated[pair.at] = allowed
        elif printed.covers(figure.value, allowed=reach) and (doubt := applicable(wider, figure)):
            doubted[pair.at] = doubt.doubt
        elif reach and _is_rounded(printed, figure) and printed.covers(figure.value, 1.0, reach):
            doubted[pair.at] = _ROUNDED
        else:
            wrong[pair.at] = (text, figure)
    far = {at for at, (text, figure) in wrong.items() if not is_slip(text, figure.value)}
    stopped_short = len(wrong) >= _WITNESSES and all(
        Printed.read(tokens[pair.at].text).covers(
            pair.figure.value,
            allowed=_FARTHEST_STOP * widest[pair.at],
        )
        for pair in inexact
    )
    slips, count, believed = list(wrong.values()), len(found.pairs), True
    for pair in found.pairs:
        token, differs = tokens[pair.at], pair.at in wrong
        if token.kind != "number" and not differs:
            continue
        against = len(wrong) - differs
        attested = count - 1 - against - len(doubted.keys() - {pair.at}) >= _WITNESSES
        # A wrong digit in a short number cannot be told from another number altogether.
        unlike = pair.at in far or Printed.read(token.text).digits < SLIP_DIGITS
        if pair.at in doubted:
            yield Verdict(pair, "unchecked", doubted[pair.at])
        elif printout.doubt and (against or not attested):
            yield Verdict(pair, "unchecked", printout.doubt)
        elif printout.suspicion and (against or (unlike and not attested)):
            yield Verdict(pair, "unchecked", printout.suspicion)
        elif stopped_short:
            yield Verdict(pair, "unchecked", _STOPPED_SHORT)
        elif found.foreign and (_FOREIGN_ODDS * against > count or not attested):
            believed &= not differs
            yield Verdict(pair, "unchecked", FOREIGN)
        elif found.weak and 2 * (len(far) - (pair.at in far) + unlike) > count:
            yield Verdict(pair, "unchecked", _AMBIGUOUS)
        elif (differs or "e-" in token.text) and _is_noise(token.text, pair, differs=differs):
            yield Verdict(pair, "unchecked", _NOISE)
        elif pair.at in tolerated:
            reason = f"R's fit is precise only to about {tolerated[pair.at]:.1g} here"
            yield Verdict(pair, "match", reason, tolerated[pair.at])
        elif not differs:
            yield Verdict(pair, "match")
        elif excuse := _excuse(pair, printout, tokens, last=pair is found.pairs[-1]):
            yield Verdict(pair, "unchecked", excuse)
        else:
            yield Verdict(pair, "mismatch", likely_cause(*wrong[pair.at], slips, statistics))
    if not believed and printout.on_foreign:
        printout.on_foreign()


def _is_rounded(printed: Printed, figure: Figure) -> bool:
    """Tell whether the code has rounded a value already, to the digits that are printed."""
    steps = figure.value / printed.unit if printed.unit else 0.5
    return 0 < abs(steps) < 1e6 and abs(steps - round(steps)) < 1e-7


def _fellows(pair: Pair) -> Iterator[Figure]:
    """Yield the figures of the pair's shape, which are listed only if they are asked for."""
    yield from figures_in(pair.shape)


def _excuse(pair: Pair, printout: Printout, tokens: Sequence[Token], *, last: bool) -> str:
    token, following = tokens[pair.at], tokens[pair.at + 1 : pair.at + 2]
    runs_on = any(after.line == token.line and after.kind == "word" for after in following)
    if last and runs_on and not isinstance(pair.shape, Sentence):
        beginnings = re.findall(r"^-?\d+\.?\d*", token.text)
        if any(agrees(t[:n], pair.figure) for t in beginnings for n in range(3, len(t))):
            return "it may have run into a number on the next line"
    glances = printout.statement is not None and "glance" in printout.statement.text
    if glances and pair.figure.column == "df" and token.text == f"{pair.figure.value + 1:g}":
        return "older versions of broom count the intercept in `df`"
    return ""


def _is_noise(text: str, pair: Pair, *, differs: bool) -> bool:
    """Tell whether both values are zero but for rounding error, which varies between machines."""
    figure, printed = pair.figure, Printed.read(text)
    telling = is_slip(text, figure.value) if differs else printed.digits >= SLIP_DIGITS
    if telling or P_VALUE.search(figure.column or figure.label):
        return False
    if not differs and (printed.bound or not 0 < abs(printed.value) < 1e-11):
        return False
    sizes = [
        abs(other.value)
        for other in figures_in(pair.shape)
        if other.column == figure.column or other.label == figure.label
    ]
    scale = max([1.0, *filter(math.isfinite, sizes)])
    return all(abs(value) < 1e-11 * scale for value in (printed.value, figure.value))
