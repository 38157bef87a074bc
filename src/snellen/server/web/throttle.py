"""Rate limits, in the memory of one server process."""

from __future__ import annotations

import hashlib
import os
import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from ipaddress import IPv6Address, IPv6Network

from snellen.server.refusal import RefusedError

_MAX_KEYS = 100_000


class Throttle:
    """At most `count` acts in any `window`, for each key. Keys are held only as salted hashes."""

    def __init__(
        self, what: str, count: int, window: timedelta, now: Callable[[], datetime]
    ) -> None:
        self._what, self._count, self._window, self._now = what, count, window, now
        self._salt = os.urandom(16)
        self._acts: OrderedDict[bytes, deque[datetime]] = OrderedDict()  # least recent first
        self._lock = threading.Lock()

    def count(self, key: str) -> None:
        """Count an act, or refuse it with the time at which it would be allowed."""
        now, digest = self._now(), self._digest(key)
        with self._lock:
            self._forget(now - self._window)
            acts = self._acts.setdefault(digest, deque(maxlen=self._count))
            if len(acts) == self._count and (free := acts[0] + self._window) > now:
                message = f"Too many {self._what}. Try again at {free:%H:%M:%S} UTC."
                raise RefusedError(429, "rate_limited", message, free)
            acts.append(now)
            self._acts.move_to_end(digest)

    def refund(self, key: str) -> None:
        """Take back the latest act."""
        with self._lock:
            if acts := self._acts.get(self._digest(key)):
                acts.pop()

    def _digest(self, key: str) -> bytes:
        sender = _sender(key).encode(errors="replace")
        return hashlib.blake2b(sender, digest_size=16, key=self._salt).digest()

    def _forget(self, before: datetime) -> None:
        while self._acts:
            oldest = next(iter(self._acts.values()))
            if oldest and oldest[-1] > before and len(self._acts) < _MAX_KEYS:
                return
            self._acts.popitem(last=False)


class LoginThrottle:
    """Limits wrong passwords for one account from one address, and more loosely for each alone.

    So one person locks out neither the lab that shares their address, nor a rival elsewhere.
    """

    def __init__(self, per_hour: int, now: Callable[[], datetime]) -> None:
        self._pairs, self._accounts, self._addresses = (
            Throttle("attempts", factor * per_hour, timedelta(hours=1), now)
            for factor in (1, 5, 10)
        )

    @contextmanager
    def attempt(self, address: str, email: str) -> Iterator[None]:
        """Try a password. It counts from the start, and is taken back unless the block raises."""
        email = email.strip().lower()
        keys = (f"{_sender(address)} {email}", email, address)
        with ExitStack() as refunds:
            for throttle, key in zip(
                (self._pairs, self._accounts, self._addresses), keys, strict=True
            ):
                throttle.count(key)
                refunds.callback(throttle.refund, key)
            counted = refunds.pop_all()
        yield
        counted.close()


def _sender(key: str) -> str:
    """An IPv6 address counts as its /64, since one subscriber holds all of that."""
    try:
        address = IPv6Address(key)
    except ValueError:
        return key
    return str(address.ipv4_mapped or IPv6Network((int(address), 64), strict=False))
