import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from scripts.test_assets import CACHE, models_folder
from vultus.workflows.demo_faces import orl_faces

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_configure():
    os.environ["VULTUS_CACHE"] = str(CACHE / "vultus")
    os.environ["VULTUS_MODELS"] = str(models_folder())
    # Fetched here, before parallel workers could race for them.
    orl_faces(CACHE / "vultus")


@pytest.fixture(scope="session")
def orl():
    """Subject -> photo paths, for the ORL people with at least four intact photos."""
    return {name: photos for name, photos in orl_faces(CACHE / "vultus").items() if len(photos) >= 4}


@pytest.fixture(scope="session")
def data():
    """The research data sets, for the checks against published reference values."""
    if not os.environ.get("VULTUS_DATA"):
        pytest.skip("VULTUS_DATA does not name the folder of research data sets")
    return Path(os.environ["VULTUS_DATA"]).resolve()


@pytest.fixture(scope="session")
def standard():
    from vultus.models.pack import load_pack

    return load_pack("standard")


@pytest.fixture(scope="session")
def classic():
    from vultus.models.pack import load_pack

    return load_pack("classic")


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys):
    """Run a command line in this process."""
    from vultus.cli.main import run

    def invoke(*arguments):
        capsys.readouterr()
        code = run([str(argument) for argument in arguments])
        return Ran(code, *capsys.readouterr())

    return invoke
