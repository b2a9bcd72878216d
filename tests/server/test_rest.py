import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from scripts import postgres
from tests.pictures import pasted, saved


def upload(*paths, field="file"):
    return [(field, (path.name, path.read_bytes())) for path in paths]


def test_a_search_has_the_command_lines_json(site, people, known, cli, monkeypatch):
    photo = people[known[2]][2]
    reply = site.client("eve").post("/api/search", files=upload(photo), data={"top": 3})
    assert reply.json()["match"] == known[2]
    monkeypatch.chdir(photo.parent)
    assert reply.json() == cli("search", site.gallery.store.location, photo.name, "--top", 3, "--json").json


@pytest.mark.parametrize("field", ["file", "image", "files"])
def test_any_field_name_and_options_in_the_query(site, people, known, field):
    reply = site.client("eve").post("/api/search?top=2", files=upload(people[known[0]][2], field=field))
    assert len(reply.json()["candidates"]) == 2


def test_a_filter_narrows_the_list_and_still_reports_a_match(site, people, known):
    reply = site.client("eve").post("/api/search", files=upload(people[known[0]][2]), data={"where": "group=b"})
    assert {one["subject"] for one in reply.json()["candidates"]} == set(known[1::2])
    assert [one["subject"] for one in reply.json()["excluded_matches"]] == [known[0]]


def test_enrol_verify_and_erase(site, stranger):
    eve, ada, name = site.client("eve"), site.client("ada"), "Zoë O'Brien/2"
    fields = {"subject": name, "label": "sex=female", "age": 31, "case": "C-1"}
    assert eve.post("/api/enroll", files=upload(*stranger[:2]), data=fields).json()["added"] == 2
    assert eve.post("/api/enroll", files=upload(stranger[0]), data=fields).json()["unchanged"] == 1
    face = eve.get(f"/api/subjects/{name}").json()["faces"][0]
    assert face["sha256"] == hashlib.sha256(stranger[0].read_bytes()).hexdigest()
    assert (face["age"], face["covariates"]["sex"]) == (31, "female")
    assert eve.get(f"/api/faces/{face['id']}/crop").content.startswith(b"\xff\xd8")
    assert eve.post("/api/verify", files=upload(stranger[2]), data={"subject": name}).json()["match"] is True

    assert ada.post("/api/erase", data={"face_id": face["id"]}).json()["subject_gone"] is False
    assert ada.delete(f"/api/subjects/{name}").json()["subject_gone"] is True
    assert eve.get(f"/api/faces/{face['id']}/crop").status_code == 404
    assert eve.post("/api/verify", files=upload(stranger[2]), data={"subject": name}).status_code == 404
    assert eve.post("/api/search", files=upload(stranger[2])).json()["match"] is None
    acts = {(record["actor"], record["action"], record["case"]) for record in ada.get("/api/audit").json()["records"]}
    assert {("eve", "enroll", "C-1"), ("eve", "verify", None), ("ada", "erase", None), ("eve", "search", None)} <= acts


def test_two_files_are_verified_and_a_photo_assessed(site, people, known, cli, monkeypatch):
    eve, first, second = site.client("eve"), people[known[0]], people[known[1]]
    assert eve.post("/api/verify", files=upload(first[0], first[1])).json()["match"] is True
    assert eve.post("/api/verify", files=upload(first[0], second[0])).json()["match"] is False
    assert eve.post("/api/verify", files=upload(first[0])).status_code == 422
    monkeypatch.chdir(first[0].parent)
    assert (
        eve.post("/api/quality", files=upload(first[0])).json()
        == cli("quality", first[0].name, "--profile", "passport", "--json").json
    )


def test_each_file_has_its_own_face_and_eyes(site, people, known):
    eve, (first, second) = site.client("eve"), (people[name] for name in known[:2])
    group = [("file", ("group.png", saved(pasted((400, 200), (first[2], 40, 40, 1), (second[2], 250, 40, 1)), "PNG")))]
    refused = eve.post("/api/search", files=group)
    assert (refused.status_code, refused.json()["status"]) == (422, "several_faces")
    assert [choice["number"] for choice in refused.json()["pieces"][0]["choices"]] == [1, 2]
    chosen = eve.post("/api/search", files=[*upload(second[3]), *group], data={"face": ["auto", "2"]}).json()
    assert chosen["match"] == known[1]
    right, left = chosen["pieces"][1]["faces"][0]["landmarks"][:2]
    placed = eve.post("/api/search", files=group, data={"eyes": ",".join(f"{v:.1f}" for v in left + right)})
    assert placed.json()["candidates"][0]["subject"] == known[1]


@pytest.mark.parametrize("call", ["search", "enroll", "verify", "quality"])
def test_an_unusable_file_is_never_a_200(site, known, call):
    fields = {"subject": known[0]} if call in ("enroll", "verify") else {}
    for content, status in (b"", "unreadable"), (saved(Image.new("RGB", (90, 90)), "PNG"), "no_face"):
        reply = site.client("eve").post(f"/api/{call}", files={"file": ("x.png", content)}, data=fields)
        assert (reply.status_code, reply.json()["status"]) == (422, status)
        assert "x.png" in reply.json()["message"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"top": "0"}, "top"),
        ({"fpir": "nan"}, "fpir"),
        ({"fipr": "0.1"}, "fipr"),
        ({"face": ["1", "2"]}, "face is given 2 times for 1 files"),
        ({"save": "true"}, "case"),
        ({"where": "hair=red"}, "hair"),
    ],
)
def test_a_wrong_field_is_named(site, stranger, tmp_path, fields, cause):
    reply = site.client("eve").post("/api/search", files=upload(stranger[0]), data=fields)
    assert reply.status_code == 422
    assert cause in reply.json()["message"]
    assert str(tmp_path) not in reply.text


def test_lists_are_paged(site, known):
    eve = site.client("eve")
    pages = [eve.get("/api/subjects", params={"offset": offset, "limit": 3}).json() for offset in (0, 3, 6)]
    assert [subject["name"] for page in pages for subject in page["subjects"]] == known
    assert {page["total"] for page in pages} == {len(known)}
    assert eve.get("/api/subjects", params={"limit": 10**6}).status_code == 422


def test_health_metrics_and_openapi(site, known):
    ray = site.client("ray")
    assert site.client().get("/api/health").json() == {"status": "ok"}
    site.client("eve").get(f"/api/subjects/{known[0]}")
    metrics = ray.get("/api/metrics").text
    assert f"vultus_subjects {len(known)}.0" in metrics
    assert 'vultus_requests_total{route="/api/subjects/{name}",status="200"} 1.0' in metrics
    search = ray.get("/api/openapi.json").json()["paths"]["/api/search"]["post"]
    assert {"file", "top"} <= search["requestBody"]["content"]["multipart/form-data"]["schema"]["properties"].keys()
    candidate = search["responses"]["200"]["content"]["application/json"]["schema"]["properties"]["candidates"]
    assert {"rank", "subject", "fpir"} <= set(candidate["items"]["required"])


def test_many_clients_at_once_get_their_own_answers(site, people, known):
    eve = site.client("eve")
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda name: eve.post("/api/search", files=upload(people[name][0])), known * 2))
    assert [reply.json()["match"] for reply in replies] == known * 2


def test_the_server_works_on_postgresql(start, people, known):
    if not (binaries := postgres.binaries()):
        pytest.skip("VULTUS_POSTGRES_BIN does not name the folder of PostgreSQL's programs")
    with postgres.temporary_server(binaries) as server:
        site = start(server.new_database("served"))
        ada, photo = site.client("ada"), upload(people[known[0]][2])
        case = ada.post("/api/search", files=photo, data={"save": "true", "case": "K"}).headers["location"]
        lead = ada.get(case).json()["searches"][0]["leads"][0]
        note = {"candidate": lead["id"], "decision": "same", "note": "a\0b"}
        assert ada.post(f"{case}/reviews", data=note).status_code == 201
        assert ada.get("/api/cases", params={"search": "k"}).json()["cases"][0]["awaiting"] == 1
        study = ada.post("/api/studies", data={"name": "s", "kind": "pairs", "pairs": 4}).json()["id"]
        assert ada.post(f"/api/studies/{study}/join").json()["trials"] == 4
        assert ada.post(f"/api/studies/{study}/answers", data={"position": 0, "answer": 1}).json()["accepted"]
        for page in ("/gallery", "/audit", "/studies", f"/api/studies/{study}/export", "/api/subjects/%00"):
            assert ada.get(page).status_code == (404 if "%" in page else 200)
        assert ada.delete(f"/api/subjects/{known[0]}").status_code == 200
        assert ada.get(case).json()["searches"][0]["probes"] == [None]
        assert ada.delete(case).status_code == 204
        site.gallery.close()
