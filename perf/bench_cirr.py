"""CIRR: the time to score one file, and the memory to rank a million images."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path

from measure import SNELLEN, Row, data, race, report, run, workload

BUDGET_SECONDS = 0.4
IMPORTS = [sys.executable, "-c", "import numpy, click"]
MILLION = 1_000_000


def _verify(name: str, printed: str, expected: Mapping[str, float]) -> None:
    for metric, value in json.loads(printed)["metrics"].items():
        if abs(value - expected[metric]) > 1e-6:
            raise SystemExit(f"{name}: {metric} is {value}, not {expected[metric]}")


def rows() -> Iterator[Row]:
    root = data() / "cirr"
    folder = workload("cirr", "make_cirr_workload.py", "--data", root, "--out", "{}")
    expected = json.loads((root / "expected" / "val_workload.json").read_text())
    files = {
        "val_medium_recall.json": expected["submissions"]["medium"],
        "val_medium_recall_subset.json": expected["submissions"]["medium"],
        "val_embeddings.npz": expected["embeddings"],
    }
    score = [*SNELLEN, "score", "cirr", root, "--split", "val", "--json"]
    costs = race({name: [*score, folder / name] for name in files} | {"imports": IMPORTS})
    imports = costs.pop("imports").wall
    for name, cost in costs.items():
        _verify(name, cost.out, files[name]["hard"])
        yield Row(f"CIRR, score {name}", "s", cost.wall, "the budget", BUDGET_SECONDS, 1)
        yield Row(f"CIRR, score {name}", "s", cost.wall, "importing NumPy and click", imports)


def _gallery(images: int) -> Path:
    return workload(f"cirr-{images}", "make_cirr_gallery.py", "--images", images, "--out", "{}")


def growth_rows() -> Iterator[Row]:
    costs = {}
    for images in (MILLION // 10, MILLION):
        folder = _gallery(images)
        costs[images] = run([*SNELLEN, "cirr", "rank", folder, folder / "model.npz", "-o", folder])
        lists = [folder / f"model_{metric}.json" for metric in ("recall", "recall_subset")]
        scored = run([*SNELLEN, "score", "cirr", folder, *lists, "--json"])
        if json.loads(scored.out)["metrics"]["average"] != 100:
            raise SystemExit(f"a planted target was missed among {images:,} images")
    tenth, whole = costs.values()
    stored = (_gallery(MILLION) / "model.npz").stat().st_size / 2**20
    what = "CIRR, rank 1,000,000 images for 4,000 queries"
    yield Row(f"{what}: peak memory", "MiB", whole.peak, "the embeddings file", stored, 0.5)
    yield Row(what, "s", whole.wall, "100,000 images", tenth.wall, 12)


if __name__ == "__main__":
    report(chain(rows(), growth_rows()))
