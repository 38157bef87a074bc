"""``snellen run vlm``, with an endpoint on loopback as the model."""

import json
import math
import signal
import subprocess
import sys

import pytest
from PIL import Image

from snellen.benchmarks.grit import Grit
from tests.endpoint import KEY, failure, said
from tests.runners.vlm.parts import number_of, read_rows, write_benchmark

ANSWERS = "answers_Benchmark_RS.jsonl"


@pytest.fixture
def arguments(endpoint, tmp_path):
    write_benchmark(tmp_path)
    endpoint.respond = lambda request: said(f" {number_of(request)}")
    paths = (tmp_path / "q", "--images", tmp_path / "images", "-o", tmp_path / "out")
    return ["run", "vlm", "fake", *paths, "--endpoint", endpoint.url, "--retries", "0", "--json"]


@pytest.fixture
def score(cli, tmp_path):
    return lambda: cli("score", "benchlmm", tmp_path / "q", tmp_path / "out", "--json").json[
        "metrics"
    ]


def test_writes_the_originals_names_and_fields_and_they_score(cli, arguments, score, tmp_path):
    write_benchmark(tmp_path, "game", image_folder="open_game")
    assert cli(*arguments).json["warnings"] == []
    out = tmp_path / "out"
    assert sorted(path.name for path in out.iterdir()) == [ANSWERS, "answers_Benchmark_game.jsonl"]
    row = read_rows(out / ANSWERS)[1]
    assert row | {"answer_id": ""} == {
        "question_id": 1, "prompt": "How many cars are there?", "model_output": "1",
        "answer_id": "", "model_id": "fake", "metadata": {},
    }  # fmt: skip
    assert score()["RS"] == score()["game"] == 100


def test_bad_image_affects_one_row_and_only_it_is_tried_again(
    cli, arguments, endpoint, score, tmp_path
):
    (tmp_path / "images/RS/0.png").unlink()
    (tmp_path / "images/RS/1.png").write_text("not an image")
    outcome = cli(*arguments)
    assert (outcome.status, outcome.codes, score()["RS"]) == (0, ["unanswered"] * 2, 50)
    assert read_rows(tmp_path / "out" / ANSWERS)[0]["metadata"] == {"error": "the image is missing"}
    write_benchmark(tmp_path)
    cli(*arguments)
    assert (sorted(map(number_of, endpoint.requests)), score()["RS"]) == ([0, 1, 2, 3], 100)


def test_a_reply_is_not_reused_for_a_changed_image(cli, arguments, endpoint, tmp_path):
    (tmp_path / "images/RS/0.png").unlink()
    cli(*arguments)
    Image.new("RGB", (39, 30)).save(tmp_path / "images/RS/1.png")
    cli(*arguments)
    assert sorted(map(number_of, endpoint.requests)) == [1, 2, 3, 9]
    assert read_rows(tmp_path / "out" / ANSWERS)[1]["model_output"] == "9"


def test_style_without_any_image_gets_no_file(cli, arguments, tmp_path):
    write_benchmark(tmp_path, "CT", image_folder="elsewhere")
    assert cli(*arguments).codes == ["no_images"]
    assert [path.name for path in (tmp_path / "out").iterdir()] == [ANSWERS]
    assert cli(*arguments, "--style", "CT").status == 2


def test_image_name_cannot_lead_out_of_the_folder(cli, arguments, endpoint, tmp_path):
    Image.new("RGB", (99, 30)).save(tmp_path / "private.png")
    path = tmp_path / "q/Benchmark_RS.jsonl"
    path.write_text(path.read_text().replace("0.png", "../../private.png"))
    assert cli(*arguments).codes == ["unanswered"]
    assert sorted(map(number_of, endpoint.requests)) == [1, 2, 3]


def test_format_that_endpoints_do_not_take_is_sent_as_png(cli, arguments, endpoint, tmp_path):
    Image.new("L", (30, 30)).save(tmp_path / "images/RS/0.png", "BMP")
    cli(*arguments)
    assert "data:image/png;base64,iVBOR" in json.dumps(endpoint.requests[0])


def test_shards_cover_every_question_once(cli, arguments, endpoint, score):
    for shard in ("2/3", "1/3", "3/3"):
        assert cli(*arguments, "--shard", shard).status == 0
    assert (list(map(number_of, endpoint.requests))[:2], len(endpoint.requests)) == ([1, 0], 4)
    assert score()["RS"] == 100


def test_null_cut_off_and_refused_replies(cli, arguments, endpoint, tmp_path):
    endpoint.script = [
        said(None, "length"), said("3 or", "length"), said(None, refusal="No."), failure(400),
    ]  # fmt: skip
    assert cli(*arguments, "--concurrency", 1).codes == ["unanswered"] * 2
    rows = read_rows(tmp_path / "out" / ANSWERS)
    assert [row["model_output"] for row in rows] == [None, "3 or", "No.", None]


@pytest.mark.parametrize("more", [[], ["--jobs", "2"]])
def test_outage_writes_no_answers_and_the_run_resumes(
    cli, arguments, endpoint, score, tmp_path, more
):
    endpoint.script = [said("0"), failure(429, type="insufficient_quota")]
    outcome = cli(*arguments, "--concurrency", 1, *more)
    assert (outcome.status, outcome.codes) == (4, ["quota_spent"])
    assert "Questions left: 3 of 4" in outcome.err
    (journal,) = (tmp_path / "out").iterdir()
    assert journal.suffix == ".journal"
    assert KEY not in journal.read_text()
    assert cli(*arguments, "--temperature", 1).codes == ["journal_mismatch"]
    cli(*arguments)
    assert (sorted(map(number_of, endpoint.requests[2:])), score()["RS"]) == ([1, 2, 3], 100)


def test_ctrl_c_leaves_no_half_written_file(cli, arguments, endpoint, score, tmp_path):
    working, endpoint.respond = endpoint.respond, lambda request: said("late", delay=120)
    endpoint.script = [said("0"), said("1")]
    command = [sys.executable, "-m", "snellen", *arguments, "--concurrency", "1"]

    def heed_interrupts():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with subprocess.Popen(command, preexec_fn=heed_interrupts) as process:
        endpoint.wait_for(3)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert [path.suffix for path in (tmp_path / "out").iterdir()] == [".journal"]
    endpoint.respond = working
    cli(*arguments)
    assert (len(endpoint.requests), score()["RS"]) == (3 + 2, 100)


@pytest.mark.parametrize(
    "more", [["--beams", "2"], ["--shard", "0/2"], ["--shard", "1/9"], ["--style", "nope"]]
)
def test_bad_options_ask_nothing(cli, arguments, endpoint, more):
    assert (cli(*arguments, *more).status, endpoint.requests) == (2, [])


def test_answers_grits_vqa_samples(cli, endpoint, tmp_path, tmp_path_factory):
    files = Grit().demo(tmp_path_factory.mktemp("grit"), 0)
    logprobs = {"content": [{"logprob": math.log(0.5)}, {"logprob": math.log(0.4)}]}
    endpoint.respond = lambda request: said("<think>Hm.</think>red", logprobs=logprobs)
    endpoint.script = [said("red")]
    given = ("-o", tmp_path / "out", "--endpoint", endpoint.url, "--json")
    assert cli("run", "vlm", "fake", files.public, *given).codes == ["no_confidence"]
    rows = json.loads((tmp_path / "out/vqa.json").read_text())
    assert [(row["words"], row["confidence"]) for row in rows[:2]] == [
        ("red", 0.5), ("red", pytest.approx(0.2)),
    ]  # fmt: skip
    assert cli("score", "grit", files.truth, tmp_path / "out/vqa.json").status == 0
