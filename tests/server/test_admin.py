"""The config, the organiser's commands, and the stored formats."""

import re
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from snellen.server.admin.starter import preset
from snellen.server.config import read_config
from snellen.server.rules import submissions
from snellen.server.store.database import Database
from snellen.server.store.tables import Row
from tests.paths import CASES
from tests.server.hosting import ANONYMOUS, MARKER, codes, write_site

STORED = CASES / "stored" / "v1"


def test_presets_hold_the_published_rules(cli, tmp_path):
    path = tmp_path / "new.toml"
    assert cli("admin", "init", path, "--preset", "cirr", "--preset", "grit").status == 0
    config = read_config(path)
    cirr, *grit = config.boards
    assert (cirr.retention, cirr.max_file_bytes, cirr.precision) == (False, 5 * 2**20, 3)
    assert [(b.split, b.track, b.private_results) for b in grit] == [
        ("ablation", "restricted", "owner"),
        ("ablation", "unrestricted", "owner"),
        ("test", "restricted", "hidden"),
        ("test", "unrestricted", "hidden"),
    ]
    quotas = [b.public_quota and (b.public_quota.count, b.public_quota.hours) for b in grit]
    assert quotas == [None, None, (1, 168), (1, 168)]
    assert grit[2].public_quota.pool == grit[3].public_quota.pool
    assert config.server.host == "127.0.0.1"
    assert "exists already" in cli("admin", "init", path).err
    refused = cli("serve", path, "--port", 0)
    assert (refused.status, "brings its own labels" in refused.err) == (2, True)


def test_every_commented_key_of_the_starter_is_a_real_one(tmp_path):
    text = re.sub(r"(?m)^# (\w+ = |\[)", r"\1", preset("_server") + preset("_board"))
    (tmp_path / "all.toml").write_text(text, encoding="utf-16")
    config = read_config(tmp_path / "all.toml")
    assert config.limits == type(config.limits)()
    assert config.boards[0].held_out.share == 0.5


@pytest.mark.parametrize(
    ("server", "board", "said"),
    [
        ("prot = 1", "", "unknown field `prot`"),
        ("", 'private_result = "hidden"', "unknown field `private_result`"),
        ("", 'public_quota = { count = 1, hours = 1, pol = "a" }', "unknown field `pol`"),
        ("port = = 1", "", "line 2"),
        ("", "retention = false\npublic_quota = { count = 1, hours = 1 }", "keeps nothing"),
        ("", "options = { protocl = 'x' }", "did you mean 'protocol'"),
        ("", '[[boards]]\nid = "b"\nbenchmark = "coco"\ntruth = "x"', "id of an earlier board"),
        ("", '[[boards]]\nid = "c"\nbenchmark = "cocoa"\ntruth = "x"', "did you mean 'coco'"),
        ('database = "mysql://u:hunter2@h/d"', "", "neither an SQLite nor a PostgreSQL"),
        ('storage = "public.json"', "", "cannot be made"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(cli, tmp_path, server, board, said):
    outcome = cli("admin", "entries", write_site(tmp_path, server, boards={"b": board}))
    assert (outcome.status, said in outcome.err, "hunter2" in outcome.err) == (2, True, False)


def test_a_database_that_does_not_answer_is_named_without_its_password(cli, tmp_path):
    config = write_site(tmp_path, f'database = "postgresql://u:hunter2@/d?host={tmp_path}"')
    outcome = cli("admin", "entries", config, "--json")
    assert (outcome.status, outcome.codes) == (4, ["no_database"])
    assert "hunter2" not in outcome.err


def test_help_and_submit_need_no_server_library(tmp_path):
    script = """
import sys
sys.modules.update(dict.fromkeys(["fastapi", "sqlalchemy", "alembic", "uvicorn", "argon2", "re2"]))
import snellen.clients.submit, snellen.clients.uploads
from snellen.cli.main import run
for words in ("serve -h", "worker -h", "admin -h", "admin backup -h", "submit -h", "admin init"):
    assert run(words.split()) == 0
for words in ("serve --demo", "worker snellen.toml", "admin entries snellen.toml"):
    assert run(words.split()) == 2
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr.count(b"snellen[server]")) == (0, 3)


def test_overdue_entries_are_listed_and_can_be_removed(lab, cli):
    lab.clock.advance(days=-3650)
    ada = lab.person("ada")
    late = ada.enter(public="true", **ANONYMOUS | {"reveal_on": "2020-06-01"})
    ada.enter(**ANONYMOUS | {"reveal_on": "2020-06-01"})  # private
    lab.clock.advance(days=36500)
    ada.enter(public="true", **ANONYMOUS | {"reveal_on": "2120-06-01"})
    (row,) = cli("admin", "overdue", lab.config, "--json").json["overdue"]
    assert (row["id"], row["account"], row["paper_id"]) == (late, "ada@example.org", "77")
    assert (
        cli("admin", "remove", lab.config, late, "--reason", "Late.", "--delete-files").status == 0
    )
    assert (len(lab.names()), lab.site.storage.folder(late).exists()) == (1, False)
    assert "none" in cli("admin", "overdue", lab.config).out
    assert "removed" in cli("admin", "entries", lab.config).out
    assert "Queued 2 submissions" in cli("admin", "rescore", lab.config, "open").out
    assert (
        cli("admin", "remove", lab.config, "../..", "--reason", "x", "--delete-files").status == 2
    )


def test_a_backup_restores_into_the_other_database(open_lab, tmp_path, cli, empty_postgres):
    first = open_lab(write_site(tmp_path / "first"))
    ada = first.person("ada")
    ada.enter("test", name="é", public="true")
    waiting = ada.send().json()["id"]
    source = first
    for name, database in [("second", empty_postgres), ("third", "")]:
        config, archive = write_site(tmp_path / name, database), tmp_path / f"{name}.zip"
        assert cli("admin", "backup", source.config, archive).status == 0
        source = open_lab(config)  # a first start has already made the tables
        assert cli("admin", "restore", config, archive).out == "Restored 2 submissions.\n"
        assert source.board("test") == first.board("test")
        assert "is not empty" in cli("admin", "restore", config, archive).err
    source.clock.advance(days=1)
    source.work()
    seen = source.visitor.get(f"/api/v1/submissions/{waiting}", headers=ada.api.headers)
    assert seen.json()["scores"]["metrics"]["accuracy"] == 50
    assert not any("labels" in name for name in zipfile.ZipFile(archive).namelist())


def test_a_bad_backup_changes_nothing(lab, cli, tmp_path):
    whole = zipfile.ZipFile(STORED / "server-backup.zip")
    cases = {
        "newer format": {"snellen-backup.json": b'{"format": 2, "snellen": "9.0"}'},
        "a newer release": {"snellen-backup.json": b'{"format": 1, "schema": "9999"}'},
        "not a whole backup": {"tables/results.jsonl": b'{"cut'},
        "is not a whole backup": {"tables/results.jsonl": b'{"number": 1}'},
    }
    for said, changed in cases.items():
        with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
            for name in whole.namelist():
                archive.writestr(name, changed.get(name) or whole.read(name))
        assert said in cli("admin", "restore", lab.config, tmp_path / "bad.zip").err
        assert cli("admin", "accounts", lab.config, "--json").json == {"accounts": []}
    assert "no such file" in cli("admin", "restore", lab.config, tmp_path / "none.zip").err


def test_an_export_has_the_public_entries_and_working_links(lab, ada, cli, tmp_path):
    kept, removed = (ada.enter(name=name, public="true") for name in ("kept", "gone"))
    ada.enter(name="private-one")
    folder = tmp_path / "export"
    assert "2 entries" in cli("admin", "export", lab.config, folder).out
    submissions.remove(lab.site, removed, "")
    assert "1 entry" in cli("admin", "export", lab.config, folder).out
    everything = "".join(path.read_text() for path in folder.iterdir())
    assert kept in everything
    assert not re.search(f"{removed}|private-one|ada@|{MARKER}|<form", everything)
    links = set(re.findall(r'(?:href|src)="([^"?]+)', everything))
    assert len(links) > 10
    assert links <= {path.name for path in folder.iterdir()}
    assert "holds other files" in cli("admin", "export", lab.config, lab.config.parent).err


def test_a_backup_instance_is_read_only_unless_it_shares_the_database(make_lab):
    main = make_lab('other_url = "https://backup.example.org"')
    ada = main.person("ada")
    entry = ada.enter()
    role = 'role = "backup"\nother_url = "https://main.example.org"'
    alone, sharing = make_lab(role), make_lab(f"{role}\nshares_database = true")
    healths = [one.visitor.get("/health").json() for one in (main, alone, sharing)]
    assert [(one["role"], one["read_only"]) for one in healths] == [
        ("main", False),
        ("backup", True),
        ("backup", False),
    ]
    assert len({one["bundle"] for one in healths}) == 1
    assert "https://backup.example.org" in main.visitor.get("/").text
    assert "https://main.example.org" in alone.visitor.get("/").text
    publish = {"url": f"/api/v1/submissions/{entry}/publish", "headers": ada.api.headers}
    assert codes(alone.visitor.post(**publish)) == ["read_only"]
    assert sharing.visitor.post(**publish).status_code == 200
    assert main.names() == ["model"]


def test_the_migrations_make_the_tables_that_the_code_expects(lab):
    with lab.site.database.snapshot() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Row.metadata) == []


def test_processes_that_start_together_migrate_once(database, tmp_path):
    url = database.partition(" = ")[2].strip('"') or f"sqlite:///{tmp_path}/new.sqlite"
    databases = [Database(url) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(Database.upgrade, databases))
    with databases[0].snapshot() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM alembic_version").scalar() == 1
    for one in databases:
        one.close()


def test_the_openapi_document_is_whole(lab):
    document = lab.visitor.get("/openapi.json")
    named = set(re.findall(r'#/components/schemas/(\w+)"', document.text))
    assert named == document.json()["components"]["schemas"].keys()
    submit = document.json()["paths"]["/api/v1/boards/{board_id}/submissions"]["post"]
    assert [one["name"] for one in submit["parameters"]] == ["board_id", "Idempotency-Key"]
    assert submit["responses"].keys() == {"200", "202", "4XX"}
