"""The published questions and answers, and model-labelled verdicts on them."""

import json

import pytest

import snellen
from snellen.benchmarks.benchlmm.questions import read_questions
from snellen.benchmarks.benchlmm.rules import read_key
from snellen.core.source import Source


@pytest.fixture(scope="module")
def root(data):
    return data / "benchlmm"


@pytest.fixture(scope="module")
def llava(root):
    return snellen.diagnose("benchlmm", root / "jsonl", root / "results")


def test_styles_of_literal_answers_score_what_plain_counting_gives(llava):
    scores = {style: llava.metrics[style] for style in ("RS", "Robots", "game")}
    assert scores == pytest.approx({"RS": 73, "Robots": 48, "game": 100 * 24 / 117})


def test_no_image_baselines(llava):
    known = {"infrard": 59, "xray": 64, "RS": 72, "AD": 69.2, "game": 30.8, "defect_detection": 62}
    assert {s: round(llava.metrics[f"no_image.{s}"], 1) for s in known} == known


def test_oddities_of_the_release_are_reported(llava):
    warnings = {one.code: one.message for one in llava.warnings}
    assert llava.metrics["Med-X-RAY"] is llava.metrics["sensor"] is None
    assert "answers_Benchmark_Med-X-RAY.jsonl" in warnings["no_model_output"]
    assert "CT/281" in warnings["empty_truth"]
    assert "style_cartoon/50, style_cartoon/93, style_tattoo/66." in warnings["broken_truth"]
    assert "style_tattoo/80." in warnings["other_prompt"]
    assert "|n:1866|" in llava.signature


@pytest.mark.parametrize("manner", ["{}", "The answer is: **{}**"])
def test_ground_truth_as_the_answer_is_right(root, manner):
    questions = read_questions(Source.of(root / "jsonl", "truth"))
    said = {
        one.key: manner.format(one.answer.removeprefix("A: ").split(" / ")[0]) for one in questions
    }
    rows = snellen.score("benchlmm", root / "jsonl", said).samples()
    assert [row["model_output"] for row in rows if row["score"] < 1] == []


@pytest.mark.parametrize("style", ["Robots", "game"])
def test_options_read_from_the_questions_agree_with_the_metadata(root, style):
    questions = read_questions(Source.of(root / "jsonl", "truth")).by_style[style]
    for entry in json.loads((root / "jsonl" / f"{style}_meta_data.json").read_text()):
        question = questions[str(entry["index"])]
        key = read_key(question.text, question.answer)
        assert key.canonical == {"ABCDEFGH"[entry["answer_index"]]}
        for ours, theirs in zip(key.options.values(), entry["actions"], strict=True):
            assert theirs.strip(" .").endswith(ours)


@pytest.mark.parametrize("half", [0, 1])
def test_rules_agree_with_each_half_of_the_labels(cli, root, tmp_path, half):
    lines = (root / "judge_dev.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "half.jsonl").write_text("".join(lines[half::2]))
    metrics = cli("benchlmm", "agreement", tmp_path / "half.jsonl", "--json").json["metrics"]
    assert metrics["agreement"] >= 88
    assert metrics["wrong_accepted_rate"] <= 2


def test_rules_name_the_choice_of_long_answers(cli, root):
    folder = root / "results_chatgpt_holmes"
    given = ("--questions", root / "jsonl", "--answers", folder, "--json")
    metrics = cli("benchlmm", "agreement", folder / "choices_dev.jsonl", *given).json["metrics"]
    assert metrics["agreement"] >= 85
    assert metrics["wrong_choices"] <= 2
