"""Where the table lies in a sheet of cells: its header, its columns and its row names."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import filterfalse, pairwise, zip_longest

from modsel.data.options import Options, option
from modsel.errors import ModselError, ModselWarning

Row = Sequence[str]

SAMPLE_ROWS = 500
PADDING = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"
LABELS = "row"

# What R, pandas and readr call the row names once a file has been read and saved again.
_ROW_NAME_HEADERS = ("", "rownames", "row.names", "Unnamed: 0", "...1")
# A line drawn under the names, as in Markdown.
_RULE = re.compile(r":?[-=]{3,}:?")
# A unit in brackets, but no interval such as (0,5].
_UNIT = re.compile(r"\([^\d,-][^,]*\)|\[[^\d,-][^,]*\]|\[-\]|\(-\)")
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?|-?Inf|NaN")
_PLAIN_NUMBERS = re.compile(r"(?:-?+[0-9][0-9.,]*+\0)++")


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Layout:
    """The table's place and its columns, one name for each cell of a row."""

    start: int
    """Rows above the first row of data."""
    names: tuple[str, ...]
    unnamed: frozenset[str]
    """Columns that have no header, under the names given to them here."""
    row_names: str | None
    least: int
    """Cells that a row needs in order to reach the last named column."""
    doubt: str | None
    """Why the row names may be data after all."""

    def positions(self, options: Options) -> dict[str, int]:
        """Find each column that is to be read."""
        known = [name for name in self.names if options.labels or name != self.row_names]
        wanted = options.wanted(known)
        if self.doubt and self.row_names not in known and wanted >= set(known):
            warnings.warn(self.doubt, ModselWarning, stacklevel=2)
        return {name: place for place, name in enumerate(self.names) if name in wanted}


def find_layout(sample: Sequence[Row], options: Options, prose: Collection[int]) -> Layout:
    """Work out the layout from the first rows of a sheet, of which ``prose`` read as sentences."""
    rows, text = sample, "".join(map("".join, sample))
    if any(mark in text for mark in PADDING):
        rows = [[cell.strip(PADDING) for cell in row] for row in sample]
    filled = [i for i in range(options.skip or 0, len(rows)) if any(rows[i])]
    if not filled:
        below = f" below row {options.skip}" if options.skip else ""
        raise ModselError(f"It is empty{below}. Save the table again, with its column names.")
    if not options.header:
        return _name_columns([""] * len(rows[filled[0]]), [], filled[0])
    suspects = filled[1:] if "=" in text or "---" in text else []
    ruled = [i for i in suspects if all(map(_RULE.fullmatch, filter(None, rows[i])))][:1]
    filled = [i for i in filled if i not in ruled]
    top = filled[0]
    if options.skip is None:
        top = _find_header(rows, filled, options.gaps, prose)
    start = top + 1 + (top + 1 in ruled)
    body = [i for i in filled if i > top]
    if body and (options.units or _are_units(rows[body[0]])):
        start = body.pop(0) + 1
    return _name_columns(rows[top], [rows[i] for i in body], start)


def _are_units(row: Row) -> bool:
    return all(map(_UNIT.fullmatch, filter(None, row)))


def _find_header(
    rows: Sequence[Row], filled: Sequence[int], missing: Sequence[str], prose: Collection[int]
) -> int:
    """Pass over titles, export details and group headings, to the row of column names."""
    body = [rows[i] for i in filled[len(filled) // 2 :]]
    is_gap = set(missing).__contains__
    columns = [list(filterfalse(is_gap, cells)) for cells in zip_longest(*body, fillvalue="")]
    width = sum(map(bool, columns))
    numeric = [j for j, cells in enumerate(columns) if _are_mostly_numbers(cells)]

    top, after = filled[0], dict(pairwise(filled))
    for i in filled:
        entries = [rows[i][j] for j in numeric if j < len(rows[i]) and rows[i][j] not in missing]
        numbers = sum(map(_is_number, entries))
        count, named = sum(map(bool, rows[i])), len(set(rows[top]) - {""})
        # One name over two columns is a title, unless the other column holds row names.
        is_sparse = 2 * named <= width and not (width == 2 and columns[0] and not rows[top][0])
        is_title = is_sparse and count > sum(map(bool, rows[top]))
        is_wordy = bool(entries) and not numbers and len(entries) >= len(numeric) - 1
        # A sentence that a comma has split may have as many cells as the table, numbers included.
        is_sentence = top == max(prose, default=-1) < filled[-1]
        is_data = bool(entries) and numbers == len(entries) and 2 * count > width
        if is_data and not (i == top and is_sentence and not any(map(_is_number, rows[after[i]]))):
            if i == top or is_title:
                raise ModselError(
                    f"Row {i + 1} holds numbers where the column names should be. Add a row of "
                    "names, or give `--no-header` (`header=False`) to call them V1, V2 and so "
                    f"on; if those are the names, give {option('skip', i)}."
                )
            break
        # One word in a lone numeric column may be a slip in the data, not a second header.
        is_fuller = len(set(rows[i]) - {""}) > named + (len(numeric) == 1)
        is_set_apart = not any(rows[i - 1]) or any(rows[top][len(columns) :])
        is_comment = (is_wordy or not numeric) and rows[top][0].partition(" ")[0] == "#"
        if (
            is_title
            or is_comment
            or (is_wordy and (is_fuller or is_sentence or (is_set_apart and count >= width - 1)))
        ):
            top = i
    if not numeric:
        _refuse_doubtful_title(rows, [i for i in filled if i >= top], prose)
    return top


def _refuse_doubtful_title(
    rows: Sequence[Row], filled: Sequence[int], prose: Collection[int]
) -> None:
    """Without numbers, nothing tells a second row of names from a first row of data."""
    if len(filled) < 3:
        return
    top, second, third = filled[:3]
    is_set_apart = second > top + 1 and third == second + 1 and not any(rows[second - 1])
    if top == max(prose, default=-1) or is_set_apart:
        raise ModselError(
            f"Row {top + 1} may be a title or the column names. Give {option('skip', second)} if "
            f"it is a title, or {option('skip', top)} if it holds the names."
        )


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _are_mostly_numbers(cells: Row) -> bool:
    # In most columns the first half settles it, and one match over it is quick.
    if _PLAIN_NUMBERS.fullmatch("\0".join([*cells[: len(cells) // 2 + 1], ""])):
        return True
    return 2 * sum(map(bool, map(_NUMBER.fullmatch, cells))) > len(cells)


def _name_columns(header: Row, body: Sequence[Row], start: int) -> Layout:
    names = [unicodedata.normalize("NFC", re.sub(r"\s*[\r\n]\s*", " ", name)) for name in header]
    # NumPy's savetxt writes the names as a comment.
    if names[0] == "#" and body and all(len(row) == len(names) - 1 for row in body):
        del names[0]
    # R's write.table leaves out the header's first cell when it writes row names.
    is_short = bool(body) and all(len(row) == len(names) + 1 and row[-1] for row in body)
    if is_short and _are_labels([row[0] for row in body]):
        names.insert(0, "")
    first = next((j for j, name in enumerate(names) if name or _any_filled(body, j)), 0)
    row_names = doubt = None
    may_label = names[first] in _ROW_NAME_HEADERS
    cells = ["".join(row[first : first + 1]) for row in body] if may_label else []
    is_declared = is_short or names[first].startswith("row")
    is_measured = all(map(_is_number, cells)) and not all(map(str.isdecimal, cells))
    if _are_labels(cells) and (is_declared or not is_measured):
        row_names = names[first] = unused(LABELS, names)
        numbers = [float(cell) for cell in cells if cell.isdecimal()]
        if not is_declared and len(numbers) == len(cells) and numbers != sorted(numbers):
            doubt = (
                f"The first column has no name, so its numbers ({', '.join(cells[:3])}, …) were "
                "left out as row names. If they are data, name it, or give `labels=True`."
            )
    least = max((j + 1 for j, name in enumerate(names) if name), default=len(names))
    unnamed = {j: unused(f"V{j + 1}", names) for j, name in enumerate(names) if not name}
    return Layout(
        start=start,
        names=tuple(distinct_names([unnamed.get(j, name) for j, name in enumerate(names)])),
        unnamed=frozenset(unnamed.values()),
        row_names=row_names,
        least=least,
        doubt=doubt,
    )


def _any_filled(rows: Sequence[Row], place: int) -> bool:
    return any(any(row[place : place + 1]) for row in rows)


def _are_labels(cells: Sequence[str]) -> bool:
    return bool(cells) and len(set(cells)) == len(cells)


def distinct_names(names: Sequence[str]) -> list[str]:
    """Number the columns that share a name, as readr does, so that the bare name means neither.

    >>> distinct_names(["y", "x", "x"])
    ['y', 'x...2', 'x...3']
    """
    uses = Counter(names)
    return [unused(f"{n}...{j}", names) if uses[n] > 1 else n for j, n in enumerate(names, 1)]


def unused(name: str, names: Sequence[str]) -> str:
    """Lengthen a name until it is none of the others."""
    return unused(name + "_", names) if name in names else name
