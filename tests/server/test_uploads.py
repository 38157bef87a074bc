"""Forms, size limits, the captcha, and boards that keep nothing."""

import os
import subprocess
from pathlib import Path

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snellen.clients.captcha import Captcha
from snellen.server.store.storage import plain_name
from tests.server.hosting import (
    MARKER,
    answers,
    codes,
    command,
    csrf,
    live,
    loopback,
    only_sqlite,
    until,
    write_site,
)

LIMIT = 5 * 2**20


def score_form(client, content=None, url="/boards/forget", **form):
    files = {"file": ("answers.json", content or answers())}
    return client.post(url, data={"email": "ada@example.org"} | form, files=files)


def test_the_limit_is_on_the_files_bytes(lab, ada):
    assert ada.send(content=answers().ljust(LIMIT)).status_code == 202
    over = ada.send(content=answers().ljust(LIMIT + 1))
    assert (over.status_code, codes(over)) == (413, ["too_large"])
    assert not list((lab.site.storage.root / "incoming").iterdir())


@only_sqlite
def test_bytes_are_counted_when_no_length_is_declared(lab, ada):
    head = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    address = "/api/v1/boards/open/submissions"
    endless = ada.api.post(address, content=iter([head, *[b"x" * 2**20] * 40]), headers=headers)
    assert codes(endless) == ["too_large"]
    assert codes(ada.api.post(address, content=head + b"{}", headers=headers)) == [
        "upload_cut_short"
    ]


def test_each_fault_of_the_form_has_its_cause(lab, ada):
    bad = ada.send("test", name=" ", email="ada@", description="x" * 4001, agree="no", public="hm")
    assert codes(bad) == [
        "missing_name",
        "bad_email",
        "long_description",
        "missing_declaration",
        "bad_public",
    ]
    address = "/api/v1/boards/open/submissions"
    two = [("file", ("a", b"1")), ("file", ("b", b"2"))]
    assert codes(ada.api.post(address, files=two)) == ["too_many_files"]
    assert codes(ada.api.post(address, files={"name": (None, "x")})) == ["missing_file"]
    assert ada.api.post(address, json={}).status_code == 415
    assert codes(ada.send("forget")) == ["wrong_kind_of_board"]
    assert ada.send(name="a\0b\u202e").json()["name"] == r"a\x00b\u202e"
    assert ada.api.get("/api/v1/submissions/%00").status_code == 404


@only_sqlite
def test_a_damaged_body_is_accepted_or_refused_but_never_an_error(make_lab):
    lab = make_lab(tables="[limits]\nuploads_per_hour = 999\npending_per_account = 999")
    ada = lab.person("ada")
    whole = httpx2.Request(
        "POST",
        "http://localhost",
        data={"name": "n"},
        files={"file": ("a.json", b"{}")},
        headers={"Content-Type": "multipart/form-data; boundary=b"},
    )
    body, headers = whole.read(), {"Content-Type": whole.headers["Content-Type"]}

    @given(st.integers(0, len(body)), st.integers(0, 9), st.binary(max_size=6))
    def send(start, dropped, added):
        damaged = body[:start] + added + body[start + dropped :]
        response = ada.api.post("/api/v1/boards/open/submissions", content=damaged, headers=headers)
        assert response.status_code in (202, 400)

    send()


@given(st.text())
def test_no_file_name_leads_outside_its_folder(name):
    safe = plain_name(name)
    assert Path("folder", safe).parent == Path("folder")
    assert not safe.startswith(".")
    assert len(safe.encode()) <= 150
    assert plain_name(safe) == safe


@only_sqlite
def test_four_causes_get_four_messages_and_the_form_stays_filled(make_lab, captcha):
    lab = make_lab(tables=captcha.tables)
    cases = {
        "captcha_failed": (400, {"h-captcha-response": "bad"}),
        "bad_email": (400, {"email": "ada at example.org"}),
        "too_large": (413, {"content": b" " * (LIMIT + 1)}),
        "unknown_id": (422, {"content": answers(q99="?"), "h-captcha-response": "good"}),
    }
    for code, (status, form) in cases.items():
        response = score_form(lab.visitor, **form)
        assert response.status_code == status
        assert [one for one in cases if f">{one}<" in response.text] == [code]
        assert f'value="{form.get("email", "ada@example.org")}"' in response.text
    assert captcha.asked[-1] == {"secret": "hush", "response": "good", "sitekey": "site"}


def test_the_captcha_is_verified_before_queueing_and_tokens_skip_it(make_lab, captcha):
    lab = make_lab(tables=captcha.tables)
    ada = lab.person("ada")

    def send(token):
        form = {"name": "n", "csrf": csrf(ada.web), "h-captcha-response": token}
        return score_form(ada.web, url="/boards/open/submit", **form)

    assert [send(token).status_code for token in ("", "good", "good")] == [400, 303, 400]
    assert "remoteip" in captcha.asked[0]
    captcha.reply = (200, "text/html", b"<html>")
    assert (send("good2").status_code, "captcha service" in send("good3").text) == (503, True)
    captcha.reply = (200, "application/json", b'{"success":false,"error-codes":["bad-request"]}')
    assert "captcha_misconfigured" in send("good4").text
    assert ada.send().status_code == 202
    assert len(ada.api.get("/api/v1/submissions").json()) == 2
    assert codes(score_form(lab.visitor, url="/api/v1/boards/forget/score")) == ["token_required"]


def test_the_captcha_client_decides_on_success_and_not_on_the_status():
    def outcome(reply):
        with loopback(lambda request, body: reply) as url:
            return Captcha("site", "hush", url).verify("token").outcome

    assert outcome((403, "application/json", b'{"success": true, "score": 0.1}')) == "passed"
    assert outcome((200, "application/json", b'{"success": false}')) == "failed"
    assert outcome((200, "application/json", b'{"success": "true"}')) == "unavailable"
    assert outcome(None) == "unavailable"


def written_by(pid):
    """The bytes that a process, with the children that it has waited for, sent towards a disk."""
    path = Path(f"/proc/{pid}/io")
    fields = (
        dict(line.split(": ") for line in path.read_text().splitlines()) if path.exists() else {}
    )
    return int(fields.get("write_bytes", 0))


def test_no_retention_leaves_no_byte_on_disk_after_a_4_mb_upload(tmp_path, database):
    board = {"forget": 'public = "public.json"\nretention = false\nprecision = 3'}
    config = write_site(tmp_path / "site", database, boards=board)
    (spool := tmp_path / "spool").mkdir()
    own = {"TMPDIR": str(spool), "HOME": str(spool), "PYTHONDONTWRITEBYTECODE": "1"}
    options = {"env": os.environ | own, "cwd": spool, "stderr": subprocess.PIPE}

    def disk():
        # A temporary file that was made and deleted again changes its folder's time.
        paths = [path for path in tmp_path.rglob("*") if not path.name.endswith("-shm")]
        return {p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in paths}

    with command("serve", config, "--port", 0, **options) as (process, line):
        with httpx2.Client(base_url=line.split()[-1], timeout=120) as client:
            assert client.get("/health").status_code == 200
            before, written = disk(), written_by(process.pid)
            page = score_form(client, answers(43, q69="private " * 2**19))
            refused = score_form(client, answers(do="refuse").ljust(4 * 2**20))
            assert disk() == before
            # This would see a file without a name too. Access times alone cost a few pages.
            assert written_by(process.pid) - written < 2**17
            careless = score_form(client, answers(do="write"))
        process.terminate()
        log = process.stdout.read() + process.stderr.read()
    assert (page.status_code, refused.status_code, careless.status_code) == (200, 422, 500)
    assert ">61.429<" in page.text
    assert "set-cookie" not in page.headers
    assert (spool / "spooled").read_bytes() == b""  # even a scorer that tries cannot write
    assert not any(trace in log for trace in ("ada@", "127.0.0.1", MARKER, "answers.json"))
    assert process.returncode == 0


@only_sqlite
@pytest.mark.parametrize("path", ["/boards/open/submit", "/boards/forget"])
def test_the_captcha_is_verified_before_the_file_has_arrived(make_lab, captcha, no_children, path):
    lab = make_lab(tables=captcha.tables)
    ada = lab.person("ada")
    form = {"name": "n", "email": ada.email, "csrf": csrf(ada.web), "h-captcha-response": "good"}
    whole = httpx2.Request("POST", "http://localhost", data=form, files={"file": answers()})
    body = whole.read()

    def slowly():
        yield body[:-200]
        until(lambda: captcha.asked, 20)
        yield body[-200:]

    with live(lab.site) as url, httpx2.Client(cookies=dict(ada.web.cookies), timeout=60) as client:
        headers = {"Content-Type": whole.headers["Content-Type"]}
        reply = client.post(url + path, content=slowly(), headers=headers)
    assert (reply.status_code in (200, 303), len(captcha.asked)) == (True, 1)
