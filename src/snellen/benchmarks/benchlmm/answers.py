"""Answer files: which style each holds, and what the model said to each question."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

from snellen.benchmarks.benchlmm import styles
from snellen.benchmarks.benchlmm.fields import as_text, question_id
from snellen.benchmarks.benchlmm.questions import Question, Questions
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, counted, shown, some
from snellen.core.source import Source
from snellen.formats.json import Records, read_records
from snellen.formats.tree import is_tree, open_tree

_DEPTH = 3
_NAMING = "end its name with _<style>.jsonl, or give each row a `style`"


@dataclass(frozen=True, slots=True)
class Answers:
    """One model's outputs."""

    outputs: Mapping[str, str]  # by `Question.key`; null is the empty text
    files: Mapping[str, str]  # each style that was answered, to the stem of its first file
    seen: Set[str]  # the keys whose output is not null, which is how a run records a failure


def read_answers(sources: Sequence[Source], questions: Questions, context: Context) -> Answers:
    """Read files, folders, zips and loaded objects, and raise all their faults at once."""
    with Faults() as faults:
        reader = _Reader(questions, context, faults)
        for source in sources:
            with faults.catching():
                reader.add(source)
    reader.warn()
    return Answers(reader.outputs, reader.files, reader.seen)


def as_rows(loaded: object) -> object:
    """Spell ``{"RS/104": "3"}``, ``{"RS": {104: "3"}}`` or ``{"RS": rows}`` as a list of rows."""
    if not isinstance(loaded, Mapping) or "question_id" in loaded:
        return loaded
    rows: list[object] = []
    for key, value in loaded.items():
        if isinstance(value, Mapping):
            pairs = value.items()
            rows += [{"style": key, "question_id": i, "model_output": text} for i, text in pairs]
        elif isinstance(value, list | tuple) and all(isinstance(row, Mapping) for row in value):
            rows += [{**row, "style": key} for row in value]
        else:
            rows.append({"question_id": key, "model_output": value})
    return rows


@dataclass(slots=True)
class _Reader:
    questions: Questions
    context: Context
    faults: Faults
    outputs: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    seen: set[str] = field(default_factory=set)
    places: dict[str, tuple[Source, str]] = field(default_factory=dict)
    other_prompts: list[str] = field(default_factory=list)
    other_styles: list[str] = field(default_factory=list)
    models: set[str] = field(default_factory=set)

    def add(self, source: Source) -> None:
        if source.is_loaded:
            self._add_file(Source(source.name, value=as_rows(source.value)))
        elif is_tree(source):
            self._add_folder(source)
        else:
            self._add_file(source)

    def _add_folder(self, folder: Source) -> None:
        refused: list[InputError] = []
        files = list(self._members(folder))
        for file in files:
            try:
                self._add_file(file)
            except InputError as error:
                if error.code != "no_model_output":
                    self.faults.absorb(error)
                else:
                    refused.append(error)
        causes = [fault for error in refused for fault in error.faults]
        if len(refused) == len(files):
            raise InputError.of(causes)
        for fault in causes:
            self.context.warn(fault.code, f"{fault.source} was refused: {fault.problem}.")

    def _members(self, folder: Source) -> Iterator[Source]:
        """The files for the truth's styles, from the shallowest level that has any."""
        with open_tree(folder) as tree:
            names = list(filter(styles.is_data_file, tree.list(_DEPTH)))
            style_of = {name: self._named_style(name) for name in names}
            wanted = [name for name in names if style_of[name] in self.questions.by_style]
            if not wanted and len(names) == 1:
                wanted = names
            if not wanted:
                tree.only([], f"answers ending in _<style>.jsonl, for {self._listed_styles()}")
            depth = min(name.count("/") for name in wanted)
            chosen = [name for name in wanted if name.count("/") == depth]
            unnamed = [name for name in names if not style_of[name] and ".jsonl" in name]
            if left := sorted({*wanted, *unnamed} - {*chosen}):
                self.context.warn(
                    "ignored_files",
                    f"{folder}: ignored {counted(len(left), 'file')} that lie deeper than the "
                    f"others or whose name ends in no style: {some(left)}.",
                )
            yield from map(tree.file, chosen)

    def _named_style(self, name: str) -> str | None:
        return styles.style_ending(name, {*self.questions.by_style, *styles.FAMILY_OF})

    def _listed_styles(self) -> str:
        return some(self.questions.by_style, 15)

    def _add_file(self, source: Source) -> None:
        records = read_records(source)
        _require_outputs(source, records)
        named = None if source.is_loaded else self._named_style(source.name)
        if named is not None and named not in self.questions.by_style:
            problem = f"is named for {named}, but the questions are for {self._listed_styles()}"
            fix = f"give Benchmark_{named}.jsonl, or its folder, as the questions"
            raise InputError(source, "", problem, fix, code="unknown_style")
        unknown, known = [], 0
        for label, row in records.labelled():
            key = question_id(row, source, label, self.faults)
            if key is None:
                continue
            question = self._find(key, named or self._row_style(row, key, source, label))
            if question is None:
                unknown.append(key)
            else:
                known += 1
                self._keep(question, row, source, label)
        if unknown and not known:
            problem = f"none of its ids is among the questions ({some(unknown)})"
            fix = "check that the file's name ends in the style that it answers"
            raise InputError(source, "", problem, fix, code="unknown_id")
        gone = self.context.withdrawn_among(unknown, len(unknown) + known)
        if unknown := [key for key in unknown if key not in gone]:
            self.context.warn(
                "unknown_id",
                f"{source}: ignored {counted(len(unknown), 'answer')} whose question_id is not "
                f"among the questions: {some(unknown)}.",
            )

    def _row_style(self, row: Mapping[str, object], key: str, source: Source, label: str) -> str:
        """The style of a row whose file's name does not give one."""
        known = self.questions.by_style
        stated = as_text(row.get("style")) or key.partition("/")[0]
        if stated in known and ("style" in row or "/" in key):
            return stated
        if spelt := self._named_style(stated):
            if spelt in known:
                return spelt
            problem = f"is for {spelt}, but the questions are for {self._listed_styles()}"
            fix = f"give Benchmark_{spelt}.jsonl, or its folder, as the questions"
            raise InputError(source, label, problem, fix, code="unknown_style")
        if len(known) == 1:
            return next(iter(known))
        problem = f"does not say which style it answers ({self._listed_styles()})"
        fix = (
            "write each id as style/id, or give each row a `style`" if source.is_loaded else _NAMING
        )
        raise InputError(source, label, problem, fix, code="unknown_style")

    def _find(self, key: str, style: str) -> Question | None:
        rows = self.questions.by_style[style]
        return rows.get(key) or rows.get(key.removeprefix(f"{style}/"))

    def _keep(
        self, question: Question, row: Mapping[str, object], source: Source, label: str
    ) -> None:
        if question.key in self.places:
            file, line = self.places[question.key]
            first = line if file is source else f"{file}, {line}"
            problem = f"answers question {shown(question.id)} again, after {first}"
            fix = "keep one answer to each question, and one model's files in a folder"
            self.faults.add(source, label, problem, fix, code="duplicate_id")
            return
        self.places[question.key] = source, label
        output = as_text(row.get("model_output"))
        if output is None:
            problem = f"has the model_output {shown(row['model_output'])}, which is not text"
            self.faults.add(source, label, problem, "write the model's reply", code="bad_output")
            return
        self.outputs[question.key] = output
        if row.get("model_output") is not None:
            self.seen.add(question.key)
        name = "answers" if source.is_loaded else styles.stem(source.name.strip("<>"))
        self.files.setdefault(question.style, name)
        stated = as_text(row.get("style"))
        if stated and question.style not in (stated, self._named_style(stated)):
            self.other_styles.append(f"{question.key} as {stated}")
        if _asks_another(row, question):
            self.other_prompts.append(question.key)
        if model := as_text(row.get("model_id")):
            self.models.add(model)

    def warn(self) -> None:
        if self.other_prompts:
            self.context.warn(
                "other_prompt",
                f"The prompt or image recorded with {counted(len(self.other_prompts), 'answer')} "
                f"is not the question's: {some(self.other_prompts)}. They are scored by id.",
            )
        if self.other_styles:
            self.context.warn(
                "other_style",
                f"The style recorded with {counted(len(self.other_styles), 'answer')} is not the "
                f"one scored: {some(self.other_styles, 3)}. A file's name comes before its rows.",
            )
        if len(self.models) > 1:
            message = f"The answers name several models: {some(sorted(self.models))}."
            self.context.warn("mixed_models", message)


def _require_outputs(source: Source, records: Records) -> None:
    if any("model_output" in row for row in records.rows):
        return
    fields = sorted({str(name) for row in records.rows for name in row})
    if {"text", "answer"} <= set(fields):
        problem = "no row has a model_output; it looks like a copy of the questions"
    else:
        problem = f"no row has a model_output (found: {some(fields, 8) or 'no rows'})"
    fix = "write each reply as model_output, or leave the file out; `answer` is never scored"
    raise InputError(source, "", problem, fix, code="no_model_output")


def _asks_another(row: Mapping[str, object], question: Question) -> bool:
    """Whether the row records a prompt or an image, and it is not this question's."""
    prompt, image = row.get("prompt", row.get("text")), row.get("image")
    if isinstance(image, str) and not image.endswith(question.image):
        return True
    if not isinstance(prompt, str) or prompt == question.text:
        return False
    first_line = question.text.strip().partition("\n")[0]
    return " ".join(first_line.split()) not in " ".join(prompt.split())
