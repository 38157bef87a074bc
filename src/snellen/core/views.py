"""Things to show, described as data. Benchmarks describe them; renderers draw them.

All text here is plain: each renderer escapes it for its own format.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from snellen.core.evidence import Metrics


@dataclass(frozen=True, slots=True)
class Estimate:
    """A number with its interval."""

    value: float
    low: float
    high: float


def with_bounds(value: float | None, bounds: tuple[float, float] | None) -> float | Estimate | None:
    """A number for a table: with its interval, if it has one."""
    return value if value is None or bounds is None else Estimate(value, *bounds)


class Bold(str):
    """A cell's text that stands out, where the format allows it."""


Cell: TypeAlias = str | int | float | Estimate | None


@dataclass(frozen=True, slots=True)
class Focus:
    """The samples behind a number, as the filters of a report's explorer. "" leaves one open."""

    label: str = ""  # a class
    type: str = ""
    tag: str = ""
    slice: str = ""  # "attribute: value"
    sample: str = ""  # an id
    model: str = ""  # show this model alone
    new: str = ""  # show this model beside the base
    any_score: bool = False  # the number counts predictions whatever their score


@dataclass(frozen=True, slots=True)
class Column:
    """A column's heading, and how to print the floats in it."""

    title: str
    digits: int = 2
    signed: bool = False  # print + before a gain
    opens: Focus | None = None  # what a click on one of its numbers adds to the row's focus


@dataclass(frozen=True, slots=True)
class Table:
    """Rows of cells. The first cell names its row; None is undefined."""

    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    long: bool = False  # per class and the like: a terminal shows it only on request
    # Each row's samples. By default, those of the class, type or slice that its first cell names.
    opens: Sequence[Focus] = ()


@dataclass(frozen=True, slots=True)
class Bars:
    """Labelled amounts, such as the gain from mending each kind of error."""

    title: str
    values: Mapping[str, float]
    unit: str = ""
    digits: int = 2
    note: str = ""


@dataclass(frozen=True, slots=True)
class Curves:
    """Lines on the unit square, each as its x values and its y values. Terminals skip them."""

    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, tuple[Sequence[float], Sequence[float]]]
    diagonal: bool = False  # draw y = x, as a reliability curve needs
    note: str = ""


Block: TypeAlias = Table | Bars | Curves | str
"""One item of a display. A string is a line of explanation."""

Role: TypeAlias = Literal["input", "truth", "prediction"]


@dataclass(frozen=True, slots=True)
class Shape:
    """Something to draw on an image, in pixels. Any of the parts may be given together."""

    role: Role
    label: str = ""
    box: Sequence[float] | None = None  # x1, y1, x2, y2
    linked_box: Sequence[float] | None = None  # a second box, joined to the first by a line
    mask: Mapping[str, Any] | None = None  # COCO RLE: size and counts
    keypoints: Sequence[float] | None = None  # x, y, v for each point; v = 0 is not drawn
    normalised: bool = False  # coordinates are fractions of the image's width and height


@dataclass(frozen=True, slots=True)
class Picture:
    """An image, named as the truth names it, and what to draw on it."""

    image: str  # a path relative to the user's image folder, or a file's stem
    shapes: Sequence[Shape] = ()
    caption: str = ""
    size: tuple[int, int] | None = None  # the width and height that the shapes assume, if known
    predicted: bool = False  # shown for each model, even where no shape is a prediction
    data: str = ""  # a JPEG in base64, for a picture that is in no folder; it needs `size`


@dataclass(frozen=True, slots=True)
class Example:
    """One sample, opened up: its facts as text, and its pictures."""

    id: str
    facts: Mapping[str, str] = field(default_factory=dict)  # "question", "truth", "prediction"
    pictures: Sequence[Picture] = ()


@dataclass(frozen=True, slots=True)
class Gallery:
    """The samples behind a number, worst first.

    `name` equals the first cell of the table row, or the label of the bar, that opens it.
    """

    kind: Literal["worst", "class", "error"]
    name: str
    total: int  # how many there are; `examples` holds the first few
    examples: Sequence[Example]


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """Why the score is not higher."""

    metrics: Metrics
    blocks: Sequence[Block]
    rows: Callable[[], Iterable[Mapping[str, Any]]] | None = None  # a row per prediction
