import itertools
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from PIL import Image

import vultus
from vultus.reports.page import number, percent

HOSTILE = '</text></svg><script>alert("$x$")</script> 唱'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href"))]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def scores():
    random = np.random.default_rng(0)
    rows = [
        (
            f"{first}.png",
            f"{second}.png",
            HOSTILE + str(first),
            HOSTILE + str(second),
            random.normal(3 * (first == second)),
        )
        for first, second in itertools.product(range(12), repeat=2)
    ]
    table = pl.DataFrame(rows, ["reference", "probe", "reference_subject", "probe_subject", "score"], orient="row")
    return table.with_columns(group="_" + pl.col("probe_subject").str.slice(0, 30), quality=pl.col("score"))


def test_the_report_is_self_contained_and_names_stay_text(scores, tmp_path):
    for subject in range(12):
        Image.new("L", (300, 400), 20 * subject).save(tmp_path / f"{subject}.png")
    evaluation = vultus.evaluate({HOSTILE: scores, "other": scores}, by="group", photos=tmp_path, bootstrap=20)
    evaluation.save(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert "script" not in page.tags
    assert HOSTILE in page.text
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert page.tags.count("img") == 2 * 2 * 16
    assert (
        page.text.index("Findings") < page.text.index("DET") < page.text.index("CMC") < page.text.index("worst pairs")
    )


def test_a_report_without_photos_still_lists_the_worst_pairs(scores, tmp_path):
    (tmp_path / "3.png").write_text("damaged")
    vultus.evaluate(scores, photos=tmp_path, bootstrap=0).save(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert (page.tags.count("img"), page.text.count(".png")) == (0, 32)


def test_numbers_in_words():
    assert [percent(share) for share in (1e-6, 0.12345, 0.99962, 1, np.nan)] == [
        "0.0001%",
        "12.3%",
        "99.962%",
        "100%",
        "–",
    ]
    assert [number(value) for value in (0, 1200, -0.012345)] == ["0", "1,200", "-0.0123"]
