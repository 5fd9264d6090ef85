"""The means of walking through tokens, and of pairing them with the cells of a shape."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import NamedTuple

from modsel.display.blocks import Figure
from modsel.transcripts.comparing.printouts import Cell, Shape
from modsel.transcripts.comparing.tokens import Token, words

_END = Token("word", "", 0, 0, -1, True)
LONGEST_LABEL = 40


class Pair(NamedTuple):
    at: int
    figure: Figure
    shape: Shape


@dataclass(slots=True)
class Alignment:
    """The pairs found, and the spans of tokens that the shapes account for."""

    pairs: list[Pair] = field(default_factory=list)
    spans: list[range] = field(default_factory=list)
    #: Tokens within the spans that could not be paired after all.
    loose: list[int] = field(default_factory=list)
    #: Whether the output has rows or columns that the code does not give.
    foreign: bool = False
    #: Whether anything was paired by position alone.
    weak: bool = False


class Labels:
    """Labels that have yet to be met, looked up by their first word."""

    def __init__(self, labels: Iterable[str], *, any_case: bool = False) -> None:
        labels = list(labels)
        self._any_case = any_case and len({label.lower() for label in labels}) == len(set(labels))
        self._waiting: dict[str, list[tuple[tuple[str, ...], int]]] = {}
        for index, label in enumerate(labels):
            if label_words := words(label):
                label_words = self._spelt(label_words)
                self._waiting.setdefault(label_words[0], []).append((label_words, index))

    def _spelt(self, texts: Sequence[str]) -> tuple[str, ...]:
        return tuple(map(str.lower, texts) if self._any_case else texts)

    def __bool__(self) -> bool:
        return any(self._waiting.values())

    def copy(self) -> "Labels":
        twin = copy(self)
        twin.keep(self)
        return twin

    def keep(self, other: "Labels") -> None:
        """Wait for just the labels that the other waits for."""
        self._waiting = {word: list(options) for word, options in other._waiting.items()}

    def left(self) -> list[int]:
        """List the positions of the labels that have yet to be met."""
        return sorted(index for options in self._waiting.values() for _, index in options)

    def begins(self, word: str) -> bool:
        return bool(self._waiting.get(self._spelt([word])[0]))

    def take(self, texts: Sequence[str], at: int) -> tuple[int, int] | None:
        """Strike off the longest label that stands here; return its index and where it ends."""
        options = self._waiting.get("".join(self._spelt(texts[at : at + 1])), [])
        fitting = [o for o in options if self._spelt(texts[at : at + len(o[0])]) == o[0]]
        if not fitting:
            return None
        label, index = best = max(fitting, key=lambda option: len(option[0]))
        options.remove(best)
        return index, at + len(label)


class Pairing:
    """A stretch of output, and the pairs that have been found in it for the current shape."""

    _shape: Shape

    def __init__(self, tokens: Sequence[Token]) -> None:
        self.tokens = tokens
        self._texts = [token.text for token in tokens]
        self._stop, self._found = len(tokens), Alignment()

    def _state(self) -> tuple[int, int, bool, bool]:
        found = self._found
        return len(found.pairs), len(found.loose), found.foreign, found.weak

    def _restore(self, state: tuple[int, int, bool, bool]) -> None:
        found = self._found
        del found.pairs[state[0] :], found.loose[state[1] :]
        found.foreign, found.weak = state[2:]

    def _token(self, at: int) -> Token:
        return self.tokens[at] if 0 <= at < self._stop else _END

    def _starts_line(self, at: int) -> bool:
        return at == 0 or self._token(at).line != self._token(at - 1).line

    def _line_start(self, at: int) -> int:
        """Return where the line starts, unless that is far back, as in text run together."""
        nearby = range(at, max(at - LONGEST_LABEL, -1), -1)
        return next(filter(self._starts_line, nearby), at)

    def _line_end(self, at: int) -> int:
        line = self._token(at).line
        while at < self._stop and self.tokens[at].line == line:
            at += 1
        return at

    def _reads(self, at: int, text: str) -> bool:
        expected = words(text)
        return at + len(expected) <= self._stop and (
            tuple(self._texts[at : at + len(expected)]) == expected
        )

    def _pair(self, at: int, cell: Cell) -> None:
        if isinstance(cell, Figure):
            self._found.pairs.append(Pair(at, cell, self._shape))
        elif cell is None:
            self._found.loose.append(at)

    def _heading(self, waiting: Labels, at: int) -> tuple[list[int], int]:
        """Read as many headings as follow on this line."""
        panel: list[int] = []
        while at < self._stop and not (panel and self._starts_line(at)):
            if (taken := waiting.take(self._texts, at)) is None:
                break
            panel.append(taken[0])
            at = taken[1]
        return panel, at
