"""Notes, totals and averages below the data, which must not pass for observations."""

import math
import re
import warnings

import polars as pl

from modsel.data.cells import Cells, is_filled
from modsel.data.options import excerpt, option
from modsel.errors import ModselError, ModselWarning

_LABEL = re.compile(r"\s*((?:grand |sub)?totals?|sum|mean|average|median):?\s*", re.IGNORECASE)
# These count only below such a label, since SD and SE are also places.
_STATISTIC = re.compile(
    r"\s*(n|count|min|max|s\.?[de]\.?m?|st(d|and).*|stdev|var\w*)\W*", re.IGNORECASE
)


def without_notes(cells: Cells) -> int:
    """Count the rows above any lone cells of text that a gap or a lack of separators sets apart."""
    height = kept = cells.frame.height
    if len(cells.layout.names) < 2:
        return height
    for place, row in zip(range(height - 1, 0, -1), reversed(cells.tail), strict=False):
        if is_filled(row[1:]) or not re.search(r"[^\d\s.,+-]", row[0]):
            break
        if len(row) == 1 or cells.rows[place] > cells.rows[place - 1] + 1:
            kept = place
    if kept < height:
        warnings.warn(
            f"Left out as notes: the rows from {cells.rows[kept]}, which start with "
            f"`{excerpt(cells.tail[kept - height][0])}`. Keep them with {option('footer', 0)}.",
            ModselWarning,
            stacklevel=5,
        )
    return kept


def last_full_row(cells: Cells, height: int) -> int | None:
    """Find the last of the first ``height`` rows that is more than a one-cell note."""
    offset = cells.frame.height - len(cells.tail)
    for place in range(height - 1, max(offset, 2) - 1, -1):
        if is_filled(cells.tail[place - offset][1:]):
            return place
    return None


def refuse_labelled_total(cells: Cells, place: int) -> None:
    """Refuse a row with a word such as Total, unless the word is one of a column's levels."""
    *above, row = cells.tail[: place + 1 + len(cells.tail) - cells.frame.height]
    others = [*cells.head[:place], *above]
    for j, cell in enumerate(row):
        label = _LABEL.fullmatch(cell)
        if (label or _STATISTIC.fullmatch(cell)) and all(cell not in r[j : j + 1] for r in others):
            if place > 2 and len(above) > 1:
                refuse_labelled_total(cells, place - 1)
            if label:
                raise _refusal(cells, place, f"is labelled `{label[1]}`")


def refuse_sums(cells: Cells, frame: pl.DataFrame) -> None:
    """Refuse a frame whose last row is the sum of the others in two columns or more."""
    ends = [column for column in frame if column.dtype.is_numeric() and column[-1]]
    if len(ends) > 1 and all(map(_ends_in_its_sum, ends)):
        raise _refusal(cells, frame.height - 1, "holds the sums of the rows above")


def _ends_in_its_sum(column: pl.Series) -> bool:
    parts = column.head(-1).cast(pl.Float64)
    # A few small whole numbers may add up by chance.
    return math.isclose(column[-1], parts.sum(), rel_tol=1e-3) and (parts != 0).sum() > 3


def _refusal(cells: Cells, place: int, sign: str) -> ModselError:
    return ModselError(
        f"Row {cells.rows[place]} {sign}: it looks like a row of totals. Leave it out with "
        f"{option('footer', cells.frame.height - place)}, or keep it as data with "
        f"{option('footer', 0)}."
    )
