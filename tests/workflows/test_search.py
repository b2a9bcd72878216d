from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import vultus
from tests.pictures import pasted
from vultus.output import plain

ENROLLED = ("s05", "s06", "s10", "s11", "s12", "s16", "s18", "s22")
STRANGERS = ("s26", "s27", "s34", "s35", "s40")


@pytest.fixture(scope="module")
def path(tmp_path_factory, orl):
    path = tmp_path_factory.mktemp("search") / "g.vultus"
    # From one face to four, so that subjects of each kind meet in a ranking.
    rows = [(str(photo), name) for size, name in enumerate(ENROLLED) for photo in orl[name][: size % 4 + 1]]
    with vultus.Gallery(path) as gallery:
        gallery.enroll(pd.DataFrame(rows, columns=["path", "subject"]))
    return path


@pytest.fixture(scope="module")
def gallery(path):
    with vultus.Gallery(path) as opened:
        yield opened


def test_the_enrolled_are_found_and_strangers_are_unknown(gallery, orl):
    results = list(gallery.search_each([orl[name][6] for name in ENROLLED + STRANGERS]))
    assert [result.match for result in results] == [*ENROLLED, *[None] * len(STRANGERS)]
    for result in results:
        assert sorted(candidate.subject for candidate in result.candidates) == list(ENROLLED)
        assert [candidate.rank for candidate in result.candidates] == list(range(1, 9))
        for candidate in result.candidates:
            assert candidate.fpir == pytest.approx(1 - (1 - candidate.fmr) ** 8, abs=1e-6)
            assert candidate.match == (candidate.fpir <= 0.01)


def test_search_verify_and_compare_give_one_score(gallery, orl, standard):
    enrolled, probe = orl["s05"][0], orl["s05"][6]
    score = gallery.search(probe).candidates[0].score
    assert gallery.verify(probe, "s05").score == pytest.approx(score, abs=1e-5)
    assert vultus.verify(enrolled, probe, pack=standard).score == pytest.approx(score, abs=1e-5)
    assert vultus.compare(enrolled, probe, pack=standard).scores.collect()["score"][0] == pytest.approx(score, abs=1e-5)


def test_paths_bytes_arrays_images_and_embeddings_agree(gallery, orl):
    photo = orl["s10"][7]
    forms = [str(photo), photo.read_bytes(), Image.open(photo), np.asarray(Image.open(photo).convert("RGB"))]
    results = [gallery.search(form) for form in forms]
    results += gallery.search_embeddings(results[0].pieces[0].faces[0].embedding)
    assert {result.match for result in results} == {"s10"}
    assert len({result.candidates[0].score for result in results[:4]}) == 1


def test_four_threads_get_what_one_does(gallery, orl):
    photos = [photo for name in ENROLLED for photo in orl[name][6:9]]
    with ThreadPoolExecutor(4) as pool:
        assert plain(list(pool.map(gallery.search, photos))) == plain([gallery.search(photo) for photo in photos])


def test_a_collection_shows_each_pieces_part_and_survives_a_bad_one(cli, path, orl, tmp_path):
    (tmp_path / "bad.jpg").touch()
    ran = cli("search", path, orl["s05"][6], tmp_path / "bad.jpg", orl["s05"][7], "--json")
    assert (ran.code, ran.json["status"], ran.json["match"]) == (3, "ok", "s05") and "bad.jpg" in ran.err
    best = ran.json["candidates"][0]
    first, second = best["evidence"]
    assert first["score"] == pytest.approx(
        cli("search", path, orl["s05"][6], "--json").json["candidates"][0]["score"], abs=1e-5
    )
    assert second["added"] == pytest.approx(best["score"] - first["score"], abs=1e-5)


def test_files_of_different_people_are_not_pooled_unasked(cli, path, orl):
    photos = [orl["s05"][6], orl["s05"][7], orl["s10"][6]]
    ran = cli("search", path, *photos, "--json")
    assert (ran.code, ran.json["status"], ran.json["candidates"]) == (2, "several_people", [])
    told = cli("search", path, *photos, "--same-person", "--json").json
    assert [piece["other_person"] for piece in told["pieces"]] == [False, False, True] and told["status"] == "ok"


def test_a_manifest_gives_a_probe_for_each_row_or_collection(cli, path, orl, tmp_path):
    rows = [(orl["s05"][6], "a"), (orl["s06"][6], ""), ("gone.jpg", ""), (orl["s05"][7], "a")]
    (tmp_path / "m.csv").write_text("path,collection\n" + "".join(f"{photo},{name}\n" for photo, name in rows))
    ran = cli("search", path, tmp_path / "m.csv", "--json")
    found = [(len(line["probe"]), line["status"], line["match"]) for line in ran.lines]
    assert (ran.code, found) == (3, [(2, "ok", "s05"), (1, "ok", "s06"), (1, "unreadable", None)])


def test_each_person_of_a_group_photo(gallery, orl):
    group = pasted(
        (500, 220), (orl["s11"][6], 20, 20, 1.5), (orl["s26"][0], 180, 20, 1.5), (orl["s06"][6], 340, 20, 1.5)
    )
    assert gallery.search(group).status == "several_faces"
    assert [(one.face, one.match) for one in gallery.search_each(group, all_faces=True)] == [
        (1, "s11"),
        (2, None),
        (3, "s06"),
    ]


@pytest.mark.parametrize("fusion", ["pooled", "max", "sum", "weighted", "highest-rank", "borda"])
def test_every_rule_ranks_but_only_calibrated_ones_decide(cli, path, orl, fusion):
    found = cli("search", path, *orl["s12"][6:8], "--sketch", orl["s12"][8], "--fusion", fusion, "--json").json
    assert found["candidates"][0]["subject"] == "s12"
    assert found["match"] == ("s12" if fusion in ("pooled", "max") else None)


def test_searches_are_audited_without_names(gallery, orl):
    gallery.search(orl["s05"][6], case="C-1", actor="examiner")
    [record] = gallery.store.audit(case="C-1")
    assert (record.action, record.actor, record.subjects[0]) == ("search", "examiner", gallery.store.subject("s05").id)
    assert "s05" not in str(record)


@pytest.mark.parametrize("option", [{"top": 0}, {"fpir": 1}, {"fusion": "best"}, {"tpo": 3}, {"face": 0}])
def test_a_wrong_option_is_refused(gallery, orl, option):
    with pytest.raises(vultus.InputError):
        gallery.search(orl["s05"][6], **option)


@pytest.mark.parametrize("method", ["parts", "corrected"])
def test_rescoring_in_3d_ranks_but_does_not_decide(cli, path, orl, method):
    found = cli("search", path, orl["s11"][6], "--rescore", method, "--json").json
    assert (found["candidates"][0]["subject"], found["match"], found["candidates"][0]["fmr"]) == ("s11", None, None)


def test_a_gallery_of_one_camera_keeps_its_promised_rate(orl, tmp_path):
    """The classic pack scores ORL's strangers far higher than its calibration's."""
    people = list(orl.items())
    with vultus.Gallery(tmp_path / "g.vultus", pack="classic") as gallery:
        gallery.enroll([vultus.Entry(str(one), one, name) for name, photos in people[::2] for one in photos[:2]])
        strangers = list(gallery.search_each([one for _, photos in people[1::2] for one in photos[:3]], fpir=0.1))
        # It has a few hundred pairs of faces, of which about 1% should be listed.
        listed = gallery.dedupe(fmr=0.01).duplicates
    assert len(listed) <= 15
    found = [result for result in strangers if result.candidates]
    assert found[0].margin > 0.05
    assert np.mean([result.match is not None for result in found]) <= 0.2
    assert np.mean([one.candidates[0].score >= one.threshold - one.margin for one in found]) > 0.3


def test_one_person_under_many_names_does_not_raise_the_bar(orl, tmp_path):
    with vultus.Gallery(tmp_path / "g.vultus") as gallery:
        gallery.enroll([vultus.Entry("x", orl["s05"][0], f"alias {number}") for number in range(12)])
        result = gallery.search(orl["s05"][1])
    assert result.margin == 0 and result.match and "more than one" in result.message


def test_many_embeddings_come_back_in_order(gallery, orl):
    embeddings = [gallery.search(orl[name][6]).pieces[0].faces[0].embedding for name in ENROLLED[:7]]
    assert [one.match for one in gallery.search_embeddings(np.array(embeddings * 80), top=1)] == list(ENROLLED[:7]) * 80
