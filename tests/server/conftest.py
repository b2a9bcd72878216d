import os
import shutil
import socket
import threading
from contextlib import ExitStack
from dataclasses import dataclass

import httpx
import pytest
import uvicorn

import vultus
from vultus.server.app import create_app
from vultus.tables.entry import Entry
from vultus.workflows import tokens
from vultus.workflows.gallery_upkeep import back_up

STAFF = {"ada": "admin", "eve": "examiner", "finn": "examiner", "gus": "examiner", "ray": "rater"}
ENROLLED = 8


@dataclass
class Site:
    """A real server on a loopback port."""

    url: str
    gallery: vultus.Gallery
    secrets: dict
    clients: ExitStack

    def client(self, name=None):
        headers = {"Authorization": f"Bearer {self.secrets[name]}"} if name else {}
        client = httpx.Client(base_url=self.url, headers=headers, trust_env=False, verify=False, timeout=60)
        return self.clients.enter_context(client)


@pytest.fixture(scope="session")
def people(orl):
    """Subject -> photos. The first two photos of the first `ENROLLED` are in the gallery."""
    return dict(list(orl.items())[: ENROLLED + 2])


@pytest.fixture(scope="session")
def known(people):
    return list(people)[:ENROLLED]


@pytest.fixture(scope="session")
def stranger(people):
    return list(people.values())[-1]


@pytest.fixture(scope="session")
def master(tmp_path_factory, people, known, standard):
    with vultus.Gallery(tmp_path_factory.mktemp("master") / "people.vultus", pack=standard) as gallery:
        gallery.enroll(
            [
                Entry(f"{name}/{photo.name}", photo, name, covariates={"group": "ab"[number % 2]})
                for number, name in enumerate(known)
                for photo in people[name][:2]
            ]
        )
        yield gallery, {name: tokens.add_token(gallery.store, name, role).token for name, role in STAFF.items()}


@pytest.fixture
def gallery(master, standard, tmp_path):
    """A copy of the master gallery, with no server."""
    back_up(master[0].store, tmp_path / "copy.vultus")
    with vultus.Gallery(tmp_path / "copy.vultus", pack=standard) as opened:
        yield opened


@pytest.fixture
def start(master, standard, tmp_path):
    """Start a server of a copy of the master gallery; a second call serves the same copy again."""
    original, secrets = master
    with ExitStack() as stack:

        def started(location=tmp_path / "people.vultus", **options):
            if not original.store.exists(location):
                back_up(original.store, location)
            gallery = stack.enter_context(vultus.Gallery(location, pack=standard))
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            config = uvicorn.Config(create_app(gallery, **options), log_config=None, lifespan="off", ws="none")
            server = uvicorn.Server(config)
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return Site(f"http://127.0.0.1:{listener.getsockname()[1]}", gallery, secrets, stack)

        yield started


@pytest.fixture
def site(start):
    return start()


@pytest.fixture(scope="session")
def browser(tmp_path_factory, stranger):
    """Chromium, whose camera shows a person who is not enrolled."""
    from playwright.sync_api import sync_playwright

    from tests.pictures import pasted, saved

    program = os.environ.get("VULTUS_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("there is no chromium on PATH, and VULTUS_CHROMIUM names none")
    film = tmp_path_factory.mktemp("camera") / "camera.mjpeg"
    film.write_bytes(saved(pasted((640, 480), (stranger[0], 180, 70, 3)), "JPEG"))
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    camera = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with sync_playwright() as playwright:
        flags = [*quiet, "--disable-gpu", *camera, f"--use-file-for-fake-video-capture={film}"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def visit(browser, site):
    """Open a page in a new browser profile. A script error, a policy violation or an outside request fails the test."""
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    contexts, faults = [], []

    def opened(name, path="/", **options):
        contexts.append(browser.new_context(base_url=site.url, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda ask: ask.url.removeprefix("blob:").startswith(site.url) or faults.append(ask.url))
        page.goto(f"{path}#token={site.secrets[name]}" if name else path)
        if name:
            expect(page.get_by_role("button", name="Sign out")).to_be_visible()
            page.wait_for_load_state()
        return page

    yield opened
    for context in contexts:
        context.close()
    assert not faults
