"""``modsel handouts``: render the course, or hand over its sources."""

import shlex
from pathlib import Path

import click
from click.core import ParameterSource

from modsel.publishing.editions import Form
from modsel.publishing.handouts import render_course, rewrite_freeze
from modsel.publishing.sources import Sources
from modsel.resources import ANALYSES

_FOLDER = click.Path(file_okay=False, path_type=Path)
_RENDERING = ("out", "to", "solutions", "no_frozen", "rerun", "overwrite")


@click.command("handouts")
@click.argument(
    "folder",
    metavar="[DIR]",
    required=False,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
)
@click.option("--out", type=_FOLDER, default="handouts", show_default=True, help="Where to write.")
@click.option(
    "--to",
    type=click.Choice([*(form.value for form in Form), "all"], case_sensitive=False),
    default="html",
    show_default=True,
    help="A site, PDFs, notebooks, or all three.",
)
@click.option("--solutions", is_flag=True, help="Render the instructor's edition.")
@click.option("--copy", type=_FOLDER, help="Copy the sources to a new folder, to adapt them.")
@click.option("--rerun", is_flag=True, help="Run every chapter, changed or not.")
@click.option("--no-frozen", is_flag=True, help="Fail if a chapter's data cannot be had.")
@click.option("--overwrite", is_flag=True, help="Also replace files that you wrote or edited.")
@click.option(
    "--freeze", is_flag=True, help="Store the results of the chapters that need downloaded data."
)
def command(
    folder: Path | None,
    out: Path,
    to: str,
    solutions: bool,
    copy: Path | None,
    rerun: bool,
    no_frozen: bool,
    overwrite: bool,
    freeze: bool,
) -> None:
    """Render the course on model selection, or your own version of it in DIR."""
    folder = folder or ANALYSES
    if copy:
        _refuse_beside("--copy", *_RENDERING, "freeze")
        Sources.read(folder).hand_over(copy)
        click.echo(
            f"Edit the .qmd files in {copy}, then run: modsel handouts {shlex.quote(str(copy))}"
        )
    elif freeze:
        _refuse_beside("--freeze", *_RENDERING)
        rewrite_freeze(folder, click.echo)
        click.echo(f"Rewrote the freeze in {folder}")
    else:
        forms = list(Form) if to == "all" else [Form(to)]
        render_course(
            folder,
            out,
            forms,
            solutions=solutions,
            allow_frozen=not no_frozen,
            rerun=rerun,
            overwrite=overwrite,
            say=click.echo,
        )
        edition = "instructor's edition, with solutions," if solutions else "students' edition"
        click.echo(f"The {edition} is in {out / 'index.html' if Form.HTML in forms else out}")


def _refuse_beside(option: str, *others: str) -> None:
    context = click.get_current_context()
    for other in others:
        if context.get_parameter_source(other) is ParameterSource.COMMANDLINE:
            raise click.UsageError(
                f"{option} does not go with --{other.replace('_', '-')}. Run them one at a time."
            )
