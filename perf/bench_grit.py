"""GRIT: the time and memory to score a synthetic set a quarter the size of the real one."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from measure import HERE, REPEATS, SNELLEN, Row, race, report, workload

BUDGET_MIB = 750 * 10**6 / 2**20
OFFICIAL = HERE.parent / "tests" / "cases" / "grit" / "workload.json"

# The work that no scorer can avoid: decoding every true and predicted normal map.
DECODE = """
import io, pathlib, sys, zipfile
from PIL import Image
root = pathlib.Path(sys.argv[1])
for path in root.glob("normals/**/*.png"):
    Image.open(path).load()
with zipfile.ZipFile(root / "ablation.zip") as archive:
    for name in archive.namelist():
        if name.endswith(".png"):
            Image.open(io.BytesIO(archive.read(name))).load()
"""


def _parity(printed: str, samples: Path) -> Iterator[Row]:
    """Normal scores may differ where rounding picks a rotation. Nothing else may."""
    official, metrics = json.loads(OFFICIAL.read_text()), json.loads(printed)["metrics"]
    if metrics.keys() != official["metrics"].keys():
        raise SystemExit("the metrics' names differ from the official ones")
    for name, value in official["metrics"].items():
        loose = not name.endswith(".cnt") and {"sn", "all", "overall"} & set(name.split("."))
        if abs(metrics[name] - value) > (0.5 if loose else 0.00011):
            raise SystemExit(f"{name} is {metrics[name]}, not {value}")
    gap = abs(metrics["overall.mean"] - official["metrics"]["overall.mean"])
    yield Row("GRIT, overall: distance from the official", "points", gap, "the tolerance", 0.05, 1)
    scores = {row["id"]: row["score"] for row in map(json.loads, samples.read_text().splitlines())}
    normals = official["per_sample_normal"]
    other = sum(abs(scores[f"normal/{key}"] - score) > 1e-9 for key, score in normals.items())
    yield Row("GRIT, normal maps with another score", "", other, "all maps", len(normals), 0.03)


def rows() -> Iterator[Row]:
    folder = workload("grit", "make_grit_workload.py", "{}", "--scale", 0.25)
    samples = folder / "rows.jsonl"
    score = [*SNELLEN, "score", "grit", folder, folder / "ablation.zip", "--json"]
    commands = {
        "ours": [*score, "--samples", samples],
        "png": [sys.executable, "-c", DECODE, folder],
    }
    ours, png = race(commands, min(REPEATS, 3)).values()
    yield from _parity(ours.out, samples)
    yield Row("GRIT, score", "s", ours.wall, "decoding its PNG files on one thread", png.wall, 2)
    yield Row("GRIT, score: CPU time", "s", ours.cpu, "decoding its PNG files", png.cpu)
    yield Row("GRIT, score: peak memory", "MiB", ours.peak, "the budget", BUDGET_MIB, 1)


if __name__ == "__main__":
    report(rows())
