"""The Quarto report of ``modsel select``.

The user's text enters the ``.qmd`` only as escaped Python strings, and enters the rendered page
only through results, which escape it.
"""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory, mkstemp

import polars as pl

from modsel.display.blocks import Line, visible
from modsel.errors import ModselError
from modsel.workflow.printed_sections import Section
from modsel.workflow.result import Selection

ENDINGS = (".html", ".pdf", ".docx")
_MOST_EFFECTS = 8
# Quarto looks for shortcodes and fences even inside a cell's strings.
_ACTIVE = re.compile(r"[{}]|`(?=`)|(?<=`)`")


@dataclass(frozen=True, slots=True)
class Variable:
    """A name that the report's code has already defined."""

    name: str


@dataclass(frozen=True, slots=True)
class Step:
    """One statement of the report's code: ``variable = ms.function(*given, **options)``."""

    variable: str
    function: str
    given: Sequence[object]
    options: Mapping[str, object] = field(default_factory=dict)


def paragraph(text: str) -> Section:
    """Show text exactly as it is. The reports that version 0.1.0 wrote import this."""
    return Section("", [Line(visible(text))], pl.DataFrame())


def source_path(report: Path) -> Path:
    """Name the ``.qmd`` that is left beside a report."""
    if report.suffix.lower() not in ENDINGS:
        raise ModselError(
            f"Cannot write a report to `{report}`. End the name in `.html`, `.pdf` or `.docx`."
        )
    return report.with_suffix(".qmd")


def report_source(result: Selection, file: str, steps: Sequence[Step]) -> str:
    """Write a ``.qmd`` whose ``steps`` compute ``result`` again from ``file``, by those names."""
    from jinja2 import Environment, StrictUndefined

    # Quarto's own syntax uses braces, so the template marks its fields with angle brackets.
    environment = Environment(
        "<%", "%>", "<<", ">>", "<#", "#>", trim_blocks=True, undefined=StrictUndefined
    )
    template = Path(__file__).with_name("report.qmd.jinja").read_text(encoding="utf-8")
    calls = [
        (
            step.variable,
            step.function,
            [*map(literal, step.given), *(f"{k}={literal(v)}" for k, v in step.options.items())],
        )
        for step in steps
    ]
    full = result.full
    drawn = [_has_curve(result, name) for name in result.predictors[:_MOST_EFFECTS]]
    return environment.from_string(template).render(
        file=literal(file),
        calls=calls,
        parts=result.paper,
        named=any("~" not in name for name in result.formulas),
        has_slopes=not result.why_no_slopes,
        has_effects=any(drawn),
        lacks_effects=not all(drawn),
        most_effects=_MOST_EFFECTS,
        cuts_effects=len(result.predictors) > _MOST_EFFECTS,
        mixed=full.singular is not None,
        has_residuals=full.df_residual > 0 and full.loglik != inf,
    )


def _has_curve(result: Selection, predictor: str) -> bool:
    """Curves are refused where the data cannot estimate them, which must not stop the report."""
    from modsel.inference.means.effects import effects

    try:
        effects(result.models, predictor)
    except ModselError:
        return False
    return True


def literal(value: object) -> str:
    r"""Spell a value in Python, in a way that Quarto leaves alone.

    >>> print(literal(["`a b`", "{{< env HOME >}}", 0.5]))
    ['`a b`', '\x7b\x7b< env HOME >\x7d\x7d', 0.5]
    """
    if isinstance(value, Variable):
        return value.name
    if isinstance(value, Mapping):
        lines = (f"        {literal(k)}: {literal(v)},\n" for k, v in value.items())
        return f"{{\n{''.join(lines)}    }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    return _ACTIVE.sub(lambda match: f"\\x{ord(match[0]):02x}", repr(value))


def rendered(source: str, report: Path) -> bytes:
    """Render a report's source as if it stood beside ``report``, leaving nothing there."""
    handle, draft = mkstemp(prefix=".modsel-", suffix=".qmd", dir=report.parent)
    try:
        with os.fdopen(handle, "w", encoding="utf-8") as file:
            file.write(source)
        return rendered_file(Path(draft), report.name)
    finally:
        Path(draft).unlink()


def rendered_file(source: Path, name: str) -> bytes:
    """Render a ``.qmd`` in the format that the ending of ``name`` asks for."""
    from modsel.publishing.quarto import render_document

    with TemporaryDirectory(prefix="modsel-report-") as folder:
        output = Path(folder, name)
        render_document(source, output)
        # A document that names a template of its own has chosen its styles.
        if output.suffix.lower() != ".docx" or b"reference-doc" in source.read_bytes():
            return output.read_bytes()
        from modsel.display.paper.word import restyled

        return restyled(output.read_bytes())
