import functools
import hashlib
import http.server
import threading

import pytest

from vultus.errors import MissingModel
from vultus.models.files import YUNET, ModelFile


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A folder served on loopback, and an empty cache."""
    served = tmp_path / "served"
    served.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.delenv("VULTUS_MODELS")
        monkeypatch.setenv("VULTUS_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield served
        server.shutdown()


MODEL = ModelFile("m.onnx", "https://huggingface.co", hashlib.sha256(b"weights").hexdigest(), "MIT")


def test_a_model_is_downloaded_once(hub):
    (hub / "m.onnx").write_bytes(b"weights")
    assert MODEL.fetch().read_bytes() == b"weights"
    (hub / "m.onnx").unlink()
    assert MODEL.fetch().read_bytes() == b"weights"


def test_a_wrong_download_is_not_kept(hub):
    (hub / "m.onnx").write_bytes(b"weigh")
    with pytest.raises(MissingModel, match="wrong SHA-256"):
        MODEL.fetch()
    assert not list(MODEL.path.parent.iterdir())


def test_a_missing_model_names_the_next_step_and_creates_no_gallery(hub, cli, orl, tmp_path):
    ran = cli("enroll", tmp_path / "g.vultus", orl["s05"][0], "--subject", "a")
    assert ran.code == 2 and "Traceback" not in ran.err
    assert YUNET.url in ran.err and str(YUNET.path.parent) in ran.err
    assert not list(tmp_path.glob("g.vultus*"))


def test_the_named_folder_is_used_as_it_is(hub, monkeypatch, tmp_path, cli):
    (hub / "m.onnx").write_bytes(b"weights")
    monkeypatch.setenv("VULTUS_MODELS", str(tmp_path))
    with pytest.raises(MissingModel, match="VULTUS_MODELS"):
        MODEL.fetch()
    (tmp_path / YUNET.name).write_bytes(b"other")
    assert [file["state"] for file in cli("models", "--json").json["files"]] == ["damaged", "missing", "missing"]


def test_the_demo_says_so_when_it_falls_back_to_classic(hub, cli, orl, tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "orl").symlink_to(orl["s05"][0].parent.parent)
    ran = cli("demo", "--report", tmp_path / "demo.html")
    assert ran.code == 0 and "classic" in ran.err and "with the classic pack" in ran.out
    assert "<svg" in (tmp_path / "demo.html").read_text()
