"""Fixtures for all tests."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from snellen.cli.main import run

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if "data" in item.fixturenames:
            item.add_marker(pytest.mark.data)


@pytest.fixture(scope="session")
def data():
    """The folder of third-party data, which the repository may not hold."""
    folder = os.environ.get("SNELLEN_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs third-party data: set SNELLEN_DATA (see CONTRIBUTING.md)")
    return Path(folder).resolve()


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def codes(self):
        """The codes of the errors, or else of the warnings, that --json printed."""
        return [one["code"] for one in self.json.get("errors") or self.json["warnings"]]


@pytest.fixture
def cli(capsys):
    """Run a command line in this process: ``cli("score", "coco", truth, results, "--json")``."""

    def call(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return call
