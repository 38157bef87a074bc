"""A small synthetic V-COCO, in the official layouts."""

from __future__ import annotations

import math
import random
from collections.abc import Mapping, Sequence
from pathlib import Path

from snellen.benchmarks.hoi.demo_scenes import MODELS, SIZE, Box, Interaction, detect, make_scenes
from snellen.core.hooks import DemoFiles
from snellen.datasets.coco_classes import COCO_IDS, COCO_NAMES
from snellen.formats.json import write_json

_ROLES_OF = {
    "bicycle": ("ride_instr", "hold_obj", "sit_instr"),
    "horse": ("ride_instr", "look_obj"),
    "bench": ("sit_instr", "lay_instr"),
    "umbrella": ("hold_obj", "carry_obj"),
    "sports ball": ("kick_obj", "look_obj", "point_instr"),
    "laptop": ("work_on_computer_instr", "carry_obj"),
    "pizza": ("eat_obj", "hold_obj"),
}
_HIDDEN_EVERY = 7  # one person in so many has no visible object, which tells the scenarios apart
_ROLES = sorted({role for roles in _ROLES_OF.values() for role in roles})


def write_demo(folder: Path, seed: int) -> DemoFiles:
    """Write the labels and two models' detections."""
    scenes, pictures = make_scenes(folder / "images", seed, _ROLES_OF)
    labels = folder / "data"
    labels.mkdir()
    people = [(image, one) for image, scene in enumerate(scenes.values(), 1) for one in scene]
    write_json(labels / "vcoco_test.json", [_action(role, people) for role in _ROLES])
    write_json(labels / "instances_vcoco_all_2014.json", _instances(list(scenes), people))
    models = {}
    for model, skill in MODELS.items():
        chance = random.Random(seed)
        records = [
            _detection(image, one)
            for image, scene in enumerate(scenes.values(), 1)
            for one in detect(chance, scene, _ROLES_OF, skill)
        ]
        models[model] = [folder / f"{model}.json"]
        write_json(models[model][0], records)
    return DemoFiles(labels, models, images=folder / "images", scenes=pictures)


def _action(role: str, people: Sequence[tuple[int, Interaction]]) -> dict[str, object]:
    action, _, slot = role.rpartition("_")
    ids = range(1, 2 * len(people), 2)  # each person's object has the next id
    done = [int(role in one.verbs) for _, one in people]
    visible = [does and key % _HIDDEN_EVERY != 0 for key, does in zip(ids, done, strict=True)]
    return {
        "action_name": action,
        "role_name": ["agent", slot],
        "image_id": [image for image, _ in people],
        "ann_id": list(ids),
        "label": done,
        "role_object_id": [
            *ids,
            *((key + 1) * seen for key, seen in zip(ids, visible, strict=True)),
        ],
    }


def _instances(
    names: Sequence[str], people: Sequence[tuple[int, Interaction]]
) -> dict[str, object]:
    def annotation(image: int, kind: str, box: Box) -> Mapping[str, object]:
        sized = [box[0], box[1], box[2] - box[0] + 1, box[3] - box[1] + 1]
        return {"image_id": image, "category_id": COCO_IDS[COCO_NAMES.index(kind)], "bbox": sized}

    annotations = [
        annotation(image, kind, box)
        for image, one in people
        for kind, box in (("person", one.human), (one.kind, one.thing))
    ]
    return {
        "images": [
            {"id": image, "file_name": name, "width": SIZE[0], "height": SIZE[1]}
            for image, name in enumerate(names, 1)
        ],
        "annotations": [{"id": key, **one} for key, one in enumerate(annotations, 1)],
        "categories": [{"id": k, "name": n} for k, n in zip(COCO_IDS, COCO_NAMES, strict=True)],
    }


def _detection(image: int, pair: Interaction) -> dict[str, object]:
    record: dict[str, object] = {"image_id": image, "person_box": pair.human}
    for role in _ROLES:
        score = round(pair.verbs.get(role, math.nan) * pair.confidence, 6)
        record[f"{role.rpartition('_')[0]}_agent"] = score
        record[role] = [*pair.thing, score]
    return record
