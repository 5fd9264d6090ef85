import io
import pickle
import re
import zipfile

import docx
import numpy as np
import polars as pl
import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from python_calamine import CalamineWorkbook

import modsel as ms
from modsel.display.paper import rounding
from modsel.display.paper.columns import paper_columns
from modsel.inference.side_by_side import side_by_side

HILLS = ms.dataset("hills")
FIT = ms.lm("time ~ dist + climb", HILLS)
FLAT = ms.lm("time ~ dist", HILLS)
ACTIVE = ["=1+1", "<b>a</b> &amp;", "a|b *c* _d_ `e`", r"\input{x} 5% $y$ #1", "[a](b) ~~c~~ δ"]


def html_rows(text):
    rows = BeautifulSoup(text, "html.parser").select("thead tr, tbody tr")
    return [[cell.get_text() for cell in row.select("th, td")] for row in rows]


def rows_of(path):
    if path.suffix == ".docx":
        return [[cell.text for cell in row.cells] for row in docx.Document(path).tables[0].rows]
    text = path.read_text("utf-8")
    return html_rows(
        MarkdownIt("js-default", {"html": True}).render(text) if path.suffix == ".md" else text
    )


@pytest.mark.parametrize("ending", ["docx", "html", "md"])
def test_a_fit_is_rounded_and_labelled(tmp_path, ending):
    minus = "-" if ending == "md" else "−"
    # R prints -8.992039 (4.302734), 6.217956 (0.601148) and 0.011048 (0.002051).
    assert rows_of(FIT.save(tmp_path / f"t.{ending}")) == [
        ["Term", "Estimate", "SE", "t", "p"],
        ["(Intercept)", f"{minus}8.99", "4.30", f"{minus}2.09", "0.045"],
        ["dist", "6.22", "0.60", "10.34", "<0.001"],
        ["climb", "0.0110", "0.0021", "5.39", "<0.001"],
    ]


def test_a_ranking_has_three_rules_and_its_notes(tmp_path):
    models = ms.aictab({"both": FIT, "flat": FLAT})
    path = models.save(tmp_path / "t.docx", caption="Hill races")
    head, _, second = rows_of(path)
    assert head[:5] == ["Model", "K", "AICc", "ΔAICc", "Weight"]
    assert second[:5] == ["flat", "3", "313.59", "20.03", "<0.001"]
    caption, note = (paragraph.text for paragraph in docx.Document(path).paragraphs)
    assert caption == "Hill races" and "n = 35" in note
    markup = zipfile.ZipFile(path).read("word/document.xml").decode()
    assert len(re.findall("<w:(?:top|bottom) ", markup)) == 3 * len(head)
    latex = models.save(tmp_path / "t.tex").read_text("utf-8")
    assert re.findall(r"\\(\w+)rule", latex) == ["top", "mid", "bottom"]


@pytest.mark.parametrize("ending", ["docx", "html", "md"])
def test_names_stay_text(tmp_path, ending):
    ranked = ms.aictab(dict.fromkeys(ACTIVE, FIT)).save(tmp_path / f"a.{ending}")
    assert [row[0] for row in rows_of(ranked)[1:]] == ACTIVE
    across = side_by_side(dict.fromkeys(ACTIVE, FIT)).save(tmp_path / f"b.{ending}")
    assert rows_of(across)[0][1:] == ACTIVE


def test_latex_runs_no_command_of_the_users(tmp_path):
    text = ms.aictab(dict.fromkeys(ACTIVE, FIT)).save(tmp_path / "t.tex").read_text("utf-8")
    assert r"\textbackslash{}input\{x\} 5\% \$y\$ \#1 &" in text
    assert "\n{[}a{]}(b)" in text
    assert text.isascii()


def test_spreadsheets_keep_every_digit(tmp_path):
    assert pl.read_csv(FIT.save(tmp_path / "t.csv")).equals(FIT.table)
    content = FIT.save(tmp_path / "t.xlsx").read_bytes()
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    _, *rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    np.testing.assert_allclose([row[1:] for row in rows], FIT.table[:, 1:], rtol=1e-15)
    assert book.sheet_names == ["table", "notes"]


def test_every_kind_of_result_saves(tmp_path):
    models = ms.dredge(FIT)
    results = [FIT.summary(), FIT.confint(), ms.anova(FIT), ms.drop1(FIT), ms.vif(FIT), models]
    results += [ms.model_avg(models), ms.importance(models), ms.step_aic(FIT), ms.cor(HILLS)]
    results += [ms.best_subsets(FIT), ms.cross_validate(FIT), ms.select(HILLS, FIT.formula)]
    results += [ms.summary(ms.dataset("msleep")), ms.structure(HILLS)]
    for number, result in enumerate(results):
        assert len(rows_of(result.save(tmp_path / f"{number}.html"))) > 1
        assert len(pl.read_csv(result.save(tmp_path / f"{number}.csv"))) == len(result.table)


def test_the_note_names_the_model_and_its_likelihood(tmp_path):
    grouped = HILLS.with_columns(g=(pl.col("climb").rank("ordinal") // 6).cast(pl.String))
    text = ms.lmer("time ~ dist + (1 | g)", grouped).save(tmp_path / "a.md").read_text("utf-8")
    assert "mixed" in text and "REML log-likelihood" in text


def test_rounding_never_misleads():
    assert rounding.fixed(-0.0001, 3) == "0.000"
    assert rounding.limit(-0.0004, 2) == "−0.0004"
    assert rounding.probability(0.049996) == "0.049996"
    assert rounding.significant([1.5e-12, 2.5e12])[1] == "2.50 × 10¹²"
    assert rounding.significant([1e9 + 0.25, 1e9 + 0.5]) == ["1000000000.25", "1000000000.50"]


def test_a_users_column_is_not_taken_for_a_statistic():
    columns = paper_columns(pl.DataFrame({"k": [1.5], "delta": [0.00123], "weight": [0.0002]}))
    assert [(c.heading, *c.cells) for c in columns] == [
        *(("k", "1.50"), ("delta", "0.00123"), ("Weight", "0.000200"))
    ]


def test_refusals_leave_the_file_alone(tmp_path):
    path = tmp_path / "t.md"
    path.write_text("mine")
    with pytest.raises(ms.ModselError, match="overwrite=True"):
        FIT.save(path)
    assert path.read_text() == "mine"
    assert "Estimate" in FIT.save(path, overwrite=True).read_text("utf-8")
    with pytest.raises(ms.ModselError, match=r"t\.odt.*\.docx"):
        FIT.save(tmp_path / "t.odt")
    wide = ms.cor({f"x{i}": np.arange(4.0) ** (1 + i / 9) for i in range(70)})
    with pytest.raises(ms.ModselError, match="Word allows 63"):
        wide.save(tmp_path / "t.docx")


def test_side_by_side_agrees_with_each_fit():
    counts = ms.glm("round(time) ~ dist", HILLS, family="poisson")
    result = pickle.loads(
        pickle.dumps(side_by_side({"lm": FIT, "glm": counts}, show="ci", level=0.9))
    )
    intervals = pl.concat([FIT.confint(0.9).table, counts.confint(0.9).table])
    np.testing.assert_allclose(result.table["lower", "upper"], intervals["lower", "upper"], 1e-9)
    scores = result.table["aicc"].unique(maintain_order=True)
    np.testing.assert_allclose(scores, [ms.aicc(FIT), ms.aicc(counts)], rtol=1e-12)
    assert "different responses" in str(result)


def test_side_by_side_takes_any_class_of_model(tmp_path):
    class InParts:
        def tidy(self, **options):
            rows = [
                ("zero", "dist", 1.0, 0.5, -0.388, 2.388, 0.1),
                ("mean", "dist", 2.0, 0.25, 1.51, 2.49, 0.0),
            ]
            names = ["component", "term", "estimate", "std_error", "lower", "upper", "p_value"]
            return pl.DataFrame(rows, names, orient="row")

        def glance(self):
            return pl.DataFrame({"nobs": 20, "k": 3, "loglik": -9.0, "aic": 26.0})

    result = side_by_side({"flat": FLAT, "parts": InParts()}, show="ci")
    assert [(row[0], row[2]) for row in rows_of(result.save(tmp_path / "t.html"))[2:]] == [
        ("dist", "2.00 (1.51 to 2.49)"),
        ("zero: dist", "1.00 (−0.39 to 2.39)"),
        *(("n", "20"), ("K", "3"), ("Log-likelihood", "−10.00"), ("AICc", "27.50")),
    ]
    assert "different rows" in str(result) and "by maximum likelihood" in str(result)
    with pytest.raises(ms.ModselError, match="no fit under `a`"):
        side_by_side({"a": "time ~ dist"})


def test_a_table_too_long_for_a_sheet_is_refused_before_it_is_laid_out(tmp_path):
    class Long(ms.Result):
        _table = pl.DataFrame({"x": np.zeros(2**20)})

        def blocks(self):
            raise AssertionError("The table was laid out.")

    with pytest.raises(ms.ModselError, match="1,048,576 rows"):
        Long().save(tmp_path / "t.xlsx")
