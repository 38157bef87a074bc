"""An acknowledged submission is scored once, whatever happens to workers."""

import errno
import os

import pytest
from sqlalchemy import select

from snellen.server.scoring import jobs
from snellen.server.scoring.task import UploadedFile, our_fault, score
from snellen.server.scoring.worker import Worker, task_for, working
from snellen.server.store.tables import StoredResult
from snellen.server.views.queue import queue_view
from tests.server.hosting import MARKER, answers, codes, command, only_sqlite, until


def results(lab):
    with lab.site.database.read() as session:
        return session.scalars(select(StoredResult.submission_id)).all()


def errors(person, entry):
    return [error["code"] for error in person.see(entry)["owner"]["errors"]]


def test_a_repeat_under_one_key_gives_the_first_submission(lab, ada):
    first, repeat = (ada.send("test", key="k", public="true") for _ in range(2))
    assert (first.status_code, repeat.status_code) == (202, 200)
    assert first.json()["id"] == repeat.json()["id"]
    assert codes(ada.send("test", answers(1), key="k")) == ["idempotency_conflict"]
    assert lab.person("bob").send("test", key="k").status_code == 202
    assert len(list((lab.site.storage.root / "uploads").iterdir())) == 2


def test_the_queue_shows_places_age_and_workers(lab, ada):
    places = []
    for _ in range(3):
        places.append(ada.send().json()["owner"]["queue_position"])
        lab.clock.advance(seconds=10)
    assert places == [1, 2, 3]
    health = lab.visitor.get("/health")
    assert (health.status_code, health.json()["problems"]) == (503, ["no_worker"])
    assert health.json()["queue"] == {
        "jobs": 3,
        "oldest_seconds": 30,
        "workers": 0,
        "last_heartbeat": None,
    }
    Worker(lab.site).beat()
    assert lab.visitor.head("/health").status_code == 200
    lab.clock.advance(seconds=31)
    assert lab.visitor.get("/health").status_code == 503


def test_a_lapsed_lease_passes_on_and_its_holder_is_refused(lab, ada):
    entry = ada.send(public="true").json()["id"]
    lease = jobs.claim(lab.site)
    lab.clock.advance(seconds=29)
    assert jobs.renew(lab.site, lease)
    lab.clock.advance(seconds=29)
    assert (jobs.claim(lab.site), ada.see(entry)["state"]) == (None, "running")
    lab.clock.advance(seconds=1)
    second = jobs.claim(lab.site)
    verdict = score(task_for(lab.site.boards["open"], [UploadedFile("a.json", data=answers())]))
    assert not jobs.renew(lab.site, lease)
    assert not jobs.finish(lab.site, lease, our_fault("late", "Too late."), "")
    assert jobs.finish(lab.site, second, verdict, "")
    assert not jobs.finish(lab.site, second, verdict, "")
    assert results(lab) == [entry]


def test_a_job_that_outlives_its_attempts_fails(lab, ada):
    entry = ada.send().json()["id"]
    for _ in range(5):
        assert jobs.claim(lab.site)
        lab.clock.advance(seconds=30)
    lab.work()
    assert (ada.see(entry)["state"], errors(ada, entry)) == ("failed", ["attempts_exhausted"])
    jobs.rescore(lab.site, ["open"], failed=True)
    lab.work()
    assert (ada.see(entry)["state"], errors(ada, entry)) == ("scored", [])


def test_cancelling_takes_the_job_from_its_worker(lab, ada):
    entry = ada.send().json()["id"]
    lease = jobs.claim(lab.site)
    assert ada.act(entry, "cancel").json()["state"] == "cancelled"
    assert not jobs.renew(lab.site, lease)


@only_sqlite
@pytest.mark.parametrize(
    ("how", "limit", "code", "tries"),
    [
        ("hang", "scoring_seconds = 1", "time_limit", 1),
        ("hog", "scoring_memory_mib = 512", "memory_limit", 1),
        ("die", "attempts = 2", "scorer_died", 2),
    ],
)
def test_a_child_that_misbehaves_fails_only_its_submission(make_lab, how, limit, code, tries):
    lab = make_lab(tables=f"[limits]\n{limit}")
    ada, worker = lab.person("ada"), Worker(lab.site)
    entry, count = ada.send(content=answers(do=how)).json()["id"], 0
    while worker.work_once():
        lab.clock.advance(seconds=60)
        count += 1
    assert (ada.see(entry)["state"], errors(ada, entry), count) == ("failed", [code], tries)
    assert MARKER not in str(ada.see(entry))


@only_sqlite
def test_a_stopping_worker_hands_its_job_back_without_blame(lab, ada):
    entry = ada.send(content=answers(do="hang")).json()["id"]
    with working(lab.site, 1):
        until(lambda: ada.see(entry)["state"] == "running")
    assert ada.see(entry)["state"] == "queued"
    assert jobs.claim(lab.site).attempt == 1
    assert queue_view(lab.site).workers == 0


def test_a_killed_worker_loses_nothing(make_lab):
    lab = make_lab(tables="[limits]\nlease_seconds = 2")
    lab.clock.advance(days=-3650)  # so that the job is due by the workers' real clocks
    ada = lab.person("ada")
    entry = ada.send(content=answers(do="nap")).json()["id"]
    with command("worker", lab.config) as (process, _):
        until(lambda: ada.see(entry)["state"] == "running")
        process.kill()
    with command("worker", lab.config) as (process, _):
        until(lambda: ada.see(entry)["state"] == "scored")
    assert (results(lab), process.returncode) == ([entry], 0)


def test_a_changed_upload_is_not_scored(make_lab):
    lab = make_lab(tables="[limits]\nattempts = 1")
    ada = lab.person("ada")
    entry = ada.send().json()["id"]
    (lab.site.storage.folder(entry) / "answers.json").write_bytes(answers(70))
    lab.work()
    assert errors(ada, entry) == ["upload_damaged"]


def test_broken_labels_are_the_servers_fault(lab, ada):
    lab.site.boards["open"].truth.write_text(f"[{MARKER}")
    entry = ada.enter()
    assert (ada.see(entry)["state"], errors(ada, entry)) == ("failed", ["board_broken"])
    assert MARKER not in str(ada.see(entry))


def test_a_full_disk_is_never_acknowledged(lab, ada, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    response = ada.send()
    assert (response.status_code, codes(response)) == (507, ["storage_failed"])
    assert ada.api.get("/api/v1/submissions").json() == []
    assert not list(lab.site.storage.root.glob("*/*"))


def test_entries_are_marked_when_labels_change_until_they_are_rescored(lab, ada, open_lab):
    entry = ada.enter(public="true")
    before = ada.see(entry)["scores"]
    truth = lab.site.boards["open"].truth
    truth.write_text(truth.read_text().replace(f'"{MARKER}-69"', '"no"'))
    restarted = open_lab(lab.config)
    restarted.clock.advance(hours=1)
    assert "Other labels" in restarted.visitor.get("/boards/open").text
    assert jobs.rescore(restarted.site, ["open"]) == [entry]
    assert restarted.names() == ["model"]  # it stays on the board meanwhile
    restarted.work()
    after = restarted.board()["rows"][0]["entry"]["scores"]
    assert (before["metrics"]["accuracy"], after["metrics"]["accuracy"]) == (50, 51.43)
    assert after["current"]
    assert after["bundle"] != before["bundle"]


def test_failed_rescoring_keeps_the_scores(lab, ada):
    entry = ada.enter()
    jobs.rescore(lab.site, ["open"])
    Worker(lab.site, lambda task: our_fault("broken", "Broken.")).drain()
    assert ada.see(entry)["scores"]["metrics"]["accuracy"] == 50
