"""The example data that a course uses, handed out beside its pages with their credits."""

import re
import shutil
import textwrap
from collections.abc import Collection
from pathlib import Path

from modsel.data.datasets import CREDITS, DOWNLOADS, dataset_file
from modsel.publishing.finishing import edit_pages

FOLDER = "data"
_HEADING = "These files keep their own terms. Credit their authors when you use them."


def file_name(name: str) -> str:
    """Return the name under which a data set is handed out: its publisher's, if it has one."""
    return DOWNLOADS[name].file if name in DOWNLOADS else dataset_file(name).name


def hand_out_data(site: Path, names: Collection[str], missing: Collection[str]) -> None:
    """Copy data sets into a rendered course. A file of the course's own is never replaced.

    A set in ``missing`` could not be had, so its credit and its links lead to its publisher.
    """
    folder, credits = site / FOLDER, []
    for name in names:
        file = file_name(name)
        if (folder / file).exists():
            continue
        folder.mkdir(exist_ok=True)
        lines = textwrap.wrap(CREDITS[name], 78)
        if name in missing:
            lines.append(f"Not in this folder. Save it from {DOWNLOADS[name].url}")
            link = rf'href="(?:\.\.?/)*{FOLDER}/{re.escape(file)}"'
            edit_pages(site, link, f'href="{DOWNLOADS[name].url}"')
        else:
            shutil.copyfile(dataset_file(name), folder / file)
        credits.append("\n  ".join([file, *lines]))
    if credits:
        with (folder / "CREDITS.txt").open("a", encoding="utf-8") as notice:
            notice.write("\n\n".join([_HEADING, *credits]) + "\n")
