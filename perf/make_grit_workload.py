#!/usr/bin/env python3
"""Generate a synthetic GRIT ground truth and a matching submission zip.

    python make_grit_workload.py OUT --scale 0.2

writes OUT/samples/<subset>/<task>.json, OUT/normals/, OUT/lemma2groups.json and
OUT/<subset>.zip, and prints a digest of their content (JSON text and raw pixels, so
it does not depend on the PNG or zip compressor). --scale 1 is about the size of the
real ablation set. Needs numpy and Pillow. Only numpy's frozen RandomState stream and
element-wise arithmetic are used, so a seed gives the same content on any version.
"""

from __future__ import annotations

import argparse
import hashlib
import io
import json
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

T = TypeVar("T")
Json = dict[str, Any]
Box = list[int]
Size = tuple[int, int]  # height, width
Field = NDArray[np.float32]
Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class Source:
    name: str
    share: float
    is_new: bool
    sizes: tuple[Size, ...]


COCO = ((480, 640), (427, 640), (640, 427), (375, 500))
OPEN_IMAGES = ((683, 1024), (768, 1024), (1024, 768), (1024, 1024))
VGA = ((480, 640),)

# The localization count and shares are those of the real ablation set; the rest are estimates.
DISTORTED_PER_TASK = 385
TASKS: dict[str, tuple[int, tuple[Source, ...]]] = {
    "categorization": (16839, (Source("coco_cat", 0.2, False, COCO),
                               Source("open_images_cat", 0.65, True, OPEN_IMAGES),
                               Source("nyuv2_cat", 0.15, True, VGA))),
    "localization": (21078, (Source("coco_loc", 0.169, False, COCO),
                             Source("open_images_loc", 0.697, True, OPEN_IMAGES),
                             Source("nyuv2_loc", 0.134, True, VGA))),
    "vqa": (21166, (Source("vqav2", 0.7, False, COCO), Source("dce_vqa", 0.3, True, COCO))),
    "refexp": (10525, (Source("refcocop", 0.35, False, COCO),
                       Source("refcocog", 0.3, False, COCO),
                       Source("refclef", 0.35, True, ((360, 480),)))),
    "segmentation": (13166, (Source("coco_seg", 0.27, False, COCO),
                             Source("open_images_seg", 0.53, True, OPEN_IMAGES),
                             Source("nyuv2_seg", 0.2, True, VGA))),
    "keypoint": (5385, (Source("coco_kp", 0.5, False, COCO),
                        Source("construction_kp", 0.5, True, VGA))),
    "normal": (1786, (Source("scannet_sn", 0.46, False, VGA),
                      Source("blendedmvs_sn", 0.04, False, ((1536, 2048),)),
                      Source("nyuv2_sn", 0.25, True, VGA),
                      Source("dtu_sn", 0.25, True, ((512, 640),)))),
}  # fmt: skip

GROUP_LEMMAS = {
    "people": "person woman boy", "body_parts": "hand head", "birds": "duck parrot chicken",
    "animals": "dog zebra duck parrot", "plants": "tree houseplant", "furniture": "chair sofa",
    "structure": "wall stairs", "clothing": "shirt jacket", "clothing_accessories": "hat tie",
    "vehicles": "bus canoe", "transport_infrastructure": "road signal",
    "musical_instruments": "guitar drum", "food": "pizza carrot chicken",
    "beverages": "coffee juice", "technology": "laptop camera",
    "bathroom_objects": "toilet sink", "kitchen_objects": "spoon kettle sink",
    "household_objects": "lamp vase", "stationery": "pen envelope",
    "sports_equipment": "racket ski", "places": "beach kitchen", "tools": "hammer drill",
    "brands": "acme", "natural_landscape": "mountain river beach",
}  # fmt: skip
LEMMAS = sorted({w for ws in GROUP_LEMMAS.values() for w in ws.split()} | {"thing", "shadow"})

# Each row holds ways to write one answer; the VQA normalisation merges most of them.
ANSWERS = (
    ("yes", "Yes", "yes."), ("no", "No", "no!"), ("2", "two", "Two."), ("0", "none", "zero"),
    ("1,000", "1000", "1 000"), ("black and white", "black & white", "black/white"),
    ("t-shirt", "t shirt", "tshirt"), ("don't know", "dont know", "Don't know."),
    ("3.5", "3.5.", "3,5"), ("10:30", "10 30", "1030"), ("red, white", "red,white", "red white"),
)  # fmt: skip

# A standing person's 17 COCO keypoints as (x, y) fractions of the person's box.
POSE = (
    (0.5, 0.07), (0.55, 0.05), (0.45, 0.05), (0.61, 0.07), (0.39, 0.07), (0.72, 0.2), (0.28, 0.2),
    (0.85, 0.37), (0.15, 0.37), (0.9, 0.52), (0.1, 0.52), (0.65, 0.53), (0.35, 0.53),
    (0.66, 0.75), (0.34, 0.75), (0.67, 0.97), (0.33, 0.97),
)  # fmt: skip


class Dice:
    """Scalar draws from one frozen random stream."""

    def __init__(self, *seed: int) -> None:
        self.state = np.random.RandomState(list(seed))

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * float(self.state.random_sample())

    def chance(self, p: float) -> bool:
        return self.between(0, 1) < p

    def pick(self, items: Sequence[T]) -> T:
        return items[int(self.between(0, len(items)))]

    def count(self, more: float, limit: int) -> int:
        """A geometric count of at least 1."""
        n = 1
        while n < limit and self.chance(more):
            n += 1
        return n


@dataclass
class Item:
    """One sample's truth, and a model that predicts it given an error level in (0, 1)."""

    query: str | None
    lemmas: list[str]
    truth: Json
    predict: Callable[[float], Json]
    task_bbox: Box | None = None


def random_box(dice: Dice, size: Size) -> Box:
    h, w = size
    bw, bh = (max(4, int(side * dice.between(0.05, 0.6))) for side in (w, h))
    x, y = int(dice.between(0, w - bw)), int(dice.between(0, h - bh))
    return [x, y, x + bw, y + bh]


def moved_box(dice: Dice, box: Box, size: Size, error: float) -> Box:
    spans = (box[2] - box[0], box[3] - box[1]) * 2
    x1, y1, x2, y2 = (
        round(v + s * error * dice.between(-0.5, 0.5)) for v, s in zip(box, spans, strict=False)
    )
    x1, y1 = min(max(x1, 0), size[1] - 2), min(max(y1, 0), size[0] - 2)
    return [x1, y1, min(max(x2, x1 + 2), size[1]), min(max(y2, y1 + 2), size[0])]


def detected_boxes(dice: Dice, boxes: list[Box], size: Size, error: float) -> list[Box]:
    """The true boxes, with some missed, all moved, and some false ones added."""
    found = [moved_box(dice, b, size, error) for b in boxes if not dice.chance(error / 2)]
    if dice.chance(error):
        found += [random_box(dice, size) for _ in range(dice.count(0.4, 8))]
    return found[::-1]


def rle_text(runs: Sequence[int]) -> str:
    """COCO's compressed form of a list of run lengths."""
    chars = []
    for i, run in enumerate(runs):
        value = run - runs[i - 2] if i > 2 else run
        more = True
        while more:
            low, value = value & 31, value >> 5
            more = value != (-1 if low & 16 else 0)
            chars.append(chr(48 + low + 32 * more))
    return "".join(chars)


def blob_mask(dice: Dice, box: Box, size: Size) -> Json:
    """A ragged ellipse that fills the box, as RLE."""
    h, w = size
    x1, y1, x2, y2 = box
    columns = np.arange(x1, x2)
    across = (columns + 0.5 - (x1 + x2) / 2) / ((x2 - x1) / 2)
    half = np.sqrt(1 - across * across) * (y2 - y1) / 2
    ragged = dice.state.random_sample((2, len(columns))) * 3
    top = np.clip(((y1 + y2) / 2 - half + ragged[0]).astype(np.int64), 0, h - 2)
    bottom = np.clip(((y1 + y2) / 2 + half - ragged[1]).astype(np.int64), top + 1, h - 1)
    edges = np.stack([columns * h + top, columns * h + bottom], axis=1).ravel()
    runs = np.diff(np.concatenate([[0], edges, [h * w]]))
    return {"counts": rle_text([int(r) for r in runs]), "size": [h, w]}


def pose(dice: Dice, box: Box, wobble: float, labelled: float) -> list[float]:
    x1, y1, x2, y2 = box
    points: list[float] = []
    for k, (fx, fy) in enumerate(POSE):
        x = x1 + (x2 - x1) * (fx + dice.between(-wobble, wobble))
        y = y1 + (y2 - y1) * (fy + dice.between(-wobble, wobble))
        shown = k == 5 or dice.chance(labelled)
        points += [round(x, 2), round(y, 2), dice.pick((1, 2, 2, 2))] if shown else [0, 0, 0]
    return points


def smooth_field(dice: Dice, size: Size, cells: int, amplitude: float) -> Field:
    """A (3, height, width) field: a coarse random grid, enlarged bilinearly."""
    field = (dice.state.uniform(-1, 1, (3, cells + 1, cells + 1)) * amplitude).astype(np.float32)
    for axis in (2, 1):
        position = np.arange(size[axis - 1]) * cells / size[axis - 1]
        index = position.astype(np.int64)
        weight = (position - index).astype(np.float32).reshape((-1,) + (1,) * (2 - axis))
        field = field.take(index, axis) + np.diff(field, axis=axis).take(index, axis) * weight
    return field


def to_rgb(normals: Field) -> Pixels:
    x, y, z = normals
    gain = np.float32(127.5) / np.sqrt(x * x + y * y + z * z)
    return np.stack([(c * gain + np.float32(127.5)).astype(np.uint8) for c in normals], axis=-1)


def categorization(dice: Dice, size: Size) -> Item:
    lemma = dice.pick(LEMMAS)

    def predict(error: float) -> Json:
        return {"words": dice.pick(LEMMAS) if dice.chance(error) else lemma}

    return Item(None, [lemma], {"words": [lemma]}, predict, random_box(dice, size))


def localization(dice: Dice, size: Size) -> Item:
    lemma = dice.pick(LEMMAS)
    n = 0 if dice.chance(0.3) else dice.count(0.45, 25)
    boxes = [random_box(dice, size) for _ in range(n)]

    def predict(error: float) -> Json:
        return {"bboxes": detected_boxes(dice, boxes, size, error)}

    return Item(lemma, [lemma], {"bboxes": boxes}, predict)


def vqa(dice: Dice, size: Size) -> Item:
    def spellings() -> Sequence[str]:
        word = dice.pick(LEMMAS)
        return dice.pick(ANSWERS) if dice.chance(0.6) else (word, f"a {word}", f"The {word}.")

    lemmas = [dice.pick(LEMMAS) for _ in range(dice.count(0.5, 3))]
    best, second, agreement = spellings(), spellings(), dice.between(0.2, 1.2)
    rows = [best if dice.chance(agreement) else dice.pick((second, spellings())) for _ in range(10)]
    words = [row[0] if dice.chance(0.85) else dice.pick(row) for row in rows]

    def predict(error: float) -> Json:
        return {"words": dice.pick(second if dice.chance(error * 1.5) else best)}

    return Item(f"What is near the {' and the '.join(lemmas)}?", lemmas, {"words": words}, predict)


def refexp(dice: Dice, size: Size) -> Item:
    lemmas, box = [dice.pick(LEMMAS), dice.pick(LEMMAS)], random_box(dice, size)

    def predict(error: float) -> Json:
        return {"bboxes": detected_boxes(dice, [box], size, error)}

    return Item(f"{lemmas[0]} left of the {lemmas[1]}", lemmas, {"bboxes": [box]}, predict)


def segmentation(dice: Dice, size: Size) -> Item:
    lemma, stuff = dice.pick(LEMMAS), dice.chance(0.12)
    boxes = [random_box(dice, size) for _ in range(dice.count(0.42, 20))]
    masks = [blob_mask(dice, b, size) for b in boxes]

    def predict(error: float) -> Json:
        found = detected_boxes(dice, boxes, size, error)
        return {"masks": [blob_mask(dice, b, size) for b in found]}

    return Item(f"{lemma} (Stuff)" if stuff else lemma, [lemma], {"masks": masks}, predict)


def keypoint(dice: Dice, size: Size) -> Item:
    boxes = [random_box(dice, size) for _ in range(dice.count(0.5, 13))]
    points = [pose(dice, b, 0.03, dice.between(0.3, 1.1)) for b in boxes]

    def predict(error: float) -> Json:
        found = detected_boxes(dice, boxes, size, error / 2)
        return {"points": [[round(v) for v in pose(dice, b, 0.02, 1)] for b in found]}

    return Item("person", ["person"], {"points": points}, predict)


def normal(dice: Dice, size: Size) -> Item:
    """Gently curved walls and boxes, with holes that carry no label."""
    scene = np.empty((3, *size), np.float32)
    for x1, y1, x2, y2 in [[0, 0, size[1], size[0]]] + [random_box(dice, size) for _ in range(9)]:
        facing = [dice.between(-0.8, 0.8), dice.between(-0.8, 0.8), dice.between(0.6, 1)]
        scene[:, y1:y2, x1:x2] = np.array(facing, np.float32)[:, None, None]
    scene += smooth_field(dice, size, 16, dice.between(0.03, 0.3))
    truth, unlabelled = to_rgb(scene), dice.pick((0, 128, 201))
    for _ in range(dice.count(0.3, 2)):
        x1, y1, x2, y2 = random_box(dice, size)
        truth[y1:y2, x1:x2] = unlabelled

    def predict(error: float) -> Json:
        a, b, c = (np.float32(error * dice.between(-0.5, 0.5)) for _ in range(3))
        x, y, z = scene
        turned = np.stack([x - c * y + b * z, y + c * x - a * z, z - b * x + a * y])
        return {"normal": to_rgb(turned + smooth_field(dice, size, 12, 0.1 + 0.6 * error))}

    return Item(None, [], {"out_image_name": truth}, predict)


MAKERS: dict[str, Callable[[Dice, Size], Item]] = {
    maker.__name__: maker
    for maker in (categorization, localization, vqa, refexp, segmentation, keypoint, normal)
}


class Writer:
    """Writes ground-truth files and submission members, and hashes their content."""

    def __init__(self, root: Path, subset: str, archive: zipfile.ZipFile) -> None:
        self.root, self.subset, self.archive = root, subset, archive
        self.digest = hashlib.sha256()

    def encode(self, name: str, content: Any) -> bytes:
        self.digest.update(name.encode())
        if isinstance(content, np.ndarray):
            self.digest.update(content.tobytes())
            buffer = io.BytesIO()
            Image.fromarray(content).save(buffer, "PNG", compress_level=1)
            return buffer.getvalue()
        data = json.dumps(content, sort_keys=True, separators=(",", ":")).encode()
        self.digest.update(data)
        return data

    def truth(self, name: str, content: Any) -> None:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.encode(name, content))

    def submit(self, name: str, content: Any) -> None:
        member = zipfile.ZipInfo(f"{self.subset}/{name}", (2022, 4, 28, 0, 0, 0))
        member.external_attr = 0o644 << 16
        method = zipfile.ZIP_STORED if name.endswith(".png") else zipfile.ZIP_DEFLATED
        self.archive.writestr(member, self.encode(name, content), method)


def truth_record(
    task: str, source: Source, item: Item, key: str, new_concept: bool, distorted: bool
) -> Json:
    dataset = source.name.rsplit("_", 1)[0]
    ids = {"example_id": key, "image_id": f"{dataset}/{key}.jpg"}
    if distorted:
        ids = {"example_id": f"{key}_dist", "image_id": f"distorted/{task}/{ids['image_id']}"}
    unused = dict.fromkeys(("words", "bboxes", "masks", "points", "out_image_name"))
    return {
        "input": {
            **ids,
            "task_name": task,
            "task_query": item.query,
            "task_bbox": item.task_bbox,
            "output_options": f"{dataset}_categories" if task == "categorization" else None,
        },
        "output": {**ids, "confidence": 1.0, **unused, **item.truth},
        "meta": {
            "concepts": [{"lemma": w, "pos": "NOUN", "text": w} for w in item.lemmas],
            "data_source": source.name,
            "is_new_source": source.is_new,
            "has_new_concept": new_concept,
            "is_distorted": distorted,
        },
    }


def write_task(writer: Writer, task: str, dice: Dice, scale: float, image_scale: float) -> int:
    """Write one task. Every source gets at least 2 samples, so no partition is empty."""
    total, sources = TASKS[task]
    twins_left = max(2, round(DISTORTED_PER_TASK * scale))
    records: list[Json] = []
    predictions: list[Json] = []
    for source in sources:
        for i in range(max(2, round((total - DISTORTED_PER_TASK) * scale * source.share))):
            h, w = (max(48, round(side * image_scale)) for side in dice.pick(source.sizes))
            item, key = MAKERS[task](dice, (h, w)), f"{source.name}_{writer.subset}_{i}"
            if task == "normal":
                name = f"{source.name}/{i}.png"
                writer.truth(f"normals/{name}", item.truth["out_image_name"])
                item.truth["out_image_name"] = name
            new_concept = source.is_new and task not in ("keypoint", "normal") and dice.chance(0.6)
            has_twin = twins_left > 0 and not source.is_new
            twins_left -= has_twin
            for distorted in (False, True) if has_twin else (False,):
                record = truth_record(task, source, item, key, new_concept, distorted)
                error = dice.between(0.02, 0.45) + 0.1 * source.is_new
                error += 0.15 * new_concept + 0.15 * distorted
                prediction = item.predict(error)
                if task == "normal":
                    writer.submit(f"normals/{len(records)}.png", prediction["normal"])
                    prediction["normal"] = f"{len(records)}.png"
                confidence = min(1.0, max(0.0, 1 - error + dice.between(-0.2, 0.2)))
                prediction["confidence"] = round(confidence, 4)
                prediction["example_id"] = record["input"]["example_id"]
                records.append(record)
                predictions.append(prediction)
    writer.truth(f"samples/{writer.subset}/{task}.json", records)
    writer.submit(f"{task}.json", [predictions[i] for i in dice.state.permutation(len(records))])
    return len(records)


def generate(out: Path, subset: str, seed: int, scale: float, image_scale: float) -> Json:
    """Write a whole workload; return its sample counts and content digest."""
    out.mkdir(parents=True, exist_ok=True)
    groups = {w: [g for g, ws in GROUP_LEMMAS.items() if w in ws.split()] for w in LEMMAS}
    with zipfile.ZipFile(out / f"{subset}.zip", "w") as archive:
        writer = Writer(out, subset, archive)
        writer.truth("lemma2groups.json", {w: gs for w, gs in groups.items() if gs})
        writer.submit("params.json", {"params_in_millions": 370})
        counts = {
            task: write_task(writer, task, Dice(seed, index), scale, image_scale)
            for index, task in enumerate(TASKS)
        }
    return {"samples": counts, "content_sha256": writer.digest.hexdigest()}


def main() -> None:
    parser = argparse.ArgumentParser(description="Generate a synthetic GRIT workload.")
    parser.add_argument("out", type=Path, help="folder to write into")
    parser.add_argument("--scale", type=float, default=1.0, help="sample count, 1 = real size")
    parser.add_argument("--image-scale", type=float, default=1.0, help="image side, 1 = real size")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--subset", choices=("ablation", "test"), default="ablation")
    args = parser.parse_args()
    if args.scale <= 0 or args.image_scale <= 0:
        parser.error("--scale and --image-scale must be positive")
    summary = generate(args.out, args.subset, args.seed, args.scale, args.image_scale)
    print(json.dumps(summary, indent=2))


if __name__ == "__main__":
    main()
