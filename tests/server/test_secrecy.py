"""Nothing leaves the server but listed fields of released scores."""

import csv
import io
import itertools
import json
import re

import pytest

from snellen.server.admin.export import export_site
from snellen.server.rules import submissions
from snellen.server.scoring import jobs
from snellen.server.scoring.task import score
from snellen.server.scoring.worker import Worker
from snellen.server.web import account_pages, api, board_pages
from tests.server.hosting import ANONYMOUS, BOARDS, MARKER, answers, csrf

# Written out here, so that a field added to a record fails this test until someone lists it.
LISTED = {
    *("errors", "code", "message", "retry_at"),
    *("ok", "problems", "role", "other_url", "read_only", "version", "bundle"),
    *("queue", "jobs", "oldest_seconds", "workers", "last_heartbeat"),
    *("id", "title", "benchmark", "split", "track", "description", "rules", "declaration"),
    *("options", "retention", "private_results", "allow_anonymous", "held_out_share"),
    *("public_quota", "submission_quota", "count", "hours", "pool"),
    *("max_file_bytes", "max_files", "precision", "min_group_size"),
    *("board", "ranked_by", "sort", "order", "total", "page", "pages", "rows", "rank"),
    *("tied_ranks", "entry", "state", "public", "name", "contributors", "published_at"),
    *("anonymity", "venue", "paper_id", "reveal_on", "owner"),
    *("scores", "metrics", "intervals", "headline", "facts", "withheld", "signature", "current"),
    *("cautions", "accuracy", "error", "accuracy.north", "accuracy.south", "size"),
    *("open", "phase", "opens", "closes", "late_entries", "min_coverage", "stale_entries"),
    *("final", "late", "group"),
}
RECEIPT = {"email", "received_at", "warnings"}
OWNERS = {"email", "files", "sha256", "submitted_at", "warnings", "removed", "removal_reason"}
OWNERS |= {"queue_position", "wants_public", "strict", "held", "chosen"}
HIDDEN = 67  # of 70 is 95.714%, and its error 4.286%
HIDDEN_DIGITS = re.compile(r"\b(95\.71|4\.2[89])")


def keys(value):
    if isinstance(value, dict):
        return {*value, *itertools.chain(*map(keys, value.values()))}
    return set(itertools.chain(*map(keys, value))) if isinstance(value, list) else set()


def requests_for(entries):
    """Every route of the application, with every board, entry, format and action."""
    choices = {
        "board_id": list(BOARDS),
        "entry_id": entries,
        "kind": ["json", "csv"],
        "action": ["publish", "reveal", "cancel", "confirm", "choose"],
        "invitation": ["none"],
        "token_id": ["none"],
    }
    found = [("GET", "/openapi.json")]
    for route in (*api.router.routes, *board_pages.router.routes, *account_pages.router.routes):
        names = re.findall(r"{(\w+)}", route.path)
        for values in itertools.product(*(choices[name] for name in names)):
            path = route.path.format(**dict(zip(names, values, strict=True)))
            found += [(method, path) for method in route.methods]
    return sorted(found, key=lambda request: (request[0], request[1] == "/logout"))


@pytest.fixture
def crowded(make_lab):
    """A site with an entry in every state, among them those that made the scorer quote labels."""
    lab = make_lab(
        'accounts = "approval"',
        tables="[limits]\nattempts = 1\nrequests_per_minute = 9999\nuploads_per_hour = 999",
    )
    owner = lab.person("owner")
    entries = [
        owner.enter("open", answers(50, size=7), name="public", public="true"),
        owner.enter(
            "open", name="secret-name", contributors="secret-team", public="1", **ANONYMOUS
        ),
        owner.enter("open", name="secret-private"),
        owner.enter("test", answers(HIDDEN), name="secret-hidden"),
        owner.enter("open", answers(do="refuse")),
        owner.enter("twin", answers(do="refuse")),
        owner.enter("open", answers(do="raise")),
        owner.enter("open", name="secret-removed", public="true"),
        owner.send("open", name="secret-queued").json()["id"],
    ]
    submissions.remove(lab.site, entries[-2], "secret-reason")
    states = [owner.see(entry)["state"] for entry in entries]
    assert states == [*["scored"] * 4, "refused", "refused", "failed", "scored", "queued"]
    return lab, owner, entries


@pytest.mark.parametrize("viewer", ["visitor", "stranger", "owner"])
def test_every_route_gives_only_listed_fields_and_no_label(crowded, viewer, monkeypatch):
    monkeypatch.setattr("snellen.server.web.uploading.score_in_child", lambda t, *_: score(t))
    lab, owner, entries = crowded
    person = {"visitor": None, "stranger": lab.person("stranger"), "owner": owner}[viewer]
    clients = [person.api, person.web] if person else [lab.visitor]
    form = {"csrf": csrf(clients[-1], "/login"), "email": "a@b.org", "name": "n", "label": "l"}
    successes = 0
    for (method, path), client in itertools.product(requests_for(entries), clients):
        uploads = method == "POST" and "/boards/" in path
        files = {"file": ("a.json", answers(do="refuse" * (client is owner.web)))}
        response = client.request(
            method,
            path,
            params={"filter": "."},
            data=form if method == "POST" else None,
            files=files if uploads else None,
        )
        where, successes = (method, path), successes + response.is_success
        assert response.status_code < 500 or path == "/health", where
        assert MARKER not in response.text + str(response.headers), where
        assert "tiny" not in response.text, where
        if viewer != "owner":
            assert not re.search("secret-|owner@", response.text), where
        if viewer != "owner" or method == "GET":  # after the GETs, the owner publishes it
            assert not HIDDEN_DIGITS.search(response.text), where
        if "json" in response.headers.get("content-type", "") and path != "/openapi.json":
            is_own = viewer == "owner" or (person and path.endswith("/submissions"))
            extra = RECEIPT if path.endswith("/score") else OWNERS if is_own else set()
            assert keys(response.json()) <= LISTED | extra, where
    assert successes > 30


def test_strangers_cannot_tell_a_private_entry_from_none(lab, ada):
    entry, stranger = ada.enter(), lab.person("bob")
    for method, suffix in [("GET", ""), ("GET", "/download.csv"), ("POST", "/publish")]:
        real, absent = (
            stranger.api.request(method, f"/api/v1/submissions/{one}{suffix}")
            for one in (entry, "0" * 20)
        )
        assert (real.status_code, real.text) == (404, absent.text)


def test_a_hidden_score_moves_nothing_that_anyone_can_see(lab, ada):
    """Whether the hidden entry is the worst or the best, every byte is the same."""
    for name, right in [("bob", 20), ("cy", 50)]:
        lab.person(name).enter("test", answers(right), name=name, public="true")
    hidden = ada.enter("test", answers(0))
    sorts = itertools.product(["accuracy", "error", "accuracy.north", "size"], ["asc", "desc"])
    queries = ["", *(f"?sort={name}&order={order}&filter=." for name, order in sorts)]
    paths = [
        *(p + q for p in ("/boards/test", "/api/v1/boards/test/entries") for q in queries),
        *(path for method, path in requests_for([hidden]) if method == "GET"),
    ]
    paths = [path for path in paths if not path.endswith("/submit")]  # it has a random key

    def everything():
        return [
            (path, client.get(path).text) for path in paths for client in (ada.web, lab.visitor)
        ]

    everything()  # the visitor gets a cookie
    before = everything()
    best = answers(70, size=9)
    jobs.rescore(lab.site, ["test"])

    def rescoring(task):
        if hidden in task.files[0].path:
            task.files[0] = type(task.files[0])("answers.json", data=best)
        return score(task)

    Worker(lab.site, rescoring).drain()
    assert everything() == before
    assert ada.act(hidden, "publish").json()["scores"]["metrics"]["accuracy"] == 100
    assert lab.names("test") == ["model", "cy", "bob"]


def test_small_groups_and_their_complements_are_withheld(make_lab):
    lab = make_lab()
    entry = lab.person("ada").enter(public="true")
    address = f"/api/v1/submissions/{entry}"
    scores = lab.visitor.get(address).json()["scores"]
    assert [*scores["metrics"]] == ["accuracy", "accuracy.north", "accuracy.south", "error"]
    assert scores["intervals"].keys() == scores["metrics"].keys()
    assert scores["withheld"] == 2
    assert lab.board(sort="accuracy.tiny")["errors"][0]["code"] == "unknown_metric"

    def shown(minimum):
        lab = make_lab(boards={"open": f"min_group_size = {minimum}"})
        return lab.visitor.get(address).json()["scores"]["metrics"]

    assert "accuracy.tiny" in shown(3)
    assert "accuracy.south" in shown(30)
    assert "accuracy.south" not in shown(31)
    assert shown(71) == {}


def test_precision_holds_on_every_route(make_lab, tmp_path):
    lab = make_lab(boards={"open": "precision = 1"})
    ada = lab.person("ada")
    entry = ada.enter(content=answers(43), public="true")  # 61.428571%
    export_site(lab.site, tmp_path / "export")
    texts = [ada.web.get(path).text for method, path in requests_for([entry]) if method == "GET"]
    texts += [
        path.read_text()
        for path in (tmp_path / "export").glob("[bis]*")
        if "static" not in path.name
    ]
    assert sum("61.4" in text for text in texts) >= 15
    assert not any(re.search(r"61\.4\d|38\.5", text) for text in texts)


def test_faults_are_spelt_out_from_public_files_and_coded_after_the_labels(lab, ada, caplog):
    early = ada.see(ada.enter(content=answers(q99="?")))["owner"]["errors"]
    assert early == [
        {"code": "unknown_id", "message": "answers.json: q99: is no question\n  fix: drop it"}
    ]
    (late,) = ada.see(ada.enter(content=answers(do="refuse")))["owner"]["errors"]
    assert late["code"] == "wrong_shape"
    assert "q0" not in late["message"]
    assert f"is not {MARKER}-0" in caplog.text  # the operator does get the details
    warnings = ada.see(ada.enter(content=b"{}"))["owner"]["warnings"]
    assert [one["code"] for one in warnings] == ["unanswered"]
    assert ada.see(ada.enter())["scores"]["cautions"] == ["gossip"]
    assert "gossip" not in str(ada.see(ada.enter("test")))  # hidden with the scores
    (broken,) = ada.see(ada.enter("twin", b'{\n"q0": '))["owner"][
        "errors"
    ]  # it has no public files
    assert "answers.json: line 2" in broken["message"]


def test_the_held_out_part_is_shown_only_once_released(make_lab):
    part = 'held_out = { share = 0.5, seed = "a secret of some length", released = %s }'
    lab = make_lab(boards={"open": part % "false"})
    address = f"/api/v1/submissions/{lab.person('ada').enter(content=answers(40), public='1')}"
    before = lab.visitor.get(address).json()["scores"]
    after = make_lab(boards={"open": part % "true"}).visitor.get(address).json()["scores"]
    assert before["signature"].endswith("|part:open")
    assert after["signature"].endswith("|part:held-out")
    assert after["current"]
    sizes = [int(re.search(r"\|n:(\d+)", one["signature"])[1]) for one in (before, after)]
    hits = [
        one["metrics"]["accuracy"] * n / 100 for one, n in zip((before, after), sizes, strict=True)
    ]
    assert (sum(sizes), round(sum(hits))) == (70, 40)
    assert 20 < sizes[0] < 50


def test_markup_and_formulas_stay_text(lab, ada, tmp_path):
    name, markup = '=HYPERLINK("http://x.test")<b>', '</textarea><script>alert("x")</script>'
    entry = ada.enter(name=name, contributors="@SUM(1)", description=markup, public="true")
    export_site(lab.site, tmp_path / "export")
    pages = [
        ada.web.get(p).text for p in ("/", "/boards/open", f"/submissions/{entry}", "/account")
    ]
    pages += [path.read_text() for path in (tmp_path / "export").glob("*open.html")]
    for page in pages:
        assert "&#34;)&lt;b&gt;" in page
        assert "<script>alert" not in page
    refilled = ada.web.post(
        "/boards/open/submit", data={"name": '"><i>', "description": markup}, files={"file": b"1"}
    )
    assert "&#34;&gt;&lt;i&gt;" in refilled.text
    assert "<script>alert" not in refilled.text
    assert "<i>" not in lab.visitor.get('/boards/open?filter="><i>(').text
    text = lab.visitor.get("/api/v1/boards/open/download.csv").content.decode("utf-8-sig")
    (row,) = csv.DictReader(io.StringIO(text))
    assert (row["name"], row["contributors"]) == (f"'{name}", "'@SUM(1)")
    assert json.loads(lab.visitor.get(f"/api/v1/submissions/{entry}").text)["name"] == name


def test_no_path_leads_to_the_labels(lab):
    for path in ("/static/../../labels", "/static/%2e%2e/site.py", "/storage/snellen.sqlite"):
        assert lab.visitor.get(path).status_code == 404
    assert "script-src 'self';" in lab.visitor.get("/").headers["content-security-policy"]
