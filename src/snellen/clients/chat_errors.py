"""What a chat endpoint's refusal means: wait, change a setting, or give up."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from snellen.formats.values import as_finite

_QUOTA = re.compile(r"insufficient_quota|credit_balance|billing|(?:spend|usage)_limit")
_UNSUPPORTED = re.compile(
    r"unsupported|not support|unknown|unrecogni[sz]ed|unexpected|not (?:allowed|permitted)"
    r"|deprecated|extra_forbidden|instead|only the default",
    re.I,
)


@dataclass(frozen=True, slots=True)
class Refusal:
    """An HTTP error, as far as its form is common to the endpoints."""

    status: int
    message: str
    kind: str  # its type and its code
    parameter: str
    retry_after: float | None  # seconds
    should_retry: bool | None  # the header x-should-retry

    @property
    def is_quota(self) -> bool:
        """Whether the money has run out. That is often a 429 too, but no wait helps."""
        return self.status == 402 or _QUOTA.search(self.kind) is not None

    def setting_named(self, sent: Iterable[str]) -> str | None:
        """The setting that the endpoint does not take, if that is the complaint."""
        if self.status not in (400, 422) or not _UNSUPPORTED.search(f"{self.kind} {self.message}"):
            return None
        about = self.parameter or self.message
        return next((name for name in sent if re.search(rf"\b{name}\b", about)), None)


class ChatError(Exception):
    """One request failed. Others may still succeed."""

    def __init__(self, reason: str, refusal: Refusal | None = None) -> None:
        super().__init__(reason)
        self.refusal = refusal

    @property
    def is_passing(self) -> bool:
        """Whether the same request could succeed later."""
        if self.refusal is None:
            return True
        if self.refusal.should_retry is not None:
            return self.refusal.should_retry
        return self.refusal.status in (408, 409, 429) or self.refusal.status >= 500


def read_refusal(status: int, headers: Mapping[str, str], body: object) -> Refusal:
    """Read an error. `body` is its JSON `error` object, or whatever came in place of one."""
    fields = body if isinstance(body, Mapping) else {}
    return Refusal(
        status,
        " ".join(str(fields.get("message") or fields.get("detail") or body or "").split()),
        f"{fields.get('type') or ''} {fields.get('code') or ''}",
        str(fields.get("param") or ""),
        _retry_after(headers),
        {"true": True, "false": False}.get(headers.get("x-should-retry", "")),
    )


def _retry_after(headers: Mapping[str, str]) -> float | None:
    if (milliseconds := as_finite(headers.get("retry-after-ms"))) is not None:
        return max(milliseconds / 1000, 0.0)
    stated = headers.get("retry-after", "")
    seconds = as_finite(stated)
    if seconds is None:
        try:
            seconds = math.ceil(parsedate_to_datetime(stated).timestamp() - time.time())
        except (ValueError, OverflowError):
            return None
    return max(seconds, 0.0)
