import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from vultus.errors import GalleryError, InputError
from vultus.gallery import purging
from vultus.gallery.scan import quantise
from vultus.gallery.schema_casework import distinct_subjects
from vultus.gallery.store import Store
from vultus.workflows.gallery_upkeep import check_gallery


def everything_on_disk(folder):
    return b"".join(path.read_bytes() for path in Path(folder).rglob("*") if path.is_file())


def traces(file, make):
    """Byte strings that only this enrolment can have put on disk."""
    found = [file.subject.encode(), file.source.name.encode(), bytes.fromhex(file.source.sha256)]
    found += [value.encode() for value in file.source.covariates.values()]
    for face in file.faces:
        codes = quantise(make.scoring.templates(face.embedding[None])).codes
        found += [face.embedding.tobytes()[:16], codes.tobytes(), face.crop.jpeg[:16], face.crop.jpeg[-16:]]
    return found


def person(make, number):
    face = make.face(crop_bytes=int(make.random.integers(50, 6000)))
    name = make.random.bytes(int(make.random.integers(8, 60))).hex()
    return make.file(name, faces=[face], covariates={"passport": f"p{number:09}x"})


def test_no_byte_is_left_after_much_coming_and_going(file_store, tmp_path, make):
    people = [person(make, number) for number in range(400)]
    for added, file in zip(make.add(file_store, *people), people, strict=True):
        if added.subject_id % 3 == 0:
            file_store.attach_assessment(added.face_ids[0], {"note": file.source.name})
    make.add(file_store, *(make.file(p.subject, p.source.name, [], covariates={"a": "b" * 90}) for p in people[::2]))
    with Store.open(file_store.location) as reader:
        reader.index(make.scoring).refresh()
        reader.labels("passport")
        before = everything_on_disk(tmp_path)
        assert all(trace in before for file in people[:5] for trace in traces(file, make))
        order = make.random.permutation(len(people))
        for place in order[:200]:
            file_store.erase_subject(people[place].subject)
        after = everything_on_disk(tmp_path)
        assert len(reader.labels("passport").values) == 200
    assert not [trace for place in order[:200] for trace in traces(people[place], make) if trace in after]
    assert all(trace in after for place in order[200:205] for trace in traces(people[place], make))
    # A second copy would show that SQLite had moved a row, and a later erasure would miss it.
    assert {after.count(people[place].faces[0].embedding.tobytes()[:16]) for place in order[200:]} == {1}
    assert check_gallery(file_store).problems == ()


def test_one_face_goes_and_the_last_takes_the_subject_along(store, make):
    (clip,) = make.add(store, make.file("a", faces=[make.face(), make.face()]))
    first, second = (store.erase_face(face_id, case="K-2") for face_id in clip.face_ids)
    assert (first.subject_gone, second.subject_gone) == (False, True)
    assert (store.state().subjects, store.state().faces, store.names([clip.subject_id])) == (0, 0, {})
    assert [record.action for record in store.audit(case="K-2")] == ["erase", "erase"]
    with pytest.raises(InputError, match="there is no face"):
        store.erase_face(clip.face_ids[0])
    (again,) = make.add(store, make.file("a"))
    assert again.subject_id > clip.subject_id
    assert min(again.face_ids) > max(clip.face_ids)
    assert check_gallery(store).ok


def test_it_waits_for_a_reader_of_the_old_state(file_store, tmp_path, make):
    file = person(make, 1)
    make.add(file_store, file)
    with closing(sqlite3.connect(file_store.location, check_same_thread=False)) as reader:
        reader.executescript("BEGIN; SELECT * FROM names")
        threading.Timer(0.4, reader.rollback).start()
        file_store.erase_subject(file.subject)
        assert file.subject.encode() not in everything_on_disk(tmp_path)


def test_an_erasure_that_could_not_finish_says_so_and_is_finished_later(file_store, tmp_path, make, monkeypatch):
    file = person(make, 1)
    make.add(file_store, file)
    monkeypatch.setattr(purging, "PATIENCE_SECONDS", 0)
    with closing(sqlite3.connect(file_store.location)) as reader:
        reader.executescript("BEGIN; SELECT * FROM names")
        with pytest.raises(GalleryError, match="its bytes are still in the files"):
            file_store.erase_subject(file.subject)
    assert file.subject.encode() in everything_on_disk(tmp_path)
    with Store.open(file_store.location):
        assert not [trace for trace in traces(file, make) if trace in everything_on_disk(tmp_path)]


def test_a_merge_keeps_each_file_once_and_erases_a_name(store, tmp_path, make):
    files = [make.file("kept", "same.jpg"), make.file("absorbed", "same.jpg"), make.file("absorbed"), make.file("c")]
    make.add(store, *files)
    with store.database.writing() as connection:
        connection.execute(distinct_subjects.insert(), [{"first_id": n, "second_id": 3} for n in (1, 2)])
    assert store.merge("kept", "absorbed", actor="ann").faces == 2
    np.testing.assert_array_equal(store.arrays_of([1]).embeddings, [files[n].faces[0].embedding for n in (0, 2)])
    assert (store.audit()[-1].action, store.audit()[-1].subjects) == ("merge", (1, 2))
    assert b"absorbed" not in everything_on_disk(tmp_path)
    with store.database.reading() as connection:
        assert connection.execute(distinct_subjects.select()).all() == [(1, 3)]
    assert check_gallery(store).ok
    with pytest.raises(InputError, match="itself"):
        store.merge("kept", "kept")
