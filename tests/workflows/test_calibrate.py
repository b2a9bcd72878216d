import shutil

import numpy as np
import pytest
from PIL import Image

import vultus
from scripts.test_assets import CACHE
from vultus.models.files import SFACE
from vultus.workflows.demo_faces import orl_faces


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    """A folder of three photos a person."""
    root = tmp_path_factory.mktemp("people")
    for name, photos in orl_faces(CACHE / "vultus").items():
        (root / name).mkdir()
        for photo in photos[:3]:
            shutil.copy(photo, root / name)
    return root


def test_a_users_pack_decides_once_calibrated(people, orl, cli, tmp_path):
    pack = tmp_path / "own"
    pack.mkdir()
    (pack / "net.onnx").symlink_to(SFACE.fetch())
    (pack / "pack.toml").write_text('[recogniser]\nfile = "net.onnx"\nmean = 0\nstd = 1\nbfloat16 = true\n')
    same, different = orl["s05"][2:4], (orl["s05"][3], orl["s06"][3])
    assert cli("verify", *same, "--pack", pack).code == 4

    made = cli("calibrate", people, "-o", pack / "calibration.npz", "--pack", pack, "--population", "our staff")
    assert made.code == 0
    assert "cosine → calibration" in made.out and "extrapolated" in made.out and "children under 4" in made.out
    assert (cli("verify", *same, "--pack", pack).code, cli("verify", *different, "--pack", pack).code) == (0, 1)
    assert vultus.verify(*same, pack=pack).population == "our staff"
    refused = cli("verify", *same, "--pack", "classic", "--calibration", pack / "calibration.npz")
    assert refused.code == 2 and "another pack" in refused.err


def test_a_gallery_takes_it_and_a_bad_file_does_not_stop_it(people, orl, cli, tmp_path):
    source, gallery = shutil.copytree(people, tmp_path / "people"), tmp_path / "g.vultus"
    (source / "s05" / "torn.jpg").write_bytes(b"not a photo")
    made = cli("calibrate", source, "-o", tmp_path / "staff.npz", "--json")
    assert made.code == 3
    assert [(file["path"], file["status"]) for file in made.json["refused"]] == [("s05/torn.jpg", "unreadable")]
    overall = made.json["checks"][0]
    assert not made.json["fresh"] and overall["people"] < made.json["people"] / 3 and overall["after"]["eer"] < 0.05

    for name in ("s05", "s06"):
        cli("enroll", gallery, orl[name][0], "--subject", name)
    assert cli("gallery", "calibrate", gallery, tmp_path / "staff.npz").code == 0
    found = cli("search", gallery, orl["s05"][3], "--json").json
    assert (found["match"], found["matcher"]) == ("s05", "standard/staff")


@pytest.mark.parametrize(
    "rows, cause",
    [
        ([f"{n}.jpg,{n // 2},," for n in range(20)], "at least 30 people, not 10"),
        ([f"{n}.jpg,{n % 40},," for n in range(45)], "at least 20 people with two or more different photos, not 5"),
        (["a.jpg,,,"], "a.jpg has no subject"),
        (["a.jpg,1,2001-01-01,1990-01-01", "b.jpg,1,1989-01-01,1990-01-01"], "row 3"),
    ],
)
def test_an_unfit_manifest_is_refused_before_any_photo_is_read(cli, tmp_path, rows, cause):
    (tmp_path / "m.csv").write_text("\n".join(["path,subject,taken,born", *rows]))
    ran = cli("calibrate", tmp_path / "m.csv", "-o", tmp_path / "own.npz")
    assert ran.code == 2 and "m.csv" in ran.err and cause in ran.err
    assert not (tmp_path / "own.npz").exists()


def test_copies_of_one_photo_are_no_pair(people):
    firsts = {folder.name: np.asarray(Image.open(min(folder.iterdir())).convert("RGB")) for folder in people.iterdir()}
    entries = [vultus.Entry(name, pixels, subject=name) for name, pixels in firsts.items()]
    with pytest.raises(vultus.InputError, match="different photos, not 0"):
        vultus.calibrate(entries * 2)


@pytest.mark.parametrize("target, cause", [("manifest.csv", "must end in .npz"), ("gone/own.npz", "cannot be written")])
def test_a_wrong_output_is_refused_first(people, tmp_path, target, cause):
    with pytest.raises(vultus.InputError, match=cause):
        vultus.calibrate(people, tmp_path / target)
