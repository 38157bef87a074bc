"""Scores, tables, diagnosis and output files, on values that can be counted by eye."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import snellen
from snellen.benchmarks.benchlmm import BenchLmm
from snellen.benchmarks.benchlmm.styles import FAMILIES
from tests.benchmarks.benchlmm.files import outputs, questions, write_rows, write_style
from tests.marks import counts

MENU = "Next? (A) wait (B) run"


def table(result, number=0):
    blocks = result.rules.describe(result, result.rules.options())
    return {row[0]: row[1:] for row in blocks[number].rows}


def test_missing_empty_null_and_undecided_answers_stay_in_the_denominator():
    truth = {"CT": questions(*["None"] * 4, *["wire"] * 3, "wire", text="What is it?")}
    said = outputs("None", None, "", " \n", "wire", "cable", "No")
    result = snellen.score("benchlmm", truth, {"CT": said})
    # 2 of 8 are right and 1 is undecided; always saying None gets 4.
    assert table(result) == {"CT": [25, 37.5, 50, 4, 4, 1]}
    assert {"missing_answers", "undecided_answers"} <= {one.code for one in result.warnings}


def test_question_without_a_ground_truth_is_left_out_but_zero_is_one():
    result = snellen.score("benchlmm", {"RS": questions(0, "", 2)}, outputs("0", "1", "1"))
    assert result.metrics["RS"] == 50
    assert [row["id"] for row in result.samples()] == ["RS/0", "RS/2"]
    assert "empty_truth" in [one.code for one in result.warnings]


def test_family_is_the_unweighted_mean_of_five_styles_or_nothing():
    truth = {style: questions(1) for style in FAMILIES["sensor"]} | {"CT": questions(1, 1, 1, 1)}
    said = {style: outputs("1") for style in truth}
    assert snellen.score("benchlmm", truth, said).metrics["sensor"] == (4 * 100 + 25) / 5
    del said["MRI"]
    result = snellen.score("benchlmm", truth, said)
    assert result.metrics["sensor"] is result.metrics["MRI"] is result.metrics["artistic"] is None
    assert "sensor has no score without MRI." in [one.message for one in result.warnings]
    assert result.rules.headline(result.evidence) == ["infrard", "xray", "Med-X-RAY", "CT"]


def test_no_image_baseline_fits_one_answer_to_each_repeated_question():
    cars = questions(*[1] * 6, *["2 / 1"] * 2, 3, 3)  # "1" gets 8
    boats = questions(*[0] * 10, text="How many boats?")  # "0" gets 10
    rare = [questions(n, text=f"How many {n}s?")[0] for n in (5, 5, 6, 7, 8)]  # one answer gets 2
    rows = [row | {"question_id": n} for n, row in enumerate(cars + boats + rare)]
    assert snellen.diagnose("benchlmm", {"RS": rows}, outputs("9")).metrics["no_image.RS"] == 80


def test_diagnosis_by_type_and_the_questions_that_flip_between_styles(cli, tmp_path):
    write_style(tmp_path, "style_sketch", [1, 2, 3, 4], ["1", "2", "0", "4"])
    write_style(tmp_path, "style_tattoo", [5, 6, 7, 8], ["5", "0", "0", ""])
    write_style(tmp_path, "game", ["(A) wait"], ["A"], text=MENU)
    metrics = cli("diagnose", "benchlmm", tmp_path / "q", tmp_path / "a", "--json").json["metrics"]
    assert (metrics["type.count"], metrics["type.count.style_tattoo"]) == (50, 25)
    assert (metrics["type.choice"], metrics["errors.wrong"], metrics["style_flips"]) == (100, 3, 1)
    printed = cli("diagnose", "benchlmm", tmp_path / "q", tmp_path / "a").out
    assert "1 How many cars are there? sketch tattoo" in " ".join(printed.split())


def test_original_files_are_replaced_on_a_rerun(cli, tmp_path):
    write_style(tmp_path, "RS", [1, 2], ["1"])
    write_style(tmp_path, "game", ["(A) wait", "(B) run"], ["A", "A"], text=MENU)
    out = tmp_path / "evaluate_results"
    for _ in range(2):
        assert not cli(
            "score", "benchlmm", tmp_path / "q", tmp_path / "a", "--original-files", out
        ).status
    lines = (out / "answers_Benchmark_RS_evaluate.json").read_text().splitlines()
    assert json.loads(lines[1]) == {"question_id": 1, "image": "1.png", "model_response": 0}
    header, first, _ = json.loads((out / "answers_Benchmark_game_evaluate.json").read_text())
    assert header == {
        "average_action_score": 0.5, "average_perception_score": 0, "average_cognition_score": 0,
    }  # fmt: skip
    assert (first["action_candidates"], first["action_score"]) == (["wait", "run"], 1)
    assert json.loads((out / "average_score.json").read_text()) == {
        "scores": [{"source_file": "answers_Benchmark_RS_evaluate.json", "average_score": 0.5}]
    }


def test_check_needs_no_ground_truth(cli, tmp_path):
    public = [{"question_id": n, "text": "What?"} for n in range(2)]
    truth = write_rows(tmp_path / "Benchmark_RS.jsonl", public)
    answers = write_rows(tmp_path / "mine_RS.jsonl", outputs("1"))
    outcome = cli("check", "benchlmm", truth, answers, "--json")
    assert (outcome.status, outcome.codes) == (0, ["missing_answers", "incomplete_family"])
    assert cli("score", "benchlmm", truth, answers, "--json").codes == ["no_labels"]


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 3)), min_size=10, max_size=10))
def test_weights_equal_scoring_a_resampled_data_set(draws):
    def score(repeats):
        truth, said = {}, {}
        for at, style in enumerate(FAMILIES["application"]):
            rights = [draws[n][0] for n in (2 * at, 2 * at + 1) for _ in range(repeats[n])]
            truth[style] = questions(*[1] * max(len(rights), 1))
            said |= {style: outputs(*map(int, rights))} if rights else {}
        return snellen.score("benchlmm", truth, said)

    weights = [weight for _, weight in draws]
    weights[0] += 1
    whole = score([1] * 10)
    weighted = whole.rules.summariser(whole.evidence)(np.array(weights, float))
    assert weighted.metrics == pytest.approx(score(weights).metrics)


@given(st.permutations(range(4)))
def test_shards_merged_in_any_order_with_padding_equal_the_whole(order):
    truth = {"RS": questions(1, 2, 3), "AD": questions(4, 5)}
    batches = [
        {"RS/0": "1", "AD/1": "5"},
        [{"style": "RS", "question_id": 1, "model_output": "0"}] * 2,
        {"style": "RS", "question_id": np.array([2, 0]), "model_output": ["3", "1"]},
        {"AD": {0: "9"}},
    ]
    shards = [snellen.Evaluator("benchlmm", truth) for _ in batches]
    for shard, number in zip(shards, order, strict=True):
        shard.update(batches[number])
    merged = shards[0].merge(*pickle.loads(pickle.dumps(shards[1:]))).result()
    whole = snellen.score("benchlmm", truth, {"RS": outputs(*"103"), "AD": outputs(*"95")})
    assert (merged.metrics, merged.signature) == (whole.metrics, whole.signature)
    assert list(merged.samples()) == list(whole.samples())


def test_demo_has_every_style_a_better_model_and_pictures(tmp_path):
    rules = BenchLmm()
    files = rules.demo(tmp_path, 0)
    base, better = (
        snellen.score("benchlmm", files.truth, paths) for paths in files.models.values()
    )
    assert all(0 < base.metrics[name] < better.metrics[name] < 100 for name in FAMILIES)
    example = rules.inspection(base.evidence).example(0)
    assert list(example.facts) == ["question", "answer", "reply", "verdict"]
    assert files.images / example.pictures[0].image in files.scenes
    assert counts(base)["right"] == base.evidence.samples["score"].sum()
    assert rules.support(base.evidence)["sensor"] == 5 * 24


@pytest.mark.parametrize(
    ("recorded", "code"),
    [
        ({"style": "night"}, "other_style"),
        ({"prompt": "Is it another question?"}, "other_prompt"),
        ({"style": "RS"}, None),
    ],
)
def test_answers_that_seem_to_be_for_other_questions_are_warned_of(recorded, code):
    truth, rows = {"RS": questions("1", "2")}, [row | recorded for row in outputs("1", "2")]
    evaluator = snellen.Evaluator("benchlmm", truth)
    evaluator.update(rows)
    for result in (snellen.score("benchlmm", truth, rows), evaluator.result()):
        said = [one.code for one in result.warnings if one.code.startswith("other_")]
        assert said == ([code] if code else [])


def test_rows_that_contradict_their_files_name_are_warned_of(tmp_path):
    truth = {"RS": questions("1"), "AD": questions("2")}
    path = tmp_path / "tuned_on_RS.jsonl"
    path.write_text(json.dumps(outputs("2")[0] | {"style": "AD"}))
    assert "other_style" in [one.code for one in snellen.score("benchlmm", truth, path).warnings]
