"""Reads the candidate models of ``modsel select``, from its arguments or from a file of them."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from modsel.data.decoding import decode
from modsel.errors import ModselError, suggestion
from modsel.rlang.parser import parse

# What a word processor makes of quotes, a minus and spaces.
_TYPOGRAPHY = str.maketrans("“”„‘’–−\u00a0∼", '"""\'\'-- ~')
_BACKTICKED = re.compile(r"`[^`]*`")
_QUOTED = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'""")
_BRACKETED = re.compile(r"\([^()]*\)")
# A model's name ends at the last colon, comma, semicolon, tab, `<-` or `=` before the response. A
# comparison such as `==` or `>=` is part of the response.
_NAME = re.compile(r"""(.*)(?:[:,;\t]|<-|(?<![=!<>])=(?!=))(?=.*[^\s"'])""")
_LIST_MARK = re.compile(r"(?:[-*•]|\d+[.)])\s+")
_HEADING = re.compile(r"""[\w\s,;"]*\b(formulas?|models?|hypothes[ie]s)\b[\w\s,;"]*|[{}]""", re.I)
_OPERATORS = ("+", "-", "*", ":", "/", "|", "~", "(")


def read_formulas(arguments: Sequence[str]) -> tuple[str | dict[str, str], list[Path]]:
    """Return a lone formula as it is, or else the formulas by name; and the files that held any.

    >>> read_formulas(["area only: y ~ area", "y ~ area:dist"])[0]
    {'area only': 'y ~ area', 'y ~ area:dist': 'y ~ area:dist'}
    """
    entries, files = [], []
    for argument in arguments:
        # `Path.is_file` would fail on a formula that is too long to be a name.
        if "~" in argument and not os.path.isfile(argument):  # noqa: PTH113
            entries.append(_named(argument))
        else:
            files.append(Path(argument))
            entries += _from_file(files[-1])
    if len(entries) == 1 and not entries[0][0] and not files:
        return entries[0][1], files
    named: dict[str, str] = {}
    for name, formula in entries:
        if (name := name or formula) in named:
            raise ModselError(f"`{name}` is given twice. Give each model once, by one name.")
        named[name] = formula
    return named, files


def _from_file(path: Path) -> Iterator[tuple[str, str]]:
    if not path.exists() or path.is_dir():
        beside = [each.name for each in path.parent.iterdir()] if path.parent.is_dir() else []
        hint = suggestion(path.name, beside) if path.suffix else ""
        raise ModselError(
            f"`{path}` is neither a formula, which has a `~`, nor a file of formulas. "
            + (hint if "Did you mean" in hint else 'Put each formula in quotes: "y ~ a + b"')
        )
    raw = path.read_bytes()
    if raw.startswith((b"PK\x03\x04", b"{\\rtf", b"\xd0\xcf")):
        raise ModselError(f"`{path}` is not plain text. Save the formulas as a .txt or .csv file.")
    statements = list(_statements(decode(raw).translate(_TYPOGRAPHY))) if raw.strip() else []
    if not any("~" in text for _, text in statements):
        raise ModselError(f"`{path}` holds no formula. Write one to a line: `area: y ~ area`.")
    for number, text in statements:
        try:
            if "~" not in text:
                raise ModselError(f"`{text}` has no `~`. Start a comment with `#`.")
            name, formula = _named(text)
            parse(formula)
        except ModselError as error:
            raise ModselError(f"Line {number} of `{path}`: {error}") from None
        yield name, formula


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Yield each entry with its line's number, joining one that runs over several lines."""
    start, pending = 0, ""
    for number, line in enumerate(text.split("\n"), 1):
        line = _without_comment(line.strip())
        if not line.strip(",;\t") or (not pending and _HEADING.fullmatch(line)) or line == "}":
            continue
        if "~" in line:
            continues = "~" not in pending and pending.endswith((":", "=", "<-"))
        else:
            unclosed = pending.count("(") > pending.count(")")
            continues = unclosed or pending.endswith(_OPERATORS) or line.startswith(_OPERATORS)
        # A line such as "Candidate models:" is a title if what follows has a name of its own.
        if continues and "~" in line and _named(line)[0]:
            pending = ""
        if pending and continues:
            pending += f" {line}"
            continue
        if pending:
            yield start, pending
        start, pending = number, line
    if pending:
        yield start, pending


def _without_comment(line: str) -> str:
    """A ``#`` starts a comment, unless it is quoted or stands in a name such as "Model #1"."""
    if line.startswith("#"):
        return ""
    after = line.find("~") + 1
    place = _masked(_QUOTED, line[after:]).find("#")
    return line if place < 0 else line[: after + place].rstrip()


def _masked(pattern: re.Pattern[str], text: str) -> str:
    while (hidden := pattern.sub(lambda match: "_" * len(match[0]), text)) != text:
        text = hidden
    return text


def _named(text: str) -> tuple[str, str]:
    """Split off the name, if there is one."""
    text = text.strip().rstrip(",;\t ")
    text = text[mark.end() :] if (mark := _LIST_MARK.match(text)) else text
    left = _masked(_BRACKETED, _masked(_BACKTICKED, text).rpartition("~")[0])
    if re.search(r"\b(lm|glm|glm\.nb|lmer|glmer|glmmTMB|gls|zeroinfl|hurdle|betareg)\(", left):
        raise ModselError(
            f"`{text}` is a call of R. Give only its formula, and the rest as options such as "
            "--family."
        )
    match = _NAME.match(left)
    name, formula = (text[: match.end(1)], text[match.end() :]) if match else ("", text)
    return _unquoted(name), _unquoted(formula)


def _unquoted(text: str) -> str:
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        return text[1:-1].replace(2 * text[0], text[0]).strip()
    return text
