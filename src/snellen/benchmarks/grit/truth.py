"""The private truth: each sample's answer, and the partitions that it belongs to."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.grit import answers, normal_maps
from snellen.benchmarks.grit.answers import malformed
from snellen.benchmarks.grit.layout import ExamLayout, open_layout
from snellen.benchmarks.grit.options import GritOptions
from snellen.benchmarks.grit.rules import labelled_area
from snellen.benchmarks.grit.samples import Prompt, parse_prompt, read_options, repeated
from snellen.benchmarks.grit.tasks import GROUPS, TASKS, TWIN_SUFFIX, GritTask
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, counted, shown, some
from snellen.core.signature import fingerprint
from snellen.core.source import Source
from snellen.formats.json import paused_gc, read_json, read_records
from snellen.formats.tree import open_tree
from snellen.formats.values import as_bool, as_id

_FLAGS = ("is_new_source", "has_new_concept", "is_distorted")


@dataclass(frozen=True, slots=True, eq=False)
class TaskTruth:
    """One task's samples, in the order of its file."""

    ids: Sequence[str]
    prompts: Sequence[Prompt]
    answers: Sequence[Any]  # of the type that `answers.true_answer` gives for the task
    sources: Sequence[str]  # the data set that each is from, or ""
    distortions: Sequence[str]  # the kind that each got, where the truth says, or ""
    new_source: NDArray[np.bool_]
    new_concept: NDArray[np.bool_]
    distorted: NDArray[np.bool_]
    groups: NDArray[np.int32]  # bit i is GROUPS[i]
    original: NDArray[np.intp]  # the row that a twin is a distortion of, or -1

    def only(self, ids: Collection[str]) -> TaskTruth:
        """These samples alone. A twin whose original is not among them has none."""
        rows = np.flatnonzero([key in ids for key in self.ids])
        places = np.full(len(self.ids) + 1, -1)  # the spare last one keeps -1 as it is
        places[rows] = np.arange(len(rows))
        columns: dict[str, Any] = {one.name: getattr(self, one.name) for one in fields(self)}
        for name, column in columns.items():
            is_array = isinstance(column, np.ndarray)
            columns[name] = column[rows] if is_array else [column[row] for row in rows]
        return replace(TaskTruth(**columns), original=places[self.original[rows]])


@dataclass(frozen=True, slots=True, eq=False)
class GritTruth:
    """The tasks that have samples, in the order of TASKS."""

    subset: str | None
    tasks: Mapping[str, TaskTruth]
    options: Mapping[str, Sequence[str]]  # the option lists that were found, by stem
    fingerprint: str


class _Row(NamedTuple):
    id: str
    prompt: Prompt
    answer: object
    source: str
    distortion: str
    flags: tuple[bool, ...]
    groups: int


def read_truth(source: Source, options: GritOptions, context: Context) -> GritTruth:
    """Read every task file, the concept groups and the headers of the normal maps."""
    with open_layout(source, options.subset) as layout, paused_gc():
        groups = _read_groups(options.lemma_groups or layout.beside("lemma2groups.json"))
        tasks = {}
        with Faults() as faults:
            for name, file in layout.files.items():
                with faults.catching():
                    if rows := _read_rows(TASKS[name], file, groups or {}):
                        tasks[name] = _columns(rows)
        if not tasks:
            raise InputError(source, "", "has no samples", "check the path", code="empty_file")
        if "normal" in tasks:
            tasks["normal"] = _with_maps(tasks["normal"], layout, options.normals)
        stems = {one.options for task in tasks.values() for one in task.prompts}
        lists = {stem: names for stem in stems if stem and (names := read_options(layout, stem))}
    if groups is None and set(tasks) != {"normal"}:
        message = "The truth has no lemma2groups.json, so there are no concept group metrics."
        context.warn("no_concept_groups", message)
    _warn_of_flat_people(tasks.get("keypoint"), context)
    return GritTruth(layout.subset, tasks, lists, _fingerprint(tasks))


def _read_groups(file: Source | None) -> dict[str, int] | None:
    """Each lemma's groups, as bits."""
    if file is None:
        return None
    return {
        lemma: sum(1 << bit for bit, group in enumerate(GROUPS) if group in names)
        for lemma, names in read_group_table(file).items()
    }


def read_group_table(file: Source) -> Mapping[str, Sequence[object]]:
    """Read a ``lemma2groups.json``."""
    table = read_json(file)
    if not isinstance(table, Mapping) or not all(isinstance(v, list) for v in table.values()):
        fix = 'map each lemma to a list of groups: {"duck": ["birds", "animals"]}'
        raise InputError(file, "", "is not a table of concept groups", fix, code="bad_record")
    return table


def _read_rows(task: GritTask, file: Source, groups: Mapping[str, int]) -> list[_Row]:
    rows: dict[str, _Row] = {}
    with Faults() as faults:
        for label, record in read_records(file).labelled():
            try:
                row = _row(task, record, groups)
                if rows.setdefault(row.id, row) is not row:
                    raise repeated(row.id)
            except InputError as error:
                faults.absorb_at(error, file, label)
        if task.field == "masks":
            masks: list[Any] = [row.answer for row in rows.values()]
            for place, fault in answers.check_runs(masks):
                faults.absorb_at(fault, file, f"sample {shown(list(rows)[place])}")
    return list(rows.values())


def _row(task: GritTask, record: Mapping[str, Any], groups: Mapping[str, int]) -> _Row:
    output, meta = record.get("output"), record.get("meta")
    if not isinstance(output, Mapping) or not isinstance(meta, Mapping):
        fix = (
            "score against a truth with input, output and meta, such as `snellen grit build` "
            "makes; GRIT's public samples have no labels and serve only `snellen check grit`"
        )
        raise malformed("has no labels", fix, "no_labels")
    prompt = parse_prompt(record.get("input"))
    flags = [as_bool(meta.get(name)) for name in _FLAGS]
    if None in flags:
        problem = f"has no true or false meta.{_FLAGS[flags.index(None)]}"
        raise malformed(problem, f"set {', '.join(_FLAGS)}", "bad_record")
    return _Row(
        as_id(output.get("example_id")) or prompt.example_id,
        prompt,
        answers.true_answer(task, output),
        str(meta.get("data_source") or ""),
        str(meta.get("distortion") or ""),
        tuple(map(bool, flags)),
        _group_bits(meta.get("concepts") or [], groups),
    )


def _group_bits(concepts: Any, groups: Mapping[str, int]) -> int:
    bits = 0
    try:
        for concept in concepts:
            bits |= groups.get(concept["lemma"], 0)
    except (TypeError, KeyError):
        fix = 'give a list such as [{"lemma": "dog"}]'
        raise malformed(f"has concepts {shown(concepts)}", fix, "bad_record") from None
    return bits


def _columns(rows: Sequence[_Row]) -> TaskTruth:
    ids, prompts, parsed, sources, kinds, flags, groups = zip(*rows, strict=True)
    new_source, new_concept, distorted = np.array(flags).T
    places = {prompt.example_id: place for place, prompt in enumerate(prompts)}
    original = np.full(len(rows), -1)
    for twin in np.flatnonzero(distorted):
        original[twin] = places.get(prompts[twin].example_id[: -len(TWIN_SUFFIX)], -1)
    bits = np.array(groups, np.int32)
    return TaskTruth(
        ids, prompts, parsed, sources, kinds, new_source, new_concept, distorted, bits, original
    )


def _with_maps(task: TaskTruth, layout: ExamLayout, folder: Source | None) -> TaskTruth:
    """Put a reference to each true map in place of its name."""
    maps = list(task.answers)
    with ExitStack() as stack, Faults() as faults:
        tree = stack.enter_context(open_tree(folder)) if folder else layout.tree
        prefix = "" if folder else f"{layout.prefix}normals/"
        for place, name in enumerate(task.answers):
            if not isinstance(name, str):
                continue
            record = f"normal sample {shown(task.ids[place])}"
            if tree is None or prefix + name not in tree:
                fix = "put the true maps in normals/ beside samples/, or give --normals"
                problem = f"has no true map {shown(prefix + name)}"
                faults.add(tree.source if tree else "", record, problem, fix, code="missing_file")
            else:
                maps[place] = normal_maps.find_map(tree, prefix + name)
    return replace(task, answers=maps)


def _warn_of_flat_people(task: TaskTruth | None, context: Context) -> None:
    if task is None:
        return
    owner = np.repeat(np.arange(len(task.ids)), [len(people) for people in task.answers])
    flat = np.unique(owner[labelled_area(np.concatenate(task.answers)) == 0])
    if len(flat):
        message = (
            f"In {counted(len(flat), 'keypoint sample')} ({some((task.ids[i] for i in flat), 3)}), "
            "a true person's labelled points span no area, so only an exact hit earns anything."
        )
        context.warn("flat_person", message)


def _fingerprint(tasks: Mapping[str, TaskTruth]) -> str:
    parts: list[object] = []
    for name, task in tasks.items():
        parts += [name, task.ids, [prompt.query for prompt in task.prompts], task.groups]
        parts += [task.new_source, task.new_concept, task.distorted, task.original]
        if name == "normal":
            with normal_maps.loader() as load:
                parts.append([normal_maps.digest(load(normal)) for normal in task.answers])
        elif TASKS[name].field in ("bboxes", "points"):
            parts += [list(map(len, task.answers)), np.concatenate(task.answers) + 0.0]
        else:
            parts.append(task.answers)
    return fingerprint(*parts)
