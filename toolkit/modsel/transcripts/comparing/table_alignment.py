"""Pairs the cells of a table with printed numbers, by its headings and its rows' names."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, product

from modsel.transcripts.comparing.pairing import LONGEST_LABEL, Labels, Pairing
from modsel.transcripts.comparing.printouts import Cell, Shape, Table
from modsel.transcripts.comparing.tokens import Token, words

_LONGEST_TITLE = 4
_MOST_LAYOUTS = 8
#: A table ends after this many rows in a run that the recomputed table lacks.
_MOST_STRANGE_ROWS = 20


class TableAligner(Pairing):
    """Reads tables. A method that reads returns where it ended, or no further if it failed."""

    def __init__(self, tokens: Sequence[Token]) -> None:
        super().__init__(tokens)
        self._cut = [token.text for token in tokens if token.cut and token.kind == "word"]
        #: Whether rows may have further cells after ours.
        self._wider = False
        #: The headings of the panels that are still to come in the table being read.
        self._to_come = Labels([])

    def _as_cut(self, shape: Shape) -> Shape:
        """Shorten a table's headings as this output does, where a tibble has cut them to fit."""
        if not isinstance(shape, Table):
            return shape
        names, whole = list(shape.columns), set(self._texts)
        for stump in self._cut:
            fitting = [
                at for at, name in enumerate(names) if name.startswith(stump) and name not in whole
            ]
            if fitting:
                names[fitting[0]] = stump
        return replace(shape, columns=names)

    def _table(self, shape: Table, at: int) -> int:
        # Versions of a package differ in the capitals of their headings.
        waiting, end = Labels(shape.columns, any_case=True), 0
        while waiting:
            if shape.abbreviated:
                waiting = Labels(self._headings(shape, waiting.left(), at), any_case=True)
            start = at if end else self._line_start(at)
            if (after := self._mixed_panel(shape, waiting, start)) > at:
                at = end = after
                continue
            panel, first = self._heading(waiting, at)
            if not panel:
                break
            # Columns without a heading, as of further correlations, follow the one before them.
            while shape.columns[panel[-1] + 1 : panel[-1] + 2] == [""]:
                panel.append(panel[-1] + 1)
            foreign = self._found.foreign
            self._to_come = waiting
            after = self._rows(shape, panel, first)
            # If the rows have names, words before the first heading are the title of those names.
            # Otherwise they head a column that the recomputed table lacks.
            odd = shape.rows is None and self._starts_line(first) and not self._starts_line(at)
            if after == first and len(panel) > 1 and not self._starts_line(first):
                # Further columns do no harm if they come after all of ours.
                first, odd, self._wider = self._line_end(first), bool(waiting), True
                self._found.foreign = foreign
                after, self._wider = self._rows(shape, panel, first), False
            if after == first:
                # Words after the table may look like a further heading. With no rows under them,
                # they are no sign that the table differs.
                self._found.foreign = foreign if end else self._found.foreign
                break
            self._found.foreign |= odd
            at = end = after
        return end

    def _mixed_panel(self, shape: Table, waiting: Labels, at: int) -> int:
        """Read a panel that has other columns before or among the recomputed ones."""
        stop, trial = self._line_end(at), waiting.copy()
        if shape.rows is None or stop >= self._stop or not self._starts_line(at):
            return 0
        # Each of our columns comes with the count of unknown headings before it.
        found: list[tuple[int, int]] = []
        unknown, place = 0, at
        while place < stop:
            if taken := trial.take(self._texts, place):
                found.append((unknown, taken[0]))
                unknown, place = 0, taken[1]
            else:
                unknown += place == at or self.tokens[place].start > self.tokens[place - 1].end
                place += 1
        if not 0 < sum(count for count, _ in found) < len(found):
            return 0
        # A heading may have several words, and words before the first may be the rows' title.
        counts = [range(n, -(index == 0), -1) if n else [0] for index, (n, _) in enumerate(found)]
        padded = replace(shape, cells=[*shape.cells, [None] * len(shape.rows)])
        self._to_come, state = trial, self._state()
        for choice in islice(product(*counts), _MOST_LAYOUTS):
            panel = [c for n, (_, own) in zip(choice, found, strict=True) for c in [-1] * n + [own]]
            self._found.foreign, self._wider = False, unknown > 0
            after, self._wider = self._rows(padded, panel, stop), False
            if after > stop and not self._found.foreign and any(choice):
                self._found.foreign = True
                waiting.keep(trial)
                return after
            self._restore(state)
        return 0

    def _headings(self, shape: Table, left: list[int], at: int) -> list[str]:
        """Return the names of the columns that are ``left``, as the panel here spells them."""
        names = [name if index in left else "" for index, name in enumerate(shape.columns)]
        stop = self._line_end(at)
        while left and at < stop and not self.tokens[at].is_value:
            after = at + 1
            while after < stop and self.tokens[after].start == self.tokens[after - 1].end:
                after += 1
            spelt = "".join(self._texts[at:after])
            whole = [index for index in left if "".join(words(names[index])) == spelt]
            fitting = whole or [index for index in left if _abbreviates(spelt, names[index])]
            if not fitting:
                break
            names[fitting[0]], at = " ".join(self._texts[at:after]), after
            left = [index for index in left if index != fitting[0]]
        return names

    def _rows(self, shape: Table, panel: list[int], at: int) -> int:
        if shape.rows is None:
            return self._anonymous_rows(shape, panel, at)
        intact, waiting, end = self._starts_line(at), Labels(shape.rows), at
        while waiting and at < self._stop:
            taken = waiting.take(self._texts, at)
            cells = [shape.cells[column][taken[0]] for column in panel] if taken else []
            after = self._cells(cells, taken[1], intact) if taken else None
            if after is not None:
                at = end = after
                continue
            if not taken and (self._to_come.begins(self._texts[at]) or self._token(at).incidental):
                break
            stop = self._line_end(at) if intact else min(at + LONGEST_LABEL, self._stop)
            count = sum(self.tokens[i].is_value for i in range(at, stop))
            if intact and not (count or taken) and self._divides(waiting, at, stop):
                at = stop
                continue
            if not count or (intact and not taken and count < len(panel) - 2):
                break
            # A row that we do not have, or that has other cells: perhaps another model's.
            self._found.foreign = True
            lost = self._token(at).line - self._token(end).line > _MOST_STRANGE_ROWS
            if lost or not intact or self._token(stop - 1).kind == "word":
                break
            self._found.loose += range(at, stop)
            at = stop
        return end

    def _divides(self, waiting: Labels, at: int, stop: int) -> bool:
        """Tell whether a line without numbers only parts the rows, as a group's title does."""
        short = len(set(self._texts[at:stop])) <= _LONGEST_TITLE
        word = self._token(stop)
        return short and word.kind == "word" and waiting.begins(word.text)

    def _anonymous_rows(self, shape: Table, panel: list[int], at: int) -> int:
        """Take each line for the next row, and anything before its cells for its name."""
        start = at
        for row in range(len(shape.cells[0])):
            cells = [shape.cells[column][row] for column in panel]
            stop = self._line_end(at)
            if not self._starts_line(at) or not any(
                self._cells(cells, first, intact=True) for first in range(at, stop)
            ):
                # With rows left out, those that are shown may be any of them.
                self._found.weak |= at > start
                break
            texts = {word for cell in cells if isinstance(cell, str) for word in words(cell)}
            self._found.weak |= not texts <= set(self._texts[at:stop])
            at = stop
        return at

    def _cells(self, cells: Sequence[Cell], at: int, intact: bool) -> int | None:
        """Pair a row's cells, or return None if the row has other cells."""
        stop = self._line_end(at - 1) if intact else self._stop
        places = []
        for cell in cells:
            if isinstance(cell, str) and self._reads(at, cell):
                at += len(words(cell))
            elif isinstance(cell, str):  # cut short, or spelt otherwise
                while at < stop and self.tokens[at].kind == "word":
                    at += 1
            elif at < stop and (cell is None or self.tokens[at].is_value):
                places.append((at, cell))
                at += 1
            else:
                return None
        more = intact and at < stop and self.tokens[at].is_value
        if at > stop or (more and not self._wider):
            return None
        for place in places:
            self._pair(*place)
        self._found.loose += range(at, stop) if more else ()
        return stop if more else at


def _abbreviates(short: str, name: str) -> bool:
    letters = iter(name)
    return short[:1] == name[:1] and all(letter in letters for letter in short)
