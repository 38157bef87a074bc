"""Galleries as the JSON that the page's script draws from.

Each image is embedded once. Shapes stay data, so that they are crisp and can be switched off.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import msgspec
import numpy as np

from snellen.analysis.findings import DEPTH
from snellen.core.views import Example, Gallery, Picture, Shape
from snellen.formats.image_folders import ImageFolders
from snellen.render.cells import printable
from snellen.render.pictures import boxes_in_pixels, limbs, points_in_pixels, run_lengths

Json: TypeAlias = Mapping[str, object]

_CLASS_EXAMPLES = 700  # in all the class galleries of a section
_LETTERS = 1500
_SHAPES = 80
_FEATURED_SHARE = 3  # the worst samples and the error types get larger pictures than classes
_KINDS = ("worst", "error", "class")


@dataclass(slots=True)
class Album:
    """The images that a report's galleries name."""

    slots: dict[Path, int] = field(default_factory=dict)  # where each stands in the page's list
    missing: dict[str, None] = field(default_factory=dict)
    _urgency: dict[Path, float] = field(default_factory=dict)
    _featured: set[Path] = field(default_factory=set)

    def add(self, name: str, folders: ImageFolders, kind: str, rank: int) -> int | None:
        """Note that an example of this rank shows an image. Return its slot, if it is found."""
        path = folders.find(name) if folders else None
        if path is None:
            if folders:
                self.missing[name] = None
            return None
        if kind != "class":
            self._featured.add(path)
        urgency = rank if kind == "class" else rank / DEPTH - 1
        self._urgency[path] = min(urgency, self._urgency.get(path, urgency))
        return self.slots.setdefault(path, len(self.slots))

    def shares(self) -> dict[Path, float]:
        """Each image's share of the room, with those to keep longest first."""
        ordered = sorted(self._urgency, key=self._urgency.__getitem__)
        return {path: _FEATURED_SHARE if path in self._featured else 1 for path in ordered}


def gallery_data(
    galleries: Mapping[str, Sequence[Gallery]], folders: ImageFolders, album: Album, depth: int
) -> list[Json]:
    """Join the models' galleries by kind and name, each with at most `depth` examples."""
    classes = sum(one.kind == "class" for own in galleries.values() for one in own)
    class_depth = min(depth, max(2, _CLASS_EXAMPLES // max(classes, 1)))
    joined: dict[tuple[str, str], list[Json]] = {}
    for model, own in galleries.items():
        for gallery in own:
            shown = gallery.examples[: class_depth if gallery.kind == "class" else depth]
            examples = [
                _example(
                    one, [album.add(p.image, folders, gallery.kind, rank) for p in one.pictures]
                )
                for rank, one in enumerate(shown)
            ]
            version = {"model": _text(model), "total": int(gallery.total), "examples": examples}
            joined.setdefault((gallery.kind, gallery.name), []).append(version)
    return [
        {"kind": kind, "name": printable(name), "versions": joined[kind, name]}
        for kind, name in sorted(joined, key=lambda key: _KINDS.index(key[0]))
    ]


def script_json(value: object) -> str:
    """Encode JSON that cannot end the script element that holds it."""
    return msgspec.json.encode(value).decode().replace("<", "\\u003c")


def _example(example: Example, slots: Sequence[int | None]) -> Json:
    return {
        "id": _text(example.id),
        "facts": [[_text(name), _text(value)] for name, value in example.facts.items()],
        "pictures": list(map(_picture, example.pictures, slots)),
    }


def _picture(picture: Picture, slot: int | None) -> Json:
    shapes = [] if slot is None else list(map(_shape, picture.shapes[:_SHAPES]))
    caption = picture.caption
    if len(shapes) < len(picture.shapes) and slot is not None:
        caption += f" (the first {_SHAPES} of {len(picture.shapes):,} shapes)"
    return {"name": _text(picture.image), "caption": _text(caption), "slot": slot, "shapes": shapes}


def _shape(shape: Shape) -> Json:
    digits = 4 if shape.normalised else 1
    parts: dict[str, object] = {
        "role": shape.role,
        "label": _text(shape.label),
        "normalised": shape.normalised,
        "boxes": boxes_in_pixels(shape, (1, 1)).round(digits).tolist(),
    }
    if shape.keypoints is not None:
        points = points_in_pixels(shape, (1, 1)).round(digits)
        parts["points"] = points[~np.isnan(points[:, 0])].tolist()
        parts["limbs"] = limbs(points).tolist()
    if shape.mask is not None:
        size = [int(side) for side in shape.mask["size"]]
        parts["mask"] = {"size": size, "runs": run_lengths(shape.mask).tolist()}
    return {name: part for name, part in parts.items() if part}


def _text(text: str) -> str:
    return printable(text if len(text) <= _LETTERS else text[: _LETTERS - 1] + "…")
