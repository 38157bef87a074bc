"""Telling files apart by their content, and finding the right one in a folder."""

from __future__ import annotations

import re
from typing import Literal, TypeAlias

from snellen.core.errors import InputError
from snellen.core.source import Source
from snellen.datasets.tflite_boxes import TfliteBoxes
from snellen.formats.text import head_text

Layout: TypeAlias = Literal["json", "proto", "log", "csv", "npy", "object"]
Role: TypeAlias = Literal["truth", "predictions"]

_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".pb", ".pbtxt", ".txt", ".log", ".npy")
# Not a proto whose first record is 123 bytes long, "{", nor adb's progress, "[ 10%]".
_JSON = re.compile(r'\s*(\{(?!\x12|\n.\x08)|\[\s*([\[{"\]]|\d++(?!%)|$))', re.DOTALL)


def locate(source: Source, role: Role) -> tuple[Source, Layout]:
    """Give the file to read, which a folder must hold exactly one of, and its layout."""
    if source.is_loaded:
        if isinstance(source.value, TfliteBoxes):
            return source, "proto" if role == "truth" else "log"
        return source, "object"
    if source.is_folder:
        from snellen.formats.tree import open_tree

        with open_tree(source) as tree:
            names = [n for n in tree.list(1) if n.lower().removesuffix(".gz").endswith(_SUFFIXES)]
            found = [name for name in names if _role_of_file(tree.file(name)) == role]
            source = tree.only(found, f"the COCO {role}")
    return source, _layout(head_text(source))


def _role_of_file(source: Source) -> Role | None:
    try:
        return role_of(head_text(source))
    except InputError:
        return None


def _layout(head: str) -> Layout:
    if _JSON.match(head) or not head.strip():
        return "json"
    from snellen.datasets.tflite_debug import looks_like_debug_log
    from snellen.datasets.tflite_proto import looks_like_ground_truth

    if head.startswith("\ufffdNUMPY"):
        return "npy"
    if looks_like_ground_truth(head):
        return "proto"
    if looks_like_debug_log(head):
        return "log"
    return "json" if head.lstrip().startswith(("<", "[", "//", "```", "version https:")) else "csv"


def role_of(head: str) -> Role | None:
    """Whether a file that starts so is plainly a truth or predictions of this benchmark."""
    layout = _layout(head)
    if layout == "json":
        return _role_of_json(head)
    if layout == "csv":
        top = head[:2000].lower()
        is_table = (
            "\0" not in head and re.search(r"image|file", top) and re.search(r"score|conf", top)
        )
        return "predictions" if is_table and re.search(r"box|x_?(1|min)|width|\bw\b", top) else None
    return "truth" if layout == "proto" else "predictions" if layout == "log" else None


def _role_of_json(head: str) -> Role | None:
    keys = set(re.findall(r'"(\w+)"\s*:', head))
    if any(key.startswith("hoi") or key in ("example_id", "question_id") for key in keys):
        return None
    if {"image_id", "score"} <= keys and keys & {"bbox", "segmentation", "keypoints"}:
        return "predictions"
    if head.lstrip().startswith("{") and "id" in keys and keys & {"images", "categories"}:
        return "truth"
    return "truth" if {"annotations", "category_id", "image_id"} <= keys else None
