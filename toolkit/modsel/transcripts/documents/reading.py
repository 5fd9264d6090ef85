"""Opens a document in whichever form it has, and cuts it into pieces."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from modsel.data.decoding import decode
from modsel.errors import ModselError
from modsel.transcripts.documents.document import MAX_BYTES, Document, Extract
from modsel.transcripts.documents.markdown import markdown_regions
from modsel.transcripts.documents.scanning import Scanner

MAX_CHARACTERS = 5_000_000

_PAGE = re.compile(r"\s*(?:<!--.*?-->\s*)?<(?:!doctype|html|\?xml|head|body)\b", re.I | re.DOTALL)
_NOTEBOOK = re.compile(r'\s*\{\s*"(?:cells|metadata|nbformat\w*|worksheets)"\s*:')
_TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]*m|\\u001[bB]\[[\d;]*m")
_OTHER_FORMATS = {b"{\\rt": "RTF", b"\xd0\xcf\x11\xe0": "an old or encrypted Office file"}


def load(path: Path) -> str | Extract:
    """Return the text of a document's file, or what was extracted from a PDF or Word file."""
    if not path.is_file():
        what = "is not a file" if path.exists() else "does not exist"
        raise ModselError(
            f"The document `{path}` {what}. "
            "Name a Markdown, HTML, notebook, PDF, Word or text file."
        )
    if path.stat().st_size > MAX_BYTES:
        raise ModselError(f"`{path}` is past the limit of {MAX_BYTES // 10**6} MB. Split it.")
    try:
        raw = path.read_bytes()
        if raw[:4] in _OTHER_FORMATS:
            raise ModselError(f"It is {_OTHER_FORMATS[raw[:4]]}. Save it as .docx or as text.")
        if raw.startswith(b"%PDF"):
            from modsel.transcripts.documents.pdf import read_pdf

            with _refusing("It is a PDF that is damaged or needs a password. Export it again."):
                return read_pdf(raw)
        if raw.startswith(b"PK\x03\x04"):
            from modsel.transcripts.documents.word import read_word

            with _refusing(
                "It is an archive, or a damaged Word file. Save it as .docx or as text."
            ):
                return read_word(raw)
        return decode(raw)
    except (OSError, ModselError) as error:
        cause = f"{error.strerror}." if isinstance(error, OSError) else error
        raise ModselError(f"The document `{path}` cannot be read. {cause}") from error


@contextmanager
def _refusing(message: str) -> Iterator[None]:
    """The libraries that read these formats fail in many ways on a damaged file."""
    try:
        yield
    except ModselError:
        raise
    except Exception as error:
        raise ModselError(message) from error


def read_document(name: str, source: str | Extract, is_function: Callable[[str], bool]) -> Document:
    """Cut the source into pieces. The names of R's functions help to part run-together words."""
    extract = source if isinstance(source, Extract) else _extracted(name, source)
    text = extract.text
    if not (source if isinstance(source, str) else text).strip("\ufeff \t\r\n"):
        raise ModselError(f"The document `{name}` is empty. Give one with R code and its output.")
    _limit(name, text)
    starts = extract.starts or [0, *(newline.end() for newline in re.finditer("\n", text))]
    lines = extract.lines or range(1, len(starts) + 1)
    pieces = Scanner(extract.regions, is_function).pieces
    return Document(name, text, starts, lines, pieces, extract.places, extract.floats)


def _limit(name: str, text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise ModselError(
            f"`{name}` shows {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. "
            "Check it a chapter at a time."
        )


def _extracted(name: str, source: str) -> Extract:
    source = _TERMINAL_COLOUR.sub("", re.sub(r"\r\n?", "\n", source.removeprefix("\ufeff")))
    if name.lower().endswith(".ipynb") or _NOTEBOOK.match(source):
        from modsel.transcripts.documents.notebook import read_notebook

        with _refusing(f"The notebook `{name}` is damaged. Save it from Jupyter again."):
            return read_notebook(source)
    tagged = "<pre" in source and "```" not in source
    if name.lower().endswith((".html", ".htm")) or _PAGE.match(source) or tagged:
        from modsel.transcripts.documents.webpage import WebPage

        page = WebPage(source)
        return Extract(page.regions, [page.text], page.starts, page.lines)
    _limit(name, source)
    return Extract(markdown_regions(source), [source])
