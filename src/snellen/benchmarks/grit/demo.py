"""A small synthetic exam of all seven tasks, and two made-up models' answers to it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.random import RandomState
from PIL import Image, ImageDraw

from snellen.benchmarks.grit import masks
from snellen.benchmarks.grit.build.corruptions import corrupt
from snellen.benchmarks.grit.build.exam import Record, write_exam
from snellen.benchmarks.grit.build.items import Item, Origin, Photo
from snellen.benchmarks.grit.build.plan import Plan
from snellen.benchmarks.grit.layout import PUBLIC
from snellen.benchmarks.grit.normals import encode_normals
from snellen.benchmarks.grit.tasks import TWIN_SUFFIX
from snellen.benchmarks.grit.writer import SubmissionWriter
from snellen.core.context import Context
from snellen.core.hooks import DemoFiles
from snellen.core.scenes import Scene, Thing
from snellen.core.workers import Workers
from snellen.metrics import rle
from snellen.metrics.arrays import Doubles

_SIZE = (320, 240)
_RELIEF = (48, 64)  # height and width of a normal map
_SCENES, _TWINS = 12, 10
_DISTORTIONS = ("gaussian_blur", "contrast", "pixelate", "jpeg")  # the quickest to make
_ASPECTS = {"dog": 1.3, "cat": 1.2, "car": 2.0, "bench": 1.8, "horse": 1.2, "boat": 1.7}
_SOURCES = (
    ("park", False, "day", ("dog", "cat", "car", "bench"), ("ball", "ball")),
    ("shore", True, "beach", ("dog", "car", "horse", "boat"), ("ball", "balloon")),
)
_PLACES = ("on the left", "in the middle", "on the right")
_SLOT = _SIZE[0] // len(_PLACES)
_COLOURS = ("red", "blue", "orange", "purple")
_MODELS = {"baseline": (0.34, 236), "improved": (0.2, 370)}  # error level, parameters
# A standing person's keypoints, eye to ankle: the offset from the middle, and the depth in the box.
_HALF_POSE = (
    *((0.07, 0.08), (0.15, 0.09), (0.26, 0.25), (0.38, 0.4)),
    *((0.42, 0.54), (0.16, 0.57), (0.18, 0.77), (0.2, 0.96)),
)
_POSE = np.array([(0.5, 0.11), *((0.5 + s * x, y) for x, y in _HALF_POSE for s in (1, -1))])


def write_demo(folder: Path, seed: int) -> DemoFiles:
    """Build the exam as `snellen grit build` would, on blank images, and answer it twice."""
    truth, dice = folder / "truth", RandomState(seed)
    images, scenes = truth / PUBLIC / "images", {}
    with TemporaryDirectory(dir=folder) as scratch:
        origins = []
        for name, new, sky, labels, balls in _SOURCES:
            Path(scratch, name).mkdir()
            items: list[Item] = []
            for number in range(_SCENES):
                photo = Photo(Path(scratch, name), f"{number}.jpg")
                scene = scenes[images / name / photo.name] = _scene(sky, labels, balls, dice)
                Image.new("L", _SIZE).save(photo.path)
                items += _items(photo, scene.things, str(dice.choice(labels)))
            items += [_relief(Path(scratch, name), number, dice) for number in range(_SCENES)]
            origins.append(Origin(name, new, items, ("person", *labels, *balls)))
        plan = Plan(seed=seed, twins=_TWINS, distortions=_DISTORTIONS)
        exam = write_exam(truth, origins, plan, Context(workers=Workers(1)))
    models = {name: [folder / f"{name}.zip"] for name in _MODELS}
    for name, (level, params) in _MODELS.items():
        with SubmissionWriter(
            models[name][0], params_in_millions=params, subset=plan.subset
        ) as out:
            _answer(out, exam, truth, level, seed)
    scenes |= dict(_twins(exam, images, scenes))
    return DemoFiles(truth, models, images=images, public=truth / PUBLIC, scenes=scenes)


def _twins(
    exam: Mapping[str, Sequence[Record]], images: Path, scenes: Mapping[Path, Scene]
) -> Iterator[tuple[Path, Scene]]:
    """The scene of each distorted sample: that of its original, with the distortion."""
    records = {one["input"]["example_id"]: one for task in exam.values() for one in task}
    for key, record in records.items():
        original, meta = records[key.removesuffix(TWIN_SUFFIX)], record["meta"]
        if meta["is_distorted"] and (scene := scenes.get(images / original["input"]["image_id"])):
            kind, strength = meta["distortion"], meta["distortion_strength"]
            distort = partial(corrupt, kind=kind, strength=strength, seed=0)
            yield images / record["input"]["image_id"], replace(scene, distort=distort)


def _scene(sky: str, labels: Sequence[str], balls: Sequence[str], dice: RandomState) -> Scene:
    """A person and two other things, with a ball in the air above each of those two."""
    things = []
    for slot, label in zip(dice.permutation(3), ("person", *dice.choice(labels, 2)), strict=True):
        width = dice.randint(44, 58) if label == "person" else dice.randint(68, 98)
        x, foot = _SLOT * slot + dice.randint(2, _SLOT - width), dice.randint(185, 232)
        box = [int(x), foot - round(width / _ASPECTS.get(label, 0.42)), int(x + width), foot]
        things.append(Thing(str(label), box, str(dice.choice(_COLOURS))))
    for ball, (left, top, right, _) in zip(balls, [one.box for one in things[1:]], strict=True):
        things.append(Thing(ball, [left, top - right + left, right - 30, top - 30]))
    return Scene(_SIZE, things, dice.randint(1000), sky)


def _items(photo: Photo, everything: Sequence[Thing], extra: str) -> Iterator[Item]:
    """Every task's samples of a scene. `extra` is asked for whether or not it is there."""
    things, balls = everything[:3], everything[3:]
    stem, (person, first, _) = photo.path.stem, things
    for number, thing in enumerate(things):
        name, key = thing.label, f"{stem}_{number}"
        yield Item("categorization", key, photo, [name], box=thing.box, lemmas=[name])
        phrase = f"the {thing.colour} {name} {_PLACES[int(thing.box[0]) // _SLOT]}"
        yield Item("refexp", key, photo, [thing.box], phrase, lemmas=[name])
    for name in dict.fromkeys([*(thing.label for thing in things), extra]):
        own, key = [thing for thing in things if thing.label == name], f"{stem}_{name}"
        yield Item("localization", key, photo, [one.box for one in own], name, lemmas=[name])
    for name in dict.fromkeys(ball.label for ball in balls):
        discs = [_disc(ball.box) for ball in balls if ball.label == name]
        yield Item("segmentation", f"{stem}_{name}", photo, discs, name, lemmas=[name])
    count = str(sum(thing.label == first.label for thing in things))
    questions = {
        f"How many {first.label}s are there?": count,
        "What colour is the shirt?": person.colour,
    }
    for number, (question, word) in enumerate(questions.items()):
        yield Item(
            "vqa", f"{stem}_{number}", photo, [word] * 9 + ["unsure"], question, text=question
        )
    corner, far = np.reshape(person.box, (2, 2))
    pose = np.column_stack([np.rint(corner + _POSE * (far - corner)), np.full(len(_POSE), 2)])
    yield Item("keypoint", stem, photo, [pose.ravel().tolist()], "person", lemmas=["person"])


def _disc(box: Sequence[float]) -> object:
    image = Image.new("1", _SIZE)
    ImageDraw.Draw(image).ellipse(list(box), 1)
    return masks.from_pixels(np.asarray(image)).as_json()


def _relief(folder: Path, number: int, dice: RandomState) -> Item:
    """Rolling ground: its normals, and its look under a low light."""
    normals = _waves(dice, 0.5) + np.array([0, 0, 1])
    light = normals @ (0.5, 0.3, 0.8) / np.linalg.norm(normals, axis=-1)
    photo, target = Photo(folder, f"ground_{number}.png"), folder / f"normals_{number}.png"
    Image.fromarray((light.clip(0, 1)[..., None] * (230, 205, 160)).astype(np.uint8)).save(
        photo.path
    )
    Image.fromarray(encode_normals(normals)).save(target, compress_level=1)
    return Item("normal", str(number), photo, target)


def _waves(dice: RandomState, height: float) -> Doubles:
    """A smooth field of vectors in the image's plane."""
    down, across, phase = dice.uniform(-0.2, 0.2, (3, 3))
    rows, columns = np.indices(_RELIEF)[..., None]
    return np.asarray(np.sin(rows * down + columns * across + 30 * phase) * (height, height, 0))


def _answer(
    out: SubmissionWriter,
    exam: Mapping[str, Sequence[Record]],
    truth: Path,
    level: float,
    seed: int,
) -> None:
    """Both models meet the same luck on most samples, as real ones find the same samples hard."""
    dice = RandomState()
    for task, records in exam.items():
        for place, record in enumerate(records):
            dice.seed([seed, len(task), place, round(100 * level) * (place % 3 == 0)])
            meta = record["meta"]
            hardship = meta["is_new_source"] + meta["has_new_concept"] + 2 * meta["is_distorted"]
            error = min(level * (1 + 0.3 * hardship) * dice.uniform(0.3, 1.7), 0.95)
            confidence = round(float(np.clip(1.05 - error + dice.normal(0, 0.08), 0, 1)), 3)
            answer = _guess(task, record["output"], truth, error, dice)
            out.add(task, record["input"]["example_id"], answer, confidence)


def _guess(
    task: str, output: Mapping[str, Any], truth: Path, error: float, dice: RandomState
) -> object:
    fails = dice.random_sample() < error
    if task == "normal":
        with Image.open(truth / "normals" / output["out_image_name"]) as image:
            return np.asarray(image) / 127.5 - 1 + _waves(dice, 0.08 + 0.3 * error)
    if output["words"]:
        others = ["person", "dog", "car"] if task == "categorization" else ["1", "unsure", "red"]
        return str(dice.choice(others)) if fails else output["words"][0]
    if task == "keypoint":
        return np.rint(output["points"] + dice.normal(0, 9 * error, 51) * np.tile([1, 1, 0], 17))
    if task == "segmentation":
        drawn = [rle.to_array(one["counts"], *one["size"]) for one in output["masks"]]
        moved = [np.roll(one, dice.normal(0, 12 * error, 2).astype(int), (0, 1)) for one in drawn]
        return moved[fails and dice.random_sample() < 0.4 :]
    boxes = np.reshape(output["bboxes"], (-1, 4))
    boxes = np.rint(boxes + dice.normal(0, 16 * error, boxes.shape))
    if not fails:
        return boxes
    x = dice.randint(0, 240)
    return np.vstack([[x, 130, x + 75, 205], boxes]) if dice.random_sample() < 0.6 else boxes[1:]
