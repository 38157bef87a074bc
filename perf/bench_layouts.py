"""YOLO's many small files beside the same data as COCO JSON, and polygons of many parts."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import SNELLEN, Command, Row, race, report, workload


def score(*arguments: object) -> Command:
    return [*SNELLEN, "score", "coco", *map(str, arguments), "--json"]


def speckled(folder: Path, parts: int) -> Command:
    """Score a truth of one mask, which is made of so many small triangles."""
    corners = [(4 * (part % 500), 4 * (part // 500)) for part in range(parts)]
    mask = [[x, y, x + 3, y, x, y + 3] for x, y in corners]
    truth = {
        "images": [{"id": 1, "width": 2000, "height": 2000}],
        "annotations": [{"image_id": 1, "category_id": 1, "segmentation": mask}],
    }
    (folder / f"{parts}.json").write_text(json.dumps(truth))
    (folder / "none.json").write_text("[]")
    return score(folder / f"{parts}.json", folder / "none.json", "--iou-type", "segm")


def rows() -> Iterator[Row]:
    coco = workload("coco", "make_coco_workload.py", "{}")
    folder = workload("yolo", "make_yolo_workload.py", coco, "{}")
    costs = race(
        {
            "yolo": score(folder / "data", folder / "predictions"),
            "json": score(folder / "instances.json", folder / "results.json"),
        }
    )
    ours, theirs = costs["yolo"], costs["json"]
    first, second = (json.loads(cost.out)["metrics"]["AP"] for cost in (ours, theirs))
    if abs(first - second) > 1e-4:  # the two forms round their boxes differently
        raise SystemExit(f"The YOLO files give AP {first}, but the JSON gives {second}")
    what, baseline = "5,000 YOLO label files and 5,000 prediction files", "the same as COCO JSON"
    yield Row(f"{what}, wall time", "s", ours.wall, baseline, theirs.wall, 3)
    yield Row(f"{what}, CPU time", "s", ours.cpu, baseline, theirs.cpu)

    with tempfile.TemporaryDirectory() as scratch:
        sizes = {"few": 50_000, "many": 200_000}
        costs = race({name: speckled(Path(scratch), parts) for name, parts in sizes.items()}, 3)
    many, few = costs["many"].cpu, costs["few"].cpu
    yield Row("A mask of 200,000 polygons, CPU time", "s", many, "one of 50,000", few, 5)


if __name__ == "__main__":
    report(rows())
