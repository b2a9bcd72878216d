import json
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx


@contextmanager
def serving(*arguments):
    command = [sys.executable, "-c", "from vultus.cli.main import main; main()", "serve", *map(str, arguments)]
    with subprocess.Popen([*command, "--port", "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0


def test_the_first_start_prints_a_link_and_two_servers_agree(tmp_path, stranger, people, known):
    gallery = tmp_path / "new.vultus"
    with serving(gallery) as first:
        first_url, token = re.search(
            r"(http://\S+)/#token=(\S+)", "".join(next(first.stdout) for _ in range(3))
        ).groups()
        with (
            serving(gallery, "--json") as second,
            httpx.Client(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60) as client,
        ):
            started = json.loads(next(second.stdout))
            assert (started["token"], started["exposed"]) == (None, False)
            urls = [first_url, started["url"]]

            def post(url, call, photo, **fields):
                return client.post(
                    f"{url}/api/{call}", files={"file": ("a.pgm", photo.read_bytes())}, data=fields
                ).json()

            def match():
                one, other = (post(url, "search", stranger[1]) for url in urls)
                assert one == other
                return one["match"]

            assert match() is None
            post(urls[0], "enroll", people[known[0]][0], subject="someone else")
            for enrols, erases in urls, urls[::-1]:
                assert post(enrols, "enroll", stranger[0], subject="new")["added"] == 1
                assert match() == "new"
                assert client.delete(f"{erases}/api/subjects/new").status_code == 200
                assert match() is None
    assert not list(tmp_path.glob("*-wal"))
    assert token.encode() not in gallery.read_bytes()


def test_a_port_in_use_is_one_line_and_makes_no_gallery(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = cli("serve", tmp_path / "new.vultus", "--port", taken.getsockname()[1])
    assert (ran.code, ran.err.count("\n")) == (2, 1)
    assert "in use" in ran.err
    assert not list(tmp_path.iterdir())


def test_token_commands(cli, site):
    gallery = site.gallery.store.location
    client = site.client()
    client.headers["Authorization"] = f"Bearer {cli('token', 'add', gallery, 'kiosk').out.strip()}"
    assert client.get("/api/subjects").status_code == 200
    assert cli("token", "add", gallery, "kiosk").code == cli("token", "add", gallery, "x", "--role", "king").code == 2
    assert {token["name"]: token["role"] for token in cli("token", "list", gallery, "--json").json}[
        "kiosk"
    ] == "examiner"
    assert cli("token", "revoke", gallery, "kiosk").code == 0
    assert client.get("/api/subjects").status_code == 401
    assert cli("token", "revoke", gallery, "kiosk").code == 2
