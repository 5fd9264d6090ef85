"""Turning Quarto's log of a failed render into one line that names the document and the line."""

import re
from pathlib import Path

from modsel.data.decoding import decode

_DOCUMENT = re.compile(r"^\s*\[ *\d+/\d+\] (.+)$", re.MULTILINE)
RUNNING = re.compile(r"^Executing '(.+?)\.(?:quarto_)?ipynb", re.MULTILINE)
_CELL_NUMBER = re.compile(r"^ +Cell (\d+)/\d+:", re.MULTILINE)
_CELL_START = re.compile(r"^ *`{3,} *\{python\b.*\n(?:#\|.*\n)*", re.MULTILINE)
_FAILED_CELL = re.compile(r"the following cell:\n-{18}\n(.*?)\n-{18}\n", re.DOTALL)
_LINE_IN_CELL = re.compile(r"Cell In\[\d+\], line (\d+)")
_EXCEPTION = re.compile(r"^(?:[A-Z]\w*: .*|[A-Z]\w*(?:Error|Exit):?)$", re.MULTILINE)
_FAILED_INLINE = re.compile(r"^(\w+: .*)(?:\n.*)*?\nin the inline expression (.*)$", re.MULTILINE)
_BAD_YAML = re.compile(r"In file (.+)\n\(line (\d+)[^)]*\) (.*)")

# Run when a kernel starts. Quarto reports an inline expression's error, but not the expression.
NAME_FAILED_EXPRESSIONS = """
def _name_failed_expressions(shell):
    evaluate = shell.user_expressions

    def user_expressions(expressions):
        results = evaluate(expressions)
        for key, result in results.items():
            if result["status"] == "error":
                result["evalue"] += "\\nin the inline expression " + expressions[key]
        return results

    shell.user_expressions = user_expressions

_name_failed_expressions(get_ipython())
"""


def explain(log: str, copy: Path, original: Path) -> str:
    """Say what failed and where.

    Parameters
    ----------
    log : str
        All that ``quarto render`` printed.
    copy : Path
        What was rendered: a document or a project's folder.
    original : Path
        What it is a copy of.
    """

    single = copy.is_file()
    if yaml := _BAD_YAML.search(log):
        return f"{original if single else original / yaml[1]}, line {yaml[2]}: {yaml[3]}"

    rendered, document = copy, original
    if started := list(_DOCUMENT.finditer(log)):
        name, log = started[-1][1].strip(), log[started[-1].end() :]
    else:  # Quarto lists the documents only if there are several
        running = RUNNING.search(log)
        name = f"{running[1]}.qmd" if running else ""
    if not single:
        rendered, document = copy / name, original / name
    log = log.partition("WARN: Error encountered")[0]
    before, after = _split_at_last_cell(log, _text(rendered))

    below = 0
    if cell := _FAILED_CELL.search(log):
        traceback = log[cell.end() :]
        inside = _LINE_IN_CELL.search(traceback)
        code, below = cell[1].strip("\n"), int(inside[1]) - 1 if inside else 0
        reason = f"the cell failed with {(_EXCEPTION.findall(traceback) or ['an error'])[-1]}"
    elif inline := _FAILED_INLINE.search(log):
        code = f"{inline[2]}`"
        reason = f"the inline expression `{inline[2]}` failed with {inline[1]}"
    elif "Kernel died" in log:
        code, reason = after.partition("\n```")[0], "Python crashed or exited in this cell."
    else:
        complaints = [line for line in log.splitlines() if line.lower().startswith("error")]
        said = " ".join(complaints[:1] or log.strip().splitlines()[-2:])
        return f"Quarto could not render {document}: {said}"

    # The code may stand in a file that the document includes, and may stand there twice.
    others = [] if single else [original / p.relative_to(copy) for p in copy.rglob("_*.qmd")]
    for path in (document, *others):
        text = _text(path)
        if places := [found.start() for found in re.finditer(re.escape(code), text)]:
            place = places[min(before.count(code), len(places) - 1)]
            line = text.count("\n", 0, place) + 1 + below
            return f"{path}, line {line}: {reason}"
    return f"{document}: {reason}"


def _text(path: Path) -> str:
    return decode(path.read_bytes()) if path.is_file() else ""


def _split_at_last_cell(log: str, text: str) -> tuple[str, str]:
    """Cut the text where the code of the last cell that Quarto began starts."""
    begun = _CELL_NUMBER.findall(log)
    starts = [cell.end() for cell in _CELL_START.finditer(text)]
    start = starts[int(begun[-1]) - 1] if begun and int(begun[-1]) <= len(starts) else 0
    return text[:start], text[start:]
