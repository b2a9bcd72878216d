"""Studies of photos: from a manifest, or from the table that `compare` makes of it."""

import polars as pl
import pytest

import vultus
from vultus.matching.calibration import load_calibration
from vultus.workflows import aging_photos

QUICK = {"models": "BT", "bootstrap": 0}


@pytest.fixture(scope="module")
def manifest(orl):
    """Twelve people's photos with made-up ages, the youngest listed last."""
    people = list(orl.items())[:12]
    return pl.DataFrame(
        {"path": str(path), "subject": subject, "age": 20 + number + age}
        for number, (subject, photos) in enumerate(people)
        for path, age in zip(photos, (9, 2, 5, 0), strict=False)
    )


@pytest.fixture(scope="module")
def comparison(manifest):
    return vultus.compare(manifest)


def test_a_manifest_and_its_scores_table_give_one_answer(manifest, comparison, standard, tmp_path):
    comparison.save(tmp_path / "scores.csv")
    direct, saved = vultus.aging(manifest, **QUICK), vultus.aging(tmp_path / "scores.csv", **QUICK)
    assert direct.genuine["elapsed"].to_list() == [2, 5, 9] * 12
    assert direct.left_out == {"a reference that is not the subject's youngest photo": 36}
    assert saved.models["BT"].deviance == pytest.approx(direct.models["BT"].deviance, abs=1e-3)
    expected = [("calibration", load_calibration(standard).threshold(fmr)) for fmr in (1e-4, 1e-3)]
    for found in (direct, saved):
        assert [(each.source, each.score) for each in found.thresholds] == expected


def test_the_table_gives_the_thresholds_that_it_can_unless_told_otherwise(comparison):
    def sources(**options):
        return [each.source for each in vultus.aging(comparison, fmr=[0.01, 1e-4], **QUICK, **options).thresholds]

    assert sources() == ["table", "calibration"]
    assert sources(threshold_from="table") == ["table"]
    assert sources(threshold_from="calibration") == ["calibration", "calibration"]


def test_another_matchers_calibration_is_never_used(comparison):
    theirs = comparison.scores.with_columns(matcher=pl.lit("standard/theirs"))
    assert vultus.aging(theirs, **QUICK).thresholds == ()
    with pytest.raises(vultus.InputError, match="made by standard/theirs, not by standard/"):
        vultus.aging(theirs, pack="standard", **QUICK)


def test_a_long_manifest_is_not_compared_with_itself_in_full(manifest, comparison, monkeypatch):
    monkeypatch.setattr(aging_photos, "IMPOSTOR_SAMPLE", 200)
    some, every = vultus.aging(manifest, **QUICK), vultus.aging(comparison, **QUICK)
    assert 100 < some.non_mated <= 200
    assert some.models["BT"].deviance == pytest.approx(every.models["BT"].deviance, abs=0.05)


def test_a_refused_photo_is_listed_and_the_study_goes_on(manifest, cli, tmp_path):
    (tmp_path / "broken.jpg").write_text("not a photo")
    broken = manifest.head(1).with_columns(path=pl.lit("broken.jpg"), age=pl.lit(1, pl.Int64))
    pl.concat([manifest.head(16), broken]).write_csv(tmp_path / "manifest.csv")
    ran = cli("aging", tmp_path / "manifest.csv", "--model", "BT", "--bootstrap", 0, "--json")
    assert ran.code == 3
    assert [(each["path"], each["status"]) for each in ran.json["refused"]] == [("broken.jpg", "unreadable")]
    assert (ran.json["scores"], ran.json["left_out"]["no score"]) == (12, 4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,subject,age\na.jpg,1,20\nb.jpg,2,30\n", "has one photo of each subject"),
        ("path,subject,age\na.jpg,1,20\nb.jpg,1,20\nc.jpg,1,20\n", "elapsed time does not vary"),
        ("path,subject\na.jpg,1\nb.jpg,1\nc.jpg,1\n", "no photo has both a subject and an age or a date"),
        ("path,subject,taken\na.jpg,1,01/02/2001\nb.jpg,1,03/04/2005\n", "day or the month first"),
    ],
)
def test_a_hopeless_manifest_is_refused_before_any_photo_is_read(tmp_path, text, cause):
    (tmp_path / "manifest.csv").write_text(text)
    with pytest.raises(vultus.InputError, match=rf"manifest\.csv: .*{cause}"):
        vultus.aging(tmp_path / "manifest.csv")
