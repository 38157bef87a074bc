"""A worker: leases a job, has a child process score it, and stores the outcome."""

from __future__ import annotations

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy.exc import SQLAlchemyError

from snellen.server.boards import Board
from snellen.server.scoring import jobs
from snellen.server.scoring.sandbox import score_in_child
from snellen.server.scoring.task import ScoringOutcome, ScoringTask, UploadedFile, our_fault
from snellen.server.site import Site
from snellen.server.store.tables import new_id

_log = logging.getLogger("snellen.server")
_POLL_SECONDS = 0.25
_PAUSE_AFTER_ERROR = 2


def task_for(board: Board, files: list[UploadedFile]) -> ScoringTask:
    """Describe the scoring of some files on a board."""
    public = str(board.public) if board.public else None
    name, truth, config = board.rules.name, str(board.truth), board.config
    options = dict(board.options)
    return ScoringTask(name, truth, public, options, files, config.retention, config.held_out)


class Worker:
    """Scores one job at a time. Any number of them may share a database, on any machines."""

    def __init__(
        self, site: Site, score: Callable[[ScoringTask], ScoringOutcome] | None = None
    ) -> None:
        """`score` takes the place of the child process, for files that the caller made itself."""
        self._site, self._score = site, score
        self._id = new_id()
        self._next_beat = 0.0
        self.stopping = threading.Event()

    def run(self) -> None:
        """Work until `stopping` is set, outliving any outage of the database."""
        while not self.stopping.is_set():
            try:
                if not self.work_once():
                    self.stopping.wait(_POLL_SECONDS)
            except Exception:
                _log.exception("the worker met an error, and goes on")
                self.stopping.wait(_PAUSE_AFTER_ERROR)
        with suppress(SQLAlchemyError):
            jobs.retire(self._site, self._id)

    def drain(self) -> None:
        """Do every job that is free now, and stop."""
        while self.work_once():
            pass
        jobs.retire(self._site, self._id)

    def work_once(self) -> bool:
        """Do one job, if there is one."""
        self.beat()
        lease = jobs.claim(self._site)
        if lease is None:
            return False
        bundle = self._site.boards[lease.board].bundle_now()
        verdict = self._attempt(lease)
        if verdict.state == "crashed" and self.stopping.is_set():
            jobs.release(self._site, lease, blameless=True)
            return True
        if verdict.log:
            _log.warning("submission %s: %s", lease.submission_id, verdict.log)
        if verdict.state == "crashed" and lease.attempt < self._site.config.limits.attempts:
            jobs.release(self._site, lease)
        elif jobs.finish(self._site, lease, verdict, bundle):
            _log.info("submission %s on %s: %s", lease.submission_id, lease.board, verdict.state)
        return True

    def beat(self, lease: jobs.Lease | None = None) -> bool:
        """Give a sign of life and renew the lease, when that is due. False if it is lost."""
        if time.monotonic() < self._next_beat:
            return True
        self._next_beat = time.monotonic() + self._site.config.limits.lease_seconds / 4
        jobs.beat(self._site, self._id)
        return lease is None or jobs.renew(self._site, lease)

    def _attempt(self, lease: jobs.Lease) -> ScoringOutcome:
        limits = self._site.config.limits
        if lease.attempt > limits.attempts:
            return our_fault("attempts_exhausted", "Each worker that took this stopped answering.")
        folder = self._site.storage.folder(lease.submission_id)
        files = [UploadedFile(one.name, str(folder / one.name), one.sha256) for one in lease.files]
        task = task_for(self._site.boards[lease.board], files)
        if self._score:
            return self._score(task)
        seconds, memory = limits.scoring_seconds, limits.scoring_memory_mib
        return score_in_child(task, seconds, memory, lambda: self._may_go_on(lease))

    def _may_go_on(self, lease: jobs.Lease) -> bool:
        try:
            return not self.stopping.is_set() and self.beat(lease)
        except SQLAlchemyError:  # it may be back before the score is ready
            _log.warning("cannot renew the lease of submission %s", lease.submission_id)
            return True


@contextmanager
def working(site: Site, count: int) -> Iterator[None]:
    """Run workers on threads. On leaving, they hand their jobs back."""
    workers = [Worker(site) for _ in range(count)]
    threads = [threading.Thread(target=worker.run, daemon=True) for worker in workers]
    for worker, thread in zip(workers, threads, strict=True):
        worker.beat()  # so that the health check passes from the first request
        thread.start()
    try:
        yield
    finally:
        for worker in workers:
            worker.stopping.set()
        for thread in threads:
            thread.join()


def work(site: Site, count: int, ready: Callable[[], None]) -> None:
    """Be a process that only scores, until SIGINT or SIGTERM."""
    site.require_writable()
    signals: list[None] = []  # setting an Event from a handler can deadlock
    prepare(site, lambda: signals.append(None))
    with working(site, count):
        ready()
        while not signals:
            time.sleep(_POLL_SECONDS)


def prepare(site: Site, stop: Callable[[], None]) -> None:
    """Hash the labels before a job needs them, start the log, and `stop` on SIGINT and SIGTERM."""
    _log.debug("bundle %s", site.bundle)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    _log.setLevel(logging.INFO)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop())
