"""Jobs that hold the interpreter's lock, such as parsing, on forked copies of this process.

A fork starts in milliseconds where a new interpreter takes a tenth of a second, but it is safe
only in a process that we control. So only the command line allows it.
"""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO, TypeVar

T = TypeVar("T")
R = TypeVar("R")
_allowed = False


def allow() -> None:
    """Declare that this process is ours to fork."""
    global _allowed
    _allowed = sys.platform == "linux"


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
    import pickle

    children: list[tuple[int, BinaryIO]] = []

    def finish() -> list[R]:
        results = [function(items[0])]
        for item, (_, pipe) in zip(items[1:], children, strict=True):
            try:
                results.append(pickle.load(pipe))  # written by our own fork
            except (EOFError, pickle.UnpicklingError):
                results.append(function(item))
        return results

    try:
        children.extend(_start(function, item) for item in items[1:])
        yield finish
    finally:
        for pid, pipe in children:
            pipe.close()
            if pid:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def _start(function: Callable[[T], R], item: T) -> tuple[int, BinaryIO]:
    reading, writing = os.pipe()
    try:
        pid = os.fork()
    except OSError:
        pid = 0  # no process to be had: the pipe stays empty
    else:
        if pid == 0:
            try:
                os.close(reading)
                _send(function(item), writing)
            finally:
                os._exit(0)
    os.close(writing)
    return pid, os.fdopen(reading, "rb")


def _send(value: object, descriptor: int) -> None:
    """Pickle first and write after, so that the parent never waits for the pickling."""
    import io
    import pickle

    data = io.BytesIO()
    pickler = pickle.Pickler(data, protocol=5)
    pickler.fast = True  # results have no cycles, and a memo of every string is slow
    pickler.dump(value)
    with os.fdopen(descriptor, "wb") as pipe:
        pipe.write(data.getbuffer())
