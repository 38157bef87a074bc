#!/usr/bin/env python3
"""Seeded HICO-DET and V-COCO workloads: ground truth plus a simulated detector.

    make_hoi_workload.py hicodet OUT [--scale 1.0] [--seed 0] [--generated-truth]
    make_hoi_workload.py vcoco OUT [--scale 1.0] [--seed 0] [--dense]

Scale 1.0 is the size of the real test set. File layouts are in specs/hoi.md. Coordinates are
multiples of 1/4 pixel and scores are distinct multiples of 2**-23, so float32 and float64
readers make the same matches and no ranking has a tie. The printed fingerprint depends only on
the data, not on how this Python version pickles it.
"""

from __future__ import annotations

import argparse
import gzip
import hashlib
import json
import pickle
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Box = list[float]
Record = dict[str, Any]
Rng = np.random.RandomState  # its stream is frozen across NumPy versions

HICO_TEST = Path(__file__).resolve().parents[1] / "data/hoi/hicodet_instances_test2015.json.gz"
VCOCO_TEST_IMAGES = 4946
NO_INTERACTION = 57
PERSON = 0
NAN = float("nan")

COCO_IDS = [i for i in range(1, 91) if i not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
COCO_NAMES = [
    "person",
    "bicycle",
    "car",
    "motorcycle",
    "airplane",
    "bus",
    "train",
    "truck",
    "boat",
    "traffic_light",
    "fire_hydrant",
    "stop_sign",
    "parking_meter",
    "bench",
    "bird",
    "cat",
    "dog",
    "horse",
    "sheep",
    "cow",
    "elephant",
    "bear",
    "zebra",
    "giraffe",
    "backpack",
    "umbrella",
    "handbag",
    "tie",
    "suitcase",
    "frisbee",
    "skis",
    "snowboard",
    "sports_ball",
    "kite",
    "baseball_bat",
    "baseball_glove",
    "skateboard",
    "surfboard",
    "tennis_racket",
    "bottle",
    "wine_glass",
    "cup",
    "fork",
    "knife",
    "spoon",
    "bowl",
    "banana",
    "apple",
    "sandwich",
    "orange",
    "broccoli",
    "carrot",
    "hot_dog",
    "pizza",
    "donut",
    "cake",
    "chair",
    "couch",
    "potted_plant",
    "bed",
    "dining_table",
    "toilet",
    "tv",
    "laptop",
    "mouse",
    "remote",
    "keyboard",
    "cell_phone",
    "microwave",
    "oven",
    "toaster",
    "sink",
    "refrigerator",
    "book",
    "clock",
    "vase",
    "scissors",
    "teddy_bear",
    "hair_drier",
    "toothbrush",
]

# Action, its roles after "agent", and its positives among the 4,499 people of the real val split.
VCOCO_PEOPLE = 4499
VCOCO_ACTIONS: list[tuple[str, list[str], int]] = [
    ("hold", ["obj"], 2163), ("stand", [], 2448), ("sit", ["instr"], 1054),
    ("ride", ["instr"], 236), ("walk", [], 356), ("look", ["obj"], 2055),
    ("hit", ["instr", "obj"], 203), ("eat", ["obj", "instr"], 376), ("jump", ["instr"], 381),
    ("lay", ["instr"], 228), ("talk_on_phone", ["instr"], 187), ("carry", ["obj"], 262),
    ("throw", ["obj"], 141), ("catch", ["obj"], 161), ("cut", ["instr", "obj"], 173),
    ("run", [], 317), ("work_on_computer", ["instr"], 248), ("ski", ["instr"], 310),
    ("surf", ["instr"], 259), ("skateboard", ["instr"], 269), ("smile", [], 867),
    ("drink", ["instr"], 70), ("kick", ["obj"], 77), ("point", ["instr"], 23),
    ("read", ["obj"], 65), ("snowboard", ["instr"], 212),
]  # fmt: skip
VCOCO_ROLES = [f"{action}_{role}" for action, roles, _ in VCOCO_ACTIONS for role in roles]


@dataclass
class Pair:
    """A human box and an object box (None: not visible), with the pair's true classes."""

    human: Box
    thing: Box | None
    label: int
    classes: set[int] = field(default_factory=set)
    confidence: float = 1.0


# ---- Geometry and scores -----------------------------------------------------------------------


def snap(x1: float, y1: float, x2: float, y2: float) -> Box:
    """Put a box on the quarter-pixel grid, at least 2 pixels wide and high."""
    left, top = round(x1 * 4) / 4, round(y1 * 4) / 4
    return [left, top, max(round(x2 * 4) / 4, left + 2), max(round(y2 * 4) / 4, top + 2)]


def random_box(rng: Rng, size: list[int]) -> Box:
    a, b, c, d = rng.random_sample(4).tolist()
    width, height = (0.06 + 0.5 * a) * size[0], (0.06 + 0.6 * b) * size[1]
    x, y = 1 + c * (size[0] - width - 2), 1 + d * (size[1] - height - 2)
    return snap(x, y, x + width, y + height)


def jitter(rng: Rng, box: Box, amount: float) -> Box:
    """Move each edge by up to `amount` of the box's extent."""
    a, b, c, d = (amount * (2 * u - 1) for u in rng.random_sample(4).tolist())
    width, height = box[2] - box[0], box[3] - box[1]
    return snap(box[0] + a * width, box[1] + b * height, box[2] + c * width, box[3] + d * height)


def untie(scores: list[float]) -> list[float]:
    """Return distinct float32-exact scores in the same order (below 1 for under 2**23 scores)."""
    values: NDArray[np.float64] = np.asarray(scores, dtype=np.float64)
    order = np.argsort(values, kind="stable")
    steps = np.arange(len(values))
    room = max(2**23 - len(values) - 2, 1)
    values[order] = (np.floor(values[order] * room) + steps + 1) / 2**23
    return list(values.tolist())


def untie_field(slots: list[tuple[Any, Any]]) -> None:
    """Untie the scores held at `container[key]`, in place."""
    for (container, key), score in zip(slots, untie([c[k] for c, k in slots]), strict=False):
        container[key] = score


def propose(rng: Rng, truth: list[Pair], size: list[int], count: int) -> list[Pair]:
    """Simulate a detector's pairs: hits, repeats, bad boxes, wrong pairings and background."""
    found = [pair for pair in truth if rng.random_sample() < 0.8][: max(count // 2, 1)]
    pairs = []
    for index in range(count):
        kind, luck, pick, other = rng.random_sample(4).tolist()
        if not found or (index >= len(found) and kind < 0.25):
            label = truth[0].label if truth and pick < 0.4 else int(other * 80)
            human, clutter = random_box(rng, size), random_box(rng, size)
            pairs.append(Pair(human, clutter, label, set(), 0.8 * luck * luck * luck * pick))
            continue
        first = index < len(found)
        base = found[index if first else int(pick * len(found))]
        human, thing, label = jitter(rng, base.human, 0.16), base.thing, base.label
        blur = 0.22
        if first or kind >= 0.85:  # a hit or a repeat
            pass
        elif kind < 0.40:  # bad human box
            human = jitter(rng, base.human, 0.9)
        elif kind < 0.60:  # bad object box
            thing, blur = thing or random_box(rng, size), 0.9
        elif kind < 0.70:  # wrong object class
            label = int(other * 80)
        else:  # the object of another pair
            partner = truth[int(other * len(truth))]
            thing, label = partner.thing, partner.label
        square = luck * luck
        confidence = 0.15 + 0.85 * luck if first else 0.85 * square * square * square * other
        thing = jitter(rng, thing, blur) if thing else None
        pairs.append(Pair(human, thing, label, base.classes, confidence))
    return pairs


def class_score(luck: float, is_true: bool, skill: float) -> float:
    if is_true:
        return skill * (0.05 + 0.95 * luck)
    return 0.7 * luck * luck * luck * luck


# ---- HICO-DET ----------------------------------------------------------------------------------


def generate_hico_truth(rng: Rng, real: Record, images: int) -> Record:
    """Invent annotations over the real class table, in the instances layout."""
    by_object: dict[int, list[list[int]]] = {}
    for row in real["correspondence"]:
        by_object.setdefault(row[1], []).append(row)
    objects = rng.permutation(80)[: min(80, max(2, images // 8))].tolist()
    annotations = []
    for _ in range(images):
        entry: Record = {key: [] for key in ("boxes_h", "boxes_o", "hoi", "object", "verb")}
        humans = [random_box(rng, [640, 480]) for _ in range(1 + rng.randint(3))]
        rows = by_object[objects[rng.randint(len(objects))]]
        for _ in range(0 if rng.random_sample() < 0.02 else 1 + rng.randint(3)):
            human, thing = humans[rng.randint(len(humans))], random_box(rng, [640, 480])
            for choice in rng.permutation(len(rows))[: 1 + rng.randint(3)]:
                amount = 0.06 * rng.randint(2)  # real labels often redraw a box for each verb
                boxes = [[float(round(v)) for v in jitter(rng, b, amount)] for b in (human, thing)]
                for key, value in zip(entry, [*boxes, *rows[choice]], strict=False):
                    entry[key].append(value)
        annotations.append(entry)
    return {
        **real,
        "annotation": annotations,
        "filenames": [f"generated_{i + 1:08d}.jpg" for i in range(images)],
        "size": [[640, 480] for _ in range(images)],
    }


def indexed_truth(name: str, entry: Record, labels: list[int], skip_verb: int | None) -> Record:
    """One image in the box-list layout; equal boxes of one class become one box."""
    ids: dict[tuple[tuple[float, ...], int], int] = {}
    hois = []
    for human, thing, obj, verb in zip(
        *(entry[k] for k in ("boxes_h", "boxes_o", "object", "verb")), strict=False
    ):
        subject_id = ids.setdefault((tuple(human), PERSON), len(ids))
        object_id = ids.setdefault((tuple(thing), labels[obj]), len(ids))
        if verb != skip_verb:
            hois.append({"subject_id": subject_id, "object_id": object_id, "category_id": verb})
    boxes = [{"bbox": list(box), "category_id": label} for box, label in ids]
    return {"filename": name, "annotations": boxes, "hoi_annotation": hois}


def detect_hico(
    rng: Rng, truth: Record, size: list[int], verbs: dict[int, dict[int, float]], triplets: int
) -> tuple[Record, Record]:
    """One image's triplet predictions and pair predictions. `verbs[object][verb]` is a skill."""
    known: dict[tuple[int, int], Pair] = {}
    for hoi in truth["hoi_annotation"]:
        human, thing = (truth["annotations"][hoi[k]] for k in ("subject_id", "object_id"))
        pair = Pair(human["bbox"], thing["bbox"], thing["category_id"])
        known.setdefault((hoi["subject_id"], hoi["object_id"]), pair).classes.add(
            hoi["category_id"]
        )
    pairs = propose(rng, list(known.values()), size, max(2, triplets * 64 // 100))
    candidates, box_pairs = [], []
    for index, pair in enumerate(pairs):
        skills, best = verbs[pair.label], 0.0
        for (verb, skill), luck in zip(
            skills.items(), rng.random_sample(len(skills)).tolist(), strict=False
        ):
            action = class_score(luck, verb in pair.classes, skill)
            candidates.append((action * pair.confidence, action, index, verb))
            if verb != NO_INTERACTION:
                best = max(best, action * pair.confidence)
        box_pairs.append(
            {
                "h_box": pair.human,
                "o_box": pair.thing,
                "o_label": pair.label,
                "hoi_score_inter": best,
            }
        )
    hois = [
        {
            "subject_id": i,
            "object_id": len(pairs) + i,
            "category_id": v,
            "score": s,
            "action_score": a,
        }
        for s, a, i, v in sorted(candidates, reverse=True)[:triplets]
    ]
    boxes: list[Record] = [{"bbox": pair.human, "category_id": PERSON} for pair in pairs]
    boxes += [{"bbox": pair.thing, "category_id": pair.label} for pair in pairs]
    name = truth["filename"]
    shuffled = [hois[i] for i in rng.permutation(len(hois))]
    return (
        {"filename": name, "predictions": boxes, "hoi_prediction": shuffled},
        {"filename": name, "box_pairs": box_pairs},
    )


def hico_files(instances: Record, predictions: list[Record], pairs: list[Record]) -> Record:
    """Every HICO-DET file layout. `predictions` covers the images that have any annotation."""
    labels = [COCO_NAMES.index(name) for name in instances["objects"]]
    classes = [(PERSON, labels[obj], verb) for _, obj, verb in instances["correspondence"]]
    images = [
        (n, e)
        for n, e in zip(instances["filenames"], instances["annotation"], strict=False)
        if e["hoi"]
    ]
    counts = Counter(hoi for _, entry in images for hoi in entry["hoi"])
    test_hico, kept_truth, kept_predictions = [], [], []
    for (name, entry), predicted in zip(images, predictions, strict=False):
        full = indexed_truth(name, entry, labels, None)
        boxes = [
            {"bbox": [int(v) for v in box["bbox"]], "category_id": COCO_IDS[box["category_id"]]}
            for box in full["annotations"]
        ]
        hois = [{**hoi, "category_id": hoi["category_id"] + 1} for hoi in full["hoi_annotation"]]
        test_hico.append({"file_name": name, "hoi_annotation": hois, "annotations": boxes})
        truth = indexed_truth(name, entry, labels, NO_INTERACTION)
        if truth["hoi_annotation"]:
            rest = [h for h in predicted["hoi_prediction"] if h["category_id"] != NO_INTERACTION]
            kept_truth.append(truth)
            kept_predictions.append({**predicted, "hoi_prediction": rest})
    empty = [i for i, entry in enumerate(instances["annotation"]) if not entry["hoi"]]
    return {
        "instances.json": {**instances, "empty": empty},
        "test_hico.json": test_hico,
        "preds_all.pkl": predictions,
        "gt_wo_nointer.pkl": kept_truth,
        "sum_gts_filtered.pkl": {
            c: counts[i] for i, c in enumerate(classes) if c[2] != NO_INTERACTION
        },
        "rare_triplets.pkl": [classes[i] for i in instances["rare"]],
        "non_rare_triplets.pkl": [classes[i] for i in instances["non_rare"]],
        "preds_wo_nointer.pkl": kept_predictions,
        "pair_preds.pkl": pairs,
    }


def make_hicodet(real: Record, seed: int, images: int, triplets: int, generated: bool) -> Record:
    rng = Rng(seed)
    if generated:
        instances = generate_hico_truth(rng, real, images)
    else:
        total = len(real["filenames"])
        instances = {**real, **{k: real[k][:images] for k in ("annotation", "filenames", "size")}}
        for index in range(total, images):  # past scale 1 the images repeat under new names
            instances["annotation"].append(real["annotation"][index % total])
            instances["size"].append(real["size"][index % total])
            instances["filenames"].append(f"repeat_{index + 1:08d}.jpg")
    labels = [COCO_NAMES.index(name) for name in real["objects"]]
    verbs: dict[int, dict[int, float]] = {}
    for hoi, obj, verb in real["correspondence"]:
        luck = rng.random_sample()
        skill = luck * luck if hoi in real["rare"] else 0.3 + 0.7 * luck
        verbs.setdefault(labels[obj], {})[verb] = skill
    detected = [
        detect_hico(rng, indexed_truth(name, entry, labels, None), size, verbs, triplets)
        for name, entry, size in zip(
            *(instances[k] for k in ("filenames", "annotation", "size")), strict=False
        )
        if entry["hoi"]
    ]
    predictions, pairs = [d[0] for d in detected], [d[1] for d in detected]
    for key in ("score", "action_score"):
        untie_field([(hoi, key) for image in predictions for hoi in image["hoi_prediction"]])
    untie_field([(pair, "hoi_score_inter") for image in pairs for pair in image["box_pairs"]])
    return hico_files(instances, predictions, pairs)


# ---- V-COCO ------------------------------------------------------------------------------------


@dataclass
class VcocoTruth:
    """Builds the COCO annotations and the action table, one invented image at a time."""

    rng: Rng
    annotations: list[Record] = field(default_factory=list)
    # Per labelled person: image id, annotation id, {action: role annotation ids, 0 = not visible}.
    people: list[tuple[int, int, dict[str, list[int]]]] = field(default_factory=list)

    def add_box(self, image_id: int, size: list[int], label: int) -> tuple[int, Box]:
        box = random_box(self.rng, size)
        width, height = box[2] - box[0] + 1, box[3] - box[1] + 1
        ann_id = len(self.annotations) + 1
        self.annotations.append({
            "id": ann_id, "image_id": image_id, "category_id": COCO_IDS[label], "iscrowd": 0,
            "bbox": [box[0], box[1], width, height], "area": width * height,
        })  # fmt: skip
        return ann_id, box

    def add_person(self, image_id: int, size: list[int]) -> list[Pair]:
        rng = self.rng
        person_id, human = self.add_box(image_id, size, PERSON)
        pairs = {0: Pair(human, None, 1)}
        actions: dict[str, list[int]] = {}
        for index, (action, roles, positives) in enumerate(VCOCO_ACTIONS):
            forced = index % 13 == len(self.people)  # 13 people cover every action
            if rng.random_sample() >= positives / VCOCO_PEOPLE and not forced:
                continue
            actions[action] = []
            for role in roles:
                luck = rng.random_sample()
                if luck < 0.2:
                    ann_id = 0
                elif luck < 0.6 and len(pairs) > 1:
                    ann_id = max(pairs)
                else:
                    label = 1 + rng.randint(79)
                    ann_id, thing = self.add_box(image_id, size, label)
                    pairs[ann_id] = Pair(human, thing, label)
                pairs[ann_id].classes.add(VCOCO_ROLES.index(f"{action}_{role}"))
                actions[action].append(ann_id)
        self.people.append((image_id, person_id, actions))
        for pair in pairs.values():  # actions without a role follow the 25 role classes
            pair.classes.update(
                len(VCOCO_ROLES) + i
                for i, (action, roles, _) in enumerate(VCOCO_ACTIONS)
                if not roles and action in actions
            )
        if len(pairs) > 1 and all(c >= len(VCOCO_ROLES) for c in pairs[0].classes):
            del pairs[0]  # every role of this person has a visible object
        return list(pairs.values())

    def add_image(self, image_id: int, size: list[int]) -> list[Pair]:
        pairs = self.add_person(image_id, size)
        while self.rng.random_sample() < 0.36:
            pairs += self.add_person(image_id, size)
        while self.rng.random_sample() < 0.5:  # people without action labels
            pairs.append(Pair(self.add_box(image_id, size, PERSON)[1], None, 1))
        for _ in range(self.rng.randint(6)):  # objects that nobody uses
            self.add_box(image_id, size, 1 + self.rng.randint(79))
        return pairs

    def action_table(self) -> list[Record]:
        ann_ids = [person for _, person, _ in self.people]
        return [
            {
                "action_name": action,
                "role_name": ["agent", *roles],
                "include": [[] for _ in range(len(roles) + 1)],
                "image_id": [image for image, _, _ in self.people],
                "ann_id": ann_ids,
                "label": [int(action in done) for _, _, done in self.people],
                "role_object_id": ann_ids + [
                    done[action][slot] if action in done else 0
                    for slot in range(len(roles))
                    for _, _, done in self.people
                ],
            }
            for action, roles, _ in VCOCO_ACTIONS
        ]  # fmt: skip


def detect_vcoco(rng: Rng, image_id: int, pair: Pair, scored: int, unscored: Box) -> Record:
    """One detection whose `scored` best roles carry a score; the other roles are all NaN."""
    luck = rng.random_sample(len(VCOCO_ROLES) + len(VCOCO_ACTIONS)).tolist()
    scores = [pair.confidence * class_score(u, i in pair.classes, 1.0) for i, u in enumerate(luck)]
    best = sorted(range(len(VCOCO_ROLES)), key=scores.__getitem__)[-scored:]
    detection: Record = {"image_id": image_id, "person_box": pair.human}
    for index, key in enumerate(VCOCO_ROLES):
        detection[key] = [*(pair.thing or [NAN] * 4), scores[index]] if index in best else unscored
    for index, (action, roles, _) in enumerate(VCOCO_ACTIONS):
        own = [detection[f"{action}_{role}"][4] for role in roles] or [
            scores[len(VCOCO_ROLES) + index]
        ]
        detection[f"{action}_agent"] = max((s for s in own if not np.isnan(s)), default=NAN)
    return detection


def make_vcoco(seed: int, images: int, triplets: int, dense: bool) -> Record:
    """Sparse: triplets / 4 detections with 4 scored roles. Dense (as CDN): all 25 roles scored."""
    rng = Rng(seed)
    truth, size, unscored = VcocoTruth(rng), [640, 480], [NAN] * 5
    count, scored = (triplets, len(VCOCO_ROLES)) if dense else (max(triplets // 4, 1), 4)
    image_ids = np.cumsum(1 + rng.randint(200, size=images)).tolist()
    detections: list[Record] = []
    pair_predictions = []
    for image_id in image_ids:
        pairs = propose(rng, truth.add_image(image_id, size), size, count)
        pairs = [pairs[i] for i in rng.permutation(count)]
        detections += [detect_vcoco(rng, image_id, pair, scored, unscored) for pair in pairs]
        box_pairs = [{"h_box": [p.human], "o_box": [p.thing]} for p in pairs if p.thing]
        pair_predictions.append({"image_id": image_id, "box_pairs": box_pairs})
    untie_field([(d[key], 4) for d in detections for key in VCOCO_ROLES if d[key] is not unscored])
    agents = [f"{action}_agent" for action, _, _ in VCOCO_ACTIONS]
    for key in agents:
        untie_field([(d, key) for d in detections if not np.isnan(d[key])])
    return {
        "vcoco_test.json": truth.action_table(),
        "instances_vcoco_all_2014.json": {
            "images": [
                {
                    "id": i,
                    "width": size[0],
                    "height": size[1],
                    "file_name": f"generated_{i:012d}.jpg",
                }
                for i in image_ids
            ],
            "annotations": truth.annotations,
            "categories": [
                {"id": i, "name": n.replace("_", " ")}
                for i, n in zip(COCO_IDS, COCO_NAMES, strict=False)
            ],
        },
        "vcoco_test.ids": "".join(f"{i}\n" for i in image_ids),
        "detections.pkl": detections,
        "pair_preds.pkl": pair_predictions,
    }


# ---- Command line ------------------------------------------------------------------------------


def write_files(files: Record, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        if name.endswith(".pkl"):
            (out / name).write_bytes(pickle.dumps(content, protocol=4))
        elif name.endswith(".json"):
            (out / name).write_text(json.dumps(content, separators=(",", ":")))
        else:
            (out / name).write_text(content)


def fingerprint(files: Record) -> str:
    """Hash every 97th prediction record: any drift in the random stream changes it."""
    records = files.get("preds_all.pkl") or files["detections.pkl"]
    return hashlib.sha256(json.dumps(records[::97], sort_keys=True).encode()).hexdigest()[:16]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("dataset", choices=["hicodet", "vcoco"])
    parser.add_argument("out", type=Path, help="folder to write")
    parser.add_argument(
        "--scale", type=float, default=1.0, help="share of the real test set's size"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--triplets", type=int, default=100, help="predictions an image")
    parser.add_argument(
        "--annotations", type=Path, default=HICO_TEST, help="hicodet: instances .json.gz"
    )
    parser.add_argument(
        "--generated-truth", action="store_true", help="hicodet: invent the labels too"
    )
    parser.add_argument(
        "--dense", action="store_true", help="vcoco: each prediction scores all 25 roles"
    )
    args = parser.parse_args()
    if args.scale <= 0 or args.triplets < 1:
        parser.error("--scale and --triplets must be positive")
    if args.dataset == "hicodet":
        real = json.loads(gzip.decompress(args.annotations.read_bytes()))
        images = max(1, round(args.scale * len(real["filenames"])))
        files = make_hicodet(real, args.seed, images, args.triplets, args.generated_truth)
    else:
        images = max(1, round(args.scale * VCOCO_TEST_IMAGES))
        files = make_vcoco(args.seed, images, args.triplets, args.dense)
    write_files(files, args.out)
    print(f"{args.dataset}: {images} images, fingerprint {fingerprint(files)}")


if __name__ == "__main__":
    main()
