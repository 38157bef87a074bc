"""The simulated detector behind both HOI workloads."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.datasets import coco_classes

Box = list[float]
Record = dict[str, Any]
Rng = np.random.RandomState  # its stream is frozen across NumPy versions

PERSON = 0
COCO_NAMES = [name.replace(" ", "_") for name in coco_classes.COCO_NAMES]


@dataclass
class Pair:
    """A human box and an object box (None: not visible), with the pair's true classes."""

    human: Box
    thing: Box | None
    label: int
    classes: set[int] = field(default_factory=set)
    confidence: float = 1.0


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
