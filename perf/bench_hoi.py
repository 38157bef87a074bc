"""HICO-DET and V-COCO at full size, beside a process that only unpickles the predictions.

With --growth, at ten times that size instead, which needs several GB of memory.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path

from measure import REPEATS, SNELLEN, Command, Row, data, race, report, workload

UNPICKLE = [sys.executable, "-c", "import pickle, sys; pickle.load(open(sys.argv[1], 'rb'))"]
TITLES = {"hicodet": "HICO-DET", "vcoco": "V-COCO"}
LIMITS = {"hicodet": {"score": 1.25, "diagnose": 2}, "vcoco": {"score": 2.5, "diagnose": 4}}
MEMORY_LIMIT = 1.5
GROWTH_LIMIT = 12


def inputs(benchmark: str, scale: int = 1) -> tuple[Path, Path]:
    """The truth and the predictions of a workload."""
    arguments: list[object] = [benchmark, "{}"]
    if benchmark == "hicodet":
        arguments += ["--annotations", data() / "hoi" / "hicodet_instances_test2015.json.gz"]
    folder = workload(benchmark, "make_hoi_workload.py", *arguments)
    if scale > 1:
        name = f"{benchmark}-x{scale}"
        folder = workload(name, "make_hoi_repeats.py", benchmark, folder, "{}", "--times", scale)
    if benchmark == "hicodet":
        return folder / "test_hico.json", folder / "preds_all.pkl"
    return folder / "vcoco_test.json", folder / "detections.pkl"


def command(verb: str, benchmark: str, scale: int = 1) -> Command:
    return [*SNELLEN, verb, benchmark, *inputs(benchmark, scale)]


def rows() -> Iterator[Row]:
    for benchmark, limits in LIMITS.items():
        commands = {verb: command(verb, benchmark) for verb in limits}
        costs = race({"baseline": [*UNPICKLE, inputs(benchmark)[1]], **commands})
        base = costs["baseline"]
        for verb, limit in limits.items():
            what, cost = f"{TITLES[benchmark]} {verb}", costs[verb]
            yield Row(f"{what}, time", "s", cost.wall, "pickle.load", base.wall, limit)
            yield Row(f"{what}, memory", "MiB", cost.peak, "pickle.load", base.peak, MEMORY_LIMIT)


def growth_rows() -> Iterator[Row]:
    for benchmark, limits in LIMITS.items():
        for verb in limits:
            costs = race({str(n): command(verb, benchmark, n) for n in (1, 10)}, min(REPEATS, 3))
            what = f"{TITLES[benchmark]} {verb} at ten times the size, time"
            yield Row(what, "s", costs["10"].wall, "full size", costs["1"].wall, GROWTH_LIMIT)
            if benchmark == "vcoco":
                what = f"V-COCO {verb} at ten times the size, memory"
                yield Row(what, "MiB", costs["10"].peak, "a budget of 3 GB", 3e9 / 2**20, 1)


if __name__ == "__main__":
    report(growth_rows() if "--growth" in sys.argv else rows())
