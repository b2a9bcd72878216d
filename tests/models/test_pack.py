import pytest

import vultus
from vultus.models.files import SFACE


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "net.onnx").symlink_to(SFACE.fetch())
    (tmp_path / "own" / "pack.toml").write_text('[recogniser]\nfile = "net.onnx"\nmean = 0\nstd = 1\n')
    return tmp_path / "own"


def test_a_pack_without_calibration_scores_but_does_not_decide(folder, orl, cli, tmp_path):
    same = cli("verify", *orl["s05"][:2], "--pack", folder, "--json")
    other = vultus.verify(orl["s05"][0], orl["s06"][0], pack=folder)
    assert (same.code, same.json["match"], same.json["fmr"]) == (4, None, None)
    assert "vultus calibrate" in same.err
    assert same.json["score"] > 0.7 > other.score
    cli("enroll", tmp_path / "g.vultus", orl["s05"][0], "--subject", "a", "--pack", folder)
    found = cli("search", tmp_path / "g.vultus", orl["s05"][1], "--json").json
    assert (found["match"], found["candidates"][0]["match"], found["candidates"][0]["subject"]) == (None, None, "a")


def test_the_fingerprint_follows_preprocessing_and_not_the_folder(folder):
    before = vultus.load_pack(folder).fingerprint
    moved = folder.rename(folder.with_name("moved"))
    assert vultus.load_pack(moved).fingerprint == before
    (moved / "pack.toml").write_text((moved / "pack.toml").read_text() + 'channels = "bgr"\n')
    assert vultus.load_pack(moved).fingerprint != before


@pytest.mark.parametrize(
    "text, cause",
    [
        ("name = ", "pack.toml"),
        ('name = "x"', r"\[recogniser\]"),
        ('[recogniser]\nfile = "gone.onnx"', "gone.onnx: not found"),
        ('[recogniser]\nfile = "net.onnx"\nmaen = 1', "unknown key maen"),
        ('[recogniser]\nfile = "net.onnx"\nstd = "1"', "std cannot be"),
        ('[recogniser]\nfile = "pack.toml"', "not a model"),
    ],
)
def test_a_wrong_pack_names_the_cause(folder, text, cause):
    (folder / "pack.toml").write_text(text)
    with pytest.raises(vultus.Error, match=cause):
        vultus.load_pack(folder)
