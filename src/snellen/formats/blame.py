"""Naming the records behind faults that were found on whole columns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import Faults


@dataclass(frozen=True, slots=True)
class Blame:
    """Reports faults that were found on whole columns against the records that they came from."""

    source: str
    label: Callable[[int], str]  # from a row to "record 12" or "line 3"
    faults: Faults

    def add(
        self, bad: NDArray[np.bool_], problem: Callable[[int], str] | str, fix: str, code: str
    ) -> bool:
        """Report the marked rows, and say whether there were any."""
        if not bad.any():
            return False
        rows = np.flatnonzero(bad)
        named = rows[:4].tolist()
        for row in named:
            count = 1 + (len(rows) - len(named)) * (row == named[-1])
            text = problem if isinstance(problem, str) else problem(row)
            self.faults.add(self.source, self.label(row), text, fix, code=code, count=count)
        return True

    def within(self, keep: NDArray[np.bool_]) -> Blame:
        """The same for the marked rows alone, which it still names by their places among all."""
        return replace(self, label=lambda row: self.label(int(np.flatnonzero(keep)[row])))
