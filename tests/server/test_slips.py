"""An entrant is asked before a doubtful upload costs a slot, and is told what a form did."""

import json
import re

import pytest

from snellen.clients.uploads import without_flags
from tests.server.hosting import ANONYMOUS, answers, codes, only_sqlite

pytestmark = only_sqlite
DAILY = 'public = "public.json"\nsubmission_quota = { count = 1, hours = 24 }'


def by_form(person, board, content, **form):
    """Upload with the site's form, have the queue worked off, and give the entry's address."""
    files = {"file": ("a.json", content)}
    sent = person.post(f"/boards/{board}/submit", files, name="model", agree="on", **form)
    person.lab.work()
    return sent.headers["location"]


def test_the_form_asks_before_it_publishes_an_upload_with_warnings(lab, ada):
    page = by_form(ada, "test", b"{}", public="on")
    text = ada.web.get(page).text
    assert "70 questions have no answer" in text and "Score and publish it anyway" in text
    assert (lab.names("test"), "publish here again" in ada.web.get("/boards/test/submit").text) == (
        [],
        False,
    )
    assert codes(ada.act(page[-20:], "publish")) == ["not_scored"]
    for _ in range(2):  # a double click
        assert ada.post(f"{page}/confirm").status_code == 303
    lab.work()
    assert lab.names("test") == ["model"]


def test_a_stopped_upload_can_be_discarded_and_confirming_obeys_the_quota(make_lab):
    ada = make_lab(boards={"open": DAILY}).person("ada")
    first, second = (by_form(ada, "open", b"{}")[-20:] for _ in range(2))
    assert ada.act(first, "cancel").json()["state"] == "cancelled"
    assert codes(ada.act(first, "confirm")) == ["not_held"]
    assert ada.see(by_form(ada, "open", answers())[-20:])["state"] == "scored"
    assert codes(ada.act(second, "confirm")) == ["quota_exceeded"]
    assert ada.see(second)["owner"]["held"]


def test_a_stopped_upload_cannot_be_confirmed_after_the_deadline(make_lab):
    lab = make_lab(boards={"open": f"{DAILY}\ncloses = 2030-01-02T00:00:00Z"})
    ada = lab.person("ada")
    entry = by_form(ada, "open", b"{}", public="on")[-20:]
    lab.clock.advance(days=1)
    assert codes(ada.act(entry, "confirm")) == ["board_closed"]


def test_the_form_does_not_ask_where_nothing_is_spent_or_when_told_not_to(lab, ada):
    by_form(ada, "open", b"{}", public="on", strict="false")
    assert lab.names() == ["model"]
    page = by_form(ada, "test", b"{}")
    text = ada.web.get(page).text
    assert "Processed, with warnings" in text and "without faults" not in text
    assert (ada.post(f"{page}/publish").status_code, lab.names("test")) == (409, [])
    assert 'name="strict" value="false" required' in text
    ada.post(f"{page}/publish", strict="false")
    assert lab.names("test") == ["model"]


def test_the_api_goes_on_unless_it_is_strict(lab, ada):
    stopped = ada.see(ada.enter("test", b"{}", public="true", strict="true"))
    causes = [one["code"] for key in ("errors", "warnings") for one in stopped["owner"][key]]
    assert (stopped["state"], causes) == ("refused", ["needs_confirmation", "unanswered"])
    assert ada.see(ada.enter(strict="true"))["state"] == "scored"
    private = ada.enter("test", b"{}")
    assert codes(ada.act(private, "publish", strict=True)) == ["needs_confirmation", "unanswered"]
    assert ada.act(private, "publish").json()["public"]
    assert codes(ada.send(strict="maybe")) == ["bad_strict"]


def test_a_spent_quota_is_shown_in_place_of_the_form(make_lab):
    ada = make_lab(boards={"open": DAILY}).person("ada")
    assert ada.api.get("/api/v1/boards/open/admission").status_code == 200
    ada.enter()
    page = ada.web.get("/boards/open/submit").text
    assert "upload again at <b>2030-01-02 12:00 UTC" in page and 'type="file"' not in page
    assert codes(ada.api.get("/api/v1/boards/open/admission")) == ["quota_exceeded"]


def test_an_upload_must_cover_enough_of_the_samples(make_lab):
    lab = make_lab(
        boards={"open": "min_coverage = 0.5\nsubmission_quota = { count = 1, hours = 1 }"}
    )
    ada = lab.person("ada")
    few, half = (json.dumps({f"q{n}": "?" for n in range(count)}).encode() for count in (34, 35))
    (error,) = ada.see(ada.enter(content=few))["owner"]["errors"]
    assert (error["code"], "answers 48.5% of the samples" in error["message"]) == (
        "low_coverage",
        True,
    )
    assert ada.see(ada.enter(content=half))["state"] == "scored"


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (
            "They seem to be corners (x1, y1); if they are, add --box-format xyxy.",
            "They seem to be corners (x1, y1). To mend that, change the file itself, "
            "since a board's options are fixed.",
        ),
        (
            "a.json: has no bbox\n  fix: drop --normalised, or give every record a bbox",
            "a.json: has no bbox\n  fix: give every record a bbox",
        ),
        (
            "a.json: is odd\n  fix: pass --verb-ids",
            "a.json: is odd\n  fix: change the file itself, since a board's options are fixed",
        ),
        ("run--v2.json: is odd. Very.\n  fix: a; b", "run--v2.json: is odd. Very.\n  fix: a; b"),
    ],
)
def test_no_advice_names_a_flag(message, expected, database):
    assert without_flags(message) == expected


def test_a_stale_tab_never_publishes_names_by_surprise(lab, ada):
    named = ada.enter(public="true")
    late = ada.post(f"/submissions/{named}/publish", **ANONYMOUS)
    assert (late.status_code, "already public with its names" in late.text) == (409, True)
    hidden = ada.enter("test", **ANONYMOUS)
    tab = ada.web.get(f"/submissions/{hidden}").text
    ada.act(hidden, "reveal")
    fields = dict(re.findall(r'type="hidden" name="(\w+)" value="(\w+)"', tab))
    assert "no longer anonymous" in ada.post(f"/submissions/{hidden}/publish", **fields).text
    assert lab.names("test") == []


def test_revealing_the_names_needs_a_confirmation(lab, ada):
    entry = ada.enter(name="Net", public="true", **ANONYMOUS)
    assert ada.post(f"/submissions/{entry}/reveal").status_code == 400
    assert lab.names() != ["Net"]
    ada.post(f"/submissions/{entry}/reveal", sure="on")
    assert lab.names() == ["Net"]


def test_a_form_sent_after_the_login_expired_says_what_was_lost(lab, ada):
    entry = ada.enter()
    lab.clock.advance(days=31)
    upload = ada.web.post("/boards/open/submit", files={"file": answers()}, follow_redirects=True)
    assert "Your upload was not stored" in upload.text
    assert 'name="then" value="/boards/open/submit"' in upload.text
    publish = ada.web.post(f"/submissions/{entry}/publish", follow_redirects=True).text
    assert "Nothing was changed" in publish and f'value="/submissions/{entry}"' in publish


def test_a_missing_entrys_page_suggests_logging_in(lab, ada):
    for entry in (ada.enter(), "0" * 20):
        assert (
            f"/login?then=%2Fsubmissions%2F{entry}" in lab.visitor.get(f"/submissions/{entry}").text
        )
    assert "If it is yours" not in ada.web.get(f"/submissions/{entry}").text
