"""Cuts Markdown, or plain text, at its code fences."""

import re
from itertools import accumulate

from modsel.transcripts.documents.document import Region

_HIGHLIGHT = re.compile(r"^\{% *(?:end)?highlight *(\w*).*%\} *$", re.MULTILINE)
_R = re.compile(r"\{?[ .]*(?:sourcecode[ .]*)?(?:r|splus|rscript|s)\b", re.IGNORECASE)
_TABLE = re.compile(r"<table\b(?:(?!</?table).)*+</table>", re.DOTALL)
_TAG = re.compile(r"<(?P<name>/?[a-z]+)\b[^<>]*>")
_NOT_RUN = re.compile(r"eval *[=:] *(?:F|false)", re.IGNORECASE)
_OUTPUT = re.compile(r"$|.*(?:text|txt|out|plain|console|none|no-?highlight|bg-)", re.IGNORECASE)
#: A page's number, as it stands before the form feed in text that was taken from a PDF.
_PAGE_NUMBER = re.compile(r"^[ \t]*+\d{1,4}(?=\s{0,20}\f)|\f", re.MULTILINE)


def markdown_regions(text: str) -> list[Region]:
    """Return the fenced blocks and the text between them. Every offset is kept."""
    # Jekyll's tags are fences in all but name.
    text = _HIGHLIGHT.sub(lambda tag: f"```{tag[1]}".ljust(len(tag[0])), text)
    text = _PAGE_NUMBER.sub(lambda number: " " * len(number[0]), text)
    lines = text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    regions, done = [], 0
    for info, content, (first, stop) in _fences(text):
        # The margin of a quotation or a list becomes spaces.
        pairs = zip(content.split("\n"), lines[first + 1 : stop], strict=False)
        body = "".join(f"\n{own.lstrip().rjust(len(line))}" for own, line in pairs)
        regions.append(_running(text, done, starts[first]))
        regions.append(_fenced(info, starts[first + 1] - 1, body))
        done = starts[stop] - 1
    return [*regions, _running(text, done, len(text))]


def _fences(text: str) -> list[tuple[str, str, list[int]]]:
    """List each fenced block's label, its content, and the lines at which it starts and stops."""
    if "```" not in text and "~~~" not in text:
        return []
    from markdown_it import MarkdownIt

    # Only fences are wanted. Output is often indented, and R Markdown puts fences inside HTML.
    parser = MarkdownIt().disable(["code", "html_block", "lheading", "reference", "inline"])
    fences = (token for token in parser.parse(text) if token.type == "fence")
    return [(token.info.strip(), token.content, token.map) for token in fences if token.map]


def _running(text: str, start: int, end: int) -> Region:
    """Give the rows of an HTML table a line each, with bars for tags."""

    def stand_in(tag: re.Match[str]) -> str:
        return {"tr": "\n", "td": "|", "th": "|"}.get(tag["name"], "").ljust(len(tag[0]))

    def as_rows(table: re.Match[str]) -> str:
        return _TAG.sub(stand_in, table[0].replace("\n", " "))

    return Region("text", start, _TABLE.sub(as_rows, text[start:end]))


def _fenced(info: str, start: int, body: str) -> Region:
    if _R.match(info) and not _NOT_RUN.search(info):
        return Region("r", start, body)
    return Region("verbatim" if _OUTPUT.match(info) else "foreign", start, body)
