"""Dictionary order, as R sorts text under en_US, whatever this machine's locale.

The order decides each factor's reference level. It follows the Unicode collation algorithm as ICU
applies it: base characters first (spaces, punctuation, symbols, digits, letters), then accents,
then case. Scripts other than Latin sort by the code points of their lower-case base letters.
"""

import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache

Key = tuple[tuple[float, ...], tuple[int, ...], tuple[int, ...], str]

_SIGNS = (
    "\t\n\v\f\r _-‐‒–—―,;:!¡?¿.·'‹›\"«»()[]{}§¶@*/\\&#%‰†‡•′`´˜^¯¨¸°©®←→↑↓+±÷×<=>¬|¦~−⁄√∞≈≤≥¤¢$£¥€"
)
_ACCENTS = (
    "\u0313\u0314\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328"
    "\u0304\u0335"
)
# Characters that sort as others with a mark, though Unicode gives them no decomposition.
_SPELLINGS = {
    "ß": "s\u036fs",
    "æ": "a\u036fe",
    "œ": "o\u036fe",
    "ð": "d\u036f",
    "ø": "o\u0338",
    "đ": "d\u0335",
    "ħ": "h\u0335",
    "ł": "l\u0335",
    "ς": "σ",
    **dict.fromkeys("‘’‚", "'\u036f"),
    **dict.fromkeys("“”„", '"\u036f'),
}
# Letters in their own right, each sorting just after the one given.
_FOLLOWS = {"ı": "i", "ĸ": "q", "ŋ": "n", "ŧ": "t", "ə": "e", "þ": "z", "і": "и", "є": "е"}


def sort_levels(texts: Iterable[str]) -> list[str]:
    """Return the texts in dictionary order.

    >>> sort_levels(["b", "Z", "é", "A", "10", "a", "2", "_z", "f"])
    ['_z', '10', '2', 'a', 'A', 'b', 'é', 'f', 'Z']
    """
    return sorted(texts, key=collation_key)


@lru_cache(maxsize=4096)
def collation_key(text: str) -> Key:
    """Return a key that sorts in dictionary order. Distinct texts never tie."""
    weights = [weight for character in text for weight in _weights(character)]
    bases, accents, cases = zip(*weights, strict=True) if weights else ((), (), ())
    return tuple(filter(None, bases)), accents, cases, text


@cache
def _weights(character: str) -> tuple[tuple[float, int, int], ...]:
    """Weigh each part of a character by base (0 for an accent), accent and case."""
    if character in _SIGNS:
        return ((1 + _SIGNS.index(character), 0, 0),)
    if unicodedata.category(character) in ("Cc", "Cf"):
        return ()
    parts = unicodedata.normalize("NFKD", character)
    variant = parts != unicodedata.normalize("NFD", character)
    return tuple(
        (*_base_and_accent(piece), part.isupper() + 2 * variant)
        for part in parts
        for piece in _SPELLINGS.get(part.lower(), part.lower())
    )


def _base_and_accent(piece: str) -> tuple[float, int]:
    if unicodedata.combining(piece):
        return 0, 1 + _ACCENTS.index(piece) if piece in _ACCENTS else ord(piece)
    if piece in _SIGNS:
        return 1 + _SIGNS.index(piece), 0
    if not piece.isalnum():
        # Other symbols come after the mathematical signs and before the currencies.
        return _SIGNS.index("¤") + ord(piece) / 0x110000, 0
    return len(_SIGNS) + ord(_FOLLOWS.get(piece, piece)) + 0.5 * (piece in _FOLLOWS), 0
