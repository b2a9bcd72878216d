import http.client
import re
import socket
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from fastapi.routing import APIRoute

from vultus.casework import tokens as token_rows
from vultus.server import app
from vultus.server.limits import Limits
from vultus.workflows import tokens

ROUTES = [
    (method, re.sub(r"\{.*?\}", "999", route.path))
    for router in (*app.API_ROUTERS, *app.PAGE_ROUTERS)
    for route in router.routes
    if isinstance(route, APIRoute)
    for method in route.methods
]


def allowed(client):
    return {(method, path) for method, path in ROUTES if client.request(method, path).status_code not in (401, 403)}


def test_only_health_answers_without_a_credential(site):
    wrong = site.client()
    wrong.headers["Authorization"] = "Bearer vultus_wrong"
    assert allowed(site.client()) == allowed(wrong) == {("GET", "/api/health")}


def test_what_each_role_may_do(site):
    rater, examiner, admin = (allowed(site.client(name)) for name in ("ray", "eve", "ada"))
    assert {path for _, path in rater} == {
        *("/", "/studies", "/studies/999", "/studies/999/trial", "/api/studies/999/join", "/api/studies/999/answers"),
        *("/api/health", "/api/metrics", "/api/openapi.json", "/api/session"),
    }
    assert admin - examiner == {
        *(("DELETE", f"/api/{what}/999") for what in ("subjects", "cases", "studies")),
        *(("POST", f"/api/{what}") for what in ("erase", "merge", "studies", "tokens", "tokens/revoke")),
        *(("GET", f"/api/{what}") for what in ("audit", "studies", "studies/999/export", "tokens")),
        *(("GET", page) for page in ("/audit", "/access")),
    }
    assert admin == set(ROUTES)


def signed_in(site, name):
    client = site.client()
    reply = client.post("/api/session", headers={"Authorization": f"Bearer {site.secrets[name]}"})
    return client, reply.headers["set-cookie"], re.search(r'csrf-token" content="(\w+)', client.get("/studies").text)[1]


def test_a_cookie_alone_changes_nothing(site, known):
    (ada, cookie, own), (_, _, others) = signed_in(site, "ada"), signed_in(site, "eve")
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and site.secrets["ada"] not in cookie
    for shown, code in ("", 403), (others, 403), (own, 200):
        assert ada.post("/api/erase", data={"subject": known[0]}, headers={"X-CSRF-Token": shown}).status_code == code
    assert ada.post("/api/session", headers={"X-CSRF-Token": own}).status_code == 401


def test_behind_a_tls_proxy_the_cookie_is_secure(start):
    site = start(hosts=["faces.example.org"])
    reply = site.client("eve").post("/api/session", headers={"Host": "faces.example.org", "X-Forwarded-Proto": "https"})
    assert "Secure" in reply.headers["set-cookie"]


def test_revoking_signing_out_and_time_each_end_a_session(site, monkeypatch):
    (eve, _, _), (finn, _, csrf) = signed_in(site, "eve"), signed_in(site, "finn")
    tokens.revoke_token(site.gallery.store, "eve")
    assert eve.get("/api/subjects").status_code == site.client("eve").get("/api/subjects").status_code == 401
    copied = dict(finn.cookies)
    finn.delete("/api/session", headers={"X-CSRF-Token": csrf})
    finn.cookies.update(copied)
    assert finn.get("/api/subjects").status_code == 401
    monkeypatch.setattr(token_rows, "SESSION_SECONDS", -1)
    gus = site.client()
    gus.post("/api/session", headers={"Authorization": f"Bearer {site.secrets['gus']}"})
    assert gus.cookies and gus.get("/api/subjects").status_code == 401


def test_only_known_host_names_are_answered(site):
    for host, code in ("localhost:1", 200), ("[::1]:8000", 200), ("rebound.example", 400), ("localhost.example", 400):
        assert site.client("eve").get("/api/subjects", headers={"Host": host}).status_code == code


def test_every_reply_forbids_scripts_frames_and_caching(site):
    for path in ("/search", "/nowhere", "/api/faces/1/crop", "/static/app.js"):
        headers = site.client("eve").get(path, headers={"Origin": "http://other.example"}).headers
        assert "script-src 'self';" in headers["content-security-policy"]
        assert "frame-ancestors 'none'" in headers["content-security-policy"]
        assert headers["cache-control"] == "no-store"
        assert "access-control-allow-origin" not in headers


def test_no_field_file_name_or_playlist_makes_it_read_a_path_or_a_url(site, people, known):
    photo, eve = people[known[0]][0], site.client("eve")
    with socket.create_server(("127.0.0.1", 0)) as mock:
        url = f"http://127.0.0.1:{mock.getsockname()[1]}/face.ts"
        for target in (str(photo), url):
            assert eve.post("/api/search", data={"file": target}).status_code == 422
            for name, content in (
                (target, ""),
                ("list.csv", f"path\n{target}\n"),
                ("list.m3u8", f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{target}\n#EXT-X-ENDLIST\n"),
                ("list.ffconcat", f"ffconcat version 1.0\nfile '{target}'\n"),
            ):
                assert eve.post("/api/search", files={"file": (name, content)}).json()["status"] == "unreadable"
        mock.setblocking(False)
        with pytest.raises(BlockingIOError):
            mock.accept()


def test_a_probe_is_kept_nowhere(site, stranger, tmp_path, monkeypatch):
    (scratch := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    # Large enough to spill to disk.
    files = {"file": ("telltale.pgm", stranger[0].read_bytes() + bytes(2_000_000))}
    for path in ("/api/search", "/search", "/desk/check", "/api/quality"):
        assert site.client("eve").post(path, files=files).status_code == 200
    assert not list(scratch.iterdir())
    assert site.gallery.store.state().faces == 16
    assert site.client("eve").get("/api/cases").json()["total"] == 0
    assert not any(b"telltale" in file.read_bytes() for file in tmp_path.glob("*-wal"))


def begun(site, length, name="eve", path="/api/search", *, admitted=False):
    """Send a request's headers and none of its body; with `admitted`, wait until the server asks for the body."""
    connection = http.client.HTTPConnection(site.url.removeprefix("http://"), timeout=30)
    connection.putrequest("POST", path)
    connection.putheader("Authorization", f"Bearer {site.secrets.get(name)}")
    connection.putheader("Content-Type", "multipart/form-data; boundary=x")
    connection.putheader("Content-Length", str(length))
    if admitted:
        connection.putheader("Expect", "100-continue")
    connection.endheaders()
    if admitted:
        assert connection.sock.recv(100).startswith(b"HTTP/1.1 100")
    return closing(connection)


def test_refusals_come_before_the_upload(start):
    site = start(limits=Limits(upload_bytes=2_000_000))
    for length, name, path, code in (
        (2_000_001, "eve", "/api/search", 413),
        (1_000_001, "ada", "/api/erase", 413),
        (1000, "nobody", "/api/search", 401),
        (1000, "ray", "/api/search", 403),
    ):
        with begun(site, length, name, path) as connection:
            assert connection.getresponse().status == code
    head = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    unannounced = iter([head, bytes(2_100_000)])
    kind = {"Content-Type": "multipart/form-data; boundary=x"}
    assert site.client("eve").post("/api/search", content=unannounced, headers=kind).status_code == 413


def until(client, code):
    deadline = time.monotonic() + 30
    while (reply := client.get("/api/subjects")).status_code != code and time.monotonic() < deadline:
        time.sleep(0.02)
    assert reply.status_code == code
    return reply


def test_overload_is_refused_and_passes(start):
    site = start(limits=Limits(requests=2, requests_a_token=1))
    with begun(site, 1000, "eve", admitted=True) as first:
        assert until(site.client("eve"), 429).headers["retry-after"] == "1"
        until(site.client("gus"), 200)
        with begun(site, 1000, "finn", admitted=True):
            assert until(site.client("gus"), 503).headers["retry-after"] == "1"
            assert site.client().get("/api/health").status_code == 200
        first.close()
    until(site.client("eve"), 200)


def test_clips_wait_among_themselves_and_not_in_a_photos_way(start, people, known, monkeypatch):
    from vultus.workflows import acquire

    site = start(limits=Limits(photo_threads=1, long_threads=1, long_jobs=1))
    eve, reading, finish, opened = site.client("eve"), threading.Event(), threading.Event(), acquire._clip
    monkeypatch.setattr(acquire, "_clip", lambda entry: (reading.set(), finish.wait(60), opened(entry))[-1])
    clip = {"file": ("long.mp4", b"\0\0\0\x18ftypisom")}
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(eve.post, "/api/search", files=clip)
        try:
            assert reading.wait(30)
            photo = {"file": ("a.pgm", people[known[0]][2].read_bytes())}
            assert eve.post("/api/search", files=photo).json()["match"] == known[0]
            assert eve.post("/api/search", files=clip).status_code == 503
            assert not slow.done()
        finally:
            finish.set()
    assert slow.result().json()["status"] == "unreadable"
