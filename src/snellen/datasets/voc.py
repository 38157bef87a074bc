"""Pascal VOC: an XML file for each image, alone in a folder or in the devkit's tree."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from snellen.core.errors import Faults, InputError, Notice, shown, some
from snellen.datasets.folders import Folder, choose_split, is_split, joined, named_dataset
from snellen.datasets.options import FileOptions, Purpose
from snellen.datasets.records import Dataset, Instances, Reading, rotated_boxes
from snellen.formats.blame import Blame
from snellen.formats.ids import base_name, has_image_suffix, image_stem
from snellen.formats.text import read_text
from snellen.formats.values import as_bool, as_finite

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

    from snellen.formats.xml import XmlDocument

_SIDES = ("xmin", "ymin", "xmax", "ymax")
_Object = tuple[str, list[float], bool]  # the class, the corners, and whether it is difficult


def recognise(head: str) -> bool:
    """Whether a file is one image's annotation."""
    return (
        head.lstrip().startswith("<")
        and bool(re.search(r"<annotation[\s>/]", head))
        and "<annotations" not in head
    )


def find(folder: Folder, names: Sequence[str]) -> list[str]:
    """The folders of annotations."""
    first: dict[str, list[str]] = {}
    for name in names:
        if name.lower().endswith(".xml"):
            first.setdefault(posixpath.dirname(name), []).append(name)
    found = [
        home for home, xml in first.items() if any(map(recognise, map(folder.tree.head, xml[:3])))
    ]
    return [
        home
        for home in found
        if not any(home != one and home.startswith(f"{one}/") for one in found)
    ]


def read_folder(folder: Folder, anchor: str, options: FileOptions, purpose: Purpose) -> Dataset:
    """Read the images of a set in `ImageSets/Main`, or without sets, every file."""
    name = folder.name_of(anchor)
    paths = [anchor] if folder.is_file(anchor) else _chosen(folder, anchor, options.split)
    stems = [path[len(anchor) :].lstrip("/")[:-4] or base_name(path)[:-4] for path in paths]
    files, sizes, owners, objects, turned = [], [], [], [], 0
    with Faults() as faults:
        for place, path in enumerate(paths):
            if (document := _parsed(folder, path, name, faults)) is None:
                continue
            root, found = document.root, _objects(document, path, name, faults)
            files.append(base_name((root.findtext("filename") or "").strip()))
            sides = [as_finite(root.findtext(f"size/{side}")) or 0 for side in ("height", "width")]
            sizes.append(sides if 1 <= min(sides) <= max(sides) < 2**31 else [0, 0])
            owners += [place] * len(found)
            objects += found
            turned += sum(map(_is_turned, root.iterfind(".//object/attributes/attribute")))
        faults.raise_any()

        # VOC has no class ids, so names are counted from 0 in order, unless they are numbers.
        names = sorted({name for name, _, _ in objects})
        numbered = all(re.fullmatch(r"0|[1-9][0-9]{0,8}", name) for name in names)
        ids = {name: int(name) if numbered else place for place, name in enumerate(names)}
        instances = Instances(
            np.array(owners, np.int32),
            np.array([ids[name] for name, _, _ in objects], np.int64),
            Reading("xyxy").boxes(np.array([box for _, box, _ in objects]).reshape(-1, 4)),
            difficult=np.array([difficult for _, _, difficult in objects], np.bool_),
        )
        blame = Blame(name, lambda row: base_name(paths[owners[row]]), faults)
        beside = _images_beside(folder, anchor)
        there = [
            beside.get(image_stem(stem)) or beside.get(image_stem(file))
            for stem, file in zip(stems, files, strict=True)
        ]
        root_folder = options.image_folder
        if all(there) and root_folder is None:
            root_folder, files = folder.rooted([path or "" for path in there])
        else:
            files = list(map(_file_name, stems, files))
        categories = {key: name for name, key in ids.items()}
        notices = [rotated_boxes(name, turned)] * bool(turned) + _of_spellings(name, names)
        return named_dataset(
            "voc", files, np.array(sizes).astype(np.int64), categories,
            instances, blame, options, purpose, stems=stems,
            notices=notices, root=root_folder,
        )  # fmt: skip


def _of_spellings(source: str, names: Sequence[str]) -> list[Notice]:
    """VOC's classes are typed anew for each object. Single letters may well differ by case."""
    alike: dict[str, list[str]] = {}
    for name in names:
        alike.setdefault(re.sub(r"[\s_]", "", name.casefold()), []).append(name)
    groups = [" and ".join(group) for key, group in alike.items() if len(group) > 1 < len(key)]
    message = (
        f"{source} has classes whose names differ only in case or spaces ({some(groups, 3)}). "
        "Each is scored as a class of its own. If they are one, spell it one way in every file."
    )
    return [Notice("similar_classes", message)] if groups else []


def _file_name(stem: str, written: str) -> str:
    """The XML's own name is the image's: a renaming often leaves `<filename>` behind."""
    suffix = written[written.rindex(".") :] if has_image_suffix(written) else ".jpg"
    return stem if has_image_suffix(stem) else stem + suffix


def _images_beside(folder: Folder, anchor: str) -> dict[str, str]:
    places = [anchor, *(joined(anchor, "..", one) for one in ("images", "JPEGImages"))]
    return {
        image_stem(p): p for place in places for p in folder.under(place) if has_image_suffix(p)
    }


def _chosen(folder: Folder, anchor: str, split: str | None) -> list[str]:
    xml = {path[:-4]: path for path in folder.under(anchor) if path.lower().endswith(".xml")}
    lists = {
        base_name(p)[:-4]: p
        for p in folder.under(joined(anchor, "../ImageSets/Main"))
        if p.endswith(".txt")
    }
    # The devkit also has a list for each class and set, such as cat_val.txt.
    sets = [one for one in lists if one == split or not any(one.endswith(f"_{x}") for x in lists)]
    if not sets and (split is None or any(is_split(part, split) for part in anchor.split("/"))):
        return list(xml.values())
    source = folder.file(lists[choose_split(folder.source, sets, split)])
    paths = []
    with Faults() as faults:
        for number, line in enumerate(map(str.strip, read_text(source).split("\n")), 1):
            if path := xml.get(joined(anchor, line)) or xml.get(joined(anchor, image_stem(line))):
                paths.append(path)
            elif line:
                problem, fix = (
                    f"{shown(line)} has no XML file",
                    "add its annotation, or drop the line",
                )
                faults.add(source, f"line {number}", problem, fix, code="missing_file")
    if not paths:
        raise InputError(source, "", "lists no images", "choose another --split", code="empty_file")
    return list(dict.fromkeys(paths))


def _parsed(folder: Folder, path: str, name: str, faults: Faults) -> XmlDocument | None:
    """Faults go under the folder's name, so that a thousand files with one fault give one."""
    from snellen.formats.xml import read_xml

    try:
        document = read_xml(folder.file(path), ".//object/name")
    except InputError as error:
        for fault in error.faults:
            where = f"{base_name(path)}, {fault.record}".removesuffix(", ")
            faults.add(name, where, fault.problem, fault.fix, code=fault.code)
        return None
    if document.root.tag != "annotation":
        problem = f"holds <{document.root.tag}>, not <annotation>"
        faults.add(name, base_name(path), problem, "move it out of this folder", code="bad_xml")
    return document


def _objects(document: XmlDocument, path: str, name: str, faults: Faults) -> list[_Object]:
    objects = []
    for element in document.root.iter("object"):  # some converters wrap them in <objects>
        label, box = (element.findtext("name") or "").strip(), element.find("bndbox")
        texts = [None if box is None else box.findtext(side) for side in _SIDES]
        corners = [number for number in map(as_finite, texts) if number is not None]
        flag = (element.findtext("difficult") or "").strip()
        difficult = False if flag in ("", "Unspecified") else as_bool(flag)
        boxes = len(element.findall("bndbox"))
        if label and len(corners) == 4 and difficult is not None and boxes == 1:
            objects.append((label, corners, difficult))
            continue
        if not label:
            fault = "has no <name>", "give every object its class", "bad_category"
        elif element.find("robndbox") is not None:
            fault = "is a rotated box", "export upright boxes, as <bndbox>", "rotated_boxes"
        elif box is None:
            fault = "has no <bndbox>", "give every object a box", "missing_bbox"
        elif boxes > 1:
            fault = f"has {boxes} <bndbox>", "give each box an <object> of its own", "bad_box"
        elif len(corners) < 4:
            fault = f"has the box {shown(texts)}", f"give {', '.join(_SIDES)} as numbers", "bad_box"
        else:
            fault = f"has <difficult> {shown(flag)}", "make it 0 or 1", "bad_value"
        where = f"{base_name(path)}, {document.line_of(element)}"
        faults.add(name, where, f"an object {fault[0]}", fault[1], code=fault[2])
    return objects


def _is_turned(attribute: Element) -> bool:
    """CVAT exports a rotated box as an upright one, with its angle as an attribute."""
    return (
        attribute.findtext("name") == "rotation"
        and (as_finite(attribute.findtext("value")) or 0) % 180 != 0
    )
