#!/usr/bin/env python3
"""Generate LVIS ground truth and detections with the shape of its 5,000-image minival.

At scale 1: 5,000 images, 1,203 long-tailed classes, about 50,000 boxes of three classes an image,
and 300 detections an image. Each image lists the classes known to be absent, and those that are
not labelled exhaustively. Writes instances.json and results.json.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from make_coco_workload import HEIGHT, WIDTH, outline, random_boxes

DETECTIONS = 300
FREQUENCY = "f" * 405 + "c" * 461 + "r" * 337
CLASSES = len(FREQUENCY)
CLASS_SHARE = 1 / (np.arange(CLASSES) + 10.0) ** 1.1
CLASS_SHARE /= CLASS_SHARE.sum()


def detect(
    rng: np.random.Generator, boxes: np.ndarray, labels: np.ndarray, present: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Jittered and sometimes mislabelled copies of the truth, then background.

    A quarter of the background has a class that is `present`, as a real detector's does.
    """
    source = np.repeat(np.arange(len(boxes)), rng.poisson(3, len(boxes)))[:DETECTIONS]
    spread = rng.exponential(0.12, len(source))
    sides = np.tile(boxes[source, 2:], 2)
    near = boxes[source] + rng.normal(size=(len(source), 4)) * spread[:, None] * sides
    near[:, 2:] = np.maximum(near[:, 2:], 1)
    rest = DETECTIONS - len(source)
    own = np.concatenate([labels[source], rng.choice(present, rest)])
    confused = rng.random(DETECTIONS) < np.repeat([0.3, 0.75], [len(source), rest])
    near_scores = np.exp(-9 * spread) * rng.beta(2, 2, len(source))
    scores = np.concatenate([near_scores, rng.beta(1, 18, rest)]) * np.where(confused, 0.5, 1)
    return (
        np.vstack([near, random_boxes(rng, rest)]).astype(np.float32),
        np.where(confused, rng.choice(CLASSES, DETECTIONS, p=CLASS_SHARE), own),
        scores.astype(np.float32),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=0, help="seed of the ground truth")
    parser.add_argument("--model-seed", type=int, default=0, help="seed of the detections")
    args = parser.parse_args()

    truth_rng = np.random.default_rng([args.seed, 0])
    model_rng = np.random.default_rng([args.model_seed, 1])
    images, annotations, results = [], [], []
    for index in range(round(5000 * args.scale)):
        image_id = 139 + 116 * index
        count = truth_rng.negative_binomial(1.1, 0.1)
        present = truth_rng.choice(CLASSES, 4, p=CLASS_SHARE)
        boxes, labels = random_boxes(truth_rng, count).round(2), truth_rng.choice(present, count)
        absent = np.setdiff1d(truth_rng.choice(CLASSES, 9), labels)
        partial = np.unique(labels)
        images.append(
            {
                "id": image_id,
                "coco_url": f"val2017/{image_id:012}.jpg",
                "width": WIDTH,
                "height": HEIGHT,
                "neg_category_ids": (absent + 1).tolist(),
                "not_exhaustive_category_ids": (
                    partial[truth_rng.random(len(partial)) < 0.1] + 1
                ).tolist(),
            }
        )
        for box, label in zip(boxes, labels, strict=True):
            annotations.append(
                {
                    "segmentation": [outline(box)],
                    "area": float(box[2] * box[3] * np.pi / 4),
                    "image_id": image_id,
                    "bbox": box.tolist(),
                    "category_id": int(label) + 1,
                    "id": len(annotations) + 1,
                }
            )
        found = (column.tolist() for column in detect(model_rng, boxes, labels, present))
        results += [
            {"image_id": image_id, "category_id": label + 1, "bbox": box, "score": score}
            for box, label, score in zip(*found, strict=True)
        ]

    categories = [
        {"id": label + 1, "name": f"class {label + 1}", "frequency": frequency}
        for label, frequency in enumerate(FREQUENCY)
    ]
    truth = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "instances.json").write_text(json.dumps(truth))
    (args.out / "results.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main()
