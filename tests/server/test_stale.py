"""Scores from other labels are never ranked, and everyone concerned is told."""

import json

from snellen.server.admin.review import review
from tests.server.hosting import HELD_OUT, MARKER, answers, codes, only_sqlite, withdraw

PUBLIC = 'public = "public.json"'


def test_a_full_split_score_is_not_ranked_as_a_held_out_one(make_lab, cli, tmp_path, no_children):
    ada = make_lab(boards={"open": ""}).person("ada")
    old = ada.enter(content=answers(70), name="old", public="true")
    ada.enter(name="private")
    lab = make_lab(boards={"open": HELD_OUT})
    lab.person("bob").enter(content=answers(30), name="new", public="true")
    assert lab.ranks() == [(1, "new"), (None, "old")]
    assert lab.names(sort="error") == ["new", "old"]
    assert cli("admin", "export", lab.config, tmp_path / "out").status == 0
    pages = [lab.visitor.get(p).text for p in ("/", "/boards/open", f"/submissions/{old}")]
    names = ("index", "boards-open", f"submissions-{old}")
    pages += [(tmp_path / "out" / f"{name}.html").read_text() for name in names]
    assert all("Other labels" in page for page in pages)
    for address in ("boards/open", f"submissions/{old}"):
        assert ",stale," in lab.visitor.get(f"/api/v1/{address}/download.csv").text
        assert ",stale," in (tmp_path / "out" / f"{address.replace('/', '-')}.csv").read_text()
        text = lab.visitor.get(f"/api/v1/{address}/download.json").text
        assert '"current":false' in text.replace(" ", "")
    session = {"Cookie": f"snellen={ada.web.cookies['snellen']}"}
    assert "have no rank" in lab.visitor.get("/account", headers=session).text
    assert lab.visitor.get("/health").json()["stale_entries"] == {"open": 1}  # not the private one
    assert "1 public entry" in lab.visitor.get("/status").text
    (notice,) = review(lab.site, "127.0.0.1")
    assert (notice.code, "2 entries" in notice.message) == ("stale_scores", True)
    listed = cli("admin", "entries", lab.config, "--json").json["entries"]
    assert sorted(row["status"] for row in listed) == ["", "stale", "stale"]
    assert cli("admin", "rescore", lab.config).status == 0
    assert lab.ranks() == [(1, "old"), (2, "new")]
    assert lab.visitor.get("/health").json()["stale_entries"] == {}


@only_sqlite
def test_a_running_server_sees_that_its_label_file_was_edited_and_put_back(lab, ada):
    ada.enter(public="true")
    truth = lab.site.boards["open"].truth
    labels = truth.read_text()
    for text, rank, stale in [
        (labels.replace("north", "west"), None, {"open": 1}),
        (labels, 1, {}),
    ]:
        truth.write_text(text)
        assert lab.ranks() == [(rank, "model")]
        assert lab.visitor.get("/health").json()["stale_entries"] == stale


@only_sqlite
def test_rescore_names_each_failure_and_those_entries_lose_their_ranks(make_lab, cli, no_children):
    lab = make_lab(boards={"open": "min_coverage = 0.9"})
    ada = lab.person("ada")
    short = json.dumps({f"q{n}": f"{MARKER}-{n}" for n in range(63)}).encode()  # just 90%
    partial = ada.enter(content=short, name="partial", public="true")
    ada.enter(name="whole", public="true")
    assert lab.ranks() == [(1, "partial"), (2, "whole")]
    withdraw(lab.config.parent, "q1")  # and the server is not restarted
    outcome = cli("admin", "rescore", lab.config)
    assert (outcome.status, outcome.out) == (4, "Queued 2 submissions.\nScored 1 of 2 again.\n")
    assert f"{partial}: partial, of ada@example.org" in outcome.err
    assert "answers 89.8% of the samples, and this board asks for 90%" in outcome.err
    assert lab.ranks() == [(1, "whole"), (None, "partial")]
    assert "could not be scored again" in ada.web.get(f"/submissions/{partial}").text
    assert "could not be" not in lab.visitor.get(f"/submissions/{partial}").text


@only_sqlite
def test_rescore_says_when_the_workers_have_an_older_config(lab, ada, cli, monkeypatch):
    ada.enter()
    lab.config.write_text(lab.config.read_text().replace(PUBLIC, f"{PUBLIC}\n{HELD_OUT}", 1))
    monkeypatch.setattr("snellen.server.admin.rescoring.Worker", lambda site: lab)
    lab.drain = lab.work
    outcome = cli("admin", "rescore", lab.config, "open")
    assert (outcome.status, "restart the server and its workers" in outcome.err) == (4, True)


@only_sqlite
def test_rescore_queues_nothing_on_broken_labels(lab, ada, cli):
    ada.enter(public="true")
    lab.site.boards["open"].truth.write_text("{")
    assert cli("admin", "rescore", lab.config).status == 2
    assert lab.visitor.get("/health").json()["queue"]["jobs"] == 0


def test_answers_to_a_withdrawn_question_are_passed_over(lab, ada, cli, no_children):
    old = ada.enter(public="true")
    withdraw(lab.config.parent, "q1")
    assert cli("admin", "rescore", lab.config).status == 0
    for entry in (old, ada.enter()):  # a new upload may still answer it
        assert ada.see(entry)["scores"]["metrics"]["accuracy"] == 49.28  # 34 of 69
    assert ada.see(ada.enter(content=answers(q99="?")))["state"] == "refused"


@only_sqlite
def test_publishing_a_stale_entry_is_a_slip_too(make_lab):
    ada = make_lab(boards={"open": ""}).person("ada")
    address = f"/api/v1/submissions/{ada.enter()}/publish"
    lab = make_lab(boards={"open": HELD_OUT})
    refused = lab.visitor.post(address, json={"strict": True}, headers=ada.api.headers)
    assert codes(refused) == ["needs_confirmation", "stale_scores"]
