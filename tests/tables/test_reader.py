import csv
import gzip
import io
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from neurolet.encoding.encoder import Encoder, Summary
from neurolet.io.reader import TableFile
from neurolet.io.streaming import read_table


def clean_table(rows):
    random = np.random.default_rng(rows)
    return pl.DataFrame(
        {
            "city": random.choice(["Zürich", "São Paulo", 'Rome, "old"', "Besançon"], rows),
            "amount": [None, *random.uniform(-9000, 9e6, rows - 1).round(2)],
            "count": random.integers(5000, size=rows),
            "day": [date(2024, 1, 13) + timedelta(int(n)) for n in random.integers(400, size=rows)],
            "paid": random.random(rows) < 0.5,
            "zip": [f"{n:05}" for n in random.integers(9000, size=rows)],
        }
    )


def written(table, separator=",", number=str, day="%Y-%m-%d", gap="", **style):
    spell = {float: number, date: lambda value: value.strftime(day), type(None): lambda _: gap}
    rows = [[spell.get(type(value), str)(value) for value in row] for row in table.rows()]
    text = io.StringIO()
    style = {"lineterminator": "\n"} | style
    csv.writer(text, delimiter=separator, **style).writerows([table.columns, *rows])
    return text.getvalue()


def german(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


SAVED = {
    "clean": written,
    "semicolons": lambda t: written(t, ";", lambda x: str(x).replace(".", ",")),
    "tabs": lambda t: written(t, "\t"),
    "bars": lambda t: written(t, "|"),
    "aligned": lambda t: written(t, " ", gap="?").replace(" 20", "    20"),
    "all quoted": lambda t: written(t, quoting=csv.QUOTE_ALL),
    "backslashes": lambda t: written(t, doublequote=False, escapechar="\\"),
    "thousands": lambda t: written(t, number=lambda x: f"{x:,.2f}"),
    "german": lambda t: written(t, ";", german, "%d.%m.%Y"),
    "french": lambda t: written(t, ";", lambda x: german(x).replace(".", "\u202f") + " €"),
    "accounts": lambda t: written(t, number=lambda x: f"${x:,}" if x > 0 else f"(${-x:,})"),
    "units": lambda t: written(t, number=lambda x: f"{x} kg"),
    "exponents": lambda t: written(t, number=lambda x: f"{x:.10E}"),
    **{f"gap {g}": lambda t, g=g: written(t, gap=g) for g in (" ", "NA", "?", "nan", "#DIV/0!")},
    **{
        day: lambda t, day=day: written(t, day=day)
        for day in ("%d/%m/%Y", "%m/%d/%y", "%Y/%m/%d", "%d-%b-%y", "%a, %B %d, %Y")
    },
    **{e: lambda t, e=e: written(t).encode(e) for e in ("utf-8-sig", "utf-16", "cp1252")},
    "gzip": lambda t: gzip.compress(written(t).encode()),
    "crlf": lambda t: written(t, lineterminator="\r\n"),
    "cr": lambda t: written(t, lineterminator="\r"),
    "title": lambda t: "Sales, by city\n\n" + written(t),
    "wide title": lambda t: (
        "Sales of the year,by city,all shops,in euros,final,checked\n" + written(t)
    ),
    "all units": lambda t: written(t).replace("\n", "\ntext,EUR,pieces,day,bool,code\n", 1),
    "padded title": lambda t: "Sales,,,,,\n,,,,,\nFrom,2024-01-01,,,,\n" + written(t),
    "comments": lambda t: "# made by a, b, c\n# in 2024\n" + written(t),
    "sep line": lambda t: "sep=;\n" + written(t, ";"),
    "groups": lambda t: "where,how much,,,,\n" + written(t),
    "row of units": lambda t: written(t).replace("\n", "\n,EUR,pieces,,,\n", 1),
    "ruled": lambda t: written(t).replace("\n", "\n,-,-,,,\n", 1),
    "empty rows": lambda t: written(t).replace("\n", "\n\n", 3) + " \n,,,,,\n\n",
    "empty columns": lambda t: written(t).replace("\n", ",,\n"),
    "total": lambda t: written(t) + f"Total,,{t['count'].sum()},,,\n",
    "note": lambda t: written(t) + "\nSource: our own books\n",
}


@pytest.mark.parametrize("rows", [25, 700])
@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_clean_table(save, form, rows):
    table = clean_table(rows)
    assert_frame_equal(read_table(save(SAVED[form](table))), table, check_exact=True)


@pytest.mark.parametrize(
    "form", ["clean", "semicolons", "german", "gzip", "utf-16", "aligned", "title", "total", "note"]
)
def test_chunks_add_up_to_the_table(save, form):
    table = clean_table(300)
    if form != "aligned":
        table = table.with_columns(pl.col("city").str.replace("Rome", "Ro\nme"))
    chunks = list(TableFile(save(SAVED[form](table))).chunks(3000))
    assert len(chunks) > 3
    assert_frame_equal(pl.concat(chunks), table, check_exact=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,5;2,5\n3,5;4\n", {"0": [1.5, 3.5], "1": [2.5, 4]}),
        ("a\n1,5\n2,25\n", {"a": [1.5, 2.25]}),
        ("name\nAnn Lee\nBob Ray\n", {"name": ["Ann Lee", "Bob Ray"]}),
        ("a,b\nx,u\ny,v\n", {"a": ["x", "y"], "b": ["u", "v"]}),
        ("x,u\ny,u\nx,v\n", {"0": ["x", "y", "x"], "1": ["u", "u", "v"]}),
        ("?,x\n1,y\n2,z\n", {"0": [None, 1, 2], "1": ["x", "y", "z"]}),
        ("0,1,2\n7,5,3\n", {"0": [7], "1": [5], "2": [3]}),
        ("land,1990,1991\nx,5,3\ny,1,1\n", {"land": ["x", "y"], "1990": [5, 1], "1991": [3, 1]}),
        (",a\n0,5\n1,6\n", {"Unnamed: 0": [0, 1], "a": [5, 6]}),
        ('"a" "b"\n"1" 5 6\n"2" 7 8\n', {"Unnamed: 0": [1, 2], "a": [5, 7], "b": [6, 8]}),
        ("# a b\n1 2\n3 4\n", {"a": [1, 3], "b": [2, 4]}),
        ("a,a\n1,2\n", {"a": [1], "a.1": [2]}),
        ('a, b\n"x, y", 1\nz , 2 \n', {"a": ["x, y", "z"], "b": [1, 2]}),
        ('a,b\n5" nail,1\nscrew,2\n', {"a": ['5" nail', "screw"], "b": [1, 2]}),
        ("city      n\nNew York  1\nRome      2\n", {"city": ["New York", "Rome"], "n": [1, 2]}),
        ("a,b\n1,2\nNA,NA\n3,4\n", {"a": [1, None, 3], "b": [2, None, 4]}),
        ("a,b\nNA,NA\nEU,male\n", {"a": ["NA", "EU"], "b": [None, "male"]}),
        ("a;b\n1.234;0,5\n", {"a": [1234], "b": [0.5]}),
        ("a,b\n12%,9007199254740993\n", {"a": [0.12], "b": [9007199254740993]}),
        ("a,b\n13/04/2024,03/04/2024\n", {"a": [date(2024, 4, 13)], "b": [date(2024, 4, 3)]}),
        ("a,b\n18.00.00,3:04 PM\n", {"a": [time(18)], "b": [time(15, 4)]}),
        ("a\n2024-01-02T03:04+02:00\n", {"a": [datetime(2024, 1, 2, 1, 4, tzinfo=UTC)]}),
        ("a,b\n1,1.2.10\n", {"a": [1], "b": ["1.2.10"]}),
        ("Report, 2024\n\na,b\nx,u\ny,v\n", {"a": ["x", "y"], "b": ["u", "v"]}),
        ('Report\n"a a" b\n1 2\n3 4\n', {"a a": [1, 3], "b": [2, 4]}),
        ("a b c\nx u p\ny v q\n", {"a": ["x", "y"], "b": ["u", "v"], "c": ["p", "q"]}),
        ("Sales report, May\nx,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("Air heat,Wind speed\ndegC,m/s\n1,2\n3,4\n", {"Air heat": [1, 3], "Wind speed": [2, 4]}),
        ("q1,q2\nHow old?,How tall?\n1,2\n3,4\n", {"q1": [1, 3], "q2": [2, 4]}),
        ("Our survey, May\na,b\n" + "x,u\ny,v\n" * 3, {"a": ["x", "y"] * 3, "b": ["u", "v"] * 3}),
        ("a;b;;\n1;\n3;4\n", {"a": [1, 3], "b": [None, 4]}),
        ("a,b\nx,1\ny,2\nTotal,9\n", {"a": ["x", "y", "Total"], "b": [1, 2, 9]}),
    ],
)
def test_small_files(save, text, expected):
    assert read_table(save(text)).to_dict(as_series=False) == expected


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["café", "crème brûlée", "£5 off"]),
        ("cp1251", ["Москва", "Казань", "Новосибирск"]),
        ("cp932", ["東京都", "おおさか", "なごや市"]),
        ("utf-8", ["咐撩辫扼", "Gévö-Baçvävé", "✅"]),
    ],
)
def test_an_encoding_shows_only_late_in_the_file(save, encoding, words):
    text = "a,b\n" + "plain text,1\n" * 15000 + "".join(f"{word},2\n" for word in words)
    assert read_table(save(text.encode(encoding)))["a"].to_list()[-3:] == words


@pytest.mark.parametrize(
    ("text", "flag", "options", "value"),
    [
        ('a,b\n"1,234",x\n', "--decimal", {"decimal": "."}, 1234),
        ("a;b\n1,234;x\n", "--decimal", {"decimal": ","}, 1.234),
        ("a;b\n1.234;x\n", "--decimal", {"decimal": ","}, 1234),
        ("a;b\n1,147;0,5\n987;1\n1,200;1\n2,003;1\n", "--decimal", {"decimal": "."}, 1147),
        ("a,b\n03/04/2024,x\n", "--date-order", {"date_order": "mdy"}, date(2024, 3, 4)),
        ("a,b\noops,x\n1,x\n2,x\n3,x\n", "--missing 'oops'", {"missing": "oops"}, None),
        ("a,b\noops,x\n1,x\n2,x\n3,x\n", "--categorical 'a'", {"categorical": "a"}, "oops"),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(save, text, flag, options, value):
    with pytest.raises(ValueError, match=f"column 'a'.*{flag}"):
        read_table(save(text))
    assert read_table(save(text), **options)["a"][0] == value


def test_what_comes_late_in_a_long_file_still_counts(save):
    start = "a,b\n" + "".join(f"{i},01/02/2024\n" for i in range(12000))
    last = read_table(save(start + "0.5,01/31/2024\n"))
    assert last["a"][-1] == 0.5 and last["b"][0] == date(2024, 1, 2)
    with pytest.raises(ValueError, match="column 'a'.*row 12000.*'12O'"):
        read_table(save(start + "12O,01/31/2024\n"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"),
        ("a b c\n1 2 3\n4   6\n7 8 9\n1 2 3\n", "line 3 has 2 cells"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "last row, 2 .*cut off"),
        ("sky play\nsunny no\nrain yes\n", "--separator 'space'"),
        ('a,b\n1,2\n3,"x\n4,5\n', "line 3 is malformed"),
        (gzip.compress(b"a,b\n" + b"1,2\n" * 99)[:-9], "damaged"),
        (b"PAR1 and no more", "damaged"),
        (b"PK\x03\x04 and no more", "workbook"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(save, content, message):
    with pytest.raises(ValueError, match=f"table.csv: .*{message}"):
        read_table(save(content))


@pytest.mark.parametrize("size", [None, 64])
@pytest.mark.parametrize("text", ["x", '"x,\r\ny"', ' "x"'])
def test_short_rows_are_counted_and_written_gaps_are_not(save, text, size):
    lines = ["a,b,c", *[f"1,{text},3", f"1,{text},"] * 20, "", f"2,{text}", "3,x,3", "4", "5,x,3"]
    with pytest.warns(UserWarning, match="2 of 44 rows have too few cells.*row 40 "):
        table = pl.concat(TableFile(save("\r\n".join(lines))).chunks(size))
    assert table["c"].to_list() == [3, None] * 20 + [None, 3, None, 3]


def test_a_late_point_among_decimal_commas_separates_thousands(save):
    table = read_table(save("a;b\n" + "0,5;St. Ives\n" * 600 + "1.234;Bath\n"))
    assert table["a"].to_list() == [0.5] * 600 + [1234]


def test_parquet_and_workbooks(tmp_path):
    table = clean_table(30).with_columns(pl.col("amount") / 7e15)
    table.write_parquet(tmp_path / "t[1].parquet")
    assert_frame_equal(read_table(tmp_path / "t[1].parquet"), table)
    assert_frame_equal(pl.concat(TableFile(tmp_path / "t[1].parquet").chunks(500)), table)
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("empty")
        book.add_worksheet("cover").write(0, 0, "Exported today")
        sheet = book.add_worksheet("sales")
        sheet.write(0, 1, "Our sales")
        table.write_excel(book, sheet, position="B3")
        pl.DataFrame({"other": [1.5]}).write_excel(book, "more")
    assert_frame_equal(read_table(tmp_path / "t.xlsx"), table, rel_tol=1e-14, abs_tol=0)
    assert read_table(tmp_path / "t.xlsx", sheet="more")["other"].to_list() == [1.5]
    with pytest.raises(ValueError, match="--sheet 'less'.*sales"):
        read_table(tmp_path / "t.xlsx", sheet="less")


@pytest.mark.parametrize(
    "text",
    [
        "code;amount;day;y\n7;1.234;03/04/2024;1\n",
        "Day ;CODE;amount;extra\n03/04/2024;7;1.234;01/02/03\n",
        "7;1.234;03/04/2024\n",
        "7;1;1.234;03/04/2024\n",
    ],
)
def test_one_row_is_read_as_the_model_learned(save, text):
    file = TableFile(save("code;y;amount;day\nA;0;1,5;13/01/2024\n7;1;2;14/01/2024\n"))
    table = file.read()
    encoder = Encoder.from_summary(Summary.of(table.drop("y"))).with_spellings(
        {n: c.spelling for n, c in file.plan.columns.items()}
    )
    row = read_table(save(text), columns=encoder.columns, names=table.columns, target="y")
    assert row.select("code", "amount", "day").rows() == [("7", 1234, date(2024, 4, 3))]


@pytest.mark.parametrize("repeats", [1, 500])
def test_a_number_can_stand_for_a_gap(save, repeats):
    table = read_table(save("a;b\n" + "-200;1\n-200,0;-200\n0,5;2\n" * repeats), missing="-200")
    assert table.rows() == [(None, 1), (None, None), (0.5, 2)] * repeats
