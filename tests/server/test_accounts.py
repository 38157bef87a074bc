"""Invitations, approval, logins, tokens, CSRF and rate limits."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx2
from fastapi.testclient import TestClient

from snellen.server.rules import accounts
from tests.server.hosting import PASSWORD, codes, csrf, live, only_sqlite


def send(client, path, page="/login", **form):
    return client.post(path, data={"csrf": csrf(client, page)} | form)


def log_in(client, email="ada@example.org", password=PASSWORD, **form):
    return send(client, "/login", email=email, password=password, **form)


def test_an_invitation_works_once_and_runs_out(lab, cli):
    link = cli("admin", "invite", lab.config, "Bob@Example.org").out.strip()
    assert link.startswith("http://127.0.0.1:8000/join/")
    path = f"/join/{accounts.invite(lab.site, 'bob@example.org')}"
    assert lab.visitor.get(link).status_code == 404  # a new link ends the last
    assert "short_password" in send(lab.visitor, path, name="Bob", password="short").text
    joined = send(lab.visitor, path, name="Bob", password=PASSWORD)
    assert re.search("HttpOnly.*SameSite=lax", joined.headers["set-cookie"])
    assert "bob@example.org" in lab.visitor.get("/account").text
    assert lab.visitor.get(path).status_code == 404
    late = accounts.invite(lab.site, "cy@example.org")
    lab.clock.advance(days=14)
    assert lab.visitor.get(f"/join/{late}").status_code == 404
    assert lab.visitor.get("/apply").status_code == 404


def test_a_new_password_ends_other_sessions(lab, ada):
    path = f"/join/{accounts.invite(lab.site, ada.email)}"
    send(lab.visitor, path, name="Ada", password="another password")
    assert ada.web.get("/account").status_code == 303
    assert log_in(ada.web).status_code == 401


def test_an_application_waits_for_approval_and_reveals_no_account(make_lab, cli):
    lab = make_lab('accounts = "approval"')
    ada = lab.person("ada")
    new, taken = (
        send(lab.visitor, "/apply", name="X", email=email, password="some password")
        for email in ("bob@example.org", ada.email)
    )
    assert (new.status_code, new.text) == (200, taken.text)
    assert log_in(lab.visitor, ada.email, "some password").status_code == 401
    assert "awaits approval" in log_in(lab.visitor, "bob@example.org", "some password").text
    listed = cli("admin", "accounts", lab.config, "--json").json["accounts"]
    assert sorted(one["state"] for one in listed) == ["active", "pending"]
    assert cli("admin", "approve", lab.config, "bob@example.org").status == 0
    assert log_in(lab.visitor, "BOB@example.org", "some password").status_code == 303
    assert cli("admin", "approve", lab.config, "nobody@example.org").status == 2


def test_disabling_ends_sessions_and_tokens(lab, ada, cli):
    cli("admin", "disable", lab.config, ada.email)
    assert codes(ada.send()) == ["bad_token"]
    assert ada.web.get("/account").status_code == 303
    assert log_in(ada.web).status_code == 403


def test_login_leads_back_only_to_our_own_pages(lab, ada):
    asked = lab.visitor.get("/boards/open/submit").headers["location"]
    assert asked == "/login?then=%2Fboards%2Fopen%2Fsubmit"
    for then, place in [("/boards/open", "/boards/open"), ("//evil.test", "/account")]:
        assert log_in(lab.visitor, then=then).headers["location"] == place
    session = dict(lab.visitor.cookies)
    send(lab.visitor, "/logout", "/account")
    assert TestClient(lab.app, cookies=session).get("/account").url.path == "/login"


def test_tokens_are_shown_once_kept_as_hashes_and_revocable(lab, ada):
    page = send(ada.web, "/account/tokens", "/account", label="laptop").text
    token = re.search(r"snl_[\w-]+", page)[0]
    headers = {"Authorization": f"Bearer {token}"}
    assert lab.visitor.get("/api/v1/submissions", headers=headers).json() == []
    assert token not in ada.web.get("/account").text
    everything = b"".join(path.read_bytes() for path in lab.site.storage.root.glob("*.sqlite*"))
    everything += repr([vars(one) for one in accounts.tokens(lab.site, ada.account)]).encode()
    assert token.encode() not in everything
    assert accounts.everyone(lab.site)[0].password_hash.startswith("$argon2id$")
    bob = lab.person("bob")
    for person, status in [(bob, 200), (ada, 401)]:
        for path in re.findall(r"/account/tokens/\w+/revoke", page):
            send(person.web, path, "/account")
        assert lab.visitor.get("/api/v1/submissions", headers=headers).status_code == status


def test_a_cookie_alone_changes_nothing(lab, ada):
    entry, stolen = ada.enter(), csrf(lab.person("bob").web)
    publish = f"/submissions/{entry}/publish"
    for path in (publish, "/logout", "/account/tokens", "/login", "/account/tokens/x/revoke"):
        for form in ({}, {"csrf": stolen}, {"csrf": "é"}):
            assert ada.web.post(path, data=form).status_code == 403
    upload = ada.web.post("/boards/open/submit", data={"name": "n"}, files={"file": b"{}"})
    assert upload.status_code == 403
    assert codes(ada.web.post(f"/api/v1{publish}")) == ["token_required"]
    form = {"csrf": csrf(ada.web)}
    assert (
        ada.web.post(publish, data=form, headers={"Sec-Fetch-Site": "cross-site"}).status_code
        == 403
    )
    assert lab.names() == []
    assert ada.web.post(publish, data=form).status_code == 303
    assert lab.names() == ["model"]


def test_failed_logins_and_uploads_are_limited(make_lab):
    lab = make_lab(tables="[limits]\nlogins_per_hour = 2\nuploads_per_hour = 1")
    ada = lab.person("ada")
    passwords = [PASSWORD] * 3 + ["wrong"] * 2 + [PASSWORD]
    statuses = [log_in(lab.visitor, password=one).status_code for one in passwords]
    assert statuses == [303, 303, 303, 401, 401, 429]
    assert [ada.send().status_code for _ in range(2)] == [202, 429]
    lab.clock.advance(hours=1)
    assert (log_in(lab.visitor).status_code, ada.send().status_code) == (303, 202)


def test_forwarded_addresses_count_only_behind_a_trusted_proxy(make_lab):
    for proxies, second in [
        ("[]", 429),
        ('["127.0.0.1"]', 200),
        ('["localhost"]', 200),
        ('["127.0.0.9/8"]', 200),
    ]:
        lab = make_lab(f"trusted_proxies = {proxies}", tables="[limits]\nrequests_per_minute = 1")
        with live(lab.site) as url:
            statuses = [
                httpx2.get(f"{url}/api/v1/boards", headers={"X-Forwarded-For": one}).status_code
                for one in ("192.0.2.1", "192.0.2.2", "192.0.2.2")
            ]
        assert statuses == [200, second, 429]


def test_cookies_are_secure_behind_tls(make_lab):
    lab = make_lab('public_url = "https://eval.example.org"')
    assert "Secure" in lab.visitor.get("/login").headers["set-cookie"]


def test_an_ipv6_sender_cannot_evade_a_limit_within_its_network(make_lab):
    app = make_lab(tables="[limits]\nrequests_per_minute = 1").app
    expected = {
        "2001:db8::1": 200,
        "2001:db8::2": 429,
        "2001:db8:0:1::1": 200,
        "::ffff:192.0.2.1": 200,
        "::ffff:192.0.2.2": 200,
        "192.0.2.2": 429,
    }
    clients = {address: TestClient(app, client=(address, 1)) for address in expected}
    assert {k: one.get("/api/v1/boards").status_code for k, one in clients.items()} == expected


def test_an_invited_person_who_applies_can_log_in_once_approved(make_lab, cli):
    lab = make_lab('accounts = "approval"')
    link = accounts.invite(lab.site, "ada@example.org")
    assert "cannot log in before" in cli("admin", "approve", lab.config, "ada@example.org").out
    send(lab.visitor, "/apply", name="Ada", email="ada@example.org", password=PASSWORD)
    assert "awaits approval" in log_in(lab.visitor).text
    assert cli("admin", "approve", lab.config, "ada@example.org").out.startswith("Approved")
    assert log_in(lab.visitor).status_code == 303
    assert accounts.invited(lab.site, link)  # if another applied in her name, this takes it back


def test_a_double_click_on_an_invitation_logs_in(lab):
    path = f"/join/{accounts.invite(lab.site, 'ada@example.org')}"
    form = {"csrf": csrf(lab.visitor, path), "name": "Ada", "password": PASSWORD}
    cookies = dict(lab.visitor.cookies)

    def click(**changed):  # the browser drops the first answer, and its cookie
        return TestClient(lab.app, cookies=cookies).post(path, data=form | changed)

    with ThreadPoolExecutor(2) as pool:
        assert [one.url.path for one in pool.map(lambda _: click(), range(2))] == ["/account"] * 2
    for _ in range(2):  # or it keeps them
        assert lab.visitor.post(path, data=form).headers["location"] == "/account"
    assert click(password="somebody else's").status_code == 404
    lab.clock.advance(minutes=2)
    assert click().status_code == 404


@only_sqlite
def test_a_reload_makes_no_second_token(lab, ada):
    first, again = (ada.post("/account/tokens", label="laptop").text for _ in range(2))
    assert ("snl_" in first, "snl_" in again, "no other was made" in again) == (True, False, True)
    assert [one.label for one in accounts.tokens(lab.site, ada.account)].count("laptop") == 1


def test_people_change_their_own_password_and_a_reset_ends_their_tokens(lab, ada):
    log_in(lab.visitor)
    change = partial(ada.post, "/account/password", password="a new password")
    assert change(current_password="wrong").status_code == 403
    assert change(current_password=PASSWORD, password="short").status_code == 400
    changed = change(current_password=PASSWORD)
    assert TestClient(lab.app, cookies=changed.cookies).get("/account").url.path == "/account"
    assert lab.visitor.get("/account").status_code == 303
    assert [log_in(lab.visitor, password=p).status_code for p in (PASSWORD, "a new password")] == [
        401,
        303,
    ]
    assert ada.send().status_code == 202
    accounts.join(
        lab.site, accounts.invite(lab.site, ada.email), {"name": "A", "password": PASSWORD}
    )
    assert codes(ada.send()) == ["bad_token"]


@only_sqlite
def test_wrong_passwords_lock_out_neither_a_lab_nor_a_rival(make_lab):
    lab = make_lab(tables="[limits]\nlogins_per_hour = 1")
    lab.person("ada"), lab.person("bob")

    def status(host, name, password=PASSWORD):
        client = TestClient(lab.app, client=(f"192.0.2.{host}", 1), follow_redirects=False)
        return log_in(client, f"{name}@example.org", password).status_code

    assert [status(1, "ada", "wrong") for _ in range(12)] == [401] + [429] * 11
    assert (status(1, "bob"), status(2, "ada")) == (303, 303)
    assert [status(host, "ada", "wrong") for host in range(2, 7)] == [401] * 4 + [429]
    assert [status(9, f"guess{n}") for n in range(11)] == [401] * 10 + [429]
