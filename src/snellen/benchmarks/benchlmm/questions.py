"""Question files: one, or a folder or zip of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from snellen.benchmarks.benchlmm import styles
from snellen.benchmarks.benchlmm.fields import as_text, question_id
from snellen.core.errors import Faults, InputError, shown, some
from snellen.core.signature import fingerprint
from snellen.core.source import Source
from snellen.formats.json import read_records
from snellen.formats.tree import is_tree, open_tree

MAX_QUESTION_CHARACTERS = 20_000
_DEPTH = 3


@dataclass(frozen=True, slots=True)
class Question:
    """One row of a question file."""

    style: str
    id: str
    text: str  # the whole prompt
    answer: str  # empty where the file gives none
    image: str  # relative to the style's image folder
    row: Mapping[str, object]  # as the file has it, for output files that repeat its fields

    @property
    def key(self) -> str:
        """The id that is unique across styles."""
        return f"{self.style}/{self.id}"


@dataclass(frozen=True, slots=True)
class Questions:
    """Every style's questions by id, each style in its file's order."""

    by_style: Mapping[str, Mapping[str, Question]]

    def __iter__(self) -> Iterator[Question]:
        return (question for rows in self.by_style.values() for question in rows.values())

    def fingerprint(self) -> str:
        """Identify the questions and their answers."""
        return fingerprint([(one.key, one.text, one.answer, one.image) for one in self])


def read_questions(source: Source, *, need_answers: bool = True) -> Questions:
    """Read question files, a loaded list of rows, or a mapping from style to such lists."""
    found: dict[str, dict[str, Question]] = {}
    with Faults() as faults:
        for style, file in _files(source).items():
            with faults.catching():
                found[style] = _read_file(style, file, need_answers, faults)
    return Questions({style: found[style] for style in styles.in_order(found)})


def _files(source: Source) -> dict[str, Source]:
    if source.is_loaded:
        if not isinstance(source.value, Mapping) or not source.value:
            return {"questions": source}
        return {
            styles.style_of_questions(f"{styles.QUESTIONS_PREFIX}{style}"): Source(
                f"{source}[{shown(style)}]", value=rows
            )
            for style, rows in source.value.items()
        }
    if not is_tree(source):
        # A server calls its files by other names in messages, but the style is in the real one.
        real = source.path.name if source.path else ""
        name = real if real.startswith(styles.QUESTIONS_PREFIX) else source.name.strip("<>")
        return {styles.style_of_questions(name): source}
    with open_tree(source) as tree:
        names = list(filter(styles.is_data_file, tree.list(_DEPTH)))
        published = [n for n in names if styles.stem(n).startswith(styles.QUESTIONS_PREFIX)]
        by_style: dict[str, list[str]] = {}
        for name in published or names:
            by_style.setdefault(styles.style_of_questions(name), []).append(name)
        if not by_style:
            tree.only([], "questions, such as Benchmark_RS.jsonl")
        return {s: tree.only(found, f"the {s} questions") for s, found in by_style.items()}


def _read_file(
    style: str, source: Source, need_answers: bool, faults: Faults
) -> dict[str, Question]:
    records = read_records(source)
    _check_kind(style, source, {str(name) for row in records.rows for name in row}, need_answers)
    questions: dict[str, Question] = {}
    labels: dict[str, str] = {}
    for label, row in records.labelled():
        key = question_id(row, source, label, faults)
        if key is None:
            continue
        if labels.setdefault(key, label) != label:
            problem = f"repeats question_id {shown(key)} of {labels[key]}"
            faults.add(source, label, problem, "give each question its own id", code="duplicate_id")
        try:
            questions[key] = _question(style, key, row, need_answers)
        except ValueError as problem:
            fix = "give each row `text` and `answer` as text; separate accepted answers with ' / '"
            faults.add(source, label, str(problem), fix, code="bad_question")
    if need_answers and questions and not any(one.answer for one in questions.values()):
        fix = "score against the question files that hold the answers"
        faults.add(source, "", "every answer is empty", fix, code="no_labels")
    return questions


def _check_kind(style: str, source: Source, fields: set[str], need_answers: bool) -> None:
    if style in styles.FAMILIES:
        problem = f"defines a style named {style}, which is the name of a family"
        raise InputError(source, "", problem, "rename the file", code="bad_style")
    if "text" not in fields:
        problem = (
            f"holds no question: no row has `text` (found: {some(sorted(fields)) or 'nothing'})"
        )
        fix = "give a question file, whose rows have question_id, image, text and answer"
        raise InputError(source, "", problem, fix, code="no_questions")
    if need_answers and "answer" not in fields:
        fix = "score against the question files that hold the answers"
        raise InputError(source, "", "no row has an `answer`", fix, code="no_labels")


def _question(style: str, key: str, row: Mapping[str, object], need_answers: bool) -> Question:
    if need_answers and "answer" not in row:
        raise ValueError("has no `answer`")
    text, answer, image = (_field(row, name) for name in ("text", "answer", "image"))
    if not text.strip():
        raise ValueError("has no `text`")
    return Question(style, key, text, answer.strip(), image, dict(row))


def _field(row: Mapping[str, object], name: str) -> str:
    text = as_text(row.get(name))
    if text is None:
        raise ValueError(f"has the {name} {shown(row[name])}, which is not text")
    if len(text) > MAX_QUESTION_CHARACTERS:
        raise ValueError(f"has over {MAX_QUESTION_CHARACTERS:,} characters of {name}")
    return text
