"""Which lines of a file are data, and that the plan accounts for all the others."""

import pytest
import xlsxwriter

import neurolet as nl
from neurolet.io.reader import TableFile

ROWS = "".join(f"{20 + i},{900 + i}.5,{['Ulm', 'Bonn'][i % 2]}\n" for i in range(30))
HEADER = "age,income,town\n"
ANSWERS = "".join(f"{500 + i},{['Yes', 'No'][i % 2]},{'Bus' * (i % 2)},Car\n" for i in range(30))


@pytest.mark.parametrize("size", [None, 200])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_the_plan_lists_every_line_that_is_not_data(save, size, end):
    rows = ROWS.replace("Ulm", '"Ulm,\nDanube"', 1).replace("\n25,", "\n\n,,\n25,")
    text = (
        f"Our survey\n\n{HEADER}years,EUR,\n{rows}Total,27450,\n\nage: at entry, or so, we think\n"
    )
    file = TableFile(save(text.replace("\n", end)))
    assert sum(map(len, file.chunks(size))) == file.plan.n_rows == 30
    assert file.plan.found["header line"] == 3
    assert file.plan.skipped == {
        **dict.fromkeys([1, 2], "above the table"),
        4: "units or labels",
        **dict.fromkeys([11, 12], "empty"),
        38: "totals of the rows above",
        **dict.fromkeys([39, 40], "notes below the table"),
    }
    assert "skipped lines 11-12: empty" in str(file.plan)
    assert file.plan.lasting()["skipped"]["empty"] == 2


def test_the_plan_of_a_sheet_has_its_row_numbers(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet("Data")
        rows = {2: ["a", "b"], 3: [1, "x\ny"], 5: [2, "z"], 6: [3, "z"], 8: ["From our books"]}
        for i, row in rows.items():
            sheet.write_row(i, 0, row)
    plan = nl.read_plan(tmp_path / "a.xlsx")
    assert (plan.found["sheet"], plan.found["header line"], plan.n_rows) == ("Data", 3, 3)
    assert sorted(plan.skipped) == [1, 2, 5, 8, 9]


@pytest.mark.parametrize(
    "row",
    [
        "unknown,refused,Mainz",
        "unknown,refused,",
        "ERR,ERR,Mainz",
        "old,rich,Mainz",
        "very old,very rich,Ulm",
        "not known,prefer not to say,New York",
        "<18,<100,Mainz",
        "n/k,n/k,",
    ],
)
def test_a_first_row_of_words_is_data(save, row):
    path = save(f"{HEADER}{row}\n{ROWS}")
    with pytest.raises(ValueError, match="column 'age.*row 0 .*--header-rows"):
        nl.read_table(path)
    assert nl.read_table(path, missing=row.split(",")[:2]).height == 31
    assert nl.read_table(path, header_rows=2).height == 30


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("Id,Commute?,How?,Else?\n,Response,Response,Response\n", "Id|Commute?|How?|Else?"),
        ("Id,Commute?,How?,\n,Response,Bus,Car\n", "Id|Commute?|How?: Bus|How?: Car"),
        ("Id,Commute?,How?,\n,,Bus,Car\n", "Id|Commute?|How?: Bus|How?: Car"),
        (
            "Id,Q1,Q2,Q3\nYour number,Do you commute?,By bus?,By car?\n{a:1},{a:2},{a:3},{a:4}\n",
            "Id|Q1|Q2|Q3",
        ),
    ],
)
def test_headers_of_several_rows(save, top, names):
    table = nl.read_table(save(top + ANSWERS))
    assert (table.columns, table.height) == (names.split("|"), 30)


@pytest.mark.parametrize("width", [5, 8, 11])
def test_a_loggers_first_line_is_not_the_header_at_any_width(save, width):
    names = ["TIMESTAMP", "RECORD", *(f"Probe_{j}" for j in range(width - 2))]
    top = [
        ["TOA5", "Pond", "CR300", "4417", "CR300.Std.09", "CPU:pond.CR300", "512", "Hour"],
        names,
        ["TS", "RN", *["Deg C"] * (width - 2)],
        ["", "", *["Avg"] * (width - 2)],
    ]
    rows = [[f"2022-06-03 {i:02}:00:00", str(i), *[f"{i}.5"] * (width - 2)] for i in range(24)]
    table = nl.read_table(save("".join(",".join(row) + "\n" for row in top + rows)))
    assert (table.columns, table.height) == (names, 24)


@pytest.mark.parametrize("row", ["high,low,absent,Mainz", "20 years,900 EUR,3 kg,Mainz"])
def test_many_words_in_the_first_row_are_not_units_either(save, row):
    with pytest.raises(ValueError, match="column 'a'.*row 0"):
        nl.read_table(save(f"a,b,c,d\n{row}\n" + "1,2,3,Ulm\n" * 9))


@pytest.mark.parametrize("answers", ["Yes,No\nNo,No\n", "1,2\n3,4\n"])
def test_a_survey_without_a_column_of_respondents(save, answers):
    table = nl.read_table(save("Do you smoke?,Do you drink?\nResponse,Response\n" + answers * 5))
    assert (table.columns[0], table.height) == ("Do you smoke?", 10)


def test_two_levels_of_names_from_pandas_are_joined(save):
    table = nl.read_table(save("x,x,y,y\nmean,std,mean,std\n1,2,3,4\n5,6,7,8\n"))
    assert table.columns == ["x: mean", "x: std", "y: mean", "y: std"] and table.height == 2


@pytest.mark.parametrize(
    "legend",
    [
        "\nage: at entry\nincome: gross (low is 0, high is 9)\n\nMade by the desk\n",
        "\nOne, two, three, four and five\n",
        "# end of file\n",
        "\nLegend\n1,male\n2,female\n",
        ",,\nage,Age at entry,\nincome,Gross income,\n,,\n",
        '\nThe 5" gauge was used\n',
    ],
)
def test_a_legend_below_an_empty_row(save, legend):
    assert nl.read_table(save(HEADER + ROWS + legend)).shape == (30, 3)


def test_notes_below_a_small_table_of_two_columns(save):
    table = nl.read_table(save("town,age\nUlm,3\nBonn,4\nMainz,5\n\nSource,our own books\n"))
    assert (table.columns, table.height) == (["town", "age"], 3)


@pytest.mark.parametrize(
    "last", ["\n55,,\n", "\n,,Bad Ems\n", '55,1,"Ulm\n\nby the river, south"\n']
)
def test_a_last_row_is_not_a_legend(save, last):
    assert nl.read_table(save(HEADER + ROWS + last), every_row=True).height == 31


@pytest.mark.parametrize(
    ("text", "firsts"),
    [
        ("a,b\n2,0\n,\n\n-2,0\n,\n\n", [2, None, -2, None]),
        ("a,b\n-,-\n2,0\n", [None, 2]),
        ("a,b\n,\n", [None]),
        ("a,b\n,L\n2,M\n3,M\n", [None, 2, 3]),
        ("a\n\n1\n\n2\n", [None, 1, None, 2]),
        (",\n2,0\n3,1\n", [None, 2, 3]),
    ],
)
def test_every_row_keeps_rows_of_empty_cells(save, text, firsts):
    assert nl.read_table(save(text), every_row=True).to_series().to_list() == firsts
