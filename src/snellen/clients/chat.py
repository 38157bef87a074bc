"""Any OpenAI-compatible chat endpoint, through the openai SDK."""

from __future__ import annotations

import os
import random
import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import msgspec

from snellen.clients.chat_errors import ChatError, Refusal, read_refusal
from snellen.core.errors import InputError, UnfinishedError, bad_option, require
from snellen.formats.values import as_int

OPENAI_URL = "https://api.openai.com/v1"
_NO_KEY = "none"  # the SDK insists on one, and local servers take any
_FIRST_WAIT, _LONGEST_BACKOFF, _LONGEST_WAIT = 0.5, 8.0, 120.0  # seconds
_CONNECT_SECONDS = 10.0
_BROKE_OFF = ("error", "abort", "insufficient_system_resource")  # OpenRouter, vLLM and DeepSeek
_AZURE = (
    "for Azure, give https://RESOURCE.openai.azure.com/openai/v1, which needs no api-version, "
    "and the deployment's name as the model"
)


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
        fix = _AZURE if "api-version=" in url else fix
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
    tokens: Sequence[tuple[str, float]] = ()  # with their log-probabilities, if those came


class _Token(msgspec.Struct):
    logprob: float
    token: str = ""


class _LogProbs(msgspec.Struct):
    content: list[_Token] | None = None


class _Part(msgspec.Struct):
    type: str = "text"
    text: str = ""


class _Message(msgspec.Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message | None = None
    finish_reason: str | None = None
    logprobs: _LogProbs | None = None
    error: Any = None


class _Completion(msgspec.Struct):
    choices: list[_Choice] | None = None
    model: str | None = None
    error: Any = None  # OpenRouter has sent its 200 before the model can fail


class ChatClient:
    """Sends requests with the same settings, from any number of threads.

    A setting that the endpoint refuses is dropped, or renamed, for this and all later requests.
    A failure of one sample raises `ChatError`, and so does a passing one that outlasts its retries.
    A failure of the run raises `UnfinishedError` at once, and stops every thread.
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
                reply = self._send(messages, settings)
                if reply is not None:
                    return reply
                # Gateways send that when they hiccup, but also for a prompt that was blocked.
                is_last = attempt == self.endpoint.retries
                raise ChatError("the reply has no choices", "filtered" if is_last else "passing")
            except ChatError as error:
                refusal = error.refusal
                if refusal and self._adapt(refusal, settings):
                    continue
                if refusal and (stop := self._stop_for(refusal, str(error))):
                    raise stop from None
                is_vain = error.cause != "passing" or (refusal and refusal.should_retry is False)
                if is_vain or attempt == self.endpoint.retries:
                    raise
                wait = refusal.retry_after if refusal else None
                backoff = min(_FIRST_WAIT * 2**attempt, _LONGEST_BACKOFF) * random.uniform(0.75, 1)
                self.stopped.wait(backoff if wait is None else wait)
                attempt += 1
        raise ChatError("the run was stopped")

    def _send(
        self, messages: Sequence[Mapping[str, object]], settings: dict[str, object]
    ) -> Reply | None:
        create = self._client.chat.completions.with_raw_response.create
        try:
            body = create(model=self.endpoint.model, messages=messages, **settings).content
        except self._openai.APITimeoutError:
            raise ChatError(f"no reply in {self.endpoint.timeout:g} s") from None
        except self._openai.APIStatusError as error:
            refusal = read_refusal(error.status_code, error.response.headers, error.body)
            raise self._error(refusal) from None
        except self._openai.APIError as error:
            raise ChatError(self._hidden(f"no connection ({error.__cause__ or error})")) from None
        try:
            completion = msgspec.json.decode(body, type=_Completion)
        except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
            completion = _Completion()
        choices = completion.choices
        if inner := completion.error or (choices and choices[0].error):
            status = as_int(inner.get("code")) if isinstance(inner, dict) else None
            raise self._error(read_refusal(status if status and status >= 400 else 502, {}, inner))
        if choices is None and completion.model is None:
            start = self._hidden(body.decode(errors="replace"))[:100]
            raise ChatError(f"the reply is not a chat completion: {start!r}")
        return self._reply(choices[0], completion.model, settings) if choices else None

    def _reply(self, choice: _Choice, model: str | None, settings: dict[str, object]) -> Reply:
        reason = self._hidden(choice.finish_reason or "stop")
        if reason in _BROKE_OFF:
            raise ChatError(f"the reply broke off (finish_reason {reason})")
        if reason.startswith("content_filter"):  # Gemini adds ": PROHIBITED_CONTENT"
            raise ChatError(f"a content filter stopped it (finish_reason {reason})", "filtered")
        if choice.message is None and reason != "length":
            raise ChatError(f"the reply has no message (finish_reason {reason})", "filtered")
        message = choice.message or _Message()
        text = message.content
        if isinstance(text, list):
            text = "".join(part.text for part in text if part.type == "text")
        tokens = choice.logprobs.content if choice.logprobs else None
        return Reply(
            text and self._hidden(text),
            reason,
            message.refusal and self._hidden(message.refusal),
            self._hidden(model or self.endpoint.model),
            settings,
            [(one.token, one.logprob) for one in tokens or ()],
        )

    def _error(self, refusal: Refusal) -> ChatError:
        said = f"HTTP {refusal.status}: {self._hidden(refusal.message)[:300]}"
        return ChatError(said, refusal.cause or "sample", refusal)

    def _stop_for(self, refusal: Refusal, said: str) -> UnfinishedError | None:
        """The error that ends the run, if the refusal would meet every other request too."""
        if refusal.is_quota:
            fix = "add credit, raise the limit or wait until it is renewed"
            return self._stop(f"the quota is spent ({said})", fix, "quota_spent")
        if refusal.is_bad_key:  # the message often quotes a part of the key
            fix = f"set {self.endpoint.key_env} to a key that may use {self.endpoint.model}"
            return self._stop(f"refused the key (HTTP {refusal.status})", fix, "bad_key")
        if refusal.status == 404:
            fix = "check the model's name, and the URL, which usually ends in /v1"
            fix = _AZURE if "/openai/deployments/" in self.endpoint.url else fix
            return self._stop(f"has no {self.endpoint.model} ({said})", fix, "unknown_model")
        if refusal.cause == "passing" and (refusal.retry_after or 0) > _LONGEST_WAIT:
            problem = f"asks for a wait of {refusal.retry_after:,.0f} s"
            return self._stop(problem, "wait that long", "rate_limited")
        if refusal.cause is None:
            return self._stop(f"refused the run ({said})", "mend the cause", "requests_failed")
        return None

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
