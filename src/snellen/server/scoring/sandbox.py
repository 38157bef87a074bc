"""Scoring in a child process under time and memory limits, so no upload can harm the server.

The task and the verdict travel through pipes: nothing touches the disk, and nothing is pickled.
"""

from __future__ import annotations

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable

import msgspec

from snellen.formats.limits import MIB
from snellen.server.scoring.task import ScoringOutcome, ScoringTask, our_fault, score

_LOG_TAIL = 4000
_SECRETS = ("SNELLEN_CAPTCHA_SECRET", "SNELLEN_DATABASE")
# Each thread of these would reserve memory that counts against the limit.
_FRUGAL = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}


def score_in_child(
    task: ScoringTask, seconds: float, memory_mib: int, go_on: Callable[[], bool] = lambda: True
) -> ScoringOutcome:
    """Score one upload. `go_on` is asked several times a second, and False kills the child."""
    arguments = [sys.executable, "-P", "-m", __name__, str(memory_mib), str(os.getpid())]
    environment = {key: value for key, value in os.environ.items() if key not in _SECRETS}
    pipe = subprocess.PIPE
    child = subprocess.Popen(
        arguments, -1, None, pipe, pipe, pipe, env=environment | _FRUGAL, start_new_session=True
    )
    streams: list[bytes] = []
    talk = threading.Thread(
        target=lambda: streams.extend(child.communicate(msgspec.msgpack.encode(task)))
    )
    deadline = time.monotonic() + seconds
    talk.start()
    try:
        while talk.is_alive() and time.monotonic() < deadline and go_on():
            talk.join(0.1)
        timed_out = talk.is_alive() and time.monotonic() >= deadline
    finally:
        child.kill()
        talk.join()
    if timed_out:
        return our_fault("time_limit", f"Scoring took over the limit of {seconds:g} seconds.")
    out, err = streams
    try:
        return msgspec.msgpack.decode(out, type=ScoringOutcome)
    except msgspec.DecodeError:
        said = err[-_LOG_TAIL:].decode(errors="replace") if task.retained else ""
        log = f"the scoring process ended with status {child.returncode}\n{said}"
        return our_fault("scorer_died", "The scoring process died.", log, retry=True)


def _confine(memory_mib: int, may_write: bool) -> None:
    if sys.platform == "win32":
        return
    import resource

    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_DATA: memory_mib * MIB}
    if not may_write:
        limits[resource.RLIMIT_FSIZE] = 0
        sys.dont_write_bytecode = True
    for kind, limit in limits.items():
        hard = resource.getrlimit(kind)[1]
        if hard == resource.RLIM_INFINITY or limit < hard:
            resource.setrlimit(kind, (limit, limit))


def _follow(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _main(memory_mib: int, parent: int) -> None:
    if os.name == "posix":
        threading.Thread(target=_follow, args=(parent,), daemon=True).start()
    answer, sys.stdout = sys.stdout.buffer, sys.stderr  # a stray print must not spoil the verdict
    task = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=ScoringTask)
    _confine(memory_mib, task.retained)
    answer.write(msgspec.msgpack.encode(score(task)))
    answer.flush()


if __name__ == "__main__":
    _main(*map(int, sys.argv[1:]))
