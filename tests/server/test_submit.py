"""`snellen submit` against a real server on loopback."""

import io
import json
from contextlib import contextmanager
from functools import partial

import httpx2
import pytest

from snellen.api.registry import find_benchmark
from snellen.clients import submit
from snellen.clients.uploads import shared_options
from snellen.server.scoring.task import score
from snellen.server.scoring.worker import Worker
from tests.server.hosting import answers, live, loopback

pytestmark = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


@pytest.fixture
def send(cli, lab, ada, tmp_path, monkeypatch):
    """Run the command with Ada's token. The queue is worked off whenever the client pauses."""
    monkeypatch.setenv("SNELLEN_TOKEN", ada.token)
    monkeypatch.setattr(submit, "Server", partial(submit.Server, pause=0.001))
    monkeypatch.setattr(submit, "sleep", lambda seconds: Worker(lab.site, score).drain())

    def run(url, board, *options, content=None):
        (tmp_path / "my model.json").write_bytes(content or answers())
        return cli("submit", url, board, tmp_path / "my model.json", *options)

    return run


@pytest.fixture
def url(lab):
    with live(lab.site) as address:
        yield address


@contextmanager
def proxy(target, lose):
    """Pass requests on, but hang up in place of the replies for which `lose` says so."""

    def relay(request, body):
        headers = dict(request.headers)
        reply = httpx2.request(
            request.command, target + request.path, content=body, headers=headers
        )
        return None if lose(request) else (reply.status_code, "application/json", reply.content)

    with loopback(relay) as address:
        yield address


def test_it_uploads_waits_and_prints_the_score(send, url, lab):
    outcome = send(url, "open", "--public", "--contributors", "Ada")
    assert (outcome.status, lab.names()) == (0, ["my model"])
    assert "50.00 [" in outcome.out
    assert "2 withheld" in outcome.out
    printed = send(url, "open", "--json", content=b"{}").json
    assert (printed["state"], printed["metrics"]["accuracy"]) == ("scored", 0)
    assert [one["code"] for one in printed["warnings"]] == ["unanswered", "gossip"]
    assert "once you publish" in send(url, "test", "--agree").out
    assert send(url, "forget", "--json", content=answers(43)).json["metrics"]["accuracy"] == 61.429
    assert send(url, "open", "--wait", 0, "--json").json["state"] == "queued"


def test_it_checks_here_before_it_uploads(send, url, lab, ada):
    public = lab.site.boards["open"].public
    unknown = send(url, "open", "--data", public, "--json", content=answers(q99="?"))
    assert (unknown.status, unknown.codes) == (2, ["unknown_id"])
    assert send(url, "open", "--json", content=b'{"q0": ').codes == ["not_json"]
    assert send(url, "open", "--json", content=b" " * (5 * 2**20 + 1)).codes == ["too_large"]
    assert ada.api.get("/api/v1/submissions").json() == []


def test_the_servers_causes_keep_their_codes(send, url):
    for board, options, content, expected in [
        ("open", (), answers(q99="?"), (2, ["unknown_id"])),
        ("test", (), None, (2, ["missing_declaration"])),
        ("nope", (), None, (2, ["not_found"])),
        ("open", ("--token", "snl_wrong"), None, (2, ["bad_token"])),
        ("open", ("--wait", 0.2), answers(do="raise"), (4, ["still_waiting"])),
    ]:
        outcome = send(url, board, "--json", *options, content=content)
        assert (outcome.status, outcome.codes) == expected
    assert send("example.org", "open", "--json").codes == ["bad_url"]
    assert send(f"{url}/boards", "open", "--json").codes == ["not_a_server"]


def test_a_lost_reply_makes_no_double(send, url, ada):
    uploads = []

    def lose(request):
        uploads.extend([request.headers["Idempotency-Key"]] if request.command == "POST" else [])
        return request.command == "POST" and len(uploads) < 3

    with proxy(url, lose) as flaky:
        assert send(flaky, "test", "--agree", "--public").status == 0
    assert (len(uploads), len(set(uploads))) == (3, 1)
    assert send(url, "test", "--agree", "--public", "--key", uploads[0]).status == 0
    assert len(ada.api.get("/api/v1/submissions").json()) == 1


def test_it_falls_back_to_the_backup(send, url):
    with loopback(lambda request, body: (502, "text/html", b"Bad gateway")) as down:
        outcome = send(down, "open", "--backup", url, "--json")
        assert (outcome.json["metrics"]["accuracy"], f"using {url}" in outcome.err) == (50, True)
        alone = send(down, "open", "--json")
    assert (alone.status, alone.codes) == (4, ["server_unavailable"])


def test_it_learns_the_backup_from_the_main_instance(send, url, make_lab, ada):
    main = make_lab(f'other_url = "{url}"')
    with live(main.site) as target, proxy(target, lambda r: "/submissions" in r.path) as dying:
        assert send(dying, "open", "--json").json["url"].startswith(url)
    assert len(ada.api.get("/api/v1/submissions").json()) == 1


def test_a_server_cannot_make_its_client_touch_files(database):
    given = {"subset": "test", "metrics_file": "/somewhere", "normals": "/elsewhere"}
    assert json.dumps(shared_options(find_benchmark("grit"), given)) == '{"subset": "test"}'


def test_a_script_goes_on_at_warnings_unless_it_is_strict(send, url, lab):
    public = lab.site.boards["test"].public
    for more in ((), ("--data", public)):
        stopped = send(
            url, "test", "--agree", "--public", "--strict", "--json", *more, content=b"{}"
        )
        assert (stopped.status, stopped.codes) == (2, ["unanswered", "needs_confirmation"])
    assert lab.names("test") == []
    assert "Processed, with warnings" in send(url, "test", "--agree", content=b"{}").out
    assert send(url, "test", "--agree", "--public", content=b"{}").status == 0
    assert lab.names("test") == ["my model"]


@pytest.mark.parametrize("has_data", [False, True])
def test_a_terminal_is_asked_once_before_a_slot_is_spent(send, url, lab, monkeypatch, has_data):
    monkeypatch.setattr("snellen.cli.submit._has_terminal", lambda: True)
    monkeypatch.setattr("sys.stdin", io.StringIO("n\ny\n"))
    words = ["test", "--agree", *(["--data", lab.site.boards["test"].public] * has_data)]
    assert "despite" not in send(url, *words, content=b"{}").err  # a private entry costs nothing
    for status, names in [(2, []), (0, ["my model"])]:
        outcome = send(url, *words, "--public", content=b"{}")
        assert (outcome.status, lab.names("test")) == (status, names)
        assert outcome.err.count("Publish it for good, despite these warnings?") == 1
    assert send(url, "open", "--public", "--yes", content=b"{}").status == 0


def test_a_spent_quota_is_reported_before_the_upload(send, url, ada):
    ada.enter("test", public="true")
    posts = []
    with proxy(url, lambda request: posts.append(request.command == "POST")) as watched:
        assert send(watched, "test", "--agree", "--public", "--json").codes == ["quota_exceeded"]
    assert not any(posts)


def test_a_failure_to_score_keeps_its_code_and_is_not_repeated(send, url, no_children):
    posts = []
    with proxy(url, lambda request: posts.append(request.command == "POST")) as watched:
        outcome = send(watched, "forget", "--json", content=answers(do="raise"))
    assert (outcome.status, outcome.codes, sum(posts)) == (4, ["internal_error"], 1)
