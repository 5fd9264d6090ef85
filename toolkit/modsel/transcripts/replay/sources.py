"""Finds a document's data by name, among the user's files or the example data sets.

A path in a document is only ever compared with the names of those files, never opened.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from operator import eq
from pathlib import Path
from urllib.parse import unquote

from modsel.data.collation import sort_levels
from modsel.data.datasets import DOWNLOADS, EMBEDDED, dataset
from modsel.data.r_files import r_objects
from modsel.errors import ModselError
from modsel.transcripts.replay.stored import restored
from modsel.transcripts.replay.tables import frame_from, read_any
from modsel.transcripts.replay.unknown import Unknown, known
from modsel.transcripts.replay.values import Frame, Value, Vec, factor_of, numbered

MAX_FILES = 100_000

_TABLES = (".csv", ".tsv", ".txt", ".tab", ".dat", ".xlsx", ".xls", ".parquet", ".csv.gz")
_R_FILES = (".rda", ".RData", ".rds")
_ROW_NAMES = ("", "rownames", "row.names", "...1", "Unnamed: 0")
_NEXT_MODEL = re.compile(r"\(Intercept\)|Call:")
_EXAMPLE_FILES = {download.file: name for name, download in DOWNLOADS.items()}


class Sources:
    """The files under ``--data``. ``output`` is all that the document shows R printing."""

    def __init__(self, paths: Iterable[str | os.PathLike[str]], output: str) -> None:
        self._roots = [Path(path).expanduser() for path in paths]
        for root in self._roots:
            if not root.exists():
                raise ModselError(f"The data `{root}` do not exist. Name a data file or a folder.")
        self._output = output
        self._loaded: dict[str, Frame | Vec] = {}
        #: Whether some data may have row names in R that their file lacks.
        self.lost_row_names = False
        #: The size of the largest table that has been read.
        self.most_cells = 0

    def counted(self, frame: Frame) -> Frame:
        self.most_cells = max(self.most_cells, frame.height * len(frame.columns))
        return frame

    @cached_property
    def _files(self) -> dict[str, list[Path]]:
        files: dict[str, list[Path]] = {}
        for count, path in enumerate(path for root in self._roots for path in _inside(root)):
            if count == MAX_FILES:
                raise ModselError(
                    f"`--data` holds over {MAX_FILES:,} files. Name a smaller folder."
                )
            files.setdefault(path.name.casefold(), []).append(path)
        return files

    def file(self, written: str) -> Path | None:
        """Return the file with the last name of a path or address; folders settle a tie."""
        address = unquote(written.partition("?")[0]) if "://" in written else written
        parts = re.split(r"[/\\]", address)[::-1]
        options = self._files.get(parts[0].casefold(), [])

        def likeness(path: Path) -> int:
            return len(list(takewhile(bool, map(eq, parts, path.parts[::-1]))))

        best = [path for path in options if likeness(path) == max(map(likeness, options))]
        if len(best) > 1 and len({path.read_bytes() for path in best}) > 1:
            raise Unknown(f"the data hold {len(best)} different files called `{parts[0]}`")
        return best[0] if best else None

    def required(self, written: str) -> Path:
        path = self.file(written)
        if path is None:
            raise Unknown(f"`{written}` is not among the data given")
        return path

    def shows(self, text: str) -> bool:
        return text in self._output

    def objects(self, path: Path) -> dict[str, Value]:
        """Return what one of R's own data files holds."""
        values = {name: restored(found) for name, found in r_objects(path.read_bytes()).items()}
        return {k: self.counted(v) if isinstance(v, Frame) else v for k, v in values.items()}

    def example_file(self, written: str) -> Frame:
        """Return the example data set that is published under this file's name."""
        name = re.split(r"[/\\]", written)[-1]
        example = _EXAMPLE_FILES.get(name) or Path(name).stem
        frame = _example(example)
        if frame is None:
            raise Unknown(f"`{name}` is not among the data given")
        return replace(frame, tibble=False)

    def named(self, name: str, *, example: bool) -> Frame | Vec:
        """Return a package's data set, from a file of that name or else from the examples."""
        if name not in self._loaded and (stored := self._stored(name)) is not None:
            self._loaded[name] = stored
        if name not in self._loaded:
            path = next(filter(None, (self.file(name + suffix) for suffix in _TABLES)), None)
            frame = self._package_data(path) if path else _example(name) if example else None
            if frame is None:
                raise Unknown(f"`{name}` is neither made by the code nor among the data given")
            self._loaded[name] = self.counted(frame)
        return self._loaded[name]

    def _stored(self, name: str) -> Frame | Vec | None:
        path = next(filter(None, (self.file(name + suffix) for suffix in _R_FILES)), None)
        objects = self.objects(path) if path else {}
        found = known(objects.get(name, objects.get("")))
        return found if isinstance(found, Frame | Vec) else None

    def _package_data(self, path: Path) -> Frame:
        frame = read_any(path)
        first, labels = next(iter(frame.columns)), frame.vectors()[0].texts()
        if first in _ROW_NAMES or (first == "X" and labels == numbered(frame.height)):
            frame = replace(frame.with_column(first, None), rows=labels)
        self.lost_row_names |= frame.rows is None
        columns = {
            name: self._as_factor(name, column) if column.is_text else column
            for name, column in zip(frame.columns, frame.vectors(), strict=True)
        }
        return replace(frame, columns=columns)

    def _as_factor(self, name: str, column: Vec) -> Vec | Unknown:
        """Recover the order of a factor's levels from the names that the document prints."""
        levels = sort_levels(column.data.drop_nulls().unique())
        if all(re.fullmatch(r"-?\d+\.?\d*", level) for level in levels):
            levels = sorted(levels, key=float)
        start, quoted = r"(?<![^\s:|])", re.escape(name)
        if re.search(rf"{start}{quoted}\.L\b", self._output):
            return Unknown(f"the file does not record the order of the levels of `{name}`")
        shown = re.search(rf'\$ {quoted} *: Factor w/ \d+ levels ((?:"[^"]*",?)+)', self._output)
        leading = [
            text for text in re.findall(r'"([^"]*)"', shown[1] if shown else "") if text in levels
        ]
        if len(leading) < len(levels) <= 100:
            options = "|".join(map(re.escape, levels))
            coefficient = re.compile(rf"{start}{quoted}({options})(?![^\s:|])")
            first = coefficient.search(self._output)
            # Only the first model counts, as the code may go on to choose another reference.
            table = _NEXT_MODEL.split(self._output[first.start() :], 1)[0] if first else ""
            named = list(dict.fromkeys(coefficient.findall(table)))[: len(levels) - 1]
            levels = [level for level in levels if level not in named] + named
        ordered = dict.fromkeys([*leading, *levels])
        return replace(
            factor_of(column.data, ordered), guessed=len(leading) + 1 < len(levels) or not leading
        )


def _inside(root: Path) -> Iterator[Path]:
    """Yield a file, or a folder's files except those that link to somewhere outside it."""
    if not root.is_dir():
        yield from [root] * root.is_file()
        return
    home = root.resolve()
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for path in (Path(folder, name) for name in sorted(names)):
            if path.is_file() and (not path.is_symlink() or path.resolve().is_relative_to(home)):
                yield path


def _example(name: str) -> Frame | None:
    if name not in (*EMBEDDED, *DOWNLOADS):
        return None
    try:
        data = dataset(name, download=False)
    except ModselError:
        return None
    labels = dataset(name, labels=True)["race"].to_list() if name == "hills" else None
    return replace(frame_from(data), rows=labels, tibble=name == "msleep")
