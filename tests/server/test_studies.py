"""Studies from their creation to the commands that read their export."""

import polars as pl
import pytest

import vultus
from vultus.casework import studies as rows
from vultus.casework.register import Conflict
from vultus.casework.study_design import TUTORIAL
from vultus.training.ratings import rate_faces
from vultus.workflows import studies
from vultus.workflows.study_results import export_study


def take_part(store, study, rater, judge):
    """Answer as a simulated rater, who is given the two faces."""
    studies.join_study(store, study, rater)
    while question := studies.next_question(store, study, rater)[1]:
        with store.database.reading() as connection:
            _, trial = rows.next_trial(connection, rows.find(connection, study), rater)
        faces = store.faces([trial.left_id, trial.right_id])
        tutorial = question.stage == "tutorial"
        answer = TUTORIAL[question.position] if tutorial else judge(faces[trial.left_id], faces[trial.right_id])
        assert studies.answer_question(store, study, rater, question.position, answer, seconds=1.5)


def test_ratings_give_back_the_raters_order(gallery, cli, tmp_path):
    location = gallery.store.location
    assert cli("study", "create", location, "Q", "--kind", "quality", "--pairs", 50).code == 0
    for rater in ("one", "two"):
        take_part(gallery.store, "Q", rater, lambda left, right: 2 if right.id > left.id else -2)
    take_part(gallery.store, "Q", "always left", lambda left, right: -1)
    (listed,) = cli("study", "list", location, "--json").json
    assert [rater["check"]["accepted"] for rater in listed["raters"]] == [False, True, True]

    assert cli("study", "export", location, "Q", "-o", tmp_path / "ratings.csv", "--json").json["answers"] == 3 * 55
    ratings = rate_faces(tmp_path / "ratings.csv")
    assert {rater.name for rater in ratings.raters if rater.accepted} == {"one", "two"}
    photos = [tmp_path / photo for photo in ratings.photos]
    assert all(photo.read_bytes().startswith(b"\xff\xd8") for photo in photos)
    order = pl.DataFrame({"id": [int(photo.stem) for photo in photos], "label": ratings.labels})
    assert order.select(pl.corr("id", "label", method="spearman")).item() > 0.85


def test_evaluate_sets_people_beside_the_machine(gallery, tmp_path):
    studies.create_study(gallery.store, "P", "pairs", pairs=12, cues=["group"])
    take_part(gallery.store, "P", "perfect", lambda left, right: 2 if left.subject_id == right.subject_id else -2)
    take_part(gallery.store, "P", "unsure", lambda left, right: 0)
    export_study(gallery.session.bound(), "P", tmp_path / "judged.csv")
    evaluation = vultus.evaluate(tmp_path / "judged.csv", bootstrap=0)
    assert {one.matcher: (one.mated, one.non_mated) for one in evaluation.matchers} == {
        "people": (12, 12),
        "people with cues": (12, 12),
        "standard/general": (6, 6),
    }
    table = pl.read_csv(tmp_path / "judged.csv")
    assert table.filter(rater="perfect").select(pl.col("match") == pl.col("mated")).to_series().all()
    assert not table.filter(rater="unsure")["match"].any()
    machine = table.filter(matcher="standard/general").row(0, named=True)
    sources = gallery.store.faces(int(machine[side].split("/")[1][:-4]) for side in ("reference", "probe"))
    direct = vultus.verify(*(stored.source.key for stored in sources.values()), pack=gallery.pack)
    assert machine["score"] == pytest.approx(direct.score, abs=1e-3)


def test_erasure_reaches_studies(gallery, known, tmp_path):
    studies.create_study(gallery.store, "P", "pairs", pairs=16)
    take_part(gallery.store, "P", "early", lambda left, right: 1)
    studies.join_study(gallery.store, "P", "midway")
    gallery.store.erase_subject(known[0])
    for rater in ("midway", "late"):
        take_part(gallery.store, "P", rater, lambda left, right: 1)
    table = pl.read_csv(export_study(gallery.session.bound(), "P", tmp_path / "judged.csv").table)
    assert known[0] not in {*table["reference_subject"], *table["probe_subject"]}
    (count,) = table["rater"].value_counts()["count"].unique()
    assert 0 < count < 16


def test_an_answer_counts_once_and_only_in_turn(gallery):
    studies.create_study(gallery.store, "Q", "quality")
    studies.join_study(gallery.store, "Q", "ray")
    assert not studies.answer_question(gallery.store, "Q", "ray", 0, -TUTORIAL[0])
    assert studies.answer_question(gallery.store, "Q", "ray", 0, TUTORIAL[0])
    for position in (0, 7):
        with pytest.raises(Conflict):
            studies.answer_question(gallery.store, "Q", "ray", position, 1)
    assert studies.join_study(gallery.store, "Q", "ray").answered == 1


def test_study_commands_refuse_what_cannot_be(gallery, cli, tmp_path):
    location = gallery.store.location
    assert "the labels are: group" in cli("study", "create", location, "P", "--kind", "pairs", "--cue", "sex").err
    assert cli("study", "create", location, "P", "--kind", "pairs", "--json").json["pairs"] == 16
    assert "no answers yet" in cli("study", "export", location, "P", "-o", tmp_path / "a.csv").err
    assert cli("study", "delete", location, "P", "--yes").code == 0
    assert cli("study", "list", location, "--json").json == []
