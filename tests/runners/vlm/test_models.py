"""Real Transformers models: tiny random ones for the presets, and small trained ones."""

import json
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import pytest
from PIL import Image

from snellen.benchmarks.grit import Grit
from tests.benchmarks.benchlmm.files import write_style
from tests.runners.vlm.parts import read_rows, write_benchmark
from tests.runners.vlm.tiny_models import save_instructblip, save_llava, save_qwen

pytestmark = pytest.mark.models

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def llava(tmp_path_factory):
    return save_llava(tmp_path_factory.mktemp("tiny-llava"))


@pytest.fixture(scope="module")
def instructblip(tmp_path_factory):
    return save_instructblip(tmp_path_factory.mktemp("tiny-instructblip"))


@pytest.fixture
def run(cli, tmp_path):
    questions = write_benchmark(tmp_path, count=6)

    def call(model, preset, *more):
        paths = (questions, "--images", tmp_path / "images", "-o", tmp_path / "out")
        options = ("--preset", preset, "--max-new-tokens", 6, "--device", "cpu", "--json")
        outcome = cli("run", "vlm", model, *paths, *options, *more)
        assert outcome.status == 0, outcome.err
        path = Path(outcome.json["files"][0]["file"])
        return path.name, read_rows(path)

    return call


@pytest.fixture
def generated(monkeypatch):
    """The arguments of each call that reaches Transformers' `generate`."""
    from transformers import GenerationMixin

    calls, generate = [], GenerationMixin.generate

    def spy(self, *arguments, **options):
        calls.append(options)
        return generate(self, *arguments, **options)

    monkeypatch.setattr(GenerationMixin, "generate", spy)
    return calls


def test_llava_preset_samples_the_same_answers_for_the_same_seed(run, llava, generated):
    name, rows = run(llava, "llava-1.5")
    assert name == "answers_Benchmark_RS.jsonl"
    assert (generated[0]["do_sample"], generated[0]["temperature"]) == (True, 0.2)
    assert all(len(row["model_output"]) <= 6 for row in rows)  # the prompt is not repeated
    assert run(llava, "llava-1.5")[1] == rows != run(llava, "llava-1.5", "--seed", 1)[1]


def test_instructblip_preset_searches_beams_and_repeats_the_question_row(
    run, instructblip, generated
):
    name, rows = run(instructblip, "instructblip")
    assert name == "processed_Benchmark_RS.jsonl"
    assert list(rows[0]) == ["question_id", "image", "text", "answer", "model_output"]
    assert all(0 < len(row["model_output"]) <= 6 for row in rows)
    used = [generated[0][key] for key in ("do_sample", "num_beams", "repetition_penalty")]
    assert used == [False, 5, 1.5]


@pytest.mark.parametrize(("model", "preset"), [("llava", "llava-1.5"), ("instructblip",) * 2])
def test_batches_of_unequal_prompts_answer_as_single_ones(run, request, tmp_path, model, preset):
    path = tmp_path / "q/Benchmark_RS.jsonl"
    path.write_text(path.read_text().replace("How many cars are there?", "Cars?", 2))
    greedy = (request.getfixturevalue(model), preset, "--temperature", 0)
    assert run(*greedy, "--batch-size", 4) == run(*greedy)


def test_processes_and_a_cluster_that_loses_a_worker_give_the_local_result(run, llava, cluster):
    here = run(llava, "llava-1.5")
    assert run(llava, "llava-1.5", "--jobs", 2) == here
    with cluster.losing_a_worker():
        assert run(llava, "llava-1.5", "--scheduler", cluster.address) == here


@pytest.mark.parametrize(("model", "preset"), [("llava", "llava-1.5"), ("instructblip",) * 2])
def test_grit_answers_carry_the_models_confidence(
    cli, request, tmp_path, tmp_path_factory, model, preset
):
    files = Grit().demo(tmp_path_factory.mktemp("grit"), 0)
    options = ("--preset", preset, "--max-new-tokens", 2, "--batch-size", 16, "-o", tmp_path)
    assert cli("run", "vlm", request.getfixturevalue(model), files.public, *options).status == 0
    confidences = [row["confidence"] for row in json.loads((tmp_path / "vqa.json").read_text())]
    assert 0 < min(confidences) < max(confidences) <= 1
    assert cli("score", "grit", files.truth, tmp_path / "vqa.json").status == 0


QWEN = ("llava-1.5", "--template", "<s><image>{}")


def test_qwen_samples_although_its_checkpoint_says_top_k_1(run, tmp_path):
    qwen = save_qwen(tmp_path / "qwen")
    assert len({str(run(qwen, *QWEN, "--temperature", 1, "--seed", n)) for n in range(3)}) == 3


def test_qwens_max_pixels_limits_the_patches(run, generated, tmp_path):
    qwen = save_qwen(tmp_path / "qwen")
    Image.new("RGB", (280, 280)).save(tmp_path / "images/RS/0.png")
    run(qwen, *QWEN, "--limit", 1)
    run(qwen, *QWEN, "--limit", 1, "--processor-option", f"max_pixels={112 * 112}")
    assert [len(call["pixel_values"]) for call in generated] == [20 * 20, 8 * 8]  # of 14 pixels


def test_checkpoint_that_lacks_weights_is_refused(cli, llava, tmp_path):
    broken = shutil.copytree(llava, tmp_path / "broken")
    config = json.loads((broken / "config.json").read_text())
    config["text_config"]["num_hidden_layers"] = 2
    (broken / "config.json").write_text(json.dumps(config))
    paths = (write_benchmark(tmp_path), "--images", tmp_path / "images", "-o", tmp_path / "out")
    outcome = cli("run", "vlm", broken, *paths, "--json")
    assert (outcome.codes, "lacks the weights" in outcome.err) == (["bad_model"], True)
    assert cli("run", "vlm", llava, *paths, "--device", "gpu", "--json").codes == ["bad_option"]


def test_smolvlm_answers_the_questions_that_have_images_and_they_score(cli, data, tmp_path):
    root = data / "benchlmm"
    paths = (root / "jsonl", "--images", root / "images", "-o", tmp_path)
    quick = ("--processor-option", "do_image_splitting=false", "--max-new-tokens", 12)
    outcome = cli("run", "vlm", SMOLVLM, *paths, *quick, "--batch-size", 4, "--json")
    assert [file["answered"] for file in outcome.json["files"]] == [4, 12]
    rows = tmp_path / "rows.txt"
    scored = cli("score", "benchlmm", root / "jsonl", tmp_path, "--samples", rows, "--json")
    assert sum(row["choice"] not in (None, "none") for row in read_rows(rows)) >= 12
    assert scored.json["metrics"]["Robots"] + scored.json["metrics"]["game"] > 0


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The base URL of a real ``transformers serve``."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key-0123456789")
    program = Path(sys.executable).with_name("transformers")
    command = [program, "serve", "--host", "127.0.0.1", "--port", str(port), "--device", "cpu"]
    log = tmp_path / "serve.log"
    with log.open("w") as output:
        server = subprocess.Popen([*command, "--dtype", "float32"], stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 600
        while not _is_up(f"http://127.0.0.1:{port}/health"):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


def _is_up(url):
    try:
        return httpx2.get(url, trust_env=False).is_success
    except httpx2.TransportError:
        return False


def test_judge_runs_against_transformers_serve(cli, served, tmp_path):
    files = write_style(tmp_path, "CT", ["wire"], ["cable"], text="What is being cut?")
    judge = ("--protocol", "rules+llm", "--judge", SMOLLM, "--judge-url", served)
    limits = ("--judge-max-tokens", 12, "--judge-timeout", 600, "--judge-cache", tmp_path / "cache")
    outcome = cli("score", "benchlmm", *files, *judge, *limits, "--json")
    assert outcome.status == 0, outcome.err
    assert f"judge:{SMOLLM}" in outcome.json["signature"]
    assert outcome.json["provenance"]["judge"]["from_cache"] == 0
    again = cli("score", "benchlmm", *files, *judge, *limits, "--json").json
    assert again["metrics"] == outcome.json["metrics"]
    assert again["provenance"]["judge"]["from_cache"] == 1
