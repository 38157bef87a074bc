"""Many requests to one endpoint, a few at a time."""

from __future__ import annotations

import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Generic, TypeVar

from snellen.clients.chat import ChatClient
from snellen.clients.chat_errors import ChatError
from snellen.core.errors import UnfinishedError

T = TypeVar("T")
_FAILURES_IN_A_ROW = 8
_FAILURES_WITHOUT_SUCCESS = 100


def fan_out(
    client: ChatClient, work: Callable[[T], None], items: Sequence[T], concurrency: int
) -> None:
    """Call `work` on each item, from several threads. `work` keeps its own results.

    The first item goes alone, so that a bad key or a refused setting costs one request. If any
    item ends in a `ChatError` this raises `UnfinishedError`: after the others, or as soon as
    several in a row have failed, as they do in an outage.
    """
    run = _FanOut(client, work, deque(items))
    run.drain(1)
    # Daemons, so that Ctrl-C does not wait for replies.
    drain = partial(run.drain, len(items))
    threads = [threading.Thread(target=drain, daemon=True) for _ in items[:concurrency]]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    except BaseException:
        client.stopped.set()
        raise
    if run.fatal:
        raise run.fatal
    if run.failures:
        last = run.failures[-1]
        if client.stopped.is_set():
            problem = f"gave up after {_FAILURES_IN_A_ROW} failures in a row; the last: {last}"
        else:
            problem = f"failed on {len(run.failures):,} of {len(items):,}; the last: {last}"
        address = client.endpoint.address
        raise UnfinishedError(address, "", problem, "mend the cause", code="requests_failed")


class SampleFailures:
    """Counts the samples that got no reply. When most fail, the fault is not theirs."""

    def __init__(self, source: str, total: int, code: str, *, least: int = 1) -> None:
        self._source, self._total, self._code, self._least = source, total, code, least
        self._reasons: list[str] = []

    def add(self, reason: str, *, any_success: bool) -> None:
        """Count one, and raise `UnfinishedError` once the run is lost. Threads may call this."""
        self._reasons.append(reason)
        count = len(self._reasons)
        is_most = count >= self._least and 2 * count > self._total
        if is_most or (count >= _FAILURES_WITHOUT_SUCCESS and not any_success):
            raise self.error()

    def error(self) -> UnfinishedError:
        """The error that ends the run for the failures so far."""
        reasons = list(self._reasons)
        [(usual, _)] = Counter(reasons).most_common(1)
        problem = f"failed on {len(reasons):,} of {self._total:,}, mostly because {usual}"
        return UnfinishedError(self._source, "", problem, "mend the cause", code=self._code)


def with_remainder(error: UnfinishedError, remainder: str) -> UnfinishedError:
    """Add to an error what is done and what is left."""
    fault = error.faults[0]
    fix = f"{fault.fix}, then run the same command: it repeats no finished request"
    return UnfinishedError.of([replace(fault, problem=f"{fault.problem}. {remainder}", fix=fix)])


class _FanOut(Generic[T]):
    def __init__(self, client: ChatClient, work: Callable[[T], None], waiting: deque[T]) -> None:
        self._stopped, self._work, self._waiting = client.stopped, work, waiting
        self._lock = threading.Lock()
        self._in_a_row = 0
        self.failures: list[ChatError] = []
        self.fatal: Exception | None = None

    def drain(self, most: int) -> None:
        for _ in range(most):
            with self._lock:
                if not self._waiting or self._stopped.is_set():
                    return
                item = self._waiting.popleft()
            try:
                self._work(item)
                self._in_a_row = 0
            except ChatError as error:
                self._fail(error)
            except Exception as error:  # raised again in the calling thread
                self.fatal = self.fatal or error
                self._stopped.set()

    def _fail(self, error: ChatError) -> None:
        with self._lock:
            if not self._stopped.is_set():
                self.failures.append(error)
                self._in_a_row += 1
            if self._in_a_row >= _FAILURES_IN_A_ROW:
                self._stopped.set()
