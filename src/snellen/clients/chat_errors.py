"""What a chat endpoint's failure means. There are three kinds.

A failure of the run, such as a bad key, stops it. A passing one is retried. One that concerns a
single sample is recorded, and the run goes on. The HTTP status alone does not tell them apart:
Anthropic reports spent credit and Gemini a bad key as 400, and OpenRouter a flagged input as 403.
"""

from __future__ import annotations

import math
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Literal, TypeAlias

from snellen.formats.values import as_finite

Cause: TypeAlias = Literal["passing", "filtered", "sample"]  # "filtered" concerns one sample too

# Messages about a mere rate limit mention quotas and billing too, so only codes may say those.
_SPENT_CODE = re.compile(r"insufficient_quota|credit_balance|billing|(?:spend|usage)_limit")
_SPENT = re.compile(r"credit balance is too low|API usage limits|spend_limit|quotaId\W+\w*PerDay")
_BAD_KEY = re.compile(
    r"api.?key(?: not valid| expired|_invalid)|(?:valid|incorrect) (?:x-)?api.?key"
    r"|missing authorization header",
    re.I,
)
_FILTERED = re.compile(r"content.?(?:filter|policy|management)|moderation|flagged|guardrail", re.I)
_UNSUPPORTED = re.compile(
    r"unsupported|not support|unknown|unrecogni[sz]ed|unexpected|not (?:allowed|permitted|enabled)"
    r"|deprecated|extra_forbidden|instead|only the default|only \S+ is allowed",
    re.I,
)


@dataclass(frozen=True, slots=True)
class Refusal:
    """An error that an endpoint sent, as far as its form is common to them."""

    status: int
    message: str
    kind: str  # its type, its code and Google's status
    details: str
    parameter: str
    retry_after: float | None  # seconds
    should_retry: bool | None  # the header x-should-retry

    @property
    def is_quota(self) -> bool:
        """Whether the money or the day's quota has run out, so that no short wait helps."""
        said = _SPENT_CODE.search(self.kind) or _SPENT.search(f"{self.message} {self.details}")
        return self.status == 402 or said is not None

    @property
    def is_bad_key(self) -> bool:
        """Whether the key is wrong, or may not use the model."""
        said = self.status == 400 and _BAD_KEY.search(f"{self.message} {self.details}")
        return bool(said) or (self.status in (401, 403) and self.cause != "filtered")

    @property
    def cause(self) -> Cause | None:
        """Whom the failure concerns, if it is not the whole run."""
        if self.status in (400, 403, 422) and _FILTERED.search(f"{self.kind} {self.message}"):
            return "filtered"
        if self.status in (408, 409, 429) or self.status >= 500 or self.should_retry:
            return "passing"
        of_the_account = "failed_precondition" in self.kind.lower()  # Gemini: billing or region
        return "sample" if self.status in (400, 413, 415, 422) and not of_the_account else None

    def setting_named(self, sent: Iterable[str]) -> str | None:
        """The setting that the endpoint does not take, if that is the complaint."""
        said = f"{self.kind} {self.message}"
        if self.status not in (400, 403, 422) or not _UNSUPPORTED.search(said):
            return None
        about = self.parameter or self.message
        return next((name for name in sent if re.search(rf"\b{name}\b", about, re.I)), None)


class ChatError(Exception):
    """One request failed. Others may still succeed."""

    def __init__(self, reason: str, cause: Cause = "passing", refusal: Refusal | None = None):
        super().__init__(reason)
        self.cause, self.refusal = cause, refusal


def read_refusal(status: int, headers: Mapping[str, str], body: object) -> Refusal:
    """Read an error. `body` is its JSON `error` object, or whatever came in place of one."""
    if isinstance(body, list) and body and isinstance(body[0], Mapping):
        body = body[0].get("error", body[0])  # Gemini sends [{"error": {...}}]
    fields = body if isinstance(body, Mapping) else {}
    details = str(fields.get("details") or "")
    return Refusal(
        status,
        " ".join(str(fields.get("message") or fields.get("detail") or body or "").split()),
        " ".join(str(fields.get(name) or "") for name in ("type", "code", "status")),
        details,
        str(fields.get("param") or ""),
        _retry_after(headers, details),
        {"true": True, "false": False}.get(headers.get("x-should-retry", "")),
    )


def _retry_after(headers: Mapping[str, str], details: str) -> float | None:
    if (milliseconds := as_finite(headers.get("retry-after-ms"))) is not None:
        return max(milliseconds / 1000, 0.0)
    in_body = re.search(r"retryDelay\W+([\d.]+)s", details)  # Gemini's only word on it
    stated = headers.get("retry-after") or (in_body[1] if in_body else "")
    seconds = as_finite(stated)
    if seconds is None:
        try:
            seconds = math.ceil(parsedate_to_datetime(stated).timestamp() - time.time())
        except (ValueError, OverflowError):
            return None
    return max(seconds, 0.0)
