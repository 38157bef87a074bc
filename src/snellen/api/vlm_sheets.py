"""Each benchmark's questions as requests, and the files in which it expects the answers."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import TypeVar

from snellen.benchmarks.benchlmm.questions import Question, read_questions
from snellen.benchmarks.benchlmm.styles import QUESTIONS_PREFIX, image_folder, style_ending
from snellen.benchmarks.grit.layout import open_layout
from snellen.benchmarks.grit.samples import samples_in
from snellen.benchmarks.grit.tasks import TASKS
from snellen.core.context import Context
from snellen.core.errors import InputError, bad_option, counted, shown, some
from snellen.core.source import Source
from snellen.formats.files import is_file
from snellen.formats.json import write_json, write_json_lines
from snellen.formats.replies import final_answer
from snellen.formats.text import head_text
from snellen.formats.tree import is_confined, is_tree, open_tree
from snellen.runners.vlm.requests import ImageQuestion, Outcome

T = TypeVar("T")
SHORT_ANSWER = "\nAnswer the question using a single word or phrase."
_NO_CONFIDENCE = 0.5


@dataclass(frozen=True, slots=True, eq=False)
class AnswerSheet:
    """The requests whose answers make one file. A missing image has a name but no path."""

    name: str  # relative to the output folder
    requests: Sequence[ImageQuestion]
    write: Callable[[Path, Mapping[str, Outcome], Context], None]


def run_name(shard: tuple[int, int], prefix: str = "answers") -> str:
    """The start of a file's name: ``answers``, or ``answers_shard2of8``."""
    return prefix if shard[1] == 1 else f"{prefix}_shard{shard[0]}of{shard[1]}"


def _part(rows: Sequence[T], shard: tuple[int, int]) -> Sequence[T]:
    number, count = shard
    return rows[len(rows) * (number - 1) // count : len(rows) * number // count]


def _image(folders: Sequence[Path], name: str) -> Source:
    for path in (folder / name for folder in folders if is_confined(name)):
        if is_file(path):
            return Source.of(path, "image")
    return Source(str(folders[0] / name))


def benchlmm_sheets(
    source: Source,
    images: Path | None,
    styles: Sequence[str],
    shard: tuple[int, int],
    layout: str,
    model: str,
) -> list[AnswerSheet]:
    """A sheet for each style, in the layout of LLaVA's script or of InstructBLIP's."""
    questions = read_questions(source, need_answers=False).by_style
    if images is None or not images.is_dir():
        fix = "give the folder that holds style/, RS/, Robots/ and the rest"
        raise bad_option("--images", "must name a folder", fix)
    wanted = {name: style_ending(name, questions) for name in styles}
    if unknown := [name for name, style in wanted.items() if style is None]:
        problem = f"the questions have no {shown(unknown[0])}"
        fix = f"use one of {some(questions, 15)}"
        raise bad_option("--style", problem, fix)
    chosen = [style for style in questions if not wanted or style in wanted.values()]
    prefix = run_name(shard, "processed" if layout == "instructblip" else "answers")

    def sheet(style: str) -> AnswerSheet:
        rows = _part(list(questions[style].values()), shard)
        # Names repeat between styles, so only a run on one style may find images in the root.
        is_flat = len(chosen) == 1 and not (images / image_folder(style)).is_dir()
        folders = [images / image_folder(style), *[images] * is_flat]

        def write(path: Path, outcomes: Mapping[str, Outcome], context: Context) -> None:
            asked = [one for one in rows if one.key in outcomes]
            write_json_lines(path, (_row(one, outcomes[one.key], layout, model) for one in asked))

        requests = [ImageQuestion(one.key, one.text, _image(folders, one.image)) for one in rows]
        return AnswerSheet(f"{prefix}_{QUESTIONS_PREFIX}{style}.jsonl", requests, write)

    return list(map(sheet, chosen))


def _row(question: Question, outcome: Outcome, layout: str, model: str) -> dict[str, object]:
    error = {"error": outcome.error} if outcome.error else {}
    if layout == "instructblip":
        return {**question.row, "model_output": outcome.text, **error}
    model_id = PurePath(model).name
    return {
        "question_id": question.row["question_id"],
        "prompt": question.text,
        "model_output": outcome.text,
        "answer_id": hashlib.sha256(ascii((model_id, question.key)).encode()).hexdigest()[:22],
        "model_id": model_id,
        "metadata": error,
    }


def is_grit(source: Source) -> bool:
    """Whether the questions are GRIT's samples, of any task."""
    if not is_tree(source):
        return '"example_id"' in head_text(source)
    with open_tree(source) as tree:
        names = (
            name for name in tree.list(3) if PurePath(name).name.partition(".json")[0] in TASKS
        )
        return any('"example_id"' in head_text(tree.file(name)) for name in names)


def grit_sheet(
    source: Source, images: Path | None, subset: str | None, shard: tuple[int, int], suffix: str
) -> AnswerSheet:
    """GRIT's VQA task. Shards are JSON Lines, so that `cat` joins them into ``vqa.json``."""
    with open_layout(source, subset) as layout:
        if "vqa" not in layout.files:
            problem = f"is a GRIT exam without VQA samples (it has {some(layout.files, 7)})"
            fix = "this command answers only VQA; `snellen grit build` can add VQA questions"
            raise InputError(source, "", problem, fix, code="no_vqa")
        samples = _part(list(samples_in(layout, "vqa")), shard)
    requests = [
        ImageQuestion(
            sample.example_id,
            f"{sample.query}{suffix}",
            _image([images or sample.image.parents[sample.image_id.count("/")]], sample.image_id),
        )
        for sample in samples
    ]

    def write(path: Path, outcomes: Mapping[str, Outcome], context: Context) -> None:
        answered = {key: outcome for key, outcome in outcomes.items() if outcome.text is not None}
        if unstated := sum(outcome.confidence is None for outcome in answered.values()):
            context.warn(
                "no_confidence",
                f"The endpoint gave no log-probabilities for {counted(unstated, 'answer')}, so "
                f"their confidence is {_NO_CONFIDENCE} and their calibration means nothing.",
            )
        rows = [_grit_row(key, outcome) for key, outcome in answered.items()]
        (write_json if shard[1] == 1 else write_json_lines)(path, rows)

    return AnswerSheet(
        run_name(shard, "vqa") + (".json" if shard[1] == 1 else ".jsonl"), requests, write
    )


def _grit_row(key: str, outcome: Outcome) -> dict[str, object]:
    confidence = _NO_CONFIDENCE if outcome.confidence is None else outcome.confidence
    words = final_answer(outcome.text or "")
    return {"example_id": key, "confidence": confidence, "words": words}
