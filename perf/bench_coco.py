"""COCO scoring beside pycocotools and the two Rust evaluators, and how it grows with the data."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from measure import HERE, SNELLEN, Command, Cost, Row, race, report, run, workload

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


def rows() -> Iterator[Row]:
    boxes = workload("coco", "make_coco_workload.py", "{}")
    yield from beside_peers("COCO boxes", boxes, "bbox", {"wall": 1, "cpu": 1.3, "peak": 2})
    masks = workload("coco-masks", "make_coco_workload.py", "{}", "--masks")
    yield from beside_peers("COCO masks", masks, "segm", {"wall": 2})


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
