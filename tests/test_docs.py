"""The manual against the product: its tutorials run, its links lead somewhere, and it names everything public."""

import re
import shlex
import shutil
from pathlib import Path

import cv2
import numpy as np
import polars as pl
import pytest
import typer
from PIL import Image

import vultus
from benchmarks.clips import write_clip
from tests.pictures import pasted
from vultus.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    """Run a tutorial's commands in order, and return what each printed."""
    monkeypatch.chdir(tmp_path)

    def run(name):
        blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "tutorials" / name).read_text(), re.DOTALL)
        printed = []
        for line in "".join(blocks).splitlines():
            ran = cli(*shlex.split(line)[1:])
            assert ran.code in (0, 3), f"{line}: {ran.err}"
            printed.append(ran.out)
        return printed

    return run


def write_manifest(orl, people):
    """The ages and groups are made up."""
    rows = [
        (str(photo), f"{number:04}", 20 + number + 2 * year, "ab"[number % 2])
        for number, photos in enumerate(list(orl.values())[:people], start=1)
        for year, photo in enumerate(photos[:4])
    ]
    pl.DataFrame(rows, ["path", "subject", "age", "group"], orient="row").write_csv("photos.csv")


def test_the_issuers_tutorial(follow, orl):
    write_manifest(orl, 16)
    shutil.copy(orl["s05"][6], "applicant.jpg")
    shutil.copy(orl["s01"][5], "renewal.jpg")
    _, enrolled, _, applicant, renewal, aging = follow("issuer.md")
    assert "64 added" in enrolled and "Possible duplicates" in applicant and renewal.startswith("Match")
    assert "99%" in aging and pl.read_csv("quality.csv").height == 64


def test_the_examiners_tutorial(follow, orl):
    for subject in ("s05", "s06", "s10", "s11"):
        Path("mugshots", subject).mkdir(parents=True)
        for photo in orl[subject][:3]:
            shutil.copy(photo, Path("mugshots", subject))
    write_clip(Path("cctv.mp4"), (np.asarray(pasted((320, 240), (orl["s10"][5], 60 + x, 40, 1.3))) for x in range(30)))
    Image.open(orl["s10"][6]).save("profile.jpg")
    Image.fromarray(cv2.pencilSketch(cv2.imread(str(orl["s10"][7])), shade_factor=0.03)[0]).save("drawing.png")
    _, _, found, _, audit = follow("examiner.md")
    assert "match: s10" in found and "save_search" in audit
    assert all(name in Path("MP-14.html").read_text() for name in ("s10", "cctv.mp4", "drawing.png"))


def test_the_evaluators_tutorial(follow, orl):
    write_manifest(orl, 10)
    theirs = vultus.compare("photos.csv").scores.with_columns((pl.col("score") * 4000).round())
    columns = "reference_subject", "probe_subject", "score", "elapsed", "reference_group", "probe_group"
    theirs.select(columns).collect().write_csv("vendor.csv")
    *_, fused = follow("evaluator.md")
    assert all(name in Path("report.html").read_text() for name in ("standard/", "classic/", "vendor"))
    assert '"mated": 60' in fused


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_references_name_every_command_and_public_name(cli):
    cli("--help")
    commands, names = ((ROOT / "docs" / page).read_text() for page in ("cli.md", "api.md"))
    assert [name for name in typer.main.get_command(app).commands if f"`{name}" not in commands] == []
    methods = [name for name, value in vars(vultus.Gallery).items() if callable(value) and name[0] != "_"]
    assert [name for name in (*vultus.__all__, *methods) if name not in names] == []
