"""A synthetic split of coloured shapes, and two models that read its captions more or less well."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from snellen.benchmarks.cirr.annotations import CirrOptions, read_split
from snellen.benchmarks.cirr.submission import encode_submission, rank_both
from snellen.core.context import Context
from snellen.core.hooks import DemoFiles
from snellen.core.scenes import Scene, Thing
from snellen.core.source import Source
from snellen.formats.atomic import write_bytes
from snellen.formats.json import encode_json
from snellen.metrics.arrays import Doubles

_COLOURS = {"red": "#d1495b", "blue": "#30638e", "green": "#3a9d5d", "yellow": "#edae49"}
_GROUNDS = {"sand": "beach", "snow": "snow", "grass": "day", "heath": "dusk"}
_SHAPES = ("triangle", "square", "cup", "kite", "circle")
_COUNTS = ("one", "two", "three")
_SETS, _SET_SIZE, _QUERIES_A_SET = 20, 6, 8
_WIDTH = 32
_write = partial(write_bytes, durable=False)
_NOISE = {"baseline": 1.9, "improved": 1.45}


@dataclass(frozen=True, slots=True)
class _ShapeScene:
    name: str
    shape: str
    ground: str
    colour: str
    count: int


def write_demo(folder: Path, seed: int) -> DemoFiles:
    """Write the annotations with and without labels, and each model's two files."""
    rng = np.random.default_rng(seed)
    scenes = _scenes(rng)
    pairs = _pairs(rng)
    queries = [_query(number, scenes, *pair) for number, pair in enumerate(pairs)]
    public = [{k: v for k, v in one.items() if not k.startswith("target")} for one in queries]
    paths = {scene.name: f"./dev/{scene.name}.png" for scene in scenes}
    for root, captions in (("cirr", queries), ("public", public)):
        _write(folder / root / "captions/cap.rc2.val.json", encode_json(captions))
        _write(folder / root / "image_splits/split.rc2.val.json", encode_json(paths))
    pictures = {folder / "images" / paths[scene.name]: _picture(scene) for scene in scenes}
    split = read_split(Source.of(folder / "public", "truth"), CirrOptions(), labels=False)
    gallery = _embed(scenes, rng)
    references, targets = gallery[np.array(pairs).T]
    confusion = rng.normal(size=targets.shape)  # what makes a query hard for both models
    models: dict[str, list[Path]] = {}
    for model, noise in _NOISE.items():
        error = 0.9 * confusion + 0.45 * rng.normal(size=targets.shape)
        query = targets + 0.5 * references + 3 * noise * error
        arrays = {"pair_ids": list(split.pairs), "query": query}
        source = Source.of(arrays | {"image_names": list(paths), "gallery": gallery}, model)
        for metric, ranked in rank_both(source, split, Context()).items():
            models.setdefault(model, []).append(folder / f"{model}_{metric}.json")
            _write(models[model][-1], encode_submission(split, metric, ranked))
    return DemoFiles(
        folder / "cirr", models, {"split": "val"}, folder / "images", folder / "public", pictures
    )


def _scenes(rng: np.random.Generator) -> list[_ShapeScene]:
    """The images of a set share a shape and a ground, and differ in colour or number."""
    looks = list(product(_COLOURS, range(1, len(_COUNTS) + 1)))
    return [
        _ShapeScene(f"dev-{number}-{member // 2}-img{member % 2}", shape, ground, *looks[look])
        for number, (shape, ground) in zip(range(_SETS), product(_SHAPES, _GROUNDS), strict=True)
        for member, look in enumerate(rng.permutation(len(looks))[:_SET_SIZE])
    ]


def _pairs(rng: np.random.Generator) -> list[tuple[int, int]]:
    ordered = [(a, b) for a, b in product(range(_SET_SIZE), repeat=2) if a != b]
    return [
        (first + ordered[choice][0], first + ordered[choice][1])
        for first in range(0, _SETS * _SET_SIZE, _SET_SIZE)
        for choice in rng.permutation(len(ordered))[:_QUERIES_A_SET]
    ]


def _query(number: int, scenes: list[_ShapeScene], start: int, end: int) -> dict[str, object]:
    reference, target = scenes[start], scenes[end]
    members = scenes[start - start % _SET_SIZE :][:_SET_SIZE]
    soft = {target.name: 1.0}
    if number % 9 == 0:
        near = [one for one in members if one not in (reference, target)]
        soft |= {one.name: 0.5 for one in near if one.colour == target.colour}
    return {
        "pairid": 1000 + 3 * number,
        "reference": reference.name,
        "target_hard": target.name,
        "target_soft": soft,
        "caption": _caption(reference, target),
        "img_set": {"id": start // _SET_SIZE, "members": [one.name for one in members]},
    }


def _caption(reference: _ShapeScene, target: _ShapeScene) -> str:
    things = target.shape + "s" * (target.count > 1)
    count = _COUNTS[target.count - 1]
    if reference.count == target.count:
        return f"make the {things} {target.colour}"
    if reference.colour == target.colour:
        return f"keep the colour, but show {count} {things} on the {target.ground}"
    return (
        f"instead of {reference.colour}, show {count} {target.colour} {things}, "
        f"and leave the {target.ground} as it is"
    )


def _embed(scenes: list[_ShapeScene], rng: np.random.Generator) -> Doubles:
    """Add up a random direction for each property of an image."""
    words = (*_SHAPES, *_GROUNDS, *_COLOURS, *range(1, len(_COUNTS) + 1))
    direction = dict(zip(words, rng.normal(size=(len(words), _WIDTH)), strict=True))
    sums = [
        1.6 * (direction[one.shape] + direction[one.ground])
        + direction[one.colour]
        + direction[one.count]
        for one in scenes
    ]
    return rng.normal(np.array(sums))


def _picture(scene: _ShapeScene) -> Scene:
    centres = (96 * (2 * place + 1) // scene.count for place in range(scene.count))
    colour = _COLOURS[scene.colour]
    things = [Thing(scene.shape, (x - 26, 70, x + 26, 122), colour) for x in centres]
    return Scene((192, 144), things, sky=_GROUNDS[scene.ground])
