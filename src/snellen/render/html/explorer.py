"""An explorer as the data that the page's script filters and draws.

Names and texts are plain JSON. Columns of numbers are packed, which lets a million marks fit.
Every sample has its id, its scores and its marks; texts and pictures go by priority.
"""

from __future__ import annotations

import base64
import gzip
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from snellen.analysis.explorer import Explorer
from snellen.core.context import Context
from snellen.core.evidence import take
from snellen.core.inspection import FALSE_NEGATIVES, FALSE_POSITIVES, Inspection
from snellen.core.views import Example, Picture, Shape
from snellen.formats.image_folders import ImageFolders
from snellen.render.cells import printable, without_folders
from snellen.render.html.album import Album, Shown, Wanted
from snellen.render.pictures import SKELETON, boxes_in_pixels, points_in_pixels, run_lengths

_LETTERS = 1500
_TEXT_SHARE, _MASK_SHARE = 0.5, 0.3  # of the room, at most, where there are pictures too
_AMPLE_MASK_BYTES = 30_000_000  # where the page may pass its limit
_STEPS = 4095  # across an image, in a packed coordinate; 0 is kept for none
_TRUTHS = ("found", "miss")


def script_json(value: object) -> str:
    """Encode JSON that cannot end the script element that holds it."""
    return msgspec.json.encode(value).decode().replace("<", "\\u003c")


def explorer_json(
    explorer: Explorer, folders: ImageFolders, album: Album, room: int, context: Context
) -> str:
    """All that one section's explorer needs, in about `room` bytes."""
    first, rows = explorer.first, len(explorer.ids)
    slices = [(by, *item) for by, values in explorer.slices.items() for item in values.items()]
    members = np.zeros((len(slices), rows), bool)
    for place, (_, _, flags) in enumerate(slices):
        members[place, : len(flags)] = flags
    models = [_model(explorer, name) for name in explorer.models]
    data: dict[str, object] = {
        "ids": [printable(without_folders(key)) for key in explorer.ids],
        "types": [[printable(one.name), one.tone, one.meaning] for one in first.types],
        "totals": {"false": FALSE_POSITIVES, "miss": FALSE_NEGATIVES},
        "classes": list(map(printable, first.classes)),
        "tags": list(map(printable, first.tags)),
        "slices": [[printable(by), printable(value)] for by, value, _ in slices],
        "members": _packed(np.packbits(members, axis=1, bitorder="little")),
        "stops": explorer.stops,  # JSON has -inf as null
        "lowest": explorer.lowest,
        "start": explorer.start,
        "ratio": explorer.ratio,
        "overlapName": first.overlap_name,
        "scoreName": first.score_name,
        "skeleton": SKELETON,
        "models": models,
    }
    room -= len(script_json(data))
    texts = _Texts(explorer)
    text_room = round(room * _TEXT_SHARE) if folders else room
    room -= texts.fill(text_room if album.limited else sys.maxsize)
    mask_room = round(room * _MASK_SHARE) if album.limited else _AMPLE_MASK_BYTES
    masks = sum(sum(map(len, one.marks.get("mask", ()))) for one in explorer.models.values())
    wanted = list(texts.wanted())
    images = album.fill(wanted, folders, room - min(masks, mask_room), context)
    slots = {id(image): image for image in images if image}
    places = {key: place for place, key in enumerate(slots)}
    frames = np.zeros((rows, 2))
    for (part, row, picture), image in zip(texts.pictures, images, strict=True):
        if image:
            part["slot"] = places[id(image)]
            part["shapes"] = [_shape(shape, image) for shape in picture.shapes]
            frames[row] = frames[row] if frames[row].any() else (image.width, image.height)
    for model, (name, one) in zip(models, explorer.models.items(), strict=True):
        model["examples"] = _packed(texts.examples[name])
        model["shapes"] = _mark_shapes(one, frames, mask_room // len(models))
    named = {(one.name, one.data) for one in wanted}
    data |= {"parts": texts.parts, "examples": list(texts.lists), "untold": texts.untold}
    data |= {"images": list(slots.values()), "named": len(named), "folders": bool(folders)}
    return script_json(data)


def _model(explorer: Explorer, name: str) -> dict[str, object]:
    one, rows = explorer.models[name], len(explorer.ids)
    columns = {key: one.marks[key] for key in ("type", "low", "high")}
    columns |= {key: one.marks[key] + 1 for key in ("label", "tag")}  # so that 0 is none
    columns["count"] = np.bincount(one.marks["sample"], minlength=rows)
    for key, given in (("badness", one.badness), ("suspicion", one.suspicion)):
        columns[key] = np.unique(np.zeros(rows) if given is None else given, return_inverse=True)[1]
    if explorer.scores:
        columns["score"] = explorer.scores[name]
    if terms := one.class_scores:
        columns["termCount"] = np.bincount(terms["sample"], minlength=rows)
        columns |= {"termLabel": terms["label"] + 1, "termScore": terms["score"]}
    return {"name": printable(name), **{key: _packed(column) for key, column in columns.items()}}


def _packed(column: NDArray[Any]) -> dict[str, str]:
    """A column of floats, or of whole numbers from 0, as the typed array that holds it."""
    kind = (
        np.dtype(float)
        if column.dtype.kind == "f"
        else np.min_scalar_type(int(column.max(initial=0)))
    )
    data = column.astype(kind.newbyteorder("<")).tobytes()
    return {"packed": kind.name, "gzip": _zipped(data)}


def _zipped(data: bytes) -> str:
    return base64.b64encode(gzip.compress(data, 6, mtime=0)).decode()


@dataclass(slots=True)
class _Texts:
    """The samples' facts and pictures. A part that several models or samples share is kept once."""

    explorer: Explorer
    parts: list[object] = field(default_factory=list)  # a fact as a pair, a picture as an object
    lists: dict[tuple[int, ...], int] = field(default_factory=dict)  # each example's parts
    examples: dict[str, NDArray[np.intp]] = field(default_factory=dict)  # places in `lists`, from 1
    pictures: list[tuple[dict[str, object], int, Picture]] = field(default_factory=list)
    untold: int = 0  # the samples whose parts did not fit
    _places: dict[object, int] = field(default_factory=dict)
    _bytes: int = 0

    def fill(self, room: int) -> int:
        """Open samples until the room is full, and return the bytes that they take."""
        rows, models = len(self.explorer.ids), self.explorer.models
        self.examples = {name: np.zeros(rows, np.intp) for name in models}
        for done, row in enumerate(self.explorer.priority.tolist()):
            if self._bytes > room:
                self.untold = rows - done
                break
            for name, one in models.items():
                if example := one.example(row):
                    self.examples[name][row] = self._add(example, row)
        return self._bytes

    def wanted(self) -> Iterator[Wanted]:
        """Each picture, with what its shapes say of its size and what they will cost."""
        reach, cost = _mark_needs(self.explorer)
        for _, row, picture in self.pictures:
            shapes = [_shape(shape, None) for shape in picture.shapes]
            corners = [
                corner
                for shape in picture.shapes
                if shape.role != "prediction" and not shape.normalised
                for corner in boxes_in_pixels(shape, (1, 1))[:, 2:]
            ]
            x, y = np.max([reach[row], *corners], axis=0).tolist()
            extra = len(script_json(shapes)) + int(cost[row])
            drawn_on = bool(shapes or cost[row])
            yield Wanted(picture.image, picture.data, picture.size, (x, y), drawn_on, extra)

    def _add(self, example: Example, row: int) -> int:
        places = [self._fact(name, text) for name, text in example.facts.items()]
        places += [self._picture(picture, row) for picture in example.pictures]
        self._bytes += 6 * len(places) + 4
        return self.lists.setdefault(tuple(places), len(self.lists) + 1)

    def _fact(self, name: str, text: str) -> int:
        if (name, text) not in self._places:
            self._keep((name, text), [_text(name), _text(text)])
        return self._places[name, text]

    def _picture(self, picture: Picture, row: int) -> int:
        own = picture.predicted or any(shape.role == "prediction" for shape in picture.shapes)
        key = repr(picture), row if own else None
        if key not in self._places:
            name, caption = _text(without_folders(picture.image)), _text(picture.caption)
            given = {"name": name, "caption": caption, "own": own}
            part: dict[str, object] = {key: value for key, value in given.items() if value}
            self.pictures.append((part, row, picture))
            self._keep(key, part)
        return self._places[key]

    def _keep(self, key: object, part: object) -> None:
        self._places[key] = len(self.parts)
        self.parts.append(part)
        self._bytes += len(script_json(part).encode()) + 1


def _text(text: str) -> str:
    """Keep both ends of a long text, since an answer often commits at its end."""
    half = _LETTERS // 2
    return printable(text if len(text) <= _LETTERS else f"{text[:half]} […] {text[-half:]}")


def _mark_needs(explorer: Explorer) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each sample: how far its true boxes reach in x and y, and the bytes of its marks."""
    rows = len(explorer.ids)
    reach, cost = np.zeros((rows, 2)), np.zeros(rows)
    for one in explorer.models.values():
        if "box" not in one.marks:
            continue
        numbers = 6 + sum(np.prod(one.marks[n].shape[1:]) for n in _drawn(one.marks) if n != "box")
        cost += 2.4 * numbers * np.bincount(one.marks["sample"], minlength=rows)
        true = np.array([kind.tone in _TRUTHS for kind in one.types])[one.marks["type"]]
        if not one.normalised:
            np.fmax.at(reach, one.marks["sample"][true], one.marks["box"][true, 2:])
    return reach, cost


def _drawn(marks: Mapping[str, NDArray[Any]]) -> list[str]:
    return [name for name in ("box", "linked_box", "keypoints") if name in marks]


def _mark_shapes(one: Inspection, frames: NDArray[np.float64], mask_room: int) -> dict[str, object]:
    """The shapes of the marks of the samples that have a picture, in the marks' order."""
    if "box" not in one.marks:
        return {}
    marks = take(one.marks, frames[one.marks["sample"], 0] > 0)
    sides = np.ones((1, 1, 2)) if one.normalised else frames[marks["sample"]][:, None]
    columns = {"pictured": frames[:, 0] > 0}
    for name in _drawn(marks):
        given = marks[name].astype(np.float64)
        if name == "keypoints":
            points = np.where(given[..., 2:] > 0, given[..., :2], np.nan)
        else:
            points = np.sort(given.reshape(-1, 2, 2), axis=1)
        columns[name] = np.nan_to_num(1 + np.rint((points / sides).clip(0, 1) * _STEPS)).astype(int)
    shapes: dict[str, object] = {name: _packed(column) for name, column in columns.items()}
    for name in marks.keys() & {"score", "overlap"}:
        # Cut, not rounded: 0.498 must not read as 0.50 where 0.5 is the threshold.
        hundredths = np.floor(100 * marks[name].astype(np.float64) + 1e-5)
        shapes[name] = _packed(hundredths)
    if "mask" in marks:
        shapes |= _masks(marks, mask_room)
    return dict(sorted(shapes.items()))


def _masks(marks: Mapping[str, NDArray[Any]], room: int) -> dict[str, object]:
    """The masks that fit: the labels' first, then those of the highest scores."""
    places, kept = np.zeros(len(marks["mask"]), np.intp), dict[tuple[int, int, str], int]()
    for row in np.argsort(-np.nan_to_num(marks["score"], nan=np.inf), kind="stable").tolist():
        height, width = marks["mask_size"][row].tolist()
        mask = (height, width, marks["mask"][row])
        if mask[2] and (mask in kept or (room := room - len(mask[2])) > 0):
            places[row] = kept.setdefault(mask, len(kept) + 1)
    listed = {"packed": "json", "gzip": _zipped(msgspec.json.encode(list(kept)))}
    return {"mask": _packed(places), "masks": listed}


def _shape(shape: Shape, image: Shown | None) -> dict[str, object]:
    """A shape that is no mark, with coordinates as fractions of its image."""
    sides = (1, 1) if shape.normalised or not image else (image.width, image.height)
    boxes = boxes_in_pixels(shape, (1, 1)).reshape(-1, 2, 2) / sides
    parts: dict[str, object] = {
        "tone": shape.role,
        "label": _text(shape.label),
        "boxes": boxes.round(4).reshape(-1, 4).tolist(),
        "points": (points_in_pixels(shape, (1, 1)) / sides).round(4).tolist(),  # NaN is null
    }
    if shape.mask is not None:
        counts = shape.mask["counts"]
        runs = counts if isinstance(counts, str) else run_lengths(shape.mask).tolist()
        parts["mask"] = [*map(int, shape.mask["size"]), runs]
    return parts
