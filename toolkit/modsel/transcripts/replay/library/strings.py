"""Text: base R's functions and stringr's."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from modsel.display.numbers import fmt as formatted
from modsel.transcripts.replay.objects import List, content_of
from modsel.transcripts.replay.registry import Dots, builtin
from modsel.transcripts.replay.tables import syntactic
from modsel.transcripts.replay.unknown import MAX_LENGTH, need
from modsel.transcripts.replay.values import Value, Vec, recycled, vec

_LETTERS = {"alpha": r"\p{L}", "alnum": r"\p{L}0-9", "upper": r"\p{Lu}", "lower": r"\p{Ll}"}
_CHANGES: dict[str, Callable[[str], str]] = {
    **dict.fromkeys(["tolower", "str_to_lower"], str.lower),
    **dict.fromkeys(["toupper", "str_to_upper"], str.upper),
    **dict.fromkeys(["trimws", "str_trim"], str.strip),
    "str_to_title": lambda text: re.sub(r"[\w']+", lambda word: word[0].capitalize(), text),
    "str_squish": lambda text: " ".join(text.split()),
    "make.names": lambda text: syntactic([text])[0],
}


def regex(text: str, *, fixed: bool = False, ignore_case: bool = False) -> str:
    """Write R's pattern for polars, whose matcher takes linear time and refuses look-around."""
    if fixed:
        return pl.escape_regex(text)
    text = re.sub(r"^\[:(\w+):\]", r"[[:\1:]]", text)
    text = re.sub(r"\[:(\w+):\]", lambda found: _LETTERS.get(found[1], found[0]), text)
    return "(?i)" * ignore_case + text


def pieces(texts: pl.Series, pattern: str, most: int = 0) -> list[list[str] | None]:
    """Split texts where the pattern matches, at most so many times unless that is zero."""
    for _ in range(most):
        texts = texts.str.replace(pattern, "\0")
    marked = texts if most else texts.str.replace_all(pattern, "\0")
    return marked.str.split("\0").to_list()


def _each_text(
    x: Vec, change: Callable[[str], object], dtype: type[pl.DataType] = pl.String
) -> Vec:
    """Apply a function to each distinct text. NA stays NA."""
    texts = x.strings()
    old = texts.drop_nulls().unique().to_list()
    new = pl.Series([change(text) for text in old], dtype=dtype)
    changed = texts.replace_strict(
        pl.Series(old, dtype=pl.String), new, default=None, return_dtype=dtype
    )
    return Vec(changed, x.names, x.dim, x.columns)


@builtin("sub", "gsub")
def substitute(
    called: str,
    pattern: str,
    replacement: str,
    x: Vec,
    ignore_case: bool = False,
    perl: bool = False,
    fixed: bool = False,
) -> Vec:
    found, texts = regex(pattern, fixed=fixed, ignore_case=ignore_case), x.strings()
    once = called == "sub"
    need(not re.search(r"\\\D", replacement), "this replacement")
    need(once or not pl.Series([""]).str.contains(found)[0], "replacing what may be empty")
    need(texts.str.len_bytes().sum() * len(replacement) <= MAX_LENGTH, "making so much text")
    new = re.sub(r"\\(\d)", r"${\1}", replacement.replace("$", "$$"))
    changed = texts.str.replace(found, new) if once else texts.str.replace_all(found, new)
    return Vec(changed, x.names, x.dim, x.columns)


@builtin("str_replace", "str_replace_all", "str_remove", "str_remove_all")
def str_replace(called: str, string: Vec, pattern: Vec, replacement: str = "") -> Vec:
    pairs = zip(pattern.names, pattern.texts(), strict=True) if pattern.names else None
    for old, new in pairs or [(pattern.data.item(), replacement)]:
        string = substitute("gsub" if called.endswith("_all") else "sub", old, new, string)
    return string


@builtin("fixed")
def literally(pattern: str) -> Vec:
    return vec(regex(pattern, fixed=True))


@builtin("str_detect")
def str_detect(string: Vec, pattern: str, negate: bool = False) -> Vec:
    return Vec(string.strings().str.contains(regex(pattern)) != negate)


@builtin("grepl")
def grepl(
    pattern: str, x: Vec, ignore_case: bool = False, perl: bool = False, fixed: bool = False
) -> Vec:
    found = regex(pattern, fixed=fixed, ignore_case=ignore_case)
    return Vec(x.strings().str.contains(found).fill_null(False))


@builtin("grep")
def grep(
    pattern: str,
    x: Vec,
    ignore_case: bool = False,
    *,
    value: bool = False,
    fixed: bool = False,
    invert: bool = False,
) -> Vec:
    rows = (grepl(pattern, x, ignore_case, fixed=fixed).data != invert).arg_true().cast(pl.Int64)
    return Vec(x.strings().gather(rows) if value else rows + 1)


@builtin("str_extract")
def str_extract(string: Vec, pattern: str) -> Vec:
    return Vec(string.strings().str.extract(regex(pattern), 0))


@builtin("startsWith")
def starts_with(x: Vec, prefix: str) -> Vec:
    return Vec(x.data.str.starts_with(prefix))


@builtin("endsWith")
def ends_with(x: Vec, suffix: str) -> Vec:
    return Vec(x.data.str.ends_with(suffix))


@builtin("strsplit")
def strsplit(x: Vec, split: str, fixed: bool = False) -> List:
    need(len(x) <= 100_000 and split, "this `strsplit`")
    rows = pieces(x.data, regex(split, fixed=fixed))
    return List([vec(row[:-1] if row and not row[-1] else row) for row in rows], x.names)


@builtin("substr", "substring")
def substr(x: Vec, start: int, stop: int = MAX_LENGTH) -> Vec:
    return _each_text(x, lambda text: text[max(start, 1) - 1 : max(stop, 0)])


@builtin("str_sub")
def str_sub(string: Vec, start: int = 1, end: int = -1) -> Vec:
    return _each_text(
        string, lambda text: text[start - (start > 0) : end if end >= 0 else end + 1 or None]
    )


@builtin("nchar", "str_length")
def nchar(x: Vec) -> Vec:
    need(not x.missing().any(), "the length of NA")
    return _each_text(x, len, pl.Int64)


@builtin(*_CHANGES)
def changed(called: str, x: Vec) -> Vec:
    return _each_text(x, _CHANGES[called])


@builtin("parse_number")
def parse_number(x: Vec) -> Vec:
    digits = x.data.str.extract(r"(-?\.?\d[\d,]*\.?\d*(?:[eE][-+]?\d+)?)")
    return Vec(digits.str.replace_all(",", "").cast(pl.Float64, strict=False))


@builtin("format")
def format_values(
    x: Vec, format: str = "", *, digits: int = 7, nsmall: int = 0, scientific: bool | None = None
) -> Value:
    if x.is_date:
        return Vec(x.data.dt.strftime(format or "%Y-%m-%d"))
    need(not format and not scientific and digits < 17 and nsmall < 21, "this `format`")
    texts = formatted(x.floats(), digits)
    need(not any("e" in text for text in texts) or scientific is None, "this `format`")
    if nsmall > max(len(text.partition(".")[2]) for text in texts) and "e" not in "".join(texts):
        texts = [f"{value:.{nsmall}f}" for value in x.floats()]
    width = max(map(len, texts))
    return replace(x, data=pl.Series([text.rjust(width) for text in texts]))


def _check_text(size: int, parts: Sequence[Vec], glue: str) -> None:
    """Give up, before making any, on so many texts that they could be too long in all."""
    widths = [
        max(p.data.str.len_bytes().fill_null(2), default=0) if p.is_text else 5 for p in parts
    ]
    need(size * sum(width + len(glue) for width in widths) <= MAX_LENGTH, "making so much text")


@builtin("paste")
def paste(dots: Dots, *, sep: str = " ", collapse: str | None = None) -> Vec:
    given = [content_of(part) for part in dots]
    size = max((len(part) for part in given if part is not None), default=0)
    # R takes NULL or an empty vector for an empty text, which still gets its separator.
    parts = [part or vec("") for part in given]
    _check_text(size, parts, sep + (collapse or ""))
    texts = [sep.join(row) for row in zip(*(recycled(p, size).texts() for p in parts), strict=True)]
    return Vec(pl.Series(texts if collapse is None else [collapse.join(texts)], dtype=pl.String))


@builtin("paste0")
def paste0(dots: Dots, *, collapse: str | None = None) -> Vec:
    return paste(dots, sep="", collapse=collapse)


@builtin("file.path", "here", "here::here")
def file_path(dots: Dots) -> Vec:
    return paste(dots, sep="/")


@builtin("sprintf")
def sprintf(fmt: str, dots: Dots) -> Vec:
    kinds = re.findall(r"%[-+ 0]?\d{0,2}(?:\.\d{1,2})?([dfegs%])|%", fmt)
    need(all(kinds), "this format")
    parts = [content_of(part) for part in dots]
    size = max(map(len, parts), default=1)
    _check_text(size, parts, fmt)
    columns = [
        recycled(part, size).texts() if kind == "s" else recycled(part, size).data.to_list()
        for kind, part in zip((kind for kind in kinds if kind != "%"), parts, strict=True)
    ]
    return vec([fmt % row for row in zip(*columns, strict=True)])


@builtin("str_c")
def str_c(dots: Dots, *, sep: str = "", collapse: str | None = None) -> Vec:
    need(not any(part.missing().any() for part in dots), "`str_c` of NA")
    return paste(dots, sep=sep, collapse=collapse)


@builtin("noquote")
def noquote(obj: Vec) -> Vec:
    return obj
