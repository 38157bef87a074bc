"""COCO scoring beside pycocotools and the two Rust evaluators, and how it grows with the data."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import median

from measure import HERE, REPEATS, SNELLEN, Command, Cost, Row, race, report, run, workload

RUST_PEERS = ("hotcoco", "ultrafast-pycocotools")
MEASURES = (("wall", "wall time", "s"), ("cpu", "CPU time", "s"), ("peak", "peak memory", "MiB"))


def score(folder: Path, *options: str) -> Command:
    files = (folder / "instances.json", folder / "results.json")
    return [*SNELLEN, "score", "coco", *files, *options, "--json"]


def peer(name: str, folder: Path, iou_type: str) -> Command:
    files = (folder / "instances.json", folder / "results.json")
    return [sys.executable, HERE / "coco_peer.py", name, *files, iou_type]


def beside_peers(what: str, folder: Path, iou_type: str, limits: dict[str, float]) -> Iterator[Row]:
    commands = {name: peer(name, folder, iou_type) for name in RUST_PEERS}
    costs = race({"snellen": score(folder, "--iou-type", iou_type)} | commands)
    ours = costs.pop("snellen")
    for field, title, unit in MEASURES:
        best = min(costs, key=lambda name: getattr(costs[name], field))
        for name, cost in costs.items():
            limit = limits.get(field) if name == best else None
            yield Row(
                f"{what}, {title}", unit, getattr(ours, field), name, getattr(cost, field), limit
            )
    costs["pycocotools"] = original = run(peer("pycocotools", folder, iou_type))
    for name, cost in costs.items():
        check_agreement(ours, name, cost)
    yield Row(f"{what}, wall time", "s", ours.wall, "pycocotools (one run)", original.wall)
    yield Row(f"{what}, peak memory", "MiB", ours.peak, "pycocotools (one run)", original.peak)


def check_agreement(ours: Cost, name: str, theirs: Cost) -> None:
    ap, expected = json.loads(ours.out)["metrics"]["AP"], float(theirs.out.split()[-1])
    if abs(ap - expected) > 1e-12:
        raise SystemExit(f"Snellen gives AP {ap}, but {name} gives {expected}")


def loop_rows(folder: Path) -> Iterator[Row]:
    """Each contestant times itself, from its first update to its metrics."""
    forms = {"matrices": "(n, 7) arrays", "targets": "outputs and targets"}
    seconds: dict[str, list[float]] = {name: [] for name in ("hotcoco", *forms)}
    scores = []
    for _, name in product(range(REPEATS), seconds):
        out = run([sys.executable, HERE / "loop_contestant.py", name, folder]).out
        timed = json.loads(out.splitlines()[-1])
        seconds[name].append(timed["seconds"])
        scores.append(timed["AP"])
    if max(scores) - min(scores) > 1e-12:
        raise SystemExit(f"The evaluators disagree on AP: {sorted(set(scores))}")
    for name, form in forms.items():
        what = f"`Evaluator` on batches of {form}, first update to result"
        ours, theirs = median(seconds[name]), median(seconds["hotcoco"])
        # hotcoco takes only matrices, and is not charged for converting outputs and targets.
        limit = 1 if name == "matrices" else None
        yield Row(what, "s", ours, "hotcoco's StreamingEval", theirs, limit)


def rows() -> Iterator[Row]:
    boxes = workload("coco", "make_coco_workload.py", "{}")
    yield from beside_peers("COCO boxes", boxes, "bbox", {"wall": 0.9, "cpu": 1.3, "peak": 2})
    masks = workload("coco-masks", "make_coco_workload.py", "{}", "--masks")
    yield from beside_peers("COCO masks", masks, "segm", {"wall": 1})
    yield from loop_rows(boxes)


def growth_rows() -> Iterator[Row]:
    once = workload("coco", "make_coco_workload.py", "{}")
    tenfold = workload("coco-x10", "make_coco_workload.py", "{}", "--scale", 10)
    crowded = workload("coco-crowded", "make_crowded_workload.py", "{}")
    uncapped = ("--max-dets", "10000")
    commands = {
        "once": score(once),
        "tenfold": score(tenfold),
        "crowded": score(crowded, *uncapped),
    }
    costs = race(commands, repeats=3)
    large, dense = costs["tenfold"], costs["crowded"]
    yield Row("COCO ×10, wall time", "s", large.wall, "the plain workload", costs["once"].wall, 12)
    yield Row("COCO ×10, peak memory", "MiB", large.peak, "a budget of 2 GB", 2e9 / 2**20, 1)
    what = "COCO, one image of 5,000 objects and 10,000 detections, no cap"
    yield Row(what, "s", dense.wall, "a budget", 10, 1)


if __name__ == "__main__":
    report(growth_rows() if "--growth" in sys.argv else rows())
