"""Trying a model quickly: ``--limit``, ``--seen-only`` and ``--no-suffix``."""

import json
import shutil

import pytest

import snellen
from snellen.benchmarks.benchlmm.styles import image_folder
from snellen.benchmarks.grit import Grit
from tests.endpoint import failure, said
from tests.runners.vlm.parts import number_of, write_benchmark


@pytest.fixture
def run(cli, endpoint, tmp_path):
    more = ("-o", tmp_path / "out", "--endpoint", endpoint.url, "--concurrency", 1, "--json")
    return lambda *given: cli("run", "vlm", "fake", *given, *more)


@pytest.fixture
def styles(endpoint, tmp_path):
    for style in ("RS", "CT"):
        write_benchmark(tmp_path, style, image_folder=image_folder(style))
    endpoint.respond = lambda request: said(str(number_of(request)))
    return tmp_path / "q", "--images", tmp_path / "images"


@pytest.fixture(scope="module")
def exam(tmp_path_factory):
    return Grit().demo(tmp_path_factory.mktemp("grit"), 0)


def test_limit_takes_from_the_styles_in_turn_and_seen_only_scores_those(
    cli, run, styles, endpoint, tmp_path
):
    assert (run(*styles, "--limit", 3).codes, len(endpoint.requests)) == (["limited_run"], 3)
    score = ("score", "benchlmm", styles[0], tmp_path / "out", "--json")
    whole, seen = cli(*score).json, cli(*score, "--seen-only")
    assert sorted(whole["metrics"][style] for style in ("RS", "CT")) == [25, 50]
    assert (seen.json["metrics"]["RS"], seen.json["metrics"]["CT"]) == (100, 100)
    assert ("seen-only:yes" in seen.json["signature"], "3 of 8" in seen.err) == (True, True)
    assert "seen-only" not in whole["signature"]


def test_seen_only_leaves_out_a_failure_but_not_an_empty_reply(styles):
    answers = {"RS": {0: "0", 1: "", 2: None}}
    assert snellen.score("benchlmm", styles[0], answers, seen_only=True).metrics["RS"] == 50
    with pytest.raises(snellen.InputError, match="nothing to score"):
        snellen.score("benchlmm", styles[0], {"RS": {2: None}}, seen_only=True)


def test_a_trial_keeps_the_journal_of_an_unfinished_run(run, styles, endpoint):
    endpoint.script = [said("0")] * 5 + [failure(402)]
    assert (run(*styles).status, run(*styles, "--limit", 2).status) == (4, 0)
    assert run(*styles).status == 0
    assert len(endpoint.requests) == 8 + 1


def test_grit_trial_is_scored_only_with_seen_only(cli, run, exam, endpoint, tmp_path):
    run(exam.public, "--limit", 6)
    assert len(endpoint.requests) == 6
    score = ("score", "grit", exam.truth, tmp_path / "out/vqa.json", "--json")
    assert "--seen-only" in cli(*score).err
    seen = cli(*score, "--seen-only")
    assert ("seen_only" in seen.codes, "missing_tasks" in seen.codes) == (True, False)
    assert "|seen-only:yes|" in seen.json["signature"]
    assert "|n:6|" in seen.json["signature"]


def test_grit_seen_only_equals_a_truth_cut_to_those_samples(exam):
    truth = json.loads((exam.truth / "samples/ablation/vqa.json").read_text())
    kept = [row for place, row in enumerate(truth) if place % 3]
    ids = [row["input"]["example_id"] for row in kept]
    answers = {"vqa": [{"example_id": key, "confidence": 0.7, "words": "red"} for key in ids]}
    seen = snellen.score("grit", {"vqa": truth}, answers, seen_only=True).metrics
    assert seen == snellen.score("grit", {"vqa": kept}, answers).metrics
    assert any("deldist" in name for name in seen)


def test_no_suffix_sends_the_bare_question(run, exam, endpoint):
    for more in ((), ("--no-suffix",)):
        run(exam.public, "--limit", 1, *more)
    usual, bare = (one["messages"][0]["content"][1]["text"] for one in endpoint.requests)
    assert usual == f"{bare}\nAnswer the question using a single word or phrase."


def test_an_exam_without_vqa_is_named_as_such(run, exam, tmp_path):
    shutil.copytree(exam.public / "samples", tmp_path / "exam/samples")
    (tmp_path / "exam/samples/ablation/vqa.json").unlink()
    outcome = run(tmp_path / "exam")
    assert (outcome.status, outcome.codes) == (2, ["no_vqa"])
    assert "localization" in outcome.err
