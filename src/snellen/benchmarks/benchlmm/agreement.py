"""How often a judge agrees with labelled answers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from snellen.benchmarks.benchlmm import judging, rules
from snellen.benchmarks.benchlmm.answers import read_answers
from snellen.benchmarks.benchlmm.fields import as_text
from snellen.benchmarks.benchlmm.options import JudgeOptions
from snellen.benchmarks.benchlmm.questions import MAX_QUESTION_CHARACTERS, read_questions
from snellen.benchmarks.benchlmm.rules.choices import NO_CHOICE
from snellen.benchmarks.benchlmm.verdict import PASS_MARK, Case, Verdict
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, shown
from snellen.core.evidence import Metrics
from snellen.core.signature import Setup, fingerprint
from snellen.core.source import Source
from snellen.core.version import __version__
from snellen.core.views import Cell, Column, Table
from snellen.formats.json import read_records
from snellen.formats.values import as_bool, as_id

_UNCLEAR = "unclear"
_FORM = (
    "give each row question, answer, prediction and a label of 1, 0 or 'unclear'; or style, "
    "question_id and a choice, with --questions and --answers"
)
_HEADINGS = {
    "rows": "Rows",
    "agreement": "Agree %",
    "wrong_accepted": "Wrong accepted",
    "right_rejected": "Right rejected",
    "wrong_choices": "Wrong choice",
    "undecided": "Undecided",
}


@dataclass(frozen=True, slots=True)
class Labelled:
    """An answer whose verdict is known."""

    record: str  # where the file has it
    case: Case
    is_right: bool
    choice: str  # if the label is the option chosen: its letter, or "none"
    origin: str


@dataclass(frozen=True, slots=True)
class Agreement:
    """A judge's verdicts beside the labels. An undecided answer counts as rejected."""

    rows: Sequence[tuple[Labelled, Verdict]]
    unclear: int
    signature: str

    def metrics(self) -> Metrics:
        """Percentages and counts over all clear labels."""
        return _measure(self.rows) | {"unclear": self.unclear}

    def table(self) -> Table:
        """The same, also by question type and by the rows' `origin`."""
        groups: dict[str, list[tuple[Labelled, Verdict]]] = defaultdict(list)
        for row in self.rows:
            groups[f"type: {rules.read_key(row[0].case.question, row[0].case.answer).kind}"] += [
                row
            ]
            groups[f"origin: {row[0].origin}"] += [row]
        groups.pop("origin: ", None)
        names = [name for name in _HEADINGS if name in self.metrics()]
        body: list[list[Cell]] = [
            [label, *map(_measure(rows).get, names)]
            for label, rows in [("all", self.rows), *sorted(groups.items())]
        ]
        columns = [Column("Labels"), *(Column(_HEADINGS[name], 1) for name in names)]
        note = f"An undecided answer counts as rejected. Left out as unclear: {self.unclear:,}."
        return Table("Agreement with the labels", columns, body, note)

    def disagreements(self) -> Iterator[Mapping[str, object]]:
        """A JSON row for each verdict that differs from its label."""
        for label, verdict in self.rows:
            if not _agrees(label, verdict):
                yield {
                    "record": label.record,
                    "question": label.case.question,
                    "answer": label.case.answer,
                    "prediction": label.case.output,
                    "label": label.choice or int(label.is_right),
                    "verdict": verdict.choice if label.choice else verdict.score,
                    "decided_by": verdict.decided_by,
                    "reason": verdict.reason,
                }


def measure_agreement(
    labels: Source, cases: Mapping[str, Case], options: JudgeOptions, context: Context
) -> Agreement:
    """Judge each clearly labelled row. `cases` holds what rows that label a choice refer to."""
    records = read_records(labels)
    clear = []
    with Faults() as faults:
        for record, row in records.labelled():
            try:
                clear += _labelled(record, row, cases)
            except ValueError as problem:
                faults.add(labels, record, str(problem), _FORM, code="bad_label")
    if not clear:
        raise InputError(labels, "", "has no clear label", _FORM, code="bad_label")
    rulings = judging.read_rulings(options, context)
    verdicts, signed = judging.judge([one.case for one in clear], rulings, options, context)
    truth = fingerprint([(one.case, one.is_right, one.choice) for one in clear])
    setup = Setup("benchlmm-judge", options.protocol, signed, truth)
    rows = list(zip(clear, verdicts, strict=True))
    return Agreement(rows, len(records.rows) - len(rows), setup.signature(len(rows), __version__))


def read_cases(questions: Source, answers: Sequence[Source]) -> dict[str, Case]:
    """Each answered question, by ``style/id``."""
    truth = read_questions(questions)
    outputs = read_answers(answers, truth, Context()).outputs
    return {q.key: Case(q.text, q.answer, outputs[q.key]) for q in truth if q.key in outputs}


def _labelled(record: str, row: Mapping[str, object], cases: Mapping[str, Case]) -> list[Labelled]:
    label = row.get("label", row.get("choice"))
    if isinstance(label, str) and label.strip().lower() == _UNCLEAR:
        return []
    origin = as_text(row.get("origin")) or ""
    if "label" not in row and "choice" in row:
        name = f"{as_text(row.get('style'))}/{as_id(row.get('question_id'))}"
        if name not in cases:
            raise ValueError(f"labels a choice for {shown(name)}, whose answer was not given")
        key = rules.read_key(cases[name].question, cases[name].answer)
        choice = NO_CHOICE if str(label).lower() == NO_CHOICE else str(label).upper()
        if not key.options or choice not in (*key.options, NO_CHOICE):
            raise ValueError(f"has the choice {shown(label)}, which its question does not offer")
        return [Labelled(record, cases[name], choice in key.canonical, choice, origin)]
    is_right = as_bool(label)
    if is_right is None:
        raise ValueError(f"has the label {shown(label)}")
    case = Case(*(_text(row, name) for name in ("question", "answer", "prediction")))
    if not case.answer.strip() or len(case.question + case.answer) > 2 * MAX_QUESTION_CHARACTERS:
        raise ValueError("has an empty answer, or a question past the limit on its length")
    return [Labelled(record, case, is_right, "", origin)]


def _text(row: Mapping[str, object], name: str) -> str:
    text = as_text(row[name]) if name in row else None
    if text is None:
        raise ValueError(f"has no text for `{name}`")
    return text


def _agrees(label: Labelled, verdict: Verdict) -> bool:
    if label.choice:
        return label.choice == (NO_CHOICE if verdict.decided_by == "missing" else verdict.choice)
    return label.is_right == (verdict.score >= PASS_MARK)


def _measure(rows: Sequence[tuple[Labelled, Verdict]]) -> Metrics:
    wrong = [verdict.score >= PASS_MARK for label, verdict in rows if not label.is_right]
    right = [verdict.score < PASS_MARK for label, verdict in rows if label.is_right]
    metrics: Metrics = {
        "rows": len(rows),
        "agreement": 100 * sum(_agrees(*row) for row in rows) / len(rows),
        "wrong_accepted": sum(wrong),
        "wrong_accepted_rate": 100 * sum(wrong) / len(wrong) if wrong else None,
        "right_rejected": sum(right),
        "right_rejected_rate": 100 * sum(right) / len(right) if right else None,
        "undecided": sum(verdict.decided_by == "undecided" for _, verdict in rows),
    }
    if choices := [(label.choice, verdict.choice) for label, verdict in rows if label.choice]:
        metrics["wrong_choices"] = sum(named not in (label, "") for label, named in choices)
    return metrics
