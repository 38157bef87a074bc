"""The concepts in a sample, and the groups that they belong to."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from snellen.benchmarks.grit.tasks import GROUPS
from snellen.benchmarks.grit.truth import read_group_table
from snellen.core.errors import InputError, some
from snellen.core.source import Source

# GRIT's own table is private. This one sorts COCO's classes, and a few everyday words, into its
# 24 groups. It is model-labelled.
_MEMBERS = {
    "people": "person, people, man, men, woman, women, boy, girl, child, children, player",
    "body_parts": "hand, head, face, hair, arm, leg, foot, feet, eye",
    "birds": "bird, duck, parrot",
    "animals": "animal, bird, duck, parrot, cat, dog, horse, sheep, cow, elephant, bear, zebra, "
    "giraffe",
    "plants": "plant, potted plant, tree, flower, grass",
    "furniture": "bench, chair, couch, sofa, bed, dining table, table, desk, shelf",
    "structure": "house, building, wall, door, window, fence, tower",
    "clothing": "shirt, jacket, dress, pants, shorts, shoe",
    "clothing_accessories": "backpack, umbrella, handbag, tie, suitcase, hat, helmet",
    "vehicles": "bicycle, bike, car, motorcycle, airplane, plane, bus, train, truck, boat",
    "transport_infrastructure": "traffic light, fire hydrant, stop sign, parking meter, road",
    "musical_instruments": "guitar, piano, drum, violin",
    "food": "food, banana, apple, sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake",
    "beverages": "coffee, tea, wine, beer, juice, milk",
    "technology": "tv, laptop, mouse, remote, keyboard, cell phone, phone, computer, camera",
    "bathroom_objects": "toilet, sink, toothbrush, hair drier, towel",
    "kitchen_objects": "bottle, wine glass, cup, fork, knife, spoon, bowl, plate, microwave, "
    "oven, toaster, sink, refrigerator",
    "household_objects": "clock, vase, teddy bear, book, lamp, pillow",
    "stationery": "pen, pencil, paper, book, scissors",
    "sports_equipment": "frisbee, skis, snowboard, sports ball, ball, kite, baseball bat, "
    "baseball glove, skateboard, surfboard, tennis racket",
    "places": "kitchen, bathroom, bedroom, park, beach, airport, restaurant",
    "tools": "scissors, knife, hammer, ladder",
    "natural_landscape": "mountain, river, lake, ocean, sky, beach, snow",
}
_LONGEST_NAME = 3  # words


def lemma_groups(extra: Source | None) -> dict[str, list[str]]:
    """The built-in groups of each lemma, with the entries of a user's table in their place."""
    table: dict[str, list[str]] = {}
    for group, members in _MEMBERS.items():
        for lemma in members.split(", "):
            table.setdefault(lemma, []).append(group)
    if extra is None:
        return table
    given = read_group_table(extra)
    if unknown := [name for names in given.values() for name in names if name not in GROUPS]:
        problem = f"names groups that GRIT does not have: {some(unknown)}"
        raise InputError(extra, "", problem, f"use {', '.join(GROUPS)}", code="bad_record")
    return table | {as_lemma(lemma): list(map(str, names)) for lemma, names in given.items()}


def as_lemma(name: str) -> str:
    """Spell a category as lemmas are spelt: lower-case words, with single spaces."""
    return " ".join(_words(name))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def find_lemmas(text: str, vocabulary: Collection[str]) -> list[str]:
    """The lemmas that a text mentions, also in regular plurals. "Hot dogs" is no "dog"."""
    words, found, start = _words(text), [], 0
    while start < len(words):
        lemma, length = _longest(words[start : start + _LONGEST_NAME], vocabulary)
        found += [lemma] if lemma else []
        start += length
    return found


def _longest(words: Sequence[str], vocabulary: Collection[str]) -> tuple[str | None, int]:
    for length in range(len(words), 0, -1):
        phrase = " ".join(words[:length])
        singular = re.sub(r"(?<=[sxzho])es$", "", phrase)
        for lemma in (phrase, phrase.removesuffix("s"), singular):
            if lemma in vocabulary:
                return lemma, length
    return None, 1
