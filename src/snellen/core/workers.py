"""One way to spread work: over threads, local processes or a Dask cluster."""

from __future__ import annotations

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from snellen.core import forks
from snellen.core.errors import InputError, UnfinishedError, bad_option, require
from snellen.core.version import __version__

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

T = TypeVar("T")
R = TypeVar("R")
_CONNECT_SECONDS = 15
_loaded: dict[Hashable, Any] = {}
_loading = threading.RLock()


def cores() -> int:
    """How many processors this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def on_every_core(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Map within this machine: on forks if they are allowed, which scale best, else on threads."""
    count = min(cores(), len(items))
    if count < 2 or not forks.available():
        return list(Workers(None if count > 1 else 1).map(function, items))
    with forks.started(function, items, count - 1) as finish:
        return finish()


def slices(count: int, size: int) -> list[slice]:
    """Cut `count` rows into tasks of `size`. Without rows there is one task, which is empty."""
    return [slice(start, start + size) for start in range(0, count or 1, size)]


def once_per_process(key: Hashable, load: Callable[[], R]) -> R:
    """Load something costly, such as a model, once in each worker. Only the latest is kept."""
    with _loading:
        if key not in _loaded:
            _loaded.clear()
            _loaded[key] = load()
        loaded: R = _loaded[key]
        return loaded


@dataclass(frozen=True, slots=True)
class Workers:
    """Where work runs.

    By default on threads, one per core, which needs no guard in a user's script. `jobs=1` runs
    in the calling thread, `jobs=N` in N processes, and `scheduler` on that Dask cluster.
    """

    jobs: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            fix = "give the number of processes, 1 or more"
            raise bad_option("--jobs", f"cannot be {self.jobs}", fix)

    @property
    def remote(self) -> bool:
        """Whether work leaves this process, so that functions and items must pickle."""
        return self.scheduler is not None or (self.jobs or 1) > 1

    @property
    def count(self) -> int:
        """How many pieces of work should be in progress at once."""
        return self.jobs or (max(cores(), 8) if self.scheduler else cores())

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield `function(item)` for each item, in order, reading only a few items ahead.

        A cluster repeats the work of a worker that dies, so `function` must be safe to repeat.
        """
        if self.count == 1 and not self.scheduler:
            yield from map(function, items)
            return
        with self._executor() as (executor, width):
            pending: deque[Future[R]] = deque()
            try:
                for item in items:
                    if self.remote:
                        pending.append(executor.submit(function, item))
                    else:  # a thread's own context is empty, and the guard of inputs lives in ours
                        pending.append(executor.submit(copy_context().run, function, item))
                    if len(pending) > 2 * width:
                        yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
            finally:
                for future in pending:
                    future.cancel()

    @contextmanager
    def _executor(self) -> Iterator[tuple[Executor, int]]:
        if self.scheduler is not None:
            with _cluster(self.scheduler) as (executor, threads):
                yield executor, max(threads, self.jobs or 1)
        elif self.remote:
            with _processes(self.count) as executor:
                yield executor, self.count
        else:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(self.count) as executor:
                yield executor, self.count


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
    from multiprocessing import get_context

    try:
        with ProcessPoolExecutor(count, get_context("spawn"), _follow_parent) as executor:
            yield executor
    except BrokenExecutor:
        fix = (
            "if memory ran out, run again with fewer --jobs; in a script, call snellen under "
            "`if __name__ == '__main__':`"
        )
        raise UnfinishedError("", "", "a worker process died", fix, code="worker_died") from None


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when the parent does."""
    from multiprocessing import parent_process

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = parent_process()

    def watch() -> None:
        if parent is not None:
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, int]]:
    from concurrent.futures import CancelledError

    distributed = require("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        problem = f"no Dask scheduler answers there ({error})"
        fix = "start one with `dask scheduler`, and give the tcp:// address that it prints"
        raise InputError("--scheduler", address, problem, fix, code="no_scheduler") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=4 * _CONNECT_SECONDS)
            _check_installed(client, address)
            yield client.get_executor(pure=False), sum(client.nthreads().values())
        except (distributed.KilledWorker, CancelledError, TimeoutError) as error:
            problem = f"the cluster could not finish the work ({error})"
            fix = "see that it has workers, with snellen installed and enough memory; run again"
            raise UnfinishedError(address, "", problem, fix, code="worker_died") from None


def _check_installed(client: Any, address: str) -> None:
    """The scheduler unpickles each task too. A worker that cannot do so makes the run hang."""
    from pkgutil import resolve_name  # of the standard library, so that all of them have it

    for who, run in (("the scheduler", client.run_on_scheduler), ("a worker", client.run)):
        try:
            found = run(resolve_name, "snellen:__version__")
        except (ImportError, AttributeError):
            found = None
        versions = set(found.values()) if isinstance(found, dict) else {found}
        if others := versions - {__version__}:
            problem = f"{who} has {'no snellen' if None in others else f'snellen {min(others)}'}"
            fix = f"install snellen {__version__} for the scheduler and each worker; restart them"
            raise InputError("--scheduler", address, problem, fix, code="cluster_mismatch")
