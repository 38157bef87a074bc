"""No command of the organiser's destroys data."""

import shutil

import pytest

from snellen.server.rules import submissions
from tests.server.hosting import ANONYMOUS, MARKER, only_sqlite, write_site

COMMANDS = ["accounts", "entries", "overdue", "rescore", "approve a@b.org", "disable a@b.org"]
COMMANDS += ["remove x --reason y", "reopen open", "backup backup.zip", "export export"]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def saved(lab, ada, cli, tmp_path, monkeypatch):
    """The folder of a good backup and a good export."""
    ada.enter(public="true")
    (folder := tmp_path / "saved").mkdir()
    monkeypatch.chdir(folder)
    assert cli("admin", "backup", lab.config, "backup.zip").status == 0
    assert cli("admin", "export", lab.config, "export").status == 0
    return folder


def test_a_mistyped_storage_makes_no_server_and_replaces_nothing(lab, saved, cli):
    before = contents(saved)
    lab.config.write_text(lab.config.read_text().replace("[server]", "[server]\nstorage = 'typo'"))
    for name, *arguments in map(str.split, COMMANDS):
        outcome = cli("admin", name, lab.config, *arguments)
        assert (outcome.status, "correct `storage`" in outcome.err) == (2, True), name
    assert not lab.config.with_name("typo").exists()
    assert cli("admin", "invite", lab.config, "bob@example.org").status == 0  # which does make one
    assert cli("admin", "backup", lab.config, "backup.zip").status == 2
    assert contents(saved) == before


def test_an_empty_postgres_database_is_no_server(empty_postgres, cli, tmp_path):
    config = write_site(tmp_path, empty_postgres)
    for _ in range(2):
        assert cli("admin", "entries", config, "--json").codes == ["no_database"]


@only_sqlite
def test_another_servers_copies_are_not_replaced(saved, cli, tmp_path, open_lab):
    before, other = contents(saved), open_lab(write_site(tmp_path / "other")).config
    for command, target in [("backup", "backup.zip"), ("export", "export")]:
        outcome = cli("admin", command, other, target)
        assert (outcome.status, "that this server" in outcome.err) == (2, True)
    assert contents(saved) == before


@only_sqlite
def test_a_backup_replaces_an_earlier_one_unless_uploads_have_gone_astray(lab, ada, saved, cli):
    submissions.remove(lab.site, lab.board()["rows"][0]["entry"]["id"], "", delete_files=True)
    entry = ada.enter()
    assert "2 submissions" in cli("admin", "backup", lab.config, "backup.zip").out
    shutil.rmtree(lab.site.storage.folder(entry))
    assert cli("admin", "backup", lab.config, "backup.zip").status == 2


@only_sqlite
def test_a_backup_is_never_written_over_the_servers_own_files(lab, ada, cli):
    upload = f"storage/uploads/{ada.enter()}/answers.json"
    names = ["site.toml", f"labels-{MARKER}.json", "public.json", upload]
    for name in [*names, "storage/snellen.sqlite", "storage/snellen.sqlite-wal"]:
        path = lab.config.parent / name
        outcome = cli("admin", "backup", lab.config, path)
        assert (outcome.status, "is also an input" in outcome.err) == (2, True), name
        assert not path.read_bytes().startswith(b"PK")


@only_sqlite
def test_a_backup_replaces_no_file_but_an_earlier_backup(lab, cli, tmp_path):
    """Labels may lie in files that the config does not name, as they do beside a data.yaml."""
    (other := tmp_path / "street0.txt").write_text("0 0.5 0.5 0.2 0.2")
    outcome = cli("admin", "backup", lab.config, other)
    assert (outcome.status, "is not a backup" in outcome.err) == (2, True)
    assert other.read_text() == "0 0.5 0.5 0.2 0.2"
    other.write_text("")  # as mktemp leaves it
    assert cli("admin", "backup", lab.config, other).status == 0


@only_sqlite
@pytest.mark.parametrize("lost", ["1 account", "the last change to 1 submission"])
def test_an_older_copy_never_replaces_a_newer_one(lab, ada, cli, tmp_path, lost):
    old, new, entry = tmp_path / "old.zip", tmp_path / "new.zip", ada.enter()
    assert cli("admin", "backup", lab.config, old).status == 0
    if lost == "1 account":
        lab.person("bob")
    else:
        ada.act(entry, "publish")
    assert cli("admin", "backup", lab.config, new).status == 0
    copy = write_site(tmp_path / "copy")
    assert cli("admin", "restore", copy, old).status == 0
    # This config was copied from the main's, and still names its storage.
    twin = lab.config.with_name("twin.toml")
    twin.write_text(lab.config.read_text().replace("[server]", "[server]\nrole = 'backup'"))
    for outcome in (cli("admin", "backup", copy, new), cli("admin", "restore", twin, old)):
        assert (outcome.status, lost in outcome.err) == (2, True)


@only_sqlite
def test_an_export_removes_only_what_an_export_wrote(lab, saved, cli):
    folder = saved / "export"
    for name in ("boards-2029", "static-old"):
        (folder / name).mkdir()
    own = ["boards-notes.html", "static-logo.png", "submissions-list.csv", "boards-2029/a.html"]
    for name in own:
        (folder / name).write_text("mine")
    entry = lab.board()["rows"][0]["entry"]["id"]
    submissions.remove(lab.site, entry, "")
    assert cli("admin", "export", lab.config, folder).status == 0
    assert [(folder / name).read_text() for name in own] == ["mine"] * 4
    assert not list(folder.glob(f"*{entry}*"))


def test_a_running_backup_instance_is_refreshed_in_place(database, open_lab, tmp_path, cli):
    main = open_lab(write_site(tmp_path / "main"))
    backup = open_lab(write_site(tmp_path / "backup", f"{database}\nrole = 'backup'"))
    ada = main.person("ada")

    def refresh(name):
        assert cli("admin", "backup", main.config, tmp_path / name).status == 0
        assert cli("admin", "restore", backup.config, tmp_path / name).status == 0
        assert backup.board() == main.board()

    first = ada.enter(name="first", public="true", **ANONYMOUS)
    refresh("1.zip")
    ada.act(first, "reveal")
    ada.enter(name="second", public="true")
    refresh("2.zip")
    older = cli("admin", "restore", backup.config, tmp_path / "1.zip")
    assert (older.status, "lacks 1 submission" in older.err) == (2, True)
    assert backup.names() == ["first", "second"]
