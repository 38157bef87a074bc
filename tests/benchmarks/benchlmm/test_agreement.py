"""``snellen benchlmm agreement``."""

import json

import pytest

from tests.benchmarks.benchlmm.files import write_rows, write_style


def labelled(prediction, label):
    return {"question": "What is it?", "answer": "wire", "prediction": prediction, "label": label}


ROWS = [
    labelled("Wires", 1),
    labelled("cable", 1),
    labelled("soup", 0),
    labelled("cord", "unclear"),
]


def test_undecided_counts_as_rejected_and_unclear_is_left_out(cli, tmp_path):
    labels, differing = write_rows(tmp_path / "labels.jsonl", ROWS), tmp_path / "differing.jsonl"
    outcome = cli("benchlmm", "agreement", labels, "--disagreements", differing, "--json")
    assert outcome.json["metrics"] == {
        "rows": 3, "agreement": pytest.approx(200 / 3), "undecided": 2, "unclear": 1,
        "wrong_accepted": 0, "wrong_accepted_rate": 0,
        "right_rejected": 1, "right_rejected_rate": 50,
    }  # fmt: skip
    assert json.loads(differing.read_text())["record"] == "line 2"
    assert "66.7" in cli("benchlmm", "agreement", labels).out


def test_judge_that_passes_everything_is_found_out(cli, endpoint, tmp_path):
    labels = write_rows(tmp_path / "labels.jsonl", ROWS)
    outcome = cli("benchlmm", "agreement", labels, "--protocol", "llm", "--judge", "fake", "--json")
    assert outcome.json["metrics"]["wrong_accepted_rate"] == 100
    assert "judge:fake" in outcome.json["signature"]


def test_labelled_choices(cli, tmp_path):
    text = "Next? (A) wait (B) run"
    truth, answers = write_style(tmp_path, "game", "AAA", ["B", "A or B", "A"], text=text)
    rows = [
        {"style": "game", "question_id": n, "choice": c} for n, c in enumerate(["B", "none", "B"])
    ]
    labels = write_rows(tmp_path / "labels.jsonl", rows)
    assert cli("benchlmm", "agreement", labels, "--json").codes == ["bad_label"]
    given = ("--questions", truth, "--answers", answers, "--json")
    metrics = cli("benchlmm", "agreement", labels, *given).json["metrics"]
    assert (metrics["agreement"], metrics["wrong_choices"]) == (pytest.approx(200 / 3), 1)


@pytest.mark.parametrize("row", [labelled("x", 2), labelled({"a": 1}, 1), {"label": 1}, ROWS[3]])
def test_bad_labels_are_refused(cli, tmp_path, row):
    labels = write_rows(tmp_path / "labels.jsonl", [row])
    assert cli("benchlmm", "agreement", labels, "--json").codes == ["bad_label"]
