import json
import tempfile
from pathlib import Path

import pytest

from modsel import ModselError
from modsel.publishing.delivery import MANIFEST, OutputFolder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def deliver(out, files, form="html", edition="students", overwrite=False):
    with tempfile.TemporaryDirectory() as render:
        for name, text in files.items():
            Path(render, name).parent.mkdir(exist_ok=True)
            Path(render, name).write_text(text)
        OutputFolder.open(out).deliver(edition, {form: ("v1", Path(render))}, overwrite=overwrite)


def contents(out):
    files = [file for file in out.rglob("*") if file.is_file() and file.name != MANIFEST]
    return {file.relative_to(out).as_posix(): file.read_text() for file in files}


def test_a_render_replaces_its_own_form_and_nothing_else(out):
    deliver(out, {"a.html": "old", "gone/b.png": "old"})
    deliver(out, {"a.pdf": "paper"}, form="pdf")
    (out / "notes.txt").write_text("mine")
    deliver(out, {"a.html": "new"})
    assert contents(out) == {"a.html": "new", "a.pdf": "paper", "notes.txt": "mine"}
    assert not (out / "gone").exists()


def test_another_edition_removes_every_form_of_the_last(out):
    deliver(out, {"a.html": "secret", "figures/answer.png": "secret"}, edition="instructors")
    deliver(out, {"a.pdf": "secret"}, form="pdf", edition="instructors")
    (out / "figures" / "mine.png").write_text("mine")
    deliver(out, {"a.html": "plain"})
    assert contents(out) == {"a.html": "plain", "figures/mine.png": "mine"}


def test_a_file_of_the_users_is_replaced_only_on_request(out):
    out.mkdir()
    (out / "index.html").write_text("mine")
    with pytest.raises(ModselError, match=r"`index\.html`.*--overwrite"):
        deliver(out, {"a.html": "new", "index.html": "new"})
    assert contents(out) == {"index.html": "mine"}
    deliver(out, {"index.html": "new"}, overwrite=True)
    assert contents(out) == {"index.html": "new"}


def test_an_edited_notebook_is_neither_replaced_nor_removed(out):
    deliver(out, {"a.ipynb": "blank"}, form="ipynb")
    (out / "a.ipynb").write_text("my work")
    with pytest.raises(ModselError, match=r"a\.ipynb"):
        deliver(out, {"a.ipynb": "blank"}, form="ipynb")
    deliver(out, {"b.ipynb": "blank"}, form="ipynb")
    assert contents(out) == {"a.ipynb": "my work", "b.ipynb": "blank"}


def test_an_edited_file_with_solutions_is_not_left_among_the_students(out):
    deliver(out, {"a.ipynb": "secret"}, form="ipynb", edition="instructors")
    (out / "a.ipynb").write_text("secret, and my notes")
    with pytest.raises(ModselError, match=r"a\.ipynb"):
        deliver(out, {"a.html": "plain"})
    assert contents(out) == {"a.ipynb": "secret, and my notes"}


def test_a_form_is_current_only_while_its_inputs_and_files_are(out):
    deliver(out, {"a.html": "page"})
    assert OutputFolder.open(out).holds("html", "v1")
    assert not OutputFolder.open(out).holds("html", "v2")
    (out / "a.html").unlink()
    assert not OutputFolder.open(out).holds("html", "v1")


@pytest.mark.parametrize(
    "record",
    [
        [],
        {"format_version": 2, "edition": "students", "forms": {}},
        {
            "format_version": 1,
            "edition": "students",
            "forms": {"html": {"inputs": "", "files": {"../other": ""}}},
        },
    ],
)
def test_a_record_that_cannot_be_trusted_is_refused(out, record):
    out.mkdir()
    (out / MANIFEST).write_text(json.dumps(record))
    with pytest.raises(ModselError, match="cannot be read"):
        OutputFolder.open(out)
