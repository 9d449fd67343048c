import csv
import datetime
import io

import numpy as np
import openpyxl
import pytest
import xlwt
from pyogrio import raw

from floodprone.errors import InputError
from floodprone.files.tables import layout as table_layout
from floodprone.files.tables import long_csv, packing
from floodprone.files.tables.columns import find_column, texts
from floodprone.files.tables.dates import dates
from floodprone.files.tables.numbers import numbers
from floodprone.files.tables.table_file import file_of
from tests.files.making import table_of, write_text

HEADER = ["site", "lat", "lon", "depth"]
SITES = ["Église", "Water Lane, York", "Straße 1°", "Average", "Foss; east", "Mill"]
VALUES = np.array([[53.951 + row / 100, -1.085 - row / 100, 1234.5 * row] for row in range(6)]).round(3)
ROWS = [[site, *map(str, row)] for site, row in zip(SITES, VALUES, strict=True)]
WITH_COMMAS = [[row[0], *(cell.replace(".", ",") for cell in row[1:])] for row in ROWS]

LAYOUTS = {
    "clean": [HEADER, *ROWS],
    "title": [["Flood survey 2015"], [], HEADER, *ROWS],
    "title in cells": [["Flood survey", "York", "December", "final"], HEADER, *ROWS],
    "metadata": [["Exported:", "2016-01-04"], ["Rows", "6"], ["By", "Council"], HEADER, *ROWS],
    "comments": [["# from the survey"], HEADER, *ROWS[:2], ["# checked", " twice"], *ROWS[2:]],
    "groups": [["", "Position", "", "Water"], HEADER, *ROWS],
    "units": [HEADER, ["", "deg N", "deg E", "(mm)"], *ROWS],
    "blank rows": [[], HEADER, ["", "", "", ""], *ROWS[:3], [], [" "], *ROWS[3:], [], []],
    "repeated header": [HEADER, [], *ROWS[:3], HEADER, *ROWS[3:]],
    "totals": [HEADER, *ROWS, ["Total", "", "", "18517.5"], ["Mean", "53", "-1", "3086"]],
    "footnotes": [HEADER, *ROWS, [], ["Source: the council", "2016"], ["Depths are rough."]],
    "margins": [["", *row, ""] for row in [HEADER, *ROWS]],
    "padding": [[f" {cell} " for cell in row] for row in [HEADER, *ROWS]],
    "capitals": [[name.upper() for name in HEADER], *ROWS],
}


def as_csv(rows, separator=",", end="\n"):
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=end).writerows(rows)
    return text.getvalue()


def as_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def assert_clean(table):
    assert texts(table, find_column(table, "site")) == SITES
    np.testing.assert_array_equal(
        np.transpose([numbers(table, find_column(table, n)) for n in HEADER[1:]]), VALUES
    )


def column_of(tmp_path, cells, **declared):
    return table_of(
        write_text(tmp_path / "a.csv", as_csv([["id", "v"], *enumerate(cells)], "\t")), **declared
    )


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_what_surrounds_a_table_is_left_out(tmp_path, layout, separator):
    assert_clean(table_of(write_text(tmp_path / "a.csv", as_csv(LAYOUTS[layout], separator))))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_sheet_reads_like_its_csv(tmp_path, layout):
    typed = {cell: float(cell) for row in ROWS[::2] for cell in row[1:]}
    rows = [[typed.get(cell, cell) for cell in row] for row in LAYOUTS[layout]]

    assert_clean(table_of(as_workbook(tmp_path / "a.xlsx", Notes=[["Read me"], ["first"]], Data=rows)))


def test_rows_that_are_left_out_are_listed_and_the_rest_keep_their_numbers(tmp_path):
    table = table_of(write_text(tmp_path / "a.csv", as_csv([["Survey"], [], *LAYOUTS["totals"]])))

    assert list(table.index) == [4, 5, 6, 7, 8, 9]
    assert [note.text[-4:] for note in file_of(table).notes if note.kind == "dropped"] == [
        ": 1.",
        " 10.",
        " 11.",
    ]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_semicolons_and_decimal_commas_in_any_usual_encoding(tmp_path, encoding, end):
    assert_clean(table_of(write_text(tmp_path / "a.csv", as_csv([HEADER, *WITH_COMMAS], ";", end), encoding)))


@pytest.mark.parametrize(
    "word", ["é", "°", "Huế", "江西省", "Ørsted ½", "Łódź", "Уфа", "53°57\N{PRIME}N", "€"]
)
@pytest.mark.parametrize("padding", ["", " "])
def test_utf8_is_never_taken_for_another_encoding(tmp_path, word, padding):
    path = write_text(tmp_path / "a.csv", f"n,v{padding}\n1,{word}\n2,{word}\n")

    assert texts(table_of(path), "v") == [word, word]


def test_another_encoding_can_be_stated(tmp_path):
    path = write_text(tmp_path / "a.csv", "经度,纬度\n115.9,28.7\n116,28\n", "gbk")

    assert list(table_of(path, encoding="GBK")) == ["经度", "纬度"]


@pytest.mark.parametrize(
    "text",
    ["sep=;\n" + as_csv([HEADER, *ROWS], ";"), as_csv([HEADER, *WITH_COMMAS]), as_csv([HEADER, *ROWS], " ")],
)
def test_a_stated_separator_quoted_commas_and_spaces(tmp_path, text):
    assert_clean(table_of(write_text(tmp_path / "a.txt", text)))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("date,330020,330021", "2001-01-0{},0.5,12"),
        ("id,2019-01-01,2019-01-02", "A{},1.5,0.0"),
        ("gauge,x,y,2001,2002,2003,2004", "G{},5,6,700,800,900,650"),
    ],
)
def test_columns_may_be_named_by_numbers(tmp_path, header, row):
    text = "\n".join(["Rainfall", header, *map(row.format, range(1, 8))])
    table = table_of(write_text(tmp_path / "a.csv", text))

    assert (list(table), len(table)) == (header.split(","), 7)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("lat,lon\n", "no rows of data"),
        ("53.9,-1.1\n53.8,-1.2\n53.7,-1.3\n", "no header row"),
        ("lat,lon\n53.9,-1.1\n53,8,-1,2\n53.7,-1.3\n", "row 3 has 4 cells"),
        ('a,lat,lon\nx,53.9,-1.1\n"y,53.8,-1.2\nz,53.7,-1.3\n', "row 3 opens a quote"),
        ("lat,lon,v\n53.9,-1.1,1\n53.8,-1.2,0\n53.7,-1.", "truncated.* row 4"),
        ("lat,lon\n53.9,-1.1\n\0\0\0\0", "not text"),
    ],
)
def test_a_broken_table_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"^a\.csv: .*{cause}"):
        table_of(write_text(tmp_path / "a.csv", text))


def test_a_workbook_that_is_ambiguous_or_cut_is_refused(tmp_path):
    path = as_workbook(tmp_path / "a.xlsx", First=[HEADER, *ROWS[:4]], Second=LAYOUTS["clean"])

    with pytest.raises(InputError, match=r"sheets are First, Second.*layer: NAME"):
        table_of(path)
    assert_clean(table_of(path, layer="second"))
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="truncated"):
        table_of(path)


def test_a_column_that_is_missing_or_repeated_is_named(tmp_path):
    table = table_of(write_text(tmp_path / "a.csv", "Rain (mm),v,v\n1,2,3\n4,5,6\n"))

    assert find_column(table, "rain_mm") == "Rain (mm)"
    with pytest.raises(InputError, match="more than one column is called 'v'"):
        find_column(table, "v")
    with pytest.raises(InputError, match="no column 'depth'"):
        find_column(table, "depth")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12"], [1234.5, 12]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1 234,5", "0,5"], [1234.5, 0.5]),
        (["1'234.5", "+7"], [1234.5, 7]),
        (["1,23,456.5", "1.5E+03"], [123456.5, 1500]),
        (["\N{MINUS SIGN}2.5", "(3.5)"], [-2.5, -3.5]),
        (["\N{FULLWIDTH DIGIT ONE}\N{FULLWIDTH FULL STOP}\N{FULLWIDTH DIGIT FIVE}", "'2"], [1.5, 2]),
        (["1", "NA", "", "#N/A", "-9999", "inf", "-3.4e38", "2", "3"], [1, *[np.nan] * 6, 2, 3]),
    ],
)
def test_numbers_as_people_type_them(tmp_path, cells, expected):
    np.testing.assert_array_equal(numbers(column_of(tmp_path, cells), "v"), expected)


def test_a_doubtful_number_is_refused_until_the_mark_is_stated(tmp_path):
    with pytest.raises(InputError, match=r"row 2, column 'v': '1,234' is ambiguous.*decimal"):
        numbers(column_of(tmp_path, ["1,234", "12"]), "v")
    with pytest.raises(InputError, match="row 3, column 'v': 'about 3' is not a number"):
        numbers(column_of(tmp_path, ["1", "about 3", "2", "4"]), "v")
    assert numbers(column_of(tmp_path, ["1,234", "12"], decimal=","), "v")[0] == 1.234
    assert numbers(column_of(tmp_path, ["1,234", "12"], decimal="."), "v")[0] == 1234


@pytest.mark.parametrize(
    "cells",
    [
        ["2015-12-26", "2016-01-02"],
        ["2015/12/26", "2016/1/2"],
        ["26/12/2015", "02/01/2016"],
        ["12/26/15", "1/2/16"],
        ["26.12.2015", "2.1.2016"],
        ["26 Dec 2015", "January 2, 2016"],
        ["26-Dec-15", "02-JAN-16"],
        ["20151226", "20160102"],
        ["2015年12月26日", "2016年1月2日"],
        ["42364", "42371"],
        ["2015-12-26T00:00:00Z", "2016-01-02 01:00+01:00"],
    ],
)
def test_dates_as_people_type_them(tmp_path, cells):
    found = dates(column_of(tmp_path, [*cells, "n/a"]), "v")

    assert found.astype(str).tolist() == ["2015-12-26T00:00:00", "2016-01-02T00:00:00", "NaT"]


def test_day_and_month_are_never_guessed(tmp_path):
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(InputError, match=r"row 2.*ambiguous.*date_order"):
        dates(column_of(tmp_path, cells), "v")
    with pytest.raises(InputError, match=r"row 3.*is not day first"):
        dates(column_of(tmp_path, ["26/12/2015", "12/27/2015"]), "v")
    for order, first in (("day-first", "2024-02-01"), ("month-first", "2024-01-02")):
        assert dates(column_of(tmp_path, cells, date_order=order), "v")[0] == np.datetime64(first)


def test_a_sheets_own_dates_and_numbers_are_not_reread(tmp_path):
    rows = [["day", "v"], [datetime.datetime(2024, 2, 1), 1.234], [datetime.datetime(2024, 4, 3), "2,5"]]
    table = table_of(as_workbook(tmp_path / "a.xlsx", Data=rows))

    assert dates(table, "day")[0] == np.datetime64("2024-02-01")
    assert numbers(table, "v").tolist() == [1.234, 2.5]


def test_an_xls_workbook_reads_like_its_csv(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for row, cells in enumerate(
        [["Survey"], [*HEADER, "day"], *([s, *v] for s, v in zip(SITES, VALUES, strict=True))]
    ):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    sheet.write(2, 4, datetime.date(2024, 2, 1), xlwt.easyxf(num_format_str="DD/MM/YYYY"))
    book.save(path := tmp_path / "a.xls")

    assert_clean(table_of(path))
    assert dates(table_of(path), "day")[0] == np.datetime64("2024-02-01")
    path.write_bytes(path.read_bytes()[:1500])
    with pytest.raises(InputError, match="damaged"):
        table_of(path)


def test_an_ods_workbook_reads_like_its_csv(tmp_path):
    columns = [np.array(SITES, object), *VALUES.T]
    raw.write(str(path := tmp_path / "a.ods"), None, columns, HEADER, driver="ODS")

    assert_clean(table_of(path))


def test_a_sheets_rows_keep_their_numbers_and_a_far_stray_cell_is_named(tmp_path):
    path = as_workbook(tmp_path / "a.xlsx", Data=[[], [], *([None, *row] for row in LAYOUTS["clean"])])
    assert list(table_of(path).index) == [4, 5, 6, 7, 8, 9]

    book = openpyxl.load_workbook(path)
    book["Data"]["XFD1048576"] = 1
    book.save(path)
    with pytest.raises(InputError, match=r"too many cells.*stray"):
        table_of(path)


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ",")])
@pytest.mark.parametrize(
    "extra",
    [
        None,
        [],
        HEADER,
        ["Total", "", "", "9"],
        ["# x", "1", "2", "3"],
        ["a", "NA", "1", "2"],
        ["a", "n.d.", "1", "2"],
        ["", "", "", ""],
        ["a\nb", "1", "2", "3"],
    ],
)
def test_a_long_file_reads_like_a_short_one(tmp_path, monkeypatch, separator, mark, extra):
    rows = [[f"00{n}", *(str(v).replace(".", mark) for v in (50 + n / 64, -n / 8, n))] for n in range(600)]
    rows = [["Survey"], HEADER, *rows[:300], *([] if extra is None else [extra]), *rows[300:], ["Source: us"]]
    path = write_text(tmp_path / "a.csv", as_csv(rows, separator, "\r\n"))
    short = table_of(path)
    for module in (table_layout, long_csv, packing):
        monkeypatch.setattr(module, "BLOCK_ROWS", 150)
    long = table_of(path)

    assert (long["lat"].dtype == float) == ("n.d." not in (extra or ()))
    assert (list(long.index), texts(long, "site"), file_of(long)) == (
        list(short.index),
        texts(short, "site"),
        file_of(short),
    )
    for column in HEADER[1:]:
        np.testing.assert_array_equal(numbers(long, column), numbers(short, column))
