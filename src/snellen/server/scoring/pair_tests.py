"""The paired tests between neighbours in a final ranking, which workers run when they are idle.

No evidence is stored, so each test scores both uploads again. Only its yes or no is kept. A test
gives the same answer whoever runs it, so it needs no lease: at worst two workers do one twice.
"""

from __future__ import annotations

import random
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from sqlalchemy import delete
from sqlalchemy.exc import IntegrityError

from snellen.server.boards import Board
from snellen.server.rules.contest import life_of
from snellen.server.site import Site
from snellen.server.store.storage import StoredFile
from snellen.server.store.tables import PairTest, SubmissionRow
from snellen.server.views.entries import Leaderboard
from snellen.server.views.standings import PairKey


@dataclass(frozen=True, slots=True)
class OwedTest:
    """Two neighbours, their uploads, and the metric to test."""

    board: Board
    key: PairKey
    files: list[list[StoredFile]]
    metric: str


class PairTests:
    """Finds the tests that are owed, and stores their outcomes."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._finals = {
            name: Leaderboard(site, site.boards[name], only_final=True)
            for name in site.queued_boards
        }

    def owed(self) -> Iterator[OwedTest]:
        """One test for each board that lacks any. Closings that are due are recorded on the way."""
        for name, finals in self._finals.items():
            board = self._site.boards[name]
            if life_of(self._site, board).is_over and (standings := finals.standings()).untested:
                key = random.choice(standings.untested)  # so that workers seldom meet
                with self._site.database.read() as session:
                    stored = [session.get_one(SubmissionRow, one).files for one in key[:2]]
                files = [msgspec.json.decode(one, type=list[StoredFile]) for one in stored]
                yield OwedTest(board, key, files, standings.ranked_by or "")

    def store(self, test: OwedTest, alike: bool | None) -> None:
        """Keep an outcome; None is a failure."""
        first, second, basis = test.key
        row = PairTest(first=first, second=second, basis=basis, board=test.board.id, alike=alike)
        with suppress(IntegrityError), self._site.database.write() as session:
            session.add(row)


def forget_tests(site: Site, boards: Collection[str]) -> None:
    """Have some boards' tests run again, as their entries are."""
    with site.database.write() as session:
        session.execute(delete(PairTest).where(PairTest.board.in_(boards)))
