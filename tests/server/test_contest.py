"""A board's dates, and the final ranking that its closing fixes."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from snellen.server.admin.review import review
from snellen.server.rules import submissions
from snellen.server.scoring import jobs
from snellen.server.scoring.task import score
from snellen.server.scoring.worker import Worker
from snellen.server.web.templating import _span
from tests.server.hosting import (
    HELD_OUT,
    MARKER,
    RELEASED,
    answers,
    codes,
    in_parts,
    only_sqlite,
    withdraw,
    write_site,
)

CLOSES = "closes = 2030-01-02T12:00:00Z"  # a day after the tests' clock starts


def policy(lab, board="open"):
    return lab.visitor.get(f"/api/v1/boards/{board}").json()


@only_sqlite
def test_a_board_opens_and_closes_at_the_very_second(make_lab, no_children):
    dates = f"opens = 2030-01-01T14:00:00+01:00\n{CLOSES}"
    lab = make_lab(boards={"open": dates, "forget": f"{dates}\nretention = false"})
    ada = lab.person("ada")

    def state():
        files = {"file": ("a.json", answers())}
        replies = [ada.send(), ada.api.post("/api/v1/boards/forget/score", files=files)]
        (outcome,) = {"taken" if one.is_success else codes(one)[0] for one in replies}
        return policy(lab)["open"], policy(lab)["phase"], outcome

    assert state() == (False, "upcoming", "board_not_open")
    assert "Opens 2030-01-01 13:00 UTC, in 1 hour" in lab.visitor.get("/boards/open").text
    lab.clock.advance(hours=1)
    assert state() == (True, "open", "taken")
    assert "Closes 2030-01-02 12:00 UTC, in 23 hours" in lab.visitor.get("/boards/open").text
    lab.clock.advance(hours=23, microseconds=-1)
    assert state() == (True, "open", "taken")
    lab.clock.advance(microseconds=1)
    assert state() == (False, "closed", "board_closed")
    assert "<form" not in ada.web.get("/boards/open/submit").text


def test_the_time_left_is_rounded_down():
    spans = [timedelta(6, 86399), timedelta(1), timedelta(0, 3719), timedelta(0, 59)]
    expected = ["6 days 23 hours", "1 day", "1 hour 1 minute", "under a minute"]
    assert list(map(_span, spans)) == expected


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("closes = 2030-01-02T12:00:00", "without a time zone"),
        ("closes = 2030-01-02", "closes"),
        (f"opens = 2031-01-01T00:00:00Z\n{CLOSES}", "closes before it opens"),
    ],
)
def test_a_vague_date_is_refused(cli, tmp_path, keys, said):
    outcome = cli("admin", "invite", write_site(tmp_path, boards={"b": keys}), "a@example.org")
    assert (outcome.status, said in outcome.err) == (2, True)


def test_an_edited_deadline_acts_without_a_restart(make_lab):
    lab = make_lab(boards={"open": CLOSES})
    ada, text = lab.person("ada"), lab.config.read_text()
    ada.enter(content=answers(10), name="first", public="true")
    lab.clock.advance(days=1)
    assert codes(ada.send()) == ["board_closed"]
    assert lab.board()["rows"][0]["entry"]["final"]
    for half_saved in (text[: text.index("closes")], text[:-9]):
        lab.config.write_text(half_saved)
        assert codes(ada.send()) == ["board_closed"]
    lab.config.write_text(text.replace("01-02T", "01-05T"))
    ada.enter(content=answers(20), name="second", public="true")
    assert lab.ranks() == [(1, "second"), (2, "first")]
    lab.clock.advance(days=3)
    assert lab.ranks() == [(1, "second"), (None, "first")]


def test_a_release_closes_the_board_for_good(make_lab, cli):
    lab = make_lab(boards={"open": HELD_OUT})
    ada = lab.person("ada")
    ada.enter(content=in_parts(20, 5), name="shown", public="true")
    lucky = ada.enter(content=in_parts(5, 30))
    released = make_lab(boards={"open": RELEASED})
    assert (policy(released)["phase"], released.ranks()) == ("released", [(1, "shown")])
    assert "released = true" in cli("admin", "reopen", lab.config, "open").err
    # Ada still talks to a process that has the config from before the release.
    assert codes(ada.send()) == codes(ada.act(lucky, "publish")) == ["board_closed"]
    again = make_lab(boards={"open": HELD_OUT})
    assert [one.code for one in review(again.site, "127.0.0.1")] == ["was_released"]
    assert cli("admin", "reopen", lab.config, "open").out == "open is open.\n"
    assert ada.act(lucky, "publish").status_code == 200


@only_sqlite
def test_no_edit_of_the_deadline_changes_a_released_ranking(make_lab, cli):
    lab = make_lab(boards={"open": f"{CLOSES}\n{HELD_OUT}"})
    ada = lab.person("ada")
    ada.enter(content=in_parts(5, 30), name="first", public="true")
    lab.clock.advance(hours=12)
    ada.enter(content=in_parts(20, 5), name="second", public="true")
    lab = make_lab(boards={"open": f"{CLOSES}\n{RELEASED}"})
    lab.clock.advance(days=2)
    text, final = lab.config.read_text(), [(1, "second"), (None, "first")]
    assert (lab.ranks(), review(lab.site, "127.0.0.1")) == (final, [])
    for day in ("2031-01-02T12", "2030-01-01T18"):
        lab.config.write_text(text.replace("2030-01-02T12", day))
        assert (lab.ranks(), policy(lab)["closes"]) == (final, "2030-01-02T12:00:00Z")
    assert [one.code for one in review(lab.site, "127.0.0.1")] == ["closes_ignored"]
    # The warning says how an organiser who does mean the earlier date can have it.
    lab.config.write_text(lab.config.read_text().replace(RELEASED, HELD_OUT))
    assert cli("admin", "reopen", lab.config, "open").status == 0
    lab = make_lab(boards={"open": f"closes = 2030-01-01T18:00:00Z\n{RELEASED}"})
    lab.clock.advance(days=2)
    assert lab.ranks() == [(1, "first"), (None, "second")]


@only_sqlite
@pytest.mark.parametrize(
    ("before", "ranked_by"), [("accuracy", "accuracy"), ("acuracy", "accuracy.south")]
)
def test_other_columns_leave_the_final_ranking_alone_unless_it_had_no_metric(
    make_lab, before, ranked_by
):
    lab = make_lab(boards={"open": f"{CLOSES}\ncolumns = ['{before}']"})
    lab.person("ada").enter(public="true")
    lab.clock.advance(days=1)
    assert lab.board()["ranked_by"] == before
    lab = make_lab(boards={"open": f"{CLOSES}\ncolumns = ['accuracy.south', 'accuracy']"})
    lab.clock.advance(days=1)
    table = lab.board()
    assert (table["ranked_by"], table["rows"][0]["rank"]) == (ranked_by, 1)
    assert sorted(table["metrics"]) == ["accuracy", "accuracy.south"]


@only_sqlite
def test_a_deadline_in_the_middle_of_a_rescore_takes_the_best_entry(make_lab):
    lab = make_lab(boards={"open": CLOSES})
    ada = lab.person("ada")
    for right in (10, 60):
        ada.enter(content=answers(right), name=f"{right} right", public="true")
    withdraw(lab.config.parent, "q1")
    jobs.rescore(lab.site, ["open"])
    Worker(lab.site, score).work_once()  # the first entry alone
    lab.clock.advance(days=1)
    assert lab.ranks() == [(None, "10 right"), (None, "60 right")]
    assert "missing from the ranking" in lab.visitor.get("/boards/open").text
    lab.work()
    assert lab.ranks() == [(1, "60 right"), (None, "10 right")]


@only_sqlite
def test_deleting_a_removed_entrys_files_does_not_cost_its_owner_the_rank(make_lab):
    lab = make_lab(boards={"open": CLOSES})
    ada = lab.person("ada")
    removed = ada.enter(content=answers(60), public="true")
    submissions.remove(lab.site, removed, "Trained on the test set.")
    ada.send(name="honest", public="true")
    lab.clock.advance(days=1)
    submissions.remove(lab.site, removed, "Trained on the test set.", delete_files=True)
    assert lab.ranks() == []
    lab.work()
    assert lab.ranks() == [(1, "honest")]


def test_late_entries_are_marked_and_take_no_rank(make_lab):
    lab = make_lab(boards={"open": f"{CLOSES}\nlate_entries = true"})
    ada, bob = lab.person("ada"), lab.person("bob")
    ada.enter(content=answers(10), name="in time", public="true")
    old = ada.enter(content=answers(60), name="kept back")
    lab.clock.advance(days=1)
    new = bob.enter(content=answers(70), name="new", public="true")
    assert ada.act(old, "publish").json()["late"]
    assert codes(ada.act(old, "choose")) == ["board_closed"]
    assert lab.ranks() == [(1, "in time"), (None, "new"), (None, "kept back")]
    assert lab.visitor.get("/boards/open").text.count(">Late<") == 2
    assert "status,late" in lab.visitor.get(f"/api/v1/submissions/{new}/download.csv").text
    assert (policy(lab)["open"], policy(lab)["late_entries"]) == (False, True)


def test_an_upload_that_waits_past_the_deadline_counts_and_cannot_be_taken_back(make_lab):
    lab = make_lab(boards={"open": CLOSES})
    ada = lab.person("ada")
    ada.enter(content=answers(10), name="first", public="true")
    last = {"content": answers(20), "name": "last", "public": "true", "key": "k"}
    waiting = ada.send(**last).json()["id"]
    lab.clock.advance(days=2)
    assert lab.ranks() == [(1, "first")]
    page = lab.visitor.get("/boards/open").text
    assert "1 upload that arrived in time" in page and "The ranking is final" not in page
    assert codes(ada.act(waiting, "cancel")) == ["board_closed"]
    assert ada.send(**last).json()["id"] == waiting  # a retry after a lost reply
    lab.work()
    assert lab.ranks() == [(1, "last"), (None, "first")]
    assert "The ranking is final" in lab.visitor.get("/boards/open").text


@only_sqlite
def test_the_last_choice_counts_and_only_its_owner_sees_it(make_lab):
    lab = make_lab(boards={"open": f"{CLOSES}\ncolumns = ['error']"})
    ada, bob = lab.person("ada"), lab.person("bob")
    entries = [ada.enter(content=answers(n), name=f"a{n}", public="true") for n in (10, 20, 30)]
    for right in (5, 15):
        bob.enter(content=answers(right), name=f"b{right}", public="true")
    assert codes(ada.act(ada.enter(), "choose")) == ["not_public"]
    assert codes(bob.act(entries[0], "choose")) == ["not_found"]
    before = lab.board()
    for entry in (entries[1], entries[0]):
        ada.act(entry, "choose")
    assert [ada.see(entry)["owner"]["chosen"] for entry in entries] == [True, False, False]
    assert lab.board() == before
    lab.clock.advance(days=1)
    assert lab.ranks()[:3] == [(1, "b15"), (2, "a10"), (None, "a30")]  # a low error is the best


@only_sqlite
def test_neither_new_labels_nor_a_removal_replace_a_final_entry(make_lab):
    lab = make_lab(boards={"open": CLOSES})
    ada = lab.person("ada")
    best = ada.enter(content=answers(11), name="best then", public="true")
    ada.enter(content=answers(10, q60="x", q61="x"), name="best now", public="true")
    lab.clock.advance(days=2)
    truth = lab.site.boards["open"].truth
    truth.write_text(truth.read_text().replace(f"{MARKER}-60", "x").replace(f"{MARKER}-61", "x"))
    jobs.rescore(lab.site, ["open"])
    lab.work()
    assert lab.ranks() == [(1, "best then"), (None, "best now")]
    submissions.remove(lab.site, best, "Broke the rules.")
    assert lab.ranks() == [(None, "best now")]


def test_servers_that_meet_the_deadline_together_close_once(make_lab):
    labs = [make_lab(boards={"open": CLOSES}) for _ in range(4)]
    labs[0].person("ada").enter(public="true")
    for lab in labs:
        lab.clock.advance(days=2)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda lab: lab.ranks(), labs)) == [[(1, "model")]] * 4


@only_sqlite
def test_a_paired_test_separates_neighbours_whose_intervals_overlap(make_lab, cli, no_children):
    lab = make_lab(boards={"open": CLOSES})
    # 45 has all of 44's right answers and one more. 44 has all of 34's and ten more.
    ids = [lab.person(f"p{n}").enter(content=answers(n), public="true") for n in (45, 44, 34)]
    lab.clock.advance(days=1)
    rows = lab.board()["rows"]
    assert [(row["tied_ranks"], row["group"]) for row in rows] == [([1, 3], None)] * 3
    assert "still running" in lab.visitor.get("/boards/open").text
    file = lab.site.storage.folder(ids[2]) / "answers.json"
    file.unlink()
    lab.work()
    assert [row["group"] for row in lab.board()["rows"]] == [None] * 3  # no guess is published
    file.write_bytes(answers(34))
    assert cli("admin", "rescore", lab.config).status == 0
    assert [row["group"] for row in lab.board()["rows"]] == [1, 1, 2]
    with lab.site.database.snapshot() as connection:
        stored = connection.exec_driver_sql("SELECT * FROM pair_tests")
        assert list(stored.keys()) == ["first", "second", "basis", "board", "alike"]


@only_sqlite
def test_no_paired_test_runs_before_the_release(make_lab):
    lab = make_lab(boards={"open": f"{CLOSES}\n{HELD_OUT}"})
    for name in ("ada", "bob"):
        lab.person(name).enter(public="true")
    lab.clock.advance(days=1)
    lab.work()
    assert [row["group"] for row in lab.board()["rows"]] == [None, None]
