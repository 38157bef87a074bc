"""The chat client, against an endpoint on loopback."""

import socket
import threading
import time
from email.utils import formatdate

import pytest

from snellen.clients.chat import ChatClient, Endpoint, base_url
from snellen.clients.chat_errors import ChatError, read_refusal
from snellen.clients.fan_out import fan_out
from snellen.core.errors import InputError, UnfinishedError
from tests.endpoint import KEY, Response, failure, said

HELLO = [{"role": "user", "content": "hello"}]
SETTINGS = {"temperature": 0, "seed": 0, "max_tokens": 5}


def client(endpoint, **changes):
    return ChatClient(Endpoint("fake", endpoint.url, **changes), SETTINGS)


def test_request_holds_the_key_and_only_the_settings_given(endpoint):
    assert client(endpoint).complete(HELLO).text == "1.0"
    assert endpoint.requests == [{"model": "fake", "messages": HELLO, **SETTINGS}]
    assert endpoint.keys == {f"Bearer {KEY}"}


def test_429_waits_as_long_as_retry_after_says(endpoint):
    endpoint.script = [failure(429, headers={"Retry-After": "0.3"}, code="rate_limit_exceeded")]
    assert client(endpoint).complete(HELLO).text == "1.0"
    assert endpoint.times[1] - endpoint.times[0] >= 0.3


def test_forms_of_retry_after():
    def wait(**headers):
        return read_refusal(
            429, {k.replace("_", "-"): v for k, v in headers.items()}, {}
        ).retry_after

    assert wait(retry_after_ms="250", retry_after="9") == 0.25
    assert wait(retry_after=formatdate(time.time() + 100, usegmt=True)) == pytest.approx(
        100, abs=30
    )
    assert wait(retry_after="-3") == 0
    assert wait(retry_after="soon") is wait(retry_after="nan") is wait() is None


@pytest.mark.parametrize(
    ("response", "code"),
    [
        (failure(401, f"Incorrect API key: {KEY[:8]}***"), "bad_key"),
        (failure(403), "bad_key"),
        (failure(429, type="insufficient_quota", code=None), "quota_spent"),
        (failure(429, code="credit_balance_exhausted"), "quota_spent"),
        (failure(402), "quota_spent"),
        (failure(404, code="model_not_found"), "unknown_model"),
        (failure(429, headers={"Retry-After": "3600"}), "rate_limited"),
    ],
)
def test_what_no_retry_can_mend_stops_at_once(endpoint, response, code):
    endpoint.respond = lambda request: response
    chat = client(endpoint)
    with pytest.raises(UnfinishedError) as stop:
        fan_out(chat, lambda item: chat.complete(HELLO), range(50), 8)
    assert (stop.value.code, len(endpoint.requests)) == (code, 1)
    assert KEY[:8] not in str(stop.value)


@pytest.mark.parametrize(
    ("response", "requests"),
    [
        (failure(500), 3),
        (failure(408), 3),
        (Response(b"<html>Bad gateway</html>", 502), 3),
        (Response(b"<html>Welcome</html>"), 3),
        (Response({"choices": []}), 3),
        (failure(400, "too long"), 1),
        (failure(500, headers={"x-should-retry": "false"}), 1),
    ],
)
def test_retries_are_bounded(endpoint, response, requests):
    endpoint.respond = lambda request: response
    with pytest.raises(ChatError):
        client(endpoint, retries=2).complete(HELLO)
    assert len(endpoint.requests) == requests


def test_time_out_is_retried_and_then_reported(endpoint):
    endpoint.respond = lambda request: said("late", delay=60)
    with pytest.raises(ChatError, match=r"no reply in 0\.2 s"):
        client(endpoint, timeout=0.2, retries=1).complete(HELLO)
    endpoint.wait_for(2)


def test_closed_port_is_a_passing_failure(endpoint):
    with socket.socket() as reserved:  # bound, so that it is ours, but not listening
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"
        with pytest.raises(ChatError, match="no connection"):
            ChatClient(Endpoint("fake", url, retries=1), {}).complete(HELLO)


def test_refused_settings_are_changed_once_and_remembered(endpoint):
    def reasoning_model(request):
        if "max_tokens" in request:
            message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
            return failure(400, message, param="max_tokens", code="unsupported_parameter")
        if "temperature" in request:
            return failure(400, "Only 1.", param="temperature", code="unsupported_value")
        if "seed" in request:
            return Response({"detail": "Unexpected fields in the request: {'seed'}"}, 422)
        return said("fine")

    endpoint.respond = reasoning_model
    chat = client(endpoint, retries=0)
    assert [chat.complete(HELLO).settings for _ in "ab"] == [{"max_completion_tokens": 5}] * 2
    assert len(endpoint.requests) == 3 + 2


def test_endpoint_that_refuses_both_token_limits_is_not_asked_for_ever(endpoint):
    endpoint.respond = lambda r: failure(400, "max_tokens, max_completion_tokens: unsupported")
    with pytest.raises(ChatError):
        client(endpoint).complete(HELLO)
    assert len(endpoint.requests) == 2


def test_key_that_comes_back_is_hidden(endpoint):
    endpoint.script = [said(f"your key is {KEY}"), failure(400, f"bad header Bearer {KEY}")]
    chat = client(endpoint)
    assert chat.complete(HELLO).text == "your key is [key]"
    with pytest.raises(ChatError, match=r"Bearer \[key\]$"):
        chat.complete(HELLO)


def test_key_must_be_set_and_usable(endpoint, monkeypatch):
    with pytest.raises(InputError, match=r"\$OTHER_KEY: is not set"):
        client(endpoint, key_env="OTHER_KEY")
    with pytest.raises(InputError) as refusal:
        client(endpoint, key_env=KEY)
    assert KEY not in str(refusal.value)
    monkeypatch.setenv("OPENAI_API_KEY", "two\nlines")
    with pytest.raises(InputError, match="copy the key again"):
        client(endpoint)
    monkeypatch.delenv("OPENAI_API_KEY")
    assert client(endpoint).complete(HELLO).text == "1.0"  # a local server needs none


def test_base_url():
    assert base_url("http://127.0.0.1:1/v1/chat/completions/", "-") == "http://127.0.0.1:1/v1"
    assert Endpoint("m", "http://me:secret@127.0.0.1:1/v1").address == "http://127.0.0.1:1/v1"
    for url in ("127.0.0.1:8000", "http://127.0.0.1:port", "http://127.0.0.1/v1?key=secret"):
        with pytest.raises(InputError) as refusal:
            base_url(url, "--judge-url")
        assert "secret" not in str(refusal.value)


def test_requests_are_concurrent(endpoint):
    together = threading.Barrier(4, timeout=60)
    endpoint.script = [said("first, alone")]
    endpoint.respond = lambda request: said(str(together.wait()))
    chat, replies = client(endpoint, retries=0), []
    fan_out(chat, lambda item: replies.append(chat.complete(HELLO).text), range(5), 4)
    assert sorted(replies) == ["0", "1", "2", "3", "first, alone"]


def test_outage_ends_the_run_after_a_few_failures(endpoint):
    endpoint.respond = lambda request: failure(503)
    chat = client(endpoint, retries=0)
    with pytest.raises(UnfinishedError, match="8 failures in a row"):
        fan_out(chat, lambda item: chat.complete(HELLO), range(500), 2)
    assert len(endpoint.requests) <= 9
