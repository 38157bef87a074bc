"""Databases and backups of every version open, with nothing lost."""

import json
import re
import sqlite3
import zipfile
from contextlib import closing

import pytest

from snellen.server.boards import load_boards
from snellen.server.config import BoardConfig
from tests.paths import CASES
from tests.server.hosting import PASSWORD, answers, csrf, withdraw, write_site

STORED, SECOND = CASES / "stored" / "v1", CASES / "stored" / "v2"
CONTEST = {"open": 'public = "public.json"\ncloses = 2030-01-02T00:00:00Z\nlate_entries = true'}


def load_database(dump, folder):
    (folder / "storage").mkdir()
    with closing(sqlite3.connect(folder / "storage" / "snellen.sqlite")) as connection:
        connection.executescript(dump.read_text())


def check_first_release(lab):
    """What the stored database and backup hold."""
    lab.clock.advance(days=1)
    (row,) = lab.board("test")["rows"]
    assert row["entry"]["scores"]["metrics"]["accuracy"] == 71.43
    assert row["entry"]["anonymity"]["venue"] == "CVPR"
    login = {"csrf": csrf(lab.visitor, "/login"), "email": "ada@example.org", "password": PASSWORD}
    assert lab.visitor.post("/login", data=login).status_code == 303
    assert re.findall(r'"tag[^>]*>(\w+)', lab.visitor.get("/account").text) == [
        "Queued",
        "Refused",
        "Private",
        "Public",
    ]
    assert "again at 2030-01-08" in lab.visitor.get("/boards/twin/submit").text


def test_the_first_releases_database_opens(open_lab, tmp_path):
    load_database(STORED / "server.sql", tmp_path)
    check_first_release(open_lab(write_site(tmp_path)))


def test_the_first_releases_backup_restores(database, open_lab, cli, tmp_path):
    config = write_site(tmp_path, database)
    assert cli("admin", "restore", config, STORED / "server-backup.zip").status == 0
    lab = open_lab(config)
    check_first_release(lab)
    lab.work()
    assert "Queued" not in lab.visitor.get("/account").text


def test_a_newer_database_is_refused(lab, cli):
    with lab.site.database.exclusive() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    assert cli("admin", "entries", lab.config, "--json").codes == ["newer_format"]


def assert_holds(lab, table, rows):
    """The table has just these rows, whatever columns it has gained."""
    with lab.site.database.snapshot() as connection:
        now = connection.exec_driver_sql(f"SELECT * FROM {table}").mappings().all()
    assert len(now) == len(rows)
    assert all(any(row.items() <= dict(one).items() for one in now) for row in rows)


def test_migrating_a_database_changes_no_stored_value(open_lab, tmp_path):
    load_database(STORED / "server.sql", tmp_path)
    lab = open_lab(write_site(tmp_path))
    with closing(sqlite3.connect(":memory:")) as old:
        old.executescript((STORED / "server.sql").read_text())
        old.row_factory = sqlite3.Row
        for table in ("accounts", "credentials", "submissions", "results", "jobs", "ledger"):
            assert_holds(lab, table, [dict(row) for row in old.execute(f"SELECT * FROM {table}")])


@pytest.mark.parametrize("folder", [STORED, SECOND], ids=["v1", "v2"])
def test_restoring_keeps_every_value_and_file(database, open_lab, cli, tmp_path, folder):
    config = write_site(tmp_path, database)
    assert cli("admin", "restore", config, folder / "server-backup.zip").status == 0
    lab = open_lab(config)
    with zipfile.ZipFile(folder / "server-backup.zip") as archive:
        for name in archive.namelist():
            if table := re.fullmatch(r"tables/(\w+).jsonl", name):
                assert_holds(lab, table[1], list(map(json.loads, archive.read(name).splitlines())))
            elif name.startswith("uploads/"):
                assert (lab.site.storage.root / name).read_bytes() == archive.read(name)


def test_a_contests_database_opens(open_lab, tmp_path):
    load_database(SECOND / "server.sql", tmp_path)
    config = write_site(tmp_path, boards=CONTEST)
    withdraw(tmp_path, "q69")
    lab = open_lab(config)
    lab.clock.advance(days=3)
    assert lab.ranks() == [(1, "only"), (2, "chosen"), (None, "late"), (None, "better")]
    assert [row["group"] for row in lab.board()["rows"]] == [1, 1, None, None]
    cy = lab.person("cy")
    assert cy.see(cy.enter(content=answers(69)))["scores"]["metrics"]["accuracy"] == 100


@pytest.mark.parametrize(
    ("benchmark", "options", "bundle"),
    [
        ("coco", {}, "6f9e53a7dfbf"),
        ("coco", {"iou_type": "segm", "box_format": "xyxy"}, "e5afcb777164"),
        ("coco", {"protocol": "tflite", "class_offset": 1}, "b35ff75a24ac"),
        ("hicodet", {}, "ad09fb198524"),
        ("vcoco", {"split": "test"}, "69aad695d8cd"),
        ("grit", {"subset": "test"}, "df0bdd42b439"),
        ("benchlmm", {}, "2e7c379877f3"),
        ("cirr", {"split": "test1"}, "e018200b287d"),
        ("cirr", {"protocol": "soft"}, "972d9d2b6886"),
    ],
)
def test_a_board_keeps_the_bundle_that_the_first_release_gave_it(
    benchmark, options, bundle, tmp_path
):
    """If it changed, an upgrade would take the rank from every entry."""
    (tmp_path / "labels").write_text("labels")
    config = BoardConfig("b", benchmark, "labels", options=options)
    assert load_boards([config], tmp_path / "site.toml")["b"].bundle == bundle
