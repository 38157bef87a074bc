"""How well `diagnose --suspects` finds labels that were spoilt on purpose, beside cleanlab.

Each seed removes or relabels 20 of the labels of 50 COCO images, at random. The detections are
DETR's. Both tools rank the images, and a ranking is judged by how it places the spoilt ones.
"""

from __future__ import annotations

import csv
import gzip
import json
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np
from measure import Row, data, report

import snellen

SEEDS = range(100, 120)
SPOILT, FIRST = 20, 40
WELL_SCORE, WELL_IOU = 0.9, 0.75  # a label that the model "detects well" has such a detection


def load(path: Path):
    return json.loads(gzip.decompress(path.read_bytes()))


def corners(box: list[float]) -> list[float]:
    return [box[0], box[1], box[0] + box[2], box[1] + box[3]]


def iou(a: list[float], b: list[float]) -> float:
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def spoil(truth: dict, seed: int) -> tuple[dict, list[dict]]:
    """Give the spoilt truth, and the chosen labels as they were."""
    chance, classes = Random(seed), [one["id"] for one in truth["categories"]]
    chosen = chance.sample([one for one in truth["annotations"] if not one["iscrowd"]], SPOILT)
    kept = [one for one in truth["annotations"] if one not in chosen]
    for one in chosen:
        if chance.random() < 0.5:
            others = [key for key in classes if key != one["category_id"]]
            kept.append(one | {"category_id": chance.choice(others)})
    return truth | {"annotations": kept}, chosen


def suspects(truth: dict, results: list[dict]) -> list[dict]:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder) / "suspects.csv"
        snellen.diagnose("coco", truth, results, suspects=path)
        return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def detected_well(label: dict, results: list[dict]) -> bool:
    return any(
        (one["image_id"], one["category_id"]) == (label["image_id"], label["category_id"])
        and one["score"] >= WELL_SCORE
        and iou(corners(one["bbox"]), corners(label["bbox"])) >= WELL_IOU
        for one in results
    )


def names(row: dict, label: dict) -> bool:
    """Whether a suspect is this label: by its id, or by its box where the label was removed."""
    if row["kind"] != "missing":
        return row["annotation_id"] == str(label["id"])
    box = [float(row[side]) for side in ("x1", "y1", "x2", "y2")]
    return row["image_id"] == str(label["image_id"]) and iou(box, corners(label["bbox"])) >= 0.5


def cleanlab_suspicion(truth: dict, results: list[dict]) -> np.ndarray:
    from cleanlab.object_detection.rank import get_label_quality_scores

    place = {one["id"]: number for number, one in enumerate(truth["categories"])}
    labels, predictions = [], []
    for image in truth["images"]:
        own = [x for x in truth["annotations"] if x["image_id"] == image["id"] and not x["iscrowd"]]
        boxes = np.array([corners(one["bbox"]) for one in own], np.float32).reshape(-1, 4)
        classes = np.array([place[one["category_id"]] for one in own], int)
        labels.append({"bboxes": boxes, "labels": classes})
        found = [one for one in results if one["image_id"] == image["id"]]
        by_class = np.empty(len(place), object)
        for key, number in place.items():
            rows = [[*corners(x["bbox"]), x["score"]] for x in found if x["category_id"] == key]
            by_class[number] = np.array(rows, np.float32).reshape(-1, 5)
        predictions.append(by_class)
    return -get_label_quality_scores(labels, predictions, verbose=False)


def judge(suspicion: np.ndarray, spoilt: np.ndarray) -> tuple[float, float]:
    """The spoilt images' mean rank, and the precision at each of them, averaged."""
    at_least = (suspicion[None] >= suspicion[spoilt, None]).sum(axis=1)
    above = (suspicion[None] > suspicion[spoilt, None]).sum(axis=1)
    right = (suspicion[None, spoilt] >= suspicion[spoilt, None]).sum(axis=1)
    return ((above + 1 + at_least) / 2).mean(), (right / at_least).mean()


def trial(truth: dict, results: list[dict], seed: int) -> tuple[float, ...]:
    changed, chosen = spoil(truth, seed)
    rows = suspects(changed, results)
    well = [one for one in chosen if detected_well(one, results)]
    caught = sum(any(names(row, one) for row in rows[:FIRST]) for one in well)
    ids = [one["id"] for one in truth["images"]]
    first = {row["image_id"]: float(row["score"]) for row in reversed(rows)}
    ours = np.array([first.get(str(key), 0) for key in ids])
    spoilt = np.isin(ids, [one["image_id"] for one in chosen])
    theirs = cleanlab_suspicion(changed, results)
    return caught, len(well), *judge(ours, spoilt), *judge(theirs, spoilt)


def rows() -> Iterator[Row]:
    folder = data() / "coco" / "val2017_50"
    truth, results = load(folder / "instances.json.gz"), load(folder / "results/detr_torch.json.gz")
    trials = np.array([trial(truth, results, seed) for seed in SEEDS])
    caught, well, rank, precision, their_rank, their_precision = trials.mean(axis=0)
    what = f"Suspects: well-detected spoilt labels not in the first {FIRST}"
    yield Row(f"{what}, all seeds", "%", 100 * (1 - caught / well), "a budget", 50, 1)
    worst = (trials[:, 0] / trials[:, 1]).min()
    yield Row(f"{what}, worst seed", "%", 100 * (1 - worst), "a budget", 50, 1)
    yield Row("Suspects: mean rank of the spoilt images", "", rank, "cleanlab", their_rank, 1)
    what = "Suspects: 1 − average precision of the images' ranking"
    yield Row(what, "", 1 - precision, "cleanlab", 1 - their_precision, 1)


if __name__ == "__main__":
    report(rows())
