import math
import re

import numpy as np
import pytest

import modsel as ms
from display.golden_fits import PLOTS, each_case, refit, separated_fit
from modsel.display.blocks import Line, as_text, figures


@each_case("text")
def test_prints_as_r(case):
    fit = refit(case)
    assert f"{fit}\n{fit.summary()}".split("\n") == case["text"]


@each_case("text")
def test_every_printed_number_is_a_figure(case):
    fit = refit(case)
    for block in [*fit.blocks(), *fit.summary().blocks()]:
        if isinstance(block, Line) and not block.code and "Signif" not in block.text:
            words = "".join(part for part in block.parts if isinstance(part, str))
            assert not re.search(r"\d", words.replace("2 x log", "").replace("are 0", ""))
    for figure in figures(fit.summary().blocks()):
        if math.isfinite(figure.value) and not figure.text.startswith("<"):
            assert float(figure.text) == pytest.approx(figure.value, rel=5e-3, abs=5e-3)


@each_case("aic")
def test_glance_has_rs_criteria(case):
    row = refit(case).glance().row(0, named=True)
    for name in ("aic", "bic"):
        assert row[name] == (case[name] and pytest.approx(case[name], rel=1e-9))


def test_the_overall_test_of_one_term_is_its_t_test():
    fit = ms.lm("y ~ x", PLOTS)
    row = fit.glance().row(0, named=True)
    assert (row["df"], row["df_residual"], row["nobs"]) == (1, 7, 9)
    assert row["statistic"] == pytest.approx(fit.statistics[1] ** 2)
    assert row["p_value"] == pytest.approx(fit.p_values[1])
    assert ms.lm("y ~ 1", PLOTS).glance()["statistic"].item() is None


def test_a_lazy_frame_gives_the_same_summary_without_being_loaded():
    lazy = ms.lm("y ~ x", PLOTS.lazy(), weights="w")
    assert str(lazy.summary()) == str(ms.lm("y ~ x", PLOTS, weights="w").summary())
    assert "values" not in vars(lazy.frame)


def test_round_degrees_of_freedom_print_as_r_holds_them():
    x, y = np.random.default_rng(1).normal(size=(2, 100_002))
    text = str(ms.lm("y ~ x", {"x": x, "y": y}).summary())
    assert "on 100000 degrees of freedom" in text
    assert "on 1 and 1e+05 DF" in text


def test_the_event_of_a_text_response_is_named():
    text = str(ms.glm("f ~ x", PLOTS, "binomial").summary())
    assert text.startswith("Note: The model gives the probability that `f` is `b`.\n\nCall:")


def test_a_diverging_coefficient_prints_no_number():
    text = as_text(separated_fit().summary().blocks())
    assert re.match(r"Note: Separation .*`habitat` is `c`", text)
    assert re.search(r"\nhabitatc +NA +NA +NA +NA", text)
    assert "singularities" not in text


def test_an_exact_fit_says_so():
    fit = ms.lm("y ~ x", {"x": [1, 2, 3, 4], "y": [0.3, 0.5, 0.7, 0.9]})
    assert str(fit.summary()).startswith("Note: The fit is exact")
