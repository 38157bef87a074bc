"""One whole contest, played in a browser on SQLite and through the API on PostgreSQL."""

import csv
import io
import re
from contextlib import ExitStack
from datetime import UTC, datetime

import httpx2
import pytest
from playwright.sync_api import expect

from snellen.server.rules import accounts
from tests.server.hosting import (
    HELD,
    HELD_OUT,
    MARKER,
    PASSWORD,
    in_parts,
    live,
    withdraw,
    write_site,
)

BOARD = f"""public = "public.json"
opens = 2020-01-02T00:00:00Z
closes = 2020-01-09T01:00:00+01:00
min_coverage = 0.9
{HELD_OUT}"""


class Contest:
    """A server on loopback, which the organiser can restart."""

    def __init__(self, config, open_lab, stack):
        self.config, self._open_lab, self._stack = config, open_lab, stack
        self.start(datetime(2020, 1, 1, tzinfo=UTC))

    def start(self, time):
        self._stack.close()
        self.lab = self._open_lab(self.config)
        self.lab.clock.time = time
        self.url = self._stack.enter_context(live(self.lab.site))

    def work(self):
        self.lab.work()
        self.lab.clock.advance(minutes=1)


class InBrowser:
    """An entrant who only clicks. An act gives the code of its refusal, if there is one."""

    def __init__(self, contest, name, new_page):
        self.contest, self.page = contest, new_page()
        link = accounts.invite(contest.lab.site, f"{name}@example.org", name)
        self.page.goto(f"{contest.url}/join/{link}")
        self.page.get_by_label("Password").fill(PASSWORD)
        self.page.get_by_role("button", name="Save and log in").click()
        expect(self.page.get_by_role("heading", name=name)).to_be_visible()
        self.tabs = {}

    def _click(self, page, button):
        with page.expect_navigation():
            page.get_by_role("button", name=button).click()
        causes = page.locator("[role=alert] .cause").all_inner_texts()
        return causes[0] if causes else None

    def keep_open(self, path):
        """Leave a form open in a tab, to send it once the page would no longer offer it."""
        self.tabs[path] = self.page.context.new_page()
        self.tabs[path].goto(self.contest.url + path)

    def _form(self, path):
        if path not in self.tabs:
            self.page.goto(self.contest.url + path)
        return self.tabs.pop(path, self.page)

    def upload(self, name, content, public=True):
        page = self._form("/boards/cup/submit")
        if "no entries yet" in page.content():
            return "board_not_open"
        page.get_by_label("Name of the model").fill(name)
        file = {"name": "a.json", "mimeType": "text/plain", "buffer": content}
        page.get_by_label("Predictions").set_input_files(file)
        page.get_by_label("Publish as soon as").set_checked(public)
        refusal = self._click(page, "Submit")
        entry = page.url.rpartition("/")[2]
        page.goto("about:blank")  # a waiting entry's page reloads itself
        self.contest.work()
        return refusal or entry

    def act(self, entry, action):
        button = {"publish": "Publish", "choose": "Choose this entry"}[action]
        return self._click(self._form(f"/submissions/{entry}"), button)

    def table(self, url=None):
        self.page.goto(url or f"{self.contest.url}/boards/cup")
        rows = self.page.locator("tbody tr").all()
        ranks = [row.locator(".rank b").inner_text() for row in rows]
        names = [row.locator("th a").inner_text() for row in rows]
        return [(None if r == "–" else int(r), n) for r, n in zip(ranks, names, strict=True)]


class ByApi:
    """The same entrant, with a script."""

    def __init__(self, contest, name, new_page):
        self.contest = contest
        self.headers = {"Authorization": f"Bearer {contest.lab.person(name).token}"}

    def _post(self, path, **body):
        reply = httpx2.post(f"{self.contest.url}/api/v1{path}", headers=self.headers, **body).json()
        return reply["errors"][0]["code"] if "errors" in reply else None, reply

    def keep_open(self, path):
        pass

    def upload(self, name, content, public=True):
        form = {"data": {"name": name, "public": public}, "files": {"file": ("a.json", content)}}
        refusal, reply = self._post("/boards/cup/submissions", **form)
        self.contest.work()
        return refusal or reply["id"]

    def act(self, entry, action):
        return self._post(f"/submissions/{entry}/{action}")[0]

    def table(self, url=None):
        if url:
            name = url.removeprefix("file://").replace(".html", ".csv")
            with open(name, encoding="utf-8-sig") as lines:  # noqa: PTH123
                return [(int(r["rank"] or 0) or None, r["name"]) for r in csv.DictReader(lines)]
        rows = httpx2.get(f"{self.contest.url}/api/v1/boards/cup/entries").json()["rows"]
        return [(row["rank"], row["entry"]["name"]) for row in rows]


@pytest.mark.parametrize(
    ("entrant", "database"), [(InBrowser, "sqlite"), (ByApi, "postgres")], indirect=["database"]
)
def test_a_whole_contest(entrant, database, request, open_lab, tmp_path, cli, no_children):
    new_page = request.getfixturevalue("new_page") if entrant is InBrowser else None
    config = write_site(tmp_path / "main", database, boards={"cup": BOARD})
    stack = ExitStack()
    request.addfinalizer(stack.close)
    contest = Contest(config, open_lab, stack)
    ada, bob, cy = (entrant(contest, name, new_page) for name in ("ada", "bob", "cy"))

    # It opens by the clock.
    assert ada.upload("early", in_parts(9, 9)) == "board_not_open"
    contest.lab.clock.advance(days=1)
    ada.upload("ada tuned", in_parts(25, 8))
    lucky = ada.upload("ada lucky", in_parts(5, 29))
    secret = ada.upload("ada secret", in_parts(4, 30), public=False)
    bob.upload("bob tuned", in_parts(28, 3))
    steady = bob.upload("bob steady", in_parts(20, 25))
    assert bob.act(steady, "choose") is None
    cy.upload("cy", in_parts(22, 24))
    names = ["bob tuned", "ada tuned", "cy", "bob steady", "ada lucky"]
    assert cy.table() == list(enumerate(names, 1))

    # It closes by the clock, and from then on nothing changes who stands for each account.
    attempts = ["/boards/cup/submit", f"/submissions/{secret}", f"/submissions/{lucky}"]
    for path in attempts:
        ada.keep_open(path)
    contest.lab.clock.time = datetime(2020, 1, 9, tzinfo=UTC)
    assert ada.upload("after", in_parts(30, 30)) == "board_closed"
    assert [ada.act(secret, "publish"), ada.act(lucky, "choose")] == ["board_closed"] * 2
    others = [(None, "bob tuned"), (None, "ada lucky")]
    assert cy.table() == [(1, "ada tuned"), (2, "cy"), (3, "bob steady"), *others]

    # The release ranks those three by the held-out part. Ada's two luckier entries do not count.
    config.write_text(config.read_text().replace("released = false", "released = true"))
    contest.start(contest.lab.clock.time)
    contest.work()
    others.reverse()
    assert cy.table() == [(1, "bob steady"), (2, "cy"), (3, "ada tuned"), *others]
    text = httpx2.get(f"{contest.url}/api/v1/boards/cup/download.csv").content.decode("utf-8-sig")
    rows = [(row["status"], row["group"]) for row in csv.DictReader(io.StringIO(text))]
    assert rows == [("final", "1"), ("final", "1"), ("final", "2"), ("", ""), ("", "")]
    assert httpx2.get(f"{contest.url}/boards/cup").text.count("≈1–2") == 2

    # The labels are corrected. The one answer that Bob had over Cy goes, and all gain another.
    withdraw(config.parent, f"q{HELD[24]}")
    labels = config.with_name(f"labels-{MARKER}.json")
    labels.write_text(re.sub(f'"{MARKER}-{HELD[-1]}"', '"no"', labels.read_text()))
    contest.start(contest.lab.clock.time)
    assert {rank for rank, _ in cy.table()} == {None}
    assert cli("admin", "rescore", config).out.endswith("Scored 6 of 6 again.\n")
    final = [(1, "bob steady"), (2, "cy"), (3, "ada tuned"), *others]  # level: the earlier leads
    assert cy.table() == final
    scores = [row["entry"]["scores"] for row in contest.lab.board("cup")["rows"][:2]]
    assert [one["metrics"]["accuracy"] for one in scores] == [round(2500 / (len(HELD) - 1), 2)] * 2

    # An export, and a backup restored elsewhere, show the same.
    assert cli("admin", "export", config, tmp_path / "export").status == 0
    assert cy.table(f"file://{tmp_path}/export/boards-cup.html") == final
    assert cli("admin", "backup", config, tmp_path / "backup.zip").status == 0
    before = contest.lab.board("cup")
    copy = config.with_name("copy.toml")
    copy.write_text(
        config.read_text().replace(f"[server]\n{database}", "[server]\nstorage = 'new'")
    )
    assert cli("admin", "restore", copy, tmp_path / "backup.zip").status == 0
    contest.config = copy
    contest.start(contest.lab.clock.time)
    assert (cy.table(), contest.lab.board("cup")) == (final, before)
