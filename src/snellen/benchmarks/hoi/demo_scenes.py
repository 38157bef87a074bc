"""Synthetic scenes of people with objects, and a simulated detector, for both demos."""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from snellen.core.scenes import Scene, Thing

Box = list[float]
SIZE = (320, 240)
MODELS = {"baseline": 0.5, "improved": 0.53}  # each one's skill
_IMAGES = 60
_SHAPES = {  # width, height, and the object's top as a share of the person's height
    "bicycle": (78, 48, 0.58),
    "horse": (92, 70, 0.42),
    "dog": (48, 36, 0.68),
    "bench": (84, 42, 0.62),
    "umbrella": (56, 50, -0.22),
    "kite": (36, 42, -0.5),
    "sports ball": (26, 26, 0.74),
    "laptop": (40, 30, 0.4),
    "pizza": (34, 30, 0.3),
}


@dataclass(frozen=True, slots=True)
class Interaction:
    """A person, an object, and what the one does to the other, with a score for each verb."""

    human: Box
    thing: Box
    kind: str
    verbs: Mapping[str, float]
    confidence: float = 1.0


def make_scenes(
    folder: Path, seed: int, verbs: Mapping[str, Sequence[str]]
) -> tuple[dict[str, list[Interaction]], dict[Path, Scene]]:
    """Invent interactions and their pictures. Each object's first verb is its commonest."""
    chance = random.Random(seed)
    scenes, pictures = {}, {}
    for index in range(1, _IMAGES + 1):
        lefts = chance.choice([[110], [25, 180], [25, 180]])
        scene = [_interaction(chance, left + chance.randint(-15, 15), verbs) for left in lefts]
        things = [Thing("person", one.human) for one in scene]
        things += [Thing(one.kind, one.thing) for one in scene]
        name = f"synthetic_{index:08d}.jpg"
        pictures[folder / name] = Scene(SIZE, things, seed + index)
        scenes[name] = scene
    return scenes, pictures


def detect(
    chance: random.Random,
    scene: Sequence[Interaction],
    verbs: Mapping[str, Sequence[str]],
    skill: float,
) -> Iterator[Interaction]:
    """Simulate a detector's pairs: hits, repeats, poor boxes and wrong partners.

    Every skill draws the same random numbers, so two models differ by their skill alone.
    """

    def guess(human: Box, on: Interaction, blurs: tuple[float, float], most: float) -> Interaction:
        scores = {
            verb: chance.uniform(skill / 2, 1)
            if verb in on.verbs
            else chance.uniform(0, 1.2 - skill)
            for verb in verbs[on.kind]
        }
        boxes = _blurred(chance, human, blurs[0]), _blurred(chance, on.thing, blurs[1])
        return Interaction(*boxes, on.kind, scores, chance.uniform(most / 2, most))

    sharp, poor = 0.32 - 0.2 * skill, 0.7
    for one in scene:
        blur = sharp if chance.random() < 0.9 else poor
        yield guess(one.human, one, (sharp, blur), 1)
        for blurs in ((sharp, sharp), (poor, sharp), (sharp, poor), (poor, poor)):
            if chance.random() < 0.4:
                yield guess(one.human, one, blurs, 1.3 - skill)
        for other in scene:
            if other is not one and chance.random() < 0.5:
                yield guess(one.human, other, (sharp, sharp), 1.2 - skill)


def _interaction(
    chance: random.Random, left: int, verbs: Mapping[str, Sequence[str]]
) -> Interaction:
    kind = chance.choice(list(verbs))
    width, height, top = _SHAPES[kind]
    tall, feet = chance.randint(92, 118), chance.randint(195, 225)
    human = [left, feet - tall, left + round(tall / 2.4), feet]
    x, y = left + chance.randint(18, 30), round(feet - tall + top * tall)
    first, *others = verbs[kind]
    done = [verb for verb in others if chance.random() < 0.35]
    if not done or chance.random() < 0.6:
        done.insert(0, first)
    thing = [x, y, x + width, min(y + height, SIZE[1] - 2)]
    return Interaction([*map(float, human)], [*map(float, thing)], kind, dict.fromkeys(done, 1.0))


def _blurred(chance: random.Random, box: Box, amount: float) -> Box:
    width, height = box[2] - box[0], box[3] - box[1]
    x = box[0] + chance.uniform(-amount, amount) * width
    y = box[1] + chance.uniform(-amount, amount) * height
    width, height = (side * chance.uniform(0.9, 1.1) for side in (width, height))
    return [round(edge, 1) for edge in (x, y, x + width, y + height)]
