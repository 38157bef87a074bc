"""Write the synthetic COCO workload again as YOLO files, and those once more as COCO JSON.

Usage: make_yolo_workload.py COCO_WORKLOAD OUT. The JSON holds the same boxes and nothing else,
so it has no polygons to skip. The images are blank JPEGs.
"""

from __future__ import annotations

import io
import json
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path

from PIL import Image


@cache
def blank(width: int, height: int) -> bytes:
    stream = io.BytesIO()
    Image.new("L", (width, height)).save(stream, "JPEG")
    return stream.getvalue()


def main(source: Path, out: Path) -> None:
    truth = json.loads((source / "instances.json").read_text())
    images = {one["id"]: one for one in truth["images"]}
    index = {one["id"]: place for place, one in enumerate(truth["categories"])}
    given = {
        "data/labels/val": [one for one in truth["annotations"] if not one["iscrowd"]],
        "predictions": json.loads((source / "results.json").read_text()),
    }
    plain = defaultdict(list)
    for folder, records in given.items():
        lines = defaultdict(list)
        for one in records:
            width, height = (images[one["image_id"]][side] for side in ("width", "height"))
            x, y, w, h = one["bbox"]
            numbers = [(x + w / 2) / width, (y + h / 2) / height, w / width, h / height]
            cells = [f"{number:g}" for number in numbers + [one.get("score")] * ("score" in one)]
            lines[one["image_id"]].append(f"{index[one['category_id']]} {' '.join(cells)}\n")
            record = {key: one[key] for key in ("image_id", "category_id")}
            record["bbox"] = [round(side, 3) for side in one["bbox"]]
            plain[folder].append(record | ({"score": float(cells[4])} if "score" in one else {}))
        (out / folder).mkdir(parents=True, exist_ok=True)
        for key in images:
            (out / folder / f"{key:012}.txt").write_text("".join(lines[key]))
    (out / "data/images/val").mkdir(parents=True, exist_ok=True)
    for key, one in images.items():
        (out / f"data/images/val/{key:012}.jpg").write_bytes(blank(one["width"], one["height"]))
    names = json.dumps([one["name"] for one in truth["categories"]])
    (out / "data/data.yaml").write_text(f"val: images/val\nnames: {names}\n")
    (out / "instances.json").write_text(
        json.dumps(truth | {"annotations": plain["data/labels/val"]})
    )
    (out / "results.json").write_text(json.dumps(plain["predictions"]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
