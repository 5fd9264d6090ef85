"""The replay of fits that R finds only loosely. Every figure is from R's own transcripts."""

import pytest

import modsel as ms
from documents import FOLDER
from modsel.transcripts.comparing.rounding import Printed

DATA = '> d <- read.csv("trial.csv")\n'
SCRIPTS = ("lme4", "glmmtmb", "nlme", "parts", "means")


def check(text):
    return ms.check(text=text, data=FOLDER)


def printed_by(script, start):
    """Return the statement of a transcript that starts so, with its output."""
    text = (FOLDER / "classes" / f"{script}.txt").read_text(encoding="utf-8")
    return "> " + next(part for part in text.split("\n> ") if part.startswith(start)) + "\n"


@pytest.mark.parametrize("script", SCRIPTS)
def test_all_matches_and_a_wrong_digit_in_each_printout_is_found_there_alone(script):
    text = (FOLDER / "classes" / f"{script}.txt").read_text(encoding="utf-8")
    for case in text.split("# ----\n"):
        chosen = {}
        for finding in check(case).findings:
            if "glmer.nb" in case and "beyond the measured precision" in finding.reason:
                continue  # lme4 maximises another approximation
            assert finding.status == "match", finding
            if Printed.read(finding.printed).digits > 2 and "e" not in finding.printed:
                chosen.setdefault(finding.owner, []).append(finding)
        cells = [found[len(found) // 2] for found in chosen.values()]
        cells = [cell for cell in cells if not cell.cell.endswith(("Pr(>|t|)", "Pr(>|z|)"))]
        for cell in cells:
            at = cell.span[0] + next(i for i, c in enumerate(cell.printed) if c in "123456789")
            case = case[:at] + str((int(case[at]) + 3) % 9 + 1) + case[at + 1 :]
        assert [found.span for found in check(case).mismatches] == [cell.span for cell in cells]


GLMER = f"{DATA}> h <- glmer(k ~ x + (1 | block), d, poisson)\n"


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("glmer(p ~ x + (1 | block), d, Gamma)", "Gamma family"),
        ("glmer(s ~ x + (1 | block), d, binomial('probit'))", "probit link"),
        ("glmer(k ~ x + (1 | block), d, poisson, nAGQ = 9)", "quadrature"),
        ("glmmTMB(k ~ x + (1 | block), d, tweedie())", "tweedie"),
        ("lme(y ~ x, d, ~ 1 | block, correlation = corAR1())", "correlation"),
    ],
)
def test_what_r_fits_in_another_way_is_unchecked_with_the_reason(code, reason):
    (finding,) = check(f"{DATA}> AIC({code})\n[1] 123.4567").findings
    assert finding.status == "unchecked"
    assert reason in finding.reason


def test_a_warning_that_r_did_not_converge_prevents_an_alarm():
    output = printed_by("lme4", "r.squaredGLMM(h)").replace("0.", "1.")
    assert check(GLMER + output).mismatches
    warning = "Warning message:\nModel failed to converge with max|grad| = 0.2\n"
    assert not check(GLMER + warning + output).mismatches


def test_the_precision_follows_a_value_but_spares_counts():
    fit = "glmer(k ~ x + dose + offset(log(z)) + (1 | block), d, poisson)"
    ratio = printed_by("lme4", "sum(residuals(g").splitlines()[1]
    code = f'{DATA}> g <- {fit}\n> chi <- sum(residuals(g, "pearson")^2)\n'
    assert check(f"{code}> chi / df.residual(g)\n{ratio}").counts["match"] == 1
    assert check(f"{code}> n <- nobs(g)\n> n\n[1] 73").mismatches


def test_positions_in_a_result_are_r_s_or_else_unchecked():
    text = """> m <- gls(time ~ dist, hills, method = "ML")
> anova(update(m, . ~ 1), m)[2, 4]
[1] 312.8124
> length(fixef(glmmTMB(time ~ dist, hills)))
[1] 3
"""
    assert [finding.status for finding in ms.check(text=text).findings] == ["match", "unchecked"]
