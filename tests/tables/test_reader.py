import os
from datetime import date

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from vultus.errors import InputError
from vultus.tables import grid
from vultus.tables.reader import open_table, read_table

CLEAN = "subject,score\n001,0.5\nJosé,-1.25\n"


@pytest.fixture
def table(tmp_path):
    def read(text, **options):
        path = tmp_path / "table [1].csv"
        path.write_bytes(text.encode())
        return read_table(path, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("é", "e\u0301").replace("-", "−"),
        "sep=;\nSubject ;SCORE;\n001;0,5;\n\n  \nJosé;-1,25;\n;;\n",
        "Results, spring\nSubject,all\n\n" + CLEAN,
        '"subject","score"\n"001","0,5"\n"José","-1,25"',
        ",subject,score\n0,001,5e-1\n1,José,-1.25\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(table, text):
    read = table(text, required=["subject", "score"])
    assert read.columns == ["subject", "score"]
    assert read.text("subject").to_list() == ["001", "José"]
    assert read.numbers("score").to_list() == [0.5, -1.25]


def test_a_workbook_keeps_every_digit_and_its_row_numbers(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet().write_row(0, 0, ["Notes"])
        sheet = book.add_worksheet()
        sheet.write_row(2, 1, ["Subject", "Score", "Taken", "Mated"])
        for row, cells in enumerate([["001", 1e-12, None, True], [7, 0.12345678901234, None, "maybe"]], 3):
            sheet.write_row(row, 1, cells)
        sheet.write_datetime(3, 3, date(2020, 1, 2), book.add_format({"num_format": "dd/mm/yy"}))
    read = read_table(tmp_path / "t.xlsx", required=["score"])
    assert read.text("subject").to_list() == ["001", "7"]
    assert read.numbers("score").to_list() == [1e-12, 0.12345678901234]
    assert read.dates("taken").to_list() == [date(2020, 1, 2), None]
    with pytest.raises(InputError, match="row 5, column mated: 'maybe' is neither"):
        read.booleans("mated")


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_tables_in_memory(make):
    read = read_table(make({"Subject": [7.0, None], "Mated": [None, True], "Taken": [date(2020, 1, 2), None]}))
    assert read.text("subject").to_list() == ["7", None]
    assert read.booleans("mated").to_list() == [None, True]
    assert read.dates("taken").to_list() == [date(2020, 1, 2), None]


@pytest.mark.parametrize(
    "cells",
    [
        ["2020-02-01", "2020-03-25T10:00:00"],
        ["01/02/2020", "25/03/2020"],
        ["2/1/2020", "3/25/2020 9:30 AM"],
        ["1.2.2020", "25.03.2020"],
        ["1 Feb 2020", "March 25, 2020"],
    ],
)
def test_dates(cells):
    assert read_table(pl.DataFrame({"d": cells})).dates("d").to_list() == [date(2020, 2, 1), date(2020, 3, 25)]


@pytest.mark.parametrize(
    ("read", "cells", "cause"),
    [
        ("dates", ["2020-01-01", "01/02/2020"], "day or the month"),
        ("dates", ["25/03/2020", "01/02/2020", "03/25/2020"], "day or the month"),
        ("dates", ["2020-01-01", "25/03/20"], "not a date"),
        ("dates", ["2020-01-01", "43904"], "not a date"),
        ("numbers", ["1", "#DIV/0!"], "not a number"),
        ("numbers", ["1", "inf"], "not a finite number"),
        ("numbers", ["1", "1,234"], "thousands"),
        ("numbers", ["1.234", "0,5"], "thousands"),
    ],
)
def test_a_doubtful_cell_is_refused_by_row(read, cells, cause):
    with pytest.raises(InputError, match=f"row 2, column x: .*{cause}"):
        getattr(read_table(pl.DataFrame({"x": cells})), read)("x")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("name,value\na,1\n", "no column named score; its columns are name, value"),
        ("score,Score\n1,2\n", "2 columns named score"),
        ("subject,score\na,1\n\nb,0,5\n", "row 4 has more cells"),
        ('subject,score\n"a,1\nb,2\n', "cannot be read as a table"),
    ],
)
def test_a_broken_table_names_its_cause(table, text, cause):
    with pytest.raises(InputError, match=cause):
        table(text, required=["score"])


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet"])
def test_files_that_are_no_tables(tmp_path, name):
    path = tmp_path / name
    with pytest.raises(InputError, match=name):
        read_table(path)
    path.write_bytes(b"\xff\xd8\xff\xe0 a photo")
    with pytest.raises(InputError, match=name):
        read_table(path)


def test_a_pipe_is_refused_since_it_cannot_be_read_twice(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="must be a file"):
        read_table(tmp_path / "pipe")


@pytest.mark.parametrize("block", [1, 7, 50])
def test_blocks_end_between_rows_and_keep_their_numbers(tmp_path, monkeypatch, block):
    monkeypatch.setattr(grid, "_BLOCK_BYTES", block)
    names = [f'line\n"{index}"\nend' for index in range(20)]
    rows = pl.DataFrame({"name": names, "score": [*map(str, range(19)), "x"]}).write_csv()
    (tmp_path / "t.csv").write_text("Title\n\n" + rows)
    read = open_table(tmp_path / "t.csv", known=["score"]).read()
    assert read.text("name").to_list() == names
    with pytest.raises(InputError, match="row 23, column score"):
        read.numbers("score")


@pytest.mark.parametrize("separator", ",;\t")
def test_a_file_that_stops_in_the_middle_of_a_row_is_refused(tmp_path, separator):
    path, rows = tmp_path / "t.csv", ("a,b,c\n" + "1,2,3\n" * 80).replace(",", separator)
    for ending in (f"1{separator}2{separator}3", "1\n", ""):
        path.write_text(rows + ending)
        assert read_table(path).frame.height == 80 + bool(ending)
    path.write_text(f"{rows}1{separator}2")
    with pytest.raises(InputError, match=r"t\.csv: seems cut off"):
        read_table(path)
