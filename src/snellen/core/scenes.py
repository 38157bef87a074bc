"""The pictures of synthetic data, described as data. Benchmarks list them; the demo paints them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass(frozen=True, slots=True)
class Thing:
    """Something to paint. It fills its box."""

    label: str  # its last word chooses the icon, such as dog, car or circle
    box: Sequence[float]  # x1, y1, x2, y2 in pixels
    colour: str | None = None  # a CSS name or #hex; by default the label's own


@dataclass(frozen=True, slots=True)
class Scene:
    """Things on a landscape."""

    size: tuple[int, int]  # width and height
    things: Sequence[Thing]
    seed: int = 0
    sky: str | None = None  # day, dusk, beach or snow; by default the seed chooses
    distort: Callable[[Image], Image] | None = None  # applied to the finished painting
