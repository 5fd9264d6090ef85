"""Reads a text table as R would: literally, with none of ``ms.read``'s good sense."""

import csv
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress, islice
from pathlib import Path
from typing import Any

import polars as pl

from modsel.data.decoding import decode
from modsel.rlang.deparser import quote_name
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Frame, Vec, unique_names

_FIELD = re.compile(r'"((?:[^"\\]|\\.)*)"|\'([^\']*)\'|(\S+)')
_TRUTHS = {"T": True, "TRUE": True, "F": False, "FALSE": False}
_READR_TRUTHS = _TRUTHS | {"true": True, "True": True, "false": False, "False": False}


@dataclass(frozen=True, slots=True, kw_only=True)
class Layout:
    """An empty ``separator`` is any white space; ``header`` is None to go by the first line."""

    separator: str = ","
    header: bool | None = True
    decimal: str = "."
    missing: Sequence[str] = ("NA",)
    skip: int = 0
    comment: str = ""
    strip: bool = False
    #: Whether "true" and "True" are logical, as they are for readr but not for ``read.csv``.
    any_case: bool = False

    def but(self, **options: Any) -> "Layout":
        """Change the options that are given; None stands for one that is not."""
        return replace(self, **{name: x for name, x in options.items() if x is not None})


def syntactic(names: Sequence[str]) -> list[str]:
    """Return R's ``make.names``, made unique.

    >>> syntactic(["body mass", "2x", "", "if", "a", "a"])
    ['body.mass', 'X2x', 'X', 'if.', 'a', 'a.1']
    """
    made = [name if re.match(r"[^\W\d_]|\.(?!\d)", name) else f"X{name}" for name in names]
    made = [re.sub(r"[^\w.]", ".", name) for name in made]
    return unique_names(name if quote_name(name) == name else f"{name}." for name in made)


def read_text(text: str, layout: Layout, naming: Callable[[list[str]], list[str]]) -> Frame:
    """Read a table. ``naming`` makes the columns' names out of the header as it is written."""
    lines = text.split("\n")[layout.skip :]
    if layout.comment:
        lines = [line.partition(layout.comment)[0] for line in lines]
    lines = [line for line in lines if line.strip()]
    need(lines, "reading an empty file")
    if not layout.separator:
        records = (["".join(field) for field in _FIELD.findall(line)] for line in lines)
        lines = [",".join('"' + f.replace('"', '""') + '"' for f in record) for record in records]
    separator = layout.separator or ","
    first, *others = islice(csv.reader(lines, delimiter=separator), 5)
    width = max(map(len, [first, *others]))
    header = [f"V{i + 1}" for i in range(width)]
    if layout.header or (layout.header is None and len(first) == width - 1):
        header, lines = [name.strip() for name in first], lines[1:]
    need(len(header) >= width - 1, "a header with too few names")
    fields = (
        pl.read_csv(
            "\n".join(lines).encode(),
            has_header=False,
            separator=separator,
            schema={str(at): pl.String for at in range(width)},
        )
        .fill_null("")
        .get_columns()
    )
    rows = fields.pop(0).to_list() if len(header) < width else None
    columns = (converted(column, layout) for column in fields)
    return Frame.of(dict(zip(naming(header), columns, strict=True)), rows)


def converted(fields: pl.Series, layout: Layout) -> Vec:
    """Give a column the first of R's types that fits all of it."""
    fields = fields.str.strip_chars() if layout.strip else fields
    texts = fields.set(fields.is_in(list(layout.missing)), None)
    bare = texts.str.strip_chars().replace("", None)
    truths = _READR_TRUTHS if layout.any_case else _TRUTHS
    if bare.drop_nulls().is_in(list(truths)).all():
        return Vec(bare.replace_strict(truths, default=None, return_dtype=pl.Boolean))
    if layout.decimal != ".":
        bare = bare.str.replace_many([".", layout.decimal], ["?", "."])
    # R takes NAN for text if it is the first value that is not a whole number; polars does not.
    fractions = bare.filter(bare.cast(pl.Int32, strict=False).is_null()).drop_nulls()
    if fractions.head(1).str.starts_with("NA").any():
        return Vec(texts)
    for dtype in (pl.Int32, pl.Float64):
        numbers = bare.cast(dtype, strict=False)
        if numbers.null_count() == bare.null_count():
            return Vec(numbers.cast(pl.Int64) if dtype == pl.Int32 else numbers)
    return Vec(texts)


def frame_from(data: pl.DataFrame) -> Frame:
    """Bring a polars frame into R's few types."""

    def in_r(column: pl.Series) -> pl.Series:
        if column.dtype.is_numeric():
            return column.cast(pl.Int64 if column.dtype.is_integer() else pl.Float64)
        return column if isinstance(column.dtype, pl.Boolean | pl.Enum) else column.cast(pl.String)

    return Frame({column.name: Vec(in_r(column)) for column in data}, data.height)


def _quoted(text: str) -> list[bool]:
    """Tell which fields of a CSV file's first record are in quotes."""
    record = re.sub(r'"[^"]*"', '"', text.split("\n", 2)[1])
    return [field.startswith('"') for field in record.split(",")]


def read_any(path: Path) -> Frame:
    """Read a data set that was exported from R, in whatever form."""
    if path.suffix.lower() == ".csv":
        text = decode(path.read_bytes())
        first = text.partition("\n")[0]
        if "," in first and ";" not in first:
            frame = read_text(text, Layout(), unique_names)
            quoted = _quoted(text)[-len(frame.columns) :]
            # `write.csv` quotes a factor, even one whose levels are numbers.
            for name in () if all(quoted) else compress(frame.columns, quoted):
                if frame.column(name).is_numeric:
                    frame = frame.with_column(name, Vec(frame.column(name).strings()))
            return frame
    from modsel.data.reading import read

    data = read(path)
    labelled = read(path, labels=True)
    rows = labelled[:, 0].cast(pl.String).to_list() if labelled.width > data.width else None
    return replace(frame_from(data), rows=rows)
