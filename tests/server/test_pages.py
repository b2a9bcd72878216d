"""Each flow of the web app, in Chromium."""

import hashlib
import io
import re
import zipfile

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from benchmarks.clips import write_clip
from tests.pictures import pasted
from vultus.casework.study_design import TUTORIAL
from vultus.tables.entry import Entry

HOSTILE = '<script>alert(1)</script><img src=x onerror="alert(2)">'


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def shows(page, text):
    expect(page.get_by_text(text).locator("visible=true").first).to_be_visible()


def search(page, *files):
    page.set_input_files("#files", list(files))
    press(page, "Search")


def leads_with(page, name):
    expect(page.locator(".lead.match h3 a")).to_have_text([name])


@pytest.fixture
def couple(people, known):
    return pasted((400, 200), (people[known[0]][2], 40, 40, 1.2), (people[known[1]][2], 250, 40, 1.2))


def test_signing_in_and_out(visit, site):
    page = visit(None, "/cases")
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    shows(page, "unknown or revoked")
    page.get_by_label("Token").fill(site.secrets["eve"])
    page.keyboard.press("Enter")
    shows(page, "No cases yet")
    page.goto("/audit")
    shows(page, "needs the role admin")
    press(page, "Sign out")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_choosing_a_face_placing_eyes_and_filtering(visit, site, couple, known, tmp_path):
    couple.save(tmp_path / "couple.tiff")
    page = visit("eve", "/search")
    assert "token" not in page.url
    search(page, tmp_path / "couple.tiff")
    press(page, "Face 2")
    leads_with(page, known[1])
    shows(page, re.compile(r"1 in .* searches of this gallery for a stranger finds so high a score"))

    press(page, "Place eyes")
    stage = page.locator("#eyes .stage")
    expect(stage.locator("img")).to_have_js_property("naturalWidth", 400)
    zoom = stage.bounding_box()["width"] / 400
    for x, y in site.gallery.search(couple, face=1).pieces[0].faces[0].landmarks[:2].tolist():
        stage.click(position={"x": x * zoom, "y": y * zoom})
    press(page, "Use these eyes")
    leads_with(page, known[0])

    page.get_by_text("Filters and threshold").click()
    page.get_by_label("Group").select_option("b")
    expect(page.locator(".lead")).to_have_count(0)
    press(page, "Search")
    shows(page, "Outside the filter")
    expect(page.locator(".lead:not(.match)")).to_have_count(4)


def test_a_clip_a_sketch_and_a_bad_file_together(visit, couple, people, known, tmp_path):
    clip = write_clip(tmp_path / "door.mp4", [np.asarray(couple)] * 12, rate=10)
    (tmp_path / "notes.jpg").write_text("no picture")
    page = visit("eve", "/search")
    page.set_input_files("#files", [clip, people[known[0]][3], tmp_path / "notes.jpg"])
    page.get_by_label("Sketch", exact=True).nth(1).check()
    press(page, "Search")
    shows(page, "notes.jpg: not a photo")
    page.get_by_role("button", name=re.compile(r"Face 1.* s")).click()
    shows(page, re.compile(r"door.mp4: -?\d\.\d{3} "))
    leads_with(page, known[0])
    page.get_by_label("Case reference").fill("door")
    press(page, "Save to case")
    for kind in ("Video at", "Sketch", "Not used"):
        expect(page.locator(".probes", has_text=kind)).to_have_count(1)


def test_files_of_different_people_are_questioned(visit, people, known):
    page = visit("eve", "/search")
    search(page, people[known[0]][2], people[known[0]][3], people[known[4]][2])
    shows(page, "seem to show different people")
    press(page, "They are one person")
    expect(page.locator(".lead")).to_have_count(len(known))


def test_comparing_by_keyboard_with_linked_zoom_and_corrected_views(visit, people, known):
    page = visit("eve", "/search")
    search(page, people[known[0]][2])
    press(page, "Compare")
    for key in ("+", "+", "ArrowLeft"):
        page.keyboard.press(key)
    images = page.locator(".pane img")
    left, right = images.evaluate_all("images => images.map((image) => image.style.transform)")
    assert left == right and re.match(r"scale\(1.5\d+\) translate\(6.4\d*%, 0%\)", left)
    expect(page.locator(".side").last.locator(".strip button")).to_have_count(2)
    page.get_by_label("Pose-corrected view").check()
    expect(page.get_by_text("Rendered from a 3D model")).to_have_count(2)
    expect(images.last).to_have_attribute("src", re.compile("^blob:"))
    press(page, "Next")
    shows(page, "Candidate 2")
    page.keyboard.press("Escape")
    expect(page.locator("#compare")).to_be_hidden()


def decide(page, decision, note=""):
    page.get_by_label(decision).first.check()
    page.get_by_label("Note").first.fill(note)
    press(page, "Record")


def test_a_blind_second_review_and_the_report(visit, site, people, known):
    photo = people[known[0]][2]
    first = visit("eve", "/search")
    search(first, photo)
    first.get_by_label("Case reference").fill("MP-7")
    press(first, "Save to case")
    decide(first, "Same person", "A scar through the left brow")
    shows(first, "not yet confirmed")

    second = visit("finn", "/cases")
    shows(second, "Needs a second examiner")
    second.get_by_role("link", name="MP-7").click()
    shows(second, "Awaiting a blind second decision")
    assert "scar" not in second.content()
    decide(second, "Same person")
    shows(second, "Examiners agree")
    shows(second, "A scar through the left brow")

    with second.expect_popup() as opened:
        second.get_by_role("link", name="Report to print").click()
    shows(opened.value, hashlib.sha256(photo.read_bytes()).hexdigest())
    assert opened.value.locator("img").first.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0


def test_the_desk_enrols_from_the_camera_and_then_knows_the_person(visit, site, stranger, known):
    page = visit("eve", "/desk")
    press(page, "Use camera")
    press(page, "Take photo")
    shows(page, "No match in the gallery")
    expect(page.locator("#shot polygon").first).to_be_attached()
    expect(page.locator(".advice li").first).to_be_visible()
    page.get_by_label("Name or ID").fill(known[0])
    press(page, "Enrol")
    shows(page, "this face does not match theirs")
    page.get_by_label("Name or ID").fill("Newcomer")
    page.keyboard.press("Enter")
    shows(page, "Enrolled as Newcomer")
    press(page, "Next person")

    page.set_input_files("#file", stranger[1])
    expect(page.locator(".lookalike a")).to_have_text(["Newcomer"])
    for name, verdict in ("Newcomer", "Matches Newcomer"), (known[0], "Does not match"), ("Nemo", "no subject"):
        page.get_by_label("Name or ID").fill(name)
        press(page, "Verify")
        shows(page, verdict)
    press(page, "Enrol")
    shows(page, "This face matches Newcomer")
    assert site.gallery.store.state().subjects == len(known) + 1
    press(page, "Enrol anyway")
    page.get_by_role("link", name="Open the record").click()
    page.get_by_text("ID-photo checks: failed").click()
    expect(page.locator(".checks .fail").first).to_be_visible()


def test_duplicates_are_merged_or_ruled_different(visit, site, people, known):
    site.gallery.enroll([Entry(name, people[name][2], f"{name} again") for name in known[:2]])
    page = visit("ada", "/gallery/duplicates")
    press(page.locator(".duplicate", has_text=f"{known[0]} again"), "Different people")
    shows(page, "recorded as different people")
    press(page.locator(".duplicate", has_text=f"{known[1]} again"), f"Merge as {known[1]}")
    page.locator("#confirm [value=yes]").click()
    shows(page, "is merged into")
    page.reload()
    expect(page.locator("#duplicates .waiting")).to_have_count(0)
    expect(page.locator("#duplicates > *").first).to_be_visible()
    expect(page.locator(".duplicate", has_text="again")).to_have_count(0)
    assert site.gallery.store.subject(known[1]).faces == 3
    assert site.gallery.store.subject(known[0]).faces == 2


def test_a_hostile_name_stays_text_on_a_phone_until_it_is_erased(visit, site, stranger):
    site.gallery.enroll([Entry(HOSTILE, stranger[0], name) for name in (HOSTILE, "twin")])
    ada = site.client("ada")
    files, fields = {"file": (HOSTILE, stranger[1].read_bytes())}, {"save": "true", "case": HOSTILE}
    case = ada.post("/api/search", files=files, data=fields).headers["location"]
    lead = ada.get(case).json()["searches"][0]["leads"][0]["id"]
    ada.post(f"{case}/reviews", data={"candidate": lead, "decision": "same", "note": HOSTILE})
    ada.post("/api/tokens", data={"name": HOSTILE})
    ada.post("/api/studies", data={"name": HOSTILE, "kind": "quality"})

    page = visit("ada", "/gallery", viewport={"width": 360, "height": 740})
    for path in (
        "/cases",
        case[4:],
        f"{case}/report",
        "/audit",
        "/access",
        "/studies",
        "/gallery/duplicates",
        "/gallery",
    ):
        page.goto(path)
        shows(page, HOSTILE)
        assert page.locator("img[src=x]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path

    page.get_by_role("searchbox").fill("<SCRIPT")
    page.keyboard.press("Enter")
    expect(page.locator(".people a")).to_have_count(1)
    page.locator(".people a").click()
    page.wait_for_load_state()
    press(page, "Erase subject")
    press(page, "Cancel")
    assert site.gallery.store.subject_ids([HOSTILE])
    press(page, "Erase subject")
    page.locator("#confirm [value=yes]").click()
    expect(page.get_by_role("heading", name="Gallery")).to_be_visible()
    assert not site.gallery.store.subject_ids([HOSTILE])
    page.goto("/audit?action=erase")
    expect(page.locator("tbody tr")).to_have_text([re.compile("ada.*erase.*erased", re.DOTALL)])


def answer(page, keys, trials):
    for done, key in enumerate(keys, start=1):
        shows(page, f"{done} of {trials}")
        page.keyboard.press(key)


def exported(page):
    page.goto("/studies")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export answers").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        return pl.read_csv(io.BytesIO(archive.read("answers.csv"))), archive.namelist()


def test_a_new_rater_passes_the_tutorial_and_rates_by_keyboard(visit):
    admin = visit("ada", "/access")
    admin.get_by_label("Name").fill("volunteer")
    admin.get_by_label("Role").select_option("rater")
    press(admin, "Make token")
    shows(admin, "Token for volunteer")
    link = admin.get_by_label("Sign-in link").input_value()
    admin.goto("/studies")
    admin.get_by_label("Name").fill("Sharpness")
    admin.get_by_label("Pairs for each rater").fill("3")
    press(admin, "Create study")
    shows(admin, "Take part")

    page = visit(None, link)
    page.get_by_role("link", name="Take part").click()
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Studies"])
    page.wait_for_load_state()
    press(page, "Start")
    shows(page, "1 of 12")
    page.wait_for_load_state()
    page.keyboard.press("3")
    shows(page, "Look again")
    answer(page, [str(3 + side) for side in TUTORIAL] + ["3"] * 6, 12)
    shows(page, "Finished")
    table, members = exported(admin)
    shows(admin, "3 of 3")
    assert table.select("rater", "answer").rows() == [("volunteer", "similar")] * 6
    assert set(table["left"]) <= set(members)

    admin.goto("/access")
    press(admin.get_by_role("row", name="volunteer"), "Revoke")
    admin.locator("#confirm [value=yes]").click()
    expect(admin.get_by_role("row", name="volunteer")).to_have_count(0)
    page.reload()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_pairs_are_judged_without_cues_and_then_with_them(visit):
    page = visit("ada", "/studies")
    page.get_by_label("Name").fill("Pairs")
    page.get_by_label("Same person or not?").check()
    page.get_by_label("Pairs for each rater").fill("2")
    page.get_by_label("group").check()
    press(page, "Create study")
    page.get_by_role("link", name="Take part").click()
    page.wait_for_load_state()
    press(page, "Start")
    for done, cues in enumerate((0, 0, 2, 2), start=1):
        shows(page, f"{done} of 4")
        page.wait_for_load_state()
        expect(page.locator("figcaption", has_text="group")).to_have_count(cues)
        press(page, "Surely the same")
    shows(page, "Finished")
    table, _ = exported(page)
    assert table["matcher"].to_list() == [m for m in ("people", "people with cues", "standard/general") for _ in "ab"]
