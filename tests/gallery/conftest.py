import hashlib
import secrets
from dataclasses import dataclass

import numpy as np
import pytest

from scripts import postgres
from vultus.face.record import Crop, Face
from vultus.gallery.records import Enrolment, Source
from vultus.gallery.store import Store
from vultus.matching.templates import Templates
from vultus.models.identity import PackIdentity

PACK = PackIdentity("toy", "toy", "f" * 64, 32)


@dataclass(frozen=True)
class Scoring:
    """Cosine, less a term that differs from face to face, so that an index which ignored it would fail."""

    pack_fingerprint: str = PACK.fingerprint
    digest: str = "first"
    weight: float = 0.5

    def templates(self, embeddings, *, sketch=False):
        vectors = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
        return Templates(vectors, 0.3 + self.weight * vectors[:, 0])


class Maker:
    """Made-up faces, each with its own random embedding and crop."""

    pack = PACK
    scoring = Scoring()

    def __init__(self):
        self.random = np.random.default_rng(0)

    def face(self, embedding=None, *, crop_bytes=300, **fields):
        embedding = self.random.standard_normal(PACK.dimension) if embedding is None else embedding
        crop = Crop(self.random.bytes(crop_bytes), self.random.random((2, 3))) if crop_bytes else None
        landmarks = self.random.random((5, 2), np.float32)
        defaults = {"box": (1.5, 2.0, 30.0, 40.0), "confidence": 0.9, "yaw": 3.0, "eye_distance": 20.0}
        return Face(landmarks=landmarks, embedding=np.float32(embedding), crop=crop, **defaults | fields)

    def file(self, subject, name=None, faces=None, *, content=None, replace=False, **labels):
        name = name or f"{self.random.bytes(8).hex()}.jpg"
        sha256 = hashlib.sha256(ascii(content or name).encode()).hexdigest()
        source = Source(name, sha256, **{"key": f"/photos/{name}"} | labels)
        return Enrolment(subject, source, [self.face()] if faces is None else faces, replace)

    def add(self, store, *files, **options):
        return store.add(files, pack_fingerprint=PACK.fingerprint, **options)

    def crowd(self, store, count, prefix="person"):
        """Enrol people with one face each, and return their embeddings."""
        files = [self.file(f"{prefix} {n}", faces=[self.face(crop_bytes=0)]) for n in range(count)]
        self.add(store, *files)
        return np.array([file.faces[0].embedding for file in files])


@pytest.fixture
def make():
    return Maker()


@pytest.fixture(scope="session")
def postgres_server():
    if not (binaries := postgres.binaries()):
        pytest.skip("VULTUS_POSTGRES_BIN does not name the folder of PostgreSQL's programs")
    with postgres.temporary_server(binaries) as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    return postgres_server.new_database(f"test_{secrets.token_hex(4)}")


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """Where a new gallery can be made, in each kind of store."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return str(tmp_path / "people.vultus")


@pytest.fixture
def store(location):
    with Store.open_or_create(location, PACK) as opened:
        yield opened


@pytest.fixture
def file_store(tmp_path):
    with Store.open_or_create(tmp_path / "people.vultus", PACK) as opened:
        yield opened
