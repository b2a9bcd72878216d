import os
from pathlib import Path

import pytest

from vultus.gallery.store import Store
from vultus.workflows.gallery_upkeep import check_gallery

HARM = {
    "UPDATE audit_log SET actor = 'someone else' WHERE sequence = 3": "audit record 3 was altered",
    "DELETE FROM audit_log WHERE sequence = 3": "audit records 3 to 3 are missing",
    "DELETE FROM audit_log WHERE sequence > 4": "audit records 5 to 6 are missing",
    "UPDATE gallery SET faces = 9": "9 faces are recorded, but there are 5",
    "UPDATE names SET name = 'someone else' WHERE id = 2": "the name of subject 2 was altered",
    "UPDATE embeddings SET embedding = NULL WHERE id = 2": "faces without an embedding: 1",
    "DELETE FROM faces WHERE id = 2": "embeddings that belong to nobody: 1",
}


@pytest.mark.parametrize(("statement", "problem"), HARM.items())
def test_it_names_what_was_tampered_with(store, make, statement, problem):
    make.crowd(store, 5)
    assert check_gallery(store).ok
    with store.database.writing() as connection:
        connection.exec_driver_sql(statement)
    found = check_gallery(store)
    assert not found.ok
    assert problem in found.problems


def test_it_removes_a_damaged_index(file_store, make):
    make.crowd(file_store, 5)
    file_store.index(make.scoring).refresh()
    assert check_gallery(file_store).repaired == ()
    (codes,) = file_store.database.folder.glob("*.codes")
    codes.write_bytes(os.urandom(codes.stat().st_size))
    found = check_gallery(file_store)
    assert (found.ok, len(found.repaired), codes.exists()) == (True, 1, False)


@pytest.mark.parametrize("harm", ["cut", "overwrite"])
def test_a_damaged_file_is_one_line_and_exit_2(tmp_path, make, cli, harm):
    path = Path(tmp_path / "g.vultus")
    with Store.open_or_create(path, make.pack) as store:
        make.crowd(store, 2000)
    content = path.read_bytes()
    half = len(content) // 2
    path.write_bytes(content[:half] + (b"" if harm == "cut" else b"\xff" * 40960 + content[half + 40960 :]))
    ran = cli("gallery", "check", path)
    assert (ran.code, ran.err.count("\n")) == (2, 1)
    assert "damaged" in ran.err
