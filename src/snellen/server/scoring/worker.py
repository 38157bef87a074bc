"""A worker: leases a job, has a child process score it, and stores the outcome."""

from __future__ import annotations

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from msgspec import structs
from sqlalchemy.exc import SQLAlchemyError

from snellen.server.boards import Board
from snellen.server.scoring import jobs
from snellen.server.scoring.pair_tests import PairTests
from snellen.server.scoring.sandbox import score_in_child
from snellen.server.scoring.task import ScoringOutcome, ScoringTask, UploadedFile, our_fault
from snellen.server.site import Site
from snellen.server.store.storage import StoredFile
from snellen.server.store.tables import new_id

_log = logging.getLogger("snellen.server")
_POLL_SECONDS = 0.25
_PAUSE_AFTER_ERROR = 2
_LOOK_SECONDS = 2  # between an idle worker's looks at the closed boards


def task_for(board: Board, files: list[UploadedFile]) -> ScoringTask:
    """Describe the scoring of some files on a board."""
    public = str(board.public) if board.public else None
    truth, config, options = str(board.truth), board.config, dict(board.options)
    policy = (config.retention, config.held_out, config.min_coverage)
    return ScoringTask(board.rules.name, truth, public, options, files, *policy)


class Worker:
    """Scores one job at a time. Any number of them may share a database, on any machines."""

    def __init__(
        self, site: Site, score: Callable[[ScoringTask], ScoringOutcome] | None = None
    ) -> None:
        """`score` takes the place of the child process, for files that the caller made itself."""
        self._site, self._score = site, score
        self._id = new_id()
        self._next_beat = self._next_look = 0.0
        self._pairs = PairTests(site)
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
        self._next_look = 0.0
        while self.work_once():
            pass
        jobs.retire(self._site, self._id)

    def work_once(self) -> bool:
        """Do one job, if there is one."""
        self.beat()
        lease = jobs.claim(self._site)
        if lease is None:
            return self._test_a_pair()
        bundle = self._site.boards[lease.board].bundle_now()
        verdict = self._attempt(lease)
        if verdict.state == "crashed" and self.stopping.is_set():
            jobs.release(self._site, lease, blameless=True)
            return True
        if verdict.log:
            _log.warning("submission %s: %s", lease.submission_id, verdict.log)
        jobs.note_withdrawn(self._site, lease.board, verdict.withdrawn)
        if verdict.state == "crashed" and lease.attempt < self._site.config.limits.attempts:
            jobs.release(self._site, lease)
        elif jobs.finish(self._site, lease, verdict, bundle):
            _log.info("submission %s on %s: %s", lease.submission_id, lease.board, verdict.state)
            if lease.has_scores and verdict.errors:
                codes = ", ".join(error.code for error in verdict.errors)
                _log.warning("submission %s was not scored again: %s", lease.submission_id, codes)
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
        task = structs.replace(
            task_for(self._site.boards[lease.board], self._files(lease.submission_id, lease.files)),
            strict=lease.strict,
            withdrawn=jobs.withdrawn(self._site, lease.board),
            accepted_before=lease.has_scores,
        )
        return self._run(task, limits.scoring_seconds, lease)

    def _test_a_pair(self) -> bool:
        if time.monotonic() < self._next_look:
            return False
        test = next(self._pairs.owed(), None)
        if test is None:
            self._next_look = time.monotonic() + _LOOK_SECONDS
            return False
        if not test.key[2].startswith(test.board.bundle_now()):
            return True  # the labels have changed, and the next look finds the entries stale
        first, second = map(self._files, test.key[:2], test.files)
        task = structs.replace(task_for(test.board, first), rival=(second, test.metric))
        outcome = self._run(task, 2 * self._site.config.limits.scoring_seconds, None)
        if outcome.alike is None and self.stopping.is_set():
            return True
        if outcome.alike is None:
            cause = f"{outcome.errors[0].code} {outcome.log}"
            _log.warning("cannot test submission %s against %s: %s", *test.key[:2], cause)
        self._pairs.store(test, outcome.alike)
        return True

    def _files(self, submission_id: str, stored: list[StoredFile]) -> list[UploadedFile]:
        folder = self._site.storage.folder(submission_id)
        return [UploadedFile(one.name, str(folder / one.name), one.sha256) for one in stored]

    def _run(self, task: ScoringTask, seconds: float, lease: jobs.Lease | None) -> ScoringOutcome:
        if self._score:
            return self._score(task)
        memory = self._site.config.limits.scoring_memory_mib
        return score_in_child(task, seconds, memory, lambda: self._may_go_on(lease))

    def _may_go_on(self, lease: jobs.Lease | None) -> bool:
        try:
            return not self.stopping.is_set() and self.beat(lease)
        except SQLAlchemyError:  # it may be back before the score is ready
            _log.warning("cannot renew a lease: the database does not answer")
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
