"""Boxes, masks, keypoints and labels, drawn on a copy of an image, and sheets of such."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from colorsys import hls_to_rgb
from contextlib import suppress
from functools import cache
from itertools import cycle
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from snellen.core.views import Role, Shape
from snellen.metrics import rle

Colour: TypeAlias = tuple[int, int, int]

ROLE_COLOURS: Mapping[Role, Colour] = {
    "input": (0, 0, 200),
    "truth": (0, 200, 0),
    "prediction": (200, 0, 200),
}
# Nine steps of 22 round the colour wheel, so that neighbours in the list look unlike.
PALETTE: Sequence[Colour] = tuple(
    (round(255 * red), round(255 * green), round(255 * blue))
    for step in range(22)
    for red, green, blue in [hls_to_rgb(step * 9 % 22 / 22, (0.45, 0.6)[step % 2], 0.8)]
)
# COCO's 17 body points: the face, then the arms, then the trunk and legs.
SKELETON = (
    *((0, 1), (0, 2), (1, 3), (2, 4)),
    *((0, 5), (0, 6), (5, 7), (6, 8), (7, 9), (8, 10)),
    *((5, 11), (6, 12), (11, 13), (12, 14), (13, 15), (14, 16)),
)
BODY_POINTS = 17
_FAR = 1e6  # Pillow overflows on coordinates much beyond any image
_BOX_WIDTH, _LIMB_WIDTH, _DOT_RADIUS = 3, 4, 5
_GAP, _TEXT, _LINE, _LETTER = 10, 16, 21, 10  # of a sheet of pictures and their captions
_LEAST_WIDTH, _MOST_LINES = 240, 8
_FONTS = ("DejaVuSans.ttf", "Arial.ttf", "arial.ttf")  # as Linux, macOS and Windows have them


def draw(image: Image.Image, shapes: Iterable[Shape]) -> Image.Image:
    """Return an RGB copy of `image` with the shapes on it. Call it again to stack layers.

    Boxes take their role's colour, and each mask and each person the next of `PALETTE`.
    Masks lie lowest and labels on top. A mask of another size is stretched to the image.
    """
    canvas = image.convert("RGB")
    shapes = list(shapes)
    coloured = list(zip(filter(_is_instance, shapes), cycle(PALETTE)))
    for shape, colour in coloured:
        if shape.mask is not None:
            half = Image.fromarray(mask_pixels(shape.mask, canvas.size) * np.uint8(128))
            canvas.paste(colour, mask=half)
    pen = ImageDraw.Draw(canvas)
    for shape, colour in coloured:
        _draw_person(pen, points_in_pixels(shape, canvas.size), colour)
    for shape in shapes:
        _draw_boxes(pen, boxes_in_pixels(shape, canvas.size), ROLE_COLOURS[shape.role])
    for shape in shapes:
        _draw_label(pen, shape, ROLE_COLOURS[shape.role], canvas.size)
    return canvas


def mask_pixels(mask: Mapping[str, Any], size: tuple[int, int]) -> NDArray[np.bool_]:
    """Decode a COCO run-length mask, stretched to `size` (width, height)."""
    height, width = map(int, mask["size"])
    lengths = run_lengths(mask)
    columns = np.repeat(np.arange(len(lengths)) & 1 == 1, lengths).reshape(width, height)
    return np.asarray(Image.fromarray(columns.T).resize(size, Image.Resampling.NEAREST))


def run_lengths(mask: Mapping[str, Any]) -> NDArray[np.int64]:
    """A COCO mask's runs down its columns, background first, however its counts are written."""
    counts = mask["counts"]
    if isinstance(counts, bytes):
        counts = counts.decode("ascii")
    return np.asarray(rle.decode([counts]).lengths if isinstance(counts, str) else counts, np.int64)


def boxes_in_pixels(shape: Shape, size: tuple[int, int]) -> NDArray[np.float64]:
    """A shape's box and then its linked box, as rows with ordered corners, without NaN ones."""
    given = [box for box in (shape.box, shape.linked_box) if box is not None]
    corners = np.array(given, np.float64).reshape(-1, 2, 2) * (size if shape.normalised else 1)
    corners = corners[~np.isnan(corners).any(axis=(1, 2))]
    return np.sort(corners, axis=1).clip(-_FAR, _FAR).reshape(-1, 4)


def points_in_pixels(shape: Shape, size: tuple[int, int]) -> NDArray[np.float64]:
    """A shape's keypoints as rows of x and y, with NaN for each one that is not to be drawn."""
    rows = np.array(() if shape.keypoints is None else shape.keypoints, np.float64).reshape(-1, 3)
    points = (rows[:, :2] * (size if shape.normalised else 1)).clip(-_FAR, _FAR)
    points[~(rows[:, 2] > 0) | np.isnan(points).any(axis=1)] = np.nan
    return points


def limbs(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """The lines between a body's drawn points, as rows of x1, y1, x2, y2."""
    if len(points) != BODY_POINTS:
        return np.empty((0, 4))
    lines = points[np.array(SKELETON)].reshape(-1, 4)
    return np.asarray(lines[~np.isnan(lines).any(axis=1)])


def _is_instance(shape: Shape) -> bool:
    return shape.mask is not None or not np.isnan(points_in_pixels(shape, (1, 1))).all()


def _draw_person(pen: ImageDraw.ImageDraw, points: NDArray[np.float64], colour: Colour) -> None:
    bright = tuple(min(255, 2 * channel) for channel in colour)
    for line in limbs(points).tolist():
        pen.line(line, bright, _LIMB_WIDTH)
    reach = _DOT_RADIUS
    for x, y in points[~np.isnan(points[:, 0])].tolist():
        pen.ellipse((x - reach, y - reach, x + reach, y + reach), colour)


def _draw_boxes(pen: ImageDraw.ImageDraw, boxes: NDArray[np.float64], colour: Colour) -> None:
    for box in boxes.tolist():
        pen.rectangle(box, outline=colour, width=_BOX_WIDTH)
    if len(boxes) == 2:
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        pen.line(centres.ravel().tolist(), colour, _BOX_WIDTH)


def _draw_label(
    pen: ImageDraw.ImageDraw, shape: Shape, colour: Colour, size: tuple[int, int]
) -> None:
    """Put a truth's label at its box's top and a prediction's at the foot, so that both show."""
    boxes = boxes_in_pixels(shape, size)
    if not shape.label or not len(boxes):
        return
    text = " ".join(shape.label.split())
    height = max(11, max(size) // 45)
    font = ImageFont.load_default(height)
    width, height = pen.textlength(text, font) + 6, height + 5
    left, top, _, bottom = boxes[0]
    x = max(0, min(left, size[0] - width))
    y = max(0, min(bottom if shape.role == "prediction" else top - height, size[1] - height))
    pen.rectangle((x, y, x + width, y + height), colour)
    light = np.dot(colour, (0.3, 0.6, 0.1)) > 110
    pen.text((x + 3, y + 2), text, "black" if light else "white", font)


def side_by_side(panels: Sequence[tuple[Image.Image, str]]) -> Image.Image:
    """Lay images in a row, on white. A caption wraps to the width of its image."""
    widths = [max(image.width, _LEAST_WIDTH) for image, _ in panels]
    captions = [_wrapped(text, w) for (_, text), w in zip(panels, widths, strict=True)]
    top = max(image.height for image, _ in panels) + 2 * _GAP
    size = (sum(widths) + _GAP * (len(panels) + 1), top + _LINE * max(map(len, captions)) + _GAP)
    sheet = Image.new("RGB", size, "white")
    pen, left = ImageDraw.Draw(sheet), _GAP
    for (image, _), width, lines in zip(panels, widths, captions, strict=True):
        sheet.paste(image, (left, _GAP))
        for number, line in enumerate(lines):
            pen.text((left, top + _LINE * number), line, "black", _font())
        left += width + _GAP
    return sheet


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """One of the system's if possible, because Pillow's own has no accented letters."""
    for name in _FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, _TEXT)
    return ImageFont.load_default(_TEXT)


def _wrapped(text: str, width: int) -> list[str]:
    paragraphs = (textwrap.wrap(one[:1000], width // _LETTER) or [""] for one in text.splitlines())
    return [line for lines in paragraphs for line in lines][:_MOST_LINES]
