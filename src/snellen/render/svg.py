"""The parts that plots share: elements, text, axes and legends.

Every colour and font is a plain attribute, so that a saved plot looks the same in any editor.
"""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape

from snellen.render.cells import printable

WIDTH = 480
NARROW = 320  # for a phone, on which the usual width would shrink the text
FONT = 13
INK, FAINT, GRID = "#1c2330", "#5b6575", "#e1e5eb"
# After Okabe and Ito's set for colour-blind readers, and legible on both light and dark.
COLOURS = ("#2f7ed8", "#e8820c", "#0aa07a", "#cc6ba5", "#8064d4", "#d1493f", "#56b4e9", "#8a8f3c")
DASHES = (None, "6 3", "1.5 3", "8 3 1.5 3")
_LETTER_WIDTHS = {  # in ems
    " .,:;|'/ijlI": 0.31,
    "!()[]-frt": 0.39,
    "_csz": 0.53,
    "wM+−=<>#&": 0.85,
    "mW@%…": 1.0,
}
_MOST_LINES = 4  # of a label


@dataclass(frozen=True, slots=True)
class Pen:
    """How one series is drawn."""

    colour: str
    dash: str | None = None

    @classmethod
    def numbered(cls, place: int) -> Pen:
        """The pen of the series at this place. When the colours run out, dashes begin."""
        lap, step = divmod(place, len(COLOURS))
        return cls(COLOURS[step], DASHES[lap % len(DASHES)])


@dataclass(frozen=True, slots=True)
class Axis:
    """A linear map from values to positions, between round ticks."""

    ticks: Sequence[float]
    start: float
    end: float

    @classmethod
    def around(cls, values: Iterable[float], start: float, end: float, most: int = 6) -> Axis:
        """Cover the values with about `most` steps or fewer, of 1, 2 or 5 times a power of ten."""
        finite = [value for value in values if math.isfinite(value)] or [0.0]
        low, high = min(finite), max(finite)
        if math.isclose(low, high, abs_tol=1e-9):
            reach = abs(low) / 10 if abs(low) > 1e-9 else 1
            low, high = low - reach, high + reach
        power = 10.0 ** math.floor(math.log10((high - low) / (most - 1)))
        step = next(power * k for k in (1, 2, 5, 10) if (high - low) / (power * k) <= most)
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        return cls([count * step for count in range(first, last + 1)], start, end)

    def __call__(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return self.start + min(max(share, 0), 1) * (self.end - self.start)

    def labels(self) -> list[tuple[float, str]]:
        """Each tick's position and text."""
        digits = max(0, -math.floor(math.log10(self.ticks[1] - self.ticks[0]) + 1e-9))
        return [(self(tick), f"{tick:,.{digits}f}".replace("-", "−")) for tick in self.ticks]

    def spaced_labels(self) -> list[tuple[float, str]]:
        """The labels that fit side by side: those of every tick, or every second, and so on."""
        labels = self.labels()
        pitch = (self.end - self.start) / (len(labels) - 1)
        stride = math.ceil((max(text_width(words) for _, words in labels) + 5) / max(pitch, 1))
        zero = self.ticks.index(0) if 0 in self.ticks else 0
        return labels[zero % stride :: stride]


def element(tag: str, *children: str, **attributes: str | float | None) -> str:
    """One element. Children are markup; attributes are escaped, with `_` read as `-`."""
    written = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{_value(value)}"'
        for name, value in attributes.items()
        if value is not None
    )
    return f"<{tag}{written}>{''.join(children)}</{tag}>" if children else f"<{tag}{written}/>"


def document(title: str, height: float, parts: Iterable[str], width: int = WIDTH) -> str:
    """A whole plot, fit both to stand in a page and to be saved."""
    return element(
        "svg",
        tooltip(title),
        *parts,
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=math.ceil(height),
        viewBox=f"0 0 {width} {math.ceil(height)}",
        font_family="Helvetica, Arial, sans-serif",
        font_size=FONT,
    )


def svg_height(plot: str) -> int:
    """The height of a plot from `document`."""
    return int(plot.partition(' height="')[2].partition('"')[0])


def tooltip(words: str) -> str:
    """What a reader is told on pointing at the enclosing element."""
    return element("title", _value(words))


def text(words: str, x: float, y: float, anchor: str = "start", *, faint: bool = False) -> str:
    """One line of text, centred on the height `y`."""
    return element(
        "text",
        _value(words),
        x=x,
        y=y + 0.35 * FONT,
        text_anchor=None if anchor == "start" else anchor,
        fill=FAINT if faint else INK,
        class_="faint" if faint else "ink",
    )


def rule(x1: float, y1: float, x2: float, y2: float, *, strong: bool = False) -> str:
    """A grid line, or with `strong` an axis."""
    colour, kind = (FAINT, "axis") if strong else (GRID, "grid")
    return element("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=colour, class_=kind)


def stroke(path: str, pen: Pen, width: float = 2) -> str:
    """A series' line."""
    return element(
        "path",
        d=path,
        fill="none",
        stroke=pen.colour,
        stroke_width=width,
        stroke_dasharray=pen.dash,
        stroke_linejoin="round",
    )


def legend(
    keys: Iterable[Mapping[str, Pen]], left: float, right: float, width: float = 2
) -> tuple[list[str], float]:
    """Keys along the top, each from a new line and wrapped to fit. Returns parts and height."""
    parts, y = [], -9.0
    for pens in keys:
        x = math.inf
        for name, pen in pens.items():
            label = fitted(name, right - left - 30)
            if x + 26 + text_width(label) > right:
                x, y = left, y + 19
            parts += [stroke(f"M{x:.0f} {y:.0f}h20", pen, width), text(label, x + 26, y)]
            x += 44 + text_width(label)
    return parts, y + 16


def text_width(words: str) -> float:
    """About how wide DejaVu Sans sets these words.

    That is the widest of the fonts that stand in for Helvetica where it is not installed.
    """
    return FONT * sum(map(_letter_width, words))


def fitted(words: str, room: float) -> str:
    """Cut the middle out of words too wide for the room: names often differ only at one end."""
    words = " ".join(printable(words).split())
    keep = min(len(words), 100) // 2
    short = words
    while keep > 1 and text_width(short) > room:
        keep -= 1
        short = f"{words[:keep]}…{words[-keep:]}"
    return short


def wrapped(words: str, room: float) -> list[str]:
    """Break words into a few lines, each `fitted`. The last takes all that is left."""
    first, *others = words.split() or [""]
    lines = [first]
    for word in others:
        if len(lines) == _MOST_LINES or text_width(f"{lines[-1]} {word}") <= room:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return [fitted(line, room) for line in lines]


def _letter_width(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF":
        return 1.0
    known = (width for letters, width in _LETTER_WIDTHS.items() if letter in letters)
    return next(known, 0.73 if letter.isupper() else 0.63)


def _value(value: str | float) -> str:
    if isinstance(value, str):
        return escape(printable(value)).replace("\ufffe", "").replace("\uffff", "")
    return f"{round(value, 1):g}"
