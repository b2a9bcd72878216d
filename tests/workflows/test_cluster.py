import os
import signal

import pytest
from distributed import LocalCluster

import vultus
from vultus.workflows import cluster as cluster_module


def local_cluster(workers):
    return LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def test_a_worker_killed_midway_changes_nothing(orl, tmp_path, standard):
    entries = [vultus.Entry(str(photo), photo, name) for name, photos in orl.items() for photo in photos]
    with local_cluster(2) as cluster, vultus.Gallery(tmp_path / "g.vultus") as gallery:

        def kill_one(step, done, total):
            if (step, done) == ("Reading faces", 20):
                os.kill(cluster.workers[0].pid, signal.SIGKILL)

        result = gallery.enroll(entries, scheduler=cluster.scheduler_address, progress=kill_one)
        assert (result.added, result.faces) == (len(entries), len(entries))
        spread = vultus.compare(entries[:20], pack=standard, scheduler=cluster.scheduler_address).scores.collect()
    assert spread.equals(vultus.compare(entries[:20], pack=standard).scores.collect())


def test_a_cluster_without_workers_or_scheduler_is_an_error(orl, monkeypatch):
    monkeypatch.setattr(cluster_module, "PATIENCE_SECONDS", 1.0)
    with local_cluster(0) as cluster:
        address = cluster.scheduler_address
        with pytest.raises(vultus.Error, match="no workers"):
            vultus.compare(orl["s05"], scheduler=address)
    with pytest.raises(vultus.Error, match="no Dask scheduler"):
        vultus.compare(orl["s05"], scheduler=address)
