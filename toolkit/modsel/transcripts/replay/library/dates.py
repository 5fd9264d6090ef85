"""Dates, without times of day."""

import polars as pl

from modsel.transcripts.replay.evaluation import MONTHS
from modsel.transcripts.replay.registry import builtin
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Vec, factor_of


def _parsed(texts: pl.Series, format: str) -> Vec:
    """Read dates, unless one fails: R is more lenient, and might have read it."""
    dates = texts.str.to_date(format, strict=False)
    blank = texts.fill_null("").str.strip_chars() == ""
    need((dates.is_null() == blank).all(), "a date that does not fit its format")
    need("%y" not in format or not dates.dt.year().is_in([2069]).any(), "the year 69")
    return Vec(dates)


@builtin("as.Date", "as_date")
def as_date(x: Vec, format: str = "") -> Vec:
    if x.is_date:
        return x
    need(not x.is_numeric, "a number as a date")
    return _parsed(
        x.strings() if format else x.strings().str.replace_all("/", "-"), format or "%Y-%m-%d"
    )


@builtin("ymd", "mdy", "dmy")
def in_order(called: str, x: Vec) -> Vec:
    """Read dates whose year, month and day stand in the order of the function's letters."""
    if x.is_date:
        return x
    texts = x.strings().str.replace_all(r"[^[:alnum:]]+", "-")
    short = not texts.str.contains(r"\d{4}").any()
    month = "%B" if texts.str.contains("[[:alpha:]]").any() else "%m"
    fields = {"y": "%y" if short else "%Y", "m": month, "d": "%d"}
    separator = "-" * texts.str.contains("-").any()
    dates = _parsed(texts, separator.join(fields[letter] for letter in called))
    need(not (dates.data.dt.year() < 1000).any(), "years with two digits and with four")
    return dates


@builtin("year", "quarter", "day", "mday", "yday")
def part(called: str, x: Vec) -> Vec:
    method = {"mday": "day", "yday": "ordinal_day"}.get(called, called)
    return Vec(getattr(as_date(x).data.dt, method)().cast(pl.Int64))


@builtin("month")
def month(x: Vec, label: bool = False, abbr: bool = True) -> Vec:
    numbers = part("month", x)
    if not label:
        return numbers
    names = [name[: 3 if abbr else None] for name in MONTHS]
    return Vec(factor_of(pl.Series(names).gather(numbers.data - 1), names).data, ordered=True)
