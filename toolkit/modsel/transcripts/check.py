"""Recomputes a published R analysis, and gives each of its numbers a verdict."""

import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import numpy as np

from modsel.errors import ModselError
from modsel.transcripts.comparing.outputs import Output
from modsel.transcripts.comparing.prose import judge_prose
from modsel.transcripts.documents.document import Document, Piece
from modsel.transcripts.documents.reading import load, read_document
from modsel.transcripts.findings import Finding
from modsel.transcripts.replay.registry import is_replayed
from modsel.transcripts.replay.replaying import Replay, Step
from modsel.transcripts.replay.session import Session, Setting
from modsel.transcripts.replay.sources import Sources
from modsel.transcripts.report import Report

PathLike = str | os.PathLike[str]


def check(
    document: PathLike | None = None,
    data: PathLike | Iterable[PathLike] = (),
    *,
    text: str | None = None,
) -> Report:
    r"""Recompute the output that a document shows for its R code, and judge every number.

    R is not needed, and nothing in the document is executed: a closed subset of R is replayed, and
    whatever depends on anything else is reported as unchecked.

    Parameters
    ----------
    document : str or path
        Knitted Markdown, HTML, PDF or Word, a Jupyter notebook, a console transcript, or text
        pasted from a web page.
    data : path or list of paths
        The files, or folders, in which the document's data are found by name. The example data
        sets need none.
    text : str, optional
        The document's text, in place of a file.

    Returns
    -------
    Report

    Examples
    --------
    >>> report = check(text="> AIC(lm(time ~ dist + climb, hills))\n[1] 293.5553")
    >>> report.mismatches[0].reason
    'this is the AICc of `time ~ dist + climb`, not its AIC'
    """
    if (document is None) == (text is None):
        raise ModselError("`check` needs one document: either its path, or its `text`.")
    if text is None and (not isinstance(document, str | os.PathLike) or "\n" in str(document)):
        raise ModselError("`document` must be a path. To check text, pass it as `text=`.")
    source = text or "" if document is None else load(Path(document).expanduser())
    paths = [data] if isinstance(data, str | os.PathLike) else [] if data is None else list(data)
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise ModselError(
            "`data` must be the paths of files or folders. Save a frame as CSV first."
        )
    read = read_document(str(document or "text"), source, is_replayed)
    shown = "\n".join(piece.text for piece in read.pieces if piece.kind != "code")
    sources = Sources(paths, shown)
    best, session = _replayed(read, sources, frozenset())
    # Where the document's R may have worked either way, the way that fits it better is believed.
    for setting in sorted(session.wanted | (session.consulted if best.mismatches else set())):
        other, tried = _replayed(read, sources, session.settings | {setting})
        if _merit(other) > _merit(best):
            best, session = other, tried
    return best


def _merit(report: Report) -> int:
    return report.counts["match"] - report.counts["mismatch"]


def _chunks(document: Document) -> Iterator[tuple[list[Piece], list[Piece]]]:
    """Yield each run of statements with the lines that follow it, up to the next statement."""
    code: list[Piece] = []
    lines: list[Piece] = []
    parted = False
    for piece in document.pieces:
        if piece.kind == "foreign" or (piece.kind == "code" and (parted or lines)):
            yield code, lines
            code, lines = [], []
        if piece.kind == "code":
            code.append(piece)
        elif piece.kind not in ("break", "foreign"):
            lines.append(piece)
        parted = piece.kind == "break"
    yield code, lines


def _shared_out(
    steps: list[Step], lines: list[Piece]
) -> Iterator[tuple[list[Step], list[Piece], bool]]:
    """Yield what may have printed some lines, those lines, and whether they are tables."""
    tables = [list(rows) for kind, rows in groupby(lines, attrgetter("kind")) if kind == "row"]
    makers = [step for step in steps if step.tabulates] if tables else []
    # Captions may stand between the tables of one chunk. Any further table is not from its code.
    count = max(1, sum(len(step.printed) for step in makers))
    for printers, runs in ((makers, tables[:count]), ([], tables[count:])):
        if runs:
            yield printers, [replace(row, kind="output") for rows in runs for row in rows], True
    if others := [line for line in lines if line.kind != "row"]:
        yield [step for step in steps if step not in makers], others, False


def _replayed(
    document: Document, sources: Sources, settings: frozenset[Setting]
) -> tuple[Report, Session]:
    session = Session(sources, settings)
    findings: list[Finding] = []
    prose: list[Piece] = []
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        replay = Replay(session, session.conventions.cautions)
        steps: list[Step] = []
        for code, lines in _chunks(document):
            for statement in code:
                if statement is not code[0]:
                    replay.settle(steps[-1], [])
                steps.append(replay.run(statement, document.line_at(statement.start)))
            if code:
                replay.settle(steps[-1], [line for line in lines if line.kind != "comment"])
            count = len(findings)
            for printers, part, tabular in _shared_out(steps, lines):
                expected, adrift = replay.expected(printers), tabular and document.floats
                output = Output(document, part, expected, cache(replay.criteria), adrift=adrift)
                for printer, finding in output.findings:
                    findings.append(finding)
                    if printer:
                        replay.evidence[printer.start].findings.append(finding)
                for printer, statistic in output.shown:
                    replay.evidence[printer.start].shown.append(statistic)
                prose += output.prose
            # If only comments follow the statements, their output may still be to come.
            if len(findings) > count or not lines or any(line.kind != "comment" for line in lines):
                steps = []
        cautions = tuple(replay.cautions)
        findings += judge_prose(document, prose, list(replay.evidence.values()))
    return Report(document, tuple(sorted(findings, key=lambda f: f.span)), cautions), session
