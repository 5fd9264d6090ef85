"""The stand-in for whatever cannot be replayed, and the ways to give up on something."""

from typing import TypeVar

MAX_LENGTH = 10_000_000
T = TypeVar("T")


class Unknown(Exception):
    """Raised for what cannot be replayed, and stored in place of a value that depends on it."""

    def __init__(self, reason: str, line: int = 0) -> None:
        super().__init__(reason)
        self.reason, self.line = reason, line

    def __str__(self) -> str:
        return f"{self.reason} (line {self.line})" if self.line else self.reason


def known(value: T | Unknown) -> T:
    """Return a stored value, or raise the reason why there is none."""
    if isinstance(value, Unknown):
        raise value.with_traceback(None)
    return value


def need(condition: object, what: str) -> None:
    """Give up unless the condition holds. ``what`` names the case that is not replayed."""
    if not condition:
        raise Unknown(f"{what} is not replayed")


def checked_length(length: float) -> int:
    need(0 <= length <= MAX_LENGTH, f"a vector of more than {MAX_LENGTH:,} values")
    return int(length)
