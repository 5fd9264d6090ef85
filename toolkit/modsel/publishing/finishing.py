"""Last touches to what Quarto wrote, so that it works wherever a student opens it."""

import json
import re
import shutil
from pathlib import Path

from modsel.publishing.editions import Form

_IMPORT = re.compile(r'(?m)^import \* as (\w+) from "(.+)";')
_MODULE = r'<script src="[^"]*site_libs/quarto-html/[^"]*" type="module"></script>\n'
_SEARCH = r'<script src="([^"]*site_libs/quarto-search/)quarto-search\.js">'


def finish(folder: Path, form: Form) -> None:
    """Finish a rendered form in place."""
    if form is Form.HTML:
        _load_without_modules(folder)
        _search_without_server(folder)
        # The title's link has to name the page: on a disk, a link to a folder lists its files.
        edit_pages(folder, r'(<a href="(?:\.\.?/)+)"', r'\1index.html"')
        return
    # A site always gets a front page, which here would only redirect to a download.
    for page in ("index.html", "search.json"):
        (folder / page).unlink(missing_ok=True)
    shutil.rmtree(folder / "site_libs", ignore_errors=True)
    for notebook in folder.rglob("*.ipynb"):
        _make_portable(notebook)


def edit_pages(site: Path, pattern: str, replacement: str) -> None:
    """Replace a regular expression in every page of a site."""
    for page in site.rglob("*.html"):
        page.write_text(re.sub(pattern, replacement, page.read_text("utf-8")), "utf-8")


def _load_without_modules(site: Path) -> None:
    """Join Quarto's modules into one plain script: browsers refuse to load a module from a file."""
    main = site / "site_libs" / "quarto-html" / "quarto.js"
    if not (main.is_file() and _IMPORT.search(code := main.read_text("utf-8"))):
        return

    def inlined(statement: re.Match[str]) -> str:
        module = (main.parent / statement[2]).read_text("utf-8")
        names = ", ".join(re.findall(r"(?m)^export (?:async )?function (\w+)", module))
        body = re.sub(r"(?m)^export ", "", module)
        return f"const {statement[1]} = (() => {{\n{body}\nreturn {{ {names} }};\n}})();"

    main.write_text(f"(() => {{\n{_IMPORT.sub(inlined, code)}\n}})();\n", "utf-8")
    edit_pages(site, r'/quarto\.js" type="module"', '/quarto.js" defer')
    edit_pages(site, _MODULE, "")


def _search_without_server(site: Path) -> None:
    """Hand the search its index as a script: browsers refuse to fetch JSON from a file."""
    script, index = site / "site_libs" / "quarto-search" / "quarto-search.js", site / "search.json"
    fetch = 'await fetch(offsetURL("search.json"))'
    if not (script.is_file() and index.is_file() and fetch in (code := script.read_text("utf-8"))):
        return
    code = code.replace(fetch, "new Response(JSON.stringify(window.searchIndex))")
    code = code.replace('window.location.protocol === "file:" && !shownWarning', "false")
    script.write_text(code, "utf-8")
    entries = json.dumps(json.loads(index.read_bytes()))
    script.with_name("index.js").write_text(f"window.searchIndex = {entries};\n")
    edit_pages(site, _SEARCH, r'<script src="\1index.js"></script>\n\g<0>')


def _make_portable(path: Path) -> None:
    """Drop what ties a notebook to this machine."""
    notebook = json.loads(path.read_bytes())
    notebook["metadata"].get("kernelspec", {}).pop("path", None)
    path.write_text(json.dumps(notebook, indent=1, ensure_ascii=False) + "\n", "utf-8")
