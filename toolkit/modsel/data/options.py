"""What a user may say about a file, when the file alone is ambiguous."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from modsel.errors import ModselError, listing, suggestion

#: Given the names of a file's columns, returns those to read.
Chooser: TypeAlias = Callable[[Sequence[str]], Iterable[str]]

#: What marks a missing value in a file, and what also does unless the column is asked for as text.
ALWAYS_MISSING = ("", "NA")
_USUALLY_MISSING = ("n/a", "N/A", "#N/A")


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Options:
    """The options of :func:`modsel.read`, checked."""

    columns: Chooser
    text: tuple[str, ...]
    missing: tuple[str, ...]
    separator: str | None
    decimal: str | None
    dates: str | None
    encoding: str | None
    sheet: str | int | None
    skip: int | None
    header: bool
    footer: int | None
    labels: bool
    units: bool

    def __post_init__(self) -> None:
        for name, allowed in (("decimal", (".", ",")), ("dates", ("dmy", "mdy"))):
            if (value := getattr(self, name)) not in (None, *allowed):
                raise ModselError(f"`{name}` cannot be `{value}`. Give one of {listing(allowed)}.")
        for name in ("skip", "footer"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int) and 0 <= value < 2**32):
                raise ModselError(f"`{name}` cannot be `{value}`. Give a number of rows, from 0.")
        mark = self.separator
        if mark is not None and (len(mark.encode()) != 1 or mark in '"\r\n'):
            raise ModselError(
                f"The separator cannot be {mark!r}. Give one character, such as `,` or `;`."
            )

    @property
    def gaps(self) -> tuple[str, ...]:
        """Everything that marks a missing value."""
        return (*ALWAYS_MISSING, *_USUALLY_MISSING, *self.missing)

    @property
    def named(self) -> set[str]:
        """The columns that are asked for by name, whatever the file holds."""
        return set(self.columns(()))

    def wanted(self, known: Sequence[str]) -> set[str]:
        """Return the columns to read."""
        wanted = list(self.columns(known))
        require_columns([*wanted, *self.text], known)
        return set(wanted)


def require_columns(wanted: Iterable[str], known: Sequence[str]) -> None:
    """Refuse a name that is not a column, and offer the nearest."""
    present = set(known)
    for name in wanted:
        if name not in present:
            raise ModselError(
                shared_name(name, known)
                or f"There is no column `{excerpt(name)}`. {suggestion(name, known)}"
            )


def shared_name(name: str, known: Iterable[str]) -> str | None:
    """Explain a name that is absent because several columns had it."""
    copies = [other for other in known if other.rpartition("...")[0] == name]
    if len(copies) < 2:
        return None
    return (
        f"More than one column is named `{excerpt(name)}`. Rename them, or choose among "
        f"{listing(copies)}, which are numbered by their places."
    )


def option(name: str, value: str | int | None = None) -> str:
    """Spell an option for a message, both for the command and for Python.

    >>> option("skip", 2)
    '`--skip 2` (`skip=2`)'
    """
    if value is None:
        return f"`--{name}` (`{name}=`)"
    if isinstance(value, int):
        return f"`--{name} {value}` (`{name}={value}`)"
    return f'`--{name} "{value}"` (`{name}="{value}"`)'


def excerpt(text: str) -> str:
    """Shorten a cell to something that fits in a one-line message."""
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[:40])
    return shown + "…" * (len(text) > 40)
