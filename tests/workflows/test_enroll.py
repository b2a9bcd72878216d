import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

import vultus
from vultus.gallery.store import Store


@pytest.fixture
def folder(tmp_path, orl):
    for subject in ("s05", "s06", "s10"):
        (tmp_path / "people" / subject).mkdir(parents=True)
        for photo in orl[subject][:3]:
            shutil.copy(photo, tmp_path / "people" / subject)
    return tmp_path / "people"


@pytest.fixture
def gallery(tmp_path):
    with vultus.Gallery(tmp_path / "g.vultus") as opened:
        yield opened


def test_enrolling_again_adds_nothing_and_a_changed_file_is_noticed(gallery, folder, orl):
    first = gallery.enroll(folder)
    assert (first.added, first.subjects, first.faces, first.contradictions) == (9, 3, 9, ())
    shutil.copy(orl["s05"][5], folder / "s05" / "01.pgm")
    second = gallery.enroll(folder)
    assert (second.added, second.unchanged, second.replaced, second.faces) == (0, 8, 1, 9)


def test_one_bad_file_does_not_end_the_batch(cli, folder, tmp_path, orl):
    (folder / "s05" / "broken.jpg").write_bytes(b"<html>")
    (folder / "s05" / ".DS_Store").write_bytes(b"x")
    shutil.copy(orl["s11"][0], folder / "loose.pgm")
    shutil.copy(orl["s05"][4], os.fsencode(folder / "s05") + b"/caf\xe9\n[bold].pgm")
    ran = cli("enroll", tmp_path / "g.vultus", folder, "--json")
    assert (ran.code, ran.json["added"], ran.json["refused"]) == (3, 10, 2)
    assert "s05/broken.jpg" in ran.err and "loose.pgm: has no subject" in ran.err


def test_a_photo_of_someone_else_is_pointed_out(gallery, folder, orl):
    gallery.enroll(folder)
    [doubt] = gallery.enroll([orl["s05"][4], orl["s11"][0]], subject="s05").contradictions
    assert doubt.path == str(orl["s11"][0])


def test_newcomers_who_outnumber_the_holder_are_still_the_ones_in_doubt(gallery, orl):
    gallery.enroll(orl["s05"][0], subject="a")
    assert len(gallery.enroll(orl["s11"][:2], subject="a").contradictions) == 2


def test_a_newcomer_who_is_enrolled_already_is_listed(gallery, folder, orl):
    gallery.enroll(folder)
    newcomers = [vultus.Entry("1", orl["s06"][5], "alias"), vultus.Entry("2", orl["s12"][0], "new")]
    [found] = gallery.enroll(newcomers, check_duplicates=True).duplicates
    assert (found.subject, found.other) == ("alias", "s06") and found.fpir < 0.01


def test_moving_placed_eyes_replaces_the_face(gallery, orl):
    def placed(x):
        return vultus.Entry("p", orl["s05"][0], "a", eyes=vultus.Eyes((x, 52), (28, 52)))

    assert [gallery.enroll(placed(x)).files[0].outcome for x in (62, 62, 64)] == ["added", "unchanged", "replaced"]


def test_a_wrong_call_creates_nothing(cli, folder, tmp_path, orl):
    for wrong in (
        [orl["s05"][0]],
        [folder, "--subject", "x"],
        [tmp_path / "gone.csv"],
        [folder, "--face", "best"],
        [tmp_path / "gone", "--subject", "x"],
    ):
        assert cli("enroll", tmp_path / "g.vultus", *wrong).code == 2
    assert cli("search", tmp_path / "g.vultus", orl["s05"][0]).code == 2
    assert not list(tmp_path.glob("g.vultus*"))


def test_another_pack_is_refused(gallery, folder, cli, tmp_path):
    gallery.enroll(folder)
    ran = cli("enroll", tmp_path / "g.vultus", folder, "--pack", "classic")
    assert ran.code == 2 and "pack" in ran.err and gallery.store.state().faces == 9


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_enrolment_resumes(tmp_path, orl, cli, how):
    photos = [photo for photos in orl.values() for photo in photos]
    rows = [f"{photo},{photo.parent.name}-{copy}" for copy in range(2) for photo in photos]
    (tmp_path / "m.csv").write_text("\n".join(["path,subject", *rows]))
    path = tmp_path / "g.vultus"
    # Python leaves Ctrl-C alone if it starts with it ignored, as in a background job.
    program = "import signal; signal.signal(2, signal.default_int_handler); from vultus.cli.main import main; main()"
    process = subprocess.Popen([sys.executable, "-c", program, "enroll", path, tmp_path / "m.csv"])
    stored = 0
    while not stored and process.poll() is None:
        time.sleep(0.02)
        if path.exists():
            with Store.open(path) as store:
                stored = store.state().faces
    process.send_signal(how)
    assert process.wait() in (-signal.SIGKILL, 130)
    resumed = cli("enroll", path, tmp_path / "m.csv", "--json").json
    assert resumed["unchanged"] >= stored and resumed["added"] > 0 and resumed["faces"] == len(rows)
    assert cli("gallery", "check", path).code == 0
