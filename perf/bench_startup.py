"""How soon the command line answers."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from measure import SNELLEN, Row, race, report


def rows() -> Iterator[Row]:
    costs = race({"help": [*SNELLEN, "--help"], "bare": [sys.executable, "-c", "pass"]}, 11)
    yield Row("`snellen --help`", "s", costs["help"].wall, "a budget", 0.15, 1)
    yield Row("`snellen --help`", "s", costs["help"].wall, "`python -c pass`", costs["bare"].wall)


if __name__ == "__main__":
    report(rows())
