import itertools
import os
import signal
from contextlib import closing

import numpy as np
import pytest

from vultus.evaluation.rates import ErrorCurve
from vultus.gallery.schema_casework import distinct_subjects
from vultus.gallery.store import Store
from vultus.matching.calibration import Calibration
from vultus.workflows.gallery_dedupe import find_duplicates
from vultus.workflows.gallery_rates import error_rates
from vultus.workflows.session import Session


@pytest.fixture
def filled(tmp_path, standard, make):
    """Enrol (subject, embedding) pairs under the real pack and calibration."""
    path = tmp_path / "g.vultus"
    with Store.open_or_create(path, standard.identity) as store, closing(Session(path)) as session:

        def fill(names, embeddings):
            faces = [[make.face(embedding, crop_bytes=0)] for embedding in embeddings]
            files = [make.file(str(name), faces=face) for name, face in zip(names, faces, strict=True)]
            store.add(files, pack_fingerprint=standard.fingerprint)
            return session.bound()

        yield fill


def people(make, subjects, faces, noise):
    """Return each face's subject and embedding, in no order."""
    owners = make.random.integers(subjects, size=faces)
    centres = make.random.standard_normal((subjects, 128))
    return owners, np.float32(centres[owners] + noise * make.random.standard_normal((faces, 128)))


def all_scores(bound, embeddings):
    templates = bound.calibration.templates(embeddings)
    first, second = np.triu_indices(len(embeddings), 1)
    return first, second, templates.against(templates)[first, second]


def test_dedupe_lists_exactly_the_best_pairs_of_subjects(filled, make):
    owners, embeddings = people(make, 1500, 2300, 0.5)
    bound = filled(owners, embeddings)
    first, second, scores = all_scores(bound, embeddings)
    expected = {}
    strangers = np.flatnonzero((owners[first] != owners[second]) & (scores > np.quantile(scores, 0.998)))
    for place in strangers[np.argsort(-scores[strangers])]:
        expected.setdefault(frozenset(map(str, owners[[first[place], second[place]]])), scores[place])
    found = find_duplicates(bound, fmr=0.5, top=200)
    assert found.truncated
    assert {frozenset((pair.first, pair.second)) for pair in found.duplicates} == set(itertools.islice(expected, 200))
    np.testing.assert_allclose([pair.score for pair in found.duplicates], list(expected.values())[:200], atol=1e-5)


def test_dedupe_tells_a_second_name_from_a_misfiled_photo(filled, make):
    centres = make.random.standard_normal((3, 128))
    filing = [("ann", 0), ("ann", 0), ("anne", 0), ("bob", 1), ("bob", 1), ("cy", 2), ("cy", 1), ("cy", 2), ("cy", 2)]
    bound = filled(
        [name for name, _ in filing], [centres[n] + 0.3 * make.random.standard_normal(128) for _, n in filing]
    )
    found = find_duplicates(bound, fmr=1e-6)
    pairs = {(pair.first, pair.second): pair for pair in found.duplicates}
    assert set(pairs) == {("ann", "anne"), ("bob", "cy")}
    assert pairs["ann", "anne"].typical_score > pairs["bob", "cy"].typical_score + 0.5
    assert pairs["bob", "cy"].second_face == 7
    assert [(mixed.subject, mixed.odd_faces) for mixed in found.mixed] == [("cy", (7,))]
    with bound.store.database.writing() as connection:
        connection.execute(distinct_subjects.insert().values(first_id=2, second_id=1))
    assert [pair.first for pair in find_duplicates(bound, fmr=1e-6).duplicates] == ["bob"]


@pytest.mark.parametrize("faces", [0, 1, 3])
def test_dedupe_needs_neither_faces_nor_a_calibration(filled, make, faces):
    bound = filled(range(faces), make.random.standard_normal((faces, 128)))
    with closing(Session(bound.store.location, calibration=Calibration.cosine(bound.pack.fingerprint))) as session:
        assert len(find_duplicates(session.bound()).duplicates) == faces * (faces - 1) // 2


def test_rates_agree_with_the_scores_written_down(filled, make):
    owners, embeddings = people(make, 500, 2300, 1.6)
    bound = filled(owners, embeddings)
    first, second, scores = all_scores(bound, embeddings)
    mated = owners[first] == owners[second]
    curve = ErrorCurve.of(scores[mated], scores[~mated])
    found = error_rates(bound)
    assert (found.mated, found.non_mated) == (mated.sum(), (~mated).sum())
    assert found.eer == pytest.approx(curve.eer(), abs=3e-4)
    assert list(found.fnmr_at_fmr) == [1e-2, 1e-3, 1e-4, 1e-5, 1e-6]
    for fmr, fnmr in found.fnmr_at_fmr.items():
        assert fnmr == pytest.approx(curve.fnmr(curve.threshold_at_fmr(fmr)), abs=1e-3)
    for point in found.operating_points:
        assert point.false_matches == pytest.approx(curve.false_matches(point.threshold), abs=1)
        assert point.fnmr == pytest.approx(curve.fnmr(point.threshold), abs=2e-4)


def test_a_cluster_that_loses_a_worker_gives_the_same_answer(filled, make, tmp_path):
    from distributed import LocalCluster

    bound = filled(*people(make, 4000, 5000, 0.5))
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path), "silence_logs": 50}
    with LocalCluster(
        n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **options
    ) as cluster:

        def kill_a_worker(step, done, total):
            if (step, done) == ("Comparing", 2):
                os.kill(cluster.workers[0].pid, signal.SIGKILL)

        address = cluster.scheduler_address
        spread = find_duplicates(bound, fmr=0.5, top=50, scheduler=address, progress=kill_a_worker)
    assert spread == find_duplicates(bound, fmr=0.5, top=50)
