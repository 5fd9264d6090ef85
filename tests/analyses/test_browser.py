"""The site as a student meets it: opened from the disk, in Chromium, with no network."""

import os
import shutil
from pathlib import Path
from urllib.parse import urldefrag, urlparse
from urllib.request import url2pathname

import pytest
from playwright.sync_api import expect, sync_playwright

from modsel.resources import ANALYSES

PAGES = sorted(f"{path.stem}.html" for path in ANALYSES.glob("*.qmd"))
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser(unavailable):
    names = ["chromium", "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        unavailable("there is no chromium on PATH")
    root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium refuses its sandbox to root
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=QUIET, chromium_sandbox=not root
        )


@pytest.fixture
def tab(browser):
    """A tab that fails the test on an error, an alert, or a request that leaves the disk."""
    context = browser.new_context(offline=True, viewport={"width": 1300, "height": 900})
    page, problems = context.new_page(), []
    page.on("console", lambda note: note.type == "error" and problems.append(note.text))
    page.on("pageerror", lambda error: problems.append(error.message))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("requestfailed", lambda request: problems.append(request.url))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
    yield page
    context.close()
    assert problems == []


@pytest.mark.parametrize("name", PAGES)
def test_a_page_is_whole_and_fits_a_phone(students, tab, name):
    tab.goto((students / name).as_uri())

    assert tab.evaluate("[...document.images].filter(i => !i.naturalWidth).map(i => i.src)") == []
    assert tab.locator("span.math:not(:has(math))").count() == 0
    for link in set(tab.evaluate("[...document.links].map(a => a.href)")):
        address, anchor = urldefrag(link)
        if address.startswith("file:"):
            target = Path(url2pathname(urlparse(address).path))
            assert target.is_file(), link
            assert not anchor or f'id="{anchor}"' in target.read_text("utf-8"), link

    tab.set_viewport_size({"width": 360, "height": 740})
    tab.reload()
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    assert tab.evaluate("[...document.images].every(i => i.getBoundingClientRect().right <= 360)")
    assert (
        tab.evaluate("parseFloat(getComputedStyle(document.querySelector('main')).fontSize)") >= 16
    )


def test_mathematics_is_laid_out(students, tab):
    tab.goto((students / "01-hills.html").as_uri())
    above, below = (part.bounding_box() for part in tab.locator("mfrac > *").all()[:2])
    assert above["y"] + above["height"] <= below["y"]


def test_the_search_finds_a_chapter(students, tab):
    tab.goto((students / "index.html").as_uri())
    tab.locator("#quarto-search input").press_sequentially("Knock Hill")
    tab.locator(".aa-Panel a[href*='hills.html']").first.click()
    expect(tab.locator("h1.title")).to_contain_text("Correlated predictors")


def test_choosing_r_in_one_place_shows_it_everywhere(students, tab):
    tab.goto((students / "01-hills.html").as_uri())
    later = tab.locator("pre.r").last
    expect(later).to_be_hidden()
    tab.get_by_role("tab", name="R", exact=True).first.click()
    expect(later).to_be_visible()
