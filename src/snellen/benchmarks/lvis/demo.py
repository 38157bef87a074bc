"""The synthetic scenes, labelled as LVIS labels its images: each for only some classes."""

from __future__ import annotations

from pathlib import Path
from random import Random

from snellen.benchmarks.detection.demo import synthesise
from snellen.core.hooks import DemoFiles

_FREQUENCY = {"person": "f", "car": "f", "dog": "f", "bird": "r", "kite": "r"}


def write_demo(folder: Path, seed: int) -> DemoFiles:
    """Half of an image's absent classes are known to be absent. Some labels are left out."""
    data, chance = synthesise(seed + 2, images=50), Random(seed)
    truth, kept = data.truth, []
    for category in truth["categories"]:
        category["frequency"] = _FREQUENCY.get(category["name"], "c")
    for image in truth["images"]:
        objects = [one for one in truth["annotations"] if one["image_id"] == image["id"]]
        present = [one["category_id"] for one in objects]
        absent = [one["id"] for one in truth["categories"] if one["id"] not in present]
        image["neg_category_ids"] = sorted(chance.sample(absent, len(absent) // 2))
        incomplete = present[-1] in present[:-1]  # then the last object goes unlabelled
        image["not_exhaustive_category_ids"] = present[-1:] if incomplete else []
        kept += objects[:-1] if incomplete else objects
    truth["annotations"] = kept
    return data.write(folder)
