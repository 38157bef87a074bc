"""The published styles, and how a file's name says which one it holds."""

from __future__ import annotations

import re
from collections.abc import Iterable

from snellen.formats.ids import base_name, composed

FAMILIES = {
    "artistic": (
        "style_cartoon",
        "style_handmake",
        "style_painting",
        "style_sketch",
        "style_tattoo",
    ),
    "sensor": ("infrard", "xray", "Med-X-RAY", "MRI", "CT"),
    "application": ("RS", "AD", "Robots", "game", "defect_detection"),
}
FAMILY_OF = {style: family for family, styles in FAMILIES.items() for style in styles}
QUESTIONS_PREFIX = "Benchmark_"

_FOLDERS = {
    **dict.fromkeys(FAMILIES["artistic"], "style"),
    **dict.fromkeys(("Med-X-RAY", "MRI", "CT"), "Med"),
    "xray": "Xray",
    "game": "open_game",
}
_SPELLINGS = {"infrard": "infrar(?:e)?d"}
_SUFFIX = re.compile(r"\.(jsonl|ndjson|json)(\.gz)?$", re.I)


def image_folder(style: str) -> str:
    """The folder, under the image root, that holds a style's images."""
    return _FOLDERS.get(style, style)


def is_data_file(name: str) -> bool:
    """Whether a file in a folder could hold questions or answers."""
    return bool(_SUFFIX.search(name)) and not name.endswith(("_meta_data.json", "_evaluate.json"))


def stem(name: str) -> str:
    """A file's name without its folders and its suffix."""
    last = composed(base_name(name))
    return _SUFFIX.sub("", last.encode(errors="replace").decode())


def style_ending(name: str, styles: Iterable[str]) -> str | None:
    """The longest style that ends a file's name. Letter case counts only to break a tie.

    The style must be a whole word: ``RSGPT_answers_CT.jsonl`` holds CT, and ``ROAD`` is not AD.
    """
    ending = stem(name)
    found = [
        style
        for style in styles
        if re.search(rf"(?<![^_\-. ]){_SPELLINGS.get(style, re.escape(style))}$", ending, re.I)
    ]
    return max(found, key=lambda style: (len(style), ending.endswith(style)), default=None)


def style_of_questions(name: str) -> str:
    """The style that a question file defines: a published one, or else the file's own name."""
    own = stem(name).removeprefix(QUESTIONS_PREFIX)
    published = style_ending(name, FAMILY_OF)
    if published and stem(name).startswith(QUESTIONS_PREFIX):
        return published if style_ending(own[1:], [published]) is None else own
    return published or own or "questions"


def in_order(styles: Iterable[str]) -> list[str]:
    """The published styles as the paper lists them, then any others by name."""
    given = set(styles)
    return [style for style in FAMILY_OF if style in given] + sorted(given - FAMILY_OF.keys())
