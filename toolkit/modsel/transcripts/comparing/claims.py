"""Finds the AICs, p-values, R² and VIFs that prose reports as results.

A threshold, a rule of thumb, a difference, a made-up example or another study's figure is not a
claim. Whatever is doubtful is passed over.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from modsel.transcripts.documents.document import Piece

_KINDS = re.compile(
    r"""(?<![\w.$@-])(?:
      (?P<AIC>(?:AIC_?c?|BIC)s?|Akaike(?:'s)?\ [Ii]nformation\ [Cc]riteri(?:on|a))
    | (?P<R2>[Rr]\ ?(?:\^\ ?2|²)|R2|[Rr][-\ .]?[Ss]q(?:uared?)?|[Cc]oefficient\ of\ determination)
    | (?P<VIF>VIFs?|[Vv]ariance[-\ ]inflation\ factors?)
    | (?P<p>[Pp]\ *[-\ .]?\ *val(?:ue)?s?|[Pp](?=\ *[=<>≤≥]|\ (?:is|was|fell|dropped|rose)\b))
    )(?![\w]|\((?![\w.]+\)\ *=))""",
    re.VERBOSE,
)
_VALUE = r"""(?P<value>-?(?:\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d*[.,]\d+|\d+)
    (?:[eE][-+]?\d+|\ *[x×]\ *10\ *\^\ *\(?-\d+\)?)?)(?!\w|[.,]\d)(?P<percent>\ ?%)?"""
_WORD = r"""(?!(?:and|but|or|with|which|that|when|if|than|by|is|was)\b)
    (?:[^\W\d][\w.+~'-]*|[+~]|\d(?=[ :]))"""
_CALLED = re.compile(r"\(([\w.]+)\)(?= *=)")
#: As in "the AICs of m1 and m2 are".
_PAIR = re.compile(r" (?:for|of) ([\w.]+) and ([\w.]+)(?= (?:are|were) )")
_TIE = re.compile(
    rf"""\)?(?:\ +(?:values?|scores?|statistics?|here|now))?(?:\ +\(\w+\))?
    (?:\ +(?:for|of|in|from|on|under|associated\ with)(?:\ +{_WORD}){{1,7}}?)?
    (?:\ *[=:≈(]|,?\ +(?:of|is|was|are|were|equals?(?:\ to)?|at|being
        |(?:drop|f[ae]ll|r[io]s|increas|decreas|improv|go|went|c[ao]me)\w*
        (?:\ \w+)?\ (?:to|from))\b)*
    (?:\ +(?:now|only|just|still|then|also|a|an|equal\ to))*
    (?P<about>\ *(?:about|around|roughly|approximately|approx\.?|nearly|almost|close\ to|~))?
    \ *+(?!(?<=odel\ )\d\b(?![.,]\d)){_VALUE}""",
    re.VERBOSE,
)
_BOUND = re.compile(
    rf"""(?:\ +(?:for|of|in|from|associated\ with)(?:\ +{_WORD}){{1,7}}?)?
    (?:\ (?P<verb>is|was|are|were|f[ae]ll|falls|drop\w*|r[io]s\w+|went|stay\w+|remain\w+)
        (?:\ (?:now|still|again|also|both|all|well|much|far|just|slightly))*)?
    \ *(?:(?P<below>[<≤]|(?<=\ )(?:below|under|(?:less|lower|smaller)\ than))
        |[>≥]|(?<=\ )(?:above|over|(?:more|greater|higher|larger|bigger)\ than))
    \ *{_VALUE}""",
    re.VERBOSE,
)
#: With any of these words, a bound is a criterion or is denied, and is not a result.
_CRITERION = re.compile(
    r"(?i)\b(?:no|none|neither|nor|when\w*|whether|unless|until|whose|where|any|every|only|those"
    r"|once|level|criteri\w+|defin\w+|deem\w+|requir\w+|must|need\w*(?= a)|want\w*"
    r"|means? that the p|(?:an?|with|having|have|at|using) p)\b"
)
_NEXT = re.compile(
    rf"""(?:\ +(?:for|in)(?:\ +{_WORD}){{1,4}}?)?
    (?:,|,?\ +(?:and|vs\.?|versus|to|against|compared\ (?:to|with)))\ +{_VALUE}""",
    re.VERBOSE,
)
_NOT_A_RESULT = re.compile(
    r"""(?ix)\b(?:if|suppos\w+|imagin\w+|assum(?:e|ing)|(?:let'?s|let\ us|^)\ ?say|say(?=,)
    |e\.g|for\ (?:example|instance)|would
    |could|might|should|hypothetical\w*|made-up|fictional|invented|illustrat\w+|toy|consider
    |thumb|rules?|threshold|cut-?off|convention\w*|typical\w*|usual\w*|general(?:ly)?|often
    |common(?:ly)?|considered|regarded|recommend\w*|whenever|anything|any\ (?:model|value)
    |et\ al|literature|published|textbook|paper|(?:previous|earlier|prior|other|another|original)
    \ (?:stud|work|analys|author|research|year)\w*|simulat\w+|bootstrap\w*|permutation|pseudo
    |Tjur|McFadden|Nagelkerke|partial|marginal|conditional|predict(?:ed|ive)\ R|cross-validat\w+
    |out-of-sample|test\ (?:set|data)|Bonferroni|Holm|corrected\ p|adjusted\ p|one-(?:sided|tailed)
    |target|goal|hop(?:e|ed|ing)|aim(?:ed|ing)?|exercise|we\ set|significance\ level|not\ shown
    |(?:last|previous|earlier)\ (?:week|time|chapter|lecture|lab|post|lesson)
    |Breusch|Durbin|Levene|Bartlett|Kolmogorov|Hosmer|Moran
    |SAS|Stata|SPSS|Python|statsmodels)\b"""
)
#: The p-value of one of these tests is a claim only in a document whose code has the test.
_TESTS = {
    "Shapiro": "shapiro",
    "Wilcoxon": "wilcox",
    "Whitney": "wilcox",
    "Kruskal": "kruskal",
    "Tukey": "Tukey",
}
_CITATION = re.compile(r"\b[A-Z][a-z]+(?: et al\.)?,? \(?(?:19|20)\d\d\b|(?i:rules? of thumb)")
_CLAUSE_END = re.compile(r"[,;:)]| (?:so|and|which|but|because)\b|$")
_DEFINITION = re.compile(r"(?i)\b(?:an?|any|when)\s+(?:\w+\s+)?$")
_GENERIC = re.compile(
    r"(?i)\s+(?:means|indicates|implies|suggests|corresponds|tells|says|is|does)\b"
)
_DERIVED = re.compile(
    r"(?i)(?:Δ|∆|delta|\b(?:differen|change|drop|gain|increase|decrease|reduction|improvement|mean"
    r"|average|sum|weight|ratio|root|penalty|increment|within)\w*(?: (?:in|of|between))?"
    r"(?: the| their)?(?: adjusted| adj\.?| multiple)?|\S [-+/] )[ _]*$"
)
_RANGE_OR_UNIT = re.compile(
    r"(?i) *(?:(?:or|and) (?:more|less|so|greater|higher|lower|above|below|over|under)"
    r"|units?|points?|times|lower|higher|less|more|smaller|larger|greater|below|above|better"
    r"|worse|apart|models|level|[-+*/^=×] ?[\d(]|[*×] \w)"
)
_TESTING = re.compile(
    r"(?i)signific|test|effect|anova|coefficient|slope|\b[Ftz] ?[(=]|χ"
    r"|[(;,] *p *[=<>≤≥]|\bp \w+ (?:below|above|under|over)"
)
_CONVENTIONAL = {
    "p-value": (0.2, 0.157, 0.15, 0.1, 0.05, 0.025, 0.01, 0.005, 0.001, 0.0001),
    "VIF": (1, 2, 2.5, 3, 4, 5, 10),
    "R²": (0, 1),
}
_MARKUP = re.compile(
    r"\\[()\[\],;!%]|\\(?:text|math|operatorname)\w*|</?(?:em|b|i|strong|code)>"
    r"|(?<! )\*|\*(?! )|[`${}\n]"
)
_MARKUP_AS = {
    r"\approx": "≈",
    r"\times": "×",
    r"\leq": "≤",
    r"\geq": "≥",
    r"\<": "<",
    r"\>": ">",
    r"\_": "_",
    "&lt;": "<",
    "&gt;": ">",
    r"\Delta": "Δ",
    "<sup>": "^",
    "</sup>": "",
    r"\%": "%",
}
#: A very long sentence is read in parts. The whole sentence is searched for each figure, which
#: would otherwise take quadratic time.
_SHORT_ENOUGH = re.compile(r".{1,1000}$|.{1,1000}[,;] |.{1,1000}", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)(?<!\bvs)(?<!\bal)[.!?] +(?=[A-Z])|\x00")


@dataclass(frozen=True, slots=True)
class Claim:
    """``number`` is what ``span`` says, as R would write it."""

    kind: str
    number: str
    span: tuple[int, int]
    approximate: bool
    #: On which side of the number the value is said to be, if the number is a bound.
    side: Literal["", "below", "above"]
    #: Its sentence without markup, and where the statistic's word and the number stand in that.
    sentence: str
    opening: int
    within: tuple[int, int]
    #: Where its paragraph ends in the document.
    end: int
    #: Whose figure it is, in "AIC(m1) =" or where names are listed and then their figures.
    name: str
    #: Its position among the sentence's figures of its kind, and their count.
    turn: tuple[int, int]


def find_claims(lines: Sequence[Piece], text: str, code: str) -> Iterator[Claim]:
    """Yield the claims in lines of prose, which are pieces of ``text``."""
    absent = [test for test, function in _TESTS.items() if function not in code]
    for paragraph in _paragraphs(lines, text):
        for claim in _in_paragraph(paragraph):
            if not any(test in claim.sentence for test in absent):
                yield claim


def _paragraphs(lines: Sequence[Piece], text: str) -> Iterator[list[Piece]]:
    paragraph: list[Piece] = []
    for line in lines:
        if paragraph:
            between = text[paragraph[-1].start + len(paragraph[-1].text) : line.start]
            if between != "\n" or re.match(r"\s*(?:[-*•|#]|\d+\.) ", line.text):
                yield paragraph
                paragraph = []
        paragraph.append(line)
    yield paragraph


def _in_paragraph(lines: list[Piece]) -> Iterator[Claim]:
    raw = "\n".join(line.text for line in lines)
    if not any(character.isdigit() for character in raw):
        return
    text, offsets = _without_markup(raw)
    ends = [0, *(found.end() for found in _SENTENCE_END.finditer(text)), len(text)]
    made_up = False
    parts = (part for bounds in pairwise(ends) for part in _SHORT_ENOUGH.finditer(text, *bounds))
    for start, end in (part.span() for part in parts):
        sentence = text[start:end]
        # A made-up example runs on to the end of its paragraph.
        made_up |= bool(re.search(r"(?i)\b(?:suppose|imagine|hypothetical|let'?s say)\b", sentence))
        if made_up or sentence.rstrip().endswith("?") or _CITATION.search(sentence):
            continue
        figures = list(_in_sentence(sentence))
        for kind, opening, found, approximate, name in figures:
            alike = [figure[2] for figure in figures if figure[0] == kind]
            clause = _CLAUSE_END.search(sentence, found.end())
            if _NOT_A_RESULT.search(sentence[: clause.start() if clause else None]):
                break
            first = offsets[start + found.start("value")]
            last = offsets[start + found.end() - 1]
            span = (lines[0].start + first, lines[0].start + last + 1)
            yield Claim(
                kind,
                _as_r_writes(found),
                span,
                approximate,
                "" if found.re is not _BOUND else "below" if found["below"] else "above",
                sentence,
                opening,
                found.span("value"),
                lines[0].start + len(raw),
                name,
                (alike.index(found), len(alike)),
            )


def _without_markup(raw: str) -> tuple[str, list[int]]:
    """Drop Markdown's and TeX's marks; return the text and each character's former offset."""
    marks = re.compile("|".join([*map(re.escape, _MARKUP_AS), _MARKUP.pattern, r"(?<=2)\^(?!\d)"]))
    parts: list[str] = []
    offsets: list[int] = []
    done = 0
    for found in marks.finditer(raw):
        stand_in = _MARKUP_AS.get(found[0], "")
        if found[0] == "\n":  # a line that ends in a number needs no full stop
            around = raw[found.start() - 1 : found.end() + 1]
            stand_in = "\x00" if re.fullmatch(r"\d\n[A-Z]", around) else " "
        parts += [raw[done : found.start()], stand_in]
        offsets += [*range(done, found.start()), *[found.end() - 1] * len(stand_in)]
        done = found.end()
    return "".join([*parts, raw[done:]]), [*offsets, *range(done, len(raw))]


def _kind(word: re.Match[str], before: str) -> str:
    if word["AIC"]:
        return "BIC" if word[0][0] == "B" else "AICc" if re.search(r"C_?c", word[0]) else "AIC"
    if word["R2"]:
        return "adjusted R²" if re.search(r"(?i)\bad(?:j?usted|j\.?)[- ]*$", before) else "R²"
    return "VIF" if word["VIF"] else "p-value"


def _in_sentence(sentence: str) -> Iterator[tuple[str, int, re.Match[str], bool, str]]:
    """Yield each figure's kind, where its word stands, its match, its roughness and its name."""
    done = 0
    for word in _KINDS.finditer(sentence):
        before = sentence[max(0, word.start() - 40) : word.start()]
        kind = _kind(word, before)
        if word.start() < done or _DERIVED.search(before):
            continue
        if word[0] in "pP" and not _TESTING.search(sentence):
            continue
        if word["p"] and (bound := _BOUND.match(sentence, word.end())):
            # "p-values below 0.05" is a phrase, and becomes a statement by a verb or a bracket.
            reported = re.search(r"(?:\(|\d[,;] )$", before)
            criterion = _CRITERION.search(sentence, 0, bound.end())
            if (bound["verb"] or reported) and not criterion and 0 < float(_as_r_writes(bound)) < 1:
                yield kind, word.start(), bound, False, ""
            continue
        pair = _PAIR.match(sentence, word.end()) or _CALLED.match(sentence, word.end())
        if not (found := _TIE.match(sentence, (pair or word).end())):
            continue
        if _DEFINITION.search(before) and _GENERIC.match(sentence, found.end()):
            continue
        approximate = bool(found["about"]) or "≈" in found[0]
        opening = word.start()
        names = iter(pair.groups() if pair else ())
        places = len(found["value"].partition(".")[2])
        while found and not _RANGE_OR_UNIT.match(sentence, found.end()):
            if _is_plausible(kind.removeprefix("adjusted "), found):
                yield kind, opening, found, approximate, next(names, "")
            done = found.end()
            found = _NEXT.match(sentence, done)
            # A name that stands before the first figure of a list is not that of the next.
            opening = found.start("value") if found else opening
            if found and (not places or len(found["value"].partition(".")[2]) != places):
                break


def _as_r_writes(found: re.Match[str]) -> str:
    text = re.sub(r" *[x×] *10 *\^ *\(?(-\d+)\)?", r"e\1", found["value"])
    grouped = re.fullmatch(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?", text)
    text = text.replace(",", "" if grouped else ".")
    return f"{text}e-2" if found["percent"] and "e" not in text.lower() else text


def _is_plausible(kind: str, found: re.Match[str]) -> bool:
    text = _as_r_writes(found)
    value = float(text)
    if value in _CONVENTIONAL.get(kind, ()) or (found["percent"] and kind != "R²"):
        return False
    if "IC" in kind:
        year = text.isdigit() and 1900 <= value <= 2100
        return "." in text or (abs(value) > 20 and not year)
    return value > 1 if kind == "VIF" else 0 < value < 1
