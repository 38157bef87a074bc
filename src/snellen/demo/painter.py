"""Cartoon scenes painted from boxes and labels, so that synthetic data has pictures."""

from __future__ import annotations

import io
import random
import zlib
from collections.abc import Mapping, Sequence
from colorsys import hls_to_rgb
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from snellen.core.scenes import Scene
from snellen.formats.atomic import write_bytes

Colour: TypeAlias = tuple[int, ...]

# An icon is a hue and parts, back to front, on a square of 100. A part is a form (Ellipse, Rounded
# box, Polygon, Line, Outline of an ellipse), a tone (main, dark, light, black, skin, wood, green)
# and coordinates.
_BEAST = (
    "Rd 16 55 25 100;Rd 58 55 67 100;Ld 12 42 2 20;Rm 8 32 74 70;Rm 8 55 18 100;Rm 64 55 74 100"
)
_ICONS = {
    "person": (215, "Rk 26 54 47 100;Rk 53 54 74 100;Rd 0 24 20 58;Rd 80 24 100 58;"
               "Rm 18 21 82 60;Ek 27 0 73 16;Es 29 4 71 21"),
    "dog": (28, f"{_BEAST};Em 60 4 92 48;Rl 80 24 100 42;Ed 58 0 71 34;Ek 79 17 84 24"),
    "cat": (40, f"{_BEAST};Pd 64 26 66 0 80 18;Pd 98 26 97 0 82 18;Em 62 10 100 52;"
            "Ek 72 26 77 32;Ek 86 26 91 32"),
    "horse": (15, f"{_BEAST};Pk 52 36 72 0 80 6;Pm 56 40 76 2 88 14 74 52;"
              "Pm 76 2 100 24 94 34 76 20"),
    "sheep": (45, "Rk 20 60 28 100;Rk 60 60 68 100;El 0 12 55 78;El 25 0 85 76;Ek 72 8 100 46"),
    "bird": (195, "Lk 45 75 42 100;Lk 58 75 60 100;Pd 0 30 30 48 22 66;Em 15 26 80 82;"
             "Em 55 0 90 44;Pw 86 16 100 24 86 30;Ed 26 40 60 66;Ek 73 14 79 22"),
    "car": (355, "Pm 14 42 28 0 68 0 86 42;Pl 23 38 32 8 47 8 47 38;Pl 52 38 52 8 65 8 77 38;"
            "Rm 0 36 100 80;Ek 11 60 33 100;Ek 67 60 89 100;El 18 73 26 87;El 74 73 82 87"),
    "bus": (48, "Rm 0 0 100 84;Rl 6 12 26 42;Rl 30 12 50 42;Rl 54 12 74 42;Rl 79 12 95 66;"
            "Ek 12 68 29 100;Ek 60 68 77 100"),
    "truck": (160, "Rd 0 0 66 80;Rm 68 24 100 80;Rl 76 32 95 52;Ek 10 66 29 100;Ek 72 66 91 100"),
    "bicycle": (5, "Ok 0 38 40 100;Ok 60 38 100 100;Lm 20 69 38 28 70 28 48 69 20 69;"
                "Lm 48 69 34 12;Lm 80 69 66 4;Lk 26 12 43 12;Lk 60 3 76 3"),
    "boat": (10, "Lw 50 0 50 72;Pl 54 2 92 64 54 64;Pm 46 14 14 64 46 64;"
             "Pd 0 70 100 70 82 100 18 100"),
    "airplane": (205, "Pd 0 0 12 0 28 48 4 48;Pd 40 45 34 8 62 45;Rl 0 36 100 66;"
                 "Pm 38 54 64 54 34 100"),
    "kite": (320, "Lk 55 68 35 82 30 92 0 100;Pm 60 0 100 30 55 70 18 28;Pl 60 0 100 30 58 30"),
    "umbrella": (265, "Lk 50 30 50 96 38 96;Pm 0 48 8 24 26 7 50 0 74 7 92 24 100 48;"
                 "Pl 50 0 66 48 34 48"),
    "ball": (22, "Em 0 0 100 100;Ll 4 50 96 50;Ll 50 4 50 96"),
    "balloon": (330, "Em 0 0 100 100;El 22 18 38 34"),
    "cup": (175, "Od 58 20 100 72;Rm 0 4 76 100;El 4 0 72 22"),
    "bottle": (135, "Rd 32 0 68 36;Rm 0 28 100 100;Pl 0 50 100 50 100 78 0 78"),
    "chair": (30, "Rd 6 0 20 100;Rd 80 0 94 100;Rm 6 4 94 36;Rm 0 54 100 68"),
    "bench": (25, "Rk 10 0 16 100;Rk 84 0 90 100;Rm 0 2 100 20;Rm 0 26 100 44;Rd 0 54 100 70"),
    "laptop": (220, "Rk 10 0 90 80;Rm 15 8 85 72;Pl 8 80 92 80 100 100 0 100"),
    "book": (345, "Rd 0 0 100 100;Rm 12 0 100 100;Rl 28 18 84 38"),
    "apple": (2, "Lw 50 26 54 0;Eg 54 2 82 18;Em 0 18 66 100;Em 34 18 100 100"),
    "pizza": (42, "Ew 0 0 100 100;Em 8 8 92 92;Ed 24 26 42 44;Ed 58 32 76 50;Ed 38 60 56 78"),
    "tree": (125, "Rw 42 55 58 100;Ed 0 24 62 72;Ed 38 24 100 72;Em 16 0 84 58"),
    "house": (12, "Pl 10 40 90 40 90 100 10 100;Pm 0 44 50 0 100 44;Rw 22 60 44 100;"
              "Rd 56 58 78 78"),
    "circle": (200, "Em 0 0 100 100"),
    "square": (30, "Pm 0 0 100 0 100 100 0 100"),
    "triangle": (290, "Pm 50 0 100 100 0 100"),
}  # fmt: skip
LABELS = tuple(_ICONS)
"""What has an icon of its own, also as a label's last word. Anything else is a parcel."""

_PARCEL = "Rm 0 0 100 100;Pl 42 0 58 0 58 100 42 100;Pd 0 42 100 42 100 58 0 58"
_FIXED = {"k": (44, 50, 66), "s": (226, 176, 140), "w": (150, 104, 66), "g": (70, 150, 84)}
_SMOOTH_BELOW = 500  # smaller scenes are painted at twice the size, for smooth edges
SKIES = {
    "day": ("#8ec5f0", "#e6f3fb", "#b4d6b0", "#cfe3ae"),
    "dusk": ("#b9a6e0", "#fde3cc", "#c4b7c9", "#d9d2ae"),
    "beach": ("#86d0ea", "#eaf8fa", "#8fcbdc", "#f3e4bd"),
    "snow": ("#b7c8de", "#eef2f7", "#cfdae8", "#f7f9fc"),
}
"""Each setting's colours: the top of the sky, the horizon, the hills and the ground."""


def paint_scenes(scenes: Mapping[Path, Scene]) -> None:
    """Paint each scene into its file, as PNG if the name says so and otherwise as JPEG."""
    for path, scene in scenes.items():
        data = io.BytesIO()
        kind = "PNG" if path.suffix.lower() == ".png" else "JPEG"
        paint(scene).save(data, kind, quality=88, compress_level=1)
        write_bytes(path, data.getvalue(), durable=False)


def paint(scene: Scene) -> Image.Image:
    """Paint the things on a landscape, the largest first."""
    chance, (width, height) = random.Random(scene.seed), scene.size
    zoom = 2 if max(scene.size) < _SMOOTH_BELOW else 1
    sky = scene.sky or chance.choice(list(SKIES))
    image = _landscape(width * zoom, height * zoom, sky, chance)
    pen = ImageDraw.Draw(image)
    for thing in sorted(scene.things, key=lambda t: (t.box[0] - t.box[2]) * (t.box[3] - t.box[1])):
        hue, parts = _icon(thing.label)
        main = _hue(hue + chance.uniform(-8, 8))
        tones = _tones(ImageColor.getrgb(thing.colour)[:3] if thing.colour else main)
        _paint(pen, parts, [zoom * float(edge) for edge in thing.box], tones)
    image = image.reduce(zoom)
    return scene.distort(image) if scene.distort else image


def _icon(label: str) -> tuple[int, str]:
    word = label.lower().replace("_", " ").rpartition(" ")[2]
    return _ICONS.get(word) or (zlib.crc32(label.encode()) % 360, _PARCEL)


def _hue(degrees: float) -> Colour:
    return tuple(round(255 * part) for part in hls_to_rgb(degrees / 360 % 1, 0.54, 0.66))


def _tones(main: Colour) -> dict[str, Colour]:
    dark = tuple(part * 3 // 4 for part in main)
    light = tuple(255 - (255 - part) // 5 for part in main)
    return {"m": main, "d": dark, "l": light, **_FIXED}


def _paint(
    pen: ImageDraw.ImageDraw, parts: str, box: Sequence[float], tones: dict[str, Colour]
) -> None:
    left, top = box[:2]
    width, height = max(box[2] - left, 1), max(box[3] - top, 1)
    stroke = max(1, round(min(width, height) / 16))
    for part in parts.split(";"):
        form, tone = part[0], part[1]
        steps = [int(number) / 100 for number in part[2:].split()]
        points = [
            (left + x * width, top + y * height)
            for x, y in zip(steps[::2], steps[1::2], strict=True)
        ]
        if form == "E":
            pen.ellipse(points, tones[tone])
        elif form == "O":
            pen.ellipse(points, outline=tones[tone], width=stroke)
        elif form == "R":
            pen.rounded_rectangle([(round(x), round(y)) for x, y in points], stroke, tones[tone])
        elif form == "L":
            pen.line(points, tones[tone], stroke, "curve")
        else:
            pen.polygon(points, tones[tone])


def _landscape(width: int, height: int, sky: str, chance: random.Random) -> Image.Image:
    zenith, haze, hills, ground = SKIES[sky]
    horizon = max(1, round(height * chance.uniform(0.42, 0.56)))
    fade = np.linspace(ImageColor.getrgb(zenith), ImageColor.getrgb(haze), horizon)
    column = Image.fromarray(fade[:, None].astype(np.uint8))
    image = Image.new("RGB", (width, height))
    image.paste(column.resize((width, horizon), Image.Resampling.NEAREST))
    pen = ImageDraw.Draw(image)
    for _ in range(3):
        x, y, puff = chance.uniform(0, width), chance.uniform(0.15, 0.6) * horizon, width / 22
        pen.ellipse((x - 2 * puff, y - puff / 3, x + 2 * puff, y + puff / 2), haze)
        pen.ellipse((x - puff, y - puff, x + puff, y + puff / 2), haze)
    for _ in range(3):
        x, reach = chance.uniform(0, width), chance.uniform(0.25, 0.45) * width
        rise = chance.uniform(0.06, 0.16) * height
        pen.ellipse((x - reach, horizon - rise, x + reach, horizon + 2 * rise), hills)
    pen.rectangle((0, horizon, width, height), ground)
    return image
