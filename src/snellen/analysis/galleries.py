"""A plug-in's `galleries`, in the explorer's terms.

A gallery of a class becomes a class, and any other gallery a type. The examples that several
galleries have of one sample become one.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from snellen.core.benchmark import Scorecard
from snellen.core.inspection import Inspection, MarkType
from snellen.core.views import Example, Gallery, Picture

DEPTH = 2000
"""The most examples that a plug-in is asked for in one gallery."""

_ELSEWHERE = MarkType("Other", "ignored")  # of a sample that only a class's gallery holds


def from_galleries(cards: Sequence[Scorecard]) -> tuple[list[str], list[Inspection]]:
    """The ids of the rows, and each model's inspection. An example that is no sample adds a row."""
    galleries = [
        list(card.rules.galleries(card.evidence, DEPTH)) if card.detailed else [] for card in cards
    ]
    named = (one.id for own in galleries for gallery in own for one in gallery.examples)
    ids = list(dict.fromkeys([*cards[0].evidence.ids, *named]))
    rows = {key: row for row, key in enumerate(ids)}
    return ids, [_inspection(own, rows) for own in galleries]


def _inspection(galleries: Sequence[Gallery], rows: dict[str, int]) -> Inspection:
    names = dict.fromkeys(one.name for one in galleries if one.kind != "class")
    types = {name: place for place, name in enumerate(names)}
    names = dict.fromkeys(one.name for one in galleries if one.kind == "class")
    classes = {name: place for place, name in enumerate(names)}
    examples: dict[int, Example] = {}
    typed: dict[int, set[int]] = {}
    labelled: dict[int, set[int]] = {}
    for gallery in sorted(galleries, key=lambda one: one.kind != "worst"):
        held, places = (labelled, classes) if gallery.kind == "class" else (typed, types)
        for example in gallery.examples:
            row = rows[example.id]
            examples[row] = _merged(examples[row], example) if row in examples else example
            held.setdefault(row, set()).add(places[gallery.name])
    marks = [
        (row, kind, label)
        for row in examples
        for kind in sorted(typed.get(row, [len(types)]))
        for label in sorted(labelled.get(row, [-1]))
    ]
    badness = np.zeros(len(rows))
    badness[list(examples)] = np.arange(len(examples), 0, -1)
    return Inspection(
        [*(MarkType(name, "false") for name in types), _ELSEWHERE],
        list(classes),
        dict(zip(("sample", "type", "label"), np.array(marks, int).reshape(-1, 3).T, strict=True)),
        examples.get,
        badness=badness,
    )


def _merged(one: Example, other: Example) -> Example:
    pictures: dict[tuple[str, str], Picture] = {}
    for picture in (*one.pictures, *other.pictures):
        known = pictures.setdefault((picture.image, picture.caption), picture)
        shapes = {repr(shape): shape for shape in (*known.shapes, *picture.shapes)}
        pictures[picture.image, picture.caption] = replace(known, shapes=list(shapes.values()))
    added = {name: text for name, text in other.facts.items() if name not in one.facts}
    return Example(one.id, {**one.facts, **added}, list(pictures.values()))
