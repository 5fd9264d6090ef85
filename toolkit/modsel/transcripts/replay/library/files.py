"""Reading data, always by name and only from what the user gave."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from modsel.data.decoding import decode
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Call, Node
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.factors import as_factor
from modsel.transcripts.replay.library.frames import with_factors
from modsel.transcripts.replay.registry import Dots, builtin, word_of
from modsel.transcripts.replay.tables import Layout, frame_from, read_text, syntactic
from modsel.transcripts.replay.unknown import Unknown, known, need
from modsel.transcripts.replay.values import Frame, Value, Vec, factor_of, recycled, unique_names

_BASE_LAYOUTS = {
    "read.csv": Layout(),
    "read.csv2": Layout(separator=";", decimal=","),
    "read.delim": Layout(separator="\t"),
    "read.delim2": Layout(separator="\t", decimal=","),
    "read.table": Layout(separator="", header=None, comment="#"),
}
_READR_LAYOUTS = {
    "read_csv": Layout(strip=True),
    "read_csv2": Layout(separator=";", decimal=",", strip=True),
    "read_tsv": Layout(separator="\t", strip=True),
    "read_delim": Layout(),
}


@builtin("data", visible=False)
def data(context: Context, dots: Dots, *, package: Node | None = None) -> None:
    need(not any(dots.names), "`data` with such options")
    session = context.session
    session.packages += [word_of(package)] if package else []
    for name in map(word_of, dots.nodes):
        try:
            session.workspace.variables[name] = session.data_set(name)
        except Unknown as failure:
            session.workspace.variables[name] = context.explain(failure)


@builtin("url", "file", "gzfile")
def connection(description: Vec) -> Vec:
    return description


def _table(
    context: Context, file: str, layout: Layout, naming: Callable[[list[str]], list[str]]
) -> Frame:
    path = context.session.sources.file(file)
    if path is None:
        return context.session.sources.example_file(file)
    raw, session = path.read_bytes(), context.session
    # On Windows, R before 4.2 took a byte order mark for the start of the first column's name.
    marked = raw.startswith(BOM_UTF8) and not layout.any_case
    garbled = marked and ("mark as letters" in session.settings or session.sources.shows("ï.."))
    return session.sources.counted(read_text("ï»¿" * garbled + decode(raw), layout, naming))


def _with_classes(frame: Frame, classes: Vec) -> Frame:
    names = classes.names or list(frame.columns)
    for name, kind in zip(names, recycled(classes, len(names)).texts(), strict=True):
        column = known(frame.columns[name])
        if kind == "factor":  # numbers are sorted as the text that they were
            frame = frame.with_column(name, as_factor(Vec(column.data.cast(pl.String))))
        fits = {"numeric": column.is_numeric, "integer": column.is_numeric, "NA": True}
        fits |= {"character": column.is_text, "factor": not column.data.dtype.is_float()}
        need(fits.get(kind) and not frame.rows, f"reading `{name}` as {kind}")
    return frame


@builtin(*_BASE_LAYOUTS, ignoring="fill fileEncoding encoding")
def read_table(
    context: Context,
    called: str,
    file: str = "",
    header: bool | None = None,
    sep: str | None = None,
    quote: str = '"',
    *,
    colClasses: Vec | None = None,
    dec: str | None = None,
    text: str | None = None,
    row_names: Vec | None = None,
    col_names: Vec | None = None,
    na_strings: Vec | None = None,
    skip: int = 0,
    comment_char: str | None = None,
    strip_white: bool = False,
    check_names: bool = True,
    stringsAsFactors: bool | None = None,
    as_is: bool | None = None,
) -> Frame:
    need('"' in quote, "reading without quotes")
    missing = na_strings.texts() if na_strings else ["NA"]
    layout = replace(_BASE_LAYOUTS[called], missing=missing, skip=skip, strip=strip_white)
    layout = layout.but(separator=sep, header=header, decimal=dec, comment=comment_char)

    def naming(names: list[str]) -> list[str]:
        names = col_names.texts() if col_names else names
        return syntactic(names) if check_names else unique_names(names)

    frame = (
        _table(context, file, layout, naming) if text is None else read_text(text, layout, naming)
    )
    if row_names is not None and frame.rows is None:
        key = row_names.data.item()
        name = key if isinstance(key, str) else list(frame.columns)[int(key) - 1]
        frame = replace(frame.without(name), rows=frame.column(name).texts())
    if colClasses is not None:
        frame = _with_classes(frame, colClasses)
    return with_factors(context, frame, stringsAsFactors if as_is is None else not as_is)


def _repaired(names: list[str]) -> list[str]:
    """Number the names that are blank or repeated, as the tidyverse does."""
    return [n if n and names.count(n) == 1 else f"{n}...{i}" for i, n in enumerate(names, 1)]


def _kinds(context: Context, frame: Frame, given: Node | None) -> dict[str, str]:
    """Read ``col_types``, giving the letter that stands for each column's type."""
    if not (isinstance(given, Call) and given.name in ("cols", "list")):
        letters = given and context.evaluate(given)
        return dict(zip(frame.columns, letters.data.item(), strict=True)) if letters else {}
    kinds = {}
    for argument in given.arguments:
        found = re.fullmatch(r'"(.)"|col_(skip|.)\w*\(\)', deparse(argument.value or given))
        need(found and argument.name, "reading with such `col_types`")
        kinds[str(argument.name)] = (found[1] or found[2]).replace("skip", "_") if found else ""
    return {name: kinds.get(name, kinds.get(".default", "?")) for name in frame.columns}


def _typed(context: Context, column: Vec, kind: str) -> Vec | Unknown | None:
    if kind in "_-":
        return None
    if kind in "?gD" and column.is_text:
        dates = column.data.str.to_date("%Y-%m-%d", strict=False)
        column = Vec(dates) if dates.null_count() == column.data.null_count() else column
    if kind in "?g" or (kind == "l" and column.is_logical) or (kind == "D" and column.is_date):
        return column
    if kind in "cf" and not column.dtype.is_float():
        texts = column.strings()
        levels = texts.drop_nulls().unique(maintain_order=True)
        return Vec(texts) if kind == "c" else factor_of(texts, levels)
    if kind == "d" or (kind in "in" and column.is_numeric):
        return context.call("as.numeric", column)
    return Unknown("reading a column as this type is not replayed")


@builtin(*_READR_LAYOUTS, ignoring="show_col_types progress guess_max escape_double lazy")
def read_delim(
    context: Context,
    called: str,
    file: str,
    delim: str | None = None,
    *,
    col__names: Vec | None = None,
    col__types: Node | None = None,
    na: Vec | None = None,
    skip: int = 0,
    comment: str = "",
    trim__ws: bool | None = None,
) -> Frame:
    names = col__names.texts() if col__names and col__names.is_text else None
    header = col__names is None or col__names.data.to_list() == [True]
    missing = na.texts() if na else ["", "NA"]
    layout = replace(_READR_LAYOUTS[called], header=header, missing=missing, any_case=True)
    layout = layout.but(separator=delim or None, skip=skip, comment=comment, strip=trim__ws)

    def naming(found: list[str]) -> list[str]:
        return names or (_repaired(found) if header else [f"X{n[1:]}" for n in found])

    frame = _table(context, file, layout, naming)
    kinds = _kinds(context, frame, col__types)
    for name in frame.columns:
        frame = frame.with_column(name, _typed(context, frame.column(name), kinds.get(name, "?")))
    return replace(frame, rows=None, tibble=True)


@builtin("read_excel", "read_xlsx", "read_xls")
def read_excel(
    context: Context,
    path: str,
    sheet: str | int | None = None,
    *,
    na: Vec | None = None,
    skip: int | None = None,
) -> Frame:
    from modsel.data.reading import read

    sources = context.session.sources
    data = read(sources.required(path), sheet=sheet, skip=skip, missing=na.texts() if na else ())
    return replace(sources.counted(frame_from(data)), tibble=True)


@builtin("read.xlsx")
def read_xlsx(
    context: Context, file: str, sheet: str | int | None = None, *, header: bool = True
) -> Frame:
    need(header, "reading a sheet without a header")
    frame = replace(read_excel(context, file, sheet), tibble=False)
    return frame.renamed(syntactic(list(frame.columns)))


@builtin("system.file")
def package_file(context: Context, dots: Dots, *, package: Node | None = None) -> Value:
    return context.call("file.path", *dots)
