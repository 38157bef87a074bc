"""The table of layouts, which are told apart by their content.

A layout is a module of this package and a row of `LAYOUTS`. The module is imported only when an
input gets as far as its row. What it defines depends on the row's `form`:

- "file": ``recognise(head)`` says whether a file that starts with this text is in the layout.
  ``read(source, options, purpose)`` gives a `Dataset`, or for predictions,
  ``read(source, options, faults)`` gives `Results`.
- "folder": ``find(folder, names)`` gives an anchor, such as ``data.yaml``, for each data set among
  these files of a folder or zip. ``read_folder(folder, anchor, options, purpose)`` reads one. If
  it also has ``recognise``, the anchor may be given in place of its folder.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast

from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, bad_option, some
from snellen.core.source import Source
from snellen.datasets.options import FileOptions, Purpose
from snellen.datasets.records import Dataset, Results, TfliteBoxes
from snellen.formats.files import is_file
from snellen.formats.guard import will_read
from snellen.formats.ids import base_name, has_image_suffix
from snellen.formats.text import head_text
from snellen.formats.tree import is_tree

if TYPE_CHECKING:
    from snellen.datasets.folders import Folder

Role: TypeAlias = Literal["truth", "predictions"]


@dataclass(frozen=True, slots=True)
class Layout:
    """A row of the table."""

    title: str
    role: Role
    form: Literal["file", "folder"] = "file"


LAYOUTS = {  # by module, in the order in which they are tried
    "coco": Layout("COCO annotations", "truth"),
    "coco_results": Layout("COCO results", "predictions"),
    "arrays": Layout("a NumPy array", "predictions"),
    "tflite_proto": Layout("a TFLite ground truth", "truth"),
    "tflite_debug": Layout("the output of run_eval", "predictions"),
    "cvat": Layout("CVAT's XML", "truth"),
    "voc": Layout("Pascal VOC's XML", "truth", "folder"),
    "yolo": Layout("a YOLO data.yaml", "truth", "folder"),
    "darknet": Layout("Darknet's obj.names with labels", "truth", "folder"),
    "text_results": Layout("text files of detections", "predictions", "folder"),
    "csv_results": Layout("a CSV table", "predictions"),
}
_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".pb", ".pbtxt", ".txt", ".log", ".npy", ".xml")
_DEPTHS = (1, 4)  # a large folder is walked deeper only if nothing lies near its top
_TEXTS_TRIED = 32  # in a folder with more, they are labels and not one run's log
# Not a proto whose first record is 123 bytes long, "{", nor adb's progress, "[ 10%]".
_JSON = re.compile(r'\s*(\{(?!\x12|\n.\x08)|\[\s*([\[{"\]]|\d++(?!%)|$))', re.DOTALL)


@dataclass(frozen=True, slots=True)
class Located:
    """An input whose layout is known."""

    source: Source  # the file, or for a layout of many files their folder or zip
    layout: str
    anchor: str = ""
    image_root: Path | None = None  # the archive that a file came from, if it also has images
    by_split: bool = False  # `--split` chose it among others


def read_truth(
    source: Source, options: FileOptions, context: Context, purpose: Purpose = "score"
) -> Dataset:
    """Read labels in any layout. Where the images are goes to the context, for reports."""
    dataset: Dataset = source.value
    if not isinstance(dataset, Dataset):
        found = locate(source, "truth", options.split)
        if found.by_split:
            options = replace(options, split=None)
        if LAYOUTS[found.layout].form == "folder":
            from snellen.datasets.folders import open_folder

            with open_folder(found.source) as folder:
                dataset = _module(found.layout).read_folder(folder, found.anchor, options, purpose)
        elif (
            options.split
            and found.layout != "cvat"
            and not _is_of_split(source.name, options.split)
        ):
            raise bad_option("--split", f"{source} has no splits", "drop it")
        else:
            dataset = _module(found.layout).read(found.source, options, purpose)
        root = dataset.image_root or found.image_root or _images_near(found.source, dataset)
        dataset = replace(dataset, image_root=options.image_folder or root)
    context.warnings.extend(dataset.notices)
    if dataset.image_root and dataset.image_root.exists():
        will_read(dataset.image_root)
        context.provenance["image_root"] = str(dataset.image_root.absolute())
    return dataset


def _images_near(source: Source, dataset: Dataset) -> Path | None:
    """The folder that holds a file's first image, among those where exports put images."""
    if source.path is None or source.upload or not any(dataset.file_names[:1]):
        return None
    home, split = (
        source.path.absolute().parent,
        source.path.name.partition(".")[0].rpartition("_")[2],
    )
    places = (
        top / inner
        for top in (home, home.parent)
        for inner in ("images", "", split, f"images/{split}")
    )
    return next(
        (place for place in places if is_file(place / dataset.file_names[0].lstrip("/"))), None
    )


def gather(sources: Sequence[Source]) -> list[list[Located]]:
    """Locate the parts of a run. Text files that a shell listed one by one are one part."""
    if len(sources) > 1 and all(not one.is_loaded and one.name.endswith(".txt") for one in sources):
        from snellen.datasets.folders import is_rows_file
        from snellen.datasets.text_results import is_of_run

        heads = (head_text(one) for one in sources if is_rows_file(one.name))
        if _recognised(next(filter(str.strip, heads), "")) == "text_results":
            return [[Located(one, "text_results") for one in sources if is_of_run(one.name)]]
    return [[locate(source, "predictions")] for source in sources]


def read_results(
    part: Sequence[Located], options: FileOptions, points: int, faults: Faults
) -> Results:
    """Read one part of a run. Faults of single records go to `faults`."""
    source, layout = part[0].source, part[0].layout
    if LAYOUTS[layout].role == "truth":
        fix = "give a results file, or the text that run_eval prints with --debug_mode=true"
        raise InputError(source, "", f"is {LAYOUTS[layout].title}", fix, code="not_results")
    if LAYOUTS[layout].form == "file":
        return cast(Results, _module(layout).read(source, options, faults))
    from snellen.datasets.folders import open_folder, read_cells
    from snellen.datasets.text_results import is_of_run

    if is_tree(source):
        with open_folder(source) as folder:
            files = {name: folder.read(name) for name in filter(is_of_run, folder.under(""))}
    else:
        files = {one.source.name: read_cells(one.source) for one in part}
    return cast(Results, _module(layout).read_files(name_of(part), files, options, points))


def name_of(part: Sequence[Located]) -> str:
    """What messages call a part of a run."""
    return some((one.source for one in part), 1)


def locate(source: Source, role: Role, split: str | None = None) -> Located:
    """Find the one input of this role in a file, a folder or a zip, and its layout."""
    if source.is_loaded:
        if isinstance(source.value, TfliteBoxes):
            return Located(source, "tflite_proto" if role == "truth" else "tflite_debug")
        return Located(source, "coco" if role == "truth" else "arrays")
    if is_tree(source) and (found := _in_tree(source, role, split)):
        return found
    head = head_text(source)
    layout = _recognised(head)
    if role == "predictions":
        if layout in ("", "csv_results"):  # that reader can best say what is wrong with the file
            like_json = head.lstrip().startswith(("<", "[", "{", "//", "```", "version https:"))
            layout = "coco_results" if like_json or not head.strip() else "csv_results"
        return Located(source, layout)
    if not layout and source.path:  # a list of class names shows nothing in its content
        layout = "darknet" * bool(_module("darknet").ANCHOR.fullmatch(source.path.name))
    if source.path and source.path.suffix.lower() in (".yaml", ".yml"):
        layout = "yolo"
    if not layout or LAYOUTS[layout].role != "truth":
        return Located(source, "coco")
    if LAYOUTS[layout].form == "file":
        return Located(source, layout)
    if source.path is None or source.upload or not is_file(source.path):
        problem = f"is {LAYOUTS[layout].title}, which needs the files around it"
        raise InputError(
            source, "", problem, "give its folder, or a zip of it", code="missing_file"
        )
    # A server hides where its files lie, under names of its own.
    name = str(source.path.parent) if source.name.endswith(source.path.name) else source.name
    return Located(Source(name, source.path.parent), layout, source.path.name)


def _in_tree(source: Source, role: Role, split: str | None) -> Located | None:
    """Search a folder or a zip. None stands for an archive that only wraps one file."""
    from snellen.datasets.folders import open_folder

    with open_folder(source) as folder:
        names = () if source.is_folder else folder.tree.names
        is_lone = len(names) == 1
        if "[Content_Types].xml" in names or (is_lone and not names[0].endswith((".txt", ".xml"))):
            return None
        found = _candidates(folder, folder.tree.list(_DEPTHS[0]), role)
        found = found or _candidates(folder, folder.tree.list(_DEPTHS[1]), role)
        if not found and is_lone:
            return None
        fitting = [one for one in found if split and len(found) > 1 and _is_of_split(one[0], split)]
        if len(chosen := fitting or found) != 1:
            raise _not_one(folder, [anchor or "." for anchor, _ in chosen], role)
        ((anchor, layout),) = chosen
        if LAYOUTS[layout].form == "folder":
            return Located(source, layout, anchor, by_split=bool(fitting))
        root = source.path if any(map(has_image_suffix, names)) else None
        return Located(folder.tree.file(anchor), layout, "", root, bool(fitting))


def _candidates(folder: Folder, names: Sequence[str], role: Role) -> list[tuple[str, str]]:
    found = list(_single_files(folder, names, role))
    if found and role == "predictions":  # Ultralytics writes one run as JSON and as text files
        return found
    for name, layout in LAYOUTS.items():
        # A data.yaml says more than the classes.txt that a labelling tool left beside it.
        is_outranked = name == "darknet" and any(other == "yolo" for _, other in found)
        if layout.role == role and layout.form == "folder" and not is_outranked:
            found += [(anchor, name) for anchor in _module(name).find(folder, names)]
    return found


def _single_files(folder: Folder, names: Sequence[str], role: Role) -> Iterator[tuple[str, str]]:
    tried = Counter[tuple[str, str]]()
    for name in names:
        suffix = "." + name.lower().removesuffix(".gz").rpartition(".")[2]
        tried[kind := (name.rpartition("/")[0], suffix)] += suffix in (".txt", ".xml")
        if suffix not in _SUFFIXES or tried[kind] > _TEXTS_TRIED or base_name(name) == "notes.json":
            continue
        try:
            head = (
                head_text(folder.tree.file(name))
                if folder.source.is_folder
                else folder.tree.head(name)
            )
        except InputError:
            continue
        if role_of(head) == role:
            layout = "coco" if role == "truth" and _JSON.match(head) else _recognised(head)
            if LAYOUTS[layout].form == "file":
                yield name, layout


def _is_of_split(path: str, split: str) -> bool:
    """Whether a path names a split, as valid/labels.json and instances_val2017.json do."""
    from snellen.datasets.folders import is_split

    return any(
        is_split(word, split) for word in re.findall(r"[A-Za-z]+", path) + re.split(r"[\W_]+", path)
    )


def _not_one(folder: Folder, anchors: Sequence[str], role: Role) -> InputError:
    if anchors:
        problem = f"holds several files that could be the {role}: {some(anchors, 8)}"
        fix = "name the one to use" + ", or choose with --split" * (role == "truth")
        return InputError(folder.source, "", problem, fix, code="ambiguous")
    if role == "truth" and _module("darknet").has_labels(folder, ""):
        problem = "holds YOLO's label files, but nothing that names their classes"
        fix = "give the data set's data.yaml, or add a classes.txt with one name a line"
        return InputError(folder.source, "", problem, fix, code="missing_file")
    found = some(folder.tree.list(2), 8) or "nothing"
    problem = f"holds no file that could be the {role} (found: {found})"
    fix = f"give one of: {', '.join(one.title for one in LAYOUTS.values() if one.role == role)}"
    return InputError(folder.source, "", problem, fix, code="missing_file")


def role_of(head: str) -> Role | None:
    """Whether a file that starts so is plainly a truth or predictions of a detector."""
    if not _JSON.match(head):
        layout = _recognised(head)  # an array, or rows of numbers, may hold anything
        return None if layout in ("", "arrays", "text_results") else LAYOUTS[layout].role
    keys = set(re.findall(r'"(\w+)"\s*:', head))
    if any(key.startswith("hoi") or key in ("example_id", "question_id") for key in keys):
        return None
    if {"image_id", "score"} <= keys and keys & {"bbox", "segmentation", "keypoints"}:
        return "predictions"
    if head.lstrip().startswith("{") and "id" in keys and keys & {"images", "categories"}:
        return "truth"
    return "truth" if {"annotations", "category_id", "image_id"} <= keys else None


def _recognised(head: str) -> str:
    if _JSON.match(head):
        return "coco_results"
    recognisers = ((name, getattr(_module(name), "recognise", None)) for name in LAYOUTS)
    return next((name for name, recognise in recognisers if recognise and recognise(head)), "")


def _module(layout: str) -> Any:
    return import_module(f"snellen.datasets.{layout}")
