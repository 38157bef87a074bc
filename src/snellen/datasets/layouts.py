"""The table of layouts, which are told apart by their content.

A layout is a module of this package and a row of `LAYOUTS`. The module is imported only when a
file gets as far as its row, and has two functions:

- ``recognise(head)`` says whether a file that starts with this text is in the layout.
- ``read(source, options, public)`` gives a `Dataset`; for predictions,
  ``read(source, options, faults)`` gives `Results`.
"""

from __future__ import annotations

import re
from importlib import import_module
from types import ModuleType
from typing import Literal, TypeAlias

from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, bad_option
from snellen.core.source import Source
from snellen.datasets.options import FileOptions
from snellen.datasets.records import Dataset, Results, TfliteBoxes
from snellen.formats.text import head_text

Role: TypeAlias = Literal["truth", "predictions"]

LAYOUTS: dict[str, Role] = {  # tried in this order, after COCO's JSON
    "arrays": "predictions",
    "tflite_proto": "truth",
    "tflite_debug": "predictions",
    "csv_results": "predictions",
}
_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".pb", ".pbtxt", ".txt", ".log", ".npy")
# Not a proto whose first record is 123 bytes long, "{", nor adb's progress, "[ 10%]".
_JSON = re.compile(r'\s*(\{(?!\x12|\n.\x08)|\[\s*([\[{"\]]|\d++(?!%)|$))', re.DOTALL)


def read_truth(
    source: Source, options: FileOptions, context: Context, *, public: bool = False
) -> Dataset:
    """Read labels in any layout. A `public` file, as a test split has, may lack the objects."""
    source, layout = locate(source, "truth")
    for flag, given in (("--labels", options.labels), ("--image-folder", options.image_folder)):
        if given and layout != "tflite_proto":
            raise bad_option(flag, "applies only to a ground-truth proto", "drop it")
    dataset: Dataset = source.value
    if not isinstance(dataset, Dataset):
        dataset = _module(layout).read(source, options, public)
    context.warnings.extend(dataset.notices)
    return dataset


def read_results(source: Source, layout: str, options: FileOptions, faults: Faults) -> Results:
    """Read predictions that were located. Faults of single records go to `faults`."""
    if LAYOUTS.get(layout) == "truth":
        fix = "give a results file, or the text that run_eval prints with --debug_mode=true"
        raise InputError(source, "", "is a TFLite ground truth", fix, code="not_results")
    results: Results = _module(layout).read(source, options, faults)
    return results


def locate(source: Source, role: Role) -> tuple[Source, str]:
    """Give the file to read, which a folder must hold exactly one of, and its layout."""
    if source.is_loaded:
        if isinstance(source.value, TfliteBoxes):
            return source, "tflite_proto" if role == "truth" else "tflite_debug"
        return source, "coco" if role == "truth" else "arrays"
    if source.is_folder:
        from snellen.formats.tree import open_tree

        with open_tree(source) as tree:
            names = [n for n in tree.list(1) if n.lower().removesuffix(".gz").endswith(_SUFFIXES)]
            found = [name for name in names if _role_of_file(tree.file(name)) == role]
            source = tree.only(found, f"the COCO {role}")
    head = head_text(source)
    layout = _recognised(head)
    if role == "truth":
        return source, layout if LAYOUTS.get(layout) == "truth" else "coco"
    # What is not recognised goes to the reader that can best say what is wrong with it.
    if layout in ("", "csv_results"):
        like_json = head.lstrip().startswith(("<", "[", "{", "//", "```", "version https:"))
        layout = "coco_results" if like_json or not head.strip() else "csv_results"
    return source, layout


def role_of(head: str) -> Role | None:
    """Whether a file that starts so is plainly a truth or predictions of a detector."""
    if not _JSON.match(head):
        layout = _recognised(head)
        return None if layout == "arrays" else LAYOUTS.get(layout)  # an array may hold anything
    keys = set(re.findall(r'"(\w+)"\s*:', head))
    if any(key.startswith("hoi") or key in ("example_id", "question_id") for key in keys):
        return None
    if {"image_id", "score"} <= keys and keys & {"bbox", "segmentation", "keypoints"}:
        return "predictions"
    if head.lstrip().startswith("{") and "id" in keys and keys & {"images", "categories"}:
        return "truth"
    return "truth" if {"annotations", "category_id", "image_id"} <= keys else None


def _role_of_file(source: Source) -> Role | None:
    try:
        return role_of(head_text(source))
    except InputError:
        return None


def _recognised(head: str) -> str:
    if _JSON.match(head):
        return "coco_results"
    return next((name for name in LAYOUTS if _module(name).recognise(head)), "")


def _module(layout: str) -> ModuleType:
    return import_module(f"snellen.datasets.{layout}")
