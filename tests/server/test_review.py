"""What a server refuses, and warns of, as it starts."""

import re
import shutil

import pytest

from snellen.server.admin.review import review
from snellen.server.admin.starter import preset_names
from snellen.server.config import read_config
from tests.paths import CASES
from tests.server.hosting import HELD_OUT, MARKER, SEED, WEEKLY, answers, write_site

OWN_QUOTA = "public_quota = { count = 1, hours = 168 }"


@pytest.fixture
def warned(open_lab, tmp_path):
    def start(host="127.0.0.1", tables="", **boards):
        site = open_lab(write_site(tmp_path, tables=tables, boards=boards)).site
        return [notice.code for notice in review(site, host)]

    return start


def test_risky_settings_are_warned_of(warned):
    keys = f'[captcha]\nsitekey = "x"\nsecret = "0x{"0" * 40}"'
    assert warned("0.0.0.0", keys, only="") == ["captcha_test_keys", "no_tls"]


def test_boards_with_one_set_of_labels_should_guard_it_alike(warned):
    assert warned(a="", b="retention = false") == warned(a=WEEKLY, b=WEEKLY) == []
    for first, second in [(WEEKLY, "retention = false"), (OWN_QUOTA, OWN_QUOTA), (HELD_OUT, "")]:
        assert warned(a=first, b=second) == ["unequal_rules"]


def test_labels_in_one_folder_with_the_storage_are_warned_of(open_lab, tmp_path):
    shutil.copytree(CASES / "cirr" / "data", tmp_path, dirs_exist_ok=True)
    (tmp_path / "site.toml").write_text("[[boards]]\nid = 'b'\nbenchmark = 'cirr'\ntruth = '.'")
    site = open_lab(tmp_path / "site.toml").site
    assert [notice.code for notice in review(site, "127.0.0.1")] == ["storage_among_labels"]


def test_entries_of_a_renamed_board_are_warned_of(lab, ada, make_lab):
    ada.send("open")
    for boards, expected in [({"open": ""}, []), ({"renamed": ""}, ["stranded_entries"])]:
        site = make_lab(boards=boards).site
        assert [notice.code for notice in review(site, "127.0.0.1")] == expected


@pytest.mark.parametrize("words", [("serve", "--port", 0), ("worker",)])
def test_labels_that_cannot_score_stop_the_start(words, cli, tmp_path):
    config = write_site(tmp_path)
    (tmp_path / f"labels-{MARKER}.json").write_text('{"q0": ')
    broken = cli(*words, config)
    assert (broken.status, broken.err.count(f"labels-{MARKER}.json")) == (2, 1)
    board = f"id = 'b'\nbenchmark = 'cirr'\ntruth = '{CASES / 'cirr' / 'data'}'"
    config.write_text(f"[[boards]]\n{board}\noptions = {{ split = 'test1' }}")
    unlabelled = cli(*words, config)
    assert (unlabelled.status, "has no labels" in unlabelled.err) == (2, True)


def test_a_misspelt_column_is_warned_of_once_there_are_entries(make_lab):
    lab = make_lab(boards={"open": "columns = ['acuracy', 'error', 'size']"})
    assert review(lab.site, "127.0.0.1") == []
    lab.person("ada").enter(content=answers(35, size=7), public="true")
    (notice,) = review(lab.site, "127.0.0.1")
    assert notice.code == "unknown_metric" and "names acuracy, which" in notice.message
    page = lab.visitor.get("/boards/open").text
    assert "No entry has acuracy, which" in page and "not ranked" in page


def test_a_proxy_that_can_never_match_is_warned_of(open_lab, tmp_path):
    for proxies, expected in [
        ("'localhost', '10.0.0.0/8', '::1'", []),
        ("'proxy.example.org'", ["bad_trusted_proxy"]),
        ("'*'", ["any_proxy_trusted"]),
    ]:
        config = write_site(tmp_path, f"trusted_proxies = [{proxies}]", boards={"b": ""})
        assert [one.code for one in review(open_lab(config).site, "127.0.0.1")] == expected


def test_every_command_warns_of_the_manuals_seed_and_init_writes_another(cli, tmp_path):
    config = write_site(tmp_path, boards={"b": HELD_OUT.replace(SEED, "a long secret of yours")})
    for words in (("invite", config, "a@example.org"), ("entries", config)):
        assert "IS NOT SECRET" in cli("admin", *words).err
    seeds = set()
    for name in ("a.toml", "b.toml"):
        cli("admin", "init", tmp_path / name)
        seeds.add(re.search('seed = "([0-9a-f]{32})"', (tmp_path / name).read_text())[1])
    assert len(seeds) == 2


def test_the_starter_and_the_presets_ask_for_coverage(cli, tmp_path):
    cli("admin", "init", tmp_path / "a.toml")
    cli("admin", "init", tmp_path / "b.toml", *(f"--preset={name}" for name in preset_names()))
    assert all(b.min_coverage for path in tmp_path.iterdir() for b in read_config(path).boards)


def test_a_coverage_that_cannot_be_measured_is_warned_of(warned, monkeypatch):
    assert warned(b="min_coverage = 0.5") == []
    monkeypatch.delattr("quiz.Quiz.coverage")
    assert warned(b="min_coverage = 0.5") == ["coverage_unknown"]
