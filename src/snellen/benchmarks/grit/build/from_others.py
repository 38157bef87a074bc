"""Samples from VQAv2, from RefCOCO, and from folders of normal maps."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import msgspec
import numpy as np

from snellen.benchmarks.grit import normal_maps
from snellen.benchmarks.grit.build.from_coco import photo_of
from snellen.benchmarks.grit.build.items import Item, Photo
from snellen.benchmarks.grit.normals import UNLABELLED_GREYS, Colours, are_unit
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, bad_option, counted, shown, some
from snellen.core.source import Source
from snellen.datasets.records import Dataset
from snellen.formats.files import read_head
from snellen.formats.json import read_json
from snellen.formats.kinds import IMAGE_SUFFIXES
from snellen.formats.pickle import is_pickle, read_pickle
from snellen.formats.tree import open_tree
from snellen.formats.values import as_id
from snellen.metrics.overlap import corners_of

T = TypeVar("T")
Id = int | float | str

_FULL_CREDIT = 3  # true answers that a prediction must match
_MAPS_LOOKED_AT = 3


class _Question(msgspec.Struct):
    question_id: Id
    image_id: Id
    question: str


class _VqaAnswer(msgspec.Struct):
    answer: str | int


class _VqaAnnotation(msgspec.Struct):
    question_id: Id
    answers: list[_VqaAnswer]
    multiple_choice_answer: str | int = ""


class _Sentence(msgspec.Struct):
    sent_id: Id
    sent: str


class _Reference(msgspec.Struct):
    ann_id: Id
    split: str
    sentences: list[_Sentence]


def vqa_items(questions: Source, annotations: Source, folder: Path, context: Context) -> list[Item]:
    """A sample for each question, with all its answers: one alone could earn only a third."""
    asked = _rows(questions, read_json(questions), "questions", _Question)
    labels = _rows(annotations, read_json(annotations), "annotations", _VqaAnnotation)
    answers = {as_id(label.question_id): label for label in labels}
    files, items, few = _images_by_id(folder), [], 0
    with Faults() as faults:
        for one in asked:
            key, image = as_id(one.question_id), as_id(one.image_id) or ""
            if key is None or key not in answers:
                fix = "give the annotations of the same split as the questions"
                faults.add(annotations, f"question {key}", "has no answers", fix, code="missing_id")
                continue
            words = [str(given.answer) for given in answers[key].answers]
            few += len(words) < _FULL_CREDIT
            photo = _only_photo(folder, image, files.get(image, [f"{image}.jpg"]), faults)
            text = f"{one.question} . {answers[key].multiple_choice_answer}"
            items.append(Item("vqa", key, photo, words, one.question, text=text))
    if few:
        message = (
            f"{annotations}: {counted(few, 'question')} with fewer than three answers. Each match "
            "earns a third, so no model can score 100. Give a sure answer three times."
        )
        context.warn("few_answers", message)
    return items


def _images_by_id(folder: Path) -> dict[str, list[str]]:
    """VQAv2 names an image only by number: COCO_val2014_000000000139.jpg is 139."""
    stems: dict[str, list[str]] = {}
    numbers: dict[str, list[str]] = {}
    for name in _image_names(folder):
        stem = PurePosixPath(name).stem
        stems.setdefault(stem, []).append(name)
        if found := re.search(r"0*(\d+)$", stem):
            numbers.setdefault(found[1], []).append(name)
    return numbers | stems


def _only_photo(folder: Path, key: str, names: Sequence[str], faults: Faults) -> Photo:
    """Where labels name no file, a guess among several could pair them with the wrong picture."""
    if len(names) > 1:
        problem, fix = f"could be any of {some(names, 3)}", "give a folder with only one of them"
        faults.add(folder, f"image {shown(key)}", problem, fix, code="ambiguous")
    return Photo(folder, names[0])


def refexp_items(refs: Source, dataset: Dataset, folder: Path, splits: Sequence[str]) -> list[Item]:
    """A sample for each sentence of the chosen splits; by default, of all but the training one."""
    document = read_pickle(refs) if is_pickle(read_head(refs)) else read_json(refs)
    references = _rows(refs, document, "refs", _Reference)
    known = sorted({one.split for one in references})
    wanted = splits or [split for split in known if split != "train"]
    if not set(wanted) & set(known):
        problem = f"has no split {' or '.join(wanted) or 'but train'}, only {some(known)}"
        raise bad_option(refs, problem, "give --refcoco-split")
    assert dataset.objects.id is not None
    rows = {as_id(key): row for row, key in enumerate(dataset.objects.id.tolist())}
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
    except (msgspec.ValidationError, UnicodeError) as error:
        problem = f"does not hold {key} in the published form ({error})"
        fix = "see that the files are the right ones, and in the order that --help gives"
        raise InputError(file, "", problem, fix, code="bad_record") from None
    return records


def normal_items(maps: Path, folder: Path, context: Context) -> list[Item]:
    """A sample for each map. Its input image has the same path, apart from the suffix."""
    if maps.resolve() == folder.resolve():
        problem = "is given for both the maps and the images, which would hand out the truth"
        raise bad_option(maps, problem, "keep them in two folders")
    inputs: dict[str, list[str]] = {}
    for name in _image_names(folder):
        inputs.setdefault(name.rpartition(".")[0], []).append(name)
    names, items = _image_names(maps), []
    with open_tree(Source.of(maps, "maps")) as tree, Faults() as faults:
        for name in names:
            stem, size = name.rpartition(".")[0], normal_maps.find_map(tree, name).size
            photo = _only_photo(folder, stem, inputs.get(stem, [name]), faults)
            items.append(Item("normal", stem, replace(photo, size=size), maps / name))
        first = names[:_MAPS_LOOKED_AT]
        odd = [name for name in first if not _unit_vectors(normal_maps.colours(tree.file(name)))]
    if odd:
        message = (
            f"{maps}: the colours of {some(odd)} are not unit vectors. A map holds "
            "127.5 × (normal + 1), and its folder is given before that of the input images."
        )
        context.warn("not_normals", message)
    return items


def _unit_vectors(colours: Colours) -> bool:
    """Whether nearly all labelled pixels are normals, as those of a photograph are not."""
    blank = np.isin(colours[..., 0], UNLABELLED_GREYS) & (np.ptp(colours, axis=-1) == 0)
    return are_unit(colours[~blank] / 127.5 - 1)


def _image_names(folder: Path) -> list[str]:
    if not folder.is_dir():
        raise InputError(folder, "", "is not a folder", "check the path", code="missing_file")
    with open_tree(Source.of(folder, "images")) as tree:
        return [name for name in tree.names if name.lower().endswith(IMAGE_SUFFIXES)]
