import pytest

from modsel import ModselError
from modsel.publishing.editions import Form, edition, python_code


def students(text, form=Form.HTML):
    return edition(text, form, solutions=False, name="a.qmd")


@pytest.mark.parametrize("form", Form)
@pytest.mark.parametrize(
    "solution",
    [
        "::: {.solution}\nsecret\n:::",
        ":::solution\nsecret\n:::",
        ':::: {.callout-tip .Solution title="secret"} ::::\nsecret\n::::',
        "::: {#sol-first}\nsecret\n:::",
        "::: {.solution}\n::: {.callout-note}\nsecret\n:::\nsecret\n:::",
        "::: {.solution}\n```{python}\nprint('''\n:::\nsecret''')\n```\nsecret\n:::",
        "::: {.solution}\n<!--\n:::\n-->\nsecret\n:::",
        "1. Why?\n\n   ::: {.solution}\n   secret\n   :::",
        "- ::: {.solution}\n  secret\n  :::",
        "> ::: {.solution}\n> secret\n> :::",
        "::: {#exr-a}\nWhy?\n\n::: {.solution}\nsecret\n:::\n:::",
    ],
)
def test_a_solution_is_cut_however_it_is_written(solution, form):
    text = f"before\n\n{solution}\n\nafter\n"
    cut = students(text, form)
    assert "secret" not in cut
    assert cut.split("\n").index("after") == text.split("\n").index("after")
    assert "secret" in edition(text, form, solutions=True, name="a.qmd")


def test_what_only_resembles_a_solution_stays():
    text = (
        "````markdown\n::: {.solution}\nshown\n:::\n````\n\n"
        "Write `{.solution}`.\n\n::: {.resolution}\nkept\n:::\n"
    )
    assert students(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "Why?\n::: {.solution}\nsecret",
        "Why?\n```{python}\n::: {.solution}\nsecret\n:::",
        "Why?\n[secret]{.solution}",
        "Why?\n## Answer {.solution}\nsecret",
        'Why?\n<div class="solution">secret</div>',
    ],
)
def test_a_solution_of_doubtful_extent_is_refused(text):
    with pytest.raises(ModselError, match=r"a\.qmd, line 2"):
        students(text)


TABS = """::: {.panel-tabset}
### Python
```{python}
#| label: fig-a
#| fig-cap: "A: caption"
#| echo: false
# a comment
draw()
```
### R
```r
draw()
```
:::
See [the next](b.qmd#top), [elsewhere](https://example.org/c.qmd).
"""


def test_paper_has_no_tabs_and_links_to_paper():
    text = students(TABS, Form.PDF)
    assert "tabset" not in text
    assert "Python\n" not in text
    assert "###### R" in text
    assert "# a comment" in text
    assert "(b.pdf)" in text
    assert "c.qmd" in text


def test_a_notebook_shows_every_cell_with_its_caption_after_it():
    text = students(TABS, Form.NOTEBOOK)
    assert python_code(text, "a.qmd") == "#| echo: true\n# a comment\ndraw()"
    assert text.index("draw()") < text.index("{#fig-a}") < text.index("A: caption")
