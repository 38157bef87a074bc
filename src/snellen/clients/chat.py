"""Any OpenAI-compatible chat endpoint, through the openai SDK."""

from __future__ import annotations

import os
import random
import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import msgspec

from snellen.clients.chat_errors import ChatError, Refusal, read_refusal
from snellen.core.errors import InputError, UnfinishedError, bad_option, require

OPENAI_URL = "https://api.openai.com/v1"
_NO_KEY = "none"  # the SDK insists on one, and local servers take any
_FIRST_WAIT, _LONGEST_BACKOFF, _LONGEST_WAIT = 0.5, 8.0, 120.0  # seconds
_CONNECT_SECONDS = 10.0


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A model behind a URL. It holds the name of the key's variable, and never the key."""

    model: str
    url: str
    key_env: str = "OPENAI_API_KEY"
    timeout: float = 60.0
    retries: int = 4

    @property
    def address(self) -> str:
        """The URL without a password or a query, fit to print and to store."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def base_url(given: str | None, flag: str) -> str:
    """Check a base URL. Without one, take $OPENAI_BASE_URL, or else OpenAI's own."""
    url = (given or os.environ.get("OPENAI_BASE_URL") or OPENAI_URL).strip()
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or parts.query or not url.isprintable():
        fix = "write it as http://127.0.0.1:8000/v1, with no query"
        source = flag if given else "$OPENAI_BASE_URL"
        raise bad_option(source, "is not an endpoint's base URL", fix)
    return url.rstrip("/").removesuffix("/chat/completions")


@dataclass(frozen=True, slots=True)
class Reply:
    """What the model said, and under which settings."""

    text: str | None  # None if the message has no content
    finish_reason: str
    refusal: str | None
    model: str  # as the endpoint names it, often with a date
    settings: Mapping[str, object] = field(default_factory=dict)  # those that it accepted
    log_probability: float | None = None  # of the whole text, if asked for and given


class _Token(msgspec.Struct):
    logprob: float


class _LogProbs(msgspec.Struct):
    content: list[_Token] | None = None


class _Part(msgspec.Struct):
    type: str = "text"
    text: str = ""


class _Message(msgspec.Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None
    logprobs: _LogProbs | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    model: str | None = None


class ChatClient:
    """Sends requests with the same settings, from any number of threads.

    A setting that the endpoint refuses is dropped, or renamed, for this and all later requests.
    Passing failures are retried a bounded number of times, and then raise `ChatError`. A bad key,
    a spent quota or an unknown model raises `UnfinishedError` at once and stops every thread.
    """

    def __init__(self, endpoint: Endpoint, settings: Mapping[str, object]) -> None:
        self.endpoint = endpoint
        self.stopped = threading.Event()
        self._settings = dict(settings)
        self._lock = threading.Lock()
        self._key = _read_key(endpoint)
        self._openai = require("openai", "judge")
        connect = min(endpoint.timeout, _CONNECT_SECONDS)
        self._client = self._openai.OpenAI(
            base_url=endpoint.url,
            api_key=self._key,
            timeout=self._openai.Timeout(endpoint.timeout, connect=connect),
            max_retries=0,  # the SDK would also retry a spent quota
        )

    def close(self) -> None:
        """Stop waiting and retrying, and close the connections."""
        self.stopped.set()
        self._client.close()

    def complete(self, messages: Sequence[Mapping[str, object]]) -> Reply:
        """Get one reply."""
        attempt = 0
        while not self.stopped.is_set():
            settings = self._settings
            try:
                return self._send(messages, settings)
            except ChatError as error:
                if error.refusal and self._adapt(error.refusal, settings):
                    continue
                wait = error.refusal.retry_after if error.refusal else None
                if not error.is_passing or attempt == self.endpoint.retries:
                    raise
                if wait is not None and wait > _LONGEST_WAIT:
                    problem = f"asks for a wait of {wait:,.0f} s"
                    raise self._stop(problem, "run again after it", "rate_limited") from None
                backoff = min(_FIRST_WAIT * 2**attempt, _LONGEST_BACKOFF) * random.uniform(0.75, 1)
                self.stopped.wait(backoff if wait is None else wait)
                attempt += 1
        raise ChatError("the run was stopped")

    def _send(self, messages: Sequence[Mapping[str, object]], settings: dict[str, object]) -> Reply:
        create = self._client.chat.completions.with_raw_response.create
        try:
            body = create(model=self.endpoint.model, messages=messages, **settings).content
        except self._openai.APITimeoutError:
            raise ChatError(f"no reply in {self.endpoint.timeout:g} s") from None
        except self._openai.APIStatusError as error:
            refusal = read_refusal(error.status_code, error.response.headers, error.body)
            raise self._explain(refusal) from None
        except self._openai.APIError as error:
            raise ChatError(self._hidden(f"no connection ({error.__cause__ or error})")) from None
        try:
            completion = msgspec.json.decode(body, type=_Completion)
            choice = completion.choices[0]
        except (msgspec.MsgspecError, UnicodeDecodeError, IndexError, RecursionError):
            start = self._hidden(body.decode(errors="replace"))[:100]
            raise ChatError(f"the reply is not a chat completion: {start!r}") from None
        return self._reply(choice, completion.model, settings)

    def _reply(self, choice: _Choice, model: str | None, settings: dict[str, object]) -> Reply:
        text, refusal = choice.message.content, choice.message.refusal
        if isinstance(text, list):
            text = "".join(part.text for part in text if part.type == "text")
        tokens = choice.logprobs.content if choice.logprobs else None
        return Reply(
            text and self._hidden(text),
            self._hidden(choice.finish_reason or "stop"),
            refusal and self._hidden(refusal),
            self._hidden(model or self.endpoint.model),
            settings,
            sum(token.logprob for token in tokens) if tokens else None,
        )

    def _explain(self, refusal: Refusal) -> Exception:
        said = f"HTTP {refusal.status}: {self._hidden(refusal.message)[:300]}"
        if refusal.is_quota:
            return self._stop(f"the quota is spent ({said})", "add credit", "quota_spent")
        if refusal.status in (401, 403):  # the message often quotes a part of the key
            fix = f"set {self.endpoint.key_env} to a key that may use {self.endpoint.model}"
            return self._stop(f"refused the key (HTTP {refusal.status})", fix, "bad_key")
        if refusal.status == 404:
            fix = "check the model's name, and the URL, which usually ends in /v1"
            return self._stop(f"has no {self.endpoint.model} ({said})", fix, "unknown_model")
        return ChatError(said, refusal)

    def _stop(self, problem: str, fix: str, code: str) -> UnfinishedError:
        self.stopped.set()
        return UnfinishedError(self.endpoint.address, "", problem, fix, code=code)

    def _adapt(self, refusal: Refusal, sent: Mapping[str, object]) -> bool:
        """Do without a setting that the refusal names. Say whether to send again."""
        name = refusal.setting_named(sent)
        if name is None or name == "max_completion_tokens":
            return False
        with self._lock:
            settings = dict(self._settings)  # replaced whole, as other threads are reading it
            value = settings.pop(name, None)
            if name == "max_tokens" and value is not None:
                settings["max_completion_tokens"] = value
            self._settings = settings
        return True

    def _hidden(self, text: str) -> str:
        """Take the key out of what an endpoint sent back. A plain word is no secret."""
        is_word = self._key.isalpha() and len(self._key) < 12
        return text if is_word or len(self._key) < 4 else text.replace(self._key, "[key]")


def _read_key(endpoint: Endpoint) -> str:
    key = os.environ.get(endpoint.key_env, "").strip()
    # Someone may have given the key itself in place of its variable's name.
    is_name = re.fullmatch(r"[A-Z_][A-Z0-9_]*", endpoint.key_env) is not None
    variable = f"${endpoint.key_env}" if is_name else "the key's variable"
    if not key and (endpoint.url == OPENAI_URL or endpoint.key_env != "OPENAI_API_KEY"):
        fix = "put the key in that environment variable, or give the URL of your own endpoint"
        raise InputError(variable, "", "is not set", fix, code="missing_key")
    if not re.fullmatch(r"[!-~]*", key):
        problem = "holds a space or a character that no key has"
        raise InputError(variable, "", problem, "copy the key again", code="missing_key")
    return key or _NO_KEY
