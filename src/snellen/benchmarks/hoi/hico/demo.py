"""A small synthetic HICO-DET, in the layouts of test_hico.json and of Diag-HOI's predictions."""

from __future__ import annotations

import random
from collections.abc import Sequence
from pathlib import Path

from snellen.benchmarks.hoi.demo_scenes import MODELS, Interaction, detect, make_scenes
from snellen.benchmarks.hoi.hico import classes
from snellen.core.hooks import DemoFiles
from snellen.datasets.coco_classes import COCO_IDS, COCO_NAMES
from snellen.formats.json import write_json

_VERBS = {
    "bicycle": ("ride", "hold", "wash"),
    "horse": ("ride", "feed", "no_interaction"),
    "dog": ("walk", "pet", "chase"),
    "bench": ("sit_on", "inspect"),
    "umbrella": ("hold", "stand_under"),
    "kite": ("fly", "no_interaction"),
    "sports ball": ("kick", "spin"),
}


def write_demo(folder: Path, seed: int) -> DemoFiles:
    """Write the labels and two models' predictions."""
    scenes, pictures = make_scenes(folder / "images", seed, _VERBS)
    write_json(folder / "test_hico.json", [_labels(*scene) for scene in scenes.items()])
    models = {}
    for model, skill in MODELS.items():
        chance = random.Random(seed)
        records = [
            _predictions(name, list(detect(chance, scene, _VERBS, skill)))
            for name, scene in scenes.items()
        ]
        models[model] = [folder / f"{model}.json"]
        write_json(models[model][0], records)
    return DemoFiles(folder / "test_hico.json", models, images=folder / "images", scenes=pictures)


def _boxes(pairs: Sequence[Interaction], ids: Sequence[int]) -> list[dict[str, object]]:
    return [
        {"bbox": box, "category_id": ids[COCO_NAMES.index(kind)]}
        for one in pairs
        for box, kind in ((one.human, "person"), (one.thing, one.kind))
    ]


def _triplet(pair: int, verb: int) -> dict[str, float]:
    return {"subject_id": 2 * pair, "object_id": 2 * pair + 1, "category_id": verb}


def _labels(name: str, scene: Sequence[Interaction]) -> dict[str, object]:
    triplets = [
        _triplet(pair, classes.VERBS.index(verb) + 1)
        for pair, one in enumerate(scene)
        for verb in one.verbs
    ]
    return {"file_name": name, "hoi_annotation": triplets, "annotations": _boxes(scene, COCO_IDS)}


def _predictions(name: str, pairs: Sequence[Interaction]) -> dict[str, object]:
    triplets = [
        _triplet(pair, classes.VERBS.index(verb))
        | {"score": round(score * one.confidence, 6), "action_score": round(score, 6)}
        for pair, one in enumerate(pairs)
        for verb, score in one.verbs.items()
    ]
    return {"filename": name, "predictions": _boxes(pairs, range(80)), "hoi_prediction": triplets}
