import shutil
from dataclasses import replace

import cv2
import numpy as np
import polars as pl
import pytest

from benchmarks.simulated_raters import simulated_ratings
from vultus.errors import InputError
from vultus.quality.utility import load_utility
from vultus.tables.entry import Entry
from vultus.workflows.quality import assess_quality
from vultus.workflows.train_quality import train_quality


@pytest.fixture
def batch(tmp_path, orl):
    first, second = list(orl.values())[:2]
    folder = tmp_path / "photos"
    folder.mkdir()
    for name, photo in {"a.pgm": first[1], "b<i>.pgm": first[2], "=c.pgm": second[0]}.items():
        shutil.copy(photo, folder / name)
    (folder / "broken.jpg").write_text("not a photo")
    cv2.imwrite(str(folder / "wall.png"), np.full((64, 64), 200, np.uint8))
    return folder


def test_every_file_gets_a_row_and_the_batch_goes_on(cli, batch, tmp_path):
    ran = cli("quality", batch, "--profile", "passport", "-o", tmp_path / "q.csv", "--report", tmp_path / "q.html")
    assert ran.code == 3
    assert "wall.png: no face found" in ran.err
    table = pl.read_csv(tmp_path / "q.csv")
    assert table.columns[:6] == ["path", "status", "utility", "yaw", "pitch", "roll"]
    assert table["path"][0] == "'=c.pgm"
    assert table["status"].to_list() == ["ok", "ok", "ok", "unreadable", "no_face"]
    assert table["utility"].is_null().to_list() == [False] * 3 + [True] * 2
    assert table["check_natural_colour"].to_list() == ["fail"] * 3 + ["not_checked"] * 2
    assert not table["passed"].any()
    page = (tmp_path / "q.html").read_text()
    assert page.count("<img ") == page.count("<svg ") == 3
    assert "<polygon" in page
    assert "b&lt;i&gt;.pgm" in page
    assert "<i>" not in page


def test_one_photo_in_words_and_in_json(cli, batch):
    words = cli("quality", batch / "a.pgm", "--profile", "passport")
    assert words.code == 0
    assert "- The face is too small" in words.out
    record = cli("quality", batch / "a.pgm", "--json").json
    assert (record["status"], record["passed"], record["checks"]) == ("ok", None, [])
    assert record["utility"] == pytest.approx(assess_quality((batch / "a.pgm").read_bytes()).photos[0].utility)


def test_a_users_profile_can_pass_a_photo(cli, batch, tmp_path):
    assert "[checks.pose_yaw]" in cli("quality", "--show-profile").out
    (tmp_path / "lax.toml").write_text("[checks.size]\nlimits = { inter_eye_distance = { min = 20 } }")
    assert cli("quality", batch / "a.pgm", "--profile", tmp_path / "lax.toml", "--json").json["passed"] is True


def test_ofiqs_columns(cli, batch, tmp_path):
    cli("quality", batch, "--format", "ofiq", "-o", tmp_path / "q.csv")
    table = pl.read_csv(tmp_path / "q.csv", separator=";")
    assert (table.columns[0], table.shape) == ("Filename", (5, 57))
    assert table["SingleFacePresent.scalar"].to_list() == [100, 100, 100, -1, -1]
    assert table["NoHeadCoverings.scalar"].to_list() == [-1] * 5


@pytest.mark.parametrize(
    "options",
    [("-o", "q.txt"), ("--report", "q.csv"), ("--profile", "visa"), ("--format", "ofiq"), ("--reference", "gone.jpg")],
)
def test_a_wrong_call_is_one_line(cli, batch, options, monkeypatch):
    monkeypatch.chdir(batch.parent)
    ran = cli("quality", batch, *options)
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)


def test_against_one_reference(batch, orl, tmp_path):
    result = assess_quality(batch, reference=next(iter(orl.values()))[0])
    table = result.table()
    assert table["match"].to_list() == [False, True, True, None, None]
    for column in ("similarity", "score", "score_pca", "score_lda"):
        assert table[column][0] < table[column][2]
    summary = result.summary
    assert (summary.accepted, summary.rejected, summary.failures_to_acquire) == (2, 1, 2)
    assert summary.correlations["pose"]["lda"] == pytest.approx(
        np.corrcoef(table["pose"][:3], table["score_lda"][:3])[0, 1]
    )
    result.save(tmp_path / "q.html")
    assert "2 accepted, 1 rejected, 2 failed to acquire" in (tmp_path / "q.html").read_text()


def test_each_probe_meets_its_own_subjects_reference(orl):
    names = list(orl)[:3]
    references, probes = ([Entry(name, orl[name][place], name) for name in names] for place in (0, 1))
    result = assess_quality(probes, reference=references[:2])
    assert result.table()["match"].to_list() == [True, True, None]
    assert "no usable reference" in result.photos[2].message
    with pytest.raises(InputError, match="has no subject"):
        assess_quality(probes, reference=[entry.media for entry in references])


def test_a_predictor_trained_on_scores_can_be_used(cli, orl, standard, tmp_path):
    rows = [(str(photo), name) for name, photos in list(orl.items())[:16] for photo in photos[:4]]
    pl.DataFrame(rows, ["path", "subject"], orient="row").write_csv(tmp_path / "people.csv")
    trained = cli("train", "quality", tmp_path / "people.csv", "-o", tmp_path / "utility.npz", "--json").json
    assert (trained["model"], trained["labels"], trained["faces"]) == ("svr", "scores", 48)
    assert trained["degraded"] > 24
    photo = list(orl.values())[-1][0]
    cv2.imwrite(str(tmp_path / "soft.png"), cv2.GaussianBlur(cv2.imread(str(photo)), (0, 0), 3))
    sharp, soft = cli("quality", photo, tmp_path / "soft.png", "--predictor", tmp_path / "utility.npz", "--json").lines
    assert soft["utility"] < sharp["utility"] - 10
    assert sharp["utility"] != assess_quality(photo, pack=standard).photos[0].utility
    in_folder = replace(standard, folder=tmp_path)
    assert len(load_utility(in_folder).support)
    assert assess_quality(photo, pack=in_folder).photos[0].utility == sharp["utility"]


def test_a_predictor_learns_what_simulated_raters_prefer(cli, orl, tmp_path):
    photos = [photo for photos in orl.values() for photo in photos[:2]][:45]
    light = np.random.default_rng(0).uniform(0.4, 1, len(photos))
    names = [f"{number}.png" for number in range(len(photos))]
    for name, photo, gain in zip(names, photos, light, strict=True):
        cv2.imwrite(str(tmp_path / name), cv2.convertScaleAbs(cv2.imread(str(photo)), alpha=gain))
    simulated_ratings(light, names, raters=8, pairs=60).write_csv(tmp_path / "ratings.csv", separator=";")
    ran = cli("train", "quality", tmp_path / "ratings.csv", "-o", tmp_path / "u.npz", "--model", "ridge", "--json")
    assert (ran.json["labels"], ran.json["faces"], len(ran.json["raters"])) == ("ratings", 45, 8)
    assert ran.json["spearman"] > 0.6
    with pytest.raises(InputError, match="--photos names their folder"):
        train_quality(tmp_path / "ratings.csv", photos=tmp_path / "elsewhere")


def test_too_little_to_train_on_is_refused(batch, orl):
    with pytest.raises(InputError, match="has no subject"):
        train_quality(batch)
    with pytest.raises(InputError, match="only 1 people"):
        train_quality([Entry("photo", photo, "one") for photo in next(iter(orl.values()))[:2]])
    with pytest.raises(InputError, match="only 0 people"):
        train_quality([Entry("broken", b"", "one")])


def test_an_occlusion_network_can_be_trained_and_named_in_a_profile(cli, orl, tmp_path):
    pytest.importorskip("torch")
    rows = [str(photos[0]) for photos in orl.values()]
    pl.DataFrame({"path": rows}).write_csv(tmp_path / "faces.csv")
    assert cli("train", "occlusion", tmp_path / "faces.csv", "-o", tmp_path / "mine.onnx", "--steps", 80).code == 0
    (tmp_path / "p.toml").write_text(
        "occlusion_model = 'mine.onnx'\n[checks.clear]\nlimits.face_hidden = { max = 0.15 }"
    )
    plain = cv2.imread(rows[0])
    masked = cv2.rectangle(plain.copy(), (10, 68), (82, 112), (30, 90, 220), cv2.FILLED)
    assert [photo.passed for photo in assess_quality([plain, masked], profile=tmp_path / "p.toml").photos] == [
        True,
        False,
    ]
