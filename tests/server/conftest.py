"""Fixtures for the server's tests."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from argon2 import PasswordHasher
from playwright.sync_api import expect

from perf.postgres_cluster import postgres_cluster, postgres_programs
from snellen.server.rules import accounts
from snellen.server.scoring.task import score
from snellen.server.site import open_site
from snellen.server.store.database import Database
from tests.conftest import unavailable
from tests.server.hosting import FakeCaptcha, Lab, loopback, write_site


@pytest.fixture(scope="session")
def plugin(tmp_path_factory):
    """A folder in which the quiz benchmark is installed."""
    folder = tmp_path_factory.mktemp("plugin")
    shutil.copy(Path(__file__).with_name("quiz.py"), folder)
    about = folder / "quiz-1.dist-info"
    about.mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: quiz\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[snellen.benchmarks]\nquiz = quiz:Quiz\n")
    return folder


@pytest.fixture(autouse=True)
def surroundings(monkeypatch, plugin):
    monkeypatch.syspath_prepend(plugin)
    monkeypatch.setenv("PYTHONPATH", str(plugin), prepend=os.pathsep)
    monkeypatch.setattr(accounts, "_hasher", PasswordHasher(1, 8, 1))  # the real one is slow
    for name in ("SNELLEN_DATABASE", "SNELLEN_TOKEN", "SNELLEN_CAPTCHA_SECRET"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def postgres():
    programs = postgres_programs()
    if programs is None:
        unavailable("needs PostgreSQL's initdb and pg_ctl")
    with postgres_cluster(programs, durable=False) as url:
        yield url


@pytest.fixture
def empty_postgres(postgres):
    """The line of a config that names an empty PostgreSQL database."""
    database = Database(postgres)
    with database.exclusive() as connection:
        connection.exec_driver_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    database.close()
    return f'database = "{postgres}"'


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    """The line of a config that chooses the database."""
    return "" if request.param == "sqlite" else request.getfixturevalue("empty_postgres")


@pytest.fixture
def open_lab():
    with ExitStack() as stack:
        yield lambda config: Lab(stack.enter_context(open_site(config)), config)


@pytest.fixture
def make_lab(database, open_lab, tmp_path):
    """Open the quiz site with more config. Called again, it restarts on the same database."""

    def make(server="", **more):
        return open_lab(write_site(tmp_path / "site", f"{database}\n{server}", **more))

    return make


@pytest.fixture
def lab(make_lab):
    return make_lab()


@pytest.fixture
def ada(lab):
    return lab.person("ada")


@pytest.fixture
def captcha():
    fake = FakeCaptcha()
    with loopback(fake) as url:
        fake.tables = (
            f'[captcha]\nsitekey = "site"\nsecret = "hush"\n'
            f'verify_url = "{url}/siteverify"\nscript_url = "{url}/api.js"'
        )
        yield fake


@pytest.fixture
def new_page(browser):
    """Open pages that fail their test if a script breaks or the security policy blocks anything.

    Each has cookies of its own.
    """
    expect.set_options(timeout=90_000)
    faults, contexts = [], []

    def open_page():
        contexts.append(browser.new_context())
        contexts[-1].set_default_timeout(90_000)
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda one: "Content Security" in one.text and faults.append(one.text))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def no_children(monkeypatch):
    """Score in this process, which is far quicker."""
    for module in ("scoring.worker", "web.uploading"):
        monkeypatch.setattr(f"snellen.server.{module}.score_in_child", lambda task, *_: score(task))
