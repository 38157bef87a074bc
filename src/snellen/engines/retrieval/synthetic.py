"""Demo data: pictures of coloured shapes, and two models that read captions more or less well."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from snellen.core.hooks import DemoFiles
from snellen.core.scenes import Scene, Thing
from snellen.formats.atomic import write_bytes
from snellen.formats.json import encode_json
from snellen.metrics.arrays import Doubles

SET_SIZE = 6
_COLOURS = {"red": "#d1495b", "blue": "#30638e", "green": "#3a9d5d", "yellow": "#edae49"}
_GROUNDS = {"sand": "beach", "snow": "snow", "grass": "day", "heath": "dusk"}
_SHAPES = ("triangle", "square", "cup", "kite", "circle")
_COUNTS = ("one", "two", "three")
_QUERIES_A_SET = 8
_WIDTH = 32
_NOISE = {"baseline": 1.9, "improved": 1.45}

Name = TypeVar("Name", str, int)


@dataclass(frozen=True, slots=True)
class ShapeScene:
    """One picture."""

    shape: str
    ground: str
    colour: str
    count: int

    def picture(self) -> Scene:
        """What to paint."""
        centres = (96 * (2 * place + 1) // self.count for place in range(self.count))
        colour = _COLOURS[self.colour]
        things = [Thing(self.shape, (x - 26, 70, x + 26, 122), colour) for x in centres]
        return Scene((192, 144), things, sky=_GROUNDS[self.ground])


class ShapeWorld:
    """Sets of six pictures that differ in colour or number, and queries within each set."""

    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        looks = list(product(_COLOURS, range(1, len(_COUNTS) + 1)))
        self.scenes = [
            ShapeScene(shape, ground, *looks[look])
            for shape, ground in product(_SHAPES, _GROUNDS)
            for look in rng.permutation(len(looks))[:SET_SIZE]
        ]
        ordered = [(a, b) for a, b in product(range(SET_SIZE), repeat=2) if a != b]
        self.pairs = [  # each query's reference and target
            (first + ordered[choice][0], first + ordered[choice][1])
            for first in range(0, len(self.scenes), SET_SIZE)
            for choice in rng.permutation(len(ordered))[:_QUERIES_A_SET]
        ]
        self.gallery, self._rng = self._embed(rng), rng

    def caption(self, start: int, end: int) -> str:
        """Say how to get from one picture to another."""
        reference, target = self.scenes[start], self.scenes[end]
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

    def changes(self, start: int, end: int) -> list[str]:
        """Which of `colour` and `count` differ between two pictures."""
        one, other = self.scenes[start], self.scenes[end]
        return [key for key in ("colour", "count") if getattr(one, key) != getattr(other, key)]

    def alike(self, place: int) -> list[int]:
        """The pictures of the same things as this one, on any ground."""
        scene = self.scenes[place]
        return [
            at for at, one in enumerate(self.scenes) if replace(one, ground=scene.ground) == scene
        ]

    def models(self, hardness: float = 1.0) -> Iterator[tuple[str, Doubles]]:
        """Each model's vectors for the queries."""
        references, targets = self.gallery[np.array(self.pairs).T]
        confusion = self._rng.normal(size=targets.shape)  # what makes a query hard for both
        for model, noise in _NOISE.items():
            error = 0.9 * confusion + 0.45 * self._rng.normal(size=targets.shape)
            yield model, targets + 0.5 * references + 3 * noise * hardness * error

    def rankings(
        self, names: Sequence[Name], depth: int, hardness: float = 1.0
    ) -> dict[str, list[list[Name]]]:
        """Each model's list of names for each query."""
        unit = self.gallery / np.linalg.norm(self.gallery, axis=1)[:, None]
        return {
            model: np.array(names)[np.argsort(-queries @ unit.T)[:, :depth]].tolist()
            for model, queries in self.models(hardness)
        }

    def demo_files(
        self,
        folder: Path,
        truth: Path,
        public: Path,
        models: Mapping[str, Sequence[Path]],
        stems: Sequence[str],
    ) -> DemoFiles:
        """List what was written, and the pictures to paint under these names."""
        images = folder / "images"
        scenes = zip(stems, self.scenes, strict=True)
        pictures = {images / f"{stem}.png": scene.picture() for stem, scene in scenes}
        return DemoFiles(truth, models, {"split": "val"}, images, public, pictures)

    def _embed(self, rng: np.random.Generator) -> Doubles:
        """Add up a random direction for each property of a picture."""
        words = (*_SHAPES, *_GROUNDS, *_COLOURS, *range(1, len(_COUNTS) + 1))
        direction = dict(zip(words, rng.normal(size=(len(words), _WIDTH)), strict=True))
        sums = [
            1.6 * (direction[one.shape] + direction[one.ground])
            + direction[one.colour]
            + direction[one.count]
            for one in self.scenes
        ]
        return rng.normal(np.array(sums))


def write_demo_file(path: Path, value: object, hidden: tuple[str, ...] = ()) -> Path:
    """Write JSON. With `hidden`, the value is a list of records, which lose those fields."""
    records: Any = value
    if hidden:
        value = [{key: one[key] for key in one if key not in hidden} for one in records]
    write_bytes(path, encode_json(value), durable=False)
    return path
