"""Cases through the workflows, the REST API and the command line."""

import hashlib

import pytest

from vultus.casework.register import Conflict, NotFound
from vultus.tables.entry import Entry
from vultus.workflows import cases
from vultus.workflows.examining import examine, save_to_case
from vultus.workflows.gallery_upkeep import check_gallery


def opened(gallery, reference, photo):
    bound = gallery.session.bound()
    found = examine(bound, [Entry(f"probe-of-{reference}.pgm", photo.read_bytes())], [None], actor="eve")
    return cases.show_case(gallery.store, save_to_case(bound, found, reference)).searches[-1]


def review(gallery, reference, lead, examiner, decision, note=""):
    case = cases.review_candidate(gallery.store, reference, lead.id, examiner=examiner, decision=decision, note=note)
    return case.searches[0].leads[lead.rank - 1]


def on_disk(gallery, folder):
    """Return every byte of the gallery's files, which must be closed before they are read."""
    gallery.close()
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


def test_a_decision_is_sealed_everywhere_until_the_second(site, people, known):
    eve, ada = site.client("eve"), site.client("ada")
    files = {"file": ("a.pgm", people[known[0]][2].read_bytes())}
    case = eve.post("/api/search", files=files, data={"save": "true", "case": "K"}).headers["location"]
    lead = eve.get(case).json()["searches"][0]["leads"][0]["id"]
    eve.post(f"{case}/reviews", data={"candidate": lead, "decision": "inconclusive", "note": "telltale"})
    for path in (case, f"{case}/report", "/api/cases", "/api/audit"):
        assert "telltale" not in ada.get(path).text
        assert "inconclusive" not in ada.get(path).text.lower()
    assert "telltale" in eve.get(f"{case}/report").text
    after = ada.post(f"{case}/reviews", data={"candidate": lead, "decision": "same"}).json()["searches"][0]["leads"][0]
    assert (after["standing"], after["reviews"][0]["note"]) == ("disputed", "telltale")
    assert ada.get("/api/cases").json()["cases"][0]["disputed"] == 1


def test_decisions_are_final_and_a_third_is_not_blind(gallery, people, known):
    lead = opened(gallery, "A", people[known[0]][2]).leads[0]
    opened(gallery, "B", people[known[1]][2])
    assert review(gallery, "A", lead, "eve", "same").standing == "decided"
    with pytest.raises(Conflict):
        review(gallery, "A", lead, "eve", "different")
    with pytest.raises(NotFound):
        review(gallery, "B", lead, "finn", "same")
    assert review(gallery, "A", lead, "finn", "same").standing == "confirmed"
    assert [one.blind for one in review(gallery, "A", lead, "gus", "different").reviews] == [True, True, False]


def test_the_report_says_what_was_compared_and_how(gallery, people, known, cli, tmp_path):
    photos = people[known[0]]
    search = opened(gallery, "A/7", photos[2])
    review(gallery, "A/7", search.leads[0], "eve", "same", "Ears agree")
    ran = cli("case", "show", gallery.store.location, "A/7", "--report", tmp_path / "case.html")
    assert "eve: same" in ran.out
    report, hashes = (tmp_path / "case.html").read_text(), [hashlib.sha256(p.read_bytes()).hexdigest() for p in photos]
    threshold = f"{gallery.search(photos[2]).threshold:.4f}"
    for fact in (hashes[2], gallery.pack.fingerprint, gallery.calibration.digest, threshold, "Ears agree"):
        assert fact in report
    assert hashes[0] in report or hashes[1] in report
    assert cli("case", "list", gallery.store.location, "--json").json["cases"][0]["awaiting"] == 1


def test_erasure_takes_the_probes_that_show_the_subject_and_leaves_the_others(gallery, people, known, tmp_path):
    erased = known[0]
    matched = opened(gallery, "matched", people[erased][2])
    excluded = opened(gallery, "excluded", people[erased][3])
    review(gallery, "excluded", excluded.leads[0], "eve", "different", "note on the erased")
    seen = opened(gallery, "seen", people[known[1]][2])
    review(gallery, "seen", next(lead for lead in seen.leads if lead.subject == erased), "eve", "same")
    review(gallery, "seen", seen.leads[0], "eve", "different", "note in their search")
    other = opened(gallery, "other", people[known[2]][2])
    review(gallery, "other", other.leads[0], "eve", "same", "note that stays")

    gallery.store.erase_subject(erased)
    for reference, kept in ("matched", False), ("excluded", True), ("seen", False), ("other", True):
        (search,) = cases.show_case(gallery.store, reference).searches
        assert (search.probes[0] is not None) == kept
        assert [(lead.picture, lead.strength, lead.reviews) for lead in search.leads if not lead.subject] == [
            (None, None, ())
        ]
        assert "Erased from the gallery" in cases.case_report(gallery.store, reference)
    assert not check_gallery(gallery.store).problems
    stored = on_disk(gallery, tmp_path)
    for gone in (b"probe-of-matched", b"probe-of-seen", b"note on the erased", b"note in their search"):
        assert gone not in stored
    assert matched.probes[0].picture.jpeg[-200:] not in stored
    assert b"note that stays" in stored and b"probe-of-other" in stored


def test_erasure_reaches_a_search_made_before_the_enrolment(gallery, stranger):
    opened(gallery, "unknown", stranger[0])
    gallery.enroll(stranger[0], subject="found")
    gallery.store.erase_subject("found")
    assert cases.show_case(gallery.store, "unknown").searches[0].probes == (None,)


def test_a_merge_keeps_the_case(gallery, people, known):
    opened(gallery, "A", people[known[0]][2])
    gallery.store.merge(known[1], known[0])
    (search,) = cases.show_case(gallery.store, "A").searches
    assert (search.leads[0].subject, search.probes[0].name) == (known[1], "probe-of-A.pgm")


def test_deleting_a_case_erases_it(gallery, people, known, cli, tmp_path):
    review(gallery, "A", opened(gallery, "A", people[known[0]][2]).leads[0], "eve", "same", "telltale")
    first = cases.show_case(gallery.store, "A").id
    assert cli("case", "delete", gallery.store.location, "A", "--yes").code == 0
    opened(gallery, "B", people[known[1]][2])
    with pytest.raises(NotFound):
        cases.show_case(gallery.store, first)
    stored = on_disk(gallery, tmp_path)
    assert b"telltale" not in stored and b"probe-of-A" not in stored
