"""The output files of the original evaluator, for scripts that read them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import TypeAlias

from snellen.benchmarks.benchlmm import rules
from snellen.benchmarks.benchlmm.questions import Question
from snellen.benchmarks.benchlmm.styles import style_ending
from snellen.benchmarks.benchlmm.verdict import Case, Verdict
from snellen.formats.json import write_json, write_json_lines

_Judged: TypeAlias = tuple[Question, Case, Verdict]


def write_original_files(
    folder: Path,
    questions: Sequence[Question],
    cases: Sequence[Case],
    verdicts: Sequence[Verdict],
    stems: Mapping[str, str],
) -> None:
    """Write ``<answers>_evaluate.json`` for each style, and ``average_score.json``.

    Unlike the original's, they have a row for every question, and a rerun replaces them.
    """
    by_style: dict[str, list[_Judged]] = defaultdict(list)
    for judged in zip(questions, cases, verdicts, strict=True):
        by_style[judged[0].style].append(judged)
    averages = []
    for style, rows in by_style.items():
        stem = stems[style] if style_ending(stems[style], [style]) else f"{stems[style]}_{style}"
        path = folder / f"{stem}_evaluate.json"
        mean = fmean(verdict.score for _, _, verdict in rows)
        if all(rules.read_key(one.text, one.answer).options for one, _, _ in rows):
            header = {f"average_{name}": value for name, value in _action_scores(mean).items()}
            write_json(path, [header, *map(_action_row, rows)], indent=4)
        else:
            write_json_lines(path, map(_open_row, rows))
            averages.append({"source_file": path.name, "average_score": mean})
    write_json(folder / "average_score.json", {"scores": averages}, indent=4)


def _open_row(judged: _Judged) -> dict[str, object]:
    question, _, verdict = judged
    return {
        "question_id": question.row["question_id"],
        "image": question.image,
        "model_response": verdict.score,
    }


def _action_row(judged: _Judged) -> dict[str, object]:
    question, case, verdict = judged
    key = rules.read_key(question.text, question.answer)
    return {
        "question_id": question.row["question_id"],
        "action_candidates": list(key.options.values()),
        "true_action": question.answer,
        "model_output": case.output,
        "review": f"{verdict.decided_by}: {verdict.reason}",
        **_action_scores(verdict.score),
        "prompt": question.text,
    }


def _action_scores(action: float) -> dict[str, float]:
    return {"action_score": action, "perception_score": 0, "cognition_score": 0}
