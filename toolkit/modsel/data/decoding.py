"""Bytes into text."""

import io

import chardet

from modsel.errors import ModselError

ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def find_encoding(raw: bytes) -> str:
    """Name the encoding: UTF-8 or UTF-16, with or without a byte-order mark, or Windows-1252."""
    found = chardet.detect(raw, include_encodings=ENCODINGS, max_bytes=len(raw) + 1)["encoding"]
    if found is None:
        raise ModselError(
            "The file is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
        )
    return found


def decode(raw: bytes, encoding: str | None = None) -> str:
    r"""Return a file's text, without a byte-order mark and with ``\n`` for every line end.

    >>> decode("forêt\r\nétang\r".encode("cp1252"))
    'forêt\nétang\n'
    """
    encoding = encoding or find_encoding(raw)
    try:
        return io.TextIOWrapper(io.BytesIO(raw), encoding).read().removeprefix("\ufeff")
    except LookupError:
        raise ModselError(f"`{encoding}` is not an encoding. Try `utf-8` or `cp1252`.") from None
    except UnicodeError:
        raise ModselError(f"The file is not valid {encoding}. Save it as UTF-8.") from None
