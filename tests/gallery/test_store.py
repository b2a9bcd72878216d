import dataclasses
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from vultus.errors import GalleryError, InputError
from vultus.gallery import migrate, schema
from vultus.gallery.records import Event
from vultus.gallery.store import Store


def outcomes(added):
    return [one.outcome for one in added]


def files_of(store, name):
    subject = store.subject(name)
    return [stored.source for stored in store.faces_of([subject.id])[subject.id]]


def test_a_face_comes_back_as_it_went_in(store, location, make):
    face = make.face(quality=71.5, kind="video", time=1.25)
    file = make.file("001", faces=[face], age=33.5, taken=date(2009, 2, 3), covariates={"sex": "Fé"})
    (added,) = make.add(store, file)
    store.attach_assessment(added.face_ids[0], {"sharpness": 1})
    store.attach_assessment(added.face_ids[0], {"sharpness": 2})
    with Store.open(location) as other:
        (stored,) = other.faces_of([added.subject_id], crops=True)[added.subject_id]
        assert other.faces(added.face_ids)[stored.id].face.crop is None
        arrays = other.arrays_of([added.subject_id])
    assert (stored.source, stored.assessment) == (file.source, {"sharpness": 2})
    np.testing.assert_equal(dataclasses.astuple(stored.face), dataclasses.astuple(face))
    np.testing.assert_array_equal(arrays.embeddings, [face.embedding])
    assert (list(arrays.quality), list(arrays.kinds)) == ([71.5], ["video"])
    assert store.arrays_of([]).embeddings.shape == (0, make.pack.dimension)


def test_enrolling_again_adds_nothing(store, make):
    clip, photo = make.file("a", faces=[make.face(), make.face()]), make.file("b")
    copy = make.file("b", "copy.jpg", content=photo.source.name)
    assert outcomes(make.add(store, clip, photo, copy)) == ["added", "added", "unchanged"]
    before = store.state()
    assert outcomes(make.add(store, clip, photo, copy)) == ["unchanged"] * 3
    assert store.state() == before
    assert (before.subjects, before.faces) == (2, 3)
    asked = [("a", clip.source.sha256), ("b", clip.source.sha256), ("c", clip.source.sha256)]
    assert store.enrolled(asked) == [True, False, False]
    assert outcomes(make.add(store, make.file("c", faces=[]))) == ["absent"]


def test_a_changed_file_replaces_its_faces(store, make):
    (first,) = make.add(store, make.file("a", "x.jpg", content="old"))
    (second,) = make.add(store, make.file("a", "x.jpg", content="new"))
    assert (second.outcome, second.subject_id) == ("replaced", first.subject_id)
    assert list(store.faces(first.face_ids + second.face_ids)) == list(second.face_ids)
    assert store.audit()[-1].action == "replace"
    (third,) = make.add(store, make.file("a", "x.jpg", content="new", replace=True))
    assert (third.outcome, store.state().faces) == ("replaced", 1)
    assert third.face_ids != second.face_ids


def test_renumbered_files_lose_nothing(store, make):
    make.add(store, *(make.file("a", f"{n}.jpg", content=content) for n, content in enumerate("ABC")))
    make.add(store, *(make.file("a", f"{n}.jpg", [], content=content) for n, content in enumerate("BC")))
    make.add(store, make.file("a", "2.jpg", content="D"))
    expected = [make.file("a", f"{n}.jpg", content=content).source for n, content in enumerate("BCD")]
    assert files_of(store, "a") == expected


def test_stated_labels_win_and_others_stay(store, make):
    make.add(store, make.file("a", "x.jpg", age=30, covariates={"sex": "male", "town": "Leeds"}))
    assert outcomes(make.add(store, make.file("a", "x.jpg", []))) == ["unchanged"]
    assert outcomes(make.add(store, make.file("a", "x.jpg", [], covariates={"sex": "female"}))) == ["relabelled"]
    (source,) = files_of(store, "a")
    assert (source.age, source.covariates) == (30, {"sex": "female", "town": "Leeds"})


def test_any_name_is_kept_and_found(store, make):
    names = ["001", "1", "Zoë 100%", "zoe_", "'; DROP TABLE names; --", "bad\udcffbyte", "nul\0"]
    files = [make.file(name, f"{name}.jpg", covariates={name: name}) for name in names]
    make.add(store, *files)
    assert outcomes(make.add(store, *files)) == ["unchanged"] * len(names)
    assert len(store.subject_ids(names)) == store.subjects().total == len(names)
    assert store.subject("Zoe\u0308 100%").name == "Zoë 100%"
    assert [subject.name for subject in store.subjects("ZOE").subjects] == ["Zoë 100%", "zoe_"]
    assert (store.subjects("%").total, store.subjects("_").total) == (1, 1)
    assert store.subjects(offset=1, limit=2).subjects == store.subjects().subjects[1:3]
    with pytest.raises(InputError, match="no subject is named 'zoe'; names that contain it: Zoë"):
        store.subject("zoe")


@pytest.mark.parametrize("embedding", [np.zeros(32), np.full(32, np.nan), np.ones(31)])
def test_an_unusable_embedding_stores_nothing(file_store, make, embedding):
    with pytest.raises(InputError, match=r"bad\.jpg: its embedding"):
        make.add(file_store, make.file("a"), make.file("b", "bad.jpg", [make.face(embedding)]))
    assert file_store.state().faces == 0


def test_racing_writers_create_one_gallery_and_add_each_file_once(location, make):
    files = [make.file(f"person {n % 7}") for n in range(30)]

    def enrol(_):
        with Store.open_or_create(location, make.pack) as own:
            return [outcome for file in files for outcome in outcomes(make.add(own, file))]

    with ThreadPoolExecutor(4) as threads:
        assert sum(done.count("added") for done in threads.map(enrol, range(4))) == 30
    with Store.open(location) as store:
        assert (store.state().subjects, store.state().faces, len(store.audit())) == (7, 30, 31)


def test_the_audit_log_is_filtered_and_paged(store, make):
    make.crowd(store, 12)
    store.record([Event("search", [1, 12], {"score": np.float32(0.5)}), Event("verify", [2])], "ann", "K-1")
    search, _ = store.audit(case="K-1")
    assert (search.actor, search.subjects, search.details) == ("ann", (1, 12), {"score": 0.5})
    assert [record.action for record in store.audit(subject_id=1)] == ["enroll", "search"]
    assert store.audit(newest_first=True, offset=1, limit=1) == [search] == store.audit(action="search")


def test_a_new_calibration_is_noticed_by_others(store, location, make):
    with Store.open(location) as other:
        assert (other.calibration(), other.state().calibration_id) == (None, None)
        store.set_calibration(b"fitted", pack_fingerprint=make.pack.fingerprint)
        assert other.calibration() == b"fitted"
        assert other.state().calibration_id


def test_another_pack_is_refused(store, location, make):
    other = dataclasses.replace(make.pack, fingerprint="0" * 64)
    with pytest.raises(GalleryError, match="holds faces of the pack toy"):
        Store.open_or_create(location, other)
    with pytest.raises(GalleryError, match="holds faces of the pack toy"):
        store.add([make.file("a")], pack_fingerprint=other.fingerprint)


def test_opening_creates_nothing(location, tmp_path):
    with pytest.raises(GalleryError, match="no such gallery"):
        Store.open(location)
    assert not Store.exists(location)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["empty", "text", "database", "newer"])
def test_what_is_no_gallery_is_left_untouched(tmp_path, make, kind):
    path = tmp_path / "x.vultus"
    if kind == "newer":
        Store.open_or_create(path, make.pack).close()
    if kind in ("empty", "text"):
        path.write_text("" if kind == "empty" else "subject,path\n" * 100)
    else:
        with closing(sqlite3.connect(path)) as other, other:
            other.execute("CREATE TABLE t (x)" if kind == "database" else "UPDATE vultus_format SET version_num = 9999")
    before = path.read_bytes(), sorted(tmp_path.rglob("*"))
    with pytest.raises(GalleryError, match="is newer" if kind == "newer" else "not a vultus gallery"):
        Store.open_or_create(path, make.pack)
    assert (path.read_bytes(), sorted(tmp_path.rglob("*"))) == before


def test_only_the_owner_can_read_any_file(file_store, tmp_path, make):
    make.add(file_store, make.file("a", covariates={"sex": "male"}))
    file_store.index(make.scoring).refresh()
    file_store.labels("sex")
    modes = {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {0o600, 0o700}


def test_the_migrations_build_what_a_new_gallery_has(store):
    with store.database.writing() as connection:
        schema.metadata.drop_all(connection)
        connection.exec_driver_sql(f"DROP TABLE {migrate.VERSION_TABLE}")
        migrate.run_scripts(connection)
        context = MigrationContext.configure(connection, opts={"version_table": migrate.VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []
    assert migrate.is_current(store.database)


def test_creating_a_gallery_does_not_import_alembic(tmp_path):
    script = (
        "import sys; from vultus.gallery.store import Store; from vultus.models.identity import PackIdentity;"
        "Store.open_or_create(sys.argv[1], PackIdentity('a', 'a', 'a', 4)).close();"
        "sys.exit(any(name in sys.modules for name in ('alembic', 'polars', 'scipy', 'faiss')))"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "g.vultus"], check=True)
