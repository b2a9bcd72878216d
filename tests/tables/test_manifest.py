from datetime import date

import polars as pl
import pytest

from vultus.errors import InputError
from vultus.tables.entry import Entry, Eyes
from vultus.tables.manifest import read_manifest
from vultus.tables.pairs import read_pairs


def test_a_manifest_from_a_german_windows(tmp_path):
    (tmp_path / "m.csv").write_text(
        "Path;Subject;Kind;Born;Taken;Age;Left eye x;left_eye_y;right_eye_x;right_eye_y;Camera\n"
        "a\\1.jpg;001;Sketch;25/03/1990;01/02/2000;;60,5;40;20;41;A\n"
        "2.jpg;;;;;7,5;;;;;\n"
    )
    first, second = read_manifest(tmp_path / "m.csv")
    assert (first.name, first.media, first.subject, first.kind) == ("a\\1.jpg", tmp_path / "a/1.jpg", "001", "sketch")
    assert (first.taken, first.eyes) == (date(2000, 2, 1), Eyes((60.5, 40), (20, 41)))
    assert first.age == pytest.approx(9.86, abs=0.01)
    assert first.covariates == {
        "kind": "sketch",
        "born": "1990-03-25",
        "taken": "2000-02-01",
        "age": "9.856",
        "camera": "A",
    }
    assert second == Entry("2.jpg", tmp_path / "2.jpg", age=7.5, covariates={"age": "7.5"})


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"born": ["1990-01-01"] * 2, "taken": ["1991-01-01", "1989-01-01"]}, "taken: .* before the birth date"),
        ({"left_eye_x": [None, 3]}, "left_eye_y: .* all four"),
        ({"kind": ["photo", "painting"]}, "kind: 'painting'"),
        ({"path": ["a.jpg", "Total"]}, "path: 'Total'"),
        ({"age": [3, -1]}, "age: '-1'"),
        ({"path": ["a.jpg", None], "subject": ["a", "b"]}, "path: an empty cell"),
    ],
)
def test_a_bad_row_is_named(columns, cause):
    with pytest.raises(InputError, match=f"row 2, column {cause}"):
        read_manifest(pl.DataFrame({"path": ["a.jpg", "b.jpg"]} | columns))


PHOTOS = [Entry(f"{name}/{name}_000{number}.jpg", None) for name in ("Ann_B", "Cy") for number in (1, 2)]


@pytest.mark.parametrize("separator", ["\t", " ", ","])
def test_lfw_pairs(tmp_path, separator):
    lines = ["2 1", "Ann_B 1 2", "Ann_B 2 Cy 1", "Cy 2 1", "Cy 1 Ann_B 1"]
    (tmp_path / "pairs.txt").write_text("\n".join(lines).replace(" ", separator))
    pairs = read_pairs(tmp_path / "pairs.txt", PHOTOS, PHOTOS)
    assert (pairs.references.tolist(), pairs.probes.tolist()) == ([0, 1, 3, 2], [1, 2, 2, 0])
    assert pairs.labels.rows() == [("1", True), ("1", False), ("2", True), ("2", False)]
    (tmp_path / "pairs.txt").write_text("\n".join(lines[:-1]))
    with pytest.raises(InputError, match="promises 4 pairs, but 3 follow"):
        read_pairs(tmp_path / "pairs.txt", PHOTOS, PHOTOS)


def test_a_table_of_pairs_names_each_photo_beyond_doubt():
    photos = [Entry(name, None) for name in ("a/1.jpg", "b/1.jpg", "b/2.jpg")]
    pairs = read_pairs(pl.DataFrame({"reference": [".\\b\\1.jpg"], "probe": ["2.jpg"]}), photos, photos)
    assert (pairs.references.tolist(), pairs.probes.tolist()) == ([1], [2])
    with pytest.raises(InputError, match=r"row 1, column probe: '1\.jpg'"):
        read_pairs(pl.DataFrame({"reference": ["a/1.jpg"], "probe": ["1.jpg"]}), photos, photos)
