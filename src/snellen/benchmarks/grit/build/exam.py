"""Writing an exam: the truth at the top of a folder, and what may be handed out in public/."""

from __future__ import annotations

import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, product
from pathlib import Path
from typing import Any, NamedTuple

from snellen.benchmarks.grit.build.concepts import as_lemma, find_lemmas, lemma_groups
from snellen.benchmarks.grit.build.corruptions import CORRUPTIONS, STRENGTHS, corrupt
from snellen.benchmarks.grit.build.items import Item, Origin
from snellen.benchmarks.grit.build.plan import Given, Plan, read_origins
from snellen.benchmarks.grit.distort import twin_image
from snellen.benchmarks.grit.layout import PUBLIC
from snellen.benchmarks.grit.tasks import TASKS, TWIN_SUFFIX
from snellen.core.context import Context
from snellen.core.errors import InputError, bad_option, shown, some
from snellen.core.source import Source
from snellen.formats.atomic import check_output, write_bytes
from snellen.formats.files import read_bytes
from snellen.formats.images import encode_image, open_image
from snellen.formats.json import write_json
from snellen.formats.kinds import IMAGE_SUFFIXES
from snellen.formats.parts import part_folder

Record = dict[str, Any]
_ANSWER_FIELDS = sorted({task.truth_field for task in TASKS.values()})


class _Twin(NamedTuple):
    """A distorted image to make."""

    source: Source
    image_id: str
    kind: str
    strength: int
    seed: int


@dataclass(frozen=True, slots=True)
class _Concepts:
    vocabulary: Collection[str]
    new: Collection[str]

    @classmethod
    def of(cls, origins: Sequence[Origin], grouped: Collection[str], plan: Plan) -> _Concepts:
        """Unless the plan names them, new concepts are categories that only new sources have."""
        same, new = (
            {as_lemma(name) for one in origins if one.new is side for name in one.categories}
            for side in (False, True)
        )
        named = set(map(as_lemma, plan.new_concepts))
        if unknown := sorted(named - {*grouped, *same, *new}):
            problem = f"names no category or grouped lemma: {some(unknown)}"
            fix = "spell it as the data set does, or add it with --lemma-groups"
            raise bad_option("--new-concept", problem, fix)
        return cls({*grouped, *same, *new}, named or (new - same if same else set()))

    def describe(self, item: Item) -> Record:
        found = [*map(as_lemma, item.lemmas), *find_lemmas(item.text, self.vocabulary)]
        concepts = [{"lemma": one, "pos": "NOUN", "text": one} for one in dict.fromkeys(found)]
        return {"concepts": concepts, "has_new_concept": any(one in self.new for one in found)}


def build(
    out: Path, given: Sequence[Given], plan: Plan, context: Context
) -> dict[str, list[Record]]:
    """Make an exam in a new or empty folder. It appears whole, or not at all."""
    target = out.resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        fix = "name a new or empty folder, so that nothing is overwritten"
        raise InputError(out, "", "is already there, and not empty", fix, code="output_exists")
    check_output(target.with_name(f".{target.name}.part"))  # it is built beside its place
    origins = read_origins(given, plan, context)
    with part_folder(target) as scratch:
        exam = write_exam(scratch, origins, plan, context)
        target.mkdir(exist_ok=True)  # it may be the working folder, so it is filled, not replaced
        for part in sorted(scratch.iterdir()):  # samples/ comes last
            shutil.move(part, target / part.name)
    return exam


def write_exam(
    out: Path, origins: Sequence[Origin], plan: Plan, context: Context
) -> dict[str, list[Record]]:
    """Write every file into an empty folder, and give each task's truth records."""
    groups, kinds = lemma_groups(plan.lemma_groups), _kinds(plan.distortions)
    concepts = _Concepts.of(origins, groups, plan)
    write_json(out / "lemma2groups.json", groups, indent=1)
    _copy_files(out, origins, context)
    exam, twins = {}, []
    for task in TASKS:
        pairs = [(origin, item) for origin in origins for item in origin.items if item.task == task]
        if not pairs:
            continue
        records = [_record(origin, item, concepts) for origin, item in pairs]
        for place, twin in _choose_twins(task, records, [item for _, item in pairs], kinds, plan):
            records.append(_twin_record(records[place], twin))
            twins.append(twin)
        write_json(out / "samples" / plan.subset / f"{task}.json", records)
        public = [record["input"] for record in records]
        write_json(out / PUBLIC / "samples" / plan.subset / f"{task}.json", public)
        exam[task] = records
    with context.progress("Distorting", len(twins)) as advance:
        for twin, data in zip(twins, context.workers.map(_distorted, twins), strict=True):
            write_bytes(out / PUBLIC / "images" / twin.image_id, data, durable=False)
            advance(1)
    return exam


def _kinds(names: Collection[str]) -> list[str]:
    families = {corruption.family for corruption in CORRUPTIONS.values()}
    if unknown := [name for name in names if name not in (*CORRUPTIONS, *families)]:
        fix = f"use {', '.join([*sorted(families), *CORRUPTIONS])}"
        problem = f"cannot be {shown(unknown[0])}"
        raise bad_option("--distortion", problem, fix)
    return [k for k, one in CORRUPTIONS.items() if not names or k in names or one.family in names]


def _copy_files(out: Path, origins: Sequence[Origin], context: Context) -> None:
    copies = {}
    for origin in origins:
        for item in origin.items:
            copies[out / PUBLIC / "images" / _image_id(origin, item)] = item.photo.path
            if isinstance(item.answer, Path):
                copies[out / "normals" / _map_name(origin, item.key, item.answer)] = item.answer
        if any(item.task == "categorization" for item in origin.items):
            options = out / PUBLIC / "output_options" / f"{origin.name}_categories.json"
            write_json(options, list(dict.fromkeys(origin.categories)), indent=1)
    with context.progress("Copying images", len(copies)) as advance:
        for target, path in copies.items():
            write_bytes(target, read_bytes(Source.of(path, "image")), durable=False)
            advance(1)


def _image_id(origin: Origin, item: Item) -> str:
    return f"{origin.name}/{item.photo.name}"


def _map_name(origin: Origin, key: str, path: Path) -> str:
    return f"{origin.name}/{key}{path.suffix}"


def _record(origin: Origin, item: Item, concepts: _Concepts) -> Record:
    task, answer = TASKS[item.task], item.answer
    source = f"{origin.name}_{task.key}"
    ids = {"example_id": f"{source}_{item.key}", "image_id": _image_id(origin, item)}
    if isinstance(answer, Path):
        answer = _map_name(origin, item.key, answer)
    shown_to_model = {
        "task_name": task.name,
        "task_query": item.query,
        "task_bbox": item.box,
        "output_options": f"{origin.name}_categories" if task.name == "categorization" else None,
    }
    answers = dict.fromkeys(_ANSWER_FIELDS) | {task.truth_field: answer}
    meta = {"data_source": source, "is_new_source": origin.new, "is_distorted": False}
    return {
        "input": ids | shown_to_model,
        "output": ids | {"confidence": 1.0} | answers,
        "meta": meta | concepts.describe(item),
    }


def _choose_twins(
    task: str, records: Sequence[Record], items: Sequence[Item], kinds: Sequence[str], plan: Plan
) -> Iterator[tuple[int, _Twin]]:
    """At most one twin an image, since the image names its file. Distortions take turns."""
    dice = plan.dice(task, "twins")
    order = dice.permutation(len(items)).tolist()
    places = list({records[place]["input"]["image_id"]: place for place in order}.values())
    choices = list(product(kinds, STRENGTHS))
    turns = cycle(choices[turn] for turn in dice.permutation(len(choices)).tolist())
    for place, (kind, strength) in zip(sorted(places[: plan.twins]), turns, strict=False):
        image_id = twin_image(task, records[place]["input"]["image_id"])
        source = Source.of(items[place].photo.path, "image")
        yield place, _Twin(source, image_id, kind, strength, int(dice.randint(2**31 - 1)))


def _twin_record(original: Mapping[str, Record], twin: _Twin) -> Record:
    ids = {"example_id": original["input"]["example_id"] + TWIN_SUFFIX, "image_id": twin.image_id}
    meta = {"is_distorted": True, "distortion": twin.kind, "distortion_strength": twin.strength}
    return {
        "input": original["input"] | ids,
        "output": original["output"] | ids,
        "meta": original["meta"] | meta,
    }


def _distorted(twin: _Twin) -> bytes:
    original = open_image(twin.source)
    image = corrupt(original, twin.kind, twin.strength, twin.seed)
    name = twin.image_id if twin.image_id.lower().endswith(IMAGE_SUFFIXES) else "lossless.png"
    return encode_image(image, name, like=original)
