"""Pictures side by side, each over its caption."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from PIL import Image, ImageDraw, ImageFont

_GAP, _TEXT, _LINE = 10, 16, 21
_LEAST_WIDTH = 240
_MOST_LINES = 8
_FONTS = ("DejaVuSans.ttf", "Arial.ttf", "arial.ttf")  # as Linux, macOS and Windows have them


def side_by_side(panels: Sequence[tuple[Image.Image, str]]) -> Image.Image:
    """Lay images in a row, on white. A caption wraps to the width of its image."""
    font = _font()
    widths = [max(image.width, _LEAST_WIDTH) for image, _ in panels]
    captions = [_wrapped(text, w, font) for (_, text), w in zip(panels, widths, strict=True)]
    top = max(image.height for image, _ in panels) + 2 * _GAP
    size = (sum(widths) + _GAP * (len(panels) + 1), top + _LINE * max(map(len, captions)) + _GAP)
    sheet = Image.new("RGB", size, "white")
    pen, left = ImageDraw.Draw(sheet), _GAP
    for (image, _), width, lines in zip(panels, widths, captions, strict=True):
        sheet.paste(image, (left, _GAP))
        for number, line in enumerate(lines):
            pen.text((left, top + _LINE * number), line, "black", font)
        left += width + _GAP
    return sheet


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """One of the system's if possible, because Pillow's own has no accented letters."""
    for name in _FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, _TEXT)
    return ImageFont.load_default(_TEXT)


def _wrapped(
    text: str, width: int, font: ImageFont.FreeTypeFont | ImageFont.ImageFont
) -> list[str]:
    lines: list[str] = []
    for paragraph in text.splitlines():
        lines.append("")
        for word in paragraph[:1000].split():
            longer = f"{lines[-1]} {word}".lstrip()
            if lines[-1] and font.getlength(longer) > width:
                lines.append(word)
            else:
                lines[-1] = longer
    return lines[:_MOST_LINES]
