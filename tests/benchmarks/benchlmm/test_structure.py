"""A reply that has a structure is judged on its answer alone, by every judge."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import snellen
from snellen.formats import replies
from tests.benchmarks.benchlmm.files import write_style
from tests.endpoint import said
from tests.paths import CASES

# In each, RIGHT stands for the answer and WRONG for another one.
FORMS = [
    '{"answer": "RIGHT", "confidence": 0.9}',
    '{"reasoning": "At first I saw WRONG.", "Final Answer": "RIGHT", "answer": "WRONG"}',
    'Here you are:\n```json\n{\n  "answer": "RIGHT",\n  "explanation": "Or WRONG."\n}\n```\nWRONG?',
    '{"result": {"answer": "RIGHT"}, "alternatives": [{"answer": "WRONG"}]}',
    '[{"value": "RIGHT", "confidence": "high"}]',
    "{'answer': 'RIGHT', 'confidence': 0.5, 'reason': 'Actually, WRONG',}",
    '{"answer": "RIGHT", "alternatives": [{"answer": "WRONG"}], "reason": "It is cut o',
    "<SUMMARY>WRONG?</SUMMARY><CAPTION>WRONG.</CAPTION><REASONING>WRONG</REASONING>"
    "<CONCLUSION>RIGHT</CONCLUSION>",
    "<think>WRONG</think><answer>RIGHT</answer><confidence>0.9</confidence> Or WRONG.",
    '<analysis>WRONG</analysis>\n<answer>{"answer": "RIGHT", "score": 1}',
    "RIGHT <explanation>Actually, it could be WRONG.</explanation>",
    "<|begin_of_box|>RIGHT<|end_of_box|>, or WRONG",
    "[ANSWER]RIGHT[/ANSWER] Or WRONG.",
    "Perhaps WRONG, but $\\boxed{\\text{RIGHT}}$, and maybe WRONG",
    "**Answer:** RIGHT\n**Explanation:** Actually, WRONG came close.",
    "## Reasoning\r\nWRONG?\r\n## Answer\r\nRIGHT\r\n## Confidence\r\n0.9",
    "Answer: RIGHT, Confidence: 0.9",
    "RIGHT, confidence: 90%",
]
QUESTIONS = [
    ("How many ships are there?", "3", "2"),
    ("What color is the bus?", "blue", "red"),
    ("Is there a tent?", "no", "yes"),
    ("What animal is in the field?", "horse", "cow"),
    ("What next? (A) wait (B) run", "B", "A"),
]


def filled(form, right, wrong):
    return form.replace("RIGHT", right).replace("WRONG", wrong)


def scores(question, answer, outputs):
    truth = [{"question_id": n, "text": question, "answer": answer} for n in range(len(outputs))]
    result = snellen.score("benchlmm", {"x": truth}, {"x": dict(enumerate(outputs))})
    return [row["score"] for row in result.samples()]


@pytest.mark.parametrize("form", FORMS)
def test_only_the_answer_counts_whether_it_is_right_or_wrong(form):
    for question, right, wrong in QUESTIONS:
        outputs = [filled(form, right, wrong), filled(form, wrong, right)]
        assert scores(question, right, outputs) == [1, 0], outputs


def test_json_values_that_are_not_text():
    outputs = [json.dumps({"answer": value, "confidence": 1}) for value in (False, True, None)]
    assert scores("Is there a tent?", "no", outputs) == [1, 0, 0]
    assert scores("How many ships?", 0, ['{"confidence": 0, "count": 1}', '{"n": 0.0}']) == [0, 1]
    assert scores("What is there?", "eggs and toast", ['{"answer": ["toast", "eggs"]}']) == [1]


def test_a_structure_that_was_cut_off_before_its_answer_earns_nothing():
    outputs = ["<SUMMARY>I see 3 ships.</SUMMARY><CAPTION>3 sh", '{"reasoning": "There are 3 ships']
    assert scores("How many ships are there?", 3, outputs) == [0, 0]


def test_a_template_in_the_prompt_or_a_made_up_turn_is_not_the_answer():
    question = 'How many ships? Reply as {"answer": 3} or <answer>3</answer>.'
    outputs = [f"USER: {question} ASSISTANT: 2", f"{question} 2", "2\nQ: And? <answer>3</answer>"]
    assert scores(question, 2, outputs) == [1, 1, 1]


@pytest.mark.parametrize(
    "prose", ["A [box].", "<ref>horse</ref><box>(1,2)</box>", "Answer: 3", 'Two. {"score": 1}']
)
def test_prose_has_no_structure(prose):
    assert replies.structured_answer(prose) is None


PIECES = [
    '{"',
    '"answer":',
    "}",
    "[",
    "]",
    '"',
    "\\ud800",
    "<answer>",
    "</answer>",
    "Reason:",
    "\n",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2)).map("".join))
def test_any_reply_gives_text_that_can_be_saved(reply):
    assert len(replies.final_answer(reply).encode()) <= 8 * len(reply)


def test_a_language_model_sees_only_the_answer_and_is_asked_once(cli, endpoint, tmp_path):
    outputs = [filled(form, "cable", "soup") for form in FORMS]
    files = write_style(tmp_path, "CT", ["wire"] * len(outputs), outputs, text="What?")
    endpoint.respond = lambda request: said("1")
    assert cli("score", "benchlmm", *files, "--protocol", "llm", "--judge", "fake").status == 0
    [request] = endpoint.requests
    assert json.loads(request["messages"][-1]["content"])["candidate"] == "cable"


def test_structure_is_signed_only_where_there_is_one_and_bars_no_comparison(tmp_path):
    truth, plain = write_style(tmp_path, "RS", [3, 2], ["3", "1"])
    _, tagged = write_style(tmp_path / "b", "RS", [3, 2], ["<answer>3</answer>", "2"])
    results = [snellen.score("benchlmm", truth, one) for one in (plain, tagged)]
    assert ["|structured:1|" in one.signature for one in results] == [False, True]
    assert "outdated_result" not in [one.code for one in snellen.compare(*results).warnings]


def test_first_releases_result_of_structured_replies_opens_with_a_warning(cli, tmp_path):
    """The fixture is what the first release made of these two files."""
    outputs = ['{"answer": 3, "confidence": 0.9}', "2"]
    files = write_style(tmp_path, "RS", [3, 2], outputs)
    old = shutil.copy(CASES / "stored/v1/benchlmm-structured.result", tmp_path / "old.result")
    assert snellen.load(old).metrics["RS"] == 50
    assert snellen.load(old).warnings[-1].code == "outdated_result"
    assert cli("score", "benchlmm", *files, "-o", tmp_path / "new.result").status == 0
    outcome = cli("compare", old, tmp_path / "new.result", "--json")
    assert outcome.json["comparisons"][0]["metrics"]["RS"]["delta"] == 50
    assert outcome.codes.count("outdated_result") == 1
    plain = snellen.load(CASES / "stored/v1/benchlmm.result")
    assert "outdated_result" not in [one.code for one in plain.warnings]
