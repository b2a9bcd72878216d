import polars as pl
import pytest

from vultus.matching.calibration import Calibration


@pytest.fixture
def gallery(tmp_path, orl, cli):
    """Two people; the first is there under a second name too."""
    path = tmp_path / "g.vultus"
    first, second = list(orl.values())[:2]
    for name, photos in (("ann", first[:2]), ("anne", first[2:3]), ("bob", second[:2])):
        assert cli("enroll", path, *photos, "--subject", name).code == 0
    return path


def test_looking_at_a_gallery(gallery, cli):
    listed = cli("gallery", "list", gallery, "--search", "ANN", "--json").json
    assert [(one["subject"], one["faces"]) for one in listed["subjects"]] == [("ann", 2), ("anne", 1)]
    assert "3 subjects, 5 faces, pack standard" in cli("gallery", "list", gallery).out
    assert [face["id"] for face in cli("gallery", "show", gallery, "bob", "--json").json["faces"]] == [4, 5]
    assert ".pgm" in cli("gallery", "show", gallery, "bob").out
    assert "standard" in cli("gallery", "show", gallery).out
    assert [record["action"] for record in cli("gallery", "audit", gallery, "--subject", "anne", "--json").json] == [
        "enroll"
    ]
    assert "ann" not in cli("gallery", "audit", gallery).out
    assert cli("gallery", "rates", gallery, "--json").json["mated"] == 2
    assert "2 mated and 8 non-mated" in cli("gallery", "rates", gallery).out


def test_reviewing_merging_and_erasing(gallery, cli, tmp_path):
    assert "anne" in cli("gallery", "dedupe", gallery, "-o", tmp_path / "pairs.csv").out
    assert pl.read_csv(tmp_path / "pairs.csv").select("first", "second").rows() == [("ann", "anne")]
    for unconfirmed in (("merge", gallery, "ann", "anne"), ("erase", gallery, "bob")):
        ran = cli("gallery", *unconfirmed)
        assert (ran.code, "--yes" in ran.err) == (2, True)
    assert cli("gallery", "merge", gallery, "ann", "anne", "--yes", "--json").json["faces"] == 3
    assert cli("gallery", "dedupe", gallery, "--json", "-o", tmp_path / "none.csv").json["duplicates"] == []
    assert "ann has no face 4" in cli("gallery", "erase", gallery, "ann", "--face", 4, "--yes").err
    assert cli("gallery", "erase", gallery, "--face", 4, "--yes").out == "Erased face 4 of bob\n"
    assert cli("gallery", "erase", gallery, "ann", "--yes", "--json").json["faces"] == 3
    assert cli("gallery", "check", gallery, "--json").json["faces"] == 1


def test_copying_and_changing(gallery, cli, tmp_path, standard, orl):
    probe = next(iter(orl.values()))[3]
    assert cli("gallery", "backup", gallery, tmp_path / "copy.vultus", "--json").json["faces"] == 5
    assert cli("gallery", "export", gallery, tmp_path / "out").code == 0
    assert cli("gallery", "import", tmp_path / "new.vultus", tmp_path / "out", "--json").json["added"] == 5
    (tmp_path / "plain.npz").write_bytes(Calibration.cosine(standard.fingerprint).to_bytes())
    assert cli("gallery", "calibrate", gallery, tmp_path / "plain.npz").code == 0
    assert cli("search", gallery, probe, "--json").json["match"] is None
    assert cli("gallery", "calibrate", gallery, "--reset").code == 0
    assert cli("search", gallery, probe, "--json").json["match"] in ("ann", "anne")
    assert cli("gallery", "upgrade", tmp_path / "new.vultus", "--pack", "classic", "--json").json["embedded"] == 5


@pytest.mark.parametrize("action", ["list", "show", "audit", "check", "dedupe", "rates"])
def test_a_mistyped_path_creates_nothing(tmp_path, cli, action):
    ran = cli("gallery", action, tmp_path / "typo.vultus")
    assert (ran.code, "no such gallery" in ran.err, list(tmp_path.iterdir())) == (2, True, [])
