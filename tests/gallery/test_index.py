import dataclasses
import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pytest

from vultus.errors import GalleryError
from vultus.gallery import vector_index
from vultus.gallery.store import Store


def assert_exact(store, scoring, embeddings, probes, k, alive=None, **options):
    """Compare with every score worked out in full. Face ids count from 1."""
    asked = scoring.templates(np.float32(probes))
    scores = asked.against(scoring.templates(embeddings))
    if alive is not None:
        scores[~alive & (scores < options.get("unless_from", np.inf))] = -np.inf
    best = np.argsort(-scores, axis=1)[:, :k]
    hits = store.index(scoring).search(asked, k, **options)
    np.testing.assert_allclose(hits.scores, np.take_along_axis(scores, best, axis=1), atol=1e-5)
    np.testing.assert_allclose(hits.scores, np.take_along_axis(scores, hits.face_ids - 1, axis=1), atol=1e-5)
    listed = store.index(scoring).owners_of_best(asked, k, **options)
    assert all(set(exact) <= set(owners) for exact, owners in zip(hits.subject_ids, listed, strict=True))


def test_it_finds_the_exact_best(store, make):
    embeddings = make.crowd(store, 1500)
    for count, k in [(1, 10), (3, 1), (300, 5), (2, 700), (1, 5000)]:
        assert_exact(store, make.scoring, embeddings, make.random.standard_normal((count, 32)), k)
    second = dataclasses.replace(make.scoring, digest="second", weight=-1.0)
    assert_exact(store, second, embeddings, embeddings[:4], 9)


@pytest.mark.parametrize("every", [2, 50])
def test_excluded_subjects_show_only_if_they_score_high_enough(store, make, every):
    embeddings = make.crowd(store, 1500)
    excluded = np.arange(1502) % every > 0
    for count, options in itertools.product((1, 200), ({}, {"unless_from": 0.25})):
        assert_exact(
            store, make.scoring, embeddings, embeddings[:count], 9, ~excluded[1:-1], excluded=excluded, **options
        )


def test_scores_closer_than_the_rounding_are_still_in_order(file_store, make):
    embeddings = np.float32(make.random.standard_normal(32) + 0.02 * make.random.standard_normal((150, 32)))
    make.add(file_store, *(make.file("a", faces=[make.face(embedding)]) for embedding in embeddings))
    assert_exact(file_store, make.scoring, embeddings, embeddings[:20], 3)


def test_short_rows_are_padded(store, make):
    probes = make.scoring.templates(np.ones((2, 32), np.float32))
    assert store.index(make.scoring).search(probes, 5).scores.shape == (2, 0)
    make.crowd(store, 3)
    hits = store.index(make.scoring).search(probes, 5, excluded=np.array([True, True, False, True]))
    assert hits.subject_ids.tolist() == [[2, 0, 0]] * 2
    assert np.isneginf(hits.scores[:, 1:]).all()
    assert not store.index(make.scoring).search(probes, 5, excluded=np.array([True])).face_ids.any()


def test_it_follows_another_writer(store, location, make):
    embeddings = make.crowd(store, 40)
    assert_exact(store, make.scoring, embeddings, embeddings, 3)
    with Store.open(location) as other:
        embeddings = np.vstack([embeddings, make.crowd(other, 10, "new")])
        other.erase_subject("person 4")
        other.merge("person 0", "person 1")
        assert_exact(store, make.scoring, embeddings, embeddings, 49, np.arange(50) != 4)
        other.set_calibration(b"drops every index", pack_fingerprint=make.pack.fingerprint)
    assert_exact(
        store, make.scoring, embeddings, embeddings, 2, np.arange(50) < 2, excluded=np.array([True, False, True])
    )


def test_threads_get_the_same_hits(store, make):
    probes = make.scoring.templates(make.crowd(store, 200))
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda n: store.index(make.scoring).search(probes[[n]], 1), range(40)))
    assert [hits.face_ids.item() for hits in found] == list(range(1, 41))


def test_another_packs_calibration_is_refused(file_store, make):
    with pytest.raises(GalleryError, match="holds faces of the pack"):
        file_store.index(dataclasses.replace(make.scoring, pack_fingerprint="other"))


@pytest.mark.parametrize("suffix", ["codes", "offsets", "header"])
@pytest.mark.parametrize("harm", ["remove", "cut", "overwrite"])
def test_a_damaged_index_is_built_again(file_store, make, suffix, harm):
    embeddings = make.crowd(file_store, 60)
    file_store.index(make.scoring).refresh()
    (path,) = file_store.database.folder.glob(f"*.{suffix}")
    content = path.read_bytes()
    path.unlink()
    if harm != "remove":
        path.write_bytes(content[:100] + (b"" if harm == "cut" else bytes(len(content) - 100)))
    with Store.open(file_store.location) as other:
        assert_exact(other, make.scoring, embeddings, embeddings, 2)
    assert_exact(file_store, make.scoring, embeddings, embeddings, 2)


def test_the_index_of_a_restored_gallery_is_not_trusted(tmp_path, make):
    path = tmp_path / "g.vultus"
    Store.open_or_create(path, make.pack).close()
    shutil.copy(path, tmp_path / "backup")
    for _ in range(2):
        shutil.copy(tmp_path / "backup", path)
        with Store.open(path) as store:
            embeddings = make.crowd(store, 300)
            make.add(store, make.file("person 0", faces=[]))
            assert_exact(store, make.scoring, embeddings, embeddings[:9], 1)


def test_labels_follow_changes(store, location, make):
    def recorded():
        labels = store.labels("sex")
        return [(subject, labels.values[code]) for subject, code in zip(labels.subject_ids, labels.codes, strict=True)]

    assert recorded() == []
    make.add(
        store,
        make.file("a", "a.jpg", covariates={"sex": "Male "}, age=30, taken=date(2001, 2, 3)),
        make.file("b", "b.jpg", covariates={"town": "Leeds"}, age=0),
        make.file("c", "c.jpg", covariates={"sex": "MALE"}),
    )
    assert recorded() == [(1, "male"), (3, "male")]
    assert store.labels("sex") is store.labels("sex")
    assert store.label_columns() == ["sex", "town"]
    ages = store.ages()
    assert (ages.ages.tolist(), ages.taken.tolist()) == ([30, 0], [date(2001, 2, 3), None])
    with Store.open(location) as other:
        make.add(other, make.file("b", "b.jpg", [], covariates={"sex": "female"}))
        other.erase_subject("a")
        other.merge("b", "c")
    assert recorded() == [(2, "female"), (2, "male")]
    assert store.ages().subject_ids.tolist() == [2]


def test_a_large_postgresql_gallery_is_searched_through_its_graph(postgres_url, make, monkeypatch):
    monkeypatch.setattr(vector_index, "GRAPH_FROM", 500)
    with Store.open_or_create(postgres_url, make.pack) as store:
        embeddings = make.crowd(store, 600)
        store.index(make.scoring).refresh()
        embeddings = np.vstack([embeddings, make.crowd(store, 20, "new")])
        store.erase_subject("person 0")
        assert_exact(store, make.scoring, embeddings, embeddings[::10], 3, np.arange(620) > 0)
        with store.database.connected() as connection:
            connection.exec_driver_sql("SELECT pg_stat_force_next_flush()")
        with store.database.connected() as connection:
            scans = "SELECT idx_scan FROM pg_stat_user_indexes WHERE right(indexrelname, 6) = '_graph'"
            assert connection.exec_driver_sql(scans).scalar() >= 62
