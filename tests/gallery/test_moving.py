"""Backups, exports, imports and upgrades."""

import dataclasses
import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import polars as pl
import pytest

import vultus
from vultus.errors import GalleryError, InputError
from vultus.gallery.schema_casework import distinct_subjects
from vultus.gallery.store import Store
from vultus.matching.calibration import Calibration
from vultus.workflows import gallery_table, gallery_upgrade
from vultus.workflows.gallery_export import export_gallery
from vultus.workflows.gallery_import import Imported, import_faces
from vultus.workflows.gallery_upkeep import back_up, check_gallery


def contents(store):
    subjects = store.subjects().subjects
    faces = store.faces_of([subject.id for subject in subjects], crops=True)
    return {
        subject.name: [
            (dataclasses.astuple(one.face), dataclasses.replace(one.source, key=None), one.assessment)
            for one in faces[subject.id]
        ]
        for subject in subjects
    }


def embeddings(count):
    return np.random.default_rng(1).standard_normal((count, 128))


def test_a_backup_is_whole_while_another_thread_enrols(store, tmp_path, make):
    make.crowd(store, 2500)
    with ThreadPoolExecutor(1) as other:
        writing = other.submit(lambda: [make.crowd(store, 5, f"batch {n}") for n in range(30)])
        copied = back_up(store, tmp_path / "copy.vultus")
        writing.result()
    assert copied.faces >= 2500
    assert copied.faces % 5 == 0
    with Store.open(tmp_path / "copy.vultus") as copy, copy.database.connected() as connection:
        assert check_gallery(copy).ok
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
    assert stat.S_IMODE((tmp_path / "copy.vultus").stat().st_mode) == 0o600
    with pytest.raises(InputError, match="never overwrites"):
        back_up(store, store.location)


def test_a_file_moves_to_postgresql_with_every_table(file_store, postgres_url, make):
    make.add(file_store, make.file("a", taken=date(2001, 2, 3)), make.file("b"), make.file("gone"))
    file_store.erase_subject("gone")
    with file_store.database.writing() as connection:
        connection.execute(distinct_subjects.insert().values(first_id=1, second_id=2))
    back_up(file_store, postgres_url)
    with Store.open(postgres_url) as copy, copy.database.reading() as connection:
        np.testing.assert_equal(contents(copy), contents(file_store))
        assert copy.audit() == file_store.audit()
        assert connection.execute(distinct_subjects.select()).all() == [(1, 2)]
        assert make.add(copy, make.file("c"))[0].subject_id == 4
        assert check_gallery(copy).ok


def test_an_export_imports_to_the_same_gallery(location, tmp_path, standard, make):
    rows = embeddings(4)
    clip = [make.face(row, kind="video", time=n / 2, quality=50.0) for n, row in enumerate(rows[:2])]
    files = [
        make.file("001", faces=clip, age=3.5, taken=date(2001, 2, 3), covariates={"yaw": "=1+1", "sex": "f"}),
        make.file("1", faces=[make.face(rows[2], crop_bytes=0)]),
        make.file("../x", faces=[make.face(rows[3], kind="sketch")]),
    ]
    own = Calibration.cosine(standard.fingerprint).to_bytes()
    with Store.open_or_create(tmp_path / "first.vultus", standard.identity) as first:
        first.add(files, pack_fingerprint=standard.fingerprint)
        first.attach_assessment(2, {"sharp": True})
        first.set_calibration(own, pack_fingerprint=standard.fingerprint)
        assert export_gallery(first, tmp_path / "out").faces == 4
        with pytest.raises(InputError, match="new or empty folder"):
            export_gallery(first, tmp_path / "out")
        assert import_faces(location, tmp_path / "out") == Imported(4, 0)
        assert import_faces(location, tmp_path / "out") == Imported(0, 4)
        with Store.open(location) as second:
            np.testing.assert_equal(contents(second), contents(first))
            assert not Calibration.from_bytes(second.calibration()).calibrated
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o700


def test_an_interrupted_export_leaves_nothing(file_store, tmp_path, make):
    def interrupt(*_):
        raise KeyboardInterrupt

    make.add(file_store, make.file("a"))
    (tmp_path / "exports").mkdir()
    with pytest.raises(KeyboardInterrupt):
        export_gallery(file_store, tmp_path / "exports" / "out", progress=interrupt)
    assert not list((tmp_path / "exports").iterdir())


def test_embeddings_from_elsewhere_need_only_two_columns(tmp_path):
    path, gallery, rows = tmp_path / "x.parquet", tmp_path / "g.vultus", embeddings(3)[[0, 1, 2, 2]]
    table = {"Subject": [7, 7, 8, 8], "embedding": rows.tolist(), "Sex": ["m", "m", None, None], "age": [30] * 4}
    pl.DataFrame(table).write_parquet(path)
    with pytest.raises(InputError, match="name it with --pack"):
        import_faces(gallery, path)
    assert import_faces(gallery, path, pack="standard") == Imported(3, 1)
    with vultus.Gallery(gallery) as opened:
        assert [result.match for result in opened.search_embeddings(rows)] == ["7", "7", "8", "8"]
        assert (opened.store.labels("sex").values, opened.store.label_columns()) == (("m",), ["age", "sex"])


def test_a_clip_whose_rows_lie_far_apart_stays_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(gallery_table, "faces_at_once", lambda _: 2)
    clips = [f"{n % 5:064x}" for n in range(20)]
    pl.DataFrame({"subject": "a", "embedding": embeddings(20), "sha256": clips}).write_parquet(tmp_path / "x.parquet")
    assert import_faces(tmp_path / "g.vultus", tmp_path / "x.parquet", pack="standard") == Imported(20, 0)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"subject": ["a", " "]}, "row 2: the subject is empty"),
        ({"embedding": [[1.0] * 128, [1.0] * 127]}, "row 2: the embedding does not have the pack's 128"),
        ({"embedding": [[1.0] * 128, None]}, "row 2: the embedding"),
        ({"embedding": [[1.0] * 128, [None] + [1.0] * 127]}, "row 2: the embedding is missing, zero or not finite"),
        ({"embedding": ["1 2 3"] * 2}, "must hold lists of numbers"),
        ({"pack_fingerprint": ["other"] * 2}, "made by another pack"),
        ({"age": ["3", "old"]}, "column age cannot be read"),
        ({"age": [3, 1984]}, "row 2: age is not between"),
        ({"taken": [2001, 2002]}, "column taken cannot be read"),
        ({"kind": ["photo", "statue"]}, "row 2: kind is not"),
        ({"sha256": [None, "abc"]}, "row 2: sha256"),
        ({"covariates": ["{}", "[1]"]}, "row 2: covariates"),
        ({"crop": [None, "../outside.jpg"]}, "row 2: crop is not a file"),
        ({"SUBJECT": ["a", "b"]}, "cannot be read as a Parquet table"),
    ],
)
def test_a_bad_table_names_its_row_and_creates_nothing(tmp_path, columns, cause):
    (tmp_path / "outside.jpg").write_bytes(b"not the table's")
    (tmp_path / "in").mkdir()
    pl.DataFrame({"subject": ["a", "b"], "embedding": embeddings(2)} | columns).write_parquet(tmp_path / "in/x.parquet")
    with pytest.raises(InputError, match=cause):
        import_faces(tmp_path / "g.vultus", tmp_path / "in/x.parquet", pack="standard")
    assert not (tmp_path / "g.vultus").exists()


def test_an_upgrade_resumes_and_takes_in_what_changed_meanwhile(location, orl, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(gallery_upgrade, "_FACES_AT_ONCE", 3)
    people = list(orl)[:5]
    with vultus.Gallery(location, pack="classic") as gallery:
        for name in people[:4]:
            gallery.enroll(orl[name][0], subject=name)
        with pytest.raises(KeyboardInterrupt):
            gallery_upgrade.upgrade(gallery.store, "standard", progress=interrupt)
        assert gallery.search(orl[people[1]][0]).candidates[0].subject == people[1]
        gallery.store.erase_subject(people[0])
        gallery.enroll(orl[people[4]][0], subject=people[4])
        done = gallery_upgrade.upgrade(gallery.store, "standard")
        assert (done.faces, done.embedded, gallery.pack.name) == (4, 2, "standard")
        for name in people[1:]:
            result = gallery.search(orl[name][0])
            assert result.match == name
            assert result.candidates[0].score > result.threshold + 0.3
        assert check_gallery(gallery.store).problems == ()


def test_faces_without_a_crop_are_erased_only_when_asked(tmp_path, orl, standard, make):
    name = next(iter(orl))
    with vultus.Gallery(tmp_path / "g.vultus") as gallery:
        gallery.enroll(orl[name][0], subject=name)
        bare = make.file("bare", faces=[make.face(embeddings(1)[0], crop_bytes=0)])
        gallery.store.add([bare], pack_fingerprint=standard.fingerprint)
        with pytest.raises(GalleryError, match="--erase-uncropped"):
            gallery_upgrade.upgrade(gallery.store, "classic")
        assert gallery_upgrade.upgrade(gallery.store, "classic", erase_uncropped=True).erased == 1
        assert gallery.enroll(orl[name][1], subject=name).files[0].face_ids == (3,)
        assert check_gallery(gallery.store).problems == ()
