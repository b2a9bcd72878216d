import importlib
import subprocess
import sys

import pytest

import vultus


def test_verify_exit_codes(cli, orl, tmp_path):
    (tmp_path / "empty.jpg").touch()
    first = orl["s05"][0]
    same, other = cli("verify", first, orl["s05"][1], "--json"), cli("verify", first, orl["s06"][0])
    assert (same.code, same.json["status"], same.json["match"]) == (0, "ok", True)
    assert same.json["score"] >= same.json["threshold"] and same.json["fmr"] <= 1e-4
    assert other.code == 1 and other.out.startswith("No match")
    bad = cli("verify", first, tmp_path / "empty.jpg", "--json")
    assert (bad.code, bad.json["status"], bad.json["match"]) == (2, "unreadable", None)


@pytest.mark.parametrize(
    "words", [["verify"], ["verify", "a"], ["verify", "a", "b", "--fmr", "5"], ["nonsense"], ["search"]]
)
def test_a_wrong_call_is_one_line(cli, words):
    ran = cli(*words)
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)


def test_a_crash_never_reads_as_no_match(cli, monkeypatch):
    monkeypatch.setattr(importlib.import_module("vultus.workflows.verify"), "verify", lambda *_, **__: 1 / 0)
    assert cli("verify", "a", "b").code == 70


def test_names_cannot_drive_the_terminal(cli, orl, tmp_path):
    cli("enroll", tmp_path / "g.vultus", orl["s05"][0], "--subject", "[red]a[/b]")
    (tmp_path / "\x1b[2J.pgm").write_bytes(orl["s05"][1].read_bytes())
    out = cli("search", tmp_path / "g.vultus", tmp_path / "\x1b[2J.pgm").out
    assert out.count("[red]a[/b]") == 2 and "\x1b" not in out


def test_help_loads_nothing_heavy():
    program = "import sys, vultus.cli.main as m; m.run(['--help']); print({'numpy', 'PIL', 'polars'} & {*sys.modules})"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.endswith("set()\n")


def test_every_public_name_loads_and_is_documented():
    assert [name for name in vultus.__all__ if not getattr(vultus, name).__doc__] == []


@pytest.mark.parametrize("name", ["s.csv", "s.parquet"])
def test_a_full_disk_leaves_the_earlier_table(cli, orl, tmp_path, name):
    folder, table = orl["s05"][0].parent, tmp_path / name
    cli("compare", folder, "-o", table)
    before = table.read_bytes()
    program = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (999, 999)); from vultus.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-B", "-c", program, "compare", folder, "-o", table], capture_output=True, text=True
    )
    assert done.returncode == 2 and name in done.stderr and done.stderr.count("\n") == 1
    assert list(tmp_path.iterdir()) == [table] and table.read_bytes() == before


def test_an_empty_argument_is_not_the_working_folder(cli, orl, tmp_path, monkeypatch):
    monkeypatch.chdir(orl["s05"][0].parent.parent)
    ran = cli("enroll", tmp_path / "g.vultus", "")
    assert ran.code == 2 and "argument 3 is empty" in ran.err
    assert not list(tmp_path.iterdir())
