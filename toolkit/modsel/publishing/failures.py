"""Turning Quarto's log of a failed render into one line that names the document and the line."""

import re
from pathlib import Path

_DOCUMENT = re.compile(r"^\s*\[ *\d+/\d+\] (.+)$", re.MULTILINE)
_CELL_NUMBER = re.compile(r"^ +Cell (\d+)/\d+:", re.MULTILINE)
_CELL_START = re.compile(r"^ *`{3,} *\{python\b.*\n", re.MULTILINE)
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
        What was rendered: a document or a project's folder. Its lines are numbered as the
        original's.
    original : Path
        What it is a copy of.
    """

    def place(document: Path, line: int | None = None) -> str:
        name = original if copy.is_file() else original / document.relative_to(copy)
        return f"{name}, line {line}" if line else str(name)

    if yaml := _BAD_YAML.search(log):
        document = copy if copy.is_file() else copy / yaml[1]
        return f"{place(document, int(yaml[2]))}: {yaml[3]}"

    document = copy
    if started := list(_DOCUMENT.finditer(log)):
        document, log = copy / started[-1][1].strip(), log[started[-1].end() :]
    # The code may stand in a file that the document includes.
    searched = [document] if copy.is_file() else [document, *sorted(copy.rglob("*.qmd"))]
    texts = {path: path.read_text("utf-8") for path in searched if path.is_file()}
    log = log.partition("WARN: Error encountered")[0]
    start = _start_of_last_cell(log, texts.get(document, ""))

    if cell := _FAILED_CELL.search(log):
        traceback = log[cell.end() :]
        inside = _LINE_IN_CELL.search(traceback)
        code, below = cell[1].strip("\n"), int(inside[1]) - 1 if inside else 0
        reason = f"the cell failed with {(_EXCEPTION.findall(traceback) or ['an error'])[-1]}"
    elif inline := _FAILED_INLINE.search(log):
        code, below = f"{inline[2]}`", 0
        reason = f"the inline expression `{inline[2]}` failed with {inline[1]}"
    elif "Kernel died" in log:
        line = texts.get(document, "").count("\n", 0, start) + 1
        return f"{place(document, line)}: Python crashed or exited in this cell."
    else:
        complaints = [line for line in log.splitlines() if line.lower().startswith("error")]
        said = " ".join(complaints[:2] or log.strip().splitlines()[-2:])
        return f"Quarto could not render {place(document)}: {said}"

    for path, text in texts.items():
        # Looking from the failed cell first tells it from an earlier one with the same code.
        found = text.find(code, start if path == document else 0)
        if (found := found if found >= 0 else text.find(code)) >= 0:
            line = text.count("\n", 0, found) + 1 + below
            return f"{place(path, line)}: {reason}"
    return f"{place(document)}: {reason}"


def _start_of_last_cell(log: str, text: str) -> int:
    """Return where the code of the last cell that Quarto began stands in the text."""
    begun = _CELL_NUMBER.findall(log)
    starts = [cell.end() for cell in _CELL_START.finditer(text)]
    return starts[int(begun[-1]) - 1] if begun and int(begun[-1]) <= len(starts) else 0
