"""Galleries written by scripts/fixture_gallery.py, one for each released format. They are never rewritten."""

import shutil
from datetime import date
from pathlib import Path

import pytest

import vultus
from scripts.fixture_gallery import portraits
from vultus.workflows import cases, study_results, tokens
from vultus.workflows.gallery_upkeep import check_gallery, show_subject


@pytest.mark.parametrize("name", ["format-1.vultus"])
def test_it_opens_whole_and_still_works(name, tmp_path):
    with vultus.Gallery(shutil.copy(Path(__file__).with_name(name), tmp_path)) as gallery:
        store = gallery.store
        assert check_gallery(store).problems == ()
        assert [(one.name, one.faces) for one in store.subjects().subjects] == [
            ("Eileen Collins", 2),
            ("Grace Hopper", 1),
        ]
        (hopper,) = show_subject(store, "Grace Hopper").faces
        assert (hopper.file, hopper.taken, hopper.covariates) == ("hopper.png", date(1984, 2, 9), {"service": "Navy"})
        assert store.faces([1])[1].assessment == {"note": "made up"}
        assert store.state().calibration_id
        for subject, pixels in portraits().items():
            assert gallery.search(pixels[4:, 4:]).match == subject
        assert "Grace Hopper" in cases.case_report(store, "case 1")
        assert [results.study.name for results in study_results.list_studies(store)] == ["study 1"]
        assert [token.name for token in tokens.list_tokens(store)] == ["token 1"]
        assert gallery.enroll(portraits()["Grace Hopper"][::-1], subject="new").files[0].face_ids == (5,)
