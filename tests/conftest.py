"""Fixtures for all tests."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from snellen.cli.main import run
from tests.cluster import start_cluster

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


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of test ids: gzip and zip hold the time, and workers must agree on ids."""
    return argname if isinstance(val, bytes) else None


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


def unavailable(reason):
    """Skip a test that needs a missing program, unless the run must cover everything."""
    (pytest.fail if os.environ.get("SNELLEN_TEST_EVERYTHING") else pytest.skip)(reason)


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium under Playwright."""
    from playwright.sync_api import sync_playwright

    names = (os.environ.get("SNELLEN_CHROMIUM"), "chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, filter(None, names))), None)
    if path is None:
        unavailable("needs Chromium on PATH, or its path in SNELLEN_CHROMIUM")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-quic", *quiet]
        )
        yield chromium
        chromium.close()


@pytest.fixture
def cluster(tmp_path_factory):
    """A real Dask scheduler on loopback, with two worker processes."""
    with start_cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running
