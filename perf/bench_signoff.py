"""A sign-off of two runs of 500,000 detections, beside one scoring."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from measure import REPEATS, SNELLEN, Row, race, report, run, workload


def quantise(results: Path, copy: Path) -> None:
    """Disturb boxes, scores and a few classes as quantisation does, so that most still pair."""
    import numpy as np

    dice, detections = np.random.default_rng(0), json.loads(results.read_text())
    for one, noise in zip(detections, dice.normal(size=(len(detections), 6)).tolist(), strict=True):
        sides = one["bbox"][2:] * 2
        moved = zip(one["bbox"], sides, noise, strict=False)
        one["bbox"] = [round(abs(value + 0.01 * side * step), 2) for value, side, step in moved]
        one["score"] = round(min(one["score"] * (1 + 0.01 * noise[4]), 1), 5)
        one["category_id"] = 1 if noise[5] > 3.2 else one["category_id"]
    copy.write_text(json.dumps(detections))


def rows() -> Iterator[Row]:
    folder = workload("coco", "make_coco_workload.py", "{}")
    truth, base, new = (folder / f"{name}.json" for name in ("instances", "results", "quantised"))
    if not new.exists():  # in another process, whose memory no contestant inherits
        run([sys.executable, __file__, base, new])
    signoff = [*SNELLEN, "signoff", base, new]
    commands = {
        "score": [*SNELLEN, "score", "coco", truth, base],
        "with labels": [*signoff, "--truth", truth],
        "without labels": signoff,
    }
    costs = race(commands, min(REPEATS, 3))
    plain = costs.pop("score")
    for name, cost in costs.items():
        yield Row(f"`signoff` {name}", "s", cost.wall, "one scoring", plain.wall, 25)
        yield Row(f"`signoff` {name}, peak memory", "MiB", cost.peak, "one scoring", plain.peak)


if __name__ == "__main__":
    quantise(*map(Path, sys.argv[1:])) if sys.argv[1:] else report(rows())
