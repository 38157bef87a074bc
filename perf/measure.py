"""Whole-process timing, and the table that every benchmark script prints.

A script defines ``rows() -> Iterable[Row]`` and ends with ``report(rows())``.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORKLOADS = Path(os.environ.get("SNELLEN_WORKLOADS", HERE / "workloads"))
SNELLEN = [sys.executable, "-m", "snellen"]
REPEATS = int(os.environ.get("SNELLEN_REPEATS", 5))
VERDICTS = (0, 1, 3)  # the exit statuses of pass, fail and unsure

# An installed package has its bytecode, so let every contestant cache its own.
_ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}

Command = Sequence[object]


@dataclass(frozen=True)
class Cost:
    wall: float  # seconds
    cpu: float  # seconds, user and system, with the children that it waited for
    peak: float  # MiB resident, of the largest single process
    out: str


@dataclass(frozen=True)
class Row:
    """One figure beside its peer or baseline. `limit` bounds their ratio."""

    what: str
    unit: str
    ours: float
    baseline: str
    theirs: float
    limit: float | None = None

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    @property
    def within(self) -> bool:
        return self.limit is None or self.ratio <= self.limit


def run(command: Command) -> Cost:
    """Run a command once, and fail if it does. A verdict of any kind is no failure."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        process = subprocess.Popen(words, stdout=out, stderr=err, env=_ENVIRONMENT)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode not in (VERDICTS if "signoff" in words else (0,)):
            raise SystemExit(f"{' '.join(words)} exited {process.returncode}:\n{err.read()}")
        peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Cost(wall, usage.ru_utime + usage.ru_stime, peak, out.read())


def race(commands: Mapping[str, Command], repeats: int = REPEATS) -> dict[str, Cost]:
    """Run the commands in turn, several times over, and give each one's medians."""
    rounds = [{name: run(command) for name, command in commands.items()} for _ in range(repeats)]
    return {
        name: Cost(
            statistics.median(one[name].wall for one in rounds),
            statistics.median(one[name].cpu for one in rounds),
            statistics.median(one[name].peak for one in rounds),
            rounds[-1][name].out,
        )
        for name in commands
    }


def workload(name: str, generator: str, *arguments: object) -> Path:
    """Generate a workload once. ``{}`` among the arguments stands for its folder."""
    folder = WORKLOADS / name
    if not (folder / ".complete").exists():
        folder.mkdir(parents=True, exist_ok=True)
        run([sys.executable, HERE / generator, *(folder if a == "{}" else a for a in arguments)])
        (folder / ".complete").touch()
    return folder


def data() -> Path:
    """The folder of third-party data."""
    if "SNELLEN_DATA" not in os.environ:
        raise SystemExit("This benchmark needs third-party data: set SNELLEN_DATA.")
    return Path(os.environ["SNELLEN_DATA"])


def report(rows: Iterable[Row]) -> None:
    """Print a Markdown table as rows arrive, and exit 1 if one is past its limit."""
    print("| Measure | Snellen | Beside | Its figure | Ratio | Limit |")
    print("|---|--:|---|--:|--:|--:|")
    within = True
    for row in rows:
        ours, theirs = (f"{_figure(value)} {row.unit}".strip() for value in (row.ours, row.theirs))
        limit = "" if row.limit is None else f"{row.limit:g}" + ("" if row.within else ", missed")
        cells = (row.what, ours, row.baseline, theirs, f"{row.ratio:.2f}", limit)
        print(f"| {' | '.join(cells)} |", flush=True)
        within &= row.within
    sys.exit(not within)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
