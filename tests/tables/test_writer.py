import csv

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vultus.errors import InputError
from vultus.tables.reader import read_table
from vultus.tables.writer import write_table

FORMULAS = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "'=kept"]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum([*FORMULAS, "-1.5"])])
def test_no_cell_runs_as_a_formula(tmp_path, dtype):
    write_table(pl.DataFrame({"=x": pl.Series([*FORMULAS, "-1.5"], dtype=dtype)}), tmp_path / "t.csv")
    cells = [row[0] for row in csv.reader((tmp_path / "t.csv").read_text().splitlines())]
    assert cells == ["'=x", *(f"'{formula}" for formula in FORMULAS), "-1.5"]


@given(st.lists(st.text("ab1'=+-@,;\"\n\t ", min_size=1).filter(lambda text: text == text.strip()), min_size=1))
def test_what_is_written_is_read_back(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("written") / "t.csv"
    write_table(pl.DataFrame({"name": texts, "score": 1}), path)
    assert read_table(path, required=["name", "score"]).text("name").to_list() == texts


@pytest.mark.parametrize("name", ["t.csv", "t.TSV", "t.parquet"])
def test_frames_are_joined_and_a_failure_leaves_the_old_file(tmp_path, name):
    def frames(fail):
        yield from (pl.DataFrame({"score": [0.1 * index, float("nan")], "n": index}) for index in range(3))
        if fail:
            raise KeyboardInterrupt

    assert write_table(frames(False), tmp_path / name) == 6
    with pytest.raises(KeyboardInterrupt):
        write_table(frames(True), tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert read_table(tmp_path / name).numbers("score").to_list() == [0, None, 0.1, None, 0.2, None]


def test_an_unknown_extension_is_refused(tmp_path):
    with pytest.raises(InputError, match="must end in"):
        write_table(pl.DataFrame({"a": [1]}), tmp_path / "t.json")
