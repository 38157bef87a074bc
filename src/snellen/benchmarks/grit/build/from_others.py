"""Samples from VQAv2, from RefCOCO, and from folders of normal maps."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import msgspec

from snellen.benchmarks.grit import normal_maps
from snellen.benchmarks.grit.build.from_coco import photo_of
from snellen.benchmarks.grit.build.items import Item, Photo
from snellen.core.errors import Faults, InputError, shown, some
from snellen.core.source import Source
from snellen.formats.coco import Dataset
from snellen.formats.files import read_head
from snellen.formats.images import IMAGE_SUFFIXES
from snellen.formats.json import read_json
from snellen.formats.pickle import is_pickle, read_pickle
from snellen.formats.tree import open_tree
from snellen.formats.values import as_id
from snellen.metrics.overlap import corners_of

T = TypeVar("T")
Id = int | float | str


class _Question(msgspec.Struct):
    question_id: Id
    image_id: Id
    question: str


class _Answer(msgspec.Struct):
    answer: str | int


class _Annotation(msgspec.Struct):
    question_id: Id
    answers: list[_Answer]
    multiple_choice_answer: str | int = ""


class _Sentence(msgspec.Struct):
    sent_id: Id
    sent: str


class _Reference(msgspec.Struct):
    ann_id: Id
    split: str
    sentences: list[_Sentence]


def vqa_items(questions: Source, annotations: Source, folder: Path) -> list[Item]:
    """A sample for each question, with all its answers: one alone could earn only a third."""
    asked = _rows(questions, read_json(questions), "questions", _Question)
    labels = _rows(annotations, read_json(annotations), "annotations", _Annotation)
    answers = {as_id(label.question_id): label for label in labels}
    files, items = _images_by_id(folder), []
    with Faults() as faults:
        for one in asked:
            key, image = as_id(one.question_id), as_id(one.image_id) or ""
            if key is None or key not in answers:
                fix = "give the annotations of the same split as the questions"
                faults.add(annotations, f"question {key}", "has no answers", fix, code="missing_id")
                continue
            words = [str(given.answer) for given in answers[key].answers]
            photo = Photo(folder, files.get(image, f"{image}.jpg"))
            text = f"{one.question} . {answers[key].multiple_choice_answer}"
            items.append(Item("vqa", key, photo, words, one.question, text=text))
    return items


def _images_by_id(folder: Path) -> dict[str, str]:
    """VQAv2 names an image only by number: COCO_val2014_000000000139.jpg is 139."""
    stems = {PurePosixPath(name).stem: name for name in _image_names(folder)}
    numbers = {stem: re.search(r"0*(\d+)$", stem) for stem in stems}
    return {found[1]: stems[stem] for stem, found in numbers.items() if found} | stems


def refexp_items(refs: Source, dataset: Dataset, folder: Path, splits: Sequence[str]) -> list[Item]:
    """A sample for each sentence of the chosen splits; by default, of all but the training one."""
    document = read_pickle(refs) if is_pickle(read_head(refs)) else read_json(refs)
    references = _rows(refs, document, "refs", _Reference)
    known = sorted({one.split for one in references})
    wanted = splits or [split for split in known if split != "train"]
    if not set(wanted) & set(known):
        problem = f"has no split {' or '.join(wanted) or 'but train'}, only {some(known)}"
        raise InputError(refs, "", problem, "give --refcoco-split", code="bad_option")
    rows = {as_id(key): row for row, key in enumerate(dataset.object_ids.tolist())}
    objects, items = dataset.objects, []
    with Faults() as faults:
        for one in (one for one in references if one.split in wanted):
            if (row := rows.get(as_id(one.ann_id))) is None:
                problem = f"is not in {dataset.source}"
                fix = "give the instances.json that came with the refs file"
                faults.add(refs, f"annotation {shown(one.ann_id)}", problem, fix, code="missing_id")
                continue
            photo = photo_of(dataset, int(objects.image[row]), folder)
            box, name = corners_of(objects.box[[row]]), dataset.categories[objects.category[row]]
            items += [
                Item("refexp", str(as_id(s.sent_id)), photo, box, s.sent, None, [name], s.sent)
                for s in one.sentences
            ]
    return items


def _rows(file: Source, document: Any, key: str, kind: type[T]) -> list[T]:
    """The records under `key`, or the document itself if it is a list of them."""
    rows = document.get(key, [document]) if isinstance(document, Mapping) else document
    try:
        records: list[T] = msgspec.convert(rows, list[kind])  # type: ignore[valid-type]
    except msgspec.ValidationError as error:
        problem = f"does not hold {key} in the published form ({error})"
        fix = "see that the files are the right ones, and in the order that --help gives"
        raise InputError(file, "", problem, fix, code="bad_record") from None
    return records


def normal_items(maps: Path, folder: Path) -> list[Item]:
    """A sample for each map. Its input image has the same path, apart from the suffix."""
    inputs = {name.rpartition(".")[0]: name for name in _image_names(folder)}
    items = []
    with open_tree(Source.of(maps, "maps")) as tree:
        for name in _image_names(maps):
            stem = name.rpartition(".")[0]
            photo = Photo(folder, inputs.get(stem, name), normal_maps.find_map(tree, name).size)
            items.append(Item("normal", stem, photo, maps / name))
    return items


def _image_names(folder: Path) -> list[str]:
    if not folder.is_dir():
        raise InputError(folder, "", "is not a folder", "check the path", code="missing_file")
    with open_tree(Source.of(folder, "images")) as tree:
        return [name for name in tree.names if name.lower().endswith(IMAGE_SUFFIXES)]
