"""``modsel check``."""

from pathlib import Path

import click

from modsel.loading import quick_imports


@click.command("check")
@click.argument("document", type=click.Path(path_type=Path))
@click.option(
    "--data",
    metavar="PATH",
    multiple=True,
    type=click.Path(path_type=Path),
    help="A data file, or a folder of them. May be given more than once.",
)
@click.option("--json", "as_json", is_flag=True, help="Print every finding as JSON.")
@click.option(
    "--html",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Write a copy of the document with each number marked.",
)
@click.option("--overwrite", is_flag=True, help="Let --html replace an existing file.")
def command(
    document: Path, data: tuple[Path, ...], as_json: bool, html: Path | None, overwrite: bool
) -> None:
    """Recompute a published R analysis, without R.

    DOCUMENT shows R code and its output: knitted Markdown or HTML, a console transcript, or text
    pasted from a web page. Each number matches, mismatches, or is unchecked for a stated reason.

    Exit status: 0 no mismatch, 1 a mismatch, 2 bad usage or input, 3 nothing could be checked.
    """
    with quick_imports():
        from modsel.data.saving import check_target, save
        from modsel.transcripts.check import check

    if html:
        # A web page in a folder of data is not data. With `--data .` it is the last marked copy.
        inputs = [path for path in data if not (path.expanduser().is_dir() and _is_page(html))]
        check_target(html, overwrite=overwrite, inputs=[document, *inputs])
    report = check(document, data)
    if html:
        save(html, report.to_html(), overwrite=overwrite)
    click.echo(report.to_json() if as_json else str(report))
    raise SystemExit(0 if report.ok else 1 if report.mismatches else 3)


def _is_page(path: Path) -> bool:
    file = path.expanduser().resolve()
    if not file.is_file() or file.suffix.lower() not in (".html", ".htm"):
        return False
    with file.open("rb") as page:
        return page.read(14).lower() == b"<!doctype html"
