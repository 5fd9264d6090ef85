"""Dates as people write them, with or without a time of day."""

import polars as pl

from modsel.data.options import excerpt, option
from modsel.errors import ModselError

_CLOCK = r"(?:[T ](\d\d?:\d\d)(:\d\d(?:\.\d+)?)?Z?)?$"
# Each way of writing a day, with its formats by the order of day and month.
_DAYS: dict[str, dict[str, str]] = {
    r"\d{4}-\d\d?-\d\d?": {"ymd": "%Y-%m-%d"},
    r"\d{4}/\d\d?/\d\d?": {"ymd": "%Y/%m/%d"},
    r"\d\d?\.\d\d?\.\d{4}": {"dmy": "%d.%m.%Y"},
    r"\d\d?/\d\d?/\d{4}": {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y"},
    r"\d\d?/\d\d?/\d\d": {"dmy": "%d/%m/%y", "mdy": "%m/%d/%y"},
    r"\d\d?-\d\d?-\d{4}": {"dmy": "%d-%m-%Y", "mdy": "%m-%d-%Y"},
    r"\d\d?-[A-Za-z]{3}-\d{4}": {"dmy": "%d-%b-%Y"},
    r"\d\d?-[A-Za-z]{3}-\d\d": {"dmy": "%d-%b-%y"},
    r"\d\d? [A-Za-z]{3,9} \d{4}": {"dmy": "%d %B %Y"},
    r"[A-Za-z]{3,9} \d\d?, \d{4}": {"mdy": "%B %d, %Y"},
}


def as_dates(cells: pl.Series, order: str | None) -> pl.Series | None:
    """Return the cells as dates, with null for each that is not one; None if few look like one."""
    sample = cells.drop_nulls().head(100)
    if not sample.str.contains(r"\d[-/., ]").any():
        return None
    for pattern, formats in _DAYS.items():
        whole = f"^({pattern}){_CLOCK}"
        if 2 * sample.str.contains(whole).sum() > len(sample):
            day, minutes, seconds = cells.str.extract_groups(whole).struct.unnest()
            chosen = [formats[order]] if order in formats else list(formats.values())
            days = _best_reading(day.alias(cells.name), chosen)
            if not minutes.count():
                return days
            clock = minutes.fill_null("0:00") + seconds.fill_null(":00")
            return (days.cast(pl.String) + " " + clock).str.to_datetime("%F %T%.f", strict=False)
    return None


def _best_reading(cells: pl.Series, formats: list[str]) -> pl.Series:
    readings = [cells.str.to_date(form, strict=False) for form in formats]
    best, *others = sorted(readings, key=pl.Series.null_count)
    for other in others:
        if other.count() == best.count() and (other != best).any():
            raise ModselError(
                f"In column `{excerpt(cells.name)}`, `{cells.filter(other != best)[0]}` may have "
                f"the day or the month first. Give {option('dates', 'dmy')} or "
                f"{option('dates', 'mdy')}."
            )
    return best
