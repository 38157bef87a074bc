"""Jobs that hold the interpreter's lock, such as parsing, on forked copies of this process.

A fork starts in milliseconds where a new interpreter takes a tenth of a second, but it is safe
only in a process that we control. So only the command line allows it.
"""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
_allowed = False


def allow() -> None:
    """Declare that this process is ours to fork."""
    global _allowed
    _allowed = sys.platform == "linux" and hasattr(os, "memfd_create")


def available() -> bool:
    """Whether `forked_map` would use more than this process."""
    import threading

    return _allowed and threading.active_count() == 1


def forked_map(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Apply `function` to the first item here, and to each other in a fork.

    A job whose fork fails, for any reason, is done again here, so its errors are raised as usual.
    """
    if len(items) < 2 or not available():
        return [function(item) for item in items]
    with started(function, items) as finish:
        return finish()


@contextmanager
def started(function: Callable[[T], R], items: Sequence[T]) -> Iterator[Callable[[], list[R]]]:
    """Start the forks of `forked_map`, and yield the call that does the rest of it, once."""
    with ExitStack() as stack:
        others = [stack.enter_context(_forked(partial(function, item))) for item in items[1:]]
        yield lambda: [function(items[0]), *(result() for result in others)]


@contextmanager
def _forked(job: Callable[[], R]) -> Iterator[Callable[[], R]]:
    """Run a job in a fork, which leaves its result in a file in memory and so never waits."""
    import pickle

    with ExitStack() as stack:
        try:
            outbox = stack.enter_context(os.fdopen(os.memfd_create("result"), "w+b"))
            reading, writing = os.pipe()
            done = stack.enter_context(os.fdopen(reading, "rb", buffering=0))
            tell = stack.enter_context(os.fdopen(writing, "wb", buffering=0))
            pid = os.fork()
        except OSError:  # no process to be had
            pid = -1
        if pid == 0:
            try:
                pickler = pickle.Pickler(outbox, protocol=5)
                pickler.fast = True  # results have no cycles, and a memo of every string is slow
                pickler.dump(job())
                outbox.flush()
                tell.write(b".")
            finally:
                os._exit(0)
        if pid < 0:
            yield job
            return
        stack.callback(os.waitpid, pid, 0)
        stack.callback(os.kill, pid, signal.SIGKILL)
        tell.close()

        def result() -> R:
            if not done.read(1):
                return job()
            with outbox:
                outbox.seek(0)
                value: R = pickle.load(outbox)  # written by our own fork
            return value

        yield result
