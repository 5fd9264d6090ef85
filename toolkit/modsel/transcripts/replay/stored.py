"""Turns the objects of an .RData or .rds file into the replay's values."""

from dataclasses import replace

import polars as pl

from modsel.data.r_files import RObject
from modsel.transcripts.replay.objects import List
from modsel.transcripts.replay.unknown import Unknown
from modsel.transcripts.replay.values import ROWWISE, Frame, Value, Vec, as_column, by_column

_PLAIN = {"factor", "ordered", "Date", "AsIs", "numeric", "integer", "character", "matrix", "array"}


def restored(stored: RObject) -> Value:
    """Return a data frame, a vector or a plain list. Anything else, such as a fit, is unknown."""
    values, classes = stored.values, stored.attribute("class")
    names = stored.attribute("names") or None
    if isinstance(values, tuple) and stored.is_table and "data.table" not in classes:
        return _frame(stored, values)
    if values is None or not _PLAIN.issuperset(classes) or len(stored.attribute("dim")) > 2:
        return Unknown(f"a stored `{next(iter(classes), 'object')}` is not replayed")
    if isinstance(values, tuple):
        return List([restored(value) for value in values], names)
    if "factor" in classes:
        levels = stored.attribute("levels")
        values = pl.Series(levels, dtype=pl.Enum(levels)).gather(values - 1)
    if "Date" in classes:
        values = values.cast(pl.Int32).cast(pl.Date)
    vector = Vec(values, names, ordered="ordered" in classes)
    if "contrasts" in stored.attributes:
        coding = restored(stored.attributes["contrasts"])
        if not getattr(coding, "dim", None):
            return Unknown("a stored factor with such contrasts is not replayed")
        vector = replace(vector, contrasts=coding)
    if len(shape := stored.attribute("dim")) == 2:
        given = stored.attributes.get("dimnames")
        sides = restored(given).values if given else [None, None]
        rows, columns = (side.texts() if isinstance(side, Vec) else None for side in sides)
        vector = replace(vector, names=rows, dim=(shape[0], shape[1]), columns=columns)
    return vector


def _frame(stored: RObject, members: tuple[RObject, ...]) -> Frame:
    classes, rows = stored.attribute("class"), stored.row_names
    height = len(rows) if rows else abs([0, *stored.attribute("row.names")][-1])
    by_name = dict(zip(stored.attribute("names"), members, strict=True))
    columns = by_column(by_name, lambda name: as_column(restored(by_name[name]), height))
    groups: tuple[str, ...] = ROWWISE if "rowwise_df" in classes else ()
    if "grouped_df" in classes:
        groups = tuple(stored.attributes["groups"].attribute("names")[:-1])
    return Frame(columns, height, rows and [str(row) for row in rows], "tbl_df" in classes, groups)
