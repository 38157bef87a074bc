"""Feed one evaluator a workload in batches: ``loop_contestant.py CONTESTANT FOLDER``.

The batches are made beforehand, in the form that the contestant takes. It prints the seconds from
the first update to the metrics, and the AP.
"""

import json
import sys
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

BATCH = 16  # images


def load(folder):
    """The truth, and for each image its record, its annotations and an (n, 7) matrix."""
    truth, results = (
        msgspec.json.decode((folder / name).read_bytes())
        for name in ("instances.json", "results.json")
    )
    objects, found = defaultdict(list), defaultdict(list)
    for one in truth["annotations"]:
        objects[one["image_id"]].append({k: v for k, v in one.items() if k != "segmentation"})
    for one in results:
        found[one["image_id"]].append(
            [one["image_id"], *one["bbox"], one["score"], one["category_id"]]
        )
    images = [
        (image, objects[image["id"]], np.reshape(found[image["id"]], (-1, 7)))
        for image in truth["images"]
    ]
    return truth, [images[start : start + BATCH] for start in range(0, len(images), BATCH)]


def matrix(batch):
    return np.concatenate([rows for _, _, rows in batch])


def dicts(batch):
    """Outputs and targets, as torchvision and torchmetrics have them."""
    outputs, targets = [], []
    for image, objects, rows in batch:
        labels = rows[:, 6].astype(np.int64)
        outputs.append(
            {"boxes": corners(rows[:, 1:5]), "scores": rows[:, 5].copy(), "labels": labels}
        )
        keys = {"labels": "category_id", "area": "area", "iscrowd": "iscrowd"}
        target = {name: np.array([one[key] for one in objects]) for name, key in keys.items()}
        boxes = corners(np.reshape([one["bbox"] for one in objects], (-1, 4)))
        targets.append(target | {"boxes": boxes, "image_id": image["id"]})
    return outputs, targets


def corners(boxes):
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def hotcoco(truth, batches):
    from hotcoco import StreamingEval

    def finish():
        evaluation = evaluator.finalize()
        evaluation.accumulate()
        evaluation.summarize()
        return evaluation.stats[0]

    evaluator = StreamingEval(truth["categories"])
    arguments = [
        ([one[0] for one in batch], [row for one in batch for row in one[1]], matrix(batch))
        for batch in batches
    ]
    return evaluator, arguments, finish


def snellen(truth, batches, *, targets):
    from snellen import Evaluator

    evaluator = Evaluator("coco") if targets else Evaluator("coco", truth)
    arguments = [dicts(batch) if targets else (matrix(batch),) for batch in batches]
    return evaluator, arguments, lambda: evaluator.result().metrics["AP"]


CONTESTANTS = {
    "hotcoco": hotcoco,
    "matrices": partial(snellen, targets=False),
    "targets": partial(snellen, targets=True),
}

if __name__ == "__main__":
    evaluator, arguments, finish = CONTESTANTS[sys.argv[1]](*load(Path(sys.argv[2])))
    start = time.perf_counter()
    for batch in arguments:
        evaluator.update(*batch)
    ap = float(finish())
    print(json.dumps({"seconds": time.perf_counter() - start, "AP": ap}))
