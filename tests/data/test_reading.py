"""A file as people save it gives the clean file's frame, or a message that names the cause."""

import csv
import gzip
import io
import zipfile
from datetime import UTC, date, datetime, time, timedelta

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import modsel as ms

CLEAN = pl.DataFrame(
    {
        "masse": [1.5, 22.25, None, 0.125, -3.75, 1234.5],
        "n": [3, 14, 15, None, 9, 26],
        "température °C": [0.5, 1.0, 2.5, 7.25, 1e-12, 3.0],
        "class": ["forêt", "None", "étang, sud", "forêt", None, "None"],
    }
)
ROWS = [CLEAN.columns, *([("" if v is None else str(v)) for v in row] for row in CLEAN.rows())]


def written(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def with_commas(rows=ROWS):
    return [[cell.replace(".", ",") for cell in row] for row in rows]


def with_na(rows=ROWS):
    return [[cell or "NA" for cell in row] for row in rows]


def aligned():
    rows = [[f'"{cell}"' if " " in cell else cell for cell in row] for row in with_na()]
    return "".join("".join(f"{cell:>18}" for cell in row) + " \n" for row in rows)


@pytest.fixture
def read(tmp_path):
    def read_content(content, **options):
        path = tmp_path / "plots [1].csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return ms.read(path, **options)

    return read_content


NAMED = [[str(i) if i else "", *row] for i, row in enumerate(with_na())]
SAVED = {
    "clean": written(),
    "semicolons": written(delimiter=";"),
    "tabs": written(delimiter="\t"),
    "bars": written(delimiter="|"),
    "spaces": written(with_na(), delimiter=" "),
    "aligned": aligned(),
    "decimal commas": written(with_commas(), delimiter=";"),
    "decimal commas, tabs": written(with_commas(), delimiter="\t"),
    "decimal commas, quoted": written(with_commas()),
    "thousands": written().replace("1234.5", '"1,234.5"'),
    "thousands, points": written(with_commas(), delimiter=";").replace("1234,5", "1.234,5"),
    "thousands, spaces": written(with_commas(), delimiter=";").replace("1234,5", "1\xa0234,5"),
    "minus sign": written().replace("-3", "−3"),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    **{name: written().encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
    "split accents": written().replace("ê", "e\u0302", 1).replace("é", "e\u0301"),
    "crlf": written(lineterminator="\r\n"),
    "cr": written(lineterminator="\r"),
    "mixed line ends": written().replace("\n", "\r\n", 3),
    "no last line end": written().rstrip(),
    "title": "Plots of the 2020 survey\n" + written(),
    "title with commas": "Plots, north, south, 2020\n" + written(),
    "rule under the names": written([ROWS[0], ["---"] * 4, *ROWS[1:]], delimiter="|"),
    "names as a comment": "# " + written(with_na(), delimiter=" "),
    "title and gap": "Plots,,,\n,,,\n" + written(),
    "title, spaces": "The plots of the survey of 2020\n" + written(with_na(), delimiter=" "),
    "comment, spaces": "# made by me\n" + written(with_na(), delimiter=" "),
    "export details": "Exported,2024-01-05\nRows,6\nBy,me,you\n\n" + written(),
    "group headings": "Size,,Site,\n" + written(),
    "repeated group headings": "Size,Size,Site,Site\n" + written(),
    "sep line": "sep=;\n" + written(delimiter=";"),
    "empty rows": written([[], ROWS[0], [], *ROWS[1:3], [""] * 4, ["  "], *ROWS[3:], [""] * 4, []]),
    "empty columns": written([["", *row[:2], "", *row[2:], "", ""] for row in ROWS]),
    "trailing separators": written([ROWS[0], *([*row, ""] for row in ROWS[1:])]),
    "padded": written([[f" {cell}\xa0 " for cell in row] for row in ROWS]),
    "space after separator": written(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "NUL padding": written().replace("None", "None\0", 1),
    "units in brackets": written([ROWS[0], ["(g)", "", "[°C]", ""], *ROWS[1:]]),
    "invisible spaces": written().replace("étang, sud", "étang,\xa0 sud\u200b"),
    "NA": written(with_na()),
    "NaN": written().replace("\n,15", "\nNaN,15"),
    "write.csv": written(NAMED),
    "write.table": written([NAMED[0][1:], *NAMED[1:]], delimiter=" "),
    "gzip": gzip.compress(written().encode()),
}


@pytest.mark.parametrize("way", SAVED)
def test_saved_file_equals_the_clean_one(read, way):
    assert_frame_equal(read(SAVED[way]), CLEAN, check_exact=True)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["f01", "17", "NA"], ["f01", "17", None]),
        (["Jan 5 2024", "March 7 2024"], [date(2024, 1, 5), date(2024, 3, 7)]),
        (["Infinity", "−2"], [float("inf"), -2.0]),
        (["NA", "T", "F"], [None, True, False]),
        (["oak", "oak\u2003", "fore\u0302t"], ["oak", "oak", "forêt"]),
    ],
)
def test_column_that_starts_with_a_word(read, cells, expected):
    assert read(written([["n", "x"], *enumerate(cells)]))["x"].to_list() == expected


@pytest.mark.parametrize("blank", [",", '"",""', " ,\t", "\u3000,"])
def test_blank_row_among_regular_ones(read, blank):
    assert read(f"y,f\n1,a\n{blank}\n2,b\n").rows() == [(1, "a"), (2, "b")]


def test_quotes_inside_a_cell_are_kept(read):
    assert read('y,f\n1,"a"\n2,b "c"\n')["f"].to_list() == ["a", 'b "c"']


def test_last_cell_of_a_hard_space_where_spaces_part_the_cells(read):
    with pytest.raises(ms.ModselError, match="Row 3 has 2 cells"):
        read("y x f\n1 2 a\n3 4 \xa0\n", separator=" ")


def workbook(sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                sheet.write_row(i, 1, row)
    return content.getvalue()


def test_workbook_with_a_title_and_a_margin(read):
    rows = [["Plots"], [], CLEAN.columns, *CLEAN.rows()]
    assert_frame_equal(read(workbook({"a": rows})), CLEAN, check_exact=True)


def test_workbook_keeps_every_digit_beside_na(read):
    rows = [["x", "day", "ok"], [0.1234567890123456, date(2024, 1, 2), True], ["NA", None, False]]
    assert read(workbook({"a": rows})).rows() == [
        (0.1234567890123456, date(2024, 1, 2), True),
        (None, None, False),
    ]


def test_sheets(read):
    content = workbook({"blank": [], "one": [["x"], [1]], "two": [["z"], [2]]})
    with pytest.warns(ms.ModselWarning, match="Sheet `one` was read"):
        assert read(content).columns == ["x"]
    assert read(content, sheet="two").columns == read(content, sheet=3).columns == ["z"]
    assert read(content, columns="z").rows() == [(2,)]
    assert read(workbook({"notes": [["Read me"]], "data": [["x", "y"], [1, 2]]})).rows() == [(1, 2)]
    with pytest.raises(ms.ModselError, match="Did you mean `two`"):
        read(content, sheet="twoo")


def test_parquet(read):
    content = io.BytesIO()
    padded = CLEAN.with_columns(pl.col("class") + " ", __index_level_0__=pl.int_range(6))
    padded.write_parquet(content)
    assert_frame_equal(read(content.getvalue()), CLEAN)
    assert read(content.getvalue(), columns="n", missing=14)["n"].null_count() == 2


LONG = "y,x\n" + "".join(f"{i}.5,{i * 7 % 1000}\n" for i in range(2000))
# A fault in one column is left for a model that uses the column.
FAULTY = {
    "stray word": (
        LONG.replace("\n1700.5,900", "\n1700.5,lost"),
        "x",
        "`lost` in observation 1701",
    ),
    "stray in the first row": ("y,f\n?,a\n1,b\n2,a\n3,b\n", "y", r"`\?` in observation 1\."),
    "stray beside row names": (",y\na,lost\nb,1\nc,2\nd,3\n", "y", "`lost` in observation 1"),
    "mostly words": ("y,x\n1,-\n2,-\n3,-\n4,1.5\n5,2.5\n", "x", "observations 1, 2 and 3"),
    "mixed decimal marks": ("y;x\n1,5;1\n2,5;2\n3.5;4\n", "y", "`3.5` in observation 3"),
    "note below": ("y,x\n1,2\n3,4\nSource: me,\n", "y", "footer=1"),
    "error among levels": ("y,f\n1,a\n2,#REF!\n3,b\n", "f", "spreadsheet error `#REF!`"),
    "units row": ("y,x\ncm,kg\n1,2\n3,4\n5,6\n", "y", "`cm`.*units=True"),
    "percentages": ("y,x\n" + "".join(f"{i},{i}%\n" for i in range(20)), "x", "without the %"),
    "thousands or decimals": ("y\tx\n1,234\t1\n567\t2\n", "y", "`1,234` may have three decimals"),
    "points among commas": ("y;x\n1.234;1,5\n567;2,5\n", "y", "`1.234` may have three decimals"),
    "commas throughout": ('y,x\n"1,234",1\n"2,345",2\n', "y", "`1,234` may have three decimals"),
    "day or month": ("y,d\n1,01/02/2024\n2,03/04/2024\n", "d", "`01/02/2024`.*dmy"),
    "impossible date": ("y,d\n1,2024-01-31\n2,2024-02-31\n3,2024-03-31\n", "d", "dates.*02-31"),
    "repeated name": ("y,x,x\n1,2,3\n", "x", "More than one column is named `x`"),
    "repeated header": ("y,x\n1,2\n3,4\ny,x\n5,6\n", "x", "observation 3. That is the header"),
    "hours or minutes": (
        "y,t\n" + "".join(f"{i},{i + 20}:15\n" for i in range(20)),
        "t",
        "h:mm:ss",
    ),
}


@pytest.mark.parametrize("fault", FAULTY)
def test_a_faulty_column_is_refused_only_by_a_model_that_uses_it(read, fault):
    content, column, cause = FAULTY[fault]
    frame = read(content).with_row_index("sound")
    assert ms.lm("sound ~ 1", frame).nobs == frame.height
    with pytest.raises(ms.ModselError, match=cause):
        ms.lm(f"sound ~ {column}", frame)


REFUSED = {
    "title or names": ("Plots, north\nsite,kind\na,b\nc,d\n", "Row 1 may be a title.*skip=1"),
    "title or names, wider": ("Plots, north\nf,g,h\na,b,c\nd,e,f\n", "Row 1 may be a title"),
    "title or names, gap": ("Plots,north\n\nsite,kind\na,b\nc,d\n", "may be a title.*skip=2"),
    "mean and SD": ("f,y\na,1\nb,2\nc,6\nMean,3\nSD,2.6\n", "Row 5 .*`Mean`.*footer=2"),
    "no header": ("1,2\n3,4\n5,6\n", "Row 1 holds numbers.*header=False"),
    "long row": (LONG + "1,5,3\n", "Row 2002 has 3 cells"),
    "short row": ("y x z\n1 2 3\n4   6\n7 8 9\n", "Row 3 has 2 cells"),
    "open quote": ('y,f\n1,a\n2,"b\n3,c\n4,d\n', "Line 3 opens a quote"),
    "total": ("f,y\na,1\nb,2\nc,4\nTotal,7\n", "Row 5 is labelled `Total`"),
    "total and note": ("f,y\na,1\nb,2\nc,4\nTotal,7\n\nSource: me,\n", "Row 5 .*footer=2"),
    "sums": ("y,x\n1,2\n2,3\n4,1\n3,3\n10,9\n", "sums of the rows above"),
    "empty": ("", "is empty"),
    "only separators": (",,\n,,\n", "is empty"),
    "binary": (bytes(range(256)) * 4, "not text"),
    "broken workbook": (b"PK\x03\x04 and no more", "not a workbook"),
    "broken parquet": (b"PAR1 and no more", "not a whole Parquet"),
    "broken gzip": (gzip.compress(LONG.encode())[:99], "whole and readable"),
}


@pytest.mark.filterwarnings("ignore:Left out as notes")
@pytest.mark.parametrize("fault", REFUSED)
def test_refusal_names_the_cause_in_one_line(read, fault):
    content, cause = REFUSED[fault]
    with pytest.raises(ms.ModselError, match=cause) as refusal:
        read(content)
    assert "plots [1].csv" in str(refusal.value)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("fault", "options", "column", "last"),
    [
        ("stray in the first row", {"missing": "?"}, "y", [None, 1, 2, 3]),
        ("stray in the first row", {"text": "y"}, "y", ["?", "1", "2", "3"]),
        ("stray in the first row", {"columns": "f"}, "f", ["a", "b"]),
        ("thousands or decimals", {"decimal": "."}, "y", [1234, 567]),
        ("thousands or decimals", {"decimal": ","}, "y", [1.234, 567]),
        ("day or month", {"dates": "dmy"}, "d", [date(2024, 4, 3)]),
        ("day or month", {"dates": "mdy"}, "d", [date(2024, 3, 4)]),
        ("no header", {"header": False}, "V2", [2, 4, 6]),
        ("no header", {"skip": 0}, "2", [4, 6]),
        ("title or names", {"skip": 1}, "site", ["a", "c"]),
        ("error among levels", {"missing": "#REF!"}, "f", ["a", None, "b"]),
        ("repeated name", {"columns": ["y"]}, "y", [1]),
        ("units row", {"units": True}, "y", [1, 3, 5]),
        ("total", {"footer": 1}, "y", [1, 2, 4]),
        ("total and note", {"footer": 2}, "y", [1, 2, 4]),
        ("sums", {"footer": 0}, "y", [3, 10]),
    ],
)
def test_the_option_in_a_refusal_settles_it(read, fault, options, column, last):
    assert read((REFUSED | FAULTY)[fault][0], **options)[column].to_list()[-len(last) :] == last


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("TRUE FALSE NA", [True, False, None]),
        ("F F F", ["F", "F", "F"]),
        ("0 1 2+", ["0", "1", "2+"]),
        ("a1 b2 3", ["a1", "b2", "3"]),
        ("low average high", ["low", "average", "high"]),
        ("average low average", ["average", "low", "average"]),
        ("1.234 5.678 12", [1.234, 5.678, 12]),
        ("1 Inf -Inf", [1, float("inf"), float("-inf")]),
        ("9007199254740993 1", [9007199254740993, 1]),
        ("2024-01-02 2024-11-30", [date(2024, 1, 2), date(2024, 11, 30)]),
        ("01/02/2024 30/11/2024", [date(2024, 2, 1), date(2024, 11, 30)]),
        ("1/2/24 11/30/24", [date(2024, 1, 2), date(2024, 11, 30)]),
        ("01.02.2024 3.4.2024", [date(2024, 2, 1), date(2024, 4, 3)]),
        ("01-Feb-2024", [date(2024, 2, 1)]),
        (
            "2024-01-02T03:04:05.5 2024-01-03",
            [datetime(2024, 1, 2, 3, 4, 5, 500000), datetime(2024, 1, 3)],
        ),
        ("1 n/a #N/A N/A", [1, None, None, None]),
        (
            "123456789012345678901 123456789012345678902",
            [10**20 + 23456789012345678901 + i for i in (0, 1)],
        ),
        ("9:00 13:30:15", [time(9), time(13, 30, 15)]),
        ("12:10am 12:10PM 1:05pm", [time(0, 10), time(12, 10), time(13, 5)]),
        ("1:00:00 26:30:00 -0:00:30", [timedelta(0, s) for s in (3600, 95400, -30)]),
        ("3:45.5 12:00.25", [timedelta(0, 225.5), timedelta(0, 720.25)]),
        ("1:10 1:20 1:50", ["1:10", "1:20", "1:50"]),
        ("2023-04-03 45020 2023-04-05", [date(2023, 4, day) for day in (3, 4, 5)]),
        ("2023-04-03 45020.5", [datetime(2023, 4, 3), datetime(2023, 4, 4, 12)]),
        (
            "2024-03-01T12:00+05:30 2024-03-01T12:00:00-0400 2024-03-01T12:00Z",
            [datetime(2024, 3, 1, *clock, tzinfo=UTC) for clock in [(6, 30), (16,), (12,)]],
        ),
        ('5"pipe 6"pipe', ['5"pipe', '6"pipe']),
        ('"two\nlines" one', ["two\nlines", "one"]),
    ],
)
def test_types(read, cells, values):
    content = "y,x\n" + "".join(f"{i},{cell}\n" for i, cell in enumerate(cells.split(" ")))
    assert read(content)["x"].to_list() == values


def test_what_first_appears_far_down_is_still_read(read):
    frame = read((LONG + "1,0.25\n").replace("y,x", "y,é").encode("cp1252"))
    assert frame["é"][-2:].to_list() == [993, 0.25]


def test_one_column_with_decimal_commas_is_not_split(read):
    assert read("body mass\n1,5\n2,25\n").to_dict(as_series=False) == {"body mass": [1.5, 2.25]}


@pytest.mark.parametrize("title", ["Plots, north", "Plots, 2024", "Survey\nPlots, north, spring"])
def test_a_title_with_a_comma_above_a_short_table(read, title):
    assert read(f"{title}\nf,y\na,1\nb,2\n").to_dict(as_series=False) == {
        "f": ["a", "b"],
        "y": [1, 2],
    }


def test_names_typed_with_spaces_are_not_a_title(read):
    assert read("f, y\na,1\nb,2\n").columns == read("f, y\na, b\nc, d\n").columns == ["f", "y"]


@pytest.mark.parametrize("note", ["```\n", "Source: me\n", ",\nSource: me,\nand you,\n"])
def test_notes_below_the_data_are_left_out_aloud(read, note):
    with pytest.warns(ms.ModselWarning, match="Left out as notes"):
        assert read(f"```\nf,y\na,1\nb,2\n{note}").rows() == [("a", 1), ("b", 2)]


def test_a_last_row_with_gaps_is_data(read):
    assert read("f,y\na,1\nb,2\nc,\n").height == read("f,y\nND,1\nNE,2\nSD,4\n").height == 3


def test_an_error_cell_in_a_workbook_is_named(read):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["y", 1, 2])
        sheet.write_formula("A4", "=1/0", None, "#DIV/0!")
    with pytest.raises(ms.ModselError, match="spreadsheet error `#DIV/0!` in observation 3"):
        ms.lm("y ~ 1", read(content.getvalue()))


@pytest.mark.parametrize("options", [{"skip": 10**30}, {"footer": -1}, {"columns": "a\nb"}])
def test_a_bad_option_is_refused_in_one_line(read, options):
    with pytest.raises(ms.ModselError, match=r"\A.*\Z"):
        read(written(), **options)


def test_row_names_can_be_kept(read):
    assert read(",y\nMazda,1\nFiat,2\n", labels=True).rows() == [("Mazda", 1), ("Fiat", 2)]


def test_an_unnamed_column_with_repeats_is_data(read):
    assert read(",y,x\na,1,2\na,2,3\n").columns == ["V1", "y", "x"]


def test_a_header_alone_gives_no_rows(read):
    assert read("y,x\n").shape == (0, 2)


def test_levels_that_differ_in_case_are_pointed_out(read):
    with pytest.warns(ms.ModselWarning, match="`clay` and `Clay`"):
        read("y,soil\n1,clay\n2,Clay\n3,sand\n")


def test_a_named_empty_column_is_left_out_aloud(read):
    with pytest.warns(ms.ModselWarning, match="no values: `notes`"):
        assert read("y,notes,x\n1,,2\n3,,4\n").columns == ["y", "x"]


def test_misspelt_names_get_the_nearest(read, tmp_path):
    with pytest.raises(ms.ModselError, match="Did you mean `masse`"):
        read(written(), columns="mass")
    with pytest.raises(ms.ModselError, match=r"Did you mean `.*plots \[1\].csv`"):
        ms.read(tmp_path / "plot [1].csv")


def test_the_european_field_file(shared):
    frame = ms.read(shared / "field" / "cases" / "csv_european.csv")
    assert frame.schema == {"masse": pl.Float64, "température": pl.Float64, "milieu": pl.String}
    assert set(frame["milieu"]) == {"étang", "forêt", "prairie"}


@pytest.mark.filterwarnings("ignore::modsel.ModselWarning")
@given(st.text('ab1.,;" \t\n\r-*^$é', max_size=60).map(str.encode) | st.binary(max_size=60))
def test_any_file_gives_a_frame_or_a_refusal(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(content)
    try:
        assert isinstance(ms.read(path), pl.DataFrame)
    except ms.ModselError as error:
        assert "\n" not in str(error)


def test_a_cell_merged_down_a_column_fills_its_rows(read):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["y", 1, 2, 4])
        sheet.write_column("B1", ["site", "north"])
        sheet.merge_range("B3:B4", "south")
    assert read(content.getvalue())["site"].to_list() == ["north", "south", "south"]


def test_twelve_hour_stamps(read):
    frame = read("y,t\n1,06/13/2022 12:00:00 AM\n2,06/14/2022 05:30:00 PM\n")
    assert frame["t"].to_list() == [datetime(2022, 6, 13), datetime(2022, 6, 14, 17, 30)]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", "масса место лес луг болото"),
        ("cp1250", "długość miejsce łąka las Łódź"),
        ("cp1253", "μάζα τόπος δάσος λιβάδι λίμνη"),
        ("cp932", "体重 場所 森林 草原 みずうみ"),
        ("cp1252", "Größe Fläche Wald Wiese Moor"),
        ("cp1252", "élévation espèce forêt étang prairie"),
    ],
)
def test_common_encodings(read, encoding, words):
    y, site, *levels = words.split()
    rows = [[y, site], *([i + 0.25, levels[i % 3]] for i in range(30))]
    frame = read(written(rows).encode(encoding))
    assert (frame.columns, frame[site][:3].to_list()) == ([y, site], levels)


@pytest.mark.parametrize(
    "form",
    ["%Hh%M", "%I %p", "%H:%M:%S,000", "%Y.%m.%d", "%b %d %Y", "%d %b %y", "%d%b%Y", "%d. %m. %Y"],
)
def test_other_ways_of_writing_a_time_or_a_day(read, form):
    stamps = [datetime(2024, 3, 5, 9), datetime(2024, 11, 20, 14)]
    frame = read("y;t\n" + "".join(f"1;{stamp:{form}}\n" for stamp in stamps))
    assert frame["t"].to_list() == [x.date() if "%d" in form else x.time() for x in stamps]


def test_an_unnamed_first_column_of_measurements_is_data(read):
    assert read(",y\n0.5,1\n1.7,3\n").rows() == [(0.5, 1), (1.7, 3)]
    with pytest.warns(ms.ModselWarning, match="left out as row names"):
        assert read(",y\n412,1\n388,3\n").columns == ["y"]


def test_a_column_asked_for_as_text_is_a_factor_whatever_it_holds(read):
    frame = read("y,x\n1,?\n2,1.5\n4,n/a\n3,2.5\n5,1.5\n", text="x")
    assert ms.lm("y ~ x", frame).names == ("(Intercept)", "x1.5", "x2.5", "xn/a")


def test_times_and_day_numbers_in_a_workbook_that_counts_from_1904(read):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"date_1904": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["day", "start", "lasted"])
        sheet.write("A2", date(2023, 4, 3), book.add_format({"num_format": "yyyy-mm-dd"}))
        sheet.write("A3", 45020 - 1462)
        sheet.write_column("B2", [0.375, 0.75], book.add_format({"num_format": "hh:mm"}))
        sheet.write_column("C2", [0.5, 1.25], book.add_format({"num_format": "[h]:mm:ss"}))
    assert read(content.getvalue()).rows() == [
        (date(2023, 4, 3), time(9), timedelta(hours=12)),
        (date(2023, 4, 4), time(18), timedelta(hours=30)),
    ]


def test_hidden_rows_and_formulas_without_values_are_pointed_out(read):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["y", 1, 2, 4])
        sheet.write_column("B1", ["twice", 2, 4, "=2*A4"])
        sheet.set_row(2, options={"hidden": True})
    with pytest.warns(ms.ModselWarning) as caught:
        assert read(content.getvalue()).rows() == [(1, 2), (2, 4), (4, None)]
    hidden, formulas = (str(warning.message) for warning in caught)
    assert "hidden" in hidden and "row 3." in hidden
    assert "no stored value" in formulas and "`twice`: row 4." in formulas


def test_merged_cells_and_hidden_rows_in_ods(read):
    def row(y, site, attributes=""):
        cell = (
            '<table:table-cell office:value-type="string"{}><text:p>{}</text:p></table:table-cell>'
        )
        span = ' table:number-rows-spanned="2"' * (site == "south")
        second = cell.format(span, site) if site else "<table:covered-table-cell/>"
        return f"<table:table-row{attributes}>{cell.format('', y)}{second}</table:table-row>"

    rows = [
        row("y", "site"),
        row(1, "north", ' table:visibility="collapse"'),
        row(2, "south"),
        row(4, ""),
    ]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="a">{"".join(rows)}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    with pytest.warns(ms.ModselWarning, match="hidden.*row 2"):
        assert read(content.getvalue())["site"].to_list() == ["north", "south", "south"]


def test_day_numbers_are_dates_in_a_column_that_is_called_so(read):
    assert read("Start date,income,mjd_date\n45020,45020,60000\n").row(0) == (
        date(2023, 4, 4),
        45020,
        60000,
    )


def test_a_table_of_very_many_columns(read, tmp_path):
    wide = pl.DataFrame({f"x{j}": [j + 0.5, 1.0, 7.0] for j in range(1100)})
    wide.write_parquet(tmp_path / "wide.parquet")
    assert ms.read(tmp_path / "wide.parquet").equals(wide)
    assert read(wide.write_csv()).equals(wide)
    with pytest.raises(ms.ModselError, match="Row 5 has 1101 cells"):
        read(wide.write_csv() + "1," * 1100 + "1\n")


def test_a_run_of_words_among_numbers_does_not_hide_a_missing_header(read):
    rows = [["oak", "trace" if 95 < row < 125 else row / 8] for row in range(200)]
    with pytest.raises(ms.ModselError, match="holds numbers where the column names should be"):
        read(written(rows))
