"""Writing files so that none is ever half-written or silently replaced."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from modsel.errors import ModselError


def check_target(path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Refuse a path that cannot or must not be written. Call it before long work, too."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise ModselError(f"`{path}` is a folder. Name a file to write.")
    if not target.parent.is_dir():
        raise ModselError(f"There is no folder `{target.parent}` to write in. Create it first.")
    if target.exists() and not target.is_file():
        raise ModselError(f"`{path}` is not an ordinary file. Name a file to write.")
    if os.path.lexists(target) and not overwrite:
        raise ModselError(
            f"`{path}` already exists. Choose another name, or allow it to be replaced "
            "(`--overwrite`; in Python, `overwrite=True`)."
        )
    if not os.access(target.parent, os.W_OK):
        raise ModselError(f"The folder `{target.parent}` is not writable. Choose another.")
    return target


@contextmanager
def saving(path: str | os.PathLike[str], *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a draft path to write to; it becomes ``path`` only if the block succeeds."""
    target = check_target(path, overwrite=overwrite).resolve()
    with TemporaryDirectory(prefix=".modsel-", dir=target.parent) as folder:
        draft = Path(folder, target.name)
        yield draft
        check_target(path, overwrite=overwrite)
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)


def save(path: str | os.PathLike[str], content: str | bytes, *, overwrite: bool = False) -> None:
    """Write bytes, or text as UTF-8, all at once or not at all."""
    with saving(path, overwrite=overwrite) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
