"""What the server's tests share: a small site, people to use it, and real processes."""

import hmac
import json
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest
from fastapi.testclient import TestClient

from snellen.server.admin import serving
from snellen.server.rules import accounts
from snellen.server.scoring.task import score
from snellen.server.scoring.worker import Worker
from snellen.server.web.app import make_app

MARKER = "M4RKER"
PASSWORD = "correct horse"
QUESTIONS = 70
ANONYMOUS = {"anonymous": "true", "venue": "CVPR", "paper_id": "77", "reveal_on": "2030-03-01"}
BOARD = """
[[boards]]
id = "{id}"
benchmark = "quiz"
truth = "labels-{marker}.json"
max_file_bytes = {size}
"""
WEEKLY = 'private_results = "hidden"\npublic_quota = { count = 1, hours = 168, pool = "test" }'
BOARDS = {
    "open": 'public = "public.json"',
    "test": f'public = "public.json"\n{WEEKLY}\ndeclaration = "I played fair."',
    "twin": WEEKLY,
    "forget": 'public = "public.json"\nretention = false\nprecision = 3',
}
SEED = "a secret of some length"
HELD_OUT = f'held_out = {{ share = 0.5, seed = "{SEED}", released = false }}'
RELEASED = HELD_OUT.replace("false", "true")
# The questions of each part under that seed: those whose keyed hash starts low are held out.
HELD = [n for n in range(QUESTIONS) if hmac.digest(SEED.encode(), b"q%d" % n, "sha256")[0] < 128]
OPEN = [n for n in range(QUESTIONS) if n not in HELD]

only_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


def write_site(folder, server="", tables="", boards=BOARDS):
    """70 questions: 37 in the north, 30 in the south, and 3 in a tiny group."""
    groups = ["north"] * 37 + ["south"] * 30 + ["tiny"] * 3
    labels = {f"q{n}": {"answer": f"{MARKER}-{n}", "group": g} for n, g in enumerate(groups)}
    folder.mkdir(exist_ok=True)
    (folder / f"labels-{MARKER}.json").write_text(json.dumps(labels))
    (folder / "public.json").write_text(json.dumps(list(labels)))
    listed = (BOARD.format(id=k, marker=MARKER, size=5 * 2**20) + v for k, v in boards.items())
    (folder / "site.toml").write_text(f"[server]\n{server}\n{tables}\n{''.join(listed)}\n")
    return folder / "site.toml"


def answers(right=35, **more):
    """A file that answers the first `right` questions correctly."""
    given = {f"q{n}": f"{MARKER}-{n}" if n < right else "no" for n in range(QUESTIONS)}
    return json.dumps(given | more).encode()


def in_parts(on_open, on_held):
    """A file with so many right answers in the open part, and so many in the held-out part."""
    return answers(0, **{f"q{n}": f"{MARKER}-{n}" for n in OPEN[:on_open] + HELD[:on_held]})


def withdraw(folder, question, *, from_public=True):
    """Take a question out of a site's labels."""
    labels = json.loads((folder / f"labels-{MARKER}.json").read_text())
    del labels[question]
    (folder / f"labels-{MARKER}.json").write_text(json.dumps(labels))
    if from_public:
        (folder / "public.json").write_text(json.dumps(list(labels)))


def codes(response):
    return [error["code"] for error in response.json()["errors"]]


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


class Clock:
    """Stands still until it is moved."""

    def __init__(self):
        self.time = datetime(2030, 1, 1, 12, tzinfo=UTC)

    def __call__(self):
        return self.time

    def advance(self, **amount):
        self.time += timedelta(**amount)


class Lab:
    """A site with a clock of its own, whose jobs are done when the test says so."""

    def __init__(self, site, config):
        self.clock, self.config = Clock(), config
        self.site = replace(site, now=self.clock)
        self.app = make_app(self.site)
        self.visitor = TestClient(self.app, follow_redirects=False)

    def person(self, name):
        return Person(self, name)

    def work(self):
        Worker(self.site, score).drain()

    def board(self, board="open", **parameters):
        return self.visitor.get(f"/api/v1/boards/{board}/entries", params=parameters).json()

    def names(self, board="open", **parameters):
        return [row["entry"]["name"] for row in self.board(board, **parameters)["rows"]]

    def ranks(self, board="open"):
        return [(row["rank"], row["entry"]["name"]) for row in self.board(board)["rows"]]


class Person:
    """An account, with an API client and a logged-in browser."""

    def __init__(self, lab, name):
        self.lab, self.email = lab, f"{name}@example.org"
        invitation = accounts.invite(lab.site, self.email)
        self.account = accounts.invited(lab.site, invitation)
        session = accounts.join(lab.site, invitation, {"name": name, "password": PASSWORD})
        self.token = accounts.new_token(lab.site, self.account, "tests")
        self.api = TestClient(lab.app, headers={"Authorization": f"Bearer {self.token}"})
        self.web = TestClient(lab.app, cookies={"snellen": session}, follow_redirects=False)

    def send(self, board="open", content=None, key=None, **form):
        return self.api.post(
            f"/api/v1/boards/{board}/submissions",
            data={"name": "model", "agree": "true"} | form,
            files={"file": ("answers.json", content or answers())},
            headers={"Idempotency-Key": key} if key else {},
        )

    def enter(self, board="open", content=None, **form):
        """Submit, have it scored, and give its id."""
        response = self.send(board, content, **form)
        assert response.status_code == 202, response.text
        self.lab.work()
        self.lab.clock.advance(seconds=1)
        return response.json()["id"]

    def post(self, path, files=None, **form):
        """Send one of the site's forms."""
        return self.web.post(path, data={"csrf": csrf(self.web)} | form, files=files)

    def see(self, entry):
        return self.api.get(f"/api/v1/submissions/{entry}").json()

    def act(self, entry, action, **form):
        return self.api.post(f"/api/v1/submissions/{entry}/{action}", json=form)


def csrf(client, path="/account"):
    return re.search(r'name="csrf" value="(\w+)"', client.get(path).text)[1]


@contextmanager
def live(site):
    """Serve on a free loopback port from a thread, without workers."""
    with serving.listen("127.0.0.1", 0) as listener:
        url = serving.address_of(listener)
        server = serving.http_server(replace(site, address=url))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def command(*arguments, **options):
    """Run `snellen` until the block ends. Gives the process and the first line that it printed."""
    words = [sys.executable, "-m", "snellen", *map(str, arguments)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.terminate()


@contextmanager
def loopback(answer):
    """A tiny HTTP server. `answer(request, body)` gives status, type and body; None hangs up."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            reply = answer(self, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            if reply:
                self.send_response(reply[0])
                self.send_header("Content-Type", reply[1])
                self.send_header("Content-Length", len(reply[2]))
                self.end_headers()
                self.wfile.write(reply[2])

        do_GET = do_POST = respond  # noqa: N815

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class FakeCaptcha:
    """Stands for hCaptcha: a widget, and tokens that start with "good" and work once."""

    WIDGET = b"""
        const box = document.querySelector(".h-captcha");
        box.innerHTML = `<label class="tick"><input type="checkbox" id="human"
            name="h-captcha-response" value="good${Math.random()}"> I am human</label>`;
    """

    def __init__(self):
        self.asked, self.reply, self.tables = [], None, ""

    def __call__(self, request, body):
        if request.command == "GET":
            return 200, "text/javascript", self.WIDGET
        assert request.headers["Content-Type"] == "application/x-www-form-urlencoded"
        form = dict(parse_qsl(body.decode()))
        seen = any(earlier["response"] == form["response"] for earlier in self.asked)
        self.asked.append(form)
        success = form["response"].startswith("good") and not seen
        reply = {"success": success} | ({} if success else {"error-codes": ["a-new-code"]})
        return self.reply or (200, "application/json", json.dumps(reply).encode())
