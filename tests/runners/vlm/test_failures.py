"""Each provider's failures, in the form that it sends them, for `run vlm` and the judge alike."""

import json
import math

import pytest
from PIL import Image

from snellen.benchmarks.grit import Grit
from snellen.runners.vlm.confidence import answer_probability
from tests.benchmarks.benchlmm.files import write_style
from tests.endpoint import Response, failure, said
from tests.runners.vlm.parts import read_rows, write_benchmark


def google(code, status, message, *details):
    error = {"code": code, "message": message, "status": status, "details": details}
    return Response([{"error": error}], code)


def gemini_quota(period, delay):
    quota = {"violations": [{"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier"}]}
    message = "You exceeded your current quota, please check your plan and billing details."
    return google(429, "RESOURCE_EXHAUSTED", message, quota, {"retryDelay": delay})


def anthropic(message, status=400, **more):
    return failure(status, message, type="invalid_request_error", **more)


def choice(**fields):
    return Response({"model": "fake-1", "choices": [{"index": 0, **fields}]})


OF_THE_RUN = {
    "Anthropic's credit": (anthropic("Your credit balance is too low."), "quota_spent"),
    "Anthropic's limit": (anthropic("Reached your API usage limits."), "quota_spent"),
    "Anthropic's tier": (
        anthropic("no", 429, details={"error_code": "enforced_spend_limit_reached"}), "quota_spent",
    ),
    "Gemini's key": (google(400, "INVALID_ARGUMENT", "API key not valid."), "bad_key"),
    "Gemini's region": (google(400, "FAILED_PRECONDITION", "Not here."), "requests_failed"),
    "Gemini's day": (gemini_quota("Day", "22s"), "quota_spent"),
    "Gemini's long wait": (gemini_quota("Minute", "900s"), "rate_limited"),
    "OpenRouter's 200": (Response({"error": {"code": 402, "message": "No credit"}}), "quota_spent"),
}  # fmt: skip
OF_A_SAMPLE = {
    "Gemini's no message": choice(finish_reason="content_filter: PROHIBITED_CONTENT"),
    "no message at all": choice(finish_reason="stop"),
    "no choices": Response({"model": "fake-1", "choices": []}),
    "Azure's prompt": failure(
        400, "The response was filtered", param="prompt", code="content_filter"
    ),
    "Azure's reply": said("1", "content_filter"),
    "OpenRouter's moderation": failure(403, "It requires moderation. Your input was flagged."),
}
PASSING = {
    "finish_reason error": said("0", "error"),
    "OpenRouter's upstream": choice(finish_reason="error", error={"code": 502, "message": "down"}),
}


@pytest.fixture
def run(cli, endpoint, tmp_path):
    """Ask four questions, one at a time."""
    paths = (write_benchmark(tmp_path), "--images", tmp_path / "images", "-o", tmp_path / "out")
    options = ("--endpoint", endpoint.url, "--concurrency", 1, "--retries", 0, "--json")
    return lambda *more: cli("run", "vlm", "fake", *paths, *options, *more)


@pytest.fixture
def judge(cli, endpoint, tmp_path):
    """Ask for four verdicts, one at a time."""

    def call(*more, size=4):
        files = write_style(tmp_path, "CT", ["wire"] * size, [f"thing{n}" for n in range(size)])
        options = ("--judge", "fake", "--judge-concurrency", 1, "--judge-retries", 0, "--json")
        return cli("score", "benchlmm", *files, "--protocol", "llm", *options, *more)

    return call


@pytest.fixture(params=["run", "judge"])
def either(request):
    return request.getfixturevalue(request.param)


def outputs(tmp_path):
    return [row["model_output"] for row in read_rows(next(tmp_path.glob("out/*.jsonl")))]


@pytest.mark.parametrize("name", OF_THE_RUN)
def test_a_failure_of_the_run_stops_it_and_keeps_the_work(either, endpoint, name):
    response, code = OF_THE_RUN[name]
    endpoint.script = [said("1"), response]
    outcome = either()
    assert (outcome.status, outcome.codes, len(endpoint.requests)) == (4, [code], 2)
    assert (either().status, len(endpoint.requests)) == (0, 2 + 3)


@pytest.mark.parametrize("name", OF_A_SAMPLE)
def test_a_failure_of_a_sample_is_recorded_and_the_run_goes_on(run, endpoint, tmp_path, name):
    endpoint.script = [OF_A_SAMPLE[name]]
    assert (run().codes, outputs(tmp_path)) == (["unanswered"], [None, "1.0", "1.0", "1.0"])


@pytest.mark.parametrize("name", OF_A_SAMPLE)
def test_an_answer_that_the_judge_declines_is_undecided_and_asked_again(judge, endpoint, name):
    endpoint.script = [OF_A_SAMPLE[name]]
    outcome = judge()
    assert (outcome.json["metrics"]["CT"], "judge_declined" in outcome.codes) == (75, True)
    assert (judge().json["metrics"]["CT"], len(endpoint.requests)) == (100, 4 + 1)


def test_a_rare_unexplained_failure_does_not_block_the_judge_but_a_common_one_does(judge, endpoint):
    endpoint.script = [failure(400, "too long")] * 3
    assert judge(size=20).codes == ["requests_failed"]
    endpoint.script = [failure(400, "too long")] * 2
    assert judge(size=20).json["metrics"]["CT"] == 90


@pytest.mark.parametrize("name", PASSING)
def test_a_reply_that_broke_off_is_asked_again_and_never_kept(run, endpoint, tmp_path, name):
    endpoint.script = [PASSING[name]]
    assert (run("--retries", 1).codes, outputs(tmp_path)) == ([], ["1.0"] * 4)


@pytest.mark.parametrize(
    "response", [failure(400, "in unknown words"), said("1", "content_filter")]
)
def test_a_run_in_which_most_samples_fail_has_not_finished(either, endpoint, tmp_path, response):
    endpoint.script = [said("1"), *[response] * 3]
    outcome = either()
    assert (outcome.status, "failed on 3 of 4" in outcome.err) == (4, True)
    assert not list(tmp_path.glob("out/*.jsonl"))
    assert (either().status, len(endpoint.requests)) == (0, 4 + 3)


def test_a_long_run_in_which_nothing_succeeds_stops_early(judge, endpoint, monkeypatch):
    monkeypatch.setattr("snellen.clients.fan_out._FAILURES_WITHOUT_SUCCESS", 5)
    endpoint.respond = lambda request: failure(400)
    assert (judge(size=50).status, len(endpoint.requests)) == (4, 5)


def test_geminis_retry_delay_is_waited_for(run, endpoint):
    endpoint.script = [gemini_quota("Minute", "0.3s")]
    assert run("--retries", 1).status == 0
    assert endpoint.times[1] - endpoint.times[0] >= 0.3


def test_a_refused_temperature_is_warned_of_also_after_resuming(run, endpoint):
    refusal = failure(400, param="temperature", code="unsupported_value")
    endpoint.script = [refusal, said("1"), failure(402)]
    assert run().status == 4
    outcome = run()
    assert (outcome.codes, "gave 1 answer at" in outcome.err) == (["temperature_refused"], True)


def test_webp_is_sent_as_png(run, endpoint, tmp_path):
    Image.new("RGB", (30, 30)).save(tmp_path / "images/RS/0.png", "WEBP")
    run()
    assert "data:image/png;base64,iVBOR" in json.dumps(endpoint.requests[0])


def test_azures_dated_urls_get_the_one_that_works(run, endpoint):
    dated = endpoint.url.replace("/v1", "/openai/deployments/mine")
    for url in (dated, f"{dated}/chat/completions?api-version=2024-10-21"):
        assert "openai.azure.com/openai/v1" in run("--endpoint", url).err


@pytest.fixture(scope="module")
def exam(tmp_path_factory):
    return Grit().demo(tmp_path_factory.mktemp("grit"), 0).public


@pytest.mark.parametrize(
    "refusal",
    [
        failure(403, "You are not allowed to request logprobs from this model"),
        google(400, "INVALID_ARGUMENT", "Logprobs is not enabled for models/gemini-2.5-flash"),
    ],
)
def test_grit_goes_on_without_log_probabilities(cli, endpoint, exam, tmp_path, refusal):
    endpoint.respond = lambda request: refusal if "logprobs" in request else said("red")
    given = ("-o", tmp_path / "out", "--endpoint", endpoint.url, "--limit", 3, "--json")
    outcome = cli("run", "vlm", "fake", exam, *given)
    assert (outcome.status, "no_confidence" in outcome.codes) == (0, True)


@pytest.mark.parametrize(
    ("reply", "thought", "answer"),
    [
        ("dark red", [], ["dark", " red"]),
        ("<think>red?</think>\ndark red", ["<think>", "red?", "</think>", "\n"], ["dark", " red"]),
        ("dark red", ["dark red?", "</think>"], ["dark", "Ġred"]),
        ("s", ["Yes", " or s. "], ["s", "</s>"]),
        ("red", ["<|channel|>analysis", "Hm", "<|channel|>final<|message|>"], ["r", "ed"]),
    ],
)
def test_confidence_counts_only_the_tokens_of_the_answer(reply, thought, answer):
    tokens = [(text, -9.0) for text in thought] + [(text, math.log(0.5)) for text in answer]
    assert answer_probability(reply, tokens) == pytest.approx(0.25)


def test_a_reply_that_never_left_its_reasoning_has_no_confidence():
    assert answer_probability("<think>Hm", [("<think>", 0.0), ("Hm", 0.0)]) == 0


@pytest.mark.parametrize(
    ("before", "answer", "after", "words"),
    [
        (['{"answer', '": '], ["1", "2"], [', "confidence": 0.', "12", "}"], "12"),
        (["<CAPTION>red</CAPTION>", "<CONCLUSION>"], ["r", "ed"], ["</CONCLUSION>", " red"], "red"),
        (["<think>", "Hm", "</think>"], ["r", "ed"], [], "red"),
        (['{"tent":'], [" tr", "ue"], ["}"], "yes"),
    ],
)
def test_grit_gets_the_answer_of_a_structured_reply_with_its_own_confidence(
    cli, endpoint, exam, tmp_path, before, answer, after, words
):
    logs = [-9.0] * len(before) + [math.log(0.5)] * len(answer) + [-9.0] * len(after)
    texts = before + answer + after
    tokens = [{"token": text, "logprob": log} for text, log in zip(texts, logs, strict=True)]
    endpoint.respond = lambda request: said("".join(texts), logprobs={"content": tokens})
    paths = (exam, "--limit", 1, "-o", tmp_path / "out")
    assert cli("run", "vlm", "fake", *paths, "--endpoint", endpoint.url).status == 0
    row = json.loads((tmp_path / "out/vqa.json").read_text())[0]
    assert (row["words"], row["confidence"]) == (words, pytest.approx(0.25))
