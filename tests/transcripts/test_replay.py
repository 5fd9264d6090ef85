"""What is not replayed spoils what depends on it, and nothing else. The values are R's."""

import re
import socket
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import modsel as ms
from documents import FOLDER, PREAMBLE
from modsel.transcripts.replay.registry import FUNCTIONS, is_replayed

SLOPE = "> coef(lm(time ~ dist, d))[[2]]\n[1] 8.330456\n"


def statuses(text, data=()):
    return [finding.status for finding in ms.check(text=text, data=data).findings]


FUNCTION_CASES = {
    f"{path.stem}-{number}": PREAMBLE + case
    for path in sorted(FOLDER.glob("functions/*.txt"))
    for number, case in enumerate(path.read_text(encoding="utf-8").split("# ----\n"), 1)
}


@pytest.mark.parametrize("case", FUNCTION_CASES)
def test_functions_give_what_r_gives(case):
    text = FUNCTION_CASES[case]
    report = ms.check(text=text, data=FOLDER)
    assert {finding.status for finding in report.findings} == {"match"}, report
    cell = max(
        report.findings, key=lambda finding: len(finding.printed) * (finding.printed[0] != "<")
    )
    wrong = re.sub(r"\d", lambda digit: str((int(digit[0]) + 5) % 10), cell.printed, count=1)
    planted = ms.check(text=text[: cell.span[0]] + wrong + text[cell.span[1] :], data=FOLDER)
    assert [finding.span for finding in planted.mismatches] == [cell.span]


def test_a_script_among_the_data_is_replayed_and_not_executed(tmp_path):
    script = f"slope <- function(m) coef(m)[[2]]\nfile.create('{tmp_path}/made')\nd <- hills"
    (tmp_path / "setup.R").write_text(script)
    text = "> source('R/setup.R')\n> slope(lm(time ~ dist, d))\n[1] 8.330456\n"
    assert statuses(text, tmp_path) == ["match"]
    assert statuses(text.replace("8.33", "9.44"), tmp_path) == ["mismatch"]
    assert [path.name for path in tmp_path.iterdir()] == ["setup.R"]


@pytest.mark.parametrize("script", ["source('setup.R')", "d <- d[", "d <- clean(d)", "scrub(d)"])
def test_a_script_that_cannot_be_followed_spoils_what_it_may_change(tmp_path, script):
    (tmp_path / "setup.R").write_text(script)
    text = f"> d <- hills\n> source('setup.R')\n{SLOPE.replace('8.33', '9.44')}"
    assert statuses(text, tmp_path) == ["unchecked"]


@pytest.mark.parametrize("statement", ["source('cleaning.R')", "load('saved.RData')"])
def test_an_absent_file_raises_no_alarm_over_what_it_may_have_changed(statement):
    other = SLOPE.replace("8.33", "9.44")
    assert statuses(f"> d <- hills\n> {statement}\n{SLOPE}") == ["match"]
    assert statuses(f"> d <- hills\n> {statement}\n{SLOPE.replace('33', '63')}") == ["mismatch"]
    assert statuses(f"> d <- hills\n> {statement}\n{other}") == ["unchecked"]
    assert statuses(f"> e <- hills\n> {statement}\n> d <- e[1:35, ]\n{other}") == ["unchecked"]
    assert statuses(f"> {statement}\n> data(hills)\n> d <- hills\n{other}") == ["mismatch"]


def test_a_column_is_recoded_row_by_row_within_the_budget():
    text = """> g <- factor(rep(c("a", "b", "c"), 700)); z <- rep(NA, 2100)
> for (i in seq_along(g)) if (g[i] == "a" | g[i] == "b") {
+   z[i] <- "ab" } else z[i] <- as.character(g[i])
> sum(z == "ab")
[1] 1400
"""
    assert statuses(text) == ["match"]


def test_text_is_grouped_in_either_order_that_dplyr_has_used():
    code = '> count(data.frame(g = c("a", "B", "B")), g)\n  g n\n'
    for rows in ("1 B 2\n2 a 1\n", "1 a 1\n2 B 2\n"):
        assert statuses(code + rows) == ["match"] * 2


def test_a_byte_order_mark_may_have_become_part_of_a_name(tmp_path):
    (tmp_path / "d.csv").write_text("x,y\n3,4\n", encoding="utf-8-sig")
    for name in ("x", "ï..x"):
        assert statuses(f"> read.csv('d.csv')${name}\n[1] 3\n", tmp_path) == ["match"]


def test_readr_takes_types_and_janitor_cleans_names(tmp_path):
    (tmp_path / "d.csv").write_text("Plot ID,bodyMass (g),% Cover,Seen\n7,1.5,20,2021-03-02\n")
    text = """> d <- read_csv("d.csv", col_types = cols(`Plot ID` = col_character()),
+   show_col_types = FALSE)
> with(clean_names(d), c(is.character(plot_id), body_mass_g, percent_cover, yday(seen)))
[1]  1.0  1.5 20.0 61.0
"""
    assert statuses(text, tmp_path) == ["match"] * 4


def test_a_decorated_table_is_checked():
    text = """```r
head(hills, 1) %>% kbl(digits = 1, caption = "A race", booktabs = TRUE) %>%
  kable_classic(full_width = FALSE) %>% column_spec(1, bold = TRUE)
```

|            | dist| climb| time|
|:-----------|----:|-----:|----:|
|Greenmantle |  2.5|   650| 16.4|
"""
    assert statuses(text) == ["match", "match", "mismatch"]


@pytest.mark.parametrize(
    "statement",
    [
        "d <- clean(d)",
        "clean(d) -> d",
        "d$time <- winsorise(d$time)",
        "d$time[outliers(d)] <- NA",
        "d[['dist']] <- unknown",
        "d[keep(), 'dist'] <- 1",
        "d <- d[-worst(d), ]",
        "d <- d %>% group_by(climb) %>% filter(typical(time))",
        "d <- d %>% group_by(climb) %>% mutate(across(everything(), smooth))",
        "d <- left_join(other, d)",
        "d <- mutate(d, time = smooth(time))",
        "d %<>% clean()",
        "d %<>% filter(dist > 3) %>% clean()",
        "names(d) <- other_names()",
        "attr(d, 'x') <- 1",
        "for (i in find(d)) d$time[i] <- 0",
        "while (dirty(d)) { d <- d[-1, ] }",
        "if (interactive()) d <- d[-1, ]",
        "try(d <- d[-worst(d), ])",
        "f <- function() d <<- trim(d); walk(1, f)",
        "assign('d', other)",
        "eval(parse(text = 'd <- 1'))",
        "e <- d; setorder(e, time)",
        "d[, time := time * 60]",
        "fix(d)",
        "scrub(d)",
        "d <- d[d$time ** ]",
        "d <- d[-1, ]\nError in d[-1, ] : it failed",
        "options(contrasts = mine)",
        ".GlobalEnv$d <- d[-1, ]",
        "do.call('assign', list('d', d[-1, ]), envir = globalenv())",
    ],
)
def test_what_may_have_changed_is_neither_a_match_nor_a_mismatch(statement):
    before = f"> d <- hills\n> {statement}\n"
    assert statuses(before + SLOPE) == ["unchecked"]
    assert statuses(before + SLOPE.replace("8.33", "9.44")) == ["unchecked"]


@pytest.mark.parametrize(
    "statement",
    [
        "d$other <- mystery(d$climb)",
        "d$climb[mystery()] <- NA",
        "d <- mutate(d, other = mystery(climb))",
        "e <- clean(d)",
        "ggplot(d, aes(dist, time)) + geom_point()",
        "plot(d); pairs.panels(d); describe(d)",
        "f <- function(d) d <- clean(d); f(hills)",
        "for (i in 1:3) other <- mystery(d)",
        "d <- clean(d); d <- hills",
        "system('rm -r data')",
    ],
)
def test_the_rest_carries_on(statement):
    before = f"> d <- hills\n> {statement}\n"
    assert statuses(before + SLOPE) == ["match"]
    assert statuses(before + SLOPE.replace("8.33", "9.44")) == ["mismatch"]


def test_the_reason_names_the_first_cause_and_its_line():
    (finding,) = ms.check(text="> d <- clean(hills)\n> d <- d[-1, ]\n" + SLOPE).findings
    assert finding.reason == "`clean` is not replayed (line 1)"


@pytest.mark.parametrize(
    "code",
    [
        "quantile(hills$time, 0.3, type = 6)",
        "set.seed(1); chisq.test(1:3, simulate.p.value = TRUE); runif(1)",
        "AIC(glm(time ~ dist, Gamma, hills, maxit = 1))",
        'RNGkind("L\'Ecuyer-CMRG"); set.seed(1); runif(1)',
        "set.seed(1, normal.kind = 'Box-Muller'); set.seed(1); rnorm(1)",
        "set.seed(1); AIC(lm(time ~ dist + rnorm(35), hills))",
        "set.seed(1); f <- function(x, y) y - x; f(rnorm(1), rnorm(1))",
    ],
)
def test_what_r_would_compute_otherwise_is_unchecked(code):
    assert statuses(f"> {code}\n[1] 42.9\n") == ["unchecked"]


@pytest.mark.parametrize(
    "search",
    ["step(m, trace = 0)", "get.models(dredge(m), 1)[[1]]", "get.models(ranking, 1)[[1]]"],
)
def test_a_search_sees_the_data_as_they_now_are(search):
    fit = "> d <- hills\n> m <- lm(time ~ dist + climb, d); ranking <- dredge(m)\n"
    result = f"> AIC({search})\n[1] 292.2219\n"
    assert statuses(f"{fit}> d$other <- 1\n{result}") == ["match"]
    assert statuses(f"{fit}> d$time <- log(d$time)\n{result}") == ["unchecked"]


@pytest.mark.parametrize(("reader", "yes"), [("read.csv", "'True'"), ("read_csv", "TRUE")])
def test_only_readr_takes_true_in_any_case_for_logical(tmp_path, reader, yes):
    (tmp_path / "d.csv").write_text("a,b\nTrue,1\nFalse,2\nTrue,3\n")
    assert statuses(f"> sum({reader}('d.csv')$a == {yes})\n[1] 2\n", tmp_path) == ["match"]


def test_a_sequence_may_be_given_by_its_end():
    assert statuses("> seq(to = 10, length.out = 3)\n[1]  8  9 10\n") == ["match"] * 3


def test_an_exported_factor_may_have_numbers_for_levels(tmp_path):
    rows = [f'"{at}",{at % 4},"{level}"' for at, level in enumerate([2, 2, 10, 10, 1, 1], 1)]
    (tmp_path / "pens.csv").write_text("\n".join(['"","gain","diet"', *rows]))
    assert statuses("> lm(gain ~ diet, pens)$rank\n[1] 3\n", tmp_path) == ["match"]


@pytest.mark.parametrize("name", ["=", "-", "+"])
def test_an_operator_called_with_nothing_stops_no_check(name):
    assert statuses(f"> `{name}`()\n[1] 1\n> d <- hills\n{SLOPE}")[-1] == "match"


@pytest.mark.parametrize(
    ("setup", "status"),
    [("set.seed(1)", "match"), ("1", "unchecked"), ("set.seed(1); z <- rgamma(1, 2)", "unchecked")],
)
def test_random_numbers_need_a_seed_and_every_draw_since(setup, status):
    assert set(statuses(f"> {setup}\n> sample(10, 3)\n[1] 9 4 7\n")) == {status}


@pytest.mark.parametrize(
    "text",
    [
        # Before 3.6, `sample` drew otherwise.
        "> set.seed(1)\n> sample(10, 4)\n[1] 3 4 5 7\n",
        # Before 4.0, text was read as factors.
        "> p <- read.csv('plots.csv')\n> nlevels(p$site)\n[1] 3\n",
        "> p <- read.csv('plots.csv')\n> mean(as.numeric(p$site))\n[1] 2\n",
        # Before 3.4, summaries kept four digits.
        "> summary(c(1, 2, 146345))\n Min. 1st Qu. Median Mean 3rd Qu. Max.\n"
        " 1.0 1.5 2.0 48780.0 73170.0 146300.0\n",
        # Before 4.3, the summary of a GLM had these.
        "> summary(glm(climb ~ dist, poisson, hills))\nDeviance Residuals:\n"
        " Min 1Q Median 3Q Max\n-68.369 -21.282 -9.531 16.641 69.094\n",
    ],
)
def test_older_versions_of_r_match(text):
    assert set(statuses(text, FOLDER)) == {"match"}


def test_rounding_noise_is_no_mismatch():
    text = "> mean(resid(lm(time ~ dist, hills)))\n[1] 3.141593e-17\n"
    (finding,) = ms.check(text=text).findings
    assert (finding.status, finding.reason) == ("unchecked", "both values are rounding noise")


def test_a_model_changed_by_hidden_code_raises_no_alarm():
    text = """> m <- lm(time ~ dist, hills)
> summary(m)
Coefficients:
            Estimate Std. Error t value Pr(>|t|)
(Intercept)   36.123      7.120   5.073 1.48e-05
distlong      69.212     12.700   5.450 4.88e-06

Residual standard error: 35.01 on 33 degrees of freedom
> AIC(m)
[1] 352.1
"""
    assert "mismatch" not in statuses(text)


def test_where_r_misleads_the_transcript_matches_and_gets_a_caution():
    text = """> a <- lm(sleep_total ~ bodywt, msleep)
> b <- lm(sleep_total ~ brainwt, msleep)
> AIC(a, b)
  df      AIC
a  3 479.8722
b  3 322.6096
"""
    report = ms.check(text=text)
    assert report.ok
    assert [(c.line, "cannot be compared" in c.message) for c in report.cautions] == [(3, True)]


def test_only_the_data_given_are_opened(tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "socket", lambda *_: pytest.fail("the network was touched"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("MODSEL_DATA", raising=False)
    given, other = tmp_path / "given", tmp_path / "other.csv"
    given.mkdir()
    other.write_text("x\n7\n")
    (given / "link.csv").symlink_to(other)
    for source in (
        f"read.csv('{other}')",
        "read.csv('../other.csv')",
        "read.csv('link.csv')",
        "water",
    ):
        assert statuses(f"> nrow({source})\n[1] 1\n", given) == ["unchecked"]
    for path in ("C:\\\\me\\\\Other.csv", "https://example.org/a/other.csv?raw=1"):
        assert statuses(f"> nrow(read.csv('{path}'))\n[1] 1\n", other) == ["match"]


def test_files_of_one_name_are_told_apart_by_their_folders(tmp_path):
    for folder, content in (("a", "x\n1\n"), ("b", "x\n1\n2\n")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "d.csv").write_text(content)
    assert statuses("> nrow(read.csv('b/d.csv'))\n[1] 2\n", tmp_path) == ["match"]
    assert statuses("> nrow(read.csv('d.csv'))\n[1] 2\n", tmp_path) == ["unchecked"]


@pytest.mark.parametrize(
    ("content", "reading"),
    [
        ("body mass,g\r\n1.5,a\r\n,b\r\n2.5,é\r\n", "read.csv('d.txt')"),
        ("body mass;g\n1,5;a\nNA;b\n2,5;c\n", "read.csv2('d.txt')"),
        (
            '# note\n"body mass" g\nr1 1.5 "a b"\nr2  ? b\nr3 2.5 c\n',
            "read.table('d.txt', na = '?')",
        ),
        ("1.5\ta\n\tb\n2.5\tc\n", "read.delim('d.txt', FALSE, col.names = c('body.mass', 'g'))"),
    ],
)
def test_tables_are_read_as_r_reads_them(tmp_path, content, reading):
    (tmp_path / "d.txt").write_bytes(content.encode("cp1252"))
    text = f"> d <- {reading}\n> c(nrow(d), mean(d$body.mass, na.rm = TRUE))\n[1] 3 2\n"
    assert statuses(text, tmp_path) == ["match"] * 2


def test_a_package_factor_gets_back_its_order_and_its_rows_their_names(tmp_path):
    (tmp_path / "trial.csv").write_text("y,dose\n1,low\n3,low\n6,high\n8,high\n")
    text = """> data(trial)
> coef(lm(y ~ dose, trial))
(Intercept)    dosehigh
          2           5
> head(trial, 1)
        y dose
Plot A  1  low
"""
    assert statuses(text, tmp_path) == ["match"] * 3


@pytest.mark.parametrize(
    "statement",
    [
        "x <- 1:1e12",
        "x <- rep(1:1e6, 1e6)",
        "f <- function(n) f(n + 1); x <- f(1)",
        "for (i in 1:1000) for (j in 1:1000) x <- c(i)",
        "x <- matrix(0, 1e5, 1e5)",
        "x <- matrix(1, 2, 2)[rep(1, 1e5), rep(1, 1e5)]",
        "x <- cor(matrix(1:1e5, 2))",
        "x <- paste(rep(paste(rep('a', 1e5), collapse = ''), 1e5))",
        "x <- list(1); for (i in 1:60) x <- c(x, x)",
        "x <- 1:2e6; for (i in 1:1000) x <- x + 1",
    ],
)
def test_runaway_code_is_cut_short(statement):
    assert statuses(f"> {statement}\n> length(x)\n[1] 1\n> d <- hills\n{SLOPE}") == [
        "unchecked",
        "match",
    ]


ARGUMENTS = st.sampled_from(["hills", "m", "1", "-2", "'a'", "NULL", "hills$dist", "y ~ x", "NA"])


def every_function():
    assert not is_replayed("no such function")  # The search for it imports them all.
    return st.sampled_from(sorted(FUNCTIONS))


def test_a_check_of_a_linear_model_loads_no_other_class_of_model():
    text = "> m <- lm(time ~ dist, hills)\\n> coef(summary(m))[2]\\n[1] 8.330456"
    program = f"import sys, modsel as ms; assert ms.check(text='{text}'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"markdown_it", "modsel.models.mixed", "modsel.selection"} & set(loaded)


@settings(max_examples=400)
@given(st.deferred(every_function), st.lists(ARGUMENTS, max_size=3))
def test_no_misuse_of_a_function_stops_the_check(name, arguments):
    misuse = f"> `{name}`({', '.join(arguments)})\n[1] 1 2\n"
    assert len(statuses(f"> m <- lm(time ~ dist, hills)\n{misuse}> 1 + 1\n[1] 2")) == 3


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("m[[4]]", "3"),
        ("length(summary(m))", "11"),
        ("summary(m)[-1][[5]]", "14.67555"),
        ("cv.glm(hills, glm(time ~ dist, data = hills))[[2]]", "35"),
        ("dredge(m)[[2]][1]", "0.01104791"),
    ],
)
def test_a_result_s_parts_are_not_taken_by_position_unless_r_s_order_is_known(code, value):
    text = f"> m <- lm(time ~ dist + climb, hills)\n> {code}\n[1] {value}\n"
    assert statuses(text) == ["unchecked"]


@pytest.mark.parametrize(
    ("value", "status"), [("1", "match"), ("2.969475", "match"), ("2.969875", "mismatch")]
)
def test_a_glm_s_sigma_may_be_that_of_either_version_of_r(value, status):
    text = f"> sigma(glm(round(time) ~ dist, poisson, hills))\n[1] {value}\n"
    assert statuses(text) == [status]


def test_a_draw_in_an_argument_that_is_never_used_raises_no_alarm():
    text = "> set.seed(3); f <- function(a, b) a; x <- f(1, runif(1))\n> runif(1)\n[1] 0.1680415\n"
    assert statuses(text) == ["unchecked"]


@pytest.mark.parametrize(
    ("option", "status"),
    [
        ("fileEncoding = 'UTF-8'", "match"),
        ("fileEnc = 'UTF-8'", "match"),
        ("nrows = 9", "unchecked"),
    ],
)
def test_an_option_that_changes_no_number_may_be_cut_short(option, status):
    assert statuses(f"> nrow(read.csv('plots.csv', {option}))\n[1] 48\n", FOLDER) == [status]
