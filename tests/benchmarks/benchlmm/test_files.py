"""Pairing files with styles, and files as people save them."""

import copy
import io
import json
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import snellen
from snellen.benchmarks.benchlmm import BenchLmm
from snellen.benchmarks.benchlmm.styles import FAMILY_OF, style_ending, style_of_questions
from snellen.core.errors import InputError
from snellen.core.source import Source
from tests.benchmarks.benchlmm.files import outputs, questions, write_rows, write_style
from tests.mutations import damaged_bytes, damaged_value

TRUTH, SAID = questions(0, "deux / 2", "3"), outputs("0", "Two café cars", "4")


def as_lines(rows, end="\n"):
    return "".join(json.dumps(row, ensure_ascii=False) + end for row in rows)


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "style"),
    [
        ("INSTRUCTBLIP_Benchmark_RS.jsonl", "RS"),
        ("RSGPT_style_sketch.jsonl", "style_sketch"),
        ("processed_Benchmark_Med-X-RAY.jsonl", "Med-X-RAY"),
        ("runs_AD/mine_infrared.json.gz", "infrard"),
        ("mine_robots.JSONL", "Robots"),
        ("CT.jsonl", "CT"),
        ("ROAD.jsonl", None),
        ("answers_RS_old.jsonl", None),
    ],
)
def test_style_is_the_ending_of_the_name(name, style):
    assert style_ending(name, FAMILY_OF) == style


def test_question_file_of_another_name_is_its_own_style(cli, tmp_path):
    assert style_of_questions("Benchmark_night_RS.jsonl") == "night_RS"
    write_style(tmp_path, "night_RS", [1, 2], ["1", "1"])
    write_style(tmp_path, "RS", [1], ["1"])
    metrics = cli("score", "benchlmm", tmp_path / "q", tmp_path / "a", "--json").json["metrics"]
    assert (metrics["night_RS"], metrics["RS"]) == (50, 100)


def test_name_need_not_give_the_style_if_there_is_only_one(cli, tmp_path):
    truth = write_rows(tmp_path / "my questions.jsonl", TRUTH)
    answers = write_rows(tmp_path / "réponses.jsonl", SAID)
    assert cli("score", "benchlmm", truth, answers, "--json").json["metrics"]["my questions"] > 66


@pytest.mark.parametrize("name", ["mine_AD.jsonl", "mine.jsonl"])
def test_answers_are_never_paired_with_another_styles_questions(cli, tmp_path, name):
    write_style(tmp_path, "RS", [1], ["1"])
    write_style(tmp_path, "CT", [1], ["1"])
    answers = write_rows(tmp_path / name, outputs("1"))
    assert cli("score", "benchlmm", tmp_path / "q", answers, "--json").codes == ["unknown_style"]


def test_file_without_outputs_is_refused_alone_and_skipped_in_a_folder(cli, tmp_path):
    write_style(tmp_path, "RS", [1], ["1"])
    _, answers = write_style(tmp_path, "CT", [1], [])
    write_rows(answers, questions(1))
    alone = cli("score", "benchlmm", tmp_path / "q", answers, "--json")
    assert (alone.status, alone.codes[-1]) == (2, "no_model_output")
    folder = cli("score", "benchlmm", tmp_path / "q", tmp_path / "a", "--json")
    assert (folder.json["metrics"]["RS"], folder.json["metrics"]["CT"]) == (100, None)
    assert f"{answers} was refused" in folder.err
    assert cli("score", "benchlmm", tmp_path / "q", tmp_path / "q").status == 2


def test_answer_field_is_never_scored():
    rows = [TRUTH[0] | {"model_output": "0"}, *TRUTH[1:]]
    assert snellen.score("benchlmm", {"RS": TRUTH}, rows).metrics["RS"] == pytest.approx(100 / 3)


def test_all_faults_are_reported_at_once_with_their_lines(cli, tmp_path):
    truth, answers = write_style(tmp_path, "RS", [1, 2], [])
    rows = [*outputs("1", {"text": "2"}), {"question_id": "0", "model_output": "1"}, {"x": 1}]
    outcome = cli("score", "benchlmm", truth, write_rows(answers, rows), "--json")
    assert (outcome.status, outcome.codes) == (2, ["bad_output", "duplicate_id", "bad_id"])
    assert "line 3: answers question '0' again, after line 1" in outcome.err


def test_shards_of_a_style_join_but_two_models_in_a_folder_are_refused(cli, tmp_path):
    truth, _ = write_style(tmp_path, "RS", [1, 2], ["1"])
    write_rows(tmp_path / "a" / "part2_RS.jsonl", outputs("", "2")[1:])
    assert cli("score", "benchlmm", truth, tmp_path / "a", "--json").json["metrics"]["RS"] == 100
    write_rows(tmp_path / "a" / "other_RS.jsonl", outputs("1"))
    assert cli("score", "benchlmm", truth, tmp_path / "a", "--json").codes == ["duplicate_id"]


def test_strays_are_reported(cli, tmp_path):
    truth, answers = write_style(tmp_path, "RS", [1], [])
    write_rows(answers, [{"question_id": 0, "model_output": "1", "prompt": "Why?"}, *SAID[1:]])
    write_rows(tmp_path / "a" / "answers_RS_old.jsonl", SAID)
    codes = cli("score", "benchlmm", truth, tmp_path / "a", "--json").codes
    assert codes[:3] == ["ignored_files", "unknown_id", "other_prompt"]
    assert cli("score", "benchlmm", truth, write_rows(answers, SAID[1:])).status == 2


def test_swapped_arguments_are_recognised(cli, tmp_path):
    truth, answers = write_style(tmp_path, "RS", [1], ["1"])
    assert cli("score", "benchlmm", answers, truth, "--json").codes[0] == "swapped_arguments"


def with_ids(spell):
    return lambda rows: as_lines(
        r | {"question_id": spell(r["question_id"])} for r in rows
    ).encode()


@pytest.mark.parametrize(
    "save",
    [
        lambda rows: as_lines(rows).encode("utf-8-sig"),
        lambda rows: as_lines(rows, "\r\n").encode("utf-16"),
        lambda rows: as_lines(rows, "\r\n\r\n").encode(),
        lambda rows: json.dumps(rows, indent=2).encode(),
        lambda rows: as_lines(rows).replace('"answer": 0', '"answer": 0.0').encode(),
        with_ids(str),
        with_ids(float),
        lambda rows: zipped({"é/Benchmark_RS.jsonl": as_lines(rows), "__MACOSX/._x_RS.jsonl": "?"}),
    ],
)
def test_files_as_people_save_them_read_as_clean_ones(tmp_path, save):
    truth, answers = tmp_path / "Benchmark_RS.jsonl", tmp_path / "mon modèle_RS.jsonl"
    truth.write_bytes(save(TRUTH))
    answers.write_bytes(save(SAID))
    saved, clean = (
        snellen.score("benchlmm", truth, answers),
        snellen.score("benchlmm", {"RS": TRUTH}, SAID),
    )
    assert (list(saved.samples()), saved.signature) == (list(clean.samples()), clean.signature)


def test_uploads_are_read_in_memory(tmp_path):
    write_style(tmp_path, "RS", [1], ["1"])
    write_style(tmp_path, "CT", [1], ["2"])
    packed = BenchLmm().to_upload([Source.of(tmp_path / "a", "answers")], BenchLmm.options())
    styled = as_lines([SAID[0] | {"style": "CT"}, {"question_id": "RS/0", "model_output": "1"}])
    for name, data in (packed, ("upload.jsonl", styled.encode())):
        metrics = snellen.score(
            "benchlmm", tmp_path / "q", Source(name, data=data, upload=True)
        ).metrics
        assert (metrics["RS"], metrics["CT"]) == (100, 0)


def test_loaded_objects_are_not_changed():
    truth, said = {"RS": copy.deepcopy(TRUTH)}, {"RS": copy.deepcopy(SAID)}
    snellen.score("benchlmm", truth, said)
    assert (truth, said) == ({"RS": TRUTH}, {"RS": SAID})


def test_question_past_the_limit_is_refused():
    with pytest.raises(InputError, match="over 20,000 characters of text"):
        snellen.score("benchlmm", questions(1, text="why " * 6000), outputs("1"))


def damaged(rows):
    loaded = damaged_value({"RS": rows}).filter(lambda value: not isinstance(value, str))
    return st.lists(damaged_bytes(as_lines(rows).encode()) | loaded, min_size=4, max_size=4)


@given(damaged(TRUTH), damaged(SAID))
def test_damaged_input_ends_in_a_result_or_an_input_error(truths, answers):
    pairs = [*((truth, SAID) for truth in truths), *(({"RS": TRUTH}, said) for said in answers)]
    for truth, said in pairs:
        with suppress(InputError):
            result = snellen.diagnose("benchlmm", truth, said)
            assert all(0 <= row["score"] <= 1 for row in result.samples())
            assert result.rules.describe(result, result.rules.options())
