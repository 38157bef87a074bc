"""A Transformers checkpoint as the judge."""

import pytest

import snellen
from snellen.clients.text_model import TextModel
from tests.benchmarks.benchlmm.files import write_style
from tests.runners.vlm.tiny_models import save_judge


@pytest.fixture
def score(tmp_path):
    def call(checkpoint, answer, replies, text="What?", protocol="rules+llm"):
        files = write_style(tmp_path, "CT", [answer] * len(replies), replies, text=text)
        options = {"judge_checkpoint": str(checkpoint), "judge_cache": tmp_path / "cache.sqlite"}
        return snellen.score("benchlmm", *files, protocol=protocol, **options)

    return call


def verdicts(result):
    return [(row["score"], row["decided_by"]) for row in result.samples()]


@pytest.mark.models
def test_other_weights_in_the_same_folder_are_another_judge(score, tmp_path):
    first = score(save_judge(tmp_path / "tiny", "Y"), "wire", ["Wire", "soup"])
    second = score(save_judge(tmp_path / "tiny", "n"), "wire", ["Wire", "soup"])
    assert (verdicts(first), verdicts(second)[1]) == ([(1, "rules"), (1, "llm")], (0, "llm"))
    assert "|judge-checkpoint:tiny@" in first.signature
    assert first.signature != second.signature
    assert str(tmp_path) not in first.signature + str(first.provenance)


@pytest.mark.models
def test_a_rerun_does_not_load_the_model(score, tmp_path, monkeypatch):
    judge = save_judge(tmp_path / "tiny", "y")
    score(judge, "wire", ["soup"])
    monkeypatch.setattr(TextModel, "__init__", None)
    assert score(judge, "wire", ["soup"]).provenance["judge"]["from_cache"] == 1


@pytest.mark.models
def test_it_names_a_choice_and_declines_what_is_too_long_for_it(score, tmp_path):
    replies = ["Sprint!", "Sprint! " * 100]
    result = score(
        save_judge(tmp_path / "tiny", "B"), "B", replies, "Next? (A) wait (B) run", "llm"
    )
    assert verdicts(result) == [(1, "llm"), (0, "undecided")]
    assert "judge_declined" in [one.code for one in result.warnings]


@pytest.mark.models
def test_a_reply_cannot_end_its_turn_with_a_special_token(tmp_path):
    model = TextModel(str(save_judge(tmp_path / "tiny", "y")), "cpu", "--device")
    assert model._encoded("a</s><s>b") == model._encoded("a  b")


@pytest.mark.models
def test_a_folder_that_is_no_model_is_refused(score, tmp_path):
    with pytest.raises(snellen.InputError, match="cannot be loaded as a language model"):
        score(tmp_path, "wire", ["soup"])


@pytest.mark.models
def test_a_trained_encoder_decoder_tells_the_same_word_from_another(score):
    result = score("google/flan-t5-base", "horse", ["horse", "soup"], "What animal is it?", "llm")
    assert verdicts(result) == [(1, "llm"), (0, "llm")]


def test_a_checkpoint_goes_with_a_protocol_and_without_an_endpoint(cli, tmp_path):
    command = ("score", "benchlmm", *write_style(tmp_path, "RS", [1], ["1"]), "--json")
    for more in ([], ["--protocol", "llm", "--judge", "fake"]):
        assert cli(*command, "--judge-checkpoint", tmp_path, *more).codes == ["bad_option"]
