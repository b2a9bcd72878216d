import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.crashing_writers import aftermath, kill_writers
from vultus.errors import GalleryError
from vultus.gallery.store import Store

FILL_THE_DISK = """
import pathlib, resource, sys
from benchmarks.crashing_writers import write_until_killed
from vultus.errors import GalleryError
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[3]),) * 2)
try:
    write_until_killed(sys.argv[1], pathlib.Path(sys.argv[2]))
except GalleryError as error:
    print(error)
"""


def assert_whole(found):
    assert found.enrolments > 0
    assert (found.lost, found.half_written, found.not_found, found.came_back, found.problems) == (0, 0, 0, 0, ())


def fill_the_disk(folder, limit):
    command = [sys.executable, "-B", "-c", FILL_THE_DISK, folder / "g.vultus", folder / "log", str(limit)]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True).stdout


def test_killed_writers_lose_nothing_they_acknowledged(location, tmp_path):
    assert_whole(kill_writers(location, tmp_path / "log", kills=6))


def test_a_full_disk_is_one_line_and_loses_nothing(tmp_path):
    said = fill_the_disk(tmp_path, 1_500_000)
    assert ("full" in said, said.count("\n")) == (True, 1)
    assert_whole(aftermath(str(tmp_path / "g.vultus"), tmp_path / "log"))


def test_a_disk_too_full_to_create_a_gallery_is_left_clean(tmp_path):
    assert "full" in fill_the_disk(tmp_path, 20_000)
    assert [path.name for path in tmp_path.iterdir()] == ["log"]


def test_a_lost_server_is_a_clear_error_and_the_job_can_be_run_again(postgres_server, postgres_url, make):
    files = [make.file("a"), make.file("b")]
    with Store.open_or_create(postgres_url, make.pack) as store:
        make.add(store, files[0])
        postgres_server.stop()
        try:
            with pytest.raises(GalleryError, match="can be run again") as raised:
                make.add(store, *files)
        finally:
            postgres_server.start()
        assert "\n" not in str(raised.value)
        assert [added.outcome for added in make.add(store, *files)] == ["unchanged", "added"]


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://vultus:hunter2@/absent?host={}",
        "postgres://vultus@/absent?host={}&password=hunter2",
        "postgresql:/vultus:hunter2@/absent?host={}",
        "postgresql://vultus:x@hunter2@/absent?host={}",
        "postgresql://vultus:hunter2/absent?host={}",
        "postgresqll://vultus:hunter2@/absent?host={}",
    ],
)
def test_a_password_is_never_printed(postgres_server, cli, form):
    ran = cli("gallery", "list", form.format(postgres_server.folder))
    assert (ran.code, ran.err.count("\n")) == (2, 1)
    assert "hunter2" not in ran.err + ran.out
