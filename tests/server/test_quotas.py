"""Publishing, and the slots that it spends."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from sqlalchemy import func, select

from snellen.server.rules import submissions
from snellen.server.scoring import jobs
from snellen.server.store.tables import Charge
from tests.server.hosting import ANONYMOUS, answers, codes, csrf

ROOMY = "[limits]\npending_per_account = 50\nattempts = 1"


def together(function, items):
    barrier = Barrier(len(items))
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(lambda item: (barrier.wait(), function(item))[1], items))


def spent(lab):
    with lab.site.database.read() as session:
        return session.scalar(select(func.count()).where(Charge.kind == "public"))


def test_a_private_result_is_hidden_on_test_boards_until_it_is_published(lab, ada):
    shown, hidden = ada.enter("open"), ada.enter("test")
    assert ada.see(shown)["scores"]["metrics"]["accuracy"] == 50
    assert (ada.see(hidden)["state"], ada.see(hidden)["scores"]) == ("scored", None)
    assert codes(ada.api.get(f"/api/v1/submissions/{hidden}/download.json")) == ["no_scores"]
    published = ada.act(hidden, "publish").json()
    assert published["scores"]["metrics"]["accuracy"] == 50
    assert published["declaration"] == "I played fair."
    assert (lab.names("open"), lab.names("test")) == ([], ["model"])


def test_the_next_public_entry_is_allowed_at_exactly_168_hours(lab, ada):
    first, second = ada.enter("test"), ada.enter("twin")
    lab.clock.advance(hours=5)  # the week runs from publication, not from the upload
    assert ada.act(first, "publish").status_code == 200
    lab.clock.advance(hours=168, microseconds=-1)
    refused = ada.act(second, "publish")  # the twin shares the pool
    assert (refused.status_code, codes(refused)) == (429, ["quota_exceeded"])
    assert refused.json()["retry_at"] == "2030-01-08T17:00:02Z"
    assert refused.headers["retry-after"] == "1"
    assert ada.send("test", public="true").status_code == 429
    assert lab.person("bob").send("test", public="true").status_code == 202
    lab.clock.advance(microseconds=1)
    assert ada.act(second, "publish").status_code == 200


def test_twenty_simultaneous_publishes_spend_one_slot(make_lab):
    labs = [make_lab(tables=ROOMY) for _ in range(2)]  # two servers on one database
    ada = labs[0].person("ada")
    entries = [ada.send(("test", "twin")[n % 2]).json()["id"] for n in range(20)]
    labs[0].work()

    def publish(place):
        address = f"/api/v1/submissions/{entries[place]}/publish"
        return labs[place // 10].visitor.post(address, headers=ada.api.headers).status_code

    assert sorted(together(publish, range(20))) == [200] + [429] * 19
    assert spent(labs[0]) == len(labs[0].names("test") + labs[1].names("twin")) == 1


def test_simultaneous_public_uploads_reserve_one_slot(make_lab):
    lab = make_lab(tables=ROOMY)
    ada = lab.person("ada")
    statuses = together(lambda _: ada.send("test", public="true").status_code, range(20))
    assert sorted(statuses) == [202] + [429] * 19
    assert len(list((lab.site.storage.root / "uploads").iterdir())) == 1


def test_publishing_twice_spends_once(lab, ada):
    entry = ada.enter("test")
    assert together(lambda _: ada.act(entry, "publish").status_code, range(5)) == [200] * 5
    assert spent(lab) == 1


@pytest.mark.parametrize("end", ["refuse", "raise", "cancel"])
def test_an_upload_that_is_not_scored_gives_its_slot_back(make_lab, end):
    lab = make_lab(tables=ROOMY)
    ada = lab.person("ada")
    waiting = ada.enter("test")
    entry = ada.send("test", answers(do=end), public="true").json()["id"]
    assert ada.act(waiting, "publish").status_code == 429  # reserved meanwhile
    if end == "cancel":
        ada.act(entry, "cancel")
    lab.work()
    assert ada.see(entry)["state"] == {"refuse": "refused", "raise": "failed"}.get(end, "cancelled")
    assert codes(ada.act(entry, "publish")) == ["not_scored"]
    assert ada.act(waiting, "publish").status_code == 200


def test_removal_and_rescoring_leave_the_ledger_alone(lab, ada):
    entry = ada.enter("test", public="true")
    assert codes(ada.act(entry, "cancel")) == ["not_pending"]
    jobs.rescore(lab.site, ["test"])
    lab.work()
    submissions.remove(lab.site, entry, "Overdue.")
    assert (spent(lab), lab.names("test")) == (1, [])
    assert ada.send("test", public="true").status_code == 429
    assert ada.see(entry)["owner"]["removal_reason"] == "Overdue."
    assert "Overdue." in ada.web.get(f"/submissions/{entry}").text


def test_a_submission_quota_counts_only_what_was_scored(make_lab):
    lab = make_lab(boards={"open": "submission_quota = { count = 2, hours = 24 }"})
    ada = lab.person("ada")
    for content in (answers(), answers(do="refuse"), answers()):
        ada.enter(content=content)
    refused = ada.send()
    assert "2 scored submissions per 24 hours" in refused.text
    assert refused.json()["retry_at"] == "2030-01-02T12:00:00Z"


def test_an_account_may_have_only_a_few_waiting(lab, ada):
    assert [ada.send().status_code for _ in range(6)] == [202] * 5 + [429]


def test_anonymity_needs_its_three_fields_and_only_the_owner_ends_it(lab, ada):
    entry = ada.enter("test", name="Net", contributors="Ada")
    incomplete = ada.act(entry, "publish", anonymous=True, reveal_on="2029-12-31")
    assert codes(incomplete) == ["missing_venue", "missing_paper_id", "bad_reveal_on"]
    assert ada.act(entry, "publish", **ANONYMOUS).status_code == 200
    lab.clock.advance(days=400)
    (row,) = lab.board("test")["rows"]
    assert (row["entry"]["name"], row["entry"]["contributors"]) == (
        f"Anonymous {entry[:6]}",
        "Anonymous",
    )
    assert row["entry"]["anonymity"] == {
        "venue": "CVPR",
        "paper_id": "77",
        "reveal_on": "2030-03-01",
    }
    assert lab.person("bob").act(entry, "reveal").status_code == 404
    ada.act(entry, "reveal")
    assert lab.names("test") == ["Net"]


def test_a_papers_details_without_the_flag_never_publish_the_names(lab, ada):
    paper = {key: value for key, value in ANONYMOUS.items() if key != "anonymous"}
    assert codes(ada.send(public="true", **paper)) == ["missing_anonymous"]
    entry = ada.enter()
    assert codes(ada.act(entry, "publish", **paper)) == ["missing_anonymous"]
    assert lab.names() == []
    page = f"/submissions/{entry}"
    assert 'type="hidden" name="anonymous" value=""' in ada.web.get(page).text
    ada.web.post(f"{page}/publish", data={"csrf": csrf(ada.web), "anonymous": "", **paper})
    assert lab.names() == ["model"]  # a browser whose box was ticked, filled in and unticked
