"""The boards' dates, which follow the config file while a server runs."""

from __future__ import annotations

import logging
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from snellen.core.errors import InputError
from snellen.server.config import Config, read_config


class Calendar:
    """When each board opens and closes. A date that is edited in the file acts at once.

    A file that is being saved may be cut short, so a date that has gone from it stays in force
    until the next start.
    """

    def __init__(self, path: Path, config: Config) -> None:
        self._path, self._stamp = path.resolve(), (0, 0)
        self._dates = {board.id: (board.opens, board.closes) for board in config.boards}

    def of(self, board_id: str) -> tuple[datetime | None, datetime | None]:
        """A board's `opens` and `closes`."""
        with suppress(OSError):  # some editors take the file away for a moment
            about = self._path.stat()
            if (stamp := (about.st_mtime_ns, about.st_size)) != self._stamp:
                self._read()
                self._stamp = stamp
        return self._dates[board_id]

    def _read(self) -> None:
        try:
            boards = read_config(self._path).boards
        except InputError as error:
            logging.getLogger("snellen.server").warning("the dates stay as they were: %s", error)
            return
        for board in boards:
            opens, closes = self._dates.get(board.id, (None, None))
            self._dates[board.id] = board.opens or opens, board.closes or closes
