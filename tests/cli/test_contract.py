"""What people script against: forms, streams, JSON and exit statuses, for every benchmark."""

import io
import json
import subprocess
import sys
from contextlib import redirect_stdout
from importlib.metadata import entry_points

import pytest

import snellen
from snellen.api.registry import BUILT_IN, GROUP, find_benchmark
from snellen.cli.main import _COMMANDS, run


@pytest.fixture(scope="module", params=BUILT_IN)
def given(request, tmp_path_factory):
    """BENCHMARK TRUTH PRED... and the options that its synthetic files need."""
    files = find_benchmark(request.param).demo(tmp_path_factory.mktemp("demo"), 0)
    options = [f"--{key.replace('_', '-')}={value}" for key, value in files.options.items()]
    return [request.param, files.truth, *files.models["baseline"], *options]


def test_json_is_one_object_and_equals_the_saved_result(cli, given, tmp_path):
    rows, saved = tmp_path / "rows.jsonl", tmp_path / "new folder" / "a.result"
    outcome = cli("score", *given, "--json", "--samples", rows, "-o", saved)
    assert outcome.status == 0
    assert {"benchmark", "protocol", "signature", "metrics", "intervals", "warnings"} <= set(
        outcome.json
    )
    assert snellen.load(saved).to_dict() == outcome.json
    assert cli("score", "--json", *given).json["metrics"] == outcome.json["metrics"]
    samples = [json.loads(line) for line in rows.read_text().splitlines()]
    assert len({row["id"] for row in samples}) == len(samples) > 0
    assert all(0 <= row["score"] <= 1 for row in samples if row.get("score") is not None)


def test_json_reaches_a_stream_that_takes_only_text():
    with redirect_stdout(io.StringIO()) as stream:
        assert run(["score", "nothing", "--json"]) == 2
    assert json.loads(stream.getvalue())["errors"][0]["code"] == "unknown_benchmark"


@pytest.mark.parametrize("verb", ["score", "diagnose"])
def test_the_terminal_shows_the_signature(cli, given, verb):
    outcome = cli(verb, *given)
    assert outcome.status == 0
    assert cli(verb, *given, "--json").json["signature"] in outcome.out


def test_check_passes_sound_files(cli, given):
    outcome = cli("check", *given, "--json")
    assert (outcome.status, outcome.json["benchmark"]) == (0, given[0])
    unscored = [outcome.json[key] for key in ("protocol", "signature", "metrics", "intervals")]
    assert unscored == [None, None, {}, {}]


def test_a_missing_file_is_a_refusal(cli, given):
    outcome = cli("score", *given[:2], "absent.json", "--json")
    assert (outcome.status, outcome.codes) == (2, ["missing_file"])
    assert "absent.json" in outcome.err


def test_an_output_never_replaces_an_input(cli, tmp_path):
    (tmp_path / "results.json").write_text("[]")
    outcome = cli("score", "coco", "x", tmp_path / "results.json", "-o", tmp_path / "results.json")
    assert outcome.status == 2 and (tmp_path / "results.json").read_text() == "[]"


@pytest.mark.parametrize(
    ("words", "code", "hint"),
    [
        (["score", "coco"], "usage", "TRUTH"),
        (["score", "cocco", "a", "b"], "unknown_benchmark", "did you mean 'coco'"),
        (["score", "coco", "a", "b", "--protocol", "voc"], "bad_option", "coco, tflite"),
        (["scoer"], "usage", "score"),
    ],
)
def test_bad_usage_exits_2(cli, words, code, hint):
    outcome = cli(*words, "--json")
    assert (outcome.status, outcome.codes) == (2, [code])
    assert hint in outcome.err


@pytest.mark.parametrize("command", _COMMANDS)
def test_every_command_has_help(cli, command):
    outcome = cli(command, "--help")
    assert outcome.status == 0 and f"snellen {command}" in outcome.out


def imported_by(*words):
    script = "import sys; from snellen.cli.main import run; run(sys.argv[1:]); print(*sys.modules)"
    line = [sys.executable, "-c", script, *map(str, words)]
    return set(subprocess.run(line, capture_output=True, text=True, check=True).stdout.split())


def test_help_imports_nothing_heavy():
    assert not imported_by("--help") & {"numpy", "msgspec", "rich"}


def test_scoring_imports_no_extra(given):
    extras = {"torch", "pandas", "cv2", "openai", "h5py", "fastapi", "sqlalchemy", "distributed"}
    assert not imported_by("score", *given) & extras


def test_built_in_benchmarks_are_the_entry_points():
    ours = {one.name: one.value for one in entry_points(group=GROUP) if one.dist.name == "snellen"}
    assert ours == BUILT_IN


def test_the_truth_given_twice_is_not_called_a_swap(cli, tmp_path):
    files = find_benchmark("coco").demo(tmp_path, 0)
    assert cli("score", "coco", files.truth, files.truth, "--json").codes[0] == "wrong_role"
