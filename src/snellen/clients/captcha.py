"""Asking hCaptcha whether a form's token is good."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import msgspec

SCRIPT_URL = "https://js.hcaptcha.com/1/api.js"
VERIFY_URL = "https://api.hcaptcha.com/siteverify"
TOKEN_FIELD = "h-captcha-response"
TEST_SECRET = "0x" + "0" * 40

_OPERATORS = {
    "bad-request",
    "invalid-input-secret",
    "invalid-remoteip",
    "missing-input-secret",
    "missing-remoteip",
    "not-using-dummy-passcode",
    "sitekey-secret-mismatch",
}


class _Reply(msgspec.Struct):
    success: bool
    codes: list[str] | None = msgspec.field(default=None, name="error-codes")


@dataclass(frozen=True, slots=True)
class CaptchaAnswer:
    """`failed` is the user's to mend, `misconfigured` the operator's, `unavailable` hCaptcha's."""

    outcome: Literal["passed", "failed", "misconfigured", "unavailable"]
    codes: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Captcha:
    """One site's keys."""

    sitekey: str
    secret: str = field(repr=False)
    url: str = VERIFY_URL
    timeout: float = 10

    def verify(self, token: str, address: str | None = None) -> CaptchaAnswer:
        """Check a token. It works once, so a lost reply is not asked for again."""
        import httpx2

        if not token:
            return CaptchaAnswer("failed", ["missing-input-response"])
        form = {"secret": self.secret, "response": token, "sitekey": self.sitekey}
        if address:
            form["remoteip"] = address
        try:
            response = httpx2.post(self.url, data=form, timeout=self.timeout)
            reply = msgspec.json.decode(response.content, type=_Reply)  # whatever the status
        except (httpx2.HTTPError, msgspec.DecodeError):
            return CaptchaAnswer("unavailable")
        if reply.success:
            return CaptchaAnswer("passed")
        codes = reply.codes or []
        return CaptchaAnswer("misconfigured" if _OPERATORS.intersection(codes) else "failed", codes)
