"""Synthetic scenes, and two simulated detectors with the faults that real ones have."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from snellen.core.hooks import DemoFiles
from snellen.core.scenes import Scene, Thing
from snellen.formats.json import write_json

_WIDTH, _HEIGHT = 320, 240


@dataclass(frozen=True, slots=True)
class _Class:
    name: str
    aspect: float  # width over height
    share: float
    lookalike: str
    flies: bool = False


_CLASSES = (
    _Class("person", 0.42, 6, "person"),
    _Class("car", 2.0, 4, "truck"),
    _Class("truck", 1.8, 2, "car"),
    _Class("bicycle", 1.5, 2, "bicycle"),
    _Class("dog", 1.3, 3, "cat"),
    _Class("cat", 1.3, 2, "dog"),
    _Class("horse", 1.25, 2, "dog"),
    _Class("bird", 1.3, 2, "kite", flies=True),
    _Class("kite", 0.8, 2, "bird", flies=True),
)
_IDS = {kind.name: number for number, kind in enumerate(_CLASSES, 1)}


@dataclass(frozen=True, slots=True)
class _Detector:
    jitter: float
    confusion: float
    blind_below: float  # the side, in pixels, at which it misses about half of the objects
    imagination: float


_DETECTORS = {
    "baseline": _Detector(0.085, 0.22, 26, 1.2),
    "improved": _Detector(0.068, 0.12, 20, 0.9),
}

_Object = tuple[_Class, Sequence[float]]


@dataclass(frozen=True, slots=True)
class Synthetic:
    """A truth and each detector's results, as COCO's JSON values, and the pictures to paint."""

    truth: dict[str, Any]
    results: dict[str, list[dict[str, Any]]]
    scenes: dict[str, Scene]  # by file name

    def files(self, truth: Path, models: Mapping[str, Path]) -> DemoFiles:
        """Name the files that were written. The pictures go beside the models' files."""
        images = models["baseline"].parent / "images"
        scenes = {images / name: scene for name, scene in self.scenes.items()}
        return DemoFiles(truth, {k: [v] for k, v in models.items()}, images=images, scenes=scenes)

    def write(self, folder: Path) -> DemoFiles:
        """Write them in COCO's layout."""
        write_json(folder / "instances.json", self.truth)
        for name, results in self.results.items():
            write_json(folder / f"{name}.json", results)
        models = {name: folder / f"{name}.json" for name in self.results}
        return self.files(folder / "instances.json", models)


def synthesise(seed: int, images: int = 80) -> Synthetic:
    """Draw the scenes, and run both detectors on them."""
    chance = Random(seed)
    scenes = {
        key: [_object(chance) for _ in range(chance.randint(2, 6))] for key in range(1, images + 1)
    }
    painted = {}
    for key, scene in scenes.items():
        things = [Thing(kind.name, (x, y, x + w, y + h)) for kind, (x, y, w, h) in scene]
        painted[f"{key:06}.jpg"] = Scene((_WIDTH, _HEIGHT), things, key)
    objects = [(key, kind, box) for key, scene in scenes.items() for kind, box in scene]
    truth = {
        "info": {"description": "Synthetic scenes made by snellen demo"},
        "images": [
            {"id": key, "file_name": f"{key:06}.jpg", "width": _WIDTH, "height": _HEIGHT}
            for key in scenes
        ],
        "categories": [{"id": number, "name": name} for name, number in _IDS.items()],
        "annotations": [
            {"id": number, **_record(key, kind.name, box), "area": box[2] * box[3], "iscrowd": 0}
            for number, (key, kind, box) in enumerate(objects, 1)
        ],
    }
    results = {
        name: [
            _record(key, label, box) | {"score": round(score, 4)}
            for key, scene in scenes.items()
            for label, box, score in _detect(scene, detector, seed * images + key)
        ]
        for name, detector in _DETECTORS.items()
    }
    return Synthetic(truth, results, painted)


def _record(image: int, label: str, box: Sequence[float]) -> dict[str, Any]:
    return {"image_id": image, "category_id": _IDS[label], "bbox": [round(x, 2) for x in box]}


def _object(chance: Random) -> _Object:
    (kind,) = chance.choices(_CLASSES, [one.share for one in _CLASSES])
    side = chance.triangular(20, 60, 30) if kind.flies else chance.triangular(22, 125, 45)
    width, height = round(side * kind.aspect**0.5), min(round(side / kind.aspect**0.5), 170)
    foot = chance.randint(height, 110) if kind.flies else chance.randint(175, _HEIGHT - 4)
    return kind, (chance.randint(0, _WIDTH - width), foot - height, width, height)


def _detect(
    scene: Sequence[_Object], detector: _Detector, seed: int
) -> Iterator[tuple[str, Sequence[float], float]]:
    """Both detectors draw the same luck, as two real models find the same images hard."""
    for place, (kind, (x, y, width, height)) in enumerate(scene):
        luck = Random(f"{seed} {place}")
        if luck.random() < 1 / (1 + (width * height / detector.blind_below**2) ** 2):
            continue
        for repeat in range(1 + (luck.random() < 0.2)):
            spread = detector.jitter * luck.lognormvariate(0, 0.6)
            dx, dy, dw, dh = (luck.gauss(0, spread) for _ in range(4))
            box = (x + dx * width, y + dy * height, width * 2.7**dw, height * 2.7**dh)
            confused = luck.random() < detector.confusion
            doubt = 1.6 * spread + 0.2 * repeat + 0.15 * confused + abs(luck.gauss(0, 0.2))
            yield kind.lookalike if confused else kind.name, box, max(0.98 - doubt, 0.05)
    luck = Random(seed)
    for _ in range(int(luck.expovariate(1) * detector.imagination)):
        kind, imagined = _object(luck)
        yield kind.name, imagined, luck.betavariate(2, 4)
