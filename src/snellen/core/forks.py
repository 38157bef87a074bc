"""Jobs that hold the interpreter's lock, such as parsing, on forked copies of this process.

A fork starts in milliseconds where a new interpreter takes a tenth of a second, but it is safe
only in a process that we control. So only the command line allows it.
"""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import IO, Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")
_TICKETS = 256  # each is one byte
_ALIGNMENT = 64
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
    with ExitStack() as stack:
        others = [stack.enter_context(_forked(map(function, [item]))) for item in items[1:]]
        results = [function(items[0])]
        for item, collect in zip(items[1:], others, strict=True):
            results += collect() or [function(item)]
        return results


@contextmanager
def started(
    function: Callable[[T], R], items: Sequence[T], helpers: int
) -> Iterator[Callable[[], list[R]]]:
    """Set so many forks to work on the items, and yield the call that joins in and gives them all.

    Each process takes the next ticket from a pipe when it is free, so all finish together however
    late this one joins. Whatever failed is done again here, in order, so the error that is raised
    is that of the first bad item.
    """
    queue, filling = os.pipe()
    os.write(filling, bytes(range(min(len(items), _TICKETS))))
    os.close(filling)

    def work() -> Iterator[tuple[int, R]]:
        try:
            while ticket := os.read(queue, 1):
                for place in range(ticket[0], len(items), _TICKETS):
                    yield place, function(items[place])
        except Exception:
            os.read(queue, _TICKETS)  # stops the others too

    def finish() -> list[R]:
        done = dict(work())
        for collect in others:
            done.update(collect())
        return [done[n] if n in done else function(item) for n, item in enumerate(items)]

    with ExitStack() as stack:
        stack.callback(os.close, queue)
        others = [stack.enter_context(_forked(work())) for _ in range(helpers)]
        yield finish


@contextmanager
def _forked(results: Iterable[R]) -> Iterator[Callable[[], list[R]]]:
    """Run through `results` in a fork, and yield the call that gives them, or none if it failed.

    The fork leaves them in a file in memory, and so never waits.
    """
    with ExitStack() as stack:
        try:
            outbox = stack.enter_context(os.fdopen(os.memfd_create("results"), "w+b"))
            reading, writing = os.pipe()
            done = stack.enter_context(os.fdopen(reading, "rb", buffering=0))
            tell = stack.enter_context(os.fdopen(writing, "wb", buffering=0))
            pid = os.fork()
        except OSError:  # no process to be had
            pid = -1
        if pid == 0:
            try:
                tell.write(_store(results, outbox).to_bytes(8))
            finally:
                os._exit(0)
        if pid < 0:
            yield list
            return
        stack.callback(os.waitpid, pid, 0)
        stack.callback(os.kill, pid, signal.SIGKILL)
        tell.close()

        def collect() -> list[R]:
            with outbox:
                return _load(outbox, int.from_bytes(end)) if (end := done.read(8)) else []

        yield collect


def _store(results: Iterable[object], outbox: IO[bytes]) -> int:
    """Write each result as it comes: its pickle, and apart from it the bytes of its arrays.

    A table of where they all lie comes last, at the place that is returned.
    """
    import io
    import pickle

    def put(data: memoryview) -> slice:
        outbox.write(bytes(-outbox.tell() % _ALIGNMENT))
        return slice(start := outbox.tell(), start + outbox.write(data))

    table = []
    for result in results:
        arrays: list[pickle.PickleBuffer] = []
        pickler = pickle.Pickler(stream := io.BytesIO(), 5, buffer_callback=arrays.append)
        pickler.fast = True  # results have no cycles, and a memo of every string is slow
        pickler.dump(result)
        table.append([put(stream.getbuffer()), *(put(array.raw()) for array in arrays)])
    end = outbox.tell()
    pickle.dump(table, outbox)
    outbox.flush()
    return end


def _load(outbox: IO[bytes], end: int) -> list[Any]:
    """Read what our own fork stored. Its arrays stay where they lie, uncopied."""
    import mmap
    import pickle

    stored = memoryview(mmap.mmap(outbox.fileno(), 0, access=mmap.ACCESS_COPY))
    return [
        pickle.loads(stored[body], buffers=[stored[array] for array in arrays])
        for body, *arrays in pickle.loads(stored[end:])
    ]
