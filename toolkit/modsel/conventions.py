"""The switch between modsel's safe defaults and R's behaviour where R misleads.

Replaying someone's R transcript must give R's numbers, even misleading ones. Every departure
from R therefore asks this module, at the moment when it would change the answer.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from modsel.errors import ModselError

_cautions: ContextVar[list[str] | None] = ContextVar("cautions", default=None)


@contextmanager
def r_conventions() -> Iterator[list[str]]:
    """Behave as R does inside the block, and collect what modsel would have objected to."""
    cautions: list[str] = []
    token = _cautions.set(cautions)
    try:
        yield cautions
    finally:
        _cautions.reset(token)


def follows_r(caution: str | None = None) -> bool:
    """Tell whether R's behaviour is wanted here, and if so record the caution."""
    cautions = _cautions.get()
    if cautions is not None and caution and caution not in cautions:
        cautions.append(caution)
    return cautions is not None


def object_to(message: str) -> None:
    """Refuse, unless R's behaviour is wanted: then the message becomes a caution."""
    if not follows_r(message):
        raise ModselError(message)
